//! How one step changes a quadratic form of the difference of two runs.
//!
//! Each state s has a symmetric Q_s. With M = I − αAₜ, the expected decrease of eᵀQ_s e is the form
//!
//! ```text
//! Q_s − E[MᵀQ_s′M | s] = D(Q) + αL(Q) − α²K(Q),
//! ```
//!
//! where D(Q) = Q_s − E[Q_s′], L(Q) = E[AₜᵀQ_s′ + Q_s′Aₜ] and K(Q) = E[AₜᵀQ_s′Aₜ]. The forms of all states are held as
//! one matrix, with a row of n² entries for each.

use std::collections::BTreeMap;
use std::ops::Range;

use surestep_linalg::{Matrix, SparseLu, View, add_scaled, dot, length, multiply_into};

use super::process::Process;

/// The factors of D, L and −K.
#[derive(Clone, Copy)]
pub struct Factors {
    pub constant: f64,
    pub linear: f64,
    pub quadratic: f64,
}

impl Factors {
    /// The decrease at one step size.
    pub fn at(step_size: f64) -> Self {
        Self::between(step_size, step_size)
    }

    /// The decrease with one step size in Mᵀ and the other in M, made symmetric.
    pub fn between(one: f64, other: f64) -> Self {
        Self { constant: 1.0, linear: one.midpoint(other), quadratic: one * other }
    }
}

/// One state's outcomes.
struct Departures {
    /// The chance of each other state.
    moves: Vec<(usize, f64)>,
    /// The chance of leaving the process.
    exit: f64,
    /// The rows of the terms of all outcomes.
    rows: Range<usize>,
    /// Each outcome's probability, and the rows of its terms.
    outcomes: Vec<(f64, Range<usize>)>,
    is_update: bool,
}

/// The terms of the outcomes that lead to one state.
#[derive(Clone, Default)]
struct Arrivals {
    rows: Vec<usize>,
    directions: Vec<f64>,
}

/// A process, laid out for matrix products.
pub struct SecondMoment {
    departures: Vec<Departures>,
    arrivals: Vec<Arrivals>,
    /// A row for each term.
    directions: Matrix,
    readings: Matrix,
    ridge: Vec<f64>,
}

impl SecondMoment {
    pub fn new(process: &Process) -> Self {
        let mut departures = Vec::new();
        let mut arrivals = vec![Arrivals::default(); process.states.len()];
        let mut directions = Vec::new();
        let mut readings = Vec::new();
        let mut row = 0;
        for (index, state) in process.states.iter().enumerate() {
            let first_row = row;
            let mut moves: BTreeMap<usize, f64> = BTreeMap::new();
            let mut exit = 0.0;
            let mut outcomes = Vec::new();
            for outcome in &state.outcomes {
                let Some(next) = outcome.next else {
                    exit += outcome.probability;
                    continue;
                };
                if next != index {
                    *moves.entry(next).or_default() += outcome.probability;
                }
                outcomes.push((outcome.probability, row..row + outcome.terms.len()));
                for term in &outcome.terms {
                    arrivals[next].rows.push(row);
                    arrivals[next].directions.extend(&term.direction);
                    directions.extend(&term.direction);
                    readings.extend(&term.reading);
                    row += 1;
                }
            }
            let moves = moves.into_iter().collect();
            departures.push(Departures { moves, exit, rows: first_row..row, outcomes, is_update: state.is_update });
        }
        Self {
            departures,
            arrivals,
            directions: Matrix::new(row, process.weight_count(), directions),
            readings: Matrix::new(row, process.weight_count(), readings),
            ridge: process.ridge.clone(),
        }
    }

    pub fn state_count(&self) -> usize {
        self.departures.len()
    }

    pub fn weight_count(&self) -> usize {
        self.ridge.len()
    }

    /// The number of entries in the forms of all states.
    pub fn entry_count(&self) -> usize {
        self.state_count() * self.weight_count().pow(2)
    }

