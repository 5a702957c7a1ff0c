package dev.tfxla.internal.natives;

import org.tensorflow.exceptions.TFResourceExhaustedException;
import org.tensorflow.exceptions.TFUnimplementedException;

/** Recognises the exceptions that carry a status from TensorFlow's runtime. */
public final class NativeErrors {
  private NativeErrors() {}

  /** They share no superclass, so this takes any exception and throws on those of other origin. */
  public static String messageOrRethrow(RuntimeException e) {
    if (!e.getClass().getName().startsWith("org.tensorflow.exceptions.")) {
      throw e;
    }
    return String.valueOf(e.getMessage());
  }

  /** Whether a kernel or memory was lacking, so that the error says nothing about the input. */
  public static boolean isNoFaultOfTheInput(RuntimeException e) {
    return e instanceof TFUnimplementedException || e instanceof TFResourceExhaustedException;
  }

  /** One of the same class, which callers may be catching, with another message. */
  public static RuntimeException like(RuntimeException e, String message) {
    RuntimeException other =
        Reflection.attempt(() -> e.getClass().getConstructor(String.class).newInstance(message));
    other.setStackTrace(e.getStackTrace());
    return other;
  }
}
