//! Stability from logged transitions, with no model: A = mean ρφ(φ − γφ′)ᵀ and C = mean ρφφᵀ.

mod advice;
mod drivers;
mod moments;
mod normalized;
mod reduced;
mod sampled;
mod sparse;
mod target;
mod uncertain;

use rand::RngExt;
use surestep_linalg::Matrix;
use surestep_model::{Fault, Faults, FeatureLog, Place, stream};
use surestep_numeric::Dense;

use drivers::Drivers;
use moments::{Blocks, Moments, RowSizes, WeightedRows};
use normalized::{Overlap, length};
use reduced::Reduced;
use sampled::two_digits;
pub use sparse::{DenseLimits, Obstacle, diagnose_sparse};
pub use target::Schedule;

use crate::spectrum::{growth_rates, spectral_radius, step_size_limit};
use crate::{Decision, Verdict};

/// With more features than this, the log is not resampled, and only the fixes that keep its answer are tried.
const MOST_IN_FULL: usize = 1_024;

/// A change that was checked on the same data.
#[derive(Clone, Debug)]
pub struct Remedy {
    /// What changes.
    pub kind: RemedyKind,
    /// The verdict with it.
    pub verdict: Verdict,
    /// The limit on the step size of its expected update, if it converges.
    pub step_size_limit: Option<f64>,
    /// A step size at which it is stable in mean square on rows drawn at random from the log.
    pub safe_step_size: Option<f64>,
}

/// The changes that are tried.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RemedyKind {
    /// w ← w + α(ρδφ − κw).
    Ridge {
        /// Any κ above this is stable.
        least: f64,
        /// The κ that was checked.
        ridge: f64,
        /// The root mean square change in the values, and their size at the LSTD solution.
        shift: Option<[f64; 2]>,
    },
    /// Each feature vector is divided by its length.
    Normalize {
        /// The root mean square change in the values, and their size at the LSTD solution.
        shift: Option<[f64; 2]>,
    },
    /// GTD2 with η = 1, which keeps the fixed point.
    Gradient,
    /// TD bootstraps from a copy of the weights that is renewed only once they have fitted it. It keeps the fixed point.
    TargetNetwork {
        /// Gradient steps that come close enough to the fit, if any were confirmed.
        schedule: Option<Schedule>,
    },
}

/// How the verdicts fare when blocks of rows get random weights (the Bayesian bootstrap).
#[derive(Clone, Copy, Debug)]
pub struct Resampling {
    /// The number of resamples.
    pub resamples: usize,
    /// The number of blocks.
    pub blocks: usize,
    /// The resamples on which TD diverges.
    pub td_diverges: usize,
    /// The resamples on which fitted evaluation diverges.
    pub fitted_diverges: usize,
}

/// Whether fitted evaluation, the limit of a slow target network, converges.
#[derive(Clone, Copy, Debug)]
pub struct FittedEvaluation {
    /// The verdict.
    pub verdict: Verdict,
    /// The spectral radius of C⁻¹(C − A), which one round multiplies the error by.
    /// The sparse analysis gives only a lower bound, and only above 1.
    pub spectral_radius: Option<f64>,
}

/// Everything found about a log.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// The number of transitions.
    pub transitions: u64,
    /// The number of features.
    pub features: usize,
    /// How many of them were kept: in a sparse log, those that occur.
    pub occurring: usize,
    /// How many are independent. The sparse analysis, which finds only some eigenvalues, does not tell.
    pub rank: Option<usize>,
    /// Why the sparse analysis left a verdict undecided.
    pub obstacle: Option<Obstacle>,
    /// The verdict on TD.
    pub stability: Decision,
    /// A step size at which TD is stable in mean square on rows drawn at random from the log.
    pub safe_step_size: Option<f64>,
    /// The verdict on fitted evaluation.
    pub fitted: FittedEvaluation,
    /// The weights in the span of the features with Aw = b, if A is invertible there.
    pub lstd: Option<Vec<f64>>,
    /// The rows that push hardest along the unstable directions, with their shares of all such pushing.
    pub driving_rows: Vec<(u64, f64)>,
    /// What was tried, if TD does not converge.
    pub remedies: Vec<Remedy>,
    /// The resampled verdicts, if any were asked for.
    pub resampling: Option<Resampling>,
}

