//! Raises the least drift of two forms, by BFGS over their shape.

use surestep_linalg::{Matrix, add_scaled, dot, length};

use super::Work;
use super::drift::{Reach, Shape, Terms};
use super::sphere;
use super::split::Split;

/// The drift is sampled at these values of ln(θ/(1 − θ)).
const LEAST_ODDS: f64 = -8.0;
const ODDS_SPACING: f64 = 0.45;
const SHARES: usize = 46;
/// As shares of the greatest possible drift: the barrier, the softness of the least sample, and a drift that is enough.
pub const BARRIER: f64 = 4e-4;
const SOFTNESS: f64 = 0.02;
const ENOUGH: f64 = 0.3;
/// A sample that is this many times the softness above the least has no weight.
const NEGLIGIBLE: f64 = 6.0;
const MOST_ITERATIONS: usize = 80;
/// The ascent gives up if the progress of this many iterations, kept up for the rest, would not reach a positive drift.
const PATIENCE: usize = 10;
const MOST_HALVINGS: usize = 10;
const LONGEST_STEP: f64 = 0.7;
const DIFFERENCE: f64 = 1e-6;

/// One θ, at one end of the piece.
struct Sample {
    end: usize,
    share: f64,
    /// What was last found here.
    value: f64,
    multiplier: f64,
}

/// The drift of one shape.
struct Height {
    /// A soft minimum over the samples.
    smooth: f64,
    least: f64,
    /// The end and the share of each sample that matters, and the derivative of `smooth` with respect to its F.
    derivatives: Vec<(usize, f64, Matrix)>,
}

struct Landscape<'a> {
    split: &'a Split,
    roots: [f64; 2],
    ends: Vec<f64>,
    samples: Vec<Sample>,
    work: &'a mut Work,
}

/// Improves `shape` for h between `roots`, and gives its least sampled drift if that is positive.
pub fn climb(split: &Split, roots: [f64; 2], shape: &mut Shape, work: &mut Work) -> Option<f64> {
    let mut landscape = Landscape::new(split, roots, work);
    let mut height = landscape.height(shape)?;
    let count = shape.0.len();
    let mut curvature = Matrix::identity(count).scaled(split.growth.recip());
    let mut last: Option<(Vec<f64>, Vec<f64>)> = None;
    let mut history = Vec::new();
    for iteration in 0..MOST_ITERATIONS {
        history.push(height.smooth);
        let progress = iteration.checked_sub(PATIENCE).map_or(f64::INFINITY, |then| height.smooth - history[then]);
        let reach = height.least + progress * ((MOST_ITERATIONS - iteration) / PATIENCE) as f64;
        let is_settled = reach < 0.0 || progress < 0.2 * height.least;
        if height.least > ENOUGH * 2.0 * split.growth || is_settled || landscape.work.is_spent() {
            break;
        }
        let slope = landscape.slope(shape, &height)?;
        if let Some((step, mut change)) = last.take() {
            add_scaled(&mut change, -1.0, &slope);
            learn(&mut curvature, &step, &change, iteration == 1);
        }
        let direction: Vec<f64> = (0..count).map(|row| dot(curvature.row(row), &slope)).collect();
        let longest = (LONGEST_STEP / length(&direction)).min(1.0);
        let attempt = |halvings: usize| {
            let step: Vec<f64> = direction.iter().map(|entry| entry * longest / f64::from(1 << halvings)).collect();
            let mut moved = shape.clone();
            add_scaled(&mut moved.0, 1.0, &step);
            let reached = landscape.height(&moved)?;
            (reached.smooth > height.smooth + 1e-3 * dot(&step, &slope)).then_some((moved, reached, step))
        };
        let Some((moved, reached, step)) = (0..MOST_HALVINGS).find_map(attempt) else { break };
        (*shape, height, last) = (moved, reached, Some((step, slope)));
    }
    (height.least > 0.0).then_some(height.least)
}

/// The BFGS update of the inverse curvature, from a `step` and the fall of the slope over it.
fn learn(curvature: &mut Matrix, step: &[f64], fall: &[f64], is_first: bool) {
    let product = dot(step, fall);
    if product <= 1e-8 * length(step) * length(fall) {
        return;
    }
    if is_first {
        *curvature = Matrix::identity(step.len()).scaled(dot(step, step) / product);
    }
    let bent: Vec<f64> = (0..step.len()).map(|row| dot(curvature.row(row), fall)).collect();
    let factor = 1.0 + dot(fall, &bent) / product;
    for row in 0..step.len() {
        add_scaled(curvature.row_mut(row), (factor * step[row] - bent[row]) / product, step);
        add_scaled(curvature.row_mut(row), -step[row] / product, &bent);
    }
}

