"""The algorithms that compute a layer, by the words that reports have for them."""

from collections.abc import Collection
from functools import partial

from tfxla.graph import attrs
from tfxla.graph.index import Graph
from tfxla.model.schema import NodeDef, dtype_number
from tfxla.passes.speed import half, int8, one_dnn
from tfxla.passes.speed.flow import GIVEN, INT32, Flow, Op, Value, make
from tfxla.passes.speed.layers import Algorithm, Layer, layers_of, rebuild
from tfxla.passes.speed.products import as_dense

PLAIN, CACHED = "plain", "cached weights"
INT8, BF16, F16 = "int8", "bf16", "f16"
PINNED = "float32"
ONE_DNN = "oneDNN"
MASK = "tfxla_narrow_layers"

_AS_PRODUCT = as_dense(one_dnn.cached)
_WITH_ONE_DNN: dict[str, Algorithm] = {
    CACHED: one_dnn.cached,
    "products": lambda layer: None if layer.linear.product.kind == "MatMul" else _AS_PRODUCT(layer),
    INT8: as_dense(int8.dense),
}
ALGORITHMS: dict[str, Algorithm] = {
    PLAIN: Layer.build,
    **_WITH_ONE_DNN,
    BF16: half.between_casts("bfloat16"),
    F16: Layer.build,  # Grappler narrows it
    PINNED: half.pinned,
}
NARROW = (INT8, BF16, F16)
EXACT = [name for name in ALGORITHMS if name not in (*NARROW, PINNED)]


def needs_of(names: Collection[str]) -> tuple[str, ...]:
    """What these algorithms need of the machine, as `Hardware.features` names it."""
    return (ONE_DNN,) * any(name in _WITH_ONE_DNN for name in names) + (BF16,) * (BF16 in names)


def narrowing(precision: str) -> Algorithm:
    """An algorithm that rounds as this precision does, whatever the Session's settings."""
    if precision == INT8:  # a layer whose usual rows need floats gains nothing, so let it look bad
        return as_dense(partial(int8.dense, spares_rows=False))
    return half.between_casts("float16") if precision == F16 else ALGORITHMS[precision]


def add_switches(flow: Flow, graph: Graph, signature: str, algorithm: Algorithm) -> None:
    """The signature gains the input MASK, which says which layers take this algorithm."""
    fed = graph.main.add(MASK, "Placeholder")
    boolean = attrs.DType("bool")
    attrs.assign(fed.attr, dtype=boolean)
    info = graph.meta.signature_def[signature].inputs[MASK]
    info.name, info.dtype = f"{fed.name}:0", dtype_number("bool")
    info.tensor_shape.unknown_rank = True
    given = NodeDef(name=fed.name, op=GIVEN)
    attrs.assign(given.attr, dtype=boolean)
    mask = Value(Op(given, []))

    def switched(position: int) -> Algorithm:
        def rewrite(layer: Layer) -> Value | None:
            beside = layer.linear.product
            is_on = make("Gather", beside, mask, position, T=None, Tparams=boolean, Tindices=INT32)
            off = make("Switch", beside, layer.input, is_on, shape=layer.input.shape)
            if (shapes := off.node.attr.get("_output_shapes")) is not None:
                shapes.list.shape.append(shapes.list.shape[0])
            other = algorithm(layer.reading(Value(off.op, 1)))
            return other and make(
                "Merge", beside, layer.reading(off).build(), other, shape=beside.shape, N=2
            )

        return rewrite

    rebuild(flow, [switched(position) for position in range(len(layers_of(flow)))])
