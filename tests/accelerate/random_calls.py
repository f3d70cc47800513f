"""Seeded random calls of every function that is taken, each made directly and through the preloaded library.

Whatever a routine may not read is NaN, and all of each array is compared, so a stray read or write shows.
"""

import ctypes

import cublas_api as api
import numpy as np


class OnHost:
    def __init__(self, x):
        self.array = x.copy()
        self.address = self.array.ctypes.data

    def get(self):
        return self.array


class Draw:
    def __init__(self, seed, largest):
        self.random = np.random.default_rng(seed)
        self.largest = largest
        self.dtype = "f4"

    def one_of(self, *choices):
        return choices[self.random.integers(len(choices))]

    def size(self):
        return int(self.one_of(1 + self.random.integers(9), *1 + self.random.integers(self.largest, size=3)))

    def normal(self, *shape):
        x = self.random.standard_normal((*shape, 2), "f4")
        return x.view("c8")[..., 0] if self.dtype == "c8" else x[..., 0].copy()

    def scalar(self, *common, is_real=False):
        x = np.array(self.one_of(*common, self.normal().real, self.normal()), self.dtype)
        return np.array(x.real) if is_real else x

    def stored(self, x, padding=None):
        """A stack of matrices in column-major memory with gaps: that memory, the leading dimension and the stride."""
        count, rows, columns = x.shape
        leading = rows + self.one_of(0, 0, 1, 3, 8)
        memory = self.normal(count, columns + self.one_of(0, 1), leading)
        if padding is not None:
            memory[:] = padding
        memory[:, :columns, :rows] = x.mT
        return memory, leading, memory[0].size

    def input(self, count, rows, columns, operation):
        return self.stored(self.normal(count, *[rows, columns][:: -1 if operation else 1]), np.nan)

    def output(self, count, rows, columns, beta):
        return self.stored(self.normal(count, rows, columns) * (np.nan if beta == 0 else 1))


def gemm(draw, name):
    count = draw.one_of(1, 2, 5) if "Batched" in name else 1
    given = {"m": draw.size(), "n": draw.size(), "k": draw.size(), "ta": draw.one_of(0, 1, 2), "count": count}
    given |= {"tb": draw.one_of(0, 1, 2), "alpha": draw.scalar(1, 1, -1, 0), "beta": draw.scalar(0, 0, 1)}
    given |= dict.fromkeys(("at", "bt", "ct"), api.C64 if draw.dtype == "c8" else api.F32)
    given |= {"compute": api.COMPUTE_F32, "algorithm": draw.one_of(-1, 99)}
    m, n, k = given["m"], given["n"], given["k"]
    given["a"], given["lda"], given["sa"] = draw.input(count, m, k, given["ta"])
    given["b"], given["ldb"], given["sb"] = draw.input(count, k, n, given["tb"])
    given["c"], given["ldc"], given["sc"] = draw.output(count, m, n, given["beta"])
    given["sb"] *= draw.one_of(0, 1, 1)
    return given


def syrk(draw, name):
    is_real = "herk" in name
    given = {"n": draw.size(), "k": draw.size(), "fill": draw.one_of(0, 1), "ta": draw.one_of(0, 2 if is_real else 1)}
    given |= {"alpha": draw.scalar(1, -1, is_real=is_real), "beta": draw.scalar(0, 1, is_real=is_real)}
    given["a"], given["lda"], _ = draw.input(1, given["n"], given["k"], given["ta"])
    given["c"], given["ldc"], _ = draw.output(1, given["n"], given["n"], given["beta"])
    return given


def trsm(draw, name):
    given = {word: draw.one_of(0, 1) for word in ("side", "fill", "diagonal")}
    given |= {"m": draw.size(), "n": draw.size(), "ta": draw.one_of(0, 1, 2), "alpha": draw.scalar(1)}
    order = given["n" if given["side"] else "m"]
    a = draw.normal(order, order) / (2 * order**0.5)
    np.fill_diagonal(a, np.nan if given["diagonal"] else 2 + a.diagonal())
    a[np.tril_indices(order, -1) if given["fill"] else np.triu_indices(order, 1)] = np.nan
    given["a"], given["lda"], _ = draw.stored(a[None], np.nan)
    given["c"], given["ldc"], _ = draw.output(1, given["m"], given["n"], 1)
    return given


