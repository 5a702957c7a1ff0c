"""Turns a gather or scatter at constant, regular indices into slices.

XLA's CPU back end runs a scatter as a loop with one step for each index.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tfxla.analysis.constants import Constants
from tfxla.graph import attrs
from tfxla.graph.index import Graph, Site, data_inputs, node_name
from tfxla.graph.shapes import UNKNOWN, Shape, recorded_shape
from tfxla.graph.splice import BOOL, INT32, Splice
from tfxla.model.schema import TensorProto
from tfxla.passes.cures.computing import compute
from tfxla.passes.cures.cure import CannotEvaluate, Evaluator, Opportunity
from tfxla.passes.cures.window_loops import GATHERS, TYPES
from tfxla.passes.edit import Edit, Outcome

if TYPE_CHECKING:
    from tfxla.passes.cures.grids import Grid

NAME = "slices"
_COMBINED_BY = {
    "TensorScatterUpdate": None,
    "TensorScatterAdd": "AddV2",
    "TensorScatterSub": "Sub",
    "TensorScatterMin": "Minimum",
    "TensorScatterMax": "Maximum",
    "ScatterNd": None,
}
_LONGEST_SCATTERED_AXIS = 1 << 24  # each gets a mask of its length
_FEWEST_INDICES = 2
_FEWEST_TO_COMPUTE = 1000  # fewer are not worth starting Java for


@dataclass(frozen=True)
class _Indexing:
    site: Site
    indices: str
    layout: Shape
    """How the indices are arranged, without the axis that holds one index's parts."""
    shape: Shape
    """Of the tensor that is indexed."""
    axes: range

    @property
    def count(self) -> int:
        return math.prod(self.layout)

    def grid(self, value: TensorProto) -> "Grid | None":
        from tfxla.graph.tensors import to_array  # NumPy is slow to import
        from tfxla.passes.cures.grids import as_grid

        indices = to_array(value)
        if indices is None or indices.size != self.count * len(self.axes):
            return None
        sizes = [self.shape[axis] for axis in self.axes]
        return as_grid(indices.reshape(-1, len(sizes)), sizes)


def find(graph: Graph, region: Sequence[Site]) -> list[Opportunity]:
    found = []
    for indexing, stored in _candidates(Constants(graph), region):
        if stored is None or indexing.grid(stored):
            how = "are regular" if stored else "are computed from constants, and may be regular"
            detail = f"the {indexing.count} indices of this {indexing.site.node.op} {how}"
            found.append(Opportunity(NAME, indexing.site.place, detail))
    return found


def apply(graph: Graph, region: Sequence[Site], evaluate: Evaluator) -> Outcome:
    constants, outcome, chosen = Constants(graph), Outcome(), []
    for indexing, stored in _candidates(constants, region):
        site = indexing.site
        try:
            value = stored or compute(constants, site.body, [indexing.indices], evaluate)[0]
        except CannotEvaluate as error:
            outcome.warnings.append(f"The indices of {site.place} could not be computed: {error}")
            continue
        if grid := indexing.grid(value):
            chosen.append((indexing, grid))
    unused = defaultdict(list)
    for indexing, grid in chosen:
        site, op = indexing.site, indexing.site.node.op
        reason = "its indices are constant and regular, and XLA takes them one by one"
        outcome.edits.append(Edit("sliced", site.place, f"turned {op} into slices", reason))
        _Rewrite(indexing, grid).run()
        unused[site.body].append(indexing.indices)
    for body, indices in unused.items():
        body.drop_unused_behind(indices)
    return outcome


def _candidates(
    constants: Constants, region: Sequence[Site]
) -> Iterator[tuple[_Indexing, TensorProto | None]]:
    """Each with its indices, unless they have to be computed."""
    for site in region:
        is_indexing = site.node.op in GATHERS or site.node.op in _COMBINED_BY
        if is_indexing and (indexing := _indexing(constants, site)):
            const = constants.source(site.body, indexing.indices)
            if indexing.count >= (_FEWEST_INDICES if const else _FEWEST_TO_COMPUTE):
                yield indexing, const.node.attr["value"].tensor if const else None


