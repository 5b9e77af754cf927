"""Each command as a function."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeGuard, overload

from . import _native
from ._arrays import require_same_order
from ._call import Call, ProblemLike
from ._options import ByCost, Chance, Number, Path, arguments, cost_keys, is_path, refuse
from ._policy import load_policy
from ._randomness import fresh_seed
from ._simulator import MakeEnv, Simulator, is_simulated
from ._tables import Frame, is_frame, npy_stream
from .results import Analysis, Diagnosis, Evaluation, Gating, Result, Solution, Sweep, Training, Verification

Grid = Number | Iterable[Number]


def analyze(
    problem: ProblemLike,
    *,
    method: str = "td",
    lambda_: Number = 0,
    eta: Number = 1,
    sampling: Literal["trajectory", "independent"] | None = None,
    step_size: Number | None = None,
    steps: int | None = None,
    episodes: int | Iterable[int] = (1, 100, 1000),
    full: bool = False,
    seed: int = 0,
    certificate: Path | None = None,
    discount: Number | None = None,
    limit: ByCost | None = None,
    start: Any = None,
    reward: str | None = None,
    cost: Any = None,
    report: Path | None = None,
    threads: int | None = None,
) -> Analysis:
    """Proves whether a value update diverges, and whether a proposed policy keeps its cost limits.

    `problem` is a path, a built-in name, or a `Problem` or dict with a `prediction` or a `proposal`. Step sizes and
    fixes hold for runs with this `sampling`, whose default is that of `learn`. With `step_size`, the result says
    whether they are stable there, and with `steps` too it has that iterate of the expected update. `episodes` are the
    sample sizes of CPO's sampled check. `discount`, `limit` and `start` override the problem.
    """
    call = Call("analyze", report)
    source = call.problem(problem, discount=discount, limit=limit, start=start, reward=reward, cost=cost)
    call.add(method=method, lambda_=lambda_, eta=eta, step_size=step_size, steps=steps, episodes=episodes)
    call.add(sampling=sampling, full=full, seed=seed, certificate=certificate, threads=threads)
    return Analysis(call.run(source))


def verify(
    certificate: Path | Mapping[str, Any],
    *,
    problem: ProblemLike | None = None,
    seed: int = 0,
    discount: Number | None = None,
    limit: ByCost | None = None,
    start: Any = None,
    reward: str | None = None,
    cost: Any = None,
    report: Path | None = None,
    threads: int | None = None,
) -> Verification:
    """Checks a certificate: a file, a dict, or a result that holds one. With `problem`, also that it is about that."""
    call, content = Call("verify", report), certificate.certificate if isinstance(certificate, Result) else certificate
    if content is None:
        raise refuse("certificate", "nothing was proved, so there is none", "pass exact=True to evaluate or solve")
    if problem is not None:
        call.add(problem=call.problem(problem, discount=discount, limit=limit, start=start, reward=reward, cost=cost))
    else:
        _leave_out("a certificate alone", discount=discount, limit=limit, start=start, reward=reward, cost=cost)
    call.add(seed=seed, threads=threads)
    source = (
        call.inputs.hold("certificate", json.dumps(content)) if isinstance(content, Mapping) else os.fspath(content)
    )
    return Verification(call.run(source))


def evaluate(
    problem: ProblemLike | MakeEnv,
    policy: Any,
    *,
    exact: bool = False,
    values: Path | None = None,
    certificate: Path | None = None,
    discount: Number | None = None,
    limit: ByCost | None = None,
    start: Any = None,
    reward: str | None = None,
    cost: Any = None,
    episodes: int | None = None,
    seed: int | None = None,
    horizon: int | None = None,
    max_cost: ByCost | None = None,
    min_cost: ByCost | None = None,
    max_episode_cost: ByCost | None = None,
    report: Path | None = None,
    threads: int | None = None,
    ray: bool = False,
) -> Evaluation:
    """Gives a policy's return and costs.

    On a finite problem, `policy` is a name, a path, a frame, a dict of state to action or to probabilities, or an array
    of shape (S, A) or (S,). `exact` works in fractions, and `values` is a file for each state's values.

    On a task or an environment, it is a run's folder or its .safetensors file, and it plays fresh `episodes`: by
    default 10,000 of a task and 200 of an environment. An environment needs the keywords that `train` needs, and
    gets a new `seed` unless you give one.
    """
    call, ranges = (
        Call("evaluate", report),
        {"max_cost": max_cost, "min_cost": min_cost, "max_episode_cost": max_episode_cost},
    )
    call.add(exact=exact, values=values, certificate=certificate, threads=threads)
    if is_simulated(problem):
        _leave_out("an environment", start=start, reward=reward, cost=cost)
        seed = fresh_seed() if seed is None else seed
        call.add(policy=call.policy(policy), episodes=200 if episodes is None else episodes, seed=seed)
        return Evaluation(_simulate(call, problem, limit, ranges, horizon, discount, threads, ray), seed=int(seed))
    _leave_out("a problem", **ranges, horizon=horizon, ray=ray or None)
    source = call.problem(problem, discount=discount, limit=limit, start=start, reward=reward, cost=cost)
    call.add(policy=call.policy(policy), episodes=episodes, seed=seed)
    return Evaluation(call.run(source))


def solve(
    problem: ProblemLike,
    *,
    exact: bool = False,
    tolerance: Number = 1e-6,
    frontier: bool | str = False,
    points: int = 11,
    policy_out: Path | None = None,
    certificate: Path | None = None,
    discount: Number | None = None,
    limit: ByCost | None = None,
    start: Any = None,
    reward: str | None = None,
    cost: Any = None,
    report: Path | None = None,
    threads: int | None = None,
) -> Solution:
    """Finds the best policy within the limits, which the result has as `policy`.

    `exact` works in fractions, and gives a certificate. `frontier`, which may name a cost, also gives the best return
    at a number of `points` along that cost's limit.
    """
    call = Call("solve", report)
    source = call.problem(problem, discount=discount, limit=limit, start=start, reward=reward, cost=cost)
    call.add(exact=exact, tolerance=tolerance, frontier=frontier, points=points)
    call.add(policy_out=policy_out, certificate=certificate, threads=threads)
    return Solution(call.run(source))


def gate(
    *logs: Path | Frame,
    limit: ByCost | None = None,
    max_cost: ByCost | None = None,
    min_cost: ByCost | None = None,
    horizon: int | None = None,
    discount: Number = 1,
    confidence: Number = 0.95,
    on_policy: bool = False,
    column: Mapping[str, str] | None = None,
    candidates: int = 1,
    chance: Chance | None = None,
    min_return: Number | None = None,
    min_reward: Number = 0,
    max_reward: Number | None = None,
    max_episode_cost: ByCost | None = None,
    max_weight: Number | None = None,
    full_support: bool = False,
    episode_ids: Literal["shared", "per-file"] | None = None,
    open_episodes: int | None = None,
    report: Path | None = None,
    threads: int | None = None,
) -> Gating:
    """Decides from logged episodes whether a policy keeps its limits.

    Each log is a path or a frame with a row for each step. It needs `limit`, the `max_cost` that one step can have, and
    `horizon` or `discount`. `on_policy` declares that the candidate made the log. `column` maps a role such as "cost"
    to its header. `chance=(x, p)` requires that an episode's cost exceeds x with a chance of at most p.
    """
    call = Call("gate", report)
    listed = [log for item in logs for log in (item if _is_list_of_logs(item) else [item])]
    if len({id(log) for log in listed if not is_path(log)}) < sum(not is_path(log) for log in listed):
        raise refuse("logs", "a frame is given twice, so its episodes would count twice", "give each log once")
    sources = [call.inputs.table("log" if len(listed) == 1 else f"log {at}", log) for at, log in enumerate(listed, 1)]
    call.add(limit=limit, max_cost=max_cost, min_cost=min_cost, horizon=horizon, discount=discount, column=column)
    call.add(confidence=confidence, on_policy=on_policy, candidates=candidates, chance=chance, threads=threads)
    call.add(min_return=min_return, min_reward=min_reward, max_reward=max_reward, max_episode_cost=max_episode_cost)
    call.add(max_weight=max_weight, full_support=full_support, episode_ids=episode_ids, open_episodes=open_episodes)
    return Gating(call.run(*sources))


def _is_list_of_logs(value: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, list | tuple) and any(is_path(item) or is_frame(item) for item in value)


def diagnose(
    log: Path | Frame,
    *,
    discount: Number,
    column: Mapping[str, str] | None = None,
    resamples: int | None = None,
    seed: int = 0,
    report: Path | None = None,
    threads: int | None = None,
) -> Diagnosis:
    """Tells from logged features whether TD diverges, and what would cure it.

    `log` is a path, a frame with `phi_0`… and `next_phi_0`…, or a dict of the dense or sparse arrays `phi` and
    `next_phi`. Each may also have `reward`, `rho` and `terminated`.
    """
    call = Call("diagnose", report)
    call.add(discount=discount, column=column, resamples=resamples, seed=seed, threads=threads)
    if isinstance(log, Mapping) and not any(str(key).lower().startswith("phi_") for key in log):
        require_same_order(log, "<log>")
        streams = [(str(key), npy_stream(array, key, "<log>")) for key, array in log.items() if array is not None]
        return Diagnosis(call.run(call.inputs.hold("log", streams)))
    return Diagnosis(call.run(call.inputs.table("log", log)))


def learn(
    problem: ProblemLike,
    *,
    method: str | Iterable[str] = "td",
    step_size: Grid = "2^-12..2^0",
    lambda_: Grid = 0,
    eta: Grid = 1,
    beta: Grid | None = None,
    runs: int = 30,
    steps: int = 10_000,
    sampling: Literal["trajectory", "independent"] | None = None,
    curves: Path | None = None,
    every: int | None = None,
    seed: int = 0,
    discount: Number | None = None,
    limit: ByCost | None = None,
    start: Any = None,
    reward: str | None = None,
    cost: Any = None,
    report: Path | None = None,
    threads: int | None = None,
) -> Sweep:
    """Runs linear learners over every combination of `method`, `step_size`, `lambda_`, `eta` and `beta`.

    `curves` is a CSV or Parquet file for the error of each setting at `every` so many steps.
    """
    call = Call("learn", report)
    source = call.problem(problem, discount=discount, limit=limit, start=start, reward=reward, cost=cost)
    call.add(method=method, step_size=step_size, lambda_=lambda_, eta=eta, beta=beta, runs=runs, steps=steps)
    call.add(sampling=sampling, curves=curves, every=every, seed=seed, threads=threads)
    return Sweep(call.run(source))


def train(
    task: ProblemLike | MakeEnv,
    *,
    out: Path,
    limit: ByCost | None = None,
    max_cost: ByCost | None = None,
    min_cost: ByCost | None = None,
    max_episode_cost: ByCost | None = None,
    horizon: int | None = None,
    discount: Number | None = None,
    check: Literal["exact", "confidence", "surrogate", "sampled"] | None = None,
    steps: int | None = None,
    updates: int | None = None,
    batch: int | None = None,
    initial_policy: Any = None,
    confidence: Number | None = None,
    margin: Number | None = None,
    kl_radius: Number | None = None,
    hidden: Sequence[int] | None = None,
    critic_passes: int | None = None,
    seed: int | None = None,
    resume: bool = False,
    start: Any = None,
    reward: str | None = None,
    cost: Any = None,
    report: Path | None = None,
    threads: int | None = None,
    ray: bool = False,
) -> Training:
    """Trains with CPO, and releases only a policy that passes, which the result has as `policy`.

    `task` is a finite problem, a built-in task, or a function that makes a Gymnasium environment with a cost. That
    needs `limit` and the `max_cost` that one step can have. Its episodes run in `threads` worker processes, or with
    `ray` in as many actors of the cluster that `ray.init` joined. The same `seed` gives the same result on any of them.
    Without one, a run on an environment has new episodes, and the result has the `seed` that repeats it.

    `out` is a new or empty folder for the run. After Ctrl-C or an error, `resume` goes on from its checkpoint.
    """
    call, ranges = Call("train", report), {"min_cost": min_cost, "max_episode_cost": max_episode_cost}
    if is_simulated(task) and seed is None and not resume:
        seed = fresh_seed()
    call.add(out=out, check=check, steps=steps, updates=updates, batch=batch, confidence=confidence, margin=margin)
    call.add(kl_radius=kl_radius, hidden=hidden, critic_passes=critic_passes, seed=seed, resume=resume)
    if is_simulated(task):
        _leave_out("an environment", start=start, reward=reward, cost=cost)
        call.add(initial_policy=call.policy(initial_policy), threads=None if ray else threads)
        answer = _simulate(call, task, limit, {**ranges, "max_cost": max_cost}, horizon, discount, threads, ray)
    else:
        _leave_out("a problem", **ranges, ray=ray or None)
        source = call.problem(task, discount=discount, limit=limit, start=start, reward=reward, cost=cost)
        call.add(initial_policy=call.policy(initial_policy), max_cost=max_cost, horizon=horizon, threads=threads)
        answer = call.run(source)
    result = Training(answer, seed=_seed_of_run(out) if is_simulated(task) else None)
    result.policy = load_policy(out) if result.released else None
    return result


def _seed_of_run(out: Path) -> int:
    with open(os.path.join(out, "settings.json"), encoding="utf-8") as file:
        return int(json.load(file)["seed"])


def _leave_out(subject: str, **keywords: object) -> None:
    for key, value in keywords.items():
        if value is not None:
            raise refuse(key, f"this does not apply to {subject}", "leave it out")


def _simulate(
    call: Call,
    make_env: MakeEnv,
    limit: ByCost | None,
    ranges: Mapping[str, ByCost | None],
    horizon: int | None,
    discount: Number | None,
    threads: int | None,
    ray: bool,
) -> _native.Answer:
    with Simulator(make_env, cost_keys(limit), threads, ray) as simulator:
        question = arguments(limit=limit, **ranges, horizon=simulator.horizon(horizon, discount), discount=discount)
        return call.run(simulator.name, simulator=simulator, task=simulator.task(question))


@overload
def examples() -> dict[str, str]: ...
@overload
def examples(name: str) -> str: ...
def examples(name: str | None = None) -> dict[str, str] | str:
    """The title of each built-in problem by its name, or the problem file of `name`."""
    found = _native.examples(name)
    return {name: title for name, title, _ in found} if name is None else found[0][2]
