"""gridstride reads the stacks, volumes and palettes that tifffile and Pillow write."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

COMMAND = Path(__file__).resolve().parents[2] / "build" / "gridstride"
STACK = np.random.default_rng(1).integers(0, 60_000, (5, 37, 21), np.uint16)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in.tif"


def convert(path, *options):
    """The array, or None if it was refused, and what was said."""
    out = path.with_name("out.npy")
    done = subprocess.run([COMMAND, "convert", path, out, *options], capture_output=True, text=True)
    assert done.returncode in (0, 2), done.stderr
    return np.load(out) if done.returncode == 0 else None, done.stderr


def assert_reads(path, wanted, *options):
    got, said = convert(path, *options)
    assert said == ""
    np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize(
    "layout",
    [
        {"imagej": True, "truncate": True},
        {"truncate": True},
        {"volumetric": True},
        {"volumetric": True, "rowsperstrip": 8},
        {"volumetric": True, "tile": (1, 16, 16)},
        {"volumetric": True, "tile": (2, 16, 16), "compression": "zlib"},
        {"volumetric": True, "tile": (4, 16, 16), "compression": "zlib", "predictor": True},
        {"volumetric": True, "tile": (8, 48, 32)},
    ],
    ids=str,
)
def test_a_stack_with_one_directory_keeps_every_slice(path, layout, byteorder):
    tifffile.imwrite(path, STACK, byteorder=byteorder, photometric="minisblack", **layout)
    with tifffile.TiffFile(path) as written:
        assert len(written.pages) == 1
    assert_reads(path, STACK)


def test_volumes_in_colour_and_in_pages(path):
    volumes = np.random.default_rng(2).integers(0, 256, (2, 5, 20, 18, 3), np.uint8)
    options = {"volumetric": True, "tile": (2, 16, 16), "photometric": "rgb"}
    tifffile.imwrite(path, volumes, **options)
    assert_reads(path, volumes)
    tifffile.imwrite(path, np.moveaxis(volumes[0], -1, 0), planarconfig="separate", **options)
    assert_reads(path, volumes[0])


def test_metamorphs_stack(path):
    planes = (33629, 5, len(STACK), [1] * 2 * len(STACK), True)
    tifffile.imwrite(path, STACK[0], extratags=[planes], metadata=None)
    path.write_bytes(path.read_bytes() + STACK[1:].tobytes())
    assert_reads(path, STACK)


def test_no_slice_is_lost_without_a_word(path):
    tifffile.imwrite(path, STACK, volumetric=True, compression="zlib", photometric="minisblack")
    assert "volume of 5 slices is stored in strips" in convert(path)[1]
    tifffile.imwrite(path, STACK, imagej=True, truncate=True)
    path.write_bytes(path.read_bytes()[: -STACK[0].nbytes])
    assert "only 4 of its 5 images" in convert(path)[1]
    tifffile.imwrite(path, STACK[0], description="ImageJ=1.53\nimages=5\n", metadata=None)
    got, said = convert(path)
    np.testing.assert_array_equal(got, STACK[0])
    assert "notes speak of 5 images, but it lists only 1" in said


@pytest.mark.parametrize(("nodata", "value"), [([], 0), ([(42113, "s", 0, "-9999", True)], -9999)])
def test_a_sparse_file_may_be_far_smaller_than_its_image(path, nodata, value):
    tile = np.arange(256, dtype=np.float32).reshape(16, 16)
    tiles = (tile if k == 0 else None for k in range(64))
    tifffile.imwrite(path, tiles, shape=(128, 128), dtype=np.float32, tile=(16, 16), extratags=nodata)
    wanted = np.full((128, 128), value, np.float32)
    wanted[:16, :16] = tile
    got, said = convert(path)
    np.testing.assert_array_equal(got, wanted, strict=True)
    assert f"were read as {value}" in said


@pytest.mark.parametrize("below", [0, 1])
def test_a_leading_thumbnail_is_passed_over(path, below):
    with tifffile.TiffWriter(path) as file:
        file.write(np.zeros((4, 4, 3), np.uint8), subfiletype=1, subifds=below)
        file.write(STACK[0])
    assert_reads(path, STACK[0])


@pytest.mark.parametrize("name", ["in.png", "in.tif"])
def test_a_grey_frame_with_a_colour_map(tmp_path, name):
    frame = STACK[0].astype(np.uint8)
    image = Image.fromarray(frame)
    image.putpalette([part for level in range(256) for part in (0, level, 0)])
    image.save(tmp_path / name)
    got, said = convert(tmp_path / name)
    assert got.shape == (*frame.shape, 3)
    assert "--palette indices" in said
    assert_reads(tmp_path / name, frame, "--palette", "indices")
    image.putpalette(np.random.default_rng(3).bytes(768))
    image.save(tmp_path / name)
    assert_reads(tmp_path / name, np.asarray(image.convert("RGB")))
