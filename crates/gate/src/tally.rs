//! One requirement over all episodes. Scores are shares of the width of the requirement's scale.

use crate::histogram::Histogram;
use crate::scale::{Scale, Side};
use crate::variates::{Product, Variates};
use crate::{Episode, Weights};

/// The sum of one estimate over the episodes, and that of its square.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
struct Sums {
    of_values: f64,
    of_squares: f64,
}

impl Sums {
    #[inline(always)]
    fn add(&mut self, value: f64) {
        self.of_values += value;
        self.of_squares += value * value;
    }
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Tally {
    /// By [`Side`].
    pub scores: [Histogram; 2],
    /// By [`Side`], what each bet with control variates has won.
    products: [Vec<Product>; 2],
    /// The estimate by importance sampling, and then that with each guess of the control variates.
    estimates: Vec<Sums>,
    /// The sum behind the self-normalised estimate.
    pub by_last_weight: f64,
}

impl Tally {
    pub fn new(variates: Option<&[Variates; 2]>) -> Self {
        let products = |side: Side| vec![Product::ONE; variates.map_or(0, |sides| sides[side as usize].count())];
        let guesses = variates.map_or(0, |sides| sides[Side::Fails as usize].guess_count());
        Self {
            scores: Default::default(),
            products: Side::BOTH.map(products),
            estimates: vec![Sums::default(); 1 + guesses],
            by_last_weight: 0.0,
        }
    }

    /// Whether it has the same bets and estimates as `other`.
    pub fn is_like(&self, other: &Self) -> bool {
        let sizes = |tally: &Self| (tally.products.each_ref().map(Vec::len), tally.estimates.len());
        sizes(self) == sizes(other)
    }

    pub fn scores(&self, side: Side) -> &Histogram {
        &self.scores[side as usize]
    }

    pub fn products(&self, side: Side) -> &[Product] {
        &self.products[side as usize]
    }

    #[inline(always)]
    pub fn add(&mut self, scale: &Scale, episode: &Episode, weights: Weights) {
        self.estimates[0].add(scale.estimate(&episode.tracks));
        self.by_last_weight += episode.weight * episode.tracks[scale.own].plain;
        for side in Side::BOTH {
            let (score, weight) = scale.scored(side, episode, weights);
            self.scores[side as usize].add_episode(weights, score, weight);
        }
    }

    /// Settles the bets with control variates on their share of `corrections`, and returns the rest of those.
    pub fn add_corrected<'a>(
        &mut self,
        scale: &Scale,
        episode: &Episode,
        sides: &[Variates; 2],
        mut corrections: &'a [f64],
    ) -> &'a [f64] {
        for (side, variates) in Side::BOTH.into_iter().zip(sides) {
            let own;
            (own, corrections) = corrections.split_at(variates.count());
            variates.settle_episode(scale.score(side, &episode.tracks), own, &mut self.products[side as usize]);
            if side == Side::Fails {
                for (sums, correction) in self.estimates[1..].iter_mut().zip(variates.least_cut(own)) {
                    sums.add(scale.estimate(&episode.tracks) + scale.width() * correction);
                }
            }
        }
        corrections
    }

    /// The estimate that varies least over so many `episodes`.
    pub fn estimate(&self, episodes: f64) -> f64 {
        let spread = |sums: &Sums| sums.of_squares - sums.of_values.powi(2) / episodes;
        let steadiest = self.estimates.iter().min_by(|one, other| spread(one).total_cmp(&spread(other)));
        steadiest.map_or(0.0, |sums| sums.of_values / episodes)
    }

    pub fn merge(&mut self, other: &Self) {
        self.scores.iter_mut().zip(&other.scores).for_each(|(scores, other)| scores.merge(other));
        let products = self.products.iter_mut().flatten().zip(other.products.iter().flatten());
        products.for_each(|(product, other)| product.merge(*other));
        for (sums, other) in self.estimates.iter_mut().zip(&other.estimates) {
            sums.of_values += other.of_values;
            sums.of_squares += other.of_squares;
        }
        self.by_last_weight += other.by_last_weight;
    }
}
