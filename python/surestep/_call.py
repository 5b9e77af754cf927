"""One call of a command: its inputs in memory, its run, and its messages."""

import os
import re
import warnings
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from . import _native
from ._document import Document, by_state, policy_columns
from ._native import InputError
from ._options import Path, arguments, by_label, is_path, refuse
from ._policy import policy_file
from ._problem import Problem
from ._simulator import Simulator, Task
from ._tables import Frame, Inputs, is_frame
from ._waiting import waited_for

ProblemLike: TypeAlias = Path | Mapping[str, Any] | Frame
"""A path, a built-in name, a `Problem` or a dict with its keys, a frame of transitions, or a tabular environment."""

_SECONDS_TO_CHECKPOINT = 60.0
_SECONDS_TO_STOP = 1.0


class Call:
    """Gathers the arguments of `command`, and runs it."""

    def __init__(self, command: str, report: Path | None) -> None:
        self.command, self.inputs = command, Inputs()
        self._options = arguments(report=report)
        self._document: Document | None = None

    def add(self, **keywords: Any) -> None:
        self._options += arguments(**keywords)

    def problem(self, source: ProblemLike, *, discount: Any, limit: Any, start: Any, reward: Any, cost: Any) -> str:
        """Returns the name of the problem, and adds the options that override it."""
        if hasattr(source, "unwrapped"):
            source, cost = Problem.from_gymnasium(source, discount=discount, cost=cost), None
        if is_path(source):
            name = str(os.fspath(source))
            if re.fullmatch(r"[\w/:-]+-v\d+", name) and not os.path.exists(name):
                raise refuse(
                    name, "this looks like a Gymnasium id", f"give lambda: gymnasium.make({name!r}), with a cost"
                )
        elif isinstance(source, Mapping) and "next_state" not in source:
            self._document = Document(source, self.inputs)
            name = self.inputs.hold("problem", self._document.text())
        elif callable(source):
            raise refuse(self.command, "a function is no finite problem", "give a Problem, or use train or certify")
        else:
            name = self.inputs.table("transitions", source)
        if isinstance(start, tuple) and all(isinstance(part, int | np.integer) for part in start):
            raise refuse("start", "a tuple could be one state or probabilities", "give a dict of state to probability")
        if isinstance(cost, Mapping) or not (cost is None or all(isinstance(name, str) for name in np.ravel(cost))):
            raise refuse("cost", "here it names reward models of a DRN file", "put the costs in the problem itself")
        if isinstance(start := by_label(start), Mapping):
            start = self.inputs.table("start", {"state": list(start), "probability": list(start.values())})
        elif is_frame(start) or np.ndim(start) > 0:
            start = self.inputs.table("start", start if is_frame(start) else by_state(start, self._states(), "start"))
        self.add(discount=discount, limit=limit, start=start, reward=reward)
        for model in [cost] if isinstance(cost, str) else cost or []:
            self.add(cost=model)
        return name

    def _states(self) -> Any:
        return self._document and self._document.content.get("states")

    def policy(self, source: Any) -> str | None:
        """Returns the name or the path of a policy."""
        if source is None:
            return None
        if is_path(source):
            return os.fspath(policy_file(source) if os.path.isfile(os.path.join(source, "result.json")) else source)
        if hasattr(source, "_network"):
            raise refuse("policy", "a network is read from its file", "give the folder of its run, or use certify")
        return self.inputs.table("policy", policy_columns(source, self._states(), "policy"))

    def run(self, *sources: str, simulator: Simulator | None = None, task: Task | None = None) -> _native.Answer:
        """Runs the command on `sources`, without the interpreter's lock."""
        watch, words = _native.Watch(), [self.command, *self._options, "--", *sources]

        def stop() -> None:
            watch.stop()
            if simulator:
                simulator.close()

        try:
            answers, remarks = waited_for(
                self.command,
                lambda: _native.run(words, self.inputs, watch, task),
                watch.progress,
                stop,
                _SECONDS_TO_CHECKPOINT if self.command == "train" else _SECONDS_TO_STOP,
            )
        except InputError as error:
            failure = (simulator and simulator.failure) or InputError(self._with_keys(str(error)))
        else:
            for remark in remarks:
                warnings.warn(remark, stacklevel=3)
            return answers[0]
        raise failure

    def _with_keys(self, message: str) -> str:
        """A dict has no lines, so its keys say where a fault is."""
        document = self._document
        return re.sub(r"<problem>:(\d+)", lambda found: document.place(int(found[1])), message) if document else message
