//! At the boundary, over 1,000 seeded runs with repeated looks. `--nocapture` prints each rate.

use rand::RngExt;
use rayon::prelude::*;
use surestep_gate::{Episode, Expectation, Gate, Rival, Test, Verdict, Weights};

use crate::beds::{Action, Bed, RISK, State, cost, looks, predicted, seeded};

const RUNS: u64 = 1_000;
const EPISODES: u64 = 400;
const HAIR: f64 = 1e-9;

/// Requires that at most 5% of runs ever `err`, in looks after each fifth more episodes.
fn check(
    name: &str,
    fresh: &Gate,
    play: impl Fn(&mut Gate, &mut Episode, &mut rand_chacha::ChaCha8Rng) + Sync,
    errs: impl Fn(&Gate) -> bool + Sync,
) -> f64 {
    let run_errs = |&seed: &u64| {
        let mut gate = fresh.clone();
        let mut episode = gate.begin();
        let random = &mut seeded(seed);
        looks(EPISODES, 0.2).filter(|&look| look >= 5).any(|look| {
            (gate.episodes()..look).for_each(|_| play(&mut gate, &mut episode, random));
            errs(&gate)
        })
    };
    let rate = (0..RUNS).into_par_iter().filter(run_errs).count() as f64 / RUNS as f64;
    println!("| {name} | {:.1}% |", 100.0 * rate);
    assert!(rate <= RISK, "{name}: {rate}");
    rate
}

fn check_verdict(name: &str, bed: &Bed, asked: Expectation, weights: Weights, wrong: Verdict) -> f64 {
    let play = |gate: &mut Gate, episode: &mut Episode, random: &mut _| bed.play(gate, episode, random);
    check(name, &bed.gate(asked, weights), play, |gate| gate.verdict() == wrong)
}

fn three_arms() -> Bed {
    Bed::bandit(&[0.2, 0.5, 0.8], &[0.2, 0.3, 0.5], &[0.7, 0.3, 0.0])
}

/// Two states, three steps, a discount, and episodes that may end early.
fn three_steps() -> Bed {
    let action = |mean, next: [f64; 2]| Action { mean, next: next.to_vec(), prediction: 2.0 * mean };
    let state = |actions: [Action; 2], target: f64| State {
        actions: actions.to_vec(),
        behavior: vec![0.5, 0.5],
        target: vec![target, 1.0 - target],
    };
    let first = state([action(0.1, [0.6, 0.2]), action(0.6, [0.1, 0.9])], 0.8);
    let second = state([action(0.9, [0.0, 0.7]), action(0.3, [0.5, 0.5])], 0.3);
    Bed { states: vec![first, second], horizon: 3, discount: 0.9, is_bernoulli: true }
}

fn improvement(margin: f64) -> Test {
    Test::Improvement { margin, over: Rival::Logger }
}

#[test]
fn control_variates_keep_the_risk_whatever_the_predictions() {
    let cases = [
        ("right predictions", three_arms()),
        ("wrong predictions", three_arms().with_predictions(|mean| 1.0 - mean)),
        ("negative predictions", three_arms().with_predictions(|mean| -50.0 * mean)),
        ("three steps", three_steps()),
    ];
    let mut total = 0.0;
    for (name, bed) in cases {
        let asked = predicted(cost(Test::Threshold(bed.target_value() - HAIR)));
        total += check_verdict(&format!("Limit, {name}"), &bed, asked, Weights::Distributions, Verdict::Accept);
    }
    // The boundary is the true one only if some runs do err.
    assert!(total > 0.01);
    let bed = three_steps();
    let asked = predicted(cost(Test::Threshold(bed.target_value() + HAIR)));
    check_verdict("False rejects of a limit, three steps", &bed, asked, Weights::Distributions, Verdict::Reject);
}

#[test]
fn improvements_keep_the_risk() {
    let wrong = three_arms().with_predictions(|mean| 1.0 - 3.0 * mean);
    let mut total = 0.0;
    for (name, bed, weights) in [
        ("one action's probabilities", three_arms(), Weights::Unbounded),
        ("a weight cap", three_arms(), Weights::Capped(3.5)),
        ("wrong and negative predictions", wrong, Weights::Distributions),
        ("three steps", three_steps(), Weights::Distributions),
    ] {
        let is_predicted = weights == Weights::Distributions;
        let asked = Expectation { is_predicted, ..cost(improvement(bed.saving() + HAIR)) };
        total += check_verdict(&format!("Improvement, {name}"), &bed, asked, weights, Verdict::Accept);
        let gain = Expectation { is_predicted, ..Expectation::new(true, Some(improvement(-bed.saving() - HAIR))) };
        total += check_verdict(&format!("False rejects of a gain, {name}"), &bed, gain, weights, Verdict::Reject);
    }
    assert!(total > 0.01);
}

