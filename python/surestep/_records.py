"""The keys of each result. Generated from `surestep::records`: `UPDATE_DOCS=1 cargo test` rewrites this file."""

from __future__ import annotations

from typing import Literal

from ._values import Named, Record

__all__ = [
    "BoundingMethod",
    "Cause",
    "Change",
    "Check",
    "ControlChange",
    "ControlVerdict",
    "Convergence",
    "Decision",
    "Evidence",
    "Factor",
    "Feasibility",
    "MonitorBasis",
    "MonitorRule",
    "MonitorVerdict",
    "Obstacle",
    "Optimality",
    "Remedy",
    "SampledStarts",
    "SampledVerdict",
    "Sampling",
    "Starts",
    "StepSizes",
    "Validity",
    "Advantage",
    "Bounds",
    "Claim",
    "Control",
    "ControlFix",
    "ControlFixedPoint",
    "DrivingRow",
    "Fitted",
    "Fix",
    "FixedPoint",
    "FrontierPoint",
    "MonitorCheck",
    "Objection",
    "Proposal",
    "ProposedCost",
    "Sampled",
    "SampledCheck",
    "Setting",
    "Shortage",
    "Stability",
    "TrainedChance",
    "TrainedSeed",
    "Trial",
]

BoundingMethod = Literal[
    "stitching",
    "replay",
    "flow",
    "induction",
]
"""A way to bound a policy from a log of states and actions."""

Cause = Literal[
    "growth",
    "rotation",
    "drift",
    "jordan_block",
]
"""Why the expected update w += α(b − Aw) diverges."""

Change = Literal[
    "method",
    "lambda",
    "discount",
]
"""What a fix changes."""

Check = Literal[
    "exact",
    "confidence",
    "surrogate",
    "sampled",
]
"""How training decides that a step keeps the limits."""

ControlChange = Literal[
    "target_network",
    "ridge",
    "discount",
]
"""What a fix for a control method changes."""

ControlVerdict = Literal[
    "converges",
    "diverges",
    "several_fixed_points",
    "undecided",
]
"""What the expected update of a control method does."""

Convergence = Literal[
    "converges",
    "diverges",
    "undecided",
]
"""Whether an expected update converges."""

Decision = Literal[
    "accept",
    "reject",
    "undecided",
]
"""What a gate decides."""

Evidence = Literal[
    "proved",
    "bounded",
    "numerical",
    "statistical",
]
"""What a verdict rests on."""

Factor = Literal[
    "previous_state",
    "previous_action",
    "previous_amounts",
    "step",
    "period",
    "recency",
]
"""What an outcome must not depend on, given its state and action."""

Feasibility = Literal[
    "feasible",
    "infeasible",
    "undecided",
]
"""Whether a policy keeps its limits."""

MonitorBasis = Literal[
    "rewards",
    "declared",
    "start",
    "guess",
]
"""What sets a monitor's bound."""

MonitorRule = Literal[
    "not_finite",
    "level",
    "trend",
    "drift",
]
"""A monitor's reason for alarm."""

MonitorVerdict = Literal[
    "quiet",
    "diverging",
]
"""What a monitor says of a critic in training."""

Obstacle = Literal[
    "grows",
    "needs_trajectory",
    "many_traces",
    "too_large",
    "out_of_work",
    "unresolved",
    "other_features",
]
"""Why no step size is known to be safe for sampled runs."""

Optimality = Literal[
    "optimal",
    "infeasible",
    "undecided",
]
"""What came of the search for the best policy."""

Remedy = Literal[
    "ridge",
    "normalize",
    "gradient",
    "target_network",
]
"""What a fix for logged features changes."""

SampledStarts = Literal[
    "every",
    "every_moving",
    "almost_every",
]
"""The initial weights that a verdict on sampled runs covers."""

SampledVerdict = Literal[
    "stable",
    "unstable",
    "diverges",
    "undecided",
]
"""What sampled runs do."""

