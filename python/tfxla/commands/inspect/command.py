"""`tfxla inspect` as a function. It reads a model and never runs it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tfxla.analysis import blockers
from tfxla.analysis.answers import answer_findings
from tfxla.analysis.compatibility import gaps_at, loaded_sites, oldest_release
from tfxla.analysis.defects import naming_defects
from tfxla.analysis.devices import failing_compilations, kernel_findings, xla_findings
from tfxla.analysis.finding import ERROR, Evidence, found
from tfxla.analysis.jax_modules import CALL_MODULE
from tfxla.analysis.kernels import compiled_sites, uncompiled_sites, without_kernel
from tfxla.analysis.origins import explain_marks
from tfxla.analysis.traps import find_traps, unnamed_parts
from tfxla.commands.inspect.report import GraphReport, InspectReport, MissingKernel, SignatureReport
from tfxla.errors import TfxlaError
from tfxla.graph.aliases import aliases
from tfxla.graph.index import Graph, Site
from tfxla.graph.marks import find_marks
from tfxla.graph.reach import Reach
from tfxla.graph.reading import read_model
from tfxla.graph.signatures import declared_specs, tensors_of
from tfxla.model.folder import StrPath, opened
from tfxla.passes import add
from tfxla.passes.cures import opportunities
from tfxla.passes.strip import translation_of
from tfxla.passes.target import retarget
from tfxla.runtimes.facts import custom_ops
from tfxla.runtimes.gpu_builds import needs_libdevice
from tfxla.runtimes.releases import DEFAULT_VERSION, Release, release_of
from tfxla.runtimes.tables import CPU, GPU, Tables, tables_of


def inspect(model: StrPath, *, target: str = DEFAULT_VERSION) -> InspectReport:
    """Reads a SavedModel, and checks it against a TensorFlow Java release. Raises TfxlaError."""
    tables = tables_of(release_of(target))
    with opened(model, exclusive=False, or_bare=True) as folder, naming_defects(folder):
        graphs = [Graph(meta) for meta in read_model(folder).meta_graphs]
        oldest = oldest_release(graphs)
        return InspectReport(
            model=str(folder.location),
            target=target,
            oldest_release=oldest.version if oldest else None,
            warnings=folder.notes,
            graphs=tuple(_inspect_graph(graph, tables, folder.is_bare) for graph in graphs),
        )


def _inspect_graph(graph: Graph, tables: Tables, is_bare: bool) -> GraphReport:
    reaches = blockers.entry_points(graph)
    all_marks = find_marks(graph)
    marks = explain_marks(all_marks, reaches)
    xla_only = [blocker for reach in reaches for blocker in blockers.strip_blockers(reach)]
    remedy = blockers.strip_remedy(xla_only)
    if not xla_only and (translation := translation_of(graph)):
        xla_only, remedy = translation.refusals, translation.remedy
    releases = add.releases_for(graph)
    repeats = aliases(graph)
    signatures = tuple(
        replace(_signature(graph, name, releases), same_as=repeats.get(name))
        for name in graph.signature_names()
    )
    gaps = [g for s in loaded_sites(graph) for g in gaps_at(s, tables) if not g.idle_attribute]
    plain = uncompiled_sites(graph)
    no_cpu, no_gpu = (without_kernel(plain, tables, device) for device in (CPU, GPU))
    cpu_summary, gpu_summary = _summarise(no_cpu), _summarise(no_gpu)
    compiled = compiled_sites(graph, all_marks)
    findings = [
        *xla_findings(marks, reaches, tables, xla_only, remedy),
        *failing_compilations(reaches, tables),
        *kernel_findings(no_cpu, tables),
        *find_traps(graph, reaches, tables),
        *(() if is_bare else unnamed_parts(graph)),
        *answer_findings(reaches, compiled, tables.release),
    ]
    # All that --add would compile.
    names = (it.name for it in signatures if it.compilable or it.compilable_in_parts)
    addable = (Reach.of_signature(graph, name).sites for name in names)
    region = {site.place: site for sites in (compiled, *addable) for site in sites}
    cures = tuple(opportunities(graph, list(region.values())))
    unsupported = [
        Evidence.at(g.site, g.reason)
        for g in gaps
        if g.site.node.op not in (CALL_MODULE, *custom_ops())
    ]
    if unsupported:
        # Last, since trying the cure edits the graph in memory.
        message = f"TensorFlow Java {tables.release.version} does not load the model as it is."
        findings += found("unsupported", ERROR, message, _remedy(graph, tables), unsupported)
    return GraphReport(
        tags=graph.tags,
        tensorflow=graph.meta.meta_info_def.tensorflow_version,
        signatures=signatures,
        marks=tuple(marks),
        unreached_marks=len(all_marks) - len(marks),
        strippable=not xla_only,
        # A jax2tf module is not read before its first call.
        loads=all(gap.site.node.op in {CALL_MODULE} & tables.ops.keys() for gap in gaps)
        and not any(it.kind == "no_kernel" and it.severity == ERROR for it in findings),
        no_cpu_kernel=cpu_summary,
        no_gpu_kernel=gpu_summary,
        cures=cures,
        findings=tuple(sorted(findings, key=lambda finding: finding.severity != ERROR)),
        need_libdevice=_summarise(s for s in plain if needs_libdevice(s.node, tables.release)),
    )


def _signature(graph: Graph, name: str, releases: Sequence[Release]) -> SignatureReport:
    definition = graph.meta.signature_def[name]
    partition = add.partition_of([add.signature_choice(graph, name)], releases)
    reach = Reach.of_signature(graph, name)
    in_the_way = add.what_stays_out(partition, reach)
    has_work = add.has_work_for_xla(partition, reach)
    return SignatureReport(
        name,
        declared_specs(definition.inputs),
        declared_specs(definition.outputs),
        compilable=has_work and not in_the_way,
        compile_blockers=tuple(in_the_way),
        compilable_in_parts=bool(in_the_way) and has_work,
        feeds={key: info.name for key, info in tensors_of(definition.inputs).items()},
        fetches={key: info.name for key, info in tensors_of(definition.outputs).items()},
    )


def _summarise(sites: Iterable[Site]) -> tuple[MissingKernel, ...]:
    counts = Counter((site.node.op, blockers.main_type(site) or "") for site in sites)
    return tuple(MissingKernel(op, dtype or None, n) for (op, dtype), n in sorted(counts.items()))


def _remedy(graph: Graph, tables: Tables) -> str:
    try:
        retarget(graph, tables)
    except TfxlaError:
        return (
            "tfxla-rewrite --target cannot replace all of these. Use a newer release, give a "
            "custom op's library to --op-library or XlaOptions.Builder.opLibrary, or export the "
            "model without them."
        )
    return f"Run tfxla-rewrite --target {tables.release.version}, which replaces them all."
