//! Each step of the checker's proofs about control rejects a claim that the steps before it let through.

use serde_json::{Value, json};
use surestep::checker::format::Certificate;

use crate::control::run;
use crate::support::{Folder, tests_folder};

/// The first claim of `kind` from `arguments`, in a certificate of its own.
fn claim(arguments: &str, kind: &str) -> Value {
    let folder = Folder::new();
    assert_eq!(run(&format!("analyze {arguments} --certificate '{}/c.json'", folder.path().display())).err, "");
    let mut whole: Value = serde_json::from_str(&folder.read("c.json")).unwrap();
    let is_wanted = |claim: &&Value| claim["kind"] == kind || claim["witness"]["kind"] == kind;
    whole["claims"] = json!([whole["claims"].as_array().unwrap().iter().find(is_wanted).expect(kind)]);
    assert_eq!(objection(&whole), None);
    whole
}

fn objection(certificate: &Value) -> Option<String> {
    let certificate = Certificate::from_json(&certificate.to_string()).unwrap();
    surestep::verify(&certificate, None).claims.remove(0).err()
}

/// A path without a leading slash is inside the claim.
fn changed(certificate: &Value, path: &str, value: Value) -> Value {
    let mut copy = certificate.clone();
    let pointer = if path.starts_with('/') { path.to_owned() } else { format!("/claims/0/{path}") };
    *copy.pointer_mut(&pointer).expect(path) = value;
    copy
}

#[track_caller]
fn assert_rejects<const N: usize>(certificate: &Value, changes: [(&str, Value, &str); N]) {
    for (path, value, reason) in changes {
        let found = objection(&changed(certificate, path, value));
        assert!(found.as_ref().is_some_and(|found| found.contains(reason)), "{path}: {found:?} is not {reason:?}");
    }
}

fn matrix<const W: usize>(rows: &[[i64; W]]) -> Value {
    let numerators: Vec<_> = rows.iter().map(|row| row.map(|entry| entry.to_string()).to_vec()).collect();
    json!({ "numerators": numerators, "denominator": "1" })
}

#[test]
fn the_update_is_the_one_that_the_problem_defines() {
    assert_rejects(
        &claim("up.toml --ridge 0.7", "max_norm"),
        [
            ("update/ridge", json!("-1"), "ridge is negative"),
            ("update/epsilon", json!("0"), "has no use"),
            ("update/method", json!("expected-sarsa"), "ε is missing"),
            ("update/method", json!("fitted-q"), "inverse is missing"),
            ("update/discount", json!("2"), "outside [0, 1]"),
            ("update/discount", json!("1"), "for ever"),
            ("update/stationary", matrix(&[[2]]), "not a distribution"),
            ("update/stationary", Value::Null, "is missing"),
            ("inverse", matrix(&[[1]]), "has no use"),
            ("verdict", json!("diverges"), "does not fit"),
            ("step_size", Value::Null, "does not fit"),
            ("step_size", json!("0"), "not positive"),
            ("/problem/control/features/s", json!({ "a": ["1"] }), "not those of the available actions"),
            (
                "/problem/control/features/s",
                json!({ "a": ["1"], "b": ["2"], "c": ["3"] }),
                "not those of the available",
            ),
            ("/problem/control/features/s/b", json!(["2", "0"]), "ragged"),
            ("/problem/control/behavior/s/a", json!("1"), "not a distribution"),
            ("/problem/control", Value::Null, "no control part"),
        ],
    );
    assert_rejects(
        &claim("up.toml --method fitted-q --ridge 0.7", "max_norm"),
        [("inverse", matrix(&[[1]]), "does not invert C"), ("step_size", json!("1/2"), "the step size 1")],
    );
}

