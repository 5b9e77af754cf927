//! The mend for a name that is not known.

use surestep_model::listing;

/// Suggests the nearest of the `known` names, or lists them if none is near.
pub fn choose_from<'a>(typed: &str, known: impl IntoIterator<Item = &'a str> + Clone) -> String {
    let typed: String = typed.to_lowercase().chars().take(100).collect();
    let scored =
        known.clone().into_iter().take(10_000).map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name));
    match scored.max_by(|one, other| one.0.total_cmp(&other.0)) {
        Some((likeness, name)) if likeness > 0.85 => format!("did you mean {name:?}?"),
        _ => format!("the choices are {}", listing(known)),
    }
}
