//! Turns a shape with a positive sampled drift into a witness, by cutting θ into cells.

use surestep_linalg::Matrix;
use surestep_model::certificate::{fraction, matrix};
use surestep_numeric::{Dense, ExactMatrix, Number, Rational, round_down};
use surestep_verify::format::{CUT_PLACES, Piece};

use super::ascent::BARRIER;
use super::drift::{Reach, Shape, Terms};
use super::split::Split;
use super::updates::Updates;
use super::{Work, sphere};

const WHOLE: u64 = 1 << CUT_PLACES;
const MOST_CELLS: usize = 512;
/// A cell is fine enough once it keeps this share of the sampled drift.
const KEPT_DRIFT: f64 = 0.15;
/// The share of the cells' drift that is claimed. The rest absorbs rounding.
const CLAIMED: f64 = 0.9;
/// The bits that are kept of each row of the coordinates, and of the multipliers.
const BITS: f64 = 26.0;

/// Over 240, the Bernstein coefficients of degree 5 in terms of the values at six evenly spaced points.
const TO_BERNSTEIN: [[f64; 6]; 6] = [
    [240.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [-308.0, 1200.0, -1200.0, 800.0, -300.0, 48.0],
    [269.0, -1450.0, 2950.0, -2300.0, 925.0, -154.0],
    [-154.0, 925.0, -2300.0, 2950.0, -1450.0, 269.0],
    [48.0, -300.0, 800.0, -1200.0, 1200.0, -308.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 240.0],
];

/// A piece, and the rate that it should prove.
pub struct Rated {
    pub piece: Piece,
    pub rate: f64,
}

/// The witness for h between `roots`, where `shape` has the least sampled `drift`.
pub fn cut(
    updates: &Updates,
    split: &Split,
    shape: &Shape,
    roots: &[Rational; 2],
    drift: f64,
    work: &mut Work,
) -> Option<Rated> {
    let ends = [roots[0].to_double(), roots[1].to_double()];
    let points = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0].map(|part| ends[0] + part * (ends[1] - ends[0]));
    let values = Terms::at(&points, split, shape, ends)?;
    let terms = TO_BERNSTEIN.map(|row| Terms::combination(&row.map(|weight| weight / 240.0), &values));
    let reaches = Reach::of_each(&terms, split.leading);
    let cutter = Cutter { split, terms, reaches, stretch: shape.stretch(), ends, wanted: KEPT_DRIFT * drift };

    // From each cut, the next cell is the widest that holds.
    let mut cuts = vec![if split.leading == split.size() { WHOLE } else { 0 }];
    let (mut multipliers, mut least, mut width) = (Vec::new(), f64::INFINITY, 4.0);
    while cuts.len() == 1 || cuts.last() < Some(&WHOLE) {
        let low = *cuts.last()?;
        let high = if low == WHOLE { WHOLE } else { further(low, width) };
        if let Some((value, row)) = cutter.cell([low, high], work) {
            cuts.push(high);
            multipliers.extend(row);
            least = least.min(value);
            width *= 1.25;
        } else {
            width *= 0.7;
        }
        if cuts.len() > MOST_CELLS || width < 2e-3 || work.is_spent() {
            return None;
        }
    }

    let change = rounded(&shape.change(split, ends).times(&split.balance))?.times(&split.rows);
    let piece = Piece {
        least_root: fraction(&roots[0]),
        greatest_root: fraction(&roots[1]),
        coordinates: updates.coordinates(&change)?,
        leading: split.leading,
        stretch: fraction(&round_down(shape.stretch(), 7)?),
        power: fraction(&round_down(shape.power(), 7)?),
        multipliers: matrix(&rounded(&Matrix::new(cuts.len() - 1, 2 * TO_BERNSTEIN.len(), multipliers))?),
        cuts,
    };
    Some(Rated { piece, rate: CLAIMED * least / 2.0 })
}

/// The cut that is `width` above `cut` in ln(θ/(1 − θ)), where the first cell counts from odds of 10⁻⁶.
fn further(cut: u64, width: f64) -> u64 {
    let odds = (cut as f64 / (WHOLE - cut) as f64).max(1e-6) * width.exp();
    ((WHOLE as f64 / (1.0 + odds.recip())).ceil() as u64).clamp(cut + 1, WHOLE)
}

/// The matrix with `BITS` bits of the largest entry in each row.
fn rounded(doubles: &Matrix) -> Option<ExactMatrix> {
    ExactMatrix::from_doubles(&Matrix::from_fn(doubles.rows(), doubles.columns(), |row, column| {
        let largest = doubles.row(row).iter().fold(f64::MIN_POSITIVE.sqrt(), |most, entry| most.max(entry.abs()));
        let unit = (largest.log2().ceil() - BITS).exp2();
        (doubles[(row, column)] / unit).round() * unit
    }))
}

struct Cutter<'a> {
    split: &'a Split,
    terms: [Terms; 6],
    reaches: Vec<Reach>,
    stretch: f64,
    ends: [f64; 2],
    /// The drift that each cell must have.
    wanted: f64,
}

impl Cutter<'_> {
    /// The drift on the cell between two cuts and its multipliers, if that drift is enough.
    fn cell(&self, cuts: [u64; 2], work: &mut Work) -> Option<(f64, Vec<f64>)> {
        let [low, high] = cuts.map(|cut| cut as f64 / WHOLE as f64);
        let (penalties, are_bounds) = Reach::penalties(&self.reaches, [low, high], self.ends[1]);
        let barrier = (BARRIER * self.split.growth).min(self.wanted / 20.0);
        let mut least = are_bounds.then_some(f64::INFINITY)?;
        let mut multipliers = vec![0.0; 2 * self.terms.len()];
        for (index, terms) in self.terms.iter().enumerate().rev().filter(|(_, terms)| terms.root > 0.0) {
            for (end, share) in [low, high].into_iter().enumerate() {
                let form = terms.form(self.stretch, share, &penalties);
                work.spend(penalties.len() * form.entries().len());
                let found = sphere::least(&form, self.split.leading, low.midpoint(high), barrier, work)?;
                least = least.min(found.value - found.multiplier.abs() * (high - low) / 2.0);
                multipliers[2 * index + end] = terms.root * found.multiplier;
                if least < self.wanted {
                    return None;
                }
            }
        }
        Some((least, multipliers))
    }
}
