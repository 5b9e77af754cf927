//! The verdict on all segments together, and its words.

use rayon::prelude::*;
use surestep_formats::natural_order;
use surestep_gate::{Gate, Outlook, Timeline, Verdict};
use surestep_report::Summary;

use super::{GateOptions, Gating};
use crate::words::{counted, outward};

/// So many segments are shown, and so many of them with what they need.
const MOST_SHOWN: usize = 12;
const MOST_ADVISED: usize = 3;

impl Gating {
    /// The verdict on the `timelines` of the values of `column`, with the figures of all their episodes.
    pub(super) fn of_segments(
        sources: Vec<String>,
        blank: Gate,
        timelines: Vec<(String, Timeline)>,
        column: &str,
        options: &GateOptions,
    ) -> Self {
        let mut pooled = blank;
        for (_, timeline) in &timelines {
            pooled.merge(timeline.gate()).expect("every segment has the same question");
        }
        let decide = |(name, timeline): (String, Timeline)| {
            let gating = Self::new(vec![format!("{column}={name}")], &timeline, options, Vec::new());
            (name, Self { history: Vec::new(), ..gating })
        };
        let mut segments: Vec<(String, Self)> = timelines.into_par_iter().map(decide).collect();
        segments.sort_by(|(one, _), (other, _)| natural_order(one, other));

        let count = counted(segments.len() as u64, "segment");
        let answer = if options.has_test() { "verdict" } else { "answer" };
        let coverage =
            format!("The {answer} covers the {count} of {column:?} in the logs. One with no episodes is not covered.");
        let mut all = Self::new(sources, &Timeline::new(pooled), options, vec![coverage]);
        let reports = || segments.iter().map(|(_, segment)| &segment.report);
        // Wrong probabilities may show only in all episodes together.
        if !all.report.outlook.is_some_and(Outlook::doubts_the_log) {
            all.report.verdict = Verdict::of_all(reports().map(|report| report.verdict));
            for (index, bounds) in all.report.bounds.iter_mut().enumerate() {
                bounds.verdict = Verdict::of_all(reports().map(|report| report.bounds[index].verdict));
            }
            all.report.outlook = None;
        }
        Self { segments, ..all }
    }

    /// The segments that reject, then the undecided, then the rest.
    pub(crate) fn worst_segments(&self) -> Vec<&(String, Self)> {
        let with = |verdict| self.segments.iter().filter(move |(_, segment)| segment.report.verdict == verdict);
        [Verdict::Reject, Verdict::Undecided, Verdict::Accept].into_iter().flat_map(with).collect()
    }

    /// Adds the segments to `summary`, if there are any.
    pub(super) fn describe_segments(&self, summary: &mut Summary) {
        if self.segments.is_empty() {
            return;
        }
        let tally = [Verdict::Accept, Verdict::Reject, Verdict::Undecided].map(|verdict| {
            let count = self.segments.iter().filter(|(_, segment)| segment.report.verdict == verdict).count();
            format!("{count} {}", verdict.label())
        });
        let has_test = self.specification.has_test();
        summary.text(if has_test {
            format!(
                "Those figures are of all episodes, and those verdicts need every segment. The segments: {}.",
                tally.join(", ")
            )
        } else {
            "Those figures are of all episodes. Each segment's bounds hold on their own:".to_owned()
        });
        let worst = self.worst_segments();
        let rows = worst.iter().take(MOST_SHOWN).flat_map(|(name, segment)| {
            segment.report.bounds.iter().map(|bounds| {
                [
                    name.clone(),
                    segment.report.episodes.to_string(),
                    self.terms.requirement(&bounds.requirement),
                    outward(bounds.lower, false),
                    outward(bounds.upper, true),
                    if has_test { bounds.verdict.label() } else { "none" }.to_owned(),
                ]
            })
        });
        summary.table(["Segment", "Episodes", "Requirement", "At least", "At most", "Verdict"], rows);
        if worst.len() > MOST_SHOWN {
            summary.text(format!("--json also has the other {}.", worst.len() - MOST_SHOWN));
        }
        let advice = worst.iter().filter_map(|(name, segment)| Some(format!("{name:?}: {}", segment.outlook()?)));
        advice.take(MOST_ADVISED).for_each(|sentence| summary.text(sentence));
    }
}
