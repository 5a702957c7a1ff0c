"""On some releases a cluster takes in any neighbour that Grappler has made.

So the ops outside are pinned, except for arithmetic: Grappler must merge that as it would without
XLA, or a last bit changes. A pinned Identity on each side keeps the clusters away from it instead.
"""

from collections.abc import Iterable

from tfxla.graph import attrs
from tfxla.graph.index import Body, node_name
from tfxla.graph.marks import CLUSTER
from tfxla.graph.splice import Builder
from tfxla.model.schema import NodeDef
from tfxla.passes.compile.dataflow import Dataflow
from tfxla.passes.compile.operations import Operation, Tensor
from tfxla.passes.lowering.pinning import PIN


def put_fences(outside: Iterable[Operation], body: Body, flow: Dataflow) -> None:
    """`outside` are those ops of the body that stay out of the clusters."""
    loose = set()
    for it in outside:
        if it.has("rounds") and all("float" in dtype for dtype in it.output_types):
            loose.add(it.node.name)
        else:
            attrs.assign(it.node.attr, **{PIN: True})

    def fence(tensor: Tensor, beside: NodeDef) -> str:
        # Beside a call, a plain name could clash with one that is inlined from its function.
        builder = Builder(body, NodeDef(name=f"{beside.name}/tfxla_fence", device=beside.device))
        dtype, marks = attrs.DType(flow.type_of(tensor)), {CLUSTER: False, PIN: True}
        return builder.op("Identity", tensor.reference, recorded=tensor.shape, T=dtype, **marks)

    for it in flow.operations[body].values():
        for position, tensor in enumerate(it.inputs):
            crosses = (node_name(tensor.reference) in loose) != (it.node.name in loose)
            is_constant = tensor.producer is not None and tensor.producer.op == "Const"
            if crosses and not is_constant and "float" in flow.type_of(tensor):
                it.node.input[position] = fence(tensor, it.node)
    for name, result in list(body.function.ret.items()) if body.function else ():
        if node_name(result) in loose:
            body.definition.ret[name] = fence(Tensor(body, result), body.nodes[node_name(result)])
