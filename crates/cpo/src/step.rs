//! The trust-region step: maximise gᵀx subject to cᵢ + bᵢᵀx ≤ 0 and ½xᵀHx ≤ δ.

use surestep_linalg::{add_scaled, dot, length};

/// A vector that orthogonalising leaves this share of is taken to be dependent.
const DEPENDENT: f64 = 1e-7;
/// The same for a vector from conjugate gradients, which is less exact.
const DEPENDENT_IN_BASIS: f64 = 1e-5;
/// Conjugate gradients stop once the squared residual has fallen to this share.
const RESIDUAL_TOLERANCE: f64 = 1e-16;
/// A constraint may be broken by this relative amount, which is rounding.
const FEASIBILITY_TOLERANCE: f64 = 1e-9;

/// A step.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// x.
    pub direction: Vec<f64>,
    /// Whether no x in the region keeps the constraints, so that this one only heads towards them.
    pub is_recovery: bool,
}

/// Solves Hx = `right` by preconditioned conjugate gradients.
fn conjugate_gradients(
    product: &dyn Fn(&[f64]) -> Vec<f64>,
    diagonal: Option<&[f64]>,
    right: &[f64],
    iterations: usize,
) -> Vec<f64> {
    let precondition = |residual: &[f64]| {
        diagonal.map_or(residual.to_vec(), |diagonal| residual.iter().zip(diagonal).map(|(r, d)| r / d).collect())
    };
    let mut x = vec![0.0; right.len()];
    let mut residual = right.to_vec();
    let mut direction = precondition(right);
    let mut size = dot(&residual, &direction);
    let enough = RESIDUAL_TOLERANCE * size;
    for _ in 0..iterations {
        if size <= enough {
            break;
        }
        let image = product(&direction);
        let step = size / dot(&direction, &image);
        add_scaled(&mut x, step, &direction);
        add_scaled(&mut residual, -step, &image);
        let mut next = precondition(&residual);
        let previous = size;
        size = dot(&residual, &next);
        add_scaled(&mut next, size / previous, &direction);
        direction = next;
    }
    x
}

/// The step for the `objective` g, the `constraints` (cᵢ, bᵢ) and the `radius` δ. H is used only through `product`.
///
/// The answer lies in the span of H⁻¹g and the H⁻¹bᵢ. In a basis of that span that is orthonormal under H the region is
/// a ball, and the problem is solved there exactly, however roughly the `iterations` found the span.
pub fn trust_region_step(
    objective: &[f64],
    constraints: &[(f64, Vec<f64>)],
    radius: f64,
    product: &dyn Fn(&[f64]) -> Vec<f64>,
    diagonal: Option<&[f64]>,
    iterations: usize,
) -> Step {
    let mut basis: Vec<(Vec<f64>, Vec<f64>)> = Vec::new();
    for gradient in [objective].into_iter().chain(constraints.iter().map(|(_, gradient)| gradient.as_slice())) {
        let mut vector = conjugate_gradients(product, diagonal, gradient, iterations);
        let before = dot(&vector, gradient).sqrt();
        basis.iter().for_each(|(known, image)| {
            let overlap = dot(&vector, image);
            add_scaled(&mut vector, -overlap, known);
        });
        let image = product(&vector);
        let size = dot(&vector, &image).sqrt();
        if size > DEPENDENT_IN_BASIS * before {
            let [vector, image] =
                [vector, image].map(|entries| entries.into_iter().map(|entry| entry / size).collect());
            basis.push((vector, image));
        }
    }
    let coordinates = |gradient: &[f64]| basis.iter().map(|(vector, _)| dot(vector, gradient)).collect::<Vec<f64>>();
    let constraints: Vec<(f64, Vec<f64>)> =
        constraints.iter().map(|(excess, gradient)| (*excess, coordinates(gradient))).collect();
    let small = in_a_ball(&coordinates(objective), &constraints, (2.0 * radius).sqrt());
    let mut direction = vec![0.0; objective.len()];
    basis.iter().zip(&small.direction).for_each(|((vector, _), factor)| add_scaled(&mut direction, *factor, vector));
    Step { direction, is_recovery: small.is_recovery }
}

/// Tries each set of constraints as the active one: its nearest point, and from there along g as far as the ball allows.
fn in_a_ball(objective: &[f64], constraints: &[(f64, Vec<f64>)], radius: f64) -> Step {
    let is_feasible = |x: &[f64]| {
        constraints.iter().all(|(excess, normal)| {
            excess + dot(normal, x) <= FEASIBILITY_TOLERANCE * length(normal) * radius.max(length(x))
        })
    };
    let mut best = None::<Vec<f64>>;
    let mut nearest = None::<Vec<f64>>;
    'sets: for set in 0..1u32 << constraints.len() {
        let mut point = vec![0.0; objective.len()];
        let mut free = objective.to_vec();
        let mut normals = Vec::<Vec<f64>>::new();
        for (_, (excess, normal)) in constraints.iter().enumerate().filter(|(at, _)| set >> at & 1 == 1) {
            let mut unit = normal.clone();
            normals.iter().for_each(|known| add_scaled(&mut unit, -dot(normal, known), known));
            let size = length(&unit);
            if size <= DEPENDENT * length(normal) {
                continue 'sets;
            }
            unit.iter_mut().for_each(|entry| *entry /= size);
            let distance = -(excess + dot(normal, &point)) / size;
            add_scaled(&mut point, distance, &unit);
            add_scaled(&mut free, -dot(objective, &unit), &unit);
            normals.push(unit);
        }
        if is_feasible(&point) && nearest.as_ref().is_none_or(|nearest| length(&point) < length(nearest)) {
            nearest = Some(point.clone());
        }
        let room = radius * radius - dot(&point, &point);
        if length(&free) > DEPENDENT * length(objective) {
            add_scaled(&mut point, room.max(0.0).sqrt() / length(&free), &free);
        }
        if room >= 0.0
            && is_feasible(&point)
            && best.as_ref().is_none_or(|best| dot(objective, &point) > dot(objective, best))
        {
            best = Some(point);
        }
    }
    best.map(|direction| Step { direction, is_recovery: false }).unwrap_or_else(|| {
        // Where the constraints contradict each other, descend on all that are broken.
        let mut direction = nearest.unwrap_or_else(|| {
            let mut descent = vec![0.0; objective.len()];
            constraints
                .iter()
                .filter(|(excess, normal)| *excess > 0.0 && length(normal) > 0.0)
                .for_each(|(_, normal)| add_scaled(&mut descent, -length(normal).recip(), normal));
            descent
        });
        let size = length(&direction).max(f64::MIN_POSITIVE);
        direction.iter_mut().for_each(|entry| *entry = *entry / size * radius);
        Step { direction, is_recovery: true }
    })
}
