import os

import hypothesis
import pytest
from libraries import KINDS, needs

import gridstride as gs

# Or else JAX takes most of the GPU's memory from the other libraries.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

hypothesis.settings.register_profile(
    "seeded",
    max_examples=int(os.environ.get("GRIDSTRIDE_TEST_CASES", "150")),
    derandomize="GRIDSTRIDE_TEST_SEED" not in os.environ,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    config.option.hypothesis_seed = os.environ.get("GRIDSTRIDE_TEST_SEED")


@pytest.fixture(scope="session", params=list(KINDS))
def kind(request):
    """Each library, on the host and on a GPU."""
    return KINDS[request.param]()


@pytest.fixture(scope="session", params=[name for name in KINDS if name.endswith("cuda")])
def gpu_kind(request):
    return KINDS[request.param]()


@pytest.fixture(scope="session", params=["opencl", "cuda"])
def device(request):
    """Each back end that host arrays can be sent to."""
    needs(request.param, gs.absent_backends().get(request.param))
    return request.param


@pytest.fixture(scope="session")
def nvrtc():
    try:
        gs.Kernel.from_source("__global__ void nothing() {}").explain(1, 1)
    except gs.DeviceError as error:
        pytest.skip(str(error))
