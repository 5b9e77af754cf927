//! A stability verdict in words.

use surestep_numeric::{Evidence, Number, exact_text, short};
use surestep_report::{Summary, Tone};
use surestep_stability::{Cause, SIDE_RESULT_FEATURES, SIDE_RESULT_STATES, SampledVerdict, Stability, Verdict};

use super::{Ranking, fixes, sampled};
use crate::{Status, words};

pub fn status(stability: &Stability) -> Status {
    let of_step_size = step_size_objection(stability).map_or(Status::Done, |_| Status::Unsound);
    Status::from(stability.decision.verdict).max(of_step_size)
}

/// Why the given step size will not do for an update that converges at small ones, with the evidence.
pub fn step_size_objection(stability: &Stability) -> Option<(String, Evidence)> {
    let decision = &stability.decision;
    let step_size = stability.options.step_size.as_ref().filter(|_| decision.verdict == Verdict::Converges)?;
    let given = exact_text(step_size);
    let is_proved_short = decision.proved_step_size.as_ref().is_some_and(|proved| step_size <= proved);
    if !is_proved_short && decision.step_size_limit.is_some_and(|limit| step_size.to_double() >= limit) {
        return Some((format!("The step size {given} is past the limit of the expected update"), Evidence::Numerical));
    }
    let finding = stability.sampled.as_ref()?.finding.as_ref().filter(|it| it.verdict != SampledVerdict::Stable)?;
    Some((format!("Sampled runs are unstable in mean square at the step size {given}"), finding.evidence))
}

/// What to try where the answer is far from the best fit.
pub fn closer_fit(stability: &Stability) -> Option<&'static str> {
    stability.fixed_point.as_ref().filter(|point| point.is_far_from_best_fit())?;
    Some(
        "Off-policy data can cause this: on the target policy's own, TD's error is at most 1/√(1 − γ²) times the least. A greater --lambda also brings TD closer, but may leave its sampled runs with no safe step size.",
    )
}

pub fn describe(stability: &Stability, ranking: Option<&Ranking>, summary: &mut Summary) {
    let (decision, title) = (&stability.decision, stability.options.settings.title());
    let verdict = match decision.verdict {
        Verdict::Undecided => format!("{title} is undecided"),
        Verdict::Converges if stability.safe_step_size.is_none() => format!("{title} converges in expectation"),
        verdict => format!("{title} {}", verdict.label()),
    };
    summary.verdict(verdict, decision.evidence.label(), Status::from(decision.verdict).tone());
    match decision.verdict {
        Verdict::Converges => describe_convergence(stability, summary),
        Verdict::Diverges => describe_divergence(stability, summary),
        Verdict::Undecided => summary.text("No proof was found within the size for exact work, and the update is too large or too close to the edge to call in floating point."),
    }
    sampled::describe(stability, summary);
    fixes::describe(stability, ranking, summary);
    if decision.evidence == Evidence::Numerical {
        summary.text("Exact work grows with the digits of the probabilities, and with the solves for a stationary weighting, ETD or λ > 0. Short fractions, a given weighting or less dependent features may bring a proof within reach.");
    }
    if let Some((step_size, steps)) = stability.options.step_size.as_ref().zip(stability.options.steps) {
        let weights =
            stability.iterate.as_deref().map_or("are beyond the range of floating point".to_owned(), |weights| {
                format!(
                    "are {}{}",
                    words::vector(weights),
                    if weights[0].exact.is_some() { "" } else { ", in floating point" }
                )
            });
        let over = if decision.step_size_limit.is_some_and(|limit| step_size.to_double() >= limit) {
            ", which is not below the limit of the expected update,"
        } else {
            ""
        };
        summary.text(format!(
            "After {} of size {}{over} the weights {weights}.",
            words::counted(steps, "expected step"),
            exact_text(step_size)
        ));
    }
    if stability.side_results_skipped && decision.verdict != Verdict::Undecided {
        let skipped = match (decision.verdict == Verdict::Converges, stability.sampled.is_some()) {
            (true, true) => "The fixed point and its errors",
            (true, false) => "The fixed point and the step sizes of sampled runs",
            (false, true) => "The fixes",
            (false, false) => "The fixes and sampled runs",
        };
        summary.text(format!("{skipped} are skipped past {SIDE_RESULT_FEATURES} features or {SIDE_RESULT_STATES} states; add --full for them."));
    }
    describe_warnings(stability, summary);
}

