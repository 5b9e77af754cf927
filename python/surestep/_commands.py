"""Each command as a function. The library declares the keywords, with their defaults and their rules."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeGuard, cast, overload

from . import _keywords, _native
from ._arrays import require_same_order, with_csr_parts
from ._call import Call, Callback, ProblemLike
from ._errors import refuse
from ._minari import is_minari
from ._name_types import NameTypes
from ._options import ByCost, Number, Path, cost_keys, is_path, options
from ._policy import NetworkPolicy, TablePolicy, load_policy
from ._randomness import fresh_seed
from ._sb3_conversion import converted
from ._sb3_models import is_sb3, refuse_parts_of_a_model
from ._shares import gate_on_ray
from ._signatures import with_keywords_of
from ._simulator import MakeEnv, Simulator, is_simulated
from ._tables import Arrays, Frame, is_frame, npy_stream, path_or_table, read_once, with_lists_as_numbers
from ._unlimited import CostNames
from .results import (
    Analysis,
    Diagnosis,
    Evaluation,
    Gating,
    Improvement,
    Result,
    Solution,
    Sweep,
    Training,
    Verification,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

_OF_A_GATE = ("limit", "max_cost", "min_cost", "max_episode_cost", "horizon", "discount")
"""The keywords that put an environment's question."""


@dataclass(frozen=True)
class _Text:
    name: str
    text: str


@with_keywords_of("analyze")
def analyze(problem: ProblemLike, **keywords: "Unpack[_keywords.Analyze]") -> Analysis:
    """Proves whether a value update diverges, and whether a proposed policy keeps its cost limits.

    `problem` is a path, a built-in name, or a `Problem` or dict with a `prediction`, a `control` or a `proposal`.
    """
    call = Call("analyze", keywords)
    return Analysis(call.run(problems=call.problem(problem)))


@with_keywords_of("verify")
def verify(certificate: Path | Mapping[str, Any], **keywords: "Unpack[_keywords.Verify]") -> Verification:
    """Checks a certificate: a file, a dict, or a result that holds one. With `problem`, also that it is about that."""
    content = certificate.certificate if isinstance(certificate, Result) else certificate
    if content is None:
        raise refuse("certificate", "nothing was proved, so there is none", "pass exact=True to evaluate or solve")
    call = Call("verify", keywords)
    if "problem" in call.keywords:
        call.inputs["problem"] = call.problem(call.keywords.pop("problem"))
    source = _Text("certificate", json.dumps(content)) if isinstance(content, Mapping) else os.fspath(content)
    return Verification(call.run(certificate=source))


@with_keywords_of("evaluate")
def evaluate(
    problem: ProblemLike | MakeEnv,
    policy: Any,
    *,
    max_cost: ByCost | None = None,
    min_cost: ByCost | None = None,
    max_episode_cost: ByCost | None = None,
    ray: bool = False,
    **keywords: "Unpack[_keywords.Evaluate]",
) -> Evaluation:
    """Gives a policy's return and costs.

    On a finite problem, `policy` is a name, a path, a frame, a dict of state to action or to probabilities, or an array
    of shape (S, A) or (S,).

    On a task or an environment, it is a run's folder or its .safetensors file, and it plays fresh `episodes`. An
    environment needs the keywords that `train` needs, and gets a new `seed` unless you give one.
    """
    own = {"max_cost": max_cost, "min_cost": min_cost, "max_episode_cost": max_episode_cost}
    call = Call("evaluate", {**keywords, **own, "ray": ray})
    if is_simulated(problem):
        if "chance" in call.keywords or not (is_path(policy) or isinstance(policy, NetworkPolicy)):
            cause = "on an environment, evaluate gives the mean costs of a network that train saved"
            raise refuse("chance" if "chance" in call.keywords else "policy", cause, "use certify")
        seed = call.keywords.setdefault("seed", fresh_seed())
        return Evaluation(_simulate(call, problem, "problem", policy=call.policy(policy)), seed=int(seed))
    call.leave_out("a problem", *own, "ray")
    return Evaluation(call.run(problem=call.problem(problem), policy=call.policy(policy)))


@with_keywords_of("solve")
def solve(problem: ProblemLike, **keywords: "Unpack[_keywords.Solve]") -> Solution:
    """Finds the best policy within the limits, which the result has as `policy`."""
    call = Call("solve", keywords)
    source = call.problem(problem)
    result = Solution(call.run(problem=source))
    vars(result)["_name_types"] = call.name_types(problem, source)
    return result


