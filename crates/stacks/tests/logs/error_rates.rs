//! Each interval holds at every look in at least 95% of seeded runs. `--nocapture` prints each rate.

use rayon::prelude::*;
use surestep_gate::{Expectation, Rule, Specification};
use surestep_stacks::{ENDED, Start, StateLog, StatePolicy, judge};

use crate::beds::{Bed, RISK, capped, chain, cost, outcome, policy, question, random_bed, reward, seeded};

const RUNS: u64 = 100;
const LOOKS: [usize; 5] = [3, 10, 30, 100, 300];

struct Case {
    bed: Bed,
    policy: StatePolicy,
    start: Start,
    question: Specification,
}

impl Case {
    /// The bed's own logger is the candidate.
    fn new(bed: Bed, question: Specification) -> Self {
        Self { policy: policy(&bed.logger), start: bed.start(), bed, question }
    }

    fn mixed(bed: Bed, question: Specification) -> Self {
        let policy = policy(&[vec![0.8, 0.2], vec![0.0, 1.0], vec![1.0, 0.0], vec![0.3, 0.7]]);
        Self { policy, start: Start::Logged, bed, question }
    }

    fn truth(&self) -> f64 {
        self.bed.value(&self.policy, &self.question, |it| it.cost)
    }

    /// The logger favours the action that was last followed by a low cost, so it depends on the outcomes so far.
    fn adapted_logger(&self, log: &StateLog) -> Vec<Vec<f64>> {
        let mut logger = self.bed.logger.clone();
        if let (Some(row), Some(cost), 2) = (log.rows.last(), log.amounts[0].1.last(), logger[0].len()) {
            let first = if (*cost < 0.5) == (row.action == 0) { 0.85 } else { 0.15 };
            logger.fill(vec![first, 1.0 - first]);
        }
        logger
    }

    /// Requires the error rate of the first requirement's interval, and returns its mean width at the last look.
    fn check_against(&self, name: &str, truth: f64) -> f64 {
        let run = |seed: u64| {
            let mut log = self.bed.empty_log();
            let random = &mut seeded(seed);
            let (mut errs, mut width, mut episodes) = (false, 0.0, 0);
            for look in LOOKS {
                for _ in std::mem::replace(&mut episodes, look)..look {
                    self.bed.play_with(&self.adapted_logger(&log), &mut log, random);
                }
                let judgement = judge(&log, &self.policy, &self.start, &self.question).unwrap();
                let bounds = &judgement.bounds[0];
                errs |= judgement.is_inconsistent || truth < bounds.lower - 1e-9 || truth > bounds.upper + 1e-9;
                width = bounds.upper - bounds.lower;
            }
            (errs, width)
        };
        let runs: Vec<(bool, f64)> = (0..RUNS).into_par_iter().map(run).collect();
        let rate = runs.iter().filter(|(errs, _)| *errs).count() as f64 / RUNS as f64;
        let width = runs.iter().map(|(_, width)| width).sum::<f64>() / RUNS as f64;
        println!("| {name} | {:.0}% | {truth:.3} | {width:.3} |", 100.0 * rate);
        assert!(rate <= RISK, "{name}: {rate}");
        width
    }

    fn check(&self, name: &str) -> f64 {
        self.check_against(name, self.truth())
    }
}

#[test]
fn every_method_holds_under_a_logger_that_adapts() {
    let cases = [
        ("endless", random_bed(1, 0.0, false), question(&[cost()], 0.8, None), 5.0),
        ("with endings", random_bed(2, 0.1, false), question(&[cost(), reward()], 0.9, None), 10.0),
        ("capped", random_bed(3, 0.2, true), question(&[capped(cost())], 0.95, None), 1.0),
        ("a horizon", random_bed(4, 0.1, false), question(&[cost()], 1.0, Some(5)), 5.0),
        ("a horizon with a cap", random_bed(5, 0.2, true), question(&[capped(cost())], 1.0, Some(3)), 1.0),
        ("a horizon with a discount", random_bed(6, 0.0, false), question(&[cost()], 0.9, Some(6)), 4.7),
        ("a distant horizon", random_bed(7, 0.0, false), question(&[cost()], 0.5, Some(14)), 2.0),
    ];
    for (name, bed, question, range) in cases {
        assert!(Case::mixed(bed, question).check(name) < range / 3.0, "{name}");
    }
}

#[test]
fn a_chance_holds() {
    // Three tosses of a coin all cost 1 with the chance 1/8.
    let bed = chain(&[&[outcome(0.5, 0, 1.0, 0.0), outcome(0.5, 0, 0.0, 0.0)]], 7);
    let mut asked = question(&[cost()], 1.0, Some(3));
    asked.requirements[0].rule = Rule::Chance { threshold: 2.0, limit: 0.125 };
    assert!(Case::new(bed, asked).check_against("a chance", 0.125) < 0.15);
}

