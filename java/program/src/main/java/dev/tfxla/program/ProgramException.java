package dev.tfxla.program;

import java.util.Locale;

/** Why a program could not be loaded or called. A call that fails leaves the program usable. */
public final class ProgramException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** What went wrong, for code that handles some causes. */
  public enum Kind {
    /** The jar is missing, damaged, or of a newer format. */
    BAD_PROGRAM,
    /** It was not built for this CPU or system, or its code cannot be loaded here. */
    UNSUPPORTED_MACHINE,
    /** An input is missing or unknown, or has another type or length. */
    BAD_INPUT,
    /** The model rejects the values, as it does a bad index or a zero divisor. */
    REJECTED,
    /** The program was closed before the call began. */
    CLOSED;

    ProgramException exception(String form, Object... values) {
      return new ProgramException(this, String.format(Locale.ROOT, form, values));
    }

    ProgramException causedBy(Throwable cause, String form, Object... values) {
      ProgramException exception = exception(form, values);
      exception.initCause(cause);
      return exception;
    }
  }

  private final Kind kind;

  private ProgramException(Kind kind, String message) {
    // Names come from the model or the caller, and must not steer a terminal.
    super(message.replaceAll("[\\p{Cc}\\p{Cf}]", "?"));
    this.kind = kind;
  }

  public Kind kind() {
    return kind;
  }
}
