//! `examples`: the built-in problems.

use std::path::Path;

use surestep_formats::{BUILT_IN, BuiltIn, Overrides, choose_from, parse_problem};
use surestep_model::{Faults, Place};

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
