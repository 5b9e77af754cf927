//! The options that put a planning question.

use surestep_base::{Fault, Place};
use surestep_formats::{Asking, ChanceLimit, Word};
use surestep_model::Criterion;
use surestep_numeric::Rational;

use super::{ByCost, Range, options, require};

options! {
    /// What is asked of a problem, in place of what its file asks.
    pub struct QuestionOptions {
        /// The objective: reward (the default), a cost, a DRN reward model, or a DRN label for the chance of reaching it
        pub maximize: Option<String> = shown_as("NAME");
        /// The same, where less is better
        pub minimize: Option<String> = shown_as("NAME");
        /// Entering this state, or one with this DRN label, ends the episode; repeat for several
        pub until: Vec<String> = shown_as("LABEL_OR_STATE");
        /// Count at most this many steps; the discount is then 1 unless one is given
        pub horizon: Option<usize> = shown_as("H").within(Range::AtLeast(1));
        /// Take the long-run mean of a step, for the objective and the limits
        pub average: bool;
        /// Require at least X of the reward, a cost or a label's chance; repeat for several
        pub floor: Vec<ByCost> = shown_as("NAME=X");
        /// Require that an episode's cost exceeds X with a chance of at most P
        pub chance: Vec<(ByCost, Rational)> = shown_as("[NAME=]X:P").within(Range::Share);
        /// At discount 1, count only policies that are sure to end (the default for a shortest path)
        pub must_end: bool;
        /// At discount 1, also count policies that stay for ever in a loop where nothing adds up
        pub may_not_end: bool;
    }
    heading "Question", rules check_rules
}

impl QuestionOptions {
    fn check_rules(&self) -> Result<(), Fault> {
        require(
            self.maximize.is_none() || self.minimize.is_none(),
            "minimize",
            "there are two objectives",
            "keep one, and give the other a --limit or a --floor",
        )?;
        require(
            !self.average || self.horizon.is_none(),
            "average",
            "a long-run mean has no horizon",
            "keep either --horizon or --average",
        )?;
        require(!(self.must_end && self.may_not_end), "must_end", "it is at odds with --may-not-end", "keep one")?;
        require(
            self.floor.iter().all(|(name, _)| name.is_some()),
            "floor",
            "a floor needs the name of what it is on",
            "write it as in `--floor reward=10`",
        )
    }

    /// These options as the readers take them.
    pub(crate) fn asking(&self) -> Asking {
        let word = |option: &str, text: &String| Word { text: text.trim().to_owned(), place: Place::option(option) };
        let maximized = self.maximize.as_ref().map(|name| word("maximize", name));
        let floor = |(name, value): &ByCost| Some((word("floor", name.as_ref()?), value.clone()));
        let chance = |((cost, threshold), most): (ByCost, Rational)| ChanceLimit {
            cost,
            threshold,
            most,
            place: Place::option("chance"),
        };
        Asking {
            objective: maximized.or(self.minimize.as_ref().map(|name| word("minimize", name))),
            minimizes: self.minimize.is_some(),
            until: self.until.iter().map(|name| word("until", name)).collect(),
            criterion: self.horizon.map(Criterion::Horizon).or(self.average.then_some(Criterion::Average)),
            floors: self.floor.iter().filter_map(floor).collect(),
            chances: self.chance.iter().cloned().map(chance).collect(),
            must_end: (self.must_end || self.may_not_end).then_some(self.must_end),
            may_get_horizon: false,
        }
    }

    /// The names of the options that are set.
    pub(crate) fn given(&self) -> impl Iterator<Item = &'static str> {
        let options = [
            ("maximize", self.maximize.is_some()),
            ("minimize", self.minimize.is_some()),
            ("until", !self.until.is_empty()),
            ("horizon", self.horizon.is_some()),
            ("average", self.average),
            ("floor", !self.floor.is_empty()),
            ("chance", !self.chance.is_empty()),
            ("must_end", self.must_end),
            ("may_not_end", self.may_not_end),
        ];
        options.into_iter().filter_map(|(name, is_given)| is_given.then_some(name))
    }
}
