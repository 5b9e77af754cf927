//! The known facts about Baird's example, derived again.

use surestep::numeric::{Dense, ExactMatrix, IBig, Number, Polynomial, Rational, ratio};
use surestep::stability::{Change, ExpectedUpdate, Method, Settings, Task, Verdict};

use crate::oracle;
use crate::support::{analyze, assert_close, load, q};

fn task() -> Task<Rational> {
    let problem = load("baird");
    let prediction = problem.prediction.as_ref().unwrap();
    Task::new(&problem, prediction, prediction.state_weights(&problem).unwrap())
}

fn td(discount: &Rational) -> ExpectedUpdate<Rational> {
    task().update(&Settings { method: Method::Td, lambda: q("0"), eta: q("1"), discount: discount.clone() }).unwrap()
}

fn verdict(method: Method, lambda: &str, eta: &str, discount: &str) -> Verdict {
    let problem = surestep::Problem { discount: q(discount), ..load("baird") };
    let analysis = analyze(problem, |options| {
        (options.method, options.lambda, options.eta) = (Some(method.into()), q(lambda), q(eta))
    });
    analysis.stability.unwrap().decision.verdict
}

fn iterate(method: Method, eta: &str, step_size: &str, steps: u64) -> Vec<f64> {
    let analysis = analyze(load("baird"), |options| {
        (options.method, options.eta, options.step_size, options.steps) =
            (Some(method.into()), q(eta), Some(q(step_size)), Some(steps));
    });
    analysis.stability.unwrap().iterate.unwrap().iter().map(|figure| figure.value).collect()
}

/// B, where (w₁, w₇, w₈) follows I + αB/7.
fn reduction(discount: &Rational) -> ExactMatrix {
    let entries = [[(-4, 0), (0, 2), (-2, 4)], [(0, 0), (-1, 1), (-2, 2)], [(-12, 0), (-2, 8), (-10, 16)]];
    ExactMatrix::from_fn(3, 3, |i, j| ratio(entries[i][j].0, 1) + ratio(entries[i][j].1, 1) * discount)
}

#[test]
fn the_characteristic_polynomial_factors_as_known() {
    let minus_a = td(&q("0.99")).a.scaled(&q("-1"));
    let coefficients = oracle::characteristic(&(0..8).map(|i| (0..8).map(|j| minus_a.get(i, j)).collect()).collect());
    for t in (0..9).map(|t| ratio(t, 1)) {
        let factored =
            &t * (q("7") * &t + q("4")).pow(5) * (q("4900") * &t * &t - q("1281") * &t + q("26")) / q("82354300");
        assert_eq!(coefficients.iter().fold(q("0"), |sum, coefficient| sum * &t + coefficient), factored);
    }
    let decision = analyze(load("baird"), |_| {}).stability.unwrap().decision;
    assert_close(decision.growth_rate.unwrap(), (183.0 + 23089f64.sqrt()) / 1400.0, 1e-15);
    assert_close(-decision.eigenvalues[1].re, (183.0 - 23089f64.sqrt()) / 1400.0, 1e-11);
}

#[test]
fn three_weights_follow_the_reduced_matrix() {
    // E copies w₁ to the first six weights. Both sides of −AE = EB/7 are affine in γ, so two discounts settle it.
    let embedding = ExactMatrix::from_fn(8, 3, |row, column| ratio((row.max(5) - 5 == column).into(), 1));
    for discount in [q("0.99"), q("1/3")] {
        assert!(td(&discount).a.times(&embedding).plus(&q("1/7"), &embedding.times(&reduction(&discount))).is_zero());
    }
}

#[test]
fn the_left_eigenvector_of_the_reduction_sees_the_initial_weights() {
    // Work with pairs x + y√D. The root of B is 7z = (183 + √D)/200, and ℓ = (B − other root)ᵀBᵀe₁.
    let (b, d, rational, surd) = (reduction(&q("0.99")), q("23089"), q("183/200"), q("1/200"));
    let first_row = b.t_times(&ExactMatrix::eye(3, 1));
    let (x, y) = (b.t_times(&first_row).plus(&-&rational, &first_row), first_row.scaled(&surd));
    assert!(b.t_times(&x).minus(&x.scaled(&rational).plus(&(&surd * &d), &y)).is_zero());
    assert!(b.t_times(&y).minus(&y.scaled(&rational).plus(&surd, &x)).is_zero());

    // So ℓ·(w₁, w₇, w₈) is not zero at the start, and grows by 1 + αz in every step.
    let along = |w: [f64; 3]| {
        (0..3).map(|i| (x.get(i, 0).to_double() + y.get(i, 0).to_double() * 23089f64.sqrt()) * w[i]).sum::<f64>()
    };
    let (start, w) = (along([1.0, 10.0, 1.0]), iterate(Method::Td, "1", "0.01", 1_000));
    assert!(start.abs() > 1.0);
    assert_close(
        along([w[0], w[6], w[7]]),
        start * (1.0 + 0.01 * (183.0 + 23089f64.sqrt()) / 1400.0).powi(1_000),
        1e-10,
    );
}

