"""A node with its tensors resolved, so that a function and the main graph read alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tfxla.graph import attrs
from tfxla.graph.index import BRANCH_OPS, LOOP_OPS, Body, Site, data_inputs, node_name
from tfxla.graph.nodes import integers_in
from tfxla.graph.shapes import Shape, count, recorded_shape
from tfxla.model.schema import NodeDef, dtype_name
from tfxla.runtimes.facts.compile_rules import Rule, usual_rule

UNKNOWN_TYPE = ""


class Tensor(NamedTuple):
    body: Body
    reference: str
    """In its one full spelling, so `a:0` for `a` in the main graph."""

    @staticmethod
    def at(body: Body, reference: str) -> "Tensor":
        return Tensor(body, reference if body.function or ":" in reference else f"{reference}:0")

    @property
    def producer(self) -> NodeDef | None:
        """None for a function's argument."""
        return self.body.nodes.get(node_name(self.reference))

    @property
    def shape(self) -> Shape | None:
        return recorded_shape(self.body, self.reference)

    @property
    def has_known_shape(self) -> bool:
        return count(self.shape) is not None

    @property
    def source(self) -> "Tensor":
        """The tensor that this is, behind any Identity."""
        tensor = self
        for _ in self.body.nodes:  # a damaged graph may go in a circle
            node = tensor.producer
            if node is None or node.op != "Identity" or not node.input:
                break
            tensor = Tensor.at(self.body, node.input[0])
        return tensor

    @property
    def integers(self) -> list[int] | None:
        """The values of a constant. One that fills its shape may stand only once."""
        node = self.source.producer
        is_constant = node is not None and node.op == "Const" and "value" in node.attr
        return integers_in(node.attr["value"].tensor) if node and is_constant else None


@dataclass(eq=False)
class Operation:
    site: Site

    def __post_init__(self) -> None:
        self.body, self.node = self.site.body, self.site.node
        self.inputs = [Tensor.at(self.body, it) for it in data_inputs(self.node)]
        self.callees = self.site.callees()
        self.rule: Rule | None = usual_rule(self.node)
        try:
            types = self.body.graph.output_types(self.node)
        except KeyError:  # a custom op that the exporter did not describe
            types = {}
        self.output_names = [key.partition(":")[0] for key in types]
        keys = types if self.body.function else range(len(types))
        self.outputs = [Tensor(self.body, f"{self.node.name}:{key}") for key in keys]
        self.output_types = list(types.values())

    def has(self, trait: str) -> bool:
        return self.rule is not None and self.rule.has(trait)

    def inputs_with(self, trait: str) -> list[Tensor]:
        positions = self.rule.positions(trait, len(self.inputs)) if self.rule else ()
        return [self.inputs[position] for position in positions]

    def integer(self, key: str) -> int:
        return attrs.integer(self.node, key)

    def is_true(self, key: str) -> bool:
        return attrs.is_true(self.node.attr, key)

    def function(self, key: str) -> Body:
        return self.body.graph.functions[self.node.attr[key].func.name]

    @property
    def is_loop(self) -> bool:
        return self.node.op in LOOP_OPS

    @property
    def is_branch(self) -> bool:
        return self.node.op in BRANCH_OPS

    @cached_property
    def entered(self) -> list[Body]:
        """The functions that a call, loop or branch runs. A loop's body comes first."""
        if self.is_loop:
            return [self.function("body"), self.function("cond")]
        if self.site.is_call and "f" in self.node.attr:
            return [self.function("f")]
        return self.callees if self.site.is_call or self.is_branch else []

    def changing_variables(self) -> list[int]:
        """The positions of a loop's variables that its body does not just hand on."""
        body = self.function("body")
        pairs = zip(arguments_of(body), results_of(body), strict=True)
        return [n for n, (before, after) in enumerate(pairs) if after.source != before]


def arguments_of(body: Body) -> list[Tensor]:
    return [Tensor(body, name) for name in body.arguments()]


def argument_types(body: Body) -> list[str]:
    arguments = body.function.signature.input_arg if body.function else ()
    return [dtype_name(it.type) for it in arguments]


def results_of(body: Body) -> list[Tensor]:
    outputs = body.function.signature.output_arg if body.function else ()
    return [Tensor(body, body.definition.ret.get(it.name, "")) for it in outputs]
