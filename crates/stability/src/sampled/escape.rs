//! A path on which the difference of two runs reaches a negative value of the forms.
//!
//! Indefinite forms alone do not show instability. A singular M on the way into their part can erase every difference,
//! and second weights always start at 0.

use rand::seq::IndexedRandom;
use surestep_linalg::{Matrix, View, add_scaled};
use surestep_model::stream;
use surestep_numeric::Sparse;

use super::parts::Part;
use super::process::{Outcome, Process};

const ATTEMPTS: u64 = 8;
const MOST_STEPS_TO_THE_PART: usize = 2_048;
const MOST_STEPS_IN_THE_PART: usize = 128;
/// A step that leaves less than this share of the differences may have erased them.
const ERASED: f64 = 1e-10;
/// A value of a form below this share of its norm may be rounding.
const ROUNDING: f64 = 1e-13;

pub struct Escape {
    /// The difference of two starts, in the coordinates of the part.
    pub difference: Matrix,
    /// The number of each outcome among those of its state.
    pub path: Vec<usize>,
}

/// Walks at random towards `part` and within it, with all differences at once. `process` is the whole run.
pub fn find(process: &Process, part: &Part, forms: &Matrix, feature_count: usize, step_size: f64) -> Option<Escape> {
    let successors = |outcomes: &[Outcome]| outcomes.iter().filter_map(|it| Some((it.next?, 1.0))).collect();
    let moves: Sparse<f64> = Sparse::from_rows(process.states.iter().map(|state| successors(&state.outcomes)));
    let leads_there = moves.transposed().reachable(part.states.iter().copied());
    let size = part.coordinates.len();
    // A row for each coordinate, with the second weights at 0.
    let starts =
        Matrix::from_fn(
            size,
            process.weight_count(),
            |row, at| {
                if at < feature_count { part.basis[(row, at)] } else { 0.0 }
            },
        );
    let walk = |attempt: u64| {
        let random = &mut stream(0, attempt);
        let mut differences = starts.clone();
        let mut state = 0;
        let mut path = Vec::new();
        let mut visits: usize = 0;
        while visits <= MOST_STEPS_IN_THE_PART && path.len() <= MOST_STEPS_TO_THE_PART + visits {
            if let Ok(index) = part.states.binary_search(&state) {
                visits += 1;
                let form = Matrix::new(size, size, forms.row(index).to_vec());
                let reached = Matrix::from_fn(size, size, |at, start| differences[(start, part.coordinates[at])]);
                if let Some(difference) = visits.is_power_of_two().then(|| negative(&form, &reached)).flatten() {
                    return Some(Escape { difference, path });
                }
            }
            let outcomes = &process.states[state].outcomes;
            let is_useful = |&number: &usize| outcomes[number].next.is_some_and(|next| leads_there[next]);
            let number = *(0..outcomes.len()).filter(is_useful).collect::<Vec<_>>().choose(random)?;
            if process.states[state].is_update {
                differences = updated(&differences, &outcomes[number], &process.ridge, step_size)?;
            }
            path.push(number);
            state = outcomes[number].next?;
        }
        None
    };
    (0..ATTEMPTS).find_map(walk)
}

/// M times each row, scaled to the norm 1.
fn updated(differences: &Matrix, outcome: &Outcome, ridge: &[f64], step_size: f64) -> Option<Matrix> {
    let shrunk = |row, at| differences[(row, at)] * (1.0 - step_size * ridge[at]);
    let mut updated = Matrix::from_fn(differences.rows(), differences.columns(), shrunk);
    for term in &outcome.terms {
        let read = differences.view().times(View::new(&term.reading, ridge.len(), 1));
        for (row, read) in read.entries().iter().enumerate() {
            add_scaled(updated.row_mut(row), -step_size * read, &term.direction);
        }
    }
    (updated.norm() > ERASED * differences.norm()).then(|| updated.scaled(updated.norm().recip()))
}

/// A combination of the columns of `reached` at which `form` is clearly negative.
fn negative(form: &Matrix, reached: &Matrix) -> Option<Matrix> {
    let values = form.congruent(reached);
    // The shift makes every eigenvalue positive, so the last singular vector belongs to the least.
    let least = Matrix::vector(values.shifted(2.0 * values.norm()).svd()?.right.column(values.rows() - 1));
    (values.congruent(&least)[(0, 0)] < -ROUNDING * form.norm() * reached.norm().powi(2)).then_some(least)
}
