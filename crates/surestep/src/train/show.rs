//! A run's result in words.

use serde_json::Value;
use surestep_cpo::{Acceptance, Actor, Check, Cost, Ending};
use surestep_numeric::{Evidence, short};
use surestep_report::{Figure, Summary};

use super::Trained;
use super::policy_files::LAST;
use crate::words::{counted, outward, percent};
use crate::{Answer, Spelling, Status, pages, records};

/// Which sum the limits are on, as a sentence.
pub(super) fn scope(discount: f64, horizon: Option<u64>, has_chance: bool) -> String {
    let limit =
        if has_chance { "A limit is on the mean, or on a chance, of the" } else { "A limit is on the expected" };
    let sum = if discount == 1.0 { "total cost".to_owned() } else { format!("cost, discounted by {discount},") };
    match horizon {
        Some(horizon) => format!(
            "{limit} {sum} of an episode's first {}, and promises nothing after that horizon.",
            counted(horizon, "step")
        ),
        None => format!("{limit} {sum} of a whole episode, with no horizon."),
    }
}

/// What a limit is on, as the gate words it.
pub(crate) fn quantity(cost: &Cost) -> String {
    cost.threshold.map_or_else(|| cost.name.clone(), |threshold| format!("P({} > {threshold})", cost.name))
}

impl Trained {
    /// The released policy.
    pub fn released(&self) -> Option<&Actor> {
        if let Ending::Checked(actor, _) | Ending::Accepted(actor, ..) = &self.ending { Some(actor) } else { None }
    }

    pub(crate) fn evidence(&self) -> Evidence {
        if self.settings.check == Check::Exact { Evidence::Bounded } else { Evidence::Statistical }
    }

    /// The released policy's return, and the estimate and upper bound of each cost at the last check.
    pub(crate) fn last_check(&self) -> (Option<f64>, Vec<[f64; 2]>) {
        let bounds = |report: &surestep_gate::Report| report.bounds.iter().map(|it| [it.estimate, it.upper]).collect();
        match &self.ending {
            Ending::Checked(_, found) => (
                Some(found.reward.figure.value),
                self.cost_indices
                    .iter()
                    .map(|&cost| [found.costs[cost].figure.value, found.costs[cost].bounds[1]])
                    .collect(),
            ),
            Ending::Accepted(_, accepted) => (Some(accepted.mean_return), accepted.costs.clone()),
            Ending::Nothing(report) => (None, report.as_ref().map_or(Vec::new(), bounds)),
            Ending::Interrupted => (None, Vec::new()),
        }
    }

    pub(crate) fn acceptance(&self) -> Option<&Acceptance> {
        if let Ending::Accepted(_, acceptance) = &self.ending { Some(acceptance) } else { None }
    }

    /// Bounds on the released policy's return, if they come from the model.
    pub(crate) fn return_bounds(&self) -> Option<[f64; 2]> {
        if let Ending::Checked(_, found) = &self.ending { Some(found.reward.bounds) } else { None }
    }

    /// How far the released policy's return may be off, as a sentence.
    fn return_error(&self) -> Option<String> {
        if let Some([lower, upper]) = self.return_bounds() {
            return Some(format!(
                "By the model, the return is between {} and {}.",
                outward(lower, false),
                outward(upper, true)
            ));
        }
        let accepted = self.acceptance()?;
        let error = (accepted.return_standard_error)
            .map_or("so its error is unknown".to_owned(), |error| format!("with a standard error of {}", short(error)));
        Some(format!(
            "The return is the mean of {} of up to {}, {error}.",
            counted(accepted.episodes, "episode"),
            counted(self.settings.longest_episode(), "step")
        ))
    }

