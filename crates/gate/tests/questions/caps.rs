//! Caps on a whole episode.

use surestep_gate::{Expectation, Gate, GateError, Requirement, Specification, Weights};

use crate::beds::RISK;

fn gate(asked: Expectation) -> Gate {
    let requirements = vec![Requirement { name: "reward".into(), least: 0.0, most: 1.0, rule: asked.into() }];
    Gate::new(Specification { requirements, horizon: None, discount: 0.999, weights: Weights::OnPolicy, risk: RISK })
        .unwrap()
}

#[test]
fn a_cap_bounds_a_survival_rate_by_what_it_can_be() {
    let survival = Expectation::new(true, None);
    let capped = [Expectation { episode_cap: Some(1.0), ..survival }, Expectation { total_cap: Some(1.0), ..survival }];
    let bounds = |asked: Expectation| {
        let mut gate = gate(asked);
        let mut episode = gate.begin();
        for patient in 0..1_000 {
            gate.step(&mut episode, &[0.0], 1.0, false).unwrap();
            gate.step(&mut episode, &[f64::from(patient % 4 > 0)], 1.0, true).unwrap();
            gate.finish(&mut episode);
        }
        gate.bounds().remove(0)
    };
    assert!(bounds(survival).upper > 2.0);
    for found in capped.map(bounds) {
        assert!((0.69..0.749).contains(&found.lower) && (0.75..0.81).contains(&found.upper), "{found:?}");
    }
}

#[test]
fn a_sum_past_its_cap_is_refused() {
    // The discounted sum of two rewards of 1 is 1.999.
    let fresh = Expectation::new(true, None);
    let twice = |asked: Expectation| {
        let gate = gate(asked);
        let mut episode = gate.begin();
        gate.step(&mut episode, &[1.0], 1.0, false).and_then(|()| gate.step(&mut episode, &[1.0], 1.0, false))
    };
    assert!(twice(Expectation { episode_cap: Some(1.9995), ..fresh }).is_ok());
    assert!(matches!(twice(Expectation { episode_cap: Some(1.9), ..fresh }), Err(GateError::OverEpisodeCap { .. })));
    assert!(matches!(twice(Expectation { total_cap: Some(1.9995), ..fresh }), Err(GateError::OverTotalCap { .. })));
}
