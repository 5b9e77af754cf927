//! One sampled update, from the table of methods in `docs/learn.md`.
//!
//! With second weights, a vector stands for (w, h). An update subtracts α Σ u (v·weights) over its terms, and adds a
//! multiple of the reward along the u of one of them. So Aₜ = Σ uvᵀ.

use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use super::format::Runs;
use crate::format::Method;
use crate::model::is_in_unit_interval;
use crate::{Checked, require};

pub type Vector = Vec<BigRational>;

/// The part uvᵀ of Aₜ.
pub struct Term {
    pub direction: Vector,
    pub reading: Vector,
}

/// What a step inherits from the earlier ones of its episode, already decayed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Traces {
    eligibility: Vector,
    /// HTD's y.
    on_policy: Vector,
    /// ETD's F, less the 1 of the step itself.
    follow_on: BigRational,
}

impl Traces {
    pub fn empty(feature_count: usize) -> Self {
        Self { eligibility: zeros(feature_count), on_policy: zeros(feature_count), follow_on: BigRational::zero() }
    }

    /// The length of the longest number.
    pub fn bits(&self) -> u64 {
        let entries = self.eligibility.iter().chain(&self.on_policy).chain([&self.follow_on]);
        entries.map(|entry| entry.numer().bits() + entry.denom().bits()).max().unwrap_or(0)
    }
}

/// One step of the behaviour.
pub struct Sample<'a> {
    pub features: &'a [BigRational],
    /// Zeros at an ending.
    pub next_features: &'a [BigRational],
    pub target_probability: BigRational,
    /// It is positive.
    pub behavior_probability: BigRational,
    pub has_reward: bool,
}

pub struct Rule {
    method: Method,
    discount: BigRational,
    lambda: BigRational,
    /// Present exactly if the method has second weights.
    eta: Option<BigRational>,
}

pub fn zeros(length: usize) -> Vector {
    vec![BigRational::zero(); length]
}

pub fn unit(length: usize, at: usize) -> Vector {
    let mut unit = zeros(length);
    unit[at] = BigRational::one();
    unit
}

pub fn scaled(factor: &BigRational, vector: &[BigRational]) -> Vector {
    plus(&zeros(vector.len()), factor, vector)
}

/// `one` + `factor` · `other`.
pub fn plus(one: &[BigRational], factor: &BigRational, other: &[BigRational]) -> Vector {
    let entry = |(one, other): (&BigRational, &BigRational)| {
        if factor.is_zero() || other.is_zero() { one.clone() } else { one + factor * other }
    };
    one.iter().zip(other).map(entry).collect()
}

fn is_zero(vector: &[BigRational]) -> bool {
    vector.iter().all(Zero::is_zero)
}

impl Rule {
    pub fn new(runs: &Runs, discount: &BigRational) -> Checked<Self> {
        let lambda = &runs.lambda.0;
        require(is_in_unit_interval(discount) && is_in_unit_interval(lambda), "the discount or λ is outside [0, 1]")?;
        let eta = runs.eta.as_ref().map(|eta| eta.0.clone());
        let is_right = match runs.method {
            Method::Td | Method::Etd | Method::Vtrace | Method::TreeBackup => eta.is_none(),
            Method::Gtd2 | Method::Tdc | Method::Tdrc | Method::Htd => eta.as_ref().is_some_and(Signed::is_positive),
        };
        require(is_right, "η is missing, is not positive, or has no use")?;
        Ok(Self { method: runs.method, discount: discount.clone(), lambda: lambda.clone(), eta })
    }

    pub fn is_one_step(&self) -> bool {
        self.lambda.is_zero() && !self.method.is_emphatic()
    }

    pub fn weight_count(&self, feature_count: usize) -> usize {
        if self.eta.is_some() { 2 * feature_count } else { feature_count }
    }

