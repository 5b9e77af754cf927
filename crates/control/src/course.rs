//! The course of the expected update and of its fixes, for a picture.

use surestep_linalg::Matrix;
use surestep_model::{Control, Problem};
use surestep_numeric::{Dense, Number, Rational};

use crate::rough::Rough;
use crate::task::Task;
use crate::{Findings, InitialRun, Settings};

/// Bounds the steps of a course times the work of each.
const MOST_WORK: usize = 100_000_000;
const MOST_STEPS: usize = 20_000;
/// A course ends once its values have grown by this factor, or a step changes them by less than its inverse.
const RANGE: f64 = 1e6;
/// Each point lies this many times as many steps out as the last.
const SPACING: f64 = 1.1;
/// Without a proved step size, this share of the one that takes the fastest coordinate to its target.
const STEP_SHARE: f64 = 0.1;

/// A run of the expected update, in doubles.
#[derive(Clone, Debug)]
pub struct Course {
    /// The learner.
    pub settings: Settings,
    /// Its step size, which is 1 for a fitted method.
    pub step_size: f64,
    /// Numbers of steps, each with the greatest absolute action value after it.
    pub points: Vec<[f64; 2]>,
}

/// The course of the learner, and then of each fix. All set out from the initial weights if there are any, else from
/// weights that diverge, else from weights of 1.
pub fn courses(problem: &Problem<Rational>, control: &Control<Rational>, findings: &Findings) -> Vec<Course> {
    let Some(task) = Task::new(problem, control) else { return Vec::new() };
    let given = control.initial_weights.as_ref().map(|weights| weights.iter().map(Number::to_double).collect());
    let weights =
        given.or_else(|| findings.diverging_weights.clone()).unwrap_or_else(|| vec![1.0; control.feature_count]);
    let weights = Matrix::vector(weights);
    let start = task.basis.as_ref().map(|basis| basis.rows.to_doubles().times(&weights)).unwrap_or(weights);

    let step_size = match &findings.initial_run {
        Some(InitialRun::Arrives { step_size, .. }) => Some(step_size),
        _ => findings.options.step_size.as_ref().or(findings.proved_step_size.as_ref()),
    };
    let fixes = findings.fixes.iter().map(|fix| (&fix.settings, fix.proved_step_size.as_ref()));
    let learners = [(&findings.options.settings, step_size)].into_iter().chain(fixes);
    learners.filter_map(|(settings, step_size)| course(&task, settings, step_size, &start)).collect()
}

fn course(task: &Task<'_>, settings: &Settings, step_size: Option<&Rational>, start: &Matrix) -> Option<Course> {
    let rough = Rough::new(&task.system(settings)?)?;
    let step_size =
        if rough.is_fitted { 1.0 } else { step_size.map_or(STEP_SHARE / rough.rates[0], Number::to_double) };
    let mut point = rough.frame.times(start);
    let scale = point.norm().max(rough.constant.norm() / rough.rates[0]);
    let mut points: Vec<[f64; 2]> = Vec::new();
    for steps in 1..=(MOST_WORK / rough.step_work()).min(MOST_STEPS) {
        let next = rough.step(&point, step_size);
        let is_moving = next.plus(-1.0, &point).norm() > scale / RANGE && next.norm() < scale * RANGE;
        point = next;
        if !is_moving || points.last().is_none_or(|[last, _]| steps as f64 >= SPACING * last) {
            points.push([steps as f64, rough.features.times(&point).max_abs()]);
        }
        if !is_moving {
            break;
        }
    }
    Some(Course { settings: settings.clone(), step_size, points })
}