    /// About how many multiplications a call of [`Self::decrease`] takes.
    pub fn work(&self) -> usize {
        let moves: usize = self.departures.iter().map(|state| state.moves.len() + 4).sum();
        (moves + self.directions.rows()) * (self.weight_count() + 4).pow(2)
    }

    /// Whether no run leaves the process.
    pub fn is_closed(&self) -> bool {
        self.departures.iter().all(|state| state.exit == 0.0)
    }

    /// A bound on the norm of every Aₜ.
    pub fn largest_update(&self) -> f64 {
        let size = |row: usize| length(self.directions.row(row)) * length(self.readings.row(row));
        let outcomes = self.departures.iter().flat_map(|state| &state.outcomes);
        outcomes.map(|(_, rows)| rows.clone().map(size).sum()).fold(0.0, f64::max)
            + self.ridge.iter().copied().fold(0.0, f64::max)
    }

    /// The chance of each other state after `state`.
    pub fn moves(&self, state: usize) -> &[(usize, f64)] {
        &self.departures[state].moves
    }

    /// `forms` made symmetric, in as few binary digits as keep all but a sixteenth of a decrease of `margin` · I.
    pub fn rounded(&self, forms: &Matrix, step_size: f64, margin: f64) -> Matrix {
        let n = self.weight_count();
        let largest = self.largest_update();
        // Rounding changes a form by at most n/2 units in norm, and M stretches that. Near α = 0 the decrease is αL.
        let unit = margin.min(largest.recip()) / (16.0 * n as f64 * (1.0 + step_size * largest).powi(2));
        let unit = unit.log2().floor().exp2();
        Matrix::from_fn(forms.rows(), n * n, |state, at| {
            (forms[(state, at)].midpoint(forms[(state, at % n * n + at / n)]) / unit).round() * unit
        })
    }

