package dev.tfxla.internal.proof;

/** Thrown by a rule that cannot vouch for its op's result. */
final class Unproven extends RuntimeException {
  private static final long serialVersionUID = 1;

  Unproven() {
    super(null, null, false, false);
  }

  static void unless(boolean holds) {
    if (!holds) {
      throw new Unproven();
    }
  }
}
