"""The Python tool and the Java library draw the same conclusions from the same models."""

import numpy as np
import pytest

from support.models import editing, nodes, read
from tfxla.analysis.blockers import needs_xla
from tfxla.analysis.kernels import compiled_sites
from tfxla.analysis.state import changes_state, is_random
from tfxla.graph.index import Graph
from tfxla.graph.reach import Reach
from tfxla.jvm.driver import java, java_path, tensors
from tfxla.model.schema import NodeDef
from tfxla.running.comparison import Output, Tolerances, compare
from tfxla.runtimes.facts import DIFFERS, NARROW, disagreement, fact
from tfxla.runtimes.releases import DEFAULT, NEWEST, RELEASES
from tfxla.runtimes.tables import CPU, tables_of

MODELS = (
    *("kinds_of_state", "stateful", "resaved", "plain", "control_flow", "flat", "self_checking"),
    *("marked_everywhere", "jit_scope", "xla_compile", "xla_only", "jax_module", "speech"),
    *("upscaling", "upscaling_marked", "growing_list", "noise_from_seed", "half_pool", "half_mean"),
)


def internal(name):
    return java(f"dev.tfxla.internal.{name}")


def by_java(folder):
    loader = internal("load.BundleLoader")(java_path(folder), java("java.util.List").of("serve"))
    index, marks, table = loader.saved, internal("graph.Marks"), internal("graph.Disagreements")
    found = {}
    for name, signature in internal("graph.Signatures").callable(loader.meta).items():
        sites = index.sitesOf(signature)
        effects = internal("graph.SideEffects")(index, sites)
        found[name] = {
            "changes state": effects.changesState.isPresent(),
            "random": bool(effects.isRandom),
            "needs XLA": any(marks.needsXla(index, site.node) for site in sites),
            "uses XLA": bool(marks.usesXla(index, signature)),
            DIFFERS: len(table.DIFFERS.among(sites)),
            NARROW: len(table.NARROW.among(sites)),
        }
    return found


def by_python(folder):
    graph = Graph(read(folder).meta_graphs[0])
    compiled = {site.place for site in compiled_sites(graph)}
    found = {}
    for name in graph.signature_names():
        sites = Reach.of_signature(graph, name).sites
        found[name] = {
            "changes state": bool(changes_state(graph, name)),
            "random": bool(is_random(graph, name)),
            "needs XLA": any(map(needs_xla, sites)),
            "uses XLA": any(site.place in compiled or needs_xla(site) for site in sites),
            **{
                kind: sum(bool(disagreement(site.node, kind, DEFAULT)) for site in sites)
                for kind in (DIFFERS, NARROW)
            },
        }
    return found


@pytest.mark.parametrize("name", MODELS)
def test_both_halves_agree(jvms, models, name):
    folder = models(name).folder
    assert jvms.cpu().call(by_java, folder) == by_python(folder)


def test_what_changes_state(jvms, models):
    found = by_python(models("kinds_of_state").folder)
    changing = {name for name in found if found[name]["changes state"]}
    assert changing == {"counts", "generates", "iterates", "seeded"}
    assert found["unseeded"]["random"]

    folder = models("plain").folder
    with editing(folder) as model:
        for node in (node for node in nodes(model) if node.op == "Exp"):
            node.op = "SomeCustomOp"
    found = by_python(folder)
    assert [name for name in found if found[name]["changes state"]] == ["fixed"]
    assert jvms.cpu().call(by_java, folder) == found


def same_to_java(expected, actual):
    tolerance = internal("graph.Tolerance")(java("java.util.List").of(), False, 0)
    with tensors({"expected": expected, "actual": actual}) as both:
        views = (internal("tensor.TensorView").of(both[name]) for name in ("expected", "actual"))
        return not tolerance.excess("y", *views).isPresent()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("share", "same"), [(0.5, True), (2, False)])
def test_both_halves_have_one_tolerance(jvms, dtype, share, same):
    expected = np.array([1, 2, 0, 8], dtype)
    actual = expected + np.array([0, 0, 2 * share * Tolerances().of(dtype)[0], 0], dtype)
    comparison = compare("y", Output(dtype, expected), Output(dtype, actual), Tolerances())
    assert (comparison.problem is None) == jvms.cpu().call(same_to_java, expected, actual) == same


def test_listed_ops_are_real_and_those_without_a_cpu_kernel_have_none():
    known = {op for release in RELEASES for op in tables_of(release).ops}
    lists = ("reads_state", "runs_functions", "leaves_no_state", "checks", "random", "plumbing")
    assert not {op for name in (*lists, "fused_with_bias") for op in fact(name)} - known
    tables = tables_of(NEWEST)
    assert not any(tables.has_kernel(NodeDef(op=op), CPU) for op in fact("no_cpu_kernel"))
