import os
import pickle
import signal
import threading

import numpy as np
import pytest

import gridstride as gs

SOURCES = {
    "cuda": "#define ID threadIdx.x\n#define GLOBAL\n__global__ void k({}) {{ {} }}",
    "opencl": "#define ID get_local_id(0)\n#define GLOBAL global\nkernel void k({}) {{ {} }}",
}


@pytest.fixture
def kernel(device):
    def make(parameters, body, **options):
        name = "k.cu" if device == "cuda" else "k.cl"
        return gs.Kernel.from_source(SOURCES[device].format(parameters, body), file_name=name, **options)

    return make


def test_an_isolated_run_survives_a_wild_write(kernel, device):
    add = kernel("GLOBAL float* x, long at", "x[at + ID] += 1;")
    x = np.zeros(16, np.float32)
    add.run(1, 8, x[::2], 0, device=device)
    with pytest.raises(gs.KernelFault):
        add.run(1, 8, x[::2], 1 << 44, device=device, isolated=True)
    add.run(1, 8, x[::2], 0, device=device, isolated=True)
    assert x.tolist() == [2, 0] * 8


def test_an_isolated_run_can_be_stopped(kernel, device):
    spin = kernel("GLOBAL volatile float* x", "while (x[0] >= 0) x[ID + 1] = 1;")
    x = np.zeros(9, np.float32)
    with pytest.raises(gs.KernelFault, match="raise timeout=") as caught:
        spin.run(1, 8, x, device=device, isolated=True, timeout=0.1)
    assert caught.value.cause == "timeout"
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        spin.run(1, 8, x, device=device, isolated=True, timeout=1000)


def test_a_failed_check_raises_with_its_elements(kernel, device):
    add = kernel("GLOBAL float* x, float by", "x[ID] += by;")
    x = np.arange(8, dtype=np.float32)
    report = add.run(1, 8, x, 2, device=device, expect={"x": x + 2, "sum(x)": "sum(x) + 8 * by"})
    assert [(check.elements, check.wrong) for check in report.checks] == [(8, 0), (1, 0)]
    with pytest.raises(gs.WrongResult, match=r"x\[0\] is 3, not 2\n.*\n  allowed: rtol=") as caught:
        add.run(1, 8, x, 1, device=device, expect={"x": "x"})
    assert pickle.loads(pickle.dumps(caught.value)).report.checks[0].first == gs.WrongElement((0,), 3, 2)
    assert add.run(1, 8, x, 1, device=device, expect={"x": "x"}, atol=1).ok
    with pytest.raises(TypeError, match="mapping"):
        add.run(1, 8, x, 1, device=device, expect="x=x")


def test_a_parameter_keeps_a_name_that_is_also_an_option(kernel, device):
    x = np.zeros(8, np.float32)
    kernel("GLOBAL float* x, float rtol", "x[ID] = rtol;").run(1, 8, x, rtol=0.5, device=device)
    assert x.tolist() == [0.5] * 8


def test_a_sweep_marks_the_fastest_correct_setting(kernel, device):
    add = kernel("GLOBAL float* x, long at", "x[at + ID] += STEP;", defines={"STEP": 1})
    x = np.zeros(8, np.float32)
    swept = add.sweep({"at": [1 << 44, 0], "STEP": [2, 1]}, x, size=8, block=(8, 1), device=device, expect={"x": 1})
    assert [row.fault is None for row in swept.rows] == [False, False, True, True]
    assert not swept.rows[2].report.ok
    assert swept.best.setting == {"at": 0, "STEP": 1}
    assert repr(swept).endswith("correct  <- best")
    assert not x.any()
    with pytest.warns(UserWarning, match="use size= in its place"):
        rows = add.sweep({"block": [8, 100_000]}, x, 0, grid=1, device=device).rows
    assert isinstance(rows[1].error, ValueError)
