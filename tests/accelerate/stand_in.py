"""A small cuBLAS on NumPy and host memory. Its two libraries only jump to the functions here."""

import ctypes
import itertools
import subprocess
from collections import defaultdict
from functools import partial

import cublas_api as api
import numpy as np
from numpy.lib.stride_tricks import as_strided

HANDLES = itertools.count(1)


def build(folder):
    for major, (stem, names) in itertools.product((12, 13), [("", api.BLAS | api.HANDLES), ("Lt", api.LT)]):
        version = f"libcublas{stem}.so.{major}"
        jumps = [f".globl {n}\n.type {n}, @function\n{n}: jmp *.L{n}(%rip)" for n in names]
        slots = [f".globl slot_{n}\n.type slot_{n}, @object\nslot_{n}:\n.L{n}: .quad 0" for n in names]
        source = "\n".join([".text", *jumps, ".data", *slots, '.section .note.GNU-stack,""\n'])
        link = ["-shared", f"-Wl,-soname,{version},--default-symver", "-o", folder / version]
        subprocess.run(["cc", "-x", "assembler", "-", *link], input=source, text=True, check=True)


def matrices(address, dtype, rows, columns, leading, stride=0, count=1, operation=0):
    """A stack of column-major matrices, each of rows x columns after the operation."""
    if operation:
        turned = matrices(address, dtype, columns, rows, leading, stride, count).mT
        return turned.conj() if operation == 2 else turned
    if leading < max(rows, 1):
        raise ValueError
    first = np.frombuffer((ctypes.c_char * 8).from_address(address), dtype)
    return as_strided(first, (count, rows, columns), np.multiply((stride, 1, leading), first.itemsize))


def scalar(address, dtype):
    return matrices(address, dtype, 1, 1, 1).item()


def scaled(factor, x):
    return np.zeros(x.shape) if factor == 0 else factor * wide(x)


def wide(x):
    return x.astype(np.result_type(x, "f8"))


class StandIn:
    def __init__(self, major, folder):
        self.calls = []
        self.computes = True
        self.objects = {}
        self.kept = []
        for name in api.PARAMETERS:
            library = ctypes.CDLL(f"{folder}libcublas{'Lt' * (name in api.LT)}.so.{major}")
            self.kept.append(api.prototype(name)(partial(self.call, name)))
            ctypes.c_void_p.in_dll(library, "slot_" + name).value = ctypes.cast(self.kept[-1], ctypes.c_void_p).value

    def call(self, name, *values):
        given = dict(zip(api.PARAMETERS[name], values, strict=True))
        if "handle" in given and given["handle"] not in self.objects:
            return 1
        if name not in api.BLAS and name != "cublasLtMatmul":
            self.manage(name, given)
            return 0
        self.calls.append((name, given))
        choices = {"ta": 3, "tb": 3, "fill": 2, "side": 2, "diagonal": 2, "m": 2**62, "n": 2**62, "k": 2**62}
        if any(not 0 <= given.get(word, 0) < limit for word, limit in choices.items()):
            return api.INVALID_VALUE
        dtype = "c8" if name[6] == "C" or given.get("ct") == api.C64 else "f4"
        routine = self.lt if "Lt" in name else self.trsm if "trsm" in name else self.syrk if "rk" in name else self.gemm
        try:
            if self.computes:
                routine(name, dtype, **given)
        except ValueError:
            return api.INVALID_VALUE
        return 0

    def manage(self, name, given):
        if "Create" in name:
            attributes = {}
            if "Layout" in name:
                attributes = dict(enumerate([given["value"], 0, given["rows"], given["columns"], given["leading"], 1]))
            elif "Desc" in name:
                attributes = {api.COMPUTE: given["compute"], api.SCALE_TYPE: given["value"], api.FILL: 2}
                attributes[api.EPILOGUE] = 1
            handle = ctypes.c_void_p.from_address(given["out"]).value = next(HANDLES)
            self.objects[handle] = defaultdict(int, attributes)
            return
        attributes, key = self.objects[given["handle"]], given.get("attribute", name[9:])
        kind = ctypes.c_int64 if given.get("bytes") == 8 or "Stream" in name else ctypes.c_int
        if "Get" in name:
            kind.from_address(given["out"]).value = attributes[key]
        else:
            attributes[key] = kind.from_address(given["out"]).value if "out" in given else given.get("value", 0)

    def gemm(self, _, dtype, m, n, k, ta, tb, alpha, a, lda, b, ldb, beta, c, ldc, sa=0, sb=0, sc=0, count=1, **rest):
        product = wide(matrices(a, dtype, m, k, lda, sa, count, ta)) @ matrices(b, dtype, k, n, ldb, sb, count, tb)
        out = matrices(c, dtype, m, n, ldc, sc, count)
        out[:] = scaled(scalar(alpha, dtype), product) + scaled(scalar(beta, dtype), out)

    def syrk(self, name, dtype, handle, fill, ta, n, k, alpha, a, lda, beta, c, ldc):
        is_hermitian = "herk" in name
        if dtype == "c8" and ta == (1 if is_hermitian else 2):
            raise ValueError
        left, out = wide(matrices(a, dtype, n, k, lda, operation=ta)[0]), matrices(c, dtype, n, n, ldc)[0]
        alpha, beta = (scalar(each, "f4" if is_hermitian else dtype) for each in (alpha, beta))
        result = scaled(alpha, left @ (left.conj() if is_hermitian else left).T) + scaled(beta, out)
        if is_hermitian:
            np.fill_diagonal(result, result.diagonal().real)
        triangle = np.triu_indices(n) if fill else np.tril_indices(n)
        out[triangle] = result[triangle]

    def trsm(self, _, dtype, handle, side, fill, ta, diagonal, m, n, alpha, a, lda, c, ldc):
        order = n if side else m
        triangle = wide(
            (np.tril if (fill == 0) == (ta == 0) else np.triu)(matrices(a, dtype, order, order, lda, 0, 1, ta)[0])
        )
        if diagonal:
            np.fill_diagonal(triangle, 1)
        out = matrices(c, dtype, m, n, ldc)[0]
        sides = scaled(scalar(alpha, dtype), out)
        out[:] = np.linalg.solve(triangle.T, sides.T).T if side else np.linalg.solve(triangle, sides)

    def lt(self, _, __, product, alpha, beta, **given):
        options = self.objects[product]
        dtype = "c8" if options[api.SCALE_TYPE] == api.C64 else "f4"

        def operand(name, operation=0):
            layout = self.objects[given["of_" + name]]
            shape = [layout[api.ROWS], layout[api.COLUMNS]][:: -1 if layout[api.ORDER] else 1]
            x = matrices(given[name], dtype, *shape, layout[api.LEADING], layout[api.BATCH_STRIDE], layout[api.BATCHES])
            x = x.mT if bool(layout[api.ORDER]) != bool(operation) else x
            return x.conj() if operation == 2 else x

        result = wide(operand("a", options[api.TRANSPOSE_A])) @ operand("b", options[api.TRANSPOSE_B])
        result = scaled(scalar(alpha, dtype), result) + scaled(scalar(beta, dtype), operand("c"))
        if options[api.EPILOGUE] & 4:
            result += matrices(options[api.BIAS], dtype, result.shape[1], 1, result.shape[1])
        operand("d")[:] = np.maximum(result, 0) if options[api.EPILOGUE] & 2 else result
