"""on_gpu.py SCENARIO [SEED]: calls the real cuBLAS, under `gridstride accelerate`."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_void_p

import cublas_api as api
import numpy as np
import random_calls
from random_calls import OnHost

runtime = ctypes.CDLL("libcudart.so.13")
direct, interposed = api.Cublas(13), api.Cublas(13, is_interposed=True)


def cuda(name, *values):
    status = getattr(runtime, "cuda" + name)(*values)
    assert status == 0, f"cuda{name} gave {status}"


def made_by(name, *values):
    out = c_void_p()
    cuda(name, byref(out), *values)
    return out


class OnGpu(OnHost):
    def __init__(self, x):
        super().__init__(x)
        self.address = made_by("Malloc", c_size_t(x.nbytes)).value
        cuda("Memcpy", c_void_p(self.address), self.array.ctypes, c_size_t(x.nbytes), 1)

    def get(self):
        cuda("Memcpy", self.array.ctypes, c_void_p(self.address), c_size_t(self.array.nbytes), 2)
        return self.array


class Product:
    """Adds a product of ones to c, on a stream of its own that does not wait for any other."""

    def __init__(self, size=2048):
        self.size, self.one = size, OnHost(np.ones(1, "f4"))
        self.a, self.b, self.c = (OnGpu(np.full(size * size, value, "f4")) for value in (1, 1, 0))
        self.handle, self.stream = direct.create(), made_by("StreamCreateWithFlags", 1)
        direct("cublasSetStream_v2", handle=self.handle, stream=self.stream)
        cuda("StreamSynchronize", None)

    def queue(self, times=1):
        given = dict.fromkeys(("m", "n", "k", "lda", "ldb", "ldc"), self.size) | {"ta": 0, "tb": 0}
        given |= {"a": self.a.address, "b": self.b.address, "c": self.c.address, "handle": self.handle}
        for _ in range(times):
            assert interposed("cublasSgemm_v2", alpha=self.one.address, beta=self.one.address, **given) == 0

    def has_run(self, times):
        cuda("StreamSynchronize", self.stream)
        return (self.c.get() == times * self.size).all()


def random(seed):
    random_calls.compare(int(seed), 96, direct, interposed, OnGpu, largest=400)


def graph():
    """A graph with memory nodes could be neither cloned nor instantiated twice."""
    product = Product()
    for repeat in range(1, 4):
        captured = c_void_p()
        cuda("StreamBeginCapture", product.stream, 0)
        product.queue(2)
        cuda("StreamEndCapture", product.stream, byref(captured))
        clone = made_by("GraphClone", captured)
        instances = [made_by("GraphInstantiate", each, c_size_t(0)) for each in (captured, captured, clone)]
        for each in (captured, clone):
            cuda("GraphDestroy", each)
        product.queue()
        for instance in instances:
            cuda("GraphLaunch", instance, product.stream)
            cuda("GraphExecDestroy", instance)
        assert product.has_run(7 * repeat)


def threads():
    def work(size):
        product = Product(size)
        product.queue(20)
        return product.has_run(20)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, [1024, 2048] * 4))


def reset():
    for _ in range(2):
        product = Product()
        product.queue()
        assert product.has_run(1)
        cuda("DeviceReset")


def short_program():
    product = Product()
    product.queue(100)
    assert product.has_run(100)


def long_program():
    product = Product(4096)
    product.queue(1300)
    assert product.has_run(1300)


def full_memory():
    """The program gets the memory that earlier scratch took, and the next call then finds none."""
    product, free, total = Product(8192), c_size_t(), c_size_t()
    cuda("MemGetInfo", byref(free), byref(total))
    product.queue()
    assert product.has_run(1)
    made_by("Malloc", c_size_t(free.value - 2**28))
    product.queue()
    assert product.has_run(2)


globals()[sys.argv[1]](*sys.argv[2:])
