//! Which column or array of logged features plays which role.

use surestep_model::{Fault, FaultKind, Place};

use crate::endings::Endings;
use crate::lookalike;
use crate::normalize_header;
use crate::roles::{Roles, typed};
use crate::table::Use;

/// After blocking by action.
pub const MOST_FEATURES: usize = 16_384;
/// The most that are not zero in one row.
pub const MOST_ACTIVE: usize = 1_024;
const ROLES: [&str; 10] = [
    "phi",
    "next_phi",
    "active_features",
    "next_active_features",
    "action",
    "next_action",
    "reward",
    "rho",
    "terminated",
    "continues",
];
/// The endings of the arrays of a CSR matrix, as SciPy names them.
const CSR_PARTS: [&str; 4] = ["data", "indices", "indptr", "shape"];
const GIVE_ONE_FORM: &str = "if it is one, give all features in one form: as active_features, or as phi";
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
        Err(place
            .fault(format!("there are {width} features"), format!("give from 1 to {MOST_FEATURES}"))
            .of_kind(if width == 0 { FaultKind::Column } else { FaultKind::TooLarge }))
    }
}

/// Where a log keeps φ, or φ′.
pub enum Stored {
    /// A column for each feature, or one array for all.
    Values(Vec<usize>),
    /// Lists of the features that are 1.
    Active(usize),
    /// The data, indices, index pointers and shape of a CSR matrix.
    Compressed([usize; 4]),
}

impl Stored {
    fn of_arrays(roles: &mut Roles<'_>, name: &str) -> Result<Self, Fault> {
        if roles.find(&format!("{name}_indptr"), Use::Value)?.is_none() {
            return Ok(Self::Values(vec![roles.require(name, Use::Value)?]));
        }
        let [data, indices, pointers, shape] =
            CSR_PARTS.map(|part| roles.require(&format!("{name}_{part}"), Use::Value));
        Ok(Self::Compressed([data?, indices?, pointers?, shape?]))
    }

    fn active(roles: &mut Roles<'_>) -> Result<Option<[Self; 2]>, Fault> {
        let Some(now) = roles.find("active_features", Use::List)? else { return Ok(None) };
        Ok(Some([now, roles.require("next_active_features", Use::List)?].map(Self::Active)))
    }
}

/// The columns of the action and the next action, if the log has both.
fn find_actions(roles: &mut Roles<'_>) -> Result<Option<[usize; 2]>, Fault> {
    let (found, lacking) = match [roles.find("action", Use::Name)?, roles.find("next_action", Use::Name)?] {
        [Some(action), Some(next)] => return Ok(Some([action, next])),
        [None, None] => return Ok(None),
        [Some(action), None] => (action, "next_action"),
        [None, Some(next)] => (next, "action"),
    };
    let help = format!(
        "if the critic has an output for each action, give both the action taken and the next action whose value the \
         target uses, which for Q-learning is the greedy one; `--column {lacking}=HEADER` names it; only if the critic \
         values states, or the features already include the action, pass `--ignore {}`",
        typed(roles.name(found))
    );
    Err(roles.missing(lacking, &help))
}

pub struct FeatureLayout {
    /// φ and φ′.
    pub sides: [Stored; 2],
    /// The action and the next action, which block the features.
    pub actions: Option<[usize; 2]>,
    pub reward: Option<usize>,
    pub rho: Option<usize>,
    pub endings: Option<Endings>,
}

impl FeatureLayout {
    /// The numbered features of a table in their order, and then the named ones.
    pub fn of_table(roles: &mut Roles<'_>, place: &Place) -> Result<Self, Fault> {
        if let Some(sides) = Stored::active(roles)? {
            return Self::with_sides(roles, sides, GIVE_ONE_FORM);
        }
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
        let (now, next) = names.iter().map(pair).collect::<Result<_, Fault>>()?;
        Self::with_sides(
            roles,
            [now, next].map(Stored::Values),
            "if it is one, name it phi_NAME and its next value next_phi_NAME",
        )
    }

    pub fn of_arrays(roles: &mut Roles<'_>) -> Result<Self, Fault> {
        if let Some(sides) = Stored::active(roles)? {
            return Self::with_sides(roles, sides, GIVE_ONE_FORM);
        }
        let sides = [Stored::of_arrays(roles, "phi")?, Stored::of_arrays(roles, "next_phi")?];
        Self::with_sides(roles, sides, "if it is one, add it to the columns of phi and next_phi")
    }

    fn with_sides(roles: &mut Roles<'_>, sides: [Stored; 2], feature_help: &'static str) -> Result<Self, Fault> {
        roles.require_mappings(&ROLES)?;
        let actions = find_actions(roles)?;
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
            "if the critic has an output for each action, give it the role action or next_action with `--column ROLE=HEADER`"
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
        Ok(Self { sides, actions, reward, rho, endings })
    }

    /// The columns or arrays of φ and φ′, if they hold plain values that need no blocking.
    pub fn plain(&self) -> Option<[&[usize]; 2]> {
        match (&self.sides, self.actions) {
            ([Stored::Values(now), Stored::Values(next)], None) if now.len() <= MOST_ACTIVE => Some([now, next]),
            _ => None,
        }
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
