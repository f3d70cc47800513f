"""Keeps arrays alive until the GPU has finished with them, for libraries whose allocators cannot be told to wait."""

import threading
import time
from typing import NamedTuple

from gridstride import _native

_POLL_SECONDS = 0.005
_SHARE_OF_MEMORY = 0.25


class _Place(NamedTuple):
    gpu: int
    stream: int
    address: int
    nbytes: int


class Keeper:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[_Place, tuple[_native.Event, _native.Array]] = {}  # the oldest first
        self._held_bytes = 0
        self._holds_any = threading.Event()
        self._watcher: threading.Thread | None = None

    def hold(self, arrays: list[_native.Array], gpu: int, stream: int) -> None:
        done = _native.Event(gpu, stream)
        with self._lock:
            for array in arrays:
                place = _Place(gpu, stream, array.address, array.nbytes)
                self._release(place)
                self._held[place] = (done, array)
                self._held_bytes += place.nbytes
            if self._watcher is None:
                self._watcher = threading.Thread(target=self._watch, name="gridstride keeper", daemon=True)
                self._watcher.start()
            if not self._holds_any.is_set():
                self._holds_any.set()
            # A loop that queues work faster than the GPU does it would otherwise fill the memory with its old inputs.
            while self._held_bytes > _SHARE_OF_MEMORY * _native.gpu_memory(gpu):
                place, (event, _) = next(iter(self._held.items()))
                if event is done:
                    break
                event.wait()
                self._release(place)

    def _release(self, place: _Place) -> None:
        if self._held.pop(place, None) is not None:
            self._held_bytes -= place.nbytes

    def _watch(self) -> None:
        while self._holds_any.wait():
            time.sleep(_POLL_SECONDS)
            self._release_finished()

    def _release_finished(self) -> None:
        with self._lock:
            busy: set[tuple[int, int]] = set()
            for place, (event, _) in list(self._held.items()):
                if place[:2] not in busy and _has_ended(event):
                    self._release(place)
                else:
                    busy.add(place[:2])
            if not self._held:
                self._holds_any.clear()


def _has_ended(event: _native.Event) -> bool:
    try:
        return event.has_happened()
    except RuntimeError:  # The context is lost, and the caller's next operation will say so.
        return True


KEEPER = Keeper()
