//! The help for a name that is not known.

use surestep_model::listing;

/// The one of the `known` names that `typed` may be a slip for.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.to_lowercase().chars().take(100).collect();
    let scored = known.into_iter().take(10_000).map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name));
    scored.max_by(|one, other| one.0.total_cmp(&other.0)).filter(|(likeness, _)| *likeness > 0.85).map(|(_, name)| name)
}

/// Suggests the nearest of the `known` names, or lists them if none is near.
pub fn choose_from<'a>(typed: &str, known: impl IntoIterator<Item = &'a str> + Clone) -> String {
    nearest(typed, known.clone())
        .map_or_else(|| format!("the choices are {}", listing(known)), |name| format!("did you mean {name:?}?"))
}
