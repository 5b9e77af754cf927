//! What to run instead of an update that diverges. Each fix is decided on the problem itself, and has a step size
//! at which sampled runs are stable.

use surestep_model::certificate::Prover;
use surestep_numeric::{Evidence, Figure, Number, Rational, Roots, ratio, round_down};

use crate::judge::Judge;
use crate::mean_square::Subject;
use crate::sampled::Runs;
use crate::search::{generic_polynomial, is_cheap};
use crate::spectrum::growth_rates;
use crate::{FixedPoint, Method, Obstacle, Settings, StepSizes, Verdict, advice, fixed_point};

const SCAN_POINTS: u32 = 64;
const LARGER_ETAS: [i64; 5] = [1, 4, 16, 256, 65_536];

/// What a fix changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The method, or its η.
    Method,
    /// TD's λ.
    Lambda,
    /// TD's discount, and with it the question that is answered.
    Discount,
}

impl Change {
    /// The name in JSON.
    pub fn label(self) -> &'static str {
        match self {
            Self::Method => "method",
            Self::Lambda => "lambda",
            Self::Discount => "discount",
        }
    }
}

/// Settings whose expected update converges, and whose sampled runs are stable in mean square.
#[derive(Clone, Debug)]
pub struct Fix {
    /// What differs from the settings that diverge.
    pub change: Change,
    /// The settings that were decided.
    pub settings: Settings,
    /// The λ above which, or the discount below which, a scan found the expected update of TD stable.
    pub threshold: Option<Figure>,
    /// What the convergence of the expected update rests on.
    pub evidence: Evidence,
    /// The limit for the expected update.
    pub step_size_limit: f64,
    /// The limit in mean square, for a one-step method on independent draws.
    pub mean_square_step_size_limit: Option<f64>,
    /// Where sampled runs turn unstable in mean square, if that was located.
    pub sampled_step_size_limit: Option<f64>,
    /// Sampled runs are stable in mean square at every step size up to this one.
    pub safe_step_size: Rational,
    /// What that rests on.
    pub step_size_evidence: Evidence,
    /// Where it ends, if that can be computed and the runs visit states as the weighting does.
    pub fixed_point: Option<FixedPoint>,
}

/// The result of a search for fixes.
#[derive(Default)]
pub struct Found {
    pub fixes: Vec<Fix>,
    /// Whether the work ran out on some candidate.
    pub is_cut_short: bool,
}

/// The fixes for `settings`, which diverge.
pub fn find(judge: &Judge<'_>, runs: &Runs<'_>, settings: &Settings, prover: &mut Prover<'_>) -> Found {
    let mut search = Search { judge, runs, prover, is_cut_short: false };
    // Traces often leave no step size that is known to hold, so each candidate is also tried without them.
    let mut bases = vec![settings.clone(), Settings { lambda: Rational::ZERO, ..settings.clone() }];
    bases.dedup();
    let mut fixes = Vec::new();
    for method in Method::ALL.into_iter().filter(|method| method.is_tried_as_fix()) {
        fixes.extend(bases.iter().find_map(|base| search.with_method(method, base, settings)));
    }
    if fixes.iter().all(|fix| !fix.settings.method.is_plain_td()) {
        let mut diverging: Vec<Settings> =
            bases.into_iter().map(|base| Settings { method: Method::Td, ..base }).collect();
        diverging.retain(|td| td == settings || search.diverges(td));
        for change in [Change::Lambda, Change::Discount] {
            fixes.extend(diverging.iter().find_map(|td| search.moved_to_stability(td, change)));
        }
    }
    Found { fixes, is_cut_short: search.is_cut_short }
}

struct Search<'a, 'problem> {
    judge: &'a Judge<'a>,
    runs: &'a Runs<'a>,
    prover: &'a mut Prover<'problem>,
    is_cut_short: bool,
}

impl Search<'_, '_> {
    /// `method` in place of that of `base`, with η raised until its expected update converges.
    fn with_method(&mut self, method: Method, base: &Settings, diverging: &Settings) -> Option<Fix> {
        let larger = LARGER_ETAS
            .map(|eta| ratio(eta, 1))
            .into_iter()
            .filter(|eta| method.has_second_weights() && *eta > base.eta);
        let candidates =
            [base.eta.clone()].into_iter().chain(larger).map(|eta| Settings { method, eta, ..base.clone() });
        let change =
            if method.is_plain_td() && diverging.method.is_plain_td() { Change::Lambda } else { Change::Method };
        for candidate in candidates.filter(|candidate| candidate != diverging) {
            match self.check(change, candidate) {
                Ok(fix) => return Some(fix),
                Err(Obstacle::Grows | Obstacle::Unresolved | Obstacle::OtherFeatures) => {}
                // No η changes these.
                Err(Obstacle::NeedsTrajectory | Obstacle::ManyTraces | Obstacle::TooLarge | Obstacle::OutOfWork) => {
                    break;
                }
            }
        }
        None
    }

