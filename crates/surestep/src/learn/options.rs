//! The options of `learn`, and the grid that they span.

use clap::Args;
use surestep_learn::{Method, Plan, Sampling, Setting};
use surestep_model::{Fault, Place};
use surestep_numeric::Number;

use crate::options::{OneOf, defaults, number, require};

const MOST_SETTINGS: usize = 1_000_000;
const MOST_CURVE_POINTS: u64 = 50_000_000;

/// Numbers from the command line.
#[derive(Clone, Debug, PartialEq)]
pub struct List(pub Vec<f64>);

/// The options of [`learn`](crate::learn()). A LIST is comma-separated, and may hold ranges such as 2^-18..2^0.
#[derive(Args, Clone, Debug)]
pub struct LearnOptions {
    /// The learners
    #[arg(long, value_name = "LIST", default_value = "td", value_delimiter = ',', value_parser = OneOf(&Method::ALL, Method::name))]
    pub method: Vec<Method>,
    /// The step sizes, such as 0.1,0.01 or 2^-18..2^0
    #[arg(long, value_name = "LIST", default_value = "2^-12..2^0", value_parser = list, allow_hyphen_values = true)]
    pub step_size: List,
    /// The trace decays λ; for abtd, ζ
    #[arg(long, value_name = "LIST", default_value = "0", value_parser = list, allow_hyphen_values = true)]
    pub lambda: List,
    /// The second step sizes over the first, for methods that have two
    #[arg(long, value_name = "LIST", default_value = "1", value_parser = list, allow_hyphen_values = true)]
    pub eta: List,
    /// The decays of etd's follow-on trace [default: the discount]
    #[arg(long, value_name = "LIST", value_parser = list, allow_hyphen_values = true)]
    pub beta: Option<List>,
    /// The number of runs of each setting
    #[arg(long, value_name = "N", default_value = "30")]
    pub runs: u64,
    /// The number of steps in each run
    #[arg(long, value_name = "N", default_value = "10000")]
    pub steps: u64,
    /// How transitions are drawn [default: the one that visits states as the weighting does]
    #[arg(long, value_parser = OneOf(&Sampling::ALL, Sampling::name))]
    pub sampling: Option<Sampling>,
    /// The steps between the points of a curve [default: a two-hundredth of the steps]
    #[arg(long, value_name = "N")]
    pub every: Option<u64>,
    /// The seed of the runs
    #[arg(long, value_name = "N", default_value = "0")]
    pub seed: u64,
}

impl Default for LearnOptions {
    fn default() -> Self {
        defaults()
    }
}

/// The base and exponent of a power such as `2^-3`.
fn power(text: &str) -> Option<(f64, i32)> {
    let (base, exponent) = text.split_once('^')?;
    Some((
        number(base).ok()?.to_double(),
        exponent.trim().parse().ok().filter(|exponent: &i32| exponent.abs() <= 1_000)?,
    ))
}

fn list(text: &str) -> Result<List, String> {
    let mut values = Vec::new();
    for item in text.split(',') {
        let raise = |(base, exponent): (f64, i32)| {
            if base == 10.0 { format!("1e{exponent}").parse().unwrap_or(f64::NAN) } else { base.powi(exponent) }
        };
        match item.split_once("..").map(|(from, to)| power(from).zip(power(to)).filter(|(from, to)| from.0 == to.0)) {
            Some(Some(((base, from), (_, to)))) => {
                values.extend((from.min(to)..=from.max(to)).map(|exponent| raise((base, exponent))))
            }
            Some(None) => return Err("a range joins two powers of one base, as in 2^-18..2^0".to_owned()),
            None => values.push(
                power(item).map_or_else(|| number(item).map(|value| value.to_double()), |power| Ok(raise(power)))?,
            ),
        }
    }
    Ok(List(values))
}

fn distinct<T: PartialEq + Copy>(values: &[T]) -> Vec<T> {
    values.iter().enumerate().filter(|(at, value)| !values[..*at].contains(value)).map(|(_, value)| *value).collect()
}

impl LearnOptions {
    /// Every combination, less the parameters that a method does not have.
    pub fn plan(&self, with_curves: bool) -> Result<Plan, Fault> {
        let [step_sizes, lambdas, etas] = [&self.step_size, &self.lambda, &self.eta].map(|list| distinct(&list.0));
        let betas: Vec<Option<f64>> =
            self.beta.as_ref().map_or(vec![None], |list| distinct(&list.0).into_iter().map(Some).collect());
        let (is_positive, is_share) =
            (|value: &f64| *value > 0.0 && value.is_finite(), |value: &f64| (0.0..=1.0).contains(value));
        require(step_sizes.iter().all(is_positive), "--step-size", "give numbers above 0")?;
        require(etas.iter().all(is_positive), "--eta", "give numbers above 0")?;
        require(lambdas.iter().all(is_share), "--lambda", "give numbers from 0 to 1")?;
        require(betas.iter().flatten().all(is_share), "--beta", "give numbers from 0 to 1")?;
        [(self.runs, "--runs"), (self.steps, "--steps"), (self.every.unwrap_or(1), "--every")]
            .into_iter()
            .try_for_each(|(count, option)| require(count > 0, option, "give at least 1"))?;
        let mut settings = Vec::new();
        for method in distinct(&self.method) {
            let etas = if method.has_second_weights() { &etas[..] } else { &[1.0] };
            let (betas, step_sizes) = (
                if method == Method::Etd { &betas[..] } else { &[None] },
                if method == Method::Lstd { &[0.0] } else { &step_sizes[..] },
            );
            if settings.len() + lambdas.len() * etas.len() * betas.len() * step_sizes.len() > MOST_SETTINGS {
                return Err(Place::of("options").fault(
                    format!("the grid has more than {MOST_SETTINGS} settings"),
                    "split it into several sweeps",
                ));
            }
            for (&lambda, (&eta, &beta)) in lambdas.iter().flat_map(|lambda| {
                etas.iter().flat_map(|eta| betas.iter().map(move |beta| (eta, beta))).map(move |rest| (lambda, rest))
            }) {
                settings.extend(step_sizes.iter().map(|&step_size| Setting { method, step_size, lambda, eta, beta }));
            }
        }
        let curve_every = with_curves.then(|| self.every.unwrap_or(Plan::usual_spacing(self.steps)));
        let points = curve_every.map_or(0, |every| (self.steps / every).saturating_mul(settings.len() as u64));
        require(points <= MOST_CURVE_POINTS, "--every", "keep the curves to 50 million points in all")?;
        Ok(Plan {
            settings,
            runs: self.runs,
            steps: self.steps,
            seed: self.seed,
            sampling: self.sampling,
            curve_every,
            vectorized: true,
        })
    }
}
