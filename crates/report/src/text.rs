//! Users' text, made fit to show.

use std::collections::HashMap;

/// Names that would look alike are shown up to this length.
const LONGEST_NAME: usize = 400;

/// Names come from users' files, and a control character in one must not drive the terminal or reorder a line.
pub fn printable(text: &str) -> String {
    let is_hidden = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// At most `most` characters. The middle goes, because names tend to differ at their ends.
pub fn shortened(text: &str, most: usize) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    if characters.len() <= most {
        return characters.into_iter().collect();
    }
    characters[..most / 2].iter().chain(&['…']).chain(&characters[characters.len() - (most - 1) / 2..]).collect()
}

/// `texts`, [`shortened`] so that those which differ still look different: at greater length, or else with a number.
pub fn shortened_apart(texts: &[&str], most: usize) -> Vec<String> {
    let alike = |most: usize| {
        let mut groups: HashMap<String, Vec<&str>> = HashMap::new();
        for &text in texts {
            let group = groups.entry(shortened(text, most)).or_default();
            if !group.contains(&text) {
                group.push(text);
            }
        }
        groups
    };
    let short_groups = alike(most);
    let long_groups = alike(LONGEST_NAME);
    let label = |text: &&str| {
        let short = shortened(text, most);
        if short_groups[&short].len() == 1 {
            return short;
        }
        let long = shortened(text, LONGEST_NAME);
        match long_groups[&long].as_slice() {
            [_] => long,
            group => format!("{short} ({})", 1 + group.iter().take_while(|other| *other != text).count()),
        }
    };
    texts.iter().map(label).collect()
}

/// About how wide `text` is at `size`, erring on the wide side. The reader's font is not known.
pub fn width(text: &str, size: f64) -> f64 {
    let em = |c: char| match c {
        'i' | 'j' | 'l' | '.' | ',' | ' ' | '/' | '\'' | ':' | '(' | ')' => 0.38,
        'm' | 'w' | 'M' | 'W' | '@' | '%' | '…' | '\u{2e80}'.. => 1.0,
        'A'..='Z' | '+' | '−' | '<' | '>' | '=' | '&' => 0.82,
        _ => 0.64,
    };
    size * text.chars().map(em).sum::<f64>()
}

/// The length to which a picture's `text` is stretched or squeezed, so that it keeps within its [`width`] in any font.
pub fn drawn_length(text: &str, size: f64) -> String {
    format!("{:.1}", 0.92 * width(text, size))
}

/// `text`, shortened until it is at most `room` wide at `size`.
pub fn fitted(text: &str, size: f64, room: f64) -> String {
    (2..=80).rev().map(|most| shortened(text, most)).find(|text| width(text, size) <= room).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_only_in_the_middle_stay_apart() {
        let name = |padding: usize, middle: &str| format!("{0}{middle}{0}", "x".repeat(padding));
        let names = [name(20, "a"), name(20, "b"), name(20, "a"), name(900, "a"), name(900, "b"), name(20, "") + "y"];
        let shown = shortened_apart(&names.each_ref().map(String::as_str), 9);
        assert_eq!(shown, [&names[0], &names[1], &names[0], "xxxx…xxxx (1)", "xxxx…xxxx (2)", "xxxx…xxxy"]);
    }
}
