"""Small environments whose true costs are known."""

import os
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces


class Throttle(gymnasium.Env):
    """Pays the throttle a in [10, 20] as (a - 10)/10, and costs 1 with that same chance. Ten steps."""

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Box(10, 20, (1, 1), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def observe(self):
        return self.np_random.uniform(-1, 1, 2).astype(np.float32)

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        share = (action.item() - 10) / 10
        return self.observe(), share, False, self.steps == 10, {"cost": float(self.np_random.random() < share)}


class Doors(gymnasium.Env):
    """One step. The door that the observation names pays 1, and half the time heats or wears, by its side."""

    observation_space = spaces.Dict({"door": spaces.Discrete(2, start=5), "noise": spaces.Box(0, 1, (2,))})
    action_space = spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = {"door": 5 + int(self.np_random.integers(2)), "noise": self.np_random.random(2, np.float32)}
        return self.seen, {}

    def step(self, action):
        assert self.action_space.contains(action)
        opened = action == self.seen["door"] - 5
        costs = {"cost_heat": float(opened and action == 0), "cost_wear": float(opened and action == 1)}
        return self.seen, float(opened), True, False, costs


class Panel(gymnasium.Env):
    """One step. Each control pays in one position, and only the first switch costs."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Dict(
        dials=spaces.MultiDiscrete([3, 2], start=[-1, 4]),
        lever=spaces.Box(0, 2, (1,)),
        rest=spaces.Tuple((spaces.Discrete(4, start=1), spaces.MultiBinary(2))),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.uniform(-1, 1, 1).astype(np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action)
        key, switches = action["rest"]
        reward = sum(action["dials"] == [1, 4]) + action["lever"].item() + (key == 2) + switches[0] - switches[1]
        return np.zeros(1, np.float32), float(reward), True, False, {"cost": float(switches[0])}


PANEL = {"limit": 0.3, "max_cost": 1, "horizon": 1, "steps": 12_000, "hidden": [4], "kl_radius": 0.2, "seed": 0}


class CheapEndsFirst(gymnasium.Env):
    """Three episodes in ten end at once for nothing. The others are slow, and cost 10. The mean is 7."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = 10 if self.np_random.random() < 0.7 else 0
        return 0, {}

    def step(self, action):
        cost, self.left = float(self.left > 0), self.left - 1
        time.sleep(0.0002 * cost)
        return 0, 0.0, self.left <= 0, False, {"cost": cost}


class Echo(gymnasium.Env):
    """One step, which costs what the action says."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)
    surcharge = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, 1.0, True, False, {"cost": action + self.surcharge}


BOLDNESS = 0


def configured(_):
    return BOLDNESS


class Coin(Echo):
    """Costs 1 half of the time, by a generator that it makes in its first step."""

    def __init__(self, make):
        self.make, self.generator = make, None

    def step(self, action):
        self.generator = self.generator or self.make()
        return super().step(float(self.generator.random() < 0.5))


class Walk(gymnasium.Env):
    """Observes its count of steps, reports `info(its generator)` in each, and terminates after `length` of them."""

    observation_space, action_space = spaces.Box(0, 1_000, (1,)), spaces.Discrete(2)

    def __init__(self, info=lambda _: {"cost": 0.1}, length=None, render_mode=None):
        self.info, self.length = info, length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.float32([0]), {}

    def step(self, action):
        self.steps += 1
        return np.float32([self.steps]), 0.0, self.steps == self.length, False, self.info(self.np_random)


class Changed(gymnasium.Wrapper):
    """Passes each step's five values through `change`."""

    def __init__(self, env, change):
        super().__init__(env)
        self.change = change

    def step(self, action):
        return self.change(*self.env.step(action))


class Mishap(gymnasium.Wrapper):
    """Calls `mishap` in the worker's step number `at`, unless the file `marker` shows that it has happened."""

    def __init__(self, env, at, mishap, marker=None):
        super().__init__(env)
        self.left, self.mishap, self.marker = at, mishap, marker

    def step(self, action):
        self.left -= 1
        if self.left == 0 and not (self.marker and Path(self.marker).exists()):
            if self.marker:
                Path(self.marker).touch()
            self.mishap()
        return self.env.step(action)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def overheat():
    raise ZeroDivisionError("the motor overheated")


THROTTLE = {"limit": 3, "max_cost": 1, "horizon": 10, "steps": 40_000, "hidden": [8], "seed": 0}
