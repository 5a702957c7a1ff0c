package dev.tfxla.spark;

import java.io.BufferedOutputStream;
import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.SequenceInputStream;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Enumeration;
import java.util.Iterator;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;

/**
 * A stream of any length, which the driver writes and the executors read. Each piece is a
 * broadcast, which Spark moves to disk when memory is short, and drops when nothing refers to it.
 *
 * <p>{@code addFile} would not do: Spark 4 withholds a context's files from a Dataset's tasks.
 */
final class BroadcastBytes implements Serializable {
  private static final long serialVersionUID = 1L;
  private static final int PIECE_BYTES = 1 << 23;

  private final ArrayList<Broadcast<byte[]>> pieces = new ArrayList<>();

  /** On the driver. The last piece is sent on closing. */
  OutputStream writer(JavaSparkContext context) {
    OutputStream sender =
        new OutputStream() {
          @Override
          public void write(int value) {
            write(new byte[] {(byte) value}, 0, 1);
          }

          @Override
          public void write(byte[] bytes, int offset, int length) {
            pieces.add(context.broadcast(Arrays.copyOfRange(bytes, offset, offset + length)));
          }
        };
    return new BufferedOutputStream(sender, PIECE_BYTES);
  }

  /** It fetches each piece only as it gets there. */
  InputStream reader() {
    Iterator<Broadcast<byte[]>> left = pieces.iterator();
    return new SequenceInputStream(
        new Enumeration<InputStream>() {
          @Override
          public boolean hasMoreElements() {
            return left.hasNext();
          }

          @Override
          public InputStream nextElement() {
            return new ByteArrayInputStream(left.next().value());
          }
        });
  }

  /** On the driver. An executor can still fetch them again. */
  void dropFromExecutors() {
    pieces.forEach(Broadcast::unpersist);
  }
}
