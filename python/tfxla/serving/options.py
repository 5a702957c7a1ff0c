"""The options of `XlaOptions.Builder`, as Python spells them."""

import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jpype

from tfxla.jvm.driver import java, java_path, tensors

_Setter = Callable[[Any, Any], Any]


def _method(name: str, convert: Callable[[Any], Any]) -> _Setter:
    return lambda builder, value: getattr(builder, name)(convert(value))


def _switch(name: str) -> _Setter:
    return lambda builder, is_on: getattr(builder, name)() if is_on else builder


def _for_each(setter: _Setter) -> _Setter:
    def set_all(builder: Any, values: Sequence[Any]) -> Any:
        for value in values:
            builder = setter(builder, value)
        return builder

    return set_all


def _constant(enum: str) -> Callable[[str], Any]:
    def named(name: str) -> Any:
        known = {str(it.name()): it for it in java(f"dev.tfxla.{enum}").values()}
        if name.upper() not in known:
            raise ValueError(f"An {enum} is one of {', '.join(known)}, unlike {name}")
        return known[name.upper()]

    return named


def _strings(names: str | Sequence[str]) -> Any:
    return jpype.JArray(jpype.JString)([names] if isinstance(names, str) else list(names))


def _integers(sizes: Sequence[int]) -> Any:
    return jpype.JArray(jpype.JInt)(list(sizes))


def _duration(seconds: float) -> Any:
    return java("java.time.Duration").ofNanos(round(seconds * 1e9))


def _axis(described: Mapping[str, Any]) -> Any:
    axis = java("dev.tfxla.XlaAxis").buckets(_integers(described["buckets"]))
    for name, (number, fill) in described["inputs"].items():
        axis = axis.input(name, number, jpype.JLong(fill) if isinstance(fill, int) else fill)
    for name, (number, lengths) in described["outputs"].items():
        axis = axis.output(name, number, *([lengths.__getitem__] if lengths else []))
    return axis


def _warm_up(builder: Any, sample: tuple[Any, Any]) -> Any:
    with tensors(*sample) as fed:
        return builder.warmUp(fed)


_SETTERS: dict[str, _Setter] = {
    "mode": _method("mode", _constant("XlaMode")),
    "config": _method("config", lambda it: jpype.JArray(jpype.JByte)(it)),
    "op_library": _for_each(_method("opLibrary", java_path)),
    "tags": _method("tags", _strings),
    "require_gpu": _method("requireGpu", bool),
    "signatures": _method("signatures", _strings),
    "batch_buckets": _method("batchBuckets", _integers),
    "axis_buckets": _for_each(_method("axisBuckets", _axis)),
    "merge_calls": _method("mergeCalls", _duration),
    "assume_independent_rows": _switch("assumeIndependentRows"),
    "max_queued_calls": _method("maxQueuedCalls", int),
    "max_queued_bytes": _method("maxQueuedBytes", int),
    "compile_in_background": _method("compileInBackground", bool),
    "oversize": _method("oversize", _constant("XlaOversize")),
    "warm_up": _for_each(_warm_up),
    "padding_tolerance": _method("paddingTolerance", float),
    "accept_padding_difference": _switch("acceptPaddingDifference"),
    "max_compiled_shapes": _method("maxCompiledShapes", int),
    "check_answers": _method("checkAnswers", bool),
    "accept_differences": _switch("acceptDifferences"),
    "strict": _method("strict", bool),
}
NAMES = frozenset(_SETTERS)


def portable(options: Mapping[str, Any]) -> dict[str, Any]:
    """As plain data, for a child. Raises TypeError for a name that is no option."""
    for name in options.keys() - NAMES:
        spelt = re.sub("([A-Z])", r"_\1", name).lower()
        near = difflib.get_close_matches(spelt, NAMES, 1) or sorted(NAMES)
        raise TypeError(f"There is no option {name}. Did you mean {' or '.join(near)}?")
    plain = {name: value for name, value in options.items() if value is not None}
    for name in plain.keys() & {"op_library", "axis_buckets", "warm_up"}:
        if not isinstance(plain[name], list | tuple):
            plain[name] = [plain[name]]
    if hasattr(plain.get("config"), "SerializeToString"):
        plain["config"] = plain["config"].SerializeToString()
    if hasattr(plain.get("merge_calls"), "total_seconds"):
        plain["merge_calls"] = plain["merge_calls"].total_seconds()
    plain["op_library"] = [Path(file).absolute() for file in plain.get("op_library", ())]
    plain["axis_buckets"] = list(map(_portable_axis, plain.get("axis_buckets", ())))
    return plain


def _portable_axis(axis: Mapping[str, Any]) -> dict[str, Any]:
    """A function cannot reach the child, so an output's lengths go as a table."""
    if not {"buckets", "inputs"} <= axis.keys() <= {"buckets", "inputs", "outputs"}:
        raise TypeError(f"An axis has buckets, inputs and perhaps outputs, unlike {list(axis)}.")
    sizes = range(max(axis["buckets"], default=0) + 1)
    inputs = {k: (it, 0) if isinstance(it, int) else it for k, it in axis["inputs"].items()}
    outputs = {
        name: (it, None) if isinstance(it, int) else (it[0], [int(it[1](n)) for n in sizes])
        for name, it in axis.get("outputs", {}).items()
    }
    return {"buckets": list(axis["buckets"]), "inputs": inputs, "outputs": outputs}


def build(builder: Any, options: Mapping[str, Any]) -> Any:
    """An `XlaOptions`, from what `portable` gave. This runs inside a `JavaProcess`."""
    for name, value in options.items():
        builder = _SETTERS[name](builder, value)
    return builder.build()
