//! The chain of one policy, packed for sweeps: its values and its visits.

use std::ops::Range;

use rayon::prelude::*;
use surestep_model::Mdp;
use surestep_numeric::{Dense, Matrix, Sparse};

use super::{CHUNK, LONG_HORIZON, horizon_from, largest, rounding};

/// Sweeps in place that a direct solve is taken to be worth.
pub const SWEEPS_BEFORE_DIRECT: usize = 1_500;

/// Neighbouring states that sit out a sweep together once their values stand still.
const BLOCK: usize = 64;
/// One sweep in so many takes in every state.
const FULL_SWEEP_EVERY: usize = 4;
/// A large chain's visits are passed on in so many parts, each into a sum of its own, whatever the number of threads.
const PARTS: usize = 4;

/// Which iteration suits a process. It starts as `Fast`, and the first iteration that crawls changes it for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mixing {
    /// Only the constant vector decays slowly, so simultaneous sweeps with that part corrected converge at once.
    Fast,
    /// Values travel along paths, so sweeps in place carry them furthest.
    Slow,
}

/// γP for one policy. A state that is left out has no entries.
#[derive(Default)]
pub struct PolicyChain {
    first: Vec<u32>,
    next: Vec<u32>,
    /// The entries off the diagonal.
    weight: Vec<f64>,
    /// The diagonal.
    stay: Vec<f64>,
    /// The sum of each row.
    kept: Vec<f64>,
    /// The most outcomes behind one row.
    terms: usize,
}

/// Watches an error that should fall fast.
struct Pace(Vec<f64>);

impl Pace {
    fn crawls(&mut self, error: f64) -> bool {
        self.0.push(error);
        !error.is_finite() || (self.0.len() > 4 && error > 0.3 * self.0[self.0.len() - 5])
    }
}

impl PolicyChain {
    /// Packs the policy that makes each of `choices(state)` with its probability.
    pub fn fill<I: Iterator<Item = (usize, f64)>>(
        &mut self,
        mdp: &Mdp<f64>,
        discount: f64,
        choices: impl Fn(usize) -> I,
    ) {
        self.first.clear();
        self.first.push(0);
        self.terms = 0;
        for state in 0..mdp.size() {
            let (outcomes, count) = choices(state)
                .fold((0, 0), |(outcomes, count), (choice, _)| (outcomes + mdp.outcomes(choice).len(), count + 1));
            self.first.push(self.first[state] + outcomes as u32);
            self.terms = self.terms.max(outcomes + 2 * count);
        }
        self.next.resize(self.first[mdp.size()] as usize, 0);
        self.weight.resize(self.next.len(), 0.0);
        self.stay.resize(mdp.size(), 0.0);
        self.kept.resize(mdp.size(), 0.0);
        (0..mdp.size()).for_each(|state| self.write_row(mdp, discount, state, choices(state)));
    }

    /// Makes `state` take `choice` instead, if its outcomes fit the row.
    pub fn replace(&mut self, mdp: &Mdp<f64>, discount: f64, state: usize, choice: usize) -> bool {
        let fits = (self.first[state + 1] - self.first[state]) as usize == mdp.outcomes(choice).len();
        if fits {
            self.write_row(mdp, discount, state, std::iter::once((choice, 1.0)));
        }
        fits
    }

    /// A self-loop or an ending keeps its slot, with weight 0.
    #[inline]
    fn write_row(&mut self, mdp: &Mdp<f64>, discount: f64, state: usize, choices: impl Iterator<Item = (usize, f64)>) {
        let mut slot = self.first[state] as usize;
        let mut own = 0.0;
        let mut sum = 0.0;
        let size = mdp.size();
        for (choice, chance) in choices {
            let outcomes = mdp.outcomes(choice);
            let slots = self.next[slot..].iter_mut().zip(&mut self.weight[slot..]);
            slot += outcomes.len();
            for ((next, weight), (&to, probability)) in
                slots.zip(mdp.successors()[outcomes.clone()].iter().zip(&mdp.probabilities()[outcomes]))
            {
                let share = discount * chance * probability;
                (*next, *weight) =
                    if to as usize == state || to as usize == size { (state as u32, 0.0) } else { (to, share) };
                own += if to as usize == state { share } else { 0.0 };
                sum += *weight;
            }
        }
        self.stay[state] = own;
        self.kept[state] = own + sum;
    }

