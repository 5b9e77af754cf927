"""Workers as Ray actors."""

import contextlib
import time
import warnings
from typing import Any

from ._errors import refuse
from ._player import Player
from ._pool import WorkerDied

_SECONDS_TO_CLOSE = 2.0
_SECONDS_TO_FREE = 3.0
_POLL_SECONDS = 0.1


def joined() -> Any:
    try:
        import ray
    except ImportError as error:
        raise refuse("ray", "Ray is not installed", "install surestep with its ray extra") from error
    if not ray.is_initialized():
        raise refuse("ray", "no cluster is joined", "call ray.init() first")
    return ray


def cluster_size() -> int:
    return max(1, int(joined().cluster_resources().get("CPU", 1)))


def warn_if_full() -> None:
    """Says so if work would have to wait. It is no error, because a cluster may grow once it has work."""
    ray = joined()
    # The workers of an earlier call take a moment to give their processors back.
    deadline = time.monotonic() + _SECONDS_TO_FREE
    while ray.available_resources().get("CPU", 0) < 1:
        if time.monotonic() > deadline:
            total = ray.cluster_resources().get("CPU", 0)
            warnings.warn(
                f"the Ray cluster has no free CPU among its {total:g}, so this call waits for one: "
                "stop other work on it, add a node, or leave out ray=True",
                stacklevel=4,
            )
            return
        time.sleep(_POLL_SECONDS)


class Actor:
    """One worker on the cluster. Ray does not restart it, because the pool replaces it and reruns its work."""

    def __init__(self) -> None:
        self._ray = joined()
        self._actor = self._ray.remote(Player).options(num_cpus=1, max_restarts=0).remote()

    def call(self, request: bytes) -> bytes:
        errors = self._ray.exceptions
        try:
            return bytes(self._ray.get(self._actor.serve.remote(request)))
        except (errors.RayActorError, errors.ObjectLostError, errors.OutOfMemoryError) as error:
            raise WorkerDied(str(error)) from error

    def close(self, is_idle: bool) -> None:
        if is_idle:
            with contextlib.suppress(self._ray.exceptions.RayError):
                self._ray.get(self._actor.close.remote(), timeout=_SECONDS_TO_CLOSE)
        self._ray.kill(self._actor)
