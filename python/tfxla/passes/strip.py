"""Removes every request for XLA, and lowers what only XLA ran."""

from collections import defaultdict
from typing import TYPE_CHECKING

from tfxla.analysis.answers import differing
from tfxla.analysis.blockers import (
    entry_points,
    has_plain_form,
    main_type,
    needs_xla,
    strip_blockers,
    strip_remedy,
    types_of,
)
from tfxla.analysis.kernels import compiled_sites, without_kernel
from tfxla.errors import TfxlaError
from tfxla.graph.index import Graph, Site
from tfxla.graph.marks import CLUSTER, OUR_PREFIXES, UNGUARDED, Mark, find_marks
from tfxla.graph.reach import with_callees
from tfxla.passes.compile.operations import Operation
from tfxla.passes.control_flow import take_apart
from tfxla.passes.edit import Edit, Outcome
from tfxla.passes.fetched_transposes import shield_fetched_transposes
from tfxla.passes.lowering import is_pinned, lower
from tfxla.passes.lowering.empty_results import shape_empty_results
from tfxla.passes.lowering.lookups import read_then_gather
from tfxla.passes.lowering.xla_only import is_translated
from tfxla.runtimes.facts import fact
from tfxla.runtimes.releases import DEFAULT
from tfxla.runtimes.tables import CPU, tables_of

if TYPE_CHECKING:
    from tfxla.passes.stablehlo.replacing import Translation

_REASONS = {
    "function": "Python copies it to every call of the function",
    "object graph": "tf.saved_model.load would compile the function again",
    "config_proto": "it makes Grappler prepare the function for XLA",
}
# By the guard that tfxla would put around the op.
_ODD_INPUTS = {
    **dict.fromkeys(["index", "index_nd"], "an index out of range"),
    **dict.fromkeys(["not_nan", "finite"], "NaN"),
    "nonzero": "a division by zero",
    "in_range": "a value that the integer type cannot hold",
}


def strip(
    graph: Graph, *, lowering: bool, accepted: bool = False, adds_assets: bool = True
) -> Outcome:
    """Refuses to change the answer to an ordinary input, unless that is `accepted`.

    With `adds_assets`, the large constants of a jax2tf module become variables.
    """
    sites = graph.sites()
    _require_plain_forms(graph, sites, lowering)
    outcome, translation = Outcome(), translation_of(graph) if lowering else None
    if translation:
        translation.require_whole()
    marks = find_marks(graph)
    # An earlier --no-lower left pinned what it could not lower.
    pinned = (site for site in sites if is_pinned(site) and CLUSTER not in site.node.attr)
    was_compiled = {site.place: site for site in (*compiled_sites(graph, marks), *pinned)}
    was_compiled |= {
        site.place: site
        for site in sites
        if lowering and has_plain_form(site) and not is_translated(site)
    }
    reached = {s.place: s for reach in entry_points(graph) for s in reach.sites} if marks else {}
    released = [site for place, site in was_compiled.items() if place in reached]
    if otherwise := differing(released):
        if not accepted:
            raise TfxlaError(
                "A strip would change this model's answers, so it was not stripped.",
                "To get TensorFlow's own answers, strip it with tfxla-rewrite "
                "--accept-differences. To keep the present ones, leave it as it is.",
                [f"It was saved to run under XLA, where {otherwise}."],
            )
        outcome.warnings.append(
            f"This changes the model's answers. It was saved to run under XLA, where {otherwise}."
        )
    authors = compiled_sites(graph, [mark for mark in marks if not _is_tfxlas(mark)])
    if odd := _odd_inputs([site for site in authors if site.place in reached]):
        outcome.warnings.append(
            f"On odd inputs, the result answers or fails as TensorFlow does, not as XLA did: {odd}."
        )
    for mark in marks:
        mark.remove()
        reason = _REASONS.get(mark.holder, "it sends this part to XLA")
        change = f"removed {mark.attribute} from the {mark.holder}"
        outcome.edits.append(Edit("mark_removed", mark.place, change, reason))
    outcome.edits += take_apart(was_compiled.values())
    outcome.extend(lower(was_compiled.values(), attributes_only=not lowering))
    if was_compiled and lowering:
        outcome.edits += shape_empty_results(graph, was_compiled, {site.place for site in sites})
    if marks and lowering:
        outcome.edits += read_then_gather(reached.values(), was_compiled)
        outcome.extend(shield_fetched_transposes(graph))
    if translation:
        outcome.extend(
            translation.apply(as_variables=adds_assets and bool(graph.signature_names()))
        )
    registered = graph.meta.graph_def.library.registered_gradients
    gradients = set(
        with_callees(filter(None, (graph.functions.get(it.gradient_func) for it in registered)))
    )
    if left := [it for it in sites if needs_xla(it) and it.body not in gradients]:
        outcome.warnings.append(
            f"{len(left)} op(s) that no signature reaches still need XLA, such as "
            f"{left[0].node.op} at {left[0].place}."
        )
    if lost := without_kernel((s for s in released if not s.is_call), tables_of(DEFAULT), CPU):
        outcome.warnings.append(
            f"{lost[0].node.op} at {lost[0].place} has no CPU kernel{types_of(lost[0])}, so the "
            "result fails on a CPU. tfxla inspect lists all such ops."
        )
    return outcome


def translation_of(graph: Graph) -> "Translation | None":
    """Of its jax2tf modules and older XLA ops, if it has any."""
    if not any(map(is_translated, graph.sites())):
        return None
    from tfxla.passes.stablehlo.replacing import translate  # it needs NumPy, unlike other strips

    return translate(graph)


def _is_tfxlas(mark: Mark) -> bool:
    """Removing such a mark changes no answer, since tfxla compiles only what keeps them."""
    if not mark.functions:  # a node of a TF1 graph
        return mark.attribute in (CLUSTER, UNGUARDED)
    return all(str(body.name).startswith(OUR_PREFIXES) for body in mark.functions)


def _odd_inputs(sites: list[Site]) -> str:
    """Names the inputs on which these ops answer otherwise under XLA, as part of a sentence."""
    ops = defaultdict(set)
    for site in sites:
        if odd := _odd_input(site):
            ops[odd].add(site.node.op)
    return "; ".join(f"{odd} in {', '.join(sorted(names))}" for odd, names in ops.items())


def _odd_input(site: Site) -> str | None:
    if site.node.op in fact("checks"):
        return "a failing check"
    it = Operation(site)
    if it.rule is None or all(it.inputs[n].integers is not None for n in it.rule.tested):
        return None
    odd = _ODD_INPUTS.get(it.rule.test)
    return odd if odd != "NaN" or "float" in (main_type(site) or "") else None


def _require_plain_forms(graph: Graph, sites: list[Site], lowering: bool) -> None:
    """Refuses if a signature needs an op that only XLA runs."""
    if all(lowering and has_plain_form(site) for site in sites if needs_xla(site)):
        return
    blockers = {
        b.place: b
        for reach in entry_points(graph)
        for b in strip_blockers(reach, lowering=lowering)
    }
    if blockers:
        raise TfxlaError(
            "This model cannot run without XLA, so it was not stripped.",
            strip_remedy(blockers.values()),
            map(str, blockers.values()),
        )
