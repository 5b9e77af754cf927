"""Stable-Baselines3 models as policies, and policies as PyTorch modules. Without those, all of this is skipped."""

import io
import pickle
from pathlib import Path

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import surestep
from conftest import ROOT
from environments import Panel
from surestep import InputError, NetworkPolicy
from surestep._sb3_conversion import converted
from surestep._sb3_models import FrozenModel

sb3 = pytest.importorskip("stable_baselines3")

import torch  # noqa: E402
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize  # noqa: E402

torch.set_num_threads(1)
QUESTION = {"limit": 0.5, "max_cost": 1, "horizon": 1, "seed": 0, "threads": 1}
FAR = spaces.Box(99, 101, (2,))
LEVER = spaces.Box(-2, 6, (2,))


class Offset(gymnasium.Env):
    """One step, seen far from 0. An action whose first entry is above 1 costs."""

    def __init__(self, actions=LEVER, observations=FAR):
        self.action_space, self.observation_space = actions, observations

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, True, False, {"cost": float(np.ravel(action)[0] > 1)}


def trained(env, clip=1.0, algorithm=sb3.PPO, **keywords):
    is_dict = isinstance(env.observation_space, spaces.Dict)
    normalized = VecNormalize(DummyVecEnv([lambda: env]), clip_obs=clip, norm_obs_keys=["far"] if is_dict else None)
    if algorithm is sb3.PPO:
        keywords |= {"n_steps": 64, "n_epochs": 1}
    return algorithm("MultiInputPolicy" if is_dict else "MlpPolicy", normalized, seed=0, **keywords).learn(110)


@pytest.mark.parametrize(
    "actions", [LEVER, spaces.Discrete(3), spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2)], ids=str
)
@pytest.mark.parametrize("observations", [FAR, spaces.Dict(kind=spaces.Discrete(3), far=FAR)], ids=["box", "dict"])
def test_a_converted_model_and_its_module_draw_as_the_model_does(actions, observations):
    model = trained(Offset(actions, observations))
    with torch.no_grad():
        model.policy.action_net.weight.normal_(0, 0.3)
    policy = NetworkPolicy(converted(model).to_bytes(), seed=0)
    # This one is clipped.
    seen = np.float32([101, 100.2]) if observations is FAR else {"far": np.float32([101, 100.2]), "kind": 2}
    normalized, count = model.get_vec_normalize_env().normalize_obs(seen), 6_000
    repeated = lambda part: np.repeat(np.asarray(part)[None], count, 0)  # noqa: E731
    batch = repeated(normalized) if observations is FAR else {key: repeated(it) for key, it in normalized.items()}
    theirs = model.predict(batch)[0].reshape(count, -1)
    by_module = policy.to_torch()(torch.as_tensor(repeated(policy.flatten(seen)))).numpy()
    for ours in (np.reshape([policy(seen) for _ in range(count)], theirs.shape), by_module):
        assert ours.mean(0) == pytest.approx(theirs.mean(0), abs=0.08)
        assert ours.std(0) == pytest.approx(theirs.std(0), abs=0.08)


def test_certify_and_train_see_a_model_through_its_frozen_normaliser():
    model = trained(Offset(), clip=1_000, policy_kwargs={"net_arch": [], "log_std_init": -3})
    with torch.no_grad():
        # On raw observations it would always cost, and on normalised ones it never does.
        model.policy.action_net.weight.fill_(0.1)
    count = model.get_vec_normalize_env().obs_rms.count
    verdict = surestep.certify(Offset, model, **QUESTION)
    assert verdict.verdict == "accept" and "deterministic=False" in verdict.notes[0]
    assert FrozenModel((model, None), True)(FAR.sample())[0] > 1
    run = surestep.train(Offset, **QUESTION, initial_policy=model, steps=2_000, updates=0, out="run")
    assert run.released and run.costs.cost.estimate == 0 and model.get_vec_normalize_env().obs_rms.count == count

    for part in (model.predict, model.policy, "model.zip"):
        with pytest.raises(InputError, match="give the model"):
            surestep.certify(Offset, part, **QUESTION)

    model.save("model")
    loaded = sb3.PPO.load("model")
    with pytest.raises(InputError, match="statistics it does not hold"):
        surestep.certify(Offset, loaded, **QUESTION)
    assert FrozenModel((loaded, model.get_vec_normalize_env()), True)(FAR.sample())[0] < 1


@pytest.mark.parametrize("name", ["SAC", "TD3", "DQN", "A2C"])
def test_any_algorithm_is_frozen_as_it_predicts(name):
    env = Offset(spaces.Discrete(3) if name == "DQN" else LEVER)
    sized = {} if name == "A2C" else {"buffer_size": 200}
    model = trained(env, algorithm=getattr(sb3, name), policy_kwargs={"net_arch": [4]}, **sized)
    frozen, seen = pickle.loads(cloudpickle.dumps(FrozenModel(model, True))), FAR.sample()
    theirs = model.predict(model.get_vec_normalize_env().normalize_obs(seen), deterministic=True)[0]
    assert frozen(seen) == pytest.approx(theirs)
    if name == "DQN":
        model.exploration_rate = 1
        exploring = FrozenModel(model, False)
        assert {exploring(seen) for _ in range(200)} == {0, 1, 2}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: sb3.PPO("MlpPolicy", Offset(), policy_kwargs={"activation_fn": torch.nn.ReLU}),
            "policy_net.1 is ReLU",
        ),
        (lambda: sb3.PPO("MlpPolicy", Offset(), use_sde=True), "action_dist"),
        (lambda: sb3.SAC("MlpPolicy", Offset(), buffer_size=9), "actor.latent_pi.1 is ReLU"),
        (lambda: sb3.PPO("CnnPolicy", Offset(LEVER, spaces.Box(0, 255, (1, 36, 36), np.uint8))), "NatureCNN"),
        (lambda: sb3.PPO("MlpPolicy", Offset(LEVER, spaces.Box(0, 255, (1, 9, 9), np.uint8))), "image"),
        (lambda: sb3.PPO("MlpPolicy", VecFrameStack(DummyVecEnv([Offset]), 2)), "VecFrameStack"),
        (lambda: sb3.PPO("MlpPolicy", Offset(spaces.Discrete(2))), "does not fit"),
    ],
)
def test_a_model_that_cannot_be_converted_is_refused_before_training(make, message):
    with pytest.raises(InputError, match=message):
        surestep.train(Offset, **QUESTION, initial_policy=make(), out="run")
    assert not Path("run").exists()


def test_a_module_of_a_deterministic_policy_acts_as_it_does_also_after_saving():
    policy = surestep.load_policy(ROOT / "crates/surestep/tests/stored/policy-3/policy.safetensors")
    saved = io.BytesIO()
    torch.save(policy.to_torch(), saved)
    saved.seek(0)
    seen = np.float32([0.3])
    theirs = policy.unflatten(torch.load(saved, weights_only=False)(torch.as_tensor(seen)))
    assert spaces.flatten(Panel.action_space, theirs) == pytest.approx(
        spaces.flatten(Panel.action_space, policy(seen)), abs=1e-5
    )