/// A sparse log has one more column, for the features that never occur.
fn is_in_full(width: usize) -> bool {
    width <= MOST_IN_FULL + 1
}

fn empty_log(place: &Place) -> Fault {
    place.fault("the log is empty", "log at least one transition")
}

fn unusable_log(place: &Place) -> Fault {
    place.fault(
        "the features are all zero where the ratio is positive, or their products overflow",
        "check the features and the ratios",
    )
}

/// Diagnoses `log`, which is at `place`. By default there are fewer `resamples` when there are many features.
pub fn diagnose(
    log: &mut dyn FeatureLog,
    place: &Place,
    discount: f64,
    resamples: Option<usize>,
    seed: u64,
) -> Result<Diagnosis, Faults> {
    let mut blocks = Blocks::default();
    log.for_each_batch(&mut |batch| blocks.add(batch, discount))?;
    let total = blocks.blocks.iter().cloned().reduce(|sum, block| sum.plus(&block));
    let (total, row_sizes) = total.zip(blocks.row_sizes.take()).ok_or_else(|| empty_log(place))?;
    let unusable = || unusable_log(place);
    let reduced = Reduced::new(&total, &row_sizes).ok_or_else(unusable)?;
    let stability = reduced.td(0.0);
    let fitted = reduced.fitted().ok_or_else(unusable)?;
    let (width, rank) = reduced.basis.shape();
    let is_in_full = is_in_full(width);
    let solution = reduced.solution(0.0).filter(|_| reduced.has_fixed_point());
    let resamples =
        resamples.unwrap_or((20_000 / rank.max(100)).min(500_000 / rank.pow(2)).max(if rank > 512 { 0 } else { 8 }));
    let mut diagnosis = Diagnosis {
        transitions: total.count as u64,
        features: width,
        occurring: width,
        rank: Some(rank),
        obstacle: None,
        lstd: solution.as_ref().map(|weights| reduced.basis.times(weights).to_vec()),
        resampling: (resamples > 0 && is_in_full).then(|| resample(&blocks.blocks, &reduced, resamples, seed)),
        safe_step_size: stability.step_size_limit.and_then(|_| reduced.sampled_td(0.0)),
        driving_rows: Vec::new(),
        remedies: Vec::new(),
        stability,
        fitted,
    };
    if diagnosis.stability.verdict == Verdict::Converges {
        return Ok(diagnosis);
    }

    let target_network = (fitted.verdict == Verdict::Converges).then(|| {
        let schedule = fitted.spectral_radius.filter(|_| is_in_full).and_then(|radius| reduced.schedule(radius));
        Remedy::converging(RemedyKind::TargetNetwork { schedule })
    });
    if !is_in_full {
        let verdict = if solution.is_some() { Verdict::Converges } else { Verdict::Undecided };
        diagnosis.remedies.push(Remedy { verdict, ..Remedy::converging(RemedyKind::Gradient) });
        diagnosis.remedies.extend(target_network);
        return Ok(diagnosis);
    }
    let mut normalized = Moments::zeros(width);
    let mut normalized_sizes = RowSizes::zeros(width);
    let mut rows = WeightedRows::default();
    let mut drivers = Drivers::new(&reduced, &diagnosis.stability);
    let mut overlap = diagnosis.lstd.as_deref().map(Overlap::new);
    log.for_each_batch(&mut |batch| {
        rows.fill(batch, 0..batch.rows.len(), discount, length);
        overlap.iter_mut().for_each(|overlap| overlap.add(batch));
        normalized.add(&rows);
        normalized_sizes.add(&mut rows);
        drivers.iter_mut().for_each(|drivers| drivers.add(batch, discount));
    })?;
    diagnosis.driving_rows = drivers.map_or(Vec::new(), |it| it.pushes.shares());
    if let Some((least, ridge)) =
        diagnosis.stability.growth_rate.and_then(|least| Some((least, two_digits(2.0 * least)?)))
    {
        let shift = solution
            .as_ref()
            .zip(reduced.solution(ridge))
            .map(|(plain, ridged)| [reduced.value_size(&ridged.plus(-1.0, plain)), reduced.value_size(plain)]);
        diagnosis.remedies.push(td_remedy(RemedyKind::Ridge { least, ridge, shift }, &reduced, ridge));
    }
    if let Some(normalized) = Reduced::new(&normalized, &normalized_sizes) {
        let size = solution.as_ref().map(|plain| reduced.value_size(plain));
        let shift = overlap.zip(size).and_then(|(overlap, size)| Some([overlap.shift(&normalized, size)?, size]));
        diagnosis.remedies.push(td_remedy(RemedyKind::Normalize { shift }, &normalized, 0.0));
    }
    diagnosis.remedies.push(gradient(&reduced, solution.is_some()));
    diagnosis.remedies.extend(target_network);
    Ok(diagnosis)
}

