"""Small stand-ins for the reader's own files that the manual's commands name."""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image


def write_inputs(folder: Path) -> None:
    rng = np.random.default_rng(1)
    for name in ["x", "y", "w", "dx", "dy", "samples"]:
        np.save(folder / f"{name}.npy", rng.random(1000, np.float32))
    np.save(folder / "a.npy", rng.random((30, 20), np.float32))
    np.save(folder / "b.npy", rng.random((20, 10), np.float32))
    (folder / "big.npy.gz").write_bytes(gzip.compress((folder / "a.npy").read_bytes()))
    (folder / "samples.gz").write_bytes(gzip.compress(rng.random(1000, np.float32).tobytes()))

    np.savetxt(folder / "samples.csv", rng.normal(size=1000))
    (folder / "results.csv").write_text("name,height,mass\nash,21.5,900\nbirch,17.25,400\ncedar,30,2100\n")

    Image.fromarray(rng.integers(0, 256, (12, 16, 3), np.uint8)).save(folder / "photo.png")
    Image.fromarray(rng.integers(0, 100, (12, 16), np.uint16)).save(folder / "dark.tif")
    first, *rest = map(Image.fromarray, rng.integers(200, 4096, (3, 12, 16), np.uint16))
    first.save(folder / "stack.tif", save_all=True, append_images=rest)
    (folder / "depth.pfm").write_bytes(b"Pf\n16 12\n-1.0\n" + rng.random((12, 16)).astype("<f4").tobytes())
