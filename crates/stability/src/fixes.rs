//! What to run instead of an update that diverges. Each fix is decided on the problem itself.

use surestep_model::certificate::Prover;
use surestep_numeric::{Evidence, Figure, Number, Rational, Roots, ratio, round_down};

use crate::judge::Judge;
use crate::search::{generic_polynomial, is_cheap};
use crate::spectrum::growth_rates;
use crate::{Decision, FixedPoint, Method, Settings, Verdict, fixed_point, mean_square};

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

/// Settings whose expected update converges.
#[derive(Clone, Debug)]
pub struct Fix {
    /// What differs from the settings that diverge.
    pub change: Change,
    /// The settings that were decided.
    pub settings: Settings,
    /// The λ above which, or the discount below which, a scan found TD stable.
    pub threshold: Option<Figure>,
    /// What the convergence of `settings` rests on.
    pub evidence: Evidence,
    /// The limit for the expected update.
    pub step_size_limit: f64,
    /// The limit in mean square, for a one-step method on independent draws.
    pub mean_square_step_size_limit: Option<f64>,
    /// At most half of each limit.
    pub safe_step_size: Option<Rational>,
    /// Where it ends, if that can be computed.
    pub fixed_point: Option<FixedPoint>,
}

/// The mean-square limit of `settings`, if it is a one-step method that has one.
pub fn mean_square_limit(judge: &Judge<'_>, settings: &Settings) -> Option<f64> {
    let (doubles, update) = settings.is_one_step().then(|| judge.float_update(settings))??;
    mean_square::limit(doubles, settings, &update.a)
}

/// Half of the smaller limit, rounded down, and never more than the certificate covers.
pub fn safe_step_size(decision: &Decision, mean_square_limit: Option<f64>) -> Option<Rational> {
    let half = round_down(decision.step_size_limit?.min(mean_square_limit.unwrap_or(f64::INFINITY)) / 2.0, 2);
    half.into_iter().chain(decision.proved_step_size.clone()).min()
}

/// The fixes for `settings`, which diverge.
pub fn find(judge: &Judge<'_>, settings: &Settings, prover: &mut Prover<'_>) -> Vec<Fix> {
    let mut fixes = Vec::new();
    for method in [Method::Td, Method::Etd, Method::Gtd2, Method::Tdc, Method::Tdrc] {
        let larger = LARGER_ETAS
            .map(|eta| ratio(eta, 1))
            .into_iter()
            .filter(|eta| method.has_second_weights() && *eta > settings.eta);
        let etas = [settings.eta.clone()].into_iter().chain(larger);
        let mut others = etas.map(|eta| Settings { method, eta, ..settings.clone() }).filter(|other| other != settings);
        fixes.extend(others.find_map(|other| check(judge, Change::Method, other, prover)));
    }
    if fixes.iter().all(|fix| fix.settings.method != Method::Td) {
        let td = Settings { method: Method::Td, ..settings.clone() };
        fixes.extend(
            [Change::Lambda, Change::Discount]
                .into_iter()
                .filter_map(|change| moved_to_stability(judge, &td, change, prover)),
        );
    }
    fixes
}

fn is_clearly_unstable(judge: &Judge<'_>, settings: &Settings) -> bool {
    let eigenvalues = judge.float_update(settings).and_then(|(_, update)| update.a.eigenvalues());
    eigenvalues.is_some_and(|eigenvalues| !growth_rates(&eigenvalues).is_empty())
}

fn check(judge: &Judge<'_>, change: Change, settings: Settings, prover: &mut Prover<'_>) -> Option<Fix> {
    let update = judge.exact_update(&settings);
    let decision = prover.attempt(|prover| {
        Some(judge.decide(&settings, update.as_ref(), None, prover)).filter(|it| it.verdict == Verdict::Converges)
    })?;
    let mean_square_step_size_limit = mean_square_limit(judge, &settings);
    Some(Fix {
        change,
        fixed_point: fixed_point::find(judge, &settings, update.as_ref(), &decision),
        settings,
        threshold: None,
        evidence: decision.evidence,
        step_size_limit: decision.step_size_limit?,
        mean_square_step_size_limit,
        safe_step_size: safe_step_size(&decision, mean_square_step_size_limit),
    })
}

/// TD is stable at λ = 1 and at discount 0, where A = ΦᵀDΦ. This walks from there towards `td` until it is not.
fn moved_to_stability(judge: &Judge<'_>, td: &Settings, change: Change, prover: &mut Prover<'_>) -> Option<Fix> {
    let at = |value: Rational| match change {
        Change::Lambda => Settings { lambda: value, ..td.clone() },
        _ => Settings { discount: value, ..td.clone() },
    };
    let (safe_end, current) =
        if change == Change::Lambda { (1.0, td.lambda.to_double()) } else { (0.0, td.discount.to_double()) };
    let is_unstable = |value: f64| Rational::try_from(value).is_ok_and(|value| is_clearly_unstable(judge, &at(value)));
    let point = |index: u32| safe_end + (current - safe_end) * f64::from(index) / f64::from(SCAN_POINTS);
    let first_unstable = (1..SCAN_POINTS).find(|&index| is_unstable(point(index))).unwrap_or(SCAN_POINTS);
    let (mut stable, mut unstable) = (point(first_unstable - 1), point(first_unstable));
    while (stable - unstable).abs() > 1e-13 {
        let middle = stable.midpoint(unstable);
        *(if is_unstable(middle) { &mut unstable } else { &mut stable }) = middle;
    }
    let inside = match change {
        Change::Lambda => round_down((1.0 - stable) / 2.0, 1).map(|gap| Rational::ONE - gap),
        _ => round_down(0.95 * stable, 2),
    };
    let Some(fix) = inside.and_then(|value| check(judge, change, at(value), prover)) else {
        return check(judge, change, at(Rational::try_from(safe_end).ok()?), prover);
    };
    let [low, high] = [-1e-10, 1e-10].map(|offset| Rational::try_from(stable + offset).ok());
    let simple = low
        .zip(high)
        .map(|(low, high)| Rational::simplest_in(low, high))
        .filter(|value| is_on_edge(judge, &at(value.clone()), &fix.settings));
    Some(Fix { threshold: Some(simple.map_or(Figure::of(&stable), |value| Figure::of(&value))), ..fix })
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
