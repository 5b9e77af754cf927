"""Finite problems from Python's own data."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import by_number, is_sparse, plain
from ._errors import refuse
from ._layouts import Layout, at, available, columns_by_pair, columns_by_state, entries, is_by_state
from ._options import Number, flag

CostFunction: TypeAlias = Callable[..., Any]

_HARMLESS_WRAPPERS = (
    "TimeLimit",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "HumanRendering",
)
TIME_LIMIT_NOTE = "The environment's time limit was left out"
_OUTCOME = ("state", "action", "next_state", "reward", "terminated")


class Problem(Mapping[str, Any]):
    """A finite problem, with the keys of a problem file. A plain dict with those keys serves as well.

    Where the file takes a table, so does this: a frame, a dict of columns, or an array with a row for each state.
    It is checked by the command that it is given to. `problem | {"limits": ...}` adds or replaces keys.
    """

    def __init__(self, content: Mapping[str, Any] | None = None, /, **keys: Any) -> None:
        self._content = {**(content or {}), **keys}

    def __getitem__(self, key: str) -> Any:
        return self._content[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._content)

    def __len__(self) -> int:
        return len(self._content)

    def __or__(self, keys: Mapping[str, Any]) -> "Problem":
        return Problem({**self, **keys})

    def __repr__(self) -> str:
        return f"<Problem with {', '.join(self)}>"

    @classmethod
    def from_arrays(
        cls,
        transitions: Any,
        rewards: Any,
        *,
        discount: Number,
        cost: Any = None,
        layout: Layout | None = None,
        **keys: Any,
    ) -> "Problem":
        """A problem from arrays, with states and actions numbered from 0.

        `transitions` has the shape (A, S, S) or (S, A, S), or is a list of a dense or sparse (S, S) matrix for each
        action. Where A = S, `layout` says whether one array is "by_action" or "by_state". `rewards` and `cost` have the
        shape (S, A) or (S,), or are laid out as the transitions are. In (S, A), a reward of -inf marks an action that
        is not available. `cost` may be a dict of several. A state that only stays where it is, with no reward or cost,
        ends the episode, unless that would change a `prediction` or a `proposal`. Other `keys`, such as `start`, are
        those of a problem file.
        """
        signals = {"reward": rewards, **_by_cost_name(cost)}
        read = columns_by_state if is_by_state(transitions, signals, layout) else _columns_by_action
        return cls(_numbered(*read(transitions, signals), discount), **keys)

    @classmethod
    def from_quantecon(
        cls,
        R: Any,
        Q: Any = None,
        beta: Number | None = None,
        s_indices: Any = None,
        a_indices: Any = None,
        *,
        cost: Any = None,
        **keys: Any,
    ) -> "Problem":
        """A problem from a `DiscreteDP` of QuantEcon, or from the arguments that make one.

        `R` and `Q` have the shapes (S, A) and (S, A, S). With `s_indices` and `a_indices` they have a row for each
        pair, and `Q` may be sparse. `cost` is laid out as `R` is, and the rest is as in `from_arrays`.
        """
        if Q is None and hasattr(R, "Q"):
            R, Q, beta, s_indices, a_indices = R.R, R.Q, R.beta if beta is None else beta, R.s_indices, R.a_indices
        signals = {"reward": R, **_by_cost_name(cost)}
        if s_indices is None and a_indices is None:
            return cls(_numbered(*columns_by_state(Q, signals), beta), **keys)
        return cls(_numbered(*columns_by_pair(Q, signals, s_indices, a_indices), beta), **keys)

    @classmethod
    def from_gymnasium(
        cls,
        env: Any,
        *,
        discount: Number | None = None,
        cost: CostFunction | Mapping[str, CostFunction] | None = None,
        time_limit: bool = False,
        **keys: Any,
    ) -> "Problem":
        """The problem of an environment with a transition table `P`, as FrozenLake, CliffWalking and Taxi have.

        `cost(state, action, next_state, reward, terminated)` gives the cost of an outcome. It may take only some of
        these by name, or the first few. A dict of such functions gives several costs. The start is the environment's
        own. With `time_limit`, its `max_episode_steps` is the problem's `horizon`. Without, results say that it was
        left out. Other `keys` are those of a problem file.
        """
        _require_plain_table(env)
        costs = {name: _on_outcome(function) for name, function in _by_cost_name(cost).items()}
        rows = []
        for state, actions in env.unwrapped.P.items():
            for action, outcomes in actions.items():
                for probability, next_state, reward, terminated in outcomes:
                    outcome = dict(zip(_OUTCOME, (state, action, next_state, reward, bool(terminated)), strict=True))
                    amounts = {name: function(outcome) for name, function in costs.items()}
                    rows.append({**outcome, **amounts, "probability": _simplest(probability)})
        start = getattr(env.unwrapped, "initial_state_distrib", None)
        left = {row["next_state"] for row in rows if not row["terminated"]} | set(
            np.flatnonzero([] if start is None else start)
        )
        for name in costs:
            if (
                start is not None
                and (charged := {row["state"] for row in rows if row[name]})
                and charged.isdisjoint(left)
            ):
                cause = "it is only on steps out of states in which episodes have ended, so it would never count"
                raise refuse(name, cause, "put it on next_state, the state that a step enters")
        content = {
            "name": getattr(env.spec, "id", None),
            "discount": discount,
            "states": list(env.unwrapped.P),
            "transitions": {column: [row[column] for row in rows] for column in rows[0]},
            "start": None
            if start is None
            else {state: _simplest(chance) for state, chance in enumerate(start) if chance},
        }
        return cls(content | _time_keys(env, flag(time_limit, "time_limit"), keys), **keys)


def _time_keys(env: Any, is_kept: bool, keys: Mapping[str, Any]) -> dict[str, Any]:
    """The environment's time limit as the horizon, or else a note that it was left out."""
    limits = []
    while env is not env.unwrapped:
        if type(env).__name__ == "TimeLimit":
            limits.append(env._max_episode_steps)
        env = env.env
    if not is_kept:
        help = "Problem.from_gymnasium keeps it with time_limit=True"
        return {"note": f"{TIME_LIMIT_NOTE}, so episodes go on past step {min(limits)}. {help}."} if limits else {}
    if not limits:
        raise refuse("time_limit", "the environment has none", "leave this out, and give a horizon if you want one")
    if keys.get("horizon") is not None:
        raise refuse("time_limit", "a horizon is given too", "keep one of them")
    return {"horizon": min(limits)}


