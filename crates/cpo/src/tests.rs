//! The trainer's parts against finite differences, geometry and an LP solver.

use std::path::Path;

use microlp::{ComparisonOp, OptimizationDirection};
use rand::RngExt;
use surestep_formats::{BuiltIn, Overrides, parse_problem};
use surestep_model::{Place, Problem, Random, stream};
use surestep_numeric::{Matrix, Number};

use crate::{
    Actions, Actor, Network, Neural, Observations, PointTask, Rows, Spaces, Steps, Tabular, Task,
    generalized_advantages, trust_region_step,
};

fn parse<N: Number>(text: &str) -> Problem<N> {
    parse_problem(text, Place::of("test"), Path::new(""), &Overrides::default()).unwrap()
}

fn load<N: Number>(name: &str) -> Problem<N> {
    parse(BuiltIn::find(name).unwrap().text)
}

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs().max(f64::MIN_POSITIVE), "{found} is not {expected}");
}

fn uniform(random: &mut Random, count: usize) -> Vec<f64> {
    (0..count).map(|_| random.random_range(-1.0..1.0)).collect()
}

#[test]
fn gradients_and_fisher_products_match_finite_differences() {
    let random = &mut stream(0, 0);
    let problem = load::<f64>("random-walk");
    let network = |actions, random: &mut Random| {
        Actor::Neural(Neural::new(
            &Spaces { observations: Observations::Vector(3), actions, costs: Vec::new() },
            &[7, 5],
            random,
        ))
    };
    let actors = [
        network(Actions::Continuous(2), random),
        network(Actions::Discrete(4), random),
        network(Actions::Mixed { continuous: 2, choices: vec![3, 2] }, random),
        Actor::Tabular(Tabular::new(&problem.mdp, &problem.policies["target"], 0.0)),
    ];
    for (actor, length) in actors.into_iter().zip([82, 92, 112, 10]) {
        let actor = actor.moved(0.4, &uniform(random, length));
        let observations: Vec<f32> = if length == 10 {
            (0..1_500).map(|row| (row % 5) as f32).collect()
        } else {
            uniform(random, 4_500).into_iter().map(|x| x as f32).collect()
        };
        let rows = Rows {
            actions: actor.act(&observations, random),
            observations,
            weights: (0..1_500).map(|_| random.random()).collect(),
        };
        let local = actor.local(&rows, 10_000);
        let factors = uniform(random, 1_500);
        let gradient = local.gradients(std::slice::from_ref(&factors)).remove(0);
        assert_eq!(gradient.len(), length);
        for _ in 0..5 {
            let [u, v] = [0; 2].map(|_| uniform(random, length));
            let surrogate = |h: f64| f64::dot(&local.compare(&actor.moved(h, &u)).0, &factors);
            assert!(
                ((surrogate(1e-3) - surrogate(-1e-3)) / 2e-3 - f64::dot(&gradient, &u)).abs()
                    < 2e-3 * f64::dot(&gradient, &gradient).sqrt()
            );
            // The Fisher matrix is the Hessian of the divergence.
            let kl = |a: f64, b: f64| local.compare(&actor.moved(a, &u).moved(b, &v)).1;
            let mixed = (kl(5e-3, 5e-3) + kl(-5e-3, -5e-3) - kl(5e-3, -5e-3) - kl(-5e-3, 5e-3)) / 1e-4;
            assert!(
                (mixed - f64::dot(&local.fisher(&u), &v)).abs() < 3e-3 * f64::dot(&local.fisher(&u), &u),
                "{length}"
            );
        }
    }
}

#[test]
fn the_entropy_and_the_likeliest_action_are_those_of_the_draws() {
    let random = &mut stream(2, 0);
    let actions = Actions::Mixed { continuous: 1, choices: vec![3, 2] };
    let spaces = Spaces { observations: Observations::Vector(1), actions, costs: Vec::new() };
    let actor = Actor::Neural(Neural::new(&spaces, &[], random)).moved(1.0, &uniform(random, 13));
    let count = 100_000;
    let observations = vec![0.7; count];
    let rows = Rows { actions: actor.act(&observations, random), observations, weights: vec![1.0; count] };
    let column = |entry: usize| rows.actions.iter().skip(entry).step_by(3).map(|&x| f64::from(x));
    let (mean, variance) = crate::episodes::mean_and_variance(&Vec::from_iter(column(0)));
    let mut entropy = (std::f64::consts::TAU * std::f64::consts::E * variance).ln() / 2.0;
    let likeliest = actor.likeliest().act(&[0.7], random);
    assert!((f64::from(likeliest[0]) - mean).abs() < 0.02);
    for (entry, choices) in [(1, 3), (2, 2)] {
        let share =
            |choice: i32| column(entry).filter(|&taken| taken == f64::from(choice)).count() as f64 / count as f64;
        entropy -= (0..choices).map(|choice| share(choice) * share(choice).ln()).sum::<f64>();
        assert!((0..choices).all(|choice| share(choice) <= share(likeliest[entry] as i32)));
    }
    assert!((actor.local(&rows, 10).entropy() - entropy).abs() < 0.02);
}

#[test]
fn a_chance_of_any_cost_at_all_has_its_indicator_as_its_signal() {
    let episodes = crate::Episodes {
        signals: vec![vec![0.0, 2.0, 0.0, 0.0, 0.0, 0.0]],
        spans: vec![(0..2, true), (2..5, true), (5..6, true)],
        ..Default::default()
    };
    let exceeding = crate::chance::Exceeding::new(&episodes, 0, 0.0, 0.5);
    assert_close(0.5 * exceeding.amounts[1], 1.0, 1e-12);
    assert_eq!((exceeding.totals, exceeding.amounts.iter().filter(|&&it| it != 0.0).count()), (vec![1.0, 0.0, 0.0], 1));
}

