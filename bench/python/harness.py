"""Times gridstride and its rivals in turn, in one process, and prints rows as gridstride-bench does."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Call = Callable[[], Any]
#: Does a call a few times, and returns the seconds of one.
Clock = Callable[[Call], float]


def host_clock(calls: int, settle: Callable[[], object] = lambda: None) -> Clock:
    """`settle` waits for a GPU, outside the time. Bursts must be too short to fill its driver's queue."""

    def seconds(call: Call) -> float:
        call()
        settle()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        taken = time.perf_counter() - start
        settle()
        return taken / calls

    return seconds


def agree(got: Any, wanted: Any, tolerance: float = 0) -> bool:
    """For arrays of any library. The tolerance is a share of the largest value."""
    if isinstance(wanted, tuple):
        return all(agree(each, its, tolerance) for each, its in zip(got, wanted, strict=True))
    return bool(tuple(got.shape) == tuple(wanted.shape) and abs(got - wanted).max() <= tolerance * abs(wanted).max())


def _time(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


@dataclass
class Bench:
    filters: list[str]
    suite: str = ""
    failures: int = 0
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def wants(self, work: str | None = None) -> bool:
        """A filter is SUITE or SUITE/ROW, and matches any part of a name."""
        split = [each.partition("/") for each in self.filters]
        return not split or any(suite in self.suite and (work is None or row in work) for suite, _, row in split)

    def compare(
        self,
        work: str,
        clock: Clock,
        ours: Call,
        rivals: Mapping[str, Call],
        check: Callable[[Any], bool],
        rounds: int = 5,
    ) -> None:
        if not self.wants(work):
            return
        is_right = check(ours())
        times = [[clock(call) for call in (ours, *rivals.values())] for _ in range(rounds)]
        own, *theirs = (statistics.median(column) for column in zip(*times, strict=True))
        self.report(work, own, dict(zip(rivals, theirs, strict=True)), is_right)

    def report(self, work: str, seconds: float, rivals: Mapping[str, float], is_right: bool, note: str = "") -> None:
        ratios = [f"{its / seconds:.3f} x {name} ({_time(its)})" for name, its in rivals.items()]
        self.failures += not is_right
        cells = [f"{work:<44} {_time(seconds):<10}", *ratios, note, "" if is_right else "WRONG"]
        print(" | ".join(filter(None, cells)), flush=True)
