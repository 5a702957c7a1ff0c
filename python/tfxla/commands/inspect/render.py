"""The report as lines of text."""

from collections import defaultdict
from collections.abc import Iterator

from tfxla.analysis.finding import ERROR
from tfxla.commands.inspect.report import GraphReport, InspectReport, SignatureReport
from tfxla.commands.text import abridged, counted

_MOST_EVIDENCE, _MOST_LISTED = 3, 12


def render(report: InspectReport, *, verbose: bool = False) -> Iterator[str]:
    yield _verdict(report)
    yield from (f"Warning: {text}" for text in report.warnings)
    for graph in report.graphs:
        if verbose or len(report.graphs) > 1:
            exporter = f", exported by TensorFlow {graph.tensorflow}" if graph.tensorflow else ""
            yield from ("", f"The graph tagged {','.join(graph.tags) or 'nothing'}{exporter}")
        for finding in graph.findings:
            yield from ("", f"{finding.severity.capitalize()} ({finding.kind}): {finding.message}")
            if finding.kind == "xla_marks":
                yield from _marks(graph, verbose)
            else:
                places = [
                    it if verbose else f"{it.op} {it.reason}: {it.place.node or it.place}"
                    for it in finding.evidence
                ]
                yield from abridged(places, _MOST_LISTED if verbose else _MOST_EVIDENCE, "    ")
            yield f"  {finding.remedy}"
        for signature in (it for it in graph.signatures if not it.same_as):
            yield from ("", *_signature(signature, graph, verbose))
        if verbose:
            yield from ("", *_details(graph))


def _verdict(report: InspectReport) -> str:
    errors = sum(finding.severity == ERROR for finding in report.findings)
    release = f"TensorFlow Java {report.target}"
    if errors:
        return f"{counted(errors, 'error')}: {report.model} does not run on {release}."
    if any(graph.no_cpu_kernel for graph in report.graphs):
        return f"{report.model} does not run on a CPU with {release}."
    findings = counted(len(report.findings), "warning") if report.findings else "No findings"
    oldest = f" The oldest release that loads it is {report.oldest_release}."
    return f"{findings} for {report.model} on {release}.{oldest if report.oldest_release else ''}"


def _signature(it: SignatureReport, graph: GraphReport, verbose: bool) -> Iterator[str]:
    names = [it.name, *(other.name for other in graph.signatures if other.same_as == it.name)]
    in_parts = " in parts" if it.compilable_in_parts else ""
    verdict = "can" if it.compilable or in_parts else "cannot"
    yield f"Signature {', also named '.join(names)} ({verdict} be compiled{in_parts})"
    for side, specs, verb, tensors in [
        ("in ", it.inputs, "feed", it.feeds),
        ("out", it.outputs, "fetch", it.fetches),
    ]:
        for spec in specs:
            parts = (t for n, t in tensors.items() if spec.name in (n, n.rpartition(".")[0]))
            yield f"  {side}  {spec}  ({verb} {', '.join(parts)})"
    if verbose:
        opening = "Stays outside XLA" if in_parts else "In the way"
        yield from abridged([f"{opening}: {op}" for op in it.compile_blockers], _MOST_LISTED, "  ")


def _marks(graph: GraphReport, verbose: bool) -> list[str]:
    layers = defaultdict(list)
    for mark in graph.marks:
        layers[f"{mark.layer or mark.path[-1]}: probably from {mark.origin}"].append(mark)
    if not verbose:
        return abridged(list(layers), _MOST_EVIDENCE, "    ")
    lines = []
    for layer, marks in layers.items():
        lines.append(f"    {layer}")
        lines += (f"      {m.attribute} on the {m.holder}: {' > '.join(m.path)}" for m in marks)
    return lines


def _details(graph: GraphReport) -> Iterator[str]:
    yield f"XLA marks: {len(graph.marks)}, and {graph.unreached_marks} that no signature reaches"
    yield f"The model {'can' if graph.strippable else 'cannot'} run without XLA."
    for title, missing in [
        ("No CPU kernel", graph.no_cpu_kernel),
        ("No GPU kernel, so run on the CPU", graph.no_gpu_kernel),
        ("Need CUDA's libdevice on a GPU, even without XLA", graph.need_libdevice),
    ]:
        ops = (f"{m.count} x {m.op}{f' for {m.dtype}' if m.dtype else ''}" for m in missing)
        yield f"{title}: {', '.join(ops) or 'none'}"
    cures = [f"--add would cure {it.cure} at {it.place}: {it.detail}" for it in graph.cures]
    yield from abridged(cures, _MOST_LISTED, "")