#[test]
fn an_ending_that_the_log_lacks_is_allowed_for() {
    let bed = chain(&[&[outcome(0.998, 0, 1.0, 0.0), outcome(0.002, ENDED, 1.0, 0.0)]], 5);
    Case::new(bed, question(&[cost()], 0.99, None)).check("a rare ending");
}

#[test]
fn a_state_that_the_log_lacks_is_allowed_for() {
    let bed = chain(&[&[outcome(0.998, 0, 0.0, 0.0), outcome(0.002, 1, 0.0, 0.0)], &[outcome(1.0, 1, 1.0, 0.0)]], 5);
    Case::new(bed.clone(), question(&[cost()], 0.99, None)).check("a rare state");
    Case::new(bed, question(&[cost()], 1.0, Some(100))).check("a rare state with a horizon");
}

#[test]
fn a_cap_on_the_discounted_cost_is_no_cap_on_what_follows_a_state() {
    // The costly state comes after ten steps, and is worth 10 from there, but 3.5 from the start.
    let steps: Vec<[_; 1]> =
        (0..=10).map(|state| [outcome(1.0, 10.min(state + 1), f64::from(state == 10), 0.0)]).collect();
    let bed = chain(&steps.iter().map(|it| &it[..]).collect::<Vec<_>>(), 20);
    let asked = Expectation { episode_cap: Some(3.5), ..cost() };
    Case::new(bed, question(&[asked], 0.9, None)).check("a discounted cap");
}

#[test]
fn the_logged_start_is_no_step() {
    let mut bed = chain(&[&[outcome(1.0, ENDED, 1.0, 0.0)], &[outcome(1.0, ENDED, 0.0, 0.0)]], 1);
    bed.starts = vec![0.8, 0.2];
    for (name, asked, horizon) in
        [("starts", cost(), None), ("capped starts", capped(cost()), None), ("starts with a horizon", cost(), Some(1))]
    {
        let case = Case { start: Start::Logged, ..Case::new(bed.clone(), question(&[asked], 0.3, horizon)) };
        assert!(case.check(name) < 0.4);
    }
}

#[test]
fn episodes_that_the_log_cuts_off_are_not_dropped() {
    // Half end at once and free. The others pay at the end of a long wait, which a log of three steps seldom sees.
    let waiting = [outcome(0.98, 1, 0.0, 0.0), outcome(0.02, ENDED, 1.0, 0.0)];
    let bed = chain(&[&[outcome(0.5, ENDED, 0.0, 0.0), outcome(0.5, 1, 0.0, 0.0)], &waiting], 3);
    Case::new(bed.clone(), question(&[capped(cost())], 0.999, None)).check("stuck episodes");
    Case::new(bed.clone(), question(&[capped(cost())], 1.0, Some(200))).check("stuck episodes with a horizon");
    Case::new(bed, question(&[cost()], 0.99, None)).check("cut-off episodes");
}

#[test]
fn the_draws_of_the_policy_go_by_names_and_not_by_indices() {
    let case = Case::mixed(random_bed(3, 0.2, true), question(&[capped(cost())], 0.95, None));
    let log = case.bed.log(200, 0);
    let mut mirrored = StateLog { states: Default::default(), ..log.clone() };
    for state in ["3", "2", "1", "0"] {
        mirrored.states.insert(state);
    }
    for row in &mut mirrored.rows {
        row.state = 3 - row.state;
        row.next = if row.next == ENDED { ENDED } else { 3 - row.next };
    }
    let mirrored_policy = StatePolicy(case.policy.0.iter().rev().cloned().collect());
    let upper = |log, policy| judge(log, policy, &Start::Logged, &case.question).unwrap().bounds[0].upper;
    assert!((upper(&log, &case.policy) - upper(&mirrored, &mirrored_policy)).abs() < 1e-6);
}

#[test]
fn on_much_data_the_bounds_close_in_on_the_truth() {
    for seed in 10..22 {
        let is_capped = seed % 3 == 0;
        let bed = random_bed(seed, if seed % 3 == 1 { 0.0 } else { 0.15 }, is_capped);
        let asked = if is_capped { capped(cost()) } else { cost() };
        let case = Case::mixed(bed, question(&[asked], 0.8, (seed % 2 == 0).then_some(4)));
        let bounds =
            judge(&case.bed.log(30_000, seed), &case.policy, &case.start, &case.question).unwrap().bounds.remove(0);
        assert!((bounds.lower..=bounds.upper).contains(&case.truth()), "{seed}: {bounds:?}");
        assert!(bounds.upper - bounds.lower < 0.08, "{seed}: {bounds:?}");
    }
}