    /// The entries of I − P, by row and column.
    pub fn chain_entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.departures.iter().enumerate().flat_map(|(index, state)| {
            let moves =
                state.moves.iter().flat_map(move |&(next, chance)| [(index, index, chance), (index, next, -chance)]);
            moves.chain([(index, index, state.exit)])
        })
    }

    /// The stationary distribution of a closed class.
    pub fn stationary(&self) -> Option<Vec<f64>> {
        // It is proportional to the visits between two returns to state 0.
        let balance = self.chain_entries().filter(|&(_, next, _)| next != 0).map(|(from, to, entry)| (to, from, entry));
        let unit = Matrix::from_fn(self.state_count(), 1, |state, _| f64::from(state == 0));
        let visits = SparseLu::new(self.state_count(), &mut balance.chain([(0, 0, 1.0)]))?.solve(&unit)?;
        let total: f64 = visits.entries().iter().sum();
        Some(visits.entries().iter().map(|visits| visits / total).collect())
    }

    /// The mean of Aₜ, when the states have these shares.
    pub fn mean_update(&self, shares: &[f64]) -> Matrix {
        let mut weighted = self.directions.clone();
        let mut updating = 0.0;
        for (state, share) in self.departures.iter().zip(shares) {
            updating += share * f64::from(state.is_update);
            for (probability, rows) in &state.outcomes {
                rows.clone().for_each(|row| weighted.row_mut(row).iter_mut().for_each(|u| *u *= share * probability));
            }
        }
        let mut mean = weighted.t_times(&self.readings);
        self.ridge.iter().enumerate().for_each(|(at, ridge)| mean[(at, at)] += updating * ridge);
        mean
    }

    /// Q_s′u for each term.
    fn images(&self, forms: &Matrix) -> Matrix {
        let n = self.weight_count();
        let mut images = Matrix::zeros(self.directions.rows(), n);
        for (state, arrivals) in self.arrivals.iter().enumerate().filter(|(_, arrivals)| !arrivals.rows.is_empty()) {
            let product =
                View::new(&arrivals.directions, arrivals.rows.len(), n).times(View::new(forms.row(state), n, n));
            for (at, &row) in arrivals.rows.iter().enumerate() {
                images.row_mut(row).copy_from_slice(product.row(at));
            }
        }
        images
    }

    /// For each term uvᵀ, the p such that the terms add Σ pvᵀ + vpᵀ to the decrease.
    fn partners(&self, forms: &Matrix, factors: Factors) -> Matrix {
        let images = self.images(forms);
        let mut partners = Matrix::zeros(images.rows(), images.columns());
        for (probability, rows) in self.departures.iter().flat_map(|state| &state.outcomes) {
            for row in rows.clone() {
                let partner = partners.row_mut(row);
                for ((entry, image), ridge) in partner.iter_mut().zip(images.row(row)).zip(&self.ridge) {
                    *entry = probability * (factors.linear - factors.quadratic * ridge) * image;
                }
                for other in rows.clone() {
                    let overlap = dot(self.directions.row(other), images.row(row));
                    add_scaled(partner, -0.5 * probability * factors.quadratic * overlap, self.readings.row(other));
                }
            }
        }
        partners
    }

    /// D(Q), L(Q) and −K(Q), each times its factor, and added up.
    pub fn decrease(&self, forms: &Matrix, factors: Factors) -> Matrix {
        let n = self.weight_count();
        let partners = self.partners(forms, factors);
        let mut decrease = Matrix::zeros(self.state_count(), n * n);
        let has_ridge = self.ridge.iter().any(|&ridge| ridge != 0.0);
        let mut of_terms = vec![0.0; n * n];
        for (index, state) in self.departures.iter().enumerate() {
            let own = forms.row(index);
            let result = decrease.row_mut(index);
            // Differences keep the digits that Q_s − E[Q_s′] would lose where the chain seldom moves.
            add_scaled(result, state.exit, own);
            for &(next, chance) in &state.moves {
                for ((entry, own), next) in result.iter_mut().zip(own).zip(forms.row(next)) {
                    *entry += chance * (own - next);
                }
            }
            let span = state.rows.start * n..state.rows.end * n;
            let [partners, readings] =
                [&partners, &self.readings].map(|rows| View::new(&rows.entries()[span.clone()], state.rows.len(), n));
            multiply_into(&mut of_terms, partners.t(), readings, false);
            if has_ridge && state.is_update {
                for (i, ridge_i) in self.ridge.iter().enumerate() {
                    for (j, ridge_j) in self.ridge.iter().enumerate() {
                        let at = i * n + j;
                        let of_ridge = factors.linear * (ridge_i + ridge_j) - factors.quadratic * (ridge_i * ridge_j);
                        result[at] = factors.constant * result[at] + of_ridge * (own[at] - result[at]);
                    }
                }
            } else {
                result.iter_mut().for_each(|entry| *entry *= factors.constant);
            }
            for (i, (row, of_row)) in result.chunks_exact_mut(n).zip(of_terms.chunks_exact(n)).enumerate() {
                for ((entry, of_row), other_row) in row.iter_mut().zip(of_row).zip(of_terms.chunks_exact(n)) {
                    *entry += of_row + other_row[i];
                }
            }
        }
        decrease
    }

    /// The same `form` in every state.
    pub fn everywhere(&self, form: &Matrix) -> Matrix {
        Matrix::new(self.state_count(), form.entries().len(), form.entries().repeat(self.state_count()))
    }

    /// The mean of `forms`, when the states have these shares.
    pub fn mean_form(&self, forms: &Matrix, shares: &[f64]) -> Matrix {
        let mut mean = Matrix::zeros(self.weight_count(), self.weight_count());
        shares.iter().enumerate().for_each(|(state, &share)| add_scaled(mean.entries_mut(), share, forms.row(state)));
        mean
    }

    /// Whether the form of every state is positive definite.
    pub fn is_definite(&self, forms: &Matrix) -> bool {
        let n = self.weight_count();
        (0..forms.rows()).all(|state| Matrix::new(n, n, forms.row(state).to_vec()).cholesky().is_some())
    }
}
