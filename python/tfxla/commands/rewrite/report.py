"""What `tfxla-rewrite` did."""

from dataclasses import dataclass

from tfxla.commands.verify.report import VerifyReport
from tfxla.passes.edit import Edit


@dataclass(frozen=True)
class RewriteReport:
    """What a rewrite or an undo did. docs/formats.md lists the fields."""

    action: str
    model: str
    output: str | None
    dry_run: bool
    changed: bool
    edits: tuple[Edit, ...] = ()
    restored: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    undo: str | None = None
    target: str | None = None
    oldest_release: str | None = None
    verification: VerifyReport | None = None
