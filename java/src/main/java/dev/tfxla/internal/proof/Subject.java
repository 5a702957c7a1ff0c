package dev.tfxla.internal.proof;

import dev.tfxla.internal.padding.BucketedAxis;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** The axis that one proof follows: the rows of a batch, or a length that is padded at its end. */
final class Subject {
  final boolean isLength;
  final long longest;
  final Size size = Size.followed();
  final Preconditions preconditions;

  /** The sizes that followed axes have. None falls as the inputs grow. */
  private final Set<Size> extents = new HashSet<>();

  /** The counter of each loop that is being followed over such an axis, with that axis's size. */
  final Map<Size, Size> counters = new HashMap<>();

  Subject(BucketedAxis bucketed, boolean isLength) {
    this.isLength = isLength;
    this.longest = bucketed.largest();
    this.preconditions = new Preconditions(bucketed);
    extents.add(size);
  }

  /** For a tensor that is the same all along this axis. */
  Axis axisOf(Size wanted) {
    if (!wanted.varies()) {
      return Axis.plain(wanted);
    }
    Size extent = wanted.varyingPart();
    Unproven.unless(extents.contains(extent));
    return Axis.followed(extent).folded(wanted, wanted.quotient(extent));
  }

  /** A new axis of entries that each belong to a row, such as those of a sparse tensor. */
  Axis entries() {
    Size count = Size.entries();
    extents.add(count);
    return Axis.followed(count);
  }

  /** Whether an index is the counter of a loop that takes each element of this axis in turn. */
  boolean isStepOver(Size index, Axis axis) {
    return axis.isUnfolded() && axis.size.equals(counters.get(index));
  }

  /** Whether the real positions come first on this axis, and the padding after them. */
  boolean isPadded(Axis axis) {
    return isLength && axis.isUnfolded() && axis.extent.isComputable();
  }

  /** A padded axis whose real positions still come first, but are more or fewer. */
  Axis resized(Axis axis, Size extent) {
    Unproven.unless(isPadded(axis));
    preconditions.requireAtLeast(extent, 1);
    extents.add(extent);
    return Axis.followed(extent);
  }

  /** This many positions at the start of a padded axis must be real. */
  void requireReal(Axis axis, long count) {
    Unproven.unless(isPadded(axis));
    preconditions.requireAtLeast(axis.extent, count);
  }
}
