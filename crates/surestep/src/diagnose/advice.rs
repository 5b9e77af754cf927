//! What `diagnose` advises, in words.

use surestep_numeric::short;
use surestep_stability::Verdict;
use surestep_stability::logged::{Diagnosis, Obstacle, RemedyKind, Schedule};

pub const SCOPE: &str = "The verdicts are exact for a linear critic on this data set, and say nothing of a network that still trains: \
     watch that with surestep.Monitor. A safe step size is for rows drawn from the log at random, as from a replay \
     buffer, and not for its rows in their order.";

fn at_step_size(safe: Option<f64>) -> String {
    safe.map_or("a step size from a sweep".to_owned(), |it| format!("a step size of at most {}", short(it)))
}

/// The one thing to do.
pub fn recommendation(diagnosis: &Diagnosis) -> String {
    if diagnosis.stability.verdict == Verdict::Converges {
        return format!(
            "Keep TD, with {}, on rows drawn from the log at random.",
            at_step_size(diagnosis.safe_step_size)
        );
    }
    let Some(remedy) = diagnosis.recommended() else {
        return "No fix is known to keep the answer. Centre and rescale the features, log more transitions, and diagnose again.".to_owned();
    };
    let step_size = at_step_size(remedy.safe_step_size);
    match remedy.kind {
        RemedyKind::TargetNetwork { schedule } => {
            let or_steps = schedule.map_or(String::new(), |Schedule { step_size, period }| {
                format!(", or by {period} steps of size {} on the whole log", short(step_size))
            });
            format!(
                "Recommended: a slow target network, which keeps LSTD's answer. Before each copy to the target, fit the weights to it by least squares{or_steps}."
            )
        }
        RemedyKind::Gradient if diagnosis.lstd.is_none() => {
            let unless = match diagnosis.stability.verdict {
                Verdict::Undecided => {
                    "TD may well converge, which fewer features or more transitions could show. To be sure, use"
                }
                _ => "Recommended:",
            };
            format!("{unless} GTD2 with η = 1 and {step_size}, which keeps LSTD's answer if there is one.")
        }
        RemedyKind::Gradient => format!("Recommended: GTD2 with η = 1 and {step_size}, which keeps LSTD's answer."),
        RemedyKind::Ridge { ridge, .. } => format!("Recommended: the ridge {}, with {step_size}.", short(ridge)),
        RemedyKind::Normalize { .. } => format!("Recommended: feature vectors of length 1, with {step_size}."),
    }
}

/// How fast the weights grow at `step_size`.
pub fn doubling(diagnosis: &Diagnosis, step_size: f64) -> String {
    let knows_all_eigenvalues = diagnosis.rank.is_some();
    let converges = diagnosis.stability.verdict == Verdict::Converges;
    let is_safe = diagnosis.safe_step_size.is_some_and(|safe| step_size <= safe);
    let what = match diagnosis.steps_to_double(step_size) {
        Some(steps) => {
            let bound = if knows_all_eigenvalues { "" } else { " or sooner" };
            let pace =
                if steps < 1.0 { "in every step".to_owned() } else { format!("every {} steps{bound}", short(steps)) };
            let cause = if converges { ", because that step is too long" } else { "" };
            format!("the expected update ends up doubling the weights {pace}{cause}")
        }
        None if is_safe => "the weights do not grow".to_owned(),
        None if converges && knows_all_eigenvalues => {
            "the expected update does not grow, but sampled updates may".to_owned()
        }
        None => "no growth could be confirmed, which does not rule it out".to_owned(),
    };
    format!("At the step size {}, {what}.", short(step_size))
}

pub fn why_undecided(obstacle: Obstacle) -> String {
    let cause = match obstacle {
        Obstacle::NoCondition => "the sufficient condition for convergence fails",
        Obstacle::OutsideSpan => "the log bootstraps from features that are no combination of those it updates",
        Obstacle::FaintDirection => "some features are too nearly dependent to confirm convergence",
        Obstacle::TooDense => "their matrices are too dense to factor",
    };
    format!(
        "With this many features only some eigenvalues are computed. None was confirmed as unstable, and {cause}. With up to 2,048 features that occur, all are computed."
    )
}
