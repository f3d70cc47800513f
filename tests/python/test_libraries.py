"""Each library's arrays go in with no copy, and its own kind comes out."""

import gc
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from libraries import Foreign
from oracle import TYPES

import gridstride as gs
from gridstride import _native
from gridstride._libraries import library_of

RANDOM = np.random.default_rng(0)
X, W = RANDOM.normal(size=(2, 60, 50)).astype(np.float32)


def assert_equal(kind, got, wanted):
    wanted = np.asarray(wanted)
    if not kind.has_64_bits and wanted.itemsize == 8:
        wanted = wanted.astype(wanted.dtype.kind + "4")
    np.testing.assert_array_equal(kind.read(got), wanted, strict=True)


def test_map(kind):
    x, w = kind.make(X), kind.make(W)
    assert_equal(kind, gs.map("sqrt(x*x + w*w)", x=x, w=w), np.sqrt(X * X + W * W))
    assert_equal(kind, gs.map("x * k + w", x=x.T[::2, 1:], w=w[1:, 3], k=0.1), X.T[::2, 1:] * 0.1 + W[1:, 3])
    assert_equal(kind, gs.map("x * k", x=x, k=np.float64(0.1)), X * np.float64(0.1))
    assert_equal(kind, gs.map("i", x=x), np.arange(X.size).reshape(X.shape))
    assert_equal(kind, gs.map("x > 0", x=x[:0]), X[:0] > 0)
    assert_equal(kind, gs.map("x + 1", x=x[3, 4]), X[3, 4] + 1)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type(kind, dtype):
    values = np.arange(5).astype(dtype)
    assert_equal(kind, gs.map("x * x", x=kind.make(values)), values * values)


def test_histograms(kind):
    x, w = kind.make(X), kind.make(W)
    whole = np.round(W * 3)
    for got, wanted in [
        (gs.histogram(x), np.histogram(X)),
        (gs.histogram(x, 20000, (-2, 2)), np.histogram(X, 20000, (-2, 2))),
        (gs.histogram(x, 7, (x.min(), x.max())), np.histogram(X, 7)),
        (gs.histogram(x, "auto"), np.histogram(X, "auto")),
        (
            gs.histogram(x, [-1, 0, 3], weights=kind.make(whole)),
            np.histogram(X, [-1, 0, 3], weights=whole.astype(float)),
        ),
        (gs.histogram(x, kind.make(np.float32([-1, 0.5, 3]))), np.histogram(X, np.float32([-1, 0.5, 3]))),
        (gs.histogram(x[:0], 3), np.histogram(X[:0], 3)),
        (gs.histogram2d(x[0], w[0], (3, 4)), np.histogram2d(X[0], W[0], (3, 4))),
        (gs.histogramdd(x[:, :3], 2)[:1], np.histogramdd(X[:, :3], 2)[:1]),
        ([gs.histogram(x, 4, (0, 1), axis=1)[0]], [[np.histogram(row, 4, (0, 1))[0] for row in X]]),
        ([gs.bincount(kind.make(np.int32([1, 4, 4])))], [np.bincount([1, 4, 4])]),
    ]:
        for each, its in zip(got, wanted, strict=True):
            assert_equal(kind, each, its)
    np.testing.assert_allclose(kind.read(gs.histogram(x, density=True)[0]), np.histogram(X, density=True)[0], rtol=1e-6)


def test_matmul(kind):
    a, b = np.round(X * 3), np.round(W * 3)
    assert_equal(kind, gs.matmul(kind.make(a), kind.make(b).T), a @ b.T)
    assert_equal(kind, gs.matmul(kind.make(a[0]), kind.make(b[0])), a[0] @ b[0])
    assert_equal(kind, gs.matmul(kind.make(np.int32(a)), kind.make(np.int32(b.T))), np.float64(a @ b.T))
    large = RANDOM.integers(-9, 9, (1024, 1024)).astype(np.float32)
    assert_equal(kind, gs.matmul(kind.make(large), kind.make(large)), large @ large)


def test_out(kind):
    x = kind.make(X)
    if not kind.is_mutable:
        with pytest.raises(TypeError, match="cannot be changed"):
            gs.map("x + 1", x=x, out=x)
        return
    half = x[:, ::2]
    assert gs.map("x + 1", x=half, out=half) is half
    assert_equal(kind, x, np.where(np.arange(50) % 2, X, X + 1))
    counts = kind.make([1, 1])
    gs.histogram(x[:, 1], 2, (-9, 9), out=counts, accumulate=True)
    assert_equal(kind, counts, np.histogram(X[:, 1], 2, (-9, 9))[0] + 1)