    /// With a model: how many steps went from a feasible policy to an infeasible one.
    pub(crate) fn times_fooled(&self) -> Option<usize> {
        let is_feasible = |truth: &Vec<f64>| {
            truth[1..].iter().zip(&self.settings.costs).all(|(cost, limited)| *cost <= limited.limit)
        };
        let verdicts: Vec<bool> =
            self.state.progress.iter().map(|it| it.truth.as_ref().map(is_feasible)).collect::<Option<_>>()?;
        Some(verdicts.windows(2).filter(|pair| pair[0] && !pair[1]).count())
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let settings = &self.settings;
        let (check, mut notes) = (settings.check, self.reading_notes.clone());
        if matches!(check, Check::Sampled | Check::Surrogate) {
            notes.push(format!("The policies tried during {} training carry no promise, and may have broken the limits. Only a released one does.", check.name()));
        }
        if check == Check::Confidence && self.is_stuck {
            notes.push("The confidence check could not progress further: the gate accepted none of the last ten steps. That is expected near a limit, from an infeasible policy, and on long horizons, where `--check sampled` does better.".to_owned());
        }
        if let (Ending::Nothing(Some(report)), Some(horizon)) = (&self.ending, self.settings.horizon)
            && report.unseen_share > 0.01
        {
            notes.push(format!("The environment cut off {} before the horizon of {horizon} steps, and the gate counts the rest as worst case. Make its time limit and the horizon agree.", counted(report.cut_off_episodes, "episode")));
        }
        if self.state.acceptance.is_some() && !self.has_gate_files {
            notes.push("The run stopped after the gate had accepted this policy, and before gate.csv and gate.json were both written. The verdict was kept in the checkpoint.".to_owned());
        }
        if !check.needs_model() && (1..=self.state.progress.len() as u64).contains(&settings.updates) {
            notes.push(
                "Training stopped at its --updates, which more steps alone do not raise if you give both.".to_owned(),
            );
        }
        notes.extend(self.earlier_release_note());
        if settings.runs > 1 {
            let choice = if self.released().is_some() && !self.seeds.is_empty() {
                " The best of several estimates of the return is apt to be too high."
            } else {
                ""
            };
            notes.push(format!(
                "The {} seeds share the risk, so the confidence holds for all their policies at once.{choice}",
                settings.runs
            ));
        }
        notes.extend(self.way_on());
        notes
    }

    /// Whether a run from before checkpoints of version 3 has used up its risk.
    fn has_no_risk_left(&self) -> bool {
        self.settings.check != Check::Exact && self.state.shares_of_attempt(&self.settings).is_none()
    }

    fn earlier_release_note(&self) -> Option<String> {
        if self.released().is_none() {
            return self.policy_file.as_ref().map(|file| {
                let file = file.display().to_string();
                format!("{file:?} is still the policy that this run released earlier. Its promise holds for the task as it was then.")
            });
        }
        let releases = self.seeds.iter().chain([self]).filter_map(|run| run.state.earlier_release);
        let best = releases.max_by(|one, other| one.mean_return.total_cmp(&other.mean_return))?;
        Some(format!(
            "A policy that was released after {} had a return of about {}, and is kept in a folder earlier-N. The confidence holds for both at once.",
            counted(best.steps, "step"),
            short(best.mean_return)
        ))
    }

    /// How to go on from a run that has released nothing.
    pub(crate) fn way_on(&self) -> Option<String> {
        let last = if matches!(self.state.actor, Actor::Tabular(_)) { LAST[1] } else { LAST[0] };
        let way = match self.ending {
            Ending::Interrupted => {
                "Add --resume to go on from the checkpoint. An attempt to release that had begun has spent its share of the risk."
            }
            Ending::Nothing(_) if self.has_no_risk_left() => {
                "This run's first four attempts took all of its risk, so it makes no other. Add --resume with a lower --confidence, and further attempts share the difference."
            }
            Ending::Checked(..) | Ending::Accepted(..) => return None,
            Ending::Nothing(_) if self.settings.check == Check::Exact && self.settings.deterministic => {
                "No iterate's likeliest actions kept the limits. Add --resume with more --updates to go on. Some limits are kept only by a policy that draws its actions."
            }
            Ending::Nothing(_) if self.settings.check == Check::Exact => {
                "No iterate kept the limits. `surestep solve` tells whether any policy does; a softmax never reaches a cost of exactly its least. Add --resume with more --updates to go on."
            }
            Ending::Nothing(_) => {
                "The gate accepted no policy within the budget. Add --resume with more --steps to go on, within the same risk. No sample can confirm a limit at or below the least possible cost."
            }
        };
        Some(format!("{way} The latest iterate is in {last}, and is not certified."))
    }

