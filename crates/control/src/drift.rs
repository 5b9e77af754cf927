//! The search for a direction ℓ along which every step gains.
//!
//! It needs shares u ≥ 0 of the choices with Σₐ uₛₐ = ℓ·gₛ, Φᵀu = Cᵀℓ and ℓ·b = 1. Doubles find which shares are not 0,
//! and an exact solve finds their values.

use std::collections::BTreeMap;

use surestep_linalg::Matrix;
use surestep_model::certificate::{Prover, fraction, matrix};
use surestep_numeric::{Dense, ExactMatrix, Rational};
use surestep_verify::format::{ControlWitness, Drift, Stability, Table};

use crate::rough::Rough;
use crate::task::System;

const MOST_STATES: usize = 100;
const TOLERANCE: f64 = 1e-10;
const RANK_TOLERANCE: f64 = 1e-13;

/// A choice of an entered state, and that state's place among them.
#[derive(Clone, Copy)]
struct Pair {
    state: usize,
    choice: usize,
}

/// Whether the checker accepts a drift.
pub fn prove(system: &System<'_>, rough: &Rough, prover: &mut Prover<'_>) -> bool {
    let witness = support(rough).and_then(|pairs| solve_exactly(system, &pairs));
    witness.is_some_and(|witness| prover.prove(system.claim(Stability::Diverges, None, ControlWitness::Drift(witness))))
}

/// The pairs with a positive share. With ℓ = C⁻ᵀΦᵀu, the shares alone are unknown.
fn support(rough: &Rough) -> Option<Vec<Pair>> {
    let states = rough.states.len();
    if states > MOST_STATES || rough.constant.max_abs() == 0.0 {
        return None;
    }
    let of_state = |state: usize| rough.states[state].clone().map(move |choice| Pair { state, choice });
    let pairs: Vec<Pair> = (0..states).flat_map(of_state).collect();
    let inflows = rough.features.times(&rough.decay.solve(&rough.bootstrap.beside(&rough.constant))?);
    let reward_size = Matrix::vector(inflows.column(states)).max_abs();
    let equations = Matrix::from_fn(states + 1, pairs.len(), |row, column| {
        let Pair { state, choice } = pairs[column];
        if row < states {
            f64::from(row == state) - inflows[(choice, row)]
        } else {
            inflows[(choice, row)] / reward_size
        }
    });
    let target = Matrix::from_fn(states + 1, 1, |row, _| f64::from(row == states));
    Some(non_negative_solution(&equations, &target)?.into_iter().map(|column| pairs[column]).collect())
}

/// The positive places of an x ≥ 0 with `equations` · x = `target`, by Lawson and Hanson's least squares.
fn non_negative_solution(equations: &Matrix, target: &Matrix) -> Option<Vec<usize>> {
    let mut solution = Matrix::zeros(equations.columns(), 1);
    let mut free: Vec<usize> = Vec::new();
    for _ in 0..4 * equations.rows() {
        let residual = target.plus(-1.0, &equations.times(&solution));
        if residual.norm() < TOLERANCE {
            return Some(free);
        }
        let slopes = equations.t_times(&residual).column(0);
        let held = (0..slopes.len()).filter(|column| !free.contains(column));
        let steepest = held.max_by(|&one, &other| slopes[one].total_cmp(&slopes[other]));
        free.push(steepest.filter(|&column| slopes[column] > RANK_TOLERANCE)?);

        // Move towards the least squares on the free places, and hold each one that reaches 0 on the way.
        while !free.is_empty() {
            let columns = Matrix::from_fn(equations.rows(), free.len(), |row, at| equations[(row, free[at])]);
            let best = columns.least_norm_solve(target, RANK_TOLERANCE)?.column(0);
            let room = |at: usize| solution[(free[at], 0)] / (solution[(free[at], 0)] - best[at]);
            let blocked = (0..free.len()).filter(|&at| best[at] <= 0.0).map(|at| (at, room(at)));
            let first_blocked = blocked.min_by(|one, other| one.1.total_cmp(&other.1));
            let step = first_blocked.map_or(1.0, |(_, room)| room);
            for (&column, best) in free.iter().zip(best) {
                solution[(column, 0)] += step * (best - solution[(column, 0)]);
            }
            let Some((at, _)) = first_blocked else { break };
            solution[(free.remove(at), 0)] = 0.0;
        }
    }
    None
}

/// Solves for ℓ and the shares of `pairs`.
fn solve_exactly(system: &System<'_>, pairs: &[Pair]) -> Option<Drift> {
    let size = system.task.size();
    let states = system.states.len();
    let of_direction = system.decay.beside(&system.bootstrap).beside(&system.constant).transposed();
    let of_shares = ExactMatrix::from_fn(size + states + 1, pairs.len(), |row, column| match pairs[column] {
        Pair { choice, .. } if row < size => -system.task.features.get(choice, row),
        Pair { state, .. } => -Rational::from(u8::from(row == size + state)),
    });
    let target = ExactMatrix::from_fn(size + states + 1, 1, |row, _| Rational::from(u8::from(row == size + states)));
    let solution = of_direction.beside(&of_shares).any_solution(&target).ok()?;

    let mut shares: BTreeMap<String, Table> = BTreeMap::new();
    for (at, pair) in pairs.iter().enumerate() {
        let action = system.task.problem.mdp.action_name(pair.choice).to_owned();
        let share = fraction(&solution.get(size + at, 0));
        shares.entry(system.state_name(system.states[pair.state])).or_default().insert(action, share);
    }
    Some(Drift { direction: matrix(&solution.select_rows(0..size).reduced()), shares })
}
