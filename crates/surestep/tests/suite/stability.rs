//! Stability verdicts on random and constructed problems, against independent methods.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::seq::IndexedRandom;
use surestep::model::{Random, stream};
use surestep::numeric::{Evidence, Matrix, Number, Rational, ratio};
use surestep::stability::{Cause, Method, Settings, Stability, Task, Verdict, bellman_sweep, numerical};
use surestep::{Answer, Problem};

use crate::oracle::{self, Rows, beside, build, identity, inverse, product, sum, transpose};
use crate::support::{Folder, analyze, assert_close, load, parse, q};

/// A small problem, kept both as a file and as matrices. Few distinct values make edge cases common.
pub struct Small {
    pub text: String,
    p: Rows,
    /// The moves under the behaviour, and with the weights of V-trace and of Tree Backup.
    others: [Rows; 3],
    r: Rows,
    phi: Rows,
    mu: Rows,
    w: Rows,
    discount: Rational,
}

fn list(row: &[Rational]) -> String {
    format!("{:?}", row.iter().map(Rational::to_string).collect::<Vec<_>>())
}

pub fn small(random: &mut Random) -> Small {
    let (states, count) = (random.random_range(2..5), random.random_range(1..4));
    let mut pick = |choices: &[&str]| q(choices.choose(random).unwrap());
    let discount = pick(&["1/2", "1/2", "2/3", "0.9", "0.99"]);
    let phi: Rows =
        (0..states).map(|_| (0..count).map(|_| pick(&["0", "0", "1", "1", "2", "-1", "3"])).collect()).collect();
    let w: Rows = (0..count).map(|_| vec![pick(&["0", "0", "1"])]).collect();
    let weights: Vec<Rational> =
        (0..states).map(|state| if state == 0 { q("1") } else { pick(&["0", "0", "1", "1/9"]) }).collect();
    let mu = build(states, 1, |i, _| &weights[i] / Rational::total(weights.clone()));
    let (mut p, mut r, mut rows, mut target) =
        (build(states, states, |_, _| q("0")), build(states, 1, |_, _| q("0")), String::new(), String::new());
    let mut others = [p.clone(), p.clone(), p.clone()];
    for state in 0..states {
        let first = q(["1", "1", "1/2"].choose(random).unwrap());
        target += &format!("{state} = {{ a = \"{first}\", b = \"{}\" }}\n", q("1") - &first);
        for (action, chance) in [("a", first.clone()), ("b", q("1") - first)] {
            let (next, reward, ends) =
                (random.random_range(0..states), random.random_range(0..5) / 4, random.random_bool(0.1));
            rows += &format!(
                "{{ state = {state}, action = \"{action}\", next_state = {next}, reward = {reward}, terminated = {ends} }},\n"
            );
            r[state][0] += &chance * ratio(reward, 1);
            let b = q(if action == "a" { "0.3" } else { "0.7" });
            for (moves, weight) in
                others.iter_mut().zip([b.clone(), b.clone().min(chance.clone()), b * &chance]).filter(|_| !ends)
            {
                moves[state][next] += weight;
            }
            p[state][next] += if ends { q("0") } else { chance };
        }
    }
    let by_state = |entry: &dyn Fn(usize) -> String| {
        (0..states).map(|state| format!("{state} = {}", entry(state))).collect::<Vec<_>>().join(", ")
    };
    let text = format!(
        "discount = \"{discount}\"\nstart = 0\ntransitions = [{rows}]\n[policies.behavior]\n\"*\" = {{ a = 0.3, b = 0.7 }}\n[policies.target]\n{target}\
         [prediction]\nbehavior = \"behavior\"\ntarget = \"target\"\nweighting = {{ {} }}\nfeatures = {{ {} }}\ninitial_weights = {}\n",
        by_state(&|state| format!("\"{}\"", mu[state][0])),
        by_state(&|state| list(&phi[state])),
        list(&transpose(&w)[0]),
    );
    Small { text, p, others, r, phi, mu, w, discount }
}

