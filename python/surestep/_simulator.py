"""A user's environment, running in workers."""

import os
import random
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeGuard

from ._episodes import Played
from ._globals import captured
from ._options import Number, refuse
from ._player import Description, Setup
from ._pool import Pool
from ._processes import Process
from ._ray import Actor, cluster_size
from ._spaces import Shapes

MakeEnv: TypeAlias = Callable[[], Any]
"""Makes a Gymnasium environment, plain or vector, that reports `info["cost"]` or has a six-value step."""

_JOBS_PER_WORKER = 10
_LEAST_STEPS_IN_A_JOB = 200
_MOST_WORKERS = 4_096
_MOST_WORKERS_UNASKED = 16


@dataclass(frozen=True)
class Task:
    """What the native trainer takes."""

    name: str
    question: list[str]
    shapes: Shapes | None
    play: Callable[[int, int, int, bytes], list[Played]]


def is_simulated(source: object) -> TypeGuard[MakeEnv]:
    """Whether it is an environment to play, or makes one. One with a transition table is a finite problem."""
    has_table = isinstance(getattr(getattr(source, "unwrapped", None), "P", None), Mapping)
    return callable(source) or (hasattr(type(source), "step") and not has_table)


def _setup(make_env: Any, policy: Any, reset: Any, costs: Sequence[str]) -> Setup:
    try:
        import cloudpickle
    except ImportError as error:
        raise refuse("make_env", "environments need Gymnasium", "install surestep with its gymnasium extra") from error
    if not callable(make_env) and not hasattr(make_env, "step"):
        raise refuse("make_env", f"it is {make_env!r:.60}", "give a function that returns a Gymnasium environment")
    try:
        pickled = cloudpickle.dumps((make_env if callable(make_env) else lambda: make_env, policy, reset))
    except Exception as error:
        mend = "create what cannot be pickled inside make_env, or on the policy's first call"
        raise refuse("make_env or policy", f"it cannot be sent to a worker: {error}", mend) from error
    return Setup(pickled, costs, captured())


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Simulator:
    """Starts the workers and checks the environment. Each episode depends on its seed alone, not on its worker."""

    def __init__(
        self, make_env: Any, costs: Sequence[str], workers: int | None, ray: bool, policy: Any = None, reset: Any = None
    ) -> None:
        if workers is None:
            workers = cluster_size() if ray else min(_cores(), _MOST_WORKERS_UNASKED)
        if not hasattr(workers, "__index__") or not 1 <= workers <= _MOST_WORKERS:
            raise refuse("threads", f"it is {workers!r}", f"give a whole number from 1 to {_MOST_WORKERS}")
        self.failure: BaseException | None = None
        self._workers, self._signals, self._episode_steps = workers, 1 + len(costs), float(_LEAST_STEPS_IN_A_JOB)
        self._pool = Pool(Actor if ray else Process, _setup(make_env, policy, reset, costs), workers)
        try:
            self._description: Description = self._pool.map("describe", [()])[0]
            if not self._description.is_repeatable:
                doubt = (
                    "does not repeat from a seed, so the result will not, and its episodes' independence is unchecked"
                )
                warnings.warn(f"{self._description.name} {doubt}", stacklevel=3)
        except BaseException:
            self.close()
            raise
        self.name = self._description.name

    def __enter__(self) -> "Simulator":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.close()

    def horizon(self, horizon: int | None, discount: Number | None) -> int | None:
        """With neither given, limits are on the plain sum up to the environment's own time limit."""
        return self._description.time_limit if horizon is None and discount is None else horizon

    def task(self, question: list[str]) -> Task:
        return Task(self.name, question, self._description.shapes, self.play)

    def play(self, seed: int, count: int, longest: int, network: bytes | None = None) -> list[Played]:
        """`count` episodes in the order in which they were drawn, each to its end or to `longest` steps."""
        seeds, lanes = random.Random(seed), self._description.lanes
        rounds = [(seeds.getrandbits(64), min(lanes, count - first)) for first in range(0, count, lanes)]
        least = int(_LEAST_STEPS_IN_A_JOB / self._episode_steps / lanes)
        size = max(1, least, len(rounds) // (_JOBS_PER_WORKER * self._workers))
        try:
            parts = self._pool.map(
                "play", [(rounds[at : at + size], longest, network) for at in range(0, len(rounds), size)]
            )
        except BaseException as error:
            # The native trainer passes on only a message.
            self.failure = error
            raise
        played = [episode for part in parts for episode in part]
        self._episode_steps = sum(episode.signals.size for episode in played) / self._signals / count
        return played
