import io
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from oracle import TYPES, assert_same, laid_out

import gridstride as gs


@given(data=st.data(), dtype=st.sampled_from(TYPES), shape=arrays.array_shapes(min_dims=0, min_side=0))
def test_npy_goes_both_ways(tmp_path, data, dtype, shape):
    array = data.draw(laid_out(dtype, shape))
    gs.save(tmp_path / "ours", array)
    np.save(tmp_path / "numpys", array)
    assert_same(np.load(tmp_path / "ours.npy"), array.astype(dtype))
    assert_same(gs.load(tmp_path / "numpys.npy"), array.astype(dtype))


def test_the_extension_chooses_the_format(tmp_path):
    image = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    name = tmp_path / os.fsdecode(b"caf\xe9.PNG")
    gs.save(name, image)
    assert name.read_bytes().startswith(b"\x89PNG")
    assert_same(gs.load(name), image)
    gs.save(str(tmp_path / "table"), [[1, 2], [3, 4.5]], format="csv")
    assert (tmp_path / "table").read_text() == "1,2\n3,4.5\n"


def test_tables_and_bare_values(tmp_path):
    (tmp_path / "t.csv").write_bytes("\ufeffname;höhe;n\r\nann;1,5;7\r\nbo;;8\r\n".encode())
    with pytest.warns(UserWarning, match="line 3: a cell with no value"):
        assert_same(gs.load(tmp_path / "t.csv", columns="höhe"), np.array([1.5, np.nan]))
    assert_same(gs.load(tmp_path / "t.csv", columns=2), np.array([7.0, 8]))
    (tmp_path / "frame.csv").write_text("0,1,2\n7,8,9\n")
    assert gs.load(tmp_path / "frame.csv", columns=[0, "2"], header=True).tolist() == [[7, 9]]
    (tmp_path / "x.raw").write_bytes(bytes([9, 0, 1, 0, 2]))
    assert_same(gs.load(tmp_path / "x.raw", raw=">u2", offset=1, shape=(2, 1)), np.uint16([[1], [2]]))


def test_what_only_numpy_reads_and_writes_still_works(tmp_path):
    gs.save(tmp_path / "text.npy", ["word"])
    assert_same(gs.load(tmp_path / "text.npy"), np.array(["word"]))
    np.savez(tmp_path / "several", a=[1])
    assert gs.load(tmp_path / "several.npz")["a"] == [1]
    file = io.BytesIO()
    gs.save(file, [1.5])
    assert_same(gs.load(io.BytesIO(file.getvalue())), np.array([1.5]))
    gs.save(tmp_path / "objects", np.array([None]))
    with pytest.raises(ValueError, match="allow_pickle"):
        gs.load(tmp_path / "objects.npy")


def test_failures_have_numpys_classes_and_lose_nothing(tmp_path):
    with pytest.raises(FileNotFoundError):
        gs.load(tmp_path / "missing.npy")
    with pytest.raises(FileNotFoundError):
        gs.save(tmp_path / "missing" / "x.npy", [1])
    with pytest.raises(IsADirectoryError):
        gs.load(tmp_path)
    old = tmp_path / "old.png"
    old.write_bytes(b"\x89PNG\r\n\x1a\n\xff")
    with pytest.raises(ValueError, match=r"old\.png"):
        gs.load(old)
    with pytest.raises(ValueError, match=r"old\.png"):
        gs.save(old, np.zeros((2, 2, 9), np.uint8))
    assert old.read_bytes() == b"\x89PNG\r\n\x1a\n\xff"
    gs.save(tmp_path / "old.npy", [7])
    with pytest.raises(ValueError, match="allow_pickle"):
        gs.save(tmp_path / "old.npy", np.array([None]), allow_pickle=False)
    assert gs.load(tmp_path / "old.npy").tolist() == [7]


def test_what_could_be_misread_is_refused(tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("id,height\n1,2\n")
    with pytest.raises(TypeError, match="True or False"):
        gs.load(table, header=0)
    with pytest.raises(ValueError, match='"uint64" or "uint8"'):
        gs.load(table, raw="u8")
    with pytest.raises(ValueError, match="no column '2'; its columns are 0 'id', 1 'height'"):
        gs.load(table, columns=2)
    with pytest.raises(ValueError, match="no column '4': they are numbered 0 to 1, and no row of 2"):
        gs.load(table, columns=4, skip_lines=1)
    for opened in (io.BytesIO(table.read_bytes()), io.StringIO(table.read_text())):
        with pytest.raises(gs.FileError, match="give a path"):
            gs.load(opened)
    with pytest.raises(TypeError, match="mask would be lost"):
        gs.save(table, np.ma.array([1], mask=[True]))
