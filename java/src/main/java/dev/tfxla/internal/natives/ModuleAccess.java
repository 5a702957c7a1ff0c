package dev.tfxla.internal.natives;

import java.lang.reflect.Method;
import java.util.Objects;
import org.tensorflow.Session;

/** On the module path, says in one message which {@code --add-opens} a call needs. */
final class ModuleAccess {
  private static final String C_API = "org.tensorflow.internal.c_api";

  private ModuleAccess() {}

  /** Only TensorFlow Java 0.5 hides the C API from other modules. */
  static void requireCApi() {
    require(false);
  }

  static void requirePrivateMembers() {
    require(true);
  }

  static boolean hasPrivateMembers() {
    return missing(true).isEmpty();
  }

  private static void require(boolean privateMembers) {
    String missing = missing(privateMembers);
    if (!missing.isEmpty()) {
      throw new IllegalStateException(
          "This call needs TensorFlow Java's internals. Start the JVM with" + missing);
    }
  }

  private static String missing(boolean privateMembers) {
    if (System.getProperty("java.specification.version").startsWith("1.")) {
      return "";
    }
    Object cApi = moduleOf(Reflection.named(C_API + ".TF_Status"));
    return (privateMembers ? option(moduleOf(Session.class), "isOpen", "org.tensorflow") : "")
        + option(cApi, "isExported", C_API)
        + option(cApi, "isExported", C_API + ".global");
  }

  private static String option(Object module, String question, String packageName) {
    Object own = moduleOf(ModuleAccess.class);
    Class<?> type = own.getClass();
    return Reflection.attempt(
        () -> {
          if ((Boolean)
              type.getMethod(question, String.class, type).invoke(module, packageName, own)) {
            return "";
          }
          Method name = type.getMethod("getName");
          return String.format(
              " --add-opens %s/%s=%s",
              name.invoke(module), packageName, Objects.toString(name.invoke(own), "ALL-UNNAMED"));
        });
  }

  /** By reflection, since this also compiles for Java 8. */
  private static Object moduleOf(Class<?> type) {
    return Reflection.attempt(() -> Class.class.getMethod("getModule").invoke(type));
  }
}
