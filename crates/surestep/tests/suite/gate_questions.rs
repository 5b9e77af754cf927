//! Improvements, bounds alone and control variates, from files.

use crate::support::Folder;

const ONE_STEP: &str = "gate log.csv --horizon 1 --json";

/// Of ten cases, the baseline wins five and the candidate those and one more.
fn paired() -> Folder {
    let row = |case: usize| format!("{},{}\n", usize::from(case % 10 < 6), usize::from(case % 10 < 5));
    Folder::new().with("log.csv", format!("reward,baseline_reward\n{}", (0..300).map(row).collect::<String>()))
}

#[test]
fn a_baseline_on_the_same_cases_decides_what_its_bounds_alone_do_not() {
    let ask = |more: &str| paired().run(&format!("{ONE_STEP} --on-policy --max-reward 1 {more}"));
    let better = ask("--improve 0.02");
    let gain = &better.json()["improvements"]["reward"];
    assert!(better.exit == 0 && gain["margin"] == 0.02 && (gain["estimate"].as_f64().unwrap() - 0.1).abs() < 1e-9);
    assert_eq!([ask("--improve 0.3").exit, ask("--improve 0.02 --min-return 0.9").exit], [1, 1]);

    let alone = ask("");
    assert!(
        alone.exit == 0 && alone.json().get("verdict").is_none() && alone.json()["ignored"][0] == "baseline_reward"
    );
    assert!(alone.json()["return"]["lower"].as_f64().unwrap() < 0.52);
    ask("--improve 0 --improve return=1").assert_refused(&["two margins"]);
    ask("--improve 0 --ignore baseline_reward").assert_refused(&["baseline_reward"]);
    paired().run(&format!("{ONE_STEP} --on-policy --improve 0 --max-cost 1")).assert_refused(&["--improve cost=0"]);
}

#[test]
fn both_policies_in_full_tighten_the_bounds() {
    // The logger takes four actions in turn. The candidate takes the first, which costs 1 in a tenth of its rows.
    let row = |at: usize| {
        format!("{},{},0.25,0.25,0.25,0.25,1,0,0,0\n", at % 4, usize::from(at.is_multiple_of(40) || at % 4 == 3))
    };
    let columns = |role: &str| (0..4).map(|action| format!(",{role}_probability_{action}")).collect::<String>();
    let rows: String = (0..800).map(row).collect();
    let folder =
        Folder::new().with("log.csv", format!("action,cost{}{}\n{rows}", columns("behavior"), columns("target")));
    let ask = |more: &str| folder.run(&format!("{ONE_STEP} --max-cost 1 {more}")).json();
    let found = ask("--limit 0.2 --improve cost=0.03");
    assert!(found["verdict"] == "accept" && found["control_variates"] == true, "{found}");
    assert!((found["improvements"]["cost"]["estimate"].as_f64().unwrap() - 0.175).abs() < 1e-9, "{found}");
    assert_eq!(ask("--limit 0.2 --max-weight 4 --full-support")["control_variates"], false);

    let row =
        |at: usize| format!("{},0.25,{}\n", usize::from(at.is_multiple_of(40)), usize::from(at.is_multiple_of(4)));
    let rows: String = (0..800).map(row).collect();
    let plain = Folder::new().with("log.csv", format!("cost,behavior_probability,target_probability\n{rows}"));
    assert_eq!(plain.run(&format!("{ONE_STEP} --max-cost 1 --limit 0.2")).exit, 3);
}
