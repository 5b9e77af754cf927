//! Limits in mean square, against dense Kronecker products of matrices that are read off the real learners.

use rand::RngExt;
use rand::seq::IndexedRandom;
use surestep::Problem;
use surestep::learners::{self, Features, Learner, Sampling, Setting, Transition};
use surestep::model::{Random, stream, support};
use surestep::numeric::{Matrix, Number, Rational};
use surestep::stability::{Method, Obstacle, SampledVerdict, Settings, Stability};

use crate::support::{analyze, assert_close, load, parse, q, run};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Mixing,
    /// States seldom change, and their features differ in size.
    Sticky,
    /// Episodes end now and then.
    Episodic,
    /// Episodes only move forwards, so traces take few values.
    Forward,
    /// The target climbs to larger features, and the behaviour mostly falls back. TD often diverges.
    Climbing,
}

pub const SHAPES: [Shape; 5] = [Shape::Mixing, Shape::Sticky, Shape::Episodic, Shape::Forward, Shape::Climbing];

/// An off-policy problem, which may have dependent features, transient states and a weighting of its own.
pub fn random_problem(shape: Shape, random: &mut Random) -> String {
    let states = random.random_range(2..5);
    let count = random.random_range(1..4);
    let mut rows = String::new();
    let mut features = String::new();
    for state in 0..states {
        let stay = if shape == Shape::Sticky { *[900, 990, 999].choose(random).unwrap() } else { 0 };
        for action in ["a", "b"] {
            let other = random.random_range(if shape == Shape::Forward { state + 1..states + 1 } else { 0..states });
            let next = match (shape, action) {
                (Shape::Climbing, "a") => (state + 1).min(states - 1),
                (Shape::Climbing, _) => 0,
                (_, "a") => state + 1,
                _ => other,
            };
            let ends = match shape {
                Shape::Forward => next == states,
                Shape::Episodic => random.random_bool(0.3),
                Shape::Mixing | Shape::Sticky | Shape::Climbing => false,
            };
            let reward = random.random_range(0..3);
            for (next, chance, ends) in [(next % states, 1000 - stay, ends), (state, stay, false)] {
                if chance > 0 {
                    rows += &format!(
                        "{{ state = {state}, action = '{action}', next_state = {next}, probability = '{chance}/1000', reward = {reward}, terminated = {ends} }},\n"
                    );
                }
            }
        }
        let scale = if shape == Shape::Sticky { *[1, 1, 5].choose(random).unwrap() } else { 1 };
        let mut row: Vec<i32> = (0..count).map(|_| scale * [0, 1, 1, 2, -1, 3].choose(random).unwrap()).collect();
        if shape == Shape::Climbing {
            row[0] = 2 * state + 1;
        }
        features += &format!("{state} = {row:?}\n");
    }
    let discount = ["0.5", "0.9", "0.99"].choose(random).unwrap();
    let target = ["{ a = 0.3, b = 0.7 }", "{ a = 0.5, b = 0.5 }", "'a'", "'b'"].choose(random).unwrap();
    let target = if shape == Shape::Climbing { "'a'" } else { target };
    let weighting = ["stationary", "stationary", "uniform"].choose(random).unwrap();
    format!(
        "discount = {discount}\nstart = 0\ntransitions = [{rows}]\n[policies]\nbehavior = {{ '*' = {{ a = 0.3, b = 0.7 }} }}\n\
         target = {{ '*' = {target} }}\n[prediction]\nbehavior = 'behavior'\ntarget = 'target'\nweighting = '{weighting}'\n\
         initial_weights = {:?}\n[prediction.features]\n{features}",
        vec![5; count]
    )
}

/// The sampled learner that `settings` speaks of.
pub fn learner_setting(settings: &Settings, step_size: f64) -> Setting {
    let method = learners::Method::ALL.into_iter().find(|it| it.expected() == Some(settings.method)).unwrap();
    Setting { method, step_size, lambda: settings.lambda.to_double(), eta: settings.eta.to_double(), beta: None }
}

/// A state, a choice and an outcome.
type Step = (usize, usize, usize);

