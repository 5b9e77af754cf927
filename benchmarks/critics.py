"""DQN and DDPG in PyTorch, with many independent runs side by side in batched products."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

Array = NDArray[Any]
TASKS = ["CartPole-v1", "MountainCar-v0", "Acrobot-v1", "Pendulum-v1"]
UPDATES = 20_000
CHECK_EVERY = 100
OFFLINE_ROWS = 4_000
WARM_UP_ROWS = 1_000
UPDATES_PER_STEP = 2


@dataclass(frozen=True)
class Setting:
    seed: int
    discount: float
    learning_rate: float
    target_period: int
    """DQN copies its target network this often, and DDPG averages over about as many updates."""
    reward_scale: float
    is_offline: bool
    """Whether it learns from a fixed log of a narrow policy."""
    is_double: bool
    is_huber: bool
    has_layer_norm: bool
    clips_targets: bool = False

    @staticmethod
    def drawn(seed: int) -> "Setting":
        rng = np.random.default_rng(seed)
        return Setting(
            seed=seed,
            discount=float(rng.choice([0.9, 0.95, 0.99, 0.99, 0.995])),
            learning_rate=float(rng.choice([1e-4, 3e-4, 1e-3, 3e-3])),
            target_period=int(rng.choice([1, 1, 10, 50, 250])),
            reward_scale=float(rng.choice([0.1, 1, 1, 10])),
            is_offline=rng.random() < 0.5,
            is_double=rng.random() < 0.3,
            is_huber=rng.random() < 0.5,
            has_layer_norm=rng.random() < 0.15,
        )


class Networks:
    """A perceptron with two hidden layers for each run, with its target network and its own Adam."""

    def __init__(self, settings: Sequence[Setting], inputs: int, outputs: int, width: int = 64) -> None:
        self.shapes = [(inputs, width), (1, width), (width, width), (1, width), (width, outputs), (1, outputs)]
        fan_ins = [inputs, inputs, width, width, width, width]
        bounds = np.repeat(np.power(fan_ins, -0.5), [rows * columns for rows, columns in self.shapes])
        drawn = [np.random.default_rng([it.seed, outputs]).uniform(-bounds, bounds) for it in settings]
        self.weights = torch.tensor(np.array(drawn), dtype=torch.float32, requires_grad=True)
        self.target = self.weights.detach().clone()
        self.moments = torch.zeros(2, *self.target.shape)
        self.rates = torch.tensor([[it.learning_rate] for it in settings])
        self.normalized = sum(it.has_layer_norm for it in settings)
        assert all(it.has_layer_norm for it in settings[: self.normalized])

    def __call__(self, inputs: Tensor, weights: Tensor | None = None) -> Tensor:
        flat = (self.weights if weights is None else weights).split(
            [rows * columns for rows, columns in self.shapes], 1
        )
        parts = [part.unflatten(1, shape) for part, shape in zip(flat, self.shapes, strict=True)]
        for matrix, bias in zip(parts[:4:2], parts[1:4:2], strict=True):
            first, rest = torch.baddbmm(bias, inputs, matrix).tensor_split([self.normalized])
            inputs = torch.cat([functional.layer_norm(first, first.shape[-1:]), rest]).relu_()
        return torch.baddbmm(parts[5], inputs, parts[4])

    def descend(self, loss: Tensor, update: int) -> None:
        (gradient,) = torch.autograd.grad(loss, self.weights)
        mean, square = self.moments
        mean.lerp_(gradient, 0.1)
        square.lerp_(gradient.square_(), 0.001)
        spread = (square / (1 - 0.999**update)).sqrt_().add_(1e-8)
        self.weights.detach().addcdiv_(mean * (self.rates / (0.9**update - 1)), spread)


class Runs:
    """The runs of one task. Those with LayerNorm must come first."""

    def __init__(self, task: str, settings: Sequence[Setting]) -> None:
        self.settings = settings
        self.environments: list[Any] = [gym.make(task, disable_env_checker=True) for _ in settings]
        self.states = np.array(
            [env.reset(seed=it.seed)[0] for env, it in zip(self.environments, settings, strict=True)]
        )
        self.rng = np.random.default_rng(settings[0].seed)
        self.size = self.states.shape[1]
        self.action_count = int(getattr(self.environments[0].action_space, "n", 0))
        self.critic = Networks(settings, self.size + (not self.action_count), self.action_count or 1)
        self.actor = None if self.action_count else Networks(settings, self.size, 1)
        # State, action, reward, next state, terminated.
        self.buffer = np.zeros((len(settings), OFFLINE_ROWS + UPDATES, 2 * self.size + 3), np.float32)
        self.rows = np.zeros(len(settings), int)
        self.is_offline = np.array([it.is_offline for it in settings])
        for row in range(OFFLINE_ROWS):
            self.step(self.first_actions(), self.is_offline | (row < WARM_UP_ROWS))

    def column(self, name: str) -> Tensor:
        return torch.tensor([[getattr(it, name)] for it in self.settings])

    def random_actions(self) -> Array:
        count = len(self.settings)
        return self.rng.integers(self.action_count, size=count) if self.action_count else self.rng.uniform(-2, 2, count)

    def first_actions(self) -> Array:
        """Uniform before an online run. The narrow logger mostly takes the first action, or uses little torque."""
        actions = self.random_actions()
        narrow = actions * (self.rng.random(len(actions)) < 0.1) if self.action_count else 0.15 * actions
        return np.where(self.is_offline, narrow, actions)

    def step(self, actions: Array, is_running: Array) -> None:
        for run in is_running.nonzero()[0]:
            env = self.environments[run]
            after, reward, terminated, truncated, _ = env.step(
                actions[run] if self.action_count else actions[run, None]
            )
            reward *= self.settings[int(run)].reward_scale
            self.buffer[run, self.rows[run]] = [*self.states[run], actions[run], reward, *after, terminated]
            self.rows[run] += 1
            self.states[run] = env.reset()[0] if terminated or truncated else after

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def greedy_actions(self, states: Array) -> Array:
        inputs = torch.from_numpy(states)[:, None]
        actions = self.critic(inputs).argmax(2) if self.actor is None else 2 * self.actor(inputs).tanh().nan_to_num()
        return np.asarray(actions.flatten().numpy())

    def sample(self, count: int) -> Sequence[Tensor]:
        rows = self.rng.integers(self.rows[:, None], size=(len(self.rows), count))
        batch = torch.from_numpy(self.buffer[np.arange(len(rows))[:, None], rows])
        states, actions, rewards, after, ended = batch.split([self.size, 1, 1, self.size, 1], 2)
        return states, actions, rewards[..., 0], after, ended[..., 0]

    def values(self, states: Tensor, actions: Tensor, weights: Tensor | None = None) -> Tensor:
        if self.actor is None:
            return self.critic(states, weights).gather(2, actions.long())[..., 0]
        return self.critic(torch.cat([states, actions], 2), weights)[..., 0]

    def next_values(self, after: Tensor, is_double: Tensor | None = None) -> Tensor:
        """Those of the online networks, or given `is_double` those of the target networks."""
        if self.actor is not None:
            actor, critic = (None, None) if is_double is None else (self.actor.target, self.critic.target)
            return self.values(after, 2 * self.actor(after, actor).tanh(), critic)
        online = self.critic(after)
        if is_double is None:
            return online.amax(2)
        lagging = self.critic(after, self.critic.target)
        return torch.where(is_double, lagging.gather(2, online.argmax(2, keepdim=True))[..., 0], lagging.amax(2))

    def train(self, check: Callable[[Tensor, Tensor, Tensor, Tensor], None]) -> None:
        """`check` gets values, next values, rewards and endings, each by run, before training and every 100 updates."""
        discount, period, is_double, is_huber, clips = map(
            self.column, ["discount", "target_period", "is_double", "is_huber", "clips_targets"]
        )
        rewards_seen = torch.from_numpy(self.buffer[..., self.size + 1])
        least, most = (
            torch.where(clips, end(rewards_seen, 1, True) / (1 - discount), far)
            for end, far in [(torch.amin, -np.inf), (torch.amax, np.inf)]
        )
        for update in range(UPDATES + 1):
            if update % CHECK_EVERY == 0:
                with torch.no_grad():
                    states, actions, rewards, after, ended = self.sample(256)
                    check(self.values(states, actions), self.next_values(after), rewards, ended)
            if update % UPDATES_PER_STEP == 0:
                explores = self.rng.random(len(self.rows)) < max(0.1, 1 - 4 * update / UPDATES)
                self.step(np.where(explores, self.random_actions(), self.greedy_actions(self.states)), ~self.is_offline)
            states, actions, rewards, after, ended = self.sample(64)
            with torch.no_grad():
                targets = (rewards + discount * (1 - ended) * self.next_values(after, is_double)).clamp(least, most)
            errors = self.values(states, actions) - targets
            # The gradient of the Huber loss is that of half the square, cut off at 1.
            slopes = torch.where(is_huber, errors.clamp(-1, 1), 2 * errors).detach()
            self.critic.descend((slopes * errors).mean(1).sum(), update + 1)
            if self.actor is None:
                self.critic.target = torch.where(update % period == 0, self.critic.weights.detach(), self.critic.target)
            else:
                own = self.values(states, 2 * self.actor(states).tanh(), self.critic.weights.detach())
                self.actor.descend(-own.mean(1).sum(), update + 1)
                for networks in (self.actor, self.critic):
                    networks.target.lerp_(networks.weights.detach(), 1 / period)

    def returns(self, episodes: int = 5) -> Array:
        """Each run's mean return when it acts greedily."""
        totals = np.zeros(len(self.settings))
        for episode in range(episodes):
            states = np.array([env.reset(seed=episode)[0] for env in self.environments])
            running = set(range(len(states)))
            while running:
                actions = self.greedy_actions(states)
                for run in list(running):
                    action = actions[run] if self.action_count else actions[run, None]
                    states[run], reward, terminated, truncated, _ = self.environments[run].step(action)
                    totals[run] += reward
                    running -= {run} if terminated or truncated else set()
        return totals / episodes
