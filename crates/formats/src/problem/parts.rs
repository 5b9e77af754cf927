//! The `[prediction]`, `[control]` and `[proposal]` parts of a problem file.

use std::collections::BTreeMap;

use surestep_model::{Control, Fault, Faults, Features, Mdp, Policy, Prediction, Proposal, Weighting};
use surestep_numeric::{Number, Rational};

use super::by_pair;
use super::by_state::{ByState, check_feature_size};
use super::document::Node;
use crate::choose_from;

pub const PREDICTION_KEYS: [&str; 6] =
    ["behavior", "target", "features", "random_features", "weighting", "initial_weights"];
pub const CONTROL_KEYS: [&str; 4] = ["behavior", "features", "weighting", "initial_weights"];
pub const PROPOSAL_KEYS: [&str; 3] = ["old", "new", "kl_radius"];

/// The named policies. One that has faults of its own is `None`.
pub type Policies<N> = BTreeMap<String, Option<Policy<N>>>;

fn named_policy<N: Number>(
    part: Node<'_>,
    key: &'static str,
    policies: &Policies<N>,
    faults: &mut Faults,
) -> Option<Policy<N>> {
    let find = |node: Node<'_>| {
        let name = node.name()?;
        let unknown = || {
            node.place().fault(
                format!("there is no policy named {name:?}"),
                choose_from(name, policies.keys().map(String::as_str)),
            )
        };
        policies.get(name).cloned().ok_or_else(unknown)
    };
    faults.keep(part.require(key).and_then(find))?
}

pub fn proposal<N: Number>(part: Node<'_>, policies: &Policies<N>, faults: &mut Faults) -> Option<Proposal<N>> {
    let [old, new] = ["old", "new"].map(|key| named_policy(part, key, policies, faults));
    let radius = |node: Node<'_>| {
        Some(node.number()?)
            .filter(|radius| *radius >= Rational::ZERO)
            .ok_or_else(|| node.place().fault("kl_radius is negative", "give a radius of 0 or more"))
    };
    let kl_radius = faults.keep(part.get("kl_radius").map(radius).transpose())?;
    Some(Proposal { place: part.place(), old: old?, new: new?, kl_radius })
}

pub fn prediction<N: Number>(
    part: Node<'_>,
    mdp: &Mdp<N>,
    policies: &Policies<N>,
    notes: &mut Vec<String>,
    faults: &mut Faults,
) -> Option<Prediction<N>> {
    let [behavior, target] = ["behavior", "target"].map(|key| named_policy(part, key, policies, faults));
    let weighting = faults.keep(weighting(part, mdp, notes));
    let (feature_count, features) = faults.keep(features(part, mdp))?;
    let initial_weights = faults.keep(initial_weights(part, feature_count))?;
    Some(Prediction {
        place: part.place(),
        behavior: behavior?,
        target: target?,
        feature_count,
        features,
        weighting: weighting?,
        initial_weights,
    })
}

pub fn control<N: Number>(
    part: Node<'_>,
    mdp: &Mdp<N>,
    policies: &Policies<N>,
    notes: &mut Vec<String>,
    faults: &mut Faults,
) -> Option<Control<N>> {
    let behavior = named_policy(part, "behavior", policies, faults);
    let weighting = faults.keep(weighting(part, mdp, notes));
    let features = faults.keep(part.require("features"))?;
    let (feature_count, features) = faults.keep(by_pair::read_features(mdp, features))?;
    let initial_weights = faults.keep(initial_weights(part, feature_count))?;
    Some(Control {
        place: part.place(),
        behavior: behavior?,
        feature_count,
        features,
        weighting: weighting?,
        initial_weights,
    })
}

fn initial_weights<N: Number>(part: Node<'_>, feature_count: usize) -> Result<Option<Vec<N>>, Fault> {
    let Some(node) = part.get("initial_weights") else { return Ok(None) };
    let weights = node.numbers()?;
    if weights.len() != feature_count {
        let cause = format!("there are {} initial weights and {feature_count} features", weights.len());
        return Err(node.place().fault(cause, "give one weight for each feature"));
    }
    Ok(Some(weights))
}

fn features<N: Number>(part: Node<'_>, mdp: &Mdp<N>) -> Result<(usize, Features<N>), Faults> {
    let Some(random) = part.get("random_features") else {
        let (count, rows) = ByState::read(mdp, part.require("features")?, true)?.into_features()?;
        return Ok((count, Features::Given(rows)));
    };
    if part.get("features").is_some() {
        return Err(random.place().fault("there are both features and random_features", "keep one of them").into());
    }
    random.check_keys(&["count", "active"])?;
    let (count, active) = (random.require("count")?.count()?, random.require("active")?.count()?);
    check_feature_size(mdp.size(), count, &random.place())?;
    if active > count {
        return Err(random
            .place()
            .fault(format!("{active} of {count} features cannot be active"), "lower active, or raise count")
            .into());
    }
    Ok((count, Features::Random { active }))
}

fn weighting<N: Number>(part: Node<'_>, mdp: &Mdp<N>, notes: &mut Vec<String>) -> Result<Weighting<N>, Faults> {
    let Some(node) = part.get("weighting") else { return Ok(Weighting::Stationary) };
    match node.text().map(str::trim) {
        Some("stationary") => Ok(Weighting::Stationary),
        Some("uniform") => {
            let (mut weights, share) =
                (vec![N::ZERO; mdp.size()], N::ONE / &N::from_count(mdp.acting_states().count()));
            mdp.acting_states().for_each(|state| weights[state] = share.clone());
            Ok(Weighting::Given(weights))
        }
        Some(word) if !word.contains('.') => Err(node
            .place()
            .fault(format!("unknown weighting {word:?}"), choose_from(word, ["stationary", "uniform"]))
            .into()),
        _ => Ok(Weighting::Given(ByState::read(mdp, node, false)?.into_weighting(notes)?)),
    }
}