def _indexing(constants: Constants, site: Site) -> _Indexing | None:
    node, body, inputs = site.node, site.body, data_inputs(site.node)
    indices = inputs[node.op != "ScatterNd"]
    dtype = attrs.dtype(node, "Tparams" if node.op in GATHERS else "T")
    layout = recorded_shape(body, indices)
    shape = recorded_shape(body, node.name if node.op == "ScatterNd" else inputs[0])
    if dtype.name not in TYPES or not layout or not shape or UNKNOWN in layout:
        return None
    table = body.nodes.get(node_name(inputs[0]))
    picks_sizes = node.op in GATHERS and table is not None and table.op == "Shape"  # XLA folds it
    if picks_sizes or not constants.is_computable(body, indices):
        return None
    if node.op in _COMBINED_BY and recorded_shape(body, _updates(site)) is None:
        return None  # they may be one value for all indices, or one for each
    if node.op == "GatherV2":
        axis = constants.integers(body, inputs[2])
        if len(axis) != 1 or attrs.integer(node, "batch_dims"):
            return None
        first = axis[0] % len(shape)
        axes = range(first, first + 1)
    else:
        layout, axes = layout[:-1], range(layout[-1])
    # Without its size, an index cannot be known to be in range.
    longest = 2**31 if node.op in GATHERS else _LONGEST_SCATTERED_AXIS
    known = 0 < axes.stop <= len(shape) and all(0 < shape[axis] < longest for axis in axes)
    return _Indexing(site, indices, layout, shape, axes) if known else None


def _updates(scatter: Site) -> str:
    return data_inputs(scatter.node)[1 if scatter.node.op == "ScatterNd" else 2]


class _Rewrite:
    def __init__(self, indexing: _Indexing, grid: "Grid") -> None:
        self._indexing, self._grid = indexing, grid
        self._op = indexing.site.node.op
        self._splice = Splice(indexing.site, "Tparams" if self._op in GATHERS else "T")
        self._dtype = self._splice.dtype

    def run(self) -> None:
        splice = self._splice
        if self._op != "ScatterNd":
            sizes = splice.op("Shape", splice.inputs[0], T=self._dtype)
        else:
            given = attrs.dtype(self._indexing.site.node, "Tindices")
            sizes = splice.cast(splice.inputs[2], given, INT32)
        splice.finish(self._gather(sizes) if self._op in GATHERS else self._scatter(sizes))

    def _gather(self, sizes: str) -> str:
        picked = self._sliced("StridedSlice", self._splice.inputs[0])
        picked = self._transposed(picked, self._grid.order)
        return self._shaped("Reshape", picked, sizes, self._indexing.layout)

    def _scatter(self, sizes: str) -> str:
        splice, order, ranges = self._splice, self._grid.order, self._grid.ranges
        site = self._indexing.site
        target, updates = splice.inputs[0], _updates(site)
        # XLA takes one value for all indices too.
        shaping = "Reshape" if recorded_shape(site.body, updates) else "BroadcastTo"
        updates = self._shaped(shaping, updates, sizes, [len(ranges[axis]) for axis in order])
        updates = self._transposed(updates, [order.index(axis) for axis in range(len(order))])
        if combine := _COMBINED_BY[self._op]:
            present = self._sliced("StridedSlice", target)
            updates = splice.op(combine, present, updates, T=self._dtype)
        # This op puts a slice back in its place, among zeros.
        result = self._sliced("StridedSliceGrad", sizes, updates)
        shape = self._indexing.shape
        for axis, picked in enumerate(ranges if self._op != "ScatterNd" else ()):
            if len(picked) < shape[axis]:
                inside = [index in picked for index in range(shape[axis])]
                along = [size if each == axis else 1 for each, size in enumerate(shape)]
                mask = splice.constant(inside, *along, dtype=BOOL)
                result = splice.op("SelectV2", mask, result, target, T=self._dtype)
        return result

    def _sliced(self, op: str, first: str, *last: str) -> str:
        skipped = self._indexing.axes.start
        ranges = [range(0)] * skipped + list(self._grid.ranges)
        bounds = zip(*((each.start, each.stop, each.step) for each in ranges), strict=True)
        whole = (1 << skipped) - 1
        return self._splice.op(
            op, first, *bounds, *last, T=self._dtype, Index=INT32, begin_mask=whole, end_mask=whole
        )

    def _transposed(self, tensor: str, order: Sequence[int]) -> str:
        if list(order) == sorted(order):
            return tensor
        whole = [*order, *range(len(order), len(self._indexing.shape))]
        return self._splice.op("Transpose", tensor, whole, T=self._dtype)

    def _shaped(self, op: str, tensor: str, sizes: str, middle: Sequence[int]) -> str:
        """To the indexed tensor's shape, with `middle` in place of the indexed axes."""
        splice, axes = self._splice, self._indexing.axes

        before = splice.slice(sizes, [0], [axes.start])
        after = splice.slice(sizes, [axes.stop], [-1])
        return splice.op(op, tensor, splice.join(before, middle, after), T=self._dtype)
