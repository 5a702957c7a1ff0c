import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;

import dev.tfxla.XlaAxis;
import dev.tfxla.XlaMode;
import dev.tfxla.internal.Digests;
import dev.tfxla.internal.batch.AssignedGpus;
import dev.tfxla.spark.XlaTransformer;
import java.io.File;
import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.logging.Logger;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.FilterFunction;
import org.apache.spark.api.java.function.Function;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.Trigger;

/** Runs in the folder that test_cluster.py prepared. Each line it prints is a name and a value. */
public final class Scenarios {
  private static final Logger LOGGER = Logger.getLogger("dev.tfxla");
  private static SparkSession spark;

  private Scenarios() {}

  /** Takes the arguments of Embed, or else one model to run, and any op libraries of its. */
  public static void main(String[] arguments) throws Exception {
    spark = SparkSession.builder().getOrCreate();
    spark.sparkContext().setLogLevel("ERROR");
    try {
      if (arguments.length == 1) {
        tell("loads", leftOpen(arguments[0]).loads().sum());
      } else if (arguments[1].endsWith(".so")) {
        withCustomOps(arguments);
      } else {
        all(arguments);
      }
    } finally {
      spark.stop(); // or the workers start one executor after another as they shut down
    }
  }

  private static void all(String[] arguments) throws Exception {
    Set<String> warnings = new TreeSet<>();
    LOGGER.setFilter(record -> warnings.add(record.getMessage()));
    bucketedText();
    everyType();
    streamed();
    refusals();
    Class.forName("Embed").getMethod("main", String[].class).invoke(null, (Object) arguments);
    leftOpen("large");
    tell("unclosed", onExecutors(unused -> "" + unpacked().length));
    tell("large", onExecutors(unused -> digestOfNoise()));
    tell("cards", onExecutors(unused -> chosenCards()));
    tell("warnings", warnings);
  }

  private static void withCustomOps(String[] arguments) {
    XlaTransformer.Builder builder = XlaTransformer.builder();
    for (int i = 1; i < arguments.length; i++) {
      builder = builder.opLibrary(arguments[i]);
    }
    try (XlaTransformer model = builder.load(spark, arguments[0])) {
      Dataset<Row> texts = spark.read().text("texts.txt").toDF("text");
      System.out.println(model.transform(texts).toJSON().collectAsList());
    }
  }

  /** Runs a model on both executors. */
  private static XlaTransformer leftOpen(String folder) {
    XlaTransformer model =
        XlaTransformer.builder().options(planned -> planned.batchBuckets(1)).load(spark, folder);
    Dataset<Row> data = spark.range(0, 4, 1, 4).select(expr("array_repeat(id, 4)").as("x"));
    for (int tries = 0; tries < 200 && model.loads().sum() < 2; tries++) {
      model.transform(data).foreach(row -> {});
    }
    return model;
  }

  private static String chosenCards() throws ReflectiveOperationException {
    Field chosen = AssignedGpus.class.getDeclaredField("chosen");
    chosen.setAccessible(true);
    return (String) chosen.get(null);
  }

  private static File[] unpacked() {
    return new File(".").listFiles(file -> file.isDirectory() && file.getName().contains("tfxla-"));
  }

  private static String digestOfNoise() throws Exception {
    return Digests.sha256(Files.readAllBytes(unpacked()[0].toPath().resolve("assets/deep/noise")));
  }

