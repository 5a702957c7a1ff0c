"""Replaces each module or older op with a call of ordinary ops."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tfxla.analysis.blockers import entry_points
from tfxla.analysis.finding import Evidence
from tfxla.analysis.jax_modules import CALL_MODULE
from tfxla.errors import TfxlaError
from tfxla.graph import attrs
from tfxla.graph.index import Body, Graph, Place, Site
from tfxla.graph.nodes import set_callee
from tfxla.graph.reach import with_callees
from tfxla.passes.cures import variables
from tfxla.passes.edit import Edit, Outcome
from tfxla.passes.lowering import lower
from tfxla.passes.stablehlo.older_ops import OLDER_OPS
from tfxla.passes.stablehlo.program import Unsupported
from tfxla.passes.stablehlo.reading import INSTALL_JAX, Jaxlib, JaxlibMissing
from tfxla.passes.stablehlo.translating import Translator
from tfxla.passes.stablehlo.values import Function
from tfxla.passes.stablehlo.writing import write

_KEEP_XLA = "Serve the model where XLA works, or export it again without that."


@dataclass
class Translation:
    graph: Graph
    functions: list[tuple[Site, Function]] = field(default_factory=list)
    refusals: list[Evidence] = field(default_factory=list)
    """Of what users can call."""
    remedy: str = _KEEP_XLA

    def require_whole(self) -> None:
        if self.refusals:
            cause = "This model cannot run without XLA, so it was not stripped."
            raise TfxlaError(cause, self.remedy, map(str, self.refusals))

    def apply(self, *, as_variables: bool) -> Outcome:
        """With `as_variables`, large constants move out of the graph."""
        outcome, bodies = Outcome(), dict[int, Body]()
        for site, function in self.functions:
            change = f"replaced the {site.node.op} with ordinary ops"
            outcome.edits.append(Edit("plain_ops", site.place, change, "only XLA runs it"))
            if id(function) not in bodies:
                bodies[id(function)] = write(self.graph, function)
            _call_instead(site, bodies[id(function)])
        made = with_callees(bodies.values())
        outcome.warnings += lower(_sites(made), attributes_only=False).warnings
        callers = dict.fromkeys(site.body for site, _ in self.functions)
        for site in _sites(callers):
            # It says that the module has no gradient, and tf2onnx cannot convert it.
            if site.node.op == "PreventGradient" and "jax2tf" in attrs.text(site.node, "message"):
                site.node.op = "Identity"
                attrs.discard(site.node.attr, "message")
        if as_variables:
            outcome.extend(variables.move_out(self.graph, _sites([*made, *callers])))
        return outcome


def translate(graph: Graph) -> Translation:
    """What Java or Python can call, which leaves out saved gradients. It changes nothing."""
    traced = (
        graph.functions.get(it) for it in sorted(graph.meta.object_graph_def.concrete_functions)
    )
    used = with_callees([graph.main, *filter(None, traced)])
    sites = [
        it for it in _sites(used) if it.node.op in (CALL_MODULE, *OLDER_OPS) and not it.is_call
    ]
    found, reasons = Translation(graph), dict[Place, Unsupported]()
    with Jaxlib() as jaxlib:
        translator = Translator(jaxlib)
        for site in sites:
            try:
                found.functions.append((site, translator.function_for(site)))
            except Unsupported as error:
                reasons[site.place] = error
    for reach in entry_points(graph) if reasons else ():
        for site in reach.sites:
            if reason := reasons.pop(site.place, None):
                found.refusals.append(Evidence.at(site, str(reason), reach))
                found.remedy = INSTALL_JAX if isinstance(reason, JaxlibMissing) else found.remedy
    return found


def _sites(bodies: Iterable[Body]) -> list[Site]:
    return [site for body in bodies for site in body.sites()]


def _call_instead(site: Site, callee: Body) -> None:
    node, before = site.node, site.body.outputs(site.node)
    for key in node.attr.keys() - {"_output_shapes"}:
        del node.attr[key]
    node.op = (
        "StatefulPartitionedCall" if callee.definition.signature.is_stateful else "PartitionedCall"
    )
    set_callee(node, callee.definition)
    if (after := site.body.outputs(node)) != before:
        site.body.redirect(dict(zip(before, after, strict=True)))
