"""Builds the function that stands in for one node, without touching the graph."""

import hashlib
from collections.abc import Hashable, Sequence

from tfxla.analysis.jax_modules import CALL_MODULE, texts_of
from tfxla.graph import attrs
from tfxla.graph.index import Site
from tfxla.graph.shapes import UNKNOWN, Shape
from tfxla.model.schema import dtype_name
from tfxla.passes.compile.operations import Operation, Tensor, argument_types
from tfxla.passes.stablehlo.arithmetic import Ops
from tfxla.passes.stablehlo.interpreter import Interpreter
from tfxla.passes.stablehlo.older_ops import lower_older
from tfxla.passes.stablehlo.program import Unsupported
from tfxla.passes.stablehlo.reading import Jaxlib
from tfxla.passes.stablehlo.values import Function, Value


class Translator:
    """An export repeats its module in each trace, so equal ones share a function."""

    def __init__(self, jaxlib: Jaxlib) -> None:
        self._jaxlib = jaxlib
        self._done: dict[Hashable, Function] = {}

    def function_for(self, site: Site) -> Function:
        """It takes the node's inputs, and gives its outputs. Raises Unsupported."""
        inputs = Operation(site).inputs
        if site.node.op != CALL_MODULE:
            return _for_older_op(site, inputs)
        module = site.node.attr["module"].s
        key = hashlib.sha256(module).digest(), *map(_is_fixed, inputs)
        if key not in self._done:
            self._done[key] = self._for_module(site, module, inputs)
        return self._done[key]

    def _for_module(self, site: Site, data: bytes, inputs: Sequence[Tensor]) -> Function:
        node, ops = site.node, Ops()
        if attrs.is_true(node.attr, "has_token_input_output"):
            raise Unsupported("has effects that must keep their order")
        module = self._jaxlib.read(data)
        given = [dtype_name(it) for it in node.attr["Tin"].list.type]
        wanted = list(module["main"].arguments.values()) if "main" in module else []
        platforms, sizes = texts_of(node, "platforms"), texts_of(node, "dim_args_spec")
        wanted = wanted[(len(platforms) > 1) + len(sizes) :]
        if "main" not in module or [it.dtype for it in wanted] != given:
            raise Unsupported("takes other arguments than its node gives it")
        arguments = [ops.argument(it.dtype, it.shape) for it in wanted]
        values = [
            ops.measured(it if _is_fixed(tensor) else _checked(ops, it, kind.shape), kind.shape)
            for it, kind, tensor in zip(arguments, wanted, inputs, strict=True)
        ]
        # A module of before 2023 takes each free size too, as "argument.axis".
        places = (map(int, it.split(".")) for it in sizes)
        first = [ops.scalar(values[n].dims[axis]) for n, axis in places]
        if len(platforms) > 1:  # the CPU's form calls the fewest kernels of its own
            first.insert(0, ops.constant(platforms.index("CPU") if "CPU" in platforms else 0))
        results = Interpreter(ops, module).call("main", [*first, *values])
        if [it.dtype for it in results] != list(site.body.graph.output_types(node).values()):
            raise Unsupported("gives other results than its node has")
        return Function(ops.root, arguments, list(map(ops.dense, results)))


def _is_fixed(tensor: Tensor) -> bool:
    node = tensor.source.producer
    return node is not None and node.op in ("Const", "ReadVariableOp") and tensor.has_known_shape


def _checked(ops: Ops, value: Value, shape: Shape) -> Value:
    """XLA refused an input of another shape, and ordinary ops might broadcast it."""
    return ops.op("EnsureShape", value, dims=shape, shape=shape)


def _for_older_op(site: Site, inputs: Sequence[Tensor]) -> Function:
    ops, arguments, values = Ops(), [], []
    for tensor in inputs:
        if (shape := tensor.shape) is None:
            raise Unsupported("has an input whose rank the model does not record")
        body = tensor.body
        position = body.argument_position(tensor.reference)
        dtype = (
            body.type_of(tensor.reference) if position is None else argument_types(body)[position]
        )
        arguments.append(ops.argument(dtype, shape))
        values.append(ops.measured(arguments[-1], shape) if UNKNOWN in shape else arguments[-1])
    return Function(ops.root, arguments, list(map(ops.dense, lower_older(ops, site, values))))
