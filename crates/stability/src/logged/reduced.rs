//! A log's matrices on the span of its features, with the errors that they may carry.

use surestep_linalg::{Matrix, Svd};
use surestep_numeric::{Dense, Evidence};

use super::FittedEvaluation;
use super::moments::{Moments, RowSizes};
use super::sampled::{safe_step_size, two_digits};
use super::target::{Schedule, schedule};
use super::uncertain::{self, ErrorBound, is_positive_definite};
use crate::lyapunov::whitening;
use crate::spectrum::{spectral_radius, step_size_limit};
use crate::{Cause, Decision, Verdict};

/// With features scaled to unit size, a direction with less variance than this, about the square of the noise, is a dependence.
pub const DEPENDENT: f64 = 1e-13;
/// So is one with less than this share of the greatest variance, which doubles cannot resolve.
const UNRESOLVED: f64 = 4e-15;
/// Up to this many times those variances, rounding could have put a direction on either side.
const DOUBTFUL: f64 = 2.0;
/// The relative error allowed for in a feature: a few roundings in single precision.
pub const NOISE: f64 = 3e-7;
/// In a faint direction the noise is itself part of the features that TD sees, so it moves A by at most this share.
pub const MOST_NOISE_SHARE: f64 = 1e-3;
const UNIT_ROUNDOFF: f64 = f64::EPSILON / 2.0;

pub struct Reduced {
    /// An orthonormal basis of the span, which holds every increment.
    pub basis: Matrix,
    pub a: Matrix,
    c: Matrix,
    b: Matrix,
    /// G = mean AₜᵀAₜ.
    update_square: Matrix,
    /// The greatest ρ(2|φ|² + |d|²) of any row.
    largest_row: f64,
    /// How far noise in the features and rounding in the sums can move A.
    a_error: ErrorBound,
    /// Rounding moves C by between minus and plus this.
    c_error: Matrix,
    /// The same log without its doubtful directions, if it has any. A verdict must hold for both.
    without_doubtful: Option<Box<Self>>,
}

/// `rounding` · Bᵀ diag(`squares`) B, and one more rounding on the diagonal for the change to the `basis` B.
fn diagonal_in(basis: &Matrix, squares: &[f64], rounding: f64) -> Matrix {
    let root = Matrix::from_fn(basis.rows(), basis.columns(), |i, j| squares[i].sqrt() * basis[(i, j)]);
    let product = root.t_times(&root);
    Matrix::from_fn(product.rows(), product.rows(), |i, j| {
        product[(i, j)] * if i == j { rounding + UNIT_ROUNDOFF } else { rounding }
    })
}

/// The errors that rounding leaves in A and in C, whose diagonal is `squares`.
///
/// Errors of n additions come to about √n roundings of the terms (Higham and Mary, 2019), which for an entry of A is at
/// most the size of φ times that of d. On a span of k directions, such errors have about √k times their size as their norm.
fn rounding_errors(basis: &Matrix, squares: &[f64], rows: &RowSizes) -> (ErrorBound, Matrix) {
    let width = squares.len();
    let additions = (rows.additions() + width) as f64;
    let rounding = UNIT_ROUNDOFF * (additions * basis.columns() as f64).sqrt();
    // The subtraction in d = φ − γφ′ adds three roundings of φ itself, however small d is.
    let differences: Vec<f64> =
        (0..width).map(|at| rows.difference_square(at) + 9.0 * squares[at] / additions).collect();
    // Moving a factor from L to R changes no error, and a balance between them gives the tightest checks.
    let ratios: Vec<f64> = (0..width).filter(|&at| squares[at] > 0.0).map(|at| differences[at] / squares[at]).collect();
    let balance = (ratios.iter().sum::<f64>() / ratios.len() as f64).sqrt();
    let in_c = diagonal_in(basis, squares, rounding);
    let right = diagonal_in(basis, &differences, rounding).scaled(balance.recip());
    (ErrorBound { left: in_c.scaled(balance), right }, in_c)
}

