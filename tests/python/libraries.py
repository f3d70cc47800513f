"""One way to make, read and inspect the arrays of each library."""

import os

import numpy as np
import pytest

import gridstride as gs


def needs(backend, why_absent):
    """Skips the test, unless GRIDSTRIDE_TEST_DEVICES says that the back end must be here."""
    demanded = os.environ.get("GRIDSTRIDE_TEST_DEVICES", "")
    if why_absent and backend in demanded.split(","):
        pytest.fail(f"{backend} is required, but: {why_absent}")
    if why_absent or (demanded and backend not in demanded.split(",")):
        pytest.skip(f"no {backend}: {why_absent or 'GRIDSTRIDE_TEST_DEVICES leaves it out'}")


def needs_cuda():
    needs("cuda", gs.absent_backends().get("cuda"))


class NumPy:
    is_gpu = False
    is_mutable = True
    has_64_bits = True

    def make(self, values):
        return np.array(values)

    def read(self, array):
        assert type(array) is np.ndarray or isinstance(array, np.generic)
        return np.asarray(array)

    def address(self, array):
        return array.ctypes.data


class Torch(NumPy):
    def __init__(self, device):
        self.is_gpu = device == "cuda"
        if self.is_gpu:
            needs_cuda()
        self.torch = pytest.importorskip("torch")
        self.device = device

    def make(self, values):
        return self.torch.from_numpy(np.array(values)).to(self.device)

    def read(self, array):
        assert type(array) is self.torch.Tensor
        assert array.device.type == self.device
        return array.cpu().numpy()

    def address(self, array):
        return array.data_ptr()

    def new_stream(self):
        return self.torch.cuda.stream(self.torch.cuda.Stream())

    def stall(self):
        """Keeps the current stream busy for about a third of a second. Returns a test of whether it still is."""
        self.torch.cuda._sleep(600_000_000)
        end = self.torch.cuda.current_stream().record_event()
        return lambda: not end.query()

    def synchronize(self):
        self.torch.cuda.synchronize()


class CuPy(NumPy):
    is_gpu = True

    def __init__(self):
        needs_cuda()
        self.cupy = pytest.importorskip("cupy")
        spin = 'extern "C" __global__ void spin() { for (auto end = clock64() + 600000000; clock64() < end;) {} }'
        self._spin = self.cupy.RawKernel(spin, "spin")

    def make(self, values):
        return self.cupy.array(np.array(values))

    def read(self, array):
        assert type(array) is self.cupy.ndarray
        return array.get()

    def address(self, array):
        return array.data.ptr

    def new_stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)

    def stall(self):
        self._spin((1,), (1,), ())
        end = self.cupy.cuda.get_current_stream().record()
        return lambda: not end.done

    def synchronize(self):
        self.cupy.cuda.Device().synchronize()


class Jax(NumPy):
    is_mutable = False
    has_64_bits = False

    def __init__(self, backend):
        self.is_gpu = backend == "cuda"
        if self.is_gpu:
            needs_cuda()
        self.jax = pytest.importorskip("jax")
        self.device = self.jax.devices(backend)[0]

    def make(self, values):
        return self.jax.device_put(np.array(values), self.device)

    def read(self, array):
        assert isinstance(array, self.jax.Array)
        assert array.devices() == {self.device}
        return np.asarray(array)

    def address(self, array):
        return array.unsafe_buffer_pointer()


class Foreign:
    """A library that gridstride has never heard of, from before DLPack 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


KINDS = {
    "numpy": NumPy,
    "torch-cpu": lambda: Torch("cpu"),
    "jax-cpu": lambda: Jax("cpu"),
    "torch-cuda": lambda: Torch("cuda"),
    "cupy-cuda": CuPy,
    "jax-cuda": lambda: Jax("cuda"),
}
