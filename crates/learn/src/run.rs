//! One run of a group of settings.

use fearless_simd::{Level, Simd, dispatch};
use surestep_model::Watch;

use crate::kernel::{Block, Reading};
use crate::world::{Run, Step, World, padded_width};
use crate::{Features, Learner, Method, Plan, Setting, Transition};

const STEPS_AT_ONCE: u64 = 512;
/// A run has diverged once its error is this many times that of the initial weights and of zero.
const DIVERGED: f64 = 1e3;
/// About how often LSTD solves while its data doubles.
const SOLVES_PER_DOUBLING: u64 = 64;

/// One setting in one run.
pub struct Trace {
    pub initial_error: f64,
    pub mean_error: f64,
    pub final_error: f64,
    pub diverged: bool,
    /// The growth of the logarithm of the error in one step.
    pub growth: Option<f64>,
    /// The error at each point of the curve, and whether it had diverged by then.
    pub curve: Vec<(f64, bool)>,
}

/// Learners that advance together.
trait Learners {
    fn advance(&mut self, run: &Run<'_>, steps: &[Step], done: u64);
    fn read(&self, readings: &mut Vec<Reading>);
}

impl<S: Simd, const VECTORS: usize, const WIDTH: usize> Learners for Block<S, VECTORS, WIDTH> {
    fn advance(&mut self, run: &Run<'_>, steps: &[Step], done: u64) {
        Block::advance(self, run, steps, done);
    }

    fn read(&self, readings: &mut Vec<Reading>) {
        readings.extend(self.readings());
    }
}

struct Plain {
    learner: Learner,
    method: Method,
    reading: Reading,
    scheduled_error: f64,
}

impl Learners for Plain {
    fn advance(&mut self, run: &Run<'_>, steps: &[Step], done: u64) {
        for (step, count) in steps.iter().zip(done + 1..) {
            let row = |state: u32| Features::Dense(run.features.row(state as usize));
            let next = (step.next as usize + 1 < run.features.rows()).then(|| row(step.next));
            if step.goes_on == 0.0 {
                self.learner.restart();
            }
            self.learner.update(&Transition {
                features: row(step.state),
                next,
                reward: step.reward,
                target_probability: step.target,
                behavior_probability: step.behavior,
            });
            // A solve costs far more than a step, so LSTD solves again only after about 2% more data. Its mean keeps to
            // that schedule, and so does not depend on where readings are taken.
            let is_due =
                !self.method.is_least_squares() || count % (count / SOLVES_PER_DOUBLING).next_power_of_two() == 0;
            let it = &mut self.reading;
            if is_due || count == done + steps.len() as u64 {
                it.error = run.error.of(&self.learner.weights());
            }
            if is_due {
                self.scheduled_error = it.error;
            }
            it.sum += self.scheduled_error;
            it.peak = it.peak.max(it.error);
            if it.error.is_finite() {
                it.last_finite = it.error;
                it.last_finite_step = count as f64;
            }
        }
    }

    fn read(&self, readings: &mut Vec<Reading>) {
        readings.push(self.reading);
    }
}

fn blocks<S: Simd>(simd: S, settings: &[Setting], discount: f64, weights: &[f64]) -> Vec<Box<dyn Learners>> {
    macro_rules! of_shape {
        ($vectors:literal, $width:literal) => {{
            let block = |settings| {
                Box::new(Block::<S, $vectors, $width>::new(simd, settings, discount, weights)) as Box<dyn Learners>
            };
            settings.chunks(Block::<S, $vectors, $width>::LANES).map(block).collect()
        }};
    }
    match padded_width(weights.len()) {
        Some(6) => of_shape!(1, 6),
        Some(_) => of_shape!(1, 8),
        None => of_shape!(2, 0),
    }
}

/// Runs `settings`, which share a method, unless `watch` stops it.
pub fn run(world: &World<'_>, plan: &Plan, settings: &[Setting], index: u64, watch: &Watch) -> Option<Vec<Trace>> {
    let mut run = Run::new(world, plan.seed, index);
    let discount = world.problem.gamma();
    let method = settings[0].method;
    let weights = world.prediction.initial_weights.clone().unwrap_or(vec![0.0; world.prediction.feature_count]);
    let plain = |setting: &Setting| {
        Box::new(Plain {
            learner: Learner::new(*setting, discount, weights.clone()),
            method,
            reading: Reading::default(),
            scheduled_error: 0.0,
        }) as Box<dyn Learners>
    };
    let mut learners = if plan.vectorized && !method.is_least_squares() {
        dispatch!(Level::new(), simd => blocks(simd, settings, discount, &weights))
    } else {
        settings.iter().map(plain).collect()
    };

    let initial = run.error.of(&weights);
    let threshold = DIVERGED
        * Some(initial.max(run.error.of(&vec![0.0; weights.len()]))).filter(|&scale| scale > 0.0).unwrap_or(1.0);
    // LSTD's first few solutions can be anything, and it forgets them.
    let has_diverged =
        |it: &Reading| !it.error.is_finite() || if method.is_least_squares() { it.error } else { it.peak } > threshold;
    let finite = |error: f64| if error.is_nan() { f64::INFINITY } else { error };
    let mut curves = vec![Vec::from_iter(plan.curve_steps().next().map(|_| (initial, false))); settings.len()];
    // Growth is measured after a first tenth, which holds the transient.
    let settling = plan.steps / 10;
    let mut settled = Vec::new();
    let mut points = plan.curve_steps().skip(1).peekable();
    let mut done = 0;
    let mut steps = Vec::new();
    let mut readings = Vec::new();
    while done < plan.steps {
        if watch.is_stopped() {
            return None;
        }
        let stop = [plan.steps, done + STEPS_AT_ONCE, settling]
            .into_iter()
            .chain(points.peek().copied())
            .filter(|&stop| stop > done)
            .min()?;
        steps.clear();
        steps.extend((done..stop).map(|_| run.step()));
        learners.iter_mut().for_each(|learners| learners.advance(&run, &steps, done));
        watch.advance((stop - std::mem::replace(&mut done, stop)) * settings.len() as u64);
        let is_point = points.next_if_eq(&done).is_some();
        if is_point || done == settling || done == plan.steps {
            readings.clear();
            learners.iter().for_each(|learners| learners.read(&mut readings));
        }
        if is_point {
            curves.iter_mut().zip(&readings).for_each(|(curve, it)| curve.push((finite(it.error), has_diverged(it))));
        }
        if done == settling {
            settled.clone_from(&readings);
        }
    }
    let trace = |(at, (it, curve)): (usize, (&Reading, Vec<_>))| {
        let last = it.last_finite;
        let last_step = it.last_finite_step;
        let (first, first_step) = settled
            .get(at)
            .map(|it| (it.last_finite, it.last_finite_step))
            .filter(|(_, step)| 2.0 * step < last_step)
            .unwrap_or((initial, 0.0));
        let growth = Some((last.ln() - first.ln()) / (last_step - first_step)).filter(|growth| growth.is_finite());
        Trace {
            initial_error: initial,
            mean_error: finite(it.sum / plan.steps as f64),
            final_error: finite(it.error),
            diverged: has_diverged(it),
            growth,
            curve,
        }
    };
    Some(readings.iter().zip(curves).enumerate().map(trace).collect())
}
