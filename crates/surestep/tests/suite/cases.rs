//! The cases of `expected.json` that need no outside data.

use serde_json::Value;

use crate::support::{Folder, Run, run, tests_folder};

fn matches(wanted: &Value, found: &Value) -> bool {
    match wanted {
        Value::Object(keys) if keys.keys().all(|key| key == "min" || key == "max") => {
            let range = wanted["min"].as_f64().unwrap_or(f64::MIN)..=wanted["max"].as_f64().unwrap_or(f64::MAX);
            found.as_f64().is_some_and(|found| range.contains(&found))
        }
        Value::Object(keys) => keys.iter().all(|(key, value)| matches(value, &found[key])),
        Value::Array(items) => found.as_array().is_some_and(|found| {
            found.len() == items.len() && items.iter().zip(found).all(|(item, found)| matches(item, found))
        }),
        Value::Number(number) => (number.as_f64().zip(found.as_f64()))
            .is_some_and(|(wanted, found)| (found - wanted).abs() <= 1e-6 * wanted.abs()),
        _ => found == wanted,
    }
}

fn has_outcome(done: &Run, outcome: &Value) -> bool {
    let mut names = outcome["names"].as_array().into_iter().flatten();
    i64::from(done.exit) == outcome["exit"].as_i64().unwrap_or(0)
        && names.all(|word| done.err.contains(word.as_str().unwrap()))
        && outcome.get("output").is_none_or(|output| matches(output, &done.json()))
}

/// Each case has one right outcome, or several under `either`.
fn check_cases(suite: &str, run: impl Fn(&str) -> Run) {
    let cases = std::fs::read(tests_folder().join(suite).join("expected.json")).unwrap();
    for case in serde_json::from_slice::<Vec<Value>>(&cases).unwrap() {
        let arguments = case["args"].as_str().unwrap();
        if arguments.contains("../data") || arguments.contains("{data}") {
            continue;
        }
        let done = run(&format!("{arguments} --json"));
        let outcomes = case["either"].as_array().cloned().unwrap_or_else(|| vec![case.clone()]);
        assert!(outcomes.iter().any(|outcome| has_outcome(&done, outcome)), "{case}\n{}{}", done.out, done.err);
    }
}

#[test]
fn every_case_gives_its_expected_answer() {
    check_cases("cases", run);
}

#[test]
fn every_control_case_gives_its_expected_answer() {
    check_cases("cases/control", crate::control::run);
}

#[test]
fn every_planning_case_gives_its_expected_answer() {
    let folder = crate::planning::cases();
    check_cases("cases/planning", |arguments| folder.run(arguments));
}

#[test]
fn no_trap_gives_a_wrong_answer_or_changes_a_file() {
    let files: Vec<(String, Vec<u8>)> = (std::fs::read_dir(tests_folder().join("cases/traps")).unwrap())
        .map(Result::unwrap)
        .map(|file| (file.file_name().into_string().unwrap(), std::fs::read(file.path()).unwrap()))
        .collect();
    let folder = files.iter().fold(Folder::new(), |folder, (name, content)| folder.with(name, content));
    check_cases("cases/traps", |arguments| folder.run(arguments));
    assert!(files.iter().all(|(name, content)| std::fs::read(folder.path().join(name)).unwrap() == *content));
}
