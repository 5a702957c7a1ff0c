package dev.tfxla.spark;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import org.apache.spark.sql.types.StructType;

/** Where one Dataset's rows hold the inputs, and what its result looks like. */
final class RowLayout implements Serializable {
  private static final long serialVersionUID = 1L;

  final ArrayList<InputColumn> inputs;

  /** The model's names for the columns that are added. */
  final String[] outputs;

  /** With its columns named by position. */
  final StructType result;

  final String[] resultNames;

  RowLayout(
      ArrayList<InputColumn> inputs, String[] outputs, StructType result, String[] resultNames) {
    this.inputs = inputs;
    this.outputs = outputs;
    this.result = result;
    this.resultNames = resultNames;
  }

  /** The names by position of the Dataset's own columns. */
  String[] positionalNames() {
    return Arrays.copyOf(result.fieldNames(), result.length() - outputs.length);
  }
}
