//! The `[control]` part of a problem, as people write it, and the options of `learn` on it.

use crate::support::Folder;

const HEAD: &str = r#"
discount = 0.9
start = 1
transitions = [
  { state = 1, action = "stay", next_state = 1 },
  { state = 1, action = "go", next_state = 2, reward = 1 },
  { state = 2, action = "stay", next_state = 2, probability = 0.5 },
  { state = 2, action = "stay", next_state = 1, probability = 0.5 },
]
[control]
behavior = "uniform"
"#;
const LEARN: &str = "learn p.toml --runs 2 --steps 200 --step-size 0.1";

fn with_features(features: &str, table: &str) -> Folder {
    Folder::new().with("p.toml", format!("{HEAD}features = {features}")).with("f.csv", table)
}

#[test]
fn every_form_of_the_features_gives_the_same_runs() {
    let plain = with_features("{ 1 = { stay = [1, 0], go = [0, 1] }, 2 = { stay = [1, 1] } }", "").run(LEARN);
    assert!(plain.out.contains("q-learning") && plain.out.contains("Return"), "{}{}", plain.out, plain.err);
    for (features, table) in [
        (r#"{ 1 = { stay = [1, 0], go = [0, 1] }, "*" = { stay = [1, 1], go = [7, 7] } }"#, ""),
        (r#""f.csv""#, "state,action,x,y\n1,stay,1,0\n1,go,0,1\n2,stay,1,1\n"),
        (r#""f.csv""#, "Action;State;x;y\r\ngo;2.0;0;0\r\nstay;2.0;1,0;1\r\ngo;1.0;0;1\r\nstay;1.0;1;0\r\n"),
    ] {
        assert_eq!(with_features(features, table).run(LEARN).out, plain.out, "{features} {table}");
    }
}

#[test]
fn faulty_features_are_refused_with_their_state_and_action() {
    for (features, table, cause) in [
        ("{ 1 = { stay = [1] }, 2 = { stay = [1] } }", "", r#"no features for action "go" in state "1""#),
        ("{ 1 = { stay = [1], go = [1, 2] }, 2 = { stay = [1] } }", "", r#"action "go" in state "1" has 2 features"#),
        ("{ 1 = { stay = [1], go = [1] }, 2 = { stay = [1], go = [1] } }", "", r#""go" has features in state "2""#),
        ("{ 1 = { stay = [1], og = [1] }, 2 = { stay = [1] } }", "", r#""og", in the features of state "1""#),
        ("{ 1 = [1], 2 = [1] }", "", r#"state "1" needs features for each of its actions"#),
        (r#""f.csv""#, "state,action,x\n1,stay,1\n1,go,\n2,stay,1\n", r#"for action "go" in state "1""#),
        (r#""f.csv""#, "state,action,x\n1,stay,1\n1,stay,2\n", r#""stay" in state "1" is listed twice"#),
    ] {
        with_features(features, table).run(LEARN).assert_refused(&[cause]);
    }
}

#[test]
fn an_option_that_no_method_uses_is_refused() {
    for arguments in [
        "baird-control --epsilon 0.2",
        "baird-control --lambda 0.5",
        "baird-control --target-every 5",
        "baird-control --method td",
        "baird-control --method td,sarsa",
        "baird-control --method sarsa --sampling independent",
        "baird --ridge 1",
        "baird --method sarsa",
    ] {
        assert_eq!(Folder::new().run(&format!("learn {arguments}")).exit, 2, "{arguments}");
    }
}

#[test]
fn an_action_without_data_blows_nothing_up() {
    let problem = r#"
discount = 0.99
transitions = [{ state = 1, action = "a", next_state = 1, reward = -2 }, { state = 1, action = "b", next_state = 1 }]
policies.only_a.1 = "a"
control = { behavior = "only_a", features.1 = { a = [1, 0], b = [0, 1] } }
"#;
    let said = Folder::new().with("p.toml", problem).run("analyze p.toml").out;
    assert!(said.contains("several fixed points") && !said.contains("blew up") && !said.contains("leave it"), "{said}");
}

#[test]
fn the_initial_weights_are_undecided_at_a_step_size_that_no_proof_covers() {
    let at =
        |step_size| crate::support::run(&format!("analyze control/up.toml --ridge 0.7 --step-size {step_size} --json"));
    assert_eq!(at(0.1).json()["control"]["from_initial_weights"], "converges");
    assert_eq!(at(5.0).json()["control"]["from_initial_weights"], "undecided");
}
