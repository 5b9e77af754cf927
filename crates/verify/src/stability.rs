//! Checks a verdict on the expected update.
//!
//! The increments u = b − Aw follow u ← (I − αA)u. If u has a component on an eigenvalue with Re z ≤ 0, then
//! |1 − αz| ≥ 1 for every α > 0 and the weights are unbounded. The starts that avoid this form an affine subspace,
//! so one start outside it shows that almost every start is.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use crate::definite::{require_contracting, require_expanding};
use crate::format::{Method, Split, Stability, StabilityClaim, Starts, Witness};
use crate::model::Model;
use crate::routh::{are_independent, roots_are_right_of};
use crate::update::System;
use crate::{Checked, Fraction, Matrix, require};

/// Claim: from the stated starts, w ← w + α(b − Aw) converges for every α up to the step size, or diverges for every α.
pub fn check(model: &Model, system: &System, claim: &StabilityClaim) -> Checked<String> {
    let prediction = model.problem.prediction.as_ref().ok_or("the problem has no prediction part")?;
    let (weights, starts) = match &claim.from {
        Starts::EveryStart => (None, "every start"),
        Starts::InitialWeights => {
            let weights = prediction.initial_weights.as_ref().ok_or("the problem has no initial weights")?;
            (Some(weights), "the initial weights")
        }
        Starts::Weights(weights) => (Some(weights), "the weights in the claim"),
    };
    // The columns of `increments` span every first increment that the claim covers. Every b − Aw is a combination of the
    // columns of A and b.
    let increments = weights.map_or_else(|| system.a.beside(&system.b), |weights| system.increment(weights))?;
    let update = &claim.update;
    // An identity cannot be confirmed on a matrix that is known only nearly.
    let has_margin = matches!(claim.witness, Witness::Growth { .. } | Witness::Contraction { .. });
    require(has_margin || update.approximate.is_none(), "this kind of witness needs exact solutions")?;
    let eta = update.eta.as_ref().map_or(String::new(), |eta| format!(", η = {eta}"));
    let discount = update.discount.as_ref().unwrap_or(&model.problem.discount);
    let subject = format!("The expected update of {} (λ = {}{eta}, discount {discount})", update.method, update.lambda);
    match (claim.verdict, &claim.step_size) {
        (Stability::Converges, Some(step_size)) if step_size.0.is_positive() => {
            if let Witness::Contraction { split: Some(split), .. } = &claim.witness {
                match &system.visited_features {
                    None => require_off_the_increments(&system.a, &increments, split)?,
                    Some(features) => require_off_the_features(features, update.method, split)?,
                }
            }
            converges(system, &increments, &step_size.0, &claim.witness)?;
            Ok(format!("{subject} converges from {starts} at every step size up to {step_size}."))
        }
        // Divergence is shown from one start, which gives one increment.
        (Stability::Diverges, None) if claim.from != Starts::EveryStart => {
            let size: BigRational = weights.into_iter().flatten().map(|weight| weight.0.abs()).sum();
            diverges(system, &increments, &(&system.miss * (size + BigRational::one())), &claim.witness)?;
            Ok(format!("{subject} diverges at every step size from {starts}, and so from almost every start."))
        }
        _ => Err("the verdict does not fit the claim's starts and step size".into()),
    }
}

/// Requires |1 − αz| < 1 at α = `step_size` for each eigenvalue that the increments reach. Smaller α follow.
fn converges(system: &System, increments: &Matrix, step_size: &BigRational, witness: &Witness) -> Checked<()> {
    let a = &system.a;
    match witness {
        Witness::Contraction { split, norm, precision, preconditioner } => {
            // A + WNᵀ acts as A on the increments, which have Nᵀu = 0.
            let changed = split.as_ref().map(|split| a.plus(&split.shift.times_t(&split.normals)?)).transpose()?;
            let a = changed.as_ref().unwrap_or(a);
            // If I − αA shrinks a norm, the increments fall geometrically, and their sum converges.
            let iteration = a.scaled(&-step_size).shifted(&BigRational::one())?;
            require_contracting((&iteration, &(&system.miss * step_size)), norm, *precision, preconditioner)
        }
        Witness::Polynomial { coefficients } => {
            // Each eigenvalue that the increments reach is a root of a polynomial that annihilates them.
            let ascending = annihilator(a, increments, coefficients)?;
            let unstable = "the polynomial has a root with |1 − αz| ≥ 1";
            // The root 0 has |1 − αz| = 1.
            require(!ascending[0].is_zero(), unstable)?;
            // |1 − αz| < 1 says Re(1/z) > α/2. Read from the highest power, these coefficients have the roots 1/z.
            let line = step_size / BigInt::from(2);
            require(roots_are_right_of(&ascending, &line), unstable)
        }
        Witness::Growth { .. } | Witness::NullChain { .. } => {
            Err("this kind of witness cannot show convergence".into())
        }
    }
}

