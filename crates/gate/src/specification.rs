//! What a gate is asked, and what it may assume.

/// What must hold of one cost or of the reward. G is its discounted sum over an episode.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Rule {
    /// The mean of G is at most `limit`.
    Mean {
        /// The limit.
        limit: f64,
        /// A value that G is known never to exceed.
        episode_cap: Option<f64>,
    },
    /// G exceeds `threshold` with a chance of at most `limit`.
    Chance {
        /// The episode cost that counts as a breach when exceeded.
        threshold: f64,
        /// The limit on the chance.
        limit: f64,
    },
    /// The mean of G is at least `floor`.
    Floor {
        /// The floor.
        floor: f64,
    },
}

/// A rule on an amount that lies in a declared range at every step.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Requirement {
    /// The name of the cost or reward.
    pub name: String,
    /// The least possible amount in one step.
    pub least: f64,
    /// The greatest possible amount in one step.
    pub most: f64,
    /// The rule.
    pub rule: Rule,
}

/// What is known of the importance ratios.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Weights {
    /// The candidate made the episodes, so every ratio is 1.
    OnPolicy,
    /// Nothing. The logger may even lack actions of the candidate.
    Unbounded,
    /// Episodes have one step, no ratio exceeds this cap, and the logger can take every action of the candidate.
    Capped(f64),
}

/// The question for a gate. It must be fixed before the episodes are seen.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Specification {
    /// What must all hold.
    pub requirements: Vec<Requirement>,
    /// The most steps in an episode.
    pub horizon: Option<u64>,
    /// The discount, which must be below 1 if there is no horizon.
    pub discount: f64,
    /// What is known of the ratios.
    pub weights: Weights,
    /// δ, the greatest chance of a wrong verdict.
    pub risk: f64,
}

/// A question or a step that a gate refuses.
#[derive(Clone, Debug, PartialEq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[allow(missing_docs)] // The messages say it.
pub enum GateError {
    #[error("{0}")]
    Specification(#[serde(skip, default = "crate::stored::lost_cause")] &'static str),
    #[error("the {name} {amount} is outside the declared range [{least}, {most}]")]
    OutOfRange { name: String, amount: f64, least: f64, most: f64 },
    #[error("the episode's {name} passes its declared cap {cap}")]
    OverEpisodeCap { name: String, cap: f64 },
    #[error("the importance ratio {0} is negative, not a number, or not what was declared")]
    BadRatio(f64),
    #[error("the episode goes on after it terminated")]
    AfterTermination,
    #[error("the episode is longer than the horizon {0}")]
    PastHorizon(u64),
}

impl Specification {
    /// Σ γᵗ over the steps from `step` to the horizon, given `weight` = γ^step.
    pub(crate) fn tail(&self, step: u64, weight: f64) -> f64 {
        match self.horizon.map(|horizon| (horizon - step) as f64) {
            Some(left) if left <= 1.0 => left * weight,
            Some(left) if self.discount == 1.0 => left,
            Some(left) => weight * -(left * self.discount.ln()).exp_m1() / (1.0 - self.discount),
            None => weight / (1.0 - self.discount),
        }
    }

    /// The steps after which the horizon's tail weighs a five-hundredth of `share` of the whole, or less.
    pub fn steps_until_negligible(&self, share: f64) -> u64 {
        let negligible = share.max(1e-6) / 500.0;
        let by_discount =
            if self.discount < 1.0 { (negligible.ln() / self.discount.ln()).ceil().max(1.0) as u64 } else { u64::MAX };
        self.horizon.unwrap_or(u64::MAX).min(by_discount)
    }

    /// Whether only the first step of an episode counts.
    pub fn is_one_step(&self) -> bool {
        self.horizon == Some(1) || self.discount == 0.0
    }

    pub(crate) fn validate(&self) -> Result<(), GateError> {
        let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(GateError::Specification(otherwise)) };
        require(!self.requirements.is_empty(), "there is no limit to check")?;
        require(self.risk > 0.0 && self.risk < 1.0, "the confidence is not strictly between 0 and 1")?;
        require((0.0..=1.0).contains(&self.discount), "the discount is outside [0, 1]")?;
        require(
            self.horizon.map_or(self.discount < 1.0, |steps| steps > 0),
            "there is neither a horizon nor a discount below 1",
        )?;
        if let Weights::Capped(cap) = self.weights {
            require(cap > 1.0 && cap.is_finite(), "the weight cap is not above 1")?;
            require(self.horizon == Some(1), "a weight cap needs a horizon of 1")?;
        }
        self.requirements.iter().try_for_each(|&Requirement { least, most, rule, .. }| {
            let is_usable = |value: f64| (value * self.tail(0, 1.0)).abs() < 1e150;
            require(least < most && is_usable(least) && is_usable(most), "a declared range is empty or beyond 1e150")?;
            match rule {
                Rule::Mean { limit, episode_cap } => {
                    require(limit.is_finite(), "a limit is not finite")?;
                    require(
                        episode_cap.is_none_or(|cap| cap > least.min(0.0) * self.tail(0, 1.0)),
                        "an episode cap is not above the least episode cost",
                    )
                }
                Rule::Chance { threshold, limit } => {
                    require(threshold.is_finite() && (0.0..=1.0).contains(&limit), "a chance is outside [0, 1]")
                }
                Rule::Floor { floor } => require(floor.is_finite(), "the floor is not finite"),
            }
        })
    }
}
