//! Days since 1970 in the Gregorian calendar.

/// The calendar repeats after 400 years.
const DAYS_IN_AN_ERA: i64 = 146_097;
/// From 1 March of the year 0. A year that starts in March has its leap day last.
const DAYS_BEFORE_1970: i64 = 719_468;

/// The date as in 2026-03-31.
pub fn date_text(days_since_1970: i64) -> String {
    let days = days_since_1970 + DAYS_BEFORE_1970;
    let day_of_era = days.rem_euclid(DAYS_IN_AN_ERA);
    let year_of_era = (day_of_era - day_of_era / 1_460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
    let day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
    // From March on, every five months have 153 days.
    let months_since_march = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * months_since_march + 2) / 5 + 1;
    let month = (months_since_march + 2) % 12 + 1;
    let year = 400 * days.div_euclid(DAYS_IN_AN_ERA) + year_of_era + i64::from(month <= 2);
    format!("{year:04}-{month:02}-{day:02}")
}

/// The inverse of [`date_text`].
pub fn days_since_1970(year: i64, month: i64, day: i64) -> i64 {
    let year = year - i64::from(month <= 2);
    let year_of_era = year.rem_euclid(400);
    let day_of_year = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
    let day_of_era = 365 * year_of_era + year_of_era / 4 - year_of_era / 100 + day_of_year;
    DAYS_IN_AN_ERA * year.div_euclid(400) + day_of_era - DAYS_BEFORE_1970
}

#[cfg(test)]
mod tests {
    #[test]
    fn known_days_have_their_dates() {
        for (days, date) in [(0, "1970-01-01"), (-1, "1969-12-31"), (11_016, "2000-02-29"), (47_541, "2100-03-01")] {
            assert_eq!(super::date_text(days), date);
        }
    }
}
