package dev.tfxla.internal.graph;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.GraphIndex.Site;
import dev.tfxla.internal.tensor.Outputs;
import dev.tfxla.internal.tensor.Shapes;
import dev.tfxla.internal.tensor.TensorView;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.Set;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.DataType;

/** How far apart two answers of one signature may be, and still be the same. */
public final class Tolerance {
  /** Two runs each have their own error, and the samples are not what the bound was shown on. */
  private static final double NARROW_MARGIN = 4;

  /** An output has the rounding of the coarsest type that went into it. */
  private final Set<DataType> computedIn;

  private final boolean onGpu;

  /** Whether a GPU may round the factors of its float32 products to TF32. */
  private final boolean usesTf32;

  private final OptionalDouble chosen;

  /** In narrow arithmetic, the least difference can change how a value is rounded. */
  private final double maxError;

  public Tolerance(List<Site> sites, boolean onGpu, double maxError) {
    this.computedIn = EnumSet.noneOf(DataType.class);
    this.onGpu = onGpu;
    this.usesTf32 = onGpu && sites.stream().anyMatch(Tolerance::multipliesFloats);
    this.chosen = OptionalDouble.empty();
    this.maxError = maxError;
    for (Site site : sites) {
      site.node.getAttrMap().values().stream().map(AttrValue::getType).forEach(computedIn::add);
    }
    computedIn.retainAll(EnumSet.of(DataType.DT_HALF, DataType.DT_BFLOAT16, DataType.DT_FLOAT));
  }

  private Tolerance(Tolerance like, OptionalDouble chosen) {
    this.computedIn = like.computedIn;
    this.onGpu = like.onGpu;
    this.usesTf32 = like.usesTf32;
    this.chosen = chosen;
    this.maxError = like.maxError;
  }

  private static boolean multipliesFloats(Site site) {
    DataType type = Attrs.get(site.node, "T").getType();
    return Facts.of("tf32_ops").contains(site.node.getOp())
        && (type == DataType.DT_FLOAT || type == DataType.DT_INVALID);
  }

  /** With the caller's relative tolerance, if there is one. */
  public Tolerance or(OptionalDouble relative) {
    return new Tolerance(this, relative);
  }

  /** This tolerance, or the default one if this accepts any difference. */
  public Tolerance bounded() {
    return chosen.orElse(0) == Double.POSITIVE_INFINITY ? or(OptionalDouble.empty()) : this;
  }

  /** The first output that is not the same, and how: "the output y by 0.1 of its size, ...". */
  public Optional<String> excess(Outputs expected, Outputs actual) {
    for (String name : expected.names()) {
      Optional<String> excess = excess(name, expected.view(name), actual.view(name));
      if (excess.isPresent()) {
        return excess;
      }
    }
    return Optional.empty();
  }

  public Optional<String> excess(String name, TensorView wanted, TensorView got) {
    String output = "the output " + Text.harmless(name);
    if (!Arrays.equals(wanted.shape, got.shape)) {
      return Optional.of(
          String.format(
              "%s from the shape %s to %s",
              output, Arrays.toString(wanted.shape), Arrays.toString(got.shape)));
    } else if (chosen.orElse(0) == Double.POSITIVE_INFINITY) {
      return Optional.empty();
    } else if (!wanted.type.isFloat()) {
      return wanted.hasSameElements(got) || isTf32Noise(wanted, got)
          ? Optional.empty()
          : Optional.of(output);
    }
    double relative = chosen.orElse(stated(wanted.type.dataType, 0));
    double absolute = chosen.isPresent() ? 0 : stated(wanted.type.dataType, 1);
    double[] expected = wanted.toDoubles();
    double[] actual = got.toDoubles();
    double difference = difference(expected, actual, absolute);
    return difference <= relative
            || (maxError > 0 && error(expected, actual, 0) <= NARROW_MARGIN * maxError)
            || isTf32Noise(wanted, got)
        ? Optional.empty()
        : Optional.of(output + describe(difference, relative));
  }

  /** facts.txt explains these bounds. */
  private boolean isTf32Noise(TensorView wanted, TensorView got) {
    if (!usesTf32 || chosen.isPresent()) {
      return false;
    }
    double worst = Double.parseDouble(Facts.of("tf32_noise").get(0));
    double overall = Double.parseDouble(Facts.of("tf32_noise").get(1));
    if (!wanted.type.isFloat()) {
      return wanted.countUnlike(got) <= Math.max(overall * Shapes.count(wanted.shape), 1);
    }
    double[] expected = wanted.toDoubles();
    double[] actual = got.toDoubles();
    return difference(expected, actual, overall) <= worst && error(expected, actual, 1) <= overall;
  }

  private static String describe(double difference, double relative) {
    return Double.isInfinite(difference)
        ? " where one answer is NaN, infinite or all zeros"
        : String.format(
            Locale.ROOT, " by %.2g of its size, past the tolerance of %.2g", difference, relative);
  }

  private double stated(DataType output, int column) {
    Set<DataType> types = EnumSet.of(output);
    types.addAll(computedIn);
    return types.stream()
        .map(type -> onGpu && type == DataType.DT_FLOAT ? "DT_FLOAT_ON_GPU" : type.name())
        .mapToDouble(name -> Double.parseDouble(Facts.of(name).get(column)))
        .reduce(0, Math::max);
  }

  /** The L2 error, relative to the expected values' norm or to {@code least}. */
  private static double error(double[] expected, double[] actual, double least) {
    double gaps = 0;
    double sizes = 0;
    for (int i = 0; i < expected.length; i++) {
      boolean isSame = Double.compare(expected[i], actual[i]) == 0;
      gaps += isSame ? 0 : Math.pow(expected[i] - actual[i], 2);
      sizes += Double.isFinite(expected[i]) ? expected[i] * expected[i] : 0;
    }
    return Math.sqrt(gaps) / Math.max(Math.sqrt(sizes), least);
  }

  /** The largest gap, relative to its value or to the median value, whichever is larger. */
  private static double difference(double[] expected, double[] actual, double absolute) {
    double[] sizes =
        Arrays.stream(expected)
            .map(Math::abs)
            .filter(x -> x > 0 && Double.isFinite(x))
            .sorted()
            .toArray();
    int count = sizes.length;
    double median = count == 0 ? 0 : sizes[(count - 1) / 2] / 2 + sizes[count / 2] / 2;
    double largest = 0;
    for (int i = 0; i < expected.length; i++) {
      double gap = Math.abs(expected[i] - actual[i]) - absolute;
      // A gap that is NaN comes from a value that is not finite.
      if (Double.compare(expected[i], actual[i]) != 0 && !(gap <= 0)) {
        double error = gap / Math.max(Math.abs(expected[i]), median);
        largest = Math.max(largest, Double.isNaN(error) ? Double.POSITIVE_INFINITY : error);
      }
    }
    return largest;
  }
}