#[test]
fn a_max_norm_holds_only_where_it_shrinks() {
    assert_rejects(
        &claim("up.toml --ridge 0.7", "max_norm"),
        [
            ("update/ridge", json!("17/25"), "shrink the norm"),
            ("step_size", json!("2"), "shrink the norm"),
            ("witness/scales", matrix(&[[-1]]), "not a positive vector"),
            ("witness/scales", matrix(&[[1], [1]]), "not a positive vector"),
        ],
    );
}

#[test]
fn a_quadratic_norm_needs_each_of_its_forms() {
    let proof = claim("baird-control --discount 0.8", "quadratic");
    assert_rejects(
        &proof,
        [
            ("/problem/discount", json!("99/100"), "shrink the norm"),
            ("step_size", json!("100"), "shrink the norm"),
            ("witness/norm", matrix(&[[-1]]), "norm is not positive"),
            ("witness/norm/numerators/0/1", json!("1"), "not symmetric"),
            ("witness/sectors", json!({}), "not those of the entered states"),
            ("witness/sectors/s1", matrix(&[[1]]), "wrong shape"),
            ("witness/sectors/s1", matrix(&[[0; 15]; 15]), "does not hold an action"),
            ("witness/sectors/s1/numerators/14/14", json!("1"), "not concave"),
            ("/problem/control/features/s1/solid/1", json!("1"), "does not span"),
        ],
    );
}

#[test]
fn an_anchor_is_a_fixed_point_with_its_greedy_policy() {
    let proof = claim("anchored.toml", "quadratic");
    let anchor = &proof["claims"][0]["witness"]["anchor"];
    let other = if anchor["policy"]["0"] == "0" { "1" } else { "0" };
    assert_rejects(
        &proof,
        [
            ("witness/anchor", Value::Null, "shrink the norm"),
            ("witness/anchor/point/numerators/0/0", json!("1"), "not a fixed point"),
            ("witness/anchor/products/numerators/0/0", json!("-1"), "negative factor"),
            ("witness/anchor/policy/0", json!(other), "not greedy at the anchor"),
            ("witness/anchor/policy", json!({}), "not that of the entered states"),
        ],
    );
}

/// The second weight has no feature, so a step multiplies it by 1 − ακ.
#[test]
fn a_basis_hides_no_weight_that_blows_up() {
    let mut proof = claim("up.toml --ridge 0.7", "max_norm");
    proof = changed(&proof, "/problem/control/features/s", json!({ "a": ["1", "0"], "b": ["2", "0"] }));
    proof = changed(&proof, "basis", json!({ "rows": matrix(&[[1, 0]]), "lift": matrix(&[[1], [0]]) }));
    assert_eq!(objection(&proof), None);
    let too_many = json!({ "rows": matrix(&[[1, 0], [1, 0]]), "lift": matrix(&[[1, 0], [0, 0]]) });
    assert_rejects(&proof, [("basis", too_many, "does not invert the basis")]);

    // With the ridge 10 and this ε the slope is −9.815, so the values contract at a step of 1/5. The second weight does not.
    proof = changed(&proof, "update/method", json!("expected-sarsa"));
    proof = changed(&proof, "update/epsilon", json!("1"));
    proof = changed(&proof, "update/ridge", json!("10"));
    assert_eq!(objection(&changed(&proof, "step_size", json!("199/1000"))), None);
    assert_rejects(&proof, [("step_size", json!("1/5"), "not below 2")]);
}

