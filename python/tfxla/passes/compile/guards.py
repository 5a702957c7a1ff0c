"""Guards a compiled part: XLA also computes a flag, and where that is false, the part runs again
on TensorFlow's own kernels. Those then give their answer, or their error.
"""

from functools import cache

from tfxla.graph import attrs
from tfxla.graph.index import Body, Site, data_inputs, node_name
from tfxla.graph.marks import MUST_COMPILE, NO_INLINE, UNGUARDED
from tfxla.graph.nodes import set_callee
from tfxla.graph.reach import with_callees
from tfxla.graph.shapes import append_shape
from tfxla.graph.splice import BOOL, INT32, Builder
from tfxla.model.schema import NodeDef, dtype_number
from tfxla.passes.compile.conditions import Conditions
from tfxla.passes.compile.operations import Operation, argument_types, arguments_of, results_of
from tfxla.passes.compile.policy import Policy
from tfxla.passes.compile.splitting import PART

_FLAG, _FLAG_SO_FAR = "tfxla_flag", "tfxla_flag_so_far"


class Guards:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._flagged = cache(self._with_flag)
        self._dispatcher = cache(self._dispatching)

    def put_around(self, call: Operation) -> Site:
        """Makes an unmarked call run its function guarded. Returns the call that XLA compiles."""
        (plain,) = call.entered
        compiled = self._dispatcher(plain)
        call.node.attr[UNGUARDED].func.name = call.node.attr["f"].func.name
        call.node.attr["f"].func.name = compiled.body.definition.signature.name
        return compiled

    def _dispatching(self, plain: Body) -> Site:
        """A function that runs the compiled copy, and then `plain` if the flag is false.

        It has no If, which would put a Switch on each weight, or keep the fallback on one device.
        """
        original, body = plain.definition, plain.graph.add_function(PART)
        definition, b = body.definition, Builder(body)
        definition.signature.is_stateful = original.signature.is_stateful
        for argument in zip(plain.arguments(), argument_types(plain), strict=True):
            body.add_argument(*argument)
        attrs.assign(original.attr, **{NO_INLINE: True})
        compiled = _call(body, "compiled", self._flagged(plain), body.arguments())
        *answers, flag = body.outputs(compiled)

        def switch(tensor: str, dtype: attrs.DType, on: str) -> list[str]:
            node = body.add("Switch", "Switch", tensor, on)
            attrs.assign(node.attr, T=dtype)
            return body.outputs(node)

        # XLA compiles a loop's body even for no steps, and refuses one that reads an empty tensor.
        if have_values := self._have_values(plain, body):
            empty, filled = switch(have_values, BOOL, have_values)
            compiled.input.append(f"^{node_name(b.op('Identity', filled, T=BOOL))}")
            flag = b.op("Merge", empty, flag, T=BOOL, N=2)
        failed, passed = switch(flag, BOOL, flag)
        on_failure = node_name(b.op("Identity", failed, T=BOOL))
        again = _call(body, "uncompiled", plain, [*body.arguments(), f"^{on_failure}"])
        redone = b.op("Identity", failed, f"^{again.name}", T=BOOL)
        body.add_control_result("done", node_name(b.op("Merge", passed, redone, T=BOOL, N=2)))
        types = list(body.graph.output_types(again).values())
        for n, (first, second) in enumerate(zip(answers, body.outputs(again), strict=True)):
            dtype = attrs.DType(types[n])
            merged = b.op("Merge", switch(first, dtype, flag)[1], second, T=dtype, N=2)
            body.add_result(original.signature.output_arg[n].name, dtype.name, merged)
        return Site(body, compiled)

    def _have_values(self, plain: Body, caller: Body) -> str | None:
        """Whether no argument is empty. None unless the function has a loop, and one may be."""
        flow = self._policy.flow
        if not any(
            it.is_loop
            for body in with_callees([plain])
            for it in flow.operations.get(body, {}).values()
        ):
            return None
        b, pairs = (
            Conditions(caller, flow),
            zip(arguments_of(plain), argument_types(plain), strict=True),
        )
        sizes = [
            b.op("Size", it.reference, T=attrs.DType(dtype))
            for it, dtype in pairs
            if dtype != "resource" and not it.has_known_shape
        ]
        return b.every([b.cast(size, INT32, BOOL) for size in sizes]) if sizes else None

    def _with_flag(self, source: Body) -> Body:
        """A copy whose last result says whether all guards held."""
        copy, conditions = self._guarded_copy(source)
        copy.add_result(_FLAG, "bool", Conditions(copy, self._policy.flow).every(conditions))
        return copy

    def _guarded_copy(self, source: Body) -> tuple[Body, list[str]]:
        copy, by_op = self.with_conditions(source)
        return copy, [condition for each in by_op.values() for condition in each]

    def with_conditions(self, source: Body) -> tuple[Body, dict[Operation, list[str]]]:
        """A copy, and the scalars in it that must be true for each op that needs a guard."""
        copy, by_op = _copy_of(source), dict[Operation, list[str]]()
        builder = Conditions(copy, self._policy.flow)
        for it in filter(self._policy.needs_guard, self._policy.flow.operations[source].values()):
            node, conditions = copy.nodes[it.node.name], by_op.setdefault(it, [])
            if rule := self._policy.verdict(it).guard:
                conditions += builder.of(it, rule)
            elif it.is_loop:
                conditions += self._carry_through(it, copy, builder)
            else:
                for reference in Site(copy, node).function_references():
                    reference.name = self._flagged(copy.graph.functions[reference.name]).name
                if node.op in copy.graph.functions:
                    node.op = self._flagged(it.entered[0]).definition.signature.name
                conditions.append(_add_flag_output(copy, node, "Tout"))
            if node.op == "Assert":  # XLA would log that it ignores it
                node.ClearField("attr")
                node.op, node.input[:] = "NoOp", node.input[len(it.inputs) :]
        return copy, by_op

    def _carry_through(self, loop: Operation, caller: Body, outer: Conditions) -> list[str]:
        """The flag becomes a variable of the loop, which ends as soon as that is false."""
        flow, node = self._policy.flow, caller.nodes[loop.node.name]
        source, test = loop.entered
        body, conditions = self._guarded_copy(source)
        inner, results = Conditions(body, flow), body.definition.signature.output_arg
        for n in self._policy.fitted_variables(loop):
            before, after = arguments_of(source)[n], results_of(source)[n]
            dtype = attrs.DType(flow.type_of(before))
            fitted, is_same = inner.fitted(after.reference, before.reference, dtype)
            body.definition.ret[results[n].name] = fitted
            conditions.append(is_same)
        # A loop's test can give no flag. So it runs again, in each step and after the last one.
        after_loop = []
        if self._policy.holds_guard(test):
            conditions.append(self._flag_of(test, body, body.arguments()))
            changing = set(loop.changing_variables())
            ends = [(loop.inputs, loop.outputs)[n in changing][n] for n in range(len(results))]
            after_loop.append(self._flag_of(test, caller, [it.reference for it in ends]))
        body.add_argument(_FLAG_SO_FAR, "bool")
        body.add_result(_FLAG, "bool", inner.every([_FLAG_SO_FAR, *conditions]))
        node.attr["body"].func.name = body.definition.signature.name
        node.attr["cond"].func.name = self._ending_on_flag(test).definition.signature.name
        node.input.insert(len(data_inputs(node)), outer.every([]))
        return [_add_flag_output(caller, node, "T"), *after_loop]

    def _flag_of(self, function: Body, caller: Body, arguments: list[str]) -> str:
        return caller.outputs(_call(caller, "test", self._flagged(function), arguments))[-1]

    def _ending_on_flag(self, test: Body) -> Body:
        copy = _copy_of(test)
        copy.add_argument(_FLAG_SO_FAR, "bool")
        definition, b = copy.definition, Conditions(copy, self._policy.flow)
        (result,), (goes_on,) = definition.signature.output_arg, results_of(test)
        as_flag = b.cast(goes_on.reference, attrs.DType(self._policy.flow.type_of(goes_on)), BOOL)
        definition.ret[result.name] = b.every([_FLAG_SO_FAR, b.all_of(as_flag)])
        result.type = dtype_number("bool")
        return copy


