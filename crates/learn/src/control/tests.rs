//! Control against values that are derived by hand.

use std::path::Path;

use surestep_formats::{Overrides, load_problem, parse_problem};
use surestep_model::{Place, Problem, Watch};

use super::optimal::action_values;
use crate::ControlMethod::{self, ExpectedSarsa, FittedQ, QLearning, Sarsa};
use crate::{ControlRules, Method, Outcome, Plan, Setting, Sweep};

/// From the road, the ledge pays 1 for a careful step and −20 for a slip. The detour pays 0.5 at once.
const LEDGE: &str = r#"
discount = 1
start = "road"
transitions = [
  { state = "road", action = "a", next_state = "ledge" },
  { state = "road", action = "b", next_state = "end", reward = 0.5, terminated = true },
  { state = "ledge", action = "a", next_state = "end", reward = 1, terminated = true },
  { state = "ledge", action = "b", next_state = "end", reward = -20, terminated = true },
]
[control]
behavior = "uniform"
features = { road = { a = [1, 0, 0, 0], b = [0, 1, 0, 0] }, ledge = { a = [0, 0, 1, 0], b = [0, 0, 0, 1] } }
"#;

/// The slope of the expected update is 0.68 − κ for positive weights.
const W_TO_2W: &str = r#"
discount = 0.9
transitions = [{ state = "s", action = "a", next_state = "s" }, { state = "s", action = "b", next_state = "s" }]
policies = { mostly_a = { s = { a = 0.9, b = 0.1 } } }
control = { behavior = "mostly_a", features = { s = { a = [1], b = [2] } }, initial_weights = [1] }
"#;

fn parse(text: &str) -> Problem<f64> {
    parse_problem(text, Place::of("test"), Path::new(""), &Overrides::default()).unwrap()
}

fn run(problem: &Problem<f64>, method: ControlMethod, step_size: f64, steps: u64, control: ControlRules) -> Outcome {
    let settings = vec![Setting::new(Method::Control(method), step_size)];
    let plan = Plan { settings, runs: 8, steps, seed: 0, sampling: None, curve_every: None, vectorized: true, control };
    Sweep::new(problem, &plan).unwrap().run(&Watch::default()).remove(0)
}

#[test]
fn each_method_learns_the_values_that_it_aims_at() {
    let problem = parse(LEDGE);
    // With ε = 0.2 the ledge is worth 0.9 · 1 − 0.1 · 20, so only the methods that do not explore go there.
    for (epsilon, ledge) in [(0.0, 1.0), (0.2, -1.1)] {
        let values = action_values(&problem, epsilon).unwrap();
        assert!(values.iter().zip([ledge, 0.5, 1.0, -20.0]).all(|(found, value)| (found - value).abs() < 1e-12));
    }
    let rules = ControlRules { epsilon: 0.2, ..Default::default() };
    for (method, best, tolerance) in
        [(QLearning, 1.0, 1e-6), (FittedQ, 1.0, 1e-6), (ExpectedSarsa, 0.5, 1e-6), (Sarsa, 0.5, 0.5)]
    {
        let outcome = run(&problem, method, 0.01, 100_000, rules);
        assert!(outcome.final_error.mean < tolerance, "{method:?}: {outcome:?}");
        assert!((outcome.greedy_return.mean - best).abs() < 1e-9, "{method:?}: {outcome:?}");
    }
}

#[test]
fn q_learning_grows_at_the_slope_of_its_expected_update() {
    for ridge in [0.0, 0.5, 0.9] {
        let outcome = run(&parse(W_TO_2W), QLearning, 0.001, 20_000, ControlRules { ridge, ..Default::default() });
        assert!((outcome.growth_rate.mean / 0.001 - (0.68 - ridge)).abs() < 0.01, "{ridge}: {outcome:?}");
    }
}

#[test]
fn a_target_network_cures_bairds_star() {
    let problem = load_problem(&"baird-control".into(), &Overrides::default()).unwrap();
    assert_eq!(run(&problem, QLearning, 0.05, 100_000, ControlRules::default()).diverged_runs, 8);
    let cured = run(&problem, FittedQ, 0.05, 300_000, ControlRules::default());
    assert!(cured.is_sound() && cured.final_error.mean < cured.initial_error.mean / 2.0, "{cured:?}");
}

#[test]
fn infinite_values_are_refused() {
    let endless = LEDGE.replace(r#"next_state = "ledge" }"#, r#"next_state = "road", reward = 1 }"#);
    assert!(action_values(&parse(&endless), 0.0).is_none());
}
