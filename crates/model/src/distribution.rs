//! The one rule for distributions: a small miss of 1 is rescaled and reported, anything else is an error.

use surestep_numeric::{Number, exact_text, short};

/// 10⁻⁶, with room for the rounding of a sum of doubles that misses by exactly that.
const LARGEST_MISS: f64 = 1.000_000_001e-6;

/// A tally of the distributions that were rescaled.
#[derive(Clone, Debug, Default)]
pub struct Rescaled {
    count: usize,
    largest_miss: f64,
}

impl Rescaled {
    /// Makes `probabilities` add up to 1, or says what keeps them from being a distribution.
    pub fn settle<N: Number>(&mut self, probabilities: &mut [N]) -> Result<(), String> {
        let text = |number: &N| {
            number.exact().map_or_else(|| format!("{:.9}", number.to_double()), |exact| exact_text(&exact))
        };
        if let Some(negative) = probabilities.iter().find(|probability| **probability < N::ZERO) {
            return Err(format!("include the negative number {}", text(negative)));
        }
        let total = N::total(probabilities.iter().cloned());
        if total == N::ONE {
            return Ok(());
        }
        let miss = (total.clone() - &N::ONE).magnitude().to_double();
        if miss > LARGEST_MISS {
            return Err(format!("add up to {}, not 1", text(&total)));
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
