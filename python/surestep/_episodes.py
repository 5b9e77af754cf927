"""Plays episodes to their end, in a plain or a vector environment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _costs
from ._options import refuse
from ._policy import NetworkPolicy


@dataclass(frozen=True)
class Played:
    """One episode, in flat arrays. Each step has its reward and then its costs."""

    observations: NDArray[np.float32]
    actions: NDArray[np.float32]
    signals: NDArray[np.float64]
    terminated: bool


class Track:
    """An episode of any policy, of which only the rewards and costs are kept."""

    def __init__(self, policy: Callable[[Any], Any], costs: Sequence[str]) -> None:
        self.act, self._costs = policy, costs
        self._signals: list[float] = []

    def record(self, reward: Any, cost: Any, info: Mapping[str, Any]) -> None:
        whole = info.get("cost") if cost is None else cost
        self._signals.append(_costs.number(reward, "reward"))
        for key in self._costs:
            self._signals.append(_costs.find(key, whole, info))

    def finish(self, observation: Any, terminated: bool) -> Played:
        nothing = np.empty(0, np.float32)
        return Played(nothing, nothing, np.array(self._signals), terminated)


class TrainingTrack(Track):
    """An episode of a network, with every observation and every draw."""

    def __init__(self, network: NetworkPolicy, costs: Sequence[str]) -> None:
        observations: list[NDArray[np.float32]] = []
        draws: list[float] = []

        def act(observation: Any) -> Any:
            observations.append(network._flatten(observation))
            drawn, action = network._draw(observations[-1])
            draws.extend(drawn)
            return action

        super().__init__(act, costs)
        self._network, self._observations, self._draws = network, observations, draws

    def finish(self, observation: Any, terminated: bool) -> Played:
        observations = np.concatenate([*self._observations, self._network.flatten(observation)])
        return Played(observations, np.array(self._draws, np.float32), np.array(self._signals), terminated)


def _started(env: Any, seed: int) -> Any:
    started = env.reset(seed=seed)
    if not (isinstance(started, tuple) and len(started) == 2 and isinstance(started[1], Mapping)):
        raise refuse(
            "reset", f"it returned {started!r:.60}", "return the observation and an info dict, as Gymnasium does"
        )
    return started[0]


def _stepped(env: Any, action: Any) -> tuple[Any, Any, Any, Any, Any, Mapping[str, Any]]:
    """Safety-Gymnasium's six values. After five, the cost is None."""
    values = env.step(action)
    if not (isinstance(values, tuple | list) and len(values) in (5, 6) and isinstance(values[-1], Mapping)):
        mend = "return observation, reward, terminated, truncated and an info dict, as Gymnasium does"
        raise refuse("step", f"it returned {values!r:.80}", mend)
    return values[0], values[1], values[2] if len(values) == 6 else None, values[-3], values[-2], values[-1]


def is_vector(env: Any) -> bool:
    return hasattr(env, "single_action_space")


def play_one(env: Any, track: Track, seed: int, longest: int) -> Played:
    """One episode of at most `longest` steps."""
    observation, terminated = _started(env, seed), False
    for _ in range(longest):
        observation, reward, cost, terminated, truncated, info = _stepped(env, track.act(observation))
        track.record(reward, cost, info)
        if terminated or truncated:
            break
    return track.finish(observation, bool(terminated))


def _lane(infos: Mapping[str, Any], lane: int) -> dict[str, Any]:
    """One sub-environment's info. The mask `_key` says which of them have `key`."""
    keys = [key for key in infos if not str(key).startswith("_") and (f"_{key}" not in infos or infos[f"_{key}"][lane])]
    found = {key: infos[key] for key in keys if isinstance(infos[key], Mapping | np.ndarray | list | tuple)}
    return {key: _lane(value, lane) if isinstance(value, Mapping) else value[lane] for key, value in found.items()}


def play_lanes(env: Any, tracks: Sequence[Track], idle: Callable[[Any], Any], seed: int, longest: int) -> list[Played]:
    """The first episode of as many sub-environments as there are `tracks`. The others go on under the policy `idle`.

    Taking later episodes too would favour the short ones.
    """
    from gymnasium.vector.utils import concatenate, create_empty_array, iterate

    space, mode = env.single_action_space, env.metadata.get("autoreset_mode")
    observations = _started(env, seed)
    played: dict[int, Played] = {}
    for step in range(1, longest + 1):
        running = {lane: track for lane, track in enumerate(tracks) if lane not in played}
        seen = iterate(env.observation_space, observations)
        actions = [running[lane].act(it) if lane in running else idle(it) for lane, it in enumerate(seen)]
        empty: Any = create_empty_array(space, env.num_envs)
        batch = concatenate(space, actions, empty)
        observations, rewards, costs, terminated, truncated, infos = _stepped(env, batch)
        ended = np.logical_or(terminated, truncated)
        for lane, track in running.items():
            # A reset in the same step moves the last observation and info aside.
            info = _lane(infos, lane)
            track.record(rewards[lane], None if costs is None else costs[lane], info.get("final_info", info))
            if ended[lane] or step == longest:
                last = list(iterate(env.observation_space, observations))[lane]
                last = info.get("final_obs", info.get("final_observation", last))
                played[lane] = track.finish(last, bool(terminated[lane]))
        if len(played) == len(tracks):
            break
        if ended.any() and getattr(mode, "value", mode) == "Disabled":
            observations, _ = env.reset(options={"reset_mask": ended})
    return [played[lane] for lane in range(len(tracks))]
