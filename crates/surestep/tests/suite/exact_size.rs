//! Past the size for exact work, the words, the JSON and the exit code say the same.

use surestep::model::Limit;
use surestep::numeric::Rational;
use surestep::{Answer, Evaluated, Status};

use crate::support::{Folder, load, q};

#[test]
fn an_evaluation_that_is_left_with_bounds_is_undecided_in_every_output() {
    for limit in [None, Some("10"), Some("-1")] {
        let mut problem = load::<Rational>("surrogate-gap");
        problem.limits = Vec::from_iter(limit.map(|value| Limit { cost: 0, value: q(value) }));
        let policy = problem.policies["old"].clone();
        let bounded = surestep::evaluate(problem.to_doubles(), policy.to_doubles()).unwrap();
        assert_ne!(bounded.status(), Status::Undecided);

        // This is what exact work leaves when it gives up, which takes it ten seconds.
        let given_up = Evaluated { problem, policy, evaluation: bounded.evaluation, certificate: None };
        let words = format!("{:?} {:?}", given_up.summary(), given_up.advice());
        assert_eq!((given_up.status(), &given_up.json()["verdict"]), (Status::Undecided, &"undecided".into()));
        assert!(words.contains("Undecided") && words.contains("Leave out --exact") && !words.contains("feasible"));
    }
}

#[test]
fn a_problem_too_large_to_solve_exactly_is_undecided_and_its_advice_holds() {
    let states = 21_000;
    let rows: String =
        (0..states).map(|state| format!("{state},go,{},{},1\n", (state + 1) % states, state % 7)).collect();
    let folder = Folder::new().with("ring.csv", format!("state,action,next_state,reward,cost\n{rows}"));
    for (limit, verdict_from_bounds) in [(3, "optimal"), (1, "infeasible")] {
        let command = format!("solve ring.csv --start 0 --discount 0.5 --limit {limit}");
        let words = folder.run(&format!("{command} --exact"));
        let json = folder.run(&format!("{command} --exact --json"));
        assert_eq!((words.exit, json.exit, &json.json()["verdict"]), (3, 3, &"undecided".into()));
        assert!(words.out.contains("Undecided") && words.out.contains("Leave out --exact"), "{}", words.out);
        assert!(!words.out.contains("inf"), "{}", words.out);
        assert_eq!(folder.run(&format!("{command} --json")).json()["verdict"], verdict_from_bounds);
    }
}
