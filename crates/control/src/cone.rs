//! The search for a cone of starts that diverge.
//!
//! It needs a policy that is strictly greedy along the eigenvector v that its own update stretches most. With ℓ the left
//! eigenvector, the cone's form is J = ℓℓᵀ − kY, where Y is a norm of the other modes and k makes the cone thin enough.

use std::collections::BTreeSet;

use surestep_linalg::{Complex, Matrix, dot};
use surestep_model::certificate::{Prover, fraction, matrix};
use surestep_numeric::{Dense, ExactMatrix, Number, Rational, round_down};
use surestep_verify::format::{Arrival, Cone, ControlWitness, Stability};

use crate::rough::{Choices, Rough};
use crate::runs::Runs;
use crate::spectrum::{MOST_SIZE, Mode};
use crate::task::{System, rounded};

const MOST_POLICIES: usize = 100;
const MOST_CHECKS: usize = 6;
const MOST_DOUBLINGS: usize = 60;
/// The step sizes to try, as shares of the one that takes the fastest coordinate to its target.
const STEP_SHARES: [f64; 4] = [1.0, 0.1, 0.01, 0.001];
/// Bounds the steps into the cone times the work of each.
const MOST_ARRIVAL_WORK: usize = 10_000_000;
const MOST_ARRIVAL_STEPS: usize = 50_000;
const MOST_PRECISION: f64 = 4_096.0;
/// The bits of a run that are still right when it arrives.
const SPARE_BITS: f64 = 128.0;
/// A point counts as inside where uᵀJu is above this share of (ℓ·u)².
const DEPTH: f64 = 0.01;

/// A cone that the checker accepted.
pub struct Escape {
    pub step_size: Rational,
    /// A start inside it, in the coordinates y.
    pub start: Matrix,
    /// The step size and the steps with which the initial weights arrive in it.
    pub arrival: Option<(Rational, u32)>,
}

/// A cone in the coordinates of a [`Rough`].
struct Shape {
    choices: Choices,
    mode: Mode,
    form: Matrix,
    apex: Matrix,
    rate: f64,
    step_size: Rational,
}

/// Proves a cone. It prefers one that covers the `asked` step size, and that the initial weights run into.
pub fn prove(
    system: &System<'_>,
    rough: &Rough,
    runs: &Runs,
    asked: Option<&Rational>,
    prover: &mut Prover<'_>,
) -> Option<Escape> {
    if rough.size() > MOST_SIZE {
        return None;
    }
    let step_sizes = step_sizes(rough, asked);
    let initial = system.task.initial_coordinates().map(|start| rough.frame.times(&start.to_doubles()));
    let initial_end =
        initial.as_ref().zip(step_sizes.first()).map(|(start, size)| far_end(rough, start, size.to_double()));
    let mut seen = BTreeSet::new();
    let policies = initial_end.iter().chain(runs.points()).filter_map(|point| escaping_policy(rough, point, &mut seen));
    let shapes = policies.filter_map(|choices| step_sizes.iter().find_map(|size| shape(system, rough, &choices, size)));
    for shape in shapes.take(MOST_CHECKS) {
        let Some(cone) = shape.stated(system, rough) else { continue };
        let run_step_size = asked.filter(|_| !rough.is_fitted).unwrap_or(&shape.step_size);
        let arrival = initial.as_ref().and_then(|start| shape.arrival(system, rough, start, run_step_size));
        for arrival in arrival.map(Some).into_iter().chain([None]) {
            let found = arrival.as_ref().map(|arrival| (run_step_size.clone(), arrival.steps));
            let witness = ControlWitness::Cone(Cone { arrival, ..cone.clone() });
            if prover.prove(system.claim(Stability::Diverges, Some(&shape.step_size), witness)) {
                let inside = shape.apex.plus(shape.apex.norm().max(1.0), &shape.mode.right);
                let start = rough.frame_inverse.times(&inside);
                return Some(Escape { step_size: shape.step_size, start, arrival: found });
            }
        }
    }
    None
}

