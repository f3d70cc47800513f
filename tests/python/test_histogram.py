import inspect

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from oracle import NUMBER_TYPES, TYPES, assert_agree, assert_same, laid_out

import gridstride as gs


def values_of(dtype, shape, finite=True):
    """Mostly near one another, so that many fall on edges."""
    if np.dtype(dtype).kind != "f":
        return laid_out(dtype, shape, st.booleans() if dtype == "bool" else st.integers(0, 20))
    near = st.integers(-40, 40).map(lambda n: n / 4) | st.floats(-16, 16, width=np.dtype(dtype).itemsize * 8)
    # NumPy's own edges and counts come apart among subnormal numbers.
    near = near.filter(lambda x: x == 0 or abs(x) > 0.01)
    return laid_out(dtype, shape, near if finite else near | st.sampled_from([np.nan, np.inf, -np.inf]))


BOUNDS = st.tuples(st.integers(-12, 12), st.sampled_from([int, float, np.float32, np.float64, np.int64])).map(
    lambda pair: pair[1](pair[0] * 0.7)
)
RANGES = st.none() | st.tuples(BOUNDS, BOUNDS).map(sorted) | st.tuples(BOUNDS, BOUNDS)
EDGES = st.one_of(
    st.lists(st.integers(-10, 20) | st.floats(-10, 20), min_size=2, max_size=8).map(sorted),
    st.builds(
        np.linspace, st.integers(-5, 0), st.floats(1, 20), st.integers(2, 30), dtype=st.sampled_from(["f4", "f8"])
    ),
    st.builds(np.arange, st.integers(-5, 0), st.integers(9, 20), st.integers(1, 4)),
    st.just([3, 1, 2]),
)


def weights_for(data, shape):
    """Whole numbers, so that NumPy's sums are exact too."""
    return data.draw(st.none() | laid_out("float64", shape, st.integers(-3, 9)))


def assert_close_counts(got, wanted):
    assert got[0].dtype == wanted[0].dtype
    np.testing.assert_allclose(got[0], wanted[0], rtol=1e-13)
    assert_same(got[1:], wanted[1:])


@given(st.data(), st.sampled_from(TYPES), st.integers(-1, 12) | EDGES, RANGES, st.booleans())
def test_histogram_matches_numpy(data, dtype, bins, bounds, density):
    a = data.draw(values_of(dtype, data.draw(st.sampled_from([(), (0,), (30,), (4, 5)])), data.draw(st.booleans())))
    arguments = (a, bins, bounds, density, weights_for(data, a.shape))

    def by_numpy():
        # Its shortcut for even bins can miss by a bin in narrow types. Its search by the same edges cannot.
        edges = np.histogram(*arguments)[1]
        return np.histogram(a.astype(np.float64), edges, None, *arguments[3:])[0], edges

    assert_agree(lambda: gs.histogram(*arguments), by_numpy, assert_close_counts)


@given(st.data(), st.sampled_from(["auto", "fd", "sturges", "sqrt", "scott", "guess"]), st.none() | st.just((0, 9)))
def test_named_estimators_match_numpy(data, estimator, bounds):
    a = data.draw(values_of(data.draw(st.sampled_from(["int16", "float32", "float64"])), 40))
    assert_agree(lambda: gs.histogram(a, estimator, bounds), lambda: np.histogram(a, estimator, bounds))


@given(st.data(), st.integers(1, 3), st.sampled_from([0, 1, 25]), st.booleans(), st.booleans())
def test_histogramdd_matches_numpy(data, rank, size, as_table, density):
    if as_table:
        sample = data.draw(values_of(data.draw(st.sampled_from(NUMBER_TYPES)), (size, rank)))
    else:
        sample = [data.draw(values_of(data.draw(st.sampled_from(NUMBER_TYPES)), size)) for _ in range(rank)]
    bins = data.draw(st.integers(0, 6) | st.lists(st.integers(1, 6) | EDGES, min_size=rank, max_size=rank))
    bounds = data.draw(st.none() | st.lists(RANGES, min_size=rank, max_size=rank))
    arguments = (sample, bins, bounds, density, weights_for(data, size))
    assert_agree(lambda: gs.histogramdd(*arguments), lambda: np.histogramdd(*arguments), assert_close_counts)


@given(st.data(), st.integers(1, 6) | EDGES | st.tuples(st.integers(1, 6), st.integers(1, 6) | EDGES))
def test_histogram2d_matches_numpy(data, bins):
    assume(not isinstance(bins, list | np.ndarray) or len(bins) > 2)
    x, y = (data.draw(values_of("float32", 20, data.draw(st.booleans()))) for _ in "xy")
    assert_agree(lambda: gs.histogram2d(x, y, bins), lambda: np.histogram2d(x, y, bins))


