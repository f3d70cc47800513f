import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from oracle import TYPES, assert_agree, assert_same, laid_out

import gridstride as gs

SHAPES = arrays.mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0, max_side=5, max_dims=3)


def assert_same_but_integers_are_floats(got, wanted):
    assert_same(got, wanted.astype(np.float64) if wanted.dtype.kind in "iu" else wanted)


@given(st.data(), SHAPES)
def test_matches_numpy_for_any_types_shapes_and_layouts(data, shapes):
    # The sums are then exact in every type.
    small = st.integers(0, 3)
    a, b = (
        data.draw(laid_out(dtype, shape, st.booleans() if dtype == "bool" else small))
        for shape in shapes.input_shapes
        for dtype in [data.draw(st.sampled_from(TYPES))]
    )
    assert_agree(lambda: gs.matmul(a, b), lambda: np.matmul(a, b), assert_same_but_integers_are_floats)


@given(arrays.array_shapes(min_dims=0, max_side=3), arrays.array_shapes(min_dims=0, max_side=3))
def test_refuses_the_shapes_that_numpy_refuses(first, second):
    a, b = np.ones(first), np.ones(second)
    assert_agree(lambda: gs.matmul(a, b), lambda: np.matmul(a, b))


A = np.arange(24.0).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (([[1.0, 2.0]], [3.0, 4.0]), {}),
        ((np.matrix([[1.0, 2.0]]), np.ones((2, 2))), {}),
        ((np.matrix([[1.0, 2.0]]), np.ones((2, 2))), {"subok": False}),
        ((A, A[0].T), {"dtype": np.float32}),
        ((A, A[0].T), {"dtype": "f4", "casting": "safe"}),
        ((A, A[0].T), {"dtype": int}),
        ((A, A[0].T), {"order": "F"}),
        ((A, A[0].T), {"order": "Z"}),
        ((A, A), {"axes": [(1, 2), (2, 1), (0, 1)]}),
        ((A, A[:, 0, 0]), {"axes": [(1, 0), 0, 1]}),
        ((A, A), {"axes": [(1, 2), (2, 1)]}),
        ((A, A[0].T, np.zeros((2, 3, 3), int)), {}),
        ((A, A[0].T, np.zeros((2, 3))), {}),
        ((A, A[0].T, [0]), {}),
    ],
)
def test_existing_calls_work_unchanged(arguments, options):
    def compare(got, wanted):
        assert_same(got, wanted)
        assert got.flags.f_contiguous == wanted.flags.f_contiguous

    assert_agree(lambda: gs.matmul(*arguments, **options), lambda: np.matmul(*arguments, **options), compare)


@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
def test_out_keeps_its_type_and_may_be_an_input(dtype):
    a = np.array([[1, 2], [0, 3]]).astype(dtype)
    wanted = a @ a
    assert gs.matmul(a, a, out=a) is a
    assert_same(a, wanted)


def test_device_sends_the_work_and_meets_the_error_bound(device):
    a, b = np.random.default_rng(0).normal(size=(2, 300, 300)).astype(np.float32)
    bound = 302 * 2.0**-24 * (abs(a) @ abs(b.T))
    for product in (
        gs.matmul(a, b.T, device=device),
        gs.matmul(a, b.T, np.empty_like(a), device=device, precision="fma"),
    ):
        assert product.dtype == np.float32
        assert (abs(product - a.astype(float) @ b.T) <= bound).all()


def test_precision_is_checked():
    with pytest.raises(ValueError, match="'auto' or 'fma'"):
        gs.matmul(A, A[0].T, precision="tf32")


def test_two_labelled_inputs_are_refused():
    class Labelled(list):
        to_numpy = np.array

    assert gs.matmul(Labelled([1.0, 2.0]), [3.0, 4.0]) == 11
    with pytest.raises(TypeError, match="both inputs have labels"):
        gs.matmul(Labelled([1.0]), Labelled([1.0]))