#[test]
fn a_cone_needs_each_of_its_conditions() {
    // Here A = −0.68 and b = −0.9, so the apex must be at 45/34 or above.
    let proof = claim("bad-rest.toml", "cone");
    assert_rejects(
        &proof,
        [
            ("verdict", json!("converges"), "does not fit"),
            ("witness/form", matrix(&[[-1]]), "axis is not inside"),
            ("witness/form_inverse", matrix(&[[0]]), "does not invert the form"),
            ("witness/policy", json!({}), "not that of the entered states"),
            ("witness/policy/s", json!("c"), "not available"),
            ("witness/policy/s", json!("a"), "not greedy on the cone"),
            ("witness/apex", matrix(&[[-1]]), "not greedy at the apex"),
            ("witness/apex", matrix(&[[1]]), "increment at the apex"),
            ("witness/rate", json!("0"), "not positive"),
            ("witness/rate", json!("17/25"), "small steps"),
            ("update/ridge", json!("7/10"), "small steps"),
            ("witness/arrival", json!({ "step_size": "1/10", "steps": 0, "precision": 64 }), "inside the cone"),
            ("witness/arrival", json!({ "step_size": "1/10", "steps": 500, "precision": 512 }), "inside the cone"),
        ],
    );

    let star = claim("baird-control", "cone");
    let identity: Vec<[i64; 14]> = (0..14).map(|row| std::array::from_fn(|column| (row == column).into())).collect();
    assert_rejects(
        &star,
        [
            ("witness/form", matrix(&identity), "not convex"),
            ("step_size", json!("100"), "largest step"),
            ("witness/arrival/steps", json!(1), "inside the cone"),
            ("witness/arrival/steps", json!(4_000_000_000u32), "too long"),
            ("witness/arrival/precision", json!(8), "run is lost"),
            ("witness/arrival/precision", json!(9_000), "precision"),
            ("witness/arrival/step_size", json!("100"), "does not cover"),
            ("/problem/control/initial_weights", json!(vec!["0"; 15]), "inside the cone"),
            ("/problem/control/initial_weights", Value::Null, "no initial weights"),
        ],
    );
}

#[test]
fn a_drift_needs_each_of_its_equations() {
    // Here ℓ = 1 needs shares that add up to 0.99, and give 1.3 on the features 1 and 2.
    let by_hand =
        json!({ "kind": "drift", "direction": matrix(&[[1]]), "shares": { "s": { "a": "68/100", "b": "31/100" } } });
    let proof = changed(&claim("no-rest.toml", "drift"), "witness", by_hand);
    assert_eq!(objection(&proof), None);
    assert_rejects(
        &proof,
        [
            ("verdict", json!("converges"), "does not fit"),
            ("step_size", json!("1"), "does not fit"),
            ("witness/shares/s", json!({ "a": "1", "b": "-1/100" }), "negative"),
            ("witness/shares/s", json!({ "a": "13/10" }), "do not add up"),
            ("witness/shares/s", json!({ "a": "99/100" }), "do not balance"),
            ("/problem/transitions/0/reward", json!("-2/9"), "do not push"),
        ],
    );
}

#[test]
fn fixed_points_are_fixed_distinct_and_worth_what_is_stated() {
    let proof = claim("bad-rest.toml", "fixed_points");
    let [good, bad] = [0, 1].map(|at| proof["claims"][0]["points"][at].clone());
    assert_rejects(
        &proof,
        [
            ("points", json!([]), "no point"),
            ("points/1", good, "same action values"),
            ("points/0/weights", matrix(&[[1]]), "not a fixed point"),
            ("points/0/weights", matrix(&[[1, 1]]), "do not match"),
            ("points/0/return", bad["return"].clone(), "Bellman"),
            ("points/0/return/total", json!("1"), "is wrong"),
            ("update/discount", json!("1/2"), "not a fixed point"),
            ("/problem/start", Value::Null, "no start"),
        ],
    );
}

#[test]
fn a_certificate_names_its_control_part_and_stored_ones_still_open() {
    let folder = Folder::new().with("c.json", claim("up.toml", "cone").to_string());
    let other = std::fs::read_to_string(tests_folder().join("cases/control/up.toml")).unwrap().replace("[2]", "[3]");
    let done = folder.with("other.toml", other).run("verify c.json --problem other.toml");
    assert!(done.exit == 1 && done.out.contains("control"), "{}", done.out);
    for name in ["anchor", "cone", "drift", "fitted", "fixed-points"] {
        assert_eq!(run(&format!("verify ../../stored/certificate-2/control-{name}.json")).exit, 0);
    }
}
