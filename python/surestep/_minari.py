"""A Minari dataset as the columns of a log. Minari itself is never imported."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import refuse

_ROLE = re.compile(r"(baseline_)?cost(_.+)?|baseline_reward|(behaviou?r|target)_(log_)?probabilit.+|predicted_.+")
"""The keys of infos that keep their names, and so play their roles."""


def is_minari(value: object) -> bool:
    return all(hasattr(type(value), name) for name in ("iterate_episodes", "total_steps"))


def minari_columns(dataset: Any) -> dict[str, NDArray[Any]]:
    """The steps of a Minari dataset as a dict of columns, to which the candidate's probabilities can be added.

    The rows are in the order of `dataset.iterate_episodes()`. A key of the infos is the column `infos.KEY`, unless it
    is named for a cost, a probability or a prediction.
    """
    episodes = [_columns(episode) for episode in dataset.iterate_episodes()]
    if not episodes:
        raise refuse("<log>", "the Minari dataset has no episodes", "log at least one episode")
    headers = dict.fromkeys(header for episode in episodes for header in episode)
    return {
        header: _joined([episode.get(header, _missing(len(episode["step"]))) for episode in episodes])
        for header in headers
    }


def _columns(episode: Any) -> dict[str, NDArray[Any]]:
    steps = len(episode.rewards)
    columns = {
        "episode": np.full(steps, episode.id),
        "step": np.arange(steps),
        "reward": np.asarray(episode.rewards),
        "terminated": np.asarray(episode.terminations),
    }
    if isinstance(episode.actions, np.ndarray) and episode.actions.ndim == 1:
        columns["action"] = episode.actions
    for key, values in _leaves(episode.infos or {}):
        is_role = _ROLE.fullmatch(key) is not None
        # The first of one info more than steps is that of the reset.
        is_per_step = values.ndim > 0 and len(values) in (steps, steps + 1)
        if is_role and not is_per_step:
            cause = f"episode {episode.id} has {steps} steps, and its info {key!r} has the shape {values.shape}"
            raise refuse("<log>", cause, "record it in every step")
        is_kept = is_per_step and (is_role or values.size == len(values))
        columns[key if is_role else f"infos.{key}"] = values[len(values) - steps :] if is_kept else _missing(steps)
    return columns


def _leaves(infos: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for key, values in infos.items():
        if isinstance(values, Mapping):
            yield from _leaves(values, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", np.asarray(values)


def _missing(steps: int) -> NDArray[Any]:
    return np.full(steps, np.nan, np.float32)


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    if len({(part.shape[1:], part.dtype.kind in "biuf") for part in parts}) == 1:
        return np.concatenate(parts)
    return np.fromiter((cell for part in parts for cell in part), object)