  private static void bucketedText() throws Exception {
    Dataset<Row> rows = read("text", "id long, ids array<long>, mask array<int>, kinds array<int>");
    Dataset<Row> data =
        rows.repartitionByRange(8, col("id").desc())
            .sortWithinPartitions(col("id").desc())
            .withColumn(
                "kept.name", expr("named_struct('day', date'2020-02-29', 'of', map(id, 'x'))"))
            .select(col("*"), expr("-id").as("twice"), expr("id * 2").as("twice"));
    XlaTransformer.Builder builder =
        XlaTransformer.builder()
            .input("input_ids", "ids")
            .input("attention_mask", "mask")
            .input("token_type_ids", "kinds");
    XlaTransformer.Options compiled =
        planned -> planned.mode(XlaMode.COMPILE).batchBuckets(1, 8).axisBuckets(tokens(0));
    try (XlaTransformer model = builder.options(compiled).load(spark, "text")) {
      Dataset<Row> result = model.transform(data);
      tell("schema", result.schema().simpleString());
      tell("text", result.toJSON().collectAsList());
      tell("counts", counts(model));
      model.transform(data).foreach(row -> {});
      tell("counts_again", counts(model));
      tell("loaded", onExecutors(unused -> "" + modelsLoaded()));
      tell("unpacked", onExecutors(unused -> "" + unpacked().length));
      tell("dumped", onExecutors(unused -> "" + programsDumped()));

      String marker = new File("halted").getAbsolutePath();
      FilterFunction<Row> haltsOnce =
          row -> {
            if (row.getLong(0) == 110 && new File(marker).createNewFile()) {
              Files.writeString(Path.of(marker), SparkEnv.get().executorId());
              Runtime.getRuntime().halt(1);
            }
            return true;
          };
      tell("after_loss", model.transform(data.filter(haltsOnce)).toJSON().collectAsList());

      Dataset<Row> three =
          spark.sql("select array(1, 2, 3) ids, array(1, 1, 1) mask, array(0, 0, 0) kinds");
      refusal(
          "null",
          () -> model.transform(three.withColumn("ids", expr("cast(null as array<int>)"))).first());
      refusal(
          "null_entry",
          () -> model.transform(three.withColumn("ids", expr("array(1, null, 3)"))).first());
      refusal("untied", () -> model.transform(three.withColumn("mask", expr("array(1)"))).first());
      refusal(
          "too_large",
          () -> model.transform(three.withColumn("ids", expr("array(1, 2, 4294967297)"))).first());
      refusal("wrong_type", () -> model.transform(three.withColumn("ids", expr("array(1.5f)"))));
      refusal("missing", () -> model.transform(three.drop("mask")));
      refusal("taken", () -> model.transform(three.withColumn("Hidden", expr("1"))));
    }
    try (XlaTransformer model = builder.output("pooled", "vector").load(spark, "text")) {
      tell("uncompiled", model.transform(data).select("id", "vector").toJSON().collectAsList());
      tell("uncompiled_counts", counts(model));
    }
    try (XlaTransformer model =
        builder
            .options(planned -> planned.axisBuckets(tokens(1)).paddingTolerance(1e-3))
            .load(spark, "text")) {
      refusal("wrong_fill", () -> model.transform(rows).first());
    }
    tell("loaded_after_close", onExecutors(unused -> "" + modelsLoaded()));
    tell("unpacked_after_close", onExecutors(unused -> "" + unpacked().length));
    tell("protobuf", onExecutors(unused -> origin("com.google.protobuf.Message")));
  }

  private static XlaAxis tokens(int maskFill) {
    return XlaAxis.buckets(8, 16)
        .input("input_ids", 1, 0)
        .input("attention_mask", 1, maskFill)
        .input("token_type_ids", 1, 0)
        .output("hidden", 1);
  }

  private static void everyType() throws Exception {
    Dataset<Row> data =
        spark.range(0, 4, 1, 1).withColumn("n", expr("array_repeat(id * 60, int(id))"));
    XlaTransformer.Builder builder = XlaTransformer.builder().signature("numbers");
    for (String type : "float16 bfloat16 float32 float64 int32 int64 uint8".split(" ")) {
      builder = builder.input("a_" + type, "n");
    }
    try (XlaTransformer model = builder.load(spark, "every_type")) {
      Dataset<Row> result =
          model.transform(data.withColumn("a_bool", expr("transform(n, x -> x > 60)")));
      tell("numbers_schema", result.schema().simpleString());
      tell("numbers", result.toJSON().collectAsList());
    }
    try (XlaTransformer model =
        XlaTransformer.builder().signature("words").load(spark, "every_type")) {
      Dataset<Row> words = spark.sql("select array('ab', '\u00df', '') words");
      tell(
          "words",
          model
              .transform(words)
              .selectExpr("cast(upper as array<string>)", "length")
              .toJSON()
              .first());
    }
  }

  /** The model has an asset, and on Spark 4 a stream runs in a session of its own. */
  private static void streamed() throws Exception {
    Dataset<Row> words = spark.readStream().text("words").toDF("words");
    try (XlaTransformer model =
        XlaTransformer.builder().load(spark, new File("vocabulary").toURI().toString())) {
      model
          .transform(words)
          .writeStream()
          .format("memory")
          .queryName("streamed")
          .trigger(Trigger.AvailableNow())
          .start()
          .awaitTermination();
    }
    tell("streamed", spark.table("streamed").select("y").toJSON().collectAsList());
  }

