"""Whatever is passed, a call returns or raises an ordinary error in words of its own."""

import inspect
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gridstride as gs

ODD = [None, True, -1, 0, 2, 1 << 40, 1 << 70, -(1 << 63), 0.5, float("nan"), float("inf"), 1j, "", "x", "\0", "\udc80"]
ODD += [b"x", (), [], {}, {"x": 1}, [[1], [1, 2]], (0, 1), [None, None], [(0, 1), (0, 1)], object(), int, "f32", "auto"]
ODD += [np.ones(()), np.ones(0), np.ones((2, 2)), np.ones(4, np.float32), np.ones((1,) * 40), np.array([None]), [-1, 0]]
ODD += [np.array(["a"]), np.zeros(2, "M8[s]"), np.zeros(2, np.longdouble), np.zeros(2, "i4,f4"), np.arange(4), range(3)]

SQUARE = np.ones((2, 2))
KERNEL = gs.Kernel(Path(__file__).parents[2] / "examples" / "add.cu")
LAUNCH = {"grid": 1, "block": 4, "x": np.ones(4, np.float32), "amount": 1, "n": 4}
GOOD_CALLS = {
    "map": (gs.map, ["x + 1", None], {"x": SQUARE}),
    "histogram": (gs.histogram, [SQUARE], {}),
    "histogram2d": (gs.histogram2d, [SQUARE[0], SQUARE[1]], {}),
    "histogramdd": (gs.histogramdd, [SQUARE], {}),
    "bincount": (gs.bincount, [[1, 2]], {}),
    "matmul": (gs.matmul, [SQUARE, SQUARE], {}),
    "load": (gs.load, ["good.npy"], {}),
    "save": (gs.save, ["new.npy", SQUARE], {}),
    "from_source": (gs.Kernel.from_source, ["__global__ void f() {}"], {}),
    "run": (lambda **options: KERNEL.run(**{"device": "sim", "timeout": 0.2} | options), [], LAUNCH | {"shared": 0}),
    "explain": (KERNEL.explain, [], LAUNCH | {"timeout": 0.2}),
}


@pytest.fixture(autouse=True)
def in_a_folder_with_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("good.npy", SQUARE)


def places_in(name):
    """The positions and the keywords that a call takes."""
    function, arguments, options = GOOD_CALLS[name]
    rest = list(inspect.signature(function).parameters.values())[len(arguments) :]
    named = {each.name for each in rest if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)}
    return [*range(len(arguments)), *sorted({*options, *named})]


def call_with(name, changes):
    function, arguments, options = GOOD_CALLS[name]
    arguments, options = list(arguments), dict(options)
    for place, odd in changes.items():
        (arguments if isinstance(place, int) else options)[place] = odd.copy() if isinstance(odd, np.ndarray) else odd
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            function(*arguments, **options)
    except (TypeError, ValueError, MemoryError, FileNotFoundError, gs.DeviceError) as error:
        assert str(error), changes
        assert "incompatible function arguments" not in str(error), changes


@pytest.mark.parametrize("name", GOOD_CALLS)
def test_each_odd_value_in_each_place(name):
    for place in places_in(name):
        for odd in ODD:
            call_with(name, {place: odd})


@pytest.mark.parametrize("name", GOOD_CALLS)
@given(data=st.data())
def test_several_odd_values_at_once(name, data):
    call_with(name, data.draw(st.dictionaries(st.sampled_from(places_in(name)), st.sampled_from(ODD), min_size=2)))
