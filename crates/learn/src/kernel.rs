//! Many settings of one method side by side in SIMD lanes, on one stream of transitions. The equations are in `rules`.
//!
//! `VECTORS` vectors are in flight at once. With few features, `WIDTH` is their number after padding, and the whole
//! state of one vector stays in registers. Otherwise `WIDTH` is 0, and several vectors hide the latency of memory.

use fearless_simd::prelude::*;

use crate::world::{Run, Step};
use crate::{Method, Setting};

/// One number for each setting of a block.
#[derive(Clone, Copy)]
struct Lanes<S: Simd, const VECTORS: usize>([S::f64s; VECTORS]);

macro_rules! lanewise {
    ($(fn $name:ident($($other:ident),*) = |$own:ident| $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(mut self $(, $other: Self)*) -> Self {
            for at in 0..VECTORS {
                let $own = self.0[at];
                $(let $other = $other.0[at];)*
                self.0[at] = $body;
            }
            self
        }
    )*};
}

impl<S: Simd, const VECTORS: usize> Lanes<S, VECTORS> {
    const COUNT: usize = VECTORS * S::f64s::LEN;

    #[inline(always)]
    fn all(simd: S, value: f64) -> Self {
        Self([S::f64s::splat(simd, value); VECTORS])
    }

    /// Spare lanes repeat the last setting.
    fn of(simd: S, settings: &[Setting], value: impl Fn(&Setting) -> f64) -> Self {
        Self(std::array::from_fn(|at| {
            S::f64s::from_fn(simd, |lane| value(&settings[(at * S::f64s::LEN + lane).min(settings.len() - 1)]))
        }))
    }

    fn lane(&self, lane: usize) -> f64 {
        self.0[lane / S::f64s::LEN].as_slice()[lane % S::f64s::LEN]
    }

    lanewise! {
        fn plus(other) = |own| own + other;
        fn minus(other) = |own| own - other;
        fn times(other) = |own| own * other;
        fn add_product(left, right) = |own| left.mul_add(right, own);
        fn least(other) = |own| own.min(other);
        fn most(other) = |own| own.max(other);
        fn root() = |own| own.sqrt();
        fn replaced_if_finite(test, other) = |own| test.is_finite().select(other, own);
    }
}

/// What the kernel keeps of each setting's error.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading<T = f64> {
    /// The latest error, their sum, and the largest. After an overflow the first two are not finite.
    pub error: T,
    pub sum: T,
    pub peak: T,
    /// The last finite error, and the step after which it was measured.
    pub last_finite: T,
    pub last_finite_step: T,
}

impl Reading {
    /// Notes the `error` after this `step`.
    pub fn note(&mut self, error: f64, step: u64) {
        self.error = error;
        self.peak = self.peak.max(error);
        if error.is_finite() {
            self.last_finite = error;
            self.last_finite_step = step as f64;
        }
    }
}

/// The state of one feature.
#[derive(Clone, Copy)]
struct Weights<S: Simd, const VECTORS: usize> {
    w: Lanes<S, VECTORS>,
    z: Lanes<S, VECTORS>,
    h: Lanes<S, VECTORS>,
    y: Lanes<S, VECTORS>,
}

/// Settings of one method, no more than fit the lanes.
pub struct Block<S: Simd, const VECTORS: usize, const WIDTH: usize> {
    simd: S,
    method: Method,
    count: usize,
    discount: f64,
    alpha: Lanes<S, VECTORS>,
    /// ηα.
    second_alpha: Lanes<S, VECTORS>,
    lambda: Lanes<S, VECTORS>,
    beta: Lanes<S, VECTORS>,
    follow_on: Lanes<S, VECTORS>,
    weights: Vec<Weights<S, VECTORS>>,
    readings: Reading<Lanes<S, VECTORS>>,
}

// How the weights move. Each kind is compiled on its own, and a const generic cannot be an enum.
const TD: u8 = 0;
const TDC: u8 = 1;
const GTD2: u8 = 2;
const PROXIMAL: u8 = 3;
const HTD: u8 = 4;
const TDRC: u8 = 5;

impl<S: Simd, const VECTORS: usize, const WIDTH: usize> Block<S, VECTORS, WIDTH> {
    pub const LANES: usize = Lanes::<S, VECTORS>::COUNT;

