//! Proofs that sampled runs blow up, in words.

use surestep_numeric::{Evidence, exact_text};
use surestep_stability::{Covered, SampledVerdict, Stability, Starts};

/// What is proved of sampled runs, if that is that they blow up.
pub fn sentence(stability: &Stability) -> Option<String> {
    let sampled = stability.sampled.as_ref()?;
    let finding = sampled.finding.as_ref().filter(|finding| finding.evidence == Evidence::Proved)?;
    if finding.verdict == SampledVerdict::Stable {
        return None;
    }
    let conduct = super::sampled::conduct(finding.verdict);
    let step_sizes = match &finding.step_sizes {
        Covered::Only(step_size) => format!("step size {}", exact_text(step_size)),
        Covered::UpTo(greatest) => format!("every step size up to {}", exact_text(greatest)),
        Covered::Between(least, greatest) => {
            format!("every step size from {} to {}", exact_text(least), exact_text(greatest))
        }
        Covered::SmallEnough => "every small enough step size".to_owned(),
        Covered::AlmostEvery => "all but countably many step sizes".to_owned(),
        Covered::Every => "every step size".to_owned(),
    };
    let starts = match finding.starts {
        Starts::Every => "every start",
        Starts::EveryMoving => "every start that an update can move",
        Starts::AlmostEvery => "almost every start",
    };
    let cause = if finding.step_sizes == Covered::AlmostEvery {
        " A trace grows round a cycle of states, so no interval of step sizes is stable."
    } else {
        ""
    };
    Some(format!(
        "Sampled runs {} {conduct} at {step_sizes}, from {starts} (proved).{cause}",
        sampled.sampling.phrase()
    ))
}
