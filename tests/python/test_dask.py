import os
import signal
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libraries import KINDS
from oracle import assert_same

import gridstride as gs

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

RANDOM = np.random.default_rng(0)
X, W = RANDOM.normal(size=(2, 12, 10)).astype(np.float32)
LABELS = RANDOM.integers(0, 30, 100)
CHUNKS = st.tuples(st.integers(3, 12), st.integers(3, 10))


def assert_lazily_same(got, wanted):
    """Also holds what each result claims beforehand to what it then is."""
    if isinstance(wanted, tuple | list):
        for each, its in zip(got, wanted, strict=True):
            assert_lazily_same(each, its)
        return
    assert isinstance(got, da.Array)
    assert got.dtype == wanted.dtype
    assert all(np.isnan(claimed) or claimed == n for claimed, n in zip(got.shape, wanted.shape, strict=True))
    assert_same(np.asarray(got.compute(scheduler="synchronous")), np.asarray(wanted))


@settings(max_examples=15)
@given(CHUNKS, CHUNKS, st.sampled_from(["x * k + w", "x > w", "i + row * cols - col * rows + w", "i", "x + v"]))
def test_map_is_one_machines(first, second, expression):
    inputs = {"x": X, "w": W[0], "v": W[:, :1], "k": 0.5}
    lazy = inputs | {"x": da.from_array(X, first), "w": da.from_array(W[0], second[1])}
    assert_lazily_same(gs.map(expression, **lazy), gs.map(expression, **inputs))


@settings(max_examples=25)
@given(
    CHUNKS,
    st.sampled_from([{}, {"range": (-1, 1)}, {"bins": [-1, 0, 0.1, 2]}, {"bins": 3, "density": True}]),
    st.sampled_from([None, 0, -1, (0, 1)]),
    st.booleans(),
)
def test_histogram_is_one_machines(chunks, options, axis, weighted):
    weights = np.round(W * 4) + 20 if weighted else None
    got = gs.histogram(da.from_array(X, chunks), **options, weights=weights, axis=axis)
    assert_lazily_same(got, gs.histogram(X, **options, weights=weights, axis=axis))


def test_the_other_histograms():
    x, labels = da.from_array(X, 5), da.from_array(LABELS, 17)
    assert_lazily_same(
        gs.histogram2d(x[0], W[0], (3, 4), density=True), np.histogram2d(X[0], W[0], (3, 4), density=True)
    )
    bounds = [None, (0, 1), None]
    assert_lazily_same(gs.histogramdd(x[:, :3], 2, bounds), np.histogramdd(X[:, :3], 2, bounds))
    assert_lazily_same(gs.bincount(labels), np.bincount(LABELS))
    assert_lazily_same(gs.bincount(labels, labels, 50), np.bincount(LABELS, LABELS, 50))
    assert_lazily_same(gs.bincount(labels[:0], minlength=2), np.bincount(LABELS[:0], minlength=2))
    assert_lazily_same(gs.histogram(x[:0]), np.histogram(X[:0]))


def test_chunks_of_unknown_size():
    x = da.from_array(X.ravel(), 7)
    assert_lazily_same(gs.histogram(gs.map("x * 2", x=x[x > 1])), np.histogram(X[X > 1] * 2))
    kept, whole = x[x > 1], X[X > 1]
    assert_lazily_same(gs.map("a - b", a=kept, b=kept * 2), -whole)
    assert_lazily_same(gs.histogram2d(kept, -kept, weights=kept > 2), np.histogram2d(whole, -whole, weights=whole > 2))
    assert_lazily_same(gs.histogram(x[x > 99]), np.histogram(X[X > 99]))
    rows = da.from_array(X, 2)
    assert_lazily_same(gs.histogram(rows[rows[:, 0] > 0.5]), np.histogram(X[X[:, 0] > 0.5]))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        gs.map("x + i", x=x[x > 1])


@pytest.mark.parametrize(
    ("first", "second"),
    [((12, 10), (10, 7)), ((10,), (10, 7)), ((12, 10), (10,)), ((10,), (10,)), ((3, 1, 4, 10), (5, 10, 2))],
)
@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "bool"])
def test_matmul_is_one_machines(first, second, dtype):
    a, b = (RANDOM.integers(-40, 40, shape).astype(dtype) for shape in (first, second))
    assert_lazily_same(gs.matmul(da.from_array(a, 4), da.from_array(b, 3)), gs.matmul(a, b))
    assert_lazily_same(gs.matmul(da.from_array(a), b), gs.matmul(a, b))


