package dev.tfxla.internal;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * What Java 8 takes a stream and a collector for. Each result is a new list that can be changed.
 */
public final class Lists {
  private Lists() {}

  public static <T, R> List<R> map(Collection<T> items, Function<? super T, R> change) {
    List<R> changed = new ArrayList<>(items.size());
    items.forEach(item -> changed.add(change.apply(item)));
    return changed;
  }

  public static <T> List<T> filter(Collection<T> items, Predicate<? super T> keep) {
    return items.stream().filter(keep).collect(Collectors.toCollection(ArrayList::new));
  }

  public static <T, R> List<R> flatMap(Collection<T> items, Function<T, Collection<R>> parts) {
    List<R> joined = new ArrayList<>();
    items.forEach(item -> joined.addAll(parts.apply(item)));
    return joined;
  }

  public static <T> List<T> concat(List<T> first, List<T> second) {
    List<T> both = new ArrayList<>(first);
    both.addAll(second);
    return both;
  }

  public static <T> List<T> plus(List<T> items, T item) {
    return concat(items, Collections.singletonList(item));
  }

  /** A copy with one item replaced. */
  public static <T> List<T> with(List<T> items, int position, T item) {
    List<T> copy = new ArrayList<>(items);
    copy.set(position, item);
    return copy;
  }

  /** Adds to the list that is kept under a key. */
  public static <K, V> void addUnder(Map<K, List<V>> lists, K key, V value) {
    lists.computeIfAbsent(key, absent -> new ArrayList<>()).add(value);
  }
}
