"""Reads what an environment's reset and step return."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._errors import refuse
from ._options import flag

_FINAL_OBSERVATIONS = ("final_obs", "final_observation")


Step = tuple[Any, Any, Any, Any, Any, Any]
"""The observation, reward, cost, terminated, truncated and info. After Gymnasium's five values, the cost is None."""


@dataclass(frozen=True)
class Disputed:
    """A key of a last step's info with one value from before a reset and another from after it. It is no cost."""

    before: Any
    after: Any


def _is_info(info: object, is_batch: bool) -> bool:
    return isinstance(info, Mapping) or (is_batch and isinstance(info, list | tuple))


def started(env: Any, seed: int, is_batch: bool = False) -> Any:
    """Resets `env`, and returns its first observation."""
    values = env.reset(seed=seed)
    if not (isinstance(values, tuple) and len(values) == 2 and _is_info(values[1], is_batch)):
        help = "return the observation and an info dict, as Gymnasium does"
        raise refuse("reset", f"it returned {values!r:.60}", help)
    return values[0]


def checked_step(values: Any, is_batch: bool = False) -> Step:
    if type(values) is tuple and len(values) == 5:
        observation, reward, terminated, truncated, info = values
        if terminated is False and truncated is False and type(info) is dict:
            return observation, reward, None, False, False, info
    if not (isinstance(values, tuple | list) and len(values) in (5, 6) and _is_info(values[-1], is_batch)):
        help = "return observation, reward, terminated, truncated and an info dict, as Gymnasium does"
        raise refuse("step", f"it returned {values!r:.80}", help)
    terminated, truncated = values[-3:-1]
    if not is_batch:
        terminated, truncated = _ending(terminated, "terminated"), _ending(truncated, "truncated")
    return values[0], values[1], values[2] if len(values) == 6 else None, terminated, truncated, values[-1]


def _ending(value: Any, name: str) -> bool:
    if value is None or isinstance(value, bool | np.bool_):
        return bool(value)
    return flag(np.asarray(value).item() if np.size(value) == 1 else value, name)


def lane_info(infos: Any, lane: int, lanes: int) -> dict[str, Any]:
    """One sub-environment's info. The mask `_key` says which of them have `key`."""
    if not isinstance(infos, Mapping):
        return dict(infos[lane])
    info = {}
    for key, batch in infos.items():
        if str(key).startswith("_") or (f"_{key}" in infos and not infos[f"_{key}"][lane]):
            continue
        if isinstance(batch, Mapping):
            info[key] = lane_info(batch, lane, lanes)
        elif (isinstance(batch, list | tuple) or getattr(batch, "ndim", 0) > 0) and len(batch) == lanes:
            info[key] = batch[lane]
    return info


def last_step(observation: Any, info: Mapping[str, Any], is_held: bool = False) -> tuple[Any, Mapping[str, Any]]:
    """The observation and info of a step that ended an episode. A reset in that step moves them to `final_…`.

    The rest of `info` is then about the next episode, unless the reset `is_held` back. But a wrapper outside the reset
    may have put its own cost there, so a value that differs is `Disputed`.
    """
    final = info.get("final_info")
    if not is_held:
        observation = next((info[key] for key in _FINAL_OBSERVATIONS if info.get(key) is not None), observation)
    if not isinstance(final, Mapping):
        return observation, info
    merged = dict(final)
    for key, outer in info.items():
        if key == "final_info" or key in _FINAL_OBSERVATIONS:
            continue
        if key not in final:
            merged[key] = outer if is_held else Disputed(None, outer)
        elif not agree(outer, final[key]) and (is_held or not agree(outer, 0)):
            merged[key] = Disputed(final[key], outer)
    return observation, merged


def agree(one: Any, other: Any) -> bool:
    """Whether two amounts are the same, but for the rounding of single precision."""
    if isinstance(one, Mapping):
        return all(agree(it, other.get(key) if isinstance(other, Mapping) else other) for key, it in one.items())
    try:
        return one is other or bool(np.allclose(np.asarray(one, float), np.asarray(other, float), rtol=1e-6, atol=0))
    except (TypeError, ValueError, RuntimeError):
        return False