impl<'a> Landscape<'a> {
    fn new(split: &'a Split, roots: [f64; 2], work: &'a mut Work) -> Self {
        let ends = match roots {
            [0.0, greatest] => vec![greatest / 1e3, greatest],
            [least, greatest] if least > 0.999 * greatest => vec![greatest],
            _ => roots.to_vec(),
        };
        let share = |index: usize| 1.0 / (1.0 + (-LEAST_ODDS - ODDS_SPACING * index as f64).exp());
        let shares: Vec<f64> = if split.leading == split.size() { vec![1.0] } else { (0..SHARES).map(share).collect() };
        let at = |end| shares.iter().map(move |&share| Sample { end, share, value: 0.0, multiplier: 0.0 });
        Self { split, roots, samples: (0..ends.len()).flat_map(at).collect(), ends, work }
    }

    /// The multiplications in one F.
    fn cost(&self) -> usize {
        (self.split.frequencies.len() + 2) * (self.split.size().pow(2) + 30)
    }

    /// F as a function of the end and of θ.
    fn forms(&mut self, shape: &Shape) -> Option<impl Fn(usize, f64) -> Matrix + use<>> {
        self.work.spend(8 * self.ends.len() * self.cost() + 3_000);
        let terms = Terms::at(&self.ends, self.split, shape, self.roots)?;
        let reaches = Reach::of_each(&terms, self.split.leading);
        let (stretch, greatest_root) = (shape.stretch(), self.roots[1]);
        Some(move |end: usize, share: f64| {
            terms[end].form(stretch, share, &Reach::penalties(&reaches, [share; 2], greatest_root).0)
        })
    }

    fn height(&mut self, shape: &Shape) -> Option<Height> {
        let form_at = self.forms(shape)?;
        self.work.spend(self.samples.len() * self.cost());
        let (leading, scale) = (self.split.leading, 2.0 * self.split.growth);
        let softness = SOFTNESS * scale;
        // With the lowest first, most of the others are dismissed by their last multiplier.
        self.samples.sort_by(|one, other| one.value.total_cmp(&other.value));
        let mut least = f64::INFINITY;
        let mut solved = Vec::new();
        for sample in &mut self.samples {
            let form = form_at(sample.end, sample.share);
            if !sphere::is_above(&form, leading, sample.share, sample.multiplier, least + NEGLIGIBLE * softness) {
                let found = sphere::least(&form, leading, sample.share, BARRIER * scale, self.work)?;
                (sample.value, sample.multiplier) = (found.value, found.multiplier);
                least = least.min(found.value);
                solved.push((sample.end, sample.share, found));
            }
        }
        let lowest = solved.iter().map(|(_, _, found)| found.smooth).fold(f64::INFINITY, f64::min);
        let weight = |found: &sphere::Least| ((lowest - found.smooth) / softness).exp();
        let total: f64 = solved.iter().map(|(_, _, found)| weight(found)).sum();
        solved.retain(|(_, _, found)| weight(found) > total * (-NEGLIGIBLE).exp());
        let derivative = |(end, share, found): (usize, f64, sphere::Least)| {
            (end, share, found.derivative.scaled(weight(&found) / total))
        };
        Some(Height {
            smooth: lowest - softness * total.ln(),
            least,
            derivatives: solved.into_iter().map(derivative).collect(),
        })
    }

    /// The gradient of the smooth height. Only F is differenced, as the minimisers' own change has no first-order effect.
    fn slope(&mut self, shape: &Shape, height: &Height) -> Option<Vec<f64>> {
        let mut linearised = |shape: &Shape| {
            let form_at = self.forms(shape)?;
            self.work.spend(height.derivatives.len() * self.cost());
            let term = |(end, share, derivative): &(usize, f64, Matrix)| {
                dot(form_at(*end, *share).entries(), derivative.entries())
            };
            Some(height.derivatives.iter().map(term).sum::<f64>())
        };
        let here = linearised(shape)?;
        let along = |index: usize| {
            let mut moved = shape.clone();
            moved.0[index] += DIFFERENCE;
            Some((linearised(&moved)? - here) / DIFFERENCE)
        };
        (0..shape.0.len()).map(along).collect()
    }
}
