//! The meaning of one cell's text.

use std::borrow::Cow;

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

/// The name without the apostrophe that guards it, or the form that a whole number takes in a column of floats.
#[inline]
pub fn name(text: &str) -> Cow<'_, str> {
    match text.as_bytes() {
        [whole @ .., b'.', b'0'] if is_digits(whole) => text[..whole.len()].into(),
        [b'\'', ..] if needs_guard(&text[1..]) => text[1..].into(),
        // numpy.savetxt writes 3 as 3.000000000000000000e+00.
        [b'0'..=b'9', b'.', fraction @ .., b'e', b'+', _, _] if fraction.len() >= 6 => match text.parse::<f64>() {
            Ok(number) if number.fract() == 0.0 && number < 1e15 => number.to_string().into(),
            _ => text.into(),
        },
        _ => text.into(),
    }
}

fn is_digits(bytes: &[u8]) -> bool {
    !bytes.is_empty() && bytes.iter().all(u8::is_ascii_digit)
}

/// Whether a name is written behind an apostrophe: a spreadsheet would take it for a formula or a number, or reading
/// would change it.
pub fn needs_guard(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    (bare.starts_with(['=', '+', '-', '@', '"']) && bare.parse::<i64>().is_err())
        || bare.strip_suffix(",0").is_some_and(|whole| is_digits(whole.as_bytes()))
        || name(bare) != bare
}

/// A truth value as Python, NumPy, R and spreadsheets write one.
#[inline]
pub fn flag(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_among(["0", "false", "f", "no", "n"]) {
        return Some(false);
    }
    if is_among(["1", "true", "t", "yes", "y"]) {
        return Some(true);
    }
    let number = f64::parse(text).or_else(|_| f64::parse(&text.replace(',', "."))).ok()?;
    (number == 0.0 || number == 1.0).then_some(number == 1.0)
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
#[derive(Clone, Debug, Default)]
pub struct DecimalMark {
    /// Whether the table may use decimal commas at all.
    allows_comma: bool,
    /// Semicolons between cells are the sign of a locale in which a comma is never a thousands separator.
    semicolons: bool,
    /// The columns whose first rows show a decimal comma.
    showing_comma: Vec<usize>,
    saw_comma: bool,
    saw_doubtful_point: bool,
}

impl DecimalMark {
    /// For delimited text, given its first rows.
    pub fn of_text(delimiter: u8, rows: &[Vec<String>]) -> Self {
        let semicolons = delimiter == b';';
        let shows_comma = |cell: &str| {
            cell.contains(',')
                && (semicolons || !may_be_grouped(cell, b','))
                && cell.replace(',', ".").parse::<f64>().is_ok()
        };
        let cells = rows.iter().flat_map(|row| row.iter().enumerate());
        let showing_comma: Vec<usize> =
            cells.filter(|(_, cell)| shows_comma(trimmed(cell))).map(|(column, _)| column).collect();
        let saw_comma = !showing_comma.is_empty();
        Self { allows_comma: true, semicolons, showing_comma, saw_comma, saw_doubtful_point: false }
    }

    /// Heeds only the columns that hold numbers: a name such as `1,0` says nothing of the decimal mark.
    pub fn heed(&mut self, holds_numbers: impl Fn(usize) -> bool) {
        self.saw_comma = self.showing_comma.iter().any(|&column| holds_numbers(column));
    }

    /// Whether a point can only be a decimal point.
    #[inline]
    pub fn is_point(&self) -> bool {
        !self.semicolons && !self.saw_comma
    }

    /// The number, or the cause and the help.
    #[inline]
    pub fn parse<N: Number>(&mut self, text: &str) -> Result<N, (String, &'static str)> {
        if !self.is_point() && may_be_grouped(text, b'.') {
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
