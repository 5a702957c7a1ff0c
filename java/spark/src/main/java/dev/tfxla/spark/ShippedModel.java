package dev.tfxla.spark;

import dev.tfxla.XlaException;
import dev.tfxla.XlaFlags;
import dev.tfxla.XlaOptions;
import dev.tfxla.internal.Facade;
import dev.tfxla.internal.batch.AssignedGpus;
import dev.tfxla.internal.batch.RowBatcher;
import dev.tfxla.internal.batch.RowTensorType;
import dev.tfxla.internal.load.Settings;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.logging.Logger;
import org.apache.spark.api.java.function.ForeachFunction;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.LongAccumulator;

/** What a task carries to find its executor's copy of a model, or to load it. */
final class ShippedModel implements Serializable {
  private static final long serialVersionUID = 1L;
  private static final int RELEASING_TASKS_PER_CORE = 2;

  /** On the driver: the archives of all closed models. */
  private static final Set<String> CLOSED = ConcurrentHashMap.newKeySet();

  final LongAccumulator compilations;
  final LongAccumulator fallbacks;
  final LongAccumulator loads;
  private final String folder;
  private final ModelArchive archive;
  private final String signature;
  private final XlaTransformer.Options options;

  /** Spark cannot address an executor, so one that {@link #release} missed learns it here. */
  private final HashSet<String> closedBefore = new HashSet<>(CLOSED);

  /** A signature's inputs and outputs, or else why the model does not load. */
  public static final class Description implements Serializable {
    private static final long serialVersionUID = 1L;
    final TreeMap<String, RowTensorType> inputs = new TreeMap<>();
    final TreeMap<String, RowTensorType> outputs = new TreeMap<>();
    private Throwable failure;
  }

  ShippedModel(
      SparkSession spark,
      String folder,
      ModelArchive archive,
      String signature,
      XlaTransformer.Options options) {
    this.compilations = spark.sparkContext().longAccumulator("tfxla compilations");
    this.fallbacks = spark.sparkContext().longAccumulator("tfxla fallbacks");
    this.loads = spark.sparkContext().longAccumulator("tfxla loads");
    this.folder = folder;
    this.archive = archive;
    this.signature = signature;
    this.options = options;
  }

  /** On the driver. The executor that answers keeps the model for the job to come. */
  Description describe(SparkSession spark) {
    Description found =
        spark
            .range(0, 1, 1, 1)
            .map(
                (MapFunction<Long, Description>) unused -> describeHere(),
                Encoders.javaSerialization(Description.class))
            .first();
    if (found.failure != null) {
      throw new IllegalArgumentException(
          "An executor could not load " + folder + ". " + explained(found.failure), found.failure);
    }
    return found;
  }

  /** On the driver. */
  void release(SparkSession spark) {
    CLOSED.add(archive.name);
    if (!spark.sparkContext().isStopped()) {
      archive.bytes.dropFromExecutors();
      int tasks = RELEASING_TASKS_PER_CORE * spark.sparkContext().defaultParallelism();
      String name = archive.name;
      spark
          .range(0, tasks, 1, tasks)
          .foreach((ForeachFunction<Long>) unused -> SharedModel.release(name));
    }
  }

  /** On an executor. The caller closes its use of the model. */
  SharedModel use() {
    return SharedModel.use(archive.name, this::load);
  }

  private Description describeHere() {
    Description description = new Description();
    try (SharedModel shared = use()) {
      description.inputs.putAll(shared.model().inputs);
      description.outputs.putAll(shared.model().outputs);
      shared.report(this);
    } catch (XlaException | IllegalArgumentException | LinkageError e) {
      description.failure = e; // thrown here, Spark would try it three times more
    }
    return description;
  }

  private RowBatcher load() {
    closedBefore.forEach(SharedModel::release);
    Path path = archive.unpack();
    XlaFlags flags = XlaFlags.fromPlan(path);
    try {
      flags.apply();
    } catch (XlaException tooLate) {
      // Loading warns of the flags that the process lacks.
      Logger.getLogger("dev.tfxla").fine(tooLate.getMessage());
    }
    XlaOptions chosen = options.apply(archive.withOpLibraries(XlaOptions.fromPlan(path))).build();
    Settings settings = AssignedGpus.confine(Facade.Access.behind(chosen), SparkGpus.ofThisTask());
    return new RowBatcher(path, settings, signature);
  }

  private static String explained(Throwable failure) {
    if (!(failure instanceof LinkageError)) {
      return failure.getMessage();
    }
    boolean clashes = String.valueOf(failure.getMessage()).matches("(?s).*[./]proto(buf)?[./].*");
    return failure
        + (clashes
            ? ". The cluster's own protobuf may hide TensorFlow Java's. Set"
                + " spark.executor.userClassPathFirst=true, or shade com.google.protobuf."
            : ". Give --jars all that `tfxla classpath` prints, for the executors' platform.");
  }
}
