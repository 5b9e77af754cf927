//! Plays the policy on the log, taking each pair's next unused row.
//!
//! On endless stacks that gives independent episodes of the policy itself. Each of its own draws is keyed by a seed, a name
//! and a count, so a longer log repeats the same experiment and only goes further. The keys must never change.
//!
//! The risk covers the chance of the seed, so there is none to choose or to try again. It comes from the first rows of
//! the log, which are not played. With one seed for all logs, an unlucky one would fail on a given task every time.

use surestep_gate::{Bounds, Gate, GateError, Requirement, Specification, Weights};

use crate::signal::Signal;
use crate::stacks::{Draw, Place, SEED_ROWS, Stacks};
use crate::{ENDED, Row, StateLog};

/// The number of episodes grows by this factor from one bound to the next.
const LOOK_GROWTH: f64 = 1.01;
/// Play ends once this many episodes are stuck, and they are half of all.
const MANY_STUCK: f64 = 100.0;

/// FNV-1a over the `parts`, each followed by a byte that no text has.
fn key(parts: &[&str]) -> u64 {
    let bytes = parts.iter().flat_map(|part| part.bytes().chain([0xff]));
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

fn seed(log: &StateLog) -> u64 {
    let names = |row: &Row| {
        let next = if row.next == ENDED { "" } else { log.states.get(row.next as usize) };
        [log.states.get(row.state as usize), log.actions.get(row.action as usize), next]
    };
    key(&Vec::from_iter(log.rows.iter().take(SEED_ROWS).flat_map(names)))
}

/// Draw `count` of the stream with this `key`, in [0, 1), by SplitMix64.
fn uniform(key: u64, count: usize) -> f64 {
    let mix = |z: u64| {
        let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    };
    let bits = mix(mix(key).wrapping_add((count as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

/// The last of `options` whose chances, added up before it, do not exceed `point`.
fn pick<T>(options: impl Iterator<Item = (T, f64)>, mut point: f64) -> Option<T> {
    let is_reached = |(_, chance): &(T, f64)| {
        point -= chance;
        point + chance >= 0.0
    };
    options.take_while(is_reached).last().map(|(option, _)| option)
}

struct Player<'a> {
    stacks: &'a Stacks<'a>,
    /// By pair: its draws in order, how many are used, and the key of its endings.
    queues: Vec<Vec<Draw>>,
    used: Vec<usize>,
    pair_keys: Vec<u64>,
    /// By node: its visits so far, and the key of its actions.
    visits: Vec<usize>,
    node_keys: Vec<u64>,
    episodes: usize,
    start_key: u64,
}

impl<'a> Player<'a> {
    fn new(stacks: &'a Stacks<'a>) -> Self {
        let mut queues = vec![Vec::new(); stacks.pairs.len()];
        stacks.draws[stacks.seed_draws..]
            .iter()
            .for_each(|&draw| queues[stacks.cells[draw.cell as usize].pair as usize].push(draw));
        let state = |node: usize| match stacks.nodes[node].place {
            Place::Listed(state) | Place::Outside(state) => stacks.log.states.get(state as usize),
            Place::Start => "",
        };
        let action = |action: Option<u32>| action.map_or("", |action| stacks.log.actions.get(action as usize));
        let seed = seed(stacks.log);
        let key = |parts: &[&str]| seed ^ key(parts);
        Self {
            stacks,
            queues,
            used: vec![0; stacks.pairs.len()],
            pair_keys: stacks
                .pairs
                .iter()
                .map(|pair| key(&["ending", state(pair.node), action(pair.action)]))
                .collect(),
            visits: vec![0; stacks.nodes.len()],
            node_keys: (0..stacks.nodes.len()).map(|node| key(&["action", state(node)])).collect(),
            episodes: 0,
            start_key: key(&["start"]),
        }
    }

    /// The first state of a new episode, unless the logged ones are used up.
    fn begin(&mut self) -> Option<usize> {
        self.episodes += 1;
        let node = pick(self.stacks.initial.iter().copied(), uniform(self.start_key, self.episodes))?;
        if self.stacks.nodes[node].place != Place::Start {
            return Some(node);
        }
        self.step(node).map(|step| step.next)
    }

    /// One step from `node`, unless the pair that the policy draws has no row left.
    #[inline]
    fn step(&mut self, node: usize) -> Option<Step> {
        let stacks = self.stacks;
        self.visits[node] += 1;
        let pairs = stacks.nodes[node].pairs.clone().map(|pair| (pair, stacks.pairs[pair].chance));
        let pair = pick(pairs, uniform(self.node_keys[node], self.visits[node]))?;
        let draw = *self.queues[pair].get(self.used[pair])?;
        self.used[pair] += 1;
        let next = stacks.cells[draw.cell as usize].next as usize;
        Some(Step { draw, next, coin: uniform(self.pair_keys[pair], self.used[pair]) })
    }
}

struct Step {
    draw: Draw,
    next: usize,
    /// Uniform in [0, 1), and tied to the row.
    coin: f64,
}

/// The end of {j: N·kl(`mean`, j) ≤ `budget`} that lies towards `far`.
fn bernoulli_end(mean: f64, episodes: f64, budget: f64, far: f64) -> f64 {
    let term = |p: f64, q: f64| if p > 0.0 { p * (p / q).ln() } else { 0.0 };
    let halve = |(near, far): (f64, f64), _| {
        let middle = near.midpoint(far);
        let is_inside = episodes * (term(mean, middle) + term(1.0 - mean, 1.0 - middle)) <= budget;
        if is_inside { (middle, far) } else { (near, middle) }
    };
    (0..45).fold((mean, far), halve).1
}

/// An interval for a capped `signal`, or `None` if the rows join into a path that passes the cap.
///
/// After each step an episode ends with the chance 1 − γ, so its plain sum has the discounted mean. One that finds no row is
/// *stuck*, and counts as its sum so far for the lower end and as the cap for the upper. The rows that N episodes use do not
/// depend on the order of their moves (Diaconis and Fulton, 1991), so their total on endless stacks lies between these two.
/// The universal portfolio's log wealth is at least N·kl(mean, J) − log(2√(N + 1)), and Ville's inequality covers every N.
///
/// Where the cap holds only up to a horizon, sums are cut at it, as they `may_pass_cap`.
pub fn capped_interval(stacks: &Stacks<'_>, signal: &Signal<'_>, may_pass_cap: bool, risk: f64) -> Option<[f64; 2]> {
    let mut player = Player::new(stacks);
    let (mut lower, mut upper) = (0.0f64, 1.0f64);
    let (mut least_total, mut greatest_total) = (0.0, 0.0);
    let (mut episodes, mut stuck, mut next_look) = (0.0f64, 0.0, 1.0);
    while stuck < MANY_STUCK.max(episodes / 2.0) {
        let mut sum = 0.0;
        let mut node = player.begin();
        let is_stuck = loop {
            let Some(step) = node.and_then(|node| player.step(node)) else { break true };
            sum += signal.amount(step.draw);
            if step.next == stacks.ended() || step.coin >= signal.discount {
                break false;
            }
            node = Some(step.next);
        };
        if sum > 1.0 + 1e-9 && !may_pass_cap {
            return None;
        }
        episodes += 1.0;
        stuck += f64::from(is_stuck);
        least_total += sum.min(1.0);
        greatest_total += if is_stuck { 1.0 } else { sum.min(1.0) };
        if episodes >= next_look {
            next_look = episodes * LOOK_GROWTH;
            let budget = (2.0 * (episodes + 1.0).sqrt() / risk).ln();
            lower = lower.max(bernoulli_end(least_total / episodes, episodes, budget, 0.0));
            upper = upper.min(bernoulli_end(greatest_total / episodes, episodes, budget, 1.0));
        }
    }
    Some([lower, upper])
}

/// The gate's bounds on the episodes that are played before the first missing row, with their number.
///
/// That last episode is dropped, so the others are the beginning of one endless run of independent episodes.
pub fn replay(
    stacks: &Stacks<'_>,
    requirement: &Requirement,
    question: &Specification,
    risk: f64,
) -> Result<(Bounds, u64), GateError> {
    // Beside a verdict the gate gives each end the whole risk, and without one it halves it.
    let risk = if requirement.rule.is_test() { risk / 2.0 } else { risk };
    let requirements = vec![requirement.clone()];
    let mut gate = Gate::new(Specification { requirements, weights: Weights::OnPolicy, risk, ..*question })?;
    let longest = gate.longest_useful_episode();
    let amounts = stacks.log.amounts_of(&requirement.name);
    let mut player = Player::new(stacks);
    let mut episode = gate.begin();
    'episodes: while let Some(mut node) = player.begin() {
        while node != stacks.ended() && episode.steps() < longest {
            let Some(step) = player.step(node) else { break 'episodes };
            node = step.next;
            gate.step(&mut episode, &[amounts[step.draw.row as usize]], 1.0, node == stacks.ended())?;
        }
        gate.finish(&mut episode);
    }
    Ok((gate.bounds().remove(0), gate.episodes()))
}
