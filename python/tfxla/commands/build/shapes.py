"""Learns a program's shapes from the signature, the user's requests and the source's answers."""

from collections.abc import Sequence
from dataclasses import replace

from tfxla.commands.build.checking import sample_of
from tfxla.commands.build.interface import Interface, has_rows, shape_for
from tfxla.commands.build.source import Source
from tfxla.errors import TfxlaError
from tfxla.graph.shapes import UNKNOWN, Shape
from tfxla.graph.signatures import TensorSpec
from tfxla.jvm.driver import Arrays
from tfxla.samples.generated import remedy_for
from tfxla.samples.intake import Intake


def learn_interface(
    intake: Intake, outputs: Sequence[TensorSpec], samples: Sequence[Arrays], source: Source
) -> tuple[Interface, list[Arrays], list[str]]:
    """Also returns the samples that fit it, and the warnings."""
    interface = Interface([_with_fixed_sizes(it, samples) for it in intake.specs], outputs, ())
    warnings, is_free = [], any(map(has_rows, interface.inputs))
    samples = [call for call in samples if all(it.size for it in call.values())]
    if is_free and (obstacle := source.obstacle_to_rows()):
        is_free = False
        first = samples[0] if samples else sample_of(interface, intake, (), 1)
        interface = replace(
            interface, inputs=[replace(it, shape=first[it.name].shape) for it in interface.inputs]
        )
        samples = [it for it in samples if all(it[k].shape == first[k].shape for k in first)]
        warnings.append(
            f"It takes only the rows that are shown, since {obstacle} may let one row affect "
            "another. For other rows, give --inputs that have them."
        )

    def shapes_given(rows: int) -> dict[str, Shape] | str:
        answer = source.answer(sample_of(interface, intake, samples, rows))
        return (
            answer if isinstance(answer, str) else {k: it.values.shape for k, it in answer.items()}
        )

    if isinstance(shapes := shapes_given(1), str):
        raise TfxlaError("The model does not run.", remedy_for(shapes), [shapes[:600]])
    found = [
        replace(
            it,
            shape=(UNKNOWN, *shapes[it.name][1:])
            if is_free and (it.shape is None or has_rows(it))
            else shapes[it.name],
        )
        for it in outputs
    ]
    takes_none = is_free and shapes_given(0) == {it.name: shape_for(it, 0) for it in found}
    # No code runs for a call without rows, so it could give no other output.
    least = int(not takes_none or not all(map(has_rows, found)))
    return replace(interface, outputs=found, least_rows=least), list(samples), warnings


def _with_fixed_sizes(spec: TensorSpec, samples: Sequence[Arrays]) -> TensorSpec:
    """All but the rows."""
    rows = int(has_rows(spec))
    if spec.shape is not None and UNKNOWN not in spec.shape[rows:]:
        return spec
    seen = {call[spec.name].shape[rows:] for call in samples}
    if len(seen) != 1:
        has = f"{len(seen)} in the requests" if seen else "free sizes"
        raise TfxlaError(
            f"A program has one shape for each input, and {spec} has {has}.",
            "Give --inputs with requests of the one shape that you will call it with.",
        )
    return replace(spec, shape=(UNKNOWN,) * rows + seen.pop())
