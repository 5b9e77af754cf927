//! Each criterion in doubles. The iterations are free to be heuristic, and every bound includes rounding.
//!
//! The best long-run mean is a best sum too: an episode is paid once, with the best mean of the end component that it stays in.

mod block;
mod chain;
mod gain;
mod horizon;
mod shortest_path;
mod sums;

use std::rc::Rc;

use surestep_model::{Criterion, Mdp, Rule, Watch};
use surestep_numeric::{Number, Rational};

use super::engine::{Best, Engine, Goal, NO_VALUE, Values};
use super::graph::{Components, Graph};
use super::loops::EndComponents;
use super::process::{Amounts, Process};
use crate::float::largest;
pub use gain::GainTask;
use sums::{REST, Rests, Sums, Task};

/// At first, each step in a loop widens the bounds by this share of the tolerance.
const FIRST_BONUS: f64 = 1e-4;
/// The bonus stays far below what any loop loses, as far as this share of the largest amount does that.
const GREATEST_BONUS: f64 = 1e-9;
const MOST_RETRIES: usize = 3;

/// The relative error of a sum over the outcomes of one choice, of which the problem has at most so many `terms`.
///
/// A stored probability is off by at most terms + 3 roundings from reading and rescaling. A sum adds as many, and so does each
/// of the two chances of leaving that it is divided by. The rest covers the discount and the weights of the quantities. `EPSILON` is two roundings.
pub fn rounding(terms: usize) -> f64 {
    (3 * terms + 16) as f64 * f64::EPSILON
}

/// The most outcomes of one choice, before endings are merged.
pub fn most_outcomes<N: Number>(mdp: &Mdp<N>) -> usize {
    (0..mdp.choice_count()).map(|choice| mdp.outcomes(choice).len()).max().unwrap_or(0) + 1
}

/// Sums and means over all steps of one graph.
struct Endless<'a> {
    graph: &'a Graph<f64>,
    components: Components,
    /// The end components of all choices.
    loops: Rc<EndComponents>,
    sums: Sums,
    rounding: f64,
    watch: &'a Watch,
}

impl<'a> Endless<'a> {
    fn new(graph: &'a Graph<f64>, rounding: f64, watch: &'a Watch) -> Self {
        let components = graph.all_components();
        let loops = Rc::new(graph.end_components_in(&components, |_| true));
        Self { graph, components, loops, sums: Sums::new(graph.size()), rounding, watch }
    }

    /// The end components of the choices that are `allowed`.
    fn loops_of(&self, allowed: impl Fn(usize) -> bool) -> Rc<EndComponents> {
        let is_inside = &self.loops.is_inside;
        if (0..is_inside.len()).all(|choice| !is_inside[choice] || allowed(choice)) {
            return self.loops.clone();
        }
        Rc::new(self.graph.end_components_in(&self.components, |choice| is_inside[choice] && allowed(choice)))
    }

    /// Solves until the bounds are within `tolerance` in the first situations of `scope`, or rounding keeps them apart.
    fn solve(&mut self, amounts: &Amounts<f64>, rests: Rests<'_>, scope: &Scope, tolerance: f64) {
        let scale = rests.amounts.iter().map(|it| largest(it)).fold(largest(&amounts.sizes), f64::max);
        let Self { graph, rounding, watch, .. } = *self;
        let task = Task {
            graph,
            components: &self.components,
            loops: &self.loops,
            amounts,
            rests,
            is_barred: &scope.is_barred,
            rounding,
            watch,
        };
        let mut bonus = (FIRST_BONUS * tolerance).min(GREATEST_BONUS * scale);
        for _ in 0..MOST_RETRIES {
            self.sums.solve(&task, bonus);
            let bounds = scope.first.iter().map(|&situation| self.sums.bounds[situation]).filter(|it| *it != NO_VALUE);
            let width = bounds.map(|[lower, upper]| upper - lower).fold(0.0, f64::max);
            if width <= tolerance || bonus == 0.0 || watch.is_stopped() {
                return;
            }
            bonus *= tolerance / width / 8.0;
        }
    }

    /// The best sum, where a policy may rest in the `idle` components. Returns its choices.
    fn sum(&mut self, amounts: &Amounts<f64>, idle: &EndComponents, scope: &Scope, tolerance: f64) -> Vec<u32> {
        let zeros = vec![[0.0; 2]; idle.members.len()];
        self.solve(amounts, Rests { components: idle, amounts: &zeros }, scope, tolerance);
        let staying =
            |state: usize| self.graph.choices(state).find(|&choice| idle.is_inside[choice]).unwrap_or(0) as u32;
        self.sums.policy.iter().enumerate().map(|(state, &it)| if it == REST { staying(state) } else { it }).collect()
    }