@given(st.data(), st.sampled_from(["bool", "int8", "uint16", "int64", "float32"]), st.integers(-1, 30))
def test_bincount_matches_numpy(data, dtype, minlength):
    assume(dtype != "float32" or minlength >= 0)
    x = data.draw(values_of(dtype, data.draw(st.sampled_from([0, 20]))))
    weights = weights_for(data, x.shape) if x.size else None
    assert_agree(lambda: gs.bincount(x, weights, minlength), lambda: np.bincount(x, weights, minlength))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("histogram", ([1, 2, 1], [0, 1, 2, 3])),
        ("histogram", (range(5), np.int8(3), np.array([0, 4]))),
        ("histogram", (np.matrix([[1, 2], [3, 4]]),)),
        ("histogram", ([],)),
        ("histogram", ([1.0, np.nan],)),
        ("histogram", ([1], 2.5)),
        ("histogram", ([1], [[1, 2]])),
        ("histogram", ([1], 2, (0, np.inf))),
        ("histogram", ([1], 2, (0, 1, 2))),
        ("histogram", ([1], 2, 3)),
        ("histogram", ([1, 2], 2, None, None, [1])),
        ("histogram", ([1, 2], "auto", None, None, [1, 1])),
        ("histogram", (["a"],)),
        ("histogram", (np.array([1, 1 + 2e-16]), 10)),
        ("histogramdd", ([1, 2, 3],)),
        ("histogramdd", (np.arange(3),)),
        ("histogramdd", ([[1, 2, 3], [4, 5, 7]], (2, 3))),
        ("histogramdd", (np.ones((3, 2)), (2, 3, 4))),
        ("histogramdd", (np.ones((3, 2)), 2, [(0, 1)])),
        ("histogramdd", (np.ones((3, 2, 2)),)),
        ("histogramdd", (np.float32([[1e8], [1e8]]), 3)),
        ("histogram2d", ([1, 2], [1])),
        ("histogram2d", (1, 2)),
        ("histogram2d", ([1, 2], [3, 4], [2])),
        ("bincount", ([],)),
        ("bincount", ([-1],)),
        ("bincount", ([[1]],)),
        ("bincount", ([1], None, 1.5)),
        ("bincount", ([1], [1.0, 2.0])),
    ],
)
def test_existing_calls_work_unchanged(name, arguments):
    assert_agree(lambda: getattr(gs, name)(*arguments), lambda: getattr(np, name)(*arguments))


@pytest.mark.parametrize("name", ["histogram", "histogram2d", "histogramdd", "load", "save"])
def test_the_signature_starts_with_numpys(name):
    def parameters(module):
        return [
            (each.name, each.kind, each.default)
            for each in inspect.signature(getattr(module, name)).parameters.values()
        ]

    numpys = [each for each in parameters(np) if (name, each[0]) != ("save", "fix_imports")]
    assert parameters(gs)[: len(numpys)] == numpys


def test_weights_are_summed_in_float64():
    counts, _ = gs.histogram([0, 0, 1], 2, weights=np.float32([2**24, 1, 3]))
    assert_same(counts, np.array([2.0**24 + 1, 3]))


def test_axis_gives_a_histogram_for_each_position_on_the_others():
    image = np.random.default_rng(0).integers(0, 256, (9, 7, 3), np.uint8)
    counts, edges = gs.histogram(image, 16, (0, 256), axis=(0, 1))
    assert_same(counts, np.array([np.histogram(image[..., c], edges)[0] for c in range(3)]))
    assert_same(gs.bincount(image[0], axis=-1, minlength=256)[2], np.bincount(image[0, 2], minlength=256))
    weighted, _ = gs.histogram(image, 16, (0, 256), weights=[1, 2, 3], axis=(0, 1))
    assert_same(weighted, counts * np.c_[[1.0, 2, 3]])


def test_out_is_overwritten_unless_it_accumulates():
    out = np.full(2, 99)
    assert gs.histogram([0, 1, 1], 2, out=out)[0] is out
    gs.histogram([0], 2, (0, 1), out=out, accumulate=True)
    assert out.tolist() == [2, 2]
    with pytest.raises(ValueError, match="the counts are 3, and out is 2"):
        gs.histogram([0], 3, out=out)
    with pytest.raises(TypeError, match="out must hold float64"):
        gs.histogram([0], 2, weights=[0.5], out=out)
    with pytest.raises(ValueError, match="needs `out`"):
        gs.histogram([0], 2, accumulate=True)
    for bins in (2, "sqrt"):
        with pytest.raises(ValueError, match="each call"):
            gs.histogram([0, 1, 2], bins, out=out, accumulate=True)
    assert out.tolist() == [2, 2]


def test_device_sends_the_work_and_brings_the_counts_back(device):
    x, y = np.random.default_rng(1).normal(size=(2, 5000)).astype(np.float32)
    assert_same(gs.histogram(x, 50, device=device), np.histogram(x, 50))
    assert_same(gs.histogram2d(x, y, 5, weights=np.sign(x), device=device), np.histogram2d(x, y, 5, weights=np.sign(x)))
    with pytest.raises(ValueError, match="range is not finite"):
        gs.histogram(np.append(x, np.float32("nan")), device=device)


@pytest.mark.parametrize("values_type", ["float16", "float32", "float64", "int8"])
@pytest.mark.parametrize("bound_type", [np.float16, np.float32, np.float64, np.int8])
def test_bounds_of_numpys_types_round_the_edges_as_numpy_does(bound_type, values_type):
    random = np.random.default_rng(1)
    values = random.uniform(-9, 9, 50).astype(values_type)
    for _ in range(20):
        low, high, bins = bound_type(random.uniform(-9, -1)), random.uniform(1, 9), int(random.integers(1, 40))
        for bounds in ((low, high), (low, bound_type(high))):
            assert_same(gs.histogram(values, bins, bounds)[1], np.histogram_bin_edges(values, bins, bounds))
