//! A task whose episodes are played by Python's workers.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rand::RngExt;
use surestep::cpo::{Actions, Actor, Environment, Episodes, Interface, Observations, Order, Spaces, Task};
use surestep::model::Random;
use surestep::{SavedPolicy, Subject};

use crate::errors::refused;
use crate::keywords::options;

#[derive(FromPyObject)]
pub struct Shapes {
    layout: String,
    observation_width: usize,
    choices: Vec<usize>,
    first_choices: Vec<i64>,
    low: Vec<f32>,
    high: Vec<f32>,
    has_parts: bool,
}

impl Shapes {
    pub fn into_parts(self) -> (Spaces, Interface) {
        let Self { layout, observation_width, choices, first_choices, low, high, has_parts } = self;
        let actions = Actions::of(low.len(), &choices);
        let first_action = if has_parts { 0 } else { first_choices.first().copied().unwrap_or(0) };
        (
            Spaces { observations: Observations::Vector(observation_width), actions, costs: Vec::new() },
            Interface { layout, low, high, first_action, first_choices: has_parts.then_some(first_choices) },
        )
    }
}

#[derive(FromPyObject)]
pub struct Simulated<'py> {
    name: String,
    /// The limits, as the keywords of `gate`.
    question: Bound<'py, PyDict>,
    shapes: Shapes,
    play: Py<PyAny>,
    ignored: Py<PyAny>,
}

/// One episode. It has an observation more than it has steps, and each step has its reward and then its costs.
#[derive(FromPyObject)]
struct Played<'py> {
    observations: PyReadonlyArray1<'py, f32>,
    actions: PyReadonlyArray1<'py, f32>,
    signals: PyReadonlyArray1<'py, f64>,
    terminated: bool,
}

struct Workers {
    spaces: Spaces,
    interface: Interface,
    play: Py<PyAny>,
    /// Returns the costs without a limit that the episodes have had so far.
    ignored: Py<PyAny>,
}

impl Simulated<'_> {
    pub fn into_subject(self) -> PyResult<Subject<'static>> {
        let (spaces, interface) = self.shapes.into_parts();
        let workers = Workers { spaces, interface, play: self.play, ignored: self.ignored };
        Subject::gated(&self.name, Box::new(workers), &options(&self.question)?).map_err(refused)
    }
}

impl Task for Workers {
    fn spaces(&self) -> Spaces {
        self.spaces.clone()
    }

    fn environment(&self) -> Result<Box<dyn Environment + '_>, String> {
        Err("the environments live in the workers".to_owned())
    }

    fn episodes(&self, order: &Order<'_>, random: &mut Random) -> Result<Episodes, String> {
        let Actor::Neural(policy) = order.actor else { return Err("the workers run only networks".to_owned()) };
        let saved = SavedPolicy { policy: policy.clone(), interface: Some(self.interface.clone()), is_released: false }
            .to_bytes();
        let (width, signal_width) = (self.spaces.widths().0, 1 + order.costs.len());
        let gather = |py: Python<'_>| -> PyResult<Episodes> {
            let mut all = Episodes { signals: vec![Vec::new(); signal_width], ..Episodes::default() };
            let request = (random.random::<u64>(), order.count, order.longest, &saved[..]);
            for played in self.play.bind(py).call1(request)?.try_iter()? {
                let played: Played<'_> = played?.extract()?;
                let (observations, signals) = (played.observations.as_slice()?, played.signals.as_slice()?);
                let (first, steps) = (all.steps(), signals.len() / signal_width);
                all.observations.extend(&observations[..steps * width]);
                all.last_observations.extend(&observations[steps * width..]);
                all.actions.extend(played.actions.as_slice()?);
                for (at, signal) in all.signals.iter_mut().enumerate() {
                    signal.extend(signals.iter().skip(at).step_by(signal_width));
                }
                all.spans.push((first..first + steps, played.terminated));
            }
            Ok(all)
        };
        Python::attach(gather).map_err(|error| error.to_string())
    }

    fn ignored(&self) -> Vec<String> {
        Python::attach(|py| self.ignored.bind(py).call0()?.extract()).unwrap_or_default()
    }

    fn interface(&self) -> Option<&Interface> {
        Some(&self.interface)
    }
}
