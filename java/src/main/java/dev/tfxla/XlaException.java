package dev.tfxla;

import java.util.Locale;

/**
 * A refusal or failure. The message gives the cause and the next step, and {@link #kind} sorts it.
 */
public final class XlaException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /** What went wrong. A later release may add kinds, so give a switch a default. */
  public enum Kind {
    /** The model is missing or damaged, or has a form that cannot be served. */
    BAD_MODEL,
    /** The model's plan is damaged, stale, too new, or for another kind of device. */
    BAD_PLAN,
    /** The options do not fit the model, or the method that got them. */
    BAD_OPTIONS,
    /** XLA, going without it, padding or sharing a batch would change the answers. */
    ANSWERS_DIFFER,
    /** XLA does not work on the device, or cannot compile the model. */
    XLA_FAILED,
    /** XLA cannot be turned off for this model or live graph. */
    NEEDS_XLA,
    /** The bound on compiled shapes is reached. */
    TOO_MANY_SHAPES,
    /** A live Session was too busy, or its state could not be moved. It is as it was. */
    SWITCH_FAILED,
    /**
     * The process lacks something, such as a GPU or a newer release, or its flags are in the way.
     */
    ENVIRONMENT,
    /** Too many calls are waiting. This one did not run, and can be tried again. */
    QUEUE_FULL;

    /**
     * An exception of this kind, with a message as from {@code String.format}. If the last argument
     * is a Throwable, it is the cause, and the format need not use it.
     */
    public XlaException exception(String format, Object... arguments) {
      Object last = arguments.length == 0 ? null : arguments[arguments.length - 1];
      Throwable cause = last instanceof Throwable ? (Throwable) last : null;
      return new XlaException(this, String.format(Locale.ROOT, format, arguments), cause);
    }
  }

  private final Kind kind;

  private XlaException(Kind kind, String message, Throwable cause) {
    super(message, cause);
    this.kind = kind;
  }

  public Kind kind() {
    return kind;
  }
}
