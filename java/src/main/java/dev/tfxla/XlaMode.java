package dev.tfxla;

/** How much of a model XLA compiles. */
public enum XlaMode {
  /**
   * None. The model's requests for XLA are removed as it loads; its folder is not touched. A model
   * that would then need {@code tfxla-rewrite}'s lowering to run on the CPU is refused by name, and
   * so is one whose answers would change, unless {@link XlaOptions.Builder#acceptDifferences} is
   * set.
   */
  OFF,

  /** What the model's author, or Keras, marked. This is how TensorFlow Java loads a model. */
  AS_SAVED,

  /** What is marked, and clusters of the ops that are known to be safe, on CPU and GPU. */
  AUTO,

  /** What is known to be safe in every signature. Each new input shape compiles again. */
  COMPILE
}