impl Small {
    /// A, b and the first increment, straight from their formulas.
    fn system(&self, method: Method, lambda: &Rational, eta: &Rational) -> (Rows, Rows, Rows) {
        let (eye, minus) = (identity(self.p.len()), q("-1"));
        let traces_of = |moves: &Rows| inverse(&sum(&eye, &-(&self.discount * lambda), moves));
        let traces = traces_of(match method {
            Method::Vtrace => &self.others[1],
            Method::TreeBackup => &self.others[2],
            _ => &self.p,
        });
        let k = product(&traces, &sum(&eye, &-&self.discount, &self.p));
        let m = if method == Method::Etd { product(&inverse(&transpose(&k)), &self.mu) } else { self.mu.clone() };
        let left = build(self.w.len(), m.len(), |i, state| &self.phi[state][i] * &m[state][0]);
        let (mut a, mut b) = (product(&product(&left, &k), &self.phi), product(&product(&left, &traces), &self.r));
        let mut w = self.w.clone();
        if method.has_second_weights() {
            let (c, scaled) = (product(&left, &self.phi), |x: &Rows, factor: &Rational| sum(x, &(factor - q("1")), x));
            let behavior = product(&traces_of(&self.others[0]), &sum(&eye, &-&self.discount, &self.others[0]));
            let c = if method == Method::Htd { product(&product(&left, &behavior), &self.phi) } else { c };
            let corner = sum(&transpose(&c), &usize::from(method == Method::Tdrc).into(), &identity(c.len()));
            let kept = Rational::from(usize::from(method != Method::Gtd2));
            let top = beside(&scaled(&a, &kept), &transpose(&sum(&scaled(&c, &kept), &minus, &a)));
            (a, b) = ([top, scaled(&beside(&a, &corner), eta)].concat(), [scaled(&b, &kept), scaled(&b, eta)].concat());
            w.extend(scaled(&w, &q("0")));
        }
        let u = sum(&b, &minus, &product(&a, &w));
        (a, b, u)
    }
}

fn stability(problem: Problem<Rational>, method: Method) -> Stability {
    analyze(problem, |options| options.method = Some(method.into())).stability.unwrap()
}

#[test]
fn verdicts_match_an_independent_exact_method() {
    let mut seen = BTreeSet::new();
    for seed in 0..2_500 {
        let random = &mut stream(seed, 0);
        let small = small(random);
        let method = if random.random_bool(0.5) { Method::Td } else { *Method::ALL.choose(random).unwrap() };
        let (lambda, eta) =
            (q(["0", "0", "0", "1/2"].choose(random).unwrap()), q(["1", "1/16"].choose(random).unwrap()));
        let (a, b, u) = small.system(method, &lambda, &eta);
        let analysis = analyze(parse(&small.text), |options| {
            (options.method, options.lambda, options.eta) = (Some(method.into()), lambda, eta)
        });
        let decision = &analysis.stability.as_ref().unwrap().decision;
        let verdict = |converges| if converges { Verdict::Converges } else { Verdict::Diverges };
        let expected = (
            verdict(oracle::converges_everywhere(&a, &b)),
            Some(verdict(oracle::converges_from(&a, &u))),
            Evidence::Proved,
        );
        assert_eq!((decision.verdict, decision.from_initial_weights, decision.evidence), expected, "seed {seed}");
        assert!(
            surestep::verify(analysis.certificate.as_ref().unwrap(), Some(&analysis.problem)).is_valid(),
            "seed {seed}"
        );
        seen.insert((
            decision.cause.map(Cause::label),
            decision.from_initial_weights.map(Verdict::label),
            oracle::rank(&a) < a.len(),
        ));
    }
    for kind in [
        (None, "converges", true),
        (None, "converges", false),
        (Some("growth"), "converges", true),
        (Some("growth"), "diverges", false),
        (Some("drift"), "diverges", true),
        (Some("jordan_block"), "diverges", true),
    ] {
        assert!(seen.contains(&(kind.0, Some(kind.1), kind.2)), "no problem was of the kind {kind:?}");
    }
}