  private static void refusals() throws Exception {
    Dataset<Row> data = spark.range(0, 5, 1, 1).select(expr("array_repeat(id, 4)").as("x"));
    try (XlaTransformer model = XlaTransformer.builder().load(spark, "mixes_rows")) {
      tell("unproven", model.transform(data).select("y").toJSON().collectAsList());
    }
    XlaTransformer.Options vouched = planned -> planned.assumeIndependentRows();
    try (XlaTransformer model =
        XlaTransformer.builder().options(vouched).load(spark, "mixes_rows")) {
      refusal("mixes_rows", () -> model.transform(data).first());
      refusal(
          "wrong_size",
          () -> model.transform(data.select(expr("if(x[0] = 3, array(1), x)").as("x"))).first());
    }
    XlaTransformer.Options alone = planned -> planned.mode(XlaMode.COMPILE).batchBuckets(1);
    try (XlaTransformer model = XlaTransformer.builder().options(alone).load(spark, "mixes_rows")) {
      tell("alone", model.transform(data).select("y").toJSON().collectAsList());
      tell("alone_counts", counts(model));
    }
    try (XlaTransformer model = XlaTransformer.builder().load(spark, "speech")) {
      tell(
          "speech", model.transform(read("speech", "audio array<float>")).toJSON().collectAsList());
    }
    refusal("no_model", () -> XlaTransformer.builder().load(spark, "jars"));
    refusal("no_rows", () -> XlaTransformer.builder().load(spark, "with_total"));
    refusal("no_input", () -> XlaTransformer.builder().input("z", "x").load(spark, "mixes_rows"));
  }

  private static Dataset<Row> read(String name, String schema) throws Exception {
    List<String> lines = Files.readAllLines(Path.of(name + ".json"));
    return spark.read().schema(schema).json(spark.createDataset(lines, Encoders.STRING()));
  }

  private static List<Long> counts(XlaTransformer model) {
    return List.of(model.loads().sum(), model.compilations().sum(), model.fallbacks().sum());
  }

  /** What each executor process answers. */
  private static List<String> onExecutors(Function<Long, String> question) {
    Function<Long, String> signed =
        id -> {
          Thread.sleep(100); // so that one executor does not take every task
          return "[" + ProcessHandle.current().pid() + ", \"" + question.call(id) + "\"]";
        };
    JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
    // An executor that replaces a lost one may still be starting.
    Map<String, String> byExecutor = new TreeMap<>();
    for (int tries = 0; tries < 600 && byExecutor.size() < 2; tries++) {
      for (String answer : context.parallelize(List.of(0L, 1L, 2L, 3L), 4).map(signed).collect()) {
        byExecutor.put(answer.substring(0, answer.indexOf(',')), answer);
      }
    }
    return new ArrayList<>(byExecutor.values());
  }

  private static int programsDumped() {
    return new File("dump")
        .list(
            (folder, name) -> name.endsWith("before_optimizations.txt") && !name.contains("probe"))
        .length;
  }

  private static int modelsLoaded() throws ReflectiveOperationException {
    Class<?> shared = Class.forName("dev.tfxla.spark.SharedModel");
    Field all = shared.getDeclaredField("BY_ARCHIVE");
    Field loaded = shared.getDeclaredField("loaded");
    all.setAccessible(true);
    loaded.setAccessible(true);
    int count = 0;
    for (Object each : ((Map<?, ?>) all.get(null)).values()) {
      count += loaded.get(each) == null ? 0 : 1;
    }
    return count;
  }

  private static String origin(String name) throws ClassNotFoundException {
    ClassLoader loader = XlaMode.class.getClassLoader();
    return Class.forName(name, false, loader)
        .getProtectionDomain()
        .getCodeSource()
        .getLocation()
        .getPath();
  }

  private static void refusal(String name, Runnable action) {
    try {
      action.run();
      tell(name, "no error");
    } catch (Exception e) {
      boolean inTask = e.getClass().getSimpleName().equals("SparkException");
      tell(name, (inTask ? e.getCause() : e).getMessage());
    }
  }

  private static void tell(String name, Object value) {
    System.out.println(name + " " + value);
  }
}
