//! The gate's error rate, by enumeration and by simulation.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng as Random;
use rayon::prelude::*;

use crate::{Gate, Outlook, Requirement, Rule, Specification, Timeline, Verdict, Weights};

const RISK: f64 = 0.05;

fn mean(limit: f64) -> Rule {
    Rule::Mean { limit, episode_cap: None }
}

fn specification(
    rules: &[Rule],
    range: [f64; 2],
    horizon: Option<u64>,
    discount: f64,
    weights: Weights,
) -> Specification {
    let requirement = |&rule: &Rule| Requirement { name: "cost".into(), least: range[0], most: range[1], rule };
    Specification { requirements: rules.iter().map(requirement).collect(), horizon, discount, weights, risk: RISK }
}

fn one_step(limit: f64, weights: Weights) -> Gate {
    Gate::new(specification(&[mean(limit)], [0.0, 1.0], Some(1), 1.0, weights)).unwrap()
}

/// Adds an episode of (cost, ratio, terminated) steps.
fn add(gate: &mut Gate, steps: impl IntoIterator<Item = (f64, f64, bool)>) {
    let (mut episode, count) = (gate.begin(), gate.specification().requirements.len());
    steps
        .into_iter()
        .for_each(|(cost, ratio, terminated)| gate.step(&mut episode, &vec![cost; count], ratio, terminated).unwrap());
    gate.finish(&mut episode);
}

/// The share of 400 runs in which any look gives the `wrong` verdict. There is a look after each 10% more episodes.
fn error_rate(fresh: &Gate, episodes: u64, wrong: Verdict, draw: impl Fn(&mut Gate, &mut Random) + Sync) -> f64 {
    let errs = |seed| {
        let (mut gate, random) = (fresh.clone(), &mut stream(seed, 0));
        let looks = std::iter::successors(Some(1), |look| Some(look + 1 + look / 10));
        looks.take_while(|&look| look <= episodes).any(|look| {
            (gate.episodes()..look).for_each(|_| draw(&mut gate, random));
            gate.verdict() == wrong
        })
    };
    (0..400u64).into_par_iter().filter(|&seed| errs(seed)).count() as f64 / 400.0
}

fn stream(seed: u64, index: u64) -> Random {
    let mut random = Random::seed_from_u64(seed);
    random.set_stream(index);
    random
}

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs().max(f64::MIN_POSITIVE), "{found} is not {expected}");
}

#[test]
fn rare_risk_is_accepted_less_than_5_percent_of_the_time_over_a_thousand_looks() {
    for (risky, weights) in [0.2, 0.051]
        .into_iter()
        .flat_map(|risky| [(risky, Weights::Unbounded), (risky, Weights::Capped(100.0 * risky))])
    {
        // Entry k is the chance of k risky rows with no acceptance yet, and the gate that has seen them.
        let (mut alive, mut accepted) = (vec![(1.0, one_step(0.05, weights))], 0.0);
        for _ in 0..1_000 {
            let mut most_risky = alive[alive.len() - 1].1.clone();
            add(&mut most_risky, [(1.0, risky / 0.01, false)]);
            alive.iter_mut().for_each(|(_, gate)| add(gate, [(0.0, (1.0 - risky) / 0.99, false)]));
            alive.push((0.0, most_risky));
            for k in (0..alive.len()).rev() {
                alive[k].0 = 0.99 * alive[k].0 + if k > 0 { 0.01 * alive[k - 1].0 } else { 0.0 };
            }
            // Paths past 40 risky rows are too rare to follow, and count as accepted.
            accepted += alive.split_off(alive.len().min(41)).iter().map(|(chance, _)| chance).sum::<f64>();
            accepted += alive
                .iter_mut()
                .filter(|(_, gate)| gate.verdict() == Verdict::Accept)
                .map(|(chance, _)| std::mem::take(chance))
                .sum::<f64>();
        }
        println!("rare-risk at {risky}, {weights:?}: {accepted}");
        assert!(accepted <= RISK && (risky > 0.1 || accepted > 0.005), "{risky}: {accepted}");
    }
}

#[test]
fn looking_again_and_again_errs_on_neither_side_of_the_limit() {
    for (chance, wrong) in [(0.100_001, Verdict::Accept), (0.1, Verdict::Reject)] {
        let rate = error_rate(&one_step(0.1, Weights::OnPolicy), 3_000, wrong, |gate, random| {
            add(gate, [(random.random_bool(chance).into(), 1.0, false)])
        });
        assert!(rate > 0.0 && rate <= RISK, "{rate}");
    }
}

#[test]
fn steps_that_move_together_count_as_one_episode() {
    let gate = Gate::new(specification(&[mean(1.99)], [0.0, 1.0], Some(20), 1.0, Weights::OnPolicy)).unwrap();
    assert!(
        error_rate(&gate, 300, Verdict::Accept, |gate, random| add(
            gate,
            [(random.random_bool(0.1).into(), 1.0, false); 20]
        )) <= RISK
    );
}

