//! Which column or array of logged features plays which role.

use surestep_model::{Fault, Place};

use crate::endings::Endings;
use crate::lookalike;
use crate::normalize_header;
use crate::roles::Roles;
use crate::table::Use;

const MOST_FEATURES: usize = 1_024;
const ROLES: [&str; 6] = ["phi", "next_phi", "reward", "rho", "terminated", "continues"];
/// What logs keep of a state besides its features. Any other name that also stands after `next_` may be a feature.
const NOT_FEATURES: [&str; 12] =
    ["state", "s", "ob", "observation", "time", "timestamp", "step", "t", "value", "v", "q", "action"];

/// The name of the feature in `phi_NAME` or `next_phi_NAME`.
fn feature_name(role: &str) -> Option<&str> {
    role.strip_prefix("next_").unwrap_or(role).strip_prefix("phi_")
}

pub fn is_role(name: &str) -> bool {
    ROLES.contains(&name) || feature_name(name).is_some()
}

pub fn check_width(width: usize, place: &Place) -> Result<(), Fault> {
    if (1..=MOST_FEATURES).contains(&width) {
        Ok(())
    } else {
        Err(place.fault(format!("there are {width} features"), format!("give from 1 to {MOST_FEATURES}")))
    }
}

pub struct FeatureLayout {
    /// Each feature's column, and that of its next value. Arrays have one pair for all features.
    pub pairs: Vec<(usize, usize)>,
    pub reward: Option<usize>,
    pub rho: Option<usize>,
    pub endings: Option<Endings>,
}

impl FeatureLayout {
    /// The numbered features of a table in their order, and then the named ones.
    pub fn of_table(roles: &mut Roles<'_>, place: &Place) -> Result<Self, Fault> {
        let offered = roles.offered(|role| feature_name(role).is_some());
        let names: surestep_model::Names = offered.iter().filter_map(|role| feature_name(role)).collect();
        let mut names: Vec<String> = names.iter().map(str::to_owned).collect();
        names.sort_by_key(|name| name.parse().unwrap_or(usize::MAX));
        // A gap in the numbers is a column that was lost, unless the user has dismissed it.
        let numbers: Vec<usize> = names.iter().filter_map(|name| name.parse().ok()).collect();
        let expected = numbers.first().zip(numbers.last()).map(|(&first, &last)| first.min(1)..last);
        let is_lost =
            |number: &usize| numbers.binary_search(number).is_err() && !roles.is_dismissed(&format!("phi_{number}"));
        if let Some(lost) = expected.into_iter().flatten().find(is_lost) {
            return Err(roles.missing_role(&format!("phi_{lost}")));
        }
        if names.is_empty() {
            return Err(roles.missing_role("phi_0"));
        }
        check_width(names.len(), place)?;
        let pair = |name: &String| {
            let now = roles.require(&format!("phi_{name}"), Use::Value)?;
            Ok((now, roles.require(&format!("next_phi_{name}"), Use::Value)?))
        };
        let pairs = names.iter().map(pair).collect::<Result<_, Fault>>()?;
        Self::with_pairs(roles, pairs, "if it is one, name it phi_NAME and its next value next_phi_NAME")
    }

    pub fn of_arrays(roles: &mut Roles<'_>) -> Result<Self, Fault> {
        let pairs = vec![(roles.require("phi", Use::Value)?, roles.require("next_phi", Use::Value)?)];
        Self::with_pairs(roles, pairs, "if it is one, add it to the columns of phi and next_phi")
    }

    fn with_pairs(
        roles: &mut Roles<'_>,
        pairs: Vec<(usize, usize)>,
        feature_help: &'static str,
    ) -> Result<Self, Fault> {
        roles.require_mappings(&ROLES)?;
        let reward = roles.find("reward", Use::Value)?;
        let rho = roles.find("rho", Use::Value)?;
        let endings = Endings::find(roles)?;
        if reward.is_none() {
            roles.doubt_role(&lookalike::REWARD, "reward");
        }
        if rho.is_none() {
            roles.doubt_role(&lookalike::RATIO, "rho");
            roles.doubt(&lookalike::PROBABILITY, |_| {
                "if the data are off-policy, add rho, the target's probability over the behaviour's".to_owned()
            });
        }
        roles.doubt(&lookalike::WEIGHT, |_| "if it scales the whole update, multiply rho by it".to_owned());
        roles.doubt(&lookalike::ACTION, |_| {
            "if the critic has an output for each action, give each action a block of features that is zero for the others"
                .to_owned()
        });
        roles.doubt(&lookalike::FEATURE, move |_| feature_help.to_owned());
        let is_context =
            |name: &str| lookalike::words(name).first().is_some_and(|word| NOT_FEATURES.contains(&word.as_str()));
        let has_next = |name: &&str| roles.free().any(|(_, other)| other.strip_prefix("next_") == Some(name));
        let paired: Vec<String> = roles
            .free()
            .map(|(_, name)| name)
            .filter(|name| !is_context(name))
            .filter(has_next)
            .map(str::to_owned)
            .collect();
        roles.doubt_where("a feature".to_owned(), move |name| paired.contains(&normalize_header(name)), feature_help);
        Ok(Self { pairs, reward, rho, endings })
    }

    /// The sentence that says what stands in for the roles that the log lacks.
    pub fn assumed(&self) -> Option<String> {
        let defaults = [
            (self.reward.is_none(), "every reward is 0"),
            (self.rho.is_none(), "every ratio is 1"),
            (self.endings.is_none(), "no transition ends its episode"),
        ];
        let assumed: Vec<&str> = defaults.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect();
        (!assumed.is_empty()).then(|| format!("The log does not say otherwise, so {}.", assumed.join(", and ")))
    }
}
