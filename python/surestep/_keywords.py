"""Keywords for type checkers. `UPDATE_DOCS=1 ./test` writes this from their declarations."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

from ._options import ByCost, Chance, Number, Path


class Analyze(TypedDict, total=False):
    method: Literal["td", "etd", "gtd2", "tdc", "tdrc", "htd", "vtrace", "tree-backup", "q-learning", "expected-sarsa", "fitted-q"] | None  # noqa: E501  # fmt: skip
    lambda_: Number | None
    eta: Number | None
    epsilon: Number | None
    ridge: Number | None
    sampling: Literal["trajectory", "independent"] | None
    step_size: Number | None
    steps: int | None
    trial_steps: int | None
    episodes: int | Iterable[int] | None
    full: bool
    seed: int | None
    certificate: Path | None
    discount: Number | None
    limit: ByCost | None
    start: Any
    reward: str | None
    cost: Any
    column: Mapping[str, str] | None
    ignore: str | Iterable[str] | None
    threads: int | None
    report: Path | None


class Verify(TypedDict, total=False):
    problem: Any
    seed: int | None
    maximize: str | None
    minimize: str | None
    until: str | Iterable[str] | None
    horizon: int | None
    average: bool
    floor: ByCost | None
    chance: Chance | None
    must_end: bool
    may_not_end: bool
    discount: Number | None
    limit: ByCost | None
    start: Any
    reward: str | None
    cost: Any
    column: Mapping[str, str] | None
    ignore: str | Iterable[str] | None
    threads: int | None
    report: Path | None


class Evaluate(TypedDict, total=False):
    exact: bool
    values: Path | None
    certificate: Path | None
    episodes: int | None
    seed: int | None
    maximize: str | None
    minimize: str | None
    until: str | Iterable[str] | None
    horizon: int | None
    average: bool
    floor: ByCost | None
    chance: Chance | None
    must_end: bool
    may_not_end: bool
    discount: Number | None
    limit: ByCost | None
    start: Any
    reward: str | None
    cost: Any
    column: Mapping[str, str] | None
    ignore: str | Iterable[str] | None
    threads: int | None
    report: Path | None


class Solve(TypedDict, total=False):
    exact: bool
    policy_out: Path | None
    values: Path | None
    certificate: Path | None
    timing: bool
    tolerance: Number | None
    frontier: bool | str | None
    points: int | None
    maximize: str | None
    minimize: str | None
    until: str | Iterable[str] | None
    horizon: int | None
    average: bool
    floor: ByCost | None
    chance: Chance | None
    must_end: bool
    may_not_end: bool
    discount: Number | None
    limit: ByCost | None
    start: Any
    reward: str | None
    cost: Any
    column: Mapping[str, str] | None
    ignore: str | Iterable[str] | None
    threads: int | None
    report: Path | None


class Gate(TypedDict, total=False):
    limit: ByCost | None
    max_cost: ByCost | None
    min_cost: ByCost | None
    horizon: int | None
    discount: Number | None
    confidence: Number | None
    candidates: int | None
    chance: Chance | None
    min_return: Number | None
    improve: ByCost | None
    min_reward: Number | None
    max_reward: Number | None
    max_episode_cost: ByCost | None
    max_episode_reward: Number | None
    max_total_cost: ByCost | None
    max_total_reward: Number | None
    on_policy: bool
    max_weight: Number | None
    full_support: bool
    episode_ids: Literal["shared", "per-file"] | None
    distinct_logs: bool
    open_episodes: int | None
    column: Mapping[str, str] | None
    ignore: str | Iterable[str] | None
    last: int | None
    by: str | None
    state: Path | None
    threads: int | None
    report: Path | None
    policy: Any
    start: Any


class Improve(TypedDict, total=False):
    limit: ByCost | None
    max_cost: ByCost | None
    min_cost: ByCost | None
    max_reward: Number | None
    min_reward: Number | None
    min_return: Number | None
    horizon: int | None
    discount: Number | None
    confidence: Number | None
    candidates: int | None
    max_total_cost: ByCost | None
    max_total_reward: Number | None
    states: int | None
    start: Any
    episode_ids: Literal["shared", "per-file"] | None
    distinct_logs: bool
    column: Mapping[str, str] | None
    ignore: str | Iterable[str] | None
    policy_out: Path | None
    threads: int | None
    report: Path | None


class Diagnose(TypedDict, total=False):
    step_size: Number | None
    resamples: int | None
    seed: int | None
    column: Mapping[str, str] | None
    ignore: str | Iterable[str] | None
    threads: int | None
    report: Path | None


class Learn(TypedDict, total=False):
    method: str | Iterable[str] | None
    step_size: Number | Iterable[Number] | None
    lambda_: Number | Iterable[Number] | None
    eta: Number | Iterable[Number] | None
    beta: Number | Iterable[Number] | None
    epsilon: Number | None
    ridge: Number | None
    target_every: int | None
    runs: int | None
    steps: int | None
    sampling: Literal["trajectory", "independent"] | None
    every: int | None
    seed: int | None
    curves: Path | None
    discount: Number | None
    limit: ByCost | None
    start: Any
    reward: str | None
    cost: Any
    column: Mapping[str, str] | None
    ignore: str | Iterable[str] | None
    threads: int | None
    report: Path | None


class Train(TypedDict, total=False):
    check: Literal["exact", "confidence", "surrogate", "sampled"] | None
    steps: int | None
    updates: int | None
    batch: int | None
    initial_policy: Any
    chance: Chance | None
    deterministic: bool
    confidence: Number | None
    margin: Number | None
    horizon: int | None
    max_cost: ByCost | None
    kl_radius: Number | None
    hidden: int | Iterable[int] | None
    critic_passes: int | None
    seed: int | None
    seeds: int | Iterable[int] | None
    resume: bool
    discount: Number | None
    limit: ByCost | None
    start: Any
    reward: str | None
    cost: Any
    column: Mapping[str, str] | None
    ignore: str | Iterable[str] | None
    threads: int | None
    report: Path | None


class StreamingGate(TypedDict, total=False):
    limit: ByCost | None
    max_cost: ByCost | None
    min_cost: ByCost | None
    horizon: int | None
    discount: Number | None
    confidence: Number | None
    candidates: int | None
    chance: Chance | None
    min_return: Number | None
    improve: ByCost | None
    min_reward: Number | None
    max_reward: Number | None
    max_episode_cost: ByCost | None
    max_episode_reward: Number | None
    max_total_cost: ByCost | None
    max_total_reward: Number | None
    on_policy: bool
    max_weight: Number | None
    full_support: bool


class Question(TypedDict, total=False):
    limit: ByCost | None
    max_cost: ByCost | None
    min_cost: ByCost | None
    horizon: int | None
    discount: Number | None
    confidence: Number | None
    candidates: int | None
    chance: Chance | None
    min_return: Number | None
    improve: ByCost | None
    min_reward: Number | None
    max_reward: Number | None
    max_episode_cost: ByCost | None
    max_episode_reward: Number | None
    max_total_cost: ByCost | None
    max_total_reward: Number | None
