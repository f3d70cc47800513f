import math
from typing import Any

from gridstride import _native
from gridstride._arguments import AnyArray, Shape


class Library:
    """What `_native.Call` asks of an array library."""

    #: Whether `empty` serves results and scratch on a GPU. Otherwise they come from gridstride's pool.
    allocates = False
    #: Whether `stream` is the library's own, so that its allocator and its next operation are already in order.
    shares_stream = False
    #: Whether its arrays, or those that go with them, may carry masks, units or labels.
    may_mean_more = True
    #: For PyTorch, the native module's own way to read and hold tensors. `stream` and `hold` are then not asked.
    tensors: _native.Tensors | None = None

    def __init__(self, name: str) -> None:
        self.name = name

    def plain(self, value: Any) -> AnyArray:
        return value

    def lend(self, name: str, value: Any) -> Any:
        """An input as a `_native.Array` that is ready on `stream`, or as something that `tensors` reads."""
        raise TypeError(f"{name} is a {self.name} array, which has no memory to read here; compute it first")

    def lend_output(self, name: str, value: Any) -> Any:
        return self.lend(name, value)

    def stream(self, gpu: int) -> int:
        raise NotImplementedError

    def empty(self, like: Any, shape: Shape, dtype: str) -> AnyArray:
        """New memory on the GPU of `like`, which `lend` gave."""
        raise NotImplementedError

    def part(self, array: AnyArray, start: int, shape: Shape, strides: Shape) -> AnyArray:
        """A run of the elements of what `empty` gave."""
        return array.reshape(-1)[start : start + math.prod(shape)].reshape(shape)

    def adopt(self, result: _native.Array) -> AnyArray:
        raise NotImplementedError

    def hold(self, lent: list[Any], gpu: int, stream: int) -> None:
        """Keeps the memory that was lent from reuse until the work now queued on `stream` has ended."""
        raise NotImplementedError
