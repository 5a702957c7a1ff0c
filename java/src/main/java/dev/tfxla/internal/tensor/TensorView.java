package dev.tfxla.internal.tensor;

import dev.tfxla.internal.natives.TensorMemory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.IntStream;
import org.tensorflow.Tensor;
import org.tensorflow.ndarray.buffer.ByteDataBuffer;
import org.tensorflow.types.TString;

/**
 * A tensor's elements in row-major order, on the heap or in a Tensor. They are copied in runs as
 * long as the shapes allow.
 */
public final class TensorView {
  private static final int LONGEST_ARRAY = Integer.MAX_VALUE - 8;

  public final ElementType type;
  public final long[] shape;

  /** Null for a view on the heap. */
  final Tensor tensor;

  /** Null unless it has numbers on the heap. */
  final byte[] heap;

  /** A Tensor's are read when they are first needed. */
  private volatile byte[][] strings;

  private boolean isClosed;

  private TensorView(ElementType type, long[] shape, Tensor tensor, byte[] heap) {
    this.type = type;
    this.shape = shape;
    this.tensor = tensor;
    this.heap = heap;
  }

  /** Valid while the tensor is open. */
  public static TensorView of(Tensor tensor) {
    tensor.numBytes(); // which throws if it is closed
    return new TensorView(
        ElementType.of(tensor.dataType()), tensor.shape().asArray(), tensor, null);
  }

  public static TensorView onHeap(ElementType type, long[] shape) {
    if (type != ElementType.STRING) {
      return new TensorView(type, shape, null, new byte[arrayLength(type, shape)]);
    }
    TensorView view = new TensorView(type, shape, null, null);
    view.strings = new byte[arrayLength(type, shape)][];
    return view;
  }

  /** How many bytes its elements take. */
  public long size() {
    if (type != ElementType.STRING) {
      return Shapes.count(shape) * type.width;
    }
    return tensor != null
        ? tensor.numBytes()
        : Arrays.stream(strings).mapToLong(text -> text.length).sum();
  }

  public static long elements(Map<String, TensorView> views) {
    long elements = 0;
    for (TensorView view : views.values()) {
      elements += Shapes.count(view.shape);
    }
    return elements;
  }

  public boolean isEmpty() {
    return Shapes.count(shape) == 0;
  }

  /** Copies a box of size {@code extent}, from the corner {@code from} to the corner {@code at}. */
  public void copy(long[] from, TensorView to, long[] at, long[] extent) {
    int outer = Math.max(extent.length - 1, 0);
    long run = extent.length == 0 ? 1 : extent[outer];
    while (outer > 0 && extent[outer] == shape[outer] && extent[outer] == to.shape[outer]) {
      run *= extent[--outer];
    }
    long[] index = new long[extent.length];
    for (long left = Shapes.count(extent); left > 0; left -= run, advance(index, extent, outer)) {
      move(offset(from, index), to, to.offset(at, index), run * type.width);
    }
  }

  /** A copy on the heap, with one axis cut short or repeated from its start to {@code length}. */
  public TensorView resized(int axis, long length) {
    long[] extent = shape.clone();
    extent[axis] = length;
    TensorView copy = onHeap(type, extent.clone());
    for (long[] at = new long[shape.length]; at[axis] < length; at[axis] += shape[axis]) {
      extent[axis] = Math.min(shape[axis], length - at[axis]);
      copy(new long[shape.length], copy, at, extent);
    }
    return copy;
  }

  public TensorView copyOnHeap() {
    return copyTo(onHeap(type, shape));
  }

  /** Returns {@code twin}, which has this type and shape. */
  TensorView copyTo(TensorView twin) {
    copy(new long[shape.length], twin, new long[shape.length], shape);
    return twin;
  }

  public void fill(Object value) {
    long size = Shapes.count(shape) * type.width;
    if (size > 0) {
      set(0, type.encode(value));
    }
    for (long done = type.width; done < size; done *= 2) {
      move(0, this, done, Math.min(done, size - done));
    }
  }

