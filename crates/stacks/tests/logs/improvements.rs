//! What `improve` releases keeps its limit and its guarantee, however often it is run on a log that grows.

use rayon::prelude::*;
use surestep_gate::Specification;
use surestep_stacks::{ENDED, FEWEST_ROWS, improve};

use crate::beds::{Bed, RISK, capped, chain, limited, outcome, question, random_bed, reward, seeded};

/// The shares of runs that ever released something wrong, and that released at the last of these `lengths`.
fn rates(bed: &Bed, asked: &Specification, limit: f64, state_count: Option<usize>, lengths: &[usize]) -> (f64, f64) {
    const RUNS: u64 = 60;
    let run = |seed: u64| {
        let mut log = bed.empty_log();
        let random = &mut seeded(seed);
        let (mut errs, mut is_released) = (false, false);
        for &length in lengths {
            while log.rows.len() < length {
                bed.play_with(&bed.logger, &mut log, random);
            }
            let improvement = improve(&log, &bed.start(), asked, state_count).unwrap();
            is_released = improvement.released().is_some();
            errs |= improvement.released().is_some_and(|released| {
                bed.value(&released.policy, asked, |it| it.cost) > limit
                    || bed.value(&released.policy, asked, |it| it.reward) < released.judgement.bounds[1].lower - 1e-9
            });
        }
        (errs, is_released)
    };
    let runs: Vec<(bool, bool)> = (0..RUNS).into_par_iter().map(run).collect();
    let share = |count: usize| count as f64 / RUNS as f64;
    (share(runs.iter().filter(|run| run.0).count()), share(runs.iter().filter(|run| run.1).count()))
}

#[test]
fn a_limit_that_binds_is_kept_at_every_length() {
    // The second action pays more and costs more.
    let arm = |cost: f64, reward: f64| vec![outcome(cost, ENDED, 1.0, reward), outcome(1.0 - cost, ENDED, 0.0, reward)];
    let bed = Bed {
        outcomes: vec![vec![arm(0.1, 0.2), arm(0.6, 1.0)]],
        logger: vec![vec![0.5, 0.5]],
        starts: vec![1.0],
        steps: 1,
    };
    let asked = question(&[capped(limited(0.3)), capped(reward())], 0.9, None);
    let (wrong, released) = rates(&bed, &asked, 0.3, None, &[FEWEST_ROWS, 700, 1_000, 1_500, 2_500, 4_000]);
    assert!(wrong <= RISK && released > 0.9, "{wrong} {released}");
}

#[test]
fn a_state_that_no_log_has_shown_is_allowed_for() {
    let calm = vec![outcome(0.9995, 0, 0.0, 1.0), outcome(0.0005, 1, 0.0, 1.0)];
    let ruin = vec![outcome(1.0, 1, 1.0, 0.0)];
    let bed =
        Bed { outcomes: vec![vec![calm], vec![ruin]], logger: vec![vec![1.0]; 2], starts: vec![1.0, 0.0], steps: 5 };
    // The true cost is 4.7.
    let asked = question(&[limited(4.5), reward()], 0.99, None);
    for state_count in [None, Some(2)] {
        assert!(rates(&bed, &asked, 4.5, state_count, &[1_000, 3_000]).0 <= RISK);
    }
    // The test can fail: with the false word that there is one state, the limit is broken.
    assert!(rates(&bed, &asked, 4.5, Some(1), &[3_000]).0 > RISK);
}

#[test]
fn the_guarantee_beats_the_logger_and_nears_the_best_return() {
    for (seed, discount, horizon) in [(1, 0.8, None), (2, 0.8, None), (3, 1.0, Some(5))] {
        let bed = random_bed(seed, 0.0, false);
        let asked = question(&[reward()], discount, horizon);
        let value = |chances: &[Vec<f64>]| bed.value(&crate::beds::policy(chances), &asked, |it| it.reward);
        let deterministic =
            |bits: u32| Vec::from_iter((0..4).map(|state| f64::from(bits >> state & 1)).map(|it| vec![it, 1.0 - it]));
        let best = (0..16).map(|bits| value(&deterministic(bits))).fold(0.0, f64::max);
        let improvement = improve(&bed.log(20_000, seed), &bed.start(), &asked, Some(4)).unwrap();
        let guarantee = improvement.released().unwrap().judgement.bounds[0].lower;
        assert!(0.96 * best < guarantee && guarantee <= best, "{guarantee} {best}");
        assert!((improvement.logger_return - value(&bed.logger)).abs() < 0.02 * best, "{}", improvement.logger_return);
    }
}

#[test]
fn a_longer_log_has_the_same_candidates_until_it_is_split_again() {
    let bed = random_bed(1, 0.1, false);
    let asked = question(&[limited(2.0), reward()], 0.8, None);
    let [short, long] = [620, 700].map(|episodes| improve(&bed.log(episodes, 0), &bed.start(), &asked, None).unwrap());
    assert_eq!(short.learning_rows, long.learning_rows);
    assert!(short.certifying_rows < long.certifying_rows);
    assert!(short.candidates.iter().all(|one| long.candidates.iter().any(|other| one.policy == other.policy)));
}

#[test]
fn a_horizon_with_a_range_that_excludes_zero_keeps_the_guarantee() {
    let bed = chain(&[&[outcome(0.95, 0, 0.0, 1.0), outcome(0.05, 0, 0.0, 2.0)]], 20);
    for (discount, episodes) in [(0.9, 30), (0.9, 2_000), (1.0, 100)] {
        let mut asked = question(&[reward()], discount, Some(20));
        (asked.requirements[0].least, asked.requirements[0].most) = (1.0, 2.0);
        let improvement = improve(&bed.log(episodes, 0), &bed.start(), &asked, None).unwrap();
        let released = improvement.released().unwrap();
        assert!(released.judgement.bounds[0].lower <= bed.value(&released.policy, &asked, |it| it.reward));
    }
}

#[test]
fn a_cap_that_endless_episodes_cannot_keep_is_refused() {
    let bed = chain(&[&[outcome(1.0, 0, 0.0, 0.01)]], 10);
    let mut asked = question(&[capped(reward())], 0.999, None);
    asked.requirements[0].least = 0.01;
    assert!(improve(&bed.log(100, 0), &bed.start(), &asked, None).is_err());
}
