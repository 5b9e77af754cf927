//! Mixtures of bets that the mean of a score exceeds m.
//!
//! Each bet pays a non-negative amount whose expectation is at most 1 if the mean does not. The mixture is fixed by the
//! question alone, never by the data, so its wealth is a non-negative supermartingale that starts at 1.
//!
//! A mixture of constant stakes under the arcsine law is the universal portfolio of Cover and Ordentlich (1996), which
//! Orabona and Jun (2024) turn into bounds in "Tight concentrations and confidence sequences from the regret of
//! universal portfolio". Betting on the weight as well is from Karampatziakis, Mineiro and Ramdas (2021), "Off-policy
//! confidence sequences".

use std::f64::consts::PI;

use crate::histogram::Atom;

/// A bet that pays `stake · wz/m + on_weight · w + against_weight · (1 − w)` on a score z and a weight w.
#[derive(Clone, Copy, Debug)]
struct Bet {
    prior: f64,
    stake: f64,
    on_weight: f64,
    against_weight: f64,
}

#[derive(Clone, Debug)]
pub struct Bets(Vec<Bet>);

/// Stakes at the quantiles of the arcsine law, whose mixture trails the best stake by about ½ ln n.
fn arcsine(count: u32, mass: f64) -> impl Iterator<Item = (f64, f64)> + Clone {
    (0..count).map(move |j| ((PI * (f64::from(j) + 0.5) / f64::from(2 * count)).sin().powi(2), mass / f64::from(count)))
}

/// The arcsine stakes, with 2% of the mass on tiny ones for very rare costs and very heavy weights.
fn stakes(mass: f64) -> impl Iterator<Item = (f64, f64)> {
    arcsine(64, 0.98 * mass).chain((7..17).map(move |k| (0.25f64.powi(k), 0.002 * mass)))
}

impl Bets {
    /// Bets that pay 1 + λ(z/m − 1), with a share `all_in` of the prior at λ = 1.
    pub fn plain(all_in: f64) -> Self {
        let all = stakes(1.0 - all_in).chain((all_in > 0.0).then_some((1.0, all_in)));
        Self(all.map(|(stake, prior)| Bet { prior, stake, on_weight: 1.0 - stake, against_weight: 0.0 }).collect())
    }

    /// Portfolios of ρz/m, ρ and (cap − ρ)/(cap − 1), the last two of which have mean 1 under full support.
    ///
    /// Most of the prior lies on the path that cancels as much of the variance of ρ as a stake allows.
    pub fn capped(cap: f64) -> Self {
        let bet = |prior, stake: f64, against: f64| Bet {
            prior,
            stake: cap * stake,
            on_weight: cap * (1.0 - stake - against).max(0.0),
            against_weight: against * cap / (cap - 1.0),
        };
        let free = 1.0 - cap.recip();
        let hedged = stakes(0.45).map(|(share, prior)| bet(prior, share / cap, free));
        let bolder = arcsine(32, 0.35).map(|(share, prior)| bet(prior, 1.0 - free * share, free * share));
        let spread = arcsine(10, 0.2).flat_map(|(stake, prior)| {
            arcsine(6, prior).map(move |(share, prior)| (prior, stake, (1.0 - stake) * share))
        });
        Self(hedged.chain(bolder).chain(spread.map(|(prior, stake, against)| bet(prior, stake, against))).collect())
    }

    /// The bets settled against the mean `m`.
    pub fn settle(&self, atoms: &[Atom], m: f64) -> Wealth {
        let per_score = m.max(1e-180).recip();
        let log_payoff = |bet: &Bet| {
            let payoff = |atom: &Atom| match atom.weight {
                weight if weight.is_nan() => bet.on_weight.min(bet.against_weight),
                weight => {
                    weight * (bet.stake * atom.score * per_score + bet.on_weight) + (1.0 - weight) * bet.against_weight
                }
            };
            atoms.iter().map(|atom| atom.count * payoff(atom).ln()).sum()
        };
        Wealth(self.0.iter().map(|bet| (bet.prior.ln(), log_payoff(bet))).collect())
    }

