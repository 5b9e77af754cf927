//! Bounds on the value of each pair, by robust dynamic programming with one scalar bet a pair.
//!
//! The true values V are fixed, so a pair's outcomes X = c + γV(next) are independent draws with the mean Q. If X ≤ B, the
//! universal portfolio on n of them (Cover and Ordentlich, 1996) keeps, at every n and on both sides,
//!
//! ```text
//! Q ≤ ν − exp(mean log(ν − X) − β/n)   for every ν ≥ B,   with β = log(K/δ) + log(2√(n + 1)),
//! ```
//!
//! but for a chance of δ/K. Over K pairs, V ≤ TV for this backup T. It is monotone and contracts, so any W has
//! V ≤ W + max(TW − W)/(1 − γ). B must cover outcomes that were never seen, so it looks at every listed state, and at the ending.
//! Where other states may exist, it is the most that the declared range allows. K still counts only the listed pairs, as no
//! row of another state is used.
//!
//! With a horizon H, the values of each step are fixed too. So the same holds for each of the KH triples of a step and a
//! pair, on the same rows, and backward induction takes the place of the contraction.

use surestep_linalg::Matrix;

use crate::linear;
use crate::signal::{End, Signal, Tally};
use crate::stacks::{Place, Stacks};

const MOST_ITERATIONS: usize = 20;
/// Iteration stops once the residual adds less than this share of the values' size.
const SETTLED: f64 = 1e-5;
const MOST_NEWTON_STEPS: usize = 30;
/// The range of log(ν − B).
const LOG_GAPS: (f64, f64) = (-30.0, 16.0);

/// Upper bounds on the amounts times the sign of one end.
pub struct Bound {
    /// By node, and a 0 for the ending.
    pub values: Vec<f64>,
    /// By pair.
    pub action_values: Vec<f64>,
    pub ceilings: Ceilings,
}

/// B.
#[derive(Clone, Copy)]
pub struct Ceilings {
    of_step: f64,
    of_start: f64,
    /// The node that gives them, unless the ending or a cap does.
    greatest: Option<usize>,
}

impl Ceilings {
    pub fn of(&self, stacks: &Stacks<'_>, pair: usize) -> f64 {
        if stacks.is_start(pair) { self.of_start } else { self.of_step }
    }
}

/// One outcome of a pair, with its share of the rows.
struct Outcome {
    cell: usize,
    share: f64,
    /// B − X.
    gap: f64,
    amount: f64,
}

/// The backup of one signal on the rows so far.
pub struct Backup<'a> {
    stacks: &'a Stacks<'a>,
    signal: &'a Signal<'a>,
    tally: &'a Tally,
    pub rows: Vec<f64>,
    /// β/n by pair.
    pub radii: Vec<f64>,
    /// The states that an outcome may enter: those listed, and those outside that the rows so far show.
    possible: Vec<usize>,
}

/// The ν − B that about minimises the backup on `outcomes`. Any other would be safe too.
fn best_gap(outcomes: &[Outcome], radius: f64) -> f64 {
    let mean: f64 = outcomes.iter().map(|it| it.share * it.gap).sum();
    let variance: f64 = outcomes.iter().map(|it| it.share * (it.gap - mean).powi(2)).sum();
    let (mut low, mut high) = LOG_GAPS;
    let mut log_gap = ((variance / (2.0 * radius)).sqrt() - mean).max(0.0).ln().clamp(low, high);
    for _ in 0..MOST_NEWTON_STEPS {
        let gap = log_gap.exp();
        let (mut logs, mut inverses, mut squares) = (0.0, 0.0, 0.0);
        for outcome in outcomes {
            let distance = gap + outcome.gap;
            logs += outcome.share * distance.ln();
            inverses += outcome.share / distance;
            squares += outcome.share / (distance * distance);
        }
        // At the minimum this divergence equals the radius. It falls as the gap grows.
        let divergence = (logs + inverses.ln()).max(f64::MIN_POSITIVE);
        *(if divergence > radius { &mut low } else { &mut high }) = log_gap;
        if (divergence / radius - 1.0).abs() < 1e-3 || high - low < 1e-3 {
            break;
        }
        let slope = gap * (inverses - squares / inverses) / divergence;
        let newton = log_gap - (divergence / radius).ln() / slope;
        log_gap = if low < newton && newton < high { newton } else { low.midpoint(high) };
    }
    log_gap.exp()
}

