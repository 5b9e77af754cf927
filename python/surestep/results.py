"""What the commands return. The attributes are the keys of `--json`, which the manual explains."""

import html
import json
import textwrap
from collections.abc import Sequence
from functools import cached_property
from typing import Any, overload

from . import _native, _records
from ._plan import PlanPolicy
from ._policy import NetworkPolicy, TablePolicy
from ._records import *  # noqa: F403
from ._records import Setting as Setting
from ._values import Named as Named
from ._values import Record as Record


class _Copy:
    """An answer after pickling. The model behind it is gone, so its page is its words alone."""

    # For an answer that was pickled without one.
    _plan: Any = None

    def __init__(self, answer: "_native.Answer | _Copy") -> None:
        self._plan = answer.plan()
        self._parts: tuple[Any, ...] = answer.json(), answer.text(), answer.certificate(), answer.policy()

    def json(self) -> str:
        return str(self._parts[0])

    def text(self) -> str:
        return str(self._parts[1])

    def certificate(self) -> Any:
        return self._parts[2]

    def policy(self) -> Any:
        return self._parts[3]

    def plan(self) -> Any:
        return self._plan

    def page(self, is_whole: bool) -> str:
        return f'<meta charset="utf-8"><pre>{html.escape(self.text())}</pre>'


class _Shown:
    """Prints as the program does, and shows its page in a notebook."""

    _answer: _native.Answer | _Copy

    def __repr__(self) -> str:
        return self._answer.text().rstrip()

    def _repr_html_(self) -> str:
        return self._answer.page(False)

    def to_html(self) -> str:
        """The page that `report` writes."""
        return self._answer.page(True)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_answer": _Copy(self._answer)}


class Result(_Shown, Record):
    """The answer of one command."""

    seed: int | None
    """What repeats the episodes of an environment."""

    def __init__(self, answer: _native.Answer, **more: Any) -> None:
        super().__init__(json.loads(answer.json()) | {key: it for key, it in more.items() if it is not None})
        self._answer = answer

    def __repr__(self) -> str:
        text, seed = super().__repr__(), self.get("seed")
        return text if seed is None or f"seed={seed}" in text else f"{text}\n  The episodes are those of seed={seed}."

    def __bool__(self) -> bool:
        """Refused, because `if gate(...)` would take a rejection for a yes."""
        raise TypeError("a result is neither true nor false: compare its verdict")

    @property
    def notes(self) -> list[str] | None:
        """What else is worth knowing, for the commands that have notes."""
        return self.get("notes")

    @cached_property
    def certificate(self) -> dict[str, Any] | None:
        """The proof, which `verify` checks and `json.dump` saves, if anything was proved."""
        text = self._answer.certificate()
        return None if text is None else dict(json.loads(text))


class Analysis(_records.AnalysisRecord, Result):
    """The answer of `analyze`."""


class Verification(_records.VerificationRecord, Result):
    """The answer of `verify`."""


class Evaluation(_records.EvaluationRecord, Result):
    """The answer of `evaluate`."""


class Solution(_records.SolutionRecord, Result):
    """The answer of `solve`."""

    @cached_property
    def policy(self) -> TablePolicy | PlanPolicy | None:
        """The policy, if one keeps the limits. It is a `PlanPolicy` if it depends on more than the state."""
        if columns := self._answer.plan():
            return PlanPolicy(columns, types=vars(self).get("_name_types"))
        rows = self._answer.policy()
        return None if rows is None else TablePolicy(rows, types=vars(self).get("_name_types"))


class Gating(_records.GatingRecord, Result):
    """The answer of `gate`, `certify` and `Gate.result`."""


class Improvement(_records.ImprovementRecord, Result):
    """The answer of `improve`."""

    @cached_property
    def policy(self) -> TablePolicy | None:
        """The policy, if it was released."""
        rows = self._answer.policy()
        return None if rows is None else TablePolicy(rows, types=vars(self).get("_name_types"))


class Diagnosis(_records.DiagnosisRecord, Result):
    """The answer of `diagnose`."""


class Monitoring(_records.MonitoringRecord, Result):
    """The answer of `Monitor.result`."""

    def __repr__(self) -> str:
        advice = self.advice if self.verdict == "diverging" else []
        return "\n".join([super().__repr__(), *(textwrap.indent(textwrap.fill(it, 98), "  ") for it in advice)])


class Sweep(_Shown, Sequence[Setting]):
    """The answer of `learn`: a `Setting` for each line of its JSON."""

    def __init__(self, answer: _native.Answer) -> None:
        self._answer, self._settings = answer, [Setting(line) for line in json.loads(answer.json())]

    @overload
    def __getitem__(self, index: int) -> Setting: ...
    @overload
    def __getitem__(self, index: slice) -> list[Setting]: ...
    def __getitem__(self, index: int | slice) -> Setting | list[Setting]:
        return self._settings[index]

    def __len__(self) -> int:
        return len(self._settings)

    def to_dict(self) -> dict[str, list[Any]]:
        """A column for each key, as the constructors of frames take it."""
        keys = dict.fromkeys(key for setting in self for key in setting)
        return {key: [setting.get(key) for setting in self] for key in keys}


class Training(_records.TrainingRecord, Result):
    """The answer of `train`."""

    policy: NetworkPolicy | TablePolicy | None
    """The released policy."""
