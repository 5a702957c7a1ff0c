"""Strip computes in float32 what TensorFlow's own kernels get wrong in 16 bits."""

import pytest

from scripts.sweep.cases import ordinary_cases
from scripts.sweep.natives import Natives
from scripts.sweep.verdicts import excess
from support.jvms import observe
from support.models import ops
from testbed.models import exported
from tfxla import rewrite
from tfxla.graph.index import Graph
from tfxla.model.schema import MetaGraphDef
from tfxla.passes.lowering import lower
from tfxla.running.comparison import Output, Tolerances, compare
from tfxla.runtimes.facts import NARROW, Disagreement, disagreements
from tfxla.runtimes.releases import DEFAULT
from tfxla.runtimes.tables import tables_of


def wrong_answers(outputs):
    """Those that are further from XLA's than their 16-bit type allows."""

    def is_wrong(name, expected):
        both = (Output(name.partition("_")[0], each) for each in (expected, outputs[name]))
        return compare(name, *both, Tolerances()).problem

    return {
        name for name, each in exported("narrow_sums").outputs().items() if is_wrong(name, each)
    }


@pytest.mark.parametrize("onednn", [False, True], ids=["eigen", "onednn"])
@pytest.mark.every_release  # one of them once killed 1.0.0 alone
def test_stripped_sums_are_xlas(jvms, release, models, onednn):
    model = models("narrow_sums")
    assert not rewrite(model.folder, target=release).warnings
    run = jvms.cpu(release, onednn=onednn).call(observe, model.folder, model.inputs)
    assert not run.used_xla
    assert not wrong_answers(run.outputs)
    assert not rewrite(model.folder).changed


def test_without_lowering_there_is_a_warning_and_a_second_run_widens(jvms, models):
    model = models("narrow_sums")
    warnings = rewrite(model.folder, lower=False).warnings
    assert any("AvgPool" in each and "16 bits" in each for each in warnings)
    before = ops(model.folder).count("Cast")
    rewrite(model.folder)
    assert ops(model.folder).count("Cast") > before
    assert not wrong_answers(jvms.cpu().call(observe, model.folder, model.inputs).outputs)


def lower_in_place(program):
    meta = MetaGraphDef(graph_def=program.graph_def)
    outcome = lower(Graph(meta).functions["swept"].sites(), attributes_only=False)
    program.graph_def.library.CopyFrom(meta.graph_def.library)
    return outcome


@pytest.mark.parametrize("op", ["Prod", "CumulativeLogsumexp", "BiasAddGrad", "AvgPoolGrad"])
def test_the_tables_example_is_wrong_until_it_is_widened(jvms, op):
    release = DEFAULT
    row = next(r for r in disagreements()[op] if r.kind == NARROW and r.holds_on(release))
    first, _ = ordinary_cases(op, tables_of(release))
    program = next(case.program for case in first if str(case) == row.example)
    natives = Natives(release, process=jvms.cpu(release.version))
    expected = natives.run(program, compiled=True)
    assert excess(expected, natives.run(program, compiled=False)).max() > 1

    assert "widened" in {edit.kind for edit in lower_in_place(program).edits}
    assert excess(expected, natives.run(program, compiled=False)).max() <= 1


def test_what_writes_to_a_variable_is_a_warning(monkeypatch):
    op = "ResourceScatterAdd"
    row = Disagreement(op, NARROW, "dtype=DT_HALF", DEFAULT.line, "adds up in 16 bits", "")
    monkeypatch.setitem(disagreements(), op, [row])
    first, _ = ordinary_cases(op, tables_of(DEFAULT))
    outcome = lower_in_place(next(case.program for case in first if case.dtype == "float16"))
    assert not outcome.edits
    assert "works on a variable" in outcome.warnings[0]
