//! The meaning of one cell's text.

use surestep_numeric::{Number, NumberError};

const ONE_MARK: &str = "save the numbers with a decimal point and no thousands separators";

/// The text without the spaces around it, or the quotes that a space after the separator leaves behind.
#[inline]
pub fn trimmed(cell: &str) -> &str {
    let is_plain = |byte: &u8| (b'#'..=b'~').contains(byte);
    if cell.as_bytes().first().is_some_and(is_plain) && cell.as_bytes().last().is_some_and(is_plain) {
        return cell;
    }
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(cell, str::trim)
}

/// The name without the `.0` that a whole number gains in a column of floats, or the apostrophe that guards it.
#[inline]
pub fn name(text: &str) -> &str {
    match text.as_bytes() {
        [whole @ .., b'.' | b',', b'0'] if !whole.is_empty() && whole.iter().all(u8::is_ascii_digit) => {
            &text[..whole.len()]
        }
        [b'\'', ..] if needs_guard(&text[1..]) => &text[1..],
        _ => text,
    }
}

/// Whether a name is written behind an apostrophe: a spreadsheet would run it as a formula, or reading would change it.
pub fn needs_guard(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    (bare.starts_with(['=', '+', '-', '@', '"']) && bare.parse::<i64>().is_err()) || name(bare) != bare
}

/// A truth value as Python, R and spreadsheets write one.
#[inline]
pub fn flag(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| name(text).eq_ignore_ascii_case(word));
    if is_among(["0", "false", "f", "no", "n"]) {
        Some(false)
    } else {
        is_among(["1", "true", "t", "yes", "y"]).then_some(true)
    }
}

/// Whether `text` may be a whole number with `mark` between its thousands, as `1,234` may.
fn may_be_grouped(text: &str, mark: u8) -> bool {
    match text.trim_start_matches(['-', '+', '−']).as_bytes() {
        [b'1'..=b'9', whole @ .., found, a, b, c] => {
            *found == mark && whole.len() < 3 && whole.iter().chain([a, b, c]).all(u8::is_ascii_digit)
        }
        _ => false,
    }
}

/// What a table has shown about its decimal mark.
#[derive(Clone, Copy, Debug, Default)]
pub struct DecimalMark {
    /// Whether the table may use decimal commas at all.
    allows_comma: bool,
    /// Semicolons between cells are the sign of a locale in which a comma is never a thousands separator.
    semicolons: bool,
    saw_comma: bool,
    saw_doubtful_point: bool,
}

impl DecimalMark {
    /// For delimited text, given the cells of its first rows.
    pub fn of_text<'a>(delimiter: u8, cells: impl Iterator<Item = &'a str>) -> Self {
        let semicolons = delimiter == b';';
        let shows_comma = |cell: &str| {
            cell.contains(',')
                && (semicolons || !may_be_grouped(cell, b','))
                && cell.replace(',', ".").parse::<f64>().is_ok()
        };
        Self {
            allows_comma: true,
            semicolons,
            saw_comma: cells.map(trimmed).any(shows_comma),
            saw_doubtful_point: false,
        }
    }

    /// The number, or the cause and the mend.
    #[inline]
    pub fn parse<N: Number>(&mut self, text: &str) -> Result<N, (String, &'static str)> {
        if (self.semicolons || self.saw_comma) && may_be_grouped(text, b'.') {
            self.saw_doubtful_point = true;
            if self.saw_comma {
                return Err((
                    "is ambiguous: the table has decimal commas, so this point may separate thousands".into(),
                    ONE_MARK,
                ));
            }
        }
        if self.saw_comma && text.contains(',') {
            self.parse_with_comma(text)
        } else {
            N::parse(text).or_else(|_| self.parse_with_comma(text))
        }
    }

    fn parse_with_comma<N: Number>(&mut self, text: &str) -> Result<N, (String, &'static str)> {
        let explain = |error: NumberError| {
            (error.to_string(), if text.contains(',') { ONE_MARK } else { "write a number such as 0.25, 1e-3 or 1/3" })
        };
        let number =
            N::parse(&if self.allows_comma { text.replace(',', ".") } else { text.to_owned() }).map_err(explain)?;
        if !self.saw_comma && !self.semicolons && may_be_grouped(text, b',') {
            return Err(("is ambiguous: its comma may mark decimals or thousands".into(), ONE_MARK));
        }
        if self.saw_doubtful_point {
            return Err(("has a decimal comma, so the points in earlier rows may separate thousands".into(), ONE_MARK));
        }
        self.saw_comma = true;
        Ok(number)
    }
}
