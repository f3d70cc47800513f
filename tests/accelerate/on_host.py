"""on_host.py FOLDER SCENARIO: calls the stand-in for cuBLAS in FOLDER, under `gridstride accelerate`."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cublas_api as api
import numpy as np
import random_calls
from random_calls import OnHost
from stand_in import StandIn

FOLDER = sys.argv[1] + "/"


class Program:
    def __init__(self, major=13):
        self.stand_in = StandIn(major, FOLDER)
        self.cublas = api.Cublas(major, FOLDER, is_interposed=True)
        self.handle = self.cublas.create()
        self.stand_in.computes = False

    def is_taken(self, name="cublasSgemm_v2", size=1024, **changes):
        """Multiplies ones by ones."""
        a, c, one = (OnHost(np.ones(shape, "f4")) for shape in (2**20, 2**20, 2))
        given = dict.fromkeys(("m", "n", "k", "lda", "ldb", "ldc"), size) | dict.fromkeys(("at", "bt", "ct"), api.F32)
        given |= {"handle": self.handle, "ta": 0, "tb": 0, "compute": api.COMPUTE_F32, "algorithm": -1}
        given |= {"alpha": one.address, "beta": one.address, "a": a.address, "b": a.address, "c": c.address} | changes
        before = len(self.stand_in.calls)
        assert self.cublas(name, **given) == 0
        if passed := self.stand_in.calls[before:]:
            assert passed == [(name, {word: given[word] for word in api.PARAMETERS[name]})]
        assert (c.array == (1 if passed else size + 1)).all()
        return not passed

    def with_mode(self, name, value):
        self.cublas(name, handle=self.handle, value=value)
        is_taken = self.is_taken()
        self.cublas(name, handle=self.handle, value=0)
        return is_taken


def is_library_loaded():
    return "libgridstride.so" in Path("/proc/self/maps").read_text()


def random():
    for major in (12, 13):
        stand_in = StandIn(major, FOLDER)
        both = api.Cublas(major, FOLDER), api.Cublas(major, FOLDER, is_interposed=True)
        random_calls.compare(major, 256, *both)
        assert stand_in.calls


def rules():
    program = Program()
    assert not program.is_taken(size=999)
    assert not any(program.with_mode("cublasSetMathMode", mode) for mode in (1, 2, 3, 4, 3 | 16))
    assert not any(program.is_taken("cublasGemmEx", compute=compute) for compute in (69, 74, 77))
    assert not program.is_taken("cublasGemmEx", at=2, bt=2)
    assert not program.with_mode("cublasSetSmCountTarget", 100)
    assert is_library_loaded() == ("GRIDSTRIDE_ACCELERATE_REPORT" in os.environ)

    assert not program.is_taken(m=2**15, n=2**15, k=1, lda=2**15, ldc=2**15)
    assert program.is_taken() and program.is_taken("cublasGemmEx") and program.with_mode("cublasSetMathMode", 16)
    program.cublas("cublasSetPointerMode_v2", handle=program.handle, value=1)
    assert program.is_taken()
    # Scalars on the device need scratch for the product, here of 4 PB.
    assert not program.is_taken(m=2**25, n=2**25, lda=2**25, ldc=2**25)


def two_versions():
    old, new = Program(12), Program(13)
    assert not old.is_taken(size=8) and not new.is_taken(size=8)
    assert len(old.stand_in.calls) == len(new.stand_in.calls) == 1
    assert old.is_taken() and new.is_taken()


def threads():
    program = Program()
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: program.is_taken(), range(8)))


def no_gpu():
    assert not Program().is_taken()


def blocks_of_one_matrix():
    """As an LU factorization does: a solve and a product, on blocks whose columns alternate in memory."""
    program, n = Program(), 1024
    program.stand_in.computes = True
    given = np.random.default_rng(0).standard_normal((3 * n, 3 * n), "f4") / 100
    matrix, one = OnHost(given.T), OnHost(np.ones(1, "f4"))
    common = {"handle": program.handle, "alpha": one.address, "beta": one.address, "ta": 0, "tb": 0}
    common |= dict.fromkeys(("lda", "ldb", "ldc"), 3 * n)

    def at(row, column):
        return matrix.address + 4 * n * (row + 3 * n * column)

    solve = {"side": 0, "fill": 0, "diagonal": 1, "m": 2 * n, "n": n, "a": at(0, 0), "c": at(0, 2)}
    assert program.cublas("cublasStrsm_v2", **common, **solve) == 0
    assert program.cublas("cublasSgemm_v2", **common, m=n, n=n, k=2 * n, a=at(2, 0), b=at(0, 2), c=at(2, 2)) == 0
    wanted = given.astype("f8")
    top, right = slice(2 * n), slice(2 * n, None)
    wanted[top, right] = np.linalg.solve(np.tril(wanted[top, top], -1) + np.eye(2 * n), wanted[top, right])
    wanted[right, right] += wanted[right, top] @ wanted[top, right]
    np.testing.assert_allclose(matrix.array.T, wanted, rtol=0, atol=1e-7)
    assert [(name, given["m"]) for name, given in program.stand_in.calls] == [("cublasStrsm_v2_64", n)] * 2


globals()[sys.argv[2]]()
