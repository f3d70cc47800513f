"""A numpy.memmap is walked in slabs."""

import subprocess
import sys

import numpy as np
import pytest
from oracle import assert_same

import gridstride as gs
from gridstride import _streaming

VALUES = np.round(np.random.default_rng(0).normal(size=(6, 9, 11)) * 9)


@pytest.fixture(params=[("<f8", "C"), ("<f4", "F"), (">i2", "C")], ids=str)
def mapped(request, tmp_path, monkeypatch):
    monkeypatch.setattr(_streaming, "SLAB_BYTES", 200)
    dtype, order = request.param
    np.save(tmp_path / "x.npy", VALUES.astype(dtype, order))
    return gs.load(tmp_path / "x.npy", mmap_mode="r")


@pytest.mark.parametrize("axis", [None, 0, 1, (0, 2), -1])
def test_histogram(mapped, axis):
    whole = np.array(mapped)
    assert_same(gs.histogram(mapped, axis=axis), gs.histogram(whole, axis=axis))
    assert_same(
        gs.histogram(whole, 4, (0, 9), weights=mapped, axis=axis),
        gs.histogram(whole, 4, (0, 9), weights=whole, axis=axis),
    )


def test_joint_histograms_and_bincount(mapped):
    table = mapped[0, :, :3]
    assert_same(gs.histogramdd(mapped[:, :, 0].T, 2), np.histogramdd(np.array(mapped[:, :, 0].T), 2))
    assert_same(gs.histogram2d(table[:, 0], table[:, 1]), np.histogram2d(table[:, 0], table[:, 1]))
    with pytest.raises((TypeError, ValueError), match="bincount"):
        gs.bincount(mapped, axis=0)


def test_map_and_matmul(mapped, tmp_path):
    whole = np.array(mapped)
    for expression in ("x * k + w", "x + i + row * col"):
        assert_same(
            gs.map(expression, x=mapped, w=whole[0, :, :1], k=2), gs.map(expression, x=whole, w=whole[0, :, :1], k=2)
        )
    out = np.memmap(tmp_path / "out.raw", np.float64, "w+", shape=whole.shape)
    gs.map("x + 1", x=mapped, out=out)
    gs.map("x * 2", x=out, out=out)
    gs.map("x", x=out[:-1], out=out[1:])
    assert_same(np.fromfile(tmp_path / "out.raw").reshape(whole.shape), ((VALUES + 1) * 2)[[0, 0, 1, 2, 3, 4]])
    assert_same(gs.matmul(mapped, whole[0].T), gs.matmul(whole, whole[0].T))
    assert_same(gs.matmul(mapped, whole[0, 0]), gs.matmul(whole, whole[0, 0]))


def test_out_is_checked_and_returned(mapped, tmp_path):
    out = np.memmap(tmp_path / "out.raw", np.float64, "w+", shape=mapped.shape)
    assert gs.map("x + i", x=mapped[0], out=out) is out
    assert_same(np.array(out), VALUES[0] + np.arange(VALUES.size).reshape(VALUES.shape))
    assert gs.matmul(mapped, np.eye(11), out=out) is out
    gs.matmul(out, np.eye(11)[::-1], out=out)
    assert_same(np.array(out), VALUES[..., ::-1] + 0)
    with pytest.raises(ValueError, match="out, which is 9x11"):
        gs.map("x", x=mapped, out=out[0])
    with pytest.raises(ValueError, match="out is 9x11"):
        gs.matmul(mapped, np.eye(11), out=out[0])
    with pytest.raises(TypeError, match="to cast it"):
        gs.map("x / 2", x=mapped, out=np.zeros(mapped.shape, int))


def test_an_input_of_swapped_bytes_may_overlap_out(mapped, tmp_path):
    out = np.memmap(tmp_path / "out.raw", np.int32, "w+", shape=(600,))
    out[:] = np.arange(600)
    wanted = np.array(out.view(">i4")[::-1], np.int32)
    assert_same(np.array(gs.map("x", x=out.view(">i4")[::-1], out=out)), wanted)


def test_a_product_of_truth_values_is_one(mapped, tmp_path):
    truths = np.memmap(tmp_path / "truths.raw", bool, "w+", shape=VALUES.shape)
    truths[...] = VALUES > 5
    wanted = (VALUES > 5) @ (VALUES[0].T > 0)
    assert_same(gs.matmul(truths, VALUES[0].T > 0), wanted)
    assert_same(gs.matmul(truths, VALUES[0].T > 0, out=np.zeros(wanted.shape, int)), wanted.astype(int))


def test_slabs_go_to_a_device(mapped, device):
    assert_same(gs.histogram(mapped, device=device), np.histogram(np.array(mapped)))
    assert_same(gs.map("x + i", x=mapped, device=device), gs.map("x + i", x=np.array(mapped)))


def test_unsaved_changes_to_a_private_mapping_survive(mapped):
    private = np.load(mapped.filename, mmap_mode="c")
    private[...] = 7
    assert gs.histogram(private, [7, 8])[0].tolist() == [VALUES.size]
    assert (private == 7).all()


def test_memory_does_not_grow_with_the_file(tmp_path):
    with open(tmp_path / "zeros.raw", "wb") as file:
        file.truncate(1 << 30)
    code = """if True:
        import sys, numpy as np, gridstride as gs
        counts, _ = gs.histogram(np.memmap(sys.argv[1], ">f4", "r"))
        print(counts.max(), *[line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line])"""
    most, peak_kib = map(int, subprocess.check_output([sys.executable, "-c", code, tmp_path / "zeros.raw"]).split())
    assert most == 1 << 28
    assert peak_kib < 256 << 10