impl Reduced {
    /// `None` if all features are zero, or their products overflow.
    pub fn new(moments: &Moments, rows: &RowSizes) -> Option<Self> {
        let means = Some(moments.means()).filter(|means| means.iter().all(Matrix::is_finite))?;
        let c = &means[1];
        let sizes: Vec<f64> = (0..c.rows()).map(|at| c[(at, at)].sqrt()).collect();
        let correlation = |i, j| if sizes[i] * sizes[j] > 0.0 { c[(i, j)] / sizes[i] / sizes[j] } else { 0.0 };
        let svd = Matrix::from_fn(c.rows(), c.rows(), correlation).svd()?;
        let cut = DEPENDENT.max(UNRESOLVED * svd.values[0]);
        let [rank, sure_rank] = [cut, DOUBTFUL * cut].map(|cut| svd.values.iter().filter(|&&it| it > cut).count());
        if sure_rank == 0 {
            return None;
        }
        let mut reduced = Self::with_rank(&means, rows, &svd, rank)?;
        if sure_rank < rank {
            reduced.without_doubtful = Some(Box::new(Self::with_rank(&means, rows, &svd, sure_rank)?));
        }
        Some(reduced)
    }

    /// On the first `rank` directions of the features' `correlations`.
    fn with_rank([a, c, b]: &[Matrix; 3], rows: &RowSizes, correlations: &Svd, rank: usize) -> Option<Self> {
        let width = c.rows();
        let squares: Vec<f64> = (0..width).map(|at| c[(at, at)]).collect();
        let spanning = Matrix::from_fn(width, rank, |i, j| squares[i].sqrt() * correlations.right[(i, j)]);
        let basis = if rank == width { Matrix::identity(width) } else { spanning.svd()?.left };
        // In each direction, noise moves A by its own size times the spread of the features there.
        let noise_root = basis.t_times(&Matrix::from_fn(width, rank, |i, j| {
            let variance = correlations.values[j];
            spanning[(i, j)] * (NOISE * variance.sqrt()).min(MOST_NOISE_SHARE * variance).sqrt()
        }));
        let (a_rounding, c_error) = rounding_errors(&basis, &squares, rows);
        Some(Self {
            a: a.congruent(&basis),
            c: c.congruent(&basis),
            b: basis.t_times(b),
            update_square: rows.update_square().congruent(&basis),
            largest_row: rows.largest,
            a_error: a_rounding.plus(&noise_root.times_t(&noise_root)),
            c_error,
            without_doubtful: None,
            basis,
        })
    }

    /// `verdict`, unless `judge` gives another without the doubtful directions.
    fn agreed(&self, verdict: Verdict, judge: impl Fn(&Self) -> Verdict) -> Verdict {
        if self.without_doubtful.as_deref().is_none_or(|other| judge(other) == verdict) {
            verdict
        } else {
            Verdict::Undecided
        }
    }

    /// The step size at which a `ridge` overshoots on the weights outside the span, where nothing else acts.
    fn limit_outside_span(&self, ridge: f64) -> f64 {
        if self.basis.columns() < self.basis.rows() { 2.0 / ridge } else { f64::INFINITY }
    }

    /// The verdict on TD with a ridge.
    pub fn td(&self, ridge: f64) -> Decision {
        let a = self.a.shifted(ridge);
        let Some(eigenvalues) = a.eigenvalues() else { return Decision::new(Verdict::Undecided, Evidence::Numerical) };
        let verdict = uncertain::of_small_steps(&a, &self.a_error, eigenvalues.iter().map(|z| z.re));
        let verdict = self.agreed(verdict, |other| other.td(ridge).verdict);
        let mut decision = Decision::new(verdict, Evidence::Numerical);
        decision.growth_rate = eigenvalues.first().map(|z| -z.re).filter(|_| verdict == Verdict::Diverges);
        decision.cause = decision.growth_rate.map(|_| Cause::Growth);
        decision.step_size_limit =
            (verdict == Verdict::Converges).then(|| step_size_limit(&eigenvalues).min(self.limit_outside_span(ridge)));
        Decision { eigenvalues, ..decision }
    }

