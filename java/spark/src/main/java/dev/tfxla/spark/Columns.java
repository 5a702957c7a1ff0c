package dev.tfxla.spark;

import dev.tfxla.internal.Text;
import dev.tfxla.internal.batch.RowTensorType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** Which column feeds each input, and which takes each output. */
final class Columns {
  private final ShippedModel.Description model;
  private final Map<String, String> inputs = new LinkedHashMap<>();
  private final Map<String, String> outputs;

  Columns(ShippedModel.Description model, Map<String, String> inputs, Map<String, String> outputs) {
    requireKnown("input", inputs.keySet(), model.inputs.keySet());
    requireKnown("output", outputs.keySet(), model.outputs.keySet());
    this.model = model;
    model.inputs.keySet().forEach(name -> this.inputs.put(name, inputs.getOrDefault(name, name)));
    this.outputs = new LinkedHashMap<>(outputs);
    if (outputs.isEmpty()) {
      model.outputs.keySet().forEach(name -> this.outputs.put(name, name));
    }
  }

  /** {@code data} with the outputs of {@code shipped} added. */
  Dataset<Row> transform(Dataset<?> data, ShippedModel shipped) {
    StructType schema = data.schema();
    List<String> names = new ArrayList<>(Arrays.asList(schema.fieldNames()));
    ArrayList<InputColumn> read = new ArrayList<>();
    inputs.forEach(
        (input, column) -> {
          int count = Collections.frequency(names, column);
          if (count != 1) {
            throw new IllegalArgumentException(
                String.format(
                    "The input %s needs one column named %s, and the Dataset has %d. Choose with"
                        + " input(name, column) among: %s",
                    Text.harmless(input), Text.harmless(column), count, Text.list(names)));
          }
          int position = names.indexOf(column);
          read.add(
              new InputColumn(input, model.inputs.get(input), schema.fields()[position], position));
        });

    // In between, columns go by position, since a join may have left two of one name.
    StructType result = new StructType();
    for (StructField field : schema.fields()) {
      result =
          result.add("c" + result.length(), field.dataType(), field.nullable(), field.metadata());
    }
    Dataset<Row> byPosition = data.toDF(result.fieldNames());
    for (String output : outputs.keySet()) {
      String column = outputs.get(output);
      if (names.stream().anyMatch(column::equalsIgnoreCase)) {
        throw new IllegalArgumentException(
            String.format(
                "The column %s is taken. Name another for the output %s with output(name, column).",
                Text.harmless(column), Text.harmless(output)));
      }
      RowTensorType type = model.outputs.get(output);
      names.add(column);
      result = result.add("c" + result.length(), SparkValues.sparkType(type), false);
    }
    PartitionRun run = new PartitionRun(shipped, read, outputs.keySet().toArray(new String[0]));
    return byPosition.mapPartitions(run, Encoders.row(result)).toDF(names.toArray(new String[0]));
  }

  private static void requireKnown(String kind, Set<String> named, Set<String> known) {
    for (String name : named) {
      if (!known.contains(name)) {
        throw new IllegalArgumentException(
            String.format("The signature has no %s %s. It has: %s", kind, name, Text.list(known)));
      }
    }
  }
}
