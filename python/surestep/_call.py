"""One call of a command: Python's objects as its inputs, and its run."""

import os
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from . import _native
from ._arrow import Kept
from ._document import Document, by_state, document, policy_columns
from ._errors import InputError, refuse
from ._name_types import NameTypes
from ._names import name_text
from ._options import Path, by_label, is_path, options
from ._policy import policy_file
from ._problem import TIME_LIMIT_NOTE, Problem
from ._simulator import Simulator, Task
from ._tables import Frame, Table, is_frame, table
from ._tuples import require_own_names
from ._waiting import Errands, waited_for

ProblemLike: TypeAlias = Path | Mapping[str, Any] | Frame
"""A path, a built-in name, a `Problem` or a dict with its keys, a frame of transitions, or a tabular environment."""

Callback: TypeAlias = Callable[[dict[str, Any]], Any]
"""Takes a row of a run's progress. It stops the run by returning False."""

_COUNTS_IN_A_ROW = ("update", "steps", "recovery")
_SECONDS_TO_CHECKPOINT = 60.0
_SECONDS_TO_STOP = 1.0


def _is_word(part: object) -> bool:
    """Whether it is text that cannot be a probability."""
    return isinstance(part, str) and not re.fullmatch(r"[\d.][\d./eE+-]*", part)


class Call:
    """Gathers the inputs of `command`, and runs it with them and with its `keywords`."""

    def __init__(self, command: str, keywords: Mapping[str, Any]) -> None:
        self.command = command
        self.keywords = {name: value for name, value in keywords.items() if value is not None}
        if not isinstance(self.keywords.get("column", {}), Mapping):
            raise refuse("column", f"it is {keywords['column']!r:.60}", "give a dict of role to header")
        self.inputs: dict[str, Any] = {}
        self.callback: Callback | None = None
        self._states: Any = None

    def problem(self, source: ProblemLike) -> Any:
        """The input that a problem stands for. Its states are then those of the start and of a policy."""
        if hasattr(source, "unwrapped"):
            cost = self.keywords.pop("cost", None)
            discount: Any = self.keywords.get("discount")
            source = Problem.from_gymnasium(source, discount=discount, cost=cost)
        cost = self.keywords.get("cost", [])
        if isinstance(cost, Mapping) or not all(isinstance(name, str) for name in np.ravel(cost)):
            raise refuse("cost", "here it names reward models of a DRN file", "put the costs in the problem itself")
        problem = self._source(source)
        start = self.keywords.get("start")
        if isinstance(start, tuple) and name_text(start) in self.name_types(source, problem).by_role["state"]:
            self.keywords["start"] = {start: 1}
        if "start" in self.keywords:
            self.read_start()
        return problem

    def _source(self, source: ProblemLike) -> Any:
        if is_path(source):
            name = str(os.fspath(source))
            if re.fullmatch(r"[\w/:-]+-v\d+", name) and not os.path.exists(name):
                help = f"give lambda: gymnasium.make({name!r}), with a cost"
                raise refuse(name, "this looks like a Gymnasium id", help)
            return name
        if callable(source):
            raise refuse("problem", "a function is no finite problem", "give a Problem, or use train or certify")
        next_state = self.keywords.get("column", {}).get("next_state", "next_state")
        if isinstance(source, Mapping) and next_state not in source:
            self._states = source.get("states")
            return self._document(source)
        transitions = table(source, "transitions")
        require_own_names(transitions, None, self.keywords.get("column", {}))
        return transitions

    def _document(self, source: Mapping[str, Any]) -> Document:
        problem = document(source)
        has_horizon = "horizon" in self.keywords or "horizon" in problem.keys
        if has_horizon and str(problem.keys.get("note")).startswith(TIME_LIMIT_NOTE):
            del problem.keys["note"]
        transitions, column = problem.keys.get("transitions"), problem.keys.get("column")
        column = {**(column if isinstance(column, dict) else {}), **self.keywords.get("column", {})}
        require_own_names(source["transitions"] if isinstance(transitions, list) else transitions, self._states, column)
        return problem

    def name_types(self, source: ProblemLike, problem: Any) -> NameTypes:
        """The types of the names in `source`, of which `problem` is the input."""
        types, column = NameTypes(), self.keywords.get("column", {})
        if isinstance(problem, Table | Kept):
            types.add_table(problem, column)
        elif isinstance(problem, Document):
            transitions = problem.keys.get("transitions")
            if isinstance(transitions, Table | Kept):
                types.add_table(transitions, {**problem.keys.get("column", {}), **column})
            elif isinstance(transitions, list) and isinstance(source, Mapping):
                types.add_rows(source["transitions"])
            if isinstance(problem.keys.get("states"), list):
                types.add_listed("state", self._states)
        return types

    def read_start(self) -> None:
        """Takes a start that is a dict, an array or a frame as an input."""
        start = by_label(self.keywords["start"])
        if isinstance(start, tuple) and all(isinstance(part, int | np.integer) for part in start):
            raise refuse("start", "a tuple could be one state or probabilities", "give a dict of state to probability")
        if isinstance(start, tuple) and any(isinstance(part, tuple) or _is_word(part) for part in start):
            start = {start: 1}
        if isinstance(start, Mapping):
            start = {"state": list(start), "probability": list(start.values())}
        elif not is_frame(start) and np.ndim(start) > 0:
            start = by_state(start, self._states, "start")
        elif not is_frame(start):
            self.keywords["start"] = int(start) if isinstance(start, bool | np.bool_) else start
            return
        del self.keywords["start"]
        self.inputs["start"] = table(start, "start")

    def policy(self, source: Any) -> Any:
        """The input that a policy stands for."""
        if is_path(source):
            return os.fspath(policy_file(source) if os.path.isfile(os.path.join(source, "result.json")) else source)
        if hasattr(source, "_network"):
            raise refuse("policy", "a network is read from its file", "give the folder of its run, or use certify")
        return table(policy_columns(source, self._states, "policy"), "policy")

    def leave_out(self, subject: str, *names: str) -> None:
        """Refuses the keywords with these `names`, which do not apply to `subject`."""
        for name in names:
            if self.keywords.pop(name, False) is not False:
                raise refuse(name, f"this does not apply to {subject}", "leave it out")

    def run(
        self, simulator: Simulator | None = None, simulated: Task | None = None, /, **inputs: Any
    ) -> _native.Answer:
        """Runs the command on `inputs`, without the interpreter's lock."""
        watch = _native.Watch()
        given = options(**self.keywords) | self.inputs | inputs

        def stop() -> None:
            watch.stop()
            if simulator:
                simulator.close()

        def report(seed: int, entries: list[tuple[str, float]]) -> None:
            row = {name: int(value) if name in _COUNTS_IN_A_ROW else value for name, value in entries}
            answer = self.callback({"seed": seed, **row}) if self.callback is not None else None
            if isinstance(answer, bool | np.bool_) and not answer:
                watch.stop()

        def report_on_this_thread(seed: int, entries: list[tuple[str, float]]) -> None:
            errands.send(lambda: report(seed, entries))

        errands, on_progress = Errands(), None if self.callback is None else report_on_this_thread
        try:
            answers, remarks = waited_for(
                self.command,
                lambda: _native.run(self.command, given, watch, simulated, on_progress),
                watch.progress,
                stop,
                _SECONDS_TO_CHECKPOINT if self.command == "train" else _SECONDS_TO_STOP,
                errands,
            )
        except InputError as error:
            failure = (simulator and simulator.failure) or error
        else:
            for remark in remarks:
                warnings.warn(remark, stacklevel=4)
            return answers[0]
        raise failure
