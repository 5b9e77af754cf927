//! The best policy within the limits, by column generation on any criterion and in either kind of number.
//!
//! Each column has the safe end of each of its bounds, so a mixture that the master program finds feasible truly is.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use surestep_model::{Criterion, Part, Rule};
use surestep_numeric::{Figure, Number, Rational};

use super::blend::{blend, normalized};
use super::engine::{Engine, Goal, Start, mean};
use super::process::Process;
use crate::evaluation::Total;
use crate::optimum::generation::{Column, Limits, Outcome, Pricer, generate};
use crate::optimum::{Master, Mixture};

/// A mixture in doubles stays at most this share of a limit's scale inside it, for the rounding of its weights and of a blend.
const GREATEST_MARGIN: f64 = 1e-10;

/// The end of `total` that is worst for a gain with this `sign`, times that sign.
pub fn least_gain(total: &Total, sign: &Rational) -> Option<Rational> {
    let end = total.bounds[usize::from(*sign < Rational::ZERO)];
    Some(total.figure.exact.clone().or(Rational::try_from(end).ok())? * sign)
}

/// The mean of some totals with their chances.
pub fn mixed<N: Number>(totals: &[(N, Total)]) -> Total {
    let exact = totals.iter().map(|(weight, total)| Some(weight.exact()? * total.figure.exact.as_ref()?));
    match exact.collect::<Option<Vec<Rational>>>() {
        Some(terms) => Total::exactly(&Rational::total(terms)),
        None => mean(totals.iter().map(|(weight, total)| (weight.to_double(), total.bounds))),
    }
}

/// A policy that was priced.
struct Priced<N> {
    prices: Vec<Rational>,
    /// Those of a horizon are long, and are found again from the prices.
    rules: Option<Vec<Rule<N>>>,
    /// Of the objective and of each requirement.
    totals: Vec<Total>,
}

pub enum Found<N> {
    /// A feasible policy with its totals, if there is one, and a bound on the gain of any with the multipliers that give it.
    Bounded { feasible: Option<(Vec<Part<N>>, Vec<Total>)>, upper: Option<Rational>, multipliers: Vec<Rational> },
    /// Under these weights, the losses of every policy are at least `least`, which is above the limits.
    Infeasible { weights: Vec<Rational>, least: Rational },
}

pub struct Search<'a, N> {
    engine: &'a mut dyn Engine<N>,
    process: &'a Process<N>,
    goal: &'a Goal,
    start: &'a Start<N>,
    priced: HashMap<Vec<u32>, Priced<N>>,
    /// The prices of the parts of the last mixture.
    pub mixed_prices: Vec<Vec<Rational>>,
}

impl<N: Number> Pricer for Search<'_, N> {
    fn price(&mut self, weights: &[Rational], tolerance: f64) -> Option<(Column, Rational)> {
        // The master's costs are losses, and have negative weights.
        let prices: Vec<Rational> = weights.iter().map(|weight| weight.clone().magnitude()).collect();
        let best = self.engine.best(&self.goal.weights(&prices), tolerance)?;
        let upper = -least_gain(&best.values.total(self.start)?, &-Rational::ONE)?;
        let places: Vec<_> = best.rules.iter().map(Rule::places).collect();
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(places);
        let key = vec![hash as u32, (hash >> 32) as u32];
        if !self.priced.contains_key(&key) {
            let totals = self.totals(&best.rules)?;
            let rules = (!matches!(self.goal.criterion, Criterion::Horizon(_))).then_some(best.rules);
            self.priced.insert(key.clone(), Priced { prices, rules, totals });
        }
        let gains =
            self.priced[&key].totals.iter().zip(&self.goal.gains).map(|(total, (_, sign))| least_gain(total, sign));
        let mut totals: Vec<Rational> = gains.collect::<Option<_>>()?;
        totals[1..].iter_mut().for_each(|gain| *gain = -&*gain);
        Some((Column { policy: key, totals }, upper))
    }
}

impl<'a, N: Number> Search<'a, N> {
    pub fn new(engine: &'a mut dyn Engine<N>, process: &'a Process<N>, goal: &'a Goal, start: &'a Start<N>) -> Self {
        Self { engine, process, goal, start, priced: HashMap::new(), mixed_prices: Vec::new() }
    }

    /// Those of the objective and of each requirement, as closely as the numbers allow.
    fn totals(&mut self, rules: &[Rule<N>]) -> Option<Vec<Total>> {
        let quantities: Vec<usize> = self.goal.gains.iter().map(|(quantity, _)| *quantity).collect();
        self.engine.evaluate(rules, &quantities, 0.0)?.iter().map(|values| values.total(self.start)).collect()
    }

