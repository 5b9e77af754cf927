//! The chance that the sampled check passes, by simulating it.

use rayon::prelude::*;
use surestep_model::{Draws, Problem, Proposal, Random, Signal, Simulator, stream};
use surestep_numeric::{Evidence, Figure, Number};

use super::{Options, SampledCheck};

/// An episode is cut once γᵗ is below this.
const NEGLIGIBLE: f64 = 1e-6;
const LONGEST_EPISODE: usize = 10_000_000;
const MOST_TRIALS: u64 = 10_000;
const FEWEST_TRIALS: u64 = 100;
/// The steps to spend on one sample size, by default and on request.
const STEPS: f64 = 3e7;
const STEPS_IN_FULL: f64 = 3e9;

struct Check<'a> {
    problem: &'a Problem<f64>,
    proposal: &'a Proposal<f64>,
    simulator: Simulator<'a>,
    start: Draws,
    old: Draws,
    discount: f64,
}

/// The sums over one state's visits, each weighted by γᵗ.
#[derive(Clone, Copy, Default)]
struct Sums {
    weight: f64,
    cost_to_go: f64,
    ratio: f64,
}

pub fn estimate(problem: &Problem<f64>, episodes: u32, options: &Options) -> Option<SampledCheck> {
    let mdp = &problem.mdp;
    let proposal = problem.proposal.as_ref()?;
    let start = Draws::single(problem.start.as_deref()?);
    let old = Draws::of_policy(mdp, &proposal.old);
    let check = Check { problem, proposal, simulator: Simulator::new(mdp), start, old, discount: problem.gamma() };

    // The number of trials is set from separate episodes, so that it does not depend on their results.
    let pilot = &mut stream(options.seed, u64::MAX);
    let mut steps = Vec::new();
    let length =
        (0..16).map(|_| check.episode(&mut steps, pilot).map(|()| steps.len() as f64 / 16.0)).sum::<Option<f64>>()?;
    let work = (f64::from(episodes) * length + mdp.size() as f64) * problem.limits.len() as f64;
    let trials = ((if options.full { STEPS_IN_FULL } else { STEPS } / work) as u64).min(MOST_TRIALS);
    if trials < FEWEST_TRIALS {
        return None;
    }
    let trial =
        |index| check.passes(episodes, &mut stream(options.seed, u64::from(episodes) << 32 | index)).map(u64::from);
    let passed = (0..trials).into_par_iter().map(trial).sum::<Option<u64>>()?;
    Some(SampledCheck {
        episodes,
        accept_probability: Figure::of(&(passed as f64 / trials as f64)),
        evidence: Evidence::Statistical,
        simulation: Some((trials, [lower_bound(passed, trials), 1.0 - lower_bound(trials - passed, trials)])),
    })
}

impl Check<'_> {
    /// Fills `steps` with the state, choice, outcome and γᵗ of each step, unless the episode is too long to hold.
    fn episode(&self, steps: &mut Vec<(usize, usize, usize, f64)>, random: &mut Random) -> Option<()> {
        steps.clear();
        let mut next = Some(self.start.draw(random));
        let mut weight = 1.0;
        while let Some(state) = next.filter(|_| weight >= NEGLIGIBLE && steps.len() < LONGEST_EPISODE) {
            let (choice, outcome) = self.simulator.step(&self.old, state, random);
            steps.push((state, choice, outcome, weight));
            next = self.problem.mdp.next(outcome);
            weight *= self.discount;
        }
        (steps.len() < LONGEST_EPISODE).then_some(())
    }

    /// Whether mean episode cost + mean of Σ γᵗρₜ(cost-to-go − its state's mean) is within each limit.
    fn passes(&self, episodes: u32, random: &mut Random) -> Option<bool> {
        let mdp = &self.problem.mdp;
        let limits = &self.problem.limits;
        let mut steps = Vec::new();
        let mut tallies = vec![(0.0, vec![Sums::default(); mdp.size()]); limits.len()];
        for _ in 0..episodes {
            self.episode(&mut steps, random)?;
            for (limit, (total, by_state)) in limits.iter().zip(&mut tallies) {
                let mut cost_to_go = 0.0;
                for &(state, choice, outcome, weight) in steps.iter().rev() {
                    cost_to_go = mdp.amount(Signal::Cost(limit.cost), outcome) + self.discount * cost_to_go;
                    let ratio = self.proposal.new.0[choice] / self.proposal.old.0[choice];
                    let sums = &mut by_state[state];
                    sums.weight += weight;
                    sums.cost_to_go += weight * cost_to_go;
                    sums.ratio += weight * ratio;
                    *total += weight * ratio * cost_to_go;
                }
                *total += cost_to_go;
            }
        }
        Some(limits.iter().zip(tallies).all(|(limit, (total, by_state))| {
            let baselines: f64 = by_state
                .iter()
                .filter(|sums| sums.weight > 0.0)
                .map(|sums| sums.ratio * sums.cost_to_go / sums.weight)
                .sum();
            // A tie passes, and rounding must not break it.
            total - baselines - 1e-12 * total.abs() <= f64::from(episodes) * limit.value.to_double()
        }))
    }
}

/// Clopper and Pearson's bound: the p at which `passed` or more of `trials` has a chance of 2.5%.
fn lower_bound(passed: u64, trials: u64) -> f64 {
    if passed == 0 {
        return 0.0;
    }
    let below = |p: f64| {
        let terms = (0..passed).scan(trials as f64 * (-p).ln_1p(), |log_term, k| {
            let next = *log_term + ((trials - k) as f64 / (k + 1) as f64 * p / (1.0 - p)).ln();
            Some(std::mem::replace(log_term, next).exp())
        });
        terms.sum::<f64>()
    };
    let bisect = |(low, high): (f64, f64), _| {
        if below(low.midpoint(high)) > 0.975 { (low.midpoint(high), high) } else { (low, low.midpoint(high)) }
    };
    (0..40).fold((0.0, 1.0), bisect).0
}

#[cfg(test)]
mod tests {
    use super::lower_bound;

    #[test]
    fn the_bound_solves_its_closed_forms() {
        // All of n pass with chance pⁿ, and at least one with chance 1 − (1 − p)ⁿ.
        assert!((lower_bound(500, 500) - 0.025f64.powf(1.0 / 500.0)).abs() < 1e-9);
        assert!((lower_bound(1, 500) - (1.0 - 0.975f64.powf(1.0 / 500.0))).abs() < 1e-9);
    }
}
