"""The monitor with PyTorch and Stable-Baselines3. Without them, all of this is skipped."""

import re
import runpy
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from conftest import ROOT
from surestep import InputError, Monitor

sb3 = pytest.importorskip("stable_baselines3")

import torch  # noqa: E402
from stable_baselines3.common.buffers import ReplayBuffer  # noqa: E402
from stable_baselines3.common.env_util import make_vec_env  # noqa: E402
from stable_baselines3.common.torch_layers import FlattenExtractor  # noqa: E402
from stable_baselines3.common.vec_env import VecNormalize  # noqa: E402

from surestep.sb3 import DivergenceWarning, MonitorCallback  # noqa: E402

torch.set_num_threads(1)
BOX = gymnasium.spaces.Box(-1, 1, (2,))


class Steady(gymnasium.Env):
    """Pays 1 at every step, or a bonus at the seventh of all. An episode has five steps."""

    def __init__(self, is_discrete=True, is_dict=False, terminates=False, bonus=1.0):
        self.observation_space = gymnasium.spaces.Dict(place=BOX) if is_dict else BOX
        self.action_space = gymnasium.spaces.Discrete(2) if is_discrete else BOX
        self.is_dict, self.terminates, self.bonus, self.steps = is_dict, terminates, bonus, 0

    def observe(self):
        place = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return {"place": place} if self.is_dict else place

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe(), {}

    def step(self, action):
        self.steps += 1
        ends, reward = self.steps % 5 == 0, self.bonus if self.steps == 7 else 1.0
        return self.observe(), reward, ends and self.terminates, ends and not self.terminates, {}


class Stateful(FlattenExtractor):
    def __init__(self, space):
        super().__init__(space)
        self.flatten = torch.nn.Sequential(torch.nn.BatchNorm1d(2), torch.nn.Dropout(0.2))


def model_of(name, env=None, extractor=None, **keywords):
    env = env or Steady(name == "DQN")
    policy = "MlpPolicy" if env.observation_space.shape else "MultiInputPolicy"
    network = {"net_arch": [8]} | ({"features_extractor_class": extractor} if extractor else {})
    defaults = {"gamma": 0.9, "learning_starts": 20, "train_freq": 1, "batch_size": 8, "buffer_size": 500, "seed": 0}
    return getattr(sb3, name)(policy, env, policy_kwargs=network, device="cpu", **defaults | keywords)


def set_values(model, value):
    for network in [model.q_net.q_net] if isinstance(model, sb3.DQN) else model.critic.q_networks:
        network[-1].weight.data.zero_()
        network[-1].bias.data.fill_(value)


def watched(model, steps=21, **keywords):
    model.learn(steps, callback=(callback := MonitorCallback(**keywords)))
    return callback.result()


@pytest.mark.parametrize(
    "make",
    [
        *(lambda name=name: model_of(name, extractor=Stateful) for name in ("DQN", "DDPG", "TD3", "SAC")),
        lambda: model_of("SAC", use_sde=True),
        lambda: model_of("SAC", n_steps=3, ent_coef=0.1),
        lambda: model_of("TD3", Steady(is_discrete=False, is_dict=True)),
        lambda: model_of("DQN", Steady(is_dict=True)),
        lambda: model_of("DQN", VecNormalize(make_vec_env(Steady, 2)), gradient_steps=2, buffer_size=16),
    ],
)
def test_the_run_is_the_same_with_the_callback(make):
    def outcome(callback):
        model = make().learn(40, callback=callback)
        weights = {name: tensor.tolist() for name, tensor in model.policy.state_dict().items()}
        return weights, [module.training for module in model.policy.modules()], np.random.random(), torch.rand(1).item()

    callback = MonitorCallback(every=6, checkpoint="quiet")
    assert outcome(callback) == outcome(None)
    assert [check.updates for check in callback.result().history] == [0, 6, 12, 18, 20]
    assert callback.verdict == "quiet"


@pytest.mark.parametrize("name", ["DQN", "TD3"])
@pytest.mark.parametrize("steps", [1, 3])
def test_a_time_limit_is_no_ending_and_n_steps_count_as_one(name, steps):
    def first_check(terminates):
        model = model_of(name, Steady(name == "DQN", terminates=terminates), n_steps=steps)
        set_values(model, 3)
        return watched(model).history[0]

    check = first_check(terminates=False)
    assert (check.size, check.mean_td_error, check.bound) == pytest.approx((3, 1 + 0.9 * 3 - 3, 10), rel=1e-4)
    assert first_check(terminates=True).mean_td_error < 0.5


def test_sacs_entropy_counts_as_reward():
    model = model_of("SAC", ent_coef=2.0)
    set_values(model, 0)
    with torch.no_grad():
        entropy = -model.actor.action_log_prob(2 * torch.rand(20_000, 2) - 1)[1].mean().item()
    assert entropy > 1
    assert watched(model, batch_size=4_096).history[0].mean_td_error == pytest.approx(1 + 0.9 * 2 * entropy, abs=0.15)


