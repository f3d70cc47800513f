"""A program that knows only PyTorch and CuPy. For each row's name on its input, it prints the seconds and the error."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from models import MODELS, trainer

Measured = tuple[float, float]


def _timed(call: Callable[[], Any], rounds: int, calls: int = 1) -> tuple[float, Any]:
    times = []
    for _ in range(rounds + 1):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times[1:]), result


def _normal(*shape: int, dtype: Any = torch.float32) -> Any:
    return torch.randn(shape, dtype=dtype, device="cuda")


def _wide(x: Any) -> Any:
    return x.to(torch.complex128 if x.is_complex() else torch.float64)


def _backward_error(a: Any, x: Any, b: Any) -> float:
    """How far a must move, as a share of its norm, for a x = b to hold."""
    return float((_wide(a) @ _wide(x) - b).norm() / (a.norm() * x.norm()))


def cupy_product() -> Measured:
    import cupy

    a, b = _normal(2, 4096, 4096)
    x, y = cupy.asarray(a), cupy.asarray(b)
    seconds, c = _timed(lambda: x @ y, 9, 3)
    return seconds, _backward_error(a, b, torch.as_tensor(c))


def complex_product() -> Measured:
    a, b = _normal(2, 4096, 4096, dtype=torch.complex64)
    seconds, c = _timed(lambda: a @ b, 5)
    return seconds, _backward_error(a, b, c)


def solve(order: int) -> Measured:
    a, b = _normal(order, order), _normal(order, 1)
    seconds, x = _timed(lambda: torch.linalg.solve(a, b), 2)
    return seconds, _backward_error(a, x, b)


def cholesky(order: int) -> Measured:
    a, probes = _normal(order, order), _wide(_normal(order, 8))
    a = a + a.T
    a.diagonal().add_(4 * order**0.5)
    seconds, factor = _timed(lambda: torch.linalg.cholesky(a), 2)
    factor = _wide(factor)
    return seconds, _backward_error(a, probes, factor @ (factor.T @ probes))


def inverse(order: int) -> Measured:
    a, probes = _normal(order, order), _wide(_normal(order, 8))
    seconds, x = _timed(lambda: torch.linalg.inv(a), 2)
    return seconds, _backward_error(a, _wide(x) @ probes, probes)


def triangular_solve(order: int) -> Measured:
    a, b = _normal(order, order).tril() / order**0.5, _normal(order, order)
    a.diagonal().add_(2)
    seconds, x = _timed(lambda: torch.linalg.solve_triangular(a, b, upper=False), 3)
    return seconds, _backward_error(a, x, b)


def training_step(name: str) -> Measured:
    make, shape = MODELS[name]
    with torch.device("cuda"):
        step = trainer(make(), *torch.randn(2, *shape))
    step()
    return _timed(step, max(5, int(0.1 / step()[1])))[0], 0


ROWS: dict[str, Callable[[], Measured]] = {
    "CuPy's a @ b, 4096 cubed": cupy_product,
    "PyTorch's a @ b, complex64, 4096 cubed": complex_product,
    "torch.linalg.solve at 32768": partial(solve, 32768),
    "torch.linalg.cholesky at 32768": partial(cholesky, 32768),
    "torch.linalg.inv at 16384": partial(inverse, 16384),
    "torch.linalg.solve_triangular at 8192": partial(triangular_solve, 8192),
    **{name: partial(training_step, name) for name in MODELS},
}

if __name__ == "__main__":
    for line in sys.stdin:
        torch.manual_seed(0)
        measured = ROWS[line.strip()]()
        torch.cuda.empty_cache()
        print(line.strip(), *measured, sep="\t", flush=True)
