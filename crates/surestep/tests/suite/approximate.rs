//! Proofs whose linear systems are solved only nearly.

use rand::RngExt;
use serde_json::{Value, json};
use surestep::Problem;
use surestep::checker::format::{Approximate, Certificate, Claim};
use surestep::checker::{BigInt, BigRational, Checker, Matrix};
use surestep::model::certificate::matrix;
use surestep::model::{Chain, Random, stream};
use surestep::numeric::{Dense, Evidence, ExactMatrix, Rational};
use surestep::stability::{Method, Task, Verdict};

use crate::support::{analyze, assert_close, parse, q};

/// A problem whose probabilities are saved as floats. The target heads for the state 0, whose features are `stretch`
/// times as long. The last feature may be a copy of the first.
fn with_floats(random: &mut Random, states: usize, stretch: f64, has_copy: bool) -> Problem<Rational> {
    let (mut rows, mut behavior, mut target, mut features) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for state in 0..states {
        let chance = random.random_range(0.2..0.8);
        let onward = [(state + 1) % states, random.random_range(0..states)];
        for (action, next, chance) in [("on", onward[0], chance), ("on", onward[1], 1.0 - chance), ("back", 0, 1.0)] {
            let (reward, ends) = (random.random_range(-3..4), action == "on" && state % 3 == 1 && next != onward[0]);
            rows.push(format!(
                "{{ state = {state}, action = '{action}', next_state = {next}, probability = {chance}, reward = {reward}, terminated = {ends} }}"
            ));
        }
        for (policy, back) in
            [(&mut behavior, random.random_range(0.001..0.01)), (&mut target, random.random_range(0.8..0.9))]
        {
            let back: f64 = if state == 0 { 0.01 } else { back };
            policy.push(format!("{state} = {{ on = {}, back = {back} }}", 1.0 - back));
        }
        let scale = if state == 0 { stretch } else { 1.0 };
        let mut row = vec![scale * random.random_range(0.5..1.0), random.random_range(-1.0..1.0)];
        row.extend(has_copy.then_some(row[0]));
        features.push(format!("{state} = {row:?}"));
    }
    let [rows, behavior, target, features] = [rows, behavior, target, features].map(|parts| parts.join(", "));
    parse(&format!(
        "discount = 0.95\nstart = 1\ntransitions = [{rows}]\n[policies]\nb = {{ {behavior} }}\nt = {{ {target} }}\n\
         [prediction]\nbehavior = 'b'\ntarget = 't'\nfeatures = {{ {features} }}\n"
    ))
}

fn is_valid(certificate: &Value) -> bool {
    Certificate::from_json(&certificate.to_string()).is_ok_and(|it| surestep::verify(&it, None).is_valid())
}

#[test]
fn a_large_model_in_floats_gets_the_proved_verdict_of_its_eigenvalues() {
    let mut verdicts = Vec::new();
    for (case, method) in Method::ALL.into_iter().cycle().take(2 * Method::ALL.len()).enumerate() {
        let stretch = if case < Method::ALL.len() { 4.0 } else { 0.5 };
        let problem = with_floats(&mut stream(30, case as u64), 200, stretch, case % 3 == 1);
        let doubles = problem.to_doubles();
        let analysis = analyze(problem, |options| {
            options.method = Some(method.into());
            options.lambda = q("0.1");
        });
        let found = analysis.stability.unwrap();
        let prediction = doubles.prediction.as_ref().unwrap();
        let task = Task::new(&doubles, prediction, prediction.state_weights(&doubles).unwrap());
        let mut eigenvalues = task.update(&found.options.settings).unwrap().a.eigenvalues().unwrap();
        eigenvalues.retain(|z| z.norm() > 1e-10);
        let least = eigenvalues.iter().map(|z| z.re).fold(f64::INFINITY, f64::min);
        let expected = if least > 0.0 { Verdict::Converges } else { Verdict::Diverges };
        assert_eq!((found.decision.verdict, found.decision.evidence), (expected, Evidence::Proved), "{case}");
        let limit = eigenvalues.iter().map(|z| 2.0 * z.inv().re).fold(f64::INFINITY, f64::min);
        let figure = found.decision.step_size_limit.or(found.decision.growth_rate).unwrap();
        assert_close(figure, if least > 0.0 { limit } else { -least }, 1e-8);
        let certificate: Value = serde_json::from_str(&analysis.certificate.unwrap().to_json()).unwrap();
        assert!(is_valid(&certificate) && certificate["claims"][0]["update"]["approximate"].is_object());
        verdicts.push(expected);
    }
    assert!(verdicts.contains(&Verdict::Converges) && verdicts.contains(&Verdict::Diverges));
}

#[test]
fn each_part_of_an_approximate_witness_matters() {
    for stretch in [0.5, 4.0] {
        let problem = with_floats(&mut stream(31, 0), 200, stretch, true);
        let analysis = analyze(problem, |options| options.lambda = q("0.1"));
        let whole: Value = serde_json::from_str(&analysis.certificate.unwrap().to_json()).unwrap();
        let update = &whole["claims"][0]["update"];
        let times = &update["approximate"]["hitting_times"];
        let root = times["numerators"].as_array().unwrap().iter().position(|time| time[0] == "0").unwrap();
        let mut changes = vec![
            ("/update/approximate".to_owned(), Value::Null),
            ("/update/approximate/precision".to_owned(), json!(4)),
            ("/update/approximate/hitting_times".to_owned(), Value::Null),
            ("/update/approximate/hitting_times/denominator".to_owned(), json!((2u32 << 16).to_string())),
            (format!("/update/approximate/hitting_times/numerators/{root}/0"), json!("1")),
            (format!("/update/approximate/hitting_times/numerators/{}/0", (root + 1) % 200), json!("0")),
            ("/update/stationary/numerators/5/0".to_owned(), update["stationary"]["denominator"].clone()),
            ("/update/traces/numerators/5/0".to_owned(), update["traces"]["denominator"].clone()),
            ("/witness".to_owned(), json!({ "kind": "polynomial", "coefficients": ["1"] })),
        ];
        changes.extend((stretch < 1.0).then(|| ("/witness/split/normals/numerators/1/0".to_owned(), json!("1"))));
        assert!(is_valid(&whole));
        for (pointer, value) in changes {
            let mut changed = whole.clone();
            *changed["claims"][0].pointer_mut(&pointer).unwrap() = value;
            assert!(!is_valid(&changed), "{pointer}");
        }
    }
}