@with_keywords_of("gate")
def gate(*logs: Path | Frame, ray: bool = False, **keywords: "Unpack[_keywords.Gate]") -> Gating:
    """Decides from logged episodes whether a policy keeps its limits.

    Each log is a path, a frame with a row for each step, or a Minari dataset. It needs the `max_cost` that one step can
    have, and `horizon` or `discount`. Without `limit`, `chance`, `min_return` or `improve` it gives bounds and no
    verdict. `column` maps a role such as "cost" to its header, and `chance` is a pair (X, P).

    A folder stands for its tables. With `ray`, the files are read on the cluster that `ray.init` joined.

    With `policy`, a log of finite `state`, `action` and `next_state` needs no probabilities. The policy is a path, a
    frame, or a dict of state to action or to probabilities, and `start` a state, a frame or a dict of probabilities.
    """
    call = Call("gate", keywords)
    if "policy" in call.keywords:
        if ray:
            raise refuse("ray", "this does not apply with a policy", "leave it out")
        call.inputs["policy"] = call.policy(call.keywords.pop("policy"))
    if "start" in call.keywords:
        if "policy" not in call.inputs:
            raise refuse("start", "a start needs a policy", "give the policy, or leave this out")
        call.read_start()
    sources = [read_once(log, label) for label, log in _labelled(logs)]
    return Gating(gate_on_ray(sources, call.keywords) if ray else call.run(logs=sources))


@with_keywords_of("improve")
def improve(*logs: Path | Frame, **keywords: "Unpack[_keywords.Improve]") -> Improvement:
    """Learns a policy from logged states and actions, and releases it only with a guarantee, as the result's `policy`.

    Each log is a path, or a frame of `episode`, `state`, `action`, `next_state`, `reward`, any costs and `terminated`.
    It needs the `max_reward` of one step, `horizon` or `discount`, and with a `limit` the `max_cost` of one step.
    """
    call = Call("improve", keywords)
    if "start" in call.keywords:
        call.read_start()
    sources = [path_or_table(log, label) for label, log in _labelled(logs)]
    result = Improvement(call.run(logs=sources))
    types = vars(result)["_name_types"] = NameTypes()
    for source in sources:
        if not isinstance(source, str):
            types.add_table(source, call.keywords.get("column", {}))
    return result


def _labelled(logs: Sequence[Any]) -> list[tuple[str, Any]]:
    """Each log, also of those in lists, with what messages call it."""
    listed = [log for item in logs for log in (item if _is_list_of_logs(item) else [item])]
    if len({id(log) for log in listed if not is_path(log)}) < sum(not is_path(log) for log in listed):
        raise refuse("logs", "a frame is given twice, so its episodes would count twice", "give each log once")
    return [("log" if len(listed) == 1 else f"log {at}", log) for at, log in enumerate(listed, 1)]


def _is_list_of_logs(value: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, list | tuple) and any(is_path(item) or is_frame(item) or is_minari(item) for item in value)


@with_keywords_of("diagnose")
def diagnose(log: Path | Frame, *, discount: Number, **keywords: "Unpack[_keywords.Diagnose]") -> Diagnosis:
    """Tells from a linear critic's logged features whether TD diverges, and what would cure it.

    `log` is a path, a frame with `phi_0`… and `next_phi_0`…, or a dict of the dense or sparse arrays `phi` and
    `next_phi`. In their place either may have the indices `active_features` and `next_active_features`. Each may also
    have `action` and `next_action`, `reward`, `rho` and `terminated`. For a network that still trains, use `Monitor`.
    """
    call = Call("diagnose", {**keywords, "discount": discount})
    roles = [*call.keywords.get("column", {}), *(log if isinstance(log, Mapping) else ())]
    has_columns = "phi_indptr" not in roles and any(str(role).lower().startswith("phi_") for role in roles)
    if isinstance(log, Mapping) and not has_columns:
        require_same_order(log, "<log>")
        arrays = with_csr_parts(log, {"phi", "next_phi"} - set(call.keywords.get("column", {})))
        streams = [(key, npy_stream(array, key, "<log>")) for key, array in arrays.items() if array is not None]
        return Diagnosis(call.run(log=Arrays("log", streams)))
    return Diagnosis(call.run(log=with_lists_as_numbers(path_or_table(log, "log"))))


@with_keywords_of("learn")
def learn(problem: ProblemLike, **keywords: "Unpack[_keywords.Learn]") -> Sweep:
    """Runs linear learners over every combination of `method`, `step_size`, `lambda_`, `eta` and `beta`."""
    call = Call("learn", keywords)
    return Sweep(call.run(problem=call.problem(problem)))


