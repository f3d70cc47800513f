"""What an array means beyond its numbers is kept, or its loss is told."""

import importlib.util
import sys
import types

import numpy as np
import pytest
from oracle import assert_same

import gridstride as gs

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = np.arange(4.0)
COUNTS = {
    "histogram": gs.histogram,
    "weights": lambda x: gs.histogram(X, weights=x),
    "histogram2d": lambda x: gs.histogram2d(X, x),
    "histogramdd": lambda x: gs.histogramdd([X, x]),
    "bincount": lambda x: gs.bincount([0, 1, 1, 2], x),
}


def test_a_true_bool_is_one_whatever_its_byte():
    mask = np.uint8([0, 255, 255]).view(bool)
    assert_same(gs.bincount(mask), np.array([1, 2]))
    assert_same(gs.bincount([0, 1, 1], weights=mask), np.array([0.0, 2.0]))
    assert_same(gs.histogram(mask, 2), (np.array([1, 2]), np.array([0, 0.5, 1])))
    assert gs.histogram2d(mask, mask[::-1], 2)[0].tolist() == [[0, 1], [1, 1]]
    assert gs.matmul(mask, np.ones(3)) == 2
    assert gs.map("x + 1", x=mask).tolist() == [1, 2, 2]


@pytest.mark.parametrize("count", COUNTS.values(), ids=COUNTS)
def test_a_mask_draws_one_warning_at_the_callers_line(count):
    with pytest.warns(UserWarning, match="masked values count") as caught:
        count(np.ma.array(X, mask=[0, 1, 0, 0]))
    assert len(caught) == 1
    assert "/gridstride/_" not in caught[0].filename
    count(np.ma.array(X, mask=False))


def test_a_unit_draws_a_warning(tmp_path):
    pint, xarray = pytest.importorskip("pint"), pytest.importorskip("xarray")

    class Quantity(np.ndarray):  # as astropy's
        unit = pint.Unit("meter")

    others = [
        lambda x: gs.map("x + y", x=x, y=X),
        lambda x: gs.matmul(x, X),
        lambda x: gs.histogram(X, bins=x),
        lambda x: gs.save(tmp_path / "x.npy", x),
    ]
    for metres in (pint.Quantity(X, "m"), X.view(Quantity), xarray.DataArray(pint.Quantity(X, "m"))):
        for call in [*COUNTS.values(), *others]:
            with pytest.warns(UserWarning) as caught:  # Pint adds one of its own.
                call(metres)
            assert "is in meter, and the unit is dropped" in str(caught[0].message)


def test_position_that_contradicts_the_labels_draws_a_warning():
    xarray, pandas = pytest.importorskip("xarray"), pytest.importorskip("pandas")
    square = xarray.DataArray(X.reshape(2, 2), dims=("y", "x"), coords={"x": [10, 20]})
    for other, cause in [
        (square.T, "dimension 'x' with 'y'"),
        (square.isel(x=0), "dimension 'x' with 'y'"),
        (square.isel(x=[1, 0]), "labels differ along 'x'"),
    ]:
        with pytest.warns(UserWarning, match=cause):
            gs.map("a - b", a=square, b=other)
        with pytest.warns(UserWarning, match=cause):
            gs.histogram(square, weights=other, axis=0)
    assert gs.map("a - b + c", a=square, b=square.isel(y=0), c=X[:2]).tolist() == [[0, 1], [2, 3]]

    table = pandas.DataFrame({"unit": X, "dims": X})
    with pytest.warns(UserWarning, match="labels differ"):
        gs.histogram2d(table["unit"], table["dims"][::-1])
    gs.histogramdd(table, weights=table["unit"])


def test_load_keeps_long_integers_and_a_palettes_indices(tmp_path):
    (tmp_path / "t.csv").write_text("t_ns\n1766739600000000001\n")
    assert_same(gs.load(tmp_path / "t.csv", dtype=np.int64), np.array([1766739600000000001]))
    with pytest.warns(UserWarning, match='dtype="int64" reads such integers exactly'):
        gs.load(tmp_path / "t.csv")
    with pytest.warns(UserWarning, match='palette="indices"'):
        colors = gs.load("tests/files/samples/green_lut.tif")
    assert_same(gs.load("tests/files/samples/green_lut.tif", palette="indices"), colors[..., 1].copy())


def test_a_cupy_from_before_dlpack_1(monkeypatch):
    class OlderArray:
        device = memoryview(b"")  # any context manager

        def __dlpack__(self, stream=None):
            assert stream == -1
            return X.__dlpack__()

    monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(ndarray=OlderArray))
    spec = importlib.util.find_spec("gridstride._libraries.cupy")
    adapter = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(adapter)
    assert_same(np.from_dlpack(adapter.LIBRARY.lend("x", OlderArray())), X)


def test_a_page_does_not_replace_the_source(nvrtc, tmp_path):
    source = tmp_path / "k.cu"
    source.write_text("__global__ void nothing() {}")
    with pytest.raises(ValueError, match="is also the kernel's source"):
        gs.Kernel(source).explain(1, 1).save_html(source)
    assert source.read_text() == "__global__ void nothing() {}"


def test_a_message_holds_no_escape_codes(tmp_path):
    path = tmp_path / "\x1b[2J.csv"
    path.write_text("words\n")
    with pytest.raises(gs.FileError, match="\ufffd\\[2J"):
        gs.load(path)
