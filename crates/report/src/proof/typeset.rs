//! LaTeX as MathML, which browsers typeset by themselves.
//!
//! Browsers break no line inside a formula, and the reader's font is not known. So a formula is set as small pieces, which
//! flow like words: its terms, and the columns of its matrices. Then it fits any page, and nothing needs to be cut off.

use std::sync::LazyLock;

use math_core::{LatexToMathML, MathCoreConfig, MathDisplay};
use maud::{Markup, PreEscaped, html};

/// A line may break before each of these.
const BREAKS: [&str; 9] = [" = ", " + ", " - ", " < ", " > ", r" \le ", r" \ge ", r" \quad ", r"\,("];
/// A product with more bytes of LaTeX than this may break between its factors too.
const LONG_PRODUCT: usize = 16;

fn mathml(latex: &str) -> Markup {
    static CONVERTER: LazyLock<LatexToMathML> =
        LazyLock::new(|| LatexToMathML::new(MathCoreConfig::default()).expect("there are no macros to parse"));
    match CONVERTER.convert_with_local_counter(latex, MathDisplay::Inline) {
        // A control character is what an escape has left of a command, and the converter would take it for a space.
        Ok(mathml) if !latex.contains(char::is_control) => PreEscaped(mathml),
        _ => html! { code.untypeset { (latex) } },
    }
}

/// Whether a line may break between `term` and the `rest` of its formula.
fn may_break(term: &str, rest: &str) -> bool {
    let is_between_factors = term.ends_with(')') && rest.starts_with(' ');
    BREAKS.iter().any(|it| rest.starts_with(it)) || (is_between_factors && term.len() > LONG_PRODUCT)
}

/// `latex`, cut at each break outside braces.
fn terms(latex: &str) -> Vec<&str> {
    let mut terms = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (at, character) in latex.char_indices() {
        match character {
            '{' => depth += 1,
            '}' => depth -= 1,
            _ if depth == 0 && may_break(&latex[start..at], &latex[at..]) => {
                terms.push(&latex[start..at]);
                start = at;
            }
            _ => {}
        }
    }
    terms.push(&latex[start..]);
    terms.retain(|term| !term.trim().is_empty());
    terms
}

fn line(latex: &str) -> Markup {
    html! {
        @for (at, term) in terms(latex).into_iter().enumerate() {
            // An empty operand keeps the spacing of a sign that stands between two terms.
            @if at == 0 { (mathml(term)) } @else { wbr; (mathml(&format!(r"\mathrm{{}}{term}"))) }
        }
    }
}

/// The `body` of a matrix environment, a column at a time.
fn matrix(body: &str) -> Markup {
    let rows: Vec<Vec<&str>> = body.split(r"\\").map(|row| row.split('&').collect()).collect();
    html! {
        span.matrix {
            @for column in 0..rows[0].len() {
                span.column { @for row in &rows { span { (mathml(row[column])) } } }
            }
        }
    }
}

pub fn formula(latex: &str) -> Markup {
    let parts = latex
        .split_once(r"\begin{matrix}")
        .and_then(|(before, rest)| Some((before, rest.split_once(r"\end{matrix}")?)));
    match parts {
        Some((before, (body, after))) => html! { (line(before)) (matrix(body)) (formula(after)) },
        None => line(latex),
    }
}

/// Words, with LaTeX between dollar signs.
pub fn prose(words: &str) -> Markup {
    html! { @for (at, part) in words.split('$').enumerate() { @if at % 2 == 0 { (part) } @else { (formula(part)) } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_breaks_between_terms_and_never_inside_braces() {
        assert_eq!(terms(r"p = \frac{a + b}{2} - z^{n - 1}"), ["p", r" = \frac{a + b}{2}", " - z^{n - 1}"]);
    }

    #[test]
    fn a_command_that_lost_its_backslash_to_an_escape_is_not_typeset() {
        for first in ['\r', '\t', '\n', '\0'] {
            assert!(formula(&format!("{first}ho")).0.contains("untypeset"));
        }
    }

    /// Outside a raw string, Rust reads the start of a command such as ρ's, ⊤'s or ν's as a control character.
    #[test]
    fn every_backslash_of_every_proof_is_in_a_raw_string() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src/proof");
        for file in folder.read_dir().unwrap() {
            let path = file.unwrap().path();
            let source = std::fs::read_to_string(&path).unwrap();
            let parts: Vec<&str> = source.split("#[cfg(test)]").next().unwrap().split('"').collect();
            for pair in parts.chunks_exact(2) {
                assert!(pair[0].ends_with('r') || !pair[1].contains('\\'), "{}: {}", path.display(), pair[1]);
            }
        }
    }
}
