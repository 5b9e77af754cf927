//! Reads a timestamp as nanoseconds since 1970 in UTC.

use crate::table::calendar::{date_text, days_since_1970};

const NANOSECONDS: i128 = 1_000_000_000;
/// As seconds this is 1973. A smaller number is no timestamp.
const LEAST_EPOCH: i128 = 100_000_000;

/// The text that is still to be read.
struct Rest<'a>(&'a str);

impl Rest<'_> {
    fn skip(&mut self, marks: &[char]) -> bool {
        self.0.strip_prefix(marks).map(|rest| self.0 = rest).is_some()
    }

    fn starts_with_digit(&self) -> bool {
        self.0.starts_with(|letter: char| letter.is_ascii_digit())
    }

    /// A number of exactly this many digits, which is at most `most`.
    fn number(&mut self, digits: usize, most: i64) -> Option<i64> {
        let (number, rest) = self.0.split_at_checked(digits)?;
        self.0 = rest;
        let add = |sum: i64, byte: u8| byte.is_ascii_digit().then(|| 10 * sum + i64::from(byte - b'0'));
        number.bytes().try_fold(0, add).filter(|&number| number <= most)
    }

    /// The minutes or seconds that come next, or 0.
    fn sixtieths(&mut self, most: i64) -> Option<i64> {
        if self.skip(&[':']) || self.starts_with_digit() { self.number(2, most) } else { Some(0) }
    }

    /// The decimals that come next, in billionths.
    fn billionths(&mut self) -> i128 {
        let (mut sum, mut place) = (0, 1_000_000_000);
        if self.skip(&['.', ',']) {
            while self.starts_with_digit() {
                place /= 10;
                sum += place * self.number(1, 9).unwrap_or_default();
            }
        }
        sum.into()
    }

    /// The seconds by which the zone is ahead of UTC.
    fn zone(&mut self) -> Option<i64> {
        self.skip(&[' ']);
        if matches!(self.0, "" | "Z" | "z" | "UTC" | "GMT") {
            return Some(0);
        }
        let sign = if self.skip(&['-', '−']) { -1 } else { self.skip(&['+']).then_some(1)? };
        let seconds = 3_600 * self.number(2, 23)? + 60 * self.sixtieths(59)?;
        // A zone's name may follow its offset, as in +01:00[Europe/Paris].
        (self.0.is_empty() || self.0.starts_with('[') || self.0 == " UTC").then_some(sign * seconds)
    }
}

/// A date in ISO 8601, with or without its separators, a time of day and a zone.
fn written(text: &str) -> Option<i128> {
    let mut rest = Rest(text);
    let year = rest.number(4, 2_261).filter(|&year| year >= 1_900)?;
    let is_separated = rest.skip(&['-', '/']);
    let month = rest.number(2, 12).filter(|&month| month > 0)?;
    (rest.skip(&['-', '/']) == is_separated).then_some(())?;
    let day = rest.number(2, 31).filter(|&day| day > 0)?;
    let days = days_since_1970(year, month, day);
    (day <= 28 || date_text(days).ends_with(&day.to_string())).then_some(())?;
    let (mut seconds, mut billionths) = (86_400 * days, 0);
    // Of bare digits, only 14 are a date and a time. Other lengths count from 1970.
    if rest.skip(&['T', 't', ' ']) || (text.len() == 14 && rest.starts_with_digit()) {
        seconds += 3_600 * rest.number(2, 24)? + 60 * rest.sixtieths(59)? + rest.sixtieths(60)?;
        billionths = rest.billionths();
        seconds -= rest.zone()?;
    } else if !rest.0.is_empty() {
        return None;
    }
    Some(i128::from(seconds) * NANOSECONDS + billionths)
}

/// Seconds, milliseconds, microseconds or nanoseconds since 1970. From 1973 on, the size tells which.
fn counted(text: &str) -> Option<i128> {
    if text.contains(['e', 'E']) {
        return counted(&text.parse::<f64>().ok().filter(|number| number.is_finite())?.to_string());
    }
    let (whole, decimals) = text.split_at(text.find(['.', ',']).unwrap_or(text.len()));
    let whole = i128::from(whole.parse::<i64>().ok()?);
    let mut rest = Rest(decimals);
    let billionths = rest.billionths();
    let per_second = [1, 1_000, 1_000_000, NANOSECONDS].into_iter().rfind(|unit| whole >= LEAST_EPOCH * unit)?;
    rest.0.is_empty().then_some((whole * NANOSECONDS + billionths) / per_second)
}

/// The moment that `text` stands for, if it is a timestamp. One without a zone is in UTC.
pub fn timestamp(text: &str) -> Option<i64> {
    written(text).or_else(|| counted(text))?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::timestamp;

    #[test]
    fn every_form_of_a_moment_is_that_moment() {
        // From `date -u -d 2024-02-29T23:30:15 +%s`.
        let forms = "2024-02-29T23:30:15.25Z|2024-02-29 23:30:15.250|2024-03-01T05:00:15,25+05:30|\
                     2024/02/29 15:30:15.25 -0800|20240229T233015.25Z|2024-03-01T00:30:15.25+01:00[Europe/Paris]|\
                     2024-02-29 23:30:15.250000000001 UTC|1709249415.25|1709249415250|1709249415250000|\
                     1709249415250000000|1.70924941525e9";
        forms.split('|').for_each(|form| assert_eq!(timestamp(form), Some(1_709_249_415_250_000_000), "{form}"));
        for form in ["2024-02-29", "20240229", "2024-02-29T00", "20240229000000", "2024-02-28T24:00"] {
            assert_eq!(timestamp(form), Some(1_709_164_800_000_000_000), "{form}");
        }
    }

    #[test]
    fn what_is_no_timestamp_is_not_read() {
        let forms = "|03/04/2026|2023-02-29|2026-04-31|2026-13-01|2026-03-01T25:00|2026-03-01 10:00 PST|\
                     2026-03-01 10:00 PM|12|-5|1e400|99999999999|202é-03-01|2026-03";
        forms.split('|').for_each(|form| assert_eq!(timestamp(form), None, "{form}"));
    }
}