#[test]
fn the_importance_weighted_update_is_the_bellman_sweep() {
    for problem in (0..200)
        .map(|seed| parse(&small(&mut stream(seed, 1)).text))
        .chain(["baird", "random-walk", "cautious-walk.toml"].map(load))
    {
        let prediction = problem.prediction.as_ref().unwrap();
        let task = Task::new(&problem, prediction, prediction.state_weights(&problem).unwrap());
        let update = task
            .update(&Settings { method: Method::Td, lambda: q("0"), eta: q("1"), discount: problem.discount.clone() })
            .unwrap();
        let weights: Vec<Rational> = (0..prediction.feature_count as i64).map(|i| ratio(7 * i * i - 3, 5)).collect();
        assert_eq!(
            surestep::numeric::Dense::to_vec(&update.increment(&weights)),
            bellman_sweep(&problem, prediction, &task, &weights)
        );
    }
}

#[test]
fn iterates_settle_at_the_fixed_point_below_the_limit_and_not_above_it() {
    for name in ["baird", "random-walk-dependent", "cautious-walk.toml"] {
        for method in [Method::Etd, Method::Tdrc] {
            let found = stability(load(name), method);
            let distance = |share: f64| {
                let step_size = Rational::try_from(share * found.decision.step_size_limit.unwrap()).ok();
                let weights = analyze(load(name), |options| {
                    (options.method, options.step_size, options.steps) =
                        (Some(method.into()), step_size, Some(10_000_000))
                });
                let (weights, fixed) =
                    (weights.stability.unwrap().iterate?, &found.fixed_point.as_ref().unwrap().weights);
                Some(weights.iter().zip(fixed).map(|(w, fixed)| (w.value - fixed.value).abs()).fold(0.0, f64::max))
            };
            assert!(distance(0.999).unwrap() < 1e-5, "{name} {method:?}");
            assert!(distance(1.001).is_none_or(|distance| distance > 1e3), "{name} {method:?}");
        }
    }
}

/// The spectral radius of E[(I − αAₜ) ⊗ (I − αAₜ)], with each Aₜ read off the sampled update rule.
fn second_moment_radius(problem: &Problem<f64>, method: Method, step_size: f64) -> f64 {
    let (mdp, prediction) = (&problem.mdp, problem.prediction.as_ref().unwrap());
    let task = Task::new(problem, prediction, prediction.state_weights(problem).unwrap());
    let (d, gamma) = (prediction.feature_count, problem.gamma());
    let n = if method == Method::Td { d } else { 2 * d };
    let mut moment = Matrix::zeros(n * n, n * n);
    for state in mdp.acting_states() {
        for (choice, outcome) in
            mdp.choices(state).flat_map(|choice| mdp.outcomes(choice).map(move |outcome| (choice, outcome)))
        {
            let (x, rho) = (task.features.row(state), prediction.target.0[choice] / prediction.behavior.0[choice]);
            let next = mdp.next(outcome).map_or(vec![0.0; d], |next| task.features.row(next).to_vec());
            let step = Matrix::from_fn(n, n, |i, j| {
                let (delta, xh) = if j < d { (gamma * next[j] - x[j], 0.0) } else { (0.0, x[j - d]) };
                let change = match method {
                    Method::Htd if i >= d => rho * delta * x[i - d] - xh * (x[i - d] - gamma * next[i - d]),
                    Method::Htd => rho * delta * x[i] + (rho - 1.0) * xh * (x[i] - gamma * next[i]),
                    _ if i >= d => rho * delta * x[i - d] - xh * x[i - d] - f64::from(method == Method::Tdrc && i == j),
                    Method::Gtd2 => xh * x[i] - gamma * rho * xh * next[i],
                    _ => rho * delta * x[i] - gamma * rho * xh * next[i],
                };
                f64::from(i == j) + step_size * change
            });
            let chance = task.weights[state] * prediction.behavior.0[choice] * mdp.probabilities()[outcome];
            moment =
                moment.plus(chance, &Matrix::from_fn(n * n, n * n, |i, j| step[(i / n, j / n)] * step[(i % n, j % n)]));
        }
    }
    moment.eigenvalues().unwrap().iter().map(|z| z.norm()).fold(0.0, f64::max)
}

