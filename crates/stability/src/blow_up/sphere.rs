//! The least value of yᵀFy over the unit vectors whose leading part has |y_u|² = θ.
//!
//! It is the greatest θa + (1 − θ)b with F ≻ diag(a, b), where a stands at the leading places. A logarithmic barrier
//! finds that, and makes it a smooth function of F.

use surestep_linalg::{Matrix, dot};

use super::Work;

/// The most coordinates.
pub const MOST_SIZE: usize = 10;
const MOST_NEWTON_STEPS: usize = 80;
/// The factor by which the barrier is lowered at a time.
const LOWERING: f64 = 8.0;
/// Newton's method ends at this decrement.
const CONVERGED: f64 = 0.02;

type Square = [[f64; MOST_SIZE]; MOST_SIZE];

pub struct Least {
    /// A lower bound, which is off by a few times the barrier.
    pub value: f64,
    /// The value with the barrier's term.
    pub smooth: f64,
    /// The derivative of `smooth` with respect to F.
    pub derivative: Matrix,
    /// a − b, the multiplier of the constraint on θ.
    pub multiplier: f64,
}

/// The least value of `form` at θ = `share`, which is strictly between 0 and 1 unless all coordinates are leading.
pub fn least(form: &Matrix, leading: usize, share: f64, last_barrier: f64, work: &mut Work) -> Option<Least> {
    let size = form.rows();
    let has_rest = leading < size;
    let mut barrier = (2.0 * form.norm()).max(last_barrier);
    let mut a = -barrier * leading as f64 / share;
    let mut b = if has_rest { -barrier * (size - leading) as f64 / (1.0 - share) } else { 0.0 };
    for _ in 0..MOST_NEWTON_STEPS {
        work.spend(size.pow(3) + 100);
        let factor = cholesky(form, leading, a, b)?;
        let inverse = inverse(&factor, size);
        // The traces of the inverse's diagonal blocks, and the squared norms of its three blocks.
        let (mut traces, mut squares) = ([0.0; 2], [0.0; 3]);
        for (row, entries) in inverse.iter().enumerate().take(size) {
            let part = usize::from(row >= leading);
            traces[part] += entries[row];
            squares[part] += dot(&entries[..leading], &entries[..leading]);
            squares[2] += part as f64 * dot(&entries[leading..size], &entries[leading..size]);
        }
        let newton = |barrier: f64| {
            let slope = [share / barrier - traces[0], (1.0 - share) / barrier - traces[1]];
            let [of_u, mixed, of_s] = if has_rest { squares } else { [squares[0], 0.0, 1.0] };
            let determinant = of_u * of_s - mixed * mixed;
            let step =
                [of_s * slope[0] - mixed * slope[1], of_u * slope[1] - mixed * slope[0]].map(|x| x / determinant);
            (step, dot(&step, &slope).sqrt())
        };
        let (mut step, mut decrement) = newton(barrier);
        if barrier > last_barrier && decrement < 0.5 {
            barrier = (barrier / LOWERING).max(last_barrier);
            (step, decrement) = newton(barrier);
        } else if decrement < CONVERGED {
            let value = share * a + (1.0 - share) * b;
            let logarithm = (0..size).map(|at| factor[at][at].powi(2) / barrier).product::<f64>().ln();
            return Some(Least {
                value,
                smooth: value + barrier * (logarithm + decrement * decrement / 2.0),
                derivative: Matrix::from_fn(size, size, |row, column| barrier * inverse[row][column]),
                multiplier: if has_rest { a - b } else { 0.0 },
            });
        }
        a += step[0] / (1.0 + decrement);
        b += step[1] / (1.0 + decrement);
    }
    None
}

/// Whether `multiplier` shows that the least value is above `level`.
pub fn is_above(form: &Matrix, leading: usize, share: f64, multiplier: f64, level: f64) -> bool {
    cholesky(form, leading, level + multiplier * (1.0 - share), level - multiplier * share).is_some()
}

/// The lower factor of `form` − diag(a, b). At these sizes, plain loops are several times faster than a library's.
fn cholesky(form: &Matrix, leading: usize, a: f64, b: f64) -> Option<Square> {
    let mut factor = Square::default();
    for row in 0..form.rows() {
        for column in 0..row {
            let known = dot(&factor[row][..column], &factor[column][..column]);
            factor[row][column] = (form[(row, column)] - known) / factor[column][column];
        }
        let shift = if row < leading { a } else { b };
        let pivot = form[(row, row)] - shift - dot(&factor[row][..row], &factor[row][..row]);
        factor[row][row] = (pivot > 0.0).then(|| pivot.sqrt())?;
    }
    Some(factor)
}

/// (LLᵀ)⁻¹ for L = `factor`.
fn inverse(factor: &Square, size: usize) -> Square {
    // Each row is a column of L⁻¹.
    let mut columns = Square::default();
    for (first, column) in columns.iter_mut().enumerate().take(size) {
        for row in first..size {
            let known = dot(&factor[row][first..row], &column[first..row]);
            column[row] = (f64::from(row == first) - known) / factor[row][row];
        }
    }
    let mut inverse = Square::default();
    for row in 0..size {
        for column in 0..=row {
            inverse[row][column] = dot(&columns[row][row..size], &columns[column][row..size]);
            inverse[column][row] = inverse[row][column];
        }
    }
    inverse
}
