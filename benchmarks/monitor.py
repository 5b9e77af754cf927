"""The monitor on PyTorch runs that chose none of its rules, and its share of Stable-Baselines3's time.

Name `alarms`, `cure` or `time`. The runs' checks are kept in `target/critics`, as they take ten minutes to make.
"""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from critics import CHECK_EVERY, TASKS, Array, Runs, Setting
from measure import ROOT, print_table
from stable_baselines3 import DQN, SAC, TD3

import surestep
from surestep.sb3 import MonitorCallback

FIRST_SEED = 1_000
RUNS_PER_TASK = 32
BLOWN_UP = 10
HEALTHY = 2


@dataclass
class Run:
    task: str
    setting: Setting
    checks: Array
    """By check: the values, the next values, the rewards and the endings of its rows."""
    final_return: float

    def sizes(self) -> Array:
        values, next_values, _, ended = self.checks.transpose(1, 0, 2)
        sizes = np.maximum(np.abs(values), np.abs(np.where(ended, 0, self.setting.discount * next_values))).max(1)
        return np.asarray(np.nan_to_num(sizes, nan=np.inf))

    def bounds(self) -> Array:
        """B = R/(1 − γ), with R the largest reward so far."""
        return np.asarray(np.maximum.accumulate(np.abs(self.checks[:, 2]).max(1)) / (1 - self.setting.discount))

    def passes(self, multiple: float) -> int | None:
        """The first check at which the values pass this multiple of B."""
        return next(iter(np.flatnonzero(self.sizes() > multiple * self.bounds()).tolist()), None)

    def alarm(self) -> int | None:
        monitor = surestep.Monitor(discount=self.setting.discount)
        for number, batch in enumerate(self.checks):
            if monitor.check(*batch) == "diverging":
                return number
        return None


def trained(task: str, settings: Sequence[Setting], name: str) -> list[Run]:
    settings = sorted(settings, key=lambda setting: not setting.has_layer_norm)
    kept = ROOT / "target" / "critics" / f"{name}-{task}.npz"
    if not kept.exists():
        checks: list[Array] = []
        runs = Runs(task, settings)
        runs.train(lambda *batch: checks.append(torch.stack(batch, 1).numpy()))
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.savez(kept, checks=np.stack(checks, 1), returns=runs.returns())
    stored = np.load(kept)
    return [Run(task, *run) for run in zip(settings, stored["checks"], stored["returns"], strict=True)]


def all_runs() -> Iterator[Run]:
    for index, task in enumerate(TASKS):
        first = FIRST_SEED + index * RUNS_PER_TASK
        yield from trained(task, [Setting.drawn(seed) for seed in range(first, first + RUNS_PER_TASK)], "plain")


def alarms() -> Iterator[list[object]]:
    runs = list(all_runs())
    blow_ups = [(run, at) for run in runs if (at := run.passes(BLOWN_UP)) is not None]
    healthy = [run for run in runs if run.passes(HEALTHY) is None]
    between = [run for run in runs if run.passes(HEALTHY) is not None and run.passes(BLOWN_UP) is None]
    rules: dict[str, Callable[[Run], int | None]] = {
        "The monitor": Run.alarm,
        "max \\|Q\\| > B": lambda run: run.passes(1),
        "max \\|Q\\| > 2B": lambda run: run.passes(2),
    }
    for name, alarm in rules.items():
        leads = [CHECK_EVERY * (at - early) for run, at in blow_ups if (early := alarm(run)) is not None and early < at]
        alarmed = [f"{sum(alarm(run) is not None for run in group)}/{len(group)}" for group in (healthy, between)]
        yield [name, f"{len(leads)}/{len(blow_ups)}", *alarmed, *(round(it) for it in np.percentile(leads, [50, 25]))]


def cure() -> Iterator[list[object]]:
    """Each run that blew up starts again with LayerNorm and clipped targets."""
    runs = list(all_runs())
    for task in TASKS:
        before = [run for run in runs if run.task == task and run.passes(BLOWN_UP) is not None]
        settings = [replace(run.setting, has_layer_norm=True, clips_targets=True) for run in before]
        if settings:
            after = trained(task, settings, "cured")
            bounded = sum(run.passes(HEALTHY) is None for run in after)
            healthy = [run for run in runs if run.task == task and run.passes(HEALTHY) is None]
            returns = [round(np.median([run.final_return for run in group])) for group in (before, after, healthy)]
            yield [task, f"{bounded}/{len(after)}", *returns]


class TimedCallback(MonitorCallback):
    seconds = 0.0

    def timed(self, hook: Callable[..., Any], *arguments: Any) -> Any:
        began = time.process_time()
        result = hook(*arguments)
        ended = time.process_time()
        # Reading the clock takes about as long as most hooks, so one reading is taken off.
        self.seconds += (ended - began) - (time.process_time() - ended)
        return result

    def _on_step(self) -> Any:
        return self.timed(super()._on_step)

    def _on_rollout_start(self) -> None:
        self.timed(super()._on_rollout_start)

    def _on_rollout_end(self) -> None:
        self.timed(super()._on_rollout_end)


def shares_of_time() -> Iterator[list[object]]:
    for algorithm, task, steps in [
        (DQN, "CartPole-v1", 12_000),
        (TD3, "Pendulum-v1", 1_100),
        (SAC, "Pendulum-v1", 1_100),
    ]:
        model, callback = algorithm("MlpPolicy", task, seed=0), TimedCallback()
        began = time.process_time()
        model.learn(steps, callback=callback)
        yield [algorithm.__name__, f"{callback.seconds / (time.process_time() - began):.2%}"]


TABLES = {
    "alarms": (
        alarms,
        ["Alarm", "Blow-ups warned", "Healthy alarmed", "Others alarmed", "Median lead", "Lower quartile"],
    ),
    "cure": (cure, ["Task", "Bounded", "Return before", "Return after", "Return of healthy runs"]),
    "time": (shares_of_time, ["Algorithm", "Share of the time"]),
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    for rows, headers in (TABLES[name] for name in sys.argv[1:] or TABLES):
        print_table(headers, rows())
