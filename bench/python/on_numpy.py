from functools import partial
from typing import Any

import numpy as np
from harness import Bench, Clock, agree, host_clock

import gridstride as gs


def _same_call(
    bench: Bench, work: str, clock: Clock, name: str, *arguments: Any, tolerance: float = 0, **options: Any
) -> None:
    ours, numpys = (partial(getattr(module, name), *arguments, **options) for module in (gs, np))
    bench.compare(work, clock, ours, {"NumPy": numpys}, lambda got: agree(got, numpys(), tolerance))


def _fused(bench: Bench, work: str, clock: Clock, x: Any, w: Any) -> None:
    def numpys() -> Any:
        return np.sqrt(x * x + w * w) * 2 + 1

    ours = partial(gs.map, "sqrt(x*x + w*w)*2 + 1", x=x, w=w)
    bench.compare(work, clock, ours, {"NumPy": numpys}, lambda got: agree(got, numpys()))


def small(bench: Bench) -> None:
    clock = host_clock(300)
    uneven = np.sort(bench.random.normal(size=11))
    for size in (10, 1000, 10_000):
        x, w = bench.random.normal(size=(2, size))
        _same_call(bench, f"histogram of {size}", clock, "histogram", x)
        _same_call(bench, f"histogram of {size}, 100 bins in a range", clock, "histogram", x, 100, (-3, 3))
        _same_call(
            bench, f"histogram of {size}, NumPy's scalars as range", clock, "histogram", x, 10, (x.min(), x.max())
        )
        _same_call(bench, f"histogram of {size}, uneven edges", clock, "histogram", x, uneven)
        _same_call(bench, f"histogram of {size}, weights", clock, "histogram", x, weights=w, tolerance=1e-12)
        _same_call(bench, f"histogram of {size}, density", clock, "histogram", x, density=True)
        _same_call(bench, f"histogram of {size}, 'auto'", clock, "histogram", x, "auto")
        _same_call(bench, f"histogram2d of {size}", clock, "histogram2d", x, w)
        _same_call(bench, f"bincount of {size}", clock, "bincount", bench.random.integers(0, 100, size))
        _fused(bench, f"map of {size}", clock, x, w)
    for side in (10, 100):
        _same_call(
            bench,
            f"matmul of {side} cubed",
            clock,
            "matmul",
            *bench.random.normal(size=(2, side, side)),
            tolerance=1e-12,
        )


def large(bench: Bench) -> None:
    clock = host_clock(1)
    x, w = bench.random.random((2, 1 << 25), np.float32)
    _fused(bench, "map of 2^25 f32", clock, x, w)
    _same_call(bench, "histogram of 2^24 f32, 1000 bins", clock, "histogram", x[: 1 << 24], 1000, (0, 1))
    _same_call(bench, "bincount of 2^26 u8", clock, "bincount", bench.random.integers(0, 256, 1 << 26, np.uint8))
    a, b = bench.random.standard_normal((2, 2048, 2048), np.float32)
    # OpenBLAS's threads spin for a while after a product, and would take the cores from the next contender.
    _same_call(bench, "matmul of 2048 cubed f32", host_clock(5), "matmul", a, b, tolerance=1e-5)