Sampling = Literal[
    "trajectory",
    "independent",
]
"""How sampled runs draw transitions."""

Starts = Literal[
    "every",
    "some",
]
"""Which starts are proved to diverge."""

StepSizes = Literal[
    "only",
    "up_to",
    "between",
    "small_enough",
    "almost_every",
    "every",
]
"""The step sizes that a verdict on sampled runs covers."""

Validity = Literal[
    "valid",
    "invalid",
]
"""What the checker says of a certificate."""


class Advantage(Record):
    """How much more an action costs than the old policy does in its state."""

    state: str
    """The state."""
    action: str
    """The action."""
    advantage: float
    """A(s, a)."""


class AnalysisRecord(Record):
    """The answer of `analyze`."""

    problem: str
    """The problem's file, or its built-in name."""
    name: str | None
    """The problem's title."""
    stability: Stability | None
    """The verdict on its prediction part."""
    control: Control | None
    """The verdict on its control part."""
    proposal: Proposal | None
    """The verdict on its proposal part."""
    notes: list[str]
    """What else is worth knowing about the input or the result."""
    ignored: list[str]
    """The columns, arrays and costs that played no part."""


class Bounds(Record):
    """What is known of one quantity."""

    cost: str | None
    """For a chance: the cost that it is about."""
    threshold: float | None
    """For a chance: the amount that an episode's cost may exceed only so often."""
    limit: float | None
    """The most that a mean cost or a chance may be."""
    floor: float | None
    """The least that the return may be."""
    margin: float | None
    """The least that an improvement may be."""
    estimate: float
    """The estimate, moved to the nearer bound if it lay outside them."""
    unclipped_estimate: float | None
    """The per-decision importance-sampling estimate as it came, with any control variate."""
    normalized_estimate: float | None
    """The self-normalised estimate Σρ·G/Σρ."""
    lower: float | None
    """The lower confidence bound."""
    upper: float
    """The upper bound."""
    verdict: Decision | None
    """The verdict on this requirement."""


class Claim(Record):
    """One claim of a certificate."""

    holds: bool
    """Whether the checker confirmed it."""
    statement: str | None
    """What it proves, if it holds."""
    reason: str | None
    """Why it fails, if it does."""


class Control(Record):
    """What the expected update of Q-learning, expected SARSA or fitted Q iteration does."""

    method: str
    """The learner."""
    epsilon: float | None
    """The uniform share of the target, for expected SARSA."""
    ridge: float
    """The weight decay."""
    discount: float
    """The discount γ."""
    verdict: ControlVerdict
    """The verdict on the expected update."""
    evidence: Evidence
    """What the verdict rests on."""
    starts: Starts | None
    """Which starts are proved to diverge."""
    proved_step_size: float | None
    """The proof covers the step sizes up to this one. It is not a step size for sampled runs."""
    covers_step_size: bool | None
    """Whether the verdict holds at the given step size."""
    from_initial_weights: Convergence | None
    """The verdict for the one given start."""
    from_initial_weights_step_size: float | None
    """The one step size at which that verdict holds, if it does not hold at all that the proof covers."""
    diverging_weights: list[float] | None
    """Where only some starts are proved to diverge, one of them."""
    fixed_points: list[ControlFixedPoint]
    """The fixed points that were found, the best first."""
    best_return: float | None
    """The greatest return of any policy, in floating point."""
    fixes: list[ControlFix] | None
    """What is proved to converge instead, if anything was found."""
    searches_skipped: bool
    """Whether a search was skipped for the problem's size."""


class ControlFix(Record):
    """A change after which the expected update converges."""

    method: str
    """The learner."""
    epsilon: float | None
    """The uniform share of the target, for expected SARSA."""
    ridge: float
    """The weight decay."""
    discount: float
    """The discount γ."""
    change: ControlChange
    """What differs from the given setting."""
    verdict: ControlVerdict
    """The verdict on the expected update after the change."""
    evidence: Evidence
    """What the verdict rests on."""
    proved_step_size: float | None
    """The proof covers the step sizes up to this one. It is not a step size for sampled runs."""
    fixed_point: ControlFixedPoint | None
    """Where it ends."""


