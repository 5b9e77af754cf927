//! Random models with free loops, traps and ties.

use std::collections::BTreeMap;

use rand::RngExt;
use rayon::prelude::*;
use surestep_model::certificate::{self, Prover};
use surestep_model::{Criterion, Quantity, Question, Random, Requirement, Watch, stream};
use surestep_numeric::{Number, Rational, ratio};
use surestep_solve::plan::{self, Finding};

use crate::models::{COST, REWARD, Row, assert_optimum, limit, problem, prove, random_rows, solve};
use crate::programs::{Answer, answer};

const SEEDS: u64 = 400;

/// Any objective, with up to two limits or floors. Chances are among them if they are `allowed`.
fn random_question(rows: &[Row], criterion: Criterion, allows_chances: bool, random: &mut Random) -> Question {
    let last = rows[rows.len() - 1].state;
    let goal = Quantity::Reaching { label: "goal".into(), states: vec![last] };
    let exceeding = Quantity::Exceeding { cost: 0, threshold: ratio(random.random_range(0..7), 2) };
    let objectives = [(REWARD, false), (COST, true), (REWARD, false), (goal.clone(), false), (goal.clone(), true)];
    let (objective, minimizes) = objectives[random.random_range(0..if allows_chances { 5 } else { 2 })].clone();
    // Sevenths are seldom exactly the least that is possible.
    let mut requirement = || match random.random_range(0..if allows_chances { 4 } else { 2 }) {
        0 => limit(COST, ratio(random.random_range(0..14), 7)),
        1 => Requirement { quantity: REWARD, is_floor: true, value: ratio(random.random_range(-7..10), 7) },
        2 => limit(exceeding.clone(), ratio(random.random_range(0..7), 7)),
        _ => Requirement { quantity: goal.clone(), is_floor: true, value: ratio(random.random_range(1..7), 7) },
    };
    let mut requirements = vec![requirement(), requirement()];
    requirements.truncate(random.random_range(0..3));
    let until = Vec::from_iter(random.random_bool(0.3).then_some(last));
    Question { objective, minimizes, requirements, criterion, until, must_end: false }
}

/// Compares one question in both kinds of number with its program, and names what came of it.
fn compare(rows: &[Row], question: &Question, discount: Rational) -> &'static str {
    let truth = answer(rows, question, discount.to_double());
    let problem = problem(rows, discount);
    let (exact, _) = match prove(&problem, question) {
        Ok(proved) => proved,
        Err(fault) => {
            let cause = fault.to_string();
            assert_eq!(solve(&problem, question).unwrap_err().to_string(), cause);
            let free = answer(rows, &Question { requirements: Vec::new(), ..question.clone() }, 1.0);
            return if cause.contains("may go on for ever") {
                assert_eq!(truth, Answer::Infeasible);
                "trapped"
            } else if cause.contains("not defined") || cause.contains("is limited") {
                "not defined"
            } else {
                assert!(
                    matches!(free, Answer::Unbounded | Answer::Infeasible) || !question.requirements.is_empty(),
                    "{free:?}"
                );
                "infinite"
            };
        }
    };
    let bounded = solve(&problem, question).unwrap();
    let Finding::Optimal(best) = &exact.finding else {
        assert_eq!(truth, Answer::Infeasible);
        assert!(matches!(bounded.finding, Finding::Infeasible(_)));
        return "infeasible";
    };
    let optimum = exact.objective.as_ref().unwrap().figure.exact.clone().unwrap();
    // The program is solved in doubles, to about six digits.
    assert!(
        matches!(truth, Answer::Optimum(truth) if (truth - optimum.to_double()).abs() < 1e-5),
        "{truth:?} {optimum}"
    );

    let stated = certificate::problem(&problem);
    let watch = Watch::default();
    let again =
        plan::evaluate_exactly(&problem, question, &best.plan, &mut Prover::new(&stated), &watch).unwrap().unwrap();
    let rough = plan::evaluate(&problem.to_doubles(), question, &best.plan.to_doubles(), &watch).unwrap().unwrap();
    for ((found, again), rough) in best.totals.iter().zip(&again.totals).zip(&rough.totals) {
        let exact =
            |total: &Option<surestep_solve::evaluation::Total>| total.as_ref().and_then(|it| it.figure.exact.clone());
        assert_eq!((exact(found), found.is_some()), (exact(again), rough.is_some()));
        if let (Some(found), Some(rough)) = (found, rough) {
            assert!(rough.bounds[0] <= found.bounds[0] && found.bounds[1] <= rough.bounds[1], "{found:?} {rough:?}");
            assert!(rough.bounds[1] - rough.bounds[0] < 1e-8, "{rough:?}");
        }
    }
    if matches!(bounded.finding, Finding::Undecided(_)) {
        // Doubles cannot show that a limit is met exactly, so a slightly stricter one must be infeasible.
        let mut stricter = question.clone();
        stricter.requirements.iter_mut().for_each(|it| it.value += ratio(if it.is_floor { 1 } else { -1 }, 100_000));
        assert_eq!(answer(rows, &stricter, problem.discount.to_double()), Answer::Infeasible);
        return "on the edge";
    }
    assert_optimum(&bounded, &optimum);
    if best.plan.parts.len() > 1 { "mixture" } else { "one policy" }
}

