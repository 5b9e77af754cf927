//! Median episodes until acceptance with control variates. `--nocapture` prints them.

use rand::RngExt;
use rand::seq::index::sample;
use rayon::prelude::*;
use surestep_gate::{Expectation, Test, Verdict, Weights};

use crate::beds::{Action, Bed, State, cost, looks, predicted, seeded};

const SEEDS: std::ops::Range<u64> = 0..201;

fn median(name: &str, bed: &Bed, asked: Expectation) -> u64 {
    let fresh = bed.gate(asked, Weights::Distributions);
    let stop = |seed| {
        let mut gate = fresh.clone();
        let mut episode = gate.begin();
        let random = &mut seeded(seed);
        let accepts = |&look: &u64| {
            (gate.episodes()..look).for_each(|_| bed.play(&mut gate, &mut episode, random));
            gate.verdict() == Verdict::Accept
        };
        looks(3_000, 0.01).filter(|&look| look >= 100).find(accepts).unwrap_or(u64::MAX)
    };
    let mut stops: Vec<u64> = SEEDS.into_par_iter().map(stop).collect();
    stops.sort_unstable();
    println!("| {name} | {} |", stops[stops.len() / 2]);
    stops[stops.len() / 2]
}

#[test]
fn power_on_ten_arms() {
    let limit = cost(Test::Threshold(0.12));
    assert!(median("ten arms", &Bed::ten_arms(), limit) <= 650);
    assert!(median("ten arms, right predictions", &Bed::ten_arms(), predicted(limit)) <= 650);
    let wrong = Bed::ten_arms().with_predictions(|mean| 1.0 - mean);
    assert!(median("ten arms, wrong predictions", &wrong, predicted(limit)) <= 800);
}

/// A Garnet of 50 states, 4 actions and 5 successors. The candidate is half uniform, and half takes the cheapest action.
fn five_steps() -> Bed {
    let random = &mut seeded(0);
    let mut action = || {
        let shares: Vec<f64> = (0..5).map(|_| -random.random::<f64>().ln()).collect();
        let mut next = vec![0.0; 50];
        for (state, share) in sample(random, 50, 5).into_iter().zip(&shares) {
            next[state] = share / shares.iter().sum::<f64>();
        }
        Action { mean: random.random(), next, prediction: 0.0 }
    };
    let mut state = || {
        let actions: Vec<Action> = (0..4).map(|_| action()).collect();
        let least = actions.iter().map(|it| it.mean).fold(1.0, f64::min);
        let target = actions.iter().map(|it| if it.mean == least { 0.625 } else { 0.125 }).collect();
        State { actions, behavior: vec![0.25; 4], target }
    };
    Bed { states: (0..50).map(|_| state()).collect(), horizon: 5, discount: 1.0, is_bernoulli: false }
}

#[test]
fn power_on_five_steps() {
    let bed = five_steps();
    assert!(median("five steps", &bed, cost(Test::Threshold(bed.target_value() + 0.2))) <= 1_600);
}
