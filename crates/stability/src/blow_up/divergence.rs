//! Finds a proof that sampled runs of TD(0) diverge almost surely.

use surestep_model::certificate::{Prover, fraction, matrix};
use surestep_numeric::{Dense, Evidence, ExactMatrix, Number, Rational, ratio, round_down};
use surestep_verify::format::{self, AlmostSureClaim, Claim, DivergingStarts, Expansion};

use super::drift::Shape;
use super::piece::{self, Rated};
use super::split::{self, Split};
use super::updates::Updates;
use super::{Run, Work, ascent, sphere};
use crate::{Covered, Finding, Options, SampledVerdict, Sampling, Starts};

/// The multiplications that the search for two forms may make, and how many times that with `--full`.
const WORK: u64 = 600_000_000;
const FULL_WORK_FACTOR: u64 = 30;
/// R and K of the shapes from which a search starts.
const FIRST_SHAPES: [(f64, f64); 2] = [(40.0, 5.0), (400.0, 20.0)];
/// Where no proof can reach h = 0, it starts at the greatest h over this.
const LEAST_ROOT_DIVISOR: u64 = 1_000;

/// Almost-sure divergence at the step size of `options`, or else at small ones.
pub fn prove(run: &Run<'_>, options: &Options, prover: &mut Prover<'_>) -> Option<Finding> {
    let updates = options.settings.method.is_plain_td().then(|| Updates::new(run))??;
    let mut claims = Claims { run, updates: &updates, prover };
    if let Some(found) = options.step_size.as_ref().and_then(|step_size| claims.by_determinants(step_size)) {
        return Some(found);
    }
    let splits = (updates.size() <= sphere::MOST_SIZE).then(|| split::all(&updates))?;
    let work = Work(WORK * if options.full { FULL_WORK_FACTOR } else { 1 });
    let mut search = Search { updates: &updates, shapes: vec![None; splits.len()], splits, work };
    // A step size is small up to the greatest power of ten with α|x||d| ≤ 1.
    let small = round_down(1.001 * 10f64.powf((-updates.scale.log10()).floor()), 1)?;
    match &options.step_size {
        Some(step_size) => {
            let pieces = search.around(step_size, &small)?;
            claims.by_two_forms(pieces, Covered::Only(step_size.clone()))
        }
        None => {
            let (pieces, [least, greatest]) = search.upwards(&small, options.full)?;
            let greatest = round_down(1.000_001 * greatest.sqr().to_double(), 2)?.min(greatest.sqr());
            let greatest = if options.full { greatest } else { greatest.min(small) };
            let covered =
                if least.is_zero() { Covered::UpTo(greatest) } else { Covered::Between(least.sqr(), greatest) };
            claims.by_two_forms(pieces, covered)
        }
    }
}

struct Claims<'a, 'b> {
    run: &'a Run<'a>,
    updates: &'a Updates,
    prover: &'a mut Prover<'b>,
}

impl Claims<'_, '_> {
    fn by_determinants(&mut self, step_size: &Rational) -> Option<Finding> {
        let (updates, size) = (self.updates, self.updates.size());
        let logarithm = |gain: &Rational| (Rational::ONE - step_size * gain).to_double().abs().ln();
        let growth: f64 =
            updates.frequencies.iter().zip(&updates.gains).map(|(p, gain)| p.to_double() * logarithm(gain)).sum();
        let rate = round_down(0.999 * growth / (size as f64 * step_size.to_double()), 2)?;
        let witness = Expansion::Determinants { coordinates: updates.coordinates(&ExactMatrix::eye(size, size))? };
        let covered = Covered::Only(step_size.clone());
        let mut from = |starts| self.submit(witness.clone(), covered.clone(), &rate, starts);
        from(DivergingStarts::EveryMovingStart).or_else(|| from(DivergingStarts::AlmostEveryStart))
    }

    fn by_two_forms(&mut self, pieces: Vec<Rated>, covered: Covered) -> Option<Finding> {
        let rate = round_down(pieces.iter().map(|rated| rated.rate).fold(f64::INFINITY, f64::min), 2)?;
        let witness = Expansion::TwoForms { pieces: pieces.into_iter().map(|rated| rated.piece).collect() };
        let from = if self.updates.has_rewards {
            DivergingStarts::AlmostEveryStart
        } else {
            DivergingStarts::EveryMovingStart
        };
        self.submit(witness, covered, &rate, from)
    }

