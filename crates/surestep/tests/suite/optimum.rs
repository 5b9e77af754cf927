//! Optima against a general LP solver and against exact arithmetic.

use microlp::{ComparisonOp, OptimizationDirection};
use rand::RngExt;
use surestep::model::{Limit, Policy, Random, Signal, Watch, stream};
use surestep::numeric::{Evidence, Number, Rational, ratio};
use surestep::optimum::Finding;
use surestep::proposal::Verdict;
use surestep::{OfCost, Problem, SolveOptions};

use crate::support::{Folder, assert_close, load, parse, q, run};

/// Few distinct amounts make ties, few successors leave states unreachable, and actions vary by state.
pub fn random_model(random: &mut Random, discount: &str, states: usize, costs: usize) -> Problem<Rational> {
    let mut rows = String::new();
    for state in 0..states {
        for action in 0..random.random_range(1..5) {
            let ends = discount == "1" || random.random_bool(0.2);
            for (probability, terminated) in [(0.6, false), (0.3, false), (0.1, ends)] {
                let amounts: String =
                    (0..costs).map(|cost| format!("cost_{cost} = {}, ", random.random_range(0..5) / 3)).collect();
                let (next, reward) = (random.random_range(0..states), random.random_range(-1..3));
                rows += &format!(
                    "{{ state = {state}, action = {action}, next_state = {next}, probability = {probability}, reward = {reward}, {amounts}terminated = {terminated} }},\n"
                );
            }
        }
    }
    parse(&format!("discount = {discount}\nstart = 0\ntransitions = [{rows}]"))
}

/// The occupancy LP, or `None` if it is infeasible with the limits moved by `slack`.
fn linear_program(problem: &Problem<f64>, slack: f64) -> Option<f64> {
    let (mdp, mut program) = (&problem.mdp, microlp::Problem::new(OptimizationDirection::Maximize));
    let mean = |choice, signal| mdp.expectation(choice, |outcome| mdp.amount(signal, outcome));
    let occupancy: Vec<_> = (0..mdp.choice_count())
        .map(|choice| program.add_var(mean(choice, Signal::Reward), (0.0, f64::INFINITY)))
        .collect();
    for state in 0..mdp.size() {
        let net = |choice| {
            f64::from(mdp.choices(state).contains(&choice))
                - problem.gamma() * mdp.expectation(choice, |outcome| (mdp.next(outcome) == Some(state)).into())
        };
        program.add_constraint(
            occupancy.iter().enumerate().map(|(choice, &variable)| (variable, net(choice))),
            ComparisonOp::Eq,
            f64::from(state == 0),
        );
    }
    for limit in &problem.limits {
        program.add_constraint(
            occupancy.iter().enumerate().map(|(choice, &variable)| (variable, mean(choice, Signal::Cost(limit.cost)))),
            ComparisonOp::Le,
            limit.value.to_double() + slack,
        );
    }
    program.solve().ok().map(|outcome| outcome.into_solution().unwrap().objective())
}

/// The policy as its file would give it.
fn as_written(policy: &Policy<f64>) -> Policy<Rational> {
    Policy(policy.0.iter().map(|chance| q(&chance.to_string())).collect())
}