#[test]
fn td_turns_stable_at_the_known_discount_and_lambda() {
    assert_eq!(verdict(Method::Td, "0", "1", "15/17"), Verdict::Diverges);
    assert_eq!(verdict(Method::Td, "0", "1", "0.88235294117647058823529411764705"), Verdict::Converges);
    assert_eq!(verdict(Method::Td, "61/66", "1", "0.99"), Verdict::Diverges);
    assert_eq!(verdict(Method::Td, "0.92424242424242424242424242424243", "1", "0.99"), Verdict::Converges);
    let fixes = analyze(load("baird"), |_| {}).stability.unwrap().fixes;
    let threshold = |change| fixes.iter().find(|fix| fix.change == change).unwrap().threshold.clone().unwrap().exact;
    assert_eq!(threshold(Change::Discount), Some(q("15/17")));
    // On the edge B has trace 0 and principal 2 × 2 minors that add up to 52/17, so z² = −52/(17 · 7²).
    let edge = td(&q("15/17"));
    let pair = Polynomial::minimal(&edge.a, &edge.increment(&[1, 1, 1, 1, 1, 1, 10, 1].map(|x| ratio(x, 1)))).unwrap();
    assert_eq!(pair.coefficients(), [52, 0, 17 * 49].map(IBig::from));
}

#[test]
fn the_gradient_methods_need_a_large_enough_eta() {
    for (method, below, above) in [(Method::Tdc, "0.1423", "0.1425"), (Method::Tdrc, "0.0925", "0.0927")] {
        assert_eq!(
            [below, above].map(|eta| verdict(method, "0", eta, "0.99")),
            [Verdict::Diverges, Verdict::Converges]
        );
    }
    assert_eq!(verdict(Method::Htd, "0", "1", "0.99"), Verdict::Diverges);
    assert_eq!(verdict(Method::Gtd2, "0", "0.0001", "0.99"), Verdict::Converges);
}

#[test]
fn the_expected_iterates_give_the_figures_of_the_book() {
    let w = iterate(Method::Td, "1", "0.01", 1_000);
    w.iter()
        .zip([114.43372; 6].iter().chain(&[6.85003, 335.00121]))
        .for_each(|(found, known)| assert_close(*found, *known, 1e-7));

    // Seven independent feature rows make the projection the identity, and every true value is 0.
    let errors = |w: &[f64]| {
        let values = task().features.to_doubles().times(&Dense::vector(w)).to_vec();
        let size = |of: &dyn Fn(f64) -> f64| (values.iter().map(|&v| of(v).powi(2)).sum::<f64>() / 7.0).sqrt();
        [size(&|v| v), size(&|v| 0.99 * values[6] - v)]
    };
    for (steps, known) in [(0, [5.31843, 8.22141]), (1_000, [1.93546, 0.0073786])] {
        errors(&iterate(Method::Tdc, "10", "0.005", steps))
            .into_iter()
            .zip(known)
            .for_each(|(found, known)| assert_close(found, known, 1e-5));
    }

    let limit = analyze(load("baird"), |options| options.method = Some(Method::Etd.into()))
        .stability
        .unwrap()
        .fixed_point
        .unwrap();
    let known = [1, 1, 1, 1, 1, 1, 4, -2].map(|x| ratio(22 * x, 13));
    assert_eq!(limit.weights.iter().map(|w| w.exact.clone().unwrap()).collect::<Vec<_>>(), known);
    iterate(Method::Etd, "1", "0.03", 1_000)
        .into_iter()
        .zip(known)
        .for_each(|(found, known)| assert_close(found, known.to_double(), 1e-4));
}
