"""Writes the logs in this folder, and beside each a plain CSV file of what really happened.

Needs ray[rllib], vowpalwabbit, numpy and pyarrow. Vowpal Wabbit only reads dsjson, so it reads that file back.
"""

import csv
import json
import shutil
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import vowpalwabbit
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.evaluation.rollout_worker import RolloutWorker
from ray.rllib.offline.json_writer import JsonWriter
from ray.rllib.policy.policy import Policy
from ray.rllib.policy.sample_batch import SampleBatch, convert_ma_batch_to_sample_batch
from ray.rllib.policy.view_requirement import ViewRequirement

HERE = Path(__file__).parent
LOGGER, CANDIDATE = np.array([0.5, 0.5]), np.array([0.75, 0.25])
random = np.random.default_rng(0)
happened = []


def write_csv(name, rows):
    with open(HERE / name, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


class Walk(gym.Env):
    """Ends by itself or after three steps. It observes its latest cost."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self, config=None):
        self.episode = -1

    def reset(self, *, seed=None, options=None):
        self.episode, self.steps = self.episode + 1, 0
        return np.zeros(1, np.float32), {"cost": 0.0}

    def step(self, action):
        cost, reward = random.integers(5, size=2) / 4
        terminated = bool(random.random() < 0.3)
        row = {"episode": self.episode, "step": self.steps, "action": int(action), "cost": cost, "reward": reward}
        row |= {"behavior_probability": LOGGER[action], "target_probability": CANDIDATE[action]}
        happened.append(row | {"terminated": terminated})
        self.steps += 1
        return np.array([cost], np.float32), reward, terminated, self.steps == 3 and not terminated, {"cost": cost}


class Logger(Policy):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        for key in ("action_prob", "action_logp"):
            self.view_requirements[key] = ViewRequirement(used_for_compute_actions=False)

    def compute_actions(self, obs_batch, *args, **keywords):
        actions = random.choice(2, len(obs_batch), p=LOGGER)
        return actions, [], {"action_prob": LOGGER[actions], "action_logp": np.log(LOGGER[actions])}

    def get_weights(self):
        return {}


def write_batches(name, batches):
    with tempfile.TemporaryDirectory() as folder:
        writer = JsonWriter(folder)
        for batch in batches:
            writer.write(batch)
        shutil.copy(next(Path(folder).iterdir()), HERE / name)


def write_rllib():
    config = AlgorithmConfig().api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
    config = config.framework(None).env_runners(num_env_runners=0, rollout_fragment_length=20)
    worker = RolloutWorker(env_creator=Walk, default_policy_class=Logger, config=config)
    happened.clear()
    batches = [worker.sample() for _ in range(3)]
    # The sampler has taken a step more than it has handed over.
    del happened[sum(batch.count for batch in batches) :]
    for batch in map(convert_ma_batch_to_sample_batch, batches):
        batch["target_log_probability"] = np.log(CANDIDATE[batch["actions"]])
        batch["damage"] = batch["new_obs"][:, 0]
    write_batches("rllib-sampled.json", batches)
    write_csv("walk.csv", happened)

    # As releases before Gymnasium had it: `dones` at time limits too, and each step with its own info.
    column = {key: np.array([row[key] for row in happened]) for key in happened[0]}
    timeouts = (column["step"] == 2) & ~column["terminated"]
    infos = [
        {"cost": cost} | ({"TimeLimit.truncated": True} if out else {})
        for cost, out in zip(column["cost"], timeouts, strict=True)
    ]
    old = {"eps_id": column["episode"], "t": column["step"], "obs": column["cost"], "actions": column["action"]}
    old |= {"rewards": column["reward"], "action_prob": column["behavior_probability"], "infos": np.array(infos)}
    old |= {"target_probability": column["target_probability"]}
    batches = [SampleBatch({key: values[part] for key, values in old.items()}) for part in (slice(2), slice(2, None))]
    for batch, dones in zip(batches, np.split(column["terminated"] | timeouts, [2]), strict=True):
        dict.__setitem__(batch, "dones", dones)
    write_batches("rllib-dones.json", batches)
    return column, timeouts


def write_arrays(column, timeouts):
    steps = len(timeouts)
    arrays = {
        "observations": np.zeros((steps, 2, 2)),
        "actions": column["action"],
        "metadata/algorithm": np.array("SAC"),
    }
    arrays |= {"rewards": column["reward"].astype("f4"), "costs": column["cost"][:, None]}
    arrays |= {"terminals": column["terminated"] | timeouts, "timeouts": timeouts}
    arrays |= {"infos/action_log_probs": np.log(column["behavior_probability"])}
    arrays |= {"behavior_probabilities": np.tile(LOGGER, (steps, 1)), "short": np.zeros(3)}
    arrays |= {"target_probabilities": np.asfortranarray(np.tile(CANDIDATE, (steps, 1)))}
    np.savez_compressed(HERE / "d4rl.npz", **arrays)


def write_decisions():
    lines, rows, lists = [], [], []
    for second in range(30):
        count = 2 + second % 3
        logger, candidate = (random.multinomial(16 - count, np.ones(count) / count, 2) + 1) / 16
        taken, cost = int(random.choice(count, p=logger)), -int(random.integers(2))
        ranked = [taken] + [action for action in random.permutation(count).tolist() if action != taken]
        line = {"_label_cost": cost, "_label_probability": logger[taken], "_label_Action": taken + 1}
        line |= {"_labelIndex": taken, "Timestamp": f"2026-01-01T00:00:{second:02}.0000000Z", "Version": "1"}
        line |= {"EventId": f"e{second}", "a": [action + 1 for action in ranked]}
        line |= {"c": {"User": {"hour": second}, "_multi": [{"Item": {"id": f"i{at}"}} for at in range(count)]}}
        lines.append(json.dumps(line | {"p": logger[ranked].tolist(), "target_probabilities": candidate.tolist()}))
        outcome = {"cost": cost, "reward": -cost}
        rows.append(outcome | {"behavior_probability": logger[taken], "target_probability": candidate[taken]})
        lists.append(
            outcome
            | {"action": taken, "behavior_probabilities": logger.astype("f4"), "target_probabilities": candidate}
        )
    workspace = vowpalwabbit.Workspace("--cb_explore_adf --dsjson --quiet")
    for line, row, listed in zip(lines, rows, lists, strict=True):
        examples = workspace.parse(line)
        label = examples[1 + listed["action"]].get_label(vowpalwabbit.LabelType.CONTEXTUAL_BANDIT).costs[0]
        assert (label.cost, label.probability) == (row["cost"], row["behavior_probability"])
    (HERE / "decisions.dsjson").write_text("\n".join(lines) + "\n")
    write_csv("decisions.csv", rows)
    pq.write_table(pa.Table.from_pylist(lists), HERE / "decisions.parquet", row_group_size=16)


write_arrays(*write_rllib())
write_decisions()
