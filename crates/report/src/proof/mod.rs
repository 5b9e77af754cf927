//! A certificate as proofs that people can follow. The steps are those that the checker makes, in its order.

mod argument;
mod blow_up;
mod control;
mod givens;
mod maths;
mod mean_square;
mod plan;
mod policies;
mod polynomial;
mod proposal;
mod stability;
mod typeset;

use maud::{Markup, html};
use surestep_verify::Checker;
use surestep_verify::format::{Certificate, Claim};

use crate::html::spend;
use crate::text::shortened;

const MOST_CLAIMS: usize = 16;

/// The proof of each claim that the checker accepts. The first is unfolded. Its ids begin with `page_id`.
pub fn claims(certificate: &Certificate, page_id: &str, room: &mut usize) -> Markup {
    let problem = &certificate.problem;
    let Ok(mut checker) = Checker::new(problem) else {
        return html! { p { "Its problem is not well formed, so nothing is proved." } };
    };
    let mut proof = |number: usize, claim: &Claim| {
        let statement = match checker.check(claim) {
            Ok(statement) => shortened(&statement, 1_000),
            Err(reason) => {
                return html! { p { b { "Claim " (number) " is not proved: " } (shortened(&reason, 1_000)) "." } };
            }
        };
        let argument = match claim {
            Claim::Stability(claim) => stability::argue(problem, claim, checker.last_update()),
            Claim::TraceCycle(claim) => blow_up::trace_cycle(problem, claim),
            Claim::AlmostSure(claim) => blow_up::almost_sure(problem, claim),
            Claim::MeanSquare(claim) => mean_square::argue(problem, claim),
            Claim::Control(claim) => control::argue(problem, claim, checker.control_update(claim).ok()),
            Claim::FixedPoints(claim) => control::fixed_points(problem, claim),
            Claim::Proposal(claim) => proposal::costs(problem, claim),
            Claim::TrustRegion(claim) => proposal::trust_region(problem, claim),
            Claim::SampledCheck(claim) => proposal::sampled_check(problem, claim),
            Claim::Evaluation(claim) => policies::evaluation(problem, claim),
            Claim::Optimum(claim) => policies::optimum(problem, claim),
            Claim::Plan(claim) => plan::argue(problem, claim),
        };
        let argument = argument.render(&format!("{page_id}-claim-{number}"));
        html! { details open[number == 1] { summary { b { "Claim " (number) ". " } (statement) } (argument) } }
    };
    html! {
        @for (index, claim) in certificate.claims.iter().enumerate().take(MOST_CLAIMS) { (spend(room, proof(index + 1, claim))) }
        @if certificate.claims.len() > MOST_CLAIMS { p { "The other " (certificate.claims.len() - MOST_CLAIMS) " claims are in the certificate." } }
    }
}
