"""The heavy ops of a flow, each with what a kernel can do in the same step."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from tfxla.graph import attrs
from tfxla.passes.speed.activations import Activation, activation_after
from tfxla.passes.speed.flow import Flow, Op, Value, copy_of, in_order
from tfxla.passes.speed.linear import RESHAPES, Linear


@dataclass(frozen=True)
class Layer:
    linear: Linear
    """Without reshapes."""
    addition: Value | None = None
    """The op that adds a residual of the same shape, which is its input `residual_at`."""
    residual_at: int = 0
    activation: Activation | None = None

    @property
    def input(self) -> Value:
        return self.linear.product.inputs[0]

    @property
    def residual(self) -> Value | None:
        return self.addition and self.addition.inputs[self.residual_at]

    @property
    def geometry(self) -> Hashable:
        """Layers that share it usually take equally long."""
        product, activation = self.linear.product, self.activation and self.activation.name
        strides, shape = tuple(attrs.integers(product.node, "strides")), self.linear.weights.shape
        return product.kind, self.input.shape, shape, strides, activation, bool(self.addition)

    def reading(self, value: Value) -> "Layer":
        product = copy_of(self.linear.product, value, self.linear.product.inputs[1])
        return replace(self, linear=replace(self.linear, product=product))

    def finish(self, biased: Value) -> Value:
        """Adds the steps after the bias, as ops of their own."""
        if self.addition and self.residual:
            biased = copy_of(self.addition, biased, self.residual)
        return self.activation.of(biased) if self.activation else biased

    def build(self) -> Value:
        return self.finish(self.linear.build())

    def ops_up_to(self, end: Value) -> list[Op]:
        """The ops that an algorithm made for this layer, without constants, which may be shared."""
        given = {it.op for it in (self.input, self.residual) if it}
        return [op for op in in_order([end.op], without=given) if op.inputs]


Algorithm = Callable[[Layer], Value | None]
"""Computes a layer otherwise, if it can."""


def layers_of(flow: Flow) -> list[Layer]:
    return [layer for layer, _ in _find(flow).values()]


def rebuild(flow: Flow, algorithms: Sequence[Algorithm]) -> None:
    """With one algorithm for each of `layers_of`. `layer_named_in` knows the new ops' names."""
    places = {end: (position, it) for position, (end, it) in enumerate(_find(flow).items())}

    def rule(value: Value, _: Flow) -> Value | None:
        if value not in places:
            return None
        position, (layer, reshapes) = places[value]
        new = algorithms[position](layer) or layer.build()
        for op in layer.ops_up_to(new):
            op.node.name = f"tfxla_layer{position}/{op.node.op}"
        for reshape in reshapes:
            new = copy_of(reshape, new, *reshape.inputs[1:])
        return new

    flow.sweep(rule)


def layer_named_in(node_name: str) -> int | None:
    found = re.search(r"tfxla_layer(\d+)/", node_name)
    return int(found[1]) if found else None


def _find(flow: Flow) -> dict[Value, tuple[Layer, list[Value]]]:
    """In order, by their last values. With the reshapes to move behind its activation."""
    ops, users = flow.ops(), defaultdict[Value, list[Op | None]](list)
    for value in flow.ends():
        users[value].append(None)
    for op in ops:
        for value in op.inputs:
            users[value].append(op)

    def only_user(value: Value, *kinds: str) -> Value | None:
        op = users[value][0] if len(users[value]) == 1 else None
        return Value(op) if op and op.node.op in kinds and Value(op) not in taken else None

    has_one_batch = sum(attrs.text(op.node, "source").startswith("Placeholder") for op in ops) < 2
    found, taken = {}, set[Value]()
    for end in (Value(op) for op in ops if op.node.op != "BiasAdd"):
        if not (linear := Linear.at(end)):
            continue
        biased = only_user(end, "BiasAdd")
        if biased and (with_bias := Linear.at(biased)):
            end, linear = biased, with_bias
        layer = Layer(linear)
        addition = only_user(end, "Add", "AddV2")
        if addition and linear.product.kind == "Conv2D" and _adds_alike(addition, has_one_batch):
            layer = replace(layer, addition=addition, residual_at=int(addition.inputs[0] == end))
            taken.add(end := addition)
        chain = [end]
        while reshape := only_user(chain[-1], *RESHAPES):
            chain.append(reshape)
        if activation := activation_after(chain[-1], users):
            layer = replace(layer, activation=activation)
            found[Value(activation.ops[-1])] = layer, chain[1:]
        else:
            found[end] = layer, []
    return found


def _adds_alike(addition: Value, has_one_batch: bool) -> bool:
    """With several inputs, one side could have a single row, which a fused kernel cannot repeat."""
    first, second = (value.shape for value in addition.inputs)
    return bool(first and first == second and min(first[has_one_batch:], default=0) > 0)
