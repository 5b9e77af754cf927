//! Small models, as rows.

use rand::RngExt;
use surestep_model::certificate::{self, Prover};
use surestep_model::{
    Fault, Faults, MdpBuilder, Names, Outcome, Place, Problem, Quantity, Question, Random, Requirement, Rescaled,
    Signal, Watch,
};
use surestep_numeric::{Number, Rational, ratio};
use surestep_solve::plan::{self, Planned};
use surestep_verify::format::Certificate;

pub const REWARD: Quantity = Quantity::Amount(Signal::Reward);
pub const COST: Quantity = Quantity::Amount(Signal::Cost(0));
pub const TOLERANCE: f64 = 1e-7;

#[derive(Clone, Debug)]
pub struct Row {
    pub state: usize,
    pub action: usize,
    pub next: usize,
    pub chance: Rational,
    /// The reward and the cost.
    pub amounts: [i64; 2],
    pub ends: bool,
}

pub fn row(state: usize, action: usize, next: usize, chance: Rational, amounts: [i64; 2]) -> Row {
    Row { state, action, next, chance, amounts, ends: false }
}

pub fn ending(state: usize, action: usize, chance: Rational, amounts: [i64; 2]) -> Row {
    Row { ends: true, ..row(state, action, state, chance, amounts) }
}

/// The problem that starts in state 0.
pub fn problem(rows: &[Row], discount: Rational) -> Problem<Rational> {
    let size = rows.iter().map(|row| row.state.max(row.next) + 1).max().unwrap();
    let names: Vec<String> = (0..size).map(|state| state.to_string()).collect();
    let states: Names = names.iter().map(String::as_str).collect();
    let mut builder = MdpBuilder::new(Place::of("model"), Some(states), ["cost"].into_iter().collect());
    for Row { state, action, next, chance, amounts, ends } in rows.iter().cloned() {
        let (action, signals) = (&action.to_string(), &amounts.map(Rational::from));
        builder.push(Outcome { state, action, next, probability: chance, signals, terminated: ends, line: 1 }).unwrap();
    }
    let mut faults = Faults::default();
    let mdp = builder.finish(&mut Rescaled::default(), &mut faults).unwrap();
    Problem {
        place: Place::of("model"),
        name: None,
        discount,
        mdp: faults.or(mdp).unwrap(),
        has_reward: true,
        start: Some((0..size).map(|state| usize::from(state == 0).into()).collect()),
        limits: Vec::new(),
        policies: Default::default(),
        prediction: None,
        control: None,
        proposal: None,
        notes: Vec::new(),
        ignored: Vec::new(),
    }
}

pub fn limit(quantity: Quantity, value: Rational) -> Requirement {
    Requirement { quantity, is_floor: false, value }
}

/// Few outcomes and small whole amounts, most of them 0, so that free loops, traps and ties are common. A step that goes
/// on has a reward of at most `greatest_reward`.
pub fn random_rows(random: &mut Random, greatest_reward: i64) -> Vec<Row> {
    let size = random.random_range(2..8);
    let ending_chance = [0.05, 0.25][random.random_range(0..2)];
    let mut rows = Vec::new();
    for state in 0..size {
        for action in 0..random.random_range(1..4) {
            let is_free = random.random_bool(0.45);
            let chances = [&[4][..], &[4], &[2, 2], &[1, 3], &[1, 1, 2]][random.random_range(0..5)];
            for &quarters in chances {
                let ends = random.random_bool(ending_chance);
                let reward = random.random_range(-2..=if ends { 6 } else { greatest_reward });
                let amounts = if is_free && !ends { [0, 0] } else { [reward, random.random_range(0..3)] };
                rows.push(Row {
                    state,
                    action,
                    next: random.random_range(0..size),
                    chance: ratio(quarters, 4),
                    amounts,
                    ends,
                });
            }
        }
    }
    rows
}

pub fn solve(problem: &Problem<Rational>, question: &Question) -> Result<Planned<f64>, Fault> {
    plan::solve(&problem.to_doubles(), question, TOLERANCE, &Watch::default())
}

pub fn prove(problem: &Problem<Rational>, question: &Question) -> Result<(Planned<Rational>, Certificate), Fault> {
    let stated = certificate::problem(problem);
    let mut prover = Prover::new(&stated);
    let planned =
        plan::prove(problem, question, &mut prover, &Watch::default())?.expect("the checker accepts the claim");
    Ok((planned, Certificate::new(stated.clone(), prover.into_claims())))
}

/// Requires that the bounds on the optimum hold `truth`, and are within the tolerance.
#[track_caller]
pub fn assert_optimum<N: Number>(planned: &Planned<N>, truth: &Rational) {
    assert!(matches!(planned.finding, plan::Finding::Optimal(_)), "{:?}", planned.objective);
    let [lower, upper] = planned.objective.as_ref().unwrap().bounds;
    let exact = |bound: f64| Rational::try_from(bound).unwrap();
    assert!(exact(lower) <= *truth && *truth <= exact(upper) && upper - lower <= TOLERANCE, "{lower} {upper} {truth}");
}
