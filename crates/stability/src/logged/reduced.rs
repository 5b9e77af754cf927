//! A log's matrices on the span of its features, with the noise that they may carry.

use surestep_linalg::Matrix;
use surestep_numeric::Evidence;

use super::moments::Moments;
use crate::lyapunov::whitening;
use crate::spectrum::step_size_limit;
use crate::{Decision, Verdict, numerical};

/// With features scaled to unit size, a direction with less variance than this, about the square of the noise, is a dependence.
const DEPENDENT: f64 = 1e-13;
/// The relative error allowed for in a feature: a few roundings in single precision.
const NOISE: f64 = 3e-7;
/// In a faint direction the noise is itself part of the features that TD sees, so it moves A by at most this share.
const MOST_NOISE_SHARE: f64 = 1e-3;

pub struct Reduced {
    /// An orthonormal basis of the span, which holds every increment.
    pub basis: Matrix,
    pub a: Matrix,
    pub c: Matrix,
    pub b: Matrix,
    /// How far noise can move A: in each direction, the noise times the spread of the features there.
    noise: Matrix,
}

impl Reduced {
    /// `None` if all features are zero, or their products overflow.
    pub fn new(moments: &Moments) -> Option<Self> {
        let [a, c, b] = moments.means().map(|mean| Some(mean).filter(Matrix::is_finite));
        let (a, c, b) = (a?, c?, b?);
        let (width, sizes): (_, Vec<f64>) = (c.rows(), (0..c.rows()).map(|at| c[(at, at)].sqrt()).collect());
        let svd = Matrix::from_fn(width, width, |i, j| {
            if sizes[i] * sizes[j] > 0.0 { c[(i, j)] / sizes[i] / sizes[j] } else { 0.0 }
        })
        .svd()?;
        let rank = Some(svd.values.iter().filter(|&&variance| variance > DEPENDENT.max(4e-15 * svd.values[0])).count())
            .filter(|&rank| rank > 0)?;
        let spanning = Matrix::from_fn(width, rank, |i, j| sizes[i] * svd.right[(i, j)]);
        let basis = if rank == width { Matrix::identity(width) } else { spanning.svd()?.left };
        let root = basis.t_times(&Matrix::from_fn(width, rank, |i, j| {
            spanning[(i, j)] * (NOISE * svd.values[j].sqrt()).min(MOST_NOISE_SHARE * svd.values[j]).sqrt()
        }));
        Some(Self {
            a: a.congruent(&basis),
            c: c.congruent(&basis),
            b: basis.t_times(&b),
            noise: root.times_t(&root),
            basis,
        })
    }

    /// The verdict on TD with a ridge. It must not change when noise pushes A either way.
    pub fn td(&self, ridge: f64) -> Decision {
        let a = self.a.shifted(ridge);
        let (worst, eigenvalues) = (a.plus(-1.0, &self.noise), a.eigenvalues().unwrap_or_default());
        let decide = |a: &Matrix| numerical::decide(a, 1e-15 * a.norm(), None);
        let verdict = match eigenvalues.first() {
            _ if whitening(&worst.plus_transpose()).is_some() => Verdict::Converges,
            Some(z) if z.re < 0.0 => Some(decide(&a.plus(1.0, &self.noise)).verdict)
                .filter(|it| *it == Verdict::Diverges)
                .unwrap_or(Verdict::Undecided),
            _ => Some(decide(&worst).verdict).filter(|it| *it == Verdict::Converges).unwrap_or(Verdict::Undecided),
        };
        let mut decision = Decision::new(verdict, Evidence::Numerical);
        decision.growth_rate = eigenvalues.first().map(|z| -z.re).filter(|_| verdict == Verdict::Diverges);
        decision.cause = decision.growth_rate.map(|_| crate::Cause::Growth);
        decision.step_size_limit = (verdict == Verdict::Converges).then(|| step_size_limit(&eigenvalues));
        Decision { eigenvalues, ..decision }
    }

    /// `matrix` in coordinates in which C is the identity.
    fn whitened(&self, matrix: &Matrix) -> Option<Matrix> {
        Some(matrix.congruent(&whitening(&self.c)?))
    }

    /// The verdict on fitted evaluation, and the spectral radius of C⁻¹(C − A).
    pub fn fitted(&self) -> Option<(Verdict, f64)> {
        let radius = |push: f64| {
            Some(
                self.whitened(&self.a.plus(push, &self.noise))?
                    .eigenvalues()?
                    .iter()
                    .map(|z| (1.0 - z).norm())
                    .fold(0.0, f64::max),
            )
        };
        let (middle, reach) = (radius(0.0)?, self.whitened(&self.noise)?.norm());
        let radii =
            if (middle - 1.0).abs() > 100.0 * reach { [middle; 3] } else { [radius(-1.0)?, middle, radius(1.0)?] };
        let verdict =
            match (radii.iter().all(|&radius| radius < 1.0 - 1e-9), radii.iter().all(|&radius| radius > 1.0 + 1e-9)) {
                (true, _) => Verdict::Converges,
                (_, true) => Verdict::Diverges,
                _ => Verdict::Undecided,
            };
        Some((verdict, middle))
    }

    /// Whether A is invertible beyond the noise.
    pub fn has_fixed_point(&self) -> bool {
        let inverse = self.whitened(&self.a).and_then(|a| a.inverse()).zip(self.whitened(&self.noise));
        inverse.and_then(|(inverse, noise)| inverse.times(&noise).svd()).is_some_and(|svd| svd.values[0] < 1.0)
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