    fn submit(
        &mut self,
        witness: Expansion,
        covered: Covered,
        rate: &Rational,
        from: DivergingStarts,
    ) -> Option<Finding> {
        let (least, greatest) = match &covered {
            Covered::Only(step_size) => (step_size, step_size),
            Covered::UpTo(greatest) => (&Rational::ZERO, greatest),
            Covered::Between(least, greatest) => (least, greatest),
            Covered::SmallEnough | Covered::AlmostEvery | Covered::Every => return None,
        };
        let claim = AlmostSureClaim {
            sampling: match self.run.sampling {
                Sampling::Trajectory => format::Sampling::Trajectory,
                Sampling::Independent => format::Sampling::Independent,
            },
            from,
            least_step_size: fraction(least),
            greatest_step_size: fraction(greatest),
            rate: fraction(rate),
            stationary: self.run.stationary(),
            visits: self.updates.visits.as_ref().map(matrix),
            witness,
        };
        let starts = match from {
            DivergingStarts::EveryMovingStart => Starts::EveryMoving,
            DivergingStarts::AlmostEveryStart => Starts::AlmostEvery,
        };
        let finding =
            Finding { verdict: SampledVerdict::Diverges, evidence: Evidence::Proved, step_sizes: covered, starts };
        self.prover.prove(Claim::AlmostSure(claim)).then_some(finding)
    }
}

struct Search<'a> {
    updates: &'a Updates,
    splits: Vec<Split>,
    /// For each split, the last shape that had a positive drift.
    shapes: Vec<Option<Shape>>,
    work: Work,
}

impl Search<'_> {
    /// A piece for h between `roots`, from the first split that has one.
    fn piece(&mut self, roots: &[Rational; 2]) -> Option<Rated> {
        let ends = [roots[0].to_double(), roots[1].to_double()];
        for (split, known) in self.splits.iter().zip(&mut self.shapes) {
            let fresh = FIRST_SHAPES.map(|(stretch, power)| Shape::new(stretch, power, split.size()));
            for mut shape in known.clone().map_or(fresh.to_vec(), |shape| vec![shape]) {
                if self.work.is_spent() || (ends[0] == 0.0 && !split.is_exact) {
                    break;
                }
                let drift = ascent::climb(split, ends, &mut shape, &mut self.work);
                let Some(drift) = drift else { continue };
                let found = piece::cut(self.updates, split, &shape, roots, drift, &mut self.work);
                *known = Some(shape);
                if found.is_some() {
                    return found;
                }
            }
        }
        None
    }

    /// One piece that holds `step_size`.
    fn around(&mut self, step_size: &Rational, small: &Rational) -> Option<Vec<Rated>> {
        let roots = |step_size: &Rational| {
            let least = round_down(step_size.to_double().sqrt() * (1.0 - 1e-9), 7)?;
            Some([least.clone(), least * ratio(100_001, 100_000)])
        };
        // The checker's rounding hides the drift at a tiny h, but not that of a piece from 0.
        let tiny = small / Rational::from(1_000_000);
        let from_zero = (*step_size < tiny).then(|| self.piece(&[Rational::ZERO, roots(&tiny)?[1].clone()])).flatten();
        let found = from_zero.or_else(|| self.piece(&roots(step_size)?)).or_else(|| {
            // The shapes of smaller step sizes may lead there.
            for share in [ratio(1, 16), ratio(1, 4), ratio(9, 16)] {
                self.piece(&roots(&(step_size * share))?)?;
            }
            self.piece(&roots(step_size)?)
        });
        Some(vec![found?])
    }

    /// Pieces from as near 0 as can be, as far towards the step size `goal` as they reach, and the h at their two ends.
    fn upwards(&mut self, goal: &Rational, goes_on: bool) -> Option<(Vec<Rated>, [Rational; 2])> {
        let root = goal.to_double().sqrt();
        let top =
            round_down(root * 1.000_001, 3).filter(|top| top.sqr() >= *goal).or_else(|| round_down(root * 1.02, 3))?;
        let first = |search: &mut Self, least: Rational| {
            [4u64, 16, 64].into_iter().find_map(|divisor| {
                let roots = [least.clone(), &top / Rational::from(divisor)];
                Some((search.piece(&roots)?, roots))
            })
        };
        let least = round_down(top.to_double() / LEAST_ROOT_DIVISOR as f64 * 1.000_001, 1)?;
        let (piece, [least, mut reached]) = first(self, Rational::ZERO).or_else(|| first(self, least))?;
        let mut pieces = vec![piece];
        let mut width = reached.clone();
        while (goes_on || reached < top) && !self.work.is_spent() && &width * Rational::from(100) > reached {
            let next = if reached < top { (&reached + &width).min(top.clone()) } else { &reached + &width };
            if let Some(piece) = self.piece(&[reached.clone(), next.clone()]) {
                pieces.push(piece);
                reached = next;
                width = (width * Rational::from(2)).min(&top / Rational::from(4));
            } else {
                width /= Rational::from(4);
            }
        }
        Some((pieces, [least, reached]))
    }
}