    fn size(&self) -> usize {
        self.stay.len()
    }

    #[inline]
    fn row(&self, state: usize) -> impl Iterator<Item = (usize, f64)> {
        let range = self.first[state] as usize..self.first[state + 1] as usize;
        self.next[range.clone()].iter().zip(&self.weight[range]).map(|(&to, &weight)| (to as usize, weight))
    }

    #[inline]
    fn onward(&self, state: usize, values: &[f64]) -> f64 {
        self.row(state).fold(0.0, |sum, (to, weight)| sum + weight * values[to])
    }

    /// Whether to sweep backwards, in turn. Values travel against the flow, so a chain that mostly flows one way
    /// needs only the other.
    pub fn directions(&self) -> &'static [bool] {
        let mut rising = 0.0;
        let mut total = 0.0;
        for state in (0..self.size()).step_by(61) {
            self.row(state).for_each(|(to, weight)| {
                (rising, total) = (rising + if to > state { weight } else { 0.0 }, total + weight)
            });
        }
        match rising / total {
            share if share > 0.8 => &[true],
            share if share < 0.2 => &[false],
            _ => &[true, false],
        }
    }

    /// Writes b + γPv − v. Returns the sum of these residuals, and the largest size of one.
    fn residuals(&self, amounts: &[f64], values: &[f64], residuals: &mut [f64]) -> (f64, f64) {
        let in_chunk = |(chunk, residuals): (usize, &mut [f64])| {
            for (state, residual) in (chunk * CHUNK..).zip(&mut *residuals) {
                *residual =
                    amounts[state] + self.stay[state] * values[state] + self.onward(state, values) - values[state];
            }
            (residuals.iter().sum::<f64>(), largest(residuals))
        };
        let (sums, sizes): (Vec<f64>, Vec<f64>) = residuals.par_chunks_mut(CHUNK).enumerate().map(in_chunk).unzip();
        (sums.iter().sum(), largest(&sizes))
    }

    /// Bounds on the true residual in every state, rounding included.
    pub fn residual_range(&self, amounts: &[f64], amount_size: f64, values: &[f64]) -> [f64; 2] {
        let mut residuals = vec![0.0; self.size()];
        let (_, size) = self.residuals(amounts, values, &mut residuals);
        // The last term carries a NaN among the residuals into the bounds, where the folds would drop it.
        let error = rounding(self.terms, amount_size, values) + 0.0 * size;
        [residuals.iter().copied().fold(0.0, f64::min) - error, residuals.iter().copied().fold(0.0, f64::max) + error]
    }

    /// A bound on the expected discounted steps from any state, which is at most `discounted`.
    pub fn horizon(&self, discounted: f64, mixing: &mut Mixing) -> f64 {
        if discounted <= LONG_HORIZON {
            return discounted;
        }
        let ones = vec![1.0; self.size()];
        let mut steps = vec![0.0; self.size()];
        self.solve_values(&ones, &mut steps, 1e-2, usize::MAX, mixing);
        horizon_from(&steps, self.residual_range(&ones, 1.0, &steps)[1]).min(discounted)
    }

    /// Moves `values` towards the solution of v = b + γPv, until the residual is about `accuracy` or at rounding level.
    /// With a budget of `sweeps` it may stop early, as it does once the residual has fallen a hundredfold.
    pub fn solve_values(&self, amounts: &[f64], values: &mut [f64], accuracy: f64, sweeps: usize, mixing: &mut Mixing) {
        let size = self.size();
        let amount_size = largest(amounts);
        let target =
            |values: &[f64]| accuracy.max(2.0 * f64::EPSILON * (amount_size + largest(values))).min(f64::MAX / 16.0);
        if *mixing == Mixing::Fast {
            let mut trial = values[..size].to_vec();
            let mut residuals = vec![0.0; size];
            let mut pace = Pace(Vec::new());
            let leaks = (0..size)
                .filter(|&state| self.first[state] < self.first[state + 1])
                .map(|state| 1.0 - self.kept[state]);
            let total_leak: f64 = leaks.sum();
            loop {
                let (sum, error) = self.residuals(amounts, &trial, &mut residuals);
                // Adding this constant to the values of all states in the chain makes the residuals add up to zero.
                let shift = if total_leak > 0.0 { sum / total_leak } else { 0.0 };
                let crawls = pace.crawls(error);
                let target = target(&trial).max(if sweeps < SWEEPS_BEFORE_DIRECT { 0.01 * pace.0[0] } else { 0.0 });
                if error <= target || (crawls && error <= 8.0 * target) {
                    return values[..size].copy_from_slice(&trial);
                } else if crawls {
                    *mixing = Mixing::Slow;
                    break;
                }
                (trial.par_iter_mut().zip(&residuals).zip(&self.kept).with_min_len(CHUNK))
                    .for_each(|((value, residual), kept)| *value += residual + shift * kept);
            }
        }
        let scales: Vec<f64> = self.stay.iter().map(|stay| (1.0 - stay).recip()).collect();
        let mut changes = vec![f64::INFINITY; size.div_ceil(BLOCK)];
        for (sweep, &backwards) in self.directions().iter().cycle().take(sweeps.min(SWEEPS_BEFORE_DIRECT)).enumerate() {
            // Changes mostly travel as a front, with little to do before or behind it.
            let is_full = sweep % FULL_SWEEP_EVERY == 0 || largest(&changes) <= accuracy;
            for index in 0..changes.len() {
                let block = if backwards { changes.len() - 1 - index } else { index };
                if is_full || changes[block] > accuracy {
                    let states = block * BLOCK..size.min((block + 1) * BLOCK);
                    changes[block] = self.sweep_in_place(states, backwards, amounts, &scales, values);
                }
            }
            let change = largest(&changes);
            if is_full && (change <= accuracy || (sweep % 8 == 4 && change <= target(values))) {
                return;
            }
        }
        if sweeps >= SWEEPS_BEFORE_DIRECT
            && let Ok(solution) = Matrix::vector(amounts.to_vec()).divided_by(&self.system())
        {
            values[..size].copy_from_slice(solution.entries());
        }
    }

    /// Gauss–Seidel on some `states`, where `scales` solve their self-loops. Returns the largest change.
    #[inline]
    fn sweep_in_place(
        &self,
        states: Range<usize>,
        backwards: bool,
        amounts: &[f64],
        scales: &[f64],
        values: &mut [f64],
    ) -> f64 {
        let mut change = 0.0f64;
        let update = |state: usize| {
            let value = (amounts[state] + self.onward(state, values)) * scales[state];
            let step = (std::mem::replace(&mut values[state], value) - value).abs();
            change = if step > change { step } else { change };
        };
        if backwards {
            states.rev().for_each(update)
        } else {
            states.for_each(update)
        }
        change
    }

    /// Multiplies `visits` by `scale`, and replaces them by the start and what then flows in. Returns how much they
    /// moved, and their sum.
    fn pass_on(&self, start: &[f64], scale: f64, visits: &mut [f64], inflows: &mut [Vec<f64>]) -> (f64, f64) {
        let share = self.size().div_ceil(inflows.len());
        inflows.par_iter_mut().zip(visits.par_chunks_mut(share)).enumerate().for_each(|(part, (inflow, visits))| {
            if part == 0 {
                inflow.copy_from_slice(start)
            } else {
                inflow.fill(0.0)
            }
            for (state, visits) in (part * share..).zip(visits).filter(|(_, visits)| **visits > 0.0) {
                *visits *= scale;
                inflow[state] += self.stay[state] * *visits;
                self.row(state).for_each(|(to, weight)| inflow[to] += weight * *visits);
            }
        });
        let add = |(error, total): (f64, f64), (more, new): (f64, f64)| (error + more, total + new);
        let in_chunk = |(chunk, visits): (usize, &mut [f64])| {
            let renew = |(state, visits): (usize, &mut f64)| {
                let new: f64 = inflows.iter().map(|inflow| inflow[state]).sum();
                ((std::mem::replace(visits, new) - new).abs(), new)
            };
            (chunk * CHUNK..).zip(visits).map(renew).fold((0.0, 0.0), add)
        };
        let by_chunk: Vec<(f64, f64)> = visits.par_chunks_mut(CHUNK).enumerate().map(in_chunk).collect();
        by_chunk.into_iter().fold((0.0, 0.0), add)
    }

    /// I − γP.
    fn system(&self) -> Sparse<f64> {
        Sparse::from_rows((0..self.size()).map(|state| {
            self.row(state).map(|(to, weight)| (to, -weight)).chain([(state, 1.0 - self.stay[state])]).collect()
        }))
    }

    /// The discounted visits from `start`, with about `accuracy` of the start's mass unaccounted for.
    /// Without a `guess`, a state that cannot be visited has exactly 0.
    pub fn visits(&self, start: &[f64], guess: Option<Vec<f64>>, accuracy: f64, mixing: &mut Mixing) -> Vec<f64> {
        let size = self.size();
        let accuracy = accuracy.max(f64::EPSILON);
        if *mixing == Mixing::Fast {
            let mut visits = guess.unwrap_or_else(|| start.to_vec());
            let mut inflows = vec![vec![0.0; size]; if size > PARTS * CHUNK { PARTS } else { 1 }];
            let mut pace = Pace(Vec::new());
            for sweep in 0.. {
                // Whatever starts must leave, by the discount or by an ending.
                let outflow: f64 = visits.iter().zip(&self.kept).map(|(visits, kept)| visits * (1.0 - kept)).sum();
                let scale = if outflow > 1e-9 { outflow.recip() } else { 1.0 };
                let (error, total) = self.pass_on(start, scale, &mut visits, &mut inflows);
                // The total is right, so the error is not amplified by the horizon.
                if error <= (accuracy * total).max(16.0 * f64::EPSILON * total) {
                    return visits;
                }
                // The mass first has to spread from the start.
                if sweep > 8 && pace.crawls(error) {
                    break;
                }
            }
            *mixing = Mixing::Slow;
        }
        let mut visits = vec![0.0; size];
        let mut waiting = start.to_vec();
        let negligible = accuracy / size as f64;
        for &with_rising_flow in self.directions().iter().cycle().take(SWEEPS_BEFORE_DIRECT) {
            let mut moved = 0.0;
            let push = |state: usize| {
                if waiting[state] > negligible {
                    let mass = std::mem::take(&mut waiting[state]);
                    let stays = mass / (1.0 - self.stay[state]);
                    visits[state] += stays;
                    moved += mass;
                    self.row(state).for_each(|(to, weight)| waiting[to] += weight * stays);
                }
            };
            if with_rising_flow {
                (0..size).for_each(push)
            } else {
                (0..size).rev().for_each(push)
            }
            if moved <= accuracy {
                return visits.iter().zip(waiting).map(|(visits, waiting)| visits + waiting).collect();
            }
        }
        let system = self.system();
        let can_visit = system.reachable(surestep_model::support(start));
        let solved = Matrix::vector(start.to_vec()).divided_by(&system.transposed());
        solved.map_or(visits, |solved| {
            solved
                .entries()
                .iter()
                .zip(can_visit)
                .map(|(visits, can)| if can { visits.max(0.0) } else { 0.0 })
                .collect()
        })
    }
}