impl<'a> Backup<'a> {
    /// Every bound holds but for a chance of `risk` in all, if each pair's rows serve so many `steps` of a horizon.
    pub fn new(stacks: &'a Stacks<'a>, signal: &'a Signal<'a>, tally: &'a Tally, risk: f64, steps: u64) -> Self {
        let rows = stacks.rows_by_pair(&tally.counts);
        let shared = (stacks.listed_pairs as f64 * steps as f64 / risk).ln();
        let radii = rows.iter().map(|rows| (shared + (2.0 * (rows + 1.0).sqrt()).ln()) / rows.max(1.0)).collect();
        let mut is_possible: Vec<bool> =
            stacks.nodes.iter().map(|node| matches!(node.place, Place::Listed(_))).collect();
        is_possible.push(false);
        let entered = stacks.cells.iter().zip(&tally.counts).filter(|(_, count)| **count > 0.0);
        let first =
            stacks.initial.iter().map(|(node, _)| *node).filter(|&node| stacks.nodes[node].place != Place::Start);
        entered.map(|(cell, _)| cell.next as usize).chain(first).for_each(|node| is_possible[node] = true);
        let possible = (0..stacks.nodes.len()).filter(|&node| is_possible[node]).collect();
        Self { stacks, signal, tally, rows, radii, possible }
    }

    /// No state that is not listed has a value above `greatest_possible`.
    fn ceilings(&self, end: End, values: &[f64], greatest_possible: f64) -> Ceilings {
        let signal = self.signal;
        let greatest = self.possible.iter().copied().max_by(|&one, &other| values[one].total_cmp(&values[other]));
        let greatest = greatest.filter(|_| self.stacks.lists_all_states);
        let greatest_value = greatest.map_or(greatest_possible, |node| values[node]);
        let greatest_next = signal.greatest_next(greatest_value);
        let uncapped = signal.greatest_step(end) + signal.discount * greatest_next;
        Ceilings {
            of_step: uncapped.min(signal.cap(end)),
            of_start: greatest_value.min(signal.cap(end)),
            greatest: greatest.filter(|_| uncapped < signal.cap(end) && greatest_next == greatest_value),
        }
    }

    /// The backup of `pair`. It leaves in `outcomes` the shares that they have in the worst case. The rest lies at B.
    fn of_pair(&self, pair: usize, end: End, values: &[f64], ceiling: f64, outcomes: &mut Vec<Outcome>) -> f64 {
        let stacks = self.stacks;
        let discount = stacks.discount(pair, self.signal.discount);
        outcomes.clear();
        for cell in stacks.pairs[pair].cells.clone() {
            let later = discount * values[stacks.cells[cell].next as usize];
            for (amount, rows) in self.tally.extremes(cell) {
                let amount = end.sign() * amount;
                outcomes.push(Outcome {
                    cell,
                    share: rows / self.rows[pair],
                    gap: (ceiling - amount - later).max(0.0),
                    amount,
                });
            }
        }
        if outcomes.is_empty() {
            return ceiling;
        }
        let gap = best_gap(outcomes, self.radii[pair]);
        let mean_log: f64 = outcomes.iter().map(|it| it.share * (gap + it.gap).ln()).sum();
        let kept = (mean_log - self.radii[pair]).exp();
        let inverses: f64 = outcomes.iter().map(|it| it.share / (gap + it.gap)).sum();
        outcomes.iter_mut().for_each(|it| it.share *= kept.min(inverses.recip()) / (gap + it.gap));
        (ceiling + gap - kept).min(ceiling)
    }

    fn of_all_pairs(&self, end: End, values: &[f64], ceilings: Ceilings) -> Vec<f64> {
        let mut outcomes = Vec::new();
        let backup = |pair| self.of_pair(pair, end, values, ceilings.of(self.stacks, pair), &mut outcomes);
        (0..self.stacks.pairs.len()).map(backup).collect()
    }

