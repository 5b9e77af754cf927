//! The equations of each method: how its trace is kept, and how its weights move along it.
//!
//! x and x′ are the features of a step, ρ = π/b is its importance ratio, and δ = r + γw·x′ − w·x is its TD error.
//! A superscript ⁻ marks the step before. `kernel` has the same equations for many settings at once.

use surestep_linalg::Matrix;

use crate::learner::add;
use crate::{Features, Method, Setting};

/// What a trace needs of the step before.
pub struct PreviousStep {
    /// 1 within an episode, and 0 at its start.
    pub goes_on: f64,
    /// π⁻, which is 0 at the start.
    target: f64,
    /// b⁻.
    behavior: f64,
}

impl PreviousStep {
    /// From π⁻ and b⁻, unless an episode starts.
    pub fn new(probabilities: Option<(f64, f64)>) -> Self {
        match probabilities {
            Some((target, behavior)) => Self { goes_on: 1.0, target, behavior },
            None => Self { goes_on: 0.0, target: 0.0, behavior: 1.0 },
        }
    }
}

/// z ← `decay` · z + `gain` · x, and the weights move along `ratio` · z.
pub struct TraceRule {
    pub decay: f64,
    pub gain: f64,
    pub ratio: f64,
}

impl TraceRule {
    /// The rule for one step. An emphatic method also advances its `follow_on` trace F.
    pub fn new(setting: &Setting, gamma: f64, rho: f64, previous: &PreviousStep, follow_on: &mut f64) -> Self {
        use Method::*;
        let lambda = setting.lambda;
        match setting.method {
            // z ← ρ(γλz + x).
            // Precup, Sutton and Singh (2000), "Eligibility traces for off-policy policy evaluation".
            Td | Tdc | Gtd2 | ProximalGtd2 | Tdrc | Htd | Lstd | Control(_) => {
                Self { decay: rho * gamma * lambda * previous.goes_on, gain: rho, ratio: 1.0 }
            }
            // F ← 1 + βρ⁻F, and z ← ρ(γλz + (λ + (1 − λ)F)x).
            // Sutton, Mahmood and White (2016), "An emphatic approach to the problem of off-policy temporal-difference
            // learning". β is from Hallak, Tamar, Munos and Mannor (2016).
            Etd => {
                let beta = setting.beta.unwrap_or(gamma);
                *follow_on = if previous.target > 0.0 {
                    1.0 + beta * previous.target / previous.behavior * *follow_on
                } else {
                    1.0
                };
                let emphasis = lambda + (1.0 - lambda) * *follow_on;
                Self { decay: rho * gamma * lambda * previous.goes_on, gain: rho * emphasis, ratio: 1.0 }
            }
            // z ← γλ min(1, ρ⁻)z + x. The step's own ρ is not clipped, so the fixed point does not move.
            // After Espeholt et al. (2018), "IMPALA".
            Vtrace => {
                let clipped_ratio = (previous.target / previous.behavior).min(1.0);
                Self { decay: gamma * lambda * clipped_ratio, gain: 1.0, ratio: rho }
            }
            // z ← γλπ⁻z + x.
            // Precup, Sutton and Singh (2000), here for state values.
            TreeBackup => Self { decay: gamma * lambda * previous.target, gain: 1.0, ratio: rho },
            // z ← γν⁻π⁻z + x, with ν = min(ξ, 1/max(π, b)). The setting's λ holds ξ.
            // Mahmood, Yu and Sutton (2017), "Multi-step off-policy learning without importance sampling ratios", here
            // for state values.
            Abtd => {
                let nu = lambda.min(previous.target.max(previous.behavior).recip());
                Self { decay: gamma * nu * previous.target, gain: 1.0, ratio: rho }
            }
        }
    }
}

/// One transition, with the traces that include it.
pub struct Sample<'a> {
    pub x: Features<'a>,
    /// x′, which is zero after an ending.
    pub next: Features<'a>,
    /// The z of the equations is `z_scale` times this.
    pub z: Features<'a>,
    pub z_scale: f64,
    /// HTD's trace y ← γλy + x.
    pub y: Features<'a>,
    pub reward: f64,
    pub gamma: f64,
    pub lambda: f64,
}

/// A direction for the weights, by its factors of the sample's vectors.
#[derive(Clone, Copy)]
struct Direction {
    z: f64,
    x: f64,
    next: f64,
}

