"""Decides of each node: compile it, compile it with a guard, or keep it out of XLA."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache, partial

from tfxla.analysis.kernels import is_compiled_call
from tfxla.graph.index import Body, Site
from tfxla.graph.marks import UNGUARDED, is_ours
from tfxla.graph.shapes import UNKNOWN, count
from tfxla.model.schema import dtype_constant
from tfxla.passes.compile.dataflow import VOUCHED_FOR, Dataflow, Fact
from tfxla.passes.compile.operations import Operation, Tensor, arguments_of, results_of
from tfxla.runtimes.facts import DIFFERS, NARROW, disagreement, fact, spellings
from tfxla.runtimes.facts.compile_rules import CHECK, GUARD, OUT, Rule, rule_in_context
from tfxla.runtimes.releases import Release

HOLDS_ONE = "it runs an op that stays outside XLA"
_MOST_CHECKED = 1 << 16


@dataclass(frozen=True)
class Verdict:
    why_out: str | None = None
    guard: Rule | None = None
    check: Rule | None = None


class Policy:
    """What the author compiled stays as it is: it gets no guard, and is never divided."""

    def __init__(
        self,
        roots: Iterable[Site],
        releases: Collection[Release],
        can_guard: Callable[[Body], bool],
    ) -> None:
        """Its verdicts hold on all `releases`. An op stays out if it cannot get its guard."""
        self.flow = Dataflow(roots)
        self._releases, self.can_guard = releases, can_guard
        self.has_greedy_clusters = any(it.line in fact("greedy_clusters") for it in releases)
        self.verdict: Callable[[Operation], Verdict] = cache(self._verdict)
        self.holds_kept: Callable[[Body], bool] = self._for_any(self.is_kept_out)
        self.holds_guard: Callable[[Body], bool] = self._for_any(self.needs_guard)
        self.holds_work: Callable[[Body], bool] = self._for_any(self.is_work)
        self._holds_free_sizes: Callable[[Body], bool] = self._for_any(self._has_free_sizes)

    def is_kept_out(self, operation: Operation) -> bool:
        return self.verdict(operation).why_out is not None

    def needs_guard(self, operation: Operation) -> bool:
        """Whether it, or an op that it runs, is compiled with a guard."""
        if is_compiled_call(operation.site) or UNGUARDED in operation.node.attr:
            return False
        return (
            self.verdict(operation).guard is not None
            or (operation.is_loop and bool(self.fitted_variables(operation)))
            or any(map(self.holds_guard, operation.entered))
        )

    def fitted_variables(self, loop: Operation) -> list[int]:
        """The positions of those that a guard holds to their shape."""
        return self.flow.free_variables(loop)

    def is_work(self, operation: Operation) -> bool:
        """Whether it computes on values, and is not compiled already."""
        if operation.node.op in fact("plumbing") or is_compiled_call(operation.site):
            return False
        if operation.entered:
            return any(map(self.holds_work, operation.entered))
        return any(self.flow.holds(Fact.VARIES, it) for it in operation.outputs)

    def _for_any(self, test: Callable[[Operation], bool]) -> Callable[[Body], bool]:
        return cache(lambda body: any(map(test, self.flow.operations[body].values())))

    def _verdict(self, it: Operation) -> Verdict:
        if it.node.op == "Const":
            return Verdict()
        if it.entered:
            return Verdict(self._why_not_whole(it))
        rule = rule_in_context(it.node.op, partial(self._values_of, it))
        if reason := self._why_out(it, rule):
            return Verdict(reason)
        assert rule
        if rule.verdict != GUARD or it.is_true(VOUCHED_FOR) or not self._may_fail(it, rule):
            return Verdict(check=rule if rule.verdict == CHECK else None)
        if self.can_guard(it.body):
            return Verdict(guard=rule)
        return Verdict("XLA answers some of its inputs otherwise")

    def _why_out(self, it: Operation, rule: Rule | None) -> str | None:
        for kind in (DIFFERS, NARROW):
            rows = (disagreement(it.node, kind, release) for release in self._releases)
            if row := next(filter(None, rows), None):
                return f"{'under' if kind == DIFFERS else 'without'} XLA it {row.what}"
        if it.node.op in fact("checks") and (rule is None or rule.verdict == OUT):
            return "XLA would drop the check"
        if not self._has_compiled_types(it):
            return "XLA cannot compile it for its types"
        if rule is None or rule.verdict == OUT:
            return "XLA is not known to give TensorFlow's answer for it"
        sizes = () if rule.test.startswith("picks") else it.inputs_with("sizes")
        if self._any(Fact.VARIES, sizes) or self._any(Fact.UNSIZED, [*it.inputs, *it.outputs]):
            return "a size in it depends on values"
        feeds_step = self._any(Fact.STEPPED, it.outputs) or self._any(Fact.COMPARED, it.outputs)
        if it.has("rounds") and rule.test != "exact" and feeds_step:
            return "a later op makes a difference in its last bit large"
        return None

    def _why_not_whole(self, it: Operation) -> str | None:
        """For a call, a loop or a branch."""
        if is_ours(it.site):
            return "it is compiled already"
        if any(map(self.holds_kept, it.entered)):
            return HOLDS_ONE
        if self._any(Fact.UNSIZED, it.inputs):
            return "a size in it depends on values"
        returns_variable = not it.is_loop and "resource" in it.output_types
        if returns_variable or not self._has_compiled_types(it):
            return "XLA cannot compile it for its types"
        if it.site.is_call:
            return None
        if not self.can_guard(it.body):
            return "no guard can be put around it"
        is_even = self._keeps_its_ranks(it) if it.is_loop else self._has_even_branches(it)
        return None if is_even else "XLA needs all ways through it to have the same shapes"

    def _keeps_its_ranks(self, loop: Operation) -> bool:
        """Equal ranks are enough, since a guard checks that each variable keeps its shape."""
        body = loop.function("body")
        before, after = arguments_of(body), results_of(body)
        pairs = ((before[n].shape, after[n].shape) for n in self.flow.free_variables(loop))
        return all(a is not None and b is not None and len(a) == len(b) for a, b in pairs)

    def _has_even_branches(self, branch: Operation) -> bool:
        # XLA compiles all branches, although the model may have one for each kind of shape.
        if branch.body not in self.flow.in_loops and (
            any(map(self._is_free, branch.inputs))
            or any(map(self._holds_free_sizes, branch.entered))
        ):
            return False
        may_resize = any(map(self.flow.resizes, branch.entered))
        return "variant" not in branch.output_types and all(
            len({it.shape for it in results}) == 1
            and results[0].shape is not None
            and (results[0].has_known_shape or not may_resize)
            for results in zip(*map(results_of, branch.entered), strict=True)
        )

    def _has_free_sizes(self, it: Operation) -> bool:
        return any(map(self._is_free, it.outputs)) or any(map(self._holds_free_sizes, it.entered))

    def _is_free(self, tensor: Tensor) -> bool:
        return self.flow.type_of(tensor) != "resource" and not tensor.has_known_shape

    def _has_compiled_types(self, it: Operation) -> bool:
        # An assertion's other inputs are only its message.
        tensors = it.inputs[:1] if it.node.op == "Assert" else [*it.inputs, *it.outputs]
        return all(_is_compiled_type(self.flow.type_of(tensor)) for tensor in tensors)

    def _may_fail(self, it: Operation, rule: Rule) -> bool:
        """Whether the guard could ever be false."""
        tested = [it.inputs[position] for position in rule.tested]
        if rule.test in ("not_nan", "finite"):
            return any("float" in self.flow.type_of(tensor) for tensor in tested)
        total = count(tested[0].shape)
        values = tested[0].integers if total is not None and total <= _MOST_CHECKED else None
        if values is not None and rule.test == "nonzero":
            return 0 in values
        if values is not None and it.node.op == "GatherV2" and not it.integer("batch_dims"):
            table, axes = it.inputs[0].shape or (), it.inputs[2].integers or ()
            size = next((table[n] for n in axes if -len(table) <= n < len(table)), UNKNOWN)
            return not all(0 <= index < size for index in values)
        return True

    def _any(self, known: Fact, tensors: Iterable[Tensor]) -> bool:
        return any(self.flow.holds(known, tensor) for tensor in tensors)

    def _values_of(self, it: Operation, key: str) -> Collection[str]:
        """What a row's condition may test."""
        if key == "release":
            return [release.line for release in self._releases]
        if key == "place" and it.body in self.flow.in_loops:
            return ["loop"]
        if key == "place":
            return ["before_loop"] * self._any(Fact.LOOPED, it.outputs)
        if key == "slice":
            return ["picks"] * self.flow.picks_by_value(it)
        tensors = {"input0": it.inputs[:1], "input1": it.inputs[1:2], "output": it.outputs[:1]}
        if key in tensors:
            return self._words_for(tensors[key][0]) if tensors[key] else ["absent"]
        return spellings(it.node, key)

    def _words_for(self, tensor: Tensor) -> list[str]:
        shape, producer = tensor.shape, tensor.source.producer
        varies = self.flow.holds(Fact.VARIES, tensor)
        words = {
            producer.op if producer else "argument": True,
            "varies": varies,
            "large": not varies and self.flow.holds(Fact.LARGE, tensor),
            "ranked": shape is not None,
            "rows": shape is not None and UNKNOWN not in shape[1:],
            "known": tensor.has_known_shape,
            "scalar": shape == (),
            "single": shape == (1,),
        }
        return [word for word, holds in words.items() if holds]


@cache
def _is_compiled_type(dtype: str) -> bool:
    if not dtype or " " in dtype:
        return False
    return dtype_constant(dtype) in (*fact("float_types"), *fact("other_compiled_types"))