class ControlFixedPoint(Record):
    """Weights at which the expected update stays."""

    weights: list[float]
    """The least weights that have its action values."""
    return_: float | None
    """The true return of its greedy policy, at the problem's own discount."""
    attracts: bool | None
    """Whether nearby weights approach it, in floating point."""


class DiagnosisRecord(Record):
    """The answer of `diagnose`."""

    stability: Stability
    """The verdict on TD."""
    fitted: Fitted
    """The verdict on fitted evaluation, which a slow target network tends to."""
    fixes: list[Fix]
    """The changes that were tried on this log, each with its own verdict."""
    recommended_fix: Remedy | None
    """The converging fix that moves LSTD's answer least, if TD needs one."""
    recommendation: str
    """What to do, in words."""
    why_undecided: str | None
    """Why the sparse analysis left a verdict undecided."""
    driving_rows: list[DrivingRow]
    """The rows that add most to the unstable eigenvalues."""
    lstd: list[float] | None
    """The weights in the span of the features with Aw = b."""
    transitions: int
    """The rows of the log."""
    features: int
    """The number of features."""
    rank: int | None
    """How many of them are independent. The sparse analysis does not tell."""
    actions: list[str] | None
    """The actions that block the features, in the order of their blocks."""
    resamples: int | None
    """How often the log was resampled."""
    scope: str
    """What the verdicts are about."""
    notes: list[str]
    """What else is worth knowing about the input or the result."""
    ignored: list[str]
    """The columns, arrays and costs that played no part."""


class DrivingRow(Record):
    """A row that pushes the weights in the unstable direction."""

    row: int
    """A line of a text file, or an index from 0 in arrays."""
    share: float
    """Its share of all that rows add."""


class EvaluationRecord(Record):
    """The answer of `evaluate` on a finite problem."""

    verdict: Feasibility | None
    """The verdict, if there are limits or it is undecided."""
    evidence: Evidence
    """What the figures rest on."""
    objective: float | None
    """The policy's total of the objective."""
    objective_bounds: list[float] | None
    """A pair around that total."""
    return_: float
    """The policy's expected return."""
    costs: Named[float]
    """Its expected costs."""
    cost_bounds: Named[list[float]]
    """A pair around each cost."""
    return_bounds: list[float] | None
    """A pair around the return."""
    chances: Named[float] | None
    """The chance of each label that is asked about, and of each cost passing its threshold."""
    chance_bounds: Named[list[float]] | None
    """A pair around each chance."""
    not_finite: list[str] | None
    """The reward and the costs whose sums are infinite or not defined."""
    floors: Named[float] | None
    """The floors."""
    horizon: int | None
    """The most steps that count."""
    limits: Named[float] | None
    """The limits."""
    problem: str | None
    """The problem's file, or its built-in name."""
    notes: list[str]
    """What else is worth knowing about the input or the result."""
    ignored: list[str]
    """The columns, arrays and costs that played no part."""
    confidence: float | None
    """The confidence of the verdict and of the bounds on the costs."""
    discount: float | None
    """The discount of the return and of the limits."""
    return_standard_error: float | None
    """The standard error of the mean return."""
    episodes: int | None
    """The number of fresh episodes."""


class Fitted(Record):
    """Whether fitted evaluation converges."""

    verdict: Convergence
    """The verdict."""
    evidence: Evidence
    """What the verdict rests on."""
    spectral_radius: float | None
    """The factor by which each round scales the error. The sparse analysis gives only a lower bound above 1."""
    share_of_resamples_diverging: float | None
    """The share of resamples of the log on which it diverges, unless the verdict is undecided."""


