//! How much a step lowers the quadratic form, in expectation.
//!
//! Each node s of a part has a symmetric Q_s, and outside the part the form is 0. With M = I − αAₜ,
//!
//! ```text
//! Q_s − E[MᵀQ_s′M | s] = D + αL − α²K,   D = Q_s − E[Q_s′],   L = E[AₜᵀQ_s′ + Q_s′Aₜ],   K = E[AₜᵀQ_s′Aₜ].
//! ```

use std::collections::BTreeMap;
use std::ops::Range;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Zero};

use super::form::{Form, place, triangle};
use super::run::Outcome;
use super::span::Span;
use crate::matrix::stacked;
use crate::{Checked, Fraction, Matrix, require};

/// The forms of a part's nodes at one knot.
pub struct Forms<'a> {
    rows: &'a Matrix,
    size: usize,
}

impl<'a> Forms<'a> {
    pub fn new(rows: &'a Matrix, node_count: usize, size: usize) -> Checked<Self> {
        let fits = [(node_count, triangle(size)), (1, triangle(size))].contains(&rows.shape());
        require(fits, "the forms have the wrong shape")?;
        Ok(Self { rows, size })
    }

    fn numerators(&self, node: usize) -> &[BigInt] {
        if let [shared] = self.rows.rows.as_slice() { shared } else { &self.rows.rows[node] }
    }

    pub fn of(&self, node: usize) -> Form {
        Form { size: self.size, numerators: self.numerators(node).to_vec(), denominator: self.rows.denominator.clone() }
    }

    /// Q·`vector` for the Q of `node`, in numerators.
    pub fn image(&self, node: usize, vector: &[BigInt]) -> Vec<BigInt> {
        let form = self.numerators(node);
        let entry = |row| nonzero(vector).map(|(column, x)| &form[place(row, column)] * x).sum();
        (0..self.size).map(entry).collect()
    }
}

fn nonzero(vector: &[BigInt]) -> impl Iterator<Item = (usize, &BigInt)> {
    vector.iter().enumerate().filter(|(_, entry)| !entry.is_zero())
}

pub fn dot(one: &[BigInt], other: &[BigInt]) -> BigInt {
    nonzero(one).map(|(at, entry)| entry * &other[at]).sum()
}

/// Adds pvᵀ + vpᵀ to the numerators of `form`.
fn add_outer(form: &mut Form, p: &[BigInt], v: &[BigInt]) {
    for (column, of_v) in nonzero(v) {
        for (row, of_p) in nonzero(p) {
            form.numerators[place(row, column)] += of_p * of_v;
        }
        form.numerators[place(column, column)] += &p[column] * of_v;
    }
}

/// The outcomes of one node that stay in its part, in the part's coordinates and numbering.
pub struct Node {
    index: usize,
    /// The chance of each next node.
    moves: BTreeMap<usize, BigRational>,
    updates: Option<Updates>,
}

/// The outcomes that have terms.
struct Updates {
    /// The next node of each, and the rows of its terms.
    outcomes: Vec<(usize, Range<usize>)>,
    probabilities: Matrix,
    directions: Matrix,
    readings: Matrix,
}

impl Node {
    /// `staying` has each outcome with the index of its next node in the part.
    pub fn new(index: usize, staying: &[(&Outcome, usize)], span: &Span) -> Checked<Self> {
        let mut moves: BTreeMap<usize, BigRational> = BTreeMap::new();
        let mut outcomes = Vec::new();
        let mut probabilities = Vec::new();
        let mut terms = Vec::new();
        for &(outcome, next) in staying {
            *moves.entry(next).or_default() += &outcome.probability;
            if !outcome.terms.is_empty() {
                outcomes.push((next, terms.len()..terms.len() + outcome.terms.len()));
                probabilities.push(Fraction(outcome.probability.clone()));
                terms.extend(&outcome.terms);
            }
        }
        if terms.is_empty() {
            return Ok(Self { index, moves, updates: None });
        }
        let updates = Updates {
            outcomes,
            probabilities: Matrix::vector(&probabilities)?,
            directions: span.coordinates_of(&stacked(terms.iter().map(|term| &term.direction))?)?,
            readings: span.readings(&stacked(terms.iter().map(|term| &term.reading))?)?,
        };
        Ok(Self { index, moves, updates: Some(updates) })
    }

    pub fn decrease(&self, forms: &Forms) -> Decrease {
        let own = forms.of(self.index);
        let next: Vec<Form> = self.moves.keys().map(|&next| forms.of(next)).collect();
        let mut terms = vec![(BigRational::one(), &own)];
        terms.extend(self.moves.values().map(|chance| -chance).zip(&next));
        let [linear, quadratic] = match &self.updates {
            Some(updates) => updates.linear_and_quadratic(forms),
            None => [(); 2].map(|()| Form::zero(forms.size, BigInt::one())),
        };
        Decrease { constant: Form::combination(forms.size, &terms), linear, quadratic }
    }
}

impl Updates {
    /// L and K. With Aₜ = Σ uᵢvᵢᵀ, QAₜ is Σ (Quᵢ)vᵢᵀ and AₜᵀQAₜ is Σ (uⱼ·Quᵢ)vⱼvᵢᵀ.
    fn linear_and_quadratic(&self, forms: &Forms) -> [Form; 2] {
        let directions = &self.directions.rows;
        let readings = &self.readings.rows;
        let of_update = &self.directions.denominator * &self.readings.denominator;
        let of_linear = &self.probabilities.denominator * &forms.rows.denominator * &of_update;
        // `add_outer` counts the symmetric K twice.
        let mut quadratic = Form::zero(forms.size, 2 * &of_linear * &of_update);
        let mut linear = Form::zero(forms.size, of_linear);
        for ((next, terms), probability) in self.outcomes.iter().zip(&self.probabilities.rows) {
            for i in terms.clone() {
                let image: Vec<BigInt> =
                    forms.image(*next, &directions[i]).iter().map(|x| x * &probability[0]).collect();
                add_outer(&mut linear, &image, &readings[i]);
                let mut partner = vec![BigInt::zero(); forms.size];
                for j in terms.clone() {
                    let overlap = dot(&directions[j], &image);
                    for (at, entry) in nonzero(&readings[j]) {
                        partner[at] += entry * &overlap;
                    }
                }
                add_outer(&mut quadratic, &partner, &readings[i]);
            }
        }
        [linear, quadratic]
    }
}

/// D, L and K of one node, for the forms of one knot.
pub struct Decrease {
    constant: Form,
    linear: Form,
    quadratic: Form,
}

impl Decrease {
    /// The decrease at `step_size`.
    pub fn at(&self, step_size: &BigRational) -> Form {
        self.between(step_size, step_size)
    }

    /// D + ½(a + b)L − abK, which has the step size a in Mᵀ and b in M.
    pub fn between(&self, a: &BigRational, b: &BigRational) -> Form {
        let terms = [
            (BigRational::one(), &self.constant),
            ((a + b) / BigInt::from(2), &self.linear),
            (-(a * b), &self.quadratic),
        ];
        Form::combination(self.constant.size, &terms)
    }
}