#[test]
fn the_mean_square_limit_is_where_the_second_moment_stops_contracting() {
    for name in ["cautious-walk.toml", "random-walk-inverted", "boyan"] {
        for method in [Method::Td, Method::Gtd2, Method::Tdc, Method::Tdrc, Method::Htd] {
            let limit = stability(load(name), method).mean_square_step_size_limit.unwrap();
            assert!(second_moment_radius(&load(name), method, 0.9999 * limit) < 1.0, "{name} {method:?}");
            assert!(second_moment_radius(&load(name), method, 1.0001 * limit) > 1.0, "{name} {method:?}");
        }
    }
}

/// On-policy problem text with one action, from each state's next state and features.
fn chain(
    discount: &str,
    weighting: &str,
    initial_weights: Option<&[i64]>,
    states: &[(usize, Vec<i64>)],
) -> Problem<Rational> {
    let rows: String = states
        .iter()
        .enumerate()
        .map(|(state, (next, _))| format!("{{ state = {state}, action = 0, next_state = {next} }},"))
        .collect();
    let features: String = states.iter().enumerate().map(|(state, (_, row))| format!("{state} = {row:?}\n")).collect();
    let initial = initial_weights.map_or(String::new(), |weights| format!("initial_weights = {weights:?}"));
    parse(&format!(
        "discount = \"{discount}\"\ntransitions = [{rows}]\n[prediction]\nbehavior = \"uniform\"\ntarget = \"uniform\"\nweighting = {weighting}\n{initial}\n[prediction.features]\n{features}"
    ))
}

fn unit(size: usize, at: usize, value: i64) -> Vec<i64> {
    (0..size).map(|index| if index == at { value } else { 0 }).collect()
}

#[test]
fn edge_cases_stay_exact_past_the_size_for_polynomials() {
    // Seventy harmless states, then a step from feature w to 2w, which may also switch on one of the others.
    let with_tail = |discount, coupled: i64, start: &[i64]| {
        let mut states: Vec<_> = (0..70).map(|state| ((state + 1) % 70, unit(72, state, 1))).collect();
        let mut doubled = unit(72, 70, 2);
        doubled[71] = coupled;
        states.extend([(71, unit(72, 70, 1)), (71, doubled)]);
        stability(chain(discount, "{ \"*\" = 1, 71 = 0 }", Some(start), &states), Method::Td).decision
    };
    let outcome = |decision: surestep::stability::Decision| {
        (decision.evidence, decision.verdict, decision.cause, decision.from_initial_weights.unwrap())
    };
    let (harmless, last) = (unit(72, 0, 1), unit(72, 71, 1));
    assert_eq!(outcome(with_tail("1/2", 0, &last)), (Evidence::Proved, Verdict::Converges, None, Verdict::Converges));
    assert_eq!(
        outcome(with_tail("1/2", 1, &last)),
        (Evidence::Proved, Verdict::Diverges, Some(Cause::JordanBlock), Verdict::Diverges)
    );
    assert_eq!(
        outcome(with_tail("0.9", 0, &harmless)),
        (Evidence::Proved, Verdict::Diverges, Some(Cause::Growth), Verdict::Converges)
    );
}

