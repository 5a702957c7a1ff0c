"""Lifts a recurrent layer's input product out of its loop, as one product for all steps."""

from tfxla.graph import attrs
from tfxla.graph.shapes import UNKNOWN
from tfxla.passes.speed.flow import FLOAT32, INT32, Function, Op, Value, copy_of, in_order, make
from tfxla.passes.speed.scopes import Scope


def lift_input_products(step: Function, scope: Scope) -> list[Op]:
    """`step` still uses the outer values themselves. Returns the new ops outside the loop."""
    lifted = []
    for op in scope.within([*(value.op for value in step.results), *step.checks]):
        product = Value(op)
        if product.kind != "MatMul" or not _is_plain(product, scope):
            continue
        item, weights = product.inputs
        steps = _all_steps(item, scope)
        if steps is None or not steps.shape or steps.shape[2:] != (weights.shape or ())[:1]:
            continue
        taken = _of_all_steps(product, steps)
        if item.kind == "TensorListGetItem":
            shape = [UNKNOWN, (weights.shape or ())[1]]
            listed = {"T": None, "element_dtype": FLOAT32}
            taken = make(
                "TensorListFromTensor", product, taken, shape, shape=(), shape_type=INT32, **listed
            )
            read = make(
                item.kind, product, taken, item.inputs[1], shape, shape=product.shape, **listed
            )
        else:
            gather, shape = item.inputs[0], [1, *(product.shape or ())]
            picked = copy_of(gather, taken, *gather.inputs[1:], shape=tuple(shape))
            scope.ops.add(picked.op)
            read = copy_of(item, picked, shape=product.shape)
        lifted += in_order([taken.op], {steps.op, weights.op})
        op.node, op.inputs = read.node, read.inputs
    return lifted


def _is_plain(product: Value, scope: Scope) -> bool:
    weights = product.inputs[1]
    return (
        scope.is_outer(weights)
        and min(weights.shape or (0,)) > 0
        and product.shape is not None
        and attrs.dtype(product.node, "T") == FLOAT32
        and not any(attrs.is_true(product.node.attr, key) for key in ("transpose_a", "transpose_b"))
    )


def _all_steps(item: Value, scope: Scope) -> Value | None:
    """The outer tensor of which this is one step, as Keras or as JAX takes it."""
    if scope.is_outer(item) or item.kind not in ("TensorListGetItem", "Squeeze"):
        return None
    source = item.inputs[0]
    if item.kind == "TensorListGetItem":
        is_whole = source.kind == "TensorListFromTensor" and scope.is_outer(source)
        return source.inputs[0] if is_whole else None
    if source.kind != "GatherV2" or scope.is_outer(source):
        return None
    steps, index, axis = source.inputs
    fits = (
        scope.is_outer(steps)
        and index.shape == (1,)
        and axis.array is not None
        and axis.array == 0
        and not attrs.integer(source.node, "batch_dims")
        and list(attrs.integers(item.node, "squeeze_dims")) == [0]
    )
    return steps if fits else None


def _of_all_steps(product: Value, steps: Value) -> Value:
    weights = product.inputs[1]
    assert steps.shape
    assert weights.shape
    depth, width = weights.shape
    rows = make("Reshape", product, steps, [-1, depth], shape=(UNKNOWN, depth), Tshape=INT32)
    whole = copy_of(product, rows, weights, shape=(UNKNOWN, width))
    sizes = make("Shape", product, steps, shape=(3,), out_type=INT32)
    leading = make("Slice", product, sizes, [0], [2], shape=(2,), T=INT32, Index=INT32)
    wanted = make("ConcatV2", product, leading, [width], 0, shape=(3,), T=INT32, N=2, Tidx=INT32)
    return make("Reshape", product, whole, wanted, shape=(*steps.shape[:2], width), Tshape=INT32)
