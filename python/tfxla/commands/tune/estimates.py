"""How long things take for this model on this machine, and so how long to wait and to time."""

import hashlib
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from tfxla.running.paired_timing import FEWEST_ROUNDS

_PATIENCE_SHARE, _PATIENCE_FACTOR = 1 / 4, 10
_TIMING_SHARE = 1 / 40
_CALLS_TO_TIME, _SHORTEST_TIMING = 60, 4
_LEAST_FREE_SHARE = 0.75
_LOOK_SECONDS = 0.2


@dataclass(frozen=True)
class Estimates:
    """In seconds."""

    budget: float
    cores: int
    start: float
    """The slowest so far."""
    call: float
    compiling: float
    """An estimate, for all shapes."""
    free_shares: tuple[float, ...] = ()
    callers: int = 1

    def with_machine_checked(self) -> "Estimates":
        """Call it while no candidate is working."""
        return replace(self, free_shares=(*self.free_shares, free_share(self.cores)))

    @property
    def free_share(self) -> float:
        return statistics.median(self.free_shares)

    @property
    def is_busy(self) -> bool:
        return self.free_share < _LEAST_FREE_SHARE

    @property
    def patience(self) -> float:
        """A step that takes longer has hung. It does not shrink as the budget runs out."""
        busier = max(self.free_share / self.free_shares[-1], 1)
        measured = _PATIENCE_FACTOR * (self.start + self.compiling) * busier
        return max(measured, _PATIENCE_SHARE * self.budget)

    @property
    def timing(self) -> float:
        """On a busy machine, it takes more rounds to tell a gain from noise."""
        wanted = max(_CALLS_TO_TIME * self.call, _SHORTEST_TIMING) * (2 if self.is_busy else 1)
        fewest = 2 * FEWEST_ROUNDS * self.callers * self.call if self.callers > 1 else 0
        return max(min(wanted, max(_TIMING_SHARE * self.budget, self.start / 2)), fewest)

    @property
    def final_timing(self) -> float:
        return self.timing * (4 if self.is_busy else 2)

    @property
    def per_candidate(self) -> float:
        return self.start + self.timing


def free_share(cores: int) -> float:
    """The share of their time that these cores give to one busy thread each.

    In a container, the load average may be the host's, and says nothing of a quota.
    """
    block = bytes(1 << 22)  # hashing it releases the GIL
    start, used = time.monotonic(), time.process_time()

    def spin(_: int) -> None:
        while time.monotonic() < start + _LOOK_SECONDS:
            hashlib.sha256(block)

    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(spin, range(cores)))
    share = (time.process_time() - used) / (time.monotonic() - start) / cores
    return min(max(share, 0.01), 1)
