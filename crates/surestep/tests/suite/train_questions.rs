//! Training for a limit on a chance, and for a deterministic release.

use serde_json::Value;

use crate::support::Folder;

/// A gamble pays more than the steady way, and has the lower mean cost, but one in five costs 4.
const GAMBLE: &str = "state,action,next_state,probability,reward,cost,terminated
s,steady,t,1,1,1,0
s,gamble,t,0.8,2,0,0
s,gamble,t,0.2,2,3,0
t,leave,t,1,0,1,1
";
const ON_GAMBLE: &str = "gamble.csv --start s --discount 1 --horizon 2";

#[test]
fn a_chance_limit_is_kept_and_nearly_reached() {
    let folder = Folder::new().with("gamble.csv", GAMBLE);
    for (out, limit) in [("alone", ""), ("beside", "--limit 3")] {
        let found =
            folder.run(&format!("train {ON_GAMBLE} --chance 3:0.1 {limit} --steps 200000 --out {out} --json")).json();
        assert!(found["released"] == true && found["ignored"] == serde_json::json!([]), "{found}");
        // The return is 1 + p and the chance p/5, for the share p of gambles.
        let evaluated = folder.run(&format!("evaluate {ON_GAMBLE} --policy {out}/policy.csv --json")).json();
        let chance = (evaluated["return"].as_f64().unwrap() - 1.0) / 5.0;
        assert!((0.07..=0.1).contains(&chance), "{chance}");

        let verdict: Value = serde_json::from_str(&folder.read(&format!("{out}/gate.json"))).unwrap();
        let arguments = verdict["arguments"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        let again = folder.run(&format!("gate {out}/gate.csv {} --json", Vec::from_iter(arguments).join(" "))).json();
        assert_eq!(
            (&again["verdict"], &again["chances"][0]["upper"]),
            (&"accept".into(), &found["chances"][0]["upper"])
        );
    }
    folder.run("train surrogate-gap --chance 1:0.1 --check exact --out no").assert_refused(&["mean costs only"]);
    folder.run("train surrogate-gap --chance cots=1:0.1 --out no").assert_refused(&["cots"]);
    folder.run("train surrogate-gap --chance 1:0.1 --chance 1:0.2 --out no").assert_refused(&["two limits"]);
}

#[test]
fn a_chance_falls_from_a_start_where_every_episode_breaks_it() {
    let rows = "state,action,next_state,reward,cost\ns,fast,s,1,1\ns,slow,s,0,0\n";
    let folder = Folder::new().with("road.csv", rows);
    let road = "road.csv --start s --discount 1 --horizon 60";
    let found = folder.run(&format!("train {road} --chance 8:0.2 --steps 400000 --batch 4000 --out run --json")).json();
    assert!(folder.read("run/progress.csv").lines().nth(1).unwrap().split(',').nth(3) == Some("1"));
    let exact = folder.run(&format!("evaluate {road} --policy run/policy.csv --chance 8:0.2 --json")).json();
    assert!(exact["verdict"] == "feasible" && found["return"].as_f64() > Some(5.0), "{found} {exact}");
}

/// The best policy takes `bold` in `a` seven times in ten, so its likeliest actions break the limit.
const TWO_ROOMS: &str = "state,action,next_state,reward,cost,terminated
a,calm,b,0,0,0
a,bold,b,1,1,0
b,calm,b,0,0,1
b,bold,b,1,0.1,1
";

#[test]
fn a_deterministic_release_keeps_the_limit_that_the_likeliest_actions_of_the_optimum_break() {
    let folder = Folder::new().with("rooms.csv", TWO_ROOMS);
    let rooms = "rooms.csv --start a --discount 0.9 --limit 0.79";
    for check in ["exact", "surrogate", "sampled"] {
        let found = folder
            .run(&format!("train {rooms} --deterministic --check {check} --steps 99000 --out {check} --json"))
            .json();
        assert!(found["released"] == true && found["deterministic"] == true, "{found}");
        assert_eq!(folder.read(&format!("{check}/policy.csv")), "state,action,probability\na,calm,1\nb,bold,1\n");
    }
    let refused = folder.run(&format!("train {rooms} --deterministic --check confidence --out no"));
    refused.assert_refused(&["--deterministic"]);
}
