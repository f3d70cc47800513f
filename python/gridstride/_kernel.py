import numbers
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from gridstride import _native
from gridstride._arguments import Integers, integer, integers, numpy_type, text
from gridstride._devices import DeviceLike, device_id
from gridstride._files import PathLike, path_of
from gridstride._libraries import library_of
from gridstride._reports import Explanation, RunReport

#: One to three extents, x first, or text over the file's constants such as "TILExTILE".
Extents: TypeAlias = Integers | str

# The keywords of `run`, which writes, and of `explain`.
_OPTIONS = {
    True: {"grid", "block", "shared", "device", "guard", "time", "timeout"},
    False: {"grid", "block", "shared", "ignore", "trace", "who", "timeout"},
}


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
    """

    def __init__(
        self,
        path: PathLike,
        name: str | None = None,
        *,
        defines: Mapping[str, object] | None = None,
        include_dirs: Iterable[PathLike] = (),
    ) -> None:
        os.stat(os.fspath(path))  # for the usual class, if it is missing
        self._open(path, None, name, defines, include_dirs)

    @classmethod
    def from_source(
        cls,
        source: str,
        name: str | None = None,
        *,
        file_name: PathLike | None = None,
        defines: Mapping[str, object] | None = None,
        include_dirs: Iterable[PathLike] = (),
    ) -> "Kernel":
        """A kernel written in place, as in a notebook. `file_name` appears in messages, and says where headers are."""
        kernel = cls.__new__(cls)
        kernel._open(file_name or "kernel", text("the source", source), name, defines, include_dirs)
        return kernel

    def _open(
        self,
        path: PathLike,
        source: str | None,
        name: str | None,
        defines: Mapping[str, object] | None,
        include_dirs: Any,
    ) -> None:
        macros = [(text("a macro's name", key), _macro(value)) for key, value in dict(defines or {}).items()]
        is_one = isinstance(include_dirs, str | bytes | os.PathLike)
        folders = [path_of(each) for each in ([include_dirs] if is_one else include_dirs)]
        chosen = "" if name is None else text("the kernel's name", name)
        self._kernel = _native.Kernel.open(path_of(path), source, chosen, macros, folders)
        self._recipe = (os.fsdecode(path), source, name, dict(macros), folders)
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
        **named: Any,
    ) -> RunReport:
        """Launch the kernel once, wait for it, and leave its results in the arrays given.

        It runs in this process. On a real device, a wild pointer can end the interpreter or spoil its CUDA context,
        and an endless loop never returns. `explain`, the simulator and the command `gridstride run` survive both.

        Args:
            grid: The blocks, or work-groups.
            block: The threads in each.
            *arguments, **named: Arrays and numbers, in the kernel's order or by name.
            shared: Bytes of `extern __shared__` memory.
            device: "cuda[:N]", "opencl[:N]" or "sim". "auto" takes the arrays' GPU, or else the first device that
                runs the language, or else the simulator.
            guard: Runs on copies with marked bytes on both sides. Without it, arrays on the device are used in place.
            time: Also times warm runs, each from the same inputs.
            timeout: Seconds after which the simulator stops. Ctrl-C stops it at once.

        Raises:
            KernelFault: The kernel wrote outside an array, failed an assertion or crashed.
        """
        launch = self._launch(grid, block, shared, arguments, named, writes=True)
        facts = self._kernel.run(launch, device_id(device) or "auto", bool(guard), bool(time), _seconds(timeout))
        sys.stdout.write(facts.pop("printed"))
        return RunReport(**facts)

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
        launch = self._launch(grid, block, shared, arguments, named, writes=False)
        silenced = [text("ignore", kind) for kind in ([ignore] if isinstance(ignore, str) else ignore)]
        thread = None
        if trace is not None:
            of_block, in_block = trace
            thread = (
                _triple("trace", integers("trace", of_block), 0),
                _triple("trace", integers("trace", in_block), 0),
            )
        return Explanation(*self._kernel.explain(launch, silenced, _seconds(timeout), thread, text("who", who)))

    def _launch(
        self, grid: Extents, block: Extents, shared: int, arguments: Iterable[Any], named: dict[str, Any], writes: bool
    ) -> _native.Launch:
        given = [("", value) for value in arguments] + list(named.items())
        call = _native.Call(library_of(*(value for _, value in given)), None)
        free = [each for each in self.parameters if each.name not in named][len(given) - len(named) :]
        hidden = [each.name for each in free if each.name in _OPTIONS[writes] and each.kind != "variable"]
        if hidden:
            raise TypeError(f"the kernel's parameter {hidden[0]} has the name of an option, so pass it by position")
        indices = self._kernel.match([name for name, _ in given])
        converted = [
            (name, _argument(call, self.parameters[index], value, writes))
            for (name, value), index in zip(given, indices, strict=True)
        ]
        return _native.Launch(
            call, self._extents("grid", grid), self._extents("block", block), integer("shared", shared), converted
        )

    def _extents(self, what: str, given: Extents) -> tuple[int, ...]:
        return _triple(
            what, tuple(self._kernel.extents(text(what, given))) if isinstance(given, str) else integers(what, given), 1
        )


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
