//! One sampled update as a matrix: it multiplies the difference of two runs by I − αAₜ.
//!
//! The updates are those of `docs/learn.md`. With second weights, a vector stands for (w, h).

use surestep_numeric::Number;

use crate::{Method, Settings};

/// The part uvᵀ of Aₜ.
#[derive(Clone, Debug)]
pub struct Term {
    /// u, along which the weights move.
    pub direction: Vec<f64>,
    /// v, whose product with the weights says how far.
    pub reading: Vec<f64>,
}

/// What a step inherits from the earlier ones of its episode, already decayed.
#[derive(Clone, Debug)]
pub struct Traces {
    /// z.
    eligibility: Vec<f64>,
    /// HTD's y, which has no importance ratios.
    on_policy: Vec<f64>,
    /// ETD's F, less the 1 of the step itself.
    follow_on: f64,
}

impl Traces {
    /// The traces at the start of an episode.
    pub fn empty(feature_count: usize) -> Self {
        Self { eligibility: vec![0.0; feature_count], on_policy: vec![0.0; feature_count], follow_on: 0.0 }
    }

    fn entries(&self) -> impl Iterator<Item = f64> {
        self.eligibility.iter().chain(&self.on_policy).copied().chain([self.follow_on])
    }

    /// A key that equal traces share. Adding 0 turns −0 into 0.
    pub fn key(&self) -> Vec<u64> {
        self.entries().map(|entry| (entry + 0.0).to_bits()).collect()
    }

    pub fn is_finite(&self) -> bool {
        self.entries().all(f64::is_finite)
    }
}

/// One step of the behaviour.
pub struct Transition<'a> {
    pub features: &'a [f64],
    /// Zeros at an ending.
    pub next_features: &'a [f64],
    pub target_probability: f64,
    pub behavior_probability: f64,
    pub has_reward: bool,
}

/// A method's update, in doubles.
pub struct Rule {
    method: Method,
    discount: f64,
    lambda: f64,
    eta: f64,
}

fn scaled(factor: f64, vector: &[f64]) -> Vec<f64> {
    vector.iter().map(|entry| factor * entry).collect()
}

/// `one` + `factor` · `other`.
fn plus(one: &[f64], factor: f64, other: &[f64]) -> Vec<f64> {
    one.iter().zip(other).map(|(one, other)| one + factor * other).collect()
}

impl Rule {
    pub fn new(settings: &Settings) -> Self {
        Self {
            method: settings.method,
            discount: settings.discount.to_double(),
            lambda: settings.lambda.to_double(),
            eta: settings.eta.to_double(),
        }
    }

    /// The diagonal that every Aₜ has beside its terms, which is TDRC's pull of h towards 0.
    pub fn ridge(&self, feature_count: usize) -> Vec<f64> {
        let mut ridge = vec![0.0; feature_count];
        if self.method.has_second_weights() {
            ridge.resize(2 * feature_count, if self.method.regularizes_second_weights() { self.eta } else { 0.0 });
        }
        ridge
    }

    /// The terms of Aₜ that can move the weights, and the traces that the next step inherits.
    pub fn step(&self, inherited: &Traces, transition: &Transition<'_>) -> (Vec<Term>, Traces) {
        let x = transition.features;
        let rho = transition.target_probability / transition.behavior_probability;
        let follow_on = 1.0 + inherited.follow_on;
        let emphasis = if self.method.is_emphatic() { self.lambda + (1.0 - self.lambda) * follow_on } else { 1.0 };
        let before_ratio = plus(&inherited.eligibility, emphasis, x);
        let on_policy = plus(&inherited.on_policy, 1.0, x);

        let difference = plus(x, -self.discount, transition.next_features);
        let trace = scaled(rho, &before_ratio);
        let terms = match self.method {
            Method::Td | Method::Etd | Method::Vtrace | Method::TreeBackup => {
                vec![Term { direction: trace, reading: difference }]
            }
            Method::Gtd2 | Method::Tdc | Method::Tdrc | Method::Htd => {
                self.terms_with_second_weights(transition, &difference, &trace, &on_policy)
            }
        };
        // The first term carries the TD error, so a reward moves the weights along it even if it reads nothing.
        let is_zero = |vector: &[f64]| vector.iter().all(|&entry| entry == 0.0);
        let moves = |(index, term): &(usize, Term)| {
            !is_zero(&term.direction) && (!is_zero(&term.reading) || (*index == 0 && transition.has_reward))
        };

        let decay = self.discount * self.lambda;
        let kept_share = match self.method {
            Method::Vtrace => rho.min(1.0),
            Method::TreeBackup => transition.target_probability,
            Method::Td | Method::Etd | Method::Gtd2 | Method::Tdc | Method::Tdrc | Method::Htd => rho,
        };
        let passed_on = Traces {
            eligibility: scaled(decay * kept_share, &before_ratio),
            on_policy: scaled(if self.method.has_behavior_trace() { decay } else { 0.0 }, &on_policy),
            follow_on: if self.method.is_emphatic() { self.discount * rho * follow_on } else { 0.0 },
        };
        (terms.into_iter().enumerate().filter(moves).map(|(_, term)| term).collect(), passed_on)
    }

    /// The terms that read δ, z·h and y·h. Outside HTD, y is x.
    fn terms_with_second_weights(
        &self,
        transition: &Transition<'_>,
        difference: &[f64],
        trace: &[f64],
        on_policy: &[f64],
    ) -> Vec<Term> {
        let x = transition.features;
        let zero = vec![0.0; x.len()];
        let pair = |of_w: &[f64], of_h: &[f64]| [of_w, of_h].concat();
        let h_by_error = scaled(self.eta, trace);
        let h_by_features = scaled(self.eta, x);
        let correction = scaled(self.discount * (1.0 - self.lambda), transition.next_features);
        // The directions along which δ, z·h and y·h move (w, h).
        let (by_error, by_trace, by_features) = match self.method {
            Method::Td | Method::Etd | Method::Vtrace | Method::TreeBackup => unreachable!("it has no second weights"),
            // w += α[δz − γ(1 − λ)(z·h)x′], and h += ηα[δz − (x·h)x]. TDRC's pull on h is in `ridge`.
            Method::Tdc | Method::Tdrc => {
                (pair(trace, &h_by_error), pair(&correction, &zero), pair(&zero, &h_by_features))
            }
            // w += α[(x·h)x − γ(1 − λ)(z·h)x′], and h as TDC.
            Method::Gtd2 => {
                (pair(&zero, &h_by_error), pair(&correction, &zero), pair(&scaled(-1.0, x), &h_by_features))
            }
            // w += α[δz + ((z − y)·h)(x − γx′)], and h += ηα[δz − (y·h)(x − γx′)].
            Method::Htd => (
                pair(trace, &h_by_error),
                pair(&scaled(-1.0, difference), &zero),
                pair(difference, &scaled(self.eta, difference)),
            ),
        };
        let by_error = Term { direction: by_error, reading: pair(difference, &zero) };
        if self.lambda == 0.0 {
            // Here z = ρx, so one term reads both.
            let rho = transition.target_probability / transition.behavior_probability;
            return vec![by_error, Term { direction: plus(&by_features, rho, &by_trace), reading: pair(&zero, x) }];
        }
        vec![
            by_error,
            Term { direction: by_trace, reading: pair(&zero, trace) },
            Term { direction: by_features, reading: pair(&zero, on_policy) },
        ]
    }
}
