//! On random problems, no claim contradicts a run that follows the definition of its method outcome by outcome.

use std::path::Path;

use rand::RngExt;
use surestep_control::{Findings, FixedPoint, InitialRun, Method, Options, Settings, Starts, Verdict, analyze};
use surestep_formats::{Overrides, parse_problem};
use surestep_linalg::{Matrix, add_scaled, dot, length};
use surestep_model::certificate::{self, Prover};
use surestep_model::{Place, Problem, Random, Signal, stream};
use surestep_numeric::{Number, Rational, ratio};

const PROBLEMS: u64 = 90;
const STEPS: usize = 3_000;
const BLOWN_UP: f64 = 1e8;

/// Some have endings, a stationary weighting, or a last feature that repeats the first.
fn random_problem(random: &mut Random) -> Problem<Rational> {
    let states = random.random_range(2..7);
    let least = if random.random_bool(0.5) { 0 } else { -4 };
    let count = random.random_range(1..5);
    let is_dependent = random.random_bool(0.25);
    let mut transitions = String::new();
    let mut features = String::new();
    for state in 0..states {
        for action in 0..random.random_range(2..4) {
            // The first action of each state leads on round a ring, so that all states are visited.
            let first = if action == 0 { (state + 1) % states } else { random.random_range(0..states) };
            for (next, ends) in [(first, false), (random.random_range(0..states), random.random_bool(0.1))] {
                let reward = random.random_range(-3..5);
                transitions += &format!(
                    "{{state = {state}, action = {action}, next_state = {next}, probability = 0.5, reward = {reward}, terminated = {ends}}},"
                );
            }
            let mut row: Vec<i32> = (0..count).map(|_| random.random_range(least..6)).collect();
            row.extend(is_dependent.then_some(2 * row[0]));
            features += &format!("features.{state}.{action} = {row:?}\n");
        }
    }
    let weighting = if random.random_bool(0.5) { "uniform" } else { "stationary" };
    let initial: Vec<i32> = (0..count + usize::from(is_dependent)).map(|_| random.random_range(-9..30)).collect();
    let text = format!(
        "discount = 0.95\nstart = 0\ntransitions = [{transitions}]\n[control]\nbehavior = 'uniform'\nweighting = '{weighting}'\ninitial_weights = {initial:?}\n{features}"
    );
    parse_problem(&text, Place::of("random"), Path::new(""), &Overrides::default()).unwrap()
}

struct Learner {
    problem: Problem<f64>,
    pair_weights: Vec<f64>,
    epsilon: f64,
    ridge: f64,
    discount: f64,
    /// What turns the mean of δφ − κw into a step.
    gain: Matrix,
}

impl Learner {
    fn new(problem: &Problem<Rational>, settings: &Settings, step_size: f64) -> Self {
        let problem = problem.to_doubles();
        let control = problem.control.as_ref().unwrap();
        let states = control.state_weights(&problem).unwrap();
        let pair_weights: Vec<f64> =
            problem.mdp.pairs().map(|(state, pair)| states[state] * control.behavior.0[pair]).collect();
        let identity = Matrix::identity(control.feature_count);
        let ridge = settings.ridge.to_double();
        let gain = if settings.method.is_fitted() {
            let product = |i, j| {
                pair_weights.iter().enumerate().map(|(pair, d)| d * control.row(pair)[i] * control.row(pair)[j]).sum()
            };
            let covariance = Matrix::from_fn(identity.rows(), identity.rows(), product).shifted(ridge);
            covariance.least_norm_solve(&identity, 1e-12).unwrap()
        } else {
            identity.scaled(step_size)
        };
        let epsilon = settings.used_epsilon().map_or(0.0, Number::to_double);
        Self { problem, pair_weights, epsilon, ridge, discount: settings.discount.to_double(), gain }
    }

    fn values(&self, weights: &[f64]) -> Vec<f64> {
        let control = self.problem.control.as_ref().unwrap();
        (0..self.pair_weights.len()).map(|pair| dot(control.row(pair), weights)).collect()
    }

    fn increment(&self, weights: &[f64]) -> Vec<f64> {
        let mdp = &self.problem.mdp;
        let values = self.values(weights);
        let target = |state: usize| {
            let own = &values[mdp.choices(state)];
            let mean = own.iter().sum::<f64>() / own.len() as f64;
            (1.0 - self.epsilon) * own.iter().copied().fold(f64::MIN, f64::max) + self.epsilon * mean
        };
        let targets: Vec<f64> = (0..mdp.size()).map(target).collect();
        let mut sum: Vec<f64> = weights.iter().map(|weight| -self.ridge * weight).collect();
        for (pair, weight) in self.pair_weights.iter().enumerate() {
            let error = mdp.action_value(pair, Signal::Reward, &self.discount, &targets) - values[pair];
            add_scaled(&mut sum, weight * error, self.problem.control.as_ref().unwrap().row(pair));
        }
        sum
    }

