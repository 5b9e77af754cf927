//! Column generation: price the limits, find the best policy at those prices, mix again, and repeat.

use surestep_model::{Limit, Mdp, Policy};
use surestep_numeric::{Number, Rational};

use super::master::{Master, Mixture};

/// How often the cap on the multipliers is raised before feasibility is settled on its own.
const RAISES: usize = 5;

/// A deterministic policy.
#[derive(Clone)]
pub struct Column {
    /// Its choice in each state.
    pub policy: Vec<u32>,
    /// Its return, then each cost of the process.
    pub totals: Vec<Rational>,
}

/// Solves the problem without limits, for a weighted sum of the reward and the costs.
pub trait Pricer {
    /// A policy within about `tolerance` of the best for these `weights`, and a bound on the best. `None` gives up.
    fn price(&mut self, weights: &[Rational], tolerance: f64) -> Option<(Column, Rational)>;
}

/// How the search ended.
pub enum Outcome {
    /// The best mixture found, and the least bound on the optimum with the multipliers that gave it.
    Mixed { mixture: Mixture, upper: Option<(Rational, Vec<Rational>)> },
    /// Under these weights, every policy's costs are at least `least`, which is above the limits.
    Infeasible { weights: Vec<Rational>, least: Rational },
    /// Neither a feasible mixture nor a proof that there is none.
    Stalled { upper: Option<Rational> },
}

/// The limits of one search.
pub struct Limits {
    /// The index of each limited cost, and how many costs the process has.
    pub costs: Vec<usize>,
    pub cost_count: usize,
    /// The limits that the bounds are about.
    pub values: Vec<Rational>,
    /// The limits that the mixture aims at, a little inside.
    pub aims: Vec<Rational>,
}

impl Limits {
    /// Aims at the limits themselves.
    pub fn new(limits: &[Limit], cost_count: usize) -> Self {
        let values: Vec<Rational> = limits.iter().map(|limit| limit.value.clone()).collect();
        Self { costs: limits.iter().map(|limit| limit.cost).collect(), cost_count, aims: values.clone(), values }
    }

    /// The weight of the reward and of each cost of the process.
    pub fn weights(&self, reward: Rational, multipliers: &[Rational]) -> Vec<Rational> {
        let mut weights = vec![Rational::ZERO; self.cost_count + 1];
        weights[0] = reward;
        self.costs.iter().zip(multipliers).for_each(|(cost, multiplier)| weights[cost + 1] = -multiplier);
        weights
    }

    /// The return and the limited costs of a column.
    pub fn limited(&self, column: &Column) -> Vec<Rational> {
        [0].into_iter().chain(self.costs.iter().map(|cost| cost + 1)).map(|at| column.totals[at].clone()).collect()
    }
}

/// With one limit, the price at which the cost would meet it, by the secant through the last two `trials` of price and
/// breach. Where the cost is a smooth function of the price this converges far faster than the mixture's own price.
fn secant(trials: &[(f64, f64)]) -> Option<Rational> {
    let [.., (old_price, old_breach), (price, breach)] = *trials else { return None };
    let too_low = trials.iter().filter(|(_, breach)| *breach > 0.0).map(|(price, _)| *price).fold(0.0, f64::max);
    let too_high = trials.iter().filter(|(_, breach)| *breach <= 0.0).map(|(price, _)| *price).reduce(f64::min)?;
    // Going a little too far lands on the other side, and the mixture needs both.
    let guess = price - 1.1 * breach * (price - old_price) / (breach - old_breach);
    Rational::try_from(guess).ok().filter(|_| too_low < guess && guess < too_high)
}