/// The step sizes to try, those that cover `asked` first.
fn step_sizes(rough: &Rough, asked: Option<&Rational>) -> Vec<Rational> {
    if rough.is_fitted {
        return vec![Rational::ONE];
    }
    let mut sizes: Vec<Rational> =
        STEP_SHARES.iter().filter_map(|share| round_down(share / rough.rates[0], 1)).collect();
    if let Some(asked) = asked {
        sizes.insert(sizes.partition_point(|size| size > asked), asked.clone());
    }
    sizes
}

fn most_steps(rough: &Rough) -> usize {
    (MOST_ARRIVAL_WORK / rough.step_work()).min(MOST_ARRIVAL_STEPS)
}

/// Where the run from `start` is once it is far out, or has used up its steps.
fn far_end(rough: &Rough, start: &Matrix, step_size: f64) -> Vec<f64> {
    const FAR: f64 = 1e30;
    let points = std::iter::successors(Some(start.clone()), |point| Some(rough.step(point, step_size)));
    points.take(most_steps(rough)).take_while(|point| point.max_abs() < FAR).last().unwrap_or(start.clone()).column(0)
}

/// Goes from a greedy policy to its leading eigenvector and back, until the two agree.
fn escaping_policy(rough: &Rough, point: &[f64], seen: &mut BTreeSet<Choices>) -> Option<Choices> {
    let mut point = point.to_vec();
    loop {
        let choices = rough.greedy(&point);
        if seen.len() >= MOST_POLICIES || !seen.insert(choices.clone()) {
            return None;
        }
        let a = rough.policy_matrix(&choices);
        let mode = Mode::leading(&a, &a.eigenvalues()?)?.towards(&point);
        let is_greedy = |sign: f64| rough.greedy(mode.right.scaled(sign).entries()) == choices;
        if mode.value < 0.0 && (is_greedy(1.0) || is_greedy(-1.0)) {
            return Some(choices);
        }
        point = mode.right.column(0);
    }
}

/// The differences between the features of each of `choices` and those of its rivals, where they differ at all.
fn gaps(system: &System<'_>, rough: &Rough, choices: &[usize]) -> Vec<Matrix> {
    let exact = &system.task.features;
    let rivals = choices.iter().zip(&rough.states).flat_map(|(&own, all)| all.clone().map(move |rival| (own, rival)));
    let gap = |(own, rival)| {
        Matrix::from_fn(rough.size(), 1, |at, _| rough.features[(own, at)] - rough.features[(rival, at)])
    };
    rivals.filter(|&(own, rival)| exact.numerators(own) != exact.numerators(rival)).map(gap).collect()
}

fn inner(left: &Matrix, right: &Matrix) -> f64 {
    dot(left.entries(), right.entries())
}

fn shape(system: &System<'_>, rough: &Rough, choices: &Choices, step_size: &Rational) -> Option<Shape> {
    let alpha = step_size.to_double();
    let a = rough.policy_matrix(choices);
    let eigenvalues = a.eigenvalues()?;
    let gaps = gaps(system, rough, choices);
    let mut mode = Mode::leading(&a, &eigenvalues)?;
    let lead = |mode: &Mode| gaps.iter().map(|gap| inner(gap, &mode.right)).fold(f64::INFINITY, f64::min);
    if lead(&mode) < 0.0 {
        mode = Mode { right: mode.right.scaled(-1.0), left: mode.left.scaled(-1.0), ..mode };
    }
    // The rate ε has |1 − αz|² < 1 + 2εα for every other eigenvalue z, and is below the leading mode's.
    let rate_of = |z: &Complex| alpha * z.norm_sqr() / 2.0 - z.re;
    let runner_up = eigenvalues[1..].iter().map(rate_of).fold(0.0, f64::max);
    if lead(&mode) <= 0.0 || runner_up >= -mode.value {
        return None;
    }
    let rate = (runner_up - mode.value) / 2.0;

    // Y = Σ (Bᵏ)ᵀBᵏ on the other modes, for B = (I − αA)/√(1 + 2εα). Each doubling doubles the number of its terms.
    let others = mode.right.times_t(&mode.left).scaled(-1.0).shifted(1.0);
    let mut power = a.scaled(-alpha).shifted(1.0).times(&others).scaled((1.0 + 2.0 * rate * alpha).sqrt().recip());
    let mut norm = others.t_times(&others);
    for _ in 0..MOST_DOUBLINGS {
        norm = norm.plus(1.0, &norm.congruent(&power));
        power = power.times(&power);
    }
    norm = norm.scaled(norm.max_abs().max(f64::MIN_POSITIVE).recip());

    // A gap h has hᵀJ⁻¹h = (h·v)² − hᵀY⁺h/k, and (Y + ℓℓᵀ)⁻¹ = Y⁺ + vvᵀ.
    let along = mode.left.times_t(&mode.left);
    let form = if rough.size() == 1 {
        along
    } else {
        let inverse = norm.plus(1.0, &along).inverse()?;
        let least = |gap: &Matrix| inverse.congruent(gap)[(0, 0)] / inner(gap, &mode.right).powi(2) - 1.0;
        along.plus(-2.0 * gaps.iter().map(least).fold(1.0, f64::max), &norm)
    };
    let mut shape = Shape {
        choices: choices.clone(),
        mode,
        form,
        apex: rough.constant.clone(),
        rate,
        step_size: step_size.clone(),
    };
    shape.apex = shape.find_apex(rough, &a, &gaps)?;
    Some(shape)
}