    /// TW, and the values of the worst case at W as a model of its own, which are the next W.
    fn improved(&self, end: End, values: &[f64]) -> (Vec<f64>, Option<Vec<f64>>) {
        let stacks = self.stacks;
        let ceilings = self.ceilings(end, values, self.signal.greatest_value(end));
        let mut shares = vec![0.0; stacks.cells.len()];
        let mut outcomes = Vec::new();
        let mut backups = Vec::new();
        let mut constants = Vec::new();
        let mut unseen_shares = Vec::new();
        for pair in 0..stacks.pairs.len() {
            let ceiling = ceilings.of(stacks, pair);
            backups.push(self.of_pair(pair, end, values, ceiling, &mut outcomes));
            outcomes.iter().for_each(|it| shares[it.cell] += it.share);
            let unseen = (1.0 - outcomes.iter().map(|it| it.share).sum::<f64>()).max(0.0);
            let discount = stacks.discount(pair, self.signal.discount);
            let by_greatest = ceilings.greatest.map_or(0.0, |node| discount * values[node]);
            constants
                .push(outcomes.iter().map(|it| it.share * it.amount).sum::<f64>() + unseen * (ceiling - by_greatest));
            unseen_shares.push(discount * unseen);
        }
        let mut system = stacks.system(self.signal.discount, |cell| shares[cell]);
        if let Some(greatest) = ceilings.greatest {
            let unseen = stacks.by_node(|pair| unseen_shares[pair]);
            (0..stacks.nodes.len()).for_each(|node| system[(node, greatest)] -= unseen[node]);
        }
        let mut constants = stacks.by_node(|pair| constants[pair]);
        constants.pop();
        let next = linear::solve(&system, &Matrix::vector(constants)).map(|solved| [solved.entries(), &[0.0]].concat());
        (stacks.by_node(|pair| backups[pair]), next)
    }

    /// The bound over endless steps. The search begins at `guess`.
    pub fn discounted(&self, end: End, guess: Option<&[f64]>) -> Bound {
        let stacks = self.stacks;
        let greatest = self.signal.greatest_value(end);
        let mut best = stacks.by_node(|_| greatest);
        let mut values = guess.map_or_else(|| vec![0.0; stacks.nodes.len() + 1], <[f64]>::to_vec);
        for _ in 0..MOST_ITERATIONS {
            let (backed_up, next) = self.improved(end, &values);
            let residuals = || self.possible.iter().map(|&node| backed_up[node] - values[node]);
            let allowance = residuals().fold(0.0, f64::max) / (1.0 - self.signal.discount);
            self.possible.iter().for_each(|&node| best[node] = best[node].min(values[node] + allowance));
            let size = self.possible.iter().map(|&node| values[node].abs()).fold(1e-3, f64::max);
            let is_settled =
                residuals().all(|residual| residual.abs() <= SETTLED * size * (1.0 - self.signal.discount));
            match next {
                Some(next) if !is_settled => values = next,
                _ => break,
            }
        }
        // One more backup keeps the bound, and gives it for the pairs and for the start, which nothing enters.
        let ceilings = self.ceilings(end, &best, greatest);
        let action_values = self.of_all_pairs(end, &best, ceilings);
        Bound { values: stacks.by_node(|pair| action_values[pair]), action_values, ceilings }
    }

    /// The bound on the sum over `horizon` steps from the start.
    pub fn over(&self, horizon: u64, end: End) -> f64 {
        let stacks = self.stacks;
        // Each step also carries the most that any value over so many steps can be.
        let step = |(values, greatest): (Vec<f64>, f64)| {
            let action_values = self.of_all_pairs(end, &values, self.ceilings(end, &values, greatest));
            (stacks.by_node(|pair| action_values[pair]), self.signal.greatest_before(end, greatest))
        };
        let last = (0..horizon).fold((vec![0.0; stacks.nodes.len() + 1], 0.0), |later, _| step(later));
        // The logged start is a step before the first.
        let has_logged_start = stacks.nodes.iter().any(|node| node.place == Place::Start);
        stacks.at_start(&if has_logged_start { step(last).0 } else { last.0 })
    }
}
