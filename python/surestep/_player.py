"""What a worker does, in a process or as a Ray actor: it holds one environment, and plays what it is asked to."""

import contextlib
import json
import pickle
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._episodes import Played, Track, TrainingTrack, is_vector, play_lanes, play_one
from ._options import refuse
from ._policy import NetworkPolicy
from ._randomness import Generators
from ._spaces import Shapes, flattener, shapes

_TRIAL_STEPS = 30


@dataclass(frozen=True)
class Setup:
    """What every worker gets. `pickled` holds make_env, the policy and its reset, which are None in training."""

    pickled: bytes
    costs: Sequence[str]
    registered: Sequence[bytes]


@dataclass(frozen=True)
class Description:
    """What a trial shows of an environment."""

    name: str
    lanes: int
    time_limit: int | None
    shapes: Shapes | None


@dataclass(frozen=True)
class Failure:
    """An exception on its way back."""

    pickled: bytes | None
    traceback: str


class _Instance:
    """One copy of the user's environment and policy."""

    def __init__(self, setup: Setup) -> None:
        import gymnasium

        make_env, self.policy, self.reset = pickle.loads(setup.pickled)
        try:
            self.env = make_env()
        except gymnasium.error.UnregisteredEnv:
            # The caller may have registered it by hand, which no import repeats.
            for spec in map(pickle.loads, setup.registered):
                gymnasium.registry.setdefault(spec.id, spec)
            self.env = make_env()
        if not all(hasattr(self.env, name) for name in ("reset", "step")):
            raise refuse("make_env", f"it returned {self.env!r:.60}", "return a Gymnasium environment")
        self.costs, self.generators = setup.costs, Generators()

    def play(self, track: Callable[[], Track], idle: Callable[[Any], Any], seed: int, count: int, longest: int) -> Any:
        self.generators.seed(seed)
        self.action_space().seed(seed)
        if self.reset:
            self.reset(seed >> 33 ^ seed & 0x7FFFFFFF)
        # Many simulators take only 31 bits.
        if is_vector(self.env):
            return play_lanes(self.env, [track() for _ in range(count)], idle, seed >> 33, longest)
        return [play_one(self.env, track(), seed >> 33, longest)]

    def action_space(self) -> Any:
        return self.env.single_action_space if is_vector(self.env) else self.env.action_space

    def trial(self, policy: Callable[[Any], Any]) -> str:
        """A few steps from one fixed seed, as text."""
        seen = []

        def act(observation: Any) -> Any:
            action = policy(observation)
            seen.append(repr((observation, action)))
            return action

        played = self.play(lambda: Track(act, self.costs), act, 0x5EED << 40, 1, _TRIAL_STEPS)
        return repr((seen, played[0].signals.tolist()))

    def close(self) -> None:
        getattr(self.env, "close", lambda: None)()


class Player:
    """Answers pickled requests, each of which names one of its other methods."""

    def serve(self, request: bytes) -> bytes:
        try:
            method, arguments = pickle.loads(request)
            return pickle.dumps(getattr(self, method)(*arguments))
        except Exception as error:
            import cloudpickle

            pickled = None
            with contextlib.suppress(Exception):
                pickled = cloudpickle.dumps(error)
            return pickle.dumps(Failure(pickled, traceback.format_exc()))

    def start(self, setup: Setup) -> None:
        self._setup, self._instance = setup, _Instance(setup)

    def describe(self) -> Description:
        """Checks the spaces, the costs, and that nothing is carried from one episode to the next."""
        instance, env = self._instance, self._instance.env
        spec, lanes = getattr(env, "spec", None), env.num_envs if is_vector(env) else 1
        name = getattr(spec, "id", None) or type(getattr(env, "unwrapped", env)).__name__
        observations = getattr(env, "single_observation_space" if is_vector(env) else "observation_space", None)
        found = None if instance.policy else shapes(observations, instance.action_space(), name)
        if instance.reset and lanes > 1:
            raise refuse(name, "a policy with memory cannot share a vector environment", "make a plain environment")

        def trial(instance: _Instance) -> str:
            return instance.trial(instance.policy or _at_random(instance, found))

        if (first := trial(instance)) != trial(instance):
            # Fresh entropy is harmless. State that every copy repeats is not.
            with contextlib.closing(_Instance(self._setup)) as twin:
                if trial(twin) == first:
                    cause = "the environment or the policy carries state across episodes, so they are not independent"
                    mend = (
                        "draw from self.np_random, remove running normalisers, and give certify a reset for the policy"
                    )
                    raise refuse(name, cause, mend)
        return Description(name, lanes, getattr(spec, "max_episode_steps", None), found)

    def play(self, rounds: Sequence[tuple[int, int]], longest: int, saved: bytes | None) -> list[Played]:
        """Plays each round from its seed, with the `saved` network or else the user's policy."""
        instance, played = self._instance, []
        if saved is None:
            for seed, count in rounds:
                played += instance.play(
                    lambda: Track(instance.policy, instance.costs), instance.policy, seed, count, longest
                )
            return played
        network = NetworkPolicy(saved)
        for seed, count in rounds:
            network.seed(seed)
            played += instance.play(lambda: TrainingTrack(network, instance.costs), network, seed, count, longest)
        return played

    def close(self) -> None:
        if hasattr(self, "_instance"):
            self._instance.close()


def _at_random(instance: _Instance, found: Shapes | None) -> Callable[[Any], Any]:
    """A policy that also checks what it sees."""
    assert found is not None
    flatten = flattener(json.loads(found.layout)["observation"])

    def act(observation: Any) -> Any:
        if not np.isfinite(flatten(observation)).all():
            raise refuse("observation", f"{observation!r:.80} is not finite", "mend the environment")
        return instance.action_space().sample()

    return act
