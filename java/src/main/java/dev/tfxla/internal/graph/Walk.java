package dev.tfxla.internal.graph;

import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Collections;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;

/** Finds all that some items lead to, breadth first. The result starts with those items. */
public final class Walk {
  private Walk() {}

  public static <T> Set<T> from(Collection<T> start, Function<T, Collection<T>> next) {
    Set<T> reached = new LinkedHashSet<>(start);
    Deque<T> pending = new ArrayDeque<>(reached);
    while (!pending.isEmpty()) {
      next.apply(pending.remove()).stream().filter(reached::add).forEach(pending::add);
    }
    return reached;
  }

  public static <T> Set<T> along(Collection<T> start, Map<T, List<T>> edges) {
    return from(start, item -> edges.getOrDefault(item, Collections.emptyList()));
  }
}
