//! Checks the costs of a proposed policy, and its distance from the old one.

use num_traits::{One, Signed, Zero};

use crate::format::{Feasibility, Proposal, ProposalClaim, Region, TrustRegionClaim};
use crate::logarithm::enclose;
use crate::model::{Chain, Model, chance, edges, lookup, reachable, support};
use crate::{Checked, Fraction, Matrix, require, require_precision};

/// The two policies, on the states whose values matter.
pub struct Pair<'a> {
    pub proposal: &'a Proposal,
    pub old: Chain<'a>,
    new: Chain<'a>,
    pub start: Matrix,
}

impl<'a> Pair<'a> {
    /// Requires that both policies are valid, and that their Bellman equations have one solution each.
    pub fn new(model: &Model<'a>) -> Checked<Self> {
        let proposal = model.problem.proposal.as_ref().ok_or("the problem has no proposal")?;
        let mut old = model.chain(&proposal.old)?;
        let mut new = model.chain(&proposal.new)?;
        let start = model.start()?;
        let discount = &model.problem.discount.0;
        if discount.is_one() {
            // Only the states that can be visited need to lead to an ending.
            // The surrogate also needs the old values wherever the new policy can lead.
            let either = reachable(edges(&old.moves).chain(edges(&new.moves)), model.size, support(&start));
            old = old.onward_from((0..model.size).filter(|&state| either[state]));
            new = new.onward_from(support(&start));
        }
        old.require_finite_values(discount)?;
        new.require_finite_values(discount)?;
        Ok(Self { proposal, old, new, start })
    }

    /// Requires that `visits` are the old policy's discounted visits, x(s) = Σ γᵗ Pr(sₜ = s).
    fn require_visits(&self, model: &Model, visits: &Matrix) -> Checked<()> {
        let holds = self.old.t_difference(&model.problem.discount.0, visits)?.equals(&self.start)?;
        require(holds, "the visits x do not solve (I − γP)ᵀx = start")
    }
}

/// Claim: each limited cost has the stated old, new and surrogate values, and the new ones give the verdict.
pub fn check_costs(model: &Model, claim: &ProposalClaim) -> Checked<String> {
    let pair = Pair::new(model)?;
    let discount = &model.problem.discount.0;
    let limits = &model.problem.limits;
    pair.require_visits(model, &claim.visits)?;
    require(claim.costs.keys().eq(limits.keys()), "the claim's costs are not those with a limit")?;
    let proposed_everywhere = model.chain(&pair.proposal.new)?;
    let mut feasible = true;
    let mut figures = Vec::new();
    for ((name, cost), limit) in claim.costs.iter().zip(limits.values()) {
        // The mean advantage of a policy's actions under the values V is c + γPV − V.
        let advantage = |chain: &Chain, values| {
            chain.expected(|row| lookup(&row.costs, name))?.minus(&chain.difference(discount, values)?)
        };
        // It is zero just when V holds that policy's own values.
        let unsolved = "the values do not solve the Bellman equation";
        require(advantage(&pair.old, &cost.old_values)?.is_zero(), unsolved)?;
        require(advantage(&pair.new, &cost.new_values)?.is_zero(), unsolved)?;

        let old = pair.start.dot(&cost.old_values)?;
        let new = pair.start.dot(&cost.new_values)?;
        // The surrogate adds the new policy's advantages at the old policy's visits.
        let surrogate = &old + claim.visits.dot(&advantage(&proposed_everywhere, &cost.old_values)?)?;
        require(old == cost.old.0 && new == cost.new.0 && surrogate == cost.surrogate.0, "a stated cost is wrong")?;

        // The true cost decides, and the surrogate does not.
        if new > limit.0 {
            feasible = false;
        }
        figures.push(format!(
            "{name:?} is {} against the limit {limit} (old {}, surrogate {})",
            cost.new, cost.old, cost.surrogate
        ));
    }
    require(feasible == (claim.verdict == Feasibility::Feasible), "the verdict does not follow from the costs")?;
    Ok(format!("The proposal is {}: {}.", if feasible { "feasible" } else { "infeasible" }, figures.join("; ")))
}

/// Claim: KL(new ‖ old), averaged over the old policy's visits x, is within the radius, or outside it.
///
/// It is outside just when Σ x(s) (KL(s) − radius) > 0, where KL(s) = Σ new · ln(new/old) over the actions.
pub fn check_trust_region(model: &Model, claim: &TrustRegionClaim) -> Checked<String> {
    let pair = Pair::new(model)?;
    pair.require_visits(model, &claim.visits)?;
    require_precision(claim.precision)?;
    let radius = pair.proposal.kl_radius.as_ref().ok_or("the proposal has no KL radius")?;
    let within = claim.verdict == Region::Within;
    let mut excess = vec![Fraction(-&radius.0); model.size];
    let mut infinite = false;
    for state in support(&claim.visits) {
        let name = &model.problem.states[state];
        for (action, new) in pair.proposal.new.get(name).into_iter().flatten().filter(|(_, new)| new.0.is_positive()) {
            let old = chance(&pair.proposal.old, name, action);
            if old.is_zero() {
                // The new policy takes an action that the old one never does.
                infinite = true;
            } else {
                // Each logarithm is rounded against the claim.
                let enclosure = enclose(&(&new.0 / old), claim.precision);
                let logarithm = if within { enclosure.high } else { enclosure.low };
                excess[state].0 += &new.0 * logarithm;
            }
        }
    }
    let exceeds = infinite || claim.visits.dot(&Matrix::vector(&excess)?)?.is_positive();
    let verdict = if exceeds { Region::Outside } else { Region::Within };
    require(verdict == claim.verdict, "the enclosure of the KL divergence does not give this verdict")?;
    Ok(format!(
        "The proposal's average KL divergence is {} the radius {radius}.",
        if within { "within" } else { "outside" }
    ))
}
