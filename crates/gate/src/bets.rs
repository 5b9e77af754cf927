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
use crate::wealth::{Settled, Wealth};

/// A level of 0 is taken as this.
pub const LEAST_LEVEL: f64 = 1e-180;
/// Without a level to bet against, the mixture is spread over these, each with its share of the prior.
const SPREAD_LEVELS: [(f64, f64); 7] =
    [(1.0, 0.35), (0.5, 0.2), (0.25, 0.15), (0.06, 0.1), (0.015, 0.1), (0.003, 0.05), (0.000_2, 0.05)];

/// A bet that pays `stake · wz/m + on_weight · w + against_weight · (1 − w)` on a score z and a weight w.
#[derive(Clone, Copy, Debug)]
struct Bet {
    prior: f64,
    stake: f64,
    on_weight: f64,
    against_weight: f64,
}

#[derive(Clone, Debug)]
pub struct Bets {
    bets: Vec<Bet>,
    /// The weight cap, or 1.
    cap: f64,
}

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
        let bet = |(stake, prior)| Bet { prior, stake, on_weight: 1.0 - stake, against_weight: 0.0 };
        Self { bets: all.map(bet).collect(), cap: 1.0 }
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
        let spread = spread.map(|(prior, stake, against)| bet(prior, stake, against));
        Self { bets: hedged.chain(bolder).chain(spread).collect(), cap }
    }

    /// The bets settled on `atoms`. Their offsets suit the mean `level` of the question, if it has one that can be met.
    ///
    /// Under a cap, the atoms of an improvement hold the share s of a score (ρs + 1 − s)/2, which `is_paired` says.
    pub fn settle(&self, atoms: &[Atom], level: Option<f64>, is_paired: bool) -> Wealth {
        let spread = |share: f64| SPREAD_LEVELS.map(|(level, prior)| (level, share * prior)).to_vec();
        let levels = match level {
            Some(level) if 0.0 < level && level < 1.0 => vec![(level.max(LEAST_LEVEL), 1.0)],
            // Any score at all refutes a mean of 0, and the others are there for the bound.
            Some(0.0) => [spread(0.5), vec![(LEAST_LEVEL, 0.5)]].concat(),
            _ => spread(1.0),
        };
        self.settle_at(atoms, &levels, is_paired && self.cap > 1.0)
    }

    /// Whether the bets refute that the scores of `atoms` have a mean of at most 1.
    pub fn refute_mean_of_one(&self, atoms: &[Atom], risk: f64) -> bool {
        self.settle_at(atoms, &[(1.0, 1.0)], false).refutes(1.0, risk)
    }

    fn settle_at(&self, atoms: &[Atom], levels: &[(f64, f64)], holds_shares: bool) -> Wealth {
        let settled = |bet: &Bet, level: f64, share: f64| {
            let per_score = bet.stake / level;
            let payoff = |&Atom { score, weight, .. }: &Atom| {
                if weight.is_nan() {
                    return bet.on_weight.min(bet.against_weight);
                }
                let score_over_cap =
                    if holds_shares { (weight * score + (1.0 - score) / self.cap) / 2.0 } else { weight * score };
                per_score * score_over_cap + weight * bet.on_weight + (1.0 - weight) * bet.against_weight
            };
            Settled {
                log_prior: (share * bet.prior).ln(),
                log_winnings: atoms.iter().map(|atom| atom.count * payoff(atom).ln()).sum(),
                level,
                offset: level * (self.cap / bet.stake - 1.0).max(0.0),
            }
        };
        let at_level = |&(level, share): &(f64, f64)| self.bets.iter().map(move |bet| settled(bet, level, share));
        Wealth { episodes: atoms.iter().map(|atom| atom.count).sum(), bets: levels.iter().flat_map(at_level).collect() }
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
            assert!((bets.bets.iter().map(|bet| bet.prior).sum::<f64>() - 1.0).abs() < 1e-12);
            let payoffs = law.map(|(_, weight, score)| {
                let atom = cap.map_or(Atom { score: weight * score, weight: 1.0, count: 1.0 }, |cap| Atom {
                    score,
                    weight: weight / cap,
                    count: 1.0,
                });
                bets.settle(&[atom], Some(m), false).bets
            });
            for bet in 0..bets.bets.len() {
                let mean: f64 = law
                    .iter()
                    .zip(&payoffs)
                    .map(|((chance, ..), payoff)| chance * payoff[bet].log_winnings.exp())
                    .sum();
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
        let settled = |atoms: Vec<Atom>| Bets::plain(0.0).settle_at(&atoms, &[(1.1, 1.0)], false).bets;
        let [on_grid, exact] =
            [histogram.atoms(), exact].map(|atoms| settled(atoms).into_iter().map(|it| it.log_winnings));
        for (on_grid, exact) in on_grid.zip(exact) {
            assert!(on_grid <= exact + 1e-9 && on_grid > exact - 0.1, "{on_grid} {exact}");
        }
    }
}