/// Adds to `columns`, which must not be empty, until the mixture is within `tolerance` of the bound or cannot improve.
pub fn generate(pricer: &mut dyn Pricer, columns: &mut Vec<Column>, limits: &Limits, tolerance: f64) -> Outcome {
    let mut master = Master::new(&limits.aims);
    columns.iter().for_each(|column| master.add(&limits.limited(column)));
    let breach = |column: &Column| {
        limits.limited(column)[1..]
            .iter()
            .zip(&limits.aims)
            .map(|(cost, aim)| (cost - aim).to_double())
            .fold(f64::MIN, f64::max)
    };
    // Low prices first: they are near the answer, and far easier to solve than the least cost.
    let guess = Rational::try_from(0.05 * columns[0].totals[0].to_double().abs() / breach(&columns[0])).ok();
    let mut penalty = guess.filter(|guess| *guess > Rational::ZERO).unwrap_or(Rational::ONE);
    let mut raises = 0;
    let mut upper = None::<(Rational, Vec<Rational>)>;
    let mut sharpness = 0.05;
    let mut trials = vec![(0.0, breach(&columns[0]))];
    let mut last_gap = f64::INFINITY;
    loop {
        let mut mixture = master.solve(Some(&penalty));
        let mut reward_weight = Rational::ONE;
        let is_feasible = mixture.violation.is_zero();
        if !is_feasible {
            let nearest = master.solve(None);
            penalty *= Rational::from(4u8).pow(1 + raises as isize / 8);
            raises += 1;
            if nearest.violation.is_zero() {
                continue;
            } else if raises > RAISES {
                mixture = nearest;
                reward_weight = Rational::ZERO;
                raises = RAISES;
            }
        }
        let gap =
            upper.as_ref().map_or(mixture.value.clone().magnitude(), |(upper, _)| upper - &mixture.value).to_double();
        let is_closed = |upper: &Rational| {
            is_feasible && Rational::try_from(tolerance).is_ok_and(|tolerance| upper - &mixture.value <= tolerance)
        };
        if upper.as_ref().is_some_and(|(upper, _)| is_closed(upper)) {
            return Outcome::Mixed { mixture, upper };
        }
        let is_on_course = is_feasible
            && tolerance > 0.0
            && limits.aims.len() == 1
            && gap < std::mem::replace(&mut last_gap, gap) / 2.0;
        let prices =
            secant(&trials).filter(|_| is_on_course).map_or_else(|| mixture.multipliers.clone(), |price| vec![price]);
        let needed =
            sharpness * if reward_weight.is_zero() { mixture.violation.to_double() } else { gap.max(8.0 * tolerance) };
        let Some((column, best)) = pricer.price(&limits.weights(reward_weight.clone(), &prices), needed) else {
            break give_up(mixture, upper, is_feasible);
        };
        let bound = &best + Rational::dot(&prices, &limits.values);
        if reward_weight.is_zero() && bound < Rational::ZERO {
            return Outcome::Infeasible { weights: prices, least: -best };
        } else if !reward_weight.is_zero() {
            trials.push((prices[0].to_double(), breach(&column)));
            upper = upper.filter(|(upper, _)| *upper < bound).or(Some((bound, prices.clone())));
        }
        let weights = limits.weights(reward_weight.clone(), &mixture.multipliers);
        let improves =
            Rational::dot(&weights, &column.totals) + Rational::dot(&mixture.multipliers, &limits.aims) > mixture.value;
        if improves && columns.iter().all(|known| known.policy != column.policy) {
            master.add(&limits.limited(&column));
            columns.push(column);
        } else if (is_feasible || reward_weight.is_zero()) && prices == mixture.multipliers {
            // Nothing better at these prices: look more closely, as long as doubles can.
            sharpness /= 100.0;
            if sharpness < 1e-16 {
                break give_up(mixture, upper, is_feasible);
            }
        }
    }
}

fn give_up(mixture: Mixture, upper: Option<(Rational, Vec<Rational>)>, is_feasible: bool) -> Outcome {
    if is_feasible {
        Outcome::Mixed { mixture, upper }
    } else {
        Outcome::Stalled { upper: upper.map(|(upper, _)| upper) }
    }
}

/// The stationary policy whose occupancy is the sum of the `parts`: each a policy, with its share of the visits.
/// Where none of them goes, it makes the `fallback` choice.
pub fn mix<N: Number>(mdp: &Mdp<N>, parts: &[(&[u32], Vec<N>)], fallback: &[u32]) -> Policy<N> {
    let mut policy = vec![N::ZERO; mdp.choice_count()];
    for state in mdp.acting_states() {
        if parts.iter().all(|(_, visits)| visits[state] == N::ZERO) {
            policy[fallback[state] as usize] = N::ONE;
        } else if parts.iter().all(|(choices, _)| choices[state] == parts[0].0[state]) {
            policy[parts[0].0[state] as usize] = N::ONE;
        } else {
            let total = N::total(parts.iter().map(|(_, visits)| visits[state].clone()));
            parts
                .iter()
                .for_each(|(choices, visits)| policy[choices[state] as usize] += &(visits[state].clone() / &total));
        }
    }
    Policy(policy)
}
