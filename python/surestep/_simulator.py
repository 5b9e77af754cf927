"""A user's environment, running in workers."""

import contextlib
import os
import random
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeGuard

from ._episodes import Played
from ._errors import refuse
from ._globals import captured
from ._options import Number
from ._pickling import dumps
from ._player import Description, Setup
from ._pool import Pool
from ._processes import Process
from ._ray import Actor, cluster_size, warn_if_full
from ._replay import Comparison, Replayer
from ._spaces import Shapes
from ._unlimited import CostNames
from ._withheld import WholeStateNeeded

MakeEnv: TypeAlias = Callable[[], Any]
"""Makes a Gymnasium environment, plain or vector, that reports `info["cost"]` or has a six-value step."""

_JOBS_PER_WORKER = 10
_LEAST_STEPS_IN_A_JOB = 200
_STEPS_COMPARED = 10_000
_MOST_WORKERS = 4_096
_MOST_WORKERS_UNASKED = 16


@dataclass(frozen=True)
class Task:
    """What the native trainer takes."""

    name: str
    question: dict[str, Any]
    shapes: Shapes | None
    play: Callable[[int, int, int, bytes], list[Played]]
    ignored: Callable[[], list[str]]


def is_simulated(source: object) -> TypeGuard[MakeEnv]:
    """Whether it is an environment to play, or makes one. One with a transition table is a finite problem."""
    has_table = isinstance(getattr(getattr(source, "unwrapped", None), "P", None), Mapping)
    return callable(source) or (hasattr(type(source), "step") and not has_table)


