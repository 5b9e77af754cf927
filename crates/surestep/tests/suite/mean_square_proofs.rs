//! Proofs about the mean square: how far they reach, that they are true, and that no forgery passes.

use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use surestep::Problem;
use surestep::checker::format::Certificate;
use surestep::learners::Sampling;
use surestep::model::stream;
use surestep::numeric::{Evidence, Number, Rational, round_down};
use surestep::stability::{Method, SampledVerdict};

use crate::mean_square::{Oracle, SHAPES, Shape, one_action, random_problem};
use crate::support::{Folder, analyze, load, parse, q, run};

/// A certificate with only the last claim about the mean square along a trajectory.
fn certificate(problem: Problem<Rational>, method: Method, step_size: Option<&str>) -> Value {
    let analysis = analyze(problem, |options| {
        options.method = Some(method.into());
        options.sampling = Some(Sampling::Trajectory);
        options.step_size = step_size.map(q);
    });
    let mut whole: Value = serde_json::from_str(&analysis.certificate.unwrap().to_json()).unwrap();
    let claim = whole["claims"].as_array().unwrap().iter().rfind(|claim| claim["kind"] == "mean_square");
    whole["claims"] = json!([claim.unwrap()]);
    assert_eq!(refusal(&whole, &[]), None);
    whole
}

/// Why the checker refuses the one claim after these changes. A pointer without a leading slash is within the claim.
fn refusal(certificate: &Value, changes: &[(&str, Value)]) -> Option<String> {
    let mut copy = certificate.clone();
    for (pointer, value) in changes {
        let prefix = if pointer.starts_with('/') { "" } else { "/claims/0/" };
        *copy.pointer_mut(&format!("{prefix}{pointer}")).unwrap() = value.clone();
    }
    let checked = Certificate::from_json(&copy.to_string()).and_then(|it| surestep::checker::verify(&it)?.remove(0));
    checked.err()
}

#[track_caller]
fn assert_refused(certificate: &Value, changes: &[(&str, Value)], reason: &str) {
    let found = refusal(certificate, changes);
    assert!(found.as_ref().is_some_and(|found| found.contains(reason)), "{changes:?}: {found:?}");
}

#[test]
fn proofs_reach_nine_tenths_of_the_limit_on_the_built_in_problems() {
    let built_in = surestep::examples(None).unwrap();
    let names = built_in.iter().filter(|example| example.text.contains("[prediction]")).map(|example| example.name);
    let one_step =
        names.flat_map(|name| ["td", "gtd2", "tdc", "tdrc"].map(|method| format!("{name} --method {method}")));
    let mut proved = 0;
    for arguments in one_step.chain(["collision --lambda 0.9".into(), "collision --method etd".into()]) {
        let found = &run(&format!("analyze {arguments} --json")).json()["stability"];
        if let Some(limit) = found["sampled"]["step_size_limit"].as_f64() {
            let reached = found["sampled"]["proved_step_size"].as_f64().unwrap_or(0.0);
            assert!((0.9 * limit..limit).contains(&reached), "{arguments}: {reached} of {limit}");
            assert!(found["safe_step_size"].as_f64().unwrap() <= reached);
            proved += 1;
        }
        let mut fixes = found["fixes"].as_array().into_iter().flatten();
        assert!(fixes.all(|fix| fix["lambda"] != 0.0 || fix["step_size_evidence"] == "proved"), "{arguments}");
    }
    assert!(proved > 25, "{proved}");
}