def _copy_of(source: Body) -> Body:
    copy = source.graph.add_function(PART)
    definition = copy.definition
    name = definition.signature.name
    definition.MergeFrom(source.definition)
    definition.signature.name = name
    definition.signature.is_stateful = source.definition.signature.is_stateful
    # These describe the original, and Grappler would swap the copy for a function of its interface.
    attrs.discard(definition.attr, "_input_shapes", "api_implements", "api_preferred_device")
    attrs.discard(definition.attr, NO_INLINE, MUST_COMPILE)
    return copy


def _call(caller: Body, name: str, callee: Body, inputs: list[str]) -> NodeDef:
    is_stateful = callee.definition.signature.is_stateful
    op = "StatefulPartitionedCall" if is_stateful else "PartitionedCall"
    node = caller.add(f"tfxla_{name}", op, *inputs)
    set_callee(node, callee.definition)
    return node


def _add_flag_output(body: Body, node: NodeDef, types: str) -> str:
    if node.op not in body.graph.functions:
        node.attr[types].list.type.append(dtype_number("bool"))
    if "output_shapes" in node.attr and node.attr["output_shapes"].list.shape:
        node.attr["output_shapes"].list.shape.add()
    if "_output_shapes" in node.attr:
        append_shape(node, ())
    node.ClearField("experimental_type")
    return body.outputs(node)[-1]
