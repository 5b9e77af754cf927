//! Eigenvalues of a sparse log, each with a bound on its error.
//!
//! For Px = λQx with the left vector y, an error E moves λ by yᵀEx / yᵀQx, to first order. In a Jordan block of size k the
//! true distance is k times that, so rounding and the residual count as often as there are features.

use surestep_linalg::{Complex, Matrix, SparseLu, dot, length};

use super::super::reduced::NOISE;
use super::arnoldi::{ComplexVector, Operator, best_pair, random_vector};
use super::sufficient::Span;
use super::sums::{Sparse, Sums, solve};

/// The shifts that are tried, as shares of the largest eigenvalue.
const SCALES: [f64; 3] = [1e-2, 1e-4, 1e-6];
/// A mapped eigenvalue this close to the unit circle is a zero of A, from dependent features.
const ON_THE_CIRCLE: f64 = 1e-7;

/// An eigenvalue with its vectors, in the scaled features.
pub struct Eigenpair {
    pub value: Complex,
    /// The true eigenvalue is this close.
    pub error: f64,
    pub right: ComplexVector,
    pub left: ComplexVector,
    /// yᵀQx.
    pub overlap: Complex,
}

fn product([a, b]: &ComplexVector, [c, d]: &ComplexVector) -> Complex {
    Complex::new(dot(a, c) - dot(b, d), dot(a, d) + dot(b, c))
}

fn size_of([real, imaginary]: &ComplexVector) -> f64 {
    length(real).hypot(length(imaginary))
}

/// The pair of the `pencil` (P, Q) whose image under `operators`, for right and for left vectors, has the highest `score`.
fn find(
    sums: &Sums,
    pencil: [&Sparse; 2],
    [forward, backward]: [Operator<'_>; 2],
    score: &dyn Fn(Complex) -> f64,
) -> Option<Eigenpair> {
    let size = sums.sizes.len();
    let (mapped, right) = best_pair(forward, random_vector(size), score)?;
    let start = right[usize::from(length(&right[1]) > length(&right[0]))].clone();
    let (_, left) = best_pair(backward, start, &|other| (mapped.norm() + (other - mapped).norm()).recip())?;
    let [p, q] = pencil.map(|matrix| right.each_ref().map(|part| matrix.times(part)));
    let overlap = product(&left, &q);
    let value = product(&left, &p) / overlap;
    let residual = |at: usize| Complex::new(p[0][at], p[1][at]) - value * Complex::new(q[0][at], q[1][at]);
    let residual = length(&(0..size).map(|at| residual(at).norm()).collect::<Vec<_>>());
    // Fitted evaluation's Q is C, which has errors too.
    let reach = size_of(&right) * (1.0 + if std::ptr::eq(pencil[1], &sums.c) { value.norm() } else { 0.0 });
    let noise = if sums.is_whole { 0.0 } else { 4.0 * NOISE * sums.norm * reach };
    let error = (size.max(100) as f64 * (residual + sums.rounding * reach) + noise) * size_of(&left) / overlap.norm();
    error.is_finite().then_some(Eigenpair { value, error, right, left, overlap })
}

/// In the scaled features, TD's eigenvalues are those of the pencil (A, S⁻²).
fn metric(sums: &Sums) -> Sparse {
    Sparse::diagonal(sums.sizes.iter().map(|size| size.powi(-2)))
}

/// The eigenvalue of A that is largest in size, which a long step overshoots first if it is real.
pub fn largest(sums: &Sums) -> Option<Eigenpair> {
    let squares = Sparse::diagonal(sums.sizes.iter().map(|size| size * size));
    let transposed = sums.a.transposed();
    let forward = |vector: &[f64]| Some(squares.times(&sums.a.times(vector)));
    let backward = |vector: &[f64]| Some(squares.times(&transposed.times(vector)));
    find(sums, [&sums.a, &metric(sums)], [&forward, &backward], &|value| value.norm())
}

/// An eigenvalue of A that is left of the imaginary axis by more than its error. `radius` is the size of the largest.
///
/// Cayley's map (λ − s)/(λ + s) takes just those outside the unit circle, and furthest if their size is near s.
pub fn unstable(sums: &Sums, radius: f64) -> Option<Eigenpair> {
    let metric = metric(sums);
    SCALES.iter().find_map(|scale| {
        let shift = scale * radius;
        let factors = SparseLu::new(metric.size(), &mut sums.a.entries(1.0).chain(metric.entries(shift)))?;
        let weighted = |vector: &[f64]| Matrix::vector(metric.times(vector));
        let forward = |vector: &[f64]| Some(factors.solve(&weighted(vector))?.entries().to_vec());
        let backward = |vector: &[f64]| Some(factors.solve_transposed(&weighted(vector))?.entries().to_vec());
        let beyond_circle = |inverse: Complex| (1.0 - 2.0 * shift * inverse).norm() - 1.0 - ON_THE_CIRCLE;
        find(sums, [&sums.a, &metric], [&forward, &backward], &beyond_circle).filter(|pair| pair.value.re < -pair.error)
    })
}

/// An eigenvalue of C⁺B that is outside the unit circle by more than its error.
///
/// The `span` holds the next features, so every generalised inverse of C gives the same eigenvalues.
pub fn expanding(sums: &Sums, span: &Span) -> Option<Eigenpair> {
    let transposed = sums.b.transposed();
    // One refinement takes away the shift in the factor of C.
    let divided = |right: Vec<f64>| {
        let first = solve(&span.factor, right.clone())?;
        let rest = right.iter().zip(sums.c.times(&first)).map(|(wanted, got)| wanted - got).collect();
        Some(first.iter().zip(solve(&span.factor, rest)?).map(|(first, more)| first + more).collect())
    };
    let forward = |vector: &[f64]| divided(sums.b.times(vector));
    let backward = |vector: &[f64]| divided(transposed.times(vector));
    find(sums, [&sums.b, &sums.c], [&forward, &backward], &|value| value.norm() - 1.0)
        .filter(|pair| pair.value.norm() - 1.0 > pair.error)
}
