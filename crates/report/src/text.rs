//! Users' text, made fit to show.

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
