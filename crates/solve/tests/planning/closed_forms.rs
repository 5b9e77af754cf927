//! Larger and worse conditioned models, whose answers are known.

use rand::RngExt;
use surestep_model::{Criterion, FaultKind, Quantity, Question, stream};
use surestep_numeric::{Rational, ratio};
use surestep_solve::plan::Finding;

use crate::models::{COST, Row, assert_optimum, ending, limit, problem, prove, row, solve};

const ONE: Rational = Rational::ONE;

#[test]
fn a_fair_walk_takes_the_square_of_its_length() {
    // From the middle of 2n + 1 places to either end. Each step costs 1, and waiting is free but never gets there.
    let half = 150;
    let place = |at: usize| (at + half + 1) % (2 * half + 1);
    let steps = |at| [at - 1, at + 1].map(|to| row(place(at), 0, place(to), ratio(1, 2), [0, 1]));
    let mut rows: Vec<Row> = (1..2 * half).flat_map(steps).collect();
    rows.extend((0..=2 * half).map(|at| row(at, 1, at, ONE, [0, 0])));
    let problem = problem(&rows, ONE);
    let question =
        Question { objective: COST, minimizes: true, until: vec![place(0), place(2 * half)], ..Question::of(&problem) };
    assert_optimum(&solve(&problem, &question).unwrap(), &Rational::ZERO);
    let question = Question { must_end: true, ..question };
    let [lower, upper] = solve(&problem, &question).unwrap().objective.unwrap().bounds;
    assert!(lower <= 22_500.0 && 22_500.0 <= upper && upper - lower < 1e-4, "{lower} {upper}");
    assert_optimum(&prove(&problem, &question).unwrap().0, &Rational::from(half * half));
}

#[test]
fn a_chain_on_which_value_iteration_stops_early_is_solved() {
    // Haddad and Monmege (2018): each of two long arms falls back to the start at every other step.
    let arm = |first: usize, length: usize, reward: i64| {
        (first..first + length).flat_map(move |state| {
            let onward = if state + 1 == first + length {
                ending(state, 0, ratio(1, 2), [reward, 0])
            } else {
                row(state, 0, state + 1, ratio(1, 2), [0, 0])
            };
            [onward, row(state, 0, 0, ratio(1, 2), [0, 0])]
        })
    };
    let model = |length: usize| {
        let first = [row(0, 0, 1, ratio(7, 10), [0, 0]), row(0, 0, 1 + length, ratio(3, 10), [0, 0])];
        problem(&Vec::from_iter(first.into_iter().chain(arm(1, length, 1)).chain(arm(1 + length, length, 0))), ONE)
    };
    let (short, long) = (model(15), model(100));
    assert_optimum(&solve(&short, &Question::of(&short)).unwrap(), &ratio(7, 10));
    let [lower, upper] = solve(&long, &Question::of(&long)).unwrap().objective.unwrap().bounds;
    assert!(lower <= 0.7 && 0.7 <= upper);
    assert_optimum(&prove(&long, &Question::of(&long)).unwrap().0, &ratio(7, 10));
}

#[test]
fn a_goal_that_is_sure_has_the_chance_one_however_slow_some_policies_are() {
    // Action 0 drifts away from the goal, and takes 9ⁿ steps to reach it.
    let size = 80;
    let in_state = |state: usize| {
        let moves =
            [(0, state + 1, 1), (0, state.saturating_sub(1), 9), (1, state + 1, 9), (1, state.saturating_sub(1), 1)];
        moves.map(|(action, next, tenths)| row(state, action, next, ratio(tenths, 10), [0, 0]))
    };
    let problem = problem(&Vec::from_iter((0..size).flat_map(in_state).chain([row(size, 0, size, ONE, [0, 0])])), ONE);
    let objective = Quantity::Reaching { label: "goal".into(), states: vec![size] };
    assert_optimum(
        &solve(&problem, &Question { objective, until: vec![size], ..Question::of(&problem) }).unwrap(),
        &ONE,
    );
}

#[test]
fn a_long_queue_has_the_mean_of_its_stationary_law() {
    // Slow service keeps a geometric law with the ratio 2/3, and fast service costs far more than it saves.
    let size = 400;
    let in_state = |state: usize| {
        let (up, down) = (size.min(state + 1), state.saturating_sub(1));
        let moves = [(0, up, 4, 0), (0, down, 6, 0), (1, up, 3, 100_000), (1, down, 7, 100_000)];
        moves
            .map(|(action, next, tenths, price)| row(state, action, next, ratio(tenths, 10), [0, state as i64 + price]))
    };
    let problem = problem(&Vec::from_iter((0..=size).flat_map(in_state)), ONE);
    let question =
        Question { objective: COST, minimizes: true, criterion: Criterion::Average, ..Question::of(&problem) };
    let weight = |state: usize| ratio(2, 3).pow(state as isize);
    let [sum, total] =
        [1, 0].map(|power| (0..=size).fold(Rational::ZERO, |sum, at| sum + weight(at) * Rational::from(at.pow(power))));
    assert_optimum(&solve(&problem, &question).unwrap(), &(sum / total));
}

