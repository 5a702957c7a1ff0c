package dev.tfxla.internal.proof;

import java.util.Optional;

/**
 * One axis of a tensor. A plain one is the same with and without padding. A followed one holds the
 * axis that the proof is about, perhaps folded with others.
 */
final class Axis {
  static final Axis ONE = plain(Size.ONE);

  final Size size;

  /** How many rows or positions are folded into it. Null for a plain axis. */
  final Size extent;

  /** How many neighbouring elements belong to one row or position. */
  final Size stride;

  /** The values where this axis is padding, and no other axis is. */
  final Interval padding;

  final Optional<Mask> mask;

  private Axis(Size size, Size extent, Size stride, Interval padding, Optional<Mask> mask) {
    this.size = size;
    this.extent = extent;
    this.stride = stride;
    this.padding = padding;
    this.mask = mask;
  }

  static Axis plain(Size size) {
    Unproven.unless(!size.varies());
    return new Axis(size, null, Size.ONE, Interval.ANY, Optional.empty());
  }

  static Axis unknown() {
    return plain(Size.unknown());
  }

  static Axis followed(Size extent) {
    return new Axis(extent, extent, Size.ONE, Interval.ANY, Optional.empty());
  }

  boolean isFollowed() {
    return extent != null;
  }

  /** Whether it is the followed axis alone. */
  boolean isUnfolded() {
    return size.equals(extent);
  }

  /** This followed axis, in a tensor's axis of this size. */
  Axis folded(Size newSize, Size newStride) {
    Unproven.unless(newSize.varyingPart().equals(extent) && !newStride.varies());
    Unproven.unless(newSize.dividedBy(extent.times(newStride)).isPresent());
    return new Axis(newSize, extent, newStride, padding, mask);
  }

  /** Whether each index means the same row or position in both. */
  boolean matches(Axis other) {
    return size.equals(other.size)
        && isFollowed() == other.isFollowed()
        && stride.equals(other.stride);
  }

  Axis padded(Interval values, Optional<Mask> newMask) {
    return isFollowed() ? new Axis(size, extent, stride, values, newMask) : this;
  }

  Axis padded(Interval values) {
    return padded(values, Optional.empty());
  }
}
