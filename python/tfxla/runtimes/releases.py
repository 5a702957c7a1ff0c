"""The releases of TensorFlow Java that tfxla knows. A new one is a row here, and generated data."""

import logging
import re
from dataclasses import dataclass
from functools import cache

from tfxla.errors import TfxlaError

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Release:
    version: str
    tensorflow: str
    javacpp: str
    natives: tuple[str, ...] = ()
    """The platforms that natives were published for, as Maven's classifiers name them."""
    jax_convention: int = 0
    """The newest calling convention of XlaCallModule that it knows."""
    stablehlo: str | None = None
    """A version of StableHLO that it reads, with all before it."""
    thunk_switch: bool = False
    """Whether a flag chooses between XLA's thunk runtime for CPUs and the one before it."""

    @property
    def line(self) -> str:
        """Such as `1.1`. Patch releases share their ops and kernels."""
        return self.version.rpartition(".")[0]

    @property
    def is_0x(self) -> bool:
        return self.version.startswith("0.")


_LINUX = ("linux-x86_64", "linux-x86_64-gpu")
_ARM = ("linux-arm64", "macosx-arm64")
_INTEL_MAC, _WINDOWS = "macosx-x86_64", "windows-x86_64"
_0X = (*_LINUX, _INTEL_MAC, _WINDOWS, f"{_WINDOWS}-gpu")

# Oldest first.
RELEASES = (
    Release("0.4.0", "2.7", "1.5.6", _0X),
    Release("0.5.0", "2.10", "1.5.8", _0X),
    Release("1.0.0", "2.16", "1.5.10", (*_LINUX, *_ARM, _INTEL_MAC, _WINDOWS), 9, "0.17.0"),
    Release("1.1.0", "2.18", "1.5.11", (*_LINUX, *_ARM, _WINDOWS), 9, "1.7.3", thunk_switch=True),
    Release("1.2.0", "2.21", "1.5.12", (*_LINUX, *_ARM), 10, "1.13.0"),
)
NEWEST = RELEASES[-1]
"""It knows the most ops, so it says what a graph means."""
DEFAULT_VERSION = "1.1.0"
DEFAULT = next(release for release in RELEASES if release.version == DEFAULT_VERSION)
"""It runs a model unless the user chooses another."""


def find_release(version: str) -> Release | None:
    """For a version that a JVM reports, which may be a snapshot's or one that is not known."""
    return next((it for it in RELEASES if version.startswith(f"{it.line}.")), None)


def release_of(version: str) -> Release:
    """For a version that the user chose. 0.4.2 is treated as 0.4.0, and a later 1.x as the newest.

    A later major version may change anything, and is more often TensorFlow's own, given by mistake.
    """
    if re.fullmatch(r"\d{1,4}\.\d{1,4}\.\d{1,4}", version, re.ASCII):
        if release := find_release(version):
            return release
        (major, minor), (last_major, last_minor) = _numbers(version), _numbers(NEWEST.version)
        if major == last_major and minor > last_minor:
            _warn_of_newer(version)
            return NEWEST
    raise TfxlaError(
        f"tfxla does not know TensorFlow Java {version}.",
        f"Choose one of {', '.join(r.version for r in RELEASES)}, or a patch such as 0.4.2.",
    )


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2]]


@cache  # so that it is said once
def _warn_of_newer(version: str) -> None:
    _log.warning(
        "TensorFlow Java %s is newer than this tfxla, which goes by the ops and kernels of %s. "
        "Check the answers with tfxla verify, or upgrade tfxla.",
        version,
        NEWEST.version,
    )
