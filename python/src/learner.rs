//! The linear learners.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use surestep::LearnOptions;
use surestep::learners::{self, Features, Method, Transition};

use crate::errors::{misused, refused};
use crate::keywords::options;
use crate::pickling::{self, State};

/// LSTD keeps a square matrix.
const MOST_LSTD_FEATURES: usize = 8_192;

#[derive(FromPyObject)]
enum Vector<'py> {
    Dense(PyReadonlyArray1<'py, f64>),
    Sparse(Vec<(usize, f64)>),
}

/// What `Learner::new` takes.
type Arguments = (Py<PyDict>, f64, Vec<f64>, Option<f64>);

#[pyclass(module = "surestep._native")]
pub struct Learner {
    learner: learners::Learner,
    count: usize,
    method: Method,
    keywords: Py<PyDict>,
    discount: f64,
    cap: Option<f64>,
}

impl Learner {
    fn features<'a>(&self, vector: &'a Vector<'_>) -> PyResult<Features<'a>> {
        let (features, is_finite) = match vector {
            Vector::Dense(array) => {
                (Features::Dense(array.as_slice()?), array.as_slice()?.iter().all(|x| x.is_finite()))
            }
            Vector::Sparse(entries) => (Features::Sparse(entries), entries.iter().all(|(_, x)| x.is_finite())),
        };
        if !is_finite || !features.fits(self.count) {
            return Err(misused(
                "features",
                format!("they are not finite, or do not fit {} weights", self.count),
                "give finite ones",
            ));
        }
        Ok(features)
    }
}

#[pymethods]
impl Learner {
    /// `cap` is ABTD's ξ. It is no option of `learn`, which takes a ζ from 0 to 1 and derives ξ from the policies.
    #[new]
    fn new(keywords: Bound<'_, PyDict>, discount: f64, weights: Vec<f64>, cap: Option<f64>) -> PyResult<Self> {
        let plan = options::<LearnOptions>(&keywords)?.plan(false).map_err(refused)?;
        let [mut setting] = plan.settings[..] else {
            return Err(misused(
                "Learner",
                "it takes one method and one value of each parameter",
                "use learn for a sweep",
            ));
        };
        if setting.method.control().is_some() {
            let help = "use td, and give it the features of the action taken and of the next action that you choose";
            return Err(misused(
                "method",
                "a learner sees one next vector, and control needs one for each action",
                help,
            ));
        } else if !(0.0..=1.0).contains(&discount) {
            return Err(misused("discount", format!("{discount} is outside [0, 1]"), "give a number from 0 to 1"));
        } else if let Some(cap) = cap.filter(|cap| cap.is_nan() || *cap < 0.0) {
            return Err(misused("lambda_", format!("the cap ξ of abtd is {cap}"), "give 0 or more"));
        } else if weights.is_empty() || !weights.iter().all(|weight| weight.is_finite()) {
            return Err(misused("weights", "a learner needs at least one weight, and finite ones", "give such"));
        } else if setting.method.is_least_squares() && weights.len() > MOST_LSTD_FEATURES {
            return Err(misused(
                "weights",
                format!("lstd takes at most {MOST_LSTD_FEATURES} features"),
                "choose another method",
            ));
        }
        setting.lambda = cap.unwrap_or(setting.lambda);
        let count = weights.len();
        let learner = learners::Learner::new(setting, discount, weights);
        Ok(Self { learner, count, method: setting.method, keywords: keywords.unbind(), discount, cap })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, Arguments, State<'py>)> {
        let arguments = (self.keywords.clone_ref(py), self.discount, vec![0.0; self.count], self.cap);
        Ok((py.get_type::<Self>(), arguments, pickling::saved(py, &self.learner.snapshot())?))
    }

    fn __setstate__(&mut self, state: State<'_>) -> PyResult<()> {
        self.learner
            .restore(pickling::restored("Learner", &state)?)
            .map_err(|cause| pickling::damaged("Learner", cause))
    }

    fn uses_eta(&self) -> bool {
        self.method.has_second_weights()
    }

    fn uses_beta(&self) -> bool {
        self.method == Method::Etd
    }

    fn update(
        &mut self,
        features: Vector<'_>,
        reward: f64,
        next: Option<Vector<'_>>,
        target: f64,
        behavior: f64,
    ) -> PyResult<()> {
        if !(reward.is_finite() && (0.0..f64::INFINITY).contains(&target) && behavior > 0.0 && behavior.is_finite()) {
            return Err(misused(
                "transition",
                format!("its reward and probabilities are {reward}, {target} and {behavior}"),
                "give a finite reward, a target probability of 0 or more and a behavior probability above 0",
            ));
        }
        let (features, next) = (self.features(&features)?, next.as_ref().map(|next| self.features(next)).transpose()?);
        self.learner.update(&Transition {
            features,
            next,
            reward,
            target_probability: target,
            behavior_probability: behavior,
        });
        Ok(())
    }

    fn restart(&mut self) {
        self.learner.restart();
    }

    fn value(&self, features: Vector<'_>) -> PyResult<f64> {
        Ok(self.learner.value(self.features(&features)?))
    }

    fn weights<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_vec(py, self.learner.weights())
    }
}
