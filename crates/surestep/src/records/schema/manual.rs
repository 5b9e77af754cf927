//! Checks that each key in the manual's tables is in the schema.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{definitions, in_repository, referred_name, when_present};

/// Taking these from `commands::all()` would compile every command into the tests.
const COMMANDS: [&str; 9] = ["analyze", "verify", "evaluate", "solve", "gate", "improve", "diagnose", "learn", "train"];

/// Each page with tables of keys, and the records that they describe.
const PAGES: [(&str, &[&str]); 10] = [
    ("analyze.md", &["Stability", "Proposal"]),
    ("control.md", &["Control"]),
    ("diagnose.md", &["DiagnosisRecord"]),
    ("gate.md", &["GatingRecord"]),
    ("learn.md", &["Setting"]),
    ("monitor.md", &["MonitoringRecord"]),
    ("sampled.md", &["Stability"]),
    ("solve.md", &["SolutionRecord", "EvaluationRecord"]),
    ("states.md", &["JudgedRecord", "ImprovementRecord"]),
    ("train.md", &["TrainingRecord"]),
];
/// The pages whose tables of keys are about input files and certificates.
const OTHER_PAGES: [&str; 2] = ["certificates.md", "problems.md"];
const TABLE_HEAD: &str = "| Key | Content |";

/// What a cell has between backticks, with `a.{b, c}` as `a.b` and `a.c`.
fn quoted(cell: &str) -> Vec<String> {
    let expanded = |text: &str| match text.strip_suffix('}').and_then(|text| text.split_once('{')) {
        Some((head, endings)) => endings.split(", ").map(|ending| format!("{head}{ending}")).collect(),
        None => vec![text.to_owned()],
    };
    cell.split('`').skip(1).step_by(2).flat_map(expanded).collect()
}

/// The two cells of each row of the tables of keys.
fn rows(page: &str) -> Vec<(&str, &str)> {
    let tables = page.split(TABLE_HEAD).skip(1);
    let lines = tables.flat_map(|table| table.lines().skip(2).take_while(|line| line.starts_with('|')));
    lines.map(|line| line.split_once(" | ").unwrap()).collect()
}

struct Schema(Map<String, Value>);

impl Schema {
    fn resolved<'a>(&'a self, schema: &'a Value) -> &'a Value {
        referred_name(schema).map_or(when_present(schema), |name| &self.0[name])
    }

    /// Whether `path` leads somewhere. `NAME` is any cost, `…` is any key, and `[]` marks a list.
    fn has(&self, schema: &Value, path: &str) -> bool {
        let schema = self.resolved(schema);
        let (step, rest) = path.split_once('.').unwrap_or((path, ""));
        let leads_on = |next: &Value| !next.is_null() && (rest.is_empty() || self.has(next, rest));
        match (step, step.strip_suffix("[]")) {
            ("NAME", _) => leads_on(&schema["additionalProperties"]),
            ("…", _) => schema["properties"].as_object().is_some_and(|keys| keys.values().any(leads_on)),
            ("exact", _) => self.has(schema, rest),
            (_, Some(list)) => leads_on(&when_present(&schema["properties"][list])["items"]),
            (key, None) => leads_on(&schema["properties"][key]),
        }
    }

    /// Adds the keys and the labels at every depth of `schema`.
    fn collect_words<'a>(&'a self, schema: &'a Value, words: &mut BTreeSet<&'a str>) {
        let schema = self.resolved(schema);
        words.extend(schema["oneOf"].as_array().into_iter().flatten().filter_map(|label| label["const"].as_str()));
        for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
            words.insert(key);
            // Each segment is a whole result again.
            if key != "segments" {
                self.collect_words(inner, words);
            }
        }
        for inner in ["items", "additionalProperties"].into_iter().filter_map(|part| schema.get(part)) {
            self.collect_words(inner, words);
        }
    }
}

#[test]
fn every_key_in_the_manuals_tables_is_in_the_schema() {
    let schema = Schema(definitions());
    // Descriptions also name commands and methods.
    let is_command = |word: &str| COMMANDS.contains(&word);
    let is_method = |word: &str| surestep_learn::Method::ALL.iter().any(|method| method.name() == word);
    for (page, records) in PAGES {
        let records: Vec<&Value> = records.iter().map(|name| &schema.0[*name]).collect();
        let has = |path: &str| records.iter().any(|record| schema.has(record, path));
        let mut words = BTreeSet::new();
        records.iter().for_each(|record| schema.collect_words(record, &mut words));
        let text = std::fs::read_to_string(in_repository("docs").join(page)).unwrap();
        let rows = rows(&text);
        assert!(!rows.is_empty(), "{page} has no table of keys");
        for (keys, description) in rows {
            assert!(!quoted(keys).is_empty(), "{page}: {keys} names no key");
            for path in quoted(keys) {
                assert!(has(&path), "{page}: no record has the key {path}");
            }
            for word in quoted(description).iter().filter(|word| !word.starts_with("--")) {
                let is_known = match word.strip_prefix('…') {
                    Some(ending) => quoted(keys).iter().all(|key| has(&format!("{key}{ending}"))),
                    None => has(word) || words.contains(word.as_str()) || is_command(word) || is_method(word),
                };
                assert!(is_known, "{page}: no record has the key or label {word}");
            }
        }
    }
}

#[test]
fn no_page_with_a_table_of_keys_goes_unchecked() {
    for entry in std::fs::read_dir(in_repository("docs")).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let has_table = std::fs::read_to_string(entry.path()).is_ok_and(|text| text.contains(TABLE_HEAD));
        let is_listed = PAGES.iter().any(|(page, _)| *page == name) || OTHER_PAGES.contains(&name.as_str());
        assert!(is_listed || !has_table, "add {name} to PAGES");
    }
}

#[test]
fn a_key_that_no_record_has_is_not_found() {
    let schema = Schema(definitions());
    let has = |path| schema.has(&schema.0["GatingRecord"], path);
    assert!(has("costs.NAME.upper") && has("chances[].threshold"));
    assert!(!has("costs.NAME.top") && !has("costs.upper") && !has("verdict[]") && !has("upper"));
}
