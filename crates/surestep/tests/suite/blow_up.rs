//! Proofs that sampled runs blow up: what they cover, that simulations agree, and that tampering is noticed.

use serde_json::{Value, json};
use surestep::checker::format::Certificate;
use surestep::numeric::Number;

use crate::support::{Folder, q, run, tests_folder};

/// The record of sampled runs, and the certificate with only its claims that they blow up.
fn analyzed(folder: &Folder, arguments: &str) -> (Value, Value) {
    let record = folder.run(&format!("analyze {arguments} --trial-steps 0 --json --certificate c.json")).json();
    let mut certificate: Value = serde_json::from_str(&folder.read("c.json")).unwrap();
    let claims = certificate["claims"].as_array_mut().unwrap();
    claims.retain(|claim| claim["kind"] == "almost_sure" || claim["kind"] == "trace_cycle");
    (record["stability"]["sampled"].clone(), certificate)
}

fn stored(name: &str) -> Value {
    let path = tests_folder().join(format!("stored/certificate-2/{name}.json"));
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// Requires that the checker refuses the certificate after each of the changes alone, for the given reason.
#[track_caller]
fn assert_refused(certificate: &Value, changes: &[(&str, Value, &str)]) {
    let check = |certificate: &Value| {
        surestep::checker::verify(&Certificate::from_json(&certificate.to_string()).unwrap()).unwrap().remove(0)
    };
    check(certificate).unwrap();
    for (place, value, reason) in changes {
        let pointer = if place.starts_with('/') { place.to_string() } else { format!("/claims/0/{place}") };
        let mut copy = certificate.clone();
        *copy.pointer_mut(&pointer).unwrap() = value.clone();
        let found = check(&copy);
        assert!(found.as_ref().is_err_and(|why| why.contains(reason)), "{place} = {value}: {found:?}");
    }
}

/// The proved growth of log|w| in a step.
fn exponent(certificate: &Value, step_size: &str) -> f64 {
    (q(certificate["claims"][0]["rate"].as_str().unwrap()) * q(step_size)).to_double()
}

/// A problem with one action, whose states are drawn evenly. State i has the features `rows[i]` and moves to `next[i]`.
fn chain(rows: &[Vec<f64>], next: &[usize], reward: u8) -> String {
    let states: Vec<String> = (0..rows.len()).map(|state| format!("s{state}")).collect();
    let moves = next.iter().enumerate().map(|(state, next)| {
        format!("{{ state = 's{state}', action = 'go', next_state = 's{next}', reward = {reward} }},\n")
    });
    let features = rows.iter().enumerate().map(|(state, row)| format!("s{state} = {row:?}\n"));
    format!(
        "discount = 0.9\nstates = {states:?}\ntransitions = [\n{}]\n[policies]\nonly = {{ '*' = 'go' }}\n[prediction]\nbehavior = 'only'\ntarget = 'only'\nweighting = 'uniform'\n[prediction.features]\n{}",
        moves.collect::<String>(),
        features.collect::<String>()
    )
}

#[test]
fn baird_diverges_at_small_steps_and_at_a_tenth_no_faster_than_its_runs() {
    let folder = Folder::new();
    let (small, certificate) = analyzed(&folder, "baird");
    assert_eq!([&small["verdict"], &small["step_sizes"], &small["starts"]], ["diverges", "up_to", "every_moving"]);
    assert_eq!(small["step_size"], 0.01);
    let (large, large_certificate) = analyzed(&folder, "baird --step-size 0.1");
    assert_eq!([&large["verdict"], &large["starts"]], ["diverges", "every_moving"]);
    for (certificate, step_size) in [(certificate, "0.01"), (large_certificate, "0.1")] {
        let runs = run(&format!("learn baird --step-size {step_size} --runs 40 --steps 5000 --json")).json();
        assert!(exponent(&certificate, step_size) < runs["growth_rate"].as_f64().unwrap());
    }
}

#[test]
fn runs_that_can_land_on_zero_are_not_called_diverging() {
    for arguments in [
        "tsitsiklis-van-roy --step-size 1/4 --sampling independent",
        "tsitsiklis-van-roy --step-size 1/4 --sampling trajectory",
        "baird --step-size 50/1057",
    ] {
        assert_ne!(analyzed(&Folder::new(), arguments).0["verdict"], "diverges", "{arguments}");
    }
}

#[test]
fn on_random_problems_each_proved_exponent_is_below_the_simulated_one() {
    let mut seed = 7u64;
    let mut below = |count: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as usize % count
    };
    let mut witnesses = Vec::new();
    for _ in 0..12 {
        let mut rows: Vec<Vec<f64>> =
            (0..5).map(|_| vec![(1 + below(8)) as f64 / 8.0, below(7) as f64 / 2.0 - 1.5]).collect();
        // The first weight tends to grow and the second to shrink, so determinants fail at small steps.
        rows[0] = vec![2.0, 0.25];
        let next: Vec<usize> = (0..5).map(|_| if below(4) == 0 { below(5) } else { 0 }).collect();
        let folder = Folder::new().with("p.toml", chain(&rows, &next, 0));
        for step_size in ["0.03", "1.1", "7"] {
            let (found, certificate) =
                analyzed(&folder, &format!("p.toml --sampling independent --step-size {step_size}"));
            if found["verdict"] != "diverges" {
                continue;
            }
            const STEPS: usize = 40_000;
            let (alpha, mut w, mut growth) = (q(step_size).to_double(), [0.6, -0.8], 0.0);
            for _ in 0..STEPS {
                let state = below(5);
                let (x, onward) = (&rows[state], &rows[next[state]]);
                let error: f64 = (0..2).map(|at| (0.9 * onward[at] - x[at]) * w[at]).sum();
                let moved = [0, 1].map(|at| w[at] + alpha * error * x[at]);
                let length = moved[0].hypot(moved[1]);
                w = moved.map(|entry| entry / length);
                growth += length.ln() / STEPS as f64;
            }
            assert!(exponent(&certificate, step_size) < growth, "{rows:?} {next:?} at {step_size}");
            witnesses.push(certificate["claims"][0]["witness"]["kind"].clone());
        }
    }
    for kind in ["two_forms", "determinants"] {
        assert!(witnesses.iter().filter(|found| *found == kind).count() >= 4, "{witnesses:?}");
    }
}

