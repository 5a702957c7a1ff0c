"""What is known of each tensor, followed through calls, loops and branches.

A function has one set of facts, which holds for all its callers. Each fact visits each tensor once.
"""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto
from functools import cache

from tfxla.graph.index import Body, Site
from tfxla.graph.nodes import float_in
from tfxla.graph.reach import closure
from tfxla.graph.shapes import UNKNOWN
from tfxla.passes.compile.operations import (
    UNKNOWN_TYPE,
    Operation,
    Tensor,
    argument_types,
    arguments_of,
    results_of,
)
from tfxla.runtimes.facts import fact

(VOUCHED_FOR,) = fact("vouched_for")
HANDLES = ("resource", "variant")
_LEAST_LARGE = 1000


class Fact(Enum):
    VARIES = auto()
    """Its values depend on more than constants and sizes, so XLA lacks them as it compiles."""
    UNSIZED = auto()
    """Its size may depend on such values."""
    ROUNDED = auto()
    """It comes from a heavy op, so its last bits differ between CPUs anyway."""
    LARGE = auto()
    """It comes from a large constant."""
    STEPPED = auto()
    """It feeds a step, such as a floor."""
    COMPARED = auto()
    """It feeds a comparison, or an op that tfxla does not know."""
    LOOPED = auto()
    """Its values or its size feed a loop."""


