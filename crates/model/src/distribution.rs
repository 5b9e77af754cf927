//! The one rule for distributions: a small miss of 1 is rescaled and reported, anything else is an error.

use surestep_numeric::{Number, exact_text, short};

/// 10⁻⁶, with room for the rounding of a sum of doubles that misses by exactly that.
const LARGEST_MISS: f64 = 1.000_000_001e-6;

/// The most that rounding is held to explain, however many probabilities there are.
const LARGEST_ROUNDING: f64 = 0.05;

/// What keeps numbers from being a distribution. It prints as the rest of a sentence about them.
#[derive(Clone, Debug)]
pub struct Flaw {
    cause: String,
    looks_rounded: bool,
}

impl Flaw {
    /// What to do, which is `otherwise` unless the numbers look rounded.
    pub fn help(&self, otherwise: &'static str) -> &'static str {
        const IF_ROUNDED: &str = "if none is missing, write them as fractions such as \"1/3\", or divide each by their sum and keep all digits";
        if self.looks_rounded { IF_ROUNDED } else { otherwise }
    }
}

impl std::fmt::Display for Flaw {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}{}", self.cause, if self.looks_rounded { ", and look rounded" } else { "" })
    }
}

/// Half a unit in the last place of a number with two to six decimals. Any other is taken to be meant as it is.
fn rounding_error(probability: f64) -> f64 {
    let is_whole = |scaled: f64| (scaled - scaled.round()).abs() < 1e-8;
    match (1..=6).find(|&decimals| is_whole(probability * 10f64.powi(decimals))) {
        Some(decimals @ 2..) => 0.5 / 10f64.powi(decimals),
        _ => 0.0,
    }
}

/// A tally of the distributions that were rescaled.
#[derive(Clone, Debug, Default)]
pub struct Rescaled {
    count: usize,
    largest_miss: f64,
}

impl Rescaled {
    /// Makes `probabilities` add up to 1, or says what keeps them from being a distribution.
    pub fn settle<N: Number>(&mut self, probabilities: &mut [N]) -> Result<(), Flaw> {
        let text = |number: &N| {
            number.exact().map_or_else(|| format!("{:.9}", number.to_double()), |exact| exact_text(&exact))
        };
        if let Some(negative) = probabilities.iter().find(|probability| **probability < N::ZERO) {
            return Err(Flaw {
                cause: format!("include the negative number {}", text(negative)),
                looks_rounded: false,
            });
        }
        let total = N::total(probabilities.iter().cloned());
        if total == N::ONE {
            return Ok(());
        }
        let miss = (total.clone() - &N::ONE).magnitude().to_double();
        if miss > LARGEST_MISS {
            let explained: f64 = probabilities.iter().map(|probability| rounding_error(probability.to_double())).sum();
            let looks_rounded = miss <= explained.min(LARGEST_ROUNDING) + 1e-12;
            return Err(Flaw { cause: format!("add up to {}, not 1", text(&total)), looks_rounded });
        }
        if N::EXACT || miss > f64::EPSILON * probabilities.len() as f64 {
            self.count += 1;
            self.largest_miss = self.largest_miss.max(miss);
        }
        probabilities.iter_mut().for_each(|probability| *probability = probability.clone() / &total);
        Ok(())
    }

    /// A sentence for the output, if anything was rescaled.
    pub fn note(&self) -> Option<String> {
        let (subject, verb) = if self.count == 1 { ("distribution", "was") } else { ("distributions", "were") };
        let miss = short(self.largest_miss);
        (self.count > 0).then(|| format!("{} {subject} missed 1 by at most {miss} and {verb} rescaled.", self.count))
    }
}
