"""Compares the answers of a rewrite's result with the source's, before anything is written."""

from collections.abc import Iterable
from dataclasses import replace

from tfxla.commands.verify.render import differences
from tfxla.commands.verify.report import DoesNotLoad, VerifyReport
from tfxla.commands.verify.settings import Verification
from tfxla.errors import TfxlaError
from tfxla.jvm.runtime import Runtime
from tfxla.model.copying import write_preview
from tfxla.model.folder import Change, ModelFolder
from tfxla.model.scratch import temporary_folder
from tfxla.passes.edit import Edit

# These leave every op that computes a value as it is, so they are not worth starting Java for.
_HARMLESS_EDITS = frozenset(
    {"mark_added", "mark_removed", "kept_apart", "attribute_dropped"}
    | {"control_flow_kept", "control_flow_lowered"}
)
# For each model. Nobody asked for this comparison, so a slow model must not hold them up for long.
_MOST_SECONDS = 180
_STEP_AT_FAULT = "--skip-cure or --no-lower leaves out the step at fault."


def needs_comparing(edits: Iterable[Edit]) -> bool:
    return any(edit.kind not in _HARMLESS_EDITS for edit in edits)


def compare(
    folder: ModelFolder, change: Change | None, settings: Verification, *, unasked: bool = False
) -> VerifyReport:
    from tfxla.commands.verify.command import side_by_side  # slow to import

    with temporary_folder() as scratch:
        preview = write_preview(folder, scratch, change or Change(folder.read_graph(), {}))
        report = side_by_side(replace(folder, notes=()), preview, settings, unasked=unasked)
    return replace(report, other="the result")


def compare_by_default(
    folder: ModelFolder, change: Change, runtime: Runtime, target: str | None, *, accepted: bool
) -> tuple[VerifyReport | None, list[str]]:
    """Raises TfxlaError if the result is wrong. What cannot be told is a warning.

    Gives the report only if it passed.
    """
    tested = replace(runtime, tf_java=target or runtime.tf_java)
    if not tested.is_at_hand():
        return None, [_not_compared(f"{tested} is not on this machine. --verify fetches it.")]
    settings = Verification(tested, timeout=_MOST_SECONDS)
    if target and replace(runtime, classpath=None).is_at_hand():
        settings = replace(settings, runtime=runtime, target=target)
    try:
        report = compare(folder, change, settings, unasked=True)
    except DoesNotLoad as error:
        raise TfxlaError(
            f"The result does not load on {tested}, so nothing was written.",
            f"This is a fault of tfxla, so please report it. {_STEP_AT_FAULT}",
            [error.cause, *error.details],
        ) from error
    except TfxlaError as error:
        hint = " Give --op-library." * ("Op type not registered" in str(error))
        return None, [_not_compared(error.cause + hint)]
    found = list(differences(report))
    if found and accepted:
        return None, [f"The answers differ, as you accepted. {text}" for text in found]
    if found:
        raise TfxlaError(
            "The result answers otherwise than the source, so nothing was written.",
            "If only by rounding, --rtol and --atol set the tolerance. --accept-differences writes "
            f"it all the same, and {_STEP_AT_FAULT}",
            found,
        )
    skipped = [
        f"The answers of {case.signature} were not compared, since {case.problem}"
        for case in report.cases
        if case.status == "skipped"
    ]
    if not report.cases:
        skipped = [_not_compared("The result loads, but it has no signatures. Give --fetch.")]
    return report if report.passed else None, skipped


def _not_compared(why: str) -> str:
    return f"The answers were not compared. {why}"
