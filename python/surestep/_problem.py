"""Finite problems from Python's own data."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import by_number, is_sparse, plain
from ._errors import refuse
from ._options import Number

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
        cls, transitions: Any, rewards: Any, *, discount: Number, cost: Any = None, **keys: Any
    ) -> "Problem":
        """A problem in pymdptoolbox's layout, with states and actions numbered from 0.

        `transitions` has the shape (A, S, S), or is a list of a dense or sparse (S, S) matrix for each action.
        `rewards` and `cost` have the shape (S, A) or (S,), or are laid out as the transitions are. `cost` may be a dict
        of several. A state that only stays where it is, with no reward or cost, ends the episode, unless that would
        change a `prediction` or a `proposal`. Other `keys`, such as `start`, are those of a problem file.
        """
        matrices = _matrices(transitions, "transitions")
        size, entries = matrices[0].shape[0], [_entries(matrix) for matrix in matrices]
        state, next_state, probability = (np.concatenate(parts) for parts in zip(*entries, strict=True))
        action = np.repeat(np.arange(len(matrices)), [len(rows) for rows, _, _ in entries])
        signals = {"reward": rewards, **_by_cost_name(cost)}
        amounts = {name: _amounts(array, name, size, entries) for name, array in signals.items()}
        columns = {"state": state, "action": action, "next_state": next_state, "probability": probability, **amounts}
        return cls({"discount": discount, "states": range(size), "transitions": columns, "idle_states": "auto"}, **keys)

    @classmethod
    def from_gymnasium(
        cls, env: Any, *, discount: Number, cost: CostFunction | Mapping[str, CostFunction] | None = None, **keys: Any
    ) -> "Problem":
        """The problem of an environment with a transition table `P`, as FrozenLake, CliffWalking and Taxi have.

        `cost(state, action, next_state, reward, terminated)` gives the cost of an outcome. It may take only some of
        these by name, or the first few. A dict of such functions gives several costs. The start is the environment's
        own, and its time limit plays no part. Other `keys` are those of a problem file.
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
        return cls(content, **keys)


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


def _at(matrix: Any, rows: NDArray[Any], columns: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(matrix[rows, columns]).ravel()


def _entries(matrix: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Rows, columns and values. An empty row keeps a 0, so that it is reported as not adding up to 1."""
    rows, columns = matrix.nonzero()
    empty = np.flatnonzero(np.bincount(rows, minlength=matrix.shape[0]) == 0)
    rows, columns = np.concatenate([rows, empty]), np.concatenate([columns, empty])
    return rows, columns, _at(matrix, rows, columns)


def _amounts(array: Any, name: str, size: int, entries: list[Any]) -> NDArray[Any]:
    """The reward or cost of each entry."""
    array = by_number(array, name)
    array = array if isinstance(array, list | tuple) else plain(array, name)
    first = next(iter(array), 0) if isinstance(array, list | tuple) or array.ndim else 0
    if np.ndim(first) == 2:
        matrices = _matrices(array, name)
        shape = (len(matrices), *matrices[0].shape)
        if shape == (len(entries), size, size):
            return np.concatenate([_at(matrix, *entry[:2]) for matrix, entry in zip(matrices, entries, strict=True)])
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
        count > len(_OUTCOME) or any(n in _OUTCOME and _OUTCOME[at] != n for at, n in enumerate(names))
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
