"""The gate as a class, for use inside a training loop."""

import copy
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _keywords, _native
from ._arrays import doubles, plain, require_same_order
from ._costs import number, require_one_value
from ._errors import InputError, refuse
from ._options import cost_keys, flag, gated_costs, options
from ._signatures import with_keywords_of
from ._unlimited import CostNames
from .results import Decision, Gating

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _numbers(column: Any) -> NDArray[np.float64]:
    try:
        return doubles(np.atleast_1d(plain(column, "episode")))
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise refuse("episode", f"{column!r:.60} are not numbers", "give one number for each step") from error


class Gate:
    """Takes episodes as they come, and tells whether the policy keeps its limits. The keywords are those of `gate`.

    Look as often as you like: the chance that any look gives a wrong verdict is at most 1 − `confidence`. All episodes
    must be about one fixed candidate, which they did not help to choose. After a step outside a declared range,
    there is no verdict, and a look raises `InputError`.

    In a dict of costs, one without a limit that is one slip from a limited one is refused, unless you `ignore` it.
    In a pickle or a deep copy, a running episode goes on if it is copied with the gate, and else counts as cut off.
    """

    @with_keywords_of("gate", ["Question", "Logger"])
    def __init__(
        self, *, ignore: str | Iterable[str] | None = None, **keywords: "Unpack[_keywords.StreamingGate]"
    ) -> None:
        """Puts the question."""
        self._native = _native.Gate(options(**keywords))
        self._costs = gated_costs(keywords) if self._native.has_test() else cost_keys(keywords.get("max_cost"))
        self._names = CostNames(self._costs, ignore)
        self._ignored: dict[str, None] = {}
        self._reward_count = self._native.width() - len(self._costs)
        self._on_policy = bool(keywords.get("on_policy"))

    def begin(self) -> "Episode":
        """Call it as an episode starts, so that those that run side by side count in that order."""
        return Episode(self)

    def add_episode(
        self,
        costs: ArrayLike | Mapping[str, ArrayLike],
        *,
        terminated: ArrayLike = False,
        rewards: ArrayLike | None = None,
        behavior_probabilities: ArrayLike | None = None,
        target_probabilities: ArrayLike | None = None,
    ) -> None:
        """Adds an episode, an entry for each step. Unless it `terminated` or reached the horizon, it is cut off.

        Add episodes in the order in which they started. If they run side by side, use `begin`. One that is refused
        counts as cut off at its start, or going on would leave it out.
        """
        try:
            amounts, ratios, ended = self._steps(
                costs, terminated, rewards, behavior_probabilities, target_probabilities
            )
        except InputError:
            self.begin().end()
            raise
        self._native.add(amounts, ratios, ended)

    def _steps(
        self, costs: Any, terminated: Any, rewards: Any, behavior_probabilities: Any, target_probabilities: Any
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], bool]:
        """An episode's amounts step by step, its ratios, and whether it terminated."""
        if isinstance(costs, list | tuple) and costs and all(isinstance(step, Mapping) for step in costs):
            costs = {key: [step.get(key) for step in costs] for key in dict.fromkeys(k for s in costs for k in s)}
        given: dict[str, Any] = dict(costs) if isinstance(costs, Mapping) else {"costs": costs}
        given |= {"rewards": rewards, "behavior": behavior_probabilities, "target": target_probabilities}
        require_same_order(given, "episode")
        columns = [*self._amounts(costs, rewards), self._ratio(behavior_probabilities, target_probabilities)]
        *amounts, ratios = (_numbers(column) for column in columns)
        ratios = np.ones(amounts[0].shape) if target_probabilities is None else ratios
        if ratios.ndim != 1 or any(column.shape != ratios.shape for column in amounts):
            found = [column.shape for column in (*amounts, ratios)]
            raise refuse("episode", f"its arrays have the shapes {found}", "give each one entry for each step")
        *earlier, ended = (
            (flag(it, "terminated") for it in np.atleast_1d(terminated)) if np.size(terminated) else [False]
        )
        if any(earlier) or len(earlier) not in (0, len(ratios) - 1):
            raise refuse("terminated", "its flags do not fit one episode", "give one flag, or one for each step")
        return np.stack(amounts, 1).ravel(), np.ascontiguousarray(ratios), ended

    @property
    def episodes(self) -> int:
        """The episodes that count so far: all before the first that is still running."""
        return self._native.episodes()

    @property
    def verdict(self) -> Decision:
        """The verdict so far: "accept", "reject" or "undecided", which it always is for bounds alone."""
        return cast(Decision, self._native.verdict())

    def result(self) -> Gating:
        """The verdict with its bounds. This takes about a hundred times as long as the verdict alone."""
        return Gating(self._native.answer("gate", [], list(self._ignored)))

    def __copy__(self) -> "Gate":
        """A copy that shared its episodes with the original would be the same gate."""
        return copy.deepcopy(self)

    def __bool__(self) -> bool:
        raise TypeError("a gate is neither true nor false: compare its verdict")

    def __repr__(self) -> str:
        return f"<Gate on {', '.join(self._costs) or 'the return'}>"

    def _amounts(self, costs: Any, reward: Any) -> list[Any]:
        if not isinstance(costs, Mapping) and len(set(self._costs)) <= 1:
            costs = dict.fromkeys(self._costs, costs)
        if not isinstance(costs, Mapping) or any(key not in costs for key in self._costs):
            raise refuse("costs", "a limited cost is missing", f"give a dict with the keys {self._costs}")
        if len(costs) > len(set(self._costs)):
            for key in self._costs:
                require_one_value(key, costs[key], costs)
            self._ignored |= dict.fromkeys(self._names.unlimited_in_dict(costs))
        if self._reward_count and reward is None:
            raise refuse(
                "reward", "the question is about the return, and it is missing", "give the reward of each step"
            )
        return [costs[key] for key in self._costs] + [reward] * self._reward_count

    def _ratio(self, behavior: Any, target: Any) -> Any:
        if behavior is None and target is None and self._on_policy:
            return 1.0
        if behavior is None or target is None or np.shape(behavior) != np.shape(target):
            help = "give both for each step, or make the gate with on_policy=True if the candidate made the episodes"
            raise refuse("probabilities", "those of the behavior and of the target are not both there", help)
        behavior, target = (plain(it, "probabilities").astype(np.float64) for it in (behavior, target))
        if not ((behavior > 0) & (target >= 0) & np.isfinite(behavior + target)).all():
            help = "give the behavior one above 0 and the target one of 0 or more, and no logarithms"
            raise refuse("probabilities", f"they are {behavior} and {target}", help)
        return target / behavior