impl Sample<'_> {
    /// w += αδz.
    ///
    /// Sutton (1988), "Learning to predict by the methods of temporal differences".
    pub fn td(&self, w: &mut [f64], alpha: f64) {
        let of_w = Direction { z: self.scaled_error(w), x: 0.0, next: 0.0 };
        self.step(w, alpha, of_w);
    }

    /// w += α[δz − γ(1 − λ)(z·h)x′], and h += ηα[δz − (x·h)x].
    ///
    /// Sutton et al. (2009), "Fast gradient-descent methods for temporal-difference learning with linear function
    /// approximation". The traces are from Maei (2011), "Gradient temporal-difference learning algorithms".
    pub fn tdc(&self, w: &mut [f64], h: &mut [f64], alpha: f64, eta: f64) {
        let (of_w, of_h) = self.tdc_directions(w, h);
        self.step(w, alpha, of_w);
        self.step(h, eta * alpha, of_h);
    }

    /// w as TDC, and h += ηα[δz − (x·h)x − h].
    ///
    /// Ghiassian et al. (2020), "Gradient temporal-difference learning with regularized corrections".
    pub fn tdrc(&self, w: &mut [f64], h: &mut [f64], alpha: f64, eta: f64) {
        let (of_w, of_h) = self.tdc_directions(w, h);
        h.iter_mut().for_each(|entry| *entry *= 1.0 - eta * alpha);
        self.step(w, alpha, of_w);
        self.step(h, eta * alpha, of_h);
    }

    /// w += α[(x·h)x − γ(1 − λ)(z·h)x′], and h as TDC.
    ///
    /// Sutton et al. (2009), as for TDC.
    pub fn gtd2(&self, w: &mut [f64], h: &mut [f64], alpha: f64, eta: f64) {
        let (of_w, of_h) = self.gtd2_directions(w, h);
        self.step(w, alpha, of_w);
        self.step(h, eta * alpha, of_h);
    }

    /// Takes a trial GTD2 step, finds both directions there, and applies them from the old point.
    ///
    /// Liu, Liu, Ghavamzadeh, Mahadevan and Petrik (2015), "Finite-sample analysis of proximal gradient TD algorithms".
    pub fn proximal_gtd2(&self, w: &mut [f64], h: &mut [f64], alpha: f64, eta: f64) {
        let mut trial_w = w.to_vec();
        let mut trial_h = h.to_vec();
        self.gtd2(&mut trial_w, &mut trial_h, alpha, eta);
        let (of_w, of_h) = self.gtd2_directions(&trial_w, &trial_h);
        self.step(w, alpha, of_w);
        self.step(h, eta * alpha, of_h);
    }

    /// w += α[δz + ((z − y)·h)(x − γx′)], and h += ηα[δz − (y·h)(x − γx′)].
    ///
    /// White and White (2016), "Investigating practical linear temporal difference learning", after Hackman (2012).
    pub fn htd(&self, w: &mut [f64], h: &mut [f64], alpha: f64, eta: f64) {
        let error = self.scaled_error(w);
        let yh = self.y.dot(h);
        let correction = self.z_dot(h) - yh;
        self.step(w, alpha, Direction { z: error, x: correction, next: -self.gamma * correction });
        self.step(h, eta * alpha, Direction { z: error, x: -yh, next: self.gamma * yh });
    }

    /// A += z(x − γx′)ᵀ, and b += rz. The weights solve Aw = b.
    ///
    /// Bradtke and Barto (1996), "Linear least-squares algorithms for temporal difference learning". The traces are from
    /// Boyan (1999), "Least-squares temporal difference learning".
    pub fn lstd(&self, a: &mut Matrix, b: &mut [f64]) {
        let scale = self.z_scale;
        self.z.for_each(|row, z| add(a.row_mut(row), [(scale * z, self.x), (-self.gamma * scale * z, self.next)]));
        add(b, [(scale * self.reward, self.z)]);
    }

    fn tdc_directions(&self, w: &[f64], h: &[f64]) -> (Direction, Direction) {
        let error = self.scaled_error(w);
        let of_w = Direction { z: error, x: 0.0, next: self.gradient_correction(h) };
        let of_h = Direction { z: error, x: -self.x.dot(h), next: 0.0 };
        (of_w, of_h)
    }

    fn gtd2_directions(&self, w: &[f64], h: &[f64]) -> (Direction, Direction) {
        let xh = self.x.dot(h);
        let of_w = Direction { z: 0.0, x: xh, next: self.gradient_correction(h) };
        let of_h = Direction { z: self.scaled_error(w), x: -xh, next: 0.0 };
        (of_w, of_h)
    }

    /// δ, times `z_scale`.
    fn scaled_error(&self, w: &[f64]) -> f64 {
        self.z_scale * (self.reward + self.gamma * self.next.dot(w) - self.x.dot(w))
    }

    /// z·h.
    fn z_dot(&self, h: &[f64]) -> f64 {
        self.z_scale * self.z.dot(h)
    }

    /// −γ(1 − λ)(z·h).
    fn gradient_correction(&self, h: &[f64]) -> f64 {
        -self.gamma * (1.0 - self.lambda) * self.z_dot(h)
    }

    /// `weights` += `step_size` · `direction`.
    fn step(&self, weights: &mut [f64], step_size: f64, direction: Direction) {
        for (factor, vector) in [(direction.z, self.z), (direction.x, self.x), (direction.next, self.next)] {
            if factor != 0.0 {
                add(weights, [(step_size * factor, vector)]);
            }
        }
    }
}
