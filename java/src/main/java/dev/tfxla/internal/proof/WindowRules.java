package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.graph.Attrs;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;

/** Convolutions, pools and norms, and other ops that work on the last axes of each item. */
final class WindowRules {
  private WindowRules() {}

  static void addTo(Rules rules) {
    rules.add("Conv2D Conv3D Conv DepthwiseConv2dNative", WindowRules::convolution);
    rules.add(
        "_MklNativeFusedConv2D _MklNativeFusedDepthwiseConv2dNative",
        step -> withEpilogue(step, convolution(step)));
    rules.add("MaxPool AvgPool MaxPool3D AvgPool3D", WindowRules::pool);
    rules.add("Conv2DBackpropInput Conv3DBackpropInputV2", WindowRules::transposedConvolution);
    rules.add("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", WindowRules::norm);
    rules.add("SpaceToBatchND BatchToSpaceND", WindowRules::blocks);
    rules.add("ResizeBilinear ResizeBicubic ResizeArea ResizeNearestNeighbor", WindowRules::resize);
    rules.add(
        "DepthToSpace SpaceToDepth ExtractImagePatches MaxPoolV2 Dilation2D", resizingLast(3));
    rules.add("RFFT IRFFT FFT IFFT", resizingLast(1));
    rules.add("RFFT2D IRFFT2D FFT2D IFFT2D", resizingLast(2));
    rules.add("LRN RGBToHSV HSVToRGB AdjustHue AdjustSaturation", step -> withinLast(step, 1));
    rules.add("MatrixBandPart MatrixInverse Cholesky", step -> withinLast(step, 2));
    rules.add("AdjustContrastv2", step -> withinLast(step, 3));
  }

  /** oneDNN's fused layers may add a residual, which is their last input. */
  static Symbolic withEpilogue(Step step, Symbolic layer) {
    Interval values = layer.values.blurred();
    if (step.integer("num_args", 1) == 2) {
      Symbolic residual = step.input(3);
      Unproven.unless(residual.rank() == layer.rank());
      List<Axis> axes = Broadcasting.of(Arrays.asList(layer.axes(), residual.axes()));
      return Symbolic.of(axes, values.plus(residual.values));
    }
    return Symbolic.of(layer.axes(), values);
  }

  private static Symbolic withinLast(Step step, int count) {
    Symbolic input = step.input(0);
    Unproven.unless(
        input.axes().subList(input.rank() - count, input.rank()).stream()
            .noneMatch(Axis::isFollowed));
    return Symbolic.of(input.axes(), Interval.ANY);
  }

  private static Function<Step, Symbolic> resizingLast(int count) {
    return step -> {
      List<Axis> axes = withinLast(step, count).axes();
      axes.subList(axes.size() - count, axes.size()).replaceAll(axis -> Axis.unknown());
      return Symbolic.of(axes, Interval.ANY);
    };
  }

  private static Symbolic resize(Step step) {
    List<Axis> axes = withinLast(step, 3).axes();
    axes.set(1, Axis.plain(step.sizes(1).get(0)));
    axes.set(2, Axis.plain(step.sizes(1).get(1)));
    return Symbolic.of(axes, step.input(0).values.blurred());
  }

  private static Symbolic convolution(Step step) {
    Symbolic input = step.input(0);
    Symbolic filter = step.shared(1);
    Unproven.unless(step.integer("batch_dims", 1) == 1 && input.rank() == filter.rank());
    List<Size> sizes = filter.sizes();
    Size channels = filter.axis(-1).size;
    Axis out =
        Axis.plain(
            step.op().contains("Depthwise") ? channels.times(filter.axis(-2).size) : channels);
    List<Axis> axes = slid(step, sizes.subList(0, sizes.size() - 2), true);
    axes.set(channelsOf(step), out);
    return Symbolic.of(axes, input.values.times(filter.values).summed());
  }

  private static Symbolic pool(Step step) {
    List<Size> window = Lists.map(step.integers("ksize"), Size::of);
    Unproven.unless(window.remove(channelsOf(step)).is(1) && window.remove(0).is(1));
    return Symbolic.of(slid(step, window, false), step.input(0).values.summed());
  }

