package dev.tfxla.internal.tensor;

import dev.tfxla.internal.natives.NativeTensor;
import java.util.ArrayList;
import java.util.List;
import java.util.SortedMap;
import org.tensorflow.Tensor;
import org.tensorflow.ndarray.Shape;
import org.tensorflow.ndarray.buffer.DataBuffers;
import org.tensorflow.types.TString;

/** Makes views and tensors, and closes them with itself unless they were handed on. */
public final class TensorScope implements AutoCloseable {
  /** Up to here, a further copy through the heap costs less than making a Tensor does. */
  private static final int MOST_HEAP_BYTES = 1 << 14;

  private final List<TensorView> owned = new ArrayList<>();

  /** Its elements are not set. */
  public TensorView allocate(ElementType type, long[] shape) {
    return type == ElementType.STRING || isSmall(type, shape)
        ? TensorView.onHeap(type, shape)
        : take(Tensor.of(type.tensorClass(), Shape.of(shape)));
  }

  public TensorView copyOf(TensorView view) {
    return view.copyTo(allocate(view.type, view.shape));
  }

  /** The one behind the view, or else a copy. */
  public Tensor tensorOf(TensorView view) {
    return view.tensor == null ? ownTensorOf(view) : view.tensor;
  }

  /** Always a copy, so that closing it frees nothing of the view's. */
  public Tensor ownTensorOf(TensorView view) {
    Shape shape = Shape.of(view.shape);
    return view.type == ElementType.STRING
        ? take(TString.tensorOfBytes(shape, DataBuffers.of(view.strings(), true, false))).tensor
        : view.copyTo(take(Tensor.of(view.type.tensorClass(), shape))).tensor;
  }

  /** The caller closes it, before the scope. */
  public NativeTensor nativeOf(TensorView view) {
    return view.heap == null
        ? NativeTensor.borrow(tensorOf(view))
        : NativeTensor.copyOf(view.type.dataType, view.shape, view.heap);
  }

  /** The view outlives {@code output}. */
  public TensorView take(NativeTensor output) {
    ElementType type = ElementType.of(output.dataType());
    long[] shape = output.shape();
    if (type == ElementType.STRING || !isSmall(type, shape)) {
      return take(output.toTensor());
    }
    TensorView view = TensorView.onHeap(type, shape);
    output.copyTo(view.heap);
    return view;
  }

  public TensorView take(Tensor tensor) {
    TensorView view = TensorView.of(tensor);
    owned.add(view);
    return view;
  }

  /** Gives these views to a result, which closes them from now on. */
  public Outputs handOn(SortedMap<String, TensorView> views) {
    owned.removeAll(views.values());
    return new Outputs(views);
  }

  @Override
  public void close() {
    owned.forEach(TensorView::closeTensor);
  }

  private static boolean isSmall(ElementType type, long[] shape) {
    return Shapes.count(shape) <= MOST_HEAP_BYTES / type.width;
  }
}
