"""Ctrl-C ends a call that would otherwise run for hours, or for ever."""

import os
import signal
import threading

import numpy as np
import pytest

import gridstride as gs

ENDLESS = np.broadcast_to(np.float32(1), (1 << 44,))
ENDLESS_TO_COMPILE = """
template <class T> struct Left;
template <class T> struct Right;
template <int N, class T> struct Tree { static const int n = Tree<N - 1, Left<T>>::n | Tree<N - 1, Right<T>>::n; };
template <class T> struct Tree<0, T> { static const int n = 1; };
__global__ void f(float* x) { x[0] = Tree<40, int>::n; }
"""


def assert_interrupted(call):
    # The handler runs inside the call only if the call asks for it; an exception of the test's own spares pytest.
    def give_up(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGINT, give_up)
    timer = threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    timer.start()
    try:
        with pytest.raises(TimeoutError):
            call()
    finally:
        timer.join()
        signal.signal(signal.SIGINT, before)
    assert gs.matmul(np.ones((200, 200)), np.ones(200))[0] == 200


@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_histogram(monkeypatch, threads):
    monkeypatch.setenv("GRIDSTRIDE_THREADS", threads)
    assert_interrupted(lambda: gs.histogram(ENDLESS, 10, (0, 1)))
    assert_interrupted(lambda: gs.histogram(ENDLESS))


@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_product_stops_part_way(monkeypatch, threads):
    monkeypatch.setenv("GRIDSTRIDE_THREADS", threads)
    ones = np.ones((7000, 7000), np.float32)
    out = np.zeros_like(ones)
    assert_interrupted(lambda: gs.matmul(ones, ones, out))
    assert out[-1, -1] < 7000


def test_reading_a_silent_pipe():
    reading, writing = os.pipe()
    assert_interrupted(lambda: gs.load(f"/dev/fd/{reading}"))
    os.close(reading)
    os.close(writing)


@pytest.mark.parametrize("method", ["run", "explain"])
def test_compiling(nvrtc, method):
    kernel = gs.Kernel.from_source(ENDLESS_TO_COMPILE)
    assert_interrupted(lambda: getattr(kernel, method)(1, 1, np.ones(2, np.float32)))
