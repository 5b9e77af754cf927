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
    /// Any other question about the mean of G.
    Expected(Expectation),
}

/// A question about the mean of G, with all that is known of G.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Expectation {
    /// Whether more is better.
    pub is_reward: bool,
    /// What must hold. With no test, the mean is only bounded.
    pub test: Option<Test>,
    /// A value that G is known never to exceed.
    pub episode_cap: Option<f64>,
    /// A value that the running sum without discounting is known never to exceed. Then nor does G.
    pub total_cap: Option<f64>,
    /// Whether each step's [`Choice`](crate::Choice) predicts it.
    pub is_predicted: bool,
}

/// What must hold of a mean.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Test {
    /// It is no worse than this.
    Threshold(f64),
    /// It is better than another policy's, on the same episodes.
    Improvement {
        /// By at least this much. A negative margin allows that much loss.
        margin: f64,
        /// That policy.
        over: Rival,
    },
}

/// The policy that a candidate is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Rival {
    /// The one that made the episodes.
    Logger,
    /// One whose amounts on the same cases come with each step.
    Baseline,
}

impl Expectation {
    /// The question of this `test` on a cost or a reward, of which nothing more is known.
    pub fn new(is_reward: bool, test: Option<Test>) -> Self {
        Self { is_reward, test, episode_cap: None, total_cap: None, is_predicted: false }
    }

    /// The margin and the rival, if it asks for an improvement.
    pub fn improvement(&self) -> Option<(f64, Rival)> {
        if let Some(Test::Improvement { margin, over }) = self.test { Some((margin, over)) } else { None }
    }

    /// The lower of its caps.
    pub(crate) fn cap(&self) -> Option<f64> {
        self.episode_cap.into_iter().chain(self.total_cap).reduce(f64::min)
    }
}

/// The plainest rule that asks it.
impl From<Expectation> for Rule {
    fn from(asked: Expectation) -> Self {
        let Some(Test::Threshold(threshold)) = asked.test else { return Self::Expected(asked) };
        let plain = match asked.is_reward {
            true => Self::Floor { floor: threshold },
            false => Self::Mean { limit: threshold, episode_cap: asked.episode_cap },
        };
        if plain.expectation() == Some(asked) { plain } else { Self::Expected(asked) }
    }
}

impl Rule {
    /// What it asks of the mean of G, unless it is about a chance.
    #[inline]
    pub fn expectation(&self) -> Option<Expectation> {
        match *self {
            Self::Mean { limit, episode_cap } => {
                Some(Expectation { episode_cap, ..Expectation::new(false, Some(Test::Threshold(limit))) })
            }
            Self::Floor { floor } => Some(Expectation::new(true, Some(Test::Threshold(floor)))),
            Self::Expected(expectation) => Some(expectation),
            Self::Chance { .. } => None,
        }
    }

    /// The margin and the rival, if it asks for an improvement.
    pub fn improvement(&self) -> Option<(f64, Rival)> {
        self.expectation()?.improvement()
    }

    /// Whether it is about the return.
    pub fn is_reward(&self) -> bool {
        self.expectation().is_some_and(|asked| asked.is_reward)
    }

    /// Whether something must hold, so that it has a verdict.
    pub fn is_test(&self) -> bool {
        self.expectation().is_none_or(|asked| asked.test.is_some())
    }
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
    /// Each step has a [`Choice`](crate::Choice), with both policies over every action. Nothing else is known.
    Distributions,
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
    #[error("the episode's {name} without discounting passes its declared cap {cap}")]
    OverTotalCap { name: String, cap: f64 },
    #[error("the importance ratio {0} is negative, not a number, or not what was declared")]
    BadRatio(f64),
    #[error("the episode goes on after it terminated")]
    AfterTermination,
    #[error("the episode is longer than the horizon {0}")]
    PastHorizon(u64),
}

impl Specification {
    /// Whether something must hold. Otherwise there are only bounds, and the verdict stays undecided.
    pub fn has_test(&self) -> bool {
        self.requirements.iter().any(|requirement| requirement.rule.is_test())
    }

    /// The amounts of a step, in order: one for each requirement, and then a baseline's for each that has one.
    pub fn amounts(&self) -> Vec<String> {
        let own = self.requirements.iter().map(|requirement| requirement.name.clone());
        own.chain(self.with_baseline().map(|requirement| format!("baseline_{}", requirement.name))).collect()
    }

    pub(crate) fn with_baseline(&self) -> impl Iterator<Item = &Requirement> {
        self.requirements.iter().filter(|it| matches!(it.rule.improvement(), Some((_, Rival::Baseline))))
    }

    /// The amounts that each step's [`Choice`](crate::Choice) predicts, in order.
    pub fn predicted_amounts(&self) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for Requirement { name, rule, .. } in &self.requirements {
            if rule.expectation().is_some_and(|asked| asked.is_predicted) && !names.contains(name) {
                names.push(name.clone());
            }
        }
        names
    }

    /// Σ γᵗ over the steps from `step` to the horizon, given `weight` = γ^step.
    #[inline]
    pub(crate) fn tail(&self, step: u64, weight: f64) -> f64 {
        match self.horizon.map(|horizon| (horizon - step) as f64) {
            Some(left) if left <= 1.0 => left * weight,
            Some(left) if self.discount == 1.0 => left,
            Some(left) => weight * self.share_within(left) / (1.0 - self.discount),
            None => weight / (1.0 - self.discount),
        }
    }

    /// 1 − γ^`steps`. Once inlined, the compiler takes its logarithm even where γ is 1.
    #[inline(never)]
    fn share_within(&self, steps: f64) -> f64 {
        -(steps * self.discount.ln()).exp_m1()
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
            if let Rule::Chance { threshold, limit } = rule {
                require(threshold.is_finite() && (0.0..=1.0).contains(&limit), "a chance is outside [0, 1]")?;
            }
            let Some(asked) = rule.expectation() else { return Ok(()) };
            let least_sum = least.min(0.0) * self.tail(0, 1.0);
            require(asked.cap().is_none_or(|cap| cap > least_sum), "a cap is not above the least sum of an episode")?;
            let has_choices = self.weights == Weights::Distributions;
            require(has_choices || !asked.is_predicted, "predictions need both policies over every action")?;
            match asked.test {
                None => Ok(()),
                Some(Test::Threshold(threshold)) => require(threshold.is_finite(), "a limit or a floor is not finite"),
                Some(Test::Improvement { margin, over }) => {
                    require(margin.is_finite(), "a margin is not finite")?;
                    let fits = (over == Rival::Baseline) == (self.weights == Weights::OnPolicy);
                    require(
                        fits,
                        "a candidate's own episodes are compared with a baseline, and others with their logger",
                    )
                }
            }
        })
    }
}
