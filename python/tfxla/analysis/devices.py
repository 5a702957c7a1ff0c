"""Findings about what fails on which device: with XLA, or for want of it or of a kernel."""

from collections.abc import Iterator

from tfxla.analysis import blockers
from tfxla.analysis.finding import ERROR, WARNING, Evidence, Finding, found
from tfxla.analysis.kernels import compiled_calls, without_kernel
from tfxla.analysis.origins import ExplainedMark
from tfxla.analysis.traps import PYTHON_OPS
from tfxla.graph.index import Site
from tfxla.graph.reach import Reach
from tfxla.runtimes.gpu_builds import gpu_fact
from tfxla.runtimes.tables import GPU, XLA_CPU, XLA_GPU, Tables


def xla_findings(
    marks: list[ExplainedMark],
    reaches: list[Reach],
    tables: Tables,
    xla_only: list[Evidence],
    remedy: str,
) -> list[Finding]:
    """`xla_only` is what a strip cannot replace, and `remedy` is for that."""
    where = "a GPU without XLA"
    if "fails" in gpu_fact(tables.release, "xla"):
        where += f", which is any GPU on TensorFlow Java {tables.release.line}"
    if xla_only:
        message = f"The model cannot be stripped of XLA, so it fails on {where}."
        return found("needs_xla", WARNING, message, remedy, xla_only)
    by_path = {mark.path: mark for mark in marks if mark.compiles}
    lowerable = [it for reach in reaches for it in blockers.strip_blockers(reach, lowering=False)]
    or_off = "" if lowerable else ", or load it with XlaMode.OFF"
    return found(
        "xla_marks",
        WARNING,
        f"The model asks for XLA, so it compiles for each new shape, and fails on {where}.",
        f"Unless that is intended, strip it with tfxla-rewrite{or_off}.",
        [Evidence(m.attribute, m.place, m.path, f"from {m.origin}") for m in by_path.values()]
        + lowerable,
    )


def failing_compilations(reaches: list[Reach], tables: Tables) -> Iterator[Finding]:
    on_cpu, on_gpu = (
        [
            blocker
            for reach in reaches
            for blocker in blockers.compile_blockers(compiled_calls(reach), reach, tables, device)
        ]
        for device in (XLA_CPU, XLA_GPU)
    )
    on_both = set(on_cpu) & set(on_gpu)
    for severity, where, evidence in [
        (ERROR, "", [blocker for blocker in on_cpu if blocker in on_both]),
        (WARNING, " for a CPU", [blocker for blocker in on_cpu if blocker not in on_both]),
        (WARNING, " for a GPU", [blocker for blocker in on_gpu if blocker not in on_both]),
    ]:
        message = f"A function is marked to compile, but XLA cannot compile it{where}."
        remedy = "Strip it with tfxla-rewrite, or load it with XlaMode.OFF."
        yield from found("cannot_compile", severity, message, remedy, evidence)


def kernel_findings(no_cpu: list[Site], tables: Tables) -> Iterator[Finding]:
    no_cpu = [site for site in no_cpu if site.node.op not in PYTHON_OPS]
    nowhere = without_kernel(no_cpu, tables, GPU)
    gpu_only = [
        s for s in no_cpu if tables.has_kernel(s.node, GPU) and not s.node.op.startswith("CudnnRNN")
    ]
    for severity, message, sites in [
        (ERROR, "Some ops have no kernel on any device.", nowhere),
        (WARNING, "Some ops run on a GPU only.", gpu_only),
    ]:
        evidence = [Evidence.at(s, f"has no CPU kernel{blockers.types_of(s)}") for s in sites]
        compiles = not without_kernel(sites, tables, XLA_CPU)
        remedy = f"Export with other ops or types{', or with jit_compile=True' * compiles}."
        yield from found("no_kernel", severity, message, remedy, evidence)
