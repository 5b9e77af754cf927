//! The built-in problems. Each is a problem file, read like any other.

/// The JSON Schema of a problem file.
pub const PROBLEM_SCHEMA: &str = include_str!("../problem.schema.json");

/// A problem file that ships with the program.
pub struct BuiltIn {
    /// The name that stands for it on the command line.
    pub name: &'static str,
    /// The file.
    pub text: &'static str,
}

macro_rules! built_in {
    ($($name:literal),*) => {
        &[$(BuiltIn { name: $name, text: include_str!(concat!("../problems/", $name, ".toml")) }),*]
    };
}

/// Every built-in problem.
pub const BUILT_IN: &[BuiltIn] = built_in![
    "baird",
    "baird-control",
    "rare-risk",
    "surrogate-gap",
    "w-to-2w",
    "tsitsiklis-van-roy",
    "kolter",
    "boyan",
    "random-walk",
    "random-walk-inverted",
    "random-walk-dependent",
    "collision"
];

impl BuiltIn {
    /// The problem of this name.
    pub fn find(name: &str) -> Option<&'static Self> {
        BUILT_IN.iter().find(|problem| problem.name == name)
    }

    /// Every name.
    pub fn names() -> impl Iterator<Item = &'static str> + Clone {
        BUILT_IN.iter().map(|problem| problem.name)
    }
}
