"""One signature as a flat graph of ops, with its weights as arrays, for rules to match on."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfxla.graph import attrs
from tfxla.graph.shapes import Shape, from_proto, record_shape
from tfxla.model.schema import NodeDef
from tfxla.runtimes.tables import Tables

GIVEN = "_Given"
"""Stands for a tensor of the main graph, such as an input. Its name is that tensor's."""
ARGUMENT = "_Argument"
FLOAT32, INT32 = attrs.DType("float32"), attrs.DType("int32")


@dataclass(eq=False, repr=False)
class Op:
    node: NodeDef
    """Its name, type and attributes. Its own list of inputs is not used."""
    inputs: list["Value"]
    array: NDArray[Any] | None = None
    functions: Mapping[str, Sequence["Function"]] = field(default_factory=dict)
    """Those of a loop or branch, by attribute."""

    def outputs(self, tables: Tables) -> list["Value"]:
        return [Value(self, index) for index in range(len(tables.output_types(self.node)))]


@dataclass(frozen=True)
class Value:
    op: Op
    index: int = 0

    @property
    def kind(self) -> str:
        return self.op.node.op

    @property
    def node(self) -> NodeDef:
        return self.op.node

    @property
    def inputs(self) -> list["Value"]:
        return self.op.inputs

    @property
    def array(self) -> NDArray[Any] | None:
        return self.op.array

    @property
    def shape(self) -> Shape | None:
        if self.array is not None:
            return self.array.shape
        recorded = self.node.attr.get("_output_shapes")
        known = recorded and self.index < len(recorded.list.shape)
        return from_proto(recorded.list.shape[self.index]) if recorded and known else None

    def type(self, tables: Tables) -> str:
        if self.kind in (GIVEN, ARGUMENT):
            return attrs.dtype(self.node, "dtype").name
        return list(tables.output_types(self.node).values())[self.index]


@dataclass(frozen=True)
class Function:
    """What a loop or branch runs. It uses no value from outside, and is never changed."""

    arguments: Sequence[Value]
    results: Sequence[Value]
    checks: Sequence[Op]

    def ops(self) -> list[Op]:
        given = {value.op for value in self.arguments}
        return in_order([*(value.op for value in self.results), *self.checks], given)

    def called_with(self, values: Sequence[Value]) -> tuple[list[Value], list[Op]]:
        """The results and the checks of a copy of its ops."""
        given, twins = dict(zip(self.arguments, values, strict=True)), dict[Op, Op]()

        def of(own: Sequence[Value]) -> list[Value]:
            return [given.get(it) or Value(twins[it.op], it.index) for it in own]

        for op in self.ops():
            twins[op] = Op(op.node, of(op.inputs), op.array, op.functions)
        return of(self.results), [twins[op] for op in self.checks]


def argument(dtype: str, shape: Shape | None) -> Value:
    node = NodeDef(name="argument", op=ARGUMENT)
    attrs.assign(node.attr, dtype=attrs.DType(dtype))
    if shape is not None:
        record_shape(node, shape)
    return Value(Op(node, []))


def constant(name: str, array: Any, dtype: str | None = None, *, stored_as: str = "") -> Value:
    """`stored_as` is a type that NumPy lacks, and whose bits the array holds."""
    array = np.asarray(array, dtype)
    node = NodeDef(name=name.replace(":", "_"), op="Const")
    attrs.assign(node.attr, dtype=attrs.DType(stored_as or array.dtype.name))
    return Value(Op(node, [], array))


def make(
    kind: str,
    beside: Value,
    *inputs: Value | int | list[int],
    shape: Shape | None = None,
    **values: Any,
) -> Value:
    """A new op, named after `beside`. Its `T` is float32 unless it is given, or None.

    An input that is a number or a list of numbers becomes an int32 constant.
    """
    node = NodeDef(name=f"{beside.node.name.replace(':', '_')}/{kind}", op=kind)
    attrs.assign(node.attr, **{k: v for k, v in ({"T": FLOAT32} | values).items() if v is not None})
    if shape is not None:
        record_shape(node, shape)
    given = [it if isinstance(it, Value) else constant("sizes", it, "int32") for it in inputs]
    return Value(Op(node, given))


def copy_of(value: Value, *inputs: Value, shape: Shape | None = None) -> Value:
    """The same op on other inputs."""
    node = NodeDef()
    node.CopyFrom(value.node)
    if shape is not None:
        record_shape(node, shape)
    return Value(Op(node, list(inputs)), value.index)


def in_order(last: Iterable[Op], without: Collection[Op] = ()) -> list[Op]:
    """These ops and all that they need, each after its inputs. It stops short of `without`."""
    done: dict[Op, None] = dict.fromkeys(without)
    pending = list(last)[::-1]
    while pending:
        waiting = [value.op for value in pending[-1].inputs if value.op not in done]
        if waiting:
            pending += reversed(waiting)
        else:
            done[pending.pop()] = None
    return list(done)[len(without) :]


Rule = Callable[[Value, "Flow"], Value | None]
"""Gives what is to take a value's place, if it matches there."""


@dataclass
class Flow:
    results: dict[str, list[Value]]
    """The outputs of the main graph's nodes that the signature fetches from."""
    checks: list[Op]
    """Assertions, which must run although nothing uses them."""
    _uses: Counter[Value] = field(default_factory=Counter)

    def ends(self) -> list[Value]:
        return [value for values in self.results.values() for value in values]

    def ops(self) -> list[Op]:
        return in_order([*(value.op for value in self.ends()), *self.checks])

    def is_private(self, value: Value) -> bool:
        """Whether, in the present sweep, only one op needs its contents."""
        return self._uses[value] <= 1

    def sweep(self, rule: Rule) -> None:
        """Tries the rule on each op's first output, inputs first."""
        ops = self.ops()
        self._uses = Counter([*self.ends(), *(value for op in ops for value in op.inputs)])
        moved: dict[Value, Value] = {}
        for op in ops:
            op.inputs = [moved.get(value, value) for value in op.inputs]
            old = Value(op)
            if new := rule(old, self):
                moved[old] = new
                self._uses[new] = max(self._uses[new] - 1, 0) + self._uses[old]
        self.replace(moved)

    def replace(self, moved: dict[Value, Value]) -> None:
        for values in (*self.results.values(), *(op.inputs for op in self.ops())):
            values[:] = [moved.get(value, value) for value in values]

    def copy(self) -> "Flow":
        """Rules change neither nodes nor arrays, so those are shared."""
        twins: dict[Op, Op] = {}

        def of(values: list[Value]) -> list[Value]:
            return [Value(twins[value.op], value.index) for value in values]

        for op in self.ops():
            twins[op] = Op(op.node, of(op.inputs), op.array, op.functions)
        results = {name: of(values) for name, values in self.results.items()}
        return Flow(results, [twins[op] for op in self.checks])