def _numbered(size: int, columns: dict[str, Any], discount: Number | None) -> dict[str, Any]:
    return {"discount": discount, "states": range(size), "transitions": columns, "idle_states": "auto"}


def _columns_by_action(transitions: Any, signals: Mapping[str, Any]) -> tuple[int, dict[str, Any]]:
    """The number of states and the table of transitions, from a matrix for each action."""
    matrices = _matrices(transitions, "transitions")
    size, found = matrices[0].shape[0], [entries(matrix) for matrix in matrices]
    state, next_state, probability = (np.concatenate(parts) for parts in zip(*found, strict=True))
    action = np.repeat(np.arange(len(matrices)), [len(rows) for rows, _, _ in found])
    amounts = {name: _amounts(array, name, size, found) for name, array in signals.items()}
    columns = {"state": state, "action": action, "next_state": next_state, "probability": probability, **amounts}
    return size, columns if _is_by_outcome(signals["reward"]) else available(columns, size)


def _is_by_outcome(array: Any) -> bool:
    """Whether it has a matrix for each action."""
    is_listed = isinstance(array, list | tuple) or (isinstance(array, np.ndarray) and array.ndim in (1, 3))
    return np.ndim(next(iter(array), 0)) == 2 if is_listed else np.ndim(array) == 3


