//! `learn`: sampled runs of linear learners, over a grid of settings.

mod options;

use std::cmp::Ordering;
use std::path::Path;

use serde_json::Value;
use surestep_formats::{Cell, write_table};
use surestep_learn::{Estimate, Outcome, Plan, Sampling, Setting, Sweep};
use surestep_model::{Faults, Problem, Watch};
use surestep_numeric::{Evidence, short};
use surestep_report::{Figure, Summary, Tone};

pub use options::LearnOptions;

use crate::{Answer, Spelling, Status, pages, records, words};

const SETTING_KEYS: [&str; 4] = ["step_size", "lambda", "eta", "beta"];
const MOST_ROWS_SHOWN: usize = 16;

/// A finished, or interrupted, sweep.
#[derive(Clone, Debug)]
pub struct Learned {
    /// The problem.
    pub problem: Problem<f64>,
    /// What was to be run.
    pub plan: Plan,
    /// Where the transitions came from.
    pub sampling: Sampling,
    /// The settings that finished.
    pub outcomes: Vec<Outcome>,
}

/// Runs `plan` on `problem`. If `watch` stops it, the finished settings are kept.
///
/// # Errors
/// If the problem has no part for these methods, or one that is not defined or that these settings cannot sample.
pub fn learn(problem: Problem<f64>, plan: Plan, watch: &Watch) -> Result<Learned, Faults> {
    let sweep = Sweep::new(&problem, &plan)?;
    let (sampling, outcomes) = (sweep.sampling(), sweep.run(watch));
    Ok(Learned { problem, plan, sampling, outcomes })
}

impl Learned {
    /// For each method that has a [sound](Outcome::is_sound) setting, the one with the least mean error.
    pub fn best(&self) -> impl Iterator<Item = &Outcome> {
        self.best_or_least_bad().filter(|outcome| outcome.is_sound())
    }

    /// The sound setting with the least mean error of all.
    pub(crate) fn best_of_all(&self) -> Option<&Outcome> {
        self.best().min_by(|one, other| one.mean_error.mean.total_cmp(&other.mean_error.mean))
    }

    /// A sentence for each end of the range of step sizes at which some method did best.
    pub(crate) fn edge_notes(&self) -> Vec<String> {
        let tried = |best: &Outcome| {
            let of_method = self.outcomes.iter().filter(|it| it.setting.method == best.setting.method);
            Vec::from_iter(of_method.map(|it| it.setting.step_size.total_cmp(&best.setting.step_size)))
        };
        let note = |(beyond, end, wider): (Ordering, &str, &str)| {
            let is_at_edge = |best: &&Outcome| {
                let tried = tried(best);
                !best.setting.method.is_least_squares() && tried.contains(&beyond.reverse()) && !tried.contains(&beyond)
            };
            let methods: Vec<&str> = self.best().filter(is_at_edge).map(|best| best.setting.method.name()).collect();
            (!methods.is_empty()).then(|| {
                format!(
                    "The best step size of {} is the {end} that was tried, so a {wider} one may do better. Widen --step-size.",
                    methods.join(", ")
                )
            })
        };
        let ends = [(Ordering::Greater, "greatest", "greater"), (Ordering::Less, "least", "smaller")];
        ends.into_iter().filter(|_| self.status() == Status::Done).filter_map(note).collect()
    }

    /// The verdict and its tone, and a count of the settings that failed if the verdict does not give it.
    ///
    /// A sweep is meant to reach step sizes that fail, so it is healthy if each method has a sound setting.
    fn headline(&self) -> (String, Tone, Option<String>) {
        let settings = words::counted(self.outcomes.len() as u64, "setting");
        let diverging = self.outcomes.iter().filter(|it| it.diverged_runs > 0).count();
        let is_growing = |it: &&Outcome| it.error_grew() || (it.grows_in_expectation() && it.is_rising());
        let failures = match (diverging, self.outcomes.iter().filter(is_growing).count()) {
            (0, 0) => None,
            (0, growing) => Some(format!("No run has diverged yet, but the error grows in {growing} of {settings}")),
            _ => Some(format!("Runs diverged in {diverging} of {settings}")),
        };
        let is_healthy = self.best().count() == self.best_or_least_bad().count();
        let tone = if is_healthy { Tone::Good } else { Tone::Open };
        match (self.best_of_all(), failures) {
            (_, failures) if self.status() == Status::Undecided => {
                (format!("Interrupted after {settings} of {}", self.plan.settings.len()), Tone::Open, failures)
            }
            (_, None) => (format!("No run diverged in {settings}"), tone, None),
            (None, Some(failures)) => (failures, Tone::Bad, None),
            (Some(Outcome { setting, .. }), failures) => (
                format!("The best of {settings} is {} with {}", setting.method.name(), self.setting_text(setting)),
                tone,
                failures,
            ),
        }
    }

