//! Changes after which the expected update is proved to converge.

use surestep_model::certificate::Prover;
use surestep_numeric::{Dense, Rational, UBig, ratio};

use crate::convergence::{Candidate, FULL_FACTOR, by_max_norm, by_quadratic_norm, quadratic_work};
use crate::fixed_points::{self, FixedPoint};
use crate::rough::Rough;
use crate::runs::{Runs, simulate};
use crate::spectrum::has_unstable_policy;
use crate::task::Task;
use crate::{Method, Options, Settings};

/// Bounds the semidefinite programs for one kind of fix times the work of an iteration of each.
const MOST_WORK: usize = 1_200_000_000;
const LEAST_PROGRAMS: usize = 3;
const MOST_PROGRAMS: usize = 12;
/// Until a setting is proved, each jump along the candidates is this many times the last.
const GALLOP: usize = 5;
/// Ridges are tried from this many powers of ten below the largest entry of the covariance, to this many above.
const RIDGE_DECADES: [i32; 2] = [-6, 4];
/// A fix must stay stable when its bootstrap grows by this share.
const ROOM: f64 = 1e-4;
/// The search for an unstable policy starts from this many points.
const POLICY_STARTS: usize = 8;

/// What a fix changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It takes fitted Q iteration, which has the fixed points of Q-learning.
    TargetNetwork,
    /// It adds weight decay, which moves the fixed point.
    Ridge,
    /// It lowers the discount, and so changes the question.
    Discount,
}

/// A setting whose expected update is proved to converge from every start.
#[derive(Clone, Debug)]
pub struct Fix {
    /// What differs.
    pub change: Change,
    /// The whole setting.
    pub settings: Settings,
    /// The proof covers the step sizes up to this one. A fitted method has none.
    pub proved_step_size: Option<Rational>,
    /// Where it ends.
    pub fixed_point: Option<FixedPoint>,
}

struct Search<'a> {
    task: &'a Task<'a>,
    options: &'a Options,
    /// Points whose greedy policies may be unstable, in the coordinates y.
    suspects: Vec<surestep_linalg::Matrix>,
    /// How many proofs to attempt for one kind of fix.
    attempts: usize,
}

/// The fixes that can be proved, or `None` if the problem is too large to look for any.
pub fn prove(
    task: &Task<'_>,
    rough: &Rough,
    runs: &Runs,
    options: &Options,
    prover: &mut Prover<'_>,
) -> Option<Vec<Fix>> {
    let work = if options.full { FULL_FACTOR * MOST_WORK } else { MOST_WORK };
    let attempts = (work / quadratic_work(rough, false, options.full)?).clamp(LEAST_PROGRAMS, MOST_PROGRAMS);
    let points = runs.ends.iter().take(POLICY_STARTS / 2).chain(runs.starts.iter().take(POLICY_STARTS / 2));
    let suspects = points.map(|point| rough.frame_inverse.times(&Dense::vector(point))).collect();
    let search = Search { task, options, suspects, attempts };

    let given = &options.settings;
    let fitted = (!given.method.is_fitted()).then(|| Settings { method: Method::FittedQ, ..given.clone() });
    let ridges = ridges(task).filter(|ridge| *ridge > given.ridge).map(|ridge| Settings { ridge, ..given.clone() });
    let discounts = discounts().filter(|discount| *discount < given.discount);
    let ladders: [(Change, Vec<Settings>); 3] = [
        (Change::TargetNetwork, fitted.into_iter().collect()),
        (Change::Ridge, ridges.collect()),
        (Change::Discount, discounts.map(|discount| Settings { discount, ..given.clone() }).collect()),
    ];
    Some(ladders.iter().filter_map(|(change, ladder)| search.fix(*change, ladder, prover)).collect())
}

/// Each decimal of two digits in the range of ridges, ascending.
fn ridges(task: &Task<'_>) -> impl Iterator<Item = Rational> + use<> {
    let scale = task.covariance.to_doubles().max_abs().clamp(f64::MIN_POSITIVE, f64::MAX).log10().floor() as i32;
    (scale + RIDGE_DECADES[0]..scale + RIDGE_DECADES[1]).flat_map(|power| {
        let size = Rational::from(UBig::from(10u8).pow(power.unsigned_abs() as usize));
        let unit = if power < 0 { Rational::ONE / size } else { size };
        (10..100).map(move |tenths| ratio(tenths, 10) * &unit)
    })
}

/// Discounts that people use, descending.
fn discounts() -> impl Iterator<Item = Rational> {
    [ratio(999, 1_000), ratio(995, 1_000)].into_iter().chain((1..100).rev().map(|percent| ratio(percent, 100)))
}

impl Search<'_> {
    /// An early rung of `ladder` that converges. Its rungs go from the least change to the greatest.
    fn fix(&self, change: Change, ladder: &[Settings], prover: &mut Prover<'_>) -> Option<Fix> {
        let (settings, Candidate { claim, step_size }) = self.early_rung(ladder)?;
        prover.prove(claim).then_some(())?;
        let system = self.task.system(settings)?;
        let rough = Rough::new(&system)?;
        let ends = simulate(&rough, self.options.seed).ends;
        Some(Fix {
            change,
            settings: settings.clone(),
            proved_step_size: (!rough.is_fitted).then_some(step_size),
            fixed_point: fixed_points::prove(&system, &rough, &ends, 1, prover).pop(),
        })
    }

    /// Skips the rungs with an unstable policy, gallops on to one with a witness, and then bisects back.
    fn early_rung<'l>(&self, ladder: &'l [Settings]) -> Option<(&'l Settings, Candidate)> {
        let last = ladder.len().checked_sub(1)?;
        let mut first_open = ladder.partition_point(|settings| self.is_ruled_out(settings).unwrap_or(true));
        let mut best: Option<(usize, Candidate)> = None;
        let mut jump = 1;
        for attempt in 0.. {
            let rung = match &best {
                Some((rung, _)) if first_open < *rung && attempt < self.attempts => (first_open + rung) / 2,
                None if first_open <= last => (first_open + jump - 1).min(last),
                _ => break,
            };
            match self.witness(&ladder[rung]) {
                Some(candidate) => best = Some((rung, candidate)),
                None => first_open = rung + 1,
            }
            jump *= GALLOP;
        }
        best.map(|(rung, candidate)| (&ladder[rung], candidate))
    }

    fn is_ruled_out(&self, settings: &Settings) -> Option<bool> {
        let rough = Rough::new(&self.task.system(settings)?)?;
        let points: Vec<Vec<f64>> = self.suspects.iter().map(|point| rough.frame.times(point).column(0)).collect();
        // A setting right on the edge would have a witness with no room, and so with no useful step size.
        let edge = Rough { bootstrap: rough.bootstrap.scaled(1.0 + ROOM), ..rough };
        Some(has_unstable_policy(&edge, points.iter()))
    }

    fn witness(&self, settings: &Settings) -> Option<Candidate> {
        let system = self.task.system(settings)?;
        by_max_norm(&system).or_else(|| {
            let rough = Rough::new(&system)?;
            quadratic_work(&rough, false, self.options.full)?;
            by_quadratic_norm(&system, &rough, &Rational::ZERO, None)
        })
    }
}
