"""What `--add` does about slow XLA. The answers are checked against XLA's own."""

import shutil

import numpy as np
import pytest

from support.commands import report, run
from support.jvms import observe
from support.models import assert_same, nodes, ops, read, snapshot
from testbed.driving import run_model
from testbed.models import exported
from tfxla import Runtime, TfxlaError, inspect, rewrite, undo
from tfxla.passes.cures.grids import as_grid

NO_JAVA = {"PATH": ""}


pytestmark = pytest.mark.usefixtures("shared_children")


def edited(result, kind):
    return {edit.place.node for edit in result.edits if edit.kind == kind}


def graph_size(folder):
    return (folder / "saved_model.pb").stat().st_size


@pytest.mark.parametrize("name", ["large_constants", "constant_work", "frozen"])
def test_cured_model_compiles_and_keeps_its_answers(java, release, models, name):
    model = models(name)
    rewrite(model.folder, add=True, target=release)
    assert graph_size(model.folder) < 200_000
    assert not rewrite(model.folder, add=True).changed
    reads = [node for node in nodes(read(model.folder)) if node.op == "ReadVariableOp"]
    assert reads
    assert not any("_XlaCompile" in node.attr for node in reads), "each call would copy it"
    for mode in ("AS_SAVED", "OFF"):
        result = java.call(observe, model.folder, model.inputs, mode=mode)
        assert result.used_xla == (mode != "OFF")
        model.check(result.outputs)


@pytest.mark.parametrize("has_assets_folder", [True, False])
def test_undo_takes_the_assets_back(models, has_assets_folder):
    folder = models("constant_work").folder
    if not has_assets_folder:
        shutil.rmtree(folder / "assets")
    before = snapshot(folder)
    rewrite(folder, add=True, cures=["variables"])
    rewrite(folder)
    assert list(folder.glob("assets/tfxla-*"))
    undo(folder)
    assert snapshot(folder) == before


def test_assets_are_never_written_through_a_link(models, tmp_path):
    folder = models("large_constants").folder
    (folder / "assets").symlink_to((folder / "assets").rename(tmp_path / "shared"))
    before = snapshot(tmp_path)
    with pytest.raises(TfxlaError, match="is a link"):
        rewrite(folder, add=True)
    assert snapshot(tmp_path) == before
    assert report("tfxla-rewrite", folder, "--add", "--verify", "-o", tmp_path / "out")["changed"]


def test_only_what_pays_is_computed_ahead(models):
    folder = models("constant_work").folder
    foreseen = {c.place.node for c in inspect(folder).graphs[0].cures if c.cure == "precompute"}
    computed = edited(rewrite(folder, add=True), "precomputed")
    assert computed == foreseen
    assert "normalised" in computed
    left = {node.name for node in nodes(read(folder))}
    assert "summed" not in left
    assert {"much_larger", "noise/RandomUniform"} <= left


def test_what_is_computed_ahead_has_the_value_that_compiled_code_gave(jvms, models):
    model = models("constant_traps")
    result = rewrite(model.folder, add=True, cures=["precompute"])
    assert edited(result, "precomputed") - {"Identity"} == {  # that is a function's result
        *("average", "pool", "nested", "grouped", "before_resize")
    }
    model.check(jvms.cpu().call(observe, model.folder, model.inputs).outputs)


def test_one_value_for_all_indices_is_spread_over_the_slice(java, release, models):
    model = models("scalar_scatters")
    assert edited(rewrite(model.folder, add=True, target=release), "sliced") == {"rows", "strided"}
    result = java.call(observe, model.folder, model.inputs)
    assert result.used_xla
    model.check(result.outputs)


def test_what_gives_a_shape_stays_a_constant(jvms, models):
    model = models("constant_work")
    result = report(
        "tfxla-rewrite", model.folder, "--add", "--skip-cure", "precompute", env=NO_JAVA
    )
    kinds = {edit["kind"] for edit in result["edits"]}
    assert kinds == {"mark_added", "divided", "guarded", "made_variable"}
    model.check(jvms.cpu().call(observe, model.folder, model.inputs).outputs)


def test_java_is_needed_only_to_compute(models, tmp_path):
    env = {**NO_JAVA, "TFXLA_SCRATCH": str(tmp_path)}
    run("tfxla-rewrite", models("large_constants").folder, "--add", env=env)
    shown = run("tfxla-rewrite", models("constant_work").folder, "--add", env=env, status=1).stderr
    assert "--skip-cure precompute" in shown


def test_regular_indices_become_slices_and_no_others(jvms, models):
    model = models("indexing")
    before = exported("indexing").outputs()
    sliced = edited(
        rewrite(model.folder, add=True, cures=["slices"], target="0.4.0", verify=False), "sliced"
    )
    assert sliced == {name for name in before if name.startswith("regular")}
    assert 50 < len(sliced) < len(before) - 40
    indexing = [op for op in ops(model.folder) if "Gather" in op or "Scatter" in op]
    assert len(indexing) == len(before) - len(sliced)

    after = jvms.cpu().call(observe, model.folder, model.inputs).outputs
    for name in before:
        np.testing.assert_array_equal(after[name], before[name], name, strict=True)
    # There LLVM would optimise this one function for half a minute.
    env = {"XLA_FLAGS": "--xla_backend_optimization_level=0"}
    with Runtime("0.4.0").start(300, env) as java:
        ran = java.call(run_model, model.folder, model.inputs)
    assert ran.compiled_parts
    oldest = ran.outputs
    assert_same({name: oldest[name] for name in sliced}, {name: before[name] for name in sliced})


@pytest.mark.parametrize("seed", range(5))
def test_a_grid_picks_exactly_what_its_indices_do(seed):
    random, sizes, found = np.random.default_rng(seed), (4, 3), 0
    values = np.arange(12).reshape(sizes)
    for _ in range(3000):
        rows = random.integers(-1, 5, (random.choice([2, 3, 4]), 2))
        rows = rows[np.lexsort(rows.T[random.permutation(2)])]
        if grid := as_grid(rows, sizes):
            found += 1
            assert rows.min() >= 0
            assert len(np.unique(rows, axis=0)) == len(rows)
            block = values[tuple(slice(r.start, r.stop, r.step) for r in grid.ranges)]
            assert block.transpose(grid.order).ravel().tolist() == values[tuple(rows.T)].tolist()
    assert found > 20
