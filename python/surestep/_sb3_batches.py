"""What a Stable-Baselines3 model thinks of fresh transitions, found without changing its run."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.buffers import DictReplayBuffer, NStepReplayBuffer, ReplayBuffer

from ._errors import refuse

# Sampling from these reads NumPy's global stream, and changes nothing else.
_BUFFERS = (ReplayBuffer, DictReplayBuffer, NStepReplayBuffer, HerReplayBuffer)
_BY_HAND = "call surestep.Monitor.check yourself, if it learns action values from a replay buffer"


def require_supported(model: Any) -> None:
    # DDPG is a TD3.
    if not isinstance(model, DQN | TD3 | SAC):
        raise refuse("model", f"the callback knows DQN, DDPG, TD3 and SAC, and not {type(model).__name__}", _BY_HAND)
    buffer = type(model.replay_buffer)
    if buffer not in _BUFFERS:
        cause = f"sampling from a {buffer.__name__} might change the run"
        raise refuse("replay_buffer_class", cause, "call surestep.Monitor.check on the batches that you train on")


def reward_ends(buffer: Any, steps: int | None) -> list[float]:
    """The least and the greatest of 0 and the finite rewards of the buffer's latest `steps`, or of all."""
    if steps is None or steps >= buffer.size():
        rewards = buffer.rewards[: buffer.size()]
    else:
        rewards = buffer.rewards[np.arange(buffer.pos - steps, buffer.pos)]
    rewards = rewards[np.isfinite(rewards)]
    return [rewards.min(initial=0), rewards.max(initial=0)]


@contextlib.contextmanager
def _unnoticed(model: Any, seed: int) -> Iterator[None]:
    """Turns dropout and batch statistics off, and afterwards restores each module's mode and the random streams."""
    modes = [(module, module.training) for module in model.policy.modules()]
    numpy_state = np.random.get_state(legacy=False)
    device = model.device
    if device.type == "cpu":
        forked = torch.random.fork_rng(devices=[])
    else:
        forked = torch.random.fork_rng(devices=[device], device_type=device.type)
    try:
        np.random.seed(seed)
        for module, _ in modes:
            module.training = False
        with forked, torch.no_grad():
            yield
    finally:
        np.random.set_state(numpy_state)
        for module, mode in modes:
            module.training = mode


def _least(model: Any, observations: Any, actions: Any) -> Any:
    """The least of the online critics, as in the targets."""
    return torch.cat(model.critic(observations, actions), dim=1).amin(dim=1)


def _soft_actions(model: Any, sample: Any) -> Any:
    """SAC's next actions and their log-probabilities. PyTorch refuses to draw them from an actor that has blown up."""
    try:
        return model.actor.action_log_prob(sample.next_observations)
    except ValueError:
        mean, log_deviation, _ = model.actor.get_action_dist_params(sample.next_observations)
        if mean.isfinite().all() and log_deviation.isfinite().all():
            raise
        return torch.full_like(mean, torch.nan), torch.zeros_like(mean[:, 0])


def fresh_batch(model: Any, size: int, seed: int) -> dict[str, Any]:
    """The arguments of `Monitor.check`."""
    with _unnoticed(model, seed):
        # Its dones leave out time limits, and its rewards and observations are normalised as for training.
        sample = model.replay_buffer.sample(size, env=model.get_vec_normalize_env())
        rewards, terminated = sample.rewards.flatten(), sample.dones.flatten()
        if isinstance(model, DQN):
            values = model.q_net(sample.observations).gather(1, sample.actions.long())
            next_values = model.q_net(sample.next_observations).amax(dim=1)
        else:
            if isinstance(model, SAC):
                next_actions, log_probabilities = _soft_actions(model, sample)
                # The soft target is r + γ(Q(s′, a′) − α log π(a′|s′)), so the entropy term counts as reward.
                discounts = model.gamma if sample.discounts is None else sample.discounts.flatten()
                alpha = model.ent_coef_tensor if model.log_ent_coef is None else model.log_ent_coef.exp()
                rewards = torch.where(terminated > 0, rewards, rewards - discounts * alpha * log_probabilities)
            else:
                next_actions = model.actor(sample.next_observations)
            values = _least(model, sample.observations, sample.actions)
            next_values = _least(model, sample.next_observations, next_actions)
    return {
        "values": values,
        "next_values": next_values,
        "rewards": rewards,
        "terminated": terminated,
        "discounts": sample.discounts,
    }
