package dev.tfxla.internal.policy;

/** What can be known about a tensor. */
enum Fact {
  /** Its values depend on more than constants and sizes, so XLA lacks them as it compiles. */
  VARIES,
  /** Its size may depend on such values. */
  UNSIZED,
  /** It comes from a heavy op, so its last bits differ between CPUs anyway. */
  ROUNDED,
  /** It comes from a large constant. */
  LARGE,
  /** It feeds a step, such as a floor. */
  STEPPED,
  /** It feeds a comparison, or an op that tfxla does not know. */
  COMPARED,
  /** Its values or its size feed a loop. */
  LOOPED
}
