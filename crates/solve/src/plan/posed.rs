//! A question with its process, and its answer from an engine of either kind of number.

use surestep_model::{Counter, Criterion, Fault, Part, Plan, Problem, Question, Rule, Watch, level_count};
use surestep_numeric::{Evidence, Figure, Number, Rational};

use super::bounded::{self, Scope};
use super::engine::{Best, Engine, Goal, NO_VALUE, Start, Values, own_start};
use super::process::{MOST_OUTCOMES, Process};
use super::search::{Found, Search, figure, least_gain, mixed};
use super::{Evaluated, Finding, Planned, endless, refusals};
use crate::evaluation::Total;
use crate::optimum::Conflict;

pub struct Posed<'a, N> {
    pub problem: &'a Problem<N>,
    pub question: &'a Question,
    pub memory: Vec<Counter>,
    pub process: Process<N>,
    pub goal: Goal,
    pub start: Option<Start<N>>,
}

/// What a certificate needs of an answer.
pub struct Witnesses {
    /// For each part, the values of each quantity.
    pub values: Vec<Vec<Values>>,
    pub multipliers: Vec<Rational>,
    /// The best values without limits, if those are the bound.
    pub bound: Option<Values>,
    /// The prices of the parts.
    pub prices: Vec<Vec<Rational>>,
}

impl<'a, N: Number> Posed<'a, N> {
    pub fn new(problem: &'a Problem<N>, question: &'a Question, known: &[Counter]) -> Result<Self, Fault> {
        let memory = question.memory(problem, known)?;
        refusals::require_criterion(problem, question, level_count(&memory).min(MOST_OUTCOMES))?;
        if !question.requirements.is_empty() {
            problem.require_start()?;
        }
        let process = Process::new(problem, question, &memory)?;
        let start = own_start(problem, process.levels);
        Ok(Self { problem, question, memory, process, goal: Goal::new(problem, question), start })
    }

    fn may_loop(&self) -> bool {
        self.question.criterion == Criterion::Sum && self.problem.discount.is_one()
    }

    /// The situations of the start, or without one that of each state with actions.
    pub fn first(&self) -> Vec<usize> {
        match &self.start {
            Some(start) => start.iter().map(|(situation, _)| *situation).collect(),
            None => self.problem.mdp.acting_states().map(|state| state * self.process.levels).collect(),
        }
    }

    /// The start, or without one an even chance of each state that has a value.
    pub fn start_or_all(&self, values: &Values) -> Start<N> {
        self.start.clone().unwrap_or_else(|| {
            let first: Vec<usize> = self.first().into_iter().filter(|&it| values.bounds[it] != NO_VALUE).collect();
            let chance = N::ONE / &N::from_count(first.len().max(1));
            first.into_iter().map(|situation| (situation, chance.clone())).collect()
        })
    }

    /// The figures of these `parts` from `start`. In doubles, the totals of the first gains may be `known` already.
    pub fn evaluated(
        &self,
        engine: &mut dyn Engine<N>,
        parts: Vec<Part<N>>,
        known: Vec<Total>,
        start: &Start<N>,
        tolerance: f64,
    ) -> Option<(Evaluated<N>, Vec<Vec<Values>>)> {
        let mut totals = vec![None; self.process.amounts.len()];
        for ((quantity, _), total) in self.goal.gains.iter().zip(known).filter(|_| !N::EXACT) {
            totals[*quantity] = Some(total);
        }
        let is_wanted = N::EXACT || self.start.is_some();
        let others: Vec<usize> =
            (0..totals.len()).filter(|&quantity| is_wanted && totals[quantity].is_none()).collect();
        let values: Vec<Vec<Values>> =
            parts.iter().map(|part| engine.evaluate(&part.rules, &others, tolerance)).collect::<Option<_>>()?;
        for (index, &quantity) in others.iter().enumerate() {
            let terms = parts
                .iter()
                .zip(&values)
                .map(|(part, values)| Some((part.weight.clone(), values[index].total(start)?)));
            totals[quantity] = terms.collect::<Option<Vec<_>>>().map(|terms| mixed(&terms));
        }
        let may_rest = self.may_loop() && engine.may_linger();
        let resting = parts.iter().filter(|_| may_rest).flat_map(|part| self.process.resting(&part.rules[0], start));
        let resting = refusals::states_of(resting, self.process.levels);
        Some((Evaluated { plan: Plan { memory: self.memory.clone(), parts }, totals, resting }, values))
    }

