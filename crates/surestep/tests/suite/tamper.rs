//! Every part of a freshly written certificate matters to the checker, and stored ones still open.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use surestep::checker::format::Certificate;

use crate::support::{Folder, q, run, tests_folder};

/// Between them, these have every kind of claim and witness.
const SOURCES: [&str; 15] = [
    "cautious-walk.toml --method htd --lambda 0.5",
    "solve surrogate-gap.toml",
    "solve short-fuse.toml --limit=-1",
    "solve short-fuse.toml --limit 0.5",
    "evaluate short-fuse.toml --policy proposed",
    "baird.toml",
    "baird-edge.toml",
    "baird-inside-edge.toml",
    "baird-stable-start.toml",
    "drift.toml",
    "cautious-walk.toml --method etd --lambda 0.5",
    "cautious-walk.toml --method tdrc",
    "rare-risk.toml",
    "short-fuse.toml --episodes 1",
    "short-fuse.toml --episodes 1 --discount 1 --limit 2",
];

fn certificate(source: &str) -> Value {
    let (folder, command) =
        (Folder::new(), if source.split(' ').next().unwrap().ends_with(".toml") { "analyze " } else { "" });
    assert_eq!(run(&format!("{command}{source} --certificate '{}/c.json'", folder.path().display())).err, "");
    serde_json::from_str(&folder.read("c.json")).unwrap()
}

fn is_valid(certificate: &Value) -> bool {
    Certificate::from_json(&certificate.to_string())
        .is_ok_and(|certificate| surestep::verify(&certificate, None).is_valid())
}

/// Each claim with a verdict, in a certificate of its own. `blow_up` has the others.
fn single_claims() -> Vec<Value> {
    let split = |whole: Value| {
        let alone = |claim: &Value| {
            let mut part = whole.clone();
            part["claims"] = json!([claim]);
            part
        };
        whole["claims"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|claim| claim["verdict"].is_string())
            .map(alone)
            .collect::<Vec<_>>()
    };
    SOURCES.into_iter().map(certificate).flat_map(split).collect()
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
fn every_verdict_and_every_stated_or_solved_number_matters() {
    let (mut kinds, mut fields) = (BTreeSet::new(), BTreeSet::new());
    for certificate in single_claims() {
        assert!(is_valid(&certificate));
        let claim = &certificate["claims"][0];
        kinds.insert(format!("{} {} {}", claim["kind"], claim["verdict"], claim["witness"]["kind"]).replace('"', ""));
        for verdict in [
            "converges",
            "diverges",
            "feasible",
            "infeasible",
            "within",
            "outside",
            "never",
            "sometimes",
            "always",
            "optimal",
        ] {
            assert_eq!(
                is_valid(&changed(&certificate, "/claims/0/verdict", verdict.into())),
                claim["verdict"] == verdict
            );
        }
        // These admit one value only, so the smallest change to any number in them must be noticed.
        let unique = [
            "stationary",
            "emphasis",
            "behavior_traces",
            "traces",
            "visits",
            "old_values",
            "new_values",
            "old",
            "new",
            "surrogate",
            "accept_probability",
            "coefficients",
            "total",
            "values",
        ];
        for (pointer, value) in places(claim, "/claims/0".into()) {
            if let (Some(field), Some(text)) =
                (unique.iter().find(|field| pointer.split('/').any(|part| part == **field)), value.as_str())
            {
                let (above, below) = text.split_once('/').unwrap_or((text, "1"));
                let bumped =
                    (above.parse::<surestep::checker::BigInt>().unwrap() + 1u8).to_string() + &text[above.len()..];
                assert!(!is_valid(&changed(&certificate, &pointer, bumped.into())), "{pointer} over {below}");
                fields.insert(*field);
            }
        }
    }
    assert_eq!(fields.len(), 14, "{fields:?}");
    for kind in [
        "stability diverges growth",
        "stability diverges null_chain",
        "stability diverges polynomial",
        "stability converges contraction",
        "stability converges polynomial",
        "mean_square stable null",
        "proposal feasible null",
        "proposal infeasible null",
        "trust_region within null",
        "sampled_check sometimes null",
        "optimum optimal null",
        "optimum infeasible null",
        "evaluation infeasible null",
    ] {
        assert!(kinds.contains(kind), "{kind} is not in {kinds:?}");
    }
}

#[test]
fn every_witness_matrix_matters() {
    let mut fields = BTreeSet::new();
    for certificate in single_claims() {
        let (claim, prefix) = (&certificate["claims"][0], "/claims/0/witness".to_owned());
        for (pointer, rows) in
            places(&claim["witness"], prefix).into_iter().filter(|(pointer, _)| pointer.ends_with("numerators"))
        {
            let field = pointer.rsplit('/').nth(1).unwrap().to_owned();
            let filled = |text: &str| {
                rows.as_array().unwrap().iter().map(|row| vec![text; row.as_array().unwrap().len()]).collect::<Value>()
            };
            assert!(
                !is_valid(&changed(&certificate, &pointer, filled(if field == "coupling" { "1" } else { "0" }))),
                "{pointer}"
            );
            let mut longer = rows.clone();
            longer.as_array_mut().unwrap().push(rows[0].clone());
            // A norm may have any number of rows, and all the others have one shape.
            assert!(field == "norm" || !is_valid(&changed(&certificate, &pointer, longer)), "{pointer}");
            fields.insert(field);
        }
        if claim["witness"]["precision"].is_number() && claim["witness"]["precision"] != 0 {
            assert!(!is_valid(&changed(&certificate, "/claims/0/witness/precision", 0.into())));
        }
        if let Some(step_size) = claim["step_size"].as_str().filter(|_| claim["from"] == "every_start") {
            assert!(!is_valid(&changed(
                &certificate,
                "/claims/0/step_size",
                (q(step_size) * q("1.2")).to_string().into()
            )));
        }
    }
    assert_eq!(
        fields.into_iter().collect::<Vec<_>>(),
        ["coupling", "form", "left", "norm", "normals", "preconditioner", "shift"]
    );
}

#[test]
fn verify_tells_valid_wrong_and_unreadable_apart() {
    let good = certificate("baird.toml");
    let folder = Folder::new()
        .with("good.json", good.to_string())
        .with("wrong.json", changed(&good, "/problem/discount", "1/2".into()).to_string())
        .with("future.json", changed(&good, "/version", 3.into()).to_string())
        .with("cut.json", &good.to_string()[..500]);
    for (arguments, exit) in [
        ("good.json --problem baird", 0),
        ("good.json --problem baird --discount 0.9", 1),
        ("good.json --problem kolter", 1),
        ("wrong.json", 1),
        ("future.json", 2),
        ("cut.json", 2),
        ("absent.json", 2),
    ] {
        assert_eq!(folder.run(&format!("verify {arguments}")).exit, exit, "{arguments}");
    }
}

#[test]
fn stored_files_of_every_version_still_open() {
    let files = |version| std::fs::read_dir(tests_folder().join(format!("stored/certificate-{version}"))).unwrap();
    let stored: Vec<_> = [1, 2].into_iter().flat_map(files).collect();
    assert!(stored.len() >= 6);
    for file in stored {
        assert_eq!(run(&format!("verify '{}'", file.unwrap().path().display())).exit, 0);
    }
}
