//! The monitor of a critic in training.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyType;
use surestep::Monitoring;
use surestep::monitor::{Batch, Settings};

use crate::commands::Answer;
use crate::errors::refused;
use crate::pickling::{self, State};

type Column<'py> = PyReadonlyArray1<'py, f64>;
type Ends = (Option<f64>, Option<f64>);
/// What `Monitor::new` takes.
type Arguments = (f64, Option<u64>, Ends, Ends);

#[pyclass(module = "surestep._native")]
pub struct Monitor(surestep::Monitor);

#[pymethods]
impl Monitor {
    #[new]
    fn new(discount: f64, horizon: Option<u64>, rewards: Ends, values: Ends) -> PyResult<Self> {
        let (min_reward, max_reward) = rewards;
        let (min_value, max_value) = values;
        let settings = Settings { discount, horizon, min_reward, max_reward, min_value, max_value };
        surestep::Monitor::new(settings).map(Self).map_err(refused)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, Arguments, State<'py>)> {
        let Settings { discount, horizon, min_reward, max_reward, min_value, max_value } = *self.0.settings();
        let arguments = (discount, horizon, (min_reward, max_reward), (min_value, max_value));
        Ok((py.get_type::<Self>(), arguments, pickling::saved(py, &self.0)?))
    }

    fn __setstate__(&mut self, state: State<'_>) -> PyResult<()> {
        self.0 = pickling::restored("Monitor", &state)?;
        Ok(())
    }

    fn check(
        &mut self,
        values: Column<'_>,
        next_values: Column<'_>,
        rewards: Column<'_>,
        terminated: Option<PyReadonlyArray1<'_, bool>>,
        discounts: Option<Column<'_>>,
        updates: Option<u64>,
    ) -> PyResult<&'static str> {
        let batch = Batch {
            values: values.as_slice()?,
            next_values: next_values.as_slice()?,
            rewards: rewards.as_slice()?,
            terminated: terminated.as_ref().map(|column| column.as_slice()).transpose()?,
            discounts: discounts.as_ref().map(|column| column.as_slice()).transpose()?,
            updates,
        };
        Ok(self.0.check(&batch).map_err(refused)?.label())
    }

    fn add_rewards(&mut self, rewards: Column<'_>) -> PyResult<()> {
        self.0.add_rewards(rewards.as_slice()?);
        Ok(())
    }

    fn verdict(&self) -> &'static str {
        self.0.verdict().label()
    }

    fn latest(&self) -> Vec<(&'static str, f64)> {
        self.0.history().last().map_or_else(Vec::new, |check| {
            vec![
                ("size", check.size),
                ("bound", self.0.bound().value),
                ("mean_value", check.mean_value),
                ("mean_td_error", check.mean_td_error),
            ]
        })
    }

    fn answer(&self) -> Answer {
        Answer(Box::new(Monitoring::of(&self.0)))
    }
}
