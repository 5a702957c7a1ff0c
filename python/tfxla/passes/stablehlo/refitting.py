"""Keeps a module for XLA, but makes it one that a release reads, on any device that it suits."""

import re
from collections.abc import Iterable, Iterator

from tfxla.analysis.compatibility import loaded_sites
from tfxla.analysis.jax_modules import CALL_MODULE, platforms, why_too_new
from tfxla.errors import TfxlaError
from tfxla.graph import attrs
from tfxla.graph.index import Graph, Site
from tfxla.passes.edit import Edit, Outcome
from tfxla.passes.stablehlo.interpreter import RULES
from tfxla.passes.stablehlo.program import Block, Unsupported
from tfxla.passes.stablehlo.reading import INSTALL_JAX, Jaxlib, JaxlibMissing
from tfxla.runtimes.tables import Tables


def refit_modules(graph: Graph, tables: Tables) -> Outcome:
    outcome, release = Outcome(), tables.release
    with Jaxlib() as jaxlib:
        for site in (it for it in loaded_sites(graph) if it.node.op == CALL_MODULE):
            try:
                outcome.edits += _in_older_version(site, tables, jaxlib)
                outcome.extend(_for_any_platform(site, jaxlib))
            except Unsupported as error:
                strip_it = "Leave out --add, which turns the module into ordinary ops."
                raise TfxlaError(
                    f"This model cannot keep XLA on TensorFlow Java {release.version}.",
                    INSTALL_JAX if isinstance(error, JaxlibMissing) else strip_it,
                    [f"The module at {site.place} {error}."],
                ) from None
    return outcome


def _version(text: str) -> list[int]:
    return list(map(int, text.split(".")))


def _in_older_version(site: Site, tables: Tables, jaxlib: Jaxlib) -> list[Edit]:
    node, release = site.node, tables.release
    if release.stablehlo is None:
        raise Unsupported("holds StableHLO, which that release does not read")
    module = node.attr["module"].s
    written_in = re.search(rb"StableHLO_v(\d{1,4}\.\d{1,4}\.\d{1,4})", module[:64])
    is_newer = written_in and _version(written_in[1].decode()) > _version(release.stablehlo)
    if not is_newer and not why_too_new(node, tables):
        return []
    node.attr["module"].s = jaxlib.write(module, release.stablehlo)
    # Convention 10 differs from 9 only in how it spreads a module over several devices.
    if attrs.integer(node, "version") == 10 > release.jax_convention:
        attrs.assign(node.attr, version=release.jax_convention)
        attrs.discard(node.attr, "use_shardy_partitioner")
    if reason := why_too_new(node, tables):
        raise Unsupported(reason)
    change = f"wrote the jax2tf module in StableHLO {release.stablehlo}"
    return [Edit("older_op", site.place, change, f"TensorFlow Java {release.version} reads that")]


def _for_any_platform(site: Site, jaxlib: Jaxlib) -> Outcome:
    built_for = platforms(site.node)
    if not built_for or {"CPU", "CUDA"} <= set(built_for):
        return Outcome()
    try:
        own = sorted(
            set(_custom_calls(jaxlib.read(site.node.attr["module"].s).values())) - RULES.keys()
        )
    except Unsupported as error:
        return Outcome(
            warnings=[f"The module at {site.place} keeps its platform, since it {error}."]
        )
    if own:
        calls = f"since it calls {', '.join(own)}"
        return Outcome(
            warnings=[f"The module at {site.place} stays tied to {built_for[0]}, {calls}."]
        )
    site.node.attr["disabled_checks"].list.s.append(b"platform")
    change = f"let the jax2tf module run beyond {', '.join(built_for)}"
    return Outcome([Edit("platform_freed", site.place, change, "only its label tied it to that")])


def _custom_calls(blocks: Iterable[Block]) -> Iterator[str]:
    for operation in (it for block in blocks for it in block.operations):
        if "call_target_name" in operation.attributes:
            yield operation.name
        yield from _custom_calls(operation.regions)