/// Requires that each of the `expected` outcomes is common enough to be tested.
fn compare_all(case: impl Fn(&mut Random) -> (Vec<Row>, Question, Rational) + Sync, expected: &[&str]) {
    let outcome = |seed: u64| {
        let (rows, question, discount) = case(&mut stream(seed, 0));
        let compared = std::panic::catch_unwind(|| compare(&rows, &question, discount));
        compared.unwrap_or_else(|_| panic!("seed {seed}: {question:?}"))
    };
    let mut counts: BTreeMap<&str, u64> = BTreeMap::new();
    (0..SEEDS)
        .into_par_iter()
        .map(outcome)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|it| *counts.entry(it).or_default() += 1);
    println!("{counts:?}");
    assert!(expected.iter().all(|outcome| counts.get(outcome) >= Some(&2)), "{counts:?}");
}

#[test]
fn sums_with_loops() {
    let case = |random: &mut Random| {
        let rows = random_rows(random, 0);
        let question = random_question(&rows, Criterion::Sum, true, random);
        (rows, Question { must_end: random.random_bool(0.2), ..question }, Rational::ONE)
    };
    compare_all(case, &["one policy", "mixture", "infeasible", "trapped"]);
}

#[test]
fn sums_with_loops_that_may_gain() {
    let case = |random: &mut Random| {
        let rows = random_rows(random, 2);
        (rows.clone(), random_question(&rows, Criterion::Sum, false, random), Rational::ONE)
    };
    compare_all(case, &["one policy", "infinite", "not defined"]);
}

#[test]
fn discounted_sums() {
    let case = |random: &mut Random| {
        let rows = random_rows(random, 3);
        (rows.clone(), random_question(&rows, Criterion::Sum, false, random), ratio(random.random_range(0..10), 10))
    };
    compare_all(case, &["one policy", "infeasible"]);
}

#[test]
fn horizons() {
    let case = |random: &mut Random| {
        let rows = random_rows(random, 3);
        let is_plain = random.random_bool(0.7);
        let question = random_question(&rows, Criterion::Horizon(random.random_range(1..6)), is_plain, random);
        (rows, question, if is_plain { Rational::ONE } else { ratio(3, 4) })
    };
    compare_all(case, &["one policy", "mixture", "infeasible"]);
}

#[test]
fn averages() {
    let case = |random: &mut Random| {
        let rows = random_rows(random, 5);
        (rows.clone(), random_question(&rows, Criterion::Average, false, random), Rational::ONE)
    };
    compare_all(case, &["one policy", "mixture", "infeasible"]);
}

#[test]
fn without_a_start_each_state_has_the_optimum_that_it_has_as_the_start() {
    for seed in 0..90 {
        let rows = random_rows(&mut stream(seed, 1), 0);
        let mut problem = problem(&rows, Rational::ONE);
        let criterion = [Criterion::Sum, Criterion::Horizon(4), Criterion::Average][seed as usize % 3];
        let question = Question { criterion, ..Question::of(&problem) };
        problem.start = None;
        let Ok(everywhere) = solve(&problem, &question) else { continue };
        assert!(matches!(prove(&problem, &question).unwrap().0.finding, Finding::Optimal(_)));
        for (state, bounds) in everywhere.state_bounds.iter().enumerate() {
            problem.start = Some((0..problem.mdp.size()).map(|at| usize::from(at == state).into()).collect());
            let truth = prove(&problem, &question).ok().map(|(planned, _)| planned.objective.unwrap().figure.value);
            assert_eq!(truth.is_some(), bounds.is_some());
            assert!(
                truth
                    .zip(*bounds)
                    .is_none_or(|(truth, [lower, upper])| lower <= truth && truth <= upper && upper - lower < 1e-7)
            );
        }
    }
}