    /// The total of the objective, given that of its gain.
    fn objective(&self, gain: Total) -> Total {
        self.with_sign(0, gain)
    }

    fn with_sign(&self, index: usize, gain: Total) -> Total {
        let Total { figure: Figure { value, exact }, bounds: [lower, upper] } = gain.clone();
        let negated = Total {
            figure: Figure { value: 0.0 - value, exact: exact.map(|it| -it) },
            bounds: [0.0 - upper, 0.0 - lower],
        };
        if self.goal.gains[index].1 > Rational::ZERO { gain } else { negated }
    }

    pub fn undecided(&self) -> Planned<N> {
        Planned {
            finding: Finding::Undecided(None),
            evidence: Evidence::Bounded,
            objective: None,
            multipliers: Vec::new(),
            state_bounds: Vec::new(),
        }
    }

    /// The answer, unless the engine gives up. The search begins at the prices of `hints`.
    pub fn answer(
        &self,
        engine: &mut dyn Engine<N>,
        hints: &[Vec<Rational>],
        tolerance: f64,
    ) -> Result<Option<(Planned<N>, Witnesses)>, Fault> {
        let Some(free) = engine.best(&self.goal.alone(0), tolerance / 2.0) else { return Ok(None) };
        let start = self.start_or_all(&free.values);
        let Some(gain) = free.values.total(&start).filter(|_| !start.is_empty()) else {
            let Process { graph, levels, .. } = &self.process;
            return Err(refusals::trapped(
                self.problem,
                self.question,
                graph,
                &free.values.bounds,
                &self.first(),
                *levels,
            ));
        };
        Ok(if self.goal.limits.is_empty() {
            self.answer_without_limits(engine, free, gain, &start, tolerance)
        } else {
            drop(free);
            self.answer_with_limits(engine, hints, &start, tolerance)
        })
    }

    fn answer_without_limits(
        &self,
        engine: &mut dyn Engine<N>,
        best: Best<N>,
        gain: Total,
        start: &Start<N>,
        tolerance: f64,
    ) -> Option<(Planned<N>, Witnesses)> {
        let bounds = &best.values.bounds;
        let firsts = || start.iter().map(|(situation, _)| bounds[*situation]);
        let width = match self.start {
            Some(_) => gain.bounds[1] - gain.bounds[0],
            None => firsts().map(|[lower, upper]| upper - lower).fold(0.0, f64::max),
        };
        let hull = firsts().reduce(|one, other| [one[0].min(other[0]), one[1].max(other[1])])?;
        let all_agree = match best.values.exact.first() {
            Some(values) => start.iter().all(|(at, _)| values.numerators(*at) == values.numerators(start[0].0)),
            None => hull[1] - hull[0] <= tolerance,
        };
        let objective = match self.start {
            Some(_) => Some(gain),
            None => all_agree.then_some(Total { bounds: hull, ..gain }),
        };
        let objective = objective.map(|gain| self.objective(gain));
        let in_state = |state: usize| {
            let [lower, upper] = bounds[state * self.process.levels];
            let has_value = [lower, upper] != NO_VALUE && !self.problem.mdp.choices(state).is_empty();
            has_value.then_some(if self.question.minimizes { [0.0 - upper, 0.0 - lower] } else { [lower, upper] })
        };
        let state_bounds = (0..self.problem.mdp.size()).map(in_state).collect();
        let parts = vec![Part { weight: N::ONE, rules: best.rules }];
        let known = Vec::from_iter(objective.clone().filter(|_| self.start.is_some()));
        let (evaluated, values) = self.evaluated(engine, parts, known, start, tolerance / 16.0)?;
        let finding = if N::EXACT || width <= tolerance {
            Finding::Optimal(evaluated)
        } else {
            Finding::Undecided(Some(evaluated))
        };
        let witnesses = Witnesses { values, multipliers: Vec::new(), bound: Some(best.values), prices: Vec::new() };
        Some((Planned { finding, objective, state_bounds, ..self.undecided() }, witnesses))
    }