    /// A step size for TD with a ridge κ on sampled rows, each of which has the matrix Aₜ + κI.
    pub fn sampled_td(&self, ridge: f64) -> Option<f64> {
        let square = self.update_square.plus(ridge, &self.a.plus_transpose()).shifted(ridge * ridge);
        let step_size = safe_step_size(&self.a.shifted(ridge), &square)?;
        two_digits(step_size.min(self.limit_outside_span(ridge) / 2.0))
    }

    /// The matrix of GTD2's expected update, for w followed by h.
    pub fn gtd2(&self) -> Matrix {
        self.a.scaled(0.0).beside(&self.a.transposed().scaled(-1.0)).above(&self.a.beside(&self.c))
    }

    /// A step size for GTD2 on sampled rows.
    ///
    /// A row's increment has the square ρ²|d|²(φ·h)² + ρ²|φ|²(d·w + φ·h)², whose mean is at most 2wᵀGw + largest · hᵀCh.
    pub fn sampled_gtd2(&self) -> Option<f64> {
        let zero = self.a.scaled(0.0);
        let square = self.update_square.scaled(2.0).beside(&zero).above(&zero.beside(&self.c.scaled(self.largest_row)));
        safe_step_size(&self.gtd2(), &square)
    }

    /// Whether a round of fitted evaluation shrinks every error in the norm of C, as it does on-policy.
    ///
    /// That is so when xᵀCx + yᵀCy > 2xᵀ(C − A)y for all x and y, and the least C is the worst case.
    fn is_fitted_a_contraction(&self) -> bool {
        let c = self.c.plus(-1.0, &self.c_error);
        let corner = self.a.plus(-1.0, &c);
        let top = c.plus(-1.0, &self.a_error.left).beside(&corner);
        is_positive_definite(&top.above(&corner.transposed().beside(&c.plus(-1.0, &self.a_error.right))))
    }

    /// The verdict on fitted evaluation, and the spectral radius of C⁻¹(C − A).
    pub fn fitted(&self) -> Option<FittedEvaluation> {
        let whitening = whitening(&self.c)?;
        let round = self.a.congruent(&whitening).scaled(-1.0).shifted(1.0);
        let eigenvalues = round.eigenvalues()?;
        // An eigenvalue μ makes A − (1 − μ)C singular, so the error in C counts up to 1 + |μ| times.
        let error = |modulus: f64| self.a_error.plus(&self.c_error.scaled(1.0 + modulus)).congruent(&whitening);
        let verdict = if self.is_fitted_a_contraction() {
            Verdict::Converges
        } else {
            uncertain::of_iteration(&round, error, eigenvalues.iter().map(|z| z.norm()))
        };
        let verdict = self.agreed(verdict, |other| other.fitted().map_or(Verdict::Undecided, |it| it.verdict));
        Some(FittedEvaluation { verdict, spectral_radius: Some(spectral_radius(&eigenvalues)) })
    }

    /// How slow a target network must be, given the `radius` of fitted evaluation.
    pub fn schedule(&self, radius: f64) -> Option<Schedule> {
        schedule(&self.a, &self.c, radius)
    }

    /// Whether A is invertible, whatever its error.
    pub fn has_fixed_point(&self) -> bool {
        let gain = whitening(&self.c)
            .and_then(|whitening| self.a_error.congruent(&whitening).gain(&self.a.congruent(&whitening).inverse()?));
        gain.is_some_and(|gain| gain < 1.0)
    }

    /// The fixed point with a ridge, in the basis.
    pub fn solution(&self, ridge: f64) -> Option<Matrix> {
        self.a.shifted(ridge).solve(&self.b)
    }

    /// The root mean square of the values that `weights` give.
    pub fn value_size(&self, weights: &Matrix) -> f64 {
        self.c.congruent(weights)[(0, 0)].max(0.0).sqrt()
    }
}
