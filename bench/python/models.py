"""Float32 models, and a step of training."""

import time
from collections.abc import Callable
from typing import Any

import torch
from torch import nn


def _transformer(width: int, layers: int) -> Any:
    layer = nn.TransformerEncoderLayer(width, width // 64, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True)
    return nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)


def _perceptron(width: int, layers: int) -> Any:
    return nn.Sequential(*[part for _ in range(layers) for part in (nn.Linear(width, width), nn.GELU())])


MODELS: dict[str, tuple[Callable[[], Any], tuple[int, ...]]] = {
    "transformer, 12 layers of 768, 16 x 512 tokens": (lambda: _transformer(768, 12), (16, 512, 768)),
    "perceptron, 4 layers of 4096, batch 4096": (lambda: _perceptron(4096, 4), (4096, 4096)),
    "perceptron, 4 layers of 128, batch 128": (lambda: _perceptron(128, 4), (128, 128)),
}


def trainer(model: Any, x: Any, y: Any) -> Callable[[], tuple[float, float]]:
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def step() -> tuple[float, float]:
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        return loss.item(), time.perf_counter() - start

    return step
