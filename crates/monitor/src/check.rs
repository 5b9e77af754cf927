//! A batch, reduced to a few numbers.

use serde::{Deserialize, Serialize};

use crate::{Batch, Range};

/// What is kept of one batch, with q = Q(s, a), b = γ(1 − terminated)Q(s′, a′) and δ = r + b − q.
///
/// The reward and the δ of an n-step row are divided by 1 + γ + … + γⁿ⁻¹, so that they are those of one step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// How many checks came before.
    pub number: u64,
    /// The gradient updates so far, if they were given.
    pub updates: Option<u64>,
    /// From the smallest to the largest q or b. The b of a terminated row is no value of the critic, and is left out.
    pub values: Range,
    /// The largest |q| or |b|. It is infinite if one of them is not finite.
    pub size: f64,
    /// The mean of q.
    pub mean_value: f64,
    /// The mean of δ.
    pub mean_td_error: f64,
    /// The standard error of that mean. It is infinite for a single row.
    pub standard_error: f64,
    /// The finite rewards so far, with those that were declared and with 0.
    pub rewards: Range,
    /// Whether each reward of this batch is finite.
    pub has_finite_rewards: bool,
}

impl Check {
    /// The updates so far, or where they were not given, the checks.
    pub fn time(&self) -> u64 {
        self.updates.unwrap_or(self.number)
    }

    /// Reduces a valid `batch`, given the `rewards` before it.
    pub(crate) fn of(batch: &Batch<'_>, discount: f64, number: u64, mut rewards: Range) -> Self {
        let mut values = Range::EMPTY;
        let mut has_finite_values = true;
        let mut has_finite_rewards = true;
        let mut td_errors = Moments::default();
        for (row, &value) in batch.values.iter().enumerate() {
            let own_discount = batch.discounts.map_or(discount, |all| all[row].min(discount));
            let is_terminated = own_discount == 0.0 || batch.terminated.is_some_and(|all| all[row]);
            let bootstrap = if is_terminated { 0.0 } else { own_discount * batch.next_values[row] };
            values = values.including(value).including(if is_terminated { value } else { bootstrap });
            has_finite_values &= value.is_finite() && bootstrap.is_finite();

            let share = share_of_one_step(discount, own_discount);
            let reward = batch.rewards[row];
            if reward.is_finite() {
                rewards = rewards.including(share * reward);
            } else {
                has_finite_rewards = false;
            }
            td_errors.add(share * (reward + bootstrap - value));
        }
        Self {
            number,
            updates: batch.updates,
            values,
            size: if has_finite_values { values.size() } else { f64::INFINITY },
            mean_value: batch.values.iter().sum::<f64>() / batch.values.len() as f64,
            mean_td_error: td_errors.mean(),
            standard_error: td_errors.standard_error(),
            rewards,
            has_finite_rewards,
        }
    }
}

/// 1/(1 + γ + … + γⁿ⁻¹), from γ and γⁿ. Where they do not tell n, it is 1, which can only widen the bound.
fn share_of_one_step(discount: f64, own_discount: f64) -> f64 {
    let tells_steps = 0.0 < own_discount && own_discount < discount && discount < 1.0;
    if tells_steps { (1.0 - discount) / (1.0 - own_discount) } else { 1.0 }
}

/// Sums of the differences from the first number, so that a large mean does not cancel the variance.
#[derive(Default)]
struct Moments {
    count: f64,
    first: f64,
    sum: f64,
    squares: f64,
}

impl Moments {
    fn add(&mut self, number: f64) {
        if self.count == 0.0 {
            self.first = number;
        }
        let difference = number - self.first;
        self.count += 1.0;
        self.sum += difference;
        self.squares += difference * difference;
    }

    fn mean(&self) -> f64 {
        self.first + self.sum / self.count
    }

    fn standard_error(&self) -> f64 {
        let variance = (self.squares - self.sum * self.sum / self.count) / (self.count - 1.0);
        if variance.is_nan() { f64::INFINITY } else { (variance.max(0.0) / self.count).sqrt() }
    }
}
