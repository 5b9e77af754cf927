//! Scores on a fixed grid, so that the state is small and merges.
//!
//! A score is shared between the two nodes around it so that its mean is kept. The logarithm of a bet's payoff is
//! concave in each coordinate, so wealth computed on the nodes never exceeds the true wealth.

use foldhash::HashMap;

use crate::Weights;

/// Binary digits of a node, for one coordinate and for two.
const DIGITS: u32 = 6;
const DIGITS_IN_TWO: u32 = 3;
/// Between 0 and this there is no node, nor between 1 and this distance from it.
const NEAREST: f64 = 1.0 / (1u64 << 44) as f64;

/// A node with its share of the episodes.
#[derive(Clone, Copy, Debug)]
pub struct Atom {
    pub score: f64,
    /// The importance ratio over its cap, 1 where there is no cap, or NaN where it was not seen.
    pub weight: f64,
    pub count: f64,
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Histogram(HashMap<(u64, u64), f64>);

/// The nodes around a `value` ≥ 0, with their shares. Nodes crowd towards 0 and towards 1, where limits lie.
#[inline]
fn nodes(value: f64, digits: u32) -> impl Iterator<Item = (f64, f64)> + Clone {
    let (origin, sign) = if value < 0.5 { (0.0, 1.0) } else { (1.0, 1f64.copysign(value - 1.0)) };
    let (distance, unit) = ((value - origin).abs(), 1u64 << (52 - digits));
    let bits = distance.to_bits() & !(unit - 1);
    let (near, far) =
        if distance < NEAREST { (0.0, NEAREST) } else { (f64::from_bits(bits), f64::from_bits(bits + unit)) };
    let share = (distance - near) / (far - near);
    [(origin + sign * near, 1.0 - share), (origin + sign * far, share)].into_iter().filter(|(_, share)| *share > 0.0)
}

impl Histogram {
    #[inline]
    pub fn add(&mut self, score: f64) {
        for (node, share) in nodes(score, DIGITS) {
            *self.0.entry((node.to_bits(), 1f64.to_bits())).or_default() += share;
        }
    }

    /// Adds an episode's `score`, and under a cap its `weight`, which is not known if it had no step.
    #[inline]
    pub fn add_episode(&mut self, weights: Weights, score: f64, weight: Option<f64>) {
        match (weights, weight) {
            (Weights::Capped(_), None) => self.add_unknown(),
            (Weights::Capped(cap), Some(weight)) => {
                self.add_pair(if weight > 0.0 { (score / weight).min(1.0) } else { 0.0 }, weight / cap)
            }
            (Weights::OnPolicy | Weights::Unbounded | Weights::Distributions, _) => self.add(score),
        }
    }

    /// Adds a `score` and a `weight`, both in [0, 1].
    fn add_pair(&mut self, score: f64, weight: f64) {
        for (node, share) in nodes(score, DIGITS_IN_TWO) {
            for (weight_node, weight_share) in nodes(weight, DIGITS_IN_TWO) {
                *self.0.entry((node.to_bits(), weight_node.to_bits())).or_default() += share * weight_share;
            }
        }
    }

    /// Adds an episode of which not even the weight was seen.
    fn add_unknown(&mut self) {
        *self.0.entry((0, f64::NAN.to_bits())).or_default() += 1.0;
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(node, count)| *self.0.entry(*node).or_default() += count);
    }

    /// The atoms in a fixed order, so that sums over them repeat exactly.
    pub fn atoms(&self) -> Vec<Atom> {
        let mut nodes: Vec<_> = self.0.iter().collect();
        nodes.sort_unstable_by_key(|(node, _)| **node);
        nodes
            .into_iter()
            .map(|(&(score, weight), &count)| Atom {
                score: f64::from_bits(score),
                weight: f64::from_bits(weight),
                count,
            })
            .collect()
    }
}