    fn answer_with_limits(
        &self,
        engine: &mut dyn Engine<N>,
        hints: &[Vec<Rational>],
        start: &Start<N>,
        tolerance: f64,
    ) -> Option<(Planned<N>, Witnesses)> {
        let mut search = Search::new(engine, &self.process, &self.goal, start);
        let found = search.run(hints, tolerance);
        let mut witnesses =
            Witnesses { values: Vec::new(), multipliers: Vec::new(), bound: None, prices: search.mixed_prices };
        let mut planned = self.undecided();
        match found {
            Found::Infeasible { weights, least } => {
                let alone =
                    |index: usize| {
                        Some(self.with_sign(
                            index,
                            engine.best(&self.goal.alone(index), tolerance * 1e-3)?.values.total(start)?,
                        ))
                    };
                planned.finding = Finding::Infeasible(Conflict {
                    weights: weights.iter().map(figure::<N>).collect(),
                    least_weighted_cost: if N::EXACT {
                        Figure::of(&least)
                    } else {
                        Figure::of(&Total::exactly(&least).bounds[0])
                    },
                    least_costs: (1..self.goal.gains.len()).map(alone).collect::<Option<_>>()?,
                });
                witnesses.multipliers = weights;
            }
            Found::Bounded { feasible, upper, multipliers } => {
                let upper = upper?;
                let mut gain = Total {
                    bounds: [f64::NEG_INFINITY, Total::exactly(&upper).bounds[1]],
                    figure: figure::<N>(&upper),
                };
                if let Some((parts, totals)) = feasible {
                    let lower = least_gain(&totals[0], &self.goal.gains[0].1)?;
                    gain.figure = self.objective(totals[0].clone()).figure;
                    gain.bounds[0] = Total::exactly(&lower).bounds[0];
                    let (evaluated, values) = self.evaluated(engine, parts, totals, start, tolerance / 16.0)?;
                    let is_optimal = upper - lower <= Rational::try_from(tolerance).ok()?;
                    planned.finding =
                        if is_optimal { Finding::Optimal(evaluated) } else { Finding::Undecided(Some(evaluated)) };
                    witnesses.values = values;
                }
                planned.objective = Some(self.objective(gain));
                planned.multipliers = multipliers.iter().map(figure::<N>).collect();
                witnesses.multipliers = multipliers;
            }
        }
        Some((planned, witnesses))
    }

    /// The parts of `plan` on this process, whose memory may have more counters after the plan's own.
    pub fn parts_of(&self, plan: &Plan<N>) -> Result<Vec<Part<N>>, Fault> {
        let steps = if let Criterion::Horizon(steps) = self.question.criterion { steps } else { 1 };
        if let Some(count) =
            plan.parts.iter().map(|part| part.rules.len()).find(|&count| {
                count != 1 && (count < steps || !matches!(self.question.criterion, Criterion::Horizon(_)))
            })
        {
            let cause = format!("the policy goes by step, and has actions for {count} steps");
            return Err(self.problem.place.fault(cause, format!("pass `--horizon {count}`, or a shorter one")));
        }
        let own_levels = level_count(&plan.memory);
        let levels = self.process.levels;
        let widened = |rule: &Rule<N>| {
            if levels == own_levels {
                return rule.clone();
            }
            let mut wide = Rule::deterministic(vec![0; self.process.graph.size()]);
            (0..self.process.graph.size())
                .for_each(|at| wide.set(at, rule.taken(at / levels * own_levels + at % own_levels).collect()));
            wide
        };
        let part = |part: &Part<N>| Part {
            weight: part.weight.clone(),
            rules: part.rules.iter().take(steps).map(widened).collect(),
        };
        Ok(plan.parts.iter().map(part).collect())
    }
}

impl Posed<'_, f64> {
    pub fn terms(&self) -> usize {
        bounded::most_outcomes(&self.problem.mdp)
    }

    /// The situations to solve, unless the optimum from the first is infinite or not defined.
    pub fn scope(&self, watch: &Watch) -> Result<Scope, Fault> {
        let Process { graph, levels, .. } = &self.process;
        let first = self.first();
        let runaways = if self.may_loop() {
            endless::runaways(&self.process, &self.goal, bounded::rounding(self.terms()), watch)
        } else {
            Vec::new()
        };
        let is_barred = endless::can_reach(graph, &runaways);
        if first.iter().any(|&situation| is_barred.get(situation) == Some(&true)) && !watch.is_stopped() {
            let is_reached = graph.reachable(first.iter().copied());
            let reached = runaways.iter().filter(|runaway| is_reached[runaway.situations[0] as usize]);
            if let Some(worst) = reached.min_by_key(|runaway| (runaway.gain, !runaway.is_infinite)) {
                return Err(refusals::runaway(self.problem, self.question, worst, *levels));
            }
        }
        Ok(Scope { first, is_barred })
    }
}
