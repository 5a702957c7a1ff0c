package dev.tfxla.spark;

import dev.tfxla.internal.batch.RowBatcher;
import dev.tfxla.internal.serve.StatsCounter;
import dev.tfxla.internal.serve.StatsCounter.Count;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** An executor's one copy of a model, which its tasks share. */
final class SharedModel implements AutoCloseable {
  private static final Map<String, SharedModel> BY_ARCHIVE = new ConcurrentHashMap<>();

  private final String archive;
  private RowBatcher loaded;
  private int users;
  private boolean released;

  /** What the accumulators have been told. Null until they know of the load. */
  private StatsCounter reported;

  private SharedModel(String archive) {
    this.archive = archive;
  }

  /** Other tasks wait while the first one loads. Each closes the result to end its use. */
  static SharedModel use(String archive, Supplier<RowBatcher> loader) {
    return BY_ARCHIVE.computeIfAbsent(archive, SharedModel::new).open(loader);
  }

  /** Frees the model and deletes its files, once no task uses it. */
  static void release(String archive) {
    SharedModel shared = BY_ARCHIVE.get(archive);
    if (shared != null) {
      synchronized (shared) {
        shared.released = true;
        shared.freeIfIdle();
      }
    }
  }

  private synchronized SharedModel open(Supplier<RowBatcher> loader) {
    if (loaded == null) {
      loaded = loader.get();
      released = false;
      reported = null;
    }
    users++;
    return this;
  }

  private void freeIfIdle() {
    if (released && users == 0) {
      if (loaded != null) {
        loaded.close();
        loaded = null;
      }
      ModelArchive.deleteUnpacked(archive); // a load that failed has left them too
    }
  }

  synchronized RowBatcher model() {
    return loaded;
  }

  /** Adds what no task has added yet. */
  synchronized void report(ShippedModel totals) {
    StatsCounter now = loaded.stats();
    StatsCounter news = reported == null ? now : now.minus(reported);
    totals.loads.add(reported == null ? 1 : 0);
    totals.compilations.add(news.get(Count.COMPILATIONS));
    totals.fallbacks.add(news.get(Count.FALLBACK_CALLS));
    reported = now;
  }

  /** Ends one task's use. */
  @Override
  public synchronized void close() {
    users--;
    freeIfIdle();
  }
}
