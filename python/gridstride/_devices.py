import importlib.util
import os
from dataclasses import dataclass
from typing import TypeAlias

from gridstride import _native
from gridstride._arguments import text


@dataclass(frozen=True)
class Device:
    """A processor and its memory. Pass it, or its `id`, as `device=`."""

    id: str  #: such as "cpu", "cuda:0" or "opencl:1"
    backend: str
    name: str
    version: str
    is_gpu: bool
    compute_units: int
    memory_bytes: int

    def __str__(self) -> str:
        return self.id


#: "cpu", "cuda[:N]", "opencl[:N]" or "auto", or a Device.
DeviceLike: TypeAlias = str | Device


def devices() -> list[Device]:
    """The devices that gridstride can use here, the CPU first. `absent_backends` says why any others are missing."""
    return [Device(**facts) for _, present, _ in _native.backends() for facts in present]


def absent_backends() -> dict[str, str]:
    """For each of "cuda" and "opencl" that has no device here, the cause and the cure."""
    return {backend: why for backend, present, why in _native.backends() if not present}


def device_id(device: object) -> str | None:
    # A torch.device prints as gridstride's own ids do.
    return None if device is None else text("device", str(device))


def _name_nvidia_wheels() -> None:
    """They may lie anywhere on `sys.path`, which the native library knows nothing of."""
    spec = importlib.util.find_spec("nvidia")
    for folder in (spec and spec.submodule_search_locations) or ():
        _native.add_nvidia_folder(os.fsencode(folder))


_name_nvidia_wheels()