def test_rewards_are_those_trained_on_and_a_rare_one_is_not_missed():
    for starts in (3, 200):
        model = model_of("DQN", Steady(bonus=50.0), learning_starts=starts)
        assert watched(model, starts + 10, batch_size=2).possible_values == pytest.approx([0, 500])
    env = VecNormalize(make_vec_env(Steady), training=False)
    env.ret_rms.var = np.float64(16)
    assert watched(model_of("DQN", env)).possible_values == pytest.approx([0, 2.5])


def test_an_alarm_warns_once_is_logged_and_leaves_the_quiet_checkpoint():
    model, callback = model_of("DQN"), MonitorCallback(every=5, checkpoint="quiet", checkpoint_every=10)
    model.learn(45, callback=callback)
    set_values(model, 1e4)
    with pytest.warns(DivergenceWarning, match="LayerNorm.*update 20 is in") as caught:
        model.learn(30, callback=callback, reset_num_timesteps=False, log_interval=None)
    assert len(caught) == 1 and model.num_timesteps == 75 and callback.result().alarm.updates == 30
    assert model.logger.name_to_value["surestep/diverging"] == 1 and model.logger.name_to_value["surestep/size"] > 9e3
    kept = sb3.DQN.load("quiet", device="cpu")
    assert kept._n_updates == 20 and kept.q_net(torch.zeros(1, 2)).abs().max() < 10
    assert [file.name for file in Path().iterdir()] == ["quiet.zip"]
    with pytest.raises(InputError, match="exists"):
        MonitorCallback(checkpoint="quiet.zip")


def test_it_stops_a_run_that_blows_up():
    model = model_of("DDPG", learning_rate=1.0, tau=1.0, gamma=0.5)
    with pytest.warns(DivergenceWarning):
        result = watched(model, 500, stop=True, every=1)
    assert result.alarm.updates == model._n_updates < 100


def test_an_actor_that_is_not_finite_is_an_alarm():
    model, callback = model_of("SAC"), MonitorCallback()
    model.learn(21, callback=callback)
    model.train(1, 8)
    model.actor.mu.bias.data.fill_(torch.nan)
    with pytest.warns(DivergenceWarning, match="a value was not finite"):
        callback.on_training_end()


def test_what_it_cannot_watch_is_refused():
    used = MonitorCallback()
    model_of("DQN").learn(1, callback=used)
    for model, callback, words in [
        (sb3.PPO("MlpPolicy", Steady(), device="cpu"), MonitorCallback(), "not PPO"),
        (model_of("DQN", gamma=1), MonitorCallback(), "horizon"),
        (model_of("DQN", replay_buffer_class=type("Own", (ReplayBuffer,), {})), MonitorCallback(), "Own"),
        (model_of("DQN"), used, "another model"),
    ]:
        with pytest.raises(InputError, match=words):
            model.learn(1, callback=callback)


@pytest.mark.parametrize("kind", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_tensors_read_as_arrays_do(kind):
    columns = [[1.0, 2, 3], [4, 5, 6], [0, 2, 1], [0, 1, 0]]
    plain, monitor = Monitor(discount=0.5), Monitor(discount=torch.tensor(0.5))
    plain.check(*columns, updates=3)
    monitor.check(*torch.tensor(columns, dtype=kind, requires_grad=True)[:, :, None], updates=torch.tensor(3))
    assert monitor.result().to_dict() == plain.result().to_dict()


def test_the_example_runs():
    monitor = runpy.run_path(ROOT / "examples/dqn_monitor.py")["train"](steps=800)
    assert [check.updates for check in monitor.result().history] == [0, 100, 200] and monitor.verdict == "quiet"


@pytest.mark.parametrize("page", ["monitor.md", "deploy.md"])
def test_the_manuals_pytorch_runs(page):
    blocks = re.findall(r"```python torch\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert blocks
    with warnings.catch_warnings():
        warnings.simplefilter("error", DivergenceWarning)
        for block in blocks:
            exec(block, {})


def test_a_loaded_model_is_first_checked_with_the_rewards_of_a_whole_episode():
    model = model_of("DQN").learn(40)
    model.save("model")
    env = Steady(terminates=True, bonus=500.0)
    env.steps = 2
    env.step = lambda action, step=env.step: (*(it := step(action))[:2], env.steps % 9 == 0, False, it[4])
    loaded, callback = sb3.DQN.load("model", env, learning_starts=0, train_freq=1), MonitorCallback()
    loaded.learn(20, callback=callback, reset_num_timesteps=False)
    assert callback.result().history[0].rewards[1] == 500


def test_a_model_that_has_blown_up_before_is_not_kept_or_passed_over():
    model = model_of("DQN").learn(40)
    model.q_net.q_net[-1].bias.data += 1e6
    with pytest.warns(DivergenceWarning):
        model.learn(40, callback=MonitorCallback(checkpoint="quiet.zip", every=1), reset_num_timesteps=False)
    assert not Path("quiet.zip").exists()
    fresh = model_of("DQN")
    fresh.set_parameters(model.get_parameters())
    with pytest.warns(DivergenceWarning, match="first check's values"):
        fresh.learn(40, callback=MonitorCallback())
