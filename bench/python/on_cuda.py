import time
from functools import partial
from typing import Any

import cupy
import torch
from harness import Bench, Call, agree, host_clock

import gridstride as gs

FUSED = "sqrt(x*x + w*w)*2 + 1"


def fused(xp: Any, x: Any, w: Any) -> Any:
    return xp.sqrt(x * x + w * w) * 2 + 1


def device_clock(call: Call, calls: int = 8, rest: float = 0) -> float:
    """Calls back to back, so that the host's time shows only where the GPU has to wait for it."""
    # Only the GPU rests. A host that has slept stays slow for milliseconds.
    rested = time.perf_counter() + rest
    while time.perf_counter() < rested:
        pass
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()
    start.record()
    for _ in range(calls):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / calls


def small(bench: Bench) -> None:
    compare = partial(bench.compare, clock=host_clock(150, torch.cuda.synchronize), rounds=11)
    x, w, out = torch.rand(3, 1000, device="cuda")
    a = torch.rand(64, 64, device="cuda")
    for where, stream in (("", torch.cuda.default_stream()), (", side stream", torch.cuda.Stream())):
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            compare(
                f"host time, map x + 100{where}",
                ours=lambda: gs.map("x + 100", x=x),
                rivals={"PyTorch": lambda: x + 100},
                check=lambda got: agree(got, x + 100),
            )
            compare(
                f"host time, fused map of two{where}",
                ours=lambda: gs.map(FUSED, x=x, w=w),
                rivals={"PyTorch": lambda: fused(torch, x, w)},
                check=lambda got: agree(got, fused(torch, x, w)),
            )
    compare(
        "host time, map with out",
        ours=lambda: gs.map("x + 100", x=x, out=out),
        rivals={"PyTorch": lambda: torch.add(x, 100, out=out)},
        check=lambda got: agree(got, x + 100),
    )
    compare(
        "host time, histogram",
        ours=lambda: gs.histogram(x, 64, (0, 1)),
        rivals={"torch.histc": lambda: torch.histc(x, 64, 0, 1)},
        check=lambda got: agree(got[0], torch.histc(x, 64, 0, 1)),
    )
    compare(
        "host time, matmul",
        ours=lambda: gs.matmul(a, a),
        rivals={"PyTorch": lambda: a @ a},
        check=lambda got: agree(got, a @ a, 1e-5),
    )
    c = cupy.from_dlpack(x)
    compare(
        "host time, map x + 100 on CuPy",
        ours=lambda: gs.map("x + 100", x=c),
        rivals={"CuPy": lambda: c + 100},
        check=lambda got: agree(got, c + 100),
    )


def large(bench: Bench) -> None:
    _maps_and_histograms(bench)
    for side, dtype in [(side, torch.float32) for side in (1024, 2048, 4096, 8192)] + [(4096, torch.float64)]:
        _product(bench, *torch.randn(2, side, side, device="cuda", dtype=dtype))


def _product(bench: Bench, a: Any, b: Any) -> None:
    bench.compare(
        f"matmul of {len(a)} cubed f{8 * a.itemsize}",
        partial(device_clock, calls=max(3, (1 << 37) // len(a) ** 3 // 2), rest=0.15),
        partial(gs.matmul, a, b),
        {"PyTorch": lambda: a @ b, "CuPy": partial(cupy.matmul, cupy.from_dlpack(a), cupy.from_dlpack(b))},
        lambda got: agree(got, a.double() @ b.double(), 1e-6),
        rounds=3,
    )


def _maps_and_histograms(bench: Bench) -> None:
    """Each array has 1 GiB, or two have it between them."""
    compare = partial(bench.compare, clock=device_clock, rounds=3)
    x, w = torch.rand(2, 1 << 28, device="cuda")
    cx, cw = cupy.from_dlpack(x), cupy.from_dlpack(w)
    compare(
        "map x + 100",
        ours=partial(gs.map, "x + 100", x=x),
        rivals={"a copy": x.clone, "PyTorch": lambda: x + 100, "CuPy": lambda: cx + 100},
        check=lambda got: agree(got, x + 100),
    )
    compare(
        f"map {FUSED}",
        ours=partial(gs.map, FUSED, x=x, w=w),
        rivals={
            "PyTorch": partial(fused, torch, x, w),
            "torch.compile": partial(torch.compile(fused), torch, x, w),
            "CuPy": partial(fused, cupy, cx, cw),
            "cupy.fuse": partial(cupy.fuse(kernel_name="fused")(lambda x, w: fused(cupy, x, w)), cx, cw),
        },
        check=lambda got: agree(got, fused(torch, x, w)),
    )

    def histogram_row(
        work: str, name: str, arguments: tuple[Any, ...], by_torch: Call | None = None, **options: Any
    ) -> None:
        def for_cupy(value: Any) -> Any:
            return cupy.from_dlpack(value) if isinstance(value, torch.Tensor) else value

        by_cupy = partial(
            getattr(cupy, name), *map(for_cupy, arguments), **{key: for_cupy(value) for key, value in options.items()}
        )
        compare(
            work,
            ours=partial(getattr(gs, name), *arguments, **options),
            rivals={"x.sum()": x.sum} | ({"PyTorch": by_torch} if by_torch else {}) | {"CuPy": by_cupy},
            # CuPy rounds its edges otherwise, and sums weights in float32.
            check=lambda got: agree(for_cupy(got[0]), by_cupy()[0], 0.15 if "million" in work else 1e-3),
        )

    for bins, name in ((1000, "1000"), (1_000_000, "a million")):
        histogram_row(
            f"histogram of f32, {name} bins", "histogram", (x, bins, (0, 1)), partial(torch.histc, x, bins, 0, 1)
        )
    octets = torch.randint(0, 256, (1 << 30,), device="cuda", dtype=torch.uint8)
    histogram_row("histogram of u8, 256 bins", "histogram", (octets, 256, (0, 256)), octets.bincount)
    histogram_row("histogram, 1000 uneven edges", "histogram", (x, torch.rand(1001).sort().values.numpy()))
    first, second = x.view(2, -1)
    histogram_row("histogram, weights", "histogram", (first, 256, (0, 1)), weights=second)
    histogram_row("histogram2d, 128 x 128", "histogram2d", (first, second, 128, [(0, 1), (0, 1)]))