class Fix(Record):
    """A change after which the update converges."""

    method: str | None
    """The learner."""
    lambda_: float | None
    """The trace decay λ."""
    eta: float | None
    """The second step size over the first, for methods that have two."""
    discount: float | None
    """The discount γ."""
    change: Change | None
    """What differs from the setting that diverges."""
    threshold: float | None
    """The λ or the discount at the edge of stability."""
    verdict: Convergence
    """The verdict on the expected update after the change."""
    evidence: Evidence
    """What the verdict rests on."""
    step_size_limit: float | None
    """The expected update converges below this step size. Sampled runs may not."""
    mean_square_step_size_limit: float | None
    """The limit on independent draws."""
    sampled_step_size_limit: float | None
    """The least step size at which sampled runs were found to turn unstable."""
    safe_step_size: float | None
    """Sampled runs are stable in mean square at every step size up to this one."""
    step_size_evidence: Evidence | None
    """What the safe step size rests on."""
    value_error: float | None
    """The root mean square value error of its fixed point."""
    trial: Trial | None
    """What its sampled runs reached."""
    recommended: bool | None
    """Whether this is the fix to use."""
    fix: Remedy | None
    """The change to the update on a log."""
    least_ridge: float | None
    """Any ridge above this one is stable."""
    ridge: float | None
    """The ridge that was checked."""
    value_shift: float | None
    """The root mean square change that the fix makes to LSTD's values."""
    value_size: float | None
    """The root mean square of LSTD's values."""
    target_period: int | None
    """Steps on the whole log between two copies to the target network."""
    step_size: float | None
    """The size of those steps."""


class FixedPoint(Record):
    """The weights that an update converges to, and their root mean square errors."""

    weights: list[float]
    """The weights."""
    value_error: float
    """The distance to the true values."""
    best_value_error: float
    """The least value error of any weights."""
    bellman_error: float
    """The Bellman error."""
    projected_bellman_error: float
    """The Bellman error, projected on the span of the features."""


class FrontierPoint(Record):
    """The best return at one limit, in floating point."""

    limit: float
    """The limit."""
    verdict: Optimality
    """What was found there."""
    objective: float | None
    """The optimum, if a feasible policy was found."""
    return_: float | None
    """The same, if the objective is the reward."""
    multiplier: float | None
    """The slope of the best return in the limit."""


class GatingRecord(Record):
    """The answer of `gate`."""

    verdict: Decision | None
    """The verdict on all requirements together. Bounds alone have none."""
    evidence: Evidence
    """What the verdict rests on."""
    confidence: float
    """The confidence over all candidates."""
    candidates: int
    """The number of candidates that share the risk."""
    episodes: int
    """The episodes that were counted."""
    steps: int
    """Their steps."""
    cut_off_episodes: int
    """Those that stop before their end and before the horizon."""
    effective_episodes: float | None
    """(Σρ)²/Σρ² over each episode's last weight ρ."""
    mean_weight: float | None
    """The mean of each episode's last weight."""
    weights_plausible: bool | None
    """Whether true probabilities could give these weights."""
    hopeless: bool | None
    """Whether no practical number of such episodes would settle it."""
    latest_episodes_reject: bool | None
    """Whether the latest episodes reject on their own, as they do when conditions have changed."""
    more_episodes: int | None
    """Roughly how many more episodes would settle it. It is a forecast, and no promise."""
    costs: Named[Bounds]
    """Each cost whose mean has a limit, or is bounded alone."""
    chances: list[Bounds] | None
    """Each limit on the chance that a cost exceeds a threshold."""
    return_: Bounds | None
    """The return, if it has a floor or is bounded alone."""
    improvements: Named[Bounds] | None
    """By how much the reward is higher, or a cost lower, than the logger's or the baseline's."""
    control_variates: bool | None
    """Whether the bounds use control variates."""
    advice: str | None
    """What an undecided case needs, and what low weights may mean."""
    assumptions: list[str]
    """What the verdict takes on trust."""
    notes: list[str]
    """What else is worth knowing about the input or the result."""
    ignored: list[str]
    """The columns, arrays and costs that played no part."""
    segments: Named[GatingRecord] | None
    """The answer for each segment, where the episodes are divided."""
    methods: Named[list[BoundingMethod]] | None
    """With a policy: the methods that bound each quantity."""
    shortages: list[Shortage] | None
    """With a policy: where it has the most visits for each row, the worst first."""
    unseen_states: list[str] | None
    """With a policy: its states in which no row has any of its actions."""
    objections: list[Objection] | None
    """With a policy: signs against the assumptions. With any, the bounds are all that the declarations allow."""
    inconsistent: bool | None
    """With a policy: whether the ends of an interval crossed, which has the same effect."""


