"""A `Monitor` for Stable-Baselines3's DQN, DDPG, TD3 and SAC: `model.learn(steps, callback=MonitorCallback())`."""

import os
import warnings
from typing import Any

import numpy as np

try:
    from stable_baselines3.common.callbacks import BaseCallback
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"surestep.sb3 needs {error.name}: install surestep[sb3]", name=error.name) from error

from ._errors import refuse
from ._kept_file import KeptFile
from ._monitor import Monitor, whole
from ._sb3_batches import fresh_batch, require_supported, reward_ends
from .results import Monitoring

__all__ = ["DivergenceWarning", "MonitorCallback"]

_LONGEST_WAIT = 5_000
"""The most steps for which the first check of a trained model waits for an episode to end."""
_ABSURD_START = 1_000.0


class DivergenceWarning(RuntimeWarning):
    """The monitor has raised its alarm."""


class MonitorCallback(BaseCallback):  # type: ignore[misc]
    """Checks the critic before training and then at intervals, without changing the run. It warns once.

    Args:
        stop: End `learn` at the alarm.
        checkpoint: A new file, in which to keep a model from before the alarm.
        checkpoint_every: The least number of gradient updates between two saves.
        every: The least number of gradient updates between two checks.
        batch_size: The transitions of a check.
        declared: `horizon`, `min_reward`, `max_reward`, `min_value` and `max_value`, as for `Monitor`.
    """

    monitor: Monitor
    """There once `learn` has begun."""

    def __init__(
        self,
        *,
        stop: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
        checkpoint_every: int = 1_000,
        every: int = 100,
        batch_size: int = 256,
        **declared: Any,
    ) -> None:
        super().__init__()
        if "discount" in declared:
            raise refuse("discount", "the callback takes the model's gamma", "leave it out")
        # A slip in a declaration shows here, and not only when training starts.
        Monitor(discount=0, **declared)
        self._declared = declared
        self._stop = stop
        self._every = whole(every, "every", least=1)
        self._batch_size = whole(batch_size, "batch_size", least=2)
        self._checkpoint = None if checkpoint is None else KeptFile(checkpoint, "checkpoint", suffix=".zip")
        self._checkpoint_every = whole(checkpoint_every, "checkpoint_every", least=1)
        self._random = np.random.default_rng(0)
        self._watched: Any = None
        self._checked_updates: int | None = None
        self._unread_steps: int | None = None
        self._raw_reward_ends = np.zeros(2)
        self.checkpoint_updates: int | None = None
        """The gradient updates of the model in the checkpoint."""

    @property
    def verdict(self) -> str:
        """`diverging` from the first alarm on. `quiet` promises nothing."""
        return "quiet" if self._watched is None else self.monitor.verdict

    def result(self) -> Monitoring:
        """The reason, what to do, the history and a page."""
        if self._watched is None:
            raise refuse("callback", "it has watched no run", "pass it to the model's learn first")
        return self.monitor.result()

    def _init_callback(self) -> None:
        if self._watched is None:
            require_supported(self.model)
            self.monitor = Monitor(discount=self.model.gamma, **self._declared)
            self._watched = self.model
            self._was_trained = self.model._n_updates > 0
        elif self._watched is not self.model:
            raise refuse("callback", "it has watched another model", "make a new MonitorCallback for each model")
        # The buffer may have been loaded or filled since the last call of learn.
        self._unread_steps = None

    def _on_step(self) -> bool:
        if self._unread_steps is not None:
            self._unread_steps += 1
        return not (self._stop and self.monitor.verdict == "diverging")

    def _on_rollout_end(self) -> None:
        is_about_to_train = self._watched.num_timesteps > self._watched.learning_starts
        if self._checked_updates is None and is_about_to_train and self._has_met_its_rewards():
            self._check()

    def _has_met_its_rewards(self) -> bool:
        """A loaded model has an empty buffer, and its values rest on rewards that it has yet to meet again."""
        buffer = self._watched.replay_buffer
        is_waiting = self._was_trained and not buffer.full and buffer.size() < _LONGEST_WAIT
        return not is_waiting or bool(buffer.dones[: buffer.size()].any())

    def _on_rollout_start(self) -> None:
        self._check_after(self._every)

    def _on_training_end(self) -> None:
        self._check_after(1)

    def _check_after(self, updates: int) -> None:
        if self._checked_updates is not None and self._watched._n_updates >= self._checked_updates + updates:
            self._check()

    def _check(self) -> None:
        model, was_quiet = self._watched, self.monitor.verdict == "quiet"
        is_first = self._checked_updates is None
        self._count_rewards()
        batch = fresh_batch(model, self._batch_size, seed=int(self._random.integers(2**32)))
        is_quiet = self.monitor.check(**batch, updates=model._n_updates) == "quiet"
        self._checked_updates = model._n_updates
        for name, number in self.monitor.latest.items():
            self.logger.record(f"surestep/{name}", number)
        self.logger.record("surestep/diverging", int(not is_quiet))
        latest = self.monitor.latest
        if is_first and latest["size"] > _ABSURD_START and (result := self.result()).basis == "start":
            warnings.warn(" ".join(result.notes), DivergenceWarning, stacklevel=2)
        # The first check is quiet at any size.
        if is_quiet and not (is_first and latest["size"] > latest["bound"]):
            self._save()
        elif was_quiet and not is_quiet:
            self._warn()

    def _count_rewards(self) -> None:
        """Every reward in the buffer counts, since a batch may miss a rare one. A normaliser rescales them all."""
        seen = np.append(self._raw_reward_ends, reward_ends(self._watched.replay_buffer, self._unread_steps))
        self._raw_reward_ends, self._unread_steps = np.array([seen.min(), seen.max()]), 0
        normalizer = self._watched.get_vec_normalize_env()
        ends = self._raw_reward_ends
        self.monitor.add_rewards(ends if normalizer is None else normalizer.normalize_reward(ends))

    def _save(self) -> None:
        updates, saved = self._watched._n_updates, self.checkpoint_updates
        if self._checkpoint is not None and (saved is None or updates >= saved + self._checkpoint_every):
            self._checkpoint.write(self._watched.save)
            self.checkpoint_updates = updates

    def _warn(self) -> None:
        result = self.result()
        sentences = ["The critic is diverging.", str(result.reason), *result.advice]
        if self._checkpoint is not None and self.checkpoint_updates is not None:
            sentences.append(f"The model of update {self.checkpoint_updates} is in {self._checkpoint.path}.")
        warnings.warn(" ".join(sentences), DivergenceWarning, stacklevel=2)
