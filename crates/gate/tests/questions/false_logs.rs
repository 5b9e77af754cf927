//! Logs that are not what they say get no verdict from control variates, and true ones are rarely doubted.

use rand::RngExt;
use surestep_gate::{Choice, Expectation, Gate, Outlook, Rival, Test, Verdict, Weights};

use crate::beds::{Bed, RISK, cost, predicted, seeded};

/// Two actions, of which the candidate's own pays less. The logger says that it tosses a coin.
fn with_fallback(share: f64, episodes: usize, seed: u64) -> Gate {
    let bed = Bed::bandit(&[0.1, 0.06], &[0.5, 0.5], &[0.0, 1.0]);
    let better = Expectation::new(true, Some(Test::Improvement { margin: 0.0, over: Rival::Logger }));
    let mut gate = bed.gate(better, Weights::Distributions);
    let mut episode = gate.begin();
    let random = &mut seeded(seed);
    for _ in 0..episodes {
        let taken = usize::from(!random.random_bool(share) && random.random_bool(0.5));
        let reward = random.random_bool(bed.states[0].actions[taken].mean).into();
        let choice = Choice { taken, behavior: &[0.5, 0.5], target: &[0.0, 1.0], predictions: &[] };
        gate.step_with(&mut episode, &[reward], &choice, true).unwrap();
        gate.finish(&mut episode);
    }
    gate
}

#[test]
fn a_fallback_that_overrules_the_logger_is_noticed() {
    for (share, episodes) in [(1.0, 30), (0.3, 300), (0.3, 1_000)] {
        let gates: Vec<Gate> = (0..40).map(|seed| with_fallback(share, episodes, seed)).collect();
        assert!(gates.iter().all(|gate| gate.verdict() != Verdict::Accept), "{share} {episodes}");
        assert_eq!(gates[0].report().outlook, Some(Outlook::ImplausibleActions));
    }
}

#[test]
fn true_logs_are_rarely_doubted() {
    let is_doubted = |&seed: &u64| with_fallback(0.0, 300, seed).report().outlook.is_some_and(Outlook::doubts_the_log);
    assert!((0..200).filter(is_doubted).count() as f64 <= RISK * 200.0);
}

#[test]
fn crossed_bounds_give_no_verdict() {
    // The prediction is 1 for the action taken and 0 for the other, so it knows what it must not.
    let bed = Bed::bandit(&[0.5, 0.5], &[0.5, 0.5], &[0.5, 0.5]);
    let mut gate = bed.gate(predicted(cost(Test::Threshold(0.4))), Weights::Distributions);
    let mut episode = gate.begin();
    for row in 0..2_000 {
        let taken = row % 2;
        let predictions = [1.0 - taken as f64, taken as f64];
        let choice = Choice { taken, behavior: &[0.5, 0.5], target: &[0.5, 0.5], predictions: &predictions };
        gate.step_with(&mut episode, &[0.5], &choice, true).unwrap();
        gate.finish(&mut episode);
    }
    let report = gate.report();
    assert_eq!((report.verdict, report.outlook), (Verdict::Undecided, Some(Outlook::CrossedBounds)));
}
