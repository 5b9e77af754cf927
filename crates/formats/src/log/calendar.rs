//! Folders that divide logs by the calendar, as `year=2026/month=3` and `date=2026-03-01/hour=8` do.

use super::time::timestamp;

const MINUTE: i64 = 60_000_000_000;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

const DATES: [&str; 4] = ["date", "dt", "ds", "day"];
const HOURS: [&str; 2] = ["hour", "hr"];

/// Whether a plain `key` can be part of a time that `moment` puts together.
pub fn is_calendar_key(key: &str) -> bool {
    DATES.contains(&key) || HOURS.contains(&key) || matches!(key, "year" | "month" | "minute")
}

/// Whether a folder with this plain `key` and this `value` seems to hold a period of time.
pub fn is_period(key: &str, value: &str) -> bool {
    is_calendar_key(key) || matches!(key, "week" | "quarter") || timestamp(value).is_some()
}

/// A column that a folder gives.
pub struct Part<'a> {
    pub column: usize,
    pub key: &'a str,
    pub value: &'a str,
}

/// When the period that the `parts` name begins, and the columns of those that name it. No unit may be skipped.
pub fn moment(parts: &[Part<'_>]) -> Option<(i64, Vec<usize>)> {
    let number = |keys: &[&str], most: u16| {
        let part = parts.iter().find(|part| keys.contains(&part.key))?;
        Some((i64::from(part.value.parse::<u16>().ok().filter(|&number| number <= most)?), part.column))
    };
    let whole_date = parts.iter().filter(|part| DATES.contains(&part.key)).find_map(|part| {
        timestamp(part.value).filter(|start| start % DAY == 0).map(|start| (start, vec![part.column]))
    });
    let (mut start, mut columns) = match whole_date {
        Some(date) => date,
        None => {
            let units = [number(&["year"], 9_999), number(&["month"], 12), number(&["day"], 31)];
            let (values, columns): (Vec<i64>, Vec<usize>) = units.into_iter().map_while(|unit| unit).unzip();
            let [month, day] = [1, 2].map(|unit| values.get(unit).unwrap_or(&1));
            let start = timestamp(&format!("{}-{month:02}-{day:02}", values.first()?))?;
            if values.len() < units.len() {
                return Some((start, columns));
            }
            (start, columns)
        }
    };
    for (unit, length) in [(number(&HOURS, 24), HOUR), (number(&["minute"], 59), MINUTE)] {
        let Some((count, column)) = unit else { break };
        start = start.checked_add(count * length)?;
        columns.push(column);
    }
    Some((start, columns))
}
