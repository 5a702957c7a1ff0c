"""Python and Java divide the golden cases alike, part for part.

After a change to the rules, `python -m tests.compiling.test_golden_parts` writes the file anew.
"""

from pathlib import Path

import pytest

from testbed.models import exported
from tfxla.graph.index import LOOP_OPS, Graph
from tfxla.graph.reach import Reach
from tfxla.graph.reading import read_model
from tfxla.jvm.driver import java, java_path
from tfxla.model.folder import locate
from tfxla.passes.add import partition_of, signature_choice
from tfxla.runtimes.facts import fact
from tfxla.runtimes.releases import DEFAULT, RELEASES

GOLDEN = Path(__file__).with_name("golden_parts.txt")
MODELS = ("hazards", "lookups_in_a_loop", "halving", "growing", "flat", "upscaling", "control_flow")
LARGER = ("tagger", "tiny_generate", "speech", "marked_everywhere", "stateful", "self_checking")


def described(whole, regions, guarded):
    """Such as `Cast* Mul | Tanh`: the parts, and a star for each op that has a guard."""

    def words(ops):
        found = (op + "*" * guarded(it) for op, it in ops if op not in fact("plumbing"))
        return " ".join(sorted(found))

    return " | ".join([*["whole"] * whole, *sorted(map(words, regions))])


def by_python(name, release):
    graph = Graph(read_model(locate(exported(name).folder)).meta_graphs[0])
    found = {}
    for signature in graph.signature_names():
        partition = partition_of([signature_choice(graph, signature)], [release])
        regions = [region for each in partition.regions.values() for region in each]
        ops = [[(it.node.op, it) for it in region] for region in regions]
        found[signature] = described(len(partition.whole), ops, partition.policy.needs_guard)
    return found


def java_partitions(folder, is_clustered):
    def internal(name):
        return java(f"dev.tfxla.internal.{name}")

    loader = internal("load.BundleLoader")(java_path(folder), java("java.util.List").of("serve"))
    for name, signature in internal("graph.Signatures").callable(loader.meta).items():
        roots = loader.saved.nodesOf(signature)
        yield str(name), internal("policy.Partition")(loader.saved, roots, is_clustered)


def by_java(folder, is_clustered=False):
    found = {}
    for name, partition in java_partitions(folder, is_clustered):
        regions = [region for each in partition.regions.values() for region in each]
        ops = [[(str(it.op()), it) for it in region] for region in regions]
        found[name] = described(len(partition.whole), ops, partition.policy.needsGuard)
    return found


def as_lines(name, found):
    return [f"{name} {signature}: {parts}" for signature, parts in found.items()]


@pytest.mark.parametrize("name", MODELS)
def test_both_halves_give_the_golden_parts(jvms, name):
    golden = [line for line in GOLDEN.read_text().splitlines() if line.startswith(f"{name} ")]
    assert as_lines(name, by_python(name, DEFAULT)) == golden
    assert as_lines(name, jvms.cpu().call(by_java, exported(name).folder)) == golden


@pytest.mark.parametrize(
    ("name", "release"),
    [*((name, DEFAULT) for name in LARGER), *(("hazards", it) for it in RELEASES[1:3])],
)
def test_both_halves_agree_on_other_models_and_releases(jvms, name, release):
    assert jvms.cpu(release.version).call(by_java, exported(name).folder) == by_python(
        name, release
    )


@pytest.mark.parametrize("name", ["hazards", "flat", "upscaling"])
def test_clusters_are_the_same_parts_but_for_loops(jvms, name):
    """TensorFlow clusters no loop whole, so there the ops of its body are marked."""
    golden = [line for line in GOLDEN.read_text().splitlines() if line.startswith(f"{name} ")]
    found = as_lines(name, jvms.cpu().call(by_java, exported(name).folder, True))
    graph = Graph(read_model(locate(exported(name).folder)).meta_graphs[0])
    for signature, wanted, got in zip(graph.signature_names(), golden, found, strict=True):
        assert "While" not in got
        ops = {site.node.op for site in Reach.of_signature(graph, signature).sites}
        assert got == wanted or ops & LOOP_OPS


if __name__ == "__main__":
    lines = (line for name in MODELS for line in as_lines(name, by_python(name, DEFAULT)))
    GOLDEN.write_text("".join(f"{line}\n" for line in lines))
