package dev.tfxla;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import dev.tfxla.XlaException.Kind;
import org.junit.jupiter.api.Test;

class XlaExceptionTest {
  @Test
  void aNameFromAModelIsNoFormat() {
    Exception cause = new Exception();
    XlaException e = Kind.BAD_MODEL.exception("%s is damaged", "100%d", cause);
    assertEquals("100%d is damaged", e.getMessage());
    assertSame(cause, e.getCause());
  }
}
