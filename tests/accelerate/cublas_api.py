"""cuBLAS's functions for ctypes, by the names of their parameters, and the ways to reach them."""

import ctypes
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p

GEMM = "handle ta tb m n k alpha a lda b ldb beta c ldc"
STRIDED = "handle ta tb m n k alpha a lda sa b ldb sb beta c ldc sc count"
TYPED = "handle ta tb m n k alpha a at lda b bt ldb beta c ct ldc"
STRIDED_EX = "handle ta tb m n k alpha a at lda sa b bt ldb sb beta c ct ldc sc count compute algorithm"
SYRK = "handle fill ta n k alpha a lda beta c ldc"
TRSM = "handle side fill ta diagonal m n alpha a lda c ldc"
BLAS = {
    "cublasGemmEx": TYPED + " compute algorithm",
    "cublasGemmStridedBatchedEx": STRIDED_EX,
    "cublasCherk_v2": SYRK,
    **{
        f"cublas{letter}{name}": parameters
        for letter in "SC"
        for name, parameters in {
            "gemm_v2": GEMM,
            "gemmStridedBatched": STRIDED,
            "gemmEx": TYPED,
            "syrk_v2": SYRK,
            "trsm_v2": TRSM,
        }.items()
    },
}
BLAS |= {name + "_64": parameters for name, parameters in BLAS.items()}
HANDLES = {
    "cublasCreate_v2": "out",
    "cublasSetMathMode": "handle value",
    "cublasSetPointerMode_v2": "handle value",
    "cublasSetSmCountTarget": "handle value",
    "cublasSetStream_v2": "handle stream",
    **{f"cublasGet{name}": "handle out" for name in ("MathMode", "PointerMode_v2", "SmCountTarget", "Stream_v2")},
}
LT = {
    "cublasLtCreate": "out",
    "cublasLtMatmulDescCreate": "out compute value",
    "cublasLtMatrixLayoutCreate": "out value rows columns leading",
    **{f"cublasLt{of}SetAttribute": "handle attribute out bytes" for of in ("MatmulDesc", "MatrixLayout")},
    **{f"cublasLt{of}GetAttribute": "handle attribute out bytes written" for of in ("MatmulDesc", "MatrixLayout")},
    "cublasLtMatmul": "handle product alpha a of_a b of_b beta c of_c d of_d choice workspace bytes stream",
}
PARAMETERS = {name: words.split() for name, words in (BLAS | HANDLES | LT).items()}

F32, C64, COMPUTE_F32 = 0, 4, 68
INVALID_VALUE, NOT_SUPPORTED = 7, 15
# cublasLtMatrixLayoutAttribute_t and cublasLtMatmulDescAttributes_t.
TYPE, ORDER, ROWS, COLUMNS, LEADING, BATCHES, BATCH_STRIDE = range(7)
COMPUTE, SCALE_TYPE, POINTER_MODE, TRANSPOSE_A, TRANSPOSE_B, _, FILL, EPILOGUE, BIAS = range(9)


def prototype(name):
    def kind(word):
        if word in ("m", "n", "k", "lda", "ldb", "ldc", "count"):
            return c_int64 if name.endswith("_64") else c_int
        if word in ("sa", "sb", "sc", "rows", "columns", "leading"):
            return c_int64
        numbers = "ta tb at bt ct compute algorithm fill side diagonal value attribute"
        return c_size_t if word == "bytes" else c_int if word in numbers.split() else c_void_p

    return ctypes.CFUNCTYPE(c_int, *map(kind, PARAMETERS[name]))


class Cublas:
    """Calls cuBLAS directly, or as the loader would bind a program that was linked against it."""

    def __init__(self, major, folder="", is_interposed=False):
        self.versions = [f"libcublas.so.{major}", f"libcublasLt.so.{major}"]
        self.libraries = [ctypes.CDLL(f"{folder}{version}") for version in self.versions]
        self.is_interposed = is_interposed

    def __call__(self, name, **given):
        find = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_char_p)(("dlvsym", ctypes.CDLL(None)))
        symbol = name.encode(), self.versions[name in LT].encode()
        address = (self.is_interposed and find(None, *symbol)) or find(self.libraries[name in LT]._handle, *symbol)
        return prototype(name)(address)(*(given[word] for word in PARAMETERS[name]))

    def create(self, name="cublasCreate_v2", **given):
        out = c_void_p()
        assert self(name, out=ctypes.byref(out), **given) == 0
        return out.value

    def set(self, of, handle, attribute, value, kind=c_int):
        given = {"attribute": attribute, "out": ctypes.byref(kind(value)), "bytes": ctypes.sizeof(kind)}
        assert self(f"cublasLt{of}SetAttribute", handle=handle, **given) == 0