pub struct Oracle {
    pub problem: Problem<f64>,
    pub settings: Settings,
}

impl Oracle {
    fn steps(&self, state: usize) -> Vec<(Step, f64)> {
        let mdp = &self.problem.mdp;
        let choices = self.problem.prediction.as_ref().unwrap().behavior.taken(mdp, state);
        let steps = choices.flat_map(|(choice, chance)| {
            mdp.outcomes(choice).map(move |outcome| ((state, choice, outcome), chance * mdp.probabilities()[outcome]))
        });
        steps.collect()
    }

    /// M ⊗ M, where M is what the learner does to its weights along `path` without rewards.
    fn kronecker(&self, path: &[Step], step_size: f64) -> Matrix {
        let prediction = self.problem.prediction.as_ref().unwrap();
        let count = prediction.feature_count;
        let rows = prediction.feature_rows(&self.problem.mdp, &mut stream(0, 0));
        let features = |state: usize| Features::Dense(&rows[state * count..][..count]);
        let n = if self.settings.method.has_second_weights() { 2 * count } else { count };
        let image = |column: usize| {
            let unit: Vec<f64> = (0..2 * count).map(|at| f64::from(at == column)).collect();
            let setting = learner_setting(&self.settings, step_size);
            let mut learner = Learner::new(setting, self.problem.gamma(), vec![0.0; count]);
            learner.set_weights(&unit[..count], &unit[count..]);
            for &(state, choice, outcome) in path {
                learner.update(&Transition {
                    features: features(state),
                    next: self.problem.mdp.next(outcome).map(features),
                    reward: 0.0,
                    target_probability: prediction.target.0[choice],
                    behavior_probability: prediction.behavior.0[choice],
                });
            }
            [&learner.weights()[..], learner.second_weights()].concat()
        };
        let columns: Vec<Vec<f64>> = (0..n).map(image).collect();
        Matrix::from_fn(n * n, n * n, |i, j| columns[j / n][i / n] * columns[j % n][i % n])
    }

    /// The map from the second moments in each state to those a step later, for a one-step method.
    fn over_a_step(&self, step_size: f64) -> Matrix {
        let mdp = &self.problem.mdp;
        let start = self.problem.start.as_ref().unwrap();
        let size = self.kronecker(&[], step_size).rows();
        let mut map = Matrix::zeros(mdp.size() * size, mdp.size() * size);
        let reached = mdp.reachable(start, |_| true);
        for (step, chance) in mdp.acting_states().filter(|&state| reached[state]).flat_map(|state| self.steps(state)) {
            let block = self.kronecker(&[step], step_size);
            for next in 0..mdp.size() {
                let share = mdp.next(step.2).map_or(start[next], |moved_to| f64::from(moved_to == next));
                for at in 0..size * size {
                    map[(next * size + at / size, step.0 * size + at % size)] += chance * share * block.entries()[at];
                }
            }
        }
        map
    }

    /// The map of the second moment over one episode, of which there must be finitely many.
    fn over_an_episode(&self, step_size: f64) -> Matrix {
        let start = self.problem.start.as_ref().unwrap();
        let mut map = self.kronecker(&[], step_size).scaled(0.0);
        let mut open: Vec<_> = support(start).map(|state| (Vec::new(), state, start[state])).collect();
        while let Some((path, state, reached)) = open.pop() {
            for (step, chance) in self.steps(state) {
                let path = [&path[..], &[step]].concat();
                match self.problem.mdp.next(step.2) {
                    Some(next) => open.push((path, next, reached * chance)),
                    None => map = map.plus(reached * chance, &self.kronecker(&path, step_size)),
                }
            }
        }
        map
    }

    /// Whether the second moment grows on independent draws.
    pub fn grows_on_draws(&self, step_size: f64) -> bool {
        let weights = self.problem.prediction.as_ref().unwrap().state_weights(&self.problem).unwrap();
        let mut map = self.kronecker(&[], step_size).scaled(0.0);
        for (step, chance) in support(&weights).flat_map(|state| self.steps(state)) {
            map = map.plus(weights[step.0] * chance, &self.kronecker(&[step], step_size));
        }
        map.eigenvalues().unwrap().iter().any(|z| z.norm() > 1.0 + 1e-9)
    }

