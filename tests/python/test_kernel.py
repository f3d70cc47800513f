import functools
import html.parser
import os
import pickle
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from libraries import KINDS, needs

import gridstride as gs

EXAMPLES = Path(__file__).parents[2] / "examples"
UNGUARDED = """__global__ void add(float* x, float amount) {
  x[threadIdx.x] += amount;  // </script><b>"&
}"""
SCALE = """__global__ void scale(const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] * GAIN;
  if (i == 0) printf("first %g\\n", y[0]);
}"""


def test_a_signature_needs_no_compiler():
    kernel = gs.Kernel(EXAMPLES / "add.cu")
    assert repr(kernel) == "<gridstride.Kernel add(float* x, float amount, int n)>"
    assert kernel.parameters[0] == gs.Parameter("x", "float*", "array", "float32", False)
    with pytest.raises(FileNotFoundError):
        gs.Kernel("missing.cu")


def test_run_leaves_its_results_in_the_arrays(device):
    x = np.arange(2000, dtype=np.float32)
    kernel = gs.Kernel(EXAMPLES / ("add.cu" if device == "cuda" else "add.cl"))
    report = kernel.run(8, (128,), x[::2], n=np.int64(1000), amount=100, device=device, time=True)
    assert x.tolist() == [k + 100 * (k % 2 == 0) for k in range(2000)]
    assert report.device == f"{device}:0"
    assert report.seconds > 0


def test_run_and_explain_take_any_librarys_arrays(nvrtc, kind):
    kernel = gs.Kernel.from_source(SCALE, defines={"GAIN": 3})
    x = kind.make(np.arange(100, dtype=np.float32))
    y = kind.make(np.zeros(100, np.float32)) if kind.is_mutable else np.zeros(100, np.float32)
    assert not kernel.explain(1, 128, x, y, 100).has_errors
    assert not y.any()
    kernel.run(1, 128, x, y, 100)
    assert y.tolist() == list(range(0, 300, 3))


@pytest.mark.parametrize("name", ["torch-cuda", "cupy-cuda"])
def test_run_follows_a_side_stream(name):
    kind = KINDS[name]()
    kernel = gs.Kernel(EXAMPLES / "add.cu")
    with kind.new_stream():
        x = kind.make(np.zeros(100, np.float32))
        kernel.run(1, 128, x, 1, 100, guard=False)
        kind.stall()
        x *= 10
        kernel.run(1, 128, x, 1, 100, guard=False)
        assert x.tolist() == [11] * 100


def test_the_simulator_prints_through_python(nvrtc, capsys):
    y = np.zeros(1, np.float32)
    report = gs.Kernel.from_source(SCALE, defines={"GAIN": 2}).run("GAIN / 2", 1, [4], y, 1, device="sim")
    assert (capsys.readouterr().out, report.device, report.seconds) == ("first 8\n", "sim", None)


def test_a_fault_is_raised_by_run_and_found_by_explain(nvrtc):
    kernel, x = gs.Kernel.from_source(UNGUARDED), np.zeros(100, np.float32)
    with pytest.raises(gs.KernelFault, match="past the end of x") as caught:
        kernel.run(1, 128, x, 1.0)
    assert pickle.loads(pickle.dumps(caught.value)).cause == "out-of-bounds"
    report = kernel.explain(1, 128, x, 1.0, who="x[3]", trace=(0, 5))
    assert report.has_errors
    assert (report.findings[0].kind, report.findings[0].line, report.findings[0].element) == ("out-of-bounds", 2, 100)
    assert report.counters["global_load_requests"] == 4
    assert report.data["who"]["count"] == report.data["trace"]["count"] == 2
    assert "kernel:2: error: read past the end of x" in repr(report)
    assert not kernel.explain(1, 128, x, 1.0, ignore="out-of-bounds").has_errors


def test_a_warning_about_the_result_is_a_fault(nvrtc):
    kernel = gs.Kernel.from_source("__global__ void k(int* x, int d) { *x = 1 / d; }\nint main() {}")
    report = kernel.explain(1, 1, np.zeros(1, np.int32), 0)
    assert report.has_faults
    assert not report.has_errors
    assert "host code" in report.notes[0]
    assert not kernel.explain(1, 1, np.zeros(1, np.int32), 1).has_faults


