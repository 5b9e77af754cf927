//! The checker refuses a claim that has been made false.

use surestep_model::certificate::fraction;
use surestep_model::{Criterion, Question, stream};
use surestep_numeric::{Rational, ratio};
use surestep_verify::format::{Certificate, Claim, plan::PlanClaim};
use surestep_verify::verify;

use crate::models::{COST, Row, limit, problem, prove, random_rows, row};

fn holds(certificate: &Certificate) -> bool {
    verify(certificate).unwrap()[0].is_ok()
}

fn edited(certificate: &Certificate, edit: impl FnOnce(&mut PlanClaim)) -> Certificate {
    let mut certificate = certificate.clone();
    let Claim::Plan(claim) = &mut certificate.claims[0] else { unreachable!() };
    edit(claim);
    certificate
}

#[test]
fn a_claim_fails_for_a_problem_with_another_optimum() {
    let mut refused = 0;
    for seed in 0..150 {
        let rows = random_rows(&mut stream(seed, 2), 0);
        let original = problem(&rows, Rational::ONE);
        let criterion = [Criterion::Sum, Criterion::Horizon(3), Criterion::Average][seed as usize % 3];
        let requirements = Vec::from_iter((seed % 2 == 0).then(|| limit(COST, ratio(3, 2))));
        let question = Question { criterion, requirements, ..Question::of(&original) };
        let Ok((planned, certificate)) = prove(&original, &question) else { continue };
        assert!(holds(&Certificate::from_json(&certificate.to_json()).unwrap()));
        let optimum = |planned: surestep_solve::plan::Planned<Rational>| planned.objective.map(|it| it.figure.exact);
        let optimum_before = optimum(planned);
        // A new action, which the policy does not take, leaves all but the bound as it was.
        let size = original.mdp.size();
        for (state, next, reward) in [(0, 0, 0), (0, size - 1, 0), (size - 1, 0, -1), (0, size - 1, 3)] {
            let more: Vec<Row> =
                rows.iter().cloned().chain([row(state, 9, next, Rational::ONE, [reward, 0])]).collect();
            let Ok((other, mut moved)) = prove(&problem(&more, Rational::ONE), &question) else { continue };
            if optimum(other) != optimum_before {
                moved.claims.clone_from(&certificate.claims);
                assert!(!holds(&moved), "seed {seed}");
                refused += 1;
            }
        }
    }
    assert!(refused > 100);
}

#[test]
fn each_false_figure_or_condition_is_refused() {
    let rows = [row(0, 0, 0, Rational::ONE, [0, 0]), crate::models::ending(0, 1, Rational::ONE, [1, 1])];
    let problem = problem(&rows, Rational::ONE);
    let question = Question { requirements: vec![limit(COST, ratio(1, 4))], ..Question::of(&problem) };
    let (_, certificate) = prove(&problem, &question).unwrap();
    let edits: [fn(&mut PlanClaim); 10] = [
        |claim| claim.question.must_end = true,
        |claim| claim.question.minimizes = true,
        |claim| claim.question.objective = 7,
        |claim| claim.question.requirements[0].value = fraction(&ratio(1, 5)),
        |claim| claim.question.requirements[0].value = fraction(&ratio(1, 3)),
        |claim| claim.policy.as_mut().unwrap().totals[1] = None,
        |claim| claim.policy.as_mut().unwrap().parts[0].weight = fraction(&ratio(1, 2)),
        |claim| claim.policy.as_mut().unwrap().parts[0].rules[0].clear(),
        |claim| claim.bound.as_mut().unwrap().values.clear(),
        |claim| claim.policy = None,
    ];
    for (index, edit) in edits.into_iter().enumerate() {
        assert!(!holds(&edited(&certificate, edit)), "{index}");
    }
    // Any value solves the equation of a policy that rests, so the checker must insist on 0.
    let rest_pays = edited(&certificate, |claim| {
        let policy = claim.policy.as_mut().unwrap();
        let leaving = policy.parts.iter().position(|part| part.rules[0][0].contains_key("1")).unwrap();
        policy.parts[1 - leaving].values[0] = policy.parts[leaving].values[0].clone();
        policy.totals[0] = Some(fraction(&Rational::ONE));
        claim.bound = None;
    });
    assert!(!holds(&rest_pays));
}

#[test]
fn without_a_start_a_claim_must_cover_every_state() {
    let mut problem = problem(&[row(0, 0, 0, Rational::ONE, [1, 0]), row(1, 0, 1, Rational::ONE, [1, 0])], ratio(1, 2));
    problem.start = None;
    let (_, certificate) = prove(&problem, &Question::of(&problem)).unwrap();
    assert!(!holds(
        &edited(&certificate, |claim| claim.question.start = [("0".into(), fraction(&Rational::ONE))].into())
    ));
}