/// Requires Nᵀu = 0 for every increment: it starts at 0, and NᵀA = MNᵀ keeps it there.
fn require_off_the_increments(a: &Matrix, increments: &Matrix, split: &Split) -> Checked<()> {
    require(split.normals.t_times(increments)?.is_zero(), "an increment enters a direction that was split off")?;
    let is_invariant = split.normals.t_times(a)?.equals(&split.coupling.times_t(&split.normals)?)?;
    require(is_invariant, "the directions that were split off are not invariant")
}

/// Requires the same without A. The increments of w, and those of h unless it is regularised, combine rows of Φ.
fn require_off_the_features(features: &Matrix, method: Method, split: &Split) -> Checked<()> {
    require(split.coupling.is_zero(), "the coupling is not 0")?;
    for (index, rows) in split.normals.rows.chunks(features.shape().1).enumerate() {
        let normals = Matrix::new(rows.to_vec(), BigInt::one())?;
        let is_regularised = index > 0 && method == Method::Tdrc;
        let is_off = if is_regularised { normals.is_zero() } else { features.times(&normals)?.is_zero() };
        require(is_off, "an increment enters a direction that was split off")?;
    }
    Ok(())
}

/// Requires that `increment`, whose entries may be off by `miss`, has a component on an eigenvalue with Re z ≤ 0.
fn diverges(system: &System, increment: &Matrix, miss: &BigRational, witness: &Witness) -> Checked<()> {
    let a = &system.a;
    match witness {
        Witness::Growth { rate, form, precision, preconditioner } => {
            // Along du/dt = −(A + εI)u the form uᵀQu only falls. It starts below 0, so u cannot tend to 0.
            require(!rate.0.is_negative(), "the growth rate is negative")?;
            require_expanding((&a.shifted(&rate.0)?, &system.miss), form, *precision, preconditioner)?;
            // Each of the n² terms of uᵀQu is off by at most max|Q| · miss · (2 max|u| + miss).
            let terms = BigInt::from(a.shape().0.pow(2));
            let error = form.largest() * miss * (increment.largest() * BigInt::from(2) + miss) * terms;
            let at_most = increment.dot(&form.times(increment)?)? + error;
            require(at_most.is_negative(), "the quadratic form does not start negative")
        }
        Witness::NullChain { left, length } => {
            // If ℓᵀAᵏ = 0, then ℓ reads only the component on the eigenvalue 0. So ℓᵀu ≠ 0 shows that u has one.
            require(*length as usize <= a.shape().0, "the null chain is longer than the matrix")?;
            let mut end = left.clone();
            for _ in 0..*length {
                end = a.t_times(&end)?;
            }
            require(end.is_zero(), "the null chain does not end in zero")?;
            require(!left.dot(increment)?.is_zero(), "the increment misses the null chain")
        }
        Witness::Polynomial { coefficients } => {
            // The increment has a component on every root of its minimal polynomial.
            let ascending = annihilator(a, increment, coefficients)?;
            // No polynomial of lower degree annihilates u if u, Au, …, Aᵈ⁻¹u are independent, with d that of p.
            let mut krylov = Vec::new();
            let mut power = increment.clone();
            for _ in 1..coefficients.len() {
                krylov.extend(power.transposed().rows);
                power = a.times(&power)?;
            }
            require(are_independent(&krylov), "the polynomial is not minimal")?;
            let descending: Vec<_> = ascending.into_iter().rev().collect();
            require(!roots_are_right_of(&descending, &BigRational::zero()), "every root of the polynomial is stable")
        }
        Witness::Contraction { .. } => Err("this kind of witness cannot show divergence".into()),
    }
}

/// Requires p(A) · `increments` = 0, and returns a multiple of p in integers, lowest power first.
fn annihilator(a: &Matrix, increments: &Matrix, coefficients: &[Fraction]) -> Checked<Vec<BigInt>> {
    require(coefficients.last().is_some_and(|leading| !leading.0.is_zero()), "the leading coefficient is zero")?;
    require(coefficients.len() <= a.shape().0 + 1, "the degree is above the size of the matrix")?;
    // Horner's rule.
    let mut image = increments.scaled(&BigRational::zero());
    for coefficient in coefficients.iter().rev() {
        image = a.times(&image)?.plus(&increments.scaled(&coefficient.0))?;
    }
    require(image.is_zero(), "the polynomial does not annihilate the increments")?;
    Ok(Matrix::from_fractions(&[coefficients])?.rows.remove(0))
}
