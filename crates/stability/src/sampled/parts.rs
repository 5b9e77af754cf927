//! Splits a process into parts that are stable or not on their own.
//!
//! A run passes through transient states into one closed class. So its second moment is bounded if it contracts in
//! each class, and in the transient states when leaving them counts as reaching 0. Within a part the weights move only
//! along the directions of its terms, which need not span everything, as with dependent features.

use surestep_linalg::{Matrix, View, length};
use surestep_numeric::Sparse;

use super::process::{Outcome, Process, State};

/// Unit directions span a dimension if its singular value is at least this share of the largest.
const SPANNED: f64 = 1e-11;

/// The closed classes and then the transient states, each in coordinates of the directions that it moves in. Parts in
/// which no weight moves are left out.
pub fn split(process: Process) -> Option<Vec<Process>> {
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
    let mut parts = parts.into_iter().map(reduced).collect::<Option<Vec<Process>>>()?;
    parts.retain(|part| part.weight_count() > 0);
    Some(parts)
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

/// `part` in an orthonormal basis of its directions. The weights under a ridge come last, and are kept as they are.
fn reduced(mut part: Process) -> Option<Process> {
    if !part.states.iter().any(|state| state.is_update) {
        return Some(Process { ridge: Vec::new(), ..part });
    }
    let free = part.ridge.iter().take_while(|&&ridge| ridge == 0.0).count();
    let mut directions = Vec::new();
    for term in part.states.iter().flat_map(|state| &state.outcomes).flat_map(|outcome| &outcome.terms) {
        let length = length(&term.direction[..free]);
        if length > 0.0 {
            directions.extend(term.direction[..free].iter().map(|entry| entry / length));
        }
    }
    let basis = if directions.is_empty() {
        Matrix::zeros(free, 0)
    } else {
        let svd = Matrix::new(directions.len() / free, free, directions).svd()?;
        svd.right.first_columns(svd.rank(SPANNED))
    };
    if basis.columns() == free {
        return Some(part);
    }
    let in_basis =
        |vector: &[f64]| [View::new(&vector[..free], 1, free).times(basis.view()).entries(), &vector[free..]].concat();
    for term in part.states.iter_mut().flat_map(|state| &mut state.outcomes).flat_map(|outcome| &mut outcome.terms) {
        term.direction = in_basis(&term.direction);
        term.reading = in_basis(&term.reading);
    }
    part.ridge.drain(basis.columns()..free);
    Some(part)
}
