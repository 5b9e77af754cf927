//! One eigenvector of a large operator, by Arnoldi's iteration with explicit restarts.

use rand::RngExt;
use surestep_linalg::{Complex, Matrix, add_scaled, dot, length};
use surestep_model::stream;

const STEPS: usize = 80;
const MOST_RESTARTS: usize = 4;
/// The residual of a Ritz pair, relative to its value, at which restarts stop.
const CONVERGED: f64 = 1e-14;

/// A real linear map, which fails if its result is not finite.
pub type Operator<'a> = &'a dyn Fn(&[f64]) -> Option<Vec<f64>>;

/// The real and the imaginary part of a vector.
pub type ComplexVector = [Vec<f64>; 2];

pub fn random_vector(size: usize) -> Vec<f64> {
    let random = &mut stream(0, 0);
    (0..size).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// An orthonormal basis of the Krylov space, the operator in it, and the length of what leaves it.
fn krylov(operator: Operator<'_>, start: Vec<f64>) -> Option<(Vec<Vec<f64>>, Matrix, f64)> {
    let mut basis: Vec<Vec<f64>> = Vec::new();
    let mut hessenberg = Matrix::zeros(STEPS + 1, STEPS);
    let mut rest = length(&start);
    let mut next = start;
    for step in 0..STEPS.min(next.len()) {
        basis.push(next.iter().map(|entry| entry / rest).collect());
        next = operator(&basis[step])?;
        let whole = length(&next);
        // Gram–Schmidt twice keeps the basis orthogonal.
        for (at, earlier) in basis.iter().enumerate().chain(basis.iter().enumerate()) {
            let along = dot(earlier, &next);
            hessenberg[(at, step)] += along;
            add_scaled(&mut next, -along, earlier);
        }
        rest = length(&next);
        hessenberg[(step + 1, step)] = rest;
        if rest <= CONVERGED * whole {
            break;
        }
    }
    let square = Matrix::from_fn(basis.len(), basis.len(), |i, j| hessenberg[(i, j)]);
    Some((basis, square, rest))
}

/// The unit eigenvector of a small `matrix` for `value`, its real part above its imaginary part, by inverse iteration.
fn small_eigenvector(matrix: &Matrix, value: Complex) -> Option<Matrix> {
    let size = matrix.rows();
    let shifted = matrix.shifted(-value.re - 4.0 * f64::EPSILON * value.norm());
    let real_form = Matrix::from_fn(2 * size, 2 * size, |i, j| match (i / size, j / size) {
        (down, right) if down == right => shifted[(i % size, j % size)],
        _ if i % size != j % size => 0.0,
        (0, _) => value.im,
        _ => -value.im,
    });
    (0..2).try_fold(Matrix::vector(random_vector(2 * size)), |vector, _| {
        real_form.solve(&vector).map(|next| next.scaled(next.norm().recip()))
    })
}

/// The Ritz value with the highest `score` and its vector, unless no score is positive. Nothing here confirms it.
pub fn best_pair(
    operator: Operator<'_>,
    mut start: Vec<f64>,
    score: &dyn Fn(Complex) -> f64,
) -> Option<(Complex, ComplexVector)> {
    let mut best = None;
    for _ in 0..MOST_RESTARTS {
        let (basis, hessenberg, rest) = krylov(operator, start)?;
        let upper = hessenberg.eigenvalues()?.into_iter().filter(|value| value.im >= 0.0 && score(*value) > 0.0);
        let value = upper.max_by(|one, other| score(*one).total_cmp(&score(*other)))?;
        let small = small_eigenvector(&hessenberg, value)?;
        let (real, imaginary) = small.entries().split_at(basis.len());
        let vector = [real, imaginary].map(|part| {
            let mut sum = vec![0.0; basis[0].len()];
            part.iter().zip(&basis).for_each(|(factor, direction)| add_scaled(&mut sum, *factor, direction));
            sum
        });
        start = vector[usize::from(length(&vector[1]) > length(&vector[0]))].clone();
        best = Some((value, vector));
        if rest * real.last()?.hypot(*imaginary.last()?) <= CONVERGED * value.norm() {
            break;
        }
    }
    best
}
