//! Each criterion in fractions. The values that it finds are the witnesses of a certificate.

mod endless;

use surestep_model::{Criterion, Rule, Watch};
use surestep_numeric::{Dense, ExactMatrix, Rational, Sparse, common_denominator};

use super::bounded::Bounded;
use super::engine::{Best, Engine, Goal, NO_VALUE, Values};
use super::graph::{Graph, NONE};
use super::loops::EndComponents;
use super::process::Process;
use endless::{Optimum, Task, improve, moves, picked};

const MOST_SITUATIONS: usize = 20_000;
/// The most work in one backward induction, in products of machine words, and the most rows in its policy.
const MOST_INDUCTION_WORK: u128 = 1_000_000_000;
const MOST_INDUCTION_ROWS: u128 = 500_000;

/// Whether `process` is within the size for exact work.
pub fn is_affordable(process: &Process<Rational>, criterion: Criterion) -> bool {
    let graph = &process.graph;
    let chances = (0..graph.choice_count()).flat_map(|choice| graph.outcomes(choice).map(|(_, chance)| chance));
    // Rescaled rows each bring a denominator of their own, and every choice would carry them all.
    let Some(denominator) = common_denominator(chances, (1 << 31) / graph.outcome_count()) else { return false };
    let Criterion::Horizon(steps) = criterion else { return graph.size() <= MOST_SITUATIONS };
    let (steps, bits) = (steps as u128, 8 * denominator.to_le_bytes().len() as u128);
    let work = graph.outcome_count() as u128 * steps * (8 + steps * bits / 64) * bits.div_ceil(64);
    work <= MOST_INDUCTION_WORK && steps * graph.size() as u128 <= MOST_INDUCTION_ROWS
}

pub struct Exact<'a, 'b> {
    pub process: &'a Process<Rational>,
    pub goal: &'a Goal,
    pub is_barred: &'a [bool],
    /// The same process in doubles.
    pub hints: Option<&'a mut Bounded<'b>>,
    pub watch: &'a Watch,
}

impl Exact<'_, '_> {
    /// The best sum where a policy may rest in the `idle` components.
    fn sum(&self, task: &Task<'_>, amounts: &[Rational], idle: &EndComponents, is_barred: &[bool]) -> Option<Optimum> {
        let graph = task.graph;
        let staying = |state: usize| graph.choices(state).find(|&it| idle.is_inside[it]).map_or(NONE, |it| it as u32);
        let staying: Vec<u32> = (0..graph.size()).map(staying).collect();
        task.sum(amounts, idle, &vec![Rational::ZERO; idle.members.len()], &staying, is_barred)
    }

    /// The values after `steps` backups, in each of which `settle` makes values of the action values, given the step.
    fn induction(
        &self,
        amounts: &[Rational],
        steps: usize,
        mut settle: impl FnMut(usize, &ExactMatrix) -> ExactMatrix,
    ) -> Option<Values> {
        let graph = &self.process.graph;
        let amounts = ExactMatrix::vector(amounts);
        let onward = moves(graph, 0..graph.choice_count(), None);
        let mut values = ExactMatrix::vector(&vec![Rational::ZERO; graph.size()]);
        for step in (0..steps).rev() {
            if self.watch.is_stopped() {
                return None;
            }
            values = settle(step, &values.after(&onward).plus(&Rational::ONE, &amounts));
        }
        Some(described(vec![values], |_| true))
    }
}

/// The `exact` values with bounds for those that are finite.
fn described(exact: Vec<ExactMatrix>, is_finite: impl Fn(usize) -> bool) -> Values {
    let around = |value: f64| [value - 4.0 * f64::EPSILON * value.abs(), value + 4.0 * f64::EPSILON * value.abs()];
    let bounds = |(situation, &value): (usize, &f64)| if is_finite(situation) { around(value) } else { NO_VALUE };
    Values { bounds: exact[0].to_doubles().entries().iter().enumerate().map(bounds).collect(), exact }
}

fn values_of(graph: &Graph<Rational>, Optimum { values, bias, policy }: Optimum) -> Values {
    let exact = [values].into_iter().chain(bias).collect();
    described(exact, |situation| policy[situation] != NONE || graph.choices(situation).is_empty())
}

impl Engine<Rational> for Exact<'_, '_> {
    fn best(&mut self, weights: &[Rational], _: f64) -> Option<Best<Rational>> {
        let Self { process, goal, watch, .. } = *self;
        let graph = &process.graph;
        let amounts = process.weighted(weights).means;
        if let Criterion::Horizon(steps) = goal.criterion {
            let mut rules = Vec::new();
            let values = self.induction(&amounts, steps, |_, action_values| {
                let mut policy = process.only_policy();
                improve(action_values, |situation| graph.choices(situation), &mut policy);
                rules.push(process.rule(&policy));
                picked(action_values, &policy)
            })?;
            rules.reverse();
            return Some(Best { rules, values });
        }
        let mut hint = process.only_policy();
        if let Some(hinted) = self.hints.as_mut().and_then(|hints| hints.best(weights, 0.0)) {
            let places = hinted.rules[0].places().unwrap_or_default();
            hint.iter_mut().zip(places).for_each(|(choice, &place)| *choice = choice.saturating_add(place.into()));
        }
        let task = Task { graph, hint: &hint, watch };
        let optimum = match goal.criterion {
            Criterion::Average => task.average(&amounts)?,
            _ => self.sum(&task, &amounts, &graph.end_components(|it| goal.is_idle(process, it)), self.is_barred)?,
        };
        Some(Best { rules: vec![process.rule(&optimum.policy)], values: values_of(graph, optimum) })
    }

    fn evaluate(&mut self, rules: &[Rule<Rational>], quantities: &[usize], _: f64) -> Option<Vec<Values>> {
        let Self { process, goal, watch, .. } = *self;
        if let Criterion::Horizon(steps) = goal.criterion {
            let followed = |step: usize, action_values: &ExactMatrix| {
                let rule = &rules[step.min(rules.len() - 1)];
                let rows = (0..process.graph.size()).map(|situation| process.taken(rule, situation).collect());
                action_values.after(&Sparse::from_rows(rows))
            };
            return quantities.iter().map(|&it| self.induction(&process.amounts[it].means, steps, followed)).collect();
        }
        let chain = process.under(&rules[0]);
        let task = Task { graph: &chain.graph, hint: &chain.only_policy(), watch };
        let of = |&quantity: &usize| {
            let amounts = &chain.amounts[quantity];
            let optimum = match goal.criterion {
                Criterion::Average => task.average(&amounts.means)?,
                _ => {
                    self.sum(&task, &amounts.means, &chain.graph.end_components(|it| amounts.sizes[it] == 0.0), &[])?
                }
            };
            Some(values_of(&chain.graph, optimum))
        };
        quantities.iter().map(of).collect()
    }
}
