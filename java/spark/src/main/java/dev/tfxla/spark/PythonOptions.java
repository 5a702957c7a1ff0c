package dev.tfxla.spark;

import dev.tfxla.XlaAxis;
import dev.tfxla.XlaMode;
import dev.tfxla.XlaOptions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The options of PySpark's transformer, since Python cannot send the executors a function. */
public final class PythonOptions implements XlaTransformer.Options {
  private static final long serialVersionUID = 1L;

  private final ArrayList<XlaTransformer.Options> steps = new ArrayList<>();

  /** It is not for Java programs, which give {@link XlaTransformer.Builder#options} a lambda. */
  public PythonOptions() {}

  @Override
  public XlaOptions.Builder apply(XlaOptions.Builder planned) {
    XlaOptions.Builder options = planned;
    for (XlaTransformer.Options step : steps) {
      options = step.apply(options);
    }
    return options;
  }

  public void mode(String name) {
    steps.add(options -> options.mode(XlaMode.valueOf(name)));
  }

  public void batchBuckets(List<Integer> sizes) {
    int[] buckets = integers(sizes);
    steps.add(options -> options.batchBuckets(buckets));
  }

  /** Each input has its axis and its fill, and each output its axis. */
  public void axisBuckets(
      List<Integer> sizes, Map<String, List<Object>> padded, Map<String, Integer> trimmed) {
    int[] buckets = integers(sizes);
    TreeMap<String, ArrayList<Object>> inputs = new TreeMap<>();
    padded.forEach((name, use) -> inputs.put(name, new ArrayList<>(use)));
    TreeMap<String, Integer> outputs = new TreeMap<>(trimmed);
    steps.add(
        options -> {
          XlaAxis axis = XlaAxis.buckets(buckets);
          for (String name : inputs.keySet()) {
            axis =
                withInput(axis, name, (Integer) inputs.get(name).get(0), inputs.get(name).get(1));
          }
          for (String name : outputs.keySet()) {
            axis = axis.output(name, outputs.get(name));
          }
          return options.axisBuckets(axis);
        });
  }

  public void maxCompiledShapes(int most) {
    steps.add(options -> options.maxCompiledShapes(most));
  }

  public void paddingTolerance(double tolerance) {
    steps.add(options -> options.paddingTolerance(tolerance));
  }

  public void strict(boolean strict) {
    steps.add(options -> options.strict(strict));
  }

  public void requireGpu(boolean required) {
    steps.add(options -> options.requireGpu(required));
  }

  public void assumeIndependentRows(boolean assumed) {
    steps.add(options -> assumed ? options.assumeIndependentRows() : options);
  }

  public void acceptDifferences(boolean accepted) {
    steps.add(options -> accepted ? options.acceptDifferences() : options);
  }

  private static XlaAxis withInput(XlaAxis axis, String name, int number, Object fill) {
    if (fill instanceof String) {
      return axis.input(name, number, (String) fill);
    }
    return fill instanceof Double
        ? axis.input(name, number, (Double) fill)
        : axis.input(name, number, ((Number) fill).longValue());
  }

  private static int[] integers(List<Integer> sizes) {
    return sizes.stream().mapToInt(Integer::intValue).toArray();
  }
}
