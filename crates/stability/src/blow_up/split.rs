//! Splits the coordinates into a part u that the expected update expands, and the rest s.

use surestep_linalg::{Matrix, SignIteration, dot};
use surestep_numeric::{Dense, ExactMatrix, Number, Rational};

use super::updates::Updates;

/// Real parts that are closer than this share of ‖A‖ are not told apart.
const LEAST_GAP: f64 = 1e-7;
/// An entry of an invariant subspace's basis is taken to be the simplest fraction this near.
const ROUNDING: f64 = 1e-11;
/// The binary places of a basis that has no simple fractions.
const PLACES: usize = 44;

/// Coordinates in which the expected update does not mix u and s.
pub struct Split {
    /// The length of u.
    pub leading: usize,
    /// The rows of u and then of s, in terms of the coordinates of the updates.
    pub rows: ExactMatrix,
    /// Whether s leaves the expected u alone exactly, and not only to rounding.
    pub is_exact: bool,
    /// The block-diagonal change to `rows` from which the search starts.
    pub balance: Matrix,
    /// A row x for each update, after that change.
    pub directions: Matrix,
    /// A row d for each update, likewise.
    pub readings: Matrix,
    pub frequencies: Vec<f64>,
    /// The least rate at which the expected u grows. No proof from this split reaches more.
    pub growth: f64,
}

/// One split at each gap between the growing eigenvalues, the shortest u first.
pub fn all(updates: &Updates) -> Vec<Split> {
    let mean = updates.mean();
    let doubles = mean.to_doubles();
    let parts: Vec<f64> = doubles.eigenvalues().unwrap_or_default().iter().map(|z| z.re).collect();
    let gap = LEAST_GAP * doubles.norm();
    let is_gap = |&leading: &usize| parts.get(leading).is_none_or(|next| next - parts[leading - 1] > gap);
    let growing = (1..=parts.len()).filter(|&leading| parts[leading - 1] < -gap);
    growing.filter(is_gap).filter_map(|leading| Split::new(updates, &mean, &parts, leading)).collect()
}

impl Split {
    /// `parts` has the real parts of the eigenvalues of A = `mean`, in rising order.
    fn new(updates: &Updates, mean: &ExactMatrix, parts: &[f64], leading: usize) -> Option<Self> {
        let size = parts.len();
        let (rows, is_exact) = match parts.get(leading) {
            None => (ExactMatrix::eye(size, size), true),
            Some(next) => invariant_rows(mean, parts[leading - 1].midpoint(*next), leading)?,
        };
        let doubles = rows.to_doubles();
        let gram = doubles.times(&updates.gram()).times_t(&doubles);
        let within_parts =
            |row: usize, column: usize| if (row < leading) == (column < leading) { gram[(row, column)] } else { 0.0 };
        let orthonormal = Matrix::from_fn(size, size, within_parts).cholesky()?.inverse()?;
        let in_coordinates = |balance: &Matrix| {
            let change = balance.times(&doubles);
            Some((
                updates.directions.to_doubles().times_t(&change),
                updates.readings.to_doubles().times(&change.inverse()?),
            ))
        };

        // Noise must carry s into u about as fast as s decays. That sets the scale of s against u.
        let frequencies: Vec<f64> = updates.frequencies.iter().map(Number::to_double).collect();
        let (xs, ds) = in_coordinates(&orthonormal)?;
        let square = |part: &[f64]| dot(part, part);
        let noise = |row: usize| frequencies[row] * square(&xs.row(row)[..leading]) * square(&ds.row(row)[leading..]);
        let noise: f64 = (0..xs.rows()).map(noise).sum();
        let growth = -parts[leading - 1];
        let decay: f64 = parts[leading..].iter().map(|part| 2.0 * (part + growth)).sum();
        let of_u = xs.first_columns(leading).max_abs().recip();
        let of_s = of_u * (noise / decay).sqrt();
        let scaled = |row: usize, column: usize| match (row < leading, column < leading) {
            (true, true) => of_u * orthonormal[(row, column)],
            (false, false) => of_s * orthonormal[(row, column)],
            _ => 0.0,
        };
        let balance = Matrix::from_fn(size, size, scaled);
        let (directions, readings) = in_coordinates(&balance)?;
        Some(Self { leading, rows, is_exact, balance, directions, readings, frequencies, growth })
    }

    pub fn size(&self) -> usize {
        self.balance.rows()
    }
}

/// Rows that span the left invariant subspace of the `leading` eigenvalues left of `line`, and then that of the others.
/// Also whether the first of them are exactly invariant.
fn invariant_rows(mean: &ExactMatrix, line: f64, leading: usize) -> Option<(ExactMatrix, bool)> {
    let size = mean.shape().0;
    let iteration = SignIteration::new(&mean.to_doubles().shifted(-line))?;
    let of_u = ExactMatrix::from_doubles(&echelon_rows(iteration.sign().shifted(-1.0), leading))?;
    let of_s = ExactMatrix::from_doubles(&echelon_rows(iteration.sign().shifted(1.0), size - leading))?;
    let radius = Rational::try_from(ROUNDING).ok()?;
    let simplest =
        |row, column| Rational::simplest_in(of_u.get(row, column) - &radius, of_u.get(row, column) + &radius);
    let simple = ExactMatrix::from_fn(leading, size, simplest);
    let is_exact = simple.times(mean).times(&simple.null_space().ok()?).is_zero();
    let of_u = if is_exact { simple } else { of_u.truncated(PLACES) };
    Some((of_u.above(&of_s.truncated(PLACES)), is_exact))
}

/// The reduced echelon form of a matrix of this `rank`, with full pivoting. It is rational if the row space is.
fn echelon_rows(mut matrix: Matrix, rank: usize) -> Matrix {
    let size = matrix.rows();
    for done in 0..rank {
        let places = (done..size).flat_map(|row| (0..size).map(move |column| (row, column)));
        let largest = places.max_by(|&one, &other| matrix[one].abs().total_cmp(&matrix[other].abs()));
        let (row, column) = largest.unwrap_or_default();
        let pivot_row: Vec<f64> = matrix.row(row).iter().map(|entry| entry / matrix[(row, column)]).collect();
        let displaced = matrix.row(done).to_vec();
        matrix.row_mut(row).copy_from_slice(&displaced);
        for other in 0..size {
            let factor = matrix[(other, column)];
            surestep_linalg::add_scaled(matrix.row_mut(other), -factor, &pivot_row);
        }
        matrix.row_mut(done).copy_from_slice(&pivot_row);
    }
    Matrix::from_fn(rank, size, |row, column| matrix[(row, column)])
}
