//! Sampled runs of control, with linear action values Q(s, a) = w · φ(s, a).

mod agent;
mod optimal;
#[cfg(test)]
mod tests;

use surestep_linalg::Matrix;
use surestep_model::{Control, Draws, Faults, Place, Problem, Simulator, Watch, stream};
use surestep_stability::Source;

use crate::course::{Course, Trace, follow};
use crate::error::Error;
use crate::kernel::Reading;
use crate::{ControlMethod, Method, Plan, Sampling, Setting};
use agent::Agent;

/// What the methods of control share in a sweep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ControlRules {
    /// ε, the chance that an ε-greedy policy draws its action uniformly.
    pub epsilon: f64,
    /// κ, which pulls the weights towards 0.
    pub ridge: f64,
    /// The steps between two copies of the weights to the target network.
    pub target_every: u64,
}

impl Default for ControlRules {
    fn default() -> Self {
        Self { epsilon: 0.1, ridge: 0.0, target_every: 1_000 }
    }
}

/// What all runs share.
pub struct World<'a> {
    problem: &'a Problem<f64>,
    control: &'a Control<f64>,
    discount: f64,
    pub sampling: Sampling,
    simulator: Simulator<'a>,
    behavior: Draws,
    /// Where an episode, or an independent draw, starts.
    start: Draws,
    /// For each method, the distance from the action values that it aims at.
    errors: Vec<(ControlMethod, Error)>,
}

impl<'a> World<'a> {
    pub fn new(problem: &'a Problem<f64>, plan: &Plan) -> Result<Self, Faults> {
        let no_task = || {
            let help = "add one, as `surestep examples baird-control` shows, or choose a method of prediction";
            problem.place.fault("there is no [control] to learn", help)
        };
        let mdp = &problem.mdp;
        let control = problem.control.as_ref().ok_or_else(no_task)?;
        control.validate(problem)?;
        let weights = control.state_weights(problem).map_err(|error| control.place.fault(error, "give a weighting"))?;
        let mut methods: Vec<ControlMethod> = plan.settings.iter().filter_map(|it| it.method.control()).collect();
        methods.dedup();

        let asked = plan.sampling.or((methods == [ControlMethod::Sarsa]).then_some(Sampling::Trajectory));
        let source = Source::of_behavior(problem, &control.behavior, &control.weighting, &weights, asked);
        if source.sampling == Sampling::Independent && methods.contains(&ControlMethod::Sarsa) {
            let cause = "sarsa follows its own policy, so it cannot learn from independent draws";
            let help =
                "run it on its own, or pass `--sampling trajectory`, where the weighting only measures the error";
            return Err(Place::option("sampling").fault(cause, help).into());
        }

        let features = Matrix::new(mdp.choice_count(), control.feature_count, control.features.clone());
        let pair_weights: Vec<f64> =
            mdp.pairs().map(|(state, choice)| weights[state] * control.behavior.0[choice]).collect();
        let mut errors = Vec::new();
        for method in methods {
            let epsilon = if method.explores() { plan.control.epsilon } else { 0.0 };
            let values = optimal::action_values(problem, epsilon).ok_or_else(|| {
                let cause = "the best action values are infinite, or too slow to settle, so no error can be measured";
                control.place.fault(cause, "lower the discount")
            })?;
            errors.push((method, Error::new(&features, &pair_weights, &values)));
        }
        Ok(Self {
            problem,
            control,
            discount: problem.gamma(),
            sampling: source.sampling,
            simulator: Simulator::new(mdp),
            behavior: Draws::of_policy(mdp, &control.behavior),
            start: Draws::single(&source.start),
            errors,
        })
    }

    /// Runs `settings`, which share a method, unless `watch` stops it.
    pub fn run(&self, plan: &Plan, settings: &[Setting], index: u64, watch: &Watch) -> Option<Vec<Trace>> {
        let (method, error) = self.errors.iter().find(|(method, _)| Method::Control(*method) == settings[0].method)?;
        let weights = self.control.initial_weights.clone().unwrap_or(vec![0.0; self.control.feature_count]);
        // Each agent draws the same stream, so all but those of SARSA see the same transitions.
        let agent = |setting: &Setting| {
            let agent = Agent::new(self, *method, plan.control, setting.step_size, &weights, stream(plan.seed, index));
            (agent, Reading::default())
        };
        let mut agents = Agents { agents: settings.iter().map(agent).collect(), weights: &weights, error };
        let mut traces = follow(&mut agents, plan, settings, watch)?;
        for (trace, (agent, _)) in traces.iter_mut().zip(&agents.agents) {
            trace.greedy_return = optimal::greedy_return(self.problem, self.control, &agent.weights);
        }
        Some(traces)
    }
}

struct Agents<'a> {
    agents: Vec<(Agent<'a>, Reading)>,
    /// The initial weights.
    weights: &'a [f64],
    error: &'a Error,
}

impl Course for Agents<'_> {
    fn errors_at_first(&self) -> (f64, f64) {
        (self.error.of(self.weights), self.error.of(&vec![0.0; self.weights.len()]))
    }

    fn advance(&mut self, done: u64, stop: u64) {
        for (agent, reading) in &mut self.agents {
            for step in done..stop {
                agent.learn(step);
                reading.note(self.error.of(&agent.weights), step + 1);
                reading.sum += reading.error;
            }
        }
    }

    fn read(&self, readings: &mut Vec<Reading>) {
        readings.extend(self.agents.iter().map(|(_, reading)| *reading));
    }
}
