//! `examples`: the built-in problems.

use std::path::Path;

use surestep_formats::{BUILT_IN, BuiltIn, Overrides, choose_from, parse_problem};
use surestep_model::{Faults, Place};
#[cfg(feature = "cli")]
use surestep_report::{Figure, Page, Picture, Summary};

/// A built-in problem.
#[derive(Clone, Debug)]
pub struct Example {
    /// The name that stands for it.
    pub name: &'static str,
    /// Its title.
    pub title: String,
    /// Its problem file.
    pub text: &'static str,
}

/// The built-in problem `name`, or all of them.
///
/// # Errors
/// If there is none of that name.
pub fn examples(name: Option<&str>) -> Result<Vec<Example>, Faults> {
    if let Some(name) = name.filter(|name| BuiltIn::find(name).is_none()) {
        return Err(Place::of(name)
            .fault("there is no such built-in problem", choose_from(name, BuiltIn::names()))
            .into());
    }
    let describe = |&BuiltIn { name, text }: &BuiltIn| {
        let problem = parse_problem::<f64>(text, Place::of(name), Path::new(""), &Overrides::default())?;
        Ok(Example { name, title: problem.name.unwrap_or_default(), text })
    };
    BUILT_IN.iter().filter(|problem| name.is_none_or(|name| name == problem.name)).map(describe).collect()
}

/// The files of `examples` as a page.
#[cfg(feature = "cli")]
pub(crate) fn page(examples: &[Example]) -> Page<'static> {
    let mut summary = Summary::new("Built-in problems");
    summary.table(["Name", "Title"], examples.iter().map(|it| [it.name.to_owned(), it.title.clone()]));
    let advice =
        "Give a name to any command, as in surestep analyze baird, or edit a copy from surestep examples NAME.";
    let figures = examples.iter().map(|it| Figure::new(it.name, Picture::Listing(it.text.to_owned()), "")).collect();
    Page { summary, advice: vec![advice.to_owned()], figures, certificate: None }
}