#[test]
fn renormalising_keeps_the_policy() {
    let random = &mut stream(1, 0);
    let before = Network::new(vec![2, 6, 3], 1.0, random);
    let mut after = before.clone();
    let inputs = uniform(random, 200).into_iter().map(|x| 5.0 * x as f32 + 2.0).collect::<Vec<_>>();
    after.renormalize(&inputs, true);
    assert!(
        after.scale[0] > 2.0
            && after
                .output(&inputs)
                .iter()
                .zip(before.output(&inputs))
                .all(|(after, before)| (after - before).abs() < 1e-5)
    );
}

#[test]
fn the_step_matches_plane_geometry() {
    let step =
        |excess: f64| trust_region_step(&[1.0, 0.0], &[(excess, vec![1.0, 1.0])], 0.01, &<[f64]>::to_vec, None, 10);
    step(-0.05)
        .direction
        .iter()
        .zip([0.121_824_6, -0.071_824_6])
        .for_each(|(found, known)| assert_close(*found, known, 1e-6));
    assert!(step(0.3).is_recovery && step(0.3).direction.iter().all(|x| (x + 0.1).abs() < 1e-12));
}

/// Kelley's cutting planes on ½xᵀHx ≤ ½: the optimum, or `None` if there is no feasible point.
fn by_cutting_planes(objective: &[f64], constraints: &[(f64, Vec<f64>)], h: &Matrix) -> Option<f64> {
    let mut program = microlp::Problem::new(OptimizationDirection::Maximize);
    let variables: Vec<_> = objective.iter().map(|&gain| program.add_var(gain, (-4.0, 4.0))).collect();
    constraints.iter().for_each(|(excess, normal)| {
        program.add_constraint(variables.iter().copied().zip(normal.iter().copied()), ComparisonOp::Le, -excess);
    });
    loop {
        let solution = program.solve().ok()?.into_solution().ok()?;
        let x = Matrix::vector(variables.iter().map(|&variable| solution.var_value(variable)).collect());
        let size = h.congruent(&x)[(0, 0)].sqrt();
        if size < 1.0 + 1e-5 {
            return Some(solution.objective());
        }
        program.add_constraint(variables.iter().copied().zip(h.times(&x).column(0)), ComparisonOp::Le, size);
    }
}

#[test]
fn the_step_matches_an_independent_solver_on_random_subproblems() {
    let mut recoveries = 0;
    for seed in 0..3_000 {
        let random = &mut stream(seed, 1);
        let size = random.random_range(2..5);
        let root = Matrix::new(size, size, uniform(random, size * size));
        let h = root.t_times(&root).shifted(0.2);
        let objective = uniform(random, size);
        let mut constraints: Vec<_> =
            (0..random.random_range(1..5)).map(|_| (random.random_range(-1.0..0.7), uniform(random, size))).collect();
        // Parallel to the objective, and repeated.
        constraints.extend(
            (seed % 7 == 0)
                .then(|| (-0.3, objective.clone()))
                .into_iter()
                .chain((seed % 5 == 0).then(|| constraints[0].clone()))
                .collect::<Vec<_>>(),
        );
        let step = trust_region_step(
            &objective,
            &constraints,
            0.5,
            &|x| h.times(&Matrix::vector(x.to_vec())).column(0),
            None,
            20,
        );
        assert!(h.congruent(&Matrix::vector(step.direction.clone()))[(0, 0)] < 1.0 + 1e-6, "seed {seed}");
        match by_cutting_planes(&objective, &constraints, &h) {
            Some(best) => {
                assert!(
                    !step.is_recovery && (f64::dot(&objective, &step.direction) - best).abs() < 1e-3,
                    "seed {seed}"
                );
                assert!(
                    constraints.iter().all(|(excess, normal)| excess + f64::dot(normal, &step.direction) < 1e-6),
                    "seed {seed}"
                );
            }
            None => assert!(step.is_recovery, "seed {seed}"),
        }
        recoveries += usize::from(step.is_recovery);
    }
    assert!((100..1_500).contains(&recoveries), "{recoveries}");
}

#[test]
fn advantages_run_from_the_td_error_to_the_return() {
    let advantages = |after, lambda| generalized_advantages(&[1.0, 2.0], &[3.0, 5.0], after, 0.5, lambda);
    assert_eq!(advantages(8.0, 0.0), [1.0 + 2.5 - 3.0, 2.0 + 4.0 - 5.0]);
    assert_eq!([advantages(8.0, 1.0)[0], advantages(0.0, 1.0)[0]], [1.0 + 1.0 + 2.0 - 3.0, 1.0 + 1.0 - 3.0]);
}

#[test]
fn the_circle_pays_by_its_formula() {
    let mut environment = PointTask::Circle.environment().unwrap();
    let mut before = environment.reset(1, 3).unwrap();
    for _ in 0..20 {
        let mut steps = Steps::default();
        environment.step(&[0], &[5.0, 0.5], &mut steps).unwrap();
        let [x, y, vx, vy] = [
            steps.observations[0],
            steps.observations[1],
            steps.observations[0] - before[0],
            steps.observations[1] - before[1],
        ]
        .map(f64::from);
        assert_close(vx.hypot(vy), 1.0, 1e-5);
        assert!(
            (steps.signals[0] - (vy * x - vx * y) / (1.0 + (x.hypot(y) - 15.0).abs())).abs() < 1e-4
                && steps.signals[1] == f64::from(x.abs() > 2.5)
        );
        before = steps.observations;
    }
}