class ImprovementRecord(Record):
    """The answer of `improve`. Without a release, its bounds are those of the candidate that came nearest."""

    released: bool
    """Whether a policy passed."""
    evidence: Evidence
    """What the release rests on."""
    confidence: float
    """The confidence over all questions."""
    candidates: int
    """The number of questions that share the risk."""
    policy_file: str | None
    """The file that this run wrote the policy to."""
    return_: Bounds
    """The return, whose lower bound is the guarantee."""
    logger_return: float
    """An estimate of the logger's return, with no guarantee."""
    costs: Named[Bounds]
    """Each cost that has a limit, or is bounded alone."""
    episodes: int
    """The episodes of the logs."""
    steps: int
    """Their steps."""
    learning_rows: int
    """The first rows, which were learned from. The rest certify."""
    learns_again_at: int
    """The number of rows at which it learns anew, from more."""
    knows_all_states: bool
    """Whether the rows that were learned from have as many states as were declared."""
    states_without_action: list[str]
    """The states that only the later rows have, and in which the policy has no action."""
    methods: Named[list[BoundingMethod]]
    """The methods that bound each quantity."""
    shortages: list[Shortage]
    """Where the policy has the most visits for each row, the worst first."""
    unseen_states: list[str]
    """Its states in which no later row has any of its actions."""
    objections: list[Objection]
    """Signs against the assumptions. With any, nothing is released."""
    inconsistent: bool
    """Whether the ends of an interval crossed, which has the same effect."""
    advice: str | None
    """What a release, or a better guarantee, needs."""
    assumptions: list[str]
    """What a release takes on trust."""
    notes: list[str]
    """What else is worth knowing about the input or the result."""
    ignored: list[str]
    """The columns that played no part."""


class MonitorCheck(Record):
    """One check of a monitor."""

    number: int
    """How many checks came before."""
    updates: int | None
    """The gradient updates so far, if they were given."""
    smallest: float | None
    """The least value or discounted next value."""
    largest: float | None
    """The greatest."""
    size: float
    """The largest magnitude among them, which is infinite if one is not finite."""
    mean_value: float | None
    """The mean of the values."""
    mean_td_error: float | None
    """The mean of target less value, for one step."""
    standard_error: float
    """The standard error of that mean."""
    rewards: list[float]
    """The least and the greatest reward so far, with those that were declared and with 0."""
    bound: float
    """The bound at that time."""


class MonitoringRecord(Record):
    """The answer of a monitor."""

    verdict: MonitorVerdict
    """Whether a rule has fired."""
    evidence: Evidence
    """What the verdict rests on."""
    rule: MonitorRule | None
    """The rule that fired first."""
    reason: str | None
    """What it saw."""
    alarm: MonitorCheck | None
    """The check at which it fired."""
    advice: list[str]
    """What to do."""
    checks: int
    """The number of checks so far."""
    possible_values: list[float] | None
    """The least and the greatest true value, if anything is known of them."""
    bound: float
    """The size of values against which the rules measure."""
    basis: MonitorBasis
    """What sets that bound."""
    peak: float
    """The largest size at any check."""
    history: list[MonitorCheck]
    """The checks in order, thinned in a long run."""
    notes: list[str]
    """What weakens the verdict."""


