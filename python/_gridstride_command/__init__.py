"""Starts the programs that lie in the package. Importing the package would load NumPy for nothing."""

import os
import signal
import sys


def main(name: str = "gridstride") -> None:
    program = os.path.join(os.path.dirname(os.path.dirname(__file__)), "gridstride", name)
    # Python ignores these, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


def nvcc() -> None:
    main("gridstride-nvcc")
