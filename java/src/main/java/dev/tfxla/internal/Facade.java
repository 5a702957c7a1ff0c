package dev.tfxla.internal;

/** A public type that keeps its implementation where only tfxla's other modules look. */
public abstract class Facade<T> {
  protected final T inner;

  protected Facade(T inner) {
    this.inner = inner;
  }

  /** Apart, since a static method of the facade would show in each public subclass. */
  public static final class Access {
    private Access() {}

    public static <T> T behind(Facade<T> facade) {
      return facade.inner;
    }
  }
}