def lt(draw, cublas, has_device_scalars, put):
    kind, count = api.C64 if draw.dtype == "c8" else api.F32, draw.one_of(1, 1, 3)
    product = cublas.create("cublasLtMatmulDescCreate", compute=api.COMPUTE_F32, value=kind)
    given = {"product": product, "alpha": draw.scalar(1), "beta": draw.scalar(0, 0, 1), "bytes": 0}
    given |= dict.fromkeys(("choice", "workspace", "stream"))
    m, n, k, order = draw.size(), draw.size(), draw.size(), draw.one_of(0, 0, 1)
    ta, tb = (draw.one_of(0, 1, 2 if kind and not order else 1) for _ in "ab")
    for attribute, value in {api.TRANSPOSE_A: ta, api.TRANSPOSE_B: tb, api.POINTER_MODE: has_device_scalars}.items():
        cublas.set("MatmulDesc", product, attribute, value)
    if kind == api.F32 and order == 0 and draw.one_of(False, True):
        given["bias"] = put(draw.normal(m))
        cublas.set("MatmulDesc", product, api.EPILOGUE, draw.one_of(4, 4, 4, 6))
        cublas.set("MatmulDesc", product, api.BIAS, given["bias"].address, ctypes.c_void_p)
    shapes = {"a": (k, m) if ta else (m, k), "b": (n, k) if tb else (k, n), "c": (m, n), "d": (m, n)}
    for name, (rows, columns) in shapes.items():
        as_stored = (count, *[rows, columns][:: -1 if order else 1])
        given[name], leading, stride = draw.output(*as_stored, given["beta"] if name == "c" else 1)
        layout = cublas.create("cublasLtMatrixLayoutCreate", value=kind, rows=rows, columns=columns, leading=leading)
        cublas.set("MatrixLayout", layout, api.ORDER, order)
        cublas.set("MatrixLayout", layout, api.BATCHES, count)
        cublas.set("MatrixLayout", layout, api.BATCH_STRIDE, stride, ctypes.c_int64)
        given["of_" + name] = layout
    if draw.one_of(False, True):
        given["d"], given["of_d"] = given["c"], given["of_c"]
    return given


def spoil(draw, name, given):
    word = draw.one_of(*[w for w in ("m", "n", "k", "lda", "ldc", "ta", "fill", "handle") if w in api.PARAMETERS[name]])
    given[word] = {"lda": 0, "ldc": 0, "ta": 7, "fill": 9, "handle": None}.get(word, -1)


def compare(seed, calls, direct, interposed, put=OnHost, largest=150):
    """`put` copies an array to the device."""
    handles = {False: direct.create(), True: direct.create("cublasLtCreate")}
    names = [*api.BLAS, *["cublasLtMatmul"] * 6]
    for index in range(calls):
        draw = Draw([seed, index], largest)
        name, has_device_scalars = names[index % len(names)], draw.one_of(0, 0, 1)
        draw.dtype = {"S": "f4", "C": "c8"}.get(name[6]) or draw.one_of("f4", "f4", "c8")
        if name in api.LT:
            given = lt(draw, direct, has_device_scalars, put)
        else:
            given = (trsm if "trsm" in name else syrk if "rk" in name else gemm)(draw, name)
        given["handle"] = handles[name in api.LT]
        if name not in api.LT and draw.random.random() < 0.1:
            spoil(draw, name, given)
        direct("cublasSetPointerMode_v2", handle=handles[False], value=has_device_scalars)

        arrays = {word: x for word, x in given.items() if isinstance(x, np.ndarray)}
        results = []
        for cublas in (direct, interposed):
            copies = {id(x): (put if x.ndim or has_device_scalars else OnHost)(x) for x in arrays.values()}
            status = cublas(name, **given | {word: copies[id(x)].address for word, x in arrays.items()})
            results.append((status, {word: copies[id(x)].get() for word, x in arrays.items()}))
        (their_status, theirs), (our_status, ours) = results
        case = f"seed {seed}, call {index}: {name} {draw.dtype}, device scalars {has_device_scalars}, " + str(
            {word: x for word, x in given.items() if np.ndim(x) == 0}
        )
        if their_status == api.NOT_SUPPORTED and name in api.LT:
            continue  # cuBLASLt has no kernel for some layouts that its interface allows
        assert our_status == their_status, f"status {our_status}, not {their_status}; {case}"
        for word in arrays:
            scale = max(np.nanmax(abs(theirs[word]), initial=0), largest**0.5)
            np.testing.assert_allclose(ours[word], theirs[word], 0, 1e-5 * scale, err_msg=f"{word}; {case}")
