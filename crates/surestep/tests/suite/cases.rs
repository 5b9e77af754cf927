//! The cases of `expected.json` that need no outside data.

use serde_json::Value;

use crate::support::{assert_close, run, tests_folder};

fn assert_matches(wanted: &Value, found: &Value) {
    match wanted {
        Value::Object(keys) if keys.keys().all(|key| key == "min" || key == "max") => {
            let range = wanted["min"].as_f64().unwrap_or(f64::MIN)..=wanted["max"].as_f64().unwrap_or(f64::MAX);
            assert!(range.contains(&found.as_f64().unwrap()), "{found} is outside {wanted}");
        }
        Value::Object(keys) => keys.iter().for_each(|(key, value)| assert_matches(value, &found[key])),
        Value::Array(items) => {
            assert_eq!(items.len(), found.as_array().unwrap().len());
            items.iter().enumerate().for_each(|(at, item)| assert_matches(item, &found[at]));
        }
        Value::Number(number) => assert_close(found.as_f64().unwrap(), number.as_f64().unwrap(), 1e-6),
        _ => assert_eq!(found, wanted),
    }
}

#[test]
fn every_case_gives_its_expected_answer() {
    let cases: Vec<Value> =
        serde_json::from_slice(&std::fs::read(tests_folder().join("cases/expected.json")).unwrap()).unwrap();
    for case in &cases {
        let arguments = case["args"].as_str().unwrap();
        if arguments.contains("../data") {
            continue;
        }
        println!("{arguments}");
        let done = run(&format!("{arguments} --json"));
        assert_eq!(i64::from(done.exit), case["exit"].as_i64().unwrap_or(0), "{}", done.err);
        for word in case["names"].as_array().into_iter().flatten() {
            done.assert_refused(&[word.as_str().unwrap()]);
        }
        if let Some(output) = case.get("output") {
            assert_matches(output, &done.json());
        }
    }
}
