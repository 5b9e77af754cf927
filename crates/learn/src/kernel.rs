//! Many settings of one method side by side in SIMD lanes, on one stream of transitions.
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
                let ($own, $($other,)*) = (self.0[at], $($other.0[at],)*);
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
pub struct Reading {
    /// The latest error, their sum, and the largest. After an overflow the first two are not finite.
    pub error: f64,
    pub sum: f64,
    pub peak: f64,
    /// The last finite error, and the step after which it was measured.
    pub last_finite: (f64, f64),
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
    /// α, ηα, λ and β.
    parameters: [Lanes<S, VECTORS>; 4],
    follow_on: Lanes<S, VECTORS>,
    weights: Vec<Weights<S, VECTORS>>,
    /// The fields of a [`Reading`].
    readings: [Lanes<S, VECTORS>; 5],
}

const PLAIN: u8 = 0;
const TDC: u8 = 1;
const GTD2: u8 = 2;
const PROXIMAL: u8 = 3;
const HTD: u8 = 4;
const TDRC: u8 = 5;

impl<S: Simd, const VECTORS: usize, const WIDTH: usize> Block<S, VECTORS, WIDTH> {
    pub const LANES: usize = Lanes::<S, VECTORS>::COUNT;

    pub fn new(simd: S, settings: &[Setting], discount: f64, weights: &[f64]) -> Self {
        let (zero, of) = (Lanes::all(simd, 0.0), |value: &dyn Fn(&Setting) -> f64| Lanes::of(simd, settings, value));
        Self {
            simd,
            method: settings[0].method,
            count: settings.len(),
            discount,
            parameters: [
                of(&|it| it.step_size),
                of(&|it| it.eta * it.step_size),
                of(&|it| it.lambda),
                of(&|it| it.beta.unwrap_or(discount)),
            ],
            follow_on: zero,
            weights: weights
                .iter()
                .chain(&[0.0; WIDTH])
                .take(weights.len().max(WIDTH))
                .map(|&w| Weights { w: Lanes::all(simd, w), z: zero, h: zero, y: zero })
                .collect(),
            readings: [zero; 5],
        }
    }

    pub fn readings(&self) -> impl Iterator<Item = Reading> {
        let reading =
            |[error, sum, peak, last, step]: [f64; 5]| Reading { error, sum, peak, last_finite: (last, step) };
        (0..self.count).map(move |lane| reading(self.readings.each_ref().map(|lanes| lanes.lane(lane))))
    }

    /// Learns from `steps`, which come after `done` others, and measures the error after each.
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
            _ => vectorized!(PLAIN),
        }
    }

    #[inline(always)]
    fn advance_as<const KIND: u8>(&mut self, run: &Run<'_>, steps: &[Step], done: u64) {
        let simd = self.simd;
        // A closure would not inherit the instruction set.
        macro_rules! all {
            ($value:expr) => {
                Lanes::<S, VECTORS>::all(simd, $value)
            };
        }
        let ([alpha, second, lambda, beta], gamma, zero, one) = (self.parameters, self.discount, all!(0.0), all!(1.0));
        let (decay, correction) = (lambda.times(all!(gamma)), lambda.minus(one).times(all!(gamma)));
        let kept = one.minus(second);
        let [mut error, mut sum, mut peak, mut last, mut last_step] = self.readings;
        let mut in_registers: [Weights<S, VECTORS>; WIDTH] = std::array::from_fn(|feature| self.weights[feature]);
        let weights = if WIDTH > 0 { &mut in_registers[..] } else { &mut self.weights[..] };
        let (rows, width) = (if WIDTH > 0 { &run.padded_features[..] } else { run.features.entries() }, weights.len());
        let triangle = &run.error.triangle[..WIDTH * (WIDTH + 1)];
        for (index, step) in steps.iter().enumerate() {
            let (features, next) =
                (&rows[step.state as usize * width..][..width], &rows[step.next as usize * width..][..width]);
            let (rho, carried) = (all!(step.rho), decay.times(all!(step.rho * step.goes_on)));
            let (fade, gain, ratio) = match self.method {
                _ if KIND != PLAIN => (carried, rho, one),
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
                _ => (carried, rho, one),
            };

            // For HTD, `xh` holds y·h.
            let (mut delta, mut xh, mut zh, mut xz, mut zz) = (all!(step.reward), zero, zero, zero, zero);
            let (mut xx, mut along_x, mut along_next) = (0.0, 0.0, 0.0);
            for (it, (&x, &next)) in weights.iter_mut().zip(features.iter().zip(next)) {
                let difference = gamma * next - x;
                delta = delta.add_product(all!(difference), it.w);
                it.z = gain.times(all!(x)).add_product(fade, it.z);
                if KIND == HTD {
                    it.y = all!(x).add_product(decay.times(all!(step.goes_on)), it.y);
                }
                if KIND != PLAIN {
                    xh = xh.add_product(if KIND == HTD { it.y } else { all!(x) }, it.h);
                    zh = zh.add_product(it.z, it.h);
                }
                if KIND == PROXIMAL {
                    (xz, zz) = (xz.add_product(all!(x), it.z), zz.add_product(it.z, it.z));
                    (xx, along_x, along_next) = (xx + x * x, along_x + difference * x, along_next + difference * next);
                }
            }
            if KIND == PROXIMAL {
                // The trial step changes δ, x·h and z·h by inner products that are already known.
                (delta, xh, zh) = (
                    delta.add_product(
                        alpha,
                        xh.times(all!(along_x)).add_product(correction.times(zh), all!(along_next)),
                    ),
                    xh.add_product(second, delta.times(xz).minus(xh.times(all!(xx)))),
                    zh.add_product(second, delta.times(zz).minus(xh.times(xz))),
                );
            }

            let (w_by_z, w_by_x, w_by_next) = (
                alpha.times(if KIND == PLAIN { ratio.times(delta) } else { delta }),
                alpha.times(xh),
                alpha.times(correction).times(zh),
            );
            let (h_by_z, h_by_x, w_by_difference) =
                (second.times(delta), zero.minus(second).times(xh), alpha.times(zh.minus(xh)));
            for (it, (&x, &next)) in weights.iter_mut().zip(features.iter().zip(next)) {
                let x = all!(if KIND == HTD { x - gamma * next } else { x });
                it.w = match KIND {
                    PLAIN => it.w.add_product(w_by_z, it.z),
                    TDC | TDRC => it.w.add_product(w_by_next, all!(next)).add_product(w_by_z, it.z),
                    HTD => it.w.add_product(w_by_difference, x).add_product(w_by_z, it.z),
                    _ => it.w.add_product(w_by_next, all!(next)).add_product(w_by_x, x),
                };
                if KIND != PLAIN {
                    it.h = if KIND == TDRC { it.h.times(kept) } else { it.h }
                        .add_product(h_by_x, x)
                        .add_product(h_by_z, it.z);
                }
            }

            let (mut squares, mut first) = (all!(run.error.rest), 0);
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
                (squares, first) = (squares.add_product(miss, miss), end);
            }
            error = squares.root();
            (sum, peak) = (sum.plus(error), peak.most(error));
            (last, last_step) = (
                last.replaced_if_finite(error, error),
                last_step.replaced_if_finite(error, all!((done + 1 + index as u64) as f64)),
            );
        }
        self.weights[..WIDTH].copy_from_slice(&in_registers);
        self.readings = [error, sum, peak, last, last_step];
    }
}
