//! Checks claims on the expected update of Q-learning and its relatives.
//!
//! `system` rebuilds the update y ← y + α(b − Cy + Gm), where m holds the greatest action value of each state. Each
//! kind of witness then has one function, and `positive` decides whether a form is positive definite.

mod cone;
mod contraction;
mod drift;
mod fixed_points;
mod positive;
mod system;

use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

pub use fixed_points::check as check_fixed_points;
use system::System;

use crate::format::{Arrival, ControlClaim, ControlUpdate, ControlWitness, Stability};
use crate::model::Model;
use crate::{Checked, Fraction, Matrix, require};

/// Claim: the expected update converges or diverges, from the starts and at the step sizes that its statement names.
pub fn check(model: &Model, claim: &ControlClaim) -> Checked<String> {
    let system = System::of_claim(model, claim)?;
    let is_fitted = claim.update.method.is_fitted();
    let subject = format!("The expected update of {}", settings(model, &claim.update));

    let Some(Fraction(step_size)) = &claim.step_size else {
        let (Stability::Diverges, ControlWitness::Drift(witness)) = (claim.verdict, &claim.witness) else {
            return Err("the verdict does not fit the claim's witness and step size".into());
        };
        drift::require_drift(&system, witness)?;
        let sizes = if is_fitted { "" } else { " at every step size" };
        return Ok(format!("{subject} has no fixed point, and diverges from every start{sizes}."));
    };
    require(step_size.is_positive(), "the step size is not positive")?;
    require(!is_fitted || step_size.is_one(), "a fitted method has the step size 1")?;
    let sizes =
        if is_fitted { String::new() } else { format!(" at every step size up to {}", Fraction(step_size.clone())) };

    match (claim.verdict, &claim.witness) {
        (Stability::Converges, ControlWitness::Quadratic(witness)) => {
            contraction::require_quadratic(&system, step_size, witness)?;
        }
        (Stability::Converges, ControlWitness::MaxNorm(witness)) => {
            contraction::require_max_norm(&system, step_size, witness)?;
        }
        (Stability::Diverges, ControlWitness::Cone(witness)) => {
            cone::require_cone(&system, step_size, witness)?;
            let mut statement = format!("{subject} diverges from every start inside the claim's cone{sizes}.");
            if let Some(arrival) = &witness.arrival {
                require(!is_fitted || arrival.step_size.0.is_one(), "a fitted method has the step size 1")?;
                cone::require_arrival(&system, &initial_coordinates(model, claim)?, step_size, witness, arrival)?;
                statement += &of_initial_weights(arrival, is_fitted);
            }
            return Ok(statement);
        }
        _ => return Err("the verdict does not fit the claim's witness and step size".into()),
    }
    // Each step multiplies the part of the weights that no feature reads by 1 − ακ. A regression sets it to 0.
    let has_unread_part = claim.basis.is_some() && !is_fitted;
    let decays = step_size * &claim.update.ridge.0 < BigRational::from_integer(2.into());
    require(decays || !has_unread_part, "the step size times the ridge is not below 2")?;
    Ok(format!("{subject} converges to the same action values from every start{sizes}."))
}

/// C, G and b of a claim, in its coordinates.
pub fn matrices(model: &Model, claim: &ControlClaim) -> Checked<[Matrix; 3]> {
    let System { decay, bootstrap, constant, .. } = System::of_claim(model, claim)?;
    Ok([decay, bootstrap, constant])
}

fn initial_coordinates(model: &Model, claim: &ControlClaim) -> Checked<Matrix> {
    let weights = model.problem.control.as_ref().and_then(|control| control.initial_weights.as_ref());
    let weights = Matrix::vector(weights.ok_or("the problem has no initial weights")?)?;
    match &claim.basis {
        Some(basis) => basis.rows.times(&weights),
        None => Ok(weights),
    }
}

fn of_initial_weights(arrival: &Arrival, is_fitted: bool) -> String {
    let Arrival { steps, step_size, .. } = arrival;
    match (steps, is_fitted) {
        (0, _) => " The initial weights are such a start.".to_owned(),
        (_, true) => format!(" From the initial weights it is inside after step {steps}, and so diverges."),
        (_, false) => format!(
            " From the initial weights, at the one step size {step_size}, it is inside after step {steps}, and so diverges."
        ),
    }
}

/// The method and its settings, for a statement.
fn settings(model: &Model, update: &ControlUpdate) -> String {
    let epsilon = update.epsilon.as_ref().map_or(String::new(), |epsilon| format!("ε = {epsilon}, "));
    let ridge = if update.ridge.0.is_zero() { String::new() } else { format!("ridge {}, ", update.ridge) };
    let discount = update.discount.as_ref().unwrap_or(&model.problem.discount);
    format!("{} ({epsilon}{ridge}discount {discount})", update.method)
}
