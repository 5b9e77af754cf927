//! The library gives the command's answer, and keeps its rules.

use surestep::commands::{self, Answers, Gate, Solve};
use surestep::formats::{Input, Value};
use surestep::options::ValueKind;
use surestep::{DiagnoseOptions, FaultKind, Faults, GateOptions, Options, Watch};

use crate::support::{Folder, q, run, tests_folder};

fn question() -> GateOptions {
    GateOptions {
        limit: vec![(None, q("0.05"))],
        max_cost: vec![(None, q("1"))],
        horizon: Some(1),
        ..Default::default()
    }
}

#[track_caller]
fn assert_blames<T>(result: Result<T, Faults>, option: &str) {
    let faults = result.err().unwrap();
    assert_eq!((faults.listed()[0].kind, faults.listed()[0].place.as_option()), (FaultKind::Option, Some(option)));
}

#[test]
fn a_rust_caller_meets_the_rules_of_the_command() {
    let watch = Watch::default();
    let gate = |options: GateOptions| surestep::gate(&[tests_folder().join("cases/logs/safe.csv")], &options, &watch);
    assert_blames(gate(GateOptions { max_weight: Some(q("3")), ..question() }), "max_weight");
    assert_blames(gate(GateOptions { open_episodes: 0, ..question() }), "open_episodes");
    assert_blames(gate(GateOptions { candidates: 0, ..question() }), "candidates");
    assert_blames(gate(GateOptions { min_return: Some(q("1")), ..question() }), "max_reward");
    let log = Input::text("log", "phi_0,next_phi_0\n1,2\n");
    assert_blames(surestep::diagnose(log, &DiagnoseOptions::default(), &watch), "discount");
    assert_blames(GateOptions::from_given(&[("horizon".to_owned(), "1.5".into())]), "horizon");
    assert_blames(GateOptions::from_given(&[("horizont".to_owned(), "1".into())]), "horizont");
}

#[test]
fn the_library_and_the_command_give_the_same_answer() {
    let watch = Watch::default();
    let log = tests_folder().join("cases/logs/safe.csv");
    let done = Gate { logs: vec![Input::from(&log)], options: question(), ..Default::default() }.run(&watch).unwrap();
    assert_eq!(
        done.answer.each()[0].json(),
        run("gate logs/safe.csv --limit 0.05 --max-cost 1 --horizon 1 --json").json()
    );
    assert_eq!(done.files_read, [log]);

    // Doubles cannot decide this one, so both turn to fractions.
    let folder = Folder::new()
        .with("t.csv", "state,action,next_state,reward,cost\na,go,a,1,1e-400\n")
        .with("p.toml", "discount = 0.9\nstart = 'a'\ntransitions = 't.csv'\nlimits = { cost = 0 }");
    let files = ["p.toml", "t.csv"].map(|name| folder.path().join(name));
    let done = Solve { problem: Input::from(&files[0]), ..Default::default() }.run(&watch).unwrap();
    let printed = folder.run(&format!("solve '{}' --json", files[0].display())).json();
    assert_eq!((done.answer.each()[0].json(), &printed["evidence"]), (printed.clone(), &"proved".into()));
    assert_eq!(done.files_read, files);
}

#[test]
fn no_value_of_any_option_panics_and_each_command_needs_its_input() {
    let watch = Watch::default();
    let odd = [
        Value::from(""),
        "-1".into(),
        "1e999".into(),
        Value::Truth(true),
        Value::List(Vec::new()),
        Value::Map(Vec::new()),
    ];
    for command in commands::all() {
        let declarations = (command.declarations)();
        for declaration in declarations.iter().filter(|it| !it.is_positional && it.kind != ValueKind::Output) {
            assert_eq!(declarations.iter().filter(|other| other.name == declaration.name).count(), 1);
            for value in &odd {
                let given = [(declaration.name.to_owned(), value.clone())];
                assert_blames_an_option((command.run)(&given, (&watch).into()).err().unwrap().faults);
            }
        }
    }
}

fn assert_blames_an_option(faults: Faults) {
    assert!(faults.listed().iter().all(|fault| fault.kind == FaultKind::Option), "{faults}");
}
