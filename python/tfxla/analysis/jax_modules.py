"""Looks into the programs that jax2tf leaves in XlaCallModule ops."""

from tfxla.analysis.mlir_bytecode import ops_in
from tfxla.graph import attrs
from tfxla.model.schema import NodeDef
from tfxla.runtimes.tables import Tables

CALL_MODULE = "XlaCallModule"


def why_too_new(node: NodeDef, tables: Tables) -> str | None:
    """A module from a newer JAX runs, as long as it uses only ops that the release has."""
    if node.op != CALL_MODULE or "module" not in node.attr:
        return None
    if not tables.stablehlo_ops:
        return "holds StableHLO, which this release does not read"
    used = {op for op in ops_in(node.attr["module"].s) if op.startswith("vhlo.")}
    if unknown := sorted(used - tables.stablehlo_ops):
        return f"uses StableHLO ops that this release lacks ({', '.join(unknown)})"
    known = tables.release.jax_convention
    if (version := attrs.integer(node, "version")) > known:
        return f"has calling convention {version}, but this release knows up to {known}"
    return None


def texts_of(node: NodeDef, key: str) -> list[str]:
    values = node.attr[key].list.s if key in node.attr else ()
    return [value.decode(errors="replace") for value in values]


def platforms(node: NodeDef) -> list[str]:
    """What the program was built for. Empty where it is not checked, or this is another op."""
    checked = node.op == CALL_MODULE and "platform" not in texts_of(node, "disabled_checks")
    return texts_of(node, "platforms") if checked else []
