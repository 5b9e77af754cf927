"""One copy of the user's environment and policy, inside a worker."""

import json
import pickle
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._episodes import Played, Track, play_lanes, play_one
from ._errors import refuse
from ._globals import Restorer
from ._randomness import Generators
from ._replay import Replayer
from ._spaces import flattener, shapes
from ._unlimited import CostNames
from ._vectors import held_lanes, in_this_process, is_vector, patch_gymnasium, stop_resetting

_TRIAL_STEPS = 30
_TRIAL_SEED = 0x5EED << 40


def _made(make_env: Callable[[], Any], restorer: Restorer) -> Any:
    import gymnasium

    patch_gymnasium()
    try:
        env = make_env()
    except gymnasium.error.UnregisteredEnv:
        restorer.register_the_rest()
        env = make_env()
    if not all(hasattr(env, name) for name in ("reset", "step")):
        raise refuse("make_env", f"it returned {env!r:.60}", "return a Gymnasium environment")
    if hasattr(env, "env_method"):
        help = "return one Gymnasium environment, and give any VecNormalize beside the model"
        raise refuse("make_env", "it returned a VecEnv of Stable-Baselines3", help)
    return in_this_process(env)


def _is_finite(action: Any) -> bool:
    if isinstance(action, Mapping | tuple | list):
        return all(map(_is_finite, action.values() if isinstance(action, Mapping) else action))
    array = np.asarray(action) if isinstance(action, float) or hasattr(action, "__array__") else np.zeros(0)
    return array.dtype.kind != "f" or bool(np.isfinite(array).all())


class Instance:
    """`pickled` holds make_env, the policy and its reset. Without a policy, it is for training."""

    def __init__(self, pickled: bytes, costs: CostNames, restorer: Restorer, generators: Generators) -> None:
        make_env, self._policy, self._reset = pickle.loads(pickled)
        restorer.restore()
        self.env, self.costs = _made(make_env, restorer), costs
        stop_resetting(self.env)
        self._held, self.replayer = held_lanes(self.env), Replayer(self._policy, self._reset)
        self.lanes = self.env.num_envs if is_vector(self.env) else 1
        self.name = getattr(
            getattr(self.env, "spec", None), "id", type(getattr(self.env, "unwrapped", self.env)).__name__
        )
        if self._reset and self.lanes > 1:
            raise refuse(self.name, "a policy with memory cannot share a vector environment", "make a plain one")
        self.shapes = (
            shapes(self._space("observation"), self._space("action"), self.name) if self._policy is None else None
        )
        # What the first steps import or create is there only after them.
        self._generators = generators
        generators.find(())
        self.trial()
        generators.find((self.env, self._policy, self._reset))

    def _space(self, kind: str) -> Any:
        return getattr(self.env, f"single_{kind}_space" if is_vector(self.env) else f"{kind}_space", None)

    def act(self, observation: Any) -> Any:
        """The user's policy. A cost such as `action > 1` would take a NaN for safe."""
        action = self._policy(observation)
        if not _is_finite(action):
            raise refuse("policy", f"its action {action!r:.80} is not finite", "correct the policy")
        return action

    def play(
        self, track: Callable[[], Track], idle: Callable[[Any], Any], seed: int, count: int, longest: int
    ) -> list[Played]:
        """`count` episodes side by side, which depend on `seed` alone. Many simulators take only 31 of its bits."""
        self._generators.seed(seed)
        if self._reset:
            self._reset(seed & 0x7FFFFFFF)
        if is_vector(self.env):
            return play_lanes(self.env, self._held, [track() for _ in range(count)], idle, seed >> 33, longest)
        return [play_one(self.env, track(), seed >> 33, longest)]

    def trial(self) -> str:
        """A few steps from one fixed seed, as text. For training, they check each observation and act at random."""
        flatten = self.shapes and flattener(json.loads(self.shapes.layout)["observation"])
        seen = []
        if flatten:
            self._space("action").seed(0)

        def act(observation: Any) -> Any:
            if flatten and not np.isfinite(flatten(observation)).all():
                raise refuse("observation", f"{observation!r:.80} is not finite", "correct the environment")
            action = self._space("action").sample() if flatten else self.act(observation)
            seen.append(repr((observation, action)))
            return action

        (played,) = self.play(lambda: Track(act, self.costs), act, _TRIAL_SEED, 1, _TRIAL_STEPS)
        return re.sub("0x[0-9a-f]+", "", repr((seen, played.signals.tolist())))

    def close(self) -> None:
        getattr(self.env, "close", lambda: None)()