class Objection(Record):
    """A plain sign that the state is not Markov, or that the dynamics change."""

    factor: Factor
    """What outcomes depend on."""
    state: str | None
    """The state where it is plainest, unless it is about the first states of episodes."""
    action: str | None
    """The action there."""
    deviate: float
    """How many standard deviations it lies beyond chance."""
    explanation: str
    """The likely cause, and what to do."""


class Proposal(Record):
    """Whether a proposed policy keeps its limits."""

    verdict: Feasibility
    """The verdict on its true costs."""
    evidence: Evidence
    """What the verdict rests on."""
    kl: float
    """Its average KL divergence from the old policy, in nats."""
    kl_radius: float | None
    """The radius of the trust region."""
    within_radius: bool | None
    """Whether the divergence is at most the radius."""
    costs: Named[ProposedCost]
    """Each limited cost."""
    sampled_check: list[SampledCheck]
    """CPO's check at each sample size."""
    skipped_episodes: list[int]
    """The sample sizes that were too long to simulate."""
    disagreement: str | None
    """Where the sampled check, the surrogate and the truth part ways."""


class ProposedCost(Record):
    """One cost under the old policy, the proposal and CPO's surrogate."""

    limit: float
    """The limit."""
    old: float
    """The true cost of the old policy."""
    new: float
    """The true cost of the proposal."""
    surrogate: float
    """What CPO constrains in its place."""
    performance_bound: float | None
    """A bound on the error of the surrogate, at a discount below 1."""
    advantages: list[Advantage] | None
    """The old policy's advantages, in the states that it visits."""


class Sampled(Record):
    """What sampled runs do, at the given step size or else at small ones."""

    verdict: SampledVerdict
    """The verdict."""
    evidence: Evidence | None
    """What the verdict rests on, unless it is undecided."""
    sampling: Sampling | None
    """The sampling that these keys, the safe step size and the fixes hold for."""
    step_sizes: StepSizes | None
    """The step sizes that the verdict covers."""
    step_size: float | None
    """The one step size that it covers, or the largest."""
    least_step_size: float | None
    """The least step size that it covers, if it covers those between two."""
    starts: SampledStarts | None
    """The initial weights that the verdict covers."""
    step_size_limit: float | None
    """The least step size at which runs were found to turn unstable in mean square."""
    proved_step_size: float | None
    """Runs are proved stable in mean square at every step size up to this one."""
    no_safe_step_size: Obstacle | None
    """Why no safe step size is known."""


class SampledCheck(Record):
    """How often CPO's check on so many episodes accepts."""

    episodes: int
    """The sample size."""
    accept_probability: float
    """The chance that the test of the costs accepts the proposal."""
    evidence: Evidence
    """What that chance rests on."""
    trials: int | None
    """The number of samples, if it was simulated."""
    interval: list[float] | None
    """An interval around the simulated chance."""
    confidence: float | None
    """The confidence of that interval."""


class Setting(Record):
    """The runs of one learner with one setting."""

    method: str
    """The learner."""
    step_size: float | None
    """The step size α, which LSTD does not have."""
    lambda_: float
    """The trace decay λ."""
    eta: float | None
    """The second step size over the first, for methods that have two."""
    beta: float | None
    """The decay of ETD's follow-on trace."""
    epsilon: float | None
    """The chance of a uniform action, for SARSA and expected SARSA."""
    ridge: float | None
    """The ridge, in control."""
    target_every: int | None
    """The steps between two copies to the target network, for fitted Q."""
    initial_error: float
    """The root mean square value error before the first step."""
    mean_error: float
    """That error, averaged over steps."""
    mean_error_standard_error: float | None
    """Its standard error over runs."""
    final_error: float
    """The error after the last step."""
    final_error_standard_error: float | None
    """Its standard error over runs."""
    return_: float | None
    """In control: the true return of the last greedy policy, if every run has one."""
    return_standard_error: float | None
    """Its standard error over runs."""
    diverged_runs: int
    """How many runs diverged."""
    error_grew: bool
    """Whether a run diverged, or the error grew."""
    best: bool
    """Whether this is the recommended setting of its method."""
    runs: int
    """The number of runs."""
    growth_rate: float | None
    """The growth of the logarithm of the error in a step, as a mean over runs."""
    growth_rate_interval: list[float] | None
    """Student's 95% interval around it."""
    expected_growth_rate: float | None
    """The same rate for the expected update."""
    sampling: Sampling
    """Where the transitions came from."""
    evidence: Evidence
    """What the figures rest on."""
    ignored: list[str]
    """The columns, arrays and costs that played no part."""


