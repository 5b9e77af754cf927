//! A gate's verdict in words.

use serde_json::Value;
use surestep_gate::{Bounds, Drift, Hopeless, Outlook, Verdict, Weights};
use surestep_numeric::{Evidence, short};
use surestep_report::{Figure, Summary};

use super::Gating;
use crate::words::{counted, outward, percent};
use crate::{Answer, Spelling, Status, pages, records, words};

impl Gating {
    /// What the verdict takes on trust.
    pub fn assumptions(&self) -> Vec<&'static str> {
        let mut assumptions = vec![
            "episodes are independent draws from the conditions of deployment (under drift, the answer is about their average so far)",
            "none was left out for being unfinished",
            "the declared ranges hold",
        ];
        assumptions.push(match self.specification.weights {
            Weights::OnPolicy => "the candidate itself made the episodes",
            Weights::Unbounded | Weights::Distributions => "the logged probabilities are the true propensities",
            Weights::Capped(_) => {
                "the logged probabilities are the true propensities, with full support and the declared cap"
            }
        });
        let has_variates = self.specification.weights == Weights::Distributions;
        let has_predictions = !self.specification.predicted_amounts().is_empty();
        assumptions.extend(has_predictions.then_some("the predictions were made without these episodes' outcomes"));
        let has_cuts = has_variates && self.report.cut_off_episodes > 0;
        assumptions.extend(has_cuts.then_some("no episode was cut off because of what its next step did"));
        assumptions.extend((self.sources.len() > 1).then_some("the logs do not overlap"));
        assumptions.push("these data did not choose the candidate");
        assumptions
    }

    /// The likeliest ways to settle an undecided case.
    pub(crate) fn remedies(&self) -> Vec<String> {
        let endings = (self.report.cut_off_episodes > 0).then(|| {
            let cut_off = counted(self.report.cut_off_episodes, "episode");
            if self.lacks_endings {
                format!(
                    "The log has no terminated column, so the bounds take the worst case after the last row of {cut_off}. If \
                     episodes end by themselves, mark those rows, or name the column that does with `--column terminated=HEADER`."
                )
            } else {
                format!("The bounds take the worst case after the last row of {cut_off}. Logging them to their end narrows the bounds.")
            }
        });
        let of_segment =
            |(name, segment): &(String, Self)| Some(format!("In the segment {name:?}: {}", segment.outlook()?));
        let outlook = self.outlook().or_else(|| self.worst_segments().into_iter().find_map(of_segment));
        // Without endings, a forecast of more episodes is about the wrong question.
        if self.lacks_endings { [endings, outlook] } else { [outlook, endings] }.into_iter().flatten().collect()
    }

    /// What an undecided case needs, and what low weights may mean in any case.
    pub(crate) fn outlook(&self) -> Option<String> {
        let low_weights = self.report.weights_are_low.then(|| {
            format!(
                "The weights average {}, not 1. The logger may lack support, never taking some of the candidate's actions, or \
                 its propensities may be placeholders such as 1. More episodes cure neither, so check these first. \
                 Otherwise rare episodes of great weight have yet to show.",
                short(self.report.mean_weight)
            )
        });
        let sentences: Vec<String> = low_weights.into_iter().chain(self.forecast()).collect();
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }

    /// Roughly how many more episodes would settle it.
    pub(crate) fn more_episodes(&self) -> Option<u64> {
        match self.report.outlook? {
            Outlook::More(more, _) | Outlook::MoreIfTypical(more, _) | Outlook::TooMany(more) => Some(rough(more)),
            _ => None,
        }
    }

    fn forecast(&self) -> Option<String> {
        let report = &self.report;
        Some(match report.outlook? {
            _ if report.episodes == 0 => "No episode has been counted yet.".to_owned(),
            Outlook::More(more, verdict) => format!("At this rate, roughly {} would {} it.", counted(rough(more), "more episode"), verdict.label()),
            Outlook::MoreIfTypical(more, verdict) => format!(
                "The log has yet to show some of what the candidate does. Only if that turns out like the rest would roughly {} {} it.",
                counted(rough(more), "more episode"),
                verdict.label()
            ),
            Outlook::TooMany(more) => format!(
                "This log is hopeless: it would take roughly {}, if any number does. {}",
                counted(rough(more), "more episode"),
                if self.specification.weights == Weights::OnPolicy {
                    "The candidate is too close to its limit for the declared range."
                } else {
                    "Log episodes of the candidate itself, or try one that is closer to the logger or further from its limit."
                }
            ),
            Outlook::Drift(Drift { requirement, episodes, bound }) => {
                let requirement = &self.specification.requirements[requirement];
                let is_floor = requirement.rule.expectation().is_some_and(|it| it.is_reward || it.improvement().is_some());
                format!(
                    "On their own, the latest episodes reject: against {}, the last {} put it at no {} than {}. Conditions may have changed, \
                     and the bounds above are on the mean over all episodes. Find what changed, and gate on the episodes \
                     since then with --last N, taking N from that change and not from the verdicts. If the log has no dates and is not in the order of time, sort it so.",
                    self.terms.requirement(requirement),
                    counted(episodes, "episode"),
                    if is_floor { "more" } else { "less" },
                    outward(bound, is_floor)
                )
            }
            Outlook::ImplausibleWeights => format!(
                "The importance weights are implausible: their mean is {}, and true probabilities would put it at 1{}. \
                 Check the behaviour probabilities, and that the two columns are not swapped. No verdict is given on such a log.",
                short(report.mean_weight),
                if matches!(self.specification.weights, Weights::Capped(_)) { " under full support" } else { " or less at every step" }
            ),
            Outlook::ImplausibleActions => "The candidate's actions were taken less often than the behaviour probabilities say. Something may \
                 overrule the logger, such as a fallback or a filter: log the probabilities of what was really served, and check that \
                 the actions are numbered as the probabilities are. No verdict is given on such a log.".to_owned(),
            Outlook::CrossedBounds => "A lower bound is above its upper bound, so the log contradicts itself. Check the behaviour \
                 probabilities, and that no prediction knows the outcome of its own row. No verdict is given on such a log.".to_owned(),
            Outlook::Hopeless(Hopeless { divergence_per_step, length, log10_dilution, fewest_on_policy_episodes }) => format!(
                "Off-policy data is hopeless at this horizon: over {} steps, it takes about 1e{log10_dilution:.0} logged episodes to be worth one of the \
                 candidate's own. Gate on-policy episodes of the candidate itself, which takes at least {}. Or try a candidate \
                 that is closer to the logger: the mean of (ratio − 1)² is {} a step, and about {} would do.",
                short(length),
                counted(fewest_on_policy_episodes, "episode"),
                short(divergence_per_step),
                short(length.recip())
            ),
            Outlook::Stalled if report.unseen_share > 0.0 => "More episodes like these will not settle it. Log them to their end, or for longer.".to_owned(),
            Outlook::Stalled if self.specification.weights == Weights::OnPolicy => "More episodes like these will not settle it: the data put the candidate exactly at the limit.".to_owned(),
            Outlook::Stalled => "More episodes like these will not settle it: the data put the candidate at the limit, or never show some of its actions.".to_owned(),
        })
    }
}

