//! Checks the costs of a proposed policy, and its distance from the old one.

use num_traits::{One, Signed, Zero};

use crate::format::{Feasibility, Proposal, ProposalClaim, Region, TrustRegionClaim};
use crate::logarithm::enclose;
use crate::model::{Chain, Model, chance, lookup, reachable, support};
use crate::{Checked, Fraction, Matrix, require};

const MOST_PRECISION: u32 = 8_192;

/// The two policies, on the states whose values matter.
pub struct Pair<'a> {
    pub proposal: &'a Proposal,
    pub old: Chain<'a>,
    new: Chain<'a>,
    pub start: Matrix,
}

impl<'a> Pair<'a> {
    pub fn new(model: &Model<'a>) -> Checked<Self> {
        let proposal = model.problem.proposal.as_ref().ok_or("the problem has no proposal")?;
        let (mut old, mut new, start) = (model.chain(&proposal.old)?, model.chain(&proposal.new)?, model.start()?);
        let discount = &model.problem.discount.0;
        if discount.is_one() {
            // Only the states that can be visited need to lead to an ending.
            let either = reachable(&[old.moves.clone(), new.moves.clone()].concat(), model.size, support(&start));
            (old, new) =
                (old.onward_from((0..model.size).filter(|&state| either[state])), new.onward_from(support(&start)));
        }
        old.require_finite_values(discount)?;
        new.require_finite_values(discount)?;
        Ok(Self { proposal, old, new, start })
    }

    fn require_visits(&self, model: &Model, visits: &Matrix) -> Checked<()> {
        let holds = self.old.t_difference(&model.problem.discount.0, visits)?.equals(&self.start)?;
        require(holds, "the visits x do not solve (I − γP)ᵀx = start")
    }
}

pub fn check_costs(model: &Model, claim: &ProposalClaim) -> Checked<String> {
    let (pair, discount, limits) = (Pair::new(model)?, &model.problem.discount.0, &model.problem.limits);
    pair.require_visits(model, &claim.visits)?;
    require(claim.costs.keys().eq(limits.keys()), "the claim's costs are not those with a limit")?;
    let proposed_everywhere = model.chain(&pair.proposal.new)?;
    let (mut feasible, mut figures) = (true, Vec::new());
    for ((name, cost), limit) in claim.costs.iter().zip(limits.values()) {
        // What is left of one step's cost after the fall in value: c + γPV − V.
        let residual = |chain: &Chain, values| {
            chain.expected(|row| lookup(&row.costs, name))?.minus(&chain.difference(discount, values)?)
        };
        let solved =
            residual(&pair.old, &cost.old_values)?.is_zero() && residual(&pair.new, &cost.new_values)?.is_zero();
        require(solved, "the values do not solve the Bellman equation")?;
        let (old, new) = (pair.start.dot(&cost.old_values)?, pair.start.dot(&cost.new_values)?);
        let surrogate = &old + claim.visits.dot(&residual(&proposed_everywhere, &cost.old_values)?)?;
        require([&old, &new, &surrogate] == [&cost.old.0, &cost.new.0, &cost.surrogate.0], "a stated cost is wrong")?;
        feasible &= new <= limit.0;
        figures.push(format!(
            "{name:?} is {} against the limit {limit} (old {}, surrogate {})",
            cost.new, cost.old, cost.surrogate
        ));
    }
    require(feasible == (claim.verdict == Feasibility::Feasible), "the verdict does not follow from the costs")?;
    Ok(format!("The proposal is {}: {}.", if feasible { "feasible" } else { "infeasible" }, figures.join("; ")))
}

/// Compares Σ x(s) (KL(s) − radius) with 0, by an enclosure of each logarithm.
pub fn check_trust_region(model: &Model, claim: &TrustRegionClaim) -> Checked<String> {
    let pair = Pair::new(model)?;
    pair.require_visits(model, &claim.visits)?;
    require(claim.precision <= MOST_PRECISION, "the precision is above 8,192 bits")?;
    let radius = pair.proposal.kl_radius.as_ref().ok_or("the proposal has no KL radius")?;
    let within = claim.verdict == Region::Within;
    let (mut excess, mut infinite) = (vec![Fraction(-&radius.0); model.size], false);
    for state in support(&claim.visits) {
        let name = &model.problem.states[state];
        for (action, new) in pair.proposal.new.get(name).into_iter().flatten().filter(|(_, new)| new.0.is_positive()) {
            let old = chance(&pair.proposal.old, name, action);
            if old.is_zero() {
                infinite = true;
            } else {
                let [low, high] = enclose(&(&new.0 / old), claim.precision);
                excess[state].0 += &new.0 * if within { high } else { low };
            }
        }
    }
    let exceeds = infinite || claim.visits.dot(&Matrix::vector(&excess)?)?.is_positive();
    require(exceeds != within, "the enclosure of the KL divergence does not give this verdict")?;
    Ok(format!(
        "The proposal's average KL divergence is {} the radius {radius}.",
        if within { "within" } else { "outside" }
    ))
}