@with_keywords_of("train")
def train(
    task: ProblemLike | MakeEnv,
    *,
    out: Path,
    min_cost: ByCost | None = None,
    max_episode_cost: ByCost | None = None,
    ray: bool = False,
    callback: Callback | None = None,
    **keywords: "Unpack[_keywords.Train]",
) -> Training:
    """Trains with CPO, and releases only a policy that passes, which the result has as `policy`.

    `task` is a finite problem, a built-in task, or a function that makes a Gymnasium environment with a cost. That
    needs `limit` or `chance`, and the `max_cost` that one step can have. Its episodes run in `threads` worker
    processes, or with `ray` in as many actors of the cluster that `ray.init` joined. The same `seed` gives the same
    result on any of them. Without one, a run on an environment has new episodes, and the result has the `seed` that
    repeats it.

    `out` is a new or empty folder for the run. `resume` goes on from its checkpoint, and with more `steps` also from a
    run that has finished. `callback` gets each row of progress as a dict, and interrupts the run by returning False.
    On an environment, `initial_policy` may be a Stable-Baselines3 model, or a pair of one and its VecNormalize.
    """
    own = {"min_cost": min_cost, "max_episode_cost": max_episode_cost, "ray": ray}
    call = Call("train", {**keywords, **own, "out": out})
    if callback is not None and not callable(callback):
        raise refuse("callback", f"it is {callback!r:.60}", "give a function that takes a row of progress")
    call.callback = callback
    problem = None if is_simulated(task) else call.problem(task)
    with tempfile.TemporaryDirectory() as scratch:
        if "initial_policy" in call.keywords:
            call.inputs["initial_policy"] = _initial_policy(call, scratch, is_simulated(task))
        if is_simulated(task):
            if not call.keywords.get("resume") and "seeds" not in call.keywords:
                call.keywords.setdefault("seed", fresh_seed())
            answer = _simulate(call, task, "task", "chance")
            result = Training(answer, seed=_seed_of_run(out, answer))
        else:
            call.leave_out("a problem", *own)
            result = Training(call.run(task=problem))
    result.policy = cast("NetworkPolicy | TablePolicy", load_policy(out)) if result.released else None
    if isinstance(result.policy, TablePolicy):
        result.policy._types = call.name_types(task, problem)
    return result


def _initial_policy(call: Call, scratch: str, is_for_environment: bool) -> Any:
    """The input that it stands for. A network in memory goes through a file in the folder `scratch`."""
    source = call.keywords.pop("initial_policy")
    refuse_parts_of_a_model(source, "initial_policy")
    if is_path(source):
        return os.fspath(source)
    if is_sb3(source) and not is_for_environment:
        raise refuse("initial_policy", "such a model is only for a Gymnasium environment", "give its make_env")
    if not is_sb3(source) and not isinstance(source, NetworkPolicy):
        if is_for_environment:
            help = "give a run's folder, a .safetensors file, or a Stable-Baselines3 model"
            raise refuse("initial_policy", f"it is {source!r:.60}", help)
        return call.policy(source)
    path = os.path.join(scratch, "initial_policy.safetensors")
    with open(path, "wb") as file:
        file.write((source._network if isinstance(source, NetworkPolicy) else converted(source)).to_bytes())
    return path


def _seed_of_run(out: Path, answer: _native.Answer) -> int:
    if (chosen := json.loads(answer.json()).get("chosen_seed")) is not None:
        return int(chosen)
    with open(os.path.join(out, "settings.json"), encoding="utf-8") as file:
        return int(json.load(file)["seed"])


def _simulate(call: Call, make_env: MakeEnv, argument: str, *asked: str, **inputs: Any) -> _native.Answer:
    """Runs `call` with an environment in place of its `argument`. The keywords `asked` also put its question."""
    call.leave_out("an environment", "start", "reward", "cost", "column")
    question = {name: call.keywords.pop(name, None) for name in (*_OF_A_GATE, *asked)}
    ray = call.keywords.pop("ray", False)
    # On a cluster, the threads are its actors and none of this machine's.
    workers = call.keywords.pop("threads", None) if ray else call.keywords.get("threads")
    costs = CostNames(cost_keys(question["limit"], question.get("chance")), call.keywords.pop("ignore", None))
    with Simulator(make_env, costs, workers, ray) as simulator:
        question["horizon"] = simulator.horizon(question["horizon"], question["discount"])
        return call.run(simulator, simulator.task(options(**question)), **{argument: simulator.name}, **inputs)


@overload
def examples() -> dict[str, str]: ...
@overload
def examples(name: str) -> str: ...
def examples(name: str | None = None) -> dict[str, str] | str:
    """The title of each built-in problem by its name, or the problem file of `name`."""
    found = _native.examples(name)
    return {name: title for name, title, _ in found} if name is None else found[0][2]
