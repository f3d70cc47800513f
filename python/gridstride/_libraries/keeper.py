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
        self._is_watching = False

    def hold(self, arrays: list[_native.Array], gpu: int, stream: int) -> None:
        done = _native.Event(gpu, stream)
        with self._lock:
            for array in arrays:
                place = _Place(gpu, stream, array.address, array.nbytes)
                self._release(place)
                self._held[place] = (done, array)
                self._held_bytes += place.nbytes
            if not self._is_watching:
                threading.Thread(target=self._watch, name="gridstride keeper", daemon=True).start()
                self._is_watching = True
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
        try:
            while self._release_finished():
                time.sleep(_POLL_SECONDS)
        except RuntimeError:  # The context is lost, and the caller's next operation will say so.
            with self._lock:
                self._held.clear()
                self._held_bytes = 0
                self._is_watching = False

    def _release_finished(self) -> bool:
        """Returns whether anything is still held."""
        with self._lock:
            busy: set[tuple[int, int]] = set()
            for place, (event, _) in list(self._held.items()):
                if place[:2] not in busy and event.has_happened():
                    self._release(place)
                else:
                    busy.add(place[:2])
            self._is_watching = bool(self._held)
            return self._is_watching


KEEPER = Keeper()