    /// Directions in which no weight moves have the eigenvalue 1, and do not count as growth.
    pub fn grows(&self, step_size: f64) -> bool {
        let map =
            if self.settings.is_one_step() { self.over_a_step(step_size) } else { self.over_an_episode(step_size) };
        map.eigenvalues().unwrap().iter().any(|z| z.norm() > 1.0 + 1e-9)
    }
}

fn found(problem: Problem<Rational>, method: Method, lambda: &str, sampling: Sampling) -> Stability {
    let analysis = analyze(problem, |options| {
        options.method = Some(method.into());
        options.lambda = q(lambda);
        options.sampling = Some(sampling);
    });
    analysis.stability.unwrap()
}

fn limit(stability: &Stability) -> Option<f64> {
    stability.sampled.as_ref()?.step_sizes.as_ref().ok()?.limit
}

#[test]
fn the_limits_are_those_of_an_independent_program() {
    for (name, method, independent, trajectory) in [
        ("cautious-walk.toml", Method::Td, 0.0398, 0.0439),
        ("baird", Method::Tdc, 0.025_45, 0.026_55),
        ("baird", Method::Gtd2, 0.0224, 0.022_81),
        ("sticky.toml", Method::Td, 0.3255, 0.041_05),
    ] {
        for (sampling, known) in [(Sampling::Independent, independent), (Sampling::Trajectory, trajectory)] {
            let found = found(load(name), method, "0", sampling);
            assert_close(limit(&found).unwrap(), known, 3e-3);
            assert_close(found.mean_square_step_size_limit.unwrap(), independent, 3e-3);
            assert!((0.45..=0.501).contains(&(found.safe_step_size.unwrap().to_double() / known)), "{name}");
        }
    }
    let sticky = found(load("sticky-1.toml"), Method::Td, "0", Sampling::Trajectory);
    assert_close(limit(&sticky).unwrap(), 0.058_803_55, 1e-4);
}

#[test]
fn the_second_moment_contracts_up_to_the_limit_along_a_trajectory_and_not_past_it() {
    let mut compared = [0; 2];
    for seed in 0..300 {
        let random = &mut stream(seed, 3);
        let shape = SHAPES[seed as usize % SHAPES.len()];
        let text = random_problem(shape, random);
        let methods: Vec<Method> =
            Method::ALL.into_iter().filter(|&it| shape == Shape::Forward || it != Method::Etd).collect();
        let lambda = if shape == Shape::Forward { ["0.5", "0.9", "1"].choose(random).unwrap() } else { "0" };
        let found = found(parse(&text), *methods.choose(random).unwrap(), lambda, Sampling::Trajectory);
        let Some(limit) = limit(&found).filter(|limit| limit.is_finite()) else { continue };
        let oracle = Oracle { problem: parse(&text), settings: found.options.settings };
        assert!(found.safe_step_size.unwrap().to_double() <= limit / 2.0, "seed {seed}");
        for share in [0.05, 0.25, 0.5, 0.75, 0.995] {
            assert!(!oracle.grows(share * limit), "seed {seed} at {share} of {limit}");
        }
        assert!(oracle.grows(1.005 * limit), "seed {seed} past {limit}");
        compared[usize::from(shape == Shape::Forward)] += 1;
    }
    println!("limits compared, without and with traces: {compared:?}");
    assert!(compared[0] > 120 && compared[1] > 35, "{compared:?}");
}

pub fn one_action(rows: &[(usize, usize, &str)], features: &str) -> Problem<Rational> {
    let row = |(state, next, chance): &(usize, usize, &str)| {
        format!("{{ state = {state}, action = 0, next_state = {next}, probability = '{chance}', reward = 1 }},")
    };
    parse(&format!(
        "discount = 0\nstart = 0\ntransitions = [{}]\n[prediction]\nbehavior = 'uniform'\ntarget = 'uniform'\n\
         weighting = 'uniform'\nfeatures = {{ {features} }}",
        rows.iter().map(row).collect::<String>()
    ))
}

