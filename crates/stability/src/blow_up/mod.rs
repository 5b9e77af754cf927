//! Searches for proofs that sampled runs blow up. The checker's module of the same name has the mathematics.

mod ascent;
mod cycle;
mod divergence;
mod drift;
mod piece;
mod sphere;
mod split;
mod updates;

use surestep_model::certificate::{Prover, matrix};
use surestep_model::{Signal, Weighting};
use surestep_numeric::{Dense, ExactMatrix, Rational};
use surestep_verify as checker;

use crate::judge::Judge;
use crate::{Options, Sampled, SampledVerdict, Sampling, Task};

/// `sampled`, with a proof that its runs blow up as its finding, if one is found.
pub fn strengthened(sampled: Sampled, judge: &Judge<'_>, options: &Options, prover: &mut Prover<'_>) -> Sampled {
    let is_stable = sampled.finding.as_ref().is_some_and(|finding| finding.verdict == SampledVerdict::Stable);
    // A certificate holds one draw of random features, and the problem's own discount.
    let is_about_the_problem = options.random_features.is_none() && options.settings.discount == judge.problem.discount;
    let Some(task) =
        (!is_stable && is_about_the_problem).then(|| judge.exact_for_runs(&options.settings, options.full)).flatten()
    else {
        return sampled;
    };
    let run = Run { judge, task, sampling: sampled.sampling };
    let proved = if options.settings.is_one_step() {
        divergence::prove(&run, options, prover)
    } else {
        cycle::prove(&run, options, prover)
    };
    Sampled { finding: proved.or(sampled.finding), ..sampled }
}

/// A sampling of one problem, in exact numbers.
struct Run<'a> {
    judge: &'a Judge<'a>,
    task: &'a Task<Rational>,
    sampling: Sampling,
}

/// A transition that the behaviour can make.
struct Step {
    state: usize,
    choice: usize,
    /// `None` at an ending.
    next: Option<usize>,
    probability: Rational,
    /// ρ.
    ratio: Rational,
    has_reward: bool,
}

impl Run<'_> {
    fn size(&self) -> usize {
        self.judge.problem.mdp.size()
    }

    fn given_start(&self) -> Option<&[Rational]> {
        self.judge.problem.start.as_deref().filter(|_| self.sampling == Sampling::Trajectory)
    }

    /// Where an episode, or an independent draw, starts.
    fn start(&self) -> &[Rational] {
        self.given_start().unwrap_or(&self.task.weights)
    }

    /// The start, if the checker cannot read it off the problem.
    fn stationary(&self) -> Option<checker::Matrix> {
        let is_needed =
            self.given_start().is_none() && matches!(self.judge.prediction.weighting, Weighting::Stationary);
        is_needed.then(|| matrix(&ExactMatrix::vector(&self.task.weights)))
    }

    fn steps_from(&self, state: usize) -> Vec<Step> {
        let (mdp, prediction) = (&self.judge.problem.mdp, self.judge.prediction);
        let mut steps = Vec::new();
        for (choice, chance) in prediction.behavior.taken(mdp, state) {
            let possible = mdp.outcomes(choice).filter(|&outcome| !mdp.probabilities()[outcome].is_zero());
            steps.extend(possible.map(|outcome| Step {
                state,
                choice,
                next: mdp.next(outcome),
                probability: chance * &mdp.probabilities()[outcome],
                ratio: &prediction.target.0[choice] / chance,
                has_reward: !mdp.amount(Signal::Reward, outcome).is_zero(),
            }));
        }
        steps
    }

    /// The steps that can happen. Along a trajectory they are in the order of a breadth-first search.
    fn steps(&self) -> Vec<Step> {
        let mut is_seen: Vec<bool> = self.start().iter().map(|chance| !chance.is_zero()).collect();
        let mut steps: Vec<Step> =
            (0..self.size()).filter(|&state| is_seen[state]).flat_map(|state| self.steps_from(state)).collect();
        let mut done = 0;
        while self.sampling == Sampling::Trajectory && done < steps.len() {
            if let Some(next) = steps[done].next.filter(|&next| !is_seen[next]) {
                is_seen[next] = true;
                steps.extend(self.steps_from(next));
            }
            done += 1;
        }
        steps
    }
}

/// The multiplications that a search may still make.
struct Work(u64);

impl Work {
    fn spend(&mut self, multiplications: usize) {
        self.0 = self.0.saturating_sub(multiplications as u64);
    }

    fn is_spent(&self) -> bool {
        self.0 == 0
    }
}
