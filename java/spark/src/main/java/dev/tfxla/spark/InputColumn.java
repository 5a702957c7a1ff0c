package dev.tfxla.spark;

import dev.tfxla.internal.Text;
import dev.tfxla.internal.batch.RowTensor;
import dev.tfxla.internal.batch.RowTensorType;
import dev.tfxla.internal.tensor.Shapes;
import java.io.Serializable;
import java.lang.reflect.Array;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.BinaryType;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.IntegralType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.UserDefinedType;
import scala.collection.Iterator;
import scala.collection.Seq;

/** Reads one input of the model from a row. Any fault is an IllegalArgumentException. */
final class InputColumn implements Serializable {
  private static final long serialVersionUID = 1L;

  final String input;
  private final RowTensorType type;
  private final String column;
  private final int position;
  private final boolean isVector;

  /** Whether a row is one value, where the input has axes of size 1. */
  private final boolean isWrapped;

  InputColumn(String input, RowTensorType type, StructField field, int position) {
    this.input = input;
    this.type = type;
    this.column = Text.harmless(field.name());
    this.position = position;
    DataType element = field.dataType();
    int depth = 0;
    for (; element instanceof ArrayType; depth++) {
      element = ((ArrayType) element).elementType();
    }
    isVector = isVector(field.dataType());
    isWrapped = depth == 0 && Arrays.stream(type.shape).allMatch(size -> size == 1);
    boolean fits =
        isVector
            ? type.elementClass != byte[].class
                && Arrays.stream(type.shape).filter(size -> size < 0).count() <= 1
            : (depth == type.shape.length || isWrapped) && takes(element);
    if (!fits) {
      throw new IllegalArgumentException(
          String.format(
              "The column %s is %s, but the input %s takes %s. Cast or reshape the column.",
              column,
              Text.harmless(field.dataType().simpleString()),
              Text.harmless(input),
              SparkValues.sparkType(type).simpleString()));
    }
  }

  /** By name, since a cluster need not have Spark's ML library. */
  private static boolean isVector(DataType type) {
    return type instanceof UserDefinedType
        && ((UserDefinedType<?>) type)
            .userClass()
            .getName()
            .matches("org.apache.spark.ml(lib)?.linalg.Vector");
  }

  private boolean takes(DataType element) {
    if (type.elementClass == byte[].class) {
      return element instanceof StringType || element instanceof BinaryType;
    } else if (type.elementClass == boolean.class) {
      return element instanceof BooleanType;
    }
    boolean isWhole = type.elementClass == int.class || type.elementClass == long.class;
    return isWhole ? element instanceof IntegralType : element instanceof NumericType;
  }

  RowTensor read(Row row) {
    if (row.isNullAt(position)) {
      throw fault("is null");
    } else if (isVector) {
      return fromVector(row.get(position));
    } else if (isWrapped) {
      return new RowTensor(type.shape, toArray(Collections.singletonList(row.get(position))));
    }
    long[] shape = new long[type.shape.length];
    List<Object> level = Collections.singletonList(row.get(position));
    for (int axis = 0; axis < shape.length; axis++) {
      shape[axis] =
          level.isEmpty() ? Math.max(type.shape[axis], 0) : ((Seq<?>) level.get(0)).length();
      if (type.shape[axis] >= 0 && shape[axis] != type.shape[axis]) {
        throw fault(
            String.format(
                "has %d entries at depth %d, where the model takes %s",
                shape[axis], axis + 1, Arrays.toString(type.shape)));
      }
      level = entriesOf(level, (int) shape[axis]);
    }
    return new RowTensor(shape, toArray(level));
  }

  /** Its entries fill the row's shape in row-major order. */
  private RowTensor fromVector(Object vector) {
    double[] entries;
    try {
      entries = (double[]) vector.getClass().getMethod("toArray").invoke(vector);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("Spark's Vector has no toArray", e);
    }
    long known = Arrays.stream(type.shape).filter(size -> size >= 0).reduce(1, (a, b) -> a * b);
    long[] shape =
        Arrays.stream(type.shape)
            .map(size -> size >= 0 ? size : entries.length / Math.max(known, 1))
            .toArray();
    if (Shapes.count(shape) != entries.length) {
      throw fault(
          "has "
              + entries.length
              + " entries, where the model takes "
              + Arrays.toString(type.shape));
    }
    List<Object> elements = new ArrayList<>();
    for (double entry : entries) {
      elements.add(fromDouble(entry));
    }
    return new RowTensor(shape, toArray(elements));
  }

  private Object fromDouble(double entry) {
    if (type.elementClass == float.class || type.elementClass == double.class) {
      return entry;
    } else if (entry != Math.rint(entry) || Math.abs(entry) > 1L << 53) {
      throw fault("holds " + entry + ", where the model takes whole numbers");
    }
    long whole = inRange(entry);
    return type.elementClass == boolean.class ? (Object) (whole != 0) : (Object) whole;
  }

  private List<Object> entriesOf(List<Object> arrays, int length) {
    List<Object> entries = new ArrayList<>();
    for (Object each : arrays) {
      Seq<?> array = (Seq<?>) each;
      if (array.length() != length) {
        throw fault("holds arrays of " + length + " and of " + array.length() + " entries");
      }
      for (Iterator<?> rest = array.iterator(); rest.hasNext(); ) {
        Object entry = rest.next();
        if (entry == null) {
          throw fault("holds a null");
        }
        entries.add(entry);
      }
    }
    return entries;
  }

  private Object toArray(List<Object> elements) {
    Object values = Array.newInstance(type.elementClass, elements.size());
    for (int i = 0; i < elements.size(); i++) {
      Object element = elements.get(i);
      if (values instanceof float[]) {
        ((float[]) values)[i] = ((Number) element).floatValue();
      } else if (values instanceof double[]) {
        ((double[]) values)[i] = ((Number) element).doubleValue();
      } else if (values instanceof int[]) {
        ((int[]) values)[i] = (int) inRange((Number) element);
      } else if (element instanceof String) {
        ((byte[][]) values)[i] = ((String) element).getBytes(StandardCharsets.UTF_8);
      } else {
        Array.set(values, i, element);
      }
    }
    return values;
  }

  private long inRange(Number number) {
    long value = number.longValue();
    if (value < type.least || value > type.most) {
      throw fault("holds " + value + ", where the model takes " + type.least + " to " + type.most);
    }
    return value;
  }

  private IllegalArgumentException fault(String what) {
    return new IllegalArgumentException("the column " + column + " " + what);
  }
}
