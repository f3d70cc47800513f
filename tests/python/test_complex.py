import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from libraries import needs_cuda
from oracle import TYPES, assert_same, laid_out

import gridstride as gs

COMPLEX_TYPES = ["complex64", "complex128"]
PARTS = [0.0, -0.0, 0.75, -2.0, np.inf, -np.inf, np.nan]
ARITHMETIC = ["z + w", "z - w", "z * w", "z / w", "-z", "z * 2", "1j * z", "2 / z"]
POWERS = ["square(z)", "z**2", "z**3", "z**7", "z**-1", "z**-2", "z**0", "z**0.5"]
FUNCTIONS = ["abs(z)", "real(z)", "imag(z)", "conj(z)", "angle(z)", "exp(z)", "sqrt(z)"]


def by_numpy(text, **inputs):
    with np.errstate(all="ignore"):
        return eval(text, dict(vars(np)), inputs)


def whole_numbers(*shape):
    return np.random.default_rng(len(shape)).integers(-9, 9, (*shape, 2)).astype("f4").view("c8")[..., 0]


@pytest.mark.parametrize("dtype", COMPLEX_TYPES)
@pytest.mark.parametrize("text", ARITHMETIC + POWERS + FUNCTIONS)
def test_special_values_are_numpys(text, dtype):
    z = np.array([complex(*parts) for parts in itertools.product(PARTS, PARTS)], dtype)
    if text == "z**-1":
        z = z[z != 0]  # NumPy's releases disagree about zero
    inputs = {"z": z, "w": z[:, None]} if "w" in text else {"z": z}
    got, wanted = gs.map(text, inputs), by_numpy(text, **inputs)
    assert got.dtype == wanted.dtype
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(got), part(wanted), rtol=8 * np.finfo(dtype).eps)
        known = ~np.isnan(part(wanted))
        assert_same(np.signbit(part(got)[known]), np.signbit(part(wanted)[known]))


