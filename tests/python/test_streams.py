"""Work on a GPU keeps its place in the caller's order, and the host does not wait for it."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
from libraries import KINDS, Foreign

import gridstride as gs
from gridstride._libraries import keeper, library_of

SIZE = 1024
ONES = np.ones((SIZE, SIZE), np.float32)

# What each gives first for an array of twos.
OPERATIONS = {
    "map": (lambda x: gs.map("x * k + 1", x=x, k=np.float32(3)), 7),
    "matmul": (lambda x: gs.matmul(x, x), 4 * SIZE),
    "histogram": (lambda x: gs.histogram(x, 100, (2, 3))[0], SIZE * SIZE),
    "many bins": (lambda x: gs.histogram(x, 100_000, (2, 3))[0], SIZE * SIZE),
    "edges": (lambda x: gs.histogram(x, [2, 2.5, 9], weights=x, density=True)[0], 2),
    "joint": (lambda x: gs.histogram2d(x[0], x[1], 4, [(2, 3), (2, 3)])[0], SIZE),
}


@pytest.fixture(params=["torch-cuda", "cupy-cuda"])
def streamed(request):
    return KINDS[request.param]()


@pytest.fixture(params=OPERATIONS)
def operation(request):
    return OPERATIONS[request.param]


def first(kind, result):
    return kind.read(result).flat[0]


def test_work_follows_a_side_stream_without_a_wait(streamed, operation):
    call, wanted = operation
    with streamed.new_stream():
        x = streamed.make(ONES)
        # Compiling a kernel and growing a pool may both wait for the GPU.
        x += 0
        call(x) * 1
        is_stalled = streamed.stall()
        x += 1
        copied = call(x) * 1
        assert is_stalled()
        assert first(streamed, copied) == wanted


def test_an_input_from_another_stream_stays_alive(streamed, operation):
    call, wanted = operation
    x = streamed.make(2 * ONES)
    streamed.synchronize()
    with streamed.new_stream():
        call(x)
        is_stalled = streamed.stall()
        result = call(x)
    del x
    spoilers = [streamed.make(-ONES) for _ in range(4)]
    assert is_stalled()
    streamed.synchronize()
    assert first(streamed, result) == wanted
    assert first(streamed, spoilers[0]) == -1


def test_pytorch_captures_it_in_a_graph(operation):
    call, wanted = operation
    kind = KINDS["torch-cuda"]()
    x = kind.make(ONES)
    graph = kind.torch.cuda.CUDAGraph()
    with kind.torch.cuda.graph(graph):
        result = call(x)
    x += 1
    for _ in range(2):
        result.zero_()
        graph.replay()
        assert first(kind, result) == wanted


def test_even_a_first_call_may_be_captured():
    """In a process of its own, nothing is loaded yet, and no other library's threads can spoil a capture."""
    KINDS["torch-cuda"]()
    code = """if True:
        import torch
        from test_streams import OPERATIONS, SIZE
        x = torch.full((SIZE, SIZE), 2.0, device="cuda")
        for call, _ in OPERATIONS.values():
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                result = call(x)
            graph.replay()
            print(result.flatten()[0].item())"""
    path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, env=os.environ | {"PYTHONPATH": path})
    assert list(map(float, printed.split())) == [wanted for _, wanted in OPERATIONS.values()]


def test_dropping_gridstrides_objects_does_not_spoil_a_capture():
    kind = KINDS["torch-cuda"]()
    x = kind.make(ONES)
    kernel = gs.Kernel.from_source("__global__ void nothing() {}")
    kernel.run(1, 1)
    pooled = gs.map("x + 1", x=Foreign(x))
    graph = kind.torch.cuda.CUDAGraph()
    with kind.torch.cuda.graph(graph):
        del kernel, pooled
        result = gs.map("x + 1", x=x)
    graph.replay()
    assert first(kind, result) == 2


