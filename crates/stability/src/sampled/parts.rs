//! Splits a process into parts that are stable or not on their own.
//!
//! A run passes through transient states into one closed class. So its second moment is bounded if it contracts in
//! each class, and in the transient states when leaving them counts as reaching 0. Within a part the weights move only
//! along the directions of its terms, which need not span everything, as with dependent features.

use surestep_linalg::{Matrix, add_scaled, dot, length};
use surestep_numeric::Sparse;

use super::process::{Outcome, Process, State};

/// Unit directions span a dimension if its singular value is at least this share of the largest.
const SPANNED: f64 = 1e-11;

/// A closed class, or the transient states.
pub struct Part {
    /// Its states in the whole process, in ascending order.
    pub states: Vec<usize>,
    /// The weights whose changes fix those of all others, in ascending order.
    pub coordinates: Vec<usize>,
    /// For each coordinate, a row with the change of all weights that goes with it.
    pub basis: Matrix,
    /// What happens in these states, in these coordinates.
    pub process: Process,
}

impl Part {
    /// Whether any weight moves in it.
    pub fn moves(&self) -> bool {
        !self.coordinates.is_empty()
    }
}

/// The closed classes, and then the transient states if there are any.
pub fn split(process: Process) -> Option<Vec<Part>> {
    let groups = groups(&process);
    let mut places = vec![None; process.states.len()];
    for (group, members) in groups.iter().enumerate() {
        members.iter().enumerate().for_each(|(index, &state)| places[state] = Some((group, index)));
    }
    let mut parts = vec![Process { states: Vec::new(), ridge: process.ridge }; groups.len()];
    for (state, place) in process.states.into_iter().zip(&places) {
        let (group, _) = (*place)?;
        let within = |outcome: Outcome| match outcome.next.and_then(|next| places[next]) {
            Some((other, index)) if other == group => Outcome { next: Some(index), ..outcome },
            _ => Outcome { next: None, terms: Vec::new(), ..outcome },
        };
        parts[group].states.push(State { outcomes: state.outcomes.into_iter().map(within).collect(), ..state });
    }
    groups
        .into_iter()
        .zip(parts)
        .filter(|(states, _)| !states.is_empty())
        .map(|(states, part)| reduced(states, part))
        .collect()
}

/// The states of each closed class, and then the transient ones, each in ascending order.
fn groups(process: &Process) -> Vec<Vec<usize>> {
    let count = process.states.len();
    let row = |state: &State| state.outcomes.iter().filter_map(|outcome| Some((outcome.next?, 1.0))).collect();
    let forwards: Sparse<f64> = Sparse::from_rows(process.states.iter().map(row));
    let backwards = forwards.transposed();
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut leads_to_a_class = vec![false; count];
    let mut is_transient = vec![true; count];
    while leads_to_a_class.contains(&false) {
        // Searching backwards from each unseen state in turn, the last root lies in a closed class.
        let mut seen = leads_to_a_class.clone();
        let mut root = 0;
        for state in 0..count {
            if !seen[state] {
                root = state;
                backwards.mark_reachable(&mut seen, [state]);
            }
        }
        backwards.mark_reachable(&mut leads_to_a_class, [root]);
        let in_class = forwards.reachable([root]);
        let class: Vec<usize> = (0..count).filter(|&state| in_class[state]).collect();
        class.iter().for_each(|&state| is_transient[state] = false);
        groups.push(class);
    }
    groups.push((0..count).filter(|&state| is_transient[state]).collect());
    groups
}

/// `part` in coordinates of its directions. The weights under a ridge come last, and are all kept.
fn reduced(states: Vec<usize>, mut part: Process) -> Option<Part> {
    let size = part.weight_count();
    if !part.states.iter().any(|state| state.is_update) {
        return Some(Part { states, coordinates: Vec::new(), basis: Matrix::zeros(0, size), process: part });
    }
    let free = part.ridge.iter().take_while(|&&ridge| ridge == 0.0).count();
    let mut directions = Vec::new();
    for term in part.states.iter().flat_map(|state| &state.outcomes).flat_map(|outcome| &outcome.terms) {
        let length = length(&term.direction[..free]);
        if length > 0.0 {
            directions.extend(term.direction[..free].iter().map(|entry| entry / length));
        }
    }
    let spanning = if directions.is_empty() {
        Matrix::zeros(free, 0)
    } else {
        let svd = Matrix::new(directions.len() / free, free, directions).svd()?;
        svd.right.first_columns(svd.rank(SPANNED))
    };
    if spanning.columns() == free {
        return Some(Part { states, coordinates: (0..size).collect(), basis: Matrix::identity(size), process: part });
    }
    let rows = echelon(&spanning);
    let coordinates: Vec<usize> = rows.iter().map(|&(pivot, _)| pivot).chain(free..size).collect();
    let basis = Matrix::from_fn(coordinates.len(), size, |row, at| match rows.get(row) {
        Some((_, entries)) => entries.get(at).copied().unwrap_or(0.0),
        None => f64::from(at == coordinates[row]),
    });
    let chosen = |vector: &[f64]| coordinates.iter().map(|&at| vector[at]).collect();
    for term in part.states.iter_mut().flat_map(|state| &mut state.outcomes).flat_map(|outcome| &mut outcome.terms) {
        term.direction = chosen(&term.direction);
        term.reading = (0..basis.rows()).map(|row| dot(basis.row(row), &term.reading)).collect();
    }
    part.ridge = chosen(&part.ridge);
    Some(Part { states, coordinates, basis, process: part })
}

/// A basis of the independent columns of `spanning`, by Gauss–Jordan elimination. Each vector comes with its pivot, where
/// it is 1 and the others are 0. The checker finds the same basis exactly from the pivots.
fn echelon(spanning: &Matrix) -> Vec<(usize, Vec<f64>)> {
    let mut rows: Vec<(usize, Vec<f64>)> = (0..spanning.columns()).map(|at| (0, spanning.column(at))).collect();
    for index in 0..rows.len() {
        let row = &rows[index].1;
        let pivot = (0..row.len()).max_by(|&i, &j| row[i].abs().total_cmp(&row[j].abs())).unwrap_or(0);
        let scaled: Vec<f64> = row.iter().map(|entry| entry / row[pivot]).collect();
        for (_, other) in &mut rows {
            let factor = -other[pivot];
            add_scaled(other, factor, &scaled);
        }
        rows[index] = (pivot, scaled);
    }
    rows.sort_by_key(|&(pivot, _)| pivot);
    rows
}