fn td_remedy(kind: RemedyKind, reduced: &Reduced, ridge: f64) -> Remedy {
    let Decision { verdict, step_size_limit, .. } = reduced.td(ridge);
    Remedy { kind, verdict, step_size_limit, safe_step_size: step_size_limit.and_then(|_| reduced.sampled_td(ridge)) }
}

/// GTD2's matrix has a semidefinite symmetric part, and no eigenvalue on the axis if A is invertible.
fn gradient(reduced: &Reduced, has_fixed_point: bool) -> Remedy {
    let kind = RemedyKind::Gradient;
    if !has_fixed_point {
        return Remedy { kind, verdict: Verdict::Undecided, step_size_limit: None, safe_step_size: None };
    }
    let limit = reduced.gtd2().eigenvalues().map(|eigenvalues| {
        let clear = 1e-10 * spectral_radius(&eigenvalues);
        step_size_limit(&eigenvalues.into_iter().filter(|z| z.norm() > clear).collect::<Vec<_>>())
    });
    Remedy {
        kind,
        verdict: Verdict::Converges,
        step_size_limit: limit.filter(|&limit| limit > 0.0),
        safe_step_size: reduced.sampled_gtd2(),
    }
}

fn resample(blocks: &[Moments], whole: &Reduced, resamples: usize, seed: u64) -> Resampling {
    let mut resampling = Resampling { resamples, blocks: blocks.len(), td_diverges: 0, fitted_diverges: 0 };
    for index in 0..resamples {
        let random = &mut stream(seed, index as u64);
        // Exponential weights keep every block, so the span of the features stays the same.
        let mut drawn = Moments::zeros(whole.basis.rows());
        blocks.iter().for_each(|block| drawn.add_scaled(-(1.0 - random.random::<f64>()).ln(), block));
        let [a, c, _] = drawn.means();
        let a = a.congruent(&whole.basis);
        let c = c.congruent(&whole.basis);
        resampling.td_diverges += usize::from(td_diverges(&a));
        let whitened = crate::lyapunov::whitening(&c).map(|t| a.congruent(&t));
        resampling.fitted_diverges += usize::from(whitened.is_some_and(|a| fitted_diverges(&a)));
    }
    resampling
}

/// A + Aᵀ ≻ 0 rules that out at a small share of the cost of the eigenvalues.
fn td_diverges(a: &Matrix) -> bool {
    a.plus_transpose().cholesky().is_none() && a.eigenvalues().is_some_and(|all| !growth_rates(&all).is_empty())
}

/// Given A where C = I. Likewise, ‖I − A‖ < 1 rules it out.
fn fitted_diverges(a: &Matrix) -> bool {
    a.plus_transpose().plus(-1.0, &a.t_times(a)).cholesky().is_none()
        && a.eigenvalues().is_some_and(|all| all.iter().any(|z| (1.0 - z).norm() > 1.0))
}
