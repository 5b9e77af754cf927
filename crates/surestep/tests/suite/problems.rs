//! What a problem file means.

use surestep::model::{Chain, Signal};
use surestep::numeric::{Dense, Number, Rational};

use crate::support::{Folder, assert_close, load, parse, q, run};

#[test]
fn a_printed_example_is_the_built_in_problem() {
    for example in surestep::examples(None).unwrap() {
        let folder = Folder::new().with("p.toml", run(&format!("examples {}", example.name)).out);
        assert_eq!(folder.run("analyze p.toml --episodes 1 --certificate c.json").exit, 0);
        assert_eq!(folder.run(&format!("verify c.json --problem {}", example.name)).exit, 0);
        assert!(run("examples").out.contains(&example.title));
    }
}

#[test]
fn tables_may_be_files() {
    let folder = Folder::new()
        .with("t.csv", "state,action,next_state,probability,reward,terminated\nc,back,a,1,0,false\na,right,b,1,0,false\nb,right,c,1,0,false\na,back,a,1,0,false\nc,right,c,1,1,true\nb,back,a,1,0,false\n")
        .with("start.csv", "state,probability\na,1\n")
        .with("b.csv", "state,action,probability\n*,right,0.1\n*,back,9/10\n")
        .with("pi.csv", "state,action\na,right\nb,right\nc,right\n")
        .with("f.csv", ",state,0,1\n0,a,1,0\n1,b,1,1\n2,c,0,1\n")
        .with("p.toml", "discount = 0.9\ntransitions = \"t.csv\"\nstart = \"start.csv\"\npolicies = { b = \"b.csv\", pi = \"pi.csv\" }\nprediction = { behavior = \"b\", target = \"pi\", features = \"f.csv\" }");
    let path = folder.path().display();
    assert_eq!(run(&format!("analyze '{path}/p.toml' --certificate '{path}/c.json'")).exit, 0);
    assert_eq!(run(&format!("verify '{path}/c.json' --problem cautious-walk.toml")).exit, 0);
}

#[test]
fn outcomes_that_share_a_next_state_stay_distinct() {
    let text = "discount = 0.5\ntransitions = [
        { state = \"s\", action = \"a\", next_state = \"s\", probability = 0.06, reward = 100, terminated = true },
        { state = \"s\", action = \"a\", next_state = \"s\", probability = 0.94, reward = -1 }]";
    fn value<N: Number>(text: &str) -> N {
        let problem = parse::<N>(text);
        assert!(problem.notes.is_empty());
        Chain::new(&problem.mdp, &problem.policies["uniform"])
            .values(Signal::Reward, &problem.gamma())
            .unwrap()
            .get(0, 0)
    }
    assert_eq!(value::<Rational>(text), q("5.06/0.53"));
    assert_close(value::<f64>(text), 5.06 / 0.53, 1e-14);
}

#[test]
fn saved_thirds_are_rescaled_and_the_output_says_so() {
    let problem = parse::<Rational>(
        "discount = 0\nstates = [0, 1, 2]\ntransitions = [{ state = \"*\", action = 0, next_state = \"*\", probability = 0.333333 }]",
    );
    assert!(problem.mdp.probabilities().iter().all(|probability| *probability == q("1/3")));
    assert_eq!(problem.notes, ["3 distributions missed 1 by at most 1e-6 and were rescaled."]);
}

#[test]
fn the_stationary_weights_restart_after_each_ending() {
    // Visits of an even walk from the middle of five states are 1, 2, 3, 2, 1.
    let problem = load::<Rational>("random-walk");
    assert_eq!(
        problem.prediction.as_ref().unwrap().state_weights(&problem).unwrap(),
        ["1/9", "2/9", "3/9", "2/9", "1/9", "0"].map(q)
    );
}

#[test]
fn random_features_follow_the_seed() {
    let text =
        surestep::examples(Some("boyan")).unwrap()[0].text.split("[prediction.features]").next().unwrap().to_owned()
            + "random_features = { count = 6, active = 3 }";
    let folder = Folder::new().with("p.toml", text);
    assert_eq!(folder.run("analyze p.toml --seed 4 --certificate c.json").exit, 0);
    assert_eq!([4, 5].map(|seed| folder.run(&format!("verify c.json --problem p.toml --seed {seed}")).exit), [0, 1]);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&folder.read("c.json")).unwrap()["problem"]["prediction"]["features"]
            ["7"]
            .to_string()
            .matches('1')
            .count(),
        3
    );
}

#[test]
fn a_name_cannot_drive_the_terminal() {
    let text = surestep::examples(Some("kolter")).unwrap()[0].text.replace("name = \"", "name = \"\\u001b[2J");
    let done = Folder::new().with("p.toml", text).run("analyze p.toml");
    assert!(done.exit == 0 && !done.out.contains('\u{1b}'));
}