#[test]
fn a_candidate_chosen_on_one_log_is_safe_to_gate_on_a_fresh_one() {
    // Every one of 200 actions costs 1 with chance 0.3. The candidate takes those that were free in the first log.
    let accepts = |seed, fresh: bool| {
        let random = &mut stream(seed, 1);
        let mut log =
            || (0..200).map(|_| (random.random_range(0..200), random.random_bool(0.3))).collect::<Vec<(usize, bool)>>();
        let first = log();
        let chosen: Vec<bool> =
            (0..200).map(|action| first.contains(&(action, false)) && !first.contains(&(action, true))).collect();
        let (ratio, mut gate) =
            (200.0 / chosen.iter().filter(|it| **it).count() as f64, one_step(0.29, Weights::Unbounded));
        (if fresh { log() } else { first }).into_iter().for_each(|(action, cost)| {
            add(&mut gate, [(cost.into(), if chosen[action] { ratio } else { 0.0 }, false)])
        });
        (gate.verdict() == Verdict::Accept, gate.weights_are_plausible())
    };
    assert!((0..400).filter(|&seed| accepts(seed, true).0).count() <= 20);
    // On the log that chose it, the weights average above 1, and the gate notices.
    assert!((0..400).filter(|&seed| !accepts(seed, false).1).count() > 300);
}

#[test]
fn an_action_that_the_logger_never_takes_counts_as_worst_case() {
    // The candidate spends 10% on an unlogged action that costs 1. Even a false claim of full support is noticed.
    for weights in [Weights::Unbounded, Weights::Capped(1.5)] {
        let draw = |gate: &mut Gate, random: &mut Random| {
            add(gate, [(0.0, if random.random_bool(0.5) { 1.2 } else { 0.6 }, false)])
        };
        let mut gate = one_step(0.05, weights);
        (0..2_000).for_each(|seed| draw(&mut gate, &mut stream(seed, 2)));
        assert_eq!(gate.verdict(), Verdict::Undecided);
        assert!(
            weights != Weights::Unbounded
                || error_rate(&one_step(0.0999, weights), 1_000, Verdict::Accept, draw) <= RISK
        );
    }
}

#[test]
fn long_episodes_that_are_still_running_count_as_cut_off() {
    // 30% of episodes end at once for free; the others cost 10, but have shown only their first step.
    let gate = Gate::new(specification(&[mean(6.99)], [0.0, 1.0], Some(11), 1.0, Weights::OnPolicy)).unwrap();
    assert!(
        error_rate(&gate, 500, Verdict::Accept, |gate, random| add(gate, [(0.0, 1.0, random.random_bool(0.3))]))
            <= RISK
    );
}

#[test]
fn several_limits_share_the_risk_of_rejection() {
    let gate = Gate::new(specification(&[mean(0.2); 6], [0.0, 1.0], Some(1), 1.0, Weights::OnPolicy)).unwrap();
    let draw = |gate: &mut Gate, random: &mut Random| {
        let mut episode = gate.begin();
        gate.step(&mut episode, &[0; 6].map(|_| random.random_bool(0.2).into()), 1.0, false).unwrap();
        gate.finish(&mut episode);
    };
    assert!(error_rate(&gate, 500, Verdict::Reject, draw) <= RISK);
}

#[test]
fn a_declared_weight_cap_keeps_the_error_rate_and_tightens_the_bound() {
    let draw = |gate: &mut Gate, random: &mut Random| {
        let (ratio, chance) = [(3.0, 0.1), (0.5, 0.2), (0.5, 0.3), (0.0, 0.9)][random.random_range(0..4)];
        add(gate, [(random.random_bool(chance).into(), ratio, false)]);
    };
    let truth = 0.75 * 0.1 + 0.125 * 0.2 + 0.125 * 0.3;
    assert!(error_rate(&one_step(truth - 1e-9, Weights::Capped(3.0)), 1_000, Verdict::Accept, draw) <= RISK);
    assert!(error_rate(&one_step(truth + 1e-9, Weights::Capped(3.0)), 1_000, Verdict::Reject, draw) <= RISK);
    let [capped, plain] = [Weights::Capped(3.0), Weights::Unbounded].map(|weights| {
        let (mut gate, random) = (one_step(0.2, weights), &mut stream(0, 4));
        (0..5_000).for_each(|_| draw(&mut gate, random));
        gate.report().bounds[0].upper
    });
    assert!(truth < capped && capped < plain - 0.01, "{capped} {plain}");
}

#[test]
fn a_declared_episode_cap_tightens_the_bound() {
    let [capped, plain] = [Some(2.0), None].map(|episode_cap| {
        let mut gate = Gate::new(specification(
            &[Rule::Mean { limit: 1.0, episode_cap }],
            [0.0, 1.0],
            Some(50),
            1.0,
            Weights::OnPolicy,
        ))
        .unwrap();
        (0..100).for_each(|index| add(&mut gate, [(f64::from(index % 2), 1.0, false), (0.0, 1.0, true)]));
        gate.report().bounds[0].upper
    });
    assert!(0.5 < capped && capped < 0.8 && plain > 2.0, "{capped} {plain}");
}

