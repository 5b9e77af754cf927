"""What the commands return. The attributes are the keys of `--json`, which the manual explains."""

import html
import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, overload

from . import _native
from ._policy import NetworkPolicy, TablePolicy
from ._values import Named, Record

Evidence = Literal["proved", "bounded", "numerical", "statistical"]
Convergence = Literal["converges", "diverges", "undecided"]
Feasibility = Literal["feasible", "infeasible", "undecided"]
Decision = Literal["accept", "reject", "undecided"]


class _Copy:
    """An answer after pickling. The model behind it is gone, so its page is its words alone."""

    def __init__(self, answer: "_native.Answer | _Copy") -> None:
        self._parts: tuple[Any, ...] = answer.json(), answer.text(), answer.certificate(), answer.policy()

    def json(self) -> str:
        return str(self._parts[0])

    def text(self) -> str:
        return str(self._parts[1])

    def certificate(self) -> Any:
        return self._parts[2]

    def policy(self) -> Any:
        return self._parts[3]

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

    notes: list[str] | None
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

    @cached_property
    def certificate(self) -> dict[str, Any] | None:
        """The proof, which `verify` checks and `json.dump` saves, if anything was proved."""
        text = self._answer.certificate()
        return None if text is None else dict(json.loads(text))


class Fix(Record):
    """A change after which the update converges."""

    verdict: Convergence
    evidence: Evidence
    step_size_limit: float | None
    method: str | None
    lambda_: float | None
    eta: float | None
    discount: float | None
    change: str | None
    threshold: float | None
    sampled_step_size_limit: float | None
    safe_step_size: float | None
    value_error: float | None
    fix: str | None
    ridge: float | None
    least_ridge: float | None


class Stability(Record):
    """Whether the expected update converges."""

    verdict: Convergence
    evidence: Evidence
    from_initial_weights: Convergence | None
    cause: str | None
    growth_rate: float | None
    step_size_limit: float | None
    proved_step_size: float | None
    mean_square_step_size_limit: float | None
    sampling: str | None
    sampled_step_size_limit: float | None
    safe_step_size: float | None
    no_safe_step_size: str | None
    at_step_size: str | None
    iterate: list[float] | None
    fixed_point: Named[Any] | None
    fixes: list[Fix] | None
    smaller_step_helps: bool | None
    share_of_resamples_diverging: float | None


class ProposedCost(Record):
    """One cost under the old policy, the proposal and CPO's surrogate."""

    limit: float
    old: float
    new: float
    surrogate: float
    performance_bound: float | None


class SampledCheck(Record):
    """How often CPO's check on so many episodes accepts."""

    episodes: int
    accept_probability: float
    evidence: Evidence
    interval: list[float] | None


class Proposal(Record):
    """Whether a proposed policy keeps its limits."""

    verdict: Feasibility
    evidence: Evidence
    kl: float
    within_radius: bool | None
    costs: Named[ProposedCost]
    sampled_check: list[SampledCheck]


class Analysis(Result):
    """The answer of `analyze`."""

    stability: Stability | None
    proposal: Proposal | None


class Claim(Record):
    """One claim of a certificate."""

    holds: bool
    statement: str | None
    reason: str | None


class Verification(Result):
    """The answer of `verify`."""

    verdict: Literal["valid", "invalid"]
    evidence: Evidence | None
    reason: str | None
    claims: list[Claim]


class Evaluation(Result):
    """The answer of `evaluate`."""

    verdict: Feasibility | None
    evidence: Evidence
    return_: float
    return_bounds: list[float] | None
    costs: Named[float]
    cost_bounds: Named[list[float]]


class Solution(Result):
    """The answer of `solve`."""

    verdict: Literal["optimal", "infeasible", "undecided"]
    evidence: Evidence
    return_: float | None
    return_bounds: list[float] | None
    costs: Named[float] | None
    multipliers: Named[float] | None
    least_costs: Named[float] | None
    frontier: list[Named[Any]] | None

    @cached_property
    def policy(self) -> TablePolicy | None:
        """The policy, if one keeps the limits."""
        rows = self._answer.policy()
        return None if rows is None else TablePolicy(rows, types=vars(self).get("_name_types"))


class Bounds(Record):
    """What is known of one limited quantity."""

    limit: float
    estimate: float
    normalized_estimate: float | None
    lower: float | None
    upper: float
    verdict: Decision | None


class Gating(Result):
    """The answer of `gate`, `certify` and `Gate.result`."""

    verdict: Decision
    evidence: Evidence
    confidence: float
    episodes: int
    steps: int
    effective_episodes: float
    more_episodes: int | None
    costs: Named[Bounds]
    chances: list[Bounds] | None
    return_: Bounds | None
    advice: str | None
    assumptions: list[str]


class Fitted(Record):
    """Whether fitted evaluation converges."""

    verdict: Convergence
    evidence: Evidence
    spectral_radius: float


class Diagnosis(Result):
    """The answer of `diagnose`."""

    stability: Stability
    fitted: Fitted
    fixes: list[Fix]
    lstd: list[float] | None


class Setting(Record):
    """The runs of one learner with one setting."""

    method: str
    step_size: float | None
    lambda_: float
    eta: float | None
    beta: float | None
    initial_error: float
    mean_error: float
    final_error: float
    diverged_runs: int
    error_grew: bool
    best: bool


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


class Training(Result):
    """The answer of `train`."""

    released: bool
    evidence: Evidence
    confidence: float | None
    discount: float
    horizon: int | None
    """The steps that the promise covers, or None for whole episodes."""
    return_: float | None
    return_bounds: list[float] | None
    return_standard_error: float | None
    return_episodes: int | None
    return_horizon: int | None
    costs: Named[Bounds]
    updates: int
    steps: int
    times_fooled: int | None
    policy: NetworkPolicy | TablePolicy | None
    """The released policy."""
