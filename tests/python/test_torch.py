import copy
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra import numpy as arrays
from libraries import needs_cuda

import gridstride as gs

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module", params=["cpu", "cuda"])
def place(request):
    if request.param == "cuda":
        needs_cuda()
    torch.manual_seed(0)
    return request.param


@pytest.fixture
def cuda():
    needs_cuda()
    torch.manual_seed(0)


@settings(max_examples=40)
@given(shapes=arrays.mutually_broadcastable_shapes(signature=np.matmul.signature, max_side=3, max_dims=2))
def test_gradients_are_pytorchs(place, shapes):
    a, b = (torch.randn(shape, dtype=torch.float64, device=place, requires_grad=True) for shape in shapes.input_shapes)
    pull = torch.randn(shapes.result_shape, dtype=torch.float64, device=place)
    torch.testing.assert_close(
        torch.autograd.grad(gs.matmul(a, b), (a, b), pull), torch.autograd.grad(a @ b, (a, b), pull)
    )


@settings(max_examples=15)
@given(shapes=arrays.mutually_broadcastable_shapes(signature=np.matmul.signature, max_side=3, max_dims=1))
def test_forward_mode_and_torch_func_are_pytorchs(place, shapes):
    inputs = tuple(torch.randn(shape, dtype=torch.float64, device=place) for shape in shapes.input_shapes)
    stack = torch.stack([inputs[1], -inputs[1]], -1)
    for transform in (
        lambda f: torch.func.jvp(f, inputs, inputs),
        lambda f: torch.func.jacfwd(f, 1)(*inputs),
        lambda f: torch.func.jacrev(f, (0, 1))(*inputs),
        lambda f: torch.vmap(f, (None, -1))(inputs[0], stack),
    ):
        torch.testing.assert_close(transform(gs.matmul), transform(torch.matmul))
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(inputs[0], inputs[0])
        torch.testing.assert_close(*torch.autograd.forward_ad.unpack_dual(gs.matmul(dual, inputs[1])))
        with pytest.raises(TypeError, match="needs a gradient"):
            gs.map("x", x=dual)


def test_second_derivatives_and_one_sided_gradients(place):
    a = torch.randn(2, 3, 4, dtype=torch.float64, device=place, requires_grad=True)
    b = torch.randn(4, 2, dtype=torch.float64, device=place, requires_grad=True)
    assert torch.autograd.gradgradcheck(gs.matmul, (a, b))
    assert torch.autograd.gradcheck(gs.matmul, (a.detach(), b))
    gs.matmul(a, b.detach().float(), dtype=torch.float32).sum().backward()
    torch.testing.assert_close(a.grad, b.sum(1).expand_as(a), rtol=1e-6, atol=1e-6)


def test_the_operator_meets_pytorchs_own_checks(place):
    assert gs.torch.accelerate
    for shapes in [((2, 3, 4), (4, 5)), ((4,), (2, 4, 5)), ((4,), (4,))]:
        a, b = (torch.randn(shape, device=place, requires_grad=True) for shape in shapes)
        assert set(torch.library.opcheck(torch.ops.gridstride.matmul.default, (a, b)).values()) == {"SUCCESS"}


def test_tracers_see_the_operator_even_with_no_gradient():
    from torch.fx.experimental.proxy_tensor import make_fx

    def square(x):
        return gs.matmul(x, x)

    class Square(torch.nn.Module):
        forward = staticmethod(square)

    x, other = torch.ones(2, 2), torch.rand(2, 2)
    graphs = [make_fx(square)(x), torch.export.export(Square(), (x,)).module()]
    if hasattr(torch.jit, "trace"):
        graphs.append(torch.jit.trace(square, x))
    for traced in graphs:
        torch.testing.assert_close(traced(other), other @ other)
    assert square(x.to("meta")).shape == (2, 2)


def layer(x, w):
    return gs.matmul(x, w).relu().sum()


@pytest.mark.parametrize("dynamic", [False, True])
def test_it_compiles_into_one_graph(place, dynamic):
    torch.compiler.reset()
    # Inductor's C++ takes half a minute to build, and never looks inside the operator.
    compiled = torch.compile(
        layer, fullgraph=True, dynamic=dynamic, backend="inductor" if place == "cuda" else "aot_eager"
    )
    for rows in (5, 7):
        x = torch.randn(rows, 16, device=place)
        w = torch.randn(16, 8, device=place, requires_grad=True)
        torch.testing.assert_close(torch.autograd.grad(compiled(x, w), w), torch.autograd.grad((x @ w).relu().sum(), w))


