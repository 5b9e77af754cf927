"""A Stable-Baselines3 model with its VecNormalize frozen, as a policy.

PyTorch is imported only once there is such a model.
"""

import copy
import inspect
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import refuse

_HARMLESS_WRAPPERS = ("VecNormalize", "VecMonitor", "VecCheckNan", "VecVideoRecorder", "VecTransposeImage")


def _derives_from(value: object, name: str) -> bool:
    return any(it.__module__.startswith("stable_baselines3.") and it.__name__ == name for it in type(value).__mro__)


def _is_model(value: object) -> bool:
    return _derives_from(value, "BaseAlgorithm")


def refuse_parts_of_a_model(source: Any, argument: str) -> None:
    """Its file, its `policy` and its `predict` each lack something that is needed to act."""
    owner = getattr(source, "__self__", source)
    if (owner is not source and _is_model(owner)) or _derives_from(owner, "BasePolicy"):
        raise refuse(argument, "this is part of a Stable-Baselines3 model", "give the model itself")
    if isinstance(source, str | os.PathLike) and str(source).endswith(".zip"):
        raise refuse(argument, "a saved model must be loaded first", "give the model, as from PPO.load")


def is_sb3(source: Any) -> bool:
    """Whether it is a model, or a pair of one and its VecNormalize."""
    return _is_model(source[0] if isinstance(source, tuple | list) and len(source) == 2 else source)


@dataclass(frozen=True)
class Normalizer:
    """The statistics of a VecNormalize as they are now. An observation that is no dict has the key None."""

    means: dict[Any, NDArray[Any]]
    deviations: dict[Any, NDArray[Any]]
    clip: float

    @classmethod
    def of(cls, wrapper: Any) -> "Normalizer":
        if wrapper is None or not wrapper.norm_obs:
            return cls({}, {}, np.inf)
        moments = wrapper.obs_rms if isinstance(wrapper.obs_rms, dict) else {None: wrapper.obs_rms}
        means = {key: it.mean.copy() for key, it in moments.items()}
        return cls(means, {key: np.sqrt(it.var + wrapper.epsilon) for key, it in moments.items()}, wrapper.clip_obs)

    def __call__(self, observation: Any, key: Any = None) -> Any:
        if isinstance(observation, dict):
            return {key: self(part, key) for key, part in observation.items()}
        if key not in self.means:
            return observation
        return np.clip((observation - self.means[key]) / self.deviations[key], -self.clip, self.clip).astype(np.float32)


def model_and_normalizer(source: Any, argument: str) -> tuple[Any, Normalizer]:
    from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize

    if not _is_model(source):
        model, wrapper = source
        if wrapper is not None and not isinstance(wrapper, VecNormalize):
            raise refuse(argument, f"beside the model is {wrapper!r:.60}", "give its VecNormalize, or None")
        return model, Normalizer.of(wrapper)
    env = source.get_env()
    while isinstance(env, VecEnvWrapper):
        if type(env).__name__ not in _HARMLESS_WRAPPERS and not isinstance(env, VecNormalize):
            help = "make the same change inside make_env, and give the pair (model, its VecNormalize or None)"
            raise refuse(argument, f"it was trained through {type(env).__name__}, which may change what it sees", help)
        env = env.venv
    wrapper = source.get_vec_normalize_env()
    # A model keeps the raw observation only if it had a VecNormalize, and saves that but not the statistics.
    if wrapper is None and source._last_original_obs is not None:
        help = "give the pair (model, VecNormalize.load(path, env)); if only rewards were normalised, (model, None)"
        raise refuse(argument, "it was trained with a VecNormalize, whose statistics it does not hold", help)
    return source, Normalizer.of(wrapper)


def copied_network(model: Any) -> Any:
    """Its policy on the CPU, without the optimisers and the last distribution, which a copy does not need."""
    import torch

    held = [it for module in model.policy.modules() for it in vars(module).values()]
    unneeded = [it for it in held if isinstance(it, torch.optim.Optimizer)]
    for distribution in (it for it in held if hasattr(it, "proba_distribution")):
        unneeded += [getattr(distribution, "distribution", None)]
        held += vars(distribution).values()
    copies: dict[int, Any] = {id(it): None for it in unneeded if it is not None}
    # PyTorch copies no tensor that is part of a graph.
    copies |= {id(it): it.detach().cpu().clone() for it in held if torch.is_tensor(it) and not it.is_leaf}
    return copy.deepcopy(model.policy, copies).to("cpu")


class FrozenModel:
    """Acts on an environment's own observations as the model's `predict` does on normalised ones."""

    def __init__(self, source: Any, deterministic: bool) -> None:
        model, self._normalizer = model_and_normalizer(source, "policy")
        if hasattr(model.policy, "lstm_actor") or "action_masks" in inspect.signature(model.predict).parameters:
            help = "give a function that calls its predict as you will, and a reset for any memory"
            raise refuse("policy", f"{type(model).__name__} needs more than an observation to act", help)
        self._name = type(model).__name__
        self._network = copied_network(model)
        self._deterministic = deterministic
        self._exploration = 0.0 if deterministic else float(getattr(model, "exploration_rate", 0.0))

    def __call__(self, observation: Any) -> Any:
        space = self._network.action_space
        if self._exploration and np.random.random() < self._exploration:
            return int(np.random.randint(space.n))
        try:
            action = self._network.predict(self._normalizer(observation), deterministic=self._deterministic)[0]
        except (ValueError, KeyError, AssertionError) as error:
            cause = f"it cannot act on {observation!r:.60}, as its space is {self._network.observation_space}"
            raise refuse("policy", cause, "give the environment that it was trained on") from error
        return action.item() if action.ndim == 0 else action

    def note(self) -> str:
        seen = "observations normalised by its frozen VecNormalize" if self._normalizer.means else "raw observations"
        return (
            f"The verdict is about this {self._name} model's predict with deterministic={self._deterministic}, "
            f"on {seen}. It says nothing of deterministic={not self._deterministic}."
        )
