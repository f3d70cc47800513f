import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from oracle import TYPES, assert_agree, assert_same, laid_out

import gridstride as gs

EXPRESSIONS = ["x + w", "x * w + x", "x - w", "x / w", "x < w", "where(x > w, x, w)", "sqrt(abs(x)) + w", "x & w"]
FUNCTIONS = {"where": np.where, "sqrt": np.sqrt, "abs": np.abs}


@given(st.data(), st.sampled_from(EXPRESSIONS), arrays.mutually_broadcastable_shapes(num_shapes=2, min_side=0))
def test_matches_numpy_for_any_types_and_layouts(data, expression, shapes):
    x, w = (data.draw(laid_out(data.draw(st.sampled_from(TYPES)), shape)) for shape in shapes.input_shapes)

    def by_numpy():
        return eval(expression, FUNCTIONS, {"x": x, "w": w})[()]

    assert_agree(lambda: gs.map(expression, x=x, w=w), by_numpy)


@given(
    arrays.arrays(st.sampled_from(TYPES), 3),
    st.booleans() | st.integers(0, 100) | st.floats() | st.sampled_from(TYPES).map(lambda name: np.dtype(name).type(3)),
)
def test_numbers_promote_as_in_numpy(x, k):
    assert_agree(lambda: gs.map("x * k", x=x, k=k), lambda: x * k)


def test_lists_positions_and_awkward_names():
    assert_same(gs.map("x + 1", x=[1, 2]), np.array([2, 3]))
    assert_same(gs.map("col / cols", shape=(1, 4), dtype="f32"), np.float32([[0, 0.25, 0.5, 0.75]]))
    assert_same(gs.map("out + shape", {"out": [1.0], "shape": 2}), np.array([3.0]))
    assert gs.map("x", x=[1], dtype="uint8").dtype == np.uint8
    assert gs.map("x", x=[1], dtype=float).dtype == np.float64


def test_an_input_that_is_not_used_gets_a_warning():
    with pytest.warns(UserWarning, match="does not use where") as caught:
        gs.map("x + 1", x=[1], where=[False])
    assert caught[0].filename == __file__


def test_a_forked_child_is_told_that_the_driver_is_gone(device):
    code = """if True:
        import os, sys, gridstride as gs
        gs.devices()
        if os.fork() == 0:
            print(gs.map("x + 1", x=1), gs.absent_backends()[sys.argv[1]], flush=True)
            os._exit(0)
        os.wait()"""
    told = subprocess.check_output([sys.executable, "-W", "ignore", "-c", code, device], text=True, timeout=60)
    assert told.startswith("2 its driver was started before this process was forked")


def test_a_result_is_an_ordinary_writable_array():
    y = gs.map("x + 1", x=np.zeros(3))
    y += 1
    assert y.tolist() == [2, 2, 2]


def test_out_may_be_a_view_or_overlap_an_input():
    x = np.arange(6.0)
    shifted = x[1:]
    assert gs.map("x * 10", x=x[:-1], out=shifted) is shifted
    assert x.tolist() == [0, 0, 10, 20, 30, 40]


def test_bfloat16_goes_through_ml_dtypes():
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    x = np.array([1, 2.5, 300], bfloat16)
    assert_same(gs.map("x * x", x=x), x * x)


def test_device_sends_the_work_and_brings_the_result_back(device):
    x = np.arange(12, dtype=np.float32).reshape(3, 4).T
    assert_same(gs.map("x * k + row", x=x, k=np.float32(2), device=device), x * 2 + np.c_[:4])
    out = np.zeros((2, 4, 6), np.int16)[..., ::2]
    gs.map("x + 1", x=x, out=out, dtype=out.dtype, device=next(each for each in gs.devices() if each.backend == device))
    assert_same(out, np.broadcast_to(x + 1, (2, 4, 3)).astype(np.int16))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: gs.map("x +", x=[1]), ValueError, "column 4"),
        (lambda: gs.map("x + y", x=[1]), ValueError, "unknown name 'y'"),
        (lambda: gs.map("x + y", x=[1, 2], y=[1, 2, 3]), ValueError, "x is 2 and y is 3"),
        (lambda: gs.map("x", [1]), TypeError, "by its name"),
        (lambda: gs.map(np.sqrt, x=[1]), TypeError, "expression must be text"),
        (lambda: gs.map("x", {"x": 1}, x=2), TypeError, "given twice"),
        (lambda: gs.map("x", {3: 1}), TypeError, "name must be text"),
        (lambda: gs.map("x", x=np.ones(1, "m8[s]")), TypeError, "x holds timedelta64"),
        (lambda: gs.map("x", x=None), TypeError, "x is a NoneType"),
        (lambda: gs.map("x", x=np.ma.array([1], mask=[True])), TypeError, "mask would be lost"),
        (lambda: gs.map("x", x=1 << 70), ValueError, "64 bits"),
        (lambda: gs.map("x", x=[1], dtype=object), TypeError, "no object"),
        (lambda: gs.map("x", x=[1], dtype="i8"), ValueError, '"int64" or "int8"'),
        (lambda: gs.map("x", x=[1], dytpe="f4"), TypeError, "no option dytpe"),
        (lambda: gs.map("x / 2", x=[1], out=np.zeros(1, int)), TypeError, 'pass dtype="int64"'),
        (lambda: gs.map("x + 2", x=[1], out=np.zeros(1, bool)), TypeError, "out holds bool"),
        (lambda: gs.map("x", x=[1], out=[0]), TypeError, "must be an array"),
        (lambda: gs.map("x", x=[1], out=np.frombuffer(b"12345678")), ValueError, "out is read-only"),
        (lambda: gs.map("x", x=[1], out=np.zeros(1, ">f8")), ValueError, "native byte order"),
        (lambda: gs.map("x", x=[1], device="gpu"), ValueError, "'gpu' is not a device"),
        (lambda: gs.map("x", x=[1], device="cuda:99"), gs.AbsentDeviceError, "cuda:99 is absent"),
        (lambda: gs.map("1", shape=1 << 50), MemoryError, "too little memory"),
    ],
)
def test_a_mistake_names_its_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
