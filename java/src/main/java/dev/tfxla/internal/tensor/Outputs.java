package dev.tfxla.internal.tensor;

import dev.tfxla.internal.Maps;
import java.util.Arrays;
import java.util.Collections;
import java.util.Set;
import java.util.SortedMap;
import java.util.function.BiFunction;

/** What a run gave, by name. Closing it closes the tensors behind the views. */
public final class Outputs implements AutoCloseable {
  private final SortedMap<String, TensorView> views;

  Outputs(SortedMap<String, TensorView> views) {
    this.views = views;
  }

  public Set<String> names() {
    return Collections.unmodifiableSet(views.keySet());
  }

  /** Null if there is none. */
  public TensorView view(String name) {
    return views.get(name);
  }

  public SortedMap<String, long[]> shapes() {
    return Maps.mapValues(views, (name, view) -> view.shape);
  }

  /** {@code change} gives views on the heap, so these can be closed at any time. */
  public Outputs changed(BiFunction<String, TensorView, TensorView> change) {
    return new Outputs(Maps.mapValues(views, change));
  }

  public boolean haveNoValues() {
    return views.values().stream().allMatch(TensorView::isEmpty);
  }

  /** Also true if there are no values. */
  public boolean haveOnlyNaN() {
    return views.values().stream()
        .allMatch(
            view ->
                view.isEmpty()
                    || (view.type.isFloat()
                        && Arrays.stream(view.toDoubles()).allMatch(Double::isNaN)));
  }

  @Override
  public void close() {
    views.values().forEach(TensorView::closeTensor);
  }
}
