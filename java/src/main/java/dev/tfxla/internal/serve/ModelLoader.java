package dev.tfxla.internal.serve;

import dev.tfxla.XlaException;
import dev.tfxla.XlaException.Kind;
import dev.tfxla.XlaMode;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.Attrs;
import dev.tfxla.internal.graph.Components;
import dev.tfxla.internal.graph.GraphIndex;
import dev.tfxla.internal.graph.GraphIndex.Site;
import dev.tfxla.internal.graph.Marks;
import dev.tfxla.internal.graph.SideEffects;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.graph.Tolerance;
import dev.tfxla.internal.load.BundleLoader;
import dev.tfxla.internal.load.RecordedRequests;
import dev.tfxla.internal.load.Settings;
import dev.tfxla.internal.padding.BucketSettings;
import dev.tfxla.internal.padding.Buckets;
import dev.tfxla.internal.policy.Body.Operation;
import dev.tfxla.internal.policy.Partition;
import dev.tfxla.internal.rewrite.Configs;
import dev.tfxla.internal.rewrite.SignatureVariants;
import dev.tfxla.internal.rewrite.VariantBuilder;
import dev.tfxla.internal.runtime.Devices;
import dev.tfxla.internal.runtime.XlaProbe;
import dev.tfxla.internal.serve.XlaDispatcher.Repeat;
import dev.tfxla.internal.tensor.TensorScope;
import dev.tfxla.internal.tensor.TensorView;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import org.tensorflow.SavedModelBundle;
import org.tensorflow.Signature;
import org.tensorflow.proto.ConfigProto;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.SignatureDef;

/** Loads a SavedModel for serving: with uncompiled twins, buckets and warm-up. */
public final class ModelLoader {
  private static final int FURTHER_SHAPES = 32;

  /** TensorFlow compiles only those that recur, so most of these cost just their check. */
  private static final int FURTHER_SHAPES_IN_AUTO = 256;

  private static final long[] MERGED_BATCHES = {1, 2, 4, 8, 16, 32};

  private final Settings settings;
  private final BundleLoader loader;
  private final SharedByModel shared;
  private final GraphIndex saved;
  private final SortedMap<String, SignatureDef> signatures;
  private final SortedMap<String, Site> changingState = new TreeMap<>();
  private final boolean onGpu;
  private ConfigProto config;
  private XlaMode mode;
  private boolean onlyChecks;

  public ModelLoader(BundleLoader loader, Settings settings, ConfigProto config) {
    this.settings = settings.clone();
    this.config = config;
    this.mode = settings.mode;
    this.loader = loader;
    this.shared = new SharedByModel(settings);
    this.saved = loader.saved;
    this.onGpu = Devices.usesGpu(config);
    this.signatures = Signatures.callable(loader.meta);
    settings.planned.keySet().forEach(name -> Signatures.named(signatures, name));
    if (!settings.signatures.isEmpty()) {
      settings.signatures.forEach(name -> Signatures.named(signatures, name));
      signatures.keySet().retainAll(settings.signatures);
    }
    settings.untypedSamples.forEach(this::addSample);
  }

  /** Once for each set of types that a signature gives it. */
  private void addSample(Map<String, Object> given) {
    Map<String, Map<String, TensorView>> typed = new TreeMap<>();
    List<String> misfits = new ArrayList<>();
    signatures.forEach(
        (name, signature) -> {
          try (TensorScope scope = new TensorScope()) {
            Map<String, TensorView> views =
                new InputCheck(name, signature).viewsOf(given, false, scope);
            typed.computeIfAbsent(
                Maps.mapValues(views, (input, view) -> view.type).toString(),
                types -> Maps.mapValues(views, (input, view) -> view.copyOnHeap()));
          } catch (IllegalArgumentException e) {
            misfits.add(e.getMessage());
          }
        });
    if (typed.isEmpty()) {
      throw Kind.BAD_OPTIONS.exception(
          "A warm-up sample fits no signature. %s", Text.list(misfits));
    }
    typed.values().forEach(sample -> settings.bucketing = settings.bucketing.withSample(sample));
  }

  public static ModelLoader of(Path folder, Settings settings) {
    ConfigProto config = settings.checkedConfig();
    return new ModelLoader(new BundleLoader(folder, settings), settings, config);
  }

