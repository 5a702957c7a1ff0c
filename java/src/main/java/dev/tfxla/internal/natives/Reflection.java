package dev.tfxla.internal.natives;

import java.lang.reflect.AccessibleObject;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import org.tensorflow.Session;

/** Access to TensorFlow Java's private members. Callers ask {@code ModuleAccess} for them first. */
final class Reflection {
  private Reflection() {}

  static Object get(Object owner, String field) {
    return attempt(() -> open(owner.getClass().getDeclaredField(field)).get(owner));
  }

  static void requireField(Class<?> owner, String field, Class<?> type) {
    attempt(() -> open(owner.getDeclaredField(field)).getType().asSubclass(type));
  }

  static void set(Object owner, String field, Object value) {
    attempt(
        () -> {
          open(owner.getClass().getDeclaredField(field)).set(owner, value);
          return null;
        });
  }

  static Object call(Object owner, String method) {
    return attempt(() -> method(owner.getClass(), method).invoke(owner));
  }

  static Method method(Class<?> type, String name, Class<?>... parameters) {
    return attempt(() -> open(type.getDeclaredMethod(name, parameters)));
  }

  static <T> T construct(Class<T> type, Class<?>[] parameters, Object... arguments) {
    return attempt(() -> open(type.getDeclaredConstructor(parameters)).newInstance(arguments));
  }

  /** A class that cannot be written in source, as it is private or its module may hide it. */
  static Class<?> named(String name) {
    return attempt(() -> Class.forName(name, false, Session.class.getClassLoader()));
  }

  private static <T extends AccessibleObject> T open(T member) {
    member.setAccessible(true);
    return member;
  }

  static <T> T attempt(Access<T> access) {
    try {
      return access.run();
    } catch (InvocationTargetException e) {
      if (e.getCause() instanceof Error) {
        throw (Error) e.getCause();
      }
      throw e.getCause() instanceof RuntimeException
          ? (RuntimeException) e.getCause()
          : new IllegalStateException(e.getCause());
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(
          "This TensorFlow Java differs from the releases that tfxla knows. Use the newest"
              + " dev.tfxla:tfxla with 1.x, and dev.tfxla:tfxla-tf0 with 0.4 or 0.5.",
          e);
    }
  }

  interface Access<T> {
    T run() throws ReflectiveOperationException;
  }
}
