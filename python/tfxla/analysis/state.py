"""Whether a signature keeps anything from one call to the next."""

from tfxla.graph.index import BRANCH_OPS, CALL_OPS, LOOP_OPS, Graph
from tfxla.graph.reach import Reach
from tfxla.runtimes.tables import Tables

STATE_OPS = frozenset({"VarHandleOp", "VariableV2", "HashTableV2", "MutableHashTableV2"})
_READS = frozenset(
    {"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape"}
    | {"LookupTableFindV2", "LookupTableSizeV2", "Assert", "CheckNumerics", "PrintV2"}
)
_HARMLESS = STATE_OPS | _READS | CALL_OPS | BRANCH_OPS | LOOP_OPS


def changes_state(graph: Graph, signature: str, tables: Tables) -> str | None:
    """An op by which one call may affect the next, as an update or a random number does."""
    for site in Reach.of_signature(graph, signature).sites:
        op = site.node.op
        writes = op.startswith(("Assign", "Apply")) or "use_locking" in site.node.attr
        own_to_the_call = op.startswith(("TensorArray", "Xla"))
        stateful = op in tables.ops and tables.ops[op].is_stateful
        if writes or (stateful and op not in _HARMLESS and not own_to_the_call):
            return op
    return None
