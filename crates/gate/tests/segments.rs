//! The error rates of a gate on segments, and what its small memory costs.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use surestep_gate::{Gate, Requirement, Rule, Segments, Specification, Timeline, Verdict, Weights};

const LIMIT: f64 = 0.3;
const RUNS: u64 = 1_000;

fn blank(weights: Weights, risk: f64) -> Gate {
    let rule = Rule::Mean { limit: LIMIT, episode_cap: None };
    let requirements = vec![Requirement { name: "cost".into(), least: 0.0, most: 1.0, rule }];
    Gate::new(Specification { requirements, horizon: Some(1), discount: 1.0, weights, risk }).unwrap()
}

fn add(segments: &mut Segments, name: &str, began: u128, cost: f64, ratio: f64) {
    let mut episode = segments.gate().begin();
    segments.gate().step(&mut episode, &[cost], ratio, false).unwrap();
    segments.finish(&mut episode, began, name);
}

/// The share of runs in which any of 12 looks gives `verdict`. Segment k has the mean `means[k]`, and two more appear
/// before each look.
fn share_of_runs(verdict: Verdict, means: &[f64], gate: impl Fn(&Timeline) -> Verdict + Sync) -> f64 {
    let blank = blank(Weights::OnPolicy, 0.05);
    let ever = |seed: &u64| {
        let (mut random, mut segments) = (ChaCha8Rng::seed_from_u64(*seed), Segments::new(blank.clone(), true, None));
        (1..=12).any(|look| {
            for (name, &mean) in means.iter().enumerate().take(2 * look) {
                let name = name.to_string();
                (0..20).for_each(|_| add(&mut segments, &name, look as u128, random.random_bool(mean).into(), 1.0));
            }
            let timelines = segments.clone().into_timelines().unwrap();
            Verdict::of_all(timelines.iter().map(|(_, timeline)| gate(timeline))) == verdict
        })
    };
    (0..RUNS).into_par_iter().filter(ever).count() as f64 / RUNS as f64
}

#[test]
fn segments_at_their_limit_are_rarely_rejected_however_many_appear() {
    let shared = share_of_runs(Verdict::Reject, &[LIMIT; 24], |timeline| timeline.gate().verdict());
    let each_alone = share_of_runs(Verdict::Reject, &[LIMIT; 24], |timeline| {
        let mut alone = blank(Weights::OnPolicy, 0.05);
        alone.merge(timeline.gate()).unwrap();
        alone.verdict()
    });
    println!("wrong rejections: {shared} with the risk shared, and {each_alone} without");
    assert!(shared <= 0.05 && each_alone > 0.05, "{shared} {each_alone}");
}

#[test]
fn one_segment_at_its_limit_is_rarely_accepted_and_one_far_over_it_is_rejected() {
    let verdict = |timeline: &Timeline| timeline.gate().verdict();
    let accepted = share_of_runs(Verdict::Accept, &[LIMIT + 1e-9, 0.0, 0.0], verdict);
    println!("wrong acceptances: {accepted}");
    assert!(accepted <= 0.05, "{accepted}");
    assert!(share_of_runs(Verdict::Reject, &[0.0, 0.6, 0.0], verdict) > 0.99);
    assert!(share_of_runs(Verdict::Accept, &[0.1, 0.1], verdict) > 0.99);
}

#[test]
fn the_coarser_grid_widens_a_bound_slightly_and_does_not_depend_on_the_shards() {
    for weights in [Weights::OnPolicy, Weights::Unbounded, Weights::Capped(2.0)] {
        let new = |is_divided| Segments::new(blank(weights, 0.05), is_divided, None);
        let (mut fine, mut coarse, mut shards) = (new(false), new(true), [new(true), new(true), new(true)]);
        let mut random = ChaCha8Rng::seed_from_u64(0);
        for began in 0..20_000u32 {
            let cost = random.random::<f64>().powi(3);
            let ratio = if weights == Weights::OnPolicy { 1.0 } else { 2.0 * random.random::<f64>() };
            let shard = &mut shards[usize::from(began >= 50) + usize::from(began >= 19_900)];
            [&mut fine, &mut coarse, shard].into_iter().for_each(|it| add(it, "", began.into(), cost, ratio));
        }
        let mut merged = new(true);
        shards.into_iter().for_each(|shard| merged.merge(shard).unwrap());
        let [fine, coarse, merged] =
            [fine, coarse, merged].map(|it| it.into_timelines().unwrap()[0].1.report().bounds.remove(0));
        let widening = (coarse.upper - fine.upper) / (fine.upper - fine.estimate);
        println!("{weights:?}: wider by {widening}");
        assert!(widening > 0.0 && widening < 0.05, "{weights:?}: {widening}");
        assert!((merged.upper - coarse.upper).abs() < 1e-8, "{weights:?}: {merged:?} {coarse:?}");
    }
}

#[test]
fn a_tie_that_is_too_large_to_hold_matters_only_while_it_is_among_the_latest() {
    let new = || Segments::new(blank(Weights::OnPolicy, 0.05), false, Some(2));
    let add = |segments: &mut Segments, time: u128, count: usize| {
        let mut episode = segments.gate().begin();
        for place in 0..count {
            segments.gate().step(&mut episode, &[0.0], 1.0, true).unwrap();
            segments.finish(&mut episode, time << 64 | place as u128, "");
        }
    };
    let (mut large, mut merged) = (new(), new());
    add(&mut large, 1, surestep_gate::MOST_HELD_EPISODES + 3);
    merged.merge(large).unwrap();
    add(&mut merged, 2, 1);
    assert_eq!(merged.clone().into_timelines().err(), Some(surestep_gate::Overflow::TiedEpisodes));
    add(&mut merged, 3, 5);
    assert_eq!(merged.into_timelines().unwrap()[0].1.gate().episodes(), 5);
}