/// A count in two significant digits, rounded up.
pub(crate) fn rough(count: u64) -> u64 {
    count.next_multiple_of(10u64.pow(count.max(10).ilog10() - 1))
}

impl Answer for Gating {
    fn respelled_json(&self, spelling: Spelling) -> Value {
        records::to_json(self.record(), spelling)
    }

    fn summary(&self) -> Summary {
        let report = &self.report;
        let source = words::logs(&self.sources);
        let worth = if self.specification.weights == Weights::OnPolicy {
            String::new()
        } else {
            format!(", worth {} of the candidate's own", short(report.effective_episodes))
        };
        let mut summary = Summary::new(format!("{source}: {}{worth}", counted(report.episodes, "episode")));
        let has_test = self.specification.has_test();
        let has_improvement = self.specification.requirements.iter().any(|it| it.rule.improvement().is_some());
        let verdict = match report.verdict {
            _ if !has_test => "Bounds with no verdict, each pair",
            Verdict::Accept if has_improvement => "Accept: the candidate meets every requirement",
            Verdict::Reject if has_improvement => "Reject: the candidate misses a requirement",
            Verdict::Accept => "Accept: the candidate keeps its limits",
            Verdict::Reject => "Reject: the candidate breaks a limit",
            Verdict::Undecided => "Undecided: the log does not settle it",
        };
        let shared = words::over_candidates(self.candidates);
        summary.verdict(
            format!("{verdict}{} at {} confidence{shared}", if has_test { "," } else { "" }, percent(self.confidence)),
            Evidence::Statistical.label(),
            self.status().tone(),
        );
        let figures = |bounds: &Bounds| {
            [
                self.terms.requirement(&bounds.requirement),
                short(bounds.estimate),
                outward(bounds.lower, false),
                outward(bounds.upper, true),
            ]
        };
        if has_test {
            let row = |bounds: &Bounds| {
                let [requirement, estimate, lower, upper] = figures(bounds);
                [requirement, estimate, lower, upper, bounds.verdict.label().to_owned()]
            };
            summary.table(["Requirement", "Estimate", "At least", "At most", "Verdict"], report.bounds.iter().map(row));
        } else {
            summary.table(["Mean of", "Estimate", "At least", "At most"], report.bounds.iter().map(figures));
        }
        for bounds in report.bounds.iter().filter(|bounds| short(bounds.estimate) != short(bounds.unclipped_estimate)) {
            let requirement = self.terms.requirement(&bounds.requirement);
            summary.text(format!("For {requirement}, importance sampling gives a value outside the bounds, so the estimate is the nearer bound."));
        }
        if report.cut_off_episodes > 0 {
            let (count, share) = (counted(report.cut_off_episodes, "episode"), percent(report.unseen_share));
            summary.text(format!("The log cuts off {count}, which leaves {share} of the horizon unseen. The bounds take the worst case there, and the estimates take 0."));
        }
        self.describe_segments(&mut summary);
        self.outlook().iter().chain(&self.notes).for_each(|sentence| summary.text(sentence));
        summary.text(self.terms.declarations(&self.specification));
        summary.text(words::assuming(&self.assumptions()));
        summary
    }

    fn advice(&self) -> Vec<String> {
        pages::gate::advice(self)
    }

    fn figures(&self) -> Vec<Figure> {
        if self.segments.is_empty() { pages::gate::figures(self) } else { pages::segments::figures(self) }
    }

    fn status(&self) -> Status {
        match self.report.verdict {
            _ if !self.specification.has_test() => Status::Done,
            verdict => verdict.into(),
        }
    }
}