    /// The terms that can move the weights, and the traces that the next step of the episode inherits.
    pub fn step(&self, inherited: &Traces, sample: &Sample) -> (Vec<Term>, Traces) {
        let one = BigRational::one();
        let x = sample.features;
        let rho = &sample.target_probability / &sample.behavior_probability;
        // Outside ETD nothing follows on, so F and the emphasis are 1.
        let follow_on = &one + &inherited.follow_on;
        let emphasis = &self.lambda + (&one - &self.lambda) * &follow_on;
        let before_ratio = plus(&inherited.eligibility, &emphasis, x);
        let z = scaled(&rho, &before_ratio);
        let y = plus(&inherited.on_policy, &one, x);
        // δ = r − d·w.
        let d = plus(x, &-&self.discount, sample.next_features);

        let (by_error, others) = match &self.eta {
            // w += αδz.
            None => (Term { direction: z, reading: d }, Vec::new()),
            Some(eta) => self.with_second_weights(eta, &rho, sample, [&z, &y, &d]),
        };
        let mut terms = Vec::new();
        // A reward moves the weights along the term of δ, even if that reads nothing.
        if sample.has_reward || !is_zero(&by_error.reading) {
            terms.push(by_error);
        }
        terms.extend(others.into_iter().filter(|term| !is_zero(&term.reading)));
        terms.retain(|term| !is_zero(&term.direction));

        let decay = &self.discount * &self.lambda;
        let kept_share = match self.method {
            Method::Vtrace => rho.clone().min(one),
            Method::TreeBackup => sample.target_probability.clone(),
            Method::Td | Method::Etd | Method::Gtd2 | Method::Tdc | Method::Tdrc | Method::Htd => rho.clone(),
        };
        let passed_on = Traces {
            eligibility: scaled(&(&decay * kept_share), &before_ratio),
            on_policy: if self.method.has_behavior_traces() { scaled(&decay, &y) } else { zeros(x.len()) },
            follow_on: if self.method.is_emphatic() { &self.discount * rho * follow_on } else { BigRational::zero() },
        };
        (terms, passed_on)
    }

    /// The term that reads δ, and those that read h. Outside HTD, y is x.
    fn with_second_weights(
        &self,
        eta: &BigRational,
        rho: &BigRational,
        sample: &Sample,
        [z, y, d]: [&[BigRational]; 3],
    ) -> (Term, Vec<Term>) {
        let count = z.len();
        let zero = zeros(count);
        let pair = |of_w: &[BigRational], of_h: &[BigRational]| [of_w, of_h].concat();
        let minus = |vector| scaled(&-BigRational::one(), vector);
        let correction = scaled(&(&self.discount * (BigRational::one() - &self.lambda)), sample.next_features);
        // The u of the terms that read d·w, z·h and y·h.
        let [by_error, by_z, by_y] = match self.method {
            Method::Td | Method::Etd | Method::Vtrace | Method::TreeBackup => unreachable!("`new` refuses their η"),
            // w += α[δz − γ(1 − λ)(z·h)x′], and h += ηα[δz − (x·h)x].
            Method::Tdc | Method::Tdrc => {
                [pair(z, &scaled(eta, z)), pair(&correction, &zero), pair(&zero, &scaled(eta, y))]
            }
            // w += α[(x·h)x − γ(1 − λ)(z·h)x′], and h as TDC.
            Method::Gtd2 => [pair(&zero, &scaled(eta, z)), pair(&correction, &zero), pair(&minus(y), &scaled(eta, y))],
            // w += α[δz + ((z − y)·h)d], and h += ηα[δz − (y·h)d].
            Method::Htd => [pair(z, &scaled(eta, z)), pair(&minus(d), &zero), pair(d, &scaled(eta, d))],
        };
        let mut others = if self.lambda.is_zero() {
            // Here z = ρy, so one term reads both.
            vec![Term { direction: plus(&by_y, rho, &by_z), reading: pair(&zero, y) }]
        } else {
            vec![Term { direction: by_z, reading: pair(&zero, z) }, Term { direction: by_y, reading: pair(&zero, y) }]
        };
        if self.method == Method::Tdrc {
            // h −= ηαh, an entry at a time.
            let entries = (count..2 * count).map(|at| unit(2 * count, at));
            others.extend(entries.map(|entry| Term { direction: scaled(eta, &entry), reading: entry }));
        }
        (Term { direction: by_error, reading: pair(d, &zero) }, others)
    }
}
