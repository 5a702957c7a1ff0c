package dev.tfxla.internal.proof;

import dev.tfxla.internal.Lists;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongBinaryOperator;
import java.util.function.LongUnaryOperator;

/**
 * A whole number that may be unknown: a factor times some symbols. Equal objects are equal numbers.
 * Unequal ones may be too. Arithmetic that overflows throws.
 */
final class Size {
  static final Size ZERO = of(0);
  static final Size ONE = of(1);

  /** A longer formula becomes a new symbol, so that no graph makes one grow without bound. */
  private static final int LONGEST_FORMULA = 400;

  private static final AtomicLong SYMBOLS = new AtomicLong();

  private final long factor;
  private final List<Symbol> symbols;

  private static final class Symbol {
    final String name;
    final boolean varies;

    /** Its value for each size of the followed axis, or null if that does not settle it. */
    final LongUnaryOperator value;

    boolean isCount;

    /** A sum is its base plus its offset. Any other symbol has no base. */
    Size base;

    long offset;

    Symbol(String formula, boolean varies, LongUnaryOperator value) {
      boolean isNamed = !formula.isEmpty() && formula.length() <= LONGEST_FORMULA;
      this.name = isNamed ? formula : "s" + SYMBOLS.incrementAndGet();
      this.varies = varies;
      this.value = isNamed || formula.isEmpty() ? value : null;
    }

    Size alone() {
      return new Size(1, Collections.singletonList(this));
    }
  }

  private Size(long factor, List<Symbol> symbols) {
    this.factor = factor;
    this.symbols = new ArrayList<>(factor == 0 ? Collections.emptyList() : symbols);
    this.symbols.sort(Comparator.comparing(symbol -> symbol.name));
  }

  static Size of(long number) {
    return new Size(number, Collections.emptyList());
  }

  /** A new size that is the same with and without padding. */
  static Size unknown() {
    return new Symbol("", false, null).alone();
  }

  /** The size of the followed axis of the inputs. */
  static Size followed() {
    return count(size -> size);
  }

  /** A new count of entries, which further rows or padding can only raise. */
  static Size entries() {
    return count(null);
  }

  /** A new size that further rows or padding may change in any way. */
  static Size varying() {
    return new Symbol("", true, null).alone();
  }

  private static Size count(LongUnaryOperator value) {
    Symbol symbol = new Symbol("", true, value);
    symbol.isCount = true;
    return symbol.alone();
  }

  static Size product(List<Size> sizes) {
    return sizes.stream().reduce(ONE, Size::times);
  }

  boolean isConstant() {
    return symbols.isEmpty();
  }

  boolean is(long number) {
    return isConstant() && factor == number;
  }

  long constant() {
    Unproven.unless(isConstant());
    return factor;
  }

  /** Whether further rows or padding may change it. */
  boolean varies() {
    return symbols.stream().anyMatch(symbol -> symbol.varies);
  }

  /** Whether it is never negative, and further rows or padding can only raise it. */
  boolean isCount() {
    return factor >= 0 && symbols.stream().allMatch(symbol -> symbol.isCount);
  }

  /** Whether the size of the followed axis settles it. */
  boolean isComputable() {
    return symbols.stream().allMatch(symbol -> symbol.value != null);
  }

  long at(long followed) {
    long product = factor;
    for (Symbol symbol : symbols) {
      product *= symbol.value.applyAsLong(followed);
    }
    return product;
  }

  Size varyingPart() {
    return new Size(1, Lists.filter(symbols, symbol -> symbol.varies));
  }

  Size times(Size other) {
    Size product =
        new Size(Math.multiplyExact(factor, other.factor), Lists.concat(symbols, other.symbols));
    return product.symbols.size() < 32 ? product : product.varies() ? varying() : unknown();
  }

  /** Empty unless it is known to leave no remainder. */
  Optional<Size> dividedBy(Size divisor) {
    List<Symbol> left = new ArrayList<>(symbols);
    for (Symbol symbol : divisor.symbols) {
      int at = Lists.map(left, each -> each.name).indexOf(symbol.name);
      if (at < 0) {
        return Optional.empty();
      }
      left.remove(at);
    }
    return divisor.factor == 0 || factor % divisor.factor != 0
        ? Optional.empty()
        : Optional.of(new Size(factor / divisor.factor, left));
  }

  Size plus(Size other) {
    if (isConstant() || other.isConstant()) {
      return isConstant() ? other.plus(factor) : plus(other.factor);
    } else if (names().equals(other.names())) {
      return new Size(Math.addExact(factor, other.factor), symbols);
    }
    return combined("+", other, Math::addExact);
  }

  Size plus(long offset) {
    if (isConstant() || offset == 0) {
      return new Size(Math.addExact(factor, offset), symbols);
    }
    Symbol first = symbols.get(0);
    if (factor == 1 && symbols.size() == 1 && first.base != null) {
      return first.base.plus(Math.addExact(first.offset, offset));
    }
    Size sum = combined("+", of(offset), Math::addExact);
    sum.symbols.get(0).base = this;
    sum.symbols.get(0).offset = offset;
    return sum;
  }

  /** It rounds towards zero. */
  Size quotient(Size divisor) {
    return dividedBy(divisor).orElseGet(() -> combined("/", divisor, (a, b) -> a / b));
  }

  /** Each {@code name} stands for one operation. */
  Size combined(String name, Size other, LongBinaryOperator operation) {
    if (isConstant() && other.isConstant()) {
      return of(operation.applyAsLong(factor, other.factor));
    }
    return new Symbol(
            "(" + this + name + other + ")",
            varies() || other.varies(),
            isComputable() && other.isComputable()
                ? size -> operation.applyAsLong(at(size), other.at(size))
                : null)
        .alone();
  }

  private List<String> names() {
    return Lists.map(symbols, symbol -> symbol.name);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Size
        && factor == ((Size) other).factor
        && names().equals(((Size) other).names());
  }

  @Override
  public int hashCode() {
    return 31 * names().hashCode() + Long.hashCode(factor);
  }

  @Override
  public String toString() {
    return factor + (isConstant() ? "" : "*" + String.join("*", names()));
  }
}