  private static int channelsOf(Step step) {
    boolean isFirst = step.isChannelsFirst() || step.text("data_format").equals("CHANNELS_FIRST");
    int channels = isFirst ? 1 : step.input(0).rank() - 1;
    Unproven.unless(!step.input(0).axis(channels).isFollowed());
    return channels;
  }

  /** The input's axes, once a window has slid over those between its batch and its channels. */
  private static List<Axis> slid(Step step, List<Size> window, boolean padsWithZeros) {
    List<Axis> axes = step.input(0).axes();
    int first = channelsOf(step) == 1 ? 2 : 1;
    Unproven.unless(axes.size() == window.size() + 2 && at(step, "strides", 0, 1) == 1);
    boolean isSame = step.text("padding").equals("SAME");
    for (int i = first; i < first + window.size(); i++) {
      Axis axis = axes.get(i);
      long stride = at(step, "strides", i, 1);
      long after = at(step, "explicit_paddings", 2 * i + 1, 0);
      long reach = (window.get(i - first).constant() - 1) * at(step, "dilations", i, 1);
      long lost = isSame ? 0 : reach - at(step, "explicit_paddings", 2 * i, 0) - after;
      Size size = axis.size.plus(stride - 1 - lost).quotient(Size.of(stride));
      if (axis.isFollowed()) {
        // With a stride, where the first window starts depends on the length.
        boolean readsPastTheEnd = isSame ? reach > 0 : after > 0;
        Unproven.unless(
            !readsPastTheEnd || (padsWithZeros && axis.padding.is(0) && (!isSame || stride == 1)));
        if (readsPastTheEnd) {
          Unproven.unless(step.input(0).followed().size() == 1);
          step.subject.preconditions.requireFinite();
        }
      }
      axes.set(i, axis.isFollowed() ? step.subject.resized(axis, size) : Axis.plain(size));
    }
    return axes;
  }

  private static long at(Step step, String key, int position, long otherwise) {
    return step.integers(key).isEmpty() ? otherwise : step.integers(key).get(position);
  }

  private static Symbolic transposedConvolution(Step step) {
    Symbolic input = step.input(2);
    List<Size> sizes = step.sizes(0);
    Unproven.unless(
        sizes.size() == input.rank() && input.axes().stream().skip(1).noneMatch(Axis::isFollowed));
    Unproven.unless(
        input.axis(0).isFollowed()
            ? input.axis(0).size.equals(sizes.get(0))
            : !sizes.get(0).varies());
    List<Axis> axes = Lists.map(sizes.subList(1, sizes.size()), Axis::plain);
    axes.add(0, input.axis(0));
    return Symbolic.of(axes, input.values.blurred());
  }

  /** In training it normalises each channel. Keras folds rows into channels for a layer norm. */
  private static Symbolic norm(Step step) {
    Symbolic input = step.input(0);
    Axis channels = input.axis(step.isChannelsFirst() ? 1 : -1);
    if (Attrs.get(step.operation.node, "is_training").equals(Attrs.FALSE)) {
      Unproven.unless(!channels.isFollowed());
    } else {
      Unproven.unless(input.followed().size() == (channels.isFollowed() ? 1 : 0));
      for (Symbolic each : Arrays.asList(step.input(1), step.input(2))) {
        // One value for all channels fits however they are folded.
        if (!each.values.isExact() || !each.axis(0).size.equals(channels.size)) {
          IndexRules.requireAligned(channels, each.axis(0));
        }
      }
    }
    return Symbolic.of(input.axes(), input.values.blurred());
  }

  /** A dilated convolution moves blocks of each image into the batch, ahead of the rows. */
  private static Symbolic blocks(Step step) {
    Symbolic input = step.input(0);
    Size blocks = Size.product(step.sizes(1));
    Unproven.unless(!blocks.varies() && input.axes().stream().skip(1).noneMatch(Axis::isFollowed));
    Axis batch = input.axis(0);
    Size size =
        step.op().startsWith("Space") ? batch.size.times(blocks) : batch.size.quotient(blocks);
    List<Axis> axes = input.axes();
    axes.subList(1, 1 + step.sizes(1).size()).replaceAll(axis -> Axis.unknown());
    axes.set(0, batch.isFollowed() ? batch.folded(size, batch.stride) : Axis.plain(size));
    return Symbolic.of(axes, input.values.union(Interval.ZERO));
  }
}