    /// The largest m in [0, 1] at which the wealth reaches 1/`risk`: a lower confidence bound on the mean.
    pub fn lower_bound(&self, atoms: &[Atom], risk: f64) -> f64 {
        // Bisecting the log-odds resolves bounds that are close to either end.
        let mean = |log_odds: f64| 1.0 / (1.0 + (-log_odds).exp());
        let is_refuted = |log_odds| self.settle(atoms, mean(log_odds)).reaches(risk);
        let halve = |(low, high): (f64, f64), _| {
            if is_refuted(low.midpoint(high)) { (low.midpoint(high), high) } else { (low, low.midpoint(high)) }
        };
        if is_refuted(-36.0) { mean((0..34).fold((-36.0, 36.0), halve).0) } else { 0.0 }
    }
}

/// The logarithms of each bet's prior and of its winnings.
pub struct Wealth(Vec<(f64, f64)>);

impl Wealth {
    fn reaches_after(&self, repeats: f64, risk: f64) -> bool {
        self.0.iter().map(|(prior, winnings)| (prior + repeats * winnings).exp()).sum::<f64>() * risk >= 1.0
    }

    /// The logarithm of what the best bet adds to the wealth.
    pub fn best_bet(&self) -> f64 {
        self.0.iter().map(|(prior, winnings)| prior + winnings).fold(f64::NEG_INFINITY, f64::max)
    }

    pub fn reaches(&self, risk: f64) -> bool {
        self.reaches_after(1.0, risk)
    }

    /// How many times these episodes it would take to reach 1/`risk`, if any number below 10¹² would.
    pub fn repeats_needed(&self, risk: f64) -> Option<f64> {
        (0..2_800).map(|step| 1.01f64.powi(step)).find(|&repeats| self.reaches_after(repeats, risk))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bet_is_fair_at_the_boundary_and_the_priors_add_up_to_one() {
        // Weights of 0, 1 and 4 with mean 1, and scores for which E[ρz] = m.
        let law = [(0.3, 0.0, 0.9), (0.6, 1.0, 0.5), (0.1, 4.0, 0.25)];
        let m: f64 = law.iter().map(|(chance, weight, score)| chance * weight * score).sum();
        for (bets, cap) in [
            (Bets::plain(0.0), None),
            (Bets::plain(1.0 / 3.0), None),
            (Bets::capped(4.0), Some(4.0)),
            (Bets::capped(50.0), Some(50.0)),
        ] {
            assert!((bets.0.iter().map(|bet| bet.prior).sum::<f64>() - 1.0).abs() < 1e-12);
            let payoffs = law.map(|(_, weight, score)| {
                let atom = cap.map_or(Atom { score: weight * score, weight: 1.0, count: 1.0 }, |cap| Atom {
                    score,
                    weight: weight / cap,
                    count: 1.0,
                });
                bets.settle(&[atom], m).0
            });
            for bet in 0..bets.0.len() {
                let mean: f64 =
                    law.iter().zip(&payoffs).map(|((chance, ..), payoff)| chance * payoff[bet].1.exp()).sum();
                assert!((mean - 1.0).abs() < 1e-12);
            }
        }
    }

    #[test]
    fn the_grid_never_overstates_wealth_and_loses_little() {
        let scores: Vec<f64> = (0..5_000).map(|i| (f64::from(i).sin() * 1.3).exp() - 0.27).collect();
        let mut histogram = crate::histogram::Histogram::default();
        scores.iter().for_each(|&score| histogram.add(score));
        let exact: Vec<Atom> = scores.iter().map(|&score| Atom { score, weight: 1.0, count: 1.0 }).collect();
        let [on_grid, exact] = [histogram.atoms(), exact].map(|atoms| Bets::plain(0.0).settle(&atoms, 1.1).0);
        for ((_, on_grid), (_, exact)) in on_grid.into_iter().zip(exact) {
            assert!(on_grid <= exact + 1e-9 && on_grid > exact - 0.1, "{on_grid} {exact}");
        }
    }
}