    /// The objective's least gain, if these `totals` keep every limit.
    fn feasible_gain(&self, totals: &[Total]) -> Option<Rational> {
        let gains = totals.iter().zip(&self.goal.gains).map(|(total, (_, sign))| least_gain(total, sign));
        let gains: Vec<Rational> = gains.collect::<Option<_>>()?;
        gains[1..].iter().zip(&self.goal.limits).all(|(gain, limit)| -gain <= *limit).then(|| gains[0].clone())
    }

    /// Searches to within `tolerance`, beginning with the policies of these `hints` at the prices.
    pub fn run(&mut self, hints: &[Vec<Rational>], tolerance: f64) -> Found<N> {
        let count = self.goal.limits.len();
        let values = self.goal.limits.clone();
        let limits = Limits { costs: (0..count).collect(), cost_count: count, aims: values.clone(), values };
        let first = [limits.weights(Rational::ONE, &[])];
        let columns = first.iter().chain(hints).map(|prices| Some(self.price(prices, tolerance)?.0));
        let nothing = |upper| Found::Bounded { feasible: None, upper, multipliers: Vec::new() };
        let Some(mut columns) = columns.collect::<Option<Vec<Column>>>() else { return nothing(None) };
        match generate(self, &mut columns, &limits, tolerance / 2.0) {
            Outcome::Infeasible { weights, least } => Found::Infeasible { weights, least },
            Outcome::Stalled { upper } => nothing(upper),
            Outcome::Mixed { upper: None, .. } => nothing(None),
            Outcome::Mixed { mixture, upper: Some((upper, multipliers)) } => {
                let inner = (!N::EXACT).then(|| self.inside_the_limits(&columns, &multipliers, tolerance)).flatten();
                let feasible = self.policy(&columns, &inner.unwrap_or(mixture), &upper, tolerance);
                Found::Bounded { feasible, upper: Some(upper), multipliers }
            }
        }
    }

    /// The best mixture that keeps a little inside each limit, where any column does, at a small part of the tolerance.
    fn inside_the_limits(&self, columns: &[Column], multipliers: &[Rational], tolerance: f64) -> Option<Mixture> {
        let aim = |(index, limit): (usize, &Rational)| {
            let losses = || columns.iter().map(|column| &column.totals[index + 1]);
            let scale = losses().map(|loss| loss.to_double().abs()).fold(0.0, f64::max);
            let affordable = tolerance / (8 * multipliers.len()) as f64 / multipliers[index].to_double();
            let room = (limit - losses().min()?) / Rational::from(2u8);
            Some(limit - Rational::try_from(affordable.min(GREATEST_MARGIN * scale)).ok()?.min(room))
        };
        let mut master = Master::new(&self.goal.limits.iter().enumerate().map(aim).collect::<Option<Vec<_>>>()?);
        columns.iter().for_each(|column| master.add(&column.totals));
        let penalty = Rational::total(multipliers.to_vec()) * Rational::from(1_000u16) + Rational::ONE;
        Some(master.solve(Some(&penalty))).filter(|mixture| mixture.violation.is_zero())
    }

    /// The policy of `mixture` with its totals, if it is feasible. It has one part if that is within `tolerance` of `upper` too.
    fn policy(
        &mut self,
        columns: &[Column],
        mixture: &Mixture,
        upper: &Rational,
        tolerance: f64,
    ) -> Option<(Vec<Part<N>>, Vec<Total>)> {
        let shares = mixture.shares.iter().map(|(column, share)| (&columns[*column].policy, N::from_rational(share)));
        let mut parts = Vec::new();
        let mut terms = vec![Vec::new(); self.goal.gains.len()];
        for (key, weight) in normalized(shares.collect()) {
            let Priced { prices, rules, totals } = self.priced.remove(key)?;
            let rules = rules.or_else(|| Some(self.engine.best(&self.goal.weights(&prices), tolerance)?.rules))?;
            terms.iter_mut().zip(totals).for_each(|(terms, total)| terms.push((weight.clone(), total)));
            parts.push(Part { weight, rules });
            self.mixed_prices.push(prices);
        }
        let blended = (parts.len() > 1).then(|| blend(self.process, self.goal.criterion, self.start, &parts)).flatten();
        if let Some(rules) =
            blended.filter(|rules| !self.goal.must_end || self.process.resting(&rules[0], self.start).is_empty())
            && let Some(totals) = self.totals(&rules)
            && self
                .feasible_gain(&totals)
                .is_some_and(|gain| Rational::try_from(tolerance).is_ok_and(|it| upper - gain <= it))
        {
            return Some((vec![Part { weight: N::ONE, rules }], totals));
        }
        let totals: Vec<Total> = terms.iter().map(|terms| mixed(terms)).collect();
        self.feasible_gain(&totals).map(|_| (parts, totals))
    }
}

/// A figure of the search as it is reported.
pub fn figure<N: Number>(value: &Rational) -> Figure {
    Figure::of(&N::from_rational(value))
}