  /** Fills a box of size {@code extent} from the index {@code start} of one of its axes on. */
  public void fillBeyond(long[] corner, long[] extent, int axis, long start, Object value) {
    long[] slab = Shapes.with(extent, axis, extent[axis] - start);
    TensorView filled = onHeap(type, slab);
    filled.fill(value);
    filled.copy(new long[slab.length], this, Shapes.with(corner, axis, corner[axis] + start), slab);
  }

  /** Sets an element to what {@link ElementType#encode} gave. */
  public void set(long element, byte[] value) {
    if (type == ElementType.STRING) {
      strings()[(int) element] = value;
    } else if (heap != null) {
      System.arraycopy(value, 0, heap, (int) element * type.width, type.width);
    } else {
      data().offset(element * type.width).write(value);
    }
  }

  /** For a view of strings. They are not copied. */
  byte[][] strings() {
    if (strings == null) {
      byte[][] read = new byte[arrayLength(type, shape)][];
      long[] index = new long[shape.length];
      for (int i = 0; i < read.length; i++, advance(index, shape, shape.length)) {
        read[i] = ((TString) tensor).asBytes().getObject(index);
      }
      strings = read;
    }
    return strings;
  }

  /** For a view of numbers. They are not copied. */
  ByteBuffer bytes() {
    if (heap != null || arrayLength(type, shape) == 0) {
      return ElementType.wrap(heap == null ? new byte[0] : heap);
    }
    return TensorMemory.asByteBuffer(data().narrow(arrayLength(type, shape)))
        .order(ByteOrder.nativeOrder());
  }

  /** For a view of numbers. */
  public double[] toDoubles() {
    ByteBuffer bytes = bytes();
    double[] values = new double[bytes.remaining() / type.width];
    for (int i = 0; i < values.length; i++) {
      values[i] = type.read(bytes).doubleValue();
    }
    return values;
  }

  public boolean hasSameElements(TensorView other) {
    return type == ElementType.STRING
        ? Arrays.deepEquals(strings(), other.strings())
        : bytes().equals(other.bytes());
  }

  /** How many elements differ from those of a view of this type and shape. */
  public long countUnlike(TensorView other) {
    if (type == ElementType.STRING) {
      return IntStream.range(0, strings().length)
          .filter(i -> !Arrays.equals(strings()[i], other.strings()[i]))
          .count();
    }
    long unlike = 0;
    for (ByteBuffer mine = bytes(), theirs = other.bytes(); mine.hasRemaining(); ) {
      unlike += type.read(mine).equals(type.read(theirs)) ? 0 : 1;
    }
    return unlike;
  }

  /** Two outputs may be one view. */
  void closeTensor() {
    if (tensor != null && !isClosed) {
      isClosed = true;
      tensor.close();
    }
  }

  private ByteDataBuffer data() {
    return tensor.asRawTensor().data();
  }

  private long offset(long[] corner, long[] index) {
    long offset = 0;
    for (int axis = 0; axis < shape.length; axis++) {
      offset = offset * shape[axis] + corner[axis] + index[axis];
    }
    return offset * type.width;
  }

  /** Counts on through the first {@code axes} axes, like an odometer. */
  private static void advance(long[] index, long[] limits, int axes) {
    for (int axis = axes - 1; axis >= 0 && ++index[axis] == limits[axis]; axis--) {
      index[axis] = 0;
    }
  }

  private void move(long from, TensorView to, long at, long size) {
    if (type == ElementType.STRING) {
      System.arraycopy(strings(), (int) from, to.strings(), (int) at, (int) size);
    } else if (heap != null && to.heap != null) {
      System.arraycopy(heap, (int) from, to.heap, (int) at, (int) size);
    } else if (heap != null) {
      to.data().offset(at).write(heap, (int) from, (int) size);
    } else if (to.heap != null) {
      data().offset(from).read(to.heap, (int) at, (int) size);
    } else {
      data().slice(from, size).copyTo(to.data().slice(at, size), size);
    }
  }

  private static int arrayLength(ElementType type, long[] shape) {
    if (Shapes.count(shape) > LONGEST_ARRAY / type.width) {
      throw new IllegalArgumentException(
          "A tensor of the shape "
              + Arrays.toString(shape)
              + " is past 2 GB, which is too large for Java's arrays. Handle it as a Tensor.");
    }
    return (int) Shapes.count(shape) * type.width;
  }
}
