//! One run of a group of settings, on a prediction.

use fearless_simd::{Level, Simd, dispatch};
use surestep_model::Watch;

use crate::course::{Course, Trace, follow};
use crate::error::padded_width;
use crate::kernel::{Block, Reading};
use crate::world::{Run, Step, World};
use crate::{Features, Learner, Method, Plan, Setting, Transition};

/// About how often LSTD solves while its data doubles.
const SOLVES_PER_DOUBLING: u64 = 64;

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
            let is_read = is_due || count == done + steps.len() as u64;
            let error = if is_read { run.error.of(&self.learner.weights()) } else { self.reading.error };
            self.reading.note(error, count);
            if is_due {
                self.scheduled_error = error;
            }
            self.reading.sum += self.scheduled_error;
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
    let run = Run::new(world, plan.seed, index);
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
    let learners = if plan.vectorized && !method.is_least_squares() {
        dispatch!(Level::new(), simd => blocks(simd, settings, discount, &weights))
    } else {
        settings.iter().map(plain).collect()
    };
    follow(&mut Group { run, discount, weights, learners, steps: Vec::new() }, plan, settings, watch)
}

/// Learners that all see the transitions of one run.
struct Group<'a> {
    run: Run<'a>,
    discount: f64,
    /// The initial weights.
    weights: Vec<f64>,
    learners: Vec<Box<dyn Learners>>,
    steps: Vec<Step>,
}

impl Course for Group<'_> {
    fn errors_at_first(&self) -> (f64, f64) {
        (self.run.error.of(&self.weights), self.run.error.of(&vec![0.0; self.weights.len()]))
    }

    fn advance(&mut self, done: u64, stop: u64) {
        self.run.take_steps(stop - done, self.discount, &mut self.steps);
        self.learners.iter_mut().for_each(|learners| learners.advance(&self.run, &self.steps, done));
    }

    fn read(&self, readings: &mut Vec<Reading>) {
        self.learners.iter().for_each(|learners| learners.read(readings));
    }
}
