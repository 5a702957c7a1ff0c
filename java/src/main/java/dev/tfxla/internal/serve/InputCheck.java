package dev.tfxla.internal.serve;

import dev.tfxla.internal.Lists;
import dev.tfxla.internal.Maps;
import dev.tfxla.internal.Text;
import dev.tfxla.internal.graph.Signatures;
import dev.tfxla.internal.tensor.ElementType;
import dev.tfxla.internal.tensor.JavaValues;
import dev.tfxla.internal.tensor.TensorScope;
import dev.tfxla.internal.tensor.TensorView;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeSet;
import org.tensorflow.Tensor;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.SignatureDef;
import org.tensorflow.proto.TensorInfo;

/** Holds a caller's inputs, each a Tensor or {@link JavaValues}, to one signature. */
final class InputCheck {
  private final String name;
  private final SignatureDef signature;
  private final Map<String, DataType> types;
  private final Map<String, long[]> shapes;

  InputCheck(String name, SignatureDef signature) {
    this.name = name;
    this.signature = signature;
    types = Maps.mapValues(signature.getInputsMap(), (key, info) -> info.getDtype());
    shapes = Maps.mapValues(signature.getInputsMap(), (key, info) -> Signatures.sizes(info));
  }

  /** With {@code copyTensors}, the views need nothing of the caller's. */
  SortedMap<String, TensorView> viewsOf(
      Map<String, ?> given, boolean copyTensors, TensorScope scope) {
    if (given.size() != types.size()) {
      throw misnamed(given);
    }
    return Maps.mapValues(
        types,
        (key, type) -> {
          Object value = given.get(key);
          if (value instanceof JavaValues) {
            return viewOf(key, (JavaValues) value, scope);
          } else if (value == null) {
            throw misnamed(given);
          }
          if (value instanceof TensorView) {
            return (TensorView) value; // a warm-up sample's copy, which loading checks
          }
          Tensor tensor = (Tensor) value;
          if (tensor.dataType() != type
              || !Signatures.hasRank(shapes.get(key), tensor.shape().numDimensions())) {
            throw wrong(key, "is " + tensor.dataType() + " " + tensor.shape());
          }
          return copyTensors ? scope.copyOf(TensorView.of(tensor)) : TensorView.of(tensor);
        });
  }

  private TensorView viewOf(String key, JavaValues values, TensorScope scope) {
    ElementType type = ElementType.of(types.get(key));
    long[] declared = shapes.get(key);
    long[] shape = values.shapeAs(type, declared);
    boolean fits = values.suit(type) && Signatures.hasRank(declared, shape.length);
    for (int axis = 0; fits && axis < declared.length; axis++) {
      fits = declared[axis] < 0 || declared[axis] == shape[axis];
    }
    if (!fits) {
      throw wrong(key, "is " + values);
    }
    try {
      return values.toView(type, shape, scope);
    } catch (IllegalArgumentException | ArithmeticException e) {
      throw wrong(key, e.getMessage());
    }
  }

  private IllegalArgumentException misnamed(Map<String, ?> given) {
    for (String key : new TreeSet<>(given.keySet())) {
      if (!types.containsKey(key)) {
        return new IllegalArgumentException(
            String.format(
                "The signature %s has no input %s. Its inputs are: %s",
                Text.harmless(name), Text.harmless(key), Text.list(types.keySet())));
      }
    }
    return wrong(Lists.filter(types.keySet(), key -> given.get(key) == null).get(0), "is missing");
  }

  private IllegalArgumentException wrong(String key, String problem) {
    TensorInfo info = signature.getInputsOrThrow(key);
    return new IllegalArgumentException(
        String.format(
            "The input %s %s. The signature %s expects %s %s.",
            Text.harmless(key),
            problem,
            Text.harmless(name),
            info.getDtype(),
            Signatures.shape(info)));
  }
}
