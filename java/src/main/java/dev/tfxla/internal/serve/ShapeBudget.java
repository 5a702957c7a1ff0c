package dev.tfxla.internal.serve;

/** How many sets of input shapes one model may compile for. It is thread-safe. */
final class ShapeBudget {
  private int taken;
  private int bound;

  ShapeBudget(int bound) {
    this.bound = bound;
  }

  /**
   * Takes a place for a new shape, if there is one or {@code anyway}. Returns whether there was.
   */
  synchronized boolean reserve(boolean anyway) {
    boolean free = taken < bound;
    if (free || anyway) {
      taken++;
    }
    return free;
  }

  synchronized void release() {
    taken--;
  }

  synchronized void allowFurther(int more) {
    bound = taken + more;
  }
}
