import contextlib
import itertools
import numbers
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from gridstride import _native
from gridstride._arguments import Integers, integer, integers, numpy_type, text
from gridstride._devices import DeviceLike, device_id
from gridstride._files import PathLike, path_of
from gridstride._libraries import library_of
from gridstride._meaning import warn_of_lost_meaning
from gridstride._reports import Explanation, RunReport, Sweep, SweepRow, WrongResult, run_report

#: One to three extents, x first, or text over the file's constants such as "TILExTILE".
Extents: TypeAlias = Integers | str

#: For each array's name, or call such as "sum(out)": the right values, or an expression over the inputs.
Expectations: TypeAlias = Mapping[str, Any]

# The keywords that hide a kernel's parameter of the same name.
_OPTIONS = {
    "run": {"grid", "block", "shared", "device", "guard", "time", "timeout"},
    "explain": {"grid", "block", "shared", "ignore", "trace", "who", "timeout"},
    "sweep": {"grid", "block", "size", "shared", "device", "timeout", "expect", "rtol", "atol"},
}
_NOT_GIVEN: Any = object()


@dataclass(frozen=True)
class Parameter:
    """One thing that a kernel needs to be given."""

    name: str
    type: str  #: as the file spells it
    kind: Literal["array", "value", "local", "variable"]
    dtype: str | None  #: None where any will do
    read_only: bool


