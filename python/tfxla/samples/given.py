"""The real requests that a command runs on: the user's files, or else the model's own."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tfxla.errors import TfxlaError
from tfxla.graph.signatures import specs_of
from tfxla.jvm.driver import Arrays
from tfxla.model import limits
from tfxla.model.folder import WARM_UP_FILE, StrPath
from tfxla.samples.files import read_requests
from tfxla.samples.fitting import calls_of, misfit, respelt, unused_names
from tfxla.samples.intake import Intake
from tfxla.samples.requests import Request, RequestFile

_MOST_WARM_UP_CALLS = 8


class Sample(NamedTuple):
    file: str
    inputs: Arrays


@dataclass
class Given:
    samples: dict[Intake, list[Sample]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    is_default: bool = False
    """Whether they are the model's own, which nobody asked for."""
    is_cut_short: bool = False


def given_samples(
    files: Sequence[StrPath], folder: Path, intakes: Collection[Intake], rows_per_call: int
) -> Given:
    """Each file goes to the signatures that it fits. One that fits none raises TfxlaError."""
    given = Given(is_default=not files)
    for path in files:
        _add(given, read_requests(Path(path)), intakes, rows_per_call)
    if not files and (own := folder / WARM_UP_FILE).is_file():
        try:
            _add(given, read_requests(own), intakes, rows_per_call)
        except TfxlaError as error:
            return Given(warnings=[f"The model's warm-up requests were not used. {error.cause}"])
    return given


def _add(given: Given, file: RequestFile, intakes: Collection[Intake], rows_per_call: int) -> None:
    most = _MOST_WARM_UP_CALLS if given.is_default else limits.REQUEST_CALLS
    feedable = [it for it in intakes if it.is_feedable]
    takers = [
        (request, [it for it in feedable if _is_for(request, it) and not misfit(request, it)])
        for request in (respelt(each, feedable) for each in file.requests)
    ]
    # A request for another signature is no fault, unless the user's file has no other.
    is_useless = not given.is_default and not any(fitting for _, fitting in takers)
    for request, fitting in takers:
        if not fitting and (is_useless or any(_is_for(request, it) for it in feedable)):
            raise _fits_none(request, intakes)
    is_cut_short = file.is_cut_short
    for intake in feedable:
        own = [request for request, fitting in takers if intake in fitting]
        made = (call for request in own for call in calls_of(request, intake, rows_per_call))
        calls = list(itertools.islice(made, most))
        is_cut_short |= next(made, None) is not None
        given.samples.setdefault(intake, []).extend(Sample(file.path, call) for call in calls)
        if unused := [name for request in own for name in unused_names(request, intake)]:
            listed = ", ".join(unused[:8]) + ", and others" * (len(unused) > 8)
            given.warnings.append(f"The model does not take {listed}, which {file.path} has.")
    given.is_cut_short |= is_cut_short
    if is_cut_short and not given.is_default:
        given.warnings.append(f"{file.path} is long, so only its start was used.")


def _is_for(request: Request, intake: Intake) -> bool:
    """A request for one signature also suits another that takes the same."""
    if request.signature is None:
        return True
    known = intake.graph.meta.signature_def
    return request.signature in known and specs_of(known[request.signature].inputs) == intake.specs


def _fits_none(request: Request, intakes: Collection[Intake]) -> TfxlaError:
    meant = [it for it in intakes if _is_for(request, it)]
    if request.signature and not meant:
        return TfxlaError(
            f"The request in {request.place} is for the signature {request.signature}.",
            "Choose that with --signature, or name one of these in the request.",
            (it.signature for it in intakes),
        )
    names = ", ".join(name or "values without a name" for name in request.names[:20])
    return TfxlaError(
        f"{request.place} holds {names or 'nothing'}, which fits no signature.",
        "Name its fields after the inputs of one of those, or choose another --signature.",
        dict.fromkeys(f"{it}. The file {misfit(request, it) or 'cannot feed it'}." for it in meant),
    )
