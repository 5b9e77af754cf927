//! A gate that knows the order of its episodes.
//!
//! A gate speaks of the mean over all episodes. If the cost has lately risen, that mean can keep a limit which the policy
//! now breaks. So acceptance is withheld while the latest episodes on their own reject. Withholding never makes a verdict
//! wrong. Where nothing drifts it is rare: the windows are nested, so Ville's inequality bounds its chance by δ at each look.

use crate::histogram::Histogram;
use crate::recent::{End, Scored, Sequence};
use crate::scale::Side;
use crate::{Drift, Episode, Gate, GateError, Outlook, Report, Verdict, Weights};

/// The nodes of a compact timeline's histograms, in one coordinate and in two.
const COMPACT_NODES: usize = 440;
const COMPACT_NODES_IN_TWO: usize = 880;

/// Where the latest episodes are, among those in the order in which they began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Latest {
    /// At the end.
    #[default]
    Last,
    /// At the beginning, as in a log that is sorted newest first.
    First,
    /// At either, as in several logs that are each sorted so, or one whose order is not known.
    Either,
}

/// A gate, with how it came to its bounds and what its latest episodes say.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Timeline {
    gate: Gate,
    /// Copies of the gate at a few dozen episode counts. Bounds are slow to find, so they wait until they are asked for.
    earlier: Vec<Gate>,
    next_copy: u64,
    /// For each requirement, the scores that speak against it.
    sequences: Vec<Sequence>,
    /// Where the latest episodes are.
    pub latest: Latest,
}

impl Timeline {
    /// Feeds `gate`.
    pub fn new(gate: Gate) -> Self {
        let sequences = vec![Sequence::new(gate.specification.weights); gate.scales.len()];
        Self { gate, earlier: Vec::new(), next_copy: 0, sequences, latest: Latest::default() }
    }

    /// Feeds a `gate` that has no episodes yet, in about 100 kB: it keeps no history, and scores that take many values
    /// move to a coarser grid, which can only widen the bounds.
    pub(crate) fn compact(mut gate: Gate) -> Self {
        let weights = gate.specification.weights;
        let nodes = if matches!(weights, Weights::Capped(_)) { COMPACT_NODES_IN_TWO } else { COMPACT_NODES };
        gate.tallies.iter_mut().for_each(|tally| tally.scores.fill(Histogram::small(nodes)));
        gate.weight_scores.fill(Histogram::small(COMPACT_NODES));
        Self { sequences: vec![Sequence::compact(weights); gate.scales.len()], next_copy: u64::MAX, ..Self::new(gate) }
    }

    /// Lets it reject, see drift and doubt the weights at only this `share` of its risk.
    pub(crate) fn share_alarms(&mut self, share: f64) {
        self.gate.alarm_share = share;
    }

    /// Adds the episodes of another shard, whose numbers for the time at which they began are on the same scale.
    pub fn merge(&mut self, other: Self) -> Result<(), GateError> {
        self.gate.merge(&other.gate)?;
        self.sequences.iter_mut().zip(other.sequences).for_each(|(sequence, other)| sequence.merge(other));
        self.keep_copy();
        Ok(())
    }

    /// The gate on all episodes, whatever their order.
    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// Counts an episode as [`Gate::finish`] does. `began` is any number that rises with the time at which it began.
    #[inline]
    pub fn finish(&mut self, episode: &mut Episode, began: u128) {
        for (sequence, scale) in self.sequences.iter_mut().zip(&self.gate.scales) {
            let (score, weight) = scale.scored(Side::Fails, episode, self.gate.specification.weights);
            sequence.add(Scored { began, score, weight });
        }
        self.gate.finish(episode);
        self.keep_copy();
    }

    #[inline]
    fn keep_copy(&mut self) {
        let count = self.gate.episodes();
        if count >= self.next_copy {
            self.earlier.push(self.gate.clone());
            self.next_copy = count + 1 + if count < 10_000 { count / 3 } else { count };
        }
    }

    /// The gate at some earlier counts of episodes, and at the last.
    pub fn history(&self) -> Vec<Gate> {
        let earlier = self.earlier.iter().filter(|gate| gate.episodes() < self.gate.episodes());
        earlier.chain([&self.gate]).cloned().collect()
    }

    /// The latest episodes that reject most clearly on their own, if any do.
    fn drift(&self) -> Option<Drift> {
        let ends = match self.latest {
            Latest::Last => &[End::Last][..],
            Latest::First => &[End::First],
            Latest::Either => &[End::Last, End::First],
        };
        let risk = self.gate.rejection_risk();
        let mut clearest: Option<(f64, usize, u64, _)> = None;
        for (requirement, sequence) in self.sequences.iter().enumerate() {
            let Some(level) = self.gate.level(requirement, Side::Fails) else { continue };
            for &end in ends {
                sequence.for_each_window(end, |episodes, scores| {
                    let wealth = self.gate.plain_wealth(requirement, Side::Fails, scores);
                    let best_bet = wealth.best_bet(level);
                    if wealth.refutes(level, risk) && clearest.as_ref().is_none_or(|(most, ..)| best_bet > *most) {
                        clearest = Some((best_bet, requirement, episodes, wealth));
                    }
                });
            }
        }
        let (_, requirement, episodes, wealth) = clearest?;
        let scale = &self.gate.scales[requirement];
        let least = scale.best + scale.width() * wealth.lower_bound(risk);
        Some(Drift { requirement, episodes, bound: scale.sign * least.max(scale.limit?) })
    }

    /// The gate's verdict, unless that is to accept and the latest episodes reject.
    pub fn verdict(&self) -> Verdict {
        match self.gate.verdict() {
            Verdict::Accept if self.drift().is_some() => Verdict::Undecided,
            verdict => verdict,
        }
    }

    /// That verdict with its figures, which are about all episodes. No acceptance is forecast while the latest reject.
    pub fn report(&self) -> Report {
        let mut report = self.gate.report();
        let leans_to_accept = report.verdict == Verdict::Accept
            || matches!(
                report.outlook,
                Some(Outlook::More(_, Verdict::Accept) | Outlook::MoreIfTypical(_, Verdict::Accept))
            );
        if let Some(drift) = leans_to_accept.then(|| self.drift()).flatten() {
            report.verdict = Verdict::Undecided;
            report.bounds[drift.requirement].verdict = Verdict::Undecided;
            report.outlook = Some(Outlook::Drift(drift));
        }
        report
    }
}
