import dev.tfxla.XlaAxis;
import dev.tfxla.XlaMode;
import dev.tfxla.spark.XlaTransformer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.tensorflow.Result;
import org.tensorflow.SavedModelBundle;
import org.tensorflow.ndarray.Shape;
import org.tensorflow.ndarray.buffer.DataBuffers;
import org.tensorflow.ndarray.buffer.FloatDataBuffer;
import org.tensorflow.types.TFloat32;
import org.tensorflow.types.TInt32;

/** Times ways to embed a Dataset with MiniLM. Each line is a way, its seconds and a checksum. */
public final class SparkRace {
  private static final int WIDTH = 384;
  private static SavedModelBundle stock;

  private SparkRace() {}

  /** Takes the model, and the numbers of rows, of tokens at most, and of rounds. */
  public static void main(String[] args) {
    SparkSession spark = SparkSession.builder().getOrCreate();
    int longest = Integer.parseInt(args[2]);
    Dataset<Row> rows =
        spark
            .range(0, Integer.parseInt(args[1]), 1, 2)
            .selectExpr("sequence(2000, 2004 + pmod(hash(id), " + (longest - 4) + ")) input_ids")
            .selectExpr("input_ids", "transform(input_ids, id -> 1) attention_mask");
    stock = SavedModelBundle.load(args[0], "serve");
    XlaTransformer.Builder builder = XlaTransformer.builder();
    XlaTransformer.Options compiled =
        planned -> planned.mode(XlaMode.COMPILE).batchBuckets(1, 8).axisBuckets(tokens(longest));

    Map<String, Dataset<Row>> ways = new LinkedHashMap<>();
    StructType hidden = StructType.fromDDL("hidden array<array<float>>");
    ways.put(
        "stock, a row at a time",
        rows.map((MapFunction<Row, Row>) SparkRace::alone, Encoders.row(hidden)));
    ways.put("XlaTransformer", builder.load(spark, args[0]).transform(rows));
    ways.put(
        "XlaTransformer, compiled", builder.options(compiled).load(spark, args[0]).transform(rows));

    List<String> order = new ArrayList<>(ways.keySet());
    for (int round = 0; round < Integer.parseInt(args[3]); round++, Collections.reverse(order)) {
      for (String way : order) {
        long start = System.nanoTime();
        double checksum =
            ways.get(way).selectExpr("sum(abs(element_at(hidden, -1)[0]))").first().getDouble(0);
        System.out.println(way + "\t" + (System.nanoTime() - start) / 1e9 + "\t" + checksum);
      }
    }
  }

  private static XlaAxis tokens(int longest) {
    int[] buckets = new int[longest / 8];
    Arrays.setAll(buckets, i -> 8 * (i + 1));
    return XlaAxis.buckets(buckets)
        .input("input_ids", 1, 0)
        .input("attention_mask", 1, 0)
        .output("hidden", 1);
  }

  private static Row alone(Row row) {
    try (TInt32 ids = tensor(row.getList(0));
        TInt32 mask = tensor(row.getList(1));
        Result result = stock.call(Map.of("input_ids", ids, "attention_mask", mask))) {
      FloatDataBuffer values = ((TFloat32) result.get(0)).asRawTensor().data().asFloats();
      float[][] vectors = new float[(int) ids.size()][WIDTH];
      for (int token = 0; token < vectors.length; token++) {
        values.offset((long) token * WIDTH).read(vectors[token]);
      }
      return RowFactory.create((Object) vectors);
    }
  }

  private static TInt32 tensor(List<Integer> values) {
    int[] array = values.stream().mapToInt(Integer::intValue).toArray();
    return TInt32.tensorOf(Shape.of(1, array.length), DataBuffers.of(array));
  }
}