    /// The best mean, given all end components. Returns its choices.
    fn average(&mut self, amounts: &Amounts<f64>, loops: &EndComponents, scope: &Scope, tolerance: f64) -> Vec<u32> {
        let places = loops.places();
        let mut policy = vec![0; self.graph.size()];
        let gain = |(component, states): (usize, &Vec<u32>)| {
            let (graph, origins) = loops.alone(self.graph, component, &places);
            let amounts = &amounts.of_choices(&origins);
            let gain =
                GainTask { graph: &graph, amounts, rounding: self.rounding, watch: self.watch }.solve(tolerance / 16.0);
            states
                .iter()
                .zip(gain.policy)
                .for_each(|(&state, choice)| policy[state as usize] = origins[choice as usize]);
            gain.bounds
        };
        let gains: Vec<[f64; 2]> = loops.members.iter().enumerate().map(gain).collect();
        self.solve(
            &Amounts::zeros(self.graph.choice_count()),
            Rests { components: loops, amounts: &gains },
            scope,
            tolerance,
        );
        self.sums
            .policy
            .iter()
            .zip(policy)
            .map(|(&choice, staying)| if choice == REST { staying } else { choice })
            .collect()
    }
}

/// The situations that a question is about.
#[derive(Clone)]
pub struct Scope {
    /// Those in which the tolerance must be met.
    pub first: Vec<usize>,
    /// Those whose best sum is infinite or not defined, which the first cannot reach. It may be empty.
    pub is_barred: Vec<bool>,
}

pub struct Bounded<'a> {
    process: &'a Process<f64>,
    goal: &'a Goal,
    scope: &'a Scope,
    /// The outcomes of one choice in the problem.
    terms: usize,
    /// Made on first use, with the end components in which a policy may stay.
    endless: Option<(Endless<'a>, Rc<EndComponents>)>,
    watch: &'a Watch,
}

impl<'a> Bounded<'a> {
    pub fn new(process: &'a Process<f64>, goal: &'a Goal, scope: &'a Scope, terms: usize, watch: &'a Watch) -> Self {
        Self { process, goal, scope, terms, endless: None, watch }
    }
}

fn values(bounds: Vec<[f64; 2]>) -> Values {
    Values { bounds, exact: Vec::new() }
}

impl Engine<f64> for Bounded<'_> {
    fn best(&mut self, weights: &[Rational], tolerance: f64) -> Option<Best<f64>> {
        let Self { process, goal, scope, watch, .. } = *self;
        let amounts = process.weighted(weights);
        let rounding = rounding(self.terms);
        if let Criterion::Horizon(steps) = goal.criterion {
            return horizon::best(&process.graph, &amounts, steps, rounding, watch);
        }
        let is_average = goal.criterion == Criterion::Average;
        let (endless, loops) = self.endless.get_or_insert_with(|| {
            let endless = Endless::new(&process.graph, rounding, watch);
            let loops = endless.loops_of(|choice| is_average || goal.is_idle(process, choice));
            (endless, loops)
        });
        let choices = match is_average {
            true => endless.average(&amounts, loops, scope, tolerance),
            false => endless.sum(&amounts, loops, scope, tolerance),
        };
        (!watch.is_stopped())
            .then(|| Best { rules: vec![process.rule(&choices)], values: values(endless.sums.bounds.clone()) })
    }

    fn may_linger(&self) -> bool {
        let is_absorbing = |loops: &EndComponents, states: &[u32]| {
            states.len() == 1 && self.process.graph.choices(states[0] as usize).all(|choice| loops.is_inside[choice])
        };
        self.endless.as_ref().is_none_or(|(_, loops)| !loops.members.iter().all(|states| is_absorbing(loops, states)))
    }

    fn evaluate(&mut self, rules: &[Rule<f64>], quantities: &[usize], tolerance: f64) -> Option<Vec<Values>> {
        let Self { process, goal, watch, .. } = *self;
        // A random rule adds up the outcomes of several choices.
        let graph = &process.graph;
        let is_random = rules.iter().any(|rule| rule.places().is_none());
        let most_choices = (0..graph.size()).filter(|_| is_random).map(|it| graph.choices(it).len()).max().unwrap_or(1);
        let rounding = rounding(self.terms * most_choices);
        if let Criterion::Horizon(steps) = goal.criterion {
            let of = |&quantity: &usize| {
                horizon::evaluate(process, rules, &process.amounts[quantity], steps, rounding, watch)
            };
            return quantities.iter().map(|quantity| of(quantity).map(values)).collect();
        }
        let is_zero = |quantity: usize| process.amounts[quantity].sizes.iter().all(|size| *size == 0.0);
        let zeros = || values(vec![[0.0; 2]; graph.size()]);
        if quantities.iter().all(|&quantity| is_zero(quantity)) {
            return Some(quantities.iter().map(|_| zeros()).collect());
        }
        let chain = process.under(&rules[0]);
        let mut endless = Endless::new(&chain.graph, rounding, watch);
        let scope = Scope { first: self.scope.first.clone(), is_barred: Vec::new() };
        let of = |&quantity: &usize| {
            let amounts = &chain.amounts[quantity];
            if is_zero(quantity) {
                return zeros();
            } else if goal.criterion == Criterion::Average {
                let loops = endless.loops_of(|_| true);
                endless.average(amounts, &loops, &scope, tolerance);
            } else {
                let idle = endless.loops_of(|choice| amounts.sizes[choice] == 0.0);
                endless.sum(amounts, &idle, &scope, tolerance);
            }
            values(endless.sums.bounds.clone())
        };
        Some(quantities.iter().map(of).collect()).filter(|_| !watch.is_stopped())
    }
}
