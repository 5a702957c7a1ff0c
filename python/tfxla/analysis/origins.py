"""Explains each XLA mark: the way to it, its layer, and who probably put it there."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tfxla.graph.index import Body, Place, Site
from tfxla.graph.marks import CLUSTER, COMPILE_ID, UNGUARDED, Mark
from tfxla.graph.reach import Reach

_BY_FUNCTION_NAME = {
    "_jit_compiled_convolution_op": "a Keras grouped convolution",
    "_conv_xla": "a Keras grouped or channels-first convolution",
    "xla_reduce_mean": "a Keras float16 mean",
    "signature_wrapper.*|tfxla_part": "tfxla-rewrite --add",
}
_BY_ATTRIBUTE = {
    CLUSTER: "the author's jit_scope, or tfxla-rewrite --add",
    UNGUARDED: "tfxla-rewrite --add",
    COMPILE_ID: "the author's xla.compile",
}


@dataclass(frozen=True)
class ExplainedMark:
    attribute: str
    holder: str
    place: Place
    path: tuple[str, ...]
    layer: str | None
    origin: str
    compiles: bool
    """False for a JIT level in a call's configuration, which only steers Grappler."""


def explain_marks(marks: Sequence[Mark], reaches: Sequence[Reach]) -> list[ExplainedMark]:
    """The marks that these reach."""
    at_place: dict[Place, tuple[Reach, Site]] = {}
    into: dict[Body, tuple[Reach, Site]] = {}
    for reach in reaches:
        for site in reach.sites:
            at_place.setdefault(site.place, (reach, site))
            for callee in site.callees():
                into.setdefault(callee, (reach, site))
    explained = []
    for mark in marks:
        ways = [at_place.get(mark.place)] if mark.site else map(into.get, mark.functions)
        if way := next(filter(None, ways), None):
            path = way[0].path_to(way[1])
            explained.append(
                ExplainedMark(
                    mark.attribute,
                    mark.holder,
                    mark.place,
                    path,
                    _layer(path),
                    _origin(mark),
                    mark.compiles,
                )
            )
    return explained


def _layer(path: tuple[str, ...]) -> str | None:
    """Keras names a node after the layers around it, within each function."""
    scopes = (name.rpartition("/")[0] for name in path[1:])
    return "/".join(filter(None, scopes)) or None


def _origin(mark: Mark) -> str:
    if not mark.compiles:
        return "auto-clustering being on during the export"
    for name, origin in _BY_FUNCTION_NAME.items():
        if any(re.fullmatch(rf"__inference_({name})_\d+", f.name or "") for f in mark.functions):
            return origin
    return _BY_ATTRIBUTE.get(mark.attribute, "the author's jit_compile")