#[test]
fn weights_of_very_different_sizes_are_proved() {
    let weights: Vec<String> = (0..80).map(|state| format!("{state} = 1e-{}", 80 - state)).collect();
    let states: Vec<_> = (0..80).map(|state| ((state + 1).min(79), unit(80, state, 1))).collect();
    let decision =
        stability(chain("0.9", &format!("{{ {} }}", weights.join(", ")), None, &states), Method::Td).decision;
    assert_eq!((decision.verdict, decision.evidence), (Verdict::Converges, Evidence::Proved));
}

#[test]
fn side_results_wait_for_a_request_on_a_large_problem() {
    let states: Vec<_> = (0..130).map(|state| ((state + 1) % 130, unit(3, state % 3, 1))).collect();
    let problem = chain("0.9", "\"stationary\"", None, &states);
    let brief = analyze(problem.clone(), |_| {});
    assert!(brief.stability.as_ref().unwrap().fixed_point.is_none() && brief.summary().to_string().contains("--full"));
    assert!(analyze(problem, |options| options.full = true).stability.unwrap().fixed_point.is_some());
}

#[test]
fn past_the_size_for_exact_work_the_verdict_is_numerical_or_undecided() {
    // A negligible weight with a long denominator on each of eight idle states passes the limit on bits.
    let idle: Vec<String> =
        (2..10).map(|state| format!("{state} = \"0.{}1/1.{}{state}1\"", "0".repeat(40), "0".repeat(9_000))).collect();
    let rows: String = (0..10).map(|state| format!("{{ state = {state}, action = 0, next_state = 1 }},")).collect();
    let text = format!(
        "transitions = [{rows}]\n[prediction]\nbehavior = \"uniform\"\ntarget = \"uniform\"\nweighting = {{ 0 = 1, {} }}\n\
         features = {{ 0 = [1, 3], 1 = [2, 6], \"*\" = [0, 0] }}",
        idle.join(", ")
    );
    let folder = Folder::new().with("p.toml", text);
    for (discount, verdict, exit) in [("0.4", "converges", 0), ("0.5", "undecided", 3), ("0.6", "diverges", 0)] {
        let done = folder.run(&format!("analyze p.toml --discount {discount} --json --certificate c.json"));
        let found = &done.json()["stability"];
        assert_eq!(
            (found["verdict"].as_str(), found["evidence"].as_str(), done.exit),
            (Some(verdict), Some("numerical"), exit)
        );
        assert!(done.err.contains("nothing was proved") && !folder.path().join("c.json").exists());
    }
}

#[test]
fn numerical_verdicts_are_right_or_undecided() {
    let mut decided = 0;
    for seed in 0..1_500 {
        let (a, _, _) = small(&mut stream(seed, 2)).system(Method::ALL[seed as usize % 8], &q("0"), &q("1"));
        let doubles = Matrix::from_fn(a.len(), a.len(), |i, j| a[i][j].to_double());
        let verdict = numerical::decide(&doubles, 1e-12 * doubles.norm(), None).verdict;
        let converges =
            oracle::rank(&a) == a.len() && oracle::converges_everywhere(&a, &build(a.len(), 1, |_, _| q("1")));
        assert!(verdict == Verdict::Undecided || (verdict == Verdict::Converges) == converges, "seed {seed}");
        decided += usize::from(verdict != Verdict::Undecided);
    }
    assert!(decided > 700, "{decided}");
}

