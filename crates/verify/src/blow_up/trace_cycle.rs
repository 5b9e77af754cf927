//! Checks that a trace which grows round a cycle makes the second moment explode.
//!
//! A step multiplies the weights by I − αzdᵀ, whose determinant is 1 − αd·z. One lap maps the trace e that it inherits
//! to ce plus a constant. So at each step of the cycle, lap k has d·z = cᵏu + v for two numbers u and v. If c > 1, some
//! u ≠ 0 and no determinant is 0, the determinants of k laps multiply to exp(Θ(k²)). The chance of k laps falls only
//! exponentially, and the slab lemma ends the proof.

use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use super::format::{Move, TraceCycleClaim};
use super::{Learner, dot};
use crate::format::{Method, Sampling, Transition};
use crate::model::{Model, is_in_unit_interval};
use crate::{Checked, Fraction, require};

const MOST_MOVES: usize = 1_024;

/// Claim: along trajectories, from almost every start, E|w|² outgrows every exponential.
pub fn check(model: &Model, claim: &TraceCycleClaim) -> Checked<String> {
    let learner = Learner::new(model, Sampling::Trajectory, claim.stationary.as_ref())?;
    let lambda = &claim.lambda.0;
    let is_covered = claim.method == Method::Td || (claim.method == Method::Etd && lambda.is_zero());
    require(is_covered && is_in_unit_interval(lambda), "the method is neither TD(λ) nor ETD(0)")?;
    let steps = possible_steps(&learner, claim)?;
    let (path, cycle) = steps.split_at(claim.path.len());

    let mut trace = Trace::new(&learner, claim);
    let growth: BigRational = cycle.iter().map(|row| &trace.decay * learner.ratio(row)).product();
    require(growth > BigRational::one(), "the trace does not grow round the cycle")?;
    let on_path = trace.follow(path);
    let first_lap = trace.follow(cycle);
    let second_lap = trace.follow(cycle);
    require(first_lap != second_lap, "the part of the trace that grows does not reach the determinants")?;

    let step_sizes = match &claim.step_size {
        // Each of the countably many determinants is 0 at one step size at most.
        None => "all but countably many step sizes".to_owned(),
        Some(step_size) => {
            require(step_size.0.is_positive(), "the step size is not positive")?;
            let singular = step_size.0.recip();
            require(!on_path.contains(&singular), "a step of the path is singular")?;
            for (first, second) in first_lap.iter().zip(&second_lap) {
                let growing = (second - first) / (&growth - BigRational::one());
                let fixed = first - &growing;
                require(!is_reached(&growth, &growing, &(&singular - fixed)), "a step of some lap is singular")?;
            }
            format!("step size {step_size}")
        }
    };
    Ok(format!(
        "Sampled runs of {} (λ = {}) along trajectories are unstable in mean square at {step_sizes}, from almost every start: a cycle multiplies the trace by {}.",
        claim.method,
        claim.lambda,
        Fraction(growth)
    ))
}

/// The path and then the cycle. Requires that the behaviour can take them from a start state, and that the cycle closes.
fn possible_steps<'a>(learner: &Learner<'a>, claim: &TraceCycleClaim) -> Checked<Vec<&'a Transition>> {
    let moves: Vec<&Move> = claim.path.iter().chain(&claim.cycle).collect();
    require(moves.len() <= MOST_MOVES, "the path and the cycle have more than 1,024 moves")?;
    let (first, last) = claim.cycle.first().zip(claim.cycle.last()).ok_or("the cycle is empty")?;
    require(last.next_state == first.state, "the cycle does not close")?;
    require(moves.windows(2).all(|pair| pair[0].next_state == pair[1].state), "the moves do not follow each other")?;
    let start = learner.model.state(&moves[0].state)?;
    require(learner.start.entry(start, 0).is_positive(), "the path does not begin at a start state")?;
    let possible = |wanted: &Move| {
        let mut rows = learner.behavior.steps.iter().map(|step| step.row).filter(|row| !row.terminated);
        rows.find(|row| row.state == wanted.state && row.action == wanted.action && row.next_state == wanted.next_state)
            .ok_or_else(|| "the behaviour cannot make one of the moves".to_owned())
    };
    moves.into_iter().map(possible).collect()
}

/// Whether cᵏ · `growing` = `wanted` for some k ≥ 0, where c = `growth` > 1.
fn is_reached(growth: &BigRational, growing: &BigRational, wanted: &BigRational) -> bool {
    if growing.is_zero() {
        return wanted.is_zero();
    }
    // In lowest terms, the numerator of cᵏ is the kth power of that of c, which is at least 2.
    let needed = wanted / growing;
    let mut laps = 0u32;
    while growth.numer().pow(laps) < *needed.numer() {
        laps += 1;
    }
    growth.numer().pow(laps) == *needed.numer() && growth.denom().pow(laps) == *needed.denom()
}

/// The trace within one episode.
struct Trace<'a> {
    learner: &'a Learner<'a>,
    is_emphatic: bool,
    /// γλ for TD, and γ for ETD.
    decay: BigRational,
    /// The last z of TD.
    eligibility: Vec<BigRational>,
    /// The last ρF of ETD.
    follow_on: BigRational,
}

impl<'a> Trace<'a> {
    fn new(learner: &'a Learner<'a>, claim: &TraceCycleClaim) -> Self {
        let discount = &learner.model.problem.discount.0;
        let is_emphatic = claim.method.is_emphatic();
        let decay = if is_emphatic { discount.clone() } else { discount * &claim.lambda.0 };
        Self { learner, is_emphatic, decay, eligibility: Vec::new(), follow_on: BigRational::zero() }
    }

    /// Takes `steps`, and gives d·z at each.
    fn follow(&mut self, steps: &[&Transition]) -> Vec<BigRational> {
        steps.iter().map(|row| self.step(row)).collect()
    }

    fn step(&mut self, row: &Transition) -> BigRational {
        let ratio = self.learner.ratio(row);
        let features = self.learner.features(row);
        let difference = self.learner.difference(row);
        if self.is_emphatic {
            // F ← 1 + γρ⁻F, and z = ρFφ.
            self.follow_on = ratio * (&self.decay * &self.follow_on + BigRational::one());
            return &self.follow_on * dot(&difference, &features);
        }
        // z ← ρ(γλz + φ).
        self.eligibility.resize(features.len(), BigRational::zero());
        for (entry, feature) in self.eligibility.iter_mut().zip(features) {
            *entry = &ratio * (&self.decay * &*entry + feature);
        }
        dot(&difference, &self.eligibility)
    }
}
