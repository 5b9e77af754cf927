//! Witnesses that are quadratic forms: found in doubles, then rounded to integers.

use surestep_linalg::Matrix;
use surestep_model::certificate::{fraction, matrix};
use surestep_numeric::{Dense, Evidence, ExactMatrix, Number, round_down};
use surestep_verify::format::{Split, Starts, Witness};

use super::{Search, Start};
use crate::lyapunov::{contraction, contraction_norm, expansion, growth_form, separating_rates, whitening};
use crate::spectrum::{growth_rates, spectral_radius, step_size_limit};
use crate::{Decision, Verdict};

/// The limit on the Krylov matrix of one start, in bits.
const MOST_KRYLOV_BITS: usize = 1 << 31;

/// The lengths to round to. Short numbers make a small proof readable, and 47 bits are one digit for the checker.
fn roundings(size: usize) -> &'static [u32] {
    if size <= 16 { &[14, 47, 70] } else { &[47, 70] }
}

/// The witness T that `s` is positive definite, and the precision at which an entry error of `error` · 2⁻ᵖ is harmless.
fn definiteness(s: &Matrix, error: f64, bits: u32) -> Option<(surestep_verify::Matrix, u32)> {
    let t = whitening(s)?;
    let least_pivot = (0..t.rows()).map(|at| t[(at, at)].abs()).fold(f64::INFINITY, f64::min);
    let spread = (t.max_abs() / least_pivot).log2().ceil().min(900.0) as u32;
    // The squared norm of T bounds 1/λ_min(S).
    let precision = (error.log2() + (t.rows() as f64).log2() + 2.0 * t.norm().log2() + 8.0).ceil() as u32;
    Some((matrix(&ExactMatrix::rounded_multiple(&t, bits.min(36) + spread)?), precision))
}

impl Search<'_, '_> {
    pub(super) fn prove_growth(&mut self, start: &Start) -> bool {
        let size = self.a.rows();
        let increment = start.increment.to_doubles();
        separating_rates(&growth_rates(&self.eigenvalues)).iter().any(|rate| {
            let b = self.a.shifted(rate.to_double());
            let Some(form) = growth_form(&b, &increment) else { return false };
            let witness = |&bits: &u32| {
                let form = ExactMatrix::rounded_multiple(&form, bits)?;
                let q = form.to_doubles();
                let (preconditioner, precision) =
                    definiteness(&expansion(&b, &q), 2.0 * size as f64 * q.max_abs(), bits)?;
                Some(Witness::Growth { rate: fraction(rate), form: matrix(&form), precision, preconditioner })
            };
            roundings(size).iter().filter_map(witness).any(|witness| self.prove(start.name.clone(), None, witness))
        })
    }

    pub(super) fn prove_contraction_everywhere(&mut self) -> Option<Decision> {
        let normals = self.left_null_space().filter(|normals| normals.t_times(&self.update.b).is_zero())?.clone();
        let mut decision = self.prove_contraction_off(&normals)?;
        if self.update.a.is_zero() {
            decision.step_size_limit = Some(f64::INFINITY);
        }
        Some(decision)
    }

    /// Proves convergence from every start, given that no increment enters the directions N = `normals`.
    pub(super) fn prove_contraction_off(&mut self, normals: &ExactMatrix) -> Option<Decision> {
        let count = normals.shape().1;
        self.prove_contraction(Starts::EveryStart, normals, &ExactMatrix::eye(count, count).scaled(&Number::ZERO))
    }

    /// Splits off everything outside the span of u, Au, A²u, …
    pub(super) fn prove_contraction_from(&mut self, start: &Start) -> Option<Decision> {
        let a = self.update.a.clone().reduced();
        let mut power = start.increment.clone();
        if self.update.size().pow(3).saturating_mul(a.bits()) > MOST_KRYLOV_BITS {
            return None;
        }
        let mut powers = Vec::new();
        for _ in 0..self.update.size() {
            let next = a.times(&power);
            powers.push(std::mem::replace(&mut power, next));
        }
        let krylov = ExactMatrix::from_fn(powers.len(), powers.len(), |row, column| {
            powers[row].numerators(column)[0].clone().into()
        });
        let normals = krylov.null_space().ok()?;
        let coupling = normals.any_solution(&a.t_times(&normals)).ok()?.transposed();
        self.prove_contraction(start.name.clone(), &normals, &coupling)
    }

    /// Proves convergence of the increments with Nᵀu = 0, given NᵀA = MNᵀ.
    fn prove_contraction(&mut self, from: Starts, normals: &ExactMatrix, coupling: &ExactMatrix) -> Option<Decision> {
        let (a, split, eigenvalues) = if normals.shape().1 == 0 {
            (self.a.clone(), None, self.eigenvalues.clone())
        } else {
            // With NᵀW = cI − M, A + WNᵀ has the eigenvalue c off the increments, too small to set the limit.
            let c = Some(spectral_radius(&self.eigenvalues) / 2.0).filter(|&c| c > 0.0).unwrap_or(1.0);
            let n = normals.to_doubles();
            let shift = n.transposed().least_norm_solve(&coupling.to_doubles().scaled(-1.0).shifted(c), 0.0)?;
            let unit = (shift.max_abs().log2().floor() - 46.0).exp2();
            let shift = Matrix::from_fn(n.rows(), n.columns(), |i, j| (shift[(i, j)] / unit).round() * unit);
            let a = self.a.plus(1.0, &shift.times_t(&n));
            let split = Split {
                normals: matrix(normals),
                coupling: matrix(coupling),
                shift: matrix(&ExactMatrix::from_doubles(&shift)?),
            };
            let eigenvalues = a.eigenvalues()?;
            (a, Some(split), eigenvalues)
        };
        let size = a.rows();
        let limit = step_size_limit(&eigenvalues);
        let solved = [0.99, 0.5, 0.01].into_iter().filter_map(|share| {
            let step_size = round_down(share * limit, 2)?;
            Some((contraction_norm(&a, step_size.to_double())?, step_size))
        });
        for (norm, step_size) in solved {
            let alpha = step_size.to_double();
            let witness = |&bits: &u32| {
                let norm = ExactMatrix::rounded_multiple(&norm, bits)?;
                let r = norm.to_doubles();
                let error = 3.0 * (size as f64 * r.norm()).powi(2) * (1.0 + alpha * a.max_abs()) / alpha;
                let (preconditioner, precision) = definiteness(&contraction(&a, &r, alpha), error, bits)?;
                Some(Witness::Contraction { split: split.clone(), norm: matrix(&norm), precision, preconditioner })
            };
            if roundings(size)
                .iter()
                .filter_map(witness)
                .any(|witness| self.prove(from.clone(), Some(&step_size), witness))
            {
                let step_size_limit = Some(limit.max(alpha));
                let proved_step_size = Some(step_size);
                return Some(Decision {
                    step_size_limit,
                    proved_step_size,
                    deflated: Some(a.clone()),
                    ..Decision::new(Verdict::Converges, Evidence::Proved)
                });
            }
        }
        None
    }
}