    pub fn new(simd: S, settings: &[Setting], discount: f64, weights: &[f64]) -> Self {
        let zero = Lanes::all(simd, 0.0);
        let of = |value: &dyn Fn(&Setting) -> f64| Lanes::of(simd, settings, value);
        Self {
            simd,
            method: settings[0].method,
            count: settings.len(),
            discount,
            alpha: of(&|setting| setting.step_size),
            second_alpha: of(&|setting| setting.eta * setting.step_size),
            lambda: of(&|setting| setting.lambda),
            beta: of(&|setting| setting.beta.unwrap_or(discount)),
            follow_on: zero,
            weights: weights
                .iter()
                .chain(&[0.0; WIDTH])
                .take(weights.len().max(WIDTH))
                .map(|&w| Weights { w: Lanes::all(simd, w), z: zero, h: zero, y: zero })
                .collect(),
            readings: Reading { error: zero, sum: zero, peak: zero, last_finite: zero, last_finite_step: zero },
        }
    }

    pub fn readings(&self) -> impl Iterator<Item = Reading> {
        (0..self.count).map(move |lane| Reading {
            error: self.readings.error.lane(lane),
            sum: self.readings.sum.lane(lane),
            peak: self.readings.peak.lane(lane),
            last_finite: self.readings.last_finite.lane(lane),
            last_finite_step: self.readings.last_finite_step.lane(lane),
        })
    }

    /// Learns from one or more `steps`, which come after `done` others, and measures the error after each.
    pub fn advance(&mut self, run: &Run<'_>, steps: &[Step], done: u64) {
        macro_rules! vectorized {
            ($kind:ident) => {
                self.simd.vectorize(
                    #[inline(always)]
                    || self.advance_as::<$kind>(run, steps, done),
                )
            };
        }
        match self.method {
            Method::Tdc => vectorized!(TDC),
            Method::Tdrc => vectorized!(TDRC),
            Method::Gtd2 => vectorized!(GTD2),
            Method::ProximalGtd2 => vectorized!(PROXIMAL),
            Method::Htd => vectorized!(HTD),
            Method::Td | Method::Etd | Method::Vtrace | Method::TreeBackup | Method::Abtd => vectorized!(TD),
            Method::Lstd => unreachable!("a least-squares method runs as a plain learner"),
            Method::Control(_) => unreachable!("control has runs of its own"),
        }
    }

