"""Turns dense layers that read one tensor, as query, key and value do, into one wider layer."""

from collections import defaultdict

import numpy as np

from tfxla.passes.speed.flow import INT32, Flow, Value, make
from tfxla.passes.speed.linear import Linear


def merge_siblings(flow: Flow) -> None:
    siblings: dict[Value, list[tuple[Value, Linear]]] = defaultdict(list)
    for value in (Value(op) for op in flow.ops() if op.node.op == "BiasAdd"):
        layer = Linear.at(value)
        if layer and layer.is_dense:
            siblings[layer.product.inputs[0]].append((value, layer))
    moved: dict[Value, Value] = {}
    for group in (group for group in siblings.values() if len(group) > 1):
        layers = [layer for _, layer in group]
        weights = np.concatenate([layer.weights for layer in layers], 1)
        bias = np.concatenate([layer.bias for layer in layers if layer.bias is not None])
        wide = Linear(layers[0].product, weights, bias).build()
        sizes = [layer.channels for layer in layers]
        parts = make("SplitV", wide, wide, sizes, 1, num_split=len(group), Tlen=INT32)
        moved |= {value: Value(parts.op, index) for index, (value, _) in enumerate(group)}
    flow.replace(moved)