#[test]
fn a_stable_step_size_above_an_unstable_stretch_is_not_advised() {
    // Two steps multiply the error by (1 − α)(1 − cα), which is below −1 between the roots of cα² − (1 + c)α + 2.
    // For c = 2.415² that stretch is only 3% wide, so doubling and bisection pass over it.
    for feature in [3.0f64, 2.415] {
        let problem = one_action(&[(0, 1, "1"), (1, 0, "1")], &format!("0 = [1], 1 = [{feature}]"));
        let c = feature * feature;
        let first_root = (1.0 + c - ((1.0 + c).powi(2) - 8.0 * c).sqrt()) / (2.0 * c);
        assert_close(limit(&found(problem.clone(), Method::Td, "0", Sampling::Trajectory)).unwrap(), first_root, 1e-4);
        let at = |step_size| {
            let analysis = analyze(problem.clone(), |options| options.step_size = Some(q(step_size)));
            analysis.stability.unwrap().sampled.unwrap().finding.unwrap().verdict
        };
        assert_eq!(
            ["0.1", "0.585", "1.01"].map(at),
            [SampledVerdict::Stable, SampledVerdict::Unstable, SampledVerdict::Stable]
        );
    }
}

#[test]
fn transient_states_and_every_closed_class_bound_the_step_size() {
    let limit_of = |features| {
        let rows = [(0, 0, "1/4"), (0, 1, "1/2"), (0, 2, "1/4"), (1, 1, "1"), (2, 2, "1")];
        limit(&found(one_action(&rows, features), Method::Td, "0", Sampling::Trajectory)).unwrap()
    };
    // A class of one state has the limit 2/|x|², and the first state is stable while (1 − α|x|²)²/4 < 1.
    assert_close(limit_of("0 = [1, 0], 1 = [0, 1], 2 = [0, 4]"), 2.0 / 16.0, 1e-4);
    assert_close(limit_of("0 = [10, 0], 1 = [0, 1], 2 = [0, 4]"), 3.0 / 100.0, 1e-4);
}

#[test]
fn traces_without_a_bound_get_no_step_size() {
    for (method, lambda) in [(Method::Etd, "0"), (Method::Td, "0.97")] {
        let found = found(load("baird"), method, lambda, Sampling::Trajectory);
        assert_eq!((found.safe_step_size, found.sampled.unwrap().step_sizes.err()), (None, Some(Obstacle::ManyTraces)));
    }
}

#[test]
fn the_sampling_is_that_of_learn() {
    for name in ["baird", "w-to-2w", "kolter", "boyan", "tsitsiklis-van-roy"] {
        let learned = run(&format!("learn {name} --step-size 0.01 --runs 1 --steps 1 --json")).json();
        assert_eq!(
            run(&format!("analyze {name} --json")).json()["stability"]["sampled"]["sampling"],
            learned["sampling"]
        );
    }
    run("analyze baird --method etd --sampling independent").assert_refused(&["--sampling trajectory"]);
    assert_eq!(
        run("analyze kolter --lambda 0.5 --json").json()["stability"]["sampled"]["no_safe_step_size"],
        "needs_trajectory"
    );
}

#[test]
fn a_step_size_is_decided_without_a_number_of_steps() {
    for (arguments, verdict) in [
        ("sticky.toml --step-size 0.03", "stable"),
        ("sticky.toml --step-size 0.1", "unstable"),
        ("sticky.toml --step-size 0.1 --sampling independent", "stable"),
        ("sticky.toml --step-size 0.4 --sampling independent", "unstable"),
        ("baird --step-size 0.01", "diverges"),
        ("baird --step-size 0.01 --method etd", "unstable"),
        ("baird --step-size 0.01 --method etd --lambda 0.5", "undecided"),
        ("tsitsiklis-van-roy --step-size 1/4", "unstable"),
        ("tsitsiklis-van-roy --step-size 1/4 --sampling trajectory", "stable"),
    ] {
        let found = run(&format!("analyze {arguments} --json")).json();
        assert_eq!(found["stability"]["sampled"]["verdict"], verdict, "{arguments}");
        assert!(found["stability"].get("iterate").is_none());
    }
}
