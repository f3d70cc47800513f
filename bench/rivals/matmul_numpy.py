"""Prints the median seconds of NumPy's product: matmul_numpy.py M N K LAYOUT TYPE.

LAYOUT has a letter for each input: N lies by rows, T by columns, and S is the first input's transpose.
"""

import os
import statistics
import sys
import timeit

# These hold OpenBLAS to an older kernel than the processor allows.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import numpy as np


def main() -> None:
    m, n, k = map(int, sys.argv[1:4])
    layout, dtype = sys.argv[4:]
    random = np.random.default_rng(0)

    def matrix(rows: int, columns: int, letter: str) -> np.ndarray:
        values = random.standard_normal(rows * columns, dtype=np.dtype(dtype))
        return values.reshape((rows, columns), order="F" if letter == "T" else "C")

    a = matrix(m, k, layout[0])
    b = a.T if layout[1] == "S" else matrix(k, n, layout[1])
    c = a @ b
    print(statistics.median(timeit.repeat(lambda: np.matmul(a, b, out=c), number=1, repeat=15)))


if __name__ == "__main__":
    main()
