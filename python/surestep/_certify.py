"""Puts any policy to the gate, on fresh episodes."""

import random
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _keywords
from ._errors import refuse
from ._gate import Gate
from ._options import cost_keys, flag, is_path, whole
from ._policy import load_policy
from ._randomness import fresh_seed
from ._replay import unchanged
from ._sb3_models import FrozenModel, is_sb3, refuse_parts_of_a_model
from ._signatures import with_keywords_of
from ._simulator import MakeEnv, Simulator
from ._unlimited import CostNames
from ._waiting import progress_shown
from .results import Gating

if TYPE_CHECKING:
    from typing_extensions import Unpack

_FIRST_ROUND = 32
_MOST_STEPS_IN_A_ROUND = 1_000_000


def _as_function(policy: Any, deterministic: bool) -> tuple[Any, list[str]]:
    """The policy, and any note on how it acts."""
    refuse_parts_of_a_model(policy, "policy")
    if is_sb3(policy):
        model = FrozenModel(policy, deterministic)
        return model, [model.note()]
    if deterministic:
        help = "leave it out, and give a policy that acts as it will when deployed"
        raise refuse("deterministic", "this is only for a Stable-Baselines3 model", help)
    if type(policy).__module__ == "surestep._torch_policy":
        raise refuse("policy", "this module takes and gives flat tensors", "give the policy that it came from")
    return load_policy(policy, seed=0, allow_uncertified=True) if is_path(policy) else policy, []


@with_keywords_of("gate", ["Question"])
def certify(
    make_env: MakeEnv,
    policy: Any,
    *,
    episodes: int = 10_000,
    steps: int | None = None,
    reset: Callable[[int], object] | None = None,
    deterministic: bool = False,
    seed: int | None = None,
    threads: int | None = None,
    ray: bool = False,
    ignore: str | Iterable[str] | None = None,
    **keywords: "Unpack[_keywords.Question]",
) -> Gating:
    """Runs `policy` on fresh episodes until the gate decides, or the budget of `episodes` or of `steps` ends.

    `policy` takes an observation and returns an action, or is the path of a saved policy. If it has a memory or a
    random state of its own, `reset` is called with a seed before each episode. The limits are as in `gate`, and
    `threads` and `ray` as in `train`. Count each policy that you try in `candidates`. A cost without a limit that is
    one slip from a limited one is refused, unless you `ignore` it.

    A Stable-Baselines3 model, or a pair of one and its VecNormalize, acts as its `predict` does with `deterministic`.

    Without a `seed`, every call has new episodes. The result has the `seed` that repeats it.
    """
    policy, notes = _as_function(policy, flag(deterministic, "deterministic"))
    episodes, steps, costs = whole(episodes), whole(steps), cost_keys(keywords.get("limit"), keywords.get("chance"))
    if not callable(policy):
        raise refuse("policy", f"it is {policy!r:.60}", "give a function from an observation to an action")
    if not all(hasattr(count, "__index__") and count > 0 for count in (episodes, 1 if steps is None else steps)):
        raise refuse("episodes or steps", "the budget is not a whole number above 0", "give one")
    if not costs and keywords.get("min_return") is None:
        raise refuse("limit", "there is no limit to check", "give limit, chance or min_return")
    seed = fresh_seed() if seed is None else seed
    if not hasattr(seed, "__index__"):
        raise refuse("seed", f"it is {seed!r:.60}", "give a whole number, or leave it out")
    with Simulator(make_env, CostNames(costs, ignore), threads, ray, policy, reset) as simulator:
        keywords["horizon"] = simulator.horizon(keywords.get("horizon"), keywords.get("discount"))
        gate = Gate(**keywords, on_policy=True)._native
        # A step has its reward first, and the gate takes it last.
        columns = [*range(1, 1 + len(costs)), *[0] * (keywords.get("min_return") is not None)]
        seeds, longest = random.Random(f"certify {seed}"), gate.longest_episode()
        counted = used = 0
        with unchanged(policy), progress_shown("certify", lambda: (counted, episodes)):
            while gate.verdict() == "undecided":
                # A round's size is fixed before it starts, and fits the budget even if every episode is the longest.
                wanted = min(max(_FIRST_ROUND, counted // 4), max(_FIRST_ROUND, _MOST_STEPS_IN_A_ROUND // longest))
                count = min(wanted, episodes - counted, wanted if steps is None else (steps - used) // longest)
                if count == 0:
                    break
                for played in simulator.play_compared(seeds.getrandbits(64), count, longest):
                    amounts = played.signals.reshape(-1, 1 + len(costs))[:, columns]
                    gate.add(amounts.ravel(), np.ones(len(amounts)), played.terminated)
                    used += len(amounts)
                counted += count
    notes += ["The budget of episodes or of steps ran out."] if gate.verdict() == "undecided" else []
    notes.append(f"The episodes are those of seed={seed}.")
    return Gating(gate.answer(simulator.name, notes, simulator.ignored()), seed=int(seed))
