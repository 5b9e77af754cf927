//! Options inside messages, which each front end spells in its own way.
//!
//! A message names an option as `--max-cost`, and one with a value between backticks, as `` `--ignore count` ``. The user's
//! own text stands in double quotes, and is never touched.

/// An option that a message names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mention<'a> {
    /// The name of its Rust field, such as `max_cost`.
    pub option: &'a str,
    /// The value that the message gives it, as a shell would take it.
    pub value: Option<&'a str>,
    /// The flag and its value as they stand in the message.
    pub written: &'a str,
}

/// How a front end writes an option. `None` leaves the text as it is.
pub type Spelling = fn(Mention<'_>) -> Option<String>;

/// The command line's spelling, which is also that of [`Display`](std::fmt::Display).
pub fn as_flag(mention: Mention<'_>) -> Option<String> {
    Some(mention.written.to_owned())
}

/// The length of the quoted string that `text` starts with, if its quote closes.
fn quoted_length(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    let closes = |letter: char| {
        let closes = letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        closes
    };
    Some(text.strip_prefix('"')?.find(closes)? + 2)
}

/// The option that `text` starts with in this `spelling`, and its length in `text`.
fn spelled_mention(text: &str, spelling: Spelling) -> Option<(String, usize)> {
    let (flag, value, length) = match text.strip_prefix("`--") {
        Some(rest) => {
            let inside = rest.split_once('`')?.0;
            let (flag, value) =
                inside.split_once([' ', '=']).map_or((inside, None), |(flag, value)| (flag, Some(value)));
            (flag, value, inside.len() + "`--`".len())
        }
        None => {
            let flag =
                text.strip_prefix("--")?.split(|letter: char| !letter.is_ascii_lowercase() && letter != '-').next()?;
            (flag, None, flag.len() + "--".len())
        }
    };
    let option = Some(flag.replace('-', "_")).filter(|option| option.starts_with(char::is_alphabetic))?;
    Some((spelling(Mention { option: &option, value, written: text[..length].trim_matches('`') })?, length))
}

/// `text` with each option in this `spelling`.
pub fn respelled(text: &str, spelling: Spelling) -> String {
    let mut written = String::new();
    let mut rest = text;
    while let Some(letter) = rest.chars().next() {
        let starts_word = written.chars().next_back().is_none_or(|last| last.is_whitespace() || last == '(');
        let length = match starts_word.then(|| spelled_mention(rest, spelling)).flatten() {
            Some((spelled, length)) => {
                written += &spelled;
                length
            }
            None => {
                let length = quoted_length(rest).unwrap_or(letter.len_utf8());
                written += &rest[..length];
                length
            }
        };
        rest = &rest[length..];
    }
    written
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_respelled_and_the_users_text_is_not() {
        let text = r#"state "a \" --max-cost" in x--y: raise --max-cost, or pass `--ignore 'my count'` -- or `this`"#;
        let as_keyword: Spelling = |mention| Some(format!("{}={}", mention.option, mention.value.unwrap_or("…")));
        assert_eq!(
            respelled(text, as_keyword),
            r#"state "a \" --max-cost" in x--y: raise max_cost=…, or pass ignore='my count' -- or `this`"#
        );
        assert_eq!(respelled(text, as_flag), text.replacen('`', "", 2));
    }
}
