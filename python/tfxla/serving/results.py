"""What a served model tells of itself, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass

from tfxla.errors import TfxlaError


@dataclass(frozen=True)
class Stats:
    """The fields of Java's `XlaStats`. Times are in seconds."""

    calls: int
    compilations: int
    compile_time: float
    background_compilations: int
    batch_sizes: Mapping[int, int]
    queued_calls: int
    queue_time: float
    refused_calls: int
    padding_waste: float
    oversize_calls: int
    past_bound_calls: int
    fallback_calls: int
    audited_calls: int
    fallbacks: Mapping[str, str]


class JavaError(TfxlaError):
    """An exception that Java threw."""

    def __init__(self, java_class: str, kind: str, message: str, stack_trace: str) -> None:
        named = java_class if kind == java_class else f"{java_class} ({kind})"
        super().__init__(f"{named}: {message}", "")
        self.java_class = java_class
        self.kind = kind
        """An `XlaException`'s kind, such as `BAD_OPTIONS`, or else the simple name of the class."""
        self.message = message
        self.stack_trace = stack_trace
        self.args = (java_class, kind, message, stack_trace)

    def __str__(self) -> str:
        return self.cause
