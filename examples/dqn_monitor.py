"""DQN on CartPole in one file, with a monitor. It needs PyTorch and Gymnasium.

`--target-period 1 --learning-rate 0.01` takes the target network away, and `--cure` follows the monitor's advice.
"""

import argparse
import copy

import gymnasium
import numpy as np
import torch
from torch import nn

import surestep

DISCOUNT = 0.99
MAX_VALUE = 1 / (1 - DISCOUNT)
WIDTH = 64
BATCH_SIZE = 64
EXPLORATION = 0.1
LEARNING_STARTS = 500


def q_network(has_layer_norm: bool) -> nn.Module:
    def hidden(inputs: int) -> list[nn.Module]:
        return [nn.Linear(inputs, WIDTH), nn.LayerNorm(WIDTH) if has_layer_norm else nn.Identity(), nn.ReLU()]

    return nn.Sequential(*hidden(4), *hidden(WIDTH), nn.Linear(WIDTH, 2))


def train(
    steps: int = 20_000, target_period: int = 500, learning_rate: float = 2.5e-4, cure: bool = False, seed: int = 0
) -> surestep.Monitor:
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    env = gymnasium.make("CartPole-v1")
    online = q_network(has_layer_norm=cure)
    target = copy.deepcopy(online)
    optimizer = torch.optim.Adam(online.parameters(), lr=learning_rate)
    replay = np.zeros((steps, 11), dtype=np.float32)
    monitor = surestep.Monitor(discount=DISCOUNT)

    def sample(size: int, filled: int) -> list[torch.Tensor]:
        """States, actions, rewards, next states, and whether they terminated."""
        return list(torch.from_numpy(replay[random.integers(filled, size=size)]).split([4, 1, 1, 4, 1], dim=1))

    state, _ = env.reset(seed=seed)
    for step in range(steps):
        explores = step < LEARNING_STARTS or random.random() < EXPLORATION
        action = int(random.integers(2) if explores else online(torch.from_numpy(state)).argmax())
        next_state, reward, has_terminated, is_truncated, _ = env.step(action)
        replay[step] = [*state, action, reward, *next_state, has_terminated]
        state = env.reset()[0] if has_terminated or is_truncated else next_state
        updates = step - LEARNING_STARTS
        if updates < 0:
            continue

        if updates % 100 == 0:
            states, actions, rewards, next_states, terminated = sample(256, step + 1)
            values, next_values = online(states).gather(1, actions.long()), online(next_states).amax(1)
            if monitor.check(values, next_values, rewards, terminated, updates=updates) == "diverging":
                break

        states, actions, rewards, next_states, terminated = sample(BATCH_SIZE, step + 1)
        with torch.no_grad():
            targets = rewards + DISCOUNT * (1 - terminated) * target(next_states).amax(1, keepdim=True)
            if cure:
                targets = targets.clamp(0, MAX_VALUE)
        loss = nn.functional.mse_loss(online(states).gather(1, actions.long()), targets)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        if updates % target_period == 0:
            target.load_state_dict(online.state_dict())
    return monitor


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--target-period", type=int)
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--cure", action="store_true")
    print(train(**vars(parser.parse_args())).result())
