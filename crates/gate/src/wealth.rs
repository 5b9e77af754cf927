//! What a mixture of bets has won, against any mean.
//!
//! Every bet multiplies its wealth by (a + Z)/(a + m) in each episode, where Z ≥ −a has at most the mean of the score. The
//! question alone fixes the offset a, and it is the same for every m. If episode i has the mean mᵢ, then Π (a + Zᵢ)/(a + mᵢ) is
//! a non-negative supermartingale. By the inequality of the means it is at least the wealth against the average of the
//! mᵢ. So one use of Ville's inequality covers every m and every look, and under drift it covers the running average.

/// One bet after some episodes.
#[derive(Clone, Copy, Debug)]
pub struct Settled {
    pub log_prior: f64,
    /// The logarithm of what it won against the mean `level`.
    pub log_winnings: f64,
    pub level: f64,
    pub offset: f64,
}

/// A mixture of bets after some episodes.
#[derive(Clone, Debug)]
pub struct Wealth {
    pub episodes: f64,
    pub bets: Vec<Settled>,
}

impl Wealth {
    /// The logarithms of each bet's prior, and of its winnings against `mean`.
    fn against(&self, mean: f64) -> impl Iterator<Item = (f64, f64)> {
        self.bets.iter().map(move |bet| {
            let change = if mean == bet.level { 0.0 } else { ((bet.offset + mean) / (bet.offset + bet.level)).ln() };
            (bet.log_prior, bet.log_winnings - self.episodes * change)
        })
    }

    /// Whether it has reached 1/`risk` against `mean`.
    pub fn refutes(&self, mean: f64, risk: f64) -> bool {
        self.against(mean).map(|(prior, winnings)| (prior + winnings).exp()).sum::<f64>() * risk >= 1.0
    }

    /// The logarithm of what the best bet against `mean` adds to the wealth.
    pub fn best_bet(&self, mean: f64) -> f64 {
        self.against(mean).map(|(prior, winnings)| prior + winnings).fold(f64::NEG_INFINITY, f64::max)
    }

    /// How many times these episodes it would take to refute `mean`, if any number below 10¹² would.
    pub fn repeats_needed(&self, mean: f64, risk: f64) -> Option<f64> {
        let bets: Vec<(f64, f64)> = self.against(mean).collect();
        let suffices =
            |repeats: &f64| bets.iter().map(|(prior, won)| (prior + repeats * won).exp()).sum::<f64>() * risk >= 1.0;
        (0..2_800).map(|step| 1.01f64.powi(step)).find(suffices)
    }

    /// The largest mean in [0, 1] that it refutes: a lower confidence bound.
    pub fn lower_bound(&self, risk: f64) -> f64 {
        // Bisecting the log-odds resolves bounds that are close to either end.
        let mean = |log_odds: f64| 1.0 / (1.0 + (-log_odds).exp());
        let is_refuted = |log_odds| self.refutes(mean(log_odds), risk);
        let halve = |(low, high): (f64, f64), _| {
            if is_refuted(low.midpoint(high)) { (low.midpoint(high), high) } else { (low, low.midpoint(high)) }
        };
        if is_refuted(-36.0) { mean((0..34).fold((-36.0, 36.0), halve).0) } else { 0.0 }
    }
}