    fn end(&self, start: &[f64]) -> Vec<f64> {
        let mut weights = start.to_vec();
        for _ in 0..STEPS {
            let increment = self.increment(&weights);
            (0..weights.len()).for_each(|at| weights[at] += dot(self.gain.row(at), &increment));
            if length(&weights) > BLOWN_UP {
                break;
            }
        }
        weights
    }

    fn rests_at(&self, weights: &[f64]) -> bool {
        length(&self.increment(weights)) < 1e-9 * (1.0 + length(weights))
    }

    /// The return of a fixed point's policy, by iterating its Bellman equation.
    fn assert_fixed(&self, point: &FixedPoint) {
        let weights = doubles(&point.weights);
        assert!(self.rests_at(&weights));
        let mdp = &self.problem.mdp;
        let policy = point.policy.to_doubles();
        let action_values = self.values(&weights);
        let mut values = vec![0.0; mdp.size()];
        for (state, pair) in mdp.pairs() {
            let mean = policy.mean(mdp, state, |pair| action_values[pair]);
            assert!(action_values[pair] <= mean + 1e-9 * (1.0 + length(&weights)));
        }
        for _ in 0..600 {
            let value = |pair| mdp.action_value(pair, Signal::Reward, &self.problem.gamma(), &values);
            values = (0..mdp.size()).map(|state| policy.mean(mdp, state, value)).collect();
        }
        let found = dot(self.problem.start.as_ref().unwrap(), &values);
        assert!((found - point.true_return.as_ref().unwrap().to_double()).abs() < 1e-8);
    }

    fn assert_converges(&self, point: &FixedPoint, starts: &[Vec<f64>]) {
        self.assert_fixed(point);
        let limit = self.values(&doubles(&point.weights));
        for end in starts.iter().map(|start| self.end(start)) {
            assert!(length(&end) < BLOWN_UP);
            let mut miss = self.values(&end);
            add_scaled(&mut miss, -1.0, &limit);
            assert!(!self.rests_at(&end) || length(&miss) < 1e-3 * (1.0 + length(&limit)));
        }
    }
}

fn doubles(values: &[Rational]) -> Vec<f64> {
    values.iter().map(Number::to_double).collect()
}

fn assert_agrees(problem: &Problem<Rational>, findings: &Findings, random: &mut Random) {
    let initial = doubles(problem.control.as_ref().unwrap().initial_weights.as_ref().unwrap());
    let starts = [1.0, 1e3].map(|size| initial.iter().map(|_| random.random_range(-size..size)).collect::<Vec<f64>>());
    let learner = |settings, step_size: Option<&Rational>| {
        Learner::new(problem, settings, step_size.map_or(0.01, Number::to_double))
    };
    let given = learner(&findings.options.settings, findings.proved_step_size.as_ref());
    for point in &findings.fixed_points {
        given.assert_fixed(point);
        assert!(point.true_return.as_ref().unwrap().to_double() <= findings.best_return.unwrap() + 1e-8);
    }
    match (findings.verdict, &findings.diverging_weights) {
        (Verdict::Converges, _) => given.assert_converges(&findings.fixed_points[0], &starts),
        (Verdict::Diverges, Some(start)) => assert!(length(&given.end(start)) > length(start)),
        (Verdict::Diverges, None) => assert!(starts.iter().all(|start| !given.rests_at(&given.end(start)))),
        (Verdict::SeveralFixedPoints, _) => assert!(findings.fixed_points.len() > 1),
        (Verdict::Undecided, _) => {}
    }
    if matches!(findings.initial_run, Some(InitialRun::Diverges | InitialRun::Arrives { .. })) {
        assert!(!given.rests_at(&given.end(&initial)));
    }
    assert!(findings.verdict == Verdict::Converges || !findings.fixes.is_empty());
    for fix in &findings.fixes {
        learner(&fix.settings, fix.proved_step_size.as_ref())
            .assert_converges(fix.fixed_point.as_ref().unwrap(), &starts);
    }
}

#[test]
fn most_problems_get_a_verdict_and_no_run_contradicts_one() {
    let mut outcomes = Vec::new();
    for seed in 0..PROBLEMS {
        println!("seed {seed}");
        let mut random = stream(seed, 0);
        let problem = random_problem(&mut random);
        let settings = Settings {
            method: Method::ALL[seed as usize % Method::ALL.len()],
            epsilon: ratio(1, 10),
            ridge: ratio(i64::from(seed.is_multiple_of(5)), 20),
            discount: problem.discount.clone(),
        };
        let options = Options { settings, step_size: None, seed, full: false };
        let stated = certificate::problem(&problem);
        let findings =
            analyze(&problem, problem.control.as_ref().unwrap(), &options, &mut Prover::new(&stated)).unwrap();
        assert_agrees(&problem, &findings, &mut random);
        outcomes.push((findings.verdict, findings.starts));
    }
    let count = |outcome| outcomes.iter().filter(|found| **found == outcome).count() as u64;
    assert!(count((Verdict::Undecided, None)) <= PROBLEMS / 10, "{outcomes:?}");
    for starts in [Starts::Every, Starts::Some] {
        assert!(count((Verdict::Diverges, Some(starts))) > 0, "{outcomes:?}");
    }
}
