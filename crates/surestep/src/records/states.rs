//! The records of `gate --policy` and of `improve`.

use surestep_gate::{Rule, Test};
use surestep_stacks::methods;

use super::declaration::{label, record, serialize_as_record};
use super::{Bounds, ByName, Decision, Evidence, Real, Sentence};
use crate::gate::Terms;
use crate::{Findings, Improved, Judged};

label! {
    /// A way to bound a policy from a log of states and actions.
    pub enum BoundingMethod from surestep_stacks::Method {
        /// Episodes stitched from the rows, of which those that get stuck count as the cap.
        Stitching,
        /// Whole episodes stitched from the rows, until one is missing.
        Replay,
        /// One bet on all Bellman residuals.
        Flow,
        /// Robust backward induction.
        Induction,
    }
}

label! {
    /// What an outcome must not depend on, given its state and action.
    pub enum Factor from surestep_stacks::Factor {
        /// The state before.
        PreviousState,
        /// The action before.
        PreviousAction,
        /// The costs and the reward of the step before.
        PreviousAmounts,
        /// How far the episode has come.
        Step,
        /// The part of the log that it is in.
        Period,
        /// How near it is to the end of the log.
        Recency,
    }
}

record! {
    /// An action that the policy takes often for the rows that it has.
    pub struct Shortage {
        /// The state.
        pub state: String,
        /// The action, unless the policy has none there.
        pub action: Option<String>,
        /// Its rows, among those that the bounds rest on.
        pub rows: u64,
        /// About how often an episode of the policy meets it, with discounting.
        pub visits: Real,
        /// Roughly how many rows it needs. It is a guide, and no promise.
        pub needed_rows: u64,
    }
}

record! {
    /// A plain sign that the state is not Markov, or that the dynamics change.
    pub struct Objection {
        /// What outcomes depend on.
        pub factor: Factor,
        /// The state where it is plainest, unless it is about the first states of episodes.
        pub state: Option<String>,
        /// The action there.
        pub action: Option<String>,
        /// How many standard deviations it lies beyond chance.
        pub deviate: Real,
        /// The likely cause, and what to do.
        pub explanation: Sentence,
    }
}

record! {
    /// The answer of `gate` on a given policy.
    pub struct JudgedRecord {
        /// The verdict on all requirements together. Bounds alone have none.
        pub verdict: Option<Decision>,
        /// What the verdict rests on.
        pub evidence: Evidence,
        /// The confidence over all candidates.
        pub confidence: Real,
        /// The number of candidates that share the risk.
        pub candidates: u32,
        /// The episodes of the logs.
        pub episodes: u64,
        /// Their steps.
        pub steps: u64,
        /// Those that stop before their end and before the horizon.
        pub cut_off_episodes: u64,
        /// Each cost whose mean has a limit, or is bounded alone.
        pub costs: ByName<Bounds>,
        /// Each limit on the chance that a cost exceeds a threshold.
        pub chances: Option<Vec<Bounds>>,
        /// The return, if it has a floor or is bounded alone.
        pub r#return: Option<Bounds>,
        /// With a policy: the methods that bound each quantity.
        pub methods: ByName<Vec<BoundingMethod>>,
        /// With a policy: where it has the most visits for each row, the worst first.
        pub shortages: Vec<Shortage>,
        /// With a policy: its states in which no row has any of its actions.
        pub unseen_states: Vec<String>,
        /// With a policy: signs against the assumptions. With any, the bounds are all that the declarations allow.
        pub objections: Vec<Objection>,
        /// With a policy: whether the ends of an interval crossed, which has the same effect.
        pub inconsistent: bool,
        /// What an undecided case needs.
        pub advice: Option<Sentence>,
        /// What the verdict takes on trust.
        pub assumptions: Vec<Sentence>,
        /// What else is worth knowing about the input or the result.
        pub notes: Vec<Sentence>,
        /// The columns that played no part.
        pub ignored: Vec<String>,
    }
}

record! {
    /// The answer of `improve`. Without a release, its bounds are those of the candidate that came nearest.
    pub struct ImprovementRecord {
        /// Whether a policy passed.
        pub released: bool,
        /// What the release rests on.
        pub evidence: Evidence,
        /// The confidence over all questions.
        pub confidence: Real,
        /// The number of questions that share the risk.
        pub candidates: u32,
        /// The file that this run wrote the policy to.
        pub policy_file: Option<String>,
        /// The return, whose lower bound is the guarantee.
        pub r#return: Bounds,
        /// An estimate of the logger's return, with no guarantee.
        pub logger_return: Real,
        /// Each cost that has a limit, or is bounded alone.
        pub costs: ByName<Bounds>,
        /// The episodes of the logs.
        pub episodes: u64,
        /// Their steps.
        pub steps: u64,
        /// The first rows, which were learned from. The rest certify.
        pub learning_rows: usize,
        /// The number of rows at which it learns anew, from more.
        pub learns_again_at: usize,
        /// Whether the rows that were learned from have as many states as were declared.
        pub knows_all_states: bool,
        /// The states that only the later rows have, and in which the policy has no action.
        pub states_without_action: Vec<String>,
        /// The methods that bound each quantity.
        pub methods: ByName<Vec<BoundingMethod>>,
        /// Where the policy has the most visits for each row, the worst first.
        pub shortages: Vec<Shortage>,
        /// Its states in which no later row has any of its actions.
        pub unseen_states: Vec<String>,
        /// Signs against the assumptions. With any, nothing is released.
        pub objections: Vec<Objection>,
        /// Whether the ends of an interval crossed, which has the same effect.
        pub inconsistent: bool,
        /// What a release, or a better guarantee, needs.
        pub advice: Option<Sentence>,
        /// What a release takes on trust.
        pub assumptions: Vec<Sentence>,
        /// What else is worth knowing about the input or the result.
        pub notes: Vec<Sentence>,
        /// The columns that played no part.
        pub ignored: Vec<String>,
    }
}