impl Shape {
    fn is_inside(&self, vector: &Matrix) -> bool {
        let height = inner(&self.mode.left, vector);
        height > 0.0 && self.form.congruent(vector)[(0, 0)] > DEPTH * height * height
    }

    /// A point at which the policy is greedy and the increment is inside the cone, not far beyond the policy's fixed point.
    fn find_apex(&self, rough: &Rough, a: &Matrix, gaps: &[Matrix]) -> Option<Matrix> {
        let origin = Matrix::zeros(rough.size(), 1);
        if rough.constant.max_abs() == 0.0 {
            return Some(origin);
        }
        let unit = rough.constant.norm() / -self.mode.value;
        let is_apex = |apex: &Matrix| {
            gaps.iter().all(|gap| inner(gap, apex) > 0.0) && self.is_inside(&rough.constant.plus(-1.0, &a.times(apex)))
        };
        let bases: Vec<Matrix> = a.solve(&rough.constant).into_iter().chain([origin]).collect();
        let distances = (-10..MOST_DOUBLINGS as i32).map(|power| unit * 2f64.powi(power));
        distances.flat_map(|far| bases.iter().map(move |base| base.plus(far, &self.mode.right))).find(is_apex)
    }

    /// When the run from `start` is inside, and the precision that following it there takes.
    fn arrival(&self, system: &System<'_>, rough: &Rough, start: &Matrix, step_size: &Rational) -> Option<Arrival> {
        let alpha = Some(step_size).filter(|size| **size <= self.step_size)?.to_double();
        let points = std::iter::successors(Some(start.clone()), |point| Some(rough.step(point, alpha)));
        let steps = points.take(most_steps(rough)).position(|point| self.is_inside(&point.plus(-1.0, &self.apex)))?;

        // The checker's bound on its rounding grows by this factor in each step.
        let row_sum =
            |m: &Matrix| (0..m.rows()).map(|row| m.row(row).iter().map(|x| x.abs()).sum()).fold(0.0, f64::max);
        let stretch = row_sum(&system.decay.to_doubles().scaled(-alpha).shifted(1.0))
            + alpha * row_sum(&system.bootstrap.to_doubles()) * row_sum(&system.task.features.to_doubles());
        let precision = SPARE_BITS + steps as f64 * stretch.log2().max(0.0);
        let arrival = Arrival { step_size: fraction(step_size), steps: steps as u32, precision: precision as u32 };
        (precision <= MOST_PRECISION).then_some(arrival)
    }

    /// The witness, in the coordinates of `system`.
    fn stated(&self, system: &System<'_>, rough: &Rough) -> Option<Cone> {
        let form = rounded(&self.form.congruent(&rough.frame).plus_transpose())?;
        let point = |z: &Matrix| Some(matrix(&rounded(&rough.frame_inverse.times(z))?));
        Some(Cone {
            policy: system.named_choices(&self.choices),
            form_inverse: matrix(&form.any_solution(&ExactMatrix::eye(rough.size(), rough.size())).ok()?),
            form: matrix(&form),
            axis: point(&self.mode.right)?,
            apex: point(&self.apex)?,
            rate: fraction(&round_down(self.rate, 9)?),
            arrival: None,
        })
    }
}
