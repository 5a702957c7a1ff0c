package dev.tfxla.internal.natives;

import static org.tensorflow.internal.c_api.global.tensorflow.TF_AllocateTensor;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_DeleteTensor;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_Dim;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_NumDims;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_TensorData;
import static org.tensorflow.internal.c_api.global.tensorflow.TF_TensorType;

import java.lang.reflect.Method;
import org.bytedeco.javacpp.BytePointer;
import org.tensorflow.RawTensor;
import org.tensorflow.Tensor;
import org.tensorflow.internal.c_api.TF_Tensor;
import org.tensorflow.proto.DataType;

/**
 * A tensor of the C API that JavaCPP does not track. Tracking reads the process's memory use under
 * a global lock, which takes longer than a small model does.
 */
public final class NativeTensor implements AutoCloseable {
  private static final Method HANDLE = Reflection.method(RawTensor.class, "nativeHandle");
  private static final Method WRAP =
      Reflection.method(RawTensor.class, "fromHandle", TF_Tensor.class);
  private static final Method TYPED = Reflection.method(RawTensor.class, "asTypedTensor");

  final TF_Tensor handle;
  private boolean isOwner;

  NativeTensor(TF_Tensor handle, boolean isOwner) {
    this.handle = handle;
    this.isOwner = isOwner;
  }

  /** Closing it leaves the tensor open. */
  public static NativeTensor borrow(Tensor tensor) {
    RawTensor raw = tensor.asRawTensor();
    return new NativeTensor((TF_Tensor) Reflection.attempt(() -> HANDLE.invoke(raw)), false);
  }

  /** Not for strings, whose elements point to other memory. */
  public static NativeTensor copyOf(DataType type, long[] shape, byte[] bytes) {
    TF_Tensor handle = TF_AllocateTensor(type.getNumber(), shape, shape.length, bytes.length);
    if (bytes.length > 0) {
      new BytePointer(TF_TensorData(handle)).put(bytes, 0, bytes.length);
    }
    return new NativeTensor(handle, true);
  }

  public DataType dataType() {
    return DataType.forNumber(TF_TensorType(handle));
  }

  public long[] shape() {
    long[] shape = new long[TF_NumDims(handle)];
    for (int axis = 0; axis < shape.length; axis++) {
      shape[axis] = TF_Dim(handle, axis);
    }
    return shape;
  }

  /** {@code bytes} is as long as the tensor's numbers are. */
  public void copyTo(byte[] bytes) {
    if (bytes.length > 0) {
      new BytePointer(TF_TensorData(handle)).get(bytes, 0, bytes.length);
    }
  }

  /** Hands the memory to a Tensor, which the caller closes. */
  public Tensor toTensor() {
    isOwner = false;
    return (Tensor)
        Reflection.attempt(() -> TYPED.invoke(WRAP.invoke(null, handle.withDeallocator())));
  }

  @Override
  public void close() {
    if (isOwner) {
      isOwner = false;
      TF_DeleteTensor(handle);
    }
  }
}