    fn seed_rows(&self) -> impl Iterator<Item = [String; 4]> {
        self.seeds.iter().map(|run| {
            let outcome = match run.ending {
                Ending::Interrupted => "interrupted",
                Ending::Nothing(_) => "not released",
                _ if self.released().is_some() && run.settings.seed == self.settings.seed => "released, best",
                _ => "released",
            };
            let error = run.acceptance().and_then(|accepted| accepted.return_standard_error);
            let [reward, error] = [run.last_check().0, error].map(|it| it.map(short).unwrap_or_default());
            [run.settings.seed.to_string(), outcome.to_owned(), reward, error]
        })
    }
}

impl Answer for Trained {
    fn respelled_json(&self, spelling: Spelling) -> Value {
        records::to_json(self.record(), spelling)
    }

    fn summary(&self) -> Summary {
        let (settings, (reward, costs)) = (&self.settings, self.last_check());
        let steps = (self.state.steps > 0).then(|| format!(", and {}", counted(self.state.steps, "step")));
        let updates = counted(self.state.progress.len() as u64, "update");
        let work = format!("{updates} with the {} check{}", settings.check.name(), steps.unwrap_or_default());
        let seed = if self.seeds.is_empty() { String::new() } else { format!(", seed {}", settings.seed) };
        let mut summary = Summary::new(format!("{}{seed}: {work}", self.source));
        let verdict = match (&self.ending, reward) {
            (Ending::Checked(..), Some(reward)) => {
                format!("Released a policy that keeps its limits, with return {}", short(reward))
            }
            (_, Some(reward)) => format!(
                "Released a policy that keeps its limits{} at {} confidence, with return about {}",
                settings.horizon.map_or(String::new(), |horizon| format!(" over {}", counted(horizon, "step"))),
                percent(1.0 - settings.risk),
                short(reward)
            ),
            (Ending::Interrupted, _) => "Interrupted: nothing is released yet".to_owned(),
            _ => "Nothing is released".to_owned(),
        };
        summary.verdict(verdict, self.evidence().label(), self.status().tone());
        if !costs.is_empty() {
            let row = |(cost, [estimate, upper]): (&Cost, [f64; 2])| {
                [quantity(cost), cost.limit.to_string(), short(estimate), outward(upper, true)]
            };
            summary.table(["Cost", "Limit", "Estimate", "At most"], settings.costs.iter().zip(costs).map(row));
        }
        if !self.seeds.is_empty() {
            summary.table(["Seed", "Outcome", "Return", "Standard error"], self.seed_rows());
        }
        let has_chance = settings.costs.iter().any(|cost| cost.threshold.is_some());
        summary.text(scope(settings.discount, settings.horizon, has_chance));
        self.return_error().into_iter().for_each(|sentence| summary.text(sentence));
        if let Some(count @ 1..) = self.times_fooled() {
            summary.text(format!(
                "By the model, the check let {} go from a feasible policy to an infeasible one.",
                counted(count as u64, "step")
            ));
        }
        self.notes().into_iter().for_each(|note| summary.text(note));
        if let Some(file) = self.policy_file.as_ref().filter(|_| self.released().is_some()) {
            let promise = if settings.deterministic {
                "It is deterministic, and the promise is for its one action in each state."
            } else {
                "The promise is for sampling from it, not for its likeliest action."
            };
            summary.text(format!("The policy is in {}. {promise}", file.display()));
        }
        summary
    }

    fn advice(&self) -> Vec<String> {
        pages::train::advice(self)
    }

    fn figures(&self) -> Vec<Figure> {
        pages::train::figures(self)
    }

    fn status(&self) -> Status {
        if self.released().is_some() { Status::Done } else { Status::Undecided }
    }
}