    /// Decides the expected update, and keeps no claim about it.
    fn diverges(&mut self, settings: &Settings) -> bool {
        let mut verdict = Verdict::Undecided;
        self.prover.attempt(|prover| {
            verdict = self.judge.decide(settings, self.judge.quick_update(settings).as_ref(), None, prover).verdict;
            None::<()>
        });
        verdict == Verdict::Diverges
    }

    fn check(&mut self, change: Change, settings: Settings) -> Result<Fix, Obstacle> {
        let Self { judge, runs, .. } = *self;
        let limit =
            runs.limit(&settings).inspect_err(|obstacle| self.is_cut_short |= *obstacle == Obstacle::OutOfWork)?;
        let update = judge.quick_update(&settings);
        let fix = self.prover.attempt(|prover| {
            let decision = Some(judge.decide(&settings, update.as_ref(), None, prover))
                .filter(|decision| decision.verdict == Verdict::Converges)?;
            let mut step_sizes = StepSizes::new(limit, &decision);
            let subject = Subject { judge, runs, settings: &settings };
            step_sizes.proved = step_sizes.safe.as_ref().and_then(|safe| subject.prove_up_to(safe, safe, prover));
            let fixed_point = || fixed_point::find(judge, &settings, update.as_ref(), &decision);
            Some(Fix {
                change,
                settings: settings.clone(),
                threshold: None,
                evidence: decision.evidence,
                step_size_limit: decision.step_size_limit?,
                mean_square_step_size_limit: advice::independent_limit(runs, &settings, Some(&step_sizes)),
                sampled_step_size_limit: step_sizes.limit,
                step_size_evidence: step_sizes.evidence(),
                safe_step_size: step_sizes.safe?,
                fixed_point: runs.source.follows_weighting.then(fixed_point).flatten(),
            })
        });
        fix.ok_or(Obstacle::Unresolved)
    }

    /// TD is stable at λ = 1 and at discount 0, where A = ΦᵀDΦ. This walks from there towards `td` until it is not.
    fn moved_to_stability(&mut self, td: &Settings, change: Change) -> Option<Fix> {
        let judge = self.judge;
        let at = |value: Rational| match change {
            Change::Lambda => Settings { lambda: value, ..td.clone() },
            _ => Settings { discount: value, ..td.clone() },
        };
        let (safe_end, current) =
            if change == Change::Lambda { (1.0, td.lambda.to_double()) } else { (0.0, td.discount.to_double()) };
        let is_unstable =
            |value: f64| Rational::try_from(value).is_ok_and(|value| is_clearly_unstable(judge, &at(value)));
        let point = |index: u32| safe_end + (current - safe_end) * f64::from(index) / f64::from(SCAN_POINTS);
        let first_unstable = (1..SCAN_POINTS).find(|&index| is_unstable(point(index))).unwrap_or(SCAN_POINTS);
        let mut stable = point(first_unstable - 1);
        let mut unstable = point(first_unstable);
        while (stable - unstable).abs() > 1e-13 {
            let middle = stable.midpoint(unstable);
            *(if is_unstable(middle) { &mut unstable } else { &mut stable }) = middle;
        }
        let inside = match change {
            Change::Lambda => round_down((1.0 - stable) / 2.0, 1).map(|gap| Rational::ONE - gap),
            _ => round_down(0.95 * stable, 2),
        };
        let fix = match inside.map(|value| self.check(change, at(value))) {
            Some(Ok(fix)) => fix,
            None | Some(Err(Obstacle::Grows | Obstacle::Unresolved | Obstacle::OtherFeatures)) => {
                return self.check(change, at(Rational::try_from(safe_end).ok()?)).ok();
            }
            Some(Err(_)) => return None,
        };
        let [low, high] = [-1e-10, 1e-10].map(|offset| Rational::try_from(stable + offset).ok());
        let simple = low
            .zip(high)
            .map(|(low, high)| Rational::simplest_in(low, high))
            .filter(|value| is_on_edge(judge, &at(value.clone()), &fix.settings));
        Some(Fix { threshold: Some(simple.map_or(Figure::of(&stable), |value| Figure::of(&value))), ..fix })
    }
}

fn is_clearly_unstable(judge: &Judge<'_>, settings: &Settings) -> bool {
    let eigenvalues = judge.float_update(settings).and_then(|(_, update)| update.a.eigenvalues());
    eigenvalues.is_some_and(|eigenvalues| !growth_rates(&eigenvalues).is_empty())
}

/// Whether an eigenvalue that is right of the axis at `inside` lies exactly on it at `edge`.
fn is_on_edge(judge: &Judge<'_>, edge: &Settings, inside: &Settings) -> bool {
    let Some(update) = judge.exact_update(edge).filter(is_cheap) else { return false };
    let loses_rank =
        judge.exact_update(inside).is_some_and(|inside| update.a.modular_rank().ok() < inside.a.modular_rank().ok());
    loses_rank
        || generic_polynomial(&update)
            .is_some_and(|polynomial| polynomial.roots_against(&Rational::ZERO) == Roots::OnAxis)
}