#[test]
fn the_standard_problems_have_their_known_thresholds_and_answers() {
    let discount_threshold =
        |name| stability(load(name), Method::Td).fixes.last().unwrap().threshold.clone().unwrap().exact.unwrap();
    assert_eq!(discount_threshold("w-to-2w"), q("1/2"));
    assert_eq!(discount_threshold("tsitsiklis-van-roy"), q("5") / (q("6") - q("4") * q("0.1")));

    let boyan = stability(load("boyan"), Method::Td).fixed_point.unwrap();
    assert_eq!(boyan.weights.iter().map(|w| w.value).collect::<Vec<_>>(), [-24.0, -16.0, -8.0, 0.0]);
    assert_eq!(boyan.value_error, 0.0);

    // A walk from state i of 5 that goes right with chance 0.6 ends on the right with chance (1 − (2/3)ⁱ)/(1 − (2/3)⁶).
    for (w, i) in stability(load("random-walk"), Method::Td).fixed_point.unwrap().weights.iter().zip(1..) {
        assert_eq!(w.exact.clone().unwrap(), q("2") * (q("1") - q("2/3").pow(i)) / (q("1") - q("2/3").pow(6)) - q("1"));
    }

    let kolter = |p: f64| {
        let text = surestep::examples(Some("kolter")).unwrap()[0]
            .text
            .replace("0.711,", &format!("{p},"))
            .replace("0.289", &format!("{:.6}", 1.0 - p));
        stability(parse(&text), Method::Td)
    };
    assert_eq!(kolter(0.711398).decision.verdict, Verdict::Diverges);
    let near = kolter(0.711396).fixed_point.unwrap();
    assert!(near.value_error > 1_000.0 && near.projected_bellman_error == 0.0);
    // The true values are (1, 1.05); one feature's best fit misses them by √(p(1 − p)) · 0.001 / √(p + (1 − p)1.051²).
    assert_close(
        near.best_value_error,
        (0.711396f64 * 0.288604 / (0.711396 + 0.288604 * 1.051 * 1.051)).sqrt() * 0.001,
        1e-9,
    );
}

#[test]
fn nearly_dependent_features_of_any_scale_are_proved_and_fitted() {
    // Powers of the state are as ill-conditioned as features get, and the last one repeats the first.
    let problem = |powers: u32, unit: i32| -> Problem<Rational> {
        let rows: String = (0..90)
            .map(|s| {
                format!(
                    "{{ state = {s}, action = 0, next_state = [{}, {}], probability = 0.5, reward = {} }},",
                    (s + 1) % 90,
                    s / 2,
                    s % 7
                )
            })
            .collect();
        let row = |s: i32| {
            (0..powers)
                .map(|k| format!("{:e}", (f64::from(s) / 90.0).powi(k as i32) * 10f64.powi(unit * k as i32)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let features: String = (0..90).map(|s| format!("{s} = [{}, 1]\n", row(s))).collect();
        parse(&format!(
            "discount = 0.9\ntransitions = [{rows}]\n[prediction]\nbehavior = \"uniform\"\ntarget = \"uniform\"\n[prediction.features]\n{features}"
        ))
    };
    let decision = stability(problem(66, 0), Method::Td).decision;
    assert_eq!((decision.verdict, decision.evidence), (Verdict::Converges, Evidence::Proved));
    let plain = stability(problem(5, 0), Method::Td).fixed_point.unwrap();
    let task = |problem: &Problem<f64>| {
        Task::new(
            problem,
            problem.prediction.as_ref().unwrap(),
            problem.prediction.as_ref().unwrap().state_weights(problem).unwrap(),
        )
    };
    let [one, scaled] = [0, 4]
        .map(|unit| task(&problem(5, unit).to_doubles()))
        .map(|task| surestep::numeric::Dense::projection(&task.features, &task.weights, &task.rewards).unwrap());
    assert!(one.plus(-1.0, &scaled).max_abs() < 1e-9 && plain.best_value_error <= plain.value_error);
}

#[test]
fn tiny_steps_add_up_in_floating_point() {
    let first_weight = |step_size, steps| {
        let analysis =
            analyze(load("boyan"), |options| (options.step_size, options.steps) = (Some(q(step_size)), Some(steps)));
        analysis.stability.unwrap().iterate.unwrap()[0].value
    };
    assert_close(first_weight("1e-17", 10u64.pow(18)), first_weight("1e-3", 10_000), 1e-4);
}
