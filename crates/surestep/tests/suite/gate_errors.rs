//! The gate's error rate with the options that split its risk, and against the exact values of a model.

use rand::RngExt;
use rayon::prelude::*;
use surestep::confidence::{Gate, Requirement, Rule, Specification, Verdict, Weights};
use surestep::model::{Chain, Draws, Random, Signal, Simulator, stream};
use surestep::numeric::{Dense, Number, Rational};

use crate::support::{assert_close, load};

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

#[test]
fn ten_candidates_share_the_risk() {
    let options = surestep::GateOptions {
        candidates: 10,
        on_policy: true,
        horizon: Some(1),
        limit: vec![(None, crate::support::q("0.3"))],
        max_cost: vec![(None, Rational::ONE)],
        ..Default::default()
    };
    let any_accepted = |fresh: &Gate| {
        1.0 - (1.0
            - error_rate(fresh, 500, Verdict::Accept, |gate, random| {
                add(gate, [(random.random_bool(0.300_001).into(), 1.0, false)])
            }))
        .powi(10)
    };
    assert!(any_accepted(&options.gate(&[]).unwrap()) <= RISK);
    assert!(any_accepted(&one_step(0.3, Weights::OnPolicy)) > RISK);
}

#[test]
fn off_policy_episodes_of_a_model_are_bounded_around_its_exact_values() {
    let exact = load::<Rational>("short-fuse.toml");
    let truth = Chain::new(&exact.mdp, &exact.policies["proposed"])
        .values(Signal::Cost(0), &Rational::parse("0.8").unwrap())
        .unwrap()
        .get(0, 0)
        .to_double();
    let problem = exact.to_doubles();
    let (old, new, simulator) = (&problem.policies["old"], &problem.policies["proposed"], Simulator::new(&problem.mdp));
    let draws = Draws::of_policy(&problem.mdp, old);
    let episode = |sign: f64| {
        let (draws, simulator, mdp) = (&draws, &simulator, &problem.mdp);
        move |gate: &mut Gate, random: &mut Random| {
            let mut next = Some(0);
            let step = || {
                let (choice, outcome) = simulator.step(draws, next?, random);
                next = mdp.next(outcome);
                Some((sign * mdp.amount(Signal::Cost(0), outcome), new.0[choice] / old.0[choice], next.is_none()))
            };
            add(gate, std::iter::from_fn(step));
        }
    };
    // An episode's cost is 0.8 + 0.64 + …, so it passes 1 when it stays three times: 0.6 × 0.7 × 0.7.
    type Case = (fn(f64) -> Rule, f64, f64, [f64; 2], f64);
    let cases: [Case; 6] = [
        (mean, truth, 1.0, [0.0, 1.0], 1.0),
        (mean, truth, 1.0, [-0.5, 2.0], 1.0),
        (mean, -truth, -1.0, [-1.0, 0.0], 1.0),
        (|limit| Rule::Mean { limit, episode_cap: Some(4.0) }, truth, 1.0, [0.0, 3.0], 1.0),
        (|limit| Rule::Chance { threshold: 1.0, limit }, 0.294, 1.0, [0.0, 1.0], 1.0),
        (|floor| Rule::Floor { floor }, truth, 1.0, [0.0, 1.0], -1.0),
    ];
    for (rule, truth, sign, range, slack) in cases {
        let gate = |offset: f64| {
            Gate::new(specification(&[rule(truth + slack * offset)], range, None, 0.8, Weights::Unbounded)).unwrap()
        };
        assert!(error_rate(&gate(-1e-9), 150, Verdict::Accept, episode(sign)) <= RISK);
        assert!(error_rate(&gate(1e-9), 150, Verdict::Reject, episode(sign)) <= RISK);
        for (offset, verdict) in [(0.1, Verdict::Accept), (-0.1, Verdict::Reject)] {
            let (mut gate, random) = (gate(offset), &mut stream(7, 3));
            (0..400_000).for_each(|_| episode(sign)(&mut gate, random));
            let (report, bounds) = (gate.report(), gate.report().bounds.remove(0));
            assert!(report.verdict == verdict && bounds.lower < truth && truth < bounds.upper, "{report:?}");
            assert_close(bounds.estimate, truth, 0.03);
            assert_close(bounds.normalized_estimate.unwrap(), truth, 0.05);
        }
    }
}
