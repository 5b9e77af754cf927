//! Whether a file with the content of a log that is gone is that log, under another path.
//!
//! Reading it again would count its episodes twice. But small logs agree by chance, and passing over those would leave
//! episodes out for their outcomes. So a doubt is refused.

use std::path::Path;

use surestep_formats::{LogFile, OpenLog, Reading, is_calendar_key, is_log_role, normalize_header, partitions_of};
use surestep_model::Fault;

use super::GateOptions;

/// A log that a state has read, and that is no longer where it was.
pub struct Gone<'a> {
    pub name: &'a str,
    /// Its path below the folder that was given.
    pub within: &'a Path,
    /// Whether it was last written at the same time as the file that may be it. Renaming keeps that time.
    pub is_as_old: bool,
}

pub struct Moves<'a> {
    pub reading: &'a Reading,
    pub options: &'a GateOptions,
}

impl Moves<'_> {
    /// Whether a folder with this plain `key` gives `log` a column that bears on the answer.
    fn plays_a_role(&self, key: &str, log: &OpenLog) -> bool {
        let is_key = |header: &String| normalize_header(header) == key;
        let is_mapped = |(role, header): &(String, String)| {
            is_key(header) || (role == "time" && is_calendar_key(key) && is_calendar_key(&normalize_header(header)))
        };
        let has_role = self.options.nightly.by.iter().any(is_key)
            || self.reading.columns.iter().any(is_mapped)
            || is_log_role(key, &self.options.named_costs());
        has_role && !log.has_own_column(key) && !self.reading.ignore.iter().any(is_key)
    }

    /// Whether `file` is the log that is `gone`. Refuses it if that is in doubt, or if it would now be read otherwise.
    pub fn is_move(&self, file: &LogFile, gone: &Gone<'_>) -> Result<bool, Fault> {
        if self.options.distinct_logs && !gone.is_as_old {
            return Ok(false);
        }
        let Some(mut log) = file.open(self.reading, &self.options.named_costs())? else { return Ok(gone.is_as_old) };
        if !log.table.advance()? {
            return Ok(gone.is_as_old);
        }
        let plain = |partitions: Vec<(String, String)>| -> Vec<(String, String)> {
            partitions.into_iter().map(|(key, value)| (normalize_header(&key), value)).collect()
        };
        let (before, now) = (plain(partitions_of(gone.within)), plain(file.partitions()));
        let mut changed = before.iter().chain(&now).filter(|pair| before.contains(pair) != now.contains(pair));
        let same = format!("this log has the same content as {}, which the state has read", gone.name);
        let if_distinct =
            if gone.is_as_old { "" } else { "; only if these really are different episodes, pass --distinct-logs" };
        match changed.find(|(key, _)| self.plays_a_role(key, &log)) {
            Some((key, _)) => Err(file.input.place().fault(
                format!("{same}, and its folders give it another {key:?}, which plays a role"),
                format!("move it back, or read all the logs again with a new --state{if_distinct}"),
            )),
            None if gone.is_as_old => Ok(true),
            None => Err(file.input.place().fault(
                format!("{same}, and was written at another time, so it may be that log or another"),
                format!("if it is that log, leave it out, or move logs in a way that keeps their times{if_distinct}"),
            )),
        }
    }
}