    /// For each method, its [`least_bad`] setting.
    pub(crate) fn best_or_least_bad(&self) -> impl Iterator<Item = &Outcome> {
        let by_method = self.outcomes.chunk_by(|one, other| one.setting.method == other.setting.method);
        by_method.filter_map(least_bad)
    }

    /// The values of [`SETTING_KEYS`] that the method has.
    pub(crate) fn parameters(&self, setting: &Setting) -> [Option<f64>; 4] {
        let Setting { method, step_size, lambda, eta, beta } = *setting;
        [
            (!method.is_least_squares()).then_some(step_size),
            method.control().is_none().then_some(lambda),
            method.has_second_weights().then_some(eta),
            method.is_emphatic().then(|| beta.unwrap_or(self.problem.gamma())),
        ]
    }

    /// Writes each setting's error over time, with its standard error.
    pub fn write_curves(&self, path: &Path) -> Result<(), Faults> {
        let headers = [&["method"][..], &SETTING_KEYS, &["step", "error", "standard_error", "diverged_runs"]].concat();
        let rows = self.outcomes.iter().flat_map(|outcome| {
            outcome.curve.iter().map(|point| {
                let figures = [
                    Some(point.step as f64),
                    Some(point.error.mean),
                    point.error.standard_error(),
                    Some(point.diverged_runs as f64),
                ];
                [outcome.setting.method.name().into()]
                    .into_iter()
                    .chain(self.parameters(&outcome.setting).into_iter().chain(figures).map(Cell::Number))
                    .collect()
            })
        });
        Ok(write_table(path, &headers, rows)?)
    }

    pub(crate) fn setting_text(&self, setting: &Setting) -> String {
        let named = ["α", "λ", "η", "β"]
            .into_iter()
            .zip(self.parameters(setting))
            .filter_map(|(name, value)| Some(format!("{name} = {}", short(value?))));
        let rules = ["ε", "κ"].into_iter().zip(self.control_parameters(setting));
        let rules =
            rules.filter_map(|(name, value)| Some(format!("{name} = {}", short(value.filter(|it| *it > 0.0)?))));
        named.chain(rules).collect::<Vec<_>>().join(", ")
    }

    /// ε and the ridge, where the method has them.
    pub(crate) fn control_parameters(&self, setting: &Setting) -> [Option<f64>; 2] {
        let method = setting.method.control();
        let rules = &self.plan.control;
        [method.filter(|method| method.explores()).map(|_| rules.epsilon), method.map(|_| rules.ridge)]
    }

    /// The true return of the last greedy policy, if every run has one.
    pub(crate) fn greedy_return<'a>(&self, outcome: &'a Outcome) -> Option<&'a Estimate> {
        Some(&outcome.greedy_return).filter(|estimate| estimate.count == self.plan.runs)
    }
}

/// The sound setting with the least mean error, or else the one with the fewest diverged runs and then the least mean error.
pub(crate) fn least_bad<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> Option<&'a Outcome> {
    let faults = |outcome: &Outcome| (!outcome.is_sound(), outcome.diverged_runs);
    outcomes.into_iter().min_by(|one, other| {
        faults(one).cmp(&faults(other)).then(one.mean_error.mean.total_cmp(&other.mean_error.mean))
    })
}

/// Why a setting is not to be recommended, if it is not.
pub(crate) fn objection(outcome: &Outcome) -> Option<&'static str> {
    if outcome.diverged_runs > 0 {
        Some("diverged")
    } else if outcome.error_grew() {
        Some("error grew")
    } else if outcome.grows_in_expectation() {
        Some("grows in expectation")
    } else {
        outcome.is_rising().then_some("error rising")
    }
}

pub(crate) fn with_error(estimate: &Estimate) -> String {
    let error = estimate
        .standard_error()
        .map_or(String::new(), |error| format!(" ± {}", short(format!("{error:.1e}").parse().unwrap_or(error))));
    if estimate.mean.is_finite() { short(estimate.mean) + &error } else { "overflowed".to_owned() }
}

impl Answer for Learned {
    /// An array, which is printed a line for each setting.
    fn respelled_json(&self, spelling: Spelling) -> Value {
        records::to_json(self.record(), spelling)
    }

