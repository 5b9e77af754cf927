//! The checker refuses valid certificates once they are changed.

use serde_json::{Value, json};

use crate::format::Certificate;
use crate::verify;

/// A stored certificate, which is valid as it stands.
fn certificate(name: &str) -> Value {
    let path = format!("{}/tests/certificates/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let certificate = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    assert!(is_valid(&certificate), "{name}");
    certificate
}

fn is_valid(certificate: &Value) -> bool {
    let claims = Certificate::from_json(&certificate.to_string()).and_then(|certificate| verify(&certificate));
    claims.is_ok_and(|claims| claims.iter().all(Result::is_ok))
}

fn changed(certificate: &Value, pointer: &str, value: Value) -> Value {
    let mut copy = certificate.clone();
    *copy.pointer_mut(pointer).unwrap() = value;
    copy
}

/// The JSON pointer and value of everything under `value`.
fn places(value: &Value, pointer: String) -> Vec<(String, &Value)> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(keys) => keys.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(at, child)| (at.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    let mut all: Vec<_> =
        children.into_iter().flat_map(|(key, child)| places(child, format!("{pointer}/{key}"))).collect();
    all.push((pointer, value));
    all
}

#[test]
fn a_proof_does_not_carry_over_to_a_false_statement() {
    let stable_start = json!(["1", "-1", "0", "0", "0", "0", "0", "0"]);
    for (source, pointer, value) in [
        ("baird", "/problem/discount", json!("1/2")),
        ("baird", "/problem/prediction/initial_weights", stable_start.clone()),
        ("baird", "/claims/0/update/method", json!("etd")),
        ("baird", "/claims/0/update/lambda", json!("1")),
        ("baird", "/claims/0/witness/rate", json!("1/4")),
        ("baird", "/claims/0/witness/rate", json!("-1")),
        ("baird", "/claims/0/witness/form/numerators/0/1", json!("1")),
        ("baird", "/claims/0/from", json!("every_start")),
        ("baird", "/problem/transitions/0/probability", json!("1/7")),
        ("baird", "/problem/prediction/behavior/s1", json!({ "dashed": "1" })),
        ("baird-tdc", "/claims/0/update/eta", json!("1/10")),
        ("baird-low-discount", "/problem/discount", json!("99/100")),
        ("baird-edge", "/problem/prediction/initial_weights", stable_start),
        ("baird-stable-start", "/claims/0/from", json!("initial_weights")),
        ("drift", "/problem/transitions/0/reward", json!("0")),
        ("drift", "/claims/0/witness/length", json!(0)),
        ("drift", "/problem/prediction/features/two", json!(["1"])),
        ("rare-risk", "/problem/limits/cost", json!("1/5")),
        ("rare-risk", "/problem/proposal/kl_radius", json!("2/5")),
        ("rare-risk", "/problem/discount", json!("1")),
        ("rare-risk", "/claims/2/episodes", json!(2)),
        ("rare-risk", "/claims/0/costs", json!({})),
        ("rare-risk", "/claims", json!([])),
        ("optimum", "/problem/limits/cost", json!("1/3")),
        ("optimum", "/problem/limits/cost", json!("1/5")),
        ("optimum", "/claims/0/multipliers/cost", json!("0")),
        ("optimum", "/claims/0/bound/numerators/1/0", json!("0")),
        ("optimum", "/claims/0/best", json!(null)),
        ("optimum-at-limit-0", "/problem/transitions/3/costs", json!({})),
        ("no-policy", "/problem/limits/cost", json!("0")),
        ("no-policy", "/claims/0/multipliers/cost", json!("-1")),
    ] {
        assert!(!is_valid(&changed(&certificate(source), pointer, value)), "{source} {pointer}");
    }
}

#[test]
fn a_polynomial_with_a_spare_unstable_factor_proves_nothing() {
    // From these weights the increment has the one eigenvalue 4/7; (7t − 4)(t + 1) annihilates it too.
    let mut certificate = certificate("baird-stable-start");
    let forged = json!({ "kind": "polynomial", "coefficients": ["-4", "3", "7"] });
    certificate =
        changed(&changed(&certificate, "/claims/0/witness", forged), "/claims/0/from", "initial_weights".into());
    let checked = verify(&Certificate::from_json(&certificate.to_string()).unwrap()).unwrap();
    assert_eq!(checked[0], Err("the polynomial is not minimal".into()));
}

#[test]
fn no_damage_makes_the_checker_panic() {
    let mut refused = 0;
    for certificate in ["drift", "cautious-walk-etd", "rare-risk-3-episodes", "optimum"].map(certificate) {
        for (pointer, _) in places(&certificate, String::new()) {
            for junk in [
                json!(null),
                json!("0"),
                json!("-1"),
                json!("1/0"),
                json!([]),
                json!([[]]),
                json!({}),
                json!(4_000_000_000u32),
            ] {
                refused += usize::from(!is_valid(&changed(&certificate, &pointer, junk)));
            }
        }
    }
    assert!(refused > 3_000, "{refused}");
}