def _setup(make_env: Any, policy: Any, reset: Any, costs: CostNames) -> Setup:
    try:
        import cloudpickle  # noqa: F401
    except ImportError as error:
        raise refuse("make_env", "environments need Gymnasium", "install surestep with its gymnasium extra") from error
    if not callable(make_env) and not hasattr(make_env, "step"):
        raise refuse("make_env", f"it is {make_env!r:.60}", "give a function that returns a Gymnasium environment")
    try:
        pickled = dumps((make_env if callable(make_env) else lambda: make_env, policy, reset))
    except Exception as error:
        help = "create what cannot be pickled inside make_env, or in the policy's __setstate__"
        raise refuse("make_env or policy", f"it cannot be sent to a worker: {error}", help) from error
    return Setup(pickled, costs, captured((make_env, policy, reset)))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Simulator:
    """Starts the workers and checks the environment. Each episode depends on its seed alone, not on its worker."""

    def __init__(
        self, make_env: Any, costs: CostNames, workers: int | None, ray: bool, policy: Any = None, reset: Any = None
    ) -> None:
        if workers is None:
            workers = cluster_size() if ray else min(_cores(), _MOST_WORKERS_UNASKED)
        if not hasattr(workers, "__index__") or not 1 <= workers <= _MOST_WORKERS:
            raise refuse("threads", f"it is {workers!r}", f"give a whole number from 1 to {_MOST_WORKERS}")
        self.failure: BaseException | None = None
        self._workers = workers
        self._signals = 1 + len(costs.limited)
        self._episode_steps = float(_LEAST_STEPS_IN_A_JOB)
        self._ignored: dict[str, None] = {}
        self._launch = Actor if ray else Process
        self._setup = _setup(make_env, policy, reset, costs)
        self._closing = threading.Lock()
        self._is_closed = False
        if ray:
            warn_if_full()
        self._pool = Pool(self._launch, self._setup, workers)
        try:
            self._description: Description = self._map("describe", [()])[0]
            if not self._description.is_repeatable:
                doubt = (
                    "does not repeat from a seed, so the result will not, and its episodes' independence is unchecked"
                )
                warnings.warn(f"{self._description.name} {doubt}", stacklevel=3)
        except BaseException:
            self.close()
            raise
        self.name = self._description.name
        self._assumed_horizon: int | None = None
        self._comparison = Comparison(Replayer(policy, reset), self._replay, self._description.uncopied)
        self._steps_compared = 0

    def __enter__(self) -> "Simulator":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._closing:
            self._is_closed = True
        self._pool.close()

    def _map(self, method: str, calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        """As the pool's `map`. If a worker lacks a variable, new workers with all of them do the calls again."""
        with contextlib.suppress(WholeStateNeeded):
            return self._pool.map(method, calls)
        self._pool.close()
        self._setup = replace(self._setup, state=captured(None))
        with self._closing:
            if not self._is_closed:
                self._pool = Pool(self._launch, self._setup, self._workers)
        return self._pool.map(method, calls)

    def ignored(self) -> list[str]:
        """The costs without a limit in the episodes so far."""
        return list(self._ignored)

    def horizon(self, horizon: int | None, discount: Number | None) -> int | None:
        """With neither given, limits are on the plain sum up to the environment's own time limit."""
        if horizon is None and discount is None:
            self._assumed_horizon = horizon = self._description.time_limit
        return horizon

    def task(self, question: dict[str, Any]) -> Task:
        return Task(self.name, question, self._description.shapes, self.play, self.ignored)

    def play(self, seed: int, count: int, longest: int, network: bytes | None = None) -> list[Played]:
        """`count` episodes in the order in which they were drawn, each to its end or to `longest` steps."""
        try:
            return self._play(self._rounds(seed, count), longest, network, is_witnessed=False)
        except BaseException as error:
            # The native trainer passes on only a message.
            self.failure = error
            raise

    def play_compared(self, seed: int, count: int, longest: int) -> list[Played]:
        """The same with the user's policy, which must act in the caller as it does in a worker.

        The first episodes are compared, and all of them if something could not be copied. They go in portions, because
        observations can be large.
        """
        rounds, played = self._rounds(seed, count), []
        while rounds and (self._comparison.uncopied or self._steps_compared < _STEPS_COMPARED):
            steps = min(4 * self._steps_compared, _STEPS_COMPARED // 2)
            size = max(1, int(steps / self._episode_steps / self._description.lanes))
            portion = self._play(rounds[:size], longest, None, is_witnessed=True)
            self._comparison.require_same([episode.witnessed for episode in portion], rounds[0][0])
            self._steps_compared += sum(len(episode.witnessed) for episode in portion)
            played += [replace(episode, witnessed=()) for episode in portion]
            rounds = rounds[size:]
        return played + (self._play(rounds, longest, None, is_witnessed=False) if rounds else [])

    def _replay(self, *arguments: Any) -> Any:
        return self._map("replay", [arguments])[0]

    def _rounds(self, seed: int, count: int) -> list[tuple[int, int]]:
        """The seed of each reset, and the number of its lanes that count."""
        seeds, lanes = random.Random(seed), self._description.lanes
        return [(seeds.getrandbits(64), min(lanes, count - first)) for first in range(0, count, lanes)]

    def _play(
        self, rounds: Sequence[tuple[int, int]], longest: int, network: bytes | None, is_witnessed: bool
    ) -> list[Played]:
        least = int(_LEAST_STEPS_IN_A_JOB / self._episode_steps / self._description.lanes)
        size = max(1, least, len(rounds) // (_JOBS_PER_WORKER * self._workers))
        jobs = [(rounds[at : at + size], longest, network, is_witnessed) for at in range(0, len(rounds), size)]
        played = [episode for part in self._map("play", jobs) for episode in part]
        lengths = [episode.signals.size // self._signals for episode in played]
        self._episode_steps = sum(lengths) / len(played)
        for episode, length in zip(played, lengths, strict=True):
            self._ignored |= dict.fromkeys(episode.ignored)
            if length == self._assumed_horizon and not (episode.terminated or episode.truncated):
                cause = f"an episode went on past {length} steps, so that time limit is not in force"
                raise refuse(self.name, cause, "give the horizon: the most steps that an episode can really have")
        return played