fn bounds(found: &surestep_gate::Bounds) -> Bounds {
    let plain = Bounds::without_requirement(found);
    let rule = found.requirement.rule;
    match (rule, rule.expectation().map(|asked| (asked.is_reward, asked.test))) {
        (Rule::Chance { threshold, limit }, _) => {
            let cost = Some(found.requirement.name.clone());
            Bounds { cost, threshold: Some(Real(threshold)), limit: Some(Real(limit)), ..plain }
        }
        (_, Some((true, Some(Test::Threshold(floor))))) => Bounds { floor: Some(Real(floor)), ..plain },
        (_, Some((false, Some(Test::Threshold(limit))))) => Bounds { limit: Some(Real(limit)), ..plain },
        _ => plain,
    }
}

fn advice(sentences: &[String]) -> Option<Sentence> {
    (!sentences.is_empty()).then(|| Sentence(sentences.join(" ")))
}

fn sentences(texts: Vec<&str>) -> Vec<Sentence> {
    texts.into_iter().map(|text| Sentence(text.to_owned())).collect()
}

impl Findings {
    /// The bounds on the return, on mean costs, or with `None` on chances.
    fn bounds_on(&self, is_reward: Option<bool>) -> impl Iterator<Item = &surestep_gate::Bounds> {
        let all = self.judgement.bounds.iter();
        all.filter(move |found| found.requirement.rule.expectation().map(|asked| asked.is_reward) == is_reward)
    }

    fn costs(&self) -> ByName<Bounds> {
        ByName(self.bounds_on(Some(false)).map(|found| (found.requirement.name.clone(), bounds(found))).collect())
    }

    fn methods(&self) -> ByName<Vec<BoundingMethod>> {
        let of =
            |requirement| methods(requirement, &self.question).iter().map(|(method, _)| (*method).into()).collect();
        ByName(
            self.question
                .requirements
                .iter()
                .map(|requirement| (Terms::default().quantity(requirement), of(requirement)))
                .collect(),
        )
    }

    fn shortages(&self) -> Vec<Shortage> {
        let shortages = self.lacks().into_iter().map(|lack| Shortage {
            state: lack.state.to_owned(),
            action: lack.action.map(str::to_owned),
            rows: lack.rows,
            visits: Real(lack.visits),
            needed_rows: lack.needed_rows,
        });
        shortages.collect()
    }

    fn objections(&self) -> Vec<Objection> {
        let objections = self.judgement.objections.iter().map(|objection| Objection {
            factor: objection.factor.into(),
            state: self.pair_of(objection).map(|(state, _)| state.to_owned()),
            action: self.pair_of(objection).map(|(_, action)| action.to_owned()),
            deviate: Real(objection.deviate),
            explanation: Sentence(self.explain(objection)),
        });
        objections.collect()
    }
}

impl Judged {
    /// The result as plain data.
    pub fn record(&self) -> JudgedRecord {
        let findings = &self.findings;
        let chances: Vec<Bounds> = findings.bounds_on(None).map(bounds).collect();
        JudgedRecord {
            verdict: findings.question.has_test().then_some(findings.judgement.verdict.into()),
            evidence: Evidence::Statistical,
            confidence: Real(findings.confidence),
            candidates: findings.candidates,
            episodes: findings.episodes,
            steps: findings.steps,
            cut_off_episodes: findings.cut_off_episodes,
            costs: findings.costs(),
            chances: (!chances.is_empty()).then_some(chances),
            r#return: findings.bounds_on(Some(true)).next().map(bounds),
            methods: findings.methods(),
            shortages: findings.shortages(),
            unseen_states: findings.unseen_states().map(str::to_owned).collect(),
            objections: findings.objections(),
            inconsistent: findings.judgement.is_inconsistent,
            advice: advice(&self.outlook()),
            assumptions: sentences(self.assumptions()),
            notes: Sentence::each(&findings.notes),
            ignored: findings.ignored.clone(),
        }
    }
}

impl Improved {
    /// The result as plain data.
    pub fn record(&self) -> ImprovementRecord {
        let findings = &self.findings;
        ImprovementRecord {
            released: self.is_released(),
            evidence: Evidence::Statistical,
            confidence: Real(findings.confidence),
            candidates: findings.candidates,
            policy_file: self.policy_file.as_ref().map(|path| path.display().to_string()),
            r#return: bounds(self.of_return()),
            logger_return: Real(self.logger_return),
            costs: findings.costs(),
            episodes: findings.episodes,
            steps: findings.steps,
            learning_rows: self.learning_rows,
            learns_again_at: self.learns_again_at,
            knows_all_states: self.knows_all_states,
            states_without_action: self.states_without_action.clone(),
            methods: findings.methods(),
            shortages: findings.shortages(),
            unseen_states: findings.unseen_states().map(str::to_owned).collect(),
            objections: findings.objections(),
            inconsistent: findings.judgement.is_inconsistent,
            advice: advice(&self.outlook()),
            assumptions: sentences(self.assumptions()),
            notes: Sentence::each(&findings.notes),
            ignored: findings.ignored.clone(),
        }
    }
}

serialize_as_record!(Judged);
serialize_as_record!(Improved);