def test_nothing_is_computed_until_asked_but_mistakes_show_at_once():
    x = da.from_delayed(dask.delayed(lambda: 1 / 0)(), (4, 4), np.float32)
    for result in (gs.map("x + 1", x=x), gs.histogram(x)[0], gs.histogram(x)[1], gs.matmul(x, x)):
        with pytest.raises(ZeroDivisionError):
            result.compute()
    for call, error, cause in [
        (lambda: gs.map("x + y", x=x), ValueError, "unknown name 'y'"),
        (lambda: gs.map("x", x=x, out=X), TypeError, "dask.array.store"),
        (lambda: gs.histogram(x, range=(1, 0)), ValueError, "reversed"),
        (lambda: gs.matmul(x, x, device="gpu"), ValueError, "not a device"),
        (lambda: gs.histogram(x, axis=2), ValueError, "no axis 2"),
        (lambda: gs.histogram(x, "auto"), TypeError, "give a number of bins"),
        (lambda: gs.bincount(x[0]), TypeError, "must be integers"),
        (lambda: gs.matmul(x, x[1:]), ValueError, "columns of the first"),
    ]:
        with pytest.raises(error, match=cause):
            call()


def test_chunks_go_to_the_workers_device(device):
    x = da.from_array(X, 6)
    assert_lazily_same(gs.histogram(gs.map("x * 2", x=x, device=device), device=device), np.histogram(X * 2))


def test_chunks_on_a_gpu_stay_there():
    kind = KINDS["cupy-cuda"]()
    whole = np.round(X * 4)
    x = da.from_array(kind.make(whole), 5, asarray=False)
    for got, wanted in [
        (gs.map("x + col", x=x), whole + np.arange(10)),
        (gs.matmul(x, x.T), whole @ whole.T),
        *zip(gs.histogram(x, density=True), np.histogram(whole, density=True), strict=True),
    ]:
        assert_same(kind.read(got.compute()), wanted)


@pytest.mark.parametrize(
    "operation",
    [
        lambda x: gs.matmul(x, x.T),
        lambda x: gs.map("a + b", a=x, b=x.T),
        lambda x: gs.histogram(x, 3000, (0, 1), axis=1)[0],
    ],
    ids=["matmul", "map", "histogram"],
)
def test_dropping_a_chunk_gives_its_memory_back(operation):
    """Or else a worker that pauses for lack of memory stays paused, however much it spills."""
    resident = pytest.importorskip("psutil").Process().memory_info
    graph = operation(da.ones((3000, 1), chunks=-1)).dask
    held = dask.get(dict(graph), next(key for key in graph if key[0].startswith("gridstride-")))
    size, before = held.nbytes, resident().rss
    del held
    assert before - resident().rss > 0.9 * size > 6e7


@pytest.fixture
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as connected:
        yield connected


def test_a_cluster_counts_the_same_though_a_worker_is_killed(client, tmp_path):
    def chunk(number):
        return np.random.default_rng(number).normal(size=50_000).astype(np.float32)

    def noted_chunk(number):
        (tmp_path / f"{number}-{os.getpid()}").touch()
        # The later chunks wait for the kill, so that it falls part-way whatever the machine's speed.
        while len(list(tmp_path.iterdir())) > 12 and not (tmp_path / "killed").exists():
            time.sleep(0.01)
        return chunk(number)

    x = da.concatenate([da.from_delayed(dask.delayed(noted_chunk)(k), (50_000,), np.float32) for k in range(40)])
    squares = gs.map("x * x", x=x)
    table = x.reshape(-1, 5)
    futures = client.compute([*gs.histogram(squares, 1000), gs.histogram(x, 64, (-3, 3))[0], gs.matmul(table.T, table)])

    deadline = time.monotonic() + 120
    while len(list(tmp_path.iterdir())) <= 12:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    workers = [path.name.split("-")[1] for path in tmp_path.iterdir()]
    os.kill(int(max(workers, key=workers.count)), signal.SIGKILL)
    (tmp_path / "killed").touch()

    counts, edges, in_range, product = client.gather(futures)
    whole = np.concatenate([chunk(k) for k in range(40)])
    assert_same((counts, edges), np.histogram(whole * whole, 1000))
    assert_same(in_range, np.histogram(whole, 64, (-3, 3))[0])
    np.testing.assert_allclose(
        product, whole.reshape(-1, 5).T.astype(float) @ whole.reshape(-1, 5), rtol=1e-5, atol=0.1
    )
    made = [path.name.split("-") for path in tmp_path.glob("*-*")]
    assert len(made) > 40, "no lost chunk had to be made again"
    assert len({worker for _, worker in made}) >= 2