def test_save(kind, tmp_path):
    gs.save(tmp_path / "x.npy", kind.make(X).T)
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), X.T, strict=True)


def test_an_input_is_not_copied(kind):
    view = kind.make(X).T[1::2, 3:]
    if isinstance(view, np.ndarray):
        view.flags.writeable = False
    assert _native.Call(library_of(view), None).take("x", view).address == kind.address(view)


def test_a_result_outlives_its_input_and_does_not_keep_it():
    x = np.ones(1 << 20)
    watched = weakref.ref(x)
    y = gs.map("x + 1", x=x)
    del x
    assert watched() is None
    gs.map("x + 7", x=y)
    gc.collect()
    assert (y == 2).all()


def test_arrays_on_two_devices_are_refused(gpu_kind):
    x = gpu_kind.make(X)
    with pytest.raises(ValueError, match="x is on cuda:0 and w is on cpu"):
        gs.map("x + w", x=x, w=W)
    with pytest.raises(ValueError, match="device= sends only host arrays"):
        gs.histogram(x, device="cpu")


def test_two_libraries_are_refused():
    torch, jax = pytest.importorskip("torch"), pytest.importorskip("jax")
    with pytest.raises(TypeError, match="PyTorch's and another JAX's"):
        gs.matmul(torch.ones(2), jax.numpy.ones(2))


def test_jax_tracers_are_refused_with_a_way_round():
    jax = pytest.importorskip("jax")
    with pytest.raises(TypeError, match="pure_callback"):
        jax.jit(lambda x: gs.map("x + 1", x=x))(X)
    traced = jax.jit(lambda x: jax.pure_callback(lambda x: gs.map("x + 1", x=np.asarray(x)), x, x))
    np.testing.assert_array_equal(traced(X), X + 1)


def test_jax_keeps_64_bits_when_they_are_enabled(kind):
    if kind.has_64_bits:
        pytest.skip("this is about JAX")
    with kind.jax.enable_x64(True):
        assert kind.read(gs.histogram(kind.make(X))[0]).dtype == np.int64


class ForeignWithNamespace(Foreign):
    def __array_namespace__(self):
        return self

    def from_dlpack(self, result):
        return ForeignWithNamespace(np.from_dlpack(result))


def test_any_library_with_dlpack_serves():
    np.testing.assert_array_equal(gs.map("x + 1", x=Foreign(X)), X + 1, strict=True)
    np.testing.assert_array_equal(gs.map("x + 1", x=ForeignWithNamespace(X)).array, X + 1, strict=True)
    np.testing.assert_array_equal(gs.histogram(Foreign(X))[0], np.histogram(X)[0], strict=True)


def test_an_unknown_library_on_a_gpu_gets_dlpack_back(gpu_kind):
    result = gs.map("x + 1", x=Foreign(gpu_kind.make(X)))
    np.testing.assert_array_equal(pytest.importorskip("cupy").from_dlpack(result).get(), X + 1)


def test_importing_gridstride_imports_no_other_array_library():
    code = (
        "import sys, gridstride as gs; gs.matmul([1], [2]); gs.histogram([1]); gs.map('x', x=[1]); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "gridstride._native" in loaded
    assert not {"torch", "cupy", "jax", "dask", "ml_dtypes"} & set(loaded)


def test_other_threads_run_during_the_work():
    # Python would not otherwise switch threads within this test, so only the call itself can let the other one in.
    a = np.ones((1200, 1200))
    go, ran = threading.Event(), threading.Event()
    threading.Thread(target=lambda: (go.wait(), ran.set())).start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        for _ in range(50):
            if not ran.is_set():
                gs.matmul(a, a)
        assert ran.is_set()
    finally:
        sys.setswitchinterval(interval)


def test_threads_may_call_at_once(kind):
    x = kind.make(X)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda k: (gs.map("x + k", x=x, k=k), gs.histogram(x, k)[0]), range(1, 25)))
    for k, (mapped, counts) in enumerate(results, 1):
        assert_equal(kind, mapped, X + k)
        assert_equal(kind, counts, np.histogram(X, k)[0])