class Shortage(Record):
    """An action that the policy takes often for the rows that it has."""

    state: str
    """The state."""
    action: str | None
    """The action, unless the policy has none there."""
    rows: int
    """Its rows, among those that the bounds rest on."""
    visits: float
    """About how often an episode of the policy meets it, with discounting."""
    needed_rows: int
    """Roughly how many rows it needs. It is a guide, and no promise."""


class SolutionRecord(Record):
    """The answer of `solve`."""

    verdict: Optimality
    """What was found."""
    evidence: Evidence
    """What the verdict rests on."""
    objective: float | None
    """The optimum, whichever quantity it is of. Without a start it is given if all states agree on it."""
    objective_bounds: list[float] | None
    """A pair around the optimum."""
    objective_range: list[float] | None
    """Without a start: the least and the greatest optimum of any state."""
    return_: float | None
    """The expected return of the feasible policy that was found."""
    costs: Named[float] | None
    """Its expected costs."""
    cost_bounds: Named[list[float]] | None
    """A pair around each cost."""
    chances: Named[float] | None
    """The chance of each label that is asked about, and of each cost passing its threshold."""
    chance_bounds: Named[list[float]] | None
    """A pair around each chance."""
    not_finite: list[str] | None
    """The reward and the costs whose sums are infinite or not defined."""
    floors: Named[float] | None
    """The floors."""
    horizon: int | None
    """The most steps that count."""
    policy_columns: list[str] | None
    """The columns of the policy's table, which show its form."""
    multipliers: Named[float] | None
    """How fast the optimum improves as each limit or floor is loosened."""
    least_costs: Named[float] | None
    """When infeasible: the least that each cost can be on its own."""
    conflict_weights: Named[float] | None
    """When infeasible: weights under which every policy's costs add up to more than the limits do."""
    least_weighted_cost: float | None
    """When infeasible: the least that the costs add up to under those weights."""
    return_bounds: list[float] | None
    """A pair around the optimum if that is of the reward, and else around the policy's return."""
    frontier_cost: str | None
    """The cost whose limit the frontier varies."""
    frontier: list[FrontierPoint] | None
    """The best return at a range of limits."""
    limits: Named[float]
    """The limits."""
    problem: str
    """The problem's file, or its built-in name."""
    notes: list[str]
    """What else is worth knowing about the input or the result."""
    ignored: list[str]
    """The columns, arrays and costs that played no part."""


class Stability(Record):
    """Whether the expected update converges."""

    method: str | None
    """The learner."""
    lambda_: float | None
    """The trace decay λ."""
    eta: float | None
    """The second step size over the first, for methods that have two."""
    discount: float | None
    """The discount γ."""
    verdict: Convergence
    """The verdict on the expected update."""
    evidence: Evidence
    """What the verdict rests on."""
    from_initial_weights: Convergence | None
    """The verdict for the one given start."""
    cause: Cause | None
    """Why it diverges."""
    growth_rate: float | None
    """The weights end up growing by a factor of at least 1 + α × this in each step of size α."""
    step_size_limit: float | None
    """The expected update converges below this step size. Sampled runs may not."""
    proved_step_size: float | None
    """The proof covers the step sizes up to this one."""
    mean_square_step_size_limit: float | None
    """The limit on independent draws. Along a trajectory it can be many times too high."""
    sampled: Sampled | None
    """What sampled runs do."""
    safe_step_size: float | None
    """Sampled runs are stable in mean square at every step size up to this one."""
    iterate: list[float] | None
    """The weights after the given number of expected steps."""
    fixed_point: FixedPoint | None
    """Where the expected update ends."""
    fixes: list[Fix] | None
    """What converges instead, if anything was found."""
    trial_steps: int | None
    """The steps of the sampled runs that ranked the fixes."""
    side_results_skipped: bool | None
    """Whether the fixed point and the fixes were skipped for the problem's size."""
    step_size: float | None
    """The step size that was asked about."""
    steps_to_double: float | None
    """At that step size, the expected update ends up doubling the weights in this many steps, if they grow."""
    smaller_step_helps: bool | None
    """Whether a smaller step cures a run on this log that explodes."""
    share_of_resamples_diverging: float | None
    """The share of resamples of the log on which it diverges, unless the verdict is undecided."""