def test_the_architecture_is_chosen_and_pickled(nvrtc):
    kernel = gs.Kernel.from_source("__global__ void k(int* x) { *x = __CUDA_ARCH__; }", arch="sm_86")
    x = np.zeros(1, np.int32)
    pickle.loads(pickle.dumps(kernel)).run(1, 1, x, device="sim", isolated=True)
    assert x[0] == 860


def test_an_endless_kernel_is_stopped_in_the_simulator(nvrtc):
    kernel = gs.Kernel.from_source("__global__ void spin(volatile int* x) { while (*x == 0) {} }")
    assert kernel.explain(1, 1, np.zeros(1, np.int32), timeout=0.2).findings[0].kind == "timeout"


def test_a_notebook_gets_the_whole_page_in_one_frame(nvrtc):
    report = gs.Kernel.from_source(UNGUARDED).explain(1, 128, np.zeros(100, np.float32), 1.0)
    tags = []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(report._repr_html_())
    [(tag, attributes)] = tags
    assert (tag, attributes["sandbox"]) == ("iframe", "allow-scripts")
    assert attributes["srcdoc"].replace('<base href="about:srcdoc">', "") == report.html


X = np.zeros(4, np.float32)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "cause"),
    [
        ((1, 4, X, 1.0), {}, ValueError, "no value is given for n"),
        ((1, 4, X, 1.0), {"m": 4}, ValueError, "no parameter m"),
        ((1, 4, np.zeros(4), 1.0, 4), {}, TypeError, "an array of f32, not of f64"),
        ((1, 4, 1.0, 1.0, 4), {}, TypeError, "takes an array of float32"),
        ((1, 4, [0.0], 1.0, 4), {}, TypeError, "must be an array, not a list"),
        ((1, 4, np.broadcast_to(X, 4), 1.0, 4), {}, ValueError, "read-only\n.*declare it const"),
        ((1, 4, X, 1.0, 0.5), {}, ValueError, "cannot hold 0.5"),
        ((1.5, 4, X, 1.0, 4), {}, TypeError, "grid must be an integer"),
        ((1, (1, 1, 1, 1), X, 1.0, 4), {}, ValueError, "one to three"),
        ((0, 4, X, 1.0, 4), {}, ValueError, "has no threads"),
        ((1, 4, X, 1.0, 4), {"device": "opencl:99"}, gs.AbsentDeviceError, "absent"),
    ],
)
def test_a_mistake_names_its_cause(arguments, options, error, cause):
    needs("opencl", gs.absent_backends().get("opencl"))
    with pytest.raises(error, match=cause):
        gs.Kernel(EXAMPLES / "add.cl").run(*arguments, **options)


def test_a_compilers_error_names_the_line(nvrtc):
    with pytest.raises(gs.CompileError, match=r"mine\.cu.2"):
        gs.Kernel.from_source("__global__ void f(int* x) {\n  x[0] = y;\n}", file_name="mine.cu").explain(1, 1, [0])


def test_a_kernel_can_be_pickled(nvrtc):
    kernel, y = pickle.loads(pickle.dumps(gs.Kernel.from_source(SCALE, defines={"GAIN": 2}))), np.zeros(1, np.float32)
    kernel.run(1, 1, [4], y, 1, device="sim")
    assert y == 8


def test_a_parameter_named_like_an_option_goes_by_position(nvrtc):
    kernel, x = gs.Kernel.from_source("__global__ void f(float* x, float time) { *x = time; }"), np.zeros(1, np.float32)
    with pytest.raises(TypeError, match="time has the name of an option"):
        kernel.run(1, 1, x, time=3.0)
    kernel.run(1, 1, 3.0, x=x)
    assert x == 3


@pytest.mark.parametrize("method", ["run", "explain"])
def test_ctrl_c_stops_the_simulator(nvrtc, method):
    spin = gs.Kernel.from_source("__global__ void f(volatile int* x) { while (blockIdx.x > *x) {} }")
    call = functools.partial(spin.run, device="sim") if method == "run" else spin.explain
    call(1, 1, np.zeros(1, np.int32))
    interrupt = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    interrupt.start()
    deadline = time.monotonic() + 60
    with pytest.raises(KeyboardInterrupt):
        call(2, 1, np.zeros(1, np.int32), timeout=60)
    assert time.monotonic() < deadline
    interrupt.join()
    call(2, 1, np.ones(1, np.int32))