def test_a_process_may_first_call_it_while_compiling():
    script = """
import torch, gridstride as gs
square = torch.compile(lambda x: gs.matmul(x, x), fullgraph=True, backend="eager")
print(square(torch.ones(2, 2)).sum().item())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "8.0\n"


def test_compiled_cuda_graphs_replay_it(cuda):
    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, mode="reduce-overhead")
    w = torch.randn(1024, 1024, device="cuda", requires_grad=True)
    for _ in range(4):
        x = torch.randn(1024, 1024, device="cuda")
        torch.testing.assert_close(torch.autograd.grad(compiled(x, w), w), torch.autograd.grad(layer(x, w), w))


def test_a_gradient_is_never_lost_in_silence(place):
    x = torch.nn.Parameter(torch.ones(2, 2, device=place))
    with pytest.raises(TypeError, match="x needs a gradient"):
        gs.map("x + 1", x=x)
    with pytest.raises(TypeError, match="needs a gradient"):
        gs.matmul(x, x, out=torch.empty(2, 2, device=place))
    assert gs.histogram(x, 1)[0].tolist() == [4]
    square = x * x
    with torch.no_grad():
        gs.map("x + 1", x=x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        square.sum().backward()


def test_odd_tensors(place, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    negated = torch.tensor([1 + 2j], device=place).conj().imag
    assert gs.map("x", x=negated).tolist() == [-2]
    assert gs.matmul(negated, torch.ones(1, device=place)).item() == -2
    brain = torch.tensor([1.5, 300], dtype=torch.bfloat16, device=place)
    assert torch.equal(gs.map("x * x", x=brain), brain * brain)
    assert gs.histogram(brain, "sqrt")[0].tolist() == [1, 1]
    assert gs.histogram(brain, 1, (brain.min(), brain.max()))[1].tolist() == [1.5, 300]
    for odd in (torch.eye(2).to_sparse(), torch.ones(2, dtype=torch.float8_e5m2)):
        with pytest.raises(TypeError):
            gs.map("x", x=odd.to(place))
        with pytest.raises(TypeError):
            gs.matmul(odd.to(place), odd.to(place))
    with pytest.raises(TypeError, match="no plain memory"):
        gs.map("x", x=torch.ones(2, device="meta"))
    with pytest.raises(ValueError, match="columns of the first"):
        gs.matmul(torch.ones(2, 3, device=place), torch.ones(2, 3, device=place))


def test_a_tensor_is_never_split_into_its_elements(place, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "__iter__", lambda self: pytest.fail("that takes microseconds an element"))
    x = torch.linspace(0, 1, 50, device=place)
    for counts in (gs.histogram2d(x, x, x)[0], gs.histogramdd([x, x])[0], gs.histogramdd(x)[0], gs.histogram(x, x)[0]):
        assert counts.sum() == 50
    for mistake in ({"bins": x}, {"range": x}, {"axis": x.int()}):
        with pytest.raises(ValueError, match="50 entries"):
            gs.histogramdd([x, x], **mistake)


def test_results_and_scratch_are_pytorchs_own_memory(cuda):
    a = torch.ones(2048, 2048, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    product = gs.matmul(a, a)
    assert torch.cuda.memory_allocated() - before == a.nbytes
    assert torch.cuda.max_memory_allocated() - before >= 3 * a.nbytes
    assert product.untyped_storage().resizable()
    with pytest.raises(torch.OutOfMemoryError):
        gs.map("x", x=a, shape=(1 << 16, 2048, 2048))


def test_a_product_does_without_scratch_that_pytorch_refuses(cuda):
    a = torch.ones(4096, 4096, device="cuda")
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 1.5 * a.nbytes
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        assert gs.matmul(a, a)[-1, -1].item() == 4096
        with pytest.raises(torch.OutOfMemoryError):
            gs.matmul(a[:1].half().expand(1 << 20, -1), a[:, :1].half())
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_an_older_pytorch_goes_through_capsules(place, monkeypatch):
    from gridstride import _libraries
    from gridstride._libraries.torch import Torch

    monkeypatch.setitem(_libraries._by_type, torch.Tensor, Torch(tensors=None))
    x = torch.arange(6.0, device=place)
    assert torch.equal(gs.map("x + 1", x=x[::2]), x[::2] + 1)
    assert gs.histogram(x, 2, out=torch.zeros(2, dtype=torch.int64, device=place))[0].tolist() == [3, 3]


@pytest.fixture
def accelerate(place):
    """On the CPU, the same stand-ins take every product, so that they are tested where there is no GPU."""
    pytest.importorskip("torch", minversion="2.9")
    return gs.torch.accelerate if place == "cuda" else gs.torch._Routes("CPU", lambda a, b: True).opened


def whole_numbers(place, *shape):
    return torch.randint(-4, 5, shape, device=place).float()


def test_accelerate_routes_each_form(place, accelerate):
    n = 1280 if place == "cuda" else 12
    a, b, bias = whole_numbers(place, 2, n, n), whole_numbers(place, 2, n, n), whole_numbers(place, n)
    forms = [
        lambda: a[0] @ b[0].T,
        lambda: a @ b[0],
        lambda: a @ b,
        lambda: torch.nn.functional.linear(a, b[0], bias),
        lambda: torch.addmm(bias[:, None], a[0], b[0], alpha=2, beta=-3),
        lambda: torch.addmm(bias * torch.nan, a[0], b[0], beta=0),
        lambda: torch.mm(a[0], b[0], out=torch.empty_like(a[0])),
        lambda: torch.bmm(a, b, out=torch.empty_like(a)),
        lambda: torch.addmm(a[1], a[0], b[0], out=torch.empty_like(a[0])),
        lambda: torch.einsum("bij,bkj->bik", a, b),
    ]
    wanted = [form() for form in forms]
    with accelerate() as tally:
        for count, (form, its) in enumerate(zip(forms, wanted, strict=True), 1):
            assert torch.equal(form(), its)
            assert tally.routed == count
    forms[0]()
    assert (tally.routed, tally.left_to_pytorch) == (len(forms), 0)


def test_accelerate_leaves_the_rest_to_pytorch(place, accelerate):
    a = whole_numbers(place, *[1280 if place == "cuda" else 12] * 2)
    wanted = a @ a
    with accelerate() as tally:
        with accelerate():
            assert torch.equal(a.double() @ a.double(), wanted.double())
        assert torch.equal(torch.mm(a, a, out=a.new_empty(0)), wanted)
        with pytest.raises(RuntimeError, match="cannot be multiplied"):
            a @ a[1:]
        with pytest.raises(RuntimeError, match="dtype"):
            a @ a.double()
        with pytest.raises(RuntimeError, match="size"):
            torch.addmm(a[:2], a, a)
        assert (tally.routed, tally.left_to_pytorch) == (0, 5)
        assert torch._C._len_torch_dispatch_stack() == torch._C._len_torch_function_stack() == 0


def test_accelerate_leaves_what_cublas_does_faster(cuda, monkeypatch):
    small, large = torch.ones(64, 64, device="cuda"), torch.ones(2048, 2048, device="cuda")
    with gs.torch.accelerate() as tally:
        small @ small
        large @ large[:, :8]
        monkeypatch.setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32")
        large @ large
    assert (tally.routed, tally.left_to_pytorch) == (0, 3)


@pytest.mark.parametrize("how", ["eager", "compiled", "captured"])
def test_an_unchanged_model_trains_the_same(place, accelerate, how):
    if place == "cpu" and how != "eager":
        pytest.skip("this needs a GPU")
    width = 1280 if place == "cuda" else 16
    model = torch.nn.Sequential(torch.nn.Linear(width, width), torch.nn.GELU(), torch.nn.Linear(width, width)).to(place)
    x, y = torch.randn(2, width, width, device=place)

    def losses(model):
        optimizer = torch.optim.SGD(model.parameters(), 1.0)
        torch.compiler.reset()
        if how == "captured":
            model = torch.cuda.make_graphed_callables(model, (x,))
        forward = torch.compile(model, fullgraph=True) if how == "compiled" else model
        for _ in range(4):
            optimizer.zero_grad()
            loss = torch.nn.functional.mse_loss(forward(x), y)
            loss.backward()
            optimizer.step()
            yield loss.item()

    wanted = list(losses(copy.deepcopy(model)))
    with accelerate() as tally:
        got = list(losses(model))
    assert wanted[-1] < wanted[0] * 0.999
    np.testing.assert_allclose(got, wanted, rtol=2e-6)
    # Two products forward and three backward, in each step or in each run before the capture.
    assert (tally.routed, tally.left_to_pytorch) == (4 * 5, 0)


@pytest.mark.parametrize(("hip", "routed"), [(None, True), ("6.2", False)])
def test_a_large_product_is_routed_on_hopper_and_not_on_amds_gpu_of_the_same_number(monkeypatch, hip, routed):
    pytest.importorskip("torch", minversion="2.9")
    monkeypatch.setattr(torch.version, "hip", hip)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu: (9, 0))
    monkeypatch.setattr(gs.torch, "_architecture", gs.torch._architecture.__wrapped__)
    batch, matrix = torch.empty(8, 512, 512, device="meta"), torch.empty(512, 512, device="meta")
    assert gs.torch._is_faster(batch, batch) == routed
    assert not gs.torch._is_faster(matrix, matrix)