    fn summary(&self) -> Summary {
        let (mut summary, plan) = (Summary::new(words::title(&self.problem)), &self.plan);
        let (verdict, tone, failures) = self.headline();
        summary.verdict(verdict, Evidence::Statistical.label(), tone);
        failures.into_iter().for_each(|failures| summary.text(failures + "."));
        let source = self.sampling.phrase();
        let error =
            if plan.is_control() { "distance from the action values that the method aims at" } else { "value error" };
        let is_all = self.outcomes.len() <= MOST_ROWS_SHOWN;
        let shown: Vec<&Outcome> =
            if is_all { self.outcomes.iter().collect() } else { self.best_or_least_bad().collect() };
        let which = match (is_all, shown.iter().all(|it| it.is_sound())) {
            (true, _) => "",
            (false, true) => " This is the best setting of each method; --json gives them all.",
            (false, false) => " This is one setting of each method; --json gives them all.",
        };
        summary.text(format!(
            "Each had {} of {} {source}. Errors are the root mean square {error}, ± its standard error.{which}",
            words::counted(plan.runs, "run"),
            words::counted(plan.steps, "step")
        ));
        let has_choice = self.best_or_least_bad().count() < self.outcomes.len();
        let is_best = |outcome: &Outcome| has_choice && self.best().any(|best| best.setting == outcome.setting);
        let row = |it: &&Outcome| {
            let remark = objection(it).or((is_all && is_best(it)).then_some("best"));
            let name = it.setting.method.name().to_owned() + &remark.map_or(String::new(), |it| format!(" ({it})"));
            [
                name,
                self.setting_text(&it.setting),
                with_error(&it.mean_error),
                with_error(&it.final_error),
                it.diverged_runs.to_string(),
            ]
        };
        summary.table(["Method", "Setting", "Mean error", "Final error", "Diverged runs"], shown.iter().map(row));
        if shown.iter().any(|it| self.greedy_return(it).is_some()) {
            summary.text("A small error need not mean a good policy. This is the true return of the last greedy one:");
            let row = |it: &&Outcome| {
                let value = with_error(self.greedy_return(it)?);
                Some([it.setting.method.name().to_owned(), self.setting_text(&it.setting), value])
            };
            summary.table(["Method", "Setting", "Return"], shown.iter().filter_map(row));
        }
        let unsound: Vec<&str> =
            self.best_or_least_bad().filter(|it| !it.is_sound()).map(|it| it.setting.method.name()).collect();
        if has_choice && !unsound.is_empty() {
            summary.text(format!(
                "No setting of {} is recommended: in each, the error grew or is set to grow.",
                unsound.join(", ")
            ));
        }
        self.edge_notes().into_iter().for_each(|note| summary.text(note));
        let grows = |it: &&&Outcome| {
            it.growth_rate.count > 0 && (it.diverged_runs > 0 || it.expected_growth_rate.is_some_and(|rate| rate > 0.0))
        };
        let row = |it: &&Outcome| {
            let interval = it
                .growth_rate
                .interval()
                .map_or(String::new(), |[low, high]| format!(" ({} to {})", short(low), short(high)));
            [
                it.setting.method.name().to_owned(),
                self.setting_text(&it.setting),
                short(it.growth_rate.mean) + &interval,
                it.expected_growth_rate.map_or(String::new(), short),
            ]
        };
        if shown.iter().any(|it| grows(&it)) {
            summary.text("The logarithm of the error grows by this much in a step:");
            summary.table(
                ["Method", "Setting", "Sampled runs (95% interval)", "Expected update"],
                shown.iter().filter(grows).map(row),
            );
        }
        if self.status() == Status::Undecided {
            summary.text(format!(
                "The sweep was interrupted, with {} to go.",
                words::counted((plan.settings.len() - self.outcomes.len()) as u64, "setting")
            ));
        }
        if self.problem.prediction.is_some() && self.problem.control.is_some() {
            let (part, method) = if plan.is_control() { ("prediction", "td") } else { ("control", "q-learning") };
            summary.text(format!("The problem's [{part}] was not run; `--method {method}` runs it."));
        }
        self.problem.notes.iter().for_each(|note| summary.text(note));
        summary
    }

    fn advice(&self) -> Vec<String> {
        pages::learn::advice(self)
    }

    fn figures(&self) -> Vec<Figure> {
        pages::learn::figures(self)
    }

    fn status(&self) -> Status {
        if self.outcomes.len() < self.plan.settings.len() { Status::Undecided } else { Status::Done }
    }
}
