//! `evaluate` on a task: runs a saved policy on fresh episodes.

use serde_json::Value;
use surestep_cpo::{Actor, Episodes, Rollouts};
use surestep_gate::{Report, Timeline, Verdict, Weights};
use surestep_model::{Faults, Watch, stream};
use surestep_numeric::{Evidence, short};
use surestep_report::{Figure, Summary};

use super::{Subject, TrainOptions};
use crate::words::{counted, outward};
use crate::{Answer, Spelling, Status, pages, records};

const EPISODES_AT_ONCE: u64 = 2_000;
const STEPS_AT_ONCE: u64 = 200_000;
/// Training draws from low streams, so these episodes are new even with the seed of the run.
const FIRST_DRAW: u64 = 1 << 62;

/// A policy's figures on fresh episodes.
#[derive(Clone, Debug)]
pub struct Assessed {
    /// The task.
    pub source: String,
    /// The mean return, and its standard error.
    pub reward: (f64, f64),
    /// The limit on each cost.
    pub limits: Vec<f64>,
    /// The discount of the return and of the limits.
    pub discount: f64,
    /// The steps over which they are summed, if that is bounded.
    pub horizon: Option<u64>,
    /// The gate's view of the costs, at 95% confidence.
    pub report: Report,
    /// The costs of the environment that have no limit.
    pub ignored: Vec<String>,
    /// What was noticed.
    pub notes: Vec<String>,
}

/// Runs `actor` for `count` episodes.
///
/// # Errors
/// If there are fewer than two, or the task breaks what it declared.
pub fn assess(subject: &Subject<'_>, actor: &Actor, count: u64, seed: u64, watch: &Watch) -> Result<Assessed, Faults> {
    crate::options::require(count >= 2, "episodes", "a standard error needs two episodes", "give at least 2")?;
    let settings =
        TrainOptions { check: Some(surestep_cpo::Check::Sampled), ..Default::default() }.settings(subject, None)?;
    let rollouts = Rollouts {
        task: &*subject.task,
        place: subject.place.clone(),
        costs: &settings.costs,
        longest: settings.longest_episode(),
    };
    let refused = |error| subject.place.fault(error, "declare the true range of the costs");
    let mut timeline = Timeline::new(settings.gate(1, Weights::OnPolicy).map_err(refused)?);
    let (mut sum, mut squares) = (0.0, 0.0);
    let at_once = (STEPS_AT_ONCE / rollouts.longest).clamp(16, EPISODES_AT_ONCE);
    for first in (0..count).step_by(at_once as usize).take_while(|_| !watch.is_stopped()) {
        let episodes: Episodes =
            rollouts.run(actor, at_once.min(count - first) as usize, &mut stream(seed, FIRST_DRAW + first))?;
        let ((mean, variance), size) = (episodes.moments(0, settings.discount), episodes.spans.len() as f64);
        (sum, squares) = (sum + size * mean, squares + (size - 1.0) * variance + size * mean * mean);
        episodes.feed(&mut timeline, None).map_err(refused)?;
        watch.set(timeline.gate().episodes(), count);
    }
    let (size, limits) = (timeline.gate().episodes() as f64, settings.costs.iter().map(|cost| cost.limit).collect());
    let reward = (sum / size, ((squares - sum * sum / size).max(0.0) / (size - 1.0) / size).sqrt());
    Ok(Assessed {
        source: subject.place.source.to_string(),
        reward,
        limits,
        discount: settings.discount,
        horizon: settings.horizon,
        report: timeline.report(),
        ignored: subject.task.ignored(),
        notes: subject.ignored_notes(),
    })
}

impl Assessed {
    fn verdict(&self) -> (&'static str, Status) {
        match self.report.verdict {
            Verdict::Accept => ("feasible", Status::Done),
            Verdict::Reject => ("infeasible", Status::Unsound),
            Verdict::Undecided => ("undecided", Status::Undecided),
        }
    }
}

impl Answer for Assessed {
    fn respelled_json(&self, spelling: Spelling) -> Value {
        records::to_json(self.record(), spelling)
    }

    fn summary(&self) -> Summary {
        let mut summary = Summary::new(format!("{}: {}", self.source, counted(self.report.episodes, "fresh episode")));
        summary.verdict(
            format!("The policy is {}, at 95% confidence", self.verdict().0),
            Evidence::Statistical.label(),
            self.status().tone(),
        );
        let row = |(it, limit): (&surestep_gate::Bounds, &f64)| {
            [
                it.requirement.name.clone(),
                limit.to_string(),
                short(it.estimate),
                outward(it.lower, false),
                outward(it.upper, true),
            ]
        };
        summary.table(
            ["Cost", "Limit", "Estimate", "At least", "At most"],
            self.report.bounds.iter().zip(&self.limits).map(row),
        );
        summary.text(super::show::scope(self.discount, self.horizon, false));
        summary.text(format!(
            "Its mean return is {}, with a standard error of {}.",
            short(self.reward.0),
            short(self.reward.1)
        ));
        self.notes.iter().for_each(|note| summary.text(note));
        summary
    }

    fn advice(&self) -> Vec<String> {
        pages::policies::evaluation_advice(self.status())
    }

    fn figures(&self) -> Vec<Figure> {
        pages::policies::assessment(self)
    }

    fn status(&self) -> Status {
        self.verdict().1
    }
}
