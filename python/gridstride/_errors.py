"""The failures that Python has no class for. A bad argument is a plain TypeError or ValueError."""


class FileError(OSError, ValueError):
    """A file that cannot be understood or written."""

    __module__ = "gridstride"


class CompileError(ValueError):
    """A kernel that did not compile. The message holds the compiler's log."""

    __module__ = "gridstride"


class DeviceError(RuntimeError):
    """A call to a device's driver failed, or something that the device needs is not installed."""

    __module__ = "gridstride"


class AbsentDeviceError(DeviceError, ValueError):
    """The device that was asked for is not there. The message says how to get it."""

    __module__ = "gridstride"


class KernelFault(DeviceError):
    """A kernel ran and did something wrong. `cause` is a word such as "out-of-bounds" or "timeout"."""

    __module__ = "gridstride"

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause
