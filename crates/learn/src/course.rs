//! Follows the errors of some learners through one run: their curves, their growth, and whether they diverge.

use surestep_model::Watch;

use crate::kernel::Reading;
use crate::{Plan, Setting};

const STEPS_AT_ONCE: u64 = 512;
/// A run has diverged once its error is this many times that of the initial weights and of zero.
const DIVERGED: f64 = 1e3;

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
    /// In control, the true return of the last greedy policy, where it has one.
    pub greedy_return: Option<f64>,
}

/// The learners of some settings in one run.
pub trait Course {
    /// The errors of the initial weights, and of weights of zero.
    fn errors_at_first(&self) -> (f64, f64);
    /// Takes the steps from `done` to `stop`.
    fn advance(&mut self, done: u64, stop: u64);
    /// Adds a reading for each setting.
    fn read(&self, readings: &mut Vec<Reading>);
}

/// Runs the `course` of `settings`, which share a method, unless `watch` stops it.
pub fn follow(course: &mut impl Course, plan: &Plan, settings: &[Setting], watch: &Watch) -> Option<Vec<Trace>> {
    let method = settings[0].method;
    let (initial, of_zero) = course.errors_at_first();
    let threshold = DIVERGED * Some(initial.max(of_zero)).filter(|&scale| scale > 0.0).unwrap_or(1.0);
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
        course.advance(done, stop);
        watch.advance((stop - std::mem::replace(&mut done, stop)) * settings.len() as u64);
        let is_point = points.next_if_eq(&done).is_some();
        if is_point || done == settling || done == plan.steps {
            readings.clear();
            course.read(&mut readings);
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
            greedy_return: None,
        }
    };
    Some(readings.iter().zip(curves).enumerate().map(trace).collect())
}