/// What spoils a verdict of convergence.
fn describe_warnings(stability: &Stability, summary: &mut Summary) {
    if let Some((objection, evidence)) = step_size_objection(stability) {
        summary.verdict(objection, evidence.label(), Tone::Bad);
        summary.text(match &stability.safe_step_size {
            Some(safe) => format!("Use at most {}.", exact_text(safe)),
            None => "No other is known to hold for sampled runs.".to_owned(),
        });
    }
    if let Some((point, advice)) = stability.fixed_point.as_ref().zip(closer_fit(stability)) {
        summary.verdict("Its answer is far from the best fit", Evidence::Numerical.label(), Tone::Open);
        summary.text(format!(
            "Its value error is {}, where these features allow {}, and predicting zero has {}. {advice}",
            short(point.value_error),
            short(point.best_value_error),
            short(point.value_size)
        ));
    }
}

fn describe_convergence(stability: &Stability, summary: &mut Summary) {
    let decision = &stability.decision;
    let sizes = decision
        .step_size_limit
        .filter(|limit| limit.is_finite())
        .map_or("every step size".to_owned(), |limit| format!("every step size below {}", words::rounded_down(limit)));
    let proved = decision
        .proved_step_size
        .as_ref()
        .map_or(String::new(), |size| format!(" (the proof covers those up to {})", exact_text(size)));
    summary.text(format!(
        "The expected update converges from every start at {sizes}{proved}. These are not step sizes for sampled runs."
    ));
    if let Some(point) = &stability.fixed_point {
        summary.text(format!("It ends at w = {}, with these root mean square errors:", words::vector(&point.weights)));
        let errors = [point.value_error, point.best_value_error, point.bellman_error, point.projected_bellman_error];
        summary.table(["Value", "Best possible value", "Bellman", "Projected Bellman"], [errors.map(short)]);
    } else if !stability.side_results_skipped {
        summary.text("Its fixed point is too long to find exactly, and too ill-conditioned for floating point.");
    }
}

fn describe_divergence(stability: &Stability, summary: &mut Summary) {
    let decision = &stability.decision;
    let how = match (decision.cause, decision.growth_rate) {
        (_, Some(rate)) => {
            let aside = if decision.evidence == Evidence::Proved {
                " (the proof covers the growth, not this rate)"
            } else {
                ""
            };
            format!(
                "end up growing by a factor of at least 1 + {}α in each step of size α{aside}",
                words::rounded_down(rate)
            )
        }
        (Some(Cause::Rotation), _) => {
            "spiral outwards, however small the step, as the update is exactly on the edge of stability".to_owned()
        }
        (Some(Cause::Drift), _) => "drift without bound, as the update has no fixed point".to_owned(),
        (Some(Cause::JordanBlock), _) => "drift without bound, as the update has a Jordan block at zero".to_owned(),
        _ => "grow without bound".to_owned(),
    };
    let given = match decision.from_initial_weights {
        Some(Verdict::Diverges) => " The given initial weights are such a start.",
        Some(Verdict::Converges) => " The given initial weights are an exception: from exactly there it converges.",
        Some(Verdict::Undecided) => " Whether the given initial weights are an exception is undecided.",
        None => "",
    };
    let follows_weighting = stability.sampled.as_ref().is_none_or(|sampled| sampled.follows_weighting);
    let scope = if follows_weighting { "" } else { " under this weighting" };
    let caveat = match super::blow_up::sentence(stability) {
        Some(_) => " That is the expected update.",
        None => " The verdict is about the expected update, not about each random run.",
    };
    summary.text(format!("No step size helps{scope}: from almost every start, the weights {how}.{given}{caveat}"));
}
