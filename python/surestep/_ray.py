"""Workers as Ray actors."""

import contextlib
from typing import Any

from ._errors import refuse
from ._player import Player
from ._pool import WorkerDied

_SECONDS_TO_CLOSE = 2.0


def _joined() -> Any:
    try:
        import ray
    except ImportError as error:
        raise refuse("ray", "Ray is not installed", "install surestep with its ray extra") from error
    if not ray.is_initialized():
        raise refuse("ray", "no cluster is joined", "call ray.init() first")
    return ray


def cluster_size() -> int:
    return max(1, int(_joined().cluster_resources().get("CPU", 1)))


class Actor:
    """One worker on the cluster. Ray does not restart it, because the pool replaces it and reruns its work."""

    def __init__(self) -> None:
        self._ray = _joined()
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
