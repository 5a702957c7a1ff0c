package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Products of matrices, all read as an einsum. */
final class ProductRules {
  private static final String REST = "...";

  /** Labels for the axes under an ellipsis start here, counted from the last one. */
  private static final int FIRST_UNNAMED = 1 << 16;

  private ProductRules() {}

  static void addTo(Rules rules) {
    rules.add("MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3", ProductRules::matrices);
    rules.add("Einsum XlaEinsum", step -> einsum(step, step.text("equation"), step.count()));
    rules.add(
        "_MklNativeFusedMatMul _MklQuantizedMatMulWithBiasAndDequantize", ProductRules::layer);
  }

  private static Symbolic matrices(Step step) {
    boolean turnsLeft = step.operation.isTrue("transpose_a") || step.operation.isTrue("adj_x");
    boolean turnsRight = step.operation.isTrue("transpose_b") || step.operation.isTrue("adj_y");
    return einsum(
        step, (turnsLeft ? "...ki," : "...ik,") + (turnsRight ? "...jk" : "...kj") + "->...ij", 2);
  }

  private static Symbolic layer(Step step) {
    step.shared(1);
    return WindowRules.withEpilogue(step, matrices(step));
  }

  private static Symbolic einsum(Step step, String equation, int count) {
    String[] sides = equation.replace(" ", "").split("->", -1);
    String[] terms = sides[0].split(",", -1);
    Unproven.unless(sides.length == 2 && terms.length == count && count <= 2);
    List<Symbolic> factors = step.inputs(count, Symbolic.Kind.SAME);
    List<Map<Integer, Axis>> labelled = new ArrayList<>();
    Map<Integer, Axis> all = new HashMap<>();
    int unnamed = 0;
    for (int n = 0; n < count; n++) {
      int rest = factors.get(n).rank() - terms[n].replace(REST, "").length();
      List<Integer> labels = labels(terms[n], rest);
      Map<Integer, Axis> own = new HashMap<>();
      for (int i = 0; i < labels.size(); i++) {
        Unproven.unless(own.put(labels.get(i), factors.get(n).axis(i)) == null);
        all.merge(labels.get(i), factors.get(n).axis(i), Broadcasting::of);
      }
      labelled.add(own);
      unnamed = Math.max(unnamed, rest);
    }
    List<Integer> kept = labels(sides[1], unnamed);
    Unproven.unless(all.keySet().containsAll(kept));
    List<Integer> summed =
        Lists.filter(all.keySet(), it -> !kept.contains(it) && all.get(it).isFollowed());
    for (int label : summed) {
      Unproven.unless(summed.size() == 1 && step.subject.isPadded(all.get(label)));
      Unproven.unless(
          labelled.stream()
              .allMatch(own -> !own.containsKey(label) || own.get(label).isFollowed()));
      Unproven.unless(product(factors, labelled, label).is(0));
      step.subject.preconditions.requireFinite();
    }
    Interval values = product(factors, labelled, -1).summed();
    List<Axis> axes = new ArrayList<>();
    for (int label : kept) {
      Interval padding = summed.isEmpty() ? product(factors, labelled, label).summed() : values;
      axes.add(all.get(label).padded(padding));
    }
    return Symbolic.withPadding(axes, values);
  }

  /** The products where the axis with this label is padding. */
  private static Interval product(
      List<Symbolic> factors, List<Map<Integer, Axis>> labelled, int label) {
    Interval product = Interval.of(1);
    for (int n = 0; n < factors.size(); n++) {
      Axis axis = labelled.get(n).getOrDefault(label, Axis.ONE);
      product = product.times(axis.isFollowed() ? axis.padding : factors.get(n).values);
    }
    return product;
  }

  private static List<Integer> labels(String term, int unnamed) {
    List<Integer> labels = new ArrayList<>();
    for (char label : term.replace(REST, ".").toCharArray()) {
      if (label == '.') {
        IntStream.range(0, unnamed).forEach(i -> labels.add(FIRST_UNNAMED + unnamed - i));
      } else {
        labels.add((int) label);
      }
    }
    return labels;
  }
}
