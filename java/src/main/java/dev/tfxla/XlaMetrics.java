package dev.tfxla;

import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.FunctionTimer;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.ToLongFunction;

/**
 * Gives a model's {@link XlaStats} to Micrometer, as meters named {@code tfxla.*}. Only this class
 * needs {@code io.micrometer:micrometer-core}.
 *
 * <pre>{@code
 * XlaMetrics metrics = new XlaMetrics(model, "model", "ranker", "version", "7");
 * metrics.bindTo(registry);
 * }</pre>
 */
public final class XlaMetrics implements MeterBinder, AutoCloseable {
  private final XlaModel model;
  private final Tags tags;
  private final List<Runnable> removals = new ArrayList<>();

  /** {@code tags} are keys and values in turn. They must tell one registry's models apart. */
  public XlaMetrics(XlaModel model, String... tags) {
    this.model = Objects.requireNonNull(model, "model");
    this.tags = Tags.of(tags);
  }

  @Override
  public synchronized void bindTo(MeterRegistry registry) {
    Meters meters = new Meters(registry);
    meters.count("calls", "Calls that returned a result", XlaStats::calls);
    meters.count("calls.refused", "Calls that met a full queue", XlaStats::refusedCalls);
    meters.count("calls.oversize", "Calls past the largest bucket", XlaStats::oversizeCalls);
    meters.count("calls.past.bound", "Calls past the bound on shapes", XlaStats::pastBoundCalls);
    meters.count("calls.fallback", "Calls that XLA failed", XlaStats::fallbackCalls);
    meters.count("calls.audited", "Calls that were checked later", XlaStats::auditedCalls);
    meters.count("batches", "Batches of calls that may be merged", XlaMetrics::batches);
    meters.count("batch.rows", "Rows in those batches", XlaMetrics::rows);
    meters.count(
        "compilations.background",
        "Compilations that no caller waited for",
        XlaStats::backgroundCompilations);
    meters.time("compilations", "Compiling shapes", XlaStats::compilations, XlaStats::compileTime);
    meters.time("queue", "Waiting in the queue", XlaStats::queuedCalls, XlaStats::queueTime);
    meters.add(
        Gauge.builder("tfxla.padding.waste", model, it -> it.stats().paddingWaste())
            .description("The share of padding in the inputs so far")
            .tags(tags)
            .register(registry));
  }

  /** Takes the meters out of their registries. The model stays open. */
  @Override
  public synchronized void close() {
    removals.forEach(Runnable::run);
    removals.clear();
  }

  private static long batches(XlaStats stats) {
    return stats.batchSizes().values().stream().mapToLong(Long::longValue).sum();
  }

  private static long rows(XlaStats stats) {
    return stats.batchSizes().entrySet().stream().mapToLong(e -> e.getKey() * e.getValue()).sum();
  }

  private final class Meters {
    private final MeterRegistry registry;

    Meters(MeterRegistry registry) {
      this.registry = registry;
    }

    void count(String name, String description, ToLongFunction<XlaStats> count) {
      add(
          FunctionCounter.builder("tfxla." + name, model, it -> count.applyAsLong(it.stats()))
              .description(description)
              .tags(tags)
              .register(registry));
    }

    void time(
        String name,
        String description,
        ToLongFunction<XlaStats> count,
        Function<XlaStats, Duration> time) {
      add(
          FunctionTimer.builder(
                  "tfxla." + name,
                  model,
                  it -> count.applyAsLong(it.stats()),
                  it -> time.apply(it.stats()).toNanos(),
                  TimeUnit.NANOSECONDS)
              .description(description)
              .tags(tags)
              .register(registry));
    }

    void add(Meter meter) {
      removals.add(() -> registry.remove(meter));
    }
  }
}
