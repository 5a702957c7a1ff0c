"""Reads and writes modules with jaxlib's MLIR. It runs in a child, which a bad module may kill."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import numpy as np

from tfxla.model.helper import serve
from tfxla.passes.stablehlo.program import Block, Module, Operation, Type, Unsupported

ir: Any = import_module("jaxlib.mlir.ir")
stablehlo: Any = import_module("jaxlib.mlir.dialects.stablehlo")
import_module("jaxlib.mlir.dialects.func")

_DTYPES = {
    **{f"{u}i{bits}": f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{"i1": "bool", "bf16": "bfloat16", "complex<f32>": "complex64", "complex<f64>": "complex128"},
}
_DIMENSION_NUMBERS = ("Dot", "Conv", "Gather", "Scatter")
_ENUMS = ("ComparisonDirectionAttr", "ComparisonTypeAttr", "FftTypeAttr")
_MOST_NESTING = 64


@contextmanager
def _parsed(data: bytes) -> Iterator[Any]:
    with ir.Context() as context:
        for name in ("stablehlo", "chlo", "sdy"):
            with suppress(ImportError, AttributeError):
                import_module(f"jaxlib.mlir.dialects.{name}").register_dialect(context)
        context.allow_unregistered_dialects = True
        try:
            is_portable = b"StableHLO_v" in data[:64]
            read = stablehlo.deserialize_portable_artifact if is_portable else None
            module = read(context, data) if read else ir.Module.parse(data)
        except Exception as error:  # each jaxlib has other kinds
            raise Unsupported(
                "cannot be read. It is damaged, or needs a newer jaxlib, whose StableHLO here is "
                f"{stablehlo.get_current_version()}"
            ) from error
        yield module


def read(data: bytes) -> Module:
    with _parsed(data) as module:
        functions = (it.operation for it in module.body.operations)
        return {
            it.attributes["sym_name"].value: _block(it.regions[0], {}, 0)
            for it in functions
            if it.name == "func.func" and len(it.regions[0].blocks)
        }


def write(data: bytes, version: str) -> bytes:
    """In that version of StableHLO, or in this jaxlib's if that is older."""
    with _parsed(data) as module:
        wanted = stablehlo.get_smaller_version(version, stablehlo.get_current_version())
        with suppress(Exception):  # it spells out newer ops, where this jaxlib has the pass
            stablehlo.register_stablehlo_passes()
            passes = f"builtin.module(stablehlo-compatibility-expander{{target={wanted}}})"
            import_module("jaxlib.mlir.passmanager").PassManager.parse(passes).run(module.operation)
        try:
            return bytes(stablehlo.serialize_portable_artifact(module, wanted))
        except Exception as error:
            raise Unsupported(f"uses something that StableHLO {wanted} cannot say") from error


def _block(region: Any, numbers: dict[Any, int], depth: int) -> Block:
    def defined(values: Any) -> dict[int, Type]:
        return {numbers.setdefault(it, len(numbers)): _type(it.type) for it in values}

    if depth > _MOST_NESTING:
        raise Unsupported(f"nests more than {_MOST_NESTING} loops or branches")
    block = region.blocks[0]
    arguments, operations = defined(block.arguments), []
    for it in (each.operation for each in block.operations):
        attributes = _attributes(it)
        name = attributes.get("call_target_name") or it.name.partition(".")[2]
        operands = [numbers[each] for each in it.operands]
        regions = [_block(each, numbers, depth + 1) for each in it.regions if len(each.blocks)]
        ranks = [len(_type(each.type).shape) for each in it.operands]
        place = str(it.location).partition('"')[2].partition('"')[0]
        operations.append(
            Operation(name, operands, ranks, defined(it.results), attributes, regions, place)
        )
    return Block(arguments, operations[:-1], operations[-1].operands)


def _type(given: Any) -> Type:
    if not isinstance(given, ir.RankedTensorType):
        return Type(str(given), ())
    element = str(given.element_type)
    return Type(_DTYPES.get(element, element), tuple(max(size, -1) for size in given.shape))


def _attributes(operation: Any) -> dict[str, Any]:
    kind = _type(operation.result.type) if operation.name == "stablehlo.constant" else None
    if kind and (kind.dtype == "bfloat16" or "complex" in kind.dtype):
        text = operation.get_asm(use_local_scope=True).partition("dense<")[2].rpartition(" : ")[0]
        values = _printed(text, kind.dtype)
        return {"value": values.reshape(kind.shape if values.size != 1 else ())}
    named = (operation.attributes[n] for n in range(len(operation.attributes)))
    return {each.name: _attribute(each.attr) for each in named}


def _attribute(given: Any) -> Any:
    """None for a kind that no lowering reads."""
    if isinstance(given, ir.DenseElementsAttr):
        return _array(given)
    if isinstance(given, ir.DictAttr):
        return {it.name: _attribute(it.attr) for it in (given[n] for n in range(len(given)))}
    if isinstance(given, ir.ArrayAttr):
        return list(map(_attribute, given))
    if isinstance(given, ir.DenseI64ArrayAttr | ir.DenseBoolArrayAttr):
        return list(given)
    if isinstance(given, ir.StringAttr):
        return given.value_bytes.decode(errors="replace")
    if isinstance(given, ir.BoolAttr | ir.IntegerAttr | ir.FlatSymbolRefAttr):
        return given.value
    for kind in (getattr(stablehlo, f"{name}DimensionNumbers") for name in _DIMENSION_NUMBERS):
        if kind.isinstance(given):
            fields = (name for name, it in vars(kind).items() if isinstance(it, property))
            return {name: getattr(kind(given), name) for name in fields}
    kinds = (getattr(stablehlo, name) for name in _ENUMS)
    return next((kind(given).value for kind in kinds if kind.isinstance(given)), None)


def _array(given: Any) -> Any:
    """One value stands for all equal ones."""
    kind = _type(given.type)
    shape = () if given.is_splat else kind.shape
    if kind.dtype not in _DTYPES.values() or kind.dtype == "bfloat16":
        return None
    if 0 in kind.shape:
        return np.zeros((), kind.dtype)
    if kind.dtype == "bool":
        truths = [given.get_splat_value().value] if given.is_splat else list(given)
        return np.array(truths, bool).reshape(shape)
    array = np.asarray(given)
    return np.array(array[(0,) * array.ndim] if given.is_splat else array, kind.dtype)


def _printed(text: str, dtype: str) -> Any:
    """The bindings give these types only as text: in bytes, or each in decimals or in bits."""
    part = "float64" if dtype == "complex128" else "float32"
    bits, shift = np.dtype(part.replace("float", "uint")), 16 * (dtype == "bfloat16")
    if '"' in text:
        stored = np.frombuffer(bytes.fromhex(text.split('"')[1][2:]), "uint16" if shift else bits)
        numbers = (stored.astype(bits) << shift).view(part)
    else:
        words = re.findall(r"0x\w+|-?\d[\d.eE+-]*", text)
        each = (bits.type(int(it, 16) << shift).view(part) if "x" in it else it for it in words)
        numbers = np.array([float(it) for it in each], part)
        if shift:  # the decimals only come closest to the value
            numbers = ((numbers.view(bits) + 0x8000) >> shift << shift).view(part)
    return numbers if shift else numbers.view(dtype)


def main() -> None:
    serve({"read": read, "write": write}, Unsupported)