class Dataflow:
    def __init__(self, roots: Iterable[Site]) -> None:
        self.operations: dict[Body, dict[str, Operation]] = defaultdict(dict)
        self.resizes = cache(self._resizes)
        self._types: dict[Tensor, str] = {}
        self._facts: dict[Fact, set[Tensor]] = {each: set() for each in Fact}
        self._users: dict[Tensor, list[Operation]] = defaultdict(list)
        self._makers: dict[Tensor, Operation] = {}
        # A tensor that is handed into or out of a function is the same on both sides.
        self._handed_to: dict[Tensor, list[Tensor]] = defaultdict(list)
        self._handed_from: dict[Tensor, list[Tensor]] = defaultdict(list)
        roots = list(roots)
        everything = self._read(roots)
        for operation in everything:
            self._connect(operation)
        # What comes from outside is fed, or is an argument.
        for site in roots:
            given = self.of(site).inputs
            self._spread(Fact.VARIES, (it for it in given if it not in self._makers))
        for operation in everything:
            self._start_forwards(operation)
        for operation in everything:
            self._start_backwards(operation)
        looped = (body for it in everything if it.is_loop for body in it.entered)
        self.in_loops = set(closure(looped, self._entered_by))
        taken = (tensor for it in everything if it.is_loop for tensor in it.inputs)
        self._facts[Fact.LOOPED].update(closure(taken, self._sources_of))

    def of(self, site: Site) -> Operation:
        return self.operations[site.body][site.node.name]

    def holds(self, known: Fact, tensor: Tensor) -> bool:
        return tensor in self._facts[known]

    def users_of(self, tensor: Tensor) -> list[Operation]:
        """Less the calls, loops and branches, which only hand it on."""
        return self._users.get(tensor, [])

    def handed_on(self, tensor: Tensor) -> list[Tensor]:
        return self._handed_to.get(tensor, [])

    def handed_from(self, tensor: Tensor) -> list[Tensor]:
        return self._handed_from.get(tensor, [])

    def type_of(self, tensor: Tensor) -> str:
        if tensor not in self._types and (node := tensor.producer) is not None:
            # A fed node is not among the roots.
            self._note_types(Operation(Site(tensor.body, node)))
        return self._types.setdefault(tensor, UNKNOWN_TYPE)

    def may_hold_floats(self, tensor: Tensor) -> bool:
        dtype = self.type_of(tensor)
        return "float" in dtype or "complex" in dtype or dtype == "variant"

    def picks_by_value(self, operation: Operation) -> bool:
        """Whether it is a slice that takes single indices and whole axes, so its size is fixed."""
        if operation.node.op != "StridedSlice" or len(operation.inputs) != 4:
            return False
        shape, of = operation.inputs[1].shape or (), operation.integer
        fixed = of("shrink_axis_mask") | of("ellipsis_mask") | of("new_axis_mask")
        fixed |= of("begin_mask") & of("end_mask")
        is_fixed = len(shape) == 1 and 0 <= shape[0] < 32 and fixed == (1 << shape[0]) - 1
        return is_fixed and set(operation.inputs[3].integers or ()) == {1}

    def free_variables(self, loop: Operation) -> list[int]:
        """The positions of those whose shape may change from one step to the next."""
        before = arguments_of(loop.function("body"))
        changing = (n for n in loop.changing_variables() if self.type_of(before[n]) not in HANDLES)
        return [n for n in changing if not before[n].has_known_shape]

    def _read(self, roots: list[Site]) -> list[Operation]:
        found, seen = list(map(Operation, roots)), set[Body]()
        for body in dict.fromkeys(site.body for site in roots):
            self._types.update(zip(arguments_of(body), argument_types(body), strict=True))
        for operation in found:  # which grows
            self.operations[operation.body][operation.node.name] = operation
            self._note_types(operation)
            for body in (it for it in operation.entered if it not in seen):
                seen.add(body)
                self._types.update(zip(arguments_of(body), argument_types(body), strict=True))
                found += map(Operation, body.sites())
        return [it for by_name in self.operations.values() for it in by_name.values()]

    def _entered_by(self, body: Body) -> list[Body]:
        return [each for it in self.operations[body].values() for each in it.entered]

    def _sources_of(self, tensor: Tensor) -> list[Tensor]:
        maker = self._makers.get(tensor)
        return self._handed_from.get(tensor) or (maker.inputs if maker else [])

    def _note_types(self, operation: Operation) -> None:
        self._types.update(zip(operation.outputs, operation.output_types, strict=True))

    def _connect(self, operation: Operation) -> None:
        self._makers.update(dict.fromkeys(operation.outputs, operation))
        if operation.node.op == "IdentityN":
            self._hand(operation.inputs, operation.outputs)
        elif not operation.entered:
            for tensor in operation.inputs:
                self._users[tensor].append(operation)
        for body in operation.entered:
            self._hand(operation.inputs[operation.is_branch :], arguments_of(body))
            if operation.is_loop:
                self._hand(results_of(operation.function("body")), arguments_of(body))
            else:
                self._hand(results_of(body), operation.outputs)
        if operation.is_loop:
            self._hand(arguments_of(operation.function("body")), operation.outputs)

    def _hand(self, sources: list[Tensor], targets: list[Tensor]) -> None:
        for source, target in zip(sources, targets, strict=False):
            self._handed_to[source].append(target)
            self._handed_from[target].append(source)

    def _start_forwards(self, operation: Operation) -> None:
        outputs = operation.outputs
        # An output that the op's definition does not explain could be anything.
        for strange in (it for it in operation.inputs if self.type_of(it) == UNKNOWN_TYPE):
            self._spread(Fact.UNSIZED, [strange])
        if operation.is_loop:
            self._start_loop(operation)
        elif operation.is_branch:
            self._spread(Fact.VARIES, outputs)
        elif operation.rule is None and not operation.entered:
            self._spread(Fact.VARIES, outputs)
            self._spread(Fact.UNSIZED, self._unsized_outputs(operation))
        elif operation.has("varies") or operation.has("rows"):
            self._spread(Fact.VARIES, outputs)
        if operation.has("counts") or operation.has("rows"):
            self._spread(Fact.UNSIZED, self._unsized_outputs(operation))
        if operation.has("heavy"):
            self._spread(Fact.ROUNDED, outputs)
        if operation.node.op == "Const" and "value" in operation.node.attr:
            value = float_in(operation.node.attr["value"].tensor)
            self._spread(Fact.LARGE, outputs if abs(value or 0) >= _LEAST_LARGE else ())

    def _start_loop(self, loop: Operation) -> None:
        changing = set(loop.changing_variables())
        self._spread(Fact.VARIES, loop.outputs)
        for arguments in map(arguments_of, loop.entered):
            self._spread(Fact.VARIES, (arguments[n] for n in changing))
        # TensorFlow fails to compile a constant that loops hand on, so its users stay out too.
        unchanged = (it for n, it in enumerate(loop.outputs) if n not in changing)
        self._spread(Fact.UNSIZED, (it for it in unchanged if self.type_of(it) not in HANDLES))
        if self.resizes(loop.function("body")):
            self._spread(Fact.UNSIZED, (loop.outputs[n] for n in self.free_variables(loop)))

    def _resizes(self, body: Body) -> bool:
        """Whether some op may give a free axis another size, with no sign of it in the shapes."""

        def may(it: Operation) -> bool:
            if it.entered:
                return any(map(self.resizes, it.entered))
            if it.node.op == "Tile" and set(it.inputs[-1].integers or ()) == {1}:
                return False  # as Keras masks a step
            free = (out for out in it.outputs if not out.has_known_shape)
            shapes = [out.shape for out in free if self.type_of(out) not in HANDLES]
            given = [None, *(each.shape for each in it.inputs)] if shapes else []
            return not it.has("keeps_shape") and any(shape in given for shape in shapes)

        return any(map(may, self.operations[body].values()))

    def _unsized_outputs(self, operation: Operation) -> list[Tensor]:
        rows = ((operation.rule and operation.rule.traits) or {}).get("rows")

        def is_sized(tensor: Tensor, name: str) -> bool:
            dtype, shape = self.type_of(tensor), tensor.shape
            if dtype in HANDLES:  # each is a scalar, but what a list holds may not be
                return dtype == "resource"
            return shape is not None and UNKNOWN not in shape[name == rows :]

        named = zip(operation.outputs, operation.output_names, strict=True)
        return [tensor for tensor, name in named if not is_sized(tensor, name)]

    def _spread(self, known: Fact, tensors: Iterable[Tensor]) -> None:
        pending = [(known, tensor) for tensor in tensors]
        while pending:
            known, tensor = pending.pop()
            if tensor not in self._facts[known]:
                self._facts[known].add(tensor)
                pending += ((known, it) for it in self._handed_to.get(tensor, ()))
                if known is Fact.UNSIZED:
                    pending.append((Fact.VARIES, tensor))
                for user in self._users.get(tensor, ()):
                    pending += self._after(user, known, tensor)

    def _after(self, user: Operation, known: Fact, tensor: Tensor) -> list[tuple[Fact, Tensor]]:
        is_size = known is Fact.VARIES and tensor in user.inputs_with("sizes")
        found = []
        if known is Fact.UNSIZED and self._is_sized_by_another(user):
            found += [(Fact.VARIES, it) for it in user.outputs]
        elif known is Fact.UNSIZED or (is_size and not self.picks_by_value(user)):
            found += [(Fact.UNSIZED, it) for it in self._unsized_outputs(user)]
            found += [(Fact.VARIES, it) for it in user.outputs]
        elif not user.has("reads_size"):
            found += [(known, it) for it in user.outputs]
        return found

    def _is_sized_by_another(self, user: Operation) -> bool:
        """Whether an input of a fixed size decides its shape, as in a product with a mask."""
        deciding = user.inputs_with("shaped_by")
        if not deciding and user.has("rounds") and user.has("keeps_shape") and user.outputs:
            shape = user.outputs[0].shape
            deciding = [it for it in user.inputs if shape is not None and it.shape == shape]
        return not all(self.holds(Fact.UNSIZED, it) for it in deciding)

    def _start_backwards(self, operation: Operation) -> None:
        if operation.is_true(VOUCHED_FOR):
            return
        self._spread_back(Fact.STEPPED, operation.inputs_with("step"))
        if operation.has("compares") or (operation.rule is None and not operation.entered):
            self._spread_back(Fact.COMPARED, operation.inputs)

    def _spread_back(self, known: Fact, tensors: list[Tensor]) -> None:
        pending = list(tensors)
        while pending:
            tensor = pending.pop()
            is_moot = known is Fact.COMPARED and self.holds(Fact.ROUNDED, tensor)
            if is_moot or tensor in self._facts[known] or not self.may_hold_floats(tensor):
                continue
            self._facts[known].add(tensor)
            pending += self._handed_from.get(tensor, ())
            maker = self._makers.get(tensor)
            hands_on = maker is None or maker.entered or maker.node.op == "IdentityN"
            if maker and not (hands_on or maker.has("heavy") or maker.has("reads_size")):
                pending += maker.inputs
