"""Checks that the workers run the caller's policy, by showing both the same observations.

A pickle can miss what a policy depends on: a native handle, a setting of an installed package, a cache. Before a replay
every random generator is put in the same state, so that a stochastic policy makes the same draws on both sides.
"""

import contextlib
import math
import pickle
import random
import sys
import threading
import types
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import refuse
from ._randomness import all_generators, seeded_alike

Actions: TypeAlias = list[list[NDArray[np.float64]]]
"""The numbers of each action of each episode."""

# Another number of threads may add up a network's products in another order.
_TOLERANCE = 1e-5
_SAMPLES = 400
_STEPS_IN_A_SAMPLE = 25
_CHANCE_OF_A_FALSE_REFUSAL = 1e-9
_GENERATORS_IN_USE = threading.RLock()


def _numbers(action: Any) -> list[float]:
    if isinstance(action, Mapping):
        return [number for key in sorted(action, key=str) for number in _numbers(action[key])]
    if isinstance(action, tuple | list):
        return [number for part in action for number in _numbers(part)]
    if isinstance(action, int | float):
        return [float(action)]
    if hasattr(action, "tolist"):
        return _numbers(action.tolist())
    if hasattr(action, "__array__"):
        return _numbers(np.asarray(action))
    if repr(action) == object.__repr__(action):
        return _numbers(getattr(action, "__dict__", {}))
    return [float(zlib.crc32(repr(action).encode()))]


class Replayer:
    """A policy and its reset, in the caller or in a worker."""

    def __init__(self, policy: Callable[[Any], Any], reset: Callable[[int], object] | None) -> None:
        self._policy, self._reset = policy, reset
        self._generators: list[Any] | None = None

    def actions(self, episodes: Sequence[Sequence[bytes]], seed: int, is_thorough: bool) -> Actions:
        """What the policy does on pickled observations. `is_thorough` first finds generators that were made lately."""
        with _GENERATORS_IN_USE, contextlib.redirect_stdout(sys.stderr):
            if is_thorough or self._generators is None:
                self._generators = all_generators()
            with seeded_alike(self._generators, seed):
                return [self._episode(episode, (seed + at) & 0x7FFFFFFF) for at, episode in enumerate(episodes)]

    def _episode(self, observations: Sequence[bytes], seed: int) -> list[NDArray[np.float64]]:
        if self._reset:
            self._reset(seed)
        return [np.array(_numbers(self._policy(pickle.loads(observation)))) for observation in observations]


@dataclass(frozen=True)
class Comparison:
    """`in_worker` is a worker's `Replayer.actions`, and `uncopied` names what the workers could not be given."""

    in_caller: Replayer
    in_worker: Callable[[Sequence[Sequence[bytes]], int, bool], Actions]
    uncopied: Sequence[str]

    def require_same(self, episodes: Sequence[Sequence[bytes]], seed: int) -> None:
        for is_thorough in (False, True):
            theirs, ours = (
                self.in_worker(episodes, seed, is_thorough),
                self.in_caller.actions(episodes, seed, is_thorough),
            )
            difference = _first_difference(ours, theirs)
            if difference is None:
                return
        repeats = (
            _first_difference(ours, self.in_caller.actions(episodes, seed, True)) is None
            and _first_difference(theirs, self.in_worker(episodes, seed, True)) is None
        )
        if repeats and difference:
            raise self._refusal(difference)
        # It draws from fresh entropy, so only its distribution can be compared, and that shows no rare difference.
        if self.uncopied:
            raise self._refusal("it does not repeat from a seed, so the two cannot be compared")
        samples = [episode[:_STEPS_IN_A_SAMPLE] for episode in random.Random(seed).choices(episodes, k=_SAMPLES)]
        if _differ_on_average(self.in_caller.actions(samples, seed, False), self.in_worker(samples, seed, False)):
            raise self._refusal("on the same observations, their mean actions differ")

    def _refusal(self, evidence: str) -> Exception:
        cause = f"a worker's copy of it may be another policy than yours: {evidence}"
        if self.uncopied:
            cause += f". These could not be copied: {', '.join(self.uncopied[:5])}"
        help = (
            "let it depend only on its observations and on values that it holds and that can be pickled; make any "
            "other, such as a native session or a setting of an installed package, in its __setstate__"
        )
        return refuse("policy", cause, help)


def _first_difference(ours: Actions, theirs: Actions) -> str | None:
    for our_episode, their_episode in zip(ours, theirs, strict=True):
        for step, (our, their) in enumerate(zip(our_episode, their_episode, strict=True), 1):
            if our.shape != their.shape or not (
                (our == their).all() or (abs(our - their) <= _TOLERANCE * max(1, abs(our).max())).all()
            ):
                return (
                    f"at step {step} of an episode, yours acts {our.tolist()!r:.60} and it acts {their.tolist()!r:.60}"
                )
    return None


def _differ_on_average(ours: Actions, theirs: Actions) -> bool:
    """For one policy, the difference d between the sides in an episode's sum of actions is symmetric about 0.

    So P(|Σd| > t √Σd²) ≤ 2 exp(−t²/2), by Hoeffding's inequality on the signs. The same holds for their squares.
    """
    if len({action.shape for side in (ours, theirs) for episode in side for action in episode}) > 1:
        ours, theirs = (
            [[np.array([it.size, it.sum()]) for it in episode] for episode in side] for side in (ours, theirs)
        )
    our_sums, their_sums = (
        np.array([np.concatenate([np.sum(episode, 0), np.square(episode).sum(0)]) for episode in side])
        for side in (ours, theirs)
    )
    differences = np.where(np.isclose(our_sums, their_sums, rtol=_TOLERANCE), 0, our_sums - their_sums)
    threshold = math.sqrt(2 * math.log(2 * max(1, differences.shape[1]) / _CHANCE_OF_A_FALSE_REFUSAL))
    return bool((abs(differences.sum(0)) > threshold * np.linalg.norm(differences, axis=0)).any())


@contextlib.contextmanager
def unchanged(policy: Any) -> Iterator[None]:
    """Puts back the variables that replays rebind, so that a policy that loads a model lazily can be pickled again."""
    owner = getattr(policy, "__self__", policy)
    if isinstance(owner, types.FunctionType):
        variables, names = owner.__globals__, owner.__code__.co_names
    else:
        variables = getattr(owner, "__dict__", {}) if not isinstance(owner, type) else {}
        names = tuple(variables)
    before = {name: variables[name] for name in names if name in variables}
    try:
        yield
    finally:
        if not isinstance(owner, types.FunctionType):
            for name in set(variables) - set(before):
                del variables[name]
        variables.update(before)