class Kernel:
    """One kernel of a CUDA, OpenCL or PTX file, which may be a whole program: its host code is never compiled.

    Args:
        path: The file.
        name: Such as "tiled<16>". It is not needed when the file has one kernel.
        defines: Macros, which override the file's own.
        include_dirs: Folders to seek headers in.
        arch: What to compile CUDA for, such as "sm_100a". By default, the device's own architecture.
    """

    def __init__(
        self,
        path: PathLike,
        name: str | None = None,
        *,
        defines: Mapping[str, object] | None = None,
        include_dirs: Iterable[PathLike] = (),
        arch: str | None = None,
    ) -> None:
        os.stat(os.fspath(path))  # for the usual class, if it is missing
        self._open(path, None, name, defines, include_dirs, arch)

    @classmethod
    def from_source(
        cls,
        source: str,
        name: str | None = None,
        *,
        file_name: PathLike | None = None,
        defines: Mapping[str, object] | None = None,
        include_dirs: Iterable[PathLike] = (),
        arch: str | None = None,
    ) -> "Kernel":
        """A kernel written in place, as in a notebook. `file_name` appears in messages, and says where headers are."""
        kernel = cls.__new__(cls)
        kernel._open(file_name or "kernel", text("the source", source), name, defines, include_dirs, arch)
        return kernel

    def _open(
        self,
        path: PathLike,
        source: str | None,
        name: str | None,
        defines: Mapping[str, object] | None,
        include_dirs: Any,
        arch: str | None = None,
    ) -> None:
        macros = [(text("a macro's name", key), _macro(value)) for key, value in dict(defines or {}).items()]
        is_one = isinstance(include_dirs, str | bytes | os.PathLike)
        folders = [path_of(each) for each in ([include_dirs] if is_one else include_dirs)]
        chosen = "" if name is None else text("the kernel's name", name)
        target = "" if arch is None else text("arch", arch)
        self._kernel = _native.Kernel.open(path_of(path), source, chosen, macros, folders, target)
        self._recipe = (os.fsdecode(path), source, name, dict(macros), folders, arch)
        self._sources = [os.path.abspath(each) for each in self._kernel.files()[0 if source is None else 1 :]]
        self.name = self._kernel.name
        #: Such as "add(float* x, float amount, int n)".
        self.signature = self._kernel.signature
        self.parameters = [Parameter(*facts) for facts in self._kernel.parameters()]

    def __getstate__(self) -> tuple[Any, ...]:
        """A kernel from a file is read again where it is unpickled."""
        return self._recipe

    def __setstate__(self, recipe: tuple[Any, ...]) -> None:
        self._open(*recipe)

    def __repr__(self) -> str:
        return f"<gridstride.Kernel {self.signature}>"

    def run(
        self,
        grid: Extents,
        block: Extents,
        *arguments: Any,
        shared: int = 0,
        device: DeviceLike = "auto",
        guard: bool = True,
        time: bool = False,
        timeout: float = 30,
        isolated: bool = _NOT_GIVEN,
        expect: Expectations | None = _NOT_GIVEN,
        rtol: float | None = _NOT_GIVEN,
        atol: float | None = _NOT_GIVEN,
        **named: Any,
    ) -> RunReport:
        """Launch the kernel once, wait for it, and leave its results in the arrays given.

        On a real device, unless the run is `isolated`, a wild pointer can end the interpreter or spoil its CUDA
        context, and an endless loop never returns.

        Args:
            grid: The blocks, or work-groups.
            block: The threads in each.
            *arguments, **named: Arrays and numbers, in the kernel's order or by name.
            shared: Bytes of `extern __shared__` memory.
            device: "cuda[:N]", "opencl[:N]" or "sim". "auto" takes the arrays' GPU, or else the first device that
                runs the language, or else the simulator.
            guard: Runs on copies with marked bytes on both sides. Without it, arrays on the device are used in place.
            time: Also times warm runs, each from the same inputs.
            timeout: Seconds after which a simulated or isolated run is stopped. Ctrl-C stops it at once.
            isolated: Launches in a process of its own, so that a crash or an endless loop is only a KernelFault.
            expect: Checks, as {"x": "x + 100"} or {"c": a @ b}. An expression sees the inputs as they were.
            rtol, atol: The error that a check allows. By default, that of rounding.

        Where the kernel has a parameter called `isolated`, `expect`, `rtol` or `atol`, the keyword goes to the kernel.

        Raises:
            KernelFault: The kernel wrote outside an array, failed an assertion or crashed.
            WrongResult: It failed a check.
        """
        own = {each.name for each in self.parameters}
        options: dict[str, Any] = {}
        for name, value in {"isolated": isolated, "expect": expect, "rtol": rtol, "atol": atol}.items():
            if value is not _NOT_GIVEN:
                (named if name in own else options)[name] = value
        call = self._call(arguments, named)
        launch = self._launch(call, "run", grid, block, shared, arguments, named)
        with _running(call, device, timeout, guard=guard, time=time, **options) as running:
            report = run_report(self._kernel.run(launch, running))
        if not report.ok:
            raise WrongResult(report)
        return report

    def sweep(
        self,
        values: Mapping[str, Iterable[Any]],
        /,
        *arguments: Any,
        grid: Extents = "",
        block: Extents = "",
        size: Extents = "",
        shared: int | str = "",
        device: DeviceLike = "auto",
        timeout: float = 30,
        expect: Expectations | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        **named: Any,
    ) -> Sweep:
        """Check and time every combination of `values`, each in an isolated run on copies of the same arguments.

        The arrays are left as they are. A setting that crashes, never ends or cannot launch is one row of the result.

        Args:
            values: Such as {"TILE": [8, 16, 32]}. A name is "block", "grid", "size", "shared", "kernel", a parameter
                or a macro.
            grid, block, shared: As for `run`, or text over the file's constants and the named numbers: "TILExTILE".
            size: In place of `grid`: threads in all, which are rounded up to whole blocks.
        """
        lists = {text("a swept name", name): _values_of(name, each) for name, each in values.items()}
        own = {each.name for each in self.parameters} - _OPTIONS["sweep"] - {"kernel"}
        named = {name: each[0] for name, each in lists.items() if name in own and each} | named
        call = self._call(arguments, named)
        launch = self._launch(call, "sweep", 1, 1, 0, arguments, named)
        formula = [_formula(each) for each in (grid, block, size, shared)]
        axes = [(name, [_formula(value) for value in each]) for name, each in lists.items()]
        with _running(call, device, timeout, isolated=True, expect=expect, rtol=rtol, atol=atol) as running:
            outcomes, best, table = self._kernel.sweep(launch, running, formula, axes)
        rows = [
            SweepRow(dict(zip(lists, setting, strict=True)), facts and run_report(facts), fault, error)
            for setting, (facts, fault, error) in zip(itertools.product(*lists.values()), outcomes, strict=True)
        ]
        return Sweep(rows, None if best is None else rows[best], table)

    def explain(
        self,
        grid: Extents,
        block: Extents,
        *arguments: Any,
        shared: int = 0,
        ignore: str | Iterable[str] = (),
        trace: tuple[Integers, Integers] | None = None,
        who: str = "",
        timeout: float = 30,
        **named: Any,
    ) -> Explanation:
        """Simulate a launch with every check, and count its memory traffic by line. No GPU is needed.

        The arguments are `run`'s. The arrays are left as they are, and a fault is a finding, not an exception.

        Args:
            ignore: Kinds of finding to silence, such as "race" or "race:12" for one line.
            trace: A block and a thread in it, whose accesses are to be listed.
            who: An element whose accesses are to be listed, such as "out[17]".
        """
        launch = self._launch(self._call(arguments, named), "explain", grid, block, shared, arguments, named)
        silenced = [text("ignore", kind) for kind in ([ignore] if isinstance(ignore, str) else ignore)]
        thread = None
        if trace is not None:
            of_block, in_block = trace
            thread = (
                _triple("trace", integers("trace", of_block), 0),
                _triple("trace", integers("trace", in_block), 0),
            )
        found = self._kernel.explain(launch, silenced, _seconds(timeout), thread, text("who", who))
        return Explanation(*found, sources=self._sources)

    @staticmethod
    def _call(arguments: Iterable[Any], named: dict[str, Any]) -> _native.Call:
        return _native.Call(library_of(*arguments, *named.values()), None)

    def _launch(
        self,
        call: _native.Call,
        method: str,
        grid: Extents,
        block: Extents,
        shared: int,
        arguments: Iterable[Any],
        named: dict[str, Any],
    ) -> _native.Launch:
        given = [("", value) for value in arguments] + list(named.items())
        free = [each for each in self.parameters if each.name not in named][len(given) - len(named) :]
        hidden = [each.name for each in free if each.name in _OPTIONS[method] and each.kind != "variable"]
        if hidden:
            raise TypeError(f"the kernel's parameter {hidden[0]} has the name of an option, so pass it by position")
        indices = self._kernel.match([name for name, _ in given])
        converted = [
            (name, _argument(call, self.parameters[index], value, writes=method == "run"))
            for (name, value), index in zip(given, indices, strict=True)
        ]
        return _native.Launch(
            call, self._extents("grid", grid), self._extents("block", block), integer("shared", shared), converted
        )

    def _extents(self, what: str, given: Extents) -> tuple[int, ...]:
        return _triple(
            what, tuple(self._kernel.extents(text(what, given))) if isinstance(given, str) else integers(what, given), 1
        )