#[test]
fn an_action_that_the_logger_lacks_is_not_taken_on_a_prediction() {
    // The last action always costs 1, and is predicted to cost nothing.
    let bed = Bed::bandit(&[0.2, 0.6, 1.0], &[0.5, 0.5, 0.0], &[0.7, 0.1, 0.2]).with_predictions(|_| 0.0);
    let limit = predicted(cost(Test::Threshold(bed.target_value() - HAIR)));
    check_verdict("Limit, missing support", &bed, limit, Weights::Distributions, Verdict::Accept);
    let saving = predicted(cost(improvement(bed.saving() + HAIR)));
    check_verdict("Improvement, missing support", &bed, saving, Weights::Distributions, Verdict::Accept);
}

#[test]
fn a_baseline_on_the_same_cases_keeps_the_risk() {
    let play = |gate: &mut Gate, episode: &mut Episode, random: &mut rand_chacha::ChaCha8Rng| {
        let ease: f64 = random.random();
        let rewards = [0.6, 0.5].map(|skill| f64::from(0.7 * ease + 0.3 * random.random::<f64>() < skill));
        gate.step(episode, &rewards, 1.0, true).unwrap();
        gate.finish(episode);
    };
    // Between 0.3 and 0.7 the sum of the two uniform parts has the density 1/0.7.
    let asked = Expectation::new(true, Some(Test::Improvement { margin: 0.1 / 0.7 + HAIR, over: Rival::Baseline }));
    let gate = three_arms().gate(asked, Weights::OnPolicy);
    assert!(check("Improvement, a baseline", &gate, play, |gate| gate.verdict() == Verdict::Accept) > 0.0);
}

/// The costs jump up and down between episodes, and rise over time.
fn drifting(episode: u64) -> Bed {
    let shift = if episode.is_multiple_of(2) { -0.15 } else { 0.05 } + 0.1 * episode as f64 / EPISODES as f64;
    Bed::bandit(&[0.2 + shift, 0.5 + shift, 0.8], &[0.2, 0.3, 0.5], &[0.7, 0.3, 0.0])
}

#[test]
fn under_drift_the_bounds_hold_the_running_average() {
    let beds: Vec<Bed> = (0..EPISODES).map(drifting).collect();
    let play = |gate: &mut Gate, episode: &mut Episode, random: &mut _| {
        beds[gate.episodes() as usize].play(gate, episode, random)
    };
    let average = |gate: &Gate, of: fn(&Bed) -> f64| {
        beds[..gate.episodes() as usize].iter().map(of).sum::<f64>() / gate.episodes() as f64
    };
    let limit = beds[0].gate(cost(Test::Threshold(0.1)), Weights::Distributions);
    check("Upper bound, drift", &limit, play, |gate| gate.bounds()[0].upper < average(gate, Bed::target_value));
    let saving = beds[0].gate(cost(improvement(0.3)), Weights::Unbounded);
    check("Improvement, drift", &saving, play, |gate| gate.bounds()[0].lower > average(gate, Bed::saving));
    let alone = beds[0].gate(Expectation::new(false, None), Weights::Unbounded);
    check("Bounds alone, drift", &alone, play, |gate| {
        let bounds = gate.bounds().remove(0);
        !(bounds.lower..=bounds.upper).contains(&average(gate, Bed::target_value))
    });
}

#[test]
fn on_much_data_every_kind_of_bound_closes_in_on_the_truth() {
    for (bed, weights) in [
        (three_arms(), Weights::Capped(3.5)),
        (three_steps(), Weights::Unbounded),
        (three_steps(), Weights::Distributions),
    ] {
        let value = bed.target_value();
        for (is_reward, test, truth) in [
            (false, None, value),
            (true, None, value),
            (true, Some(Test::Threshold(0.1)), value),
            (false, Some(improvement(0.0)), bed.saving()),
            (true, Some(improvement(0.0)), -bed.saving()),
        ] {
            let asked =
                Expectation { is_predicted: weights == Weights::Distributions, ..Expectation::new(is_reward, test) };
            let mut gate = bed.gate(asked, weights);
            let mut episode = gate.begin();
            let random = &mut seeded(1);
            (0..40_000).for_each(|_| bed.play(&mut gate, &mut episode, random));
            let bounds = gate.bounds().remove(0);
            assert!(bounds.lower < truth && truth < bounds.upper, "{truth} {bounds:?}");
            assert!(
                bounds.upper - bounds.lower < 0.1 && (bounds.unclipped_estimate - truth).abs() < 0.03,
                "{bounds:?}"
            );
        }
    }
}

#[test]
fn shards_with_control_variates_merge_into_one_stream() {
    let bed = three_steps();
    let fresh = bed.gate(predicted(cost(improvement(0.0))), Weights::Distributions);
    let [mut whole, mut merged, mut shard] = [(); 3].map(|()| fresh.clone());
    let mut episode = fresh.begin();
    for seed in 0..600 {
        bed.play(&mut whole, &mut episode, &mut seeded(seed));
        bed.play(if seed % 3 == 0 { &mut shard } else { &mut merged }, &mut episode, &mut seeded(seed));
    }
    merged.merge(&shard).unwrap();
    let [whole, merged] = [whole, merged].map(|gate| gate.bounds().remove(0));
    assert!((whole.lower - merged.lower).abs() < 1e-7 && (whole.estimate - merged.estimate).abs() < 1e-9);
}
