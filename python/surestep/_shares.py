"""`gate` on a Ray cluster: each task reads a share of the files, and the library joins their results."""

import threading
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from ._errors import InputError
from ._options import options
from ._ray import cluster_size, joined, warn_if_full
from ._waiting import waited_for

_RETRIES = 3
_POLL_SECONDS = 0.2
_SECONDS_TO_STOP = 1.0


def read_share(keywords: dict[str, Any], order: bytes) -> bytes | str:
    """The result of a share, or why there is none."""
    try:
        return _native.gate_share(keywords, order)
    except InputError as error:
        return error.faults[0].cause


class Shares:
    """The tasks of one call. Ray runs a task again if its worker dies, and only a whole result counts."""

    def __init__(self, keywords: dict[str, Any]) -> None:
        self._ray, self._keywords = joined(), keywords
        self._tasks: dict[int, Any] = {}
        self._stopped = threading.Event()
        self.workers = cluster_size()

    def start(self, orders: Sequence[bytes]) -> None:
        task = self._ray.remote(read_share).options(num_cpus=1, max_retries=_RETRIES)
        for index, order in enumerate(orders):
            if not self._stopped.is_set():
                self._tasks[index] = task.remote(self._keywords, order)

    def result(self, index: int) -> bytes | str:
        while not self._stopped.is_set():
            if self._ray.wait([self._tasks[index]], timeout=_POLL_SECONDS)[0]:
                try:
                    result: bytes | str = self._ray.get(self._tasks.pop(index))
                except self._ray.exceptions.RayError as error:
                    return f"a task failed with {type(error).__name__}"
                return result
        return "the call was stopped"

    def close(self) -> None:
        self._stopped.set()
        for task in list(self._tasks.values()):
            self._ray.cancel(task, force=True)


def gate_on_ray(logs: Sequence[Any], keywords: Mapping[str, Any]) -> _native.Answer:
    given, watch = options(**keywords), _native.Watch()
    shares = Shares(given)
    warn_if_full()

    def stop() -> None:
        watch.stop()
        shares.close()

    try:
        answer, remarks = waited_for(
            "gate",
            lambda: _native.gate_on(given | {"logs": logs}, watch, shares),
            watch.progress,
            stop,
            _SECONDS_TO_STOP,
        )
    finally:
        shares.close()
    for remark in remarks:
        warnings.warn(_native.with_keywords(remark), stacklevel=4)
    return answer
