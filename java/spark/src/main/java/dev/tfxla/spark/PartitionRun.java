package dev.tfxla.spark;

import dev.tfxla.internal.batch.RowBatcher;
import dev.tfxla.internal.batch.RowTensor;
import java.lang.reflect.Array;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;

/** Runs a partition through the model, a window of rows at a time. */
final class PartitionRun implements MapPartitionsFunction<Row, Row> {
  private static final long serialVersionUID = 1L;

  // A larger window fills more batches. Its values must leave room on a small executor's heap.
  private static final int FIRST_WINDOW_ROWS = 16;
  private static final int MOST_WINDOW_ROWS = 1024;
  private static final long MOST_WINDOW_VALUES = 1 << 22;

  private final ShippedModel shipped;
  private final ArrayList<InputColumn> columns;

  /** The outputs that are added to each row, by the model's names. */
  private final String[] added;

  PartitionRun(ShippedModel shipped, ArrayList<InputColumn> columns, String[] added) {
    this.shipped = shipped;
    this.columns = columns;
    this.added = added;
  }

  @Override
  public Iterator<Row> call(Iterator<Row> rows) {
    return new Results(rows);
  }

  private final class Results implements Iterator<Row> {
    private final Iterator<Row> source;
    private final Deque<Row> ready = new ArrayDeque<>();
    private long rowsRead;
    private long valuesMade;

    Results(Iterator<Row> source) {
      this.source = source;
    }

    @Override
    public boolean hasNext() {
      return !ready.isEmpty() || source.hasNext();
    }

    @Override
    public Row next() {
      if (!hasNext()) {
        throw new NoSuchElementException();
      } else if (ready.isEmpty()) {
        try (SharedModel shared = shipped.use()) {
          runWindow(shared.model());
          shared.report(shipped);
        }
      }
      return ready.remove();
    }

    private void runWindow(RowBatcher model) {
      // The outputs may be far larger than the inputs, which only the first window can tell.
      int mostRows = rowsRead == 0 ? FIRST_WINDOW_ROWS : MOST_WINDOW_ROWS;
      long madePerRow = valuesMade / Math.max(rowsRead, 1);
      List<Row> rows = new ArrayList<>();
      List<Map<String, RowTensor>> inputs = new ArrayList<>();
      for (long values = 0;
          rows.size() < mostRows && values < MOST_WINDOW_VALUES && source.hasNext(); ) {
        Row row = source.next();
        Map<String, RowTensor> tensors = read(row, model);
        rows.add(row);
        inputs.add(tensors);
        values += size(tensors) + madePerRow + sizeOfBlobs(row);
      }
      List<Map<String, RowTensor>> outputs = model.call(inputs);
      for (int i = 0; i < rows.size(); i++) {
        valuesMade += size(outputs.get(i));
        ready.add(joined(rows.get(i), outputs.get(i)));
      }
    }

    private Map<String, RowTensor> read(Row row, RowBatcher model) {
      Map<String, RowTensor> tensors = new HashMap<>();
      try {
        columns.forEach(column -> tensors.put(column.input, column.read(row)));
        model.check(tensors);
      } catch (IllegalArgumentException e) {
        throw new IllegalArgumentException(
            String.format(
                "In row %d of partition %d, %s. Filter out or repair such rows first.",
                rowsRead, TaskContext.getPartitionId(), e.getMessage().replaceFirst("\\.$", "")));
      }
      rowsRead++;
      return tensors;
    }

    private Row joined(Row row, Map<String, RowTensor> outputs) {
      Object[] values = new Object[row.length() + added.length];
      for (int i = 0; i < values.length; i++) {
        values[i] =
            i < row.length()
                ? row.get(i)
                : SparkValues.sparkValue(outputs.get(added[i - row.length()]));
      }
      return RowFactory.create(values);
    }
  }

  /** A row often still carries the file that its inputs were decoded from. */
  private static long sizeOfBlobs(Row row) {
    long bytes = 0;
    for (int i = 0; i < row.length(); i++) {
      Object value = row.get(i);
      bytes += value instanceof byte[] ? ((byte[]) value).length : 0;
      bytes += value instanceof String ? ((String) value).length() : 0;
    }
    return bytes / Float.BYTES;
  }

  private static long size(Map<String, RowTensor> tensors) {
    long values = 0;
    for (RowTensor tensor : tensors.values()) {
      values += Array.getLength(tensor.values);
      if (tensor.values instanceof byte[][]) {
        for (byte[] string : (byte[][]) tensor.values) {
          values += string.length / Float.BYTES;
        }
      }
    }
    return values;
  }
}
