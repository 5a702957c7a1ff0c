package dev.tfxla.internal.graph;

import dev.tfxla.internal.Facts;
import dev.tfxla.internal.Log;
import dev.tfxla.internal.graph.GraphIndex.Site;
import dev.tfxla.internal.natives.Natives;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.tensorflow.proto.NodeDef;

/** The generated table of where XLA's kernels and TensorFlow's disagree, for this release. */
public enum Disagreements {
  /** XLA answers otherwise. */
  DIFFERS("differs"),

  /** TensorFlow's kernel adds up in 16 bits, and XLA's does not. */
  NARROW("narrow");

  private static final int OP = 0;
  private static final int KIND = 1;
  private static final int WHEN = 2;
  private static final int RELEASES = 3;
  private static final int WHAT = 4;

  /** This release's line, such as 1.1. For one that was not swept, those of all that were. */
  public static final Set<String> RELEASES_TO_HEED = releasesToHeed();

  private static final Map<String, List<List<String>>> ROWS_BY_OP =
      Facts.rows("facts/disagreements.tsv").stream()
          .filter(row -> !Collections.disjoint(releasesOf(row), RELEASES_TO_HEED))
          .collect(Collectors.groupingBy(row -> row.get(OP)));

  private final String kind;

  Disagreements(String kind) {
    this.kind = kind;
  }

  /** What the node does that is amiss, such as "gives other values". */
  public Optional<String> at(NodeDef node) {
    return ROWS_BY_OP.getOrDefault(node.getOp(), Collections.emptyList()).stream()
        .filter(row -> row.get(KIND).equals(kind))
        .filter(row -> Conditions.hold(row.get(WHEN), key -> Conditions.spellings(node, key)))
        .map(row -> row.get(WHAT))
        .findFirst();
  }

  /** Each of these that is in the table, with what it does. */
  public List<String> among(List<Site> sites) {
    List<String> found = new ArrayList<>();
    sites.forEach(site -> at(site.node).ifPresent(what -> found.add(site + " " + what)));
    return found;
  }

  private static List<String> releasesOf(List<String> row) {
    return Arrays.asList(row.get(RELEASES).split(" "));
  }

  private static Set<String> releasesToHeed() {
    String line = Natives.lineOf(Natives.releaseOrUnknown());
    Set<String> swept = new HashSet<>();
    Facts.rows("facts/disagreements.tsv").forEach(row -> swept.addAll(releasesOf(row)));
    if (swept.contains(line)) {
      return Collections.singleton(line);
    }
    Log.warning(
        "tfxla has not compared XLA's kernels with TensorFlow's on this TensorFlow Java (%s). It"
            + " keeps out of XLA every op that differs on a release that it knows.",
        Natives.releaseOrUnknown());
    return Collections.unmodifiableSet(swept);
  }
}
