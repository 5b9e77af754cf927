//! A finite problem as a simulator.

use surestep_model::{Draws, Fault, Mdp, Problem, Random, Simulator, stream};

use crate::{Actions, Environment, Observations, Spaces, Steps, Task};

/// States travel as single-precision numbers, which count exactly up to here.
const MOST_STATES: usize = 1 << 24;

/// Simulates a finite problem.
pub struct FiniteTask<'a> {
    mdp: &'a Mdp<f64>,
    simulator: Simulator<'a>,
    start: Draws,
}

impl<'a> FiniteTask<'a> {
    /// Prepares `problem`, which needs a start.
    pub fn new(problem: &'a Problem<f64>) -> Result<Self, Fault> {
        if problem.mdp.size() > MOST_STATES {
            return Err(problem.place.fault(format!("there are more than {MOST_STATES} states"), "use solve"));
        }
        Ok(Self {
            mdp: &problem.mdp,
            simulator: Simulator::new(&problem.mdp),
            start: Draws::single(problem.require_start()?),
        })
    }
}

struct Running<'a> {
    task: &'a FiniteTask<'a>,
    states: Vec<usize>,
    random: Random,
}

impl Task for FiniteTask<'_> {
    fn spaces(&self) -> Spaces {
        let most_actions = self.mdp.acting_states().map(|state| self.mdp.choices(state).len()).max().unwrap_or(1);
        Spaces {
            observations: Observations::State,
            actions: Actions::Discrete(most_actions),
            costs: self.mdp.costs().iter().map(str::to_owned).collect(),
        }
    }

    fn environment(&self) -> Result<Box<dyn Environment + '_>, String> {
        Ok(Box::new(Running { task: self, states: Vec::new(), random: stream(0, 0) }))
    }
}

impl Environment for Running<'_> {
    fn reset(&mut self, count: usize, seed: u64) -> Result<Vec<f32>, String> {
        self.random = stream(seed, 0);
        self.states = (0..count).map(|_| self.task.start.draw(&mut self.random)).collect();
        Ok(self.states.iter().map(|&state| state as f32).collect())
    }

    fn step(&mut self, episodes: &[usize], actions: &[f32], steps: &mut Steps) -> Result<(), String> {
        let mdp = self.task.mdp;
        for (&episode, &action) in episodes.iter().zip(actions) {
            let outcome = self
                .task
                .simulator
                .outcome(mdp.choices(self.states[episode]).start + action as usize, &mut self.random);
            self.states[episode] = mdp.next(outcome).unwrap_or(0);
            steps.observations.push(self.states[episode] as f32);
            steps.signals.extend(mdp.signals().map(|signal| mdp.amount(signal, outcome)));
            steps.terminated.push(mdp.next(outcome).is_none());
            steps.truncated.push(false);
        }
        Ok(())
    }
}
