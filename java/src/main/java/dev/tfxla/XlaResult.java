package dev.tfxla;

import dev.tfxla.internal.Text;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import org.tensorflow.Tensor;

/** The outputs of one call. It owns its tensors: closing it closes them. */
public final class XlaResult implements AutoCloseable {
  private final SortedMap<String, Tensor> tensors;
  private volatile boolean closed;

  XlaResult(Map<String, Tensor> tensors) {
    this.tensors = new TreeMap<>(tensors);
  }

  /** The names of the outputs, sorted. */
  public Set<String> names() {
    return Collections.unmodifiableSet(tensors.keySet());
  }

  /** An output, valid until this result is closed. */
  public Tensor get(String name) {
    if (closed) {
      throw new IllegalStateException("close() has been called on the XlaResult");
    }
    Tensor tensor = tensors.get(name);
    if (tensor == null) {
      throw new IllegalArgumentException(
          "There is no output " + name + ". The outputs are: " + Text.list(names()));
    }
    return tensor;
  }

  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      // Two outputs may be one tensor, and equals() would compare their contents.
      Set<Tensor> distinct = Collections.newSetFromMap(new IdentityHashMap<>());
      distinct.addAll(tensors.values());
      distinct.forEach(Tensor::close);
    }
  }
}
