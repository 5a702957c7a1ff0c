"""Computes in float32, as XLA does, what the CPU's kernels get wrong or lack in 16 bits."""

import re
from collections import defaultdict
from functools import partial

from tfxla.graph import attrs
from tfxla.graph.index import Body, Site
from tfxla.graph.nodes import copy_attrs, hand_on
from tfxla.graph.splice import Splice
from tfxla.model.schema import NodeDef, dtype_name
from tfxla.passes.lowering.pinning import PIN
from tfxla.passes.lowering.rule import Lowering, NotLowered
from tfxla.runtimes.facts import NARROW, STUB, disagreement
from tfxla.runtimes.releases import DEFAULT
from tfxla.runtimes.tables import CPU, Tables, tables_of

_FLOAT32 = attrs.DType("float32")
_NARROW_TYPES = ("float16", "bfloat16")
# oneDNN has other 16-bit kernels for these on each kind of CPU, and a sweep sees only one kind.
_DEPENDS_ON_THE_CPU = re.compile("Conv[23]|Pool|MatMul|Einsum|BatchNorm|LRN")


class Widening:
    """A rule that must come after the others, and be followed by `reconnect`."""

    def __init__(self) -> None:
        self._renamed: dict[Body, dict[str, str]] = defaultdict(dict)

    def __call__(self, site: Site) -> Lowering | None:
        node = site.node
        if not (narrow := _narrow_types(node)):
            return None
        tables = tables_of(DEFAULT)
        is_wrong = disagreement(node, NARROW)
        has_kernel = node.op in tables.ops and tables.has_kernel(node, CPU)
        is_trusted = has_kernel and not is_wrong and not _DEPENDS_ON_THE_CPU.search(node.op)
        if node.op not in tables.ops or is_trusted:
            return None
        dtype = min(each.name for each in narrow.values())
        if obstacle := _obstacle(node, narrow, tables):
            if not is_wrong:
                return None
            raise NotLowered(
                f"{obstacle}. Without XLA it computes in {dtype}, and can be far off. "
                "Export it in float32, or keep it compiled."
            )
        return Lowering(
            "widened",
            f"computed the {dtype} {node.op} in float32",
            "a CPU's kernel can overflow or lose precision in 16 bits"
            if is_wrong or has_kernel
            else f"the CPU has no {dtype} kernel",
            partial(self._apply, site, narrow, tables),
        )

    def for_release(self, site: Site, tables: Tables) -> Lowering | None:
        """Where an older release has a bfloat16 kernel on some machines only."""
        narrow, release = _narrow_types(site.node), tables.release
        row = disagreement(site.node, NARROW, release)
        if not row or row.what != STUB or _obstacle(site.node, narrow, tables):
            return None
        return Lowering(
            "widened",
            f"computed the bfloat16 {site.node.op} in float32",
            f"TensorFlow Java {release.version} runs it in bfloat16 only with oneDNN",
            partial(self._apply, site, narrow, tables),
        )

    def reconnect(self) -> None:
        """A function refers to an output by its name, which changed with the op."""
        for body, renamed in self._renamed.items():
            body.redirect(renamed)

    def _apply(self, site: Site, narrow: dict[str, attrs.DType], tables: Tables) -> list[Site]:
        """The node ends as an Identity or IdentityN, so its name still feeds and fetches."""
        body, node, splice = site.body, site.node, Splice(site)
        inputs = [
            splice.cast(tensor, narrow[key], _FLOAT32) if key in narrow else tensor
            for tensor, key in zip(splice.inputs, _input_type_attrs(node, tables), strict=True)
        ]
        wide = body.add(f"{node.name}/{node.op}", node.op, *inputs, *node.input[len(inputs) :])
        wide.device = node.device
        copy_attrs(wide, node, without=[PIN])  # the casts keep it from fusing
        attrs.assign(wide.attr, **dict.fromkeys(narrow, _FLOAT32))

        types, wide_types = (list(tables.output_types(each).values()) for each in (node, wide))
        results = body.outputs(wide)
        for i, dtype in enumerate(types):
            if dtype != wide_types[i]:
                results[i] = splice.cast(results[i], _FLOAT32, attrs.DType(dtype))
        before = body.outputs(node)
        hand_on(node, results, types)
        if body.function:
            self._renamed[body].update(zip(before, body.outputs(node), strict=True))
        return []


def _narrow_types(node: NodeDef) -> dict[str, attrs.DType]:
    return {
        key: attrs.DType(dtype_name(value.type))
        for key, value in node.attr.items()
        if value.type and dtype_name(value.type) in _NARROW_TYPES
    }


def _obstacle(node: NodeDef, narrow: dict[str, attrs.DType], tables: Tables) -> str | None:
    definition = tables.ops[node.op]
    arguments = [*definition.input_arg, *definition.output_arg]
    if any(a.is_ref or dtype_name(a.type) in ("resource", "variant") for a in arguments):
        return "it works on a variable or a list, whose type is fixed"
    wide = NodeDef(op=node.op, attr=node.attr)
    attrs.assign(wide.attr, **dict.fromkeys(narrow, _FLOAT32))
    if definition.is_stateful or not tables.has_kernel(wide, CPU):
        return "it has no float32 form that does the same"
    if any(a.type_list_attr and tables.count(node, a) != 1 for a in definition.input_arg):
        return "it takes a list of tensors, each of its own type"
    return None


def _input_type_attrs(node: NodeDef, tables: Tables) -> list[str]:
    """For each input, the attribute that gives its type, if one does."""
    arguments = tables.ops[node.op].input_arg
    return [each.type_attr for each in arguments for _ in range(tables.count(node, each))]
