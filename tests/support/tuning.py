"""Makes the outcome of `tfxla tune` independent of the machine's speed."""

import itertools
from types import SimpleNamespace

from tfxla.commands.tune import baseline, estimates, runner, search
from tfxla.commands.tune.candidates import Candidate
from tfxla.commands.tune.variants import Variant

AMPLE_BUDGET = 9000


def set_clock(monkeypatch, *kinds):
    """Candidates really run, but each of these kinds is timed at half of the one before it.

    Any other takes 1 ms, and a first call 1 s. For those times, an axis gets about two buckets.
    """
    real_burst = runner.RunningCandidate.burst

    def burst(running):
        assert real_burst(running) > 0
        kind = running.candidate.variant.kind
        return 0.001 / 2 ** (kinds.index(kind) + 1 if kind in kinds else 0)

    monkeypatch.setattr(runner.RunningCandidate, "burst", burst)
    monkeypatch.setattr(runner, "_BURST_SECONDS", 0)
    monkeypatch.setattr(runner, "_SMALLER", 0)  # a shared child's size is that of its past
    monkeypatch.setattr(baseline, "time", SimpleNamespace(perf_counter=itertools.count().__next__))
    monkeypatch.setattr(estimates.Estimates, "timing", 0)  # so the fewest rounds
    monkeypatch.setattr(estimates, "free_share", lambda _: 1)


def try_only(monkeypatch, *kinds):
    monkeypatch.setattr(
        search, "first_candidates", lambda _: [Candidate(Variant(k)) for k in kinds]
    )
    monkeypatch.setattr(search, "variations", lambda *_: [])
    monkeypatch.setattr(search.Search, "_by_layer", lambda _: [])


def rig(monkeypatch, *kinds):
    """Only these are tried, and each that answers rightly beats the one before."""
    try_only(monkeypatch, *kinds)
    set_clock(monkeypatch, *kinds)
