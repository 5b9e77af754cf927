//! A stability verdict in words.

use surestep_numeric::{Evidence, Number, exact_text, short};
use surestep_report::Summary;
use surestep_stability::{Cause, SIDE_RESULT_FEATURES, SIDE_RESULT_STATES, Stability, Verdict};

use super::{Ranking, fixes, sampled};
use crate::{Status, words};

pub fn status(stability: &Stability) -> Status {
    stability.decision.verdict.into()
}

pub fn describe(stability: &Stability, ranking: Option<&Ranking>, summary: &mut Summary) {
    let (decision, title) = (&stability.decision, stability.options.settings.title());
    let verdict = match decision.verdict {
        Verdict::Undecided => format!("{title} is undecided"),
        Verdict::Converges if stability.safe_step_size.is_none() => format!("{title} converges in expectation"),
        verdict => format!("{title} {}", verdict.label()),
    };
    summary.verdict(verdict, decision.evidence.label(), status(stability).tone());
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
