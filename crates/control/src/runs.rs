//! Runs of the update in doubles, which suggest where to look for a proof.

use rand::RngExt;
use surestep_linalg::{Matrix, length};
use surestep_model::stream;

use crate::rough::Rough;

const RUNS: usize = 18;
/// The sizes of the starts, as multiples of what one regression on the rewards gives.
const START_SIZES: [f64; 3] = [1.0, 30.0, 1_000.0];
/// A coordinate with less than this share of the fastest rate is one that the data does not show.
const UNSEEN: f64 = 1e-13;
const STEPS_BETWEEN_LOOKS: usize = 25;
const MOST_LOOKS: usize = 120;
/// Bounds the products of all runs.
const MOST_WORK: usize = 400_000_000;
/// A run has blown up at this multiple of the smallest start.
const BLOWN_UP: f64 = 1e9;
/// A run has settled once its steps are below this share of its size.
const SETTLED: f64 = 1e-9;
/// The step size times the fastest rate, before the allowance for slow coordinates.
const STRIDE: f64 = 0.3;
/// That allowance is the root of the spread of the rates, up to this spread.
const MOST_SPREAD: f64 = 30.0;

/// How runs in floating point ended, from random starts. It proves nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// All runs.
    pub runs: usize,
    /// Those that blew up.
    pub blown_up: usize,
    /// Those that came to rest.
    pub settled: usize,
}

pub struct Runs {
    pub starts: Vec<Vec<f64>>,
    /// Where they ended, the farthest first.
    pub ends: Vec<Vec<f64>>,
    pub tally: Tally,
}

/// Follows small steps. Each stride integrates the decay exactly with the maxima held, so fast coordinates stay stable.
pub fn simulate(rough: &Rough, seed: u64) -> Runs {
    let size = rough.size();
    let rates = &rough.rates;
    let stride = STRIDE / rates[0] * (rates[0] / rates[size - 1]).min(MOST_SPREAD).sqrt();
    let gain = |rate: &f64| if rough.is_fitted { 1.0 } else { -(-stride * rate).exp_m1() / rate };
    let gains: Vec<f64> = rates.iter().map(gain).collect();
    let unit = if rough.constant.max_abs() > 0.0 { rough.constant.norm() / rates[0] } else { 1.0 };

    let mut random = stream(seed, 0);
    // A direction that the data never shows has been stretched to unit variance, and its values would be huge.
    let shrinking = |rate: f64| if rate < UNSEEN * rates[0] { (rate / rates[0]).sqrt() } else { 1.0 };
    let mut points = Matrix::from_fn(size, RUNS, |row, run| {
        unit * shrinking(rates[row]) * START_SIZES[run % START_SIZES.len()] * random.random_range(-1.0..1.0)
    });
    let starts = (0..RUNS).map(|run| points.column(run)).collect();
    let mut tally = Tally::default();
    for _ in 0..(MOST_WORK / (RUNS * STEPS_BETWEEN_LOOKS * rough.step_work())).clamp(1, MOST_LOOKS) {
        let mut moves = Matrix::zeros(size, RUNS);
        for _ in 0..STEPS_BETWEEN_LOOKS {
            moves = rough.increments(&points);
            (0..size).for_each(|row| moves.row_mut(row).iter_mut().for_each(|entry| *entry *= gains[row]));
            points = points.plus(1.0, &moves);
        }
        tally = Tally { runs: RUNS, ..Tally::default() };
        for run in 0..RUNS {
            let reach = length(&points.column(run)) / unit;
            if reach > BLOWN_UP {
                // Far out only the direction matters, so the run is held within range.
                (0..size).for_each(|row| points[(row, run)] *= 2.0 * BLOWN_UP / reach);
                tally.blown_up += 1;
            } else if length(&moves.column(run)) / unit < SETTLED * (1.0 + reach) {
                tally.settled += 1;
            }
        }
        if tally.blown_up + tally.settled == RUNS {
            break;
        }
    }
    let mut ends: Vec<Vec<f64>> = (0..RUNS).map(|run| points.column(run)).collect();
    ends.sort_by(|one, other| length(other).total_cmp(&length(one)));
    Runs { starts, ends, tally }
}

impl Runs {
    /// The ends, and then the starts.
    pub fn points(&self) -> impl Iterator<Item = &Vec<f64>> {
        self.ends.iter().chain(&self.starts)
    }
}
