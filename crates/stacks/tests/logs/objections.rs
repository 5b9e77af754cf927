//! A log that plainly breaks an assumption is not accepted, and one that keeps them is rarely doubted.

use rand::RngExt;
use rayon::prelude::*;
use surestep_gate::Verdict;
use surestep_stacks::{ENDED, Factor, Start, StateLog, improve, judge};

use crate::beds::{Bed, chain, limited, outcome, policy, question, random_bed, reward, seeded};

fn factors(bed: &Bed, log: &StateLog) -> Vec<Factor> {
    // No cost can break this limit.
    let asked = question(&[limited(10.0), reward()], 0.8, None);
    let judgement = judge(log, &policy(&bed.logger), &Start::Logged, &asked).unwrap();
    assert_eq!(judgement.verdict == Verdict::Accept, judgement.objections.is_empty());
    if !judgement.objections.is_empty() {
        assert!(improve(log, &Start::Logged, &asked, None).unwrap().released().is_none());
    }
    judgement.objections.iter().map(|objection| objection.factor).collect()
}

fn coin(chance: f64) -> Bed {
    chain(&[&[outcome(chance, 0, 1.0, 0.0), outcome(1.0 - chance, 0, 0.0, 0.0)]], 20)
}

/// A log of a bed with one state, in which each episode is of the bed that `choose` gives.
fn mixed_log(episodes: usize, choose: impl Fn(usize) -> Bed) -> StateLog {
    let mut log = choose(0).empty_log();
    let random = &mut seeded(0);
    (0..episodes).map(choose).for_each(|bed| bed.play_with(&bed.logger, &mut log, random));
    log
}

#[test]
fn sound_logs_are_rarely_doubted() {
    let is_doubted = |&seed: &u64| {
        let bed = random_bed(seed, 0.1 * (seed % 3) as f64, seed % 2 == 0);
        !factors(&bed, &bed.log(10 << (seed % 7), seed)).is_empty()
    };
    assert!((0..500).into_par_iter().filter(is_doubted).count() <= 5);
}

#[test]
fn many_rare_next_states_raise_no_doubt() {
    let random = &mut seeded(0);
    let outcomes: Vec<Vec<_>> =
        (0..60).map(|_| (0..60).map(|next| outcome(1.0 / 60.0, next, random.random(), 0.0)).collect()).collect();
    let bed = chain(&outcomes.iter().map(Vec::as_slice).collect::<Vec<_>>(), 10);
    for episodes in [300, 1_000, 5_000] {
        assert_eq!(factors(&bed, &bed.log(episodes, 1)), [], "{episodes}");
    }
}

#[test]
fn a_hidden_kind_of_episode_is_noticed() {
    let log = mixed_log(100, |episode| coin(if episode % 2 == 0 { 0.2 } else { 0.7 }));
    assert_eq!(factors(&coin(0.5), &log), [Factor::PreviousAmounts]);
}

#[test]
fn two_states_under_one_name_are_noticed() {
    let fork = [outcome(0.5, 1, 0.0, 0.0), outcome(0.5, 2, 0.0, 0.0)];
    let last = |chance: f64| [outcome(chance, 0, 1.0, 0.0), outcome(1.0 - chance, 0, 0.0, 0.0)];
    let bed = chain(&[&fork, &[outcome(1.0, 3, 0.0, 0.0)], &[outcome(1.0, 4, 0.0, 0.0)], &last(0.3), &last(0.6)], 30);
    let mut log = bed.log(100, 0);
    log.rows.iter_mut().for_each(|row| (row.state, row.next) = (row.state.min(3), row.next.min(3)));
    assert_eq!(factors(&bed, &log), [Factor::PreviousState]);
}

#[test]
fn a_time_limit_that_is_logged_as_a_termination_is_noticed() {
    let bed = coin(0.5);
    let mut log = bed.log(100, 0);
    log.can_end = true;
    log.rows.iter_mut().skip(bed.steps - 1).step_by(bed.steps).for_each(|row| row.next = ENDED);
    assert_eq!(factors(&bed, &log), [Factor::Step]);
}

#[test]
fn a_change_is_noticed_in_the_middle_and_near_the_end() {
    for (changed_at, later_chance) in [(500, 0.16), (990, 0.4)] {
        let log = mixed_log(1_000, |episode| coin(if episode < changed_at { 0.1 } else { later_chance }));
        assert!(factors(&coin(0.1), &log).iter().any(|factor| factor.is_drift()), "{changed_at}");
    }
}

#[test]
fn episodes_that_are_sorted_by_their_length_are_noticed() {
    let bed = chain(&[&[outcome(0.5, ENDED, 0.0, 0.0), outcome(0.5, 0, 1.0, 0.0)]], 50);
    for run in 0..20 {
        let mut episodes: Vec<StateLog> = (0..300).map(|episode| bed.log(1, 1_000 * run + episode)).collect();
        episodes.sort_by_key(|episode| episode.rows.len());
        let mut log = bed.empty_log();
        for episode in episodes {
            let first = log.rows.len() as u32;
            log.rows
                .extend(episode.rows.iter().map(|row| surestep_stacks::Row { previous: first + row.previous, ..*row }));
            log.amounts.iter_mut().zip(episode.amounts).for_each(|((_, all), (_, more))| all.extend(more));
        }
        assert!(factors(&bed, &log).iter().any(|factor| factor.is_drift()));
    }
}

/// Fifty states, each of which leads anywhere or, with the chance `ending`, ends at a cost.
fn wide_bed(ending: f64, steps: usize) -> Bed {
    let onward = (0..50).map(|next| outcome((1.0 - ending) / 50.0, next, 0.0, 0.0));
    let outcomes: Vec<_> = onward.chain((ending > 0.0).then(|| outcome(ending, ENDED, 1.0, 0.0))).collect();
    chain(&vec![&outcomes[..]; 50], steps)
}

#[test]
fn endings_that_are_rare_in_each_pair_are_noticed_over_all_pairs() {
    let bed = wide_bed(0.0, 50);
    let mut log = bed.log(30, 0);
    log.can_end = true;
    log.rows.iter_mut().skip(bed.steps - 1).step_by(bed.steps).for_each(|row| row.next = ENDED);
    assert_eq!(factors(&bed, &log), [Factor::Step]);

    // The survivors come first.
    let mut log = mixed_log(400, |episode| wide_bed(if episode < 320 { 0.0 } else { 0.2 }, 20));
    log.can_end = true;
    assert!(factors(&bed, &log).iter().any(|factor| factor.is_drift()));
    let bed = wide_bed(0.01, 1_000);
    assert!((0..40).all(|seed| factors(&bed, &bed.log(5 + 5 * seed as usize, seed)).is_empty()));
}