#[test]
fn what_is_proved_agrees_with_kronecker_products_of_the_real_learners() {
    let mut limits = 0;
    let mut intervals = 0;
    let mut single_step_sizes = [0; 2];
    for seed in 0..150 {
        let random = &mut stream(seed, 14);
        let shape = SHAPES[seed as usize % SHAPES.len()];
        let text = random_problem(shape, random);
        let has_traces = shape == Shape::Forward;
        let methods: Vec<Method> = Method::ALL.into_iter().filter(|&it| has_traces || it != Method::Etd).collect();
        let method = *methods.choose(random).unwrap();
        let lambda = if has_traces { ["0", "0.5", "1"].choose(random).unwrap() } else { "0" };
        let eta = ["1", "1/2", "3"].choose(random).unwrap();
        let sampling = if has_traces || seed % 3 > 0 { Sampling::Trajectory } else { Sampling::Independent };
        let found = |step_size: Option<Rational>| {
            let analysis = analyze(parse(&text), |options| {
                options.method = Some(method.into());
                options.lambda = q(lambda);
                options.eta = q(eta);
                options.sampling = Some(sampling);
                options.step_size = step_size;
            });
            analysis.stability.unwrap()
        };
        let small = found(None);
        let oracle = Oracle { problem: parse(&text), settings: small.options.settings };
        let grows = |step_size: f64| match sampling {
            Sampling::Trajectory => oracle.grows(step_size),
            Sampling::Independent => oracle.grows_on_draws(step_size),
        };
        let Ok(sizes) = small.sampled.unwrap().step_sizes else { continue };
        let Some(limit) = sizes.limit.filter(|limit| limit.is_finite()) else { continue };
        limits += 1;
        if let Some(proved) = sizes.proved {
            assert!(sizes.safe.unwrap() <= proved, "seed {seed}");
            assert!([0.1, 0.6, 1.0].iter().all(|share| !grows(share * proved.to_double())), "seed {seed}");
            intervals += usize::from(proved.to_double() >= 0.9 * limit);
        }
        // So near the limit, a checker with other updates than the learner's would refuse the witness.
        for step_size in [0.99, 1.01].map(|share| round_down(share * limit, 4).unwrap()) {
            let finding = found(Some(step_size.clone())).sampled.unwrap().finding;
            if let Some(finding) = finding.filter(|finding| finding.evidence == Evidence::Proved) {
                let is_unstable = finding.verdict != SampledVerdict::Stable;
                assert_eq!(grows(step_size.to_double()), is_unstable, "seed {seed} at {step_size}");
                single_step_sizes[usize::from(is_unstable)] += 1;
            }
        }
    }
    println!("of {limits} limits, {intervals} were proved to 90%; at 99% and 101%: {single_step_sizes:?}");
    assert!(limits > 80 && 20 * intervals >= 19 * limits, "{intervals} of {limits}");
    assert!(single_step_sizes.iter().all(|count| 10 * count >= 9 * limits), "{single_step_sizes:?} of {limits}");
}

#[test]
fn a_changed_claim_of_stability_is_refused() {
    let good = certificate(load("baird"), Method::Tdc, None);
    let part = &good["claims"][0]["parts"][0];
    let last = format!("parts/0/knots/{}/step_size", part["knots"].as_array().unwrap().len() - 1);
    let shorter = |key: &str| Value::from(&part[key].as_array().unwrap()[1..]);
    // The limit is 0.02655.
    assert_refused(&good, &[("step_sizes/up_to", json!("27/1000"))], "knots");
    assert_refused(&good, &[("step_sizes/up_to", json!("27/1000")), (&last, json!("27/1000"))], "lower the form");
    for (pointer, value, reason) in [
        ("verdict", json!("unstable"), "does not fit"),
        ("step_sizes/up_to", json!("0"), "not positive"),
        ("runs/method", json!("gtd2"), "lower the form"),
        ("runs/method", json!("td"), "η"),
        ("runs/eta", json!("10"), "lower the form"),
        ("runs/lambda", json!("1/2"), "traces take too many"),
        ("runs/sampling", json!("independent"), ""),
        ("parts", json!([]), "in no part"),
        ("parts", json!([part]), "in no part"),
        ("parts", json!([part, part]), "two parts"),
        ("parts/0/nodes", shorter("nodes"), "later part"),
        ("parts/0/nodes/0", json!(99), "no run reaches"),
        ("parts/0/knots", shorter("knots"), "knots"),
        ("parts/0/coordinates", shorter("coordinates"), "wrong shape"),
        ("parts/0/coordinates/0", json!(99), "coordinates"),
        ("parts/0", json!({ "nodes": part["nodes"], "coordinates": [], "knots": [] }), "no forms"),
        ("parts/0/knots/0/forms/numerators/0/0", json!("0"), "positive definite"),
        ("parts/0/knots/1/forms/numerators/3/0", json!("-1"), ""),
        ("/problem/prediction/features/s1/0", json!("20"), "lower the form"),
    ] {
        assert_refused(&good, &[(pointer, value)], reason);
    }
}

#[test]
fn coordinates_must_fix_every_direction_in_which_the_weights_move() {
    let problem = one_action(&[(0, 1, "1"), (1, 0, "1")], "0 = [1, 0], 1 = [1, 0]");
    let good = certificate(problem, Method::Td, None);
    assert_refused(&good, &[("/problem/prediction/features/1/1", json!("100"))], "coordinates miss");
}

#[test]
fn stable_knots_do_not_prove_the_step_sizes_between_them() {
    // Two steps multiply the error by (1 − α)(1 − 9α), which is below −1 at α = 0.5.
    let problem = one_action(&[(0, 1, "1"), (1, 0, "1")], "0 = [1], 1 = [3]");
    let small = certificate(problem.clone(), Method::Td, None);
    let at_one = certificate(problem, Method::Td, Some("1"));
    let knots = |certificate: &Value| certificate["claims"][0]["parts"][0]["knots"].as_array().unwrap().clone();
    let up_to_one = ("step_sizes", json!({ "up_to": "1" }));
    assert_refused(&at_one, std::slice::from_ref(&up_to_one), "knots");
    let joined = [knots(&small), knots(&at_one)].concat();
    assert_refused(&small, &[up_to_one, ("parts/0/knots", joined.into())], "lower the form");
}

