//! Checks whether the mean square of the weights stays bounded in sampled runs.
//!
//! A step multiplies the difference of two runs by a random M = I − αAₜ. The witness is a quadratic form for each node of
//! the run's chain, which every step lowers in expectation. If the forms are positive definite, the difference shrinks
//! geometrically in mean square. If a run can reach a negative value, the expectation falls without bound.
//!
//! `rule` gives each Aₜ and `run` the chain. `span` restricts them to the directions in which the weights move,
//! `decrease` takes the expectation, and `form` tests definiteness.

mod decrease;
mod form;
pub mod format;
mod rule;
mod run;
mod span;

use std::collections::BTreeMap;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use crate::matrix::stacked;
use crate::model::Model;
use crate::{Checked, Matrix, require};
use decrease::{Decrease, Forms, Node, dot};
use form::Form;
use format::{Claim, Escape, Part, Sampling, StepSizes, Verdict};
use run::{Outcome, Run};
use span::Span;

const LONGEST_PATH: usize = 4_096;
const NO_DECREASE: &str = "a step is not shown to lower the form in expectation";

/// Claim: at these step sizes the mean square of the weights is bounded from every start, or unbounded from almost every.
pub fn check(model: &Model, claim: &Claim) -> Checked<String> {
    let (StepSizes::UpTo(top) | StepSizes::Only(top)) = &claim.step_sizes;
    require(top.0.is_positive(), "the step size is not positive")?;
    let runs = &claim.runs;
    let run = Run::new(model, runs)?;
    let conduct = match (claim.verdict, &claim.step_sizes, claim.parts.as_slice(), &claim.escape) {
        (Verdict::Stable, StepSizes::UpTo(_), parts, None) => {
            stable(&run, parts, [&BigRational::zero(), &top.0])?;
            format!("stable in mean square from every start at every step size up to {top}")
        }
        (Verdict::Stable, StepSizes::Only(_), parts, None) => {
            stable(&run, parts, [&top.0, &top.0])?;
            format!("stable in mean square from every start at the step size {top}")
        }
        (Verdict::Unstable, StepSizes::Only(_), [part], Some(escape)) => {
            unstable(&run, part, escape, &top.0)?;
            format!("unstable in mean square from almost every start at the step size {top}")
        }
        _ => return Err("the verdict does not fit the claim's step sizes and witness".into()),
    };
    let eta = runs.eta.as_ref().map_or(String::new(), |eta| format!(", η = {eta}"));
    let discount = runs.discount.as_ref().unwrap_or(&model.problem.discount);
    let source = match runs.sampling {
        Sampling::Trajectory => "along trajectories",
        Sampling::Independent => "on independent draws",
    };
    Ok(format!(
        "Sampled runs of {} (λ = {}{eta}, discount {discount}) {source} are {conduct}.",
        runs.method, runs.lambda
    ))
}

/// The outcomes that stay within a part.
struct Within<'a> {
    /// The index in the part of each of its nodes.
    indices: BTreeMap<usize, usize>,
    /// For each of its nodes, those outcomes, each with the index of its next node.
    outcomes: Vec<Vec<(&'a Outcome, usize)>>,
}

impl<'a> Within<'a> {
    fn new(run: &'a Run, part: &Part) -> Checked<Self> {
        let indices: BTreeMap<usize, usize> = part.nodes.iter().copied().zip(0..).collect();
        let exist = part.nodes.iter().all(|&node| node < run.nodes.len());
        require(exist && indices.len() == part.nodes.len(), "a part repeats a node, or has one that no run reaches")?;
        let staying = |&node: &usize| {
            run.nodes[node].iter().filter_map(|outcome| Some((outcome, *indices.get(&outcome.next)?))).collect()
        };
        Ok(Self { outcomes: part.nodes.iter().map(staying).collect(), indices })
    }

    fn directions(&self) -> impl Iterator<Item = &rule::Vector> {
        self.outcomes.iter().flatten().flat_map(|(outcome, _)| &outcome.terms).map(|term| &term.direction)
    }
}

/// Requires a bounded mean square at each positive step size in `range`.
///
/// A run passes through the parts from later to earlier ones. Within each, differences shrink geometrically in mean
/// square, and rewards and the weights that stand still add a bounded push. So it leaves each with a finite mean square.
fn stable(run: &Run, parts: &[Part], range: [&BigRational; 2]) -> Checked<()> {
    let mut is_covered = vec![false; run.nodes.len()];
    for part in parts {
        let within = Within::new(run, part)?;
        for &node in &part.nodes {
            require(!is_covered[node], "a node is in two parts")?;
            is_covered[node] = true;
        }
        let mut outcomes = part.nodes.iter().flat_map(|&node| &run.nodes[node]);
        require(outcomes.all(|outcome| is_covered[outcome.next]), "an outcome leads to a later part, or to none")?;
        if part.coordinates.is_empty() && part.knots.is_empty() {
            require(within.directions().next().is_none(), "the weights move in a part that has no forms")?;
        } else {
            contracts(run, part, &within, range)?;
        }
    }
    require(!is_covered.contains(&false), "a node is in no part")
}

