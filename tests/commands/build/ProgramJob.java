import dev.tfxla.program.XlaProgram;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/** Calls the program named quotient on Spark's executors. */
public final class ProgramJob {
  /** Each executor loads it when a task first uses it. */
  private static final class Loaded {
    static final XlaProgram PROGRAM = XlaProgram.load("quotient");
  }

  public static void main(String[] arguments) {
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf().setAppName("program"))) {
      System.out.println(
          spark
              .parallelize(List.of(1, 2, 3, 4), 4)
              .map(n -> Loaded.PROGRAM.call(Map.of("x", new int[] {n, 1, 1, 1})).ints("y")[0])
              .collect());
    }
  }
}
