package dev.tfxla.internal.natives;

import static org.tensorflow.internal.c_api.global.tensorflow.TF_GraphNextOperation;

import java.nio.ByteBuffer;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.SizeTPointer;
import org.tensorflow.Graph;
import org.tensorflow.internal.c_api.TF_Graph;

/** Notices, in one native call, that a Graph has gained ops. It keeps the Graph open. */
final class GraphWatch implements AutoCloseable {
  private final Object reference;
  private final TF_Graph handle;

  /** The cursor lives here, so that no caller's PointerScope can free it. */
  private final ByteBuffer memory = ByteBuffer.allocateDirect(Long.BYTES);

  private final SizeTPointer cursor = new SizeTPointer(new Pointer(memory));
  private long lastSeen;

  GraphWatch(Graph graph) {
    this.handle = NativeGraph.handle(graph);
    this.reference = Reflection.call(graph, "ref");
  }

  /** The new ops count as seen only if {@code action} returns. */
  synchronized void ifGrown(Runnable action) {
    long last = lastSeen;
    cursor.put(last);
    while (TF_GraphNextOperation(handle, cursor) != null) {
      last = cursor.get();
    }
    if (last != lastSeen) {
      action.run();
      lastSeen = last;
    }
  }

  @Override
  public void close() {
    Reflection.call(reference, "close");
  }
}
