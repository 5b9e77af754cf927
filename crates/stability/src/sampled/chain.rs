//! The preconditioner's solve with I − P, for every entry of the forms at once.

use surestep_linalg::{Matrix, SparseLu, add_scaled};

use super::moment::SecondMoment;

/// Up to this many states, the factors of the chain cost little even if they are dense.
const MOST_STATES_TO_FACTOR: usize = 128;
/// A chain mixes fast if so many steps leave at most [`MIXED`] of the spread of a function of the state.
const MIXING_STEPS: usize = 24;
const MIXED: f64 = 0.01;
const SWEEPS: usize = 3;
/// The multiplications that a solve is charged for each entry.
pub const SOLVE_WORK: usize = 16;

/// I − P, shifted along its diagonal.
pub enum Chain<'a> {
    Factored(Box<SparseLu>),
    /// Chains that mix fast have nearly dense factors, and need only a few sweeps of Gauss–Seidel.
    Swept {
        moment: &'a SecondMoment,
        shift: f64,
    },
}

impl<'a> Chain<'a> {
    pub fn new(moment: &'a SecondMoment, shift: f64) -> Option<Self> {
        if moment.state_count() > MOST_STATES_TO_FACTOR && mixes_fast(moment) {
            return Some(Self::Swept { moment, shift });
        }
        let shift = (0..moment.state_count()).map(|state| (state, state, shift));
        SparseLu::new(moment.state_count(), &mut moment.chain_entries().chain(shift)).map(Box::new).map(Self::Factored)
    }

    /// Solves for each column of `right`, exactly or roughly.
    pub fn solve(&self, right: &Matrix) -> Option<Matrix> {
        let (moment, shift) = match self {
            Self::Factored(factors) => return factors.solve(right),
            Self::Swept { moment, shift } => (moment, shift),
        };
        let mut solution = Matrix::zeros(right.rows(), right.columns());
        let mut row = vec![0.0; right.columns()];
        for state in (0..SWEEPS).flat_map(|_| (0..right.rows()).rev()) {
            row.copy_from_slice(right.row(state));
            let mut diagonal = *shift;
            for &(next, chance) in moment.moves(state) {
                add_scaled(&mut row, chance, solution.row(next));
                diagonal += chance;
            }
            let factor = diagonal.recip();
            solution.row_mut(state).iter_mut().zip(&row).for_each(|(entry, sum)| *entry = factor * sum);
        }
        Some(solution)
    }
}

/// Whether a solve costs about what it is charged. Otherwise the factors may be large and dense.
pub fn is_quick(moment: &SecondMoment) -> bool {
    moment.state_count() <= MOST_STATES_TO_FACTOR || mixes_fast(moment)
}

/// States are numbered as a search finds them, so the number itself is a function that is slow to even out.
fn mixes_fast(moment: &SecondMoment) -> bool {
    let count = moment.state_count();
    let mut values: Vec<f64> = (0..count).map(|state| state as f64 / count as f64).collect();
    for _ in 0..MIXING_STEPS {
        let change = |state: usize| -> f64 {
            moment.moves(state).iter().map(|&(next, chance)| chance * (values[next] - values[state])).sum()
        };
        values = (0..count).map(|state| values[state] + change(state)).collect();
    }
    moment.is_closed() && values.iter().all(|value| (value - values[0]).abs() <= MIXED)
}