#[test]
fn rewards_or_a_kept_subspace_leave_only_almost_every_start() {
    let with_rewards = chain(&[vec![1.0], vec![2.0]], &[1, 1], 1);
    let uncoupled = chain(&[vec![1.0, 0.0], vec![0.0, 1.0]], &[0, 1], 0);
    for (problem, step_size, reason) in [(with_rewards, "0.01", "with rewards"), (uncoupled, "50", "keep a subspace")] {
        let folder = Folder::new().with("p.toml", problem);
        let (found, certificate) = analyzed(&folder, &format!("p.toml --sampling independent --step-size {step_size}"));
        assert_eq!([&found["verdict"], &found["starts"]], ["diverges", "almost_every"]);
        assert_refused(&certificate, &[("from", json!("every_moving_start"), reason)]);
    }
}

#[test]
fn updates_that_follow_each_other_are_not_taken_as_independent() {
    let folder = Folder::new().with("p.toml", chain(&[vec![1.0], vec![2.0]], &[1, 0], 0));
    let (_, mut certificate) = analyzed(&folder, "p.toml --sampling independent --step-size 50");
    let valid = certificate.clone();
    certificate["claims"][0]["sampling"] = json!("trajectory");
    certificate["claims"][0]["visits"] = json!({"numerators": [["1", "0"], ["0", "1"]], "denominator": "1"});
    assert_refused(&valid, &[("/claims", certificate["claims"].clone(), "not independent")]);
}

