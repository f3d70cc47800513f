"""A message advises Python's arguments, and not the command's options."""

import numpy as np
import pytest

import gridstride as gs

TWO = "__global__ void first(int* x) {}\ntemplate <int N> __global__ void second(int* x) {}"


@pytest.mark.parametrize(
    ("content", "options", "advice", "cure"),
    [
        ("a;b\n1,234;5.678\n", {}, "decimal= sets the mark", {"decimal": ",", "columns": "a"}),
        (
            "x,1\n1,2\n3,y\n",
            {},
            "say header=True, or else pick those with numbers by columns=",
            {"columns": 0, "header": True},
        ),
        ("\0\1\2\3", {}, 'raw="uint8"', {"raw": "uint8"}),
    ],
)
def test_loading(tmp_path, content, options, advice, cure):
    (tmp_path / "data").write_text(content)
    with pytest.raises(gs.FileError) as caught:
        gs.load(tmp_path / "data", **options)
    assert advice in str(caught.value)
    assert gs.load(tmp_path / "data", **cure).size > 0


def test_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="normalize=True stretches"):
        gs.save(tmp_path / "x.png", [[0.0, 900.0]])


def test_kernels(nvrtc):
    with pytest.raises(ValueError, match='name="first"'):
        gs.Kernel.from_source(TWO)
    with pytest.raises(ValueError, match='as in name="second<'):
        gs.Kernel.from_source(TWO, "second")
    with pytest.raises(ValueError, match=r"try grid=\(2, 2\), block=\(32, 32\)"):
        gs.Kernel.from_source(TWO, "first").explain(1, (64, 64), np.zeros(1, np.int32))


def test_a_users_own_code_is_quoted_as_it_is(nvrtc):
    source = "__global__ void f(int* x, int block, int shared) { x[--block] = --shared; }"
    assert "x[--block] = --shared;" in gs.Kernel.from_source(source).explain(1, 1, np.zeros(1, np.int32), 0, 0).text