#[test]
fn a_changed_claim_of_instability_is_refused() {
    let good = certificate(load("sticky.toml"), Method::Td, Some("0.1"));
    assert_eq!(good["claims"][0]["verdict"], "unstable");
    assert_refused(&good, &[("verdict", json!("stable")), ("escape", json!(null))], "positive definite");
    assert_refused(&good, &[("step_sizes/only", json!("1/100"))], "knot");
    assert_refused(
        &good,
        &[("step_sizes/only", json!("1/100")), ("parts/0/knots/0/step_size", json!("1/100"))],
        "lower",
    );
    assert_refused(&good, &[("step_sizes", json!({ "up_to": "1/10" }))], "does not fit");
    assert_refused(&good, &[("escape/path", json!([]))], "does not end");
    assert_refused(&good, &[("escape/path", json!([7]))], "cannot happen");
    assert_refused(&good, &[("escape/difference/numerators/0/0", json!("0"))], "not negative");
}

#[test]
fn a_first_step_that_erases_every_difference_leaves_instability_unproved() {
    let problem = |first| one_action(&[(0, 1, "1"), (1, 1, "1")], &format!("0 = [{first}], 1 = [3]"));
    let good = certificate(problem("0.5"), Method::Td, Some("1"));
    assert_refused(&good, &[("/problem/prediction/features/0/0", json!("1"))], "not negative");
    let analysis = analyze(problem("1"), |options| {
        options.sampling = Some(Sampling::Trajectory);
        options.step_size = Some(q("1"));
    });
    assert_eq!(analysis.stability.unwrap().sampled.unwrap().finding, None);
}

#[test]
fn no_damage_makes_the_checker_panic() {
    fn pointers(value: &Value, pointer: String) -> Vec<String> {
        let keys = value.as_object().into_iter().flatten().map(|(key, child)| (key.clone(), child));
        let items = value.as_array().into_iter().flatten().enumerate().map(|(at, child)| (at.to_string(), child));
        let below = keys.chain(items).flat_map(|(key, child)| pointers(child, format!("{pointer}/{key}")));
        below.chain([pointer.clone()]).collect()
    }
    let problem = one_action(&[(0, 1, "1"), (1, 0, "1")], "0 = [1, 1], 1 = [3, 3]");
    let mut refused = 0;
    for good in [None, Some("0.25")].map(|step_size| certificate(problem.clone(), Method::Td, step_size)) {
        for pointer in pointers(&good["claims"][0], "/claims/0".into()) {
            for junk in [json!(null), json!("0"), json!("-1"), json!([]), json!([0, 0]), json!(0), json!(u32::MAX)] {
                refused += usize::from(refusal(&good, &[(&pointer, junk)]).is_some());
            }
        }
    }
    assert!(refused > 300, "{refused}");
}

#[test]
fn the_page_spells_out_both_proofs() {
    let folder = Folder::new();
    for method in Method::ALL.map(Method::name) {
        folder.run(&format!("analyze boyan --method {method} --step-size 5 --report page.html"));
        assert!(!folder.read("page.html").contains("class=\"untypeset\""), "{method}");
    }
    folder.run("analyze boyan --step-size 3 --report page.html");
    let page = folder.read("page.html");
    assert!(page.contains("Bernstein") && page.contains("almost every start is unstable"));
}

#[test]
fn a_large_chain_is_analysed_unasked_only_if_it_mixes_fast() {
    const STATES: usize = 201;
    let sampled = |successors: fn(usize) -> [usize; 2]| {
        let moves = |state| successors(state).map(|next| (state, next % STATES, "1/2"));
        let features: Vec<String> = (0..STATES).map(|state| format!("{state} = [1]")).collect();
        let problem = one_action(&(0..STATES).flat_map(moves).collect::<Vec<_>>(), &features.join(", "));
        analyze(problem, |options| options.sampling = Some(Sampling::Trajectory)).stability.unwrap().sampled
    };
    assert!(sampled(|state| [state, state + 1]).is_none());
    // Every step multiplies the error by 1 − α, so the limit is 2.
    let proved = sampled(|state| [2 * state, 2 * state + 1]).unwrap().step_sizes.unwrap().proved.unwrap();
    assert!((1.8..2.0).contains(&proved.to_double()));
}
