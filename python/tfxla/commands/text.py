"""What the renderings share."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Escapes what a terminal would act on, since names come from the model."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def abridged(items: Sequence[object], most: int, indent: str) -> list[str]:
    lines = [f"{indent}{item}" for item in items[:most]]
    if len(items) > most:
        lines.append(f"{indent}... and {len(items) - most} more (--json lists all)")
    return lines
