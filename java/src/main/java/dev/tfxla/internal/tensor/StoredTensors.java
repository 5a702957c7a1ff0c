package dev.tfxla.internal.tensor;

import com.google.protobuf.ByteString;
import dev.tfxla.internal.Lists;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import org.tensorflow.proto.TensorProto;
import org.tensorflow.proto.TensorShapeProto;

/** Views of the tensors that files hold. Any fault is an IllegalArgumentException. */
public final class StoredTensors {
  private StoredTensors() {}

  public static TensorView of(TensorProto stored, long mostBytes) {
    ElementType type = ElementType.of(stored.getDtype());
    long[] shape =
        stored.getTensorShape().getDimList().stream()
            .mapToLong(TensorShapeProto.Dim::getSize)
            .toArray();
    double count = Arrays.stream(shape).asDoubleStream().reduce(1, (a, b) -> a * b);
    int width = type == ElementType.STRING ? Long.BYTES : type.width;
    if (Arrays.stream(shape).anyMatch(size -> size < 0) || count * width > mostBytes) {
      throw new IllegalArgumentException("a tensor is too large");
    } else if (!stored.getTensorContent().isEmpty()) {
      return ofBytes(stored.getTensorContent().toByteArray(), type, shape);
    }
    List<byte[]> listed = listed(stored, type);
    TensorView view = TensorView.onHeap(type, shape);
    byte[] value = new byte[type == ElementType.STRING ? 0 : type.width];
    for (int i = 0; i < count; i++) {
      value = i < listed.size() ? listed.get(i) : value; // the last one fills the shape
      view.set(i, value);
    }
    return view;
  }

  public static TensorView ofBytes(byte[] bytes, ElementType type, long[] shape) {
    require(
        type != ElementType.STRING
            && bytes.length % type.width == 0
            && Shapes.holds(shape, bytes.length / type.width));
    TensorView view = TensorView.onHeap(type, shape);
    view.bytes().put(bytes);
    return view;
  }

  public static TensorView ofStrings(List<byte[]> strings, long[] shape) {
    require(Shapes.holds(shape, strings.size()));
    TensorView view = TensorView.onHeap(ElementType.STRING, shape);
    strings.toArray(view.strings());
    return view;
  }

  private static void require(boolean fits) {
    if (!fits) {
      throw new IllegalArgumentException("the values of a tensor do not fit its shape");
    }
  }

  private static List<byte[]> listed(TensorProto stored, ElementType type) {
    switch (type) {
      case STRING:
        return Lists.map(stored.getStringValList(), ByteString::toByteArray);
      case FLOAT16:
      case BFLOAT16:
        return Lists.map(stored.getHalfValList(), StoredTensors::halfOf);
      case FLOAT32:
        return Lists.map(stored.getFloatValList(), type::encode);
      case FLOAT64:
        return Lists.map(stored.getDoubleValList(), type::encode);
      case INT64:
        return Lists.map(stored.getInt64ValList(), type::encode);
      case BOOL:
        return Lists.map(stored.getBoolValList(), truth -> type.encode(truth ? 1 : 0));
      default:
        return Lists.map(stored.getIntValList(), type::encode);
    }
  }

  private static byte[] halfOf(Integer bits) {
    ByteBuffer bytes = ElementType.wrap(new byte[2]);
    return bytes.putShort(bits.shortValue()).array();
  }
}
