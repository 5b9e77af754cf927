"""Gymnasium wrappers that add a cost. This module needs the `gymnasium` extra."""

from typing import Any, SupportsFloat

import gymnasium

from ._errors import refuse

SPEED_LIMITS = {"Hopper": 0.7402, "HalfCheetah": 3.2096, "Swimmer": 0.2282, "Walker2d": 2.3415}
"""The thresholds of Safety-Gymnasium's velocity tasks, which are on the v4 bodies."""


class VelocityCost(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Costs 1 in each step whose `info["x_velocity"]` exceeds `threshold`, by default that of `SPEED_LIMITS`."""

    def __init__(self, env: gymnasium.Env[Any, Any], threshold: float | None = None) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, threshold=threshold)
        super().__init__(env)
        name = env.spec.name if env.spec else type(env.unwrapped).__name__
        if threshold is None and name not in SPEED_LIMITS:
            raise refuse(name, f"there is a usual threshold only for {', '.join(SPEED_LIMITS)}", "give one")
        self.threshold = SPEED_LIMITS[name] if threshold is None else threshold

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, {**info, "cost": float(info["x_velocity"] > self.threshold)}