/// Requires Q_s ≻ 0 and Q_s − E[MᵀQ_s′M | s] ≻ 0 at each positive step size in the range, with Q linear between knots.
fn contracts(run: &Run, part: &Part, within: &Within, [lowest, highest]: [&BigRational; 2]) -> Checked<()> {
    let step_sizes: Vec<&BigRational> = part.knots.iter().map(|knot| &knot.step_size.0).collect();
    let reach = step_sizes.first() == Some(&lowest) && step_sizes.last() >= Some(&highest);
    require(reach && step_sizes.is_sorted_by(|one, next| one < next), "the knots do not rise through the step sizes")?;
    let span = Span::new(&part.coordinates, run.weight_count, within.directions())?;
    let forms = part.knots.iter().map(|knot| Forms::new(&knot.forms, part.nodes.len(), part.coordinates.len()));
    let forms = forms.collect::<Checked<Vec<Forms>>>()?;

    for (index, staying) in within.outcomes.iter().enumerate() {
        let node = Node::new(index, staying, &span)?;
        let mut previous: Option<(&BigRational, Decrease)> = None;
        // Between two knots the decrease is a cubic in α, and so a weighted mean of its four Bernstein coefficients.
        for (&step_size, forms) in step_sizes.iter().zip(&forms) {
            require(forms.of(index).is_definite(), "a form is not shown to be positive definite")?;
            let decrease = node.decrease(forms);
            // The outer two are the decreases at the knots. That at 0 may vanish, as no α > 0 gives it all the weight.
            let outer = decrease.at(step_size);
            require(outer.is_definite() || (step_size.is_zero() && outer.is_zero()), NO_DECREASE)?;
            if let Some((lower, at_lower)) = &previous {
                require(inner_coefficient((lower, at_lower), (step_size, &decrease)).is_definite(), NO_DECREASE)?;
                require(inner_coefficient((step_size, &decrease), (lower, at_lower)).is_definite(), NO_DECREASE)?;
            }
            previous = Some((step_size, decrease));
        }
    }
    Ok(())
}

/// Three times the Bernstein coefficient next to the knot `near`. Of the factors Mᵀ, Q and M, one is that of `far`.
fn inner_coefficient((near, at_near): (&BigRational, &Decrease), (far, at_far): (&BigRational, &Decrease)) -> Form {
    let far_form = at_far.at(near);
    let far_step = at_near.between(near, far);
    Form::combination(far_form.size, &[(BigRational::one(), &far_form), (BigInt::from(2).into(), &far_step)])
}

/// Requires that the mean square of some difference of two runs is unbounded.
///
/// Each step in the part lowers the expected form by a share of the mean square, so once negative it falls
/// geometrically. The starts with a bounded mean square are then at most an affine subspace that lacks this direction.
fn unstable(run: &Run, part: &Part, escape: &Escape, step_size: &BigRational) -> Checked<()> {
    let [knot] = part.knots.as_slice() else { return Err("instability needs exactly one knot".into()) };
    require(knot.step_size.0 == *step_size, "the knot is not at the step size")?;
    let within = Within::new(run, part)?;
    let span = Span::new(&part.coordinates, run.weight_count, within.directions())?;
    let forms = Forms::new(&knot.forms, part.nodes.len(), part.coordinates.len())?;
    for (index, staying) in within.outcomes.iter().enumerate() {
        require(Node::new(index, staying, &span)?.decrease(&forms).at(step_size).is_definite(), NO_DECREASE)?;
    }

    // A negative form alone proves nothing, as a singular M on the way can erase every difference.
    require(escape.difference.shape().1 == 1, "a witness is not a vector")?;
    let mut difference = span.expanded(&escape.difference.transposed())?;
    // Second weights start at 0 in both runs.
    difference.rows[0][run.feature_count..].fill(BigInt::zero());
    let (node, difference) = follow(run, &escape.path, difference, step_size)?;
    let &index = within.indices.get(&node).ok_or("the path does not end in the part")?;
    let y = &span.coordinates_of(&difference)?.rows[0];
    require(dot(y, &forms.image(index, y)).is_negative(), "the form is not negative at the end of the path")
}

/// The node at which `path` ends, and what it makes of the row `difference`.
fn follow(run: &Run, path: &[usize], mut difference: Matrix, step_size: &BigRational) -> Checked<(usize, Matrix)> {
    require(path.len() <= LONGEST_PATH, "the path is too long")?;
    let mut node = 0;
    for &number in path {
        let outcome = run.nodes[node].get(number).ok_or("the path takes an outcome that cannot happen")?;
        if !outcome.terms.is_empty() {
            let directions = stacked(outcome.terms.iter().map(|term| &term.direction))?;
            let readings = stacked(outcome.terms.iter().map(|term| &term.reading))?;
            difference = difference.minus(&difference.times_t(&readings)?.times(&directions)?.scaled(step_size))?;
        }
        node = outcome.next;
    }
    Ok((node, difference))
}
