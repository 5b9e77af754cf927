//! A verdict on a proposal in words.

use surestep_numeric::{exact_text, short};
use surestep_report::Summary;
use surestep_solve::proposal::{Assessment, Cost, SampledCheck, Verdict};

use crate::{Status, words};

/// The sampled check is said to disagree with the truth when it does so at least this often.
const NOTABLE_CHANCE: f64 = 0.05;

pub fn describe(assessment: &Assessment, summary: &mut Summary) {
    summary.verdict(
        format!("The proposed policy is {}", assessment.verdict.label()),
        assessment.evidence.label(),
        Status::from(assessment.verdict).tone(),
    );
    let row = |cost: &Cost| {
        let bound = cost.performance_bound.as_ref().map_or("none at discount 1".to_owned(), |bound| short(bound.value));
        let [old, new, surrogate] =
            [&cost.old, &cost.new, &cost.surrogate].map(|figure| words::against(figure, &cost.limit));
        [cost.name.clone(), exact_text(&cost.limit), old, new, surrogate, bound]
    };
    summary.table(
        ["Cost", "Limit", "Old policy", "Proposal", "CPO's surrogate", "Bound on its error"],
        assessment.costs.iter().map(row),
    );
    let radius = assessment.kl_radius.as_ref().map_or(String::new(), |radius| {
        let side = assessment
            .within_radius
            .map_or("too close to tell from", |within| if within { "within" } else { "outside" });
        format!(", {side} the radius {}", exact_text(radius))
    });
    summary.text(format!("Its average KL divergence from the old policy is {}{radius}.", short(assessment.kl)));
    disagreement(assessment).into_iter().for_each(|sentence| summary.text(sentence));
    let row = |check: &SampledCheck| {
        let interval = check.simulation.map_or(String::new(), |(_, [low, high])| {
            format!(": {} to {} at 95% confidence", words::percent(low), words::percent(high))
        });
        [
            check.episodes.to_string(),
            words::percent(check.accept_probability.value),
            check.evidence.label().to_owned() + &interval,
        ]
    };
    if !assessment.sampled_checks.is_empty() {
        summary.table(["Episodes", "The sampled check accepts", "Evidence"], assessment.sampled_checks.iter().map(row));
    }
    if !assessment.skipped_episodes.is_empty() {
        let sizes: Vec<String> = assessment.skipped_episodes.iter().map(u32::to_string).collect();
        summary.text(format!(
            "The sampled check on {} episodes is too long to simulate; --full allows 100 times the steps.",
            sizes.join(" or ")
        ));
    }
}

/// A sentence on where the sampled check, the surrogate and the truth part ways, if they do.
pub fn disagreement(assessment: &Assessment) -> Option<String> {
    let (surrogate_passes, feasible) = (assessment.surrogate_passes(), assessment.verdict == Verdict::Feasible);
    let wrong_chance = |check: &SampledCheck| {
        if feasible { 1.0 - check.accept_probability.value } else { check.accept_probability.value }
    };
    let fooled = assessment
        .sampled_checks
        .iter()
        .filter(|check| wrong_chance(check) >= NOTABLE_CHANCE)
        .max_by_key(|check| check.episodes);
    let sampled = fooled.map(|check| {
        format!(
            "on {}, {} of the time",
            words::counted(check.episodes.into(), "episode"),
            words::percent(wrong_chance(check))
        )
    });
    let shift = "it weighs states as the old policy visits them, and the proposal visits others";
    match (assessment.verdict, surrogate_passes, sampled) {
        (Verdict::Infeasible, true, _) => Some(format!(
            "Even the exact surrogate passes, because {shift}. More episodes will not make CPO reject this policy."
        )),
        (Verdict::Feasible, false, _) => {
            Some(format!("The exact surrogate fails this feasible policy, because {shift}."))
        }
        (Verdict::Infeasible, _, Some(sampled)) => Some(format!(
            "The exact surrogate shows the breach, but CPO checks a sample, which can miss the cost: {sampled}, it accepts this policy."
        )),
        (Verdict::Feasible, _, Some(sampled)) => Some(format!(
            "The exact surrogate passes too, but CPO checks a sample: {sampled}, it rejects this feasible policy."
        )),
        _ => None,
    }
}