class Episode:
    """An episode in progress. One that is dropped counts as cut off."""

    def __init__(self, gate: Gate) -> None:
        self._gate, self._number = gate, gate._native.begin()

    def __getstate__(self) -> dict[str, Any]:
        # If the gate's own attributes lead here, the copy of the gate has none of them yet when this is restored.
        return {"gate": self._gate, "native": self._gate._native, "number": self._number}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._gate, self._number = state["gate"], state["number"]
        state["native"].adopt(self._number)

    def step(
        self,
        cost: float | Mapping[str, float],
        *,
        terminated: bool = False,
        truncated: bool = False,
        reward: float | None = None,
        behavior_probability: float | None = None,
        target_probability: float | None = None,
    ) -> bool:
        """Adds a step, with Gymnasium's two flags. Returns whether the episode has ended, as at the horizon."""
        gate, has_ended = self._gate, True
        try:
            amounts = [number(amount, "cost or reward") for amount in gate._amounts(cost, reward)]
            ratio = float(gate._ratio(behavior_probability, target_probability))
            is_complete = gate._native.step(self._number, amounts, ratio, flag(terminated, "terminated"))
            has_ended = flag(truncated, "truncated") or is_complete
        finally:
            # A step that is refused cuts the episode off, or going on would leave that step out.
            if has_ended:
                self.end()
        return has_ended

    def end(self) -> None:
        """Cuts the episode off, so that its unseen steps count as worst case."""
        self._gate._native.end(self._number)

    __del__ = end
