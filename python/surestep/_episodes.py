"""Plays episodes to their end, in a plain or a vector environment."""

import pickle
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _costs
from ._errors import refuse
from ._pickling import pickled
from ._policy import NetworkPolicy
from ._steps import checked_step, lane_info, last_step, started
from ._unlimited import CostNames
from ._vectors import HeldLane


@dataclass(frozen=True)
class Played:
    """One episode, in flat arrays. Each step has its reward and then its costs."""

    observations: NDArray[np.float32]
    actions: NDArray[np.float32]
    signals: NDArray[np.float64]
    terminated: bool
    truncated: bool
    ignored: Sequence[str]
    """The costs that it had and that have no limit."""
    witnessed: Sequence[bytes] = ()
    """The pickled observations that the user's policy saw, if they were asked for."""


class Track:
    """An episode of any policy, of which only the rewards and costs are kept."""

    def __init__(self, policy: Callable[[Any], Any], costs: CostNames) -> None:
        self.act, self._costs = policy, costs
        self._signals: list[float] = []
        self._ignored: dict[str, None] = {}

    def record(self, reward: Any, cost: Any, info: Mapping[str, Any]) -> None:
        self._signals.append(_costs.number(reward, "reward"))
        for key in self._costs.limited:
            self._signals.append(_costs.find(key, cost, info))
        for name in self._costs.unlimited_in_step(cost, info):
            self._ignored[name] = None

    def finish(self, observation: Any, terminated: bool, truncated: bool) -> Played:
        nothing = np.empty(0, np.float32)
        return Played(nothing, nothing, np.array(self._signals), terminated, truncated, list(self._ignored))


class WitnessedTrack(Track):
    """An episode of any policy, with its observations as they were before the policy or a later step touched them."""

    def __init__(self, policy: Callable[[Any], Any], costs: CostNames) -> None:
        witnessed: list[bytes] = []

        def act(observation: Any) -> Any:
            try:
                witnessed.append(pickle.dumps(observation))
            except Exception:
                witnessed.append(_pickled_by_value(observation))
            return policy(observation)

        super().__init__(act, costs)
        self._witnessed = witnessed

    def finish(self, observation: Any, terminated: bool, truncated: bool) -> Played:
        return replace(super().finish(observation, terminated, truncated), witnessed=self._witnessed)


def _pickled_by_value(observation: Any) -> bytes:
    if copy := pickled(observation):
        return copy
    cause = f"{observation!r:.60} cannot be pickled, so your policy cannot be compared with a worker's copy"
    raise refuse("observation", cause, "give plain data, such as arrays")


class TrainingTrack(Track):
    """An episode of a network, with every observation and every draw."""

    def __init__(self, network: NetworkPolicy, costs: CostNames) -> None:
        observations: list[NDArray[np.float32]] = []
        draws: list[float] = []

        def act(observation: Any) -> Any:
            observations.append(network._flatten(observation))
            drawn, action = network._draw(observations[-1])
            draws.extend(drawn)
            return action

        super().__init__(act, costs)
        self._network, self._observations, self._draws = network, observations, draws

    def finish(self, observation: Any, terminated: bool, truncated: bool) -> Played:
        observations = np.concatenate([*self._observations, self._network.flatten(observation)])
        played = super().finish(observation, terminated, truncated)
        return replace(played, observations=observations, actions=np.array(self._draws, np.float32))


def play_one(env: Any, track: Track, seed: int, longest: int) -> Played:
    """One episode of at most `longest` steps."""
    observation = started(env, seed)
    for _ in range(longest):
        observation, reward, cost, terminated, truncated, info = checked_step(env.step(track.act(observation)))
        if terminated or truncated:
            observation, info = last_step(observation, info)
        track.record(reward, cost, info)
        if terminated or truncated:
            break
    return track.finish(observation, terminated, truncated)


def play_lanes(
    env: Any, held: Sequence[HeldLane], tracks: Sequence[Track], idle: Callable[[Any], Any], seed: int, longest: int
) -> list[Played]:
    """The first episode of as many sub-environments as there are `tracks`. The others go on under the policy `idle`.

    Taking later episodes too would favour the short ones. The lanes are drawn at random, because they may differ.
    """
    from gymnasium.vector.utils import concatenate, create_empty_array, iterate

    space, mode = env.single_action_space, env.metadata.get("autoreset_mode")
    lanes = random.Random(seed).sample(range(env.num_envs), len(tracks))
    running = dict(zip(lanes, tracks, strict=True))
    observations = started(env, seed, is_batch=True)
    played: dict[int, Played] = {}
    for step in range(1, longest + 1):
        seen = iterate(env.observation_space, observations)
        actions = [running[lane].act(it) if lane in running else idle(it) for lane, it in enumerate(seen)]
        empty: Any = create_empty_array(space, env.num_envs)
        values = env.step(concatenate(space, actions, empty))
        observations, rewards, costs, terminated, truncated, infos = checked_step(values, is_batch=True)
        ended = np.logical_or(terminated, truncated)
        for lane, track in list(running.items()):
            info: Mapping[str, Any] = lane_info(infos, lane, env.num_envs)
            is_last = ended[lane] or step == longest
            last = list(iterate(env.observation_space, observations))[lane] if is_last else None
            if ended[lane]:
                last, info = last_step(last, info, is_held=bool(held))
            track.record(rewards[lane], None if costs is None else costs[lane], info)
            if is_last:
                played[lane] = running.pop(lane).finish(last, bool(terminated[lane]), bool(truncated[lane]))
        for held_lane in held:
            held_lane.release()
        if not running:
            break
        if ended.any() and getattr(mode, "value", mode) == "Disabled":
            observations, _ = env.reset(options={"reset_mask": ended})
    return [played[lane] for lane in lanes]