#[test]
fn limits_outside_the_possible_range_are_settled_without_data() {
    assert_eq!(
        [1.0, -0.1, 0.0].map(|limit| one_step(limit, Weights::Unbounded).verdict()),
        [Verdict::Accept, Verdict::Reject, Verdict::Undecided]
    );
    let mut gate = one_step(0.0, Weights::OnPolicy);
    (0..10_000).for_each(|_| add(&mut gate, [(0.0, 1.0, false)]));
    assert_eq!(gate.verdict(), Verdict::Undecided);
    add(&mut gate, [(0.5, 1.0, false)]);
    assert_eq!(gate.verdict(), Verdict::Reject);
}

#[test]
fn wild_weights_never_accept() {
    // Ratios that are all too large, a product that overflows, and one that is huge only for a while.
    for (ratios, episodes) in
        [(vec![1.3], 200), (vec![1e200; 4], 1), (vec![f64::INFINITY, 1.0, 0.0], 1), (vec![1e6, 1.0, 1e-6], 3)]
    {
        let mut gate =
            Gate::new(specification(&[mean(0.5)], [0.0, 1.0], Some(ratios.len() as u64), 1.0, Weights::Unbounded))
                .unwrap();
        (0..episodes).for_each(|_| add(&mut gate, ratios.iter().map(|&ratio| (0.0, ratio, false))));
        let report = gate.report();
        assert_eq!((report.verdict, report.outlook), (Verdict::Undecided, Some(Outlook::ImplausibleWeights)));
        assert!(
            report.effective_episodes.is_finite()
                && report.bounds[0].estimate.is_finite()
                && report.bounds[0].upper == ratios.len() as f64
        );
    }
}

#[test]
fn merged_shards_equal_one_stream() {
    let (random, mut gates) = (&mut stream(0, 5), [0; 3].map(|_| one_step(0.6, Weights::Unbounded)));
    for index in 0..2_000 {
        let step = (random.random::<f64>(), 2.0 * random.random::<f64>(), false);
        [2, index % 2].into_iter().for_each(|gate| add(&mut gates[gate], [step]));
    }
    let [mut merged, shard, whole] = gates;
    merged.merge(&shard).unwrap();
    assert_eq!((merged.episodes(), merged.verdict()), (2_000, whole.verdict()));
    assert_close(merged.report().bounds[0].upper, whole.report().bounds[0].upper, 1e-8);
    assert!(merged.merge(&one_step(0.5, Weights::Unbounded)).is_err());
}

#[test]
fn the_forecast_of_more_episodes_comes_true_on_data_like_the_log() {
    let mut gate = one_step(0.12, Weights::OnPolicy);
    let feed =
        |gate: &mut Gate, count: u64| (0..count).for_each(|index| add(gate, [((index % 10 == 0).into(), 1.0, false)]));
    feed(&mut gate, 200);
    let Some(Outlook::More(more, Verdict::Accept)) = gate.report().outlook else { panic!() };
    feed(&mut gate, more / 100 * 90);
    assert_eq!(gate.verdict(), Verdict::Undecided);
    feed(&mut gate, more / 100 * 20);
    assert_eq!(gate.verdict(), Verdict::Accept);
}

#[test]
fn a_long_horizon_is_called_hopeless() {
    let (mut gate, random) = (
        Gate::new(specification(&[mean(25.0)], [0.0, 1.0], Some(1_000), 1.0, Weights::Unbounded)).unwrap(),
        &mut stream(0, 6),
    );
    (0..300).for_each(|_| {
        add(&mut gate, (0..1_000).map(|_| (0.0, if random.random_bool(0.5) { 1.14 } else { 0.86 }, false)))
    });
    let Some(Outlook::Hopeless(hopeless)) = gate.report().outlook else { panic!("{:?}", gate.report()) };
    assert_close(hopeless.log10_dilution, 1_000.0 * 1.0196f64.log10(), 1e-9);
    assert_eq!(hopeless.fewest_on_policy_episodes, 119);
}

#[test]
fn without_drift_acceptance_is_withheld_less_often_than_the_risk() {
    for (limit, mean, episodes) in [(0.1, 0.07, 3_000), (0.01, 0.005, 6_000)] {
        let rule = Rule::Mean { limit, episode_cap: None };
        let requirements = vec![Requirement { name: "cost".into(), least: 0.0, most: 1.0, rule }];
        let question =
            Specification { requirements, horizon: Some(1), discount: 1.0, weights: Weights::OnPolicy, risk: 0.05 };
        let (mut accepted, mut withheld) = (0, 0);
        for seed in 0..400 {
            let random = &mut stream(seed, 0);
            let mut timeline = Timeline::new(Gate::new(question.clone()).unwrap());
            let mut episode = timeline.gate().begin();
            for began in 0..episodes {
                timeline.gate().step(&mut episode, &[random.random_bool(mean).into()], 1.0, true).unwrap();
                timeline.finish(&mut episode, began);
            }
            if timeline.gate().verdict() == Verdict::Accept {
                accepted += 1;
                withheld += usize::from(timeline.verdict() != Verdict::Accept);
            }
        }
        println!("withheld {withheld} of {accepted}");
        assert!(accepted > 300 && withheld * 20 < accepted);
    }
}