@pytest.mark.parametrize("dtype", COMPLEX_TYPES)
def test_ordinary_values_are_numpys(dtype):
    z, w = np.random.default_rng(0).normal(size=(2, 2000)).view("c16").astype(dtype)
    assert_same(gs.map("z / w + z - conj(w)", z=z, w=w), z / w + z - np.conj(w))
    for text in ("z * w", "z ** w", "z ** 2.5 * w", "2 ** z * w", "z ** -12 * w"):
        np.testing.assert_allclose(gs.map(text, z=z, w=w), by_numpy(text, z=z, w=w), rtol=32 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", TYPES + COMPLEX_TYPES)
def test_types_are_numpys(dtype):
    x = np.ones(2, dtype)
    for text in ("x * 1j", "x / 1j", "real(x)", "imag(x)", "conj(x)", "angle(x)"):
        assert_same(gs.map(text, x=x), by_numpy(text, x=x))
    for other in (2j, np.complex64(2j), np.complex128(2j), np.full(2, 2j, "c8")):
        assert_same(gs.map("x + other", x=x, other=other), x + other)
    assert_same(gs.matmul(x, np.full(2, 2j, "c8")), x @ np.full(2, 2j, "c8"))


@given(st.data(), st.sampled_from(COMPLEX_TYPES), st.lists(st.integers(0, 4), min_size=3, max_size=3))
def test_any_layout_multiplies(data, dtype, sizes):
    elements = st.builds(complex, st.integers(-9, 9), st.integers(-9, 9))
    a, b = (data.draw(laid_out(dtype, tuple(shape), elements)) for shape in (sizes[:2], sizes[1:]))
    assert_same(gs.matmul(a, b), a @ b)


def test_elements_may_be_aligned_only_as_their_parts():
    shifted = np.arange(9, dtype="f4")[1:].view("c8")
    spaced = np.arange(12, dtype="f4").reshape(4, 3)[:, :2].view("c8")[:, 0]
    assert_same(gs.map("a + b", a=shifted, b=spaced), shifted + spaced)


def test_each_library_lends_and_takes_them(kind):
    a, b = whole_numbers(3, 5, 4), whole_numbers(4, 6)
    assert_same(kind.read(gs.matmul(kind.make(a), kind.make(b))), a @ b)
    assert_same(kind.read(gs.map("conj(a) * k", a=kind.make(a), k=np.complex64(1 + 2j))), a.conj() * (1 + 2j))


def test_host_arrays_go_to_a_device(device):
    a, b = whole_numbers(3, 5, 4), whole_numbers(4, 6)
    assert_same(gs.matmul(a, b, device=device), a @ b)
    assert_same(gs.map("a * 1j", a=a, device=device), a * 1j)


@pytest.mark.parametrize("dtype", ["<c8", ">c8", "<c16", ">c16"])
def test_files_pass_both_ways(tmp_path, dtype):
    z = np.asfortranarray(whole_numbers(3, 4) / 7).astype(dtype)
    native = z.astype(z.dtype.newbyteorder("="))
    np.save(tmp_path / "theirs.npy", z)
    assert_same(gs.load(tmp_path / "theirs.npy"), native)
    gs.save(tmp_path / "ours.npy", z)
    assert_same(np.load(tmp_path / "ours.npy"), native)
    gs.save(tmp_path / "ours.csv", z)
    assert_same(np.loadtxt(tmp_path / "ours.csv", native.dtype, delimiter=","), native)


def test_dask_chunks_may_be_complex():
    da = pytest.importorskip("dask.array")
    a, b = whole_numbers(3, 5, 4), whole_numbers(4, 6)
    lazy = da.from_array(a, chunks=2)
    assert_same(gs.matmul(lazy, da.from_array(b, chunks=2)).compute(), a @ b)
    assert_same(gs.map("imag(a * k)", a=lazy, k=2j).compute(), (a * 2j).imag)
    with pytest.raises(TypeError, match="takes real numbers"):
        gs.matmul(lazy, b, dtype="f32")


@pytest.mark.parametrize(
    "call",
    [
        lambda z: gs.histogram(z),
        lambda z: gs.histogram(z, "auto"),
        lambda z: gs.histogram(z.real, z),
        lambda z: gs.histogram(z.real, weights=z),
        lambda z: gs.histogram2d(z, z),
        lambda z: gs.bincount(z),
        lambda z: gs.map("floor(z)", z=z),
        lambda z: gs.map("z", z=z, out=np.zeros(3)),
        lambda z: gs.map("z", z=z, out=np.zeros(3, int)),
        lambda z: gs.matmul(z, z, dtype="f32", casting="unsafe"),
    ],
)
def test_the_rest_refuses_them_by_name(call):
    with pytest.raises(TypeError, match=r"c64|complex64"):
        call(np.complex64([1, 2j, 3]))


@pytest.fixture(params=["cpu", "cuda"])
def tensor(request):
    torch = pytest.importorskip("torch")
    if request.param == "cuda":
        needs_cuda()
    torch.manual_seed(0)
    return lambda *shape, dtype=torch.complex128: torch.randn(shape, dtype=dtype, device=request.param)


def test_pytorchs_conjugate_bit_is_read_and_written(tensor):
    import torch

    from gridstride import _native
    from gridstride._libraries.torch import Torch

    a, b, out = tensor(4, 4), tensor(4, 4), tensor(4, 4).conj()
    assert a.mH.is_conj()
    torch.testing.assert_close(gs.matmul(a.mH, b.conj()), a.mH @ b.conj())
    torch.testing.assert_close(torch.ops.gridstride.matmul(a.mH, b), a.mH @ b)
    assert (a._version, b._version) == (0, 0)
    torch.testing.assert_close(gs.matmul(a, b, out=out), a @ b)
    torch.testing.assert_close(gs.map("a + k", a=a.conj(), k=b[0, 0].cpu().conj(), out=out), (a + b[0, 0]).conj())
    torch.testing.assert_close(_native.matmul(Torch(None), a.mH, b, None, None, False, None), a.mH @ b)
    with pytest.raises(TypeError, match="takes real numbers"):
        gs.matmul(a, b, dtype="f32")


@pytest.mark.parametrize("shapes", [((2, 3), (3, 2)), ((2, 2, 3), (3,)), ((3,), (3,))])
@pytest.mark.parametrize("real_side", [None, 0, 1])
def test_gradients_match_finite_differences(tensor, shapes, real_side):
    import torch

    types = [torch.float64 if side == real_side else torch.complex128 for side in (0, 1)]
    inputs = [tensor(*shape, dtype=dtype).requires_grad_() for shape, dtype in zip(shapes, types, strict=True)]
    assert torch.autograd.gradcheck(lambda a, b: gs.matmul(a.conj(), b), inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(gs.matmul, inputs, fast_mode=True)