def _by_cost_name(cost: Any) -> dict[str, Any]:
    named = cost if isinstance(cost, Mapping) else {} if cost is None else {"cost": cost}
    columns = {name if str(name).partition("_")[0] == "cost" else f"cost_{name}": it for name, it in named.items()}
    if len(columns) < len(named):
        raise refuse("cost", f"two of the names {list(named)} stand for one cost", "give each its own name")
    return columns


def _matrices(array: Any, name: str) -> list[Any]:
    """A square matrix for each action."""
    is_stack = isinstance(array, list | tuple) or np.ndim(array) in (1, 3)
    items = [by_number(item, name, is_square=True) for item in array] if is_stack else []
    matrices = [item.tocsr() if is_sparse(item) else plain(item, name) for item in items]
    shapes = {matrix.shape for matrix in matrices}
    if len(shapes) != 1 or any(len(shape) != 2 or shape[0] != shape[1] for shape in shapes):
        found = sorted(shapes) or np.shape(array)
        raise refuse(name, f"the matrices have the shapes {found}", "give an (S, S) matrix for each action")
    return matrices


def _amounts(array: Any, name: str, size: int, entries: list[Any]) -> NDArray[Any]:
    """The reward or cost of each entry."""
    array = by_number(array, name)
    array = array if isinstance(array, list | tuple) else plain(array, name)
    if _is_by_outcome(array):
        matrices = _matrices(array, name)
        shape = (len(matrices), *matrices[0].shape)
        if shape == (len(entries), size, size):
            return np.concatenate([at(matrix, *entry[:2]) for matrix, entry in zip(matrices, entries, strict=True)])
    elif (shape := np.shape(array)) in ((size,), (size, len(entries))):
        by_action = np.broadcast_to(np.reshape(array, (size, -1)), (size, len(entries)))
        return np.concatenate([by_action[rows, action] for action, (rows, _, _) in enumerate(entries)])
    wanted = f"({size}, {len(entries)}), ({size},) or ({len(entries)}, {size}, {size})"
    raise refuse(name, f"the array has the shape {shape}", f"give it the shape {wanted}")


def _require_plain_table(env: Any) -> None:
    place = str(getattr(getattr(env, "spec", None), "id", type(env).__name__))
    if not isinstance(getattr(getattr(env, "unwrapped", None), "P", None), Mapping):
        raise refuse(place, "this has no transition table P", "give an environment with one, or use train or certify")
    if getattr(env.unwrapped, "fickle_passenger", False):
        raise refuse(place, "the table leaves the fickle passenger out", "turn that off, or use train or certify")
    while env is not env.unwrapped:
        if type(env).__name__ not in _HARMLESS_WRAPPERS:
            cause = f"the wrapper {type(env).__name__} may change what the table says"
            raise refuse(place, cause, "give env.unwrapped for the table as it is")
        env = env.env


def _on_outcome(function: CostFunction) -> Callable[[dict[str, Any]], Any]:
    """Calls `function` with the parts of an outcome that it takes."""
    parameters = inspect.signature(function).parameters.values()
    names = [it.name for it in parameters if it.default is it.empty or it.name in _OUTCOME]
    by_name = set(names) <= set(_OUTCOME)
    count = len(_OUTCOME) if any(it.kind is it.VAR_POSITIONAL for it in parameters) else len(names)
    if not by_name and (
        count > len(_OUTCOME) or any(n in _OUTCOME and _OUTCOME[place] != n for place, n in enumerate(names))
    ):
        raise refuse("cost", f"the function takes {', '.join(names)}", f"let it take some of {', '.join(_OUTCOME)}")

    def cost(outcome: dict[str, Any]) -> Any:
        amount = (
            function(**{name: outcome[name] for name in names}) if by_name else function(*[*outcome.values()][:count])
        )
        return int(amount) if isinstance(amount, bool | np.bool_) else amount

    return cost


def _simplest(probability: float) -> Fraction | float:
    """A table computes 1/3 as 0.33333333333333337. That is taken back to the short fraction, if there is one."""
    short = Fraction(float(probability)).limit_denominator(10_000)
    return short if abs(short - probability) <= 1e-15 * probability else probability
