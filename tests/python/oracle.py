"""Holds gridstride to NumPy: the same result, or the same class of exception."""

import warnings

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

NUMBER_TYPES = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
NUMBER_TYPES += ["float16", "float32", "float64"]
TYPES = ["bool", *NUMBER_TYPES]


def assert_same(got, wanted):
    if isinstance(wanted, tuple | list):
        assert type(got) is type(wanted)
        for each, its in zip(got, wanted, strict=True):
            assert_same(each, its)
    else:
        assert type(got) is type(wanted)
        np.testing.assert_array_equal(got, wanted, strict=True)
        assert got.dtype.type is wanted.dtype.type


def assert_agree(ours, numpys, compare=assert_same):
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            wanted = numpys()
    except (TypeError, ValueError) as error:
        with pytest.raises(TypeError if isinstance(error, TypeError) else ValueError):
            ours()
    else:
        compare(ours(), wanted)


@st.composite
def laid_out(draw, dtype, shape, elements=None):
    """An array in one of the ways that NumPy can hold it."""
    array = draw(arrays.arrays(dtype, shape, elements=elements))
    layout = draw(st.sampled_from(["plain", "fortran", "reversed", "spaced", "swapped", "field", "read-only"]))
    if layout == "fortran":
        return np.array(array, order="F")
    if layout == "reversed" and array.ndim:
        return np.flip(np.flip(array).copy())
    if layout == "spaced":
        return np.stack([array, array], axis=-1)[..., 1]
    if layout == "swapped":
        return array.astype(array.dtype.newbyteorder())
    if layout == "field":
        records = np.zeros(array.shape, [("pad", "u1"), ("value", array.dtype)])
        records["value"] = array
        return records["value"]
    array.flags.writeable = layout != "read-only"
    return array
