"""Pickles for workers: functions by value where they must be, and locks as new ones."""

import contextlib
import io
import threading
import warnings
from typing import Any

_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}


def dumps(value: object) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
        def reducer_override(self, part: object) -> Any:
            return (_LOCKS[type(part)], ()) if type(part) in _LOCKS else super().reducer_override(part)

    stream = io.BytesIO()
    Pickler(stream, protocol=cloudpickle.DEFAULT_PROTOCOL).dump(value)
    return stream.getvalue()


def pickled(value: object) -> bytes | None:
    """None for what cannot be pickled."""
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return dumps(value)
    return None