def test_cupy_captures_it_in_a_graph():
    kind = KINDS["cupy-cuda"]()
    x = kind.make(ONES)
    with kind.new_stream() as stream:
        stream.begin_capture()
        gs.map("x + 1", x=x, out=x)
        graph = stream.end_capture()
        graph.launch()
        graph.launch()
        assert first(kind, x) == 3


def wait_until(condition):
    for _ in range(2000):
        if condition():
            return True
        time.sleep(0.005)
    return False


def test_cupys_memory_returns_once_the_work_has_ended():
    kind = KINDS["cupy-cuda"]()
    pool = kind.cupy.get_default_memory_pool()
    assert wait_until(lambda: not keeper.KEEPER._held)
    before = pool.used_bytes()
    gs.matmul(kind.make(ONES), kind.make(ONES))
    assert wait_until(lambda: pool.used_bytes() <= before)


def test_a_loop_that_runs_ahead_holds_only_so_much(monkeypatch):
    kind = KINDS["cupy-cuda"]()
    monkeypatch.setattr(keeper, "_SHARE_OF_MEMORY", 3 * ONES.nbytes / gs.devices()[1].memory_bytes)
    x = gs.map("x + 1", x=kind.make(ONES))
    kind.stall()
    for _ in range(20):
        x = gs.map("x + 1", x=x)
        assert keeper.KEEPER._held_bytes <= 3 * ONES.nbytes
    assert first(kind, x) == 22


@pytest.fixture(scope="module")
def jax_gpu():
    kind = KINDS["jax-cuda"]()
    jax = kind.jax
    # A copy of x that takes the GPU some hundreds of milliseconds. A product would take XLA long to tune.
    big = jax.numpy.zeros(1 << 28)
    slow = jax.jit(lambda x, big: x + jax.lax.fori_loop(0, 300, lambda _, big: jax.numpy.sin(big), big)[0])
    kind.slowly = lambda x: slow(x, big)
    return kind


def test_work_follows_jaxs_without_a_wait(jax_gpu, operation):
    call, wanted = operation
    x = jax_gpu.make(2 * ONES)
    (call(jax_gpu.slowly(x) * 1) * 1).block_until_ready()
    late = jax_gpu.slowly(x)
    copied = call(late * 1) * 1
    assert not late.is_ready()
    assert first(jax_gpu, copied) == wanted


def test_a_result_stays_alive_while_jax_reads_it(jax_gpu):
    x = jax_gpu.make(ONES)
    late = jax_gpu.slowly(gs.map("x + 1", x=x))
    time.sleep(0.03)
    spoilers = [gs.map("x + 9", x=x) for _ in range(4)]
    assert (first(jax_gpu, late), first(jax_gpu, spoilers[0])) == (2, 10)


def test_jax_may_donate_an_input_at_once(jax_gpu):
    step = jax_gpu.jax.jit(lambda x: x + 1, donate_argnums=0)
    x = jax_gpu.make(np.ones((4096, 4096), np.float32))
    products = []
    for _ in range(5):
        products.append(gs.matmul(x, x))
        x = step(x)
    assert [jax_gpu.read(each)[-1, -1] for each in products] == [4096 * k * k for k in range(1, 6)]


def test_jax_may_donate_a_result(jax_gpu):
    step = jax_gpu.jax.jit(lambda x: x + 1, donate_argnums=0)
    assert first(jax_gpu, step(gs.map("x + 1", x=jax_gpu.make(ONES)))) == 3


def test_jax_does_not_reuse_an_input_before_it_has_been_read(jax_gpu, operation):
    call, wanted = operation
    cupy = KINDS["cupy-cuda"]()
    x = jax_gpu.make(ONES) * 2
    jax_gpu.jax.block_until_ready((call(x), jax_gpu.jax.numpy.full_like(ONES, -1)))
    with cupy.cupy.cuda.ExternalStream(library_of(x).stream(0)):
        is_stalled = cupy.stall()
    result = call(x)
    del x
    spoilers = [jax_gpu.jax.numpy.full_like(ONES, -1) for _ in range(4)]
    assert is_stalled()
    assert (first(jax_gpu, result), first(jax_gpu, spoilers[0])) == (wanted, -1)
