package example;

import dev.tfxla.program.XlaProgram;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;

/** Scores two candidates in one call. */
public final class Recommend {
  private Recommend() {}

  public static void main(String[] arguments) {
    int[] ids = {1, 2, 3, 4, 5, 6, 7, 8, 999, 500, 42, 7, 0, 123, 64, 256};
    float[] stats = {0.5f, -1, 0, 2, -0.25f, 1.5f, 1, 0};
    try (XlaProgram recommender = XlaProgram.load(Path.of("recommender.jar"))) {
      float[] clicks = recommender.call(Map.of("ids", ids, "stats", stats)).floats("click");
      System.out.println(Arrays.toString(clicks));
    }
  }
}