    #[inline(always)]
    fn advance_as<const KIND: u8>(&mut self, run: &Run<'_>, steps: &[Step], done: u64) {
        let simd = self.simd;
        // Weights that have overflowed stay so, and nothing more is read of them.
        if (0..self.count).all(|lane| self.readings.error.lane(lane).is_nan()) {
            return;
        }
        // A closure would not inherit the instruction set.
        macro_rules! all {
            ($value:expr) => {
                Lanes::<S, VECTORS>::all(simd, $value)
            };
        }
        let Self { alpha, second_alpha, lambda, beta, discount: gamma, .. } = *self;
        let zero = all!(0.0);
        let one = all!(1.0);
        let decay = lambda.times(all!(gamma));
        let correction = lambda.minus(one).times(all!(gamma));
        let kept = one.minus(second_alpha);
        let Reading { mut sum, mut peak, mut last_finite, mut last_finite_step, .. } = self.readings;
        let mut error;
        let mut in_registers: [Weights<S, VECTORS>; WIDTH] = std::array::from_fn(|feature| self.weights[feature]);
        let weights = if WIDTH > 0 { &mut in_registers[..] } else { &mut self.weights[..] };
        let rows = if WIDTH > 0 { &run.padded_features[..] } else { run.features.entries() };
        let width = weights.len();
        let triangle = &run.error.triangle[..WIDTH * (WIDTH + 1)];
        // Each step's error is noted during the next, so that its root does not hold the processor up.
        let mut squares = zero;
        macro_rules! note_error {
            ($steps:expr) => {
                error = squares.root();
                sum = sum.plus(error);
                peak = peak.most(error);
                last_finite = last_finite.replaced_if_finite(error, error);
                last_finite_step = last_finite_step.replaced_if_finite(error, all!((done + $steps as u64) as f64));
            };
        }
        for (index, step) in steps.iter().enumerate() {
            let features = &rows[step.state as usize * width..][..width];
            let next = &rows[step.next as usize * width..][..width];
            let known_differences = if WIDTH > 0 { &run.differences[index * WIDTH..][..WIDTH] } else { &[][..] };
            let rho = all!(step.rho);
            let carried = decay.times(all!(step.rho * step.goes_on));
            // z ← fade · z + gain · x, and the step is along ratio · z. Every kind with second weights has TD's
            // trace, and saying so here takes the branch out of its loop.
            let traced_as = if KIND == TD { self.method } else { Method::Td };
            let (fade, gain, ratio) = match traced_as {
                Method::Td
                | Method::Tdc
                | Method::Gtd2
                | Method::ProximalGtd2
                | Method::Tdrc
                | Method::Htd
                | Method::Lstd
                | Method::Control(_) => (carried, rho, one),
                Method::Vtrace => (decay.times(all!((step.last_target / step.last_behavior).min(1.0))), one, rho),
                Method::TreeBackup => (decay.times(all!(step.last_target)), one, rho),
                Method::Abtd => (
                    lambda
                        .least(all!(step.last_target.max(step.last_behavior).recip()))
                        .times(all!(gamma * step.last_target)),
                    one,
                    rho,
                ),
                Method::Etd => {
                    let carried_on = beta.times(all!(step.last_target / step.last_behavior));
                    self.follow_on =
                        if step.last_target > 0.0 { one.add_product(carried_on, self.follow_on) } else { one };
                    (carried, rho.times(lambda.add_product(one.minus(lambda), self.follow_on)), one)
                }
            };

            // For HTD, `xh` holds y·h.
            let mut delta = all!(step.reward);
            // Each step waits for the δ of the last, which two partial sums reach sooner than one.
            let mut other_delta = zero;
            let mut xh = zero;
            let mut zh = zero;
            let mut xz = zero;
            let mut zz = zero;
            let mut xx = 0.0;
            let mut along_x = 0.0;
            let mut along_next = 0.0;
            for (at, (it, (&x, &next))) in weights.iter_mut().zip(features.iter().zip(next)).enumerate() {
                let difference = if WIDTH > 0 { known_differences[at] } else { gamma * next - x };
                (delta, other_delta) = (other_delta, delta.add_product(all!(difference), it.w));
                it.z = gain.times(all!(x)).add_product(fade, it.z);
                if KIND == HTD {
                    it.y = all!(x).add_product(decay.times(all!(step.goes_on)), it.y);
                }
                if KIND != TD {
                    xh = xh.add_product(if KIND == HTD { it.y } else { all!(x) }, it.h);
                    zh = zh.add_product(it.z, it.h);
                }
                if KIND == PROXIMAL {
                    xz = xz.add_product(all!(x), it.z);
                    zz = zz.add_product(it.z, it.z);
                    xx += x * x;
                    along_x += difference * x;
                    along_next += difference * next;
                }
            }
            delta = delta.plus(other_delta);
            if KIND == PROXIMAL {
                // The trial step changes δ, x·h and z·h by inner products that are already known.
                let delta_change = xh.times(all!(along_x)).add_product(correction.times(zh), all!(along_next));
                let xh_change = delta.times(xz).minus(xh.times(all!(xx)));
                let zh_change = delta.times(zz).minus(xh.times(xz));
                delta = delta.add_product(alpha, delta_change);
                xh = xh.add_product(second_alpha, xh_change);
                zh = zh.add_product(second_alpha, zh_change);
            }

            let w_by_z = if KIND == TD { alpha.times(ratio) } else { alpha }.times(delta);
            let w_by_x = alpha.times(xh);
            let w_by_next = alpha.times(correction).times(zh);
            let h_by_z = second_alpha.times(delta);
            let h_by_x = zero.minus(second_alpha).times(xh);
            let w_by_difference = alpha.times(zh.minus(xh));
            for (it, (&x, &next)) in weights.iter_mut().zip(features.iter().zip(next)) {
                let x = all!(if KIND == HTD { x - gamma * next } else { x });
                it.w = match KIND {
                    TD => it.w.add_product(w_by_z, it.z),
                    TDC | TDRC => it.w.add_product(w_by_next, all!(next)).add_product(w_by_z, it.z),
                    HTD => it.w.add_product(w_by_difference, x).add_product(w_by_z, it.z),
                    GTD2 | PROXIMAL => it.w.add_product(w_by_next, all!(next)).add_product(w_by_x, x),
                    _ => unreachable!("every kind moves its weights"),
                };
                if KIND != TD {
                    it.h = if KIND == TDRC { it.h.times(kept) } else { it.h }
                        .add_product(h_by_x, x)
                        .add_product(h_by_z, it.z);
                }
            }

            if index > 0 {
                note_error!(index);
            }
            // The error of the new weights.
            squares = all!(run.error.rest);
            let mut first = 0;
            for row in 0..WIDTH {
                let mut miss = all!(-triangle[row * (WIDTH + 1) + WIDTH]);
                for feature in row..WIDTH {
                    miss = miss.add_product(all!(triangle[row * (WIDTH + 1) + feature]), weights[feature].w);
                }
                squares = squares.add_product(miss, miss);
            }
            for &(end, target) in if WIDTH > 0 { &[][..] } else { &run.error.rows } {
                let mut miss = all!(-target);
                for &(feature, x) in &run.error.entries[first..end] {
                    miss = miss.add_product(all!(x), weights[feature].w);
                }
                squares = squares.add_product(miss, miss);
                first = end;
            }
        }
        note_error!(steps.len());
        self.weights[..WIDTH].copy_from_slice(&in_registers);
        self.readings = Reading { error, sum, peak, last_finite, last_finite_step };
    }
}