/// A ring with floats and one feature for each fifth of it. The state `end`, which has its own, is entered only to end.
fn ring_with_an_end() -> Problem<Rational> {
    let random = &mut stream(33, 0);
    let (mut rows, mut features) = (String::new(), String::new());
    for state in 0..150 {
        let chance = random.random_range(0.9..0.99);
        rows += &format!(
            "{{ state = {state}, action = 'a', next_state = {}, probability = {chance} }},",
            (state + 1) % 150
        );
        let rest = 1.0 - chance;
        rows += &format!(
            "{{ state = {state}, action = 'a', next_state = 'end', probability = {rest}, terminated = true }},"
        );
        features += &format!(
            "{state} = {:?}, ",
            Vec::from_iter((0..6).map(|at| if at == state / 30 { 1 + at * at } else { 0 }))
        );
    }
    parse(&format!(
        "discount = 0.99\nstart = 0\ntransitions = [{rows} {{ state = 'end', action = 'a', next_state = 'end', terminated = true }}]\n\
         [prediction]\nbehavior = 'uniform'\ntarget = 'uniform'\nfeatures = {{ {features} end = [0, 0, 0, 0, 0, 1] }}"
    ))
}

#[test]
fn a_feature_of_states_that_are_never_visited_does_not_stop_a_proof() {
    let analysis = analyze(ring_with_an_end(), |_| {});
    let decision = analysis.stability.unwrap().decision;
    assert_eq!((decision.verdict, decision.evidence), (Verdict::Converges, Evidence::Proved));
    let mut certificate: Value = serde_json::from_str(&analysis.certificate.unwrap().to_json()).unwrap();
    assert!(is_valid(&certificate) && certificate["claims"][0]["update"]["approximate"].is_object());
    // A start there makes it count, however rarely.
    let rare = "1000000000000000000000000000000000000000";
    certificate["problem"]["start"] = json!({ "0": format!("{}/{rare}", "9".repeat(39)), "end": format!("1/{rare}") });
    assert!(!is_valid(&certificate));
}

/// `exact` with each entry moved by up to 2⁻ᵇⁱᵗˢ.
fn blurred(exact: &Matrix, bits: u32, random: &mut Random) -> Matrix {
    let (height, width) = exact.shape();
    let unit = BigInt::from(1) << (bits + 8);
    let mut entry = |i, j| (exact.entry(i, j) * &unit).to_integer() + random.random_range(-255..=255);
    Matrix::new((0..height).map(|i| (0..width).map(|j| entry(i, j)).collect()).collect(), unit.clone()).unwrap()
}

#[test]
fn the_checkers_bound_holds_the_exact_update_however_rough_a_witness_is() {
    let mut tightest = BigRational::default();
    for (case, method) in Method::ALL.into_iter().cycle().take(5 * Method::ALL.len()).enumerate() {
        let random = &mut stream(32, case as u64);
        let problem = with_floats(random, 4, 2.0, false);
        let behavior = Chain::new(&problem.mdp, &problem.prediction.as_ref().unwrap().behavior);
        let times = behavior.hitting_times(problem.start.as_ref().unwrap(), 1, Dense::divided_by).unwrap();
        let hitting_times = Some(matrix(&ExactMatrix::vector(&times).scaled(&q("1.2"))));
        let analysis = analyze(problem.clone(), |options| {
            options.method = Some(method.into());
            options.lambda = q("0.5");
            options.eta = q(if method.has_second_weights() { "3" } else { "1" });
            options.trial_steps = Some(0);
        });
        let certificate = analysis.certificate.unwrap();
        let Claim::Stability(mut claim) = certificate.claims[0].clone() else { panic!("no stability claim") };
        let mut checker = Checker::new(&certificate.problem).unwrap();
        checker.check(&certificate.claims[0]).unwrap();
        let exact = checker.last_update().unwrap().map(Matrix::clone);

        // Each case spoils one source of error alone, so that no other's bound can cover for it.
        let source = case / Method::ALL.len();
        let update = &mut claim.update;
        let witnesses = [&mut update.stationary, &mut update.emphasis, &mut update.traces, &mut update.behavior_traces];
        if let Some(Some(witness)) = witnesses.into_iter().nth(source) {
            *witness = blurred(witness, 10, random);
        }
        update.approximate = Some(Approximate { precision: if source == 4 { 14 } else { 200 }, hitting_times });
        _ = checker.check(&Claim::Stability(claim));
        let miss = checker.last_miss().unwrap();
        for (near, exact) in checker.last_update().unwrap().into_iter().zip(&exact) {
            for (i, j) in (0..exact.shape().0).flat_map(|i| (0..exact.shape().1).map(move |j| (i, j))) {
                let off = near.entry(i, j) - exact.entry(i, j);
                let share = off.clone().max(-off) / miss;
                assert!(share <= BigRational::from_integer(1.into()), "{case}");
                tightest = tightest.max(share);
            }
        }
    }
    assert!(tightest * BigInt::from(20) > BigRational::from_integer(1.into()));
}
