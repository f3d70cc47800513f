"""Unchanged float32 models with and without accelerate(), and the products on both sides of its limits."""

import copy
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from harness import Bench, agree, host_clock
from models import MODELS, trainer

import gridstride as gs
from gridstride.torch import accelerate

STEPS = 12


def steps(bench: Bench) -> None:
    for work, (make, shape) in MODELS.items():
        if not bench.wants(work):
            continue
        torch.manual_seed(0)
        with torch.device("cuda"):
            model, (x, y) = make(), torch.randn(2, *shape)
        plain, routed = trainer(copy.deepcopy(model), x, y), trainer(model, x, y)
        theirs, ours = [], []
        for _ in range(2):
            theirs += [plain() for _ in range(STEPS // 2)]
            with accelerate() as tally:
                ours += [routed() for _ in range(STEPS // 2)]
        apart = max(abs(mine - its) / its for (mine, _), (its, _) in zip(ours, theirs, strict=True))
        note = (
            f"loss {theirs[0][0]:.6f} to {theirs[-1][0]:.6f} and {ours[0][0]:.6f} to {ours[-1][0]:.6f}, at most "
            f"{apart:.1e} apart; {tally.routed} of {tally.routed + tally.left_to_pytorch} products routed"
        )
        own, its = (statistics.median(seconds for _, seconds in side) for side in (ours, theirs))
        bench.report(work, own, {"PyTorch": its}, apart < 1e-4, note)


def _both_ways(
    bench: Bench, work: str, call: Callable[[], Any], clock: Any, by_gridstride: Callable[[], Any] | None = None
) -> None:
    if not bench.wants(work):
        return
    times: list[list[float]] = [[], []]
    for _ in range(5):
        times[0].append(clock(call))
        with accelerate():
            times[1].append(clock(call))
    with accelerate() as tally:
        got = call()
    plain, routed = map(statistics.median, times)
    note = "routed" if tally.routed else "left to PyTorch"
    if by_gridstride is not None and not tally.routed:
        note += f"; gs.matmul would be {plain / clock(by_gridstride):.2f} x"
    bench.report(work, routed, {"PyTorch": plain}, agree(got, call(), 1e-4), note)


def routing(bench: Bench) -> None:
    small = torch.rand(64, 64, device="cuda")
    queueing = host_clock(200, torch.cuda.synchronize)
    _both_ways(bench, "host time, a small add", lambda: small + small, queueing)
    _both_ways(bench, "host time, a small mm", lambda: small @ small, queueing)

    def finished(call: Callable[[], Any]) -> float:
        return (
            host_clock(1, torch.cuda.synchronize)(lambda: ([call() for _ in range(10)], torch.cuda.synchronize())) / 10
        )

    for batches, m, n, k in [
        *[(1, side, side, side) for side in (768, 1024, 1280, 2048)],
        *[(1, 16384, n, 8192) for n in (16, 32, 64, 128)],
        *[(1, m, 8192, 8192) for m in (16, 32, 64, 128)],
        *[(1, 8192, 8192, k) for k in (32, 64, 128, 256)],
        *[(1, side, side, 1 << 19) for side in (64, 128, 256)],
        *[(1024, side, side, 512) for side in (64, 128, 160, 256)],
        *[(192, 512, n, k) for n, k in ((512, 64), (64, 512), (32, 1024))],
        (4096, 128, 128, 64),
        (1, 1 << 20, 64, 64),
        (1, 1 << 20, 32, 64),
    ]:
        a, b = (
            torch.randn(batches, m, k, device="cuda").squeeze(0),
            torch.randn(batches, k, n, device="cuda").squeeze(0),
        )
        work = f"{f'{batches} of ' if batches > 1 else ''}{m} x {n} x {k}"
        _both_ways(bench, work, partial(torch.matmul, a, b), finished, partial(gs.matmul, a, b))
