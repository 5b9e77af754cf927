//! Bad input exits 2 with the file, the line, the cause and the help.

use crate::support::{Folder, Run, run};

fn edited(example: &str, edits: &[(&str, &str)]) -> Run {
    let mut text = surestep::examples(Some(example)).unwrap()[0].text.to_owned();
    for (old, new) in edits {
        assert!(text.contains(old), "{old}");
        text = text.replace(old, new);
    }
    Folder::new().with("p.toml", text).run("analyze p.toml")
}

#[test]
fn independent_faults_are_listed_together() {
    let edits = [
        ("0.99", "1.5"),
        ("\"1/6\"", "0.1"),
        ("= \"solid\" }", "= \"sollid\" }"),
        ("[0, 0, 2, 0, 0, 0, 0, 1]", "[2]"),
        ("weighting", "weigthing"),
    ];
    edited("baird", &edits).assert_refused(&[
        "p.toml:4: the discount 1.5",
        "p.toml:7:",
        "add up to 0.6",
        "did you mean \"solid\"",
        "\"s3\" has 1",
        "did you mean \"weighting\"",
    ]);
}

#[test]
fn each_fault_names_its_cause() {
    for (example, old, new, words) in [
        ("baird", "0.99", "1e999999999", &["p.toml:4", "out of range"][..]),
        ("baird", "0.99", "nan", &["not a finite number"]),
        ("baird", "\"1/6\"", "1/6", &["p.toml:7", "quotes"]),
        ("baird", "\"1/6\"", "\"1/0\"", &["divides by zero"]),
        ("baird", "states = [", "# states = [", &["\"*\"", "add states"]),
        ("baird", "\"s6\", \"s7\"]\nt", "\"s6\", \"s6\"]\nt", &["listed twice"]),
        ("baird", "next_state = \"s7\"", "next_state = \"s8\"", &["\"s8\" is not among"]),
        ("baird", "s7 = [0, 0, 0, 0, 0, 0, 1, 2]", "", &["no features for \"s7\""]),
        ("baird", "10, 1]", "10]", &["7 initial weights and 8 features"]),
        ("baird", "target = \"target\"", "target = \"targets\"", &["no policy named", "did you mean \"target\""]),
        ("baird", "{ \"*\" = \"solid\" }", "{ s1 = \"solid\" }", &["no action for \"s2\""]),
        ("baird", "\"uniform\"", "{ s1 = -1, s2 = 2 }", &["negative weight"]),
        ("baird", "\"uniform\"", "\"uniformly\"", &["did you mean \"uniform\""]),
        ("baird", "0.99", "1", &["discount is 1", "\"s7\""]),
        ("boyan", ", terminated = true", "", &["state \"0\", which has no rows"]),
        ("boyan", "start = { 12 = 1 }", "", &["there is no start"]),
        ("boyan", "{ 12 = 1 }", "{ 0 = 1 }", &["the start includes state \"0\""]),
        ("rare-risk", "start = { s = 1 }", "", &["depend on the start"]),
        ("rare-risk", "cost = \"1/20\"", "", &["no limit"]),
        ("rare-risk", "kl_radius = 4", "discount = 0", &["above the first [section]"]),
        ("rare-risk", "cost = 1", "cots = 1", &["unknown key \"cots\"", "\"cost\""]),
    ] {
        edited(example, &[(old, new)]).assert_refused(words);
    }
}

#[test]
fn a_stationary_distribution_must_be_unique() {
    let edits = [
        ("\"first\", action = \"go\", next_state = \"second\"", "\"first\", action = \"go\", next_state = \"first\""),
        ("\"end\", probability = 0.1, terminated = true", "\"second\", probability = 0.1"),
        ("weighting = \"uniform\"", ""),
    ];
    edited("tsitsiklis-van-roy", &edits).assert_refused(&["not unique", "\"first\"", "\"second\""]);
}

#[test]
fn huge_inputs_are_refused() {
    let states: Vec<usize> = (0..50_000).collect();
    let wide = format!(
        "discount = 0\nstates = {states:?}\ntransitions = [{{ state = \"*\", action = 0, next_state = \"*\" }}]"
    );
    let folder = Folder::new().with("wide.toml", wide).with("deep.toml", format!("a = {}", "[".repeat(100_000)));
    folder.run("analyze wide.toml").assert_refused(&["wide.toml:3", "2500000000 outcomes"]);
    folder.run("analyze deep.toml").assert_refused(&["deep.toml:1"]);
}

#[test]
fn bad_options_are_refused() {
    run("analyze biard").assert_refused(&["did you mean \"baird\""]);
    run("analyze baird --method q").assert_refused(&["\"tdrc\""]);
    run("analyze baird --lambda 2").assert_refused(&["from 0 to 1"]);
    run("analyze baird --steps 3").assert_refused(&["--step-size"]);
    run("analyze rare-risk --episodes 0").assert_refused(&["--episodes", "at least 1"]);
    run("analyze rare-risk --limit cost_x=1").assert_refused(&["cost_x"]);
    run("analyze risk-pays.toml").assert_refused(&["[prediction]", "[proposal]"]);
    run("analyze baird kolter --certificate c.json").assert_refused(&["one problem"]);
    run("analyze baird --certificate absent/c.json").assert_refused(&["absent/c.json", "cannot be written"]);
}

#[test]
fn a_certificate_never_replaces_its_problem() {
    let text = surestep::examples(Some("kolter")).unwrap()[0].text;
    let folder = Folder::new().with("p.toml", text);
    folder.run("analyze p.toml --certificate ./p.toml").assert_refused(&["overwritten"]);
    assert_eq!(folder.read("p.toml"), text);
}