#[test]
fn random_models_agree_with_an_lp_solver_and_with_fractions() {
    let mut counts = [0; 3];
    for seed in 0..600 {
        let (random, options) = (&mut stream(seed, 0), SolveOptions::default());
        let (costs, states) = ([0, 1, 1, 2, 3, 8][seed as usize % 6], random.random_range(1..14));
        let mut problem = random_model(random, ["0.9", "0.99", "1", "0", "0.5"][seed as usize % 5], states, costs);
        // Limits at, just inside and well away from the costs of the best and of the uniform policy.
        let free = surestep::solve_exactly(problem.clone(), &options, &Watch::default())
            .unwrap()
            .solution
            .feasible()
            .unwrap()
            .evaluation
            .costs
            .clone();
        let uniform =
            surestep::evaluate_exactly(problem.clone(), problem.policies["uniform"].clone()).unwrap().evaluation.costs;
        let (base, factor) = (
            if random.random_bool(0.3) { free } else { uniform },
            q(["1", "0.9999999", "0.9", "1.1", "0"][random.random_range(0..5)]),
        );
        problem.limits =
            (0..costs).map(|cost| Limit { cost, value: base[cost].figure.exact.clone().unwrap() * &factor }).collect();

        let exact = surestep::solve_exactly(problem.clone(), &options, &Watch::default()).unwrap();
        assert!(
            exact.solution.evidence == Evidence::Proved
                && surestep::verify(exact.certificate.as_ref().unwrap(), Some(&problem)).is_valid(),
            "seed {seed}"
        );
        let (truth, doubles) =
            (exact.solution.feasible().map(|best| best.evaluation.reward.figure.clone()), problem.to_doubles());
        match &truth {
            Some(best) => assert!((linear_program(&doubles, 1e-10).unwrap() - best.value).abs() < 1e-5, "seed {seed}"),
            // The LP solver lets each constraint slip by about 1e-6.
            None => assert!(linear_program(&doubles, -1e-4).is_none(), "seed {seed}"),
        }

        let solution = surestep::solve(doubles.clone(), &options, &Watch::default()).unwrap().solution;
        let [lower, upper] = solution.return_bounds;
        match (&solution.finding, &truth) {
            (Finding::Optimal(found), Some(best)) => {
                assert!(lower <= best.value && best.value <= upper && upper - lower <= 1e-6, "seed {seed}");
                let checked =
                    surestep::evaluate_exactly(problem.clone(), as_written(&found.policy)).unwrap().evaluation;
                assert!(
                    checked.evidence == Evidence::Proved
                        && checked.verdict(&problem) == Verdict::Feasible
                        && checked.reward.figure.value >= lower,
                    "seed {seed}"
                );
                counts[0] += 1;
            }
            (Finding::Infeasible(conflict), None) => {
                let Finding::Infeasible(exact) = &exact.solution.finding else { panic!() };
                for (least, exact) in conflict.least_costs.iter().zip(&exact.least_costs) {
                    assert!((least.bounds[0]..=least.bounds[1]).contains(&exact.figure.value), "seed {seed}");
                }
                counts[1] += 1;
            }
            // Doubles may give up only where the limits leave no room.
            (Finding::Undecided(_), _) => {
                problem.limits.iter_mut().for_each(|limit| limit.value -= q("1e-7"));
                assert_eq!(
                    surestep::solve_exactly(problem, &options, &Watch::default()).unwrap().solution.verdict(),
                    "infeasible",
                    "seed {seed}: {solution:?}"
                );
                assert!(truth.is_none_or(|best| best.value <= upper), "seed {seed}");
                counts[2] += 1;
            }
            _ => panic!("seed {seed}: {solution:?}"),
        }
    }
    assert!(counts[0] > 300 && counts[1] > 50 && counts[2] < 60, "{counts:?}");
}

#[test]
fn evaluation_bounds_hold_the_exact_values_even_at_long_horizons() {
    for seed in 0..200 {
        let problem =
            random_model(&mut stream(seed, 1), ["0.9", "0.9999", "1", "0.999999999"][seed as usize % 4], 12, 1);
        let uniform = problem.policies["uniform"].clone();
        let bounded = surestep::evaluate(problem.to_doubles(), uniform.to_doubles()).unwrap().evaluation;
        let exact = surestep::evaluate_exactly(problem, uniform).unwrap().evaluation;
        for (bounded, exact) in [(&bounded.reward, &exact.reward), (&bounded.costs[0], &exact.costs[0])] {
            let [lower, upper] = bounded.bounds.map(|bound| Rational::try_from(bound).unwrap());
            assert!((lower..=upper).contains(exact.figure.exact.as_ref().unwrap()), "seed {seed}");
            assert!(seed % 4 != 0 || bounded.bounds[1] - bounded.bounds[0] < 1e-10);
        }
    }
}

#[test]
fn the_frontier_and_the_multipliers_follow_the_optimum() {
    let mut problem = random_model(&mut stream(3, 2), "0.9", 20, 1);
    let (_, points) = surestep::solve(
        problem.to_doubles(),
        &SolveOptions { frontier: OfCost::Only, ..Default::default() },
        &Watch::default(),
    )
    .unwrap()
    .frontier
    .unwrap();
    assert_eq!(points.len(), 11);
    for point in &points {
        let [at, nearby] = [ratio(0, 1), ratio(1, 100_000)].map(|step| {
            problem.limits = vec![Limit { cost: 0, value: &point.limit + step }];
            linear_program(&problem.to_doubles(), 0.0).unwrap()
        });
        assert!(
            (point.best.unwrap() - at).abs() < 2e-6 && (point.multiplier.unwrap() - (nearby - at) * 1e5).abs() < 1e-2,
            "{point:?}"
        );
    }
    assert_eq!(points[10].multiplier, Some(0.0));
}

/// A walk on a line that ends at either side, with a faster and costlier way to go right.
fn line(states: usize) -> Folder {
    let row = |state: usize, action, next: usize, chance, cost| {
        format!("{state},{action},{next},{chance},{},{cost},{}\n", u8::from(next > states), next == 0 || next > states)
    };
    let rows: String = (1..=states)
        .flat_map(|s| {
            [
                row(s, "even", s - 1, 0.5, 0),
                row(s, "even", s + 1, 0.5, 0),
                row(s, "push", s - 1, 0.4, 1),
                row(s, "push", s + 1, 0.6, 1),
            ]
        })
        .collect();
    Folder::new().with("t.csv", format!("state,action,next_state,probability,reward,cost,terminated\n{rows}"))
}

