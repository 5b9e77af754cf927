//! Episodes until acceptance, beside the plain arcsine mixture on the same draws. `--nocapture` prints the table.

use std::f64::consts::PI;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::Gamma;
use surestep_gate::{Gate, Requirement, Rule, Specification, Verdict, Weights};

const RUNS: u64 = 201;

/// The bets 1 + l₁ρ(limit − cost) + l₂(ρ − 1) of the reference, on costs in [0, 1].
fn reference_bets(limit: f64, weights: Weights) -> Vec<(f64, f64)> {
    let arcsine =
        |count: u32| (0..count).map(move |j| (PI * (f64::from(j) + 0.5) / f64::from(2 * count)).sin().powi(2));
    match weights {
        // The triangle with corners (0, 1), (0, −1/(cap − 1)) and (1/(1 − limit), 1), under Jeffreys' prior.
        Weights::Capped(cap) => {
            let stakes = (0..24).map(|j| ((f64::from(j) + 0.5) / 24.0).powi(2));
            stakes
                .flat_map(|stake| {
                    arcsine(24)
                        .map(move |share| (stake / (1.0 - limit), 1.0 - (1.0 - stake) * share * cap / (cap - 1.0)))
                })
                .collect()
        }
        _ => arcsine(64).map(|stake| (stake / (1.0 - limit), stake)).collect(),
    }
}

/// The medians for the gate and for the reference. Both look after each episode at first, and then after each 1% more.
fn medians(limit: f64, weights: Weights, draw: impl Fn(&mut ChaCha8Rng) -> (f64, f64)) -> [u64; 2] {
    let requirement =
        Requirement { name: "cost".into(), least: 0.0, most: 1.0, rule: Rule::Mean { limit, episode_cap: None } };
    let fresh = Gate::new(Specification {
        requirements: vec![requirement],
        horizon: Some(1),
        discount: 1.0,
        weights,
        risk: 0.05,
    })
    .unwrap();
    let (bets, mut stops) = (reference_bets(limit, weights), [Vec::new(), Vec::new()]);
    for seed in 0..RUNS {
        let (random, mut gate, mut wealth) =
            (&mut ChaCha8Rng::seed_from_u64(seed), fresh.clone(), vec![1.0; bets.len()]);
        let (mut episode, mut stopped, mut next_look) = (gate.begin(), [None; 2], 1);
        for count in 1..1_000_000u64 {
            let (cost, ratio) = draw(random);
            gate.step(&mut episode, &[cost], ratio, false).unwrap();
            gate.finish(&mut episode);
            wealth
                .iter_mut()
                .zip(&bets)
                .for_each(|(wealth, (l1, l2))| *wealth *= 1.0 + l1 * ratio * (limit - cost) + l2 * (ratio - 1.0));
            if count == next_look {
                next_look += 1 + count / 100;
                stopped[0] = stopped[0].or_else(|| (gate.verdict() == Verdict::Accept).then_some(count));
                stopped[1] = stopped[1].or((wealth.iter().sum::<f64>() >= 20.0 * bets.len() as f64).then_some(count));
            }
            if let [Some(ours), Some(reference)] = stopped {
                stops.iter_mut().zip([ours, reference]).for_each(|(stops, stop)| stops.push(stop));
                break;
            }
        }
    }
    assert_eq!(stops[0].len() as u64, RUNS);
    stops.map(|mut stops| *stops.select_nth_unstable(RUNS as usize / 2).1)
}

fn check(name: &str, [ours, reference]: [u64; 2]) {
    println!("| {name} | {ours} | {reference} |");
    assert!(ours as f64 <= 1.1 * reference as f64);
}

#[test]
fn power_on_a_rare_risk() {
    check(
        "rare risk",
        medians(
            0.05,
            Weights::Unbounded,
            |random| if random.random_bool(0.01) { (1.0, 3.0) } else { (0.0, 97.0 / 99.0) },
        ),
    );
}

#[test]
fn power_on_ten_actions() {
    let draw = |random: &mut ChaCha8Rng| {
        let action: usize = random.random_range(0..10);
        (random.random_bool(0.02 * (action + 1) as f64).into(), *[4.0, 2.0].get(action).unwrap_or(&0.5))
    };
    check("ten actions", medians(0.12, Weights::Unbounded, draw));
    check("ten actions, capped", medians(0.12, Weights::Capped(4.0), draw));
}

#[test]
fn power_on_gamma_costs() {
    for mean in [10.0f64, 20.0] {
        let costs = Gamma::new((mean / 15.0).powi(2), 225.0 / mean).unwrap();
        check(
            &format!("gamma of mean {mean}"),
            medians(0.025, Weights::OnPolicy, |random| (random.sample(costs).min(1_000.0) / 1_000.0, 1.0)),
        );
    }
}
