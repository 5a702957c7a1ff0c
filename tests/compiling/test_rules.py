"""The table of what XLA may compile, held to each release's kernels and to the sweep."""

import pytest

from support.models import editing, nodes
from tfxla import inspect
from tfxla.model.schema import NodeDef, dtype_number
from tfxla.runtimes.facts import EDGE, conditions_hold, disagreements, spellings
from tfxla.runtimes.facts.compile_rules import GUARD, OUT, compile_rules, rule_in_context
from tfxla.runtimes.releases import RELEASES
from tfxla.runtimes.tables import CPU, XLA_CPU, tables_of

TYPES = ("float16", "bfloat16", "float32", "float64", "int32", "int64", "uint8", "bool")
SUMS = {
    *(
        "AddN",
        "AvgPool3D",
        "BatchMatMul",
        "BatchMatMulV2",
        "BatchMatMulV3",
        "MatMul",
        "Mean",
        "Sum",
    ),
    *("DepthwiseConv2dNative", "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"),
}
"""The order of a sum decides its last bits, and whether it overflows. That counts as rounding."""
OF_ROUNDING = ("zeros or extreme values", "very long 16-bit sum")


def rule_for(node, release):
    context = {"release": [release.line], "place": ["loop"], "output": []}
    context |= dict.fromkeys(["input0", "input1"], ("ranked", "rows", "known"))
    return rule_in_context(node.op, lambda key: context.get(key) or spellings(node, key))


def typed(op, dtype, keys=("T", "dtype", "Tparams", "SrcT")):
    node = NodeDef(op=op)
    for key in keys:
        node.attr[key].type = dtype_number(dtype)
    return node


def test_each_op_exists():
    known = {op for release in RELEASES for op in tables_of(release).ops}
    assert {op for op in compile_rules().keys() - known if not op.startswith("_Mkl")} == set()


@pytest.mark.parametrize("release", RELEASES, ids=lambda it: it.version)
def test_xla_has_a_kernel_for_all_that_is_compiled(release):
    tables, missing = tables_of(release), []
    for op in compile_rules().keys() & tables.ops.keys():
        for dtype in TYPES:
            node = typed(op, dtype)
            allowed = (it.allowed_values.list.type for it in tables.ops[op].attr if it.name == "T")
            is_valid = dtype_number(dtype) in (next(allowed, None) or [dtype_number(dtype)])
            rule = rule_for(node, release)
            is_compiled = is_valid and rule and rule.verdict != OUT and tables.has_kernel(node, CPU)
            if is_compiled and not tables.has_kernel(node, XLA_CPU):
                missing.append((op, dtype))
    assert sorted(missing) == []


@pytest.mark.parametrize("release", RELEASES, ids=lambda it: it.version)
def test_no_op_that_differs_on_odd_inputs_is_compiled_without_a_guard(release):
    unguarded = []
    for row in (row for rows in disagreements().values() for row in rows if row.kind == EDGE):
        dtype = next((it for it in TYPES if f"({it}[" in row.example), "float32")
        node = typed(row.op, "float32" if row.op == "Cast" else dtype)
        if "dilated" in row.what:
            node.attr["dilations"].list.i.append(2)
        rule = rule_for(node, release)
        is_rounding = row.op in SUMS and row.what.endswith(OF_ROUNDING)
        is_safe = rule is None or rule.verdict in (OUT, GUARD) or is_rounding
        if row.holds_on(release) and not is_safe:
            unguarded.append((row.op, row.what))
    assert unguarded == []


def test_conditions_may_be_negated_and_name_several_values():
    values = {"T": ["DT_HALF", "float"], "seed": ["absent"]}.__getitem__
    assert conditions_hold("T=float seed!=1|2", values)
    assert not conditions_hold("T=float seed!=0|absent", values)


def test_an_op_that_the_table_does_not_know_stays_out(models):
    folder = models("plain").folder
    assert all(it.compilable for it in inspect(folder).graphs[0].signatures)
    with editing(folder) as model:
        for node in (node for node in nodes(model) if node.op == "Exp"):
            node.op = "BesselI0e"  # which XLA can compile
    (fixed,) = (it for it in inspect(folder).graphs[0].signatures if it.name == "fixed")
    assert [blocker.op for blocker in fixed.compile_blockers if "Bessel" in blocker.op]
    assert not fixed.compilable
