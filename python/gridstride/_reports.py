"""What running or explaining a kernel found."""

import html
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from gridstride import _native
from gridstride._errors import KernelFault


@dataclass(frozen=True)
class WrongElement:
    index: tuple[int, ...]
    got: float
    expected: float


@dataclass(frozen=True)
class CheckResult:
    """How one array compared with what was expected of it."""

    subject: str  #: the array's name, or a call such as "sum(out)"
    elements: int
    wrong: int
    first: WrongElement | None
    worst: WrongElement | None  #: the one that is furthest off
    rtol: float  #: as it was applied
    atol: float
    message: str


@dataclass(frozen=True)
class RunReport:
    """Where a kernel ran, and what it took. A figure is 0 where the driver does not tell."""

    device: str  #: "cuda:0", "opencl:0" or "sim"
    device_name: str
    seconds: float | None  #: the median of warm runs, with `time=True` on a real device
    compile_seconds: float
    registers: int  #: a thread
    shared_bytes: int  #: a block
    local_bytes: int  #: a thread: arrays and spills that are not in registers
    occupancy: float
    warnings: str  #: the compiler's
    checks: tuple[CheckResult, ...] = ()  #: one for each entry of `expect`

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
        return not any(check.wrong for check in self.checks)


def run_report(facts: dict[str, Any]) -> RunReport:
    checks = tuple(
        CheckResult(subject, elements, wrong, first and WrongElement(*first), worst and WrongElement(*worst), *rest)
        for subject, elements, wrong, first, worst, *rest in facts.pop("checks")
    )
    return RunReport(**facts, checks=checks)


class WrongResult(AssertionError):
    """A kernel ran to its end and failed a check. `report.checks` has the elements."""

    __module__ = "gridstride"

    def __init__(self, report: RunReport) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return "\n".join(check.message for check in self.report.checks if check.wrong)


@dataclass(frozen=True)
class SweepRow:
    """One setting of a sweep. It has exactly one of `report`, `fault` and `error`."""

    setting: dict[str, Any]
    report: RunReport | None
    fault: KernelFault | None  #: the kernel ran and did something wrong
    error: Exception | None  #: it could not be launched


@dataclass(frozen=True)
class Sweep:
    """Every combination of a sweep's values. It prints as a table."""

    rows: list[SweepRow]
    best: SweepRow | None  #: the fastest that passed its checks; None on the simulator, which has no clock
    table: str

    def __repr__(self) -> str:
        return self.table.rstrip("\n")


@dataclass(frozen=True)
class Finding:
    """One fault or slow spot. Its repeats are folded into it, and the element and threads are those of the first."""

    kind: str  #: such as "out-of-bounds", "race" or "uncoalesced"
    severity: str  #: "error" or "warning"
    line: int
    message: str
    detail: str
    advice: str
    other_line: int | None = None
    array: str | None = None
    element: int | None = None
    thread: dict[str, list[int]] | None = None
    other_thread: dict[str, list[int]] | None = None
    threads: int = 0
    more_lines: list[int] | None = None  #: further lines that race on the array


class Explanation:
    """What the simulator found in one launch. It prints as a compiler would, and shows as a page in a notebook."""

    def __init__(
        self, data: str, text: str, page: str, warnings: str, has_faults: bool = False, sources: Sequence[bytes] = ()
    ) -> None:
        self._sources = sources
        self.text = text
        #: One page that needs no other file.
        self.html = page
        #: The compiler's.
        self.warnings = warnings
        #: Whether there is an error, or a warning that is not about speed, as under `explain --strict`.
        self.has_faults = has_faults
        #: All of the report, as `gridstride explain --json` gives it.
        self.data: dict[str, Any] = json.loads(data)
        known = [field.name for field in fields(Finding)]
        #: Errors first, then by line.
        self.findings = [Finding(**{key: each[key] for key in known if key in each}) for each in self.data["findings"]]
        #: Requests, sectors, bank conflicts and branches, as Nsight Compute defines them.
        self.counters: dict[str, int] = self.data["counters"]
        #: The same counters for each line of the source.
        self.lines: list[dict[str, Any]] = self.data["lines"]
        #: What was not checked, such as the file's host code.
        self.notes: list[str] = self.data["notes"]

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    def save_html(self, path: str | Path) -> None:
        for source in self._sources:
            _native.check_distinct(os.fsencode(path), source, "the kernel's source")
        Path(path).write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return self.text.rstrip("\n")

    def _repr_html_(self) -> str:
        # In a frame of its own, the page's style and script cannot reach the notebook. Its links to lines would
        # lead to the notebook's address, were it not for the base.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe title="gridstride explain" sandbox="allow-scripts" srcdoc="{html.escape(page)}" '
            'style="width: 100%; height: 36em; border: 1px solid #8884; resize: vertical"></iframe>'
        )