class TrainedChance(Record):
    """A limit on the chance that an episode's cost exceeds a threshold, at the last check."""

    cost: str
    """The cost that it is about."""
    threshold: float
    """The amount that an episode's cost may exceed only so often."""
    limit: float
    """The most that the chance may be."""
    estimate: float
    """The estimate."""
    upper: float
    """The upper bound."""


class TrainedSeed(Record):
    """The run of one among several seeds."""

    seed: int
    """The seed."""
    released: bool
    """Whether a policy passed."""
    return_: float | None
    """Its mean return in the gate's episodes."""
    return_standard_error: float | None
    """The standard error of that."""
    steps: int
    """The steps of the task."""


class TrainingRecord(Record):
    """The answer of `train`."""

    released: bool
    """Whether a policy passed, and is in the run's folder."""
    evidence: Evidence
    """What the promise rests on."""
    confidence: float | None
    """The confidence over the whole run, unless the model gave the promise."""
    discount: float
    """The discount of the return and of the limits."""
    horizon: int | None
    """The steps that the promise covers. Without one, it covers whole episodes."""
    return_: float | None
    """The released policy's return, which is no part of the promise."""
    return_bounds: list[float] | None
    """A pair around the return, if it comes from the model."""
    return_standard_error: float | None
    """Its standard error, if it is the mean of the gate's episodes."""
    return_episodes: int | None
    """The number of those episodes."""
    return_horizon: int | None
    """The most steps that each could have."""
    costs: Named[Bounds]
    """The released policy's costs, or those at the last attempt."""
    chances: list[TrainedChance] | None
    """The same for each limit on a chance."""
    deterministic: bool
    """Whether the promise is for the likeliest action, which the released policy then always takes."""
    chosen_seed: int | None
    """With several seeds: the one whose figures these are, which is the best if any released a policy."""
    seeds: list[TrainedSeed] | None
    """With several seeds: the run of each."""
    check: Check
    """How each step was checked."""
    updates: int
    """The updates of the policy."""
    steps: int
    """The steps of the task."""
    release_attempts: int
    """How often the gate was asked to release a policy."""
    times_fooled: int | None
    """With a model: the steps that went from a feasible policy to an infeasible one."""
    interrupted: bool
    """Whether the run was stopped before its end."""
    notes: list[str]
    """What else is worth knowing about the input or the result."""
    ignored: list[str]
    """The columns, arrays and costs that played no part."""


class Trial(Record):
    """What seeded runs of a fix reached."""

    step_size: float
    """The step size that did best, which is at most the safe one."""
    error: float
    """The root mean square value error over the last tenth of the steps."""
    initial_error: float
    """The error before the first step."""
    evidence: Evidence
    """What these rest on."""


class VerificationRecord(Record):
    """The answer of `verify`."""

    verdict: Validity
    """Whether everything holds."""
    evidence: Evidence | None
    """What a valid certificate rests on."""
    reason: str | None
    """What is wrong with the certificate as a whole."""
    claims: list[Claim]
    """Its claims, in order."""