#[test]
fn a_slow_episodic_walk_gets_sound_bounds() {
    // An even walk from the middle ends on the right half the time, after 150² steps on average.
    let folder = line(299);
    let found = folder.run("solve t.csv --start 150 --discount 1 --limit 0 --json").json();
    assert!(
        found["return_bounds"][0].as_f64().unwrap() <= 0.5
            && found["return_bounds"][1].as_f64().unwrap() >= 0.5
            && found["verdict"] == "optimal",
        "{found}"
    );
    assert_close(found["return"].as_f64().unwrap(), 0.5, 1e-6);
}

#[test]
fn a_tolerance_out_of_reach_exits_3_with_its_bounds() {
    let done = line(6_000).run("solve t.csv --start 5990 --discount 0.9 --tolerance 1e-25 --json");
    let bounds = done.json()["return_bounds"]
        .as_array()
        .unwrap()
        .iter()
        .map(|bound| bound.as_f64().unwrap())
        .collect::<Vec<_>>();
    assert!(done.exit == 3 && bounds[0] < bounds[1] && bounds[1] - bounds[0] < 1e-12, "{}", done.out);
}

#[test]
fn a_limit_at_the_least_cost_is_settled_in_fractions() {
    let folder = Folder::new().with("t.csv", "state,action,next_state,reward,cost\ns,low,s,0,0.1\ns,high,s,1,0.2\n");
    let solve = |limit: &str| folder.run(&format!("solve t.csv --start s --discount 0.9 --limit {limit} --json"));
    assert_eq!((solve("1").exit, &solve("1").json()["evidence"]), (0, &"proved".into()));
    assert_eq!((solve("0.99999999999999999999").exit, solve("0.5").exit), (1, 1));
    assert_close(solve("0.5").json()["least_costs"]["cost"].as_f64().unwrap(), 1.0, 1e-8);
}

#[test]
fn a_policy_that_can_go_on_for_ever_is_named() {
    run("solve short-fuse.toml --discount 1").assert_refused(&["infinite", "without end in \"far\""]);
    run("evaluate surrogate-gap --discount 1 --policy old").assert_refused(&["never ends", "\"road\""]);
    // A loop that cannot be reached is no obstacle.
    let folder =
        Folder::new().with("t.csv", "state,action,next_state,reward,terminated\na,go,a,3,true\nloop,go,loop,1,false\n");
    assert_eq!(folder.run("solve t.csv --start a --discount 1 --json").json()["return"], 3.0);
}

#[test]
fn threads_do_not_change_the_optimum() {
    let folder = line(10_000);
    let solve =
        |threads| folder.run(&format!("solve t.csv --start 9990 --discount 0.99 --limit 5 --json --threads {threads}"));
    assert!(solve(1).exit == 0 && solve(1).out == solve(3).out);
}

#[test]
fn bounds_are_tight_on_short_episodes_and_beside_a_huge_penalty() {
    for seed in 0..300 {
        let random = &mut stream(seed, 3);
        let states = random.random_range(1..6);
        let row = |(state, action)| {
            format!(
                "{{ state = {state}, action = {action}, next_state = {}, reward = {}, terminated = {} }},",
                random.random_range(0..states),
                random.random_range(-3..4),
                random.random_bool(0.4)
            )
        };
        let rows: String = (0..states).flat_map(|state| [(state, 0), (state, 1)]).map(row).collect();
        let mut problem = parse::<f64>(&format!("discount = 0.99\nstart = 0\ntransitions = [{rows}]"));
        let [lower, upper] =
            surestep::evaluate(problem.clone(), problem.policies["uniform"].clone()).unwrap().evaluation.reward.bounds;
        assert!(upper - lower < 1e-9, "seed {seed}");
        problem = parse(&format!(
            "discount = 0.99\nstart = 0\ntransitions = [{rows}{{ state = 0, action = 2, next_state = 0, reward = -1e12 }}]"
        ));
        assert_eq!(
            surestep::solve(problem, &SolveOptions::default(), &Watch::default()).unwrap().solution.verdict(),
            "optimal",
            "seed {seed}"
        );
    }
}

#[test]
fn a_cost_too_small_for_doubles_still_breaks_a_limit_of_zero() {
    for rows in ["a,go,a,1,0\na,go,a,1e-200,1e-200", "a,go,a,1,1e-400"] {
        let folder = Folder::new().with("t.csv", format!("state,action,next_state,probability,cost\n{rows}\n"));
        assert_eq!(folder.run("solve t.csv --start a --discount 0.9 --limit 0").exit, 1);
    }
}

#[test]
fn a_search_that_is_stopped_is_undecided() {
    let (watch, options) = (Watch::default(), SolveOptions { frontier: OfCost::Only, ..Default::default() });
    assert_eq!(surestep::solve(load("surrogate-gap"), &options, &watch).unwrap().solution.verdict(), "optimal");
    watch.stop();
    let stopped = surestep::solve(load("surrogate-gap"), &options, &watch).unwrap();
    assert_eq!((stopped.solution.verdict(), stopped.frontier.unwrap().1.len()), ("undecided", 0));
    assert_eq!(
        surestep::solve_exactly(load("surrogate-gap"), &options, &watch).unwrap().solution.verdict(),
        "undecided"
    );
}
