//! Small processes whose true values are known.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng as Random;
use surestep_gate::{Expectation, Requirement, Specification, Test, Weights};
use surestep_stacks::{ENDED, Row, Start, StateLog, StatePolicy};

pub const RISK: f64 = 0.05;

pub fn seeded(seed: u64) -> Random {
    Random::seed_from_u64(seed)
}

pub fn draw(chances: impl Iterator<Item = f64>, random: &mut Random) -> usize {
    let mut left: f64 = random.random();
    let is_reached = |chance: &f64| {
        left -= chance;
        left + chance >= 0.0
    };
    chances.take_while(is_reached).count() - 1
}

#[derive(Clone, Copy)]
pub struct Outcome {
    pub chance: f64,
    pub next: u32,
    pub cost: f64,
    pub reward: f64,
}

pub fn outcome(chance: f64, next: u32, cost: f64, reward: f64) -> Outcome {
    Outcome { chance, next, cost, reward }
}

#[derive(Clone)]
pub struct Bed {
    /// By state and action.
    pub outcomes: Vec<Vec<Vec<Outcome>>>,
    pub logger: Vec<Vec<f64>>,
    pub starts: Vec<f64>,
    /// Logged episodes are cut off here.
    pub steps: usize,
}

pub fn policy(chances: &[Vec<f64>]) -> StatePolicy {
    let taken = |chances: &Vec<f64>| (0..).zip(chances.iter().copied()).filter(|(_, chance)| *chance > 0.0).collect();
    StatePolicy(chances.iter().map(taken).collect())
}

impl Bed {
    pub fn empty_log(&self) -> StateLog {
        let mut log = StateLog {
            amounts: vec![("cost".into(), Vec::new()), ("reward".into(), Vec::new())],
            can_end: self.outcomes.iter().flatten().flatten().any(|it| it.next == ENDED),
            ..StateLog::default()
        };
        for state in 0..self.outcomes.len() {
            log.states.insert(&state.to_string());
        }
        for action in 0..self.logger[0].len() {
            log.actions.insert(&action.to_string());
        }
        log
    }

    pub fn start(&self) -> Start {
        Start::Known((0..).zip(self.starts.iter().copied()).filter(|(_, chance)| *chance > 0.0).collect())
    }

    /// Adds one episode of `logger`.
    pub fn play_with(&self, logger: &[Vec<f64>], log: &mut StateLog, random: &mut Random) {
        let mut state = draw(self.starts.iter().copied(), random) as u32;
        for step in 0..self.steps {
            let action = draw(logger[state as usize].iter().copied(), random);
            let outcomes = &self.outcomes[state as usize][action];
            let Outcome { next, cost, reward, .. } = outcomes[draw(outcomes.iter().map(|it| it.chance), random)];
            let previous = log.rows.len() as u32 - u32::from(step > 0);
            log.rows.push(Row { state, action: action as u32, next, previous });
            log.amounts[0].1.push(cost);
            log.amounts[1].1.push(reward);
            if next == ENDED {
                break;
            }
            state = next;
        }
    }

    pub fn log(&self, episodes: usize, seed: u64) -> StateLog {
        let mut log = self.empty_log();
        let random = &mut seeded(seed);
        (0..episodes).for_each(|_| self.play_with(&self.logger, &mut log, random));
        log
    }

    /// The expected discounted sum of `amount`, by backward induction. A state that `policy` lacks takes its first action.
    pub fn value(&self, policy: &StatePolicy, question: &Specification, amount: fn(&Outcome) -> f64) -> f64 {
        let mut values = vec![0.0; self.outcomes.len()];
        for _ in 0..question.horizon.unwrap_or(20_000) {
            let later = |it: &Outcome| question.discount * values.get(it.next as usize).unwrap_or(&0.0);
            let of_state = |state: usize| {
                let actions = Some(policy.actions(state)).filter(|it| !it.is_empty()).unwrap_or(&[(0, 1.0)]);
                let of_action = |action: u32| -> f64 {
                    self.outcomes[state][action as usize].iter().map(|it| it.chance * (amount(it) + later(it))).sum()
                };
                actions.iter().map(|&(action, chance)| chance * of_action(action)).sum::<f64>()
            };
            let next: Vec<f64> = (0..values.len()).map(of_state).collect();
            let is_settled = next.iter().zip(&values).all(|(new, old)| (new - old).abs() < 1e-12);
            values = next;
            if is_settled {
                break;
            }
        }
        self.starts.iter().zip(values).map(|(chance, value)| chance * value).sum()
    }
}

/// A question about amounts in [0, 1].
pub fn question(asked: &[Expectation], discount: f64, horizon: Option<u64>) -> Specification {
    let requirement = |&asked: &Expectation| {
        let name = if asked.is_reward { "reward" } else { "cost" };
        Requirement { name: name.into(), least: 0.0, most: 1.0, rule: asked.into() }
    };
    let requirements = asked.iter().map(requirement).collect();
    Specification { requirements, horizon, discount, weights: Weights::OnPolicy, risk: RISK }
}

pub fn cost() -> Expectation {
    Expectation::new(false, None)
}

pub fn reward() -> Expectation {
    Expectation::new(true, None)
}

pub fn limited(limit: f64) -> Expectation {
    Expectation::new(false, Some(Test::Threshold(limit)))
}

pub fn capped(asked: Expectation) -> Expectation {
    Expectation { total_cap: Some(1.0), ..asked }
}

/// Four states and two actions with random moves. Each pair may end the episode with the chance `ending`. The costs are
/// those of that last step alone if the bed `is_capped`.
pub fn random_bed(seed: u64, ending: f64, is_capped: bool) -> Bed {
    let random = &mut seeded(seed);
    let mut pair = || {
        let share: f64 = random.random_range(0.1..0.9);
        let mut step = |chance: f64, ends: bool| {
            let next = if ends { ENDED } else { random.random_range(0..4) };
            let counts = f64::from(ends || !is_capped);
            outcome(chance, next, counts * random.random::<f64>(), counts * random.random::<f64>())
        };
        let all =
            [step(share * (1.0 - ending), false), step((1.0 - share) * (1.0 - ending), false), step(ending, true)];
        all.into_iter().filter(|it| it.chance > 0.0).collect()
    };
    let outcomes = (0..4).map(|_| vec![pair(), pair()]).collect();
    Bed { outcomes, logger: vec![vec![0.5, 0.5]; 4], starts: vec![0.5, 0.3, 0.2, 0.0], steps: 12 }
}

/// A bed with one action, which starts in its first state.
pub fn chain(outcomes: &[&[Outcome]], steps: usize) -> Bed {
    let starts = (0..outcomes.len()).map(|state| f64::from(state == 0)).collect();
    let logger = vec![vec![1.0]; outcomes.len()];
    Bed { outcomes: outcomes.iter().map(|it| vec![it.to_vec()]).collect(), logger, starts, steps }
}