  /** It proves and checks even the buckets of a signature that does not compile. */
  public void checkPadding() {
    onlyChecks = true;
    load().close();
  }

  public LoadedModel load() {
    Optional<String> whyNoXla = probe();
    GraphIndex loaded = loader.graphFor(mode, config);
    VariantBuilder builder = new VariantBuilder(saved, loaded, mode, onGpu);
    SortedMap<String, ServedSignature> served = new TreeMap<>();
    List<String> names = new ArrayList<>(signatures.keySet());
    names.sort(
        Comparator.comparing((String name) -> !settings.planned.containsKey(name))
            .thenComparing(name -> !name.equals(Signature.DEFAULT_KEY)));
    for (String name : names) {
      served.put(
          name,
          aliasOf(name, served)
              .orElseGet(() -> serve(name, builder.add(signatures.get(name)), loaded, whyNoXla)));
    }
    new UnusedSettings(settings, served, changingState).requireNone();

    SavedModelBundle bundle = loader.open(builder.graph(), mode, config);
    ModelSession session = new ModelSession(bundle.session());
    try {
      RecordedRequests recorded = loader.recordedRequests();
      List<Runnable> steps = new ArrayList<>();
      for (ServedSignature each : new LinkedHashSet<>(served.values())) {
        if (changingState.containsKey(each.name())) {
          continue;
        }
        WarmUp warmUp = new WarmUp(each, saved, session, settings, recorded);
        if (onlyChecks) {
          warmUp.checkPadding();
        } else {
          steps.addAll(warmUp.steps());
        }
      }
      shared.background.warmUp(steps, settings.compileInBackground, this::boundFurtherShapes);
    } catch (RuntimeException | Error e) {
      bundle.close();
      throw e;
    }
    // An audit comes later than its call, and would take a changed variable for a wrong answer.
    if (changingState.isEmpty()) {
      shared.auditor.start();
    }
    return new LoadedModel(bundle, session, served, shared);
  }

  /** A signature that repeats another shares its compilations, unless it has a plan of its own. */
  private Optional<ServedSignature> aliasOf(String name, Map<String, ServedSignature> earlier) {
    return earlier.values().stream()
        .filter(it -> !settings.planned.containsKey(name) && !changingState.containsKey(it.name()))
        .filter(it -> Aliases.are(signatures.get(name), signatures.get(it.name()), saved))
        .findFirst();
  }

  private void boundFurtherShapes() {
    if (!settings.maxCompiledShapes.isPresent()) {
      shared.budget.allowFurther(mode == XlaMode.AUTO ? FURTHER_SHAPES_IN_AUTO : FURTHER_SHAPES);
    }
  }

  /** Why XLA does not work on a device, if the model is to use it. */
  private Optional<String> probe() {
    if (mode == XlaMode.OFF
        || (mode == XlaMode.AS_SAVED
            && signatures.values().stream().noneMatch(s -> Marks.usesXla(saved, s)))) {
      return Optional.empty();
    }
    try {
      XlaProbe.require(config, saved);
      return Optional.empty();
    } catch (XlaException e) {
      if (settings.strict) {
        throw e;
      }
      if (mode == XlaMode.AUTO) {
        config = Configs.withMode(config, XlaMode.OFF);
      }
      mode = XlaMode.AS_SAVED;
      return Optional.of(Text.gist(e.getMessage()));
    }
  }

