"""Python imports this at start-up under `gridstride simulate`. It does nothing until a GPU package is imported."""

import atexit
import functools
import importlib.machinery
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Sequence
from types import FrameType, ModuleType
from typing import Any

GPU_PACKAGES = {"cuda", "numba", "pycuda", "pyopencl"}
STANDARD_LIBRARY = os.path.dirname(os.__file__)


def is_users(path: str) -> bool:
    return not (path.startswith((STANDARD_LIBRARY, "<")) or "-packages/" in path or path == __file__)


@functools.cache
def give_lines() -> object:
    """Lets the simulator ask for the script's line at each call. The cache keeps the callback alive."""
    import ctypes

    def find(answer: Callable[[bytes, int], None]) -> None:
        frame: FrameType | None = sys._getframe()
        while frame is not None and not is_users(frame.f_code.co_filename):
            frame = frame.f_back
        if frame is not None:
            answer(os.fsencode(os.path.abspath(frame.f_code.co_filename)), frame.f_lineno)

    finder = ctypes.CFUNCTYPE(None, ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int))(find)
    session = ctypes.CDLL(os.path.join(os.environ["GRIDSTRIDE_SHIMS"], "libgridstride-session.so"))
    session.gridstride_set_line_finder(finder)
    atexit.register(session.gridstride_set_line_finder, None)
    return finder


def hand_over_ptx(codegen: ModuleType) -> None:
    """Numba would link its PTX into machine code. The stand-in driver takes several files with form feeds between."""

    def get_cubin(library: Any, cc: Any = None) -> Any:
        files = library.get_asm_strs(cc) if hasattr(library, "get_asm_strs") else [library.get_asm_str(cc)]
        ptx = "\f".join(files).encode() + b"\0"
        linked = getattr(codegen.driver, "ObjectCode", None)
        return linked.from_cubin(ptx) if linked else ptx

    codegen.CUDACodeLibrary.get_cubin = get_cubin


def ask_for_lines(compiler: ModuleType) -> None:
    compile_cuda = compiler.compile_cuda
    signature = inspect.signature(compile_cuda)

    @functools.wraps(compile_cuda)
    def with_lines(*args: Any, **kwargs: Any) -> Any:
        call = signature.bind(*args, **kwargs)
        call.arguments["lineinfo"] = not call.arguments.get("debug")
        return compile_cuda(*call.args, **call.kwargs)

    vars(compiler)["compile_cuda"] = with_lines


PATCHES = {"numba.cuda.codegen": hand_over_ptx, "numba.cuda.compiler": ask_for_lines}


class Watcher:
    """A finder that leaves the finding to the others."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> Any:
        if name in GPU_PACKAGES:
            give_lines()
        if name not in PATCHES:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if not isinstance(finder, Watcher))
        spec: Any = next(filter(None, specs), None)
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                PATCHES[name](module)

            spec.loader.exec_module = execute_and_patch
        return spec


def run_hidden_sitecustomize() -> None:
    others = [folder for folder in sys.path if not os.path.exists(os.path.join(folder, "../vendors/gridstride.icd"))]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


sys.meta_path.insert(0, Watcher())
run_hidden_sitecustomize()