#[test]
fn a_mixture_is_given_where_no_stationary_policy_is_optimal() {
    // Any stationary policy that ever leaves is sure to, and pays the whole cost.
    let problem = problem(&[row(0, 0, 0, ONE, [0, 0]), ending(0, 1, ONE, [1, 1])], ONE);
    let question = Question { requirements: vec![limit(COST, ratio(1, 4))], ..Question::of(&problem) };
    let planned = solve(&problem, &question).unwrap();
    assert_optimum(&planned, &ratio(1, 4));
    let Finding::Optimal(best) = planned.finding else { unreachable!() };
    assert_eq!((best.plan.parts.len(), best.resting), (2, vec![0]));
}

#[test]
fn an_episode_that_starts_where_it_ends_has_no_step_but_has_been_there() {
    let problem = problem(&[row(0, 0, 1, ONE, [5, 5]), row(1, 0, 1, ONE, [0, 0])], ONE);
    let optimum = |objective: Quantity| {
        let question = Question { objective, until: vec![0], ..Question::of(&problem) };
        prove(&problem, &question).unwrap().0.objective.unwrap().figure.value
    };
    let reaching = |state: usize| Quantity::Reaching { label: "there".into(), states: vec![state] };
    assert_eq!([COST, reaching(0), reaching(1)].map(optimum), [0.0, 1.0, 0.0]);
}

#[test]
fn a_question_that_needs_too_many_states_is_refused_with_its_size() {
    let problem = problem(&[row(0, 0, 0, ratio(1, 2), [1, 1]), ending(0, 0, ratio(1, 2), [0, 0])], ONE);
    let exceeding = Quantity::Exceeding { cost: 0, threshold: Rational::from(1_000_000_000u32) };
    let chance = Question { requirements: vec![limit(exceeding, ratio(1, 2))], ..Question::of(&problem) };
    let horizon = Question { criterion: Criterion::Horizon(3_000_000_000), ..Question::of(&problem) };
    for (question, size) in [(chance, "1000000002 states"), (horizon, "3000000000 steps")] {
        let fault = solve(&problem, &question).unwrap_err();
        assert!(fault.kind == FaultKind::TooLarge && fault.to_string().contains(size), "{fault}");
    }
}

#[test]
fn a_wide_lake_on_which_a_policy_can_dawdle_for_ages_is_solved() {
    let side = 40;
    let random = &mut stream(1, 0);
    // The only way into the goal's corner passes between two holes, so the best chance is at most 1/2.
    let goal = side * side - 1;
    let fence = [goal - 2, goal - 2 * side - 2, goal - 2 * side - 1, goal - 2 * side];
    let is_inland = |cell: usize| cell > 0 && cell < goal - 3 * side;
    let is_hole: Vec<bool> =
        (0..=goal).map(|cell| (random.random_bool(0.04) && is_inland(cell)) || fence.contains(&cell)).collect();
    let mut rows = Vec::new();
    for (cell, action, slip) in (0..=goal).flat_map(|cell| (0..12).map(move |it| (cell, it / 3, it % 3))) {
        let (down, right) = [(0, -1), (1, 0), (0, 1), (-1, 0)][(action + slip) % 4];
        let moved = |at: usize, by: isize| at.saturating_add_signed(by).min(side - 1);
        let next = moved(cell / side, down) * side + moved(cell % side, right);
        rows.push(Row {
            ends: is_hole[next] || next == goal,
            ..row(cell, action, next, ratio(1, 3), [(next == goal).into(), 0])
        });
    }
    let problem = problem(&rows, ONE);
    let question = Question::of(&problem);
    let truth = prove(&problem, &question).unwrap().0.objective.unwrap().figure.exact.unwrap();
    assert!(ratio(1, 10) < truth && truth <= ratio(1, 2));
    assert_optimum(&solve(&problem, &question).unwrap(), &truth);
}

#[test]
fn a_policy_that_must_end_gets_nothing_from_a_trap_that_pays_or_from_shaping() {
    let trap = vec![ending(0, 0, ONE, [5, 0]), row(0, 1, 1, ONE, [0, 0]), row(1, 0, 1, ONE, [1, 0])];
    let shaped = vec![row(0, 0, 1, ONE, [1, 0]), row(1, 0, 0, ONE, [-1, 0]), ending(1, 1, ONE, [4, 0])];
    for problem in [trap, shaped].map(|rows| problem(&rows, ONE)) {
        assert!(prove(&problem, &Question::of(&problem)).is_err());
        let question = Question { must_end: true, ..Question::of(&problem) };
        assert_optimum(&prove(&problem, &question).unwrap().0, &ratio(5, 1));
    }
}
