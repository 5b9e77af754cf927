//! Logs of sparse features. Few enough of them get the dense analysis, and more get one that never forms a dense matrix.

mod arnoldi;
mod eigenpairs;
mod occurring;
mod sufficient;
mod sums;

use surestep_linalg::Complex;
use surestep_model::{FaultKind, Faults, Place, SparseLog};
use surestep_numeric::Evidence;

use arnoldi::ComplexVector;
use eigenpairs::Eigenpair;
use occurring::Occurring;
use sufficient::Span;
use sums::{MOST_PAIRS, Summing, Sums};

use super::drivers::Pushes;
use super::{Diagnosis, FittedEvaluation, MOST_IN_FULL, Remedy, RemedyKind, empty_log, unusable_log};
use crate::{Cause, Decision, Verdict};

/// Why the sparse analysis left a verdict undecided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// No sufficient condition holds, and no unstable eigenvalue was confirmed.
    NoCondition,
    /// Some next features are no combination of the logged ones.
    OutsideSpan,
    /// Some features are nearly dependent, but not exactly.
    FaintDirection,
    /// The factors would not be sparse.
    TooDense,
}

/// Up to how many occurring features the dense analysis is used.
#[derive(Clone, Copy, Debug)]
pub struct DenseLimits {
    /// Without trying the sparse one.
    pub always: usize,
    /// When the sparse one leaves a verdict undecided.
    pub if_undecided: usize,
}

impl Default for DenseLimits {
    fn default() -> Self {
        Self { always: MOST_IN_FULL, if_undecided: 2_048 }
    }
}

/// As [`diagnose`](super::diagnose), for sparse features.
pub fn diagnose_sparse(
    log: &mut dyn SparseLog,
    place: &Place,
    discount: f64,
    resamples: Option<usize>,
    seed: u64,
    limits: DenseLimits,
) -> Result<Diagnosis, Faults> {
    let features = log.width();
    let mut log = Occurring::new(log)?;
    if log.count == 0 {
        return Err(if log.transitions == 0 { empty_log(place) } else { unusable_log(place) }.into());
    }
    let sparse = (log.count > limits.always).then(|| without_dense_matrices(&mut log, place, discount)).transpose()?;
    let found = match sparse {
        Some(sparse) if sparse.obstacle.is_none() || log.count > limits.if_undecided => sparse,
        sparse => {
            let dense = super::diagnose(&mut log, place, discount, resamples, seed)?;
            sparse.filter(|sparse| decided(sparse) > decided(&dense)).unwrap_or(dense)
        }
    };
    Ok(Diagnosis { features, occurring: log.count, lstd: found.lstd.as_ref().map(|it| log.spread(it)), ..found })
}

fn decided(diagnosis: &Diagnosis) -> usize {
    [diagnosis.stability.verdict, diagnosis.fitted.verdict].iter().filter(|it| **it != Verdict::Undecided).count()
}

fn verdict(converges: bool, diverges: bool) -> Verdict {
    match (converges, diverges) {
        (true, _) => Verdict::Converges,
        (_, true) => Verdict::Diverges,
        _ => Verdict::Undecided,
    }
}

fn without_dense_matrices(log: &mut Occurring<'_>, place: &Place, discount: f64) -> Result<Diagnosis, Faults> {
    let mut summing = Summing::new(log.count, discount);
    log.for_each(&mut |row, _| summing.add(row))?;
    let too_many = |_| {
        let cause = format!("more than {MOST_PAIRS} pairs of features occur together");
        place.fault(cause, "use fewer features, or fewer that are active at once").of_kind(FaultKind::TooLarge)
    };
    let sums = summing.finish(log.transitions).map_err(too_many)?.ok_or_else(|| unusable_log(place))?;

    let span = Span::new(&sums);
    let span = span.as_ref().map_err(|obstacle| *obstacle);
    let positive = span.and_then(|span| span.check_td(&sums, 0.0).map(|()| span));
    let can_factor = positive.err() != Some(Obstacle::TooDense);
    let is_dominated = can_factor && sufficient::is_dominated(&sums);
    // A contraction makes A + Aᵀ positive, so there is none without that.
    let contraction = if is_dominated { Ok(()) } else { positive.and_then(|span| span.check_fitted(&sums)) };
    let td_converges = is_dominated || positive.is_ok();

    let largest = eigenpairs::largest(&sums);
    let largest_square = sums.sizes.iter().fold(0.0, |most, size| (size * size).max(most));
    let radius = largest.as_ref().map_or(largest_square, |pair| pair.value.norm());
    let unstable = (can_factor && !td_converges).then(|| eigenpairs::unstable(&sums, radius)).flatten();
    let expanding = span.ok().filter(|_| contraction.is_err()).and_then(|span| eigenpairs::expanding(&sums, span));

    let confirmed = largest.iter().filter(|pair| pair.error < 1e-3 * pair.value.norm().min(pair.value.re.abs()));
    let pairs: Vec<&Eigenpair> = unstable.iter().chain(confirmed).collect();
    let leftmost = pairs.iter().filter(|pair| pair.value.re < 0.0).min_by(|y, z| y.value.re.total_cmp(&z.value.re));
    let mut stability = Decision::new(verdict(td_converges, leftmost.is_some()), Evidence::Numerical);
    let leftmost = leftmost.filter(|_| !td_converges);
    stability.growth_rate = leftmost.map(|pair| -pair.value.re);
    stability.cause = leftmost.map(|_| Cause::Growth);
    stability.eigenvalues = pairs.iter().map(|pair| pair.value).collect();
    let fitted = FittedEvaluation {
        verdict: verdict(contraction.is_ok(), expanding.is_some()),
        spectral_radius: expanding.map(|pair| pair.value.norm()),
    };
    let is_open = [stability.verdict, fitted.verdict].contains(&Verdict::Undecided);
    // GTD2's expected update has a fixed point and no eigenvalue on the axis but a semisimple zero, whatever A is.
    let fixes = [Some(RemedyKind::Gradient), contraction.ok().map(|()| RemedyKind::TargetNetwork { schedule: None })];
    Ok(Diagnosis {
        transitions: log.transitions,
        features: log.count,
        occurring: log.count,
        rank: None,
        obstacle: contraction.err().filter(|_| is_open),
        safe_step_size: positive.ok().and_then(|span| span.safe_step_size(&sums)),
        driving_rows: leftmost.map_or(Ok(Vec::new()), |pair| driving_rows(log, &sums, pair, discount))?,
        remedies: fixes.into_iter().flatten().filter(|_| !td_converges).map(Remedy::converging).collect(),
        lstd: None,
        resampling: None,
        stability,
        fitted,
    })
}

/// The eigenvalue is the mean of ρ (yᵀφ)(dᵀx) / yᵀx over the rows.
fn driving_rows(
    log: &mut Occurring<'_>,
    sums: &Sums,
    pair: &Eigenpair,
    discount: f64,
) -> Result<Vec<(u64, f64)>, Faults> {
    let along = |[real, imaginary]: &ComplexVector, features: &[(usize, f64)]| {
        let term = |&(at, value): &(usize, f64)| Complex::new(real[at], imaginary[at]) * (value / sums.sizes[at]);
        features.iter().map(term).sum::<Complex>()
    };
    let mut pushes = Pushes::default();
    log.for_each(&mut |row, _| {
        let difference = along(&pair.right, &row.features) - discount * along(&pair.right, &row.next);
        pushes.add(row.row, -row.ratio * (along(&pair.left, &row.features) * difference / pair.overlap).re);
    })?;
    Ok(pushes.shares())
}
