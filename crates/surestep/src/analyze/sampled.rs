//! What sampled runs do, in words.

use surestep_numeric::{exact_text, short};
use surestep_report::Summary;
use surestep_stability::{
    FEATURE_DRAWS, MOST_FORM_ENTRIES, MOST_TRACE_VALUES, Obstacle, Sampled, SampledVerdict, Stability, StepSizes,
    Verdict,
};

pub fn describe(stability: &Stability, summary: &mut Summary) {
    let Some(sampled) = &stability.sampled else { return };
    if !sampled.follows_weighting {
        summary.text("A trajectory does not visit states as the weighting does, so its runs have another expected update than this one, and another fixed point.");
    }
    // The verdict has already said why there is no step size.
    let is_explained = sampled.follows_weighting && stability.decision.verdict != Verdict::Converges;
    if let Some(proved) = super::blow_up::sentence(stability).filter(|_| sampled.step_sizes.is_err()) {
        return summary.text(proved);
    }
    match &sampled.step_sizes {
        Ok(step_sizes) => summary.text(advice(stability, sampled, step_sizes)),
        Err(_) if is_explained => {}
        Err(obstacle) => summary.text(format!(
            "No step size is known to hold for sampled runs {}, and they may blow up at every one: {}.",
            sampled.sampling.phrase(),
            reason(*obstacle, stability.options.full)
        )),
    }
    if let Some(proved) = super::blow_up::sentence(stability) {
        summary.text(proved);
    } else if let Some(step_size) = &stability.options.step_size {
        let runs = format!("sampled runs {}", sampled.sampling.phrase());
        let step_size = exact_text(step_size);
        summary.text(match &sampled.finding {
            None => format!("Whether {runs} are stable at step size {step_size} is undecided."),
            Some(found) => {
                format!("At step size {step_size}, {runs} {} ({}).", conduct(found.verdict), found.evidence.label())
            }
        });
    }
}

/// The words that follow "sampled runs" in a sentence.
pub fn conduct(verdict: SampledVerdict) -> &'static str {
    match verdict {
        SampledVerdict::Stable => "are stable in mean square",
        SampledVerdict::Unstable => "are unstable in mean square",
        SampledVerdict::Diverges => "diverge with probability 1",
    }
}

fn advice(stability: &Stability, sampled: &Sampled, step_sizes: &StepSizes) -> String {
    let runs = format!("Sampled runs {}", sampled.sampling.phrase());
    let Some(safe) = &step_sizes.safe else { return format!("{runs} never change the weights.") };
    let largest = exact_text(step_sizes.proved.as_ref().unwrap_or(safe));
    let evidence = step_sizes.evidence().label();
    let extent = match (step_sizes.limit.filter(|limit| limit.is_finite()).map(short), &step_sizes.proved) {
        (None, _) => format!("{largest} ({evidence})"),
        (Some(limit), None) => format!("{largest}, and turn unstable at about {limit} (numerical)"),
        (Some(limit), Some(_)) => format!("{largest} (proved), and turn unstable at about {limit} (numerical)"),
    };
    let draws = match (stability.options.random_features, &step_sizes.proved) {
        (None, _) => String::new(),
        (Some(_), None) => {
            format!(" That holds for each of the first {FEATURE_DRAWS} draws of the random features from this seed.")
        }
        (Some(_), Some(_)) => format!(
            " The proof is about this draw of the random features only. The advice holds for the first {FEATURE_DRAWS} draws from this seed (numerical)."
        ),
    };
    let may_try_harder = step_sizes.proved.is_none() && !stability.options.full;
    let more = if may_try_harder { " Add --full to allow more work on a proof." } else { "" };
    format!(
        "{runs} are stable in mean square at every step size up to {extent}. Use at most {}.{draws}{more}",
        exact_text(safe)
    )
}

fn reason(obstacle: Obstacle, is_full: bool) -> String {
    match obstacle {
        Obstacle::Grows => "their own expected update diverges".to_owned(),
        Obstacle::NeedsTrajectory => {
            "traces need a trajectory, and the weighting is not how the behaviour visits states. Use λ = 0 and no etd, or ask about `--sampling trajectory`".to_owned()
        }
        Obstacle::ManyTraces => format!(
            "the traces take more than {MOST_TRACE_VALUES} values. That does not happen with λ = 0 and a method other than etd"
        ),
        Obstacle::TooLarge => {
            format!("the problem has too many outcomes, or states × weights² is above {MOST_FORM_ENTRIES}")
        }
        Obstacle::OutOfWork if is_full => "the search ran out of work".to_owned(),
        Obstacle::OutOfWork => "the search ran out of work, and --full allows more".to_owned(),
        Obstacle::Unresolved => {
            "the update is too close to the edge of stability, or too ill-conditioned, for floating point".to_owned()
        }
        Obstacle::OtherFeatures => "none was found for another draw of the random features".to_owned(),
    }
}