@contextlib.contextmanager
def _running(
    call: _native.Call,
    device: DeviceLike,
    timeout: float,
    *,
    guard: bool = True,
    time: bool = False,
    isolated: bool = False,
    expect: Expectations | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Iterator[_native.Running]:
    """The options of a run. What the kernel printed is shown afterwards, even if it faulted."""
    if not isinstance(expect, Mapping | None):
        raise TypeError(f'expect takes a mapping such as {{"x": "x + 1"}}, not {type(expect).__name__}')
    checks = [(text("a check's subject", subject), _expected(call, value)) for subject, value in (expect or {}).items()]
    running = _native.Running(
        device_id(device) or "auto", bool(guard), bool(time), _seconds(timeout), bool(isolated), checks, rtol, atol
    )
    try:
        yield running
    finally:
        sys.stdout.write(running.printed)
    for message in dict.fromkeys(running.warnings):
        warnings.warn(message, stacklevel=4)


def _expected(call: _native.Call, value: Any) -> _native.Array | str:
    if isinstance(value, str):
        return text("an expected value", value)
    return call.take_anywhere("expect", library_of(value).plain(value))


def _values_of(name: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"the values to sweep {name} over must be a list, not {values!r}")
    return list(values)


def _formula(value: object) -> str:
    """Extents may be parted by commas, as a vector's numbers are."""
    return ",".join(map(_macro, value)) if isinstance(value, tuple | list) else _macro(value)


def _macro(value: object) -> str:
    return text("a macro's value", str(int(value) if isinstance(value, bool) else value))


def _triple(what: str, values: tuple[int, ...], filler: int) -> tuple[int, ...]:
    if not 1 <= len(values) <= 3:
        raise ValueError(f"{what} takes one to three numbers, x first, not {len(values)}")
    return values + (filler,) * (3 - len(values))


def _seconds(timeout: float) -> float:
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    return float(timeout)


def _argument(call: _native.Call, parameter: Parameter, value: Any, writes: bool) -> _native.Array | int | float | str:
    warn_of_lost_meaning("the kernel", {parameter.name: value}, counts_masked=not writes or parameter.read_only)
    is_pointer = parameter.kind == "array"
    if value is None and is_pointer:
        return "null"
    if isinstance(value, str | numbers.Number | np.bool_) and is_pointer and parameter.dtype is not None:
        raise TypeError(
            f"{parameter.name} is {parameter.type}, so it takes an array of {parameter.dtype}, not {value!r}"
        )
    if isinstance(value, str):
        return text(parameter.name, value)
    if isinstance(value, int | np.integer | np.bool_):
        return int(value) if -(1 << 63) <= value < 1 << 64 else float(value)
    if isinstance(value, float | np.floating):
        return float(value)
    if is_pointer and writes and not parameter.read_only:
        try:
            return call.take_anywhere(parameter.name, value, writes=True)
        except (TypeError, ValueError) as error:
            error.args = (f"{error}\n  it is {parameter.type}; declare it const if the kernel only reads it",)
            raise
    if isinstance(value, list | tuple) and parameter.dtype is not None and parameter.kind != "value":
        value = np.asarray(value, numpy_type(parameter.dtype))
    return call.take_anywhere(parameter.name, library_of(value).plain(value))
