package dev.tfxla.spark;

import com.google.errorprone.annotations.CheckReturnValue;
import dev.tfxla.XlaOptions;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.util.LongAccumulator;

/**
 * Adds a model's outputs to a Dataset as columns. Each row gets the answer that it would get alone.
 *
 * <pre>{@code
 * try (XlaTransformer model =
 *     XlaTransformer.builder().input("input_ids", "tokens").load(spark, "hdfs:///models/bert")) {
 *   model.transform(documents).write().parquet(target);
 * }
 * }</pre>
 *
 * <p>It lives on the driver. Each executor loads the model once, and shares it among its tasks. It
 * uses the GPU that Spark gives those, and takes that GPU's memory only as it needs it.
 */
public final class XlaTransformer implements AutoCloseable {
  /** Changes the options that a model loads with. It runs on each executor. */
  @FunctionalInterface
  public interface Options extends Serializable {
    /** {@code planned} is what {@link XlaOptions#fromPlan} gives for the model. */
    XlaOptions.Builder apply(XlaOptions.Builder planned);
  }

  private final SparkSession spark;
  private final ShippedModel model;
  private final Columns columns;
  private volatile boolean closed;

  private XlaTransformer(SparkSession spark, ShippedModel model, Columns columns) {
    this.spark = spark;
    this.model = model;
    this.columns = columns;
  }

  public static Builder builder() {
    return new Builder();
  }

  /**
   * The same rows in the same order, with their columns and then the model's outputs.
   *
   * @throws IllegalArgumentException if an input's column is missing or has the wrong type, or an
   *     output's is taken. A null or misshapen row fails the job that meets it.
   */
  public Dataset<Row> transform(Dataset<?> data) {
    if (closed) {
      throw new IllegalStateException("close() has been called on the XlaTransformer");
    }
    return columns.transform(data, model);
  }

  /** The sets of shapes that XLA has compiled for, on all executors, warm-up included. */
  public LongAccumulator compilations() {
    return model.compilations;
  }

  /** The batches that ran without XLA because it is missing, or could not compile them. */
  public LongAccumulator fallbacks() {
    return model.fallbacks;
  }

  /** How often an executor has loaded the model. */
  public LongAccumulator loads() {
    return model.loads;
  }

  /** Frees the model on the executors. A result that is computed after this loads it again. */
  @Override
  public void close() {
    if (!closed) {
      closed = true;
      model.release(spark);
    }
  }

  /** Each method returns a new builder and leaves this one as it is. */
  @CheckReturnValue
  public static final class Builder {
    private String signature;
    private Options options = planned -> planned;
    private final Map<String, String> inputs = new LinkedHashMap<>();
    private final Map<String, String> outputs = new LinkedHashMap<>();
    private final List<String> opLibraries = new ArrayList<>();

    private Builder() {}

    private Builder with(Consumer<Builder> change) {
      Builder copy = new Builder();
      copy.signature = signature;
      copy.options = options;
      copy.inputs.putAll(inputs);
      copy.outputs.putAll(outputs);
      copy.opLibraries.addAll(opLibraries);
      change.accept(copy);
      return copy;
    }

    /** The signature to call, in place of {@code serving_default} or the only one. */
    public Builder signature(String name) {
      return with(b -> b.signature = Objects.requireNonNull(name, "name"));
    }

    /** The mode, the buckets and so on. Without batch buckets, those are 1, 4 and 16. */
    public Builder options(Options change) {
      return with(b -> b.options = Objects.requireNonNull(change, "change"));
    }

    /** Feeds an input from this column, in place of the one with the input's name. */
    public Builder input(String name, String column) {
      return with(b -> put(b.inputs, name, column));
    }

    /** Adds an output as this column. If none is named, all are added under their own names. */
    public Builder output(String name, String column) {
      return with(b -> put(b.outputs, name, column));
    }

    /**
     * Sends a library of custom ops along with the model, for each executor to load.
     *
     * @param file on the driver's disk, or a URI of any file system that Spark is set up for
     */
    public Builder opLibrary(String file) {
      return with(b -> b.opLibraries.add(Objects.requireNonNull(file, "file")));
    }

    /**
     * Sends the model to the executors, and has one of them load it. The driver needs no natives.
     *
     * @param folder on the driver's disk, or a URI of any file system that Spark is set up for
     * @throws IllegalArgumentException if the model does not load with these settings
     */
    public XlaTransformer load(SparkSession spark, String folder) {
      SparkGpus.warnOfIdleOnes(spark.sparkContext().getConf());
      ModelArchive archive =
          ModelArchive.ship(spark, Objects.requireNonNull(folder, "folder"), opLibraries);
      ShippedModel model = new ShippedModel(spark, folder, archive, signature, options);
      try {
        return new XlaTransformer(
            spark, model, new Columns(model.describe(spark), inputs, outputs));
      } catch (IllegalArgumentException e) {
        model.release(spark);
        throw e;
      }
    }

    private static void put(Map<String, String> columns, String name, String column) {
      columns.put(Objects.requireNonNull(name, "name"), Objects.requireNonNull(column, "column"));
    }
  }
}