  private ServedSignature serve(
      String name, SignatureVariants variants, GraphIndex loaded, Optional<String> whyNoXla) {
    List<Site> sites = saved.sitesOf(variants.loaded);
    SideEffects effects = new SideEffects(saved, sites);
    effects.changesState.ifPresent(site -> changingState.put(name, site));
    boolean pure = !effects.changesState.isPresent();
    Tolerance tolerance = new Tolerance(sites, onGpu, settings.maxError);

    boolean checks = settings.checkAnswers && pure && !effects.isRandom;
    int runs = clusters(loaded, variants.loaded) ? AnswerCheck.RUNS_TO_CLUSTER : 1;
    AnswerCheck check = new AnswerCheck(variants, tolerance, runs, checks);
    boolean failsWhole = mode == XlaMode.COMPILE && isCompiledWhole(loaded, variants.loaded);
    Repeat repeat = pure ? Repeat.ALWAYS : failsWhole ? Repeat.AFTER_FAILURE : Repeat.NEVER;
    XlaDispatcher dispatcher = new XlaDispatcher(name, variants, check, repeat, shared);
    if (settings.compileInBackground && !dispatcher.defers && dispatcher.compiles()) {
      Log.warning(
          "Callers of %s wait while it compiles, since it %s.",
          dispatcher, pure ? "needs XLA" : "may change state");
    }
    if (settings.mode != XlaMode.AS_SAVED || dispatcher.compiles()) {
      whyNoXla.ifPresent(dispatcher::giveUpXla);
    }
    if ((mode == XlaMode.COMPILE || mode == XlaMode.AUTO) && !dispatcher.compiles()) {
      explainWhyNothingCompiles(dispatcher);
    }
    // Padding would leave its traces in the state, and a component's first axis is not the rows.
    BucketSettings bucketing =
        pure && !Components.areIn(loader.meta.getSignatureDefOrThrow(name))
            ? mergeable(settings.bucketingOf(name), variants.loaded)
            : BucketSettings.NONE;
    Buckets buckets = new Buckets(variants.loaded, bucketing.batchBuckets, bucketing.axes);
    boolean sharesBatches = bucketing.maxWait.isPresent() || settings.batchesRows;
    boolean isUsed =
        !buckets.axes.isEmpty() && (sharesBatches || dispatcher.compiles() || onlyChecks);
    boolean convolves = sites.stream().anyMatch(site -> site.node.getOp().contains("Conv"));
    return new ServedSignature(
        dispatcher,
        isUsed
            ? new ProvenBuckets(
                buckets, saved, dispatcher, settings, sharesBatches, settings.strict || onlyChecks)
            : new ProvenBuckets(buckets),
        tolerance.or(settings.paddingTolerance),
        bucketing.maxWait,
        settings.oversize,
        convolves);
  }

  /** With batch buckets if its calls are to be merged, or with no wait if they cannot be. */
  private static BucketSettings mergeable(BucketSettings asked, SignatureDef signature) {
    if (!Buckets.takesRows(signature) || Arrays.equals(asked.batchBuckets, new long[] {1})) {
      return asked.withMaxWait(Optional.empty());
    }
    return asked.maxWait.isPresent() && asked.batchBuckets.length == 0
        ? asked.withBatchBuckets(MERGED_BATCHES)
        : asked;
  }

  private boolean clusters(GraphIndex loaded, SignatureDef signature) {
    return mode == XlaMode.AUTO
        || working(loaded, signature).stream()
            .anyMatch(node -> Attrs.isTrue(node.getAttrMap(), Attrs.CLUSTER));
  }

  /** Then a failure to compile comes before any of it has run. */
  private static boolean isCompiledWhole(GraphIndex loaded, SignatureDef signature) {
    List<NodeDef> working = working(loaded, signature);
    return working.size() == 1 && Marks.isCompiledCall(working.get(0));
  }

  /** The signature's nodes in the main graph, less those that only hand on a tensor or a table. */
  private static List<NodeDef> working(GraphIndex graph, SignatureDef signature) {
    List<NodeDef> nodes = graph.nodesOf(signature);
    nodes.removeIf(
        node ->
            GraphIndex.isPlumbing(node)
                || (node.getInputCount() == 0
                    && !new SideEffects(graph, graph.sitesFrom(Collections.singletonList(node)))
                        .changesState.isPresent()));
    return nodes;
  }

  private void explainWhyNothingCompiles(XlaDispatcher dispatcher) {
    List<Operation> keptOut =
        new Partition(saved, saved.nodesOf(dispatcher.loaded), mode == XlaMode.AUTO).kept();
    if (!keptOut.isEmpty()) {
      String reason =
          "nothing is left to compile once these, and the loops and branches around them, are kept"
              + " out of XLA: "
              + Text.list(keptOut);
      if (settings.strict) {
        throw Kind.XLA_FAILED.exception(
            "In %s, %s. Load it with XlaMode.AS_SAVED.", dispatcher, reason);
      }
      dispatcher.giveUpXla(reason);
    }
  }
}