#[test]
fn a_trace_cycle_is_not_claimed_where_one_step_erases_the_error() {
    let erasing = (q("5.93") / (q("0.35") * (q("6.93").pow(9) - q("1")))).to_string();
    let (_, at_erasing) = analyzed(&Folder::new(), &format!("baird --method etd --step-size {erasing}"));
    assert_eq!(at_erasing["claims"], json!([]));
    let (found, certificate) = analyzed(&Folder::new(), "baird --method etd --step-size 4.6e-7");
    assert_eq!([&found["verdict"], &found["evidence"], &found["step_sizes"]], ["unstable", "proved", "only"]);
    assert_refused(&certificate, &[("step_size", json!(erasing), "singular"), ("step_size", json!("0"), "positive")]);
}

#[test]
fn each_part_of_a_trace_cycle_matters() {
    let step = |state, action, next| json!([{"state": state, "action": action, "next_state": next}]);
    assert_refused(
        &stored("trace-cycle"),
        &[
            ("lambda", json!("1/7"), "does not grow"),
            ("method", json!("tdc"), "neither"),
            ("method", json!("etd"), "neither"),
            ("cycle", json!([]), "empty"),
            ("cycle", step("s1", "solid", "s7"), "does not close"),
            ("cycle", step("s1", "solid", "s1"), "cannot make"),
            ("cycle", step("s1", "dashed", "s1"), "does not grow"),
            ("path", step("s1", "dashed", "s2"), "do not follow"),
            ("/problem/start", json!({"s1": "1"}), "start state"),
            ("/problem/discount", json!("1"), "does not reach the determinants"),
        ],
    );
}

#[test]
fn each_part_of_the_determinants_matters() {
    assert_refused(
        &stored("determinants"),
        &[
            ("rate", json!("1/50"), "at this rate"),
            ("rate", json!("0"), "not positive"),
            ("least_step_size", json!("9/100"), "at this rate"),
            ("least_step_size", json!("0"), "singular"),
            ("greatest_step_size", json!("100"), "singular"),
            ("sampling", json!("independent"), "no use"),
            ("visits/numerators/0/0", json!("1000"), "do not solve"),
            ("witness/coordinates/rows/numerators/0/0", json!("12345"), "miss a part"),
        ],
    );
}

#[test]
fn each_part_of_two_forms_matters() {
    let certificate = stored("two-forms");
    let pieces = certificate["claims"][0]["witness"]["pieces"].as_array().unwrap();
    let huge = json!(format!("1{}", "0".repeat(60)));
    assert_refused(
        &certificate,
        &[
            ("rate", json!("1/40"), "reach the rate"),
            ("greatest_step_size", json!("1/50"), "do not cover"),
            ("witness/pieces", json!(pieces[1..]), "do not cover"),
            ("witness/pieces/1/least_root", json!("3/100"), "do not cover"),
            ("witness/pieces/0/leading", json!(1), "cannot reach 0"),
            ("witness/pieces/0/leading", json!(0), "u is empty"),
            ("witness/pieces/0/stretch", json!("1"), "reach the rate"),
            ("witness/pieces/0/power", json!("1"), "reach the rate"),
            ("witness/pieces/0/power", json!("1/2"), "below 1"),
            ("witness/pieces/0/cuts/0", json!(1), "cells do not cover"),
            ("witness/pieces/0/cuts/1", json!(1u64 << 32), "cells do not cover"),
            ("witness/pieces/0/multipliers/numerators/3/11", huge, "reach the rate"),
            ("witness/pieces/0/coordinates/inverse/numerators/0/0", json!("1"), "miss a part"),
        ],
    );
    let mut wider = certificate.clone();
    wider["claims"][0]["witness"]["pieces"][pieces.len() - 1]["greatest_root"] = json!("1/4");
    assert_refused(&certificate, &[("/claims", wider["claims"].clone(), "")]);
}
