"""Pickles for workers: functions by value where they must be, and locks as new ones."""

import contextlib
import io
import threading
import warnings
from typing import Any

_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}


class _TooLarge(Exception):
    pass


class _Scale:
    """A stream that keeps nothing, and stops the pickler after so many bytes."""

    def __init__(self, room: int) -> None:
        self._room = room

    def write(self, content: Any) -> None:
        self._room -= memoryview(content).nbytes
        if self._room < 0:
            raise _TooLarge


def _dump(value: object, stream: Any) -> None:
    import cloudpickle

    class Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
        def reducer_override(self, part: object) -> Any:
            return (_LOCKS[type(part)], ()) if type(part) in _LOCKS else super().reducer_override(part)

    Pickler(stream, protocol=cloudpickle.DEFAULT_PROTOCOL).dump(value)


def dumps(value: object) -> bytes:
    stream = io.BytesIO()
    _dump(value, stream)
    return stream.getvalue()


def is_larger(value: object, size: int) -> bool:
    """Whether its pickle passes `size` bytes, which is found without making the rest of it."""
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            _dump(value, _Scale(size))
        except _TooLarge:
            return True
    return False


def pickled(value: object) -> bytes | None:
    """None for what cannot be pickled."""
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return dumps(value)
    return None
