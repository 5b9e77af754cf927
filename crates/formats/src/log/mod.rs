//! Reads logs as a stream of episodes, which any estimator can take.

mod calendar;
mod copies;
mod feed;
mod folder;
mod hash;
mod layout;
mod named;
mod order;
mod overlap;
mod policies;
mod policy_columns;
mod seen;
pub(crate) mod states;
mod stored;
mod stretch;
mod time;
mod unnamed;

use surestep_model::{Fault, Faults, Place, Watch};

pub use calendar::{is_calendar_key, is_period};
use copies::{Copies, Fingerprint};
use feed::{Feed, Row};
pub use folder::{LogFile, LogFiles, OpenLog, is_passed_over, natural_order, partitions_of};
use layout::Layout;
pub use layout::is_role as is_log_role;
use named::NamedEpisodes;
pub use order::{Dates, Direction};
pub use policies::Policies;
pub use policy_columns::offered_policies;
pub use stored::{Memory, restore, store};
pub use stretch::Stretch;
use unnamed::UnnamedEpisodes;

use crate::bytes::unsaved;
use crate::roles::Roles;
use crate::table::library::{self, Sought};
use crate::{Input, Reading, Table, is_cost};

const ROWS_BETWEEN_REPORTS: u64 = 1 << 14;

/// One step of an episode.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// The costs and rewards, in the order of [`LogOptions::amounts`].
    pub amounts: &'a [f64],
    /// The target's probability of the action, over the behaviour's.
    pub ratio: f64,
    /// Whether the episode ended by itself here.
    pub terminated: bool,
    /// Both policies over every action, if [`LogOptions::policies`] asks for them.
    pub policies: Option<Policies<'a>>,
}

/// Why a step cannot be taken. The reader adds the row.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// What is wrong.
    pub cause: String,
    /// What to do.
    pub help: String,
}

/// Takes episodes step by step, so that a reader never holds a whole one. Any number may be in progress.
pub trait EpisodeSink {
    /// What it keeps of an episode in progress.
    type Episode;
    /// An episode with no steps.
    fn begin(&self) -> Self::Episode;
    /// Adds the next step to `episode`.
    fn step(&self, episode: &mut Self::Episode, step: Step<'_>) -> Result<(), Refusal>;
    /// Adds all steps of a `stretch`, or none. Returns whether it did; if not, they come again one by one.
    fn stretch(&self, _episode: &mut Self::Episode, _stretch: &Stretch) -> bool {
        false
    }
    /// Counts `episode`, and clears it for reuse. The upper 64 bits of `began` rise with the time of its first step, and
    /// are 0 where the logs have none. The lower rise with its place in them. Its `segment` is empty unless [`LogOptions::segment`] is set.
    fn finish(&mut self, episode: &mut Self::Episode, began: u128, segment: &str);
    /// Refuses to go on once the finished episodes have passed a limit of size.
    fn require_room(&self) -> Result<(), Refusal> {
        Ok(())
    }
}

/// What an episode's name means in a later file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EpisodeIds {
    /// Each file has episodes of its own.
    PerFile,
    /// An episode may go on in a later file.
    Shared,
}

impl EpisodeIds {
    /// Both meanings.
    pub const ALL: [Self; 2] = [Self::Shared, Self::PerFile];

    /// The word that users type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Shared => "shared",
            Self::PerFile => "per-file",
        }
    }
}

/// What to read from logs, and what is declared about them.
#[derive(Clone, Debug)]
pub struct LogOptions {
    /// The costs and rewards to read, by role.
    pub amounts: Vec<String>,
    /// The most steps in an episode.
    pub horizon: Option<u64>,
    /// The discount.
    pub discount: f64,
    /// Whether the target policy made the log.
    pub on_policy: bool,
    /// If steps are to have both policies over every action: the amounts whose predictions are read with them.
    pub policies: Option<Vec<String>>,
    /// What names mean across files. Without it, a name that comes back in a later file must not be in doubt.
    pub episode_ids: Option<EpisodeIds>,
    /// How many unfinished episodes are remembered.
    pub open_episodes: usize,
    /// Whether there are several logs, of which one may be a copy of another.
    pub several_logs: bool,
    /// The header of the column that names each episode's segment.
    pub segment: Option<String>,
}

/// Opens a log in which the `amounts`, and the usual columns, are expected.
pub fn open_log(reading: &Reading, log: &Input, amounts: &[String]) -> Result<Table, Fault> {
    library::open(log, &Sought { reading, amounts, is_role: &|header| layout::is_role(header, amounts) })
}

/// The costs that `table` offers, under the names that a limit would use.
pub fn offered_costs(reading: &Reading, table: &Table) -> Result<Vec<String>, Fault> {
    Ok(Roles::of_table(reading, table, |_| true)?.offered(is_cost))
}

/// What reading showed about the logs.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct LogFindings {
    /// Whether any log said which episodes terminated.
    pub has_endings: bool,
    /// Whether any log had no names for its episodes, and was divided at their endings or first steps.
    pub was_divided: bool,
    /// Which way the episodes run, in the order of the numbers with which they `began`.
    pub direction: Direction,
    /// What orders the episodes, before their places do.
    pub dates: Dates,
}

impl LogFindings {
    fn join(&mut self, other: &Self) {
        self.has_endings |= other.has_endings;
        self.was_divided |= other.was_divided;
    }
}

/// Feeds a sink from one table after another.
pub struct Log<'a, S: EpisodeSink> {
    reading: &'a Reading,
    feed: Feed<'a, S>,
    named: NamedEpisodes<S::Episode>,
    unnamed: UnnamedEpisodes<S::Episode>,
    copies: Copies,
    findings: LogFindings,
}

impl<'a, S: EpisodeSink> Log<'a, S> {
    /// Starts to feed `sink`.
    pub fn new(sink: &'a mut S, options: &'a LogOptions, reading: &'a Reading) -> Self {
        let feed = Feed::new(sink, options);
        Self {
            reading,
            named: NamedEpisodes::default(),
            unnamed: UnnamedEpisodes::new(&feed),
            feed,
            copies: Copies::default(),
            findings: LogFindings::default(),
        }
    }

    /// The sink.
    pub fn sink(&mut self) -> &mut S {
        self.feed.sink
    }

    /// How many files it has been given.
    pub fn files(&self) -> usize {
        self.feed.files.len()
    }

    /// Reads every row of `table`.
    pub fn read(&mut self, table: Table, watch: &Watch) -> Result<(), Faults> {
        self.read_open(OpenLog { table, own_width: None }, watch)
    }

    /// Counts a `file` that holds nothing.
    pub fn pass(&mut self, file: Place) -> Result<(), Fault> {
        self.feed.start_file(file)
    }

    /// Reads every row of a log, which may have none if it is part of a folder.
    pub fn read_open(&mut self, OpenLog { mut table, own_width }: OpenLog, watch: &Watch) -> Result<(), Faults> {
        let options = self.feed.options;
        let mut roles = Roles::of_table(self.reading, &table, |role| layout::is_role(role, &options.amounts))?;
        let layout = Layout::new(&mut roles, &mut table, own_width, options)?;
        self.findings.has_endings |= layout.endings.is_some();
        self.findings.was_divided |= layout.episode.is_none() && layout.marks_episodes();
        self.feed.start_file(table.file().clone())?;
        self.feed.orders_steps_by_time = layout.orders_steps_by_time();
        let mut fingerprint = options.several_logs.then(|| Fingerprint::new(&table, &layout, own_width));
        let mut amounts = vec![0.0; layout.amounts.len()];
        let mut policy_values = Vec::new();
        let mut rows = 0;
        let mut next_report = ROWS_BETWEEN_REPORTS;
        // A fingerprint needs each row on its own.
        let episode_of_stretches = layout.episode_of_stretches().filter(|_| fingerprint.is_none());
        let (mut stretch, mut looked_up_to) = (Stretch::default(), 0);
        while table.advance()? {
            for (amount, &column) in amounts.iter_mut().zip(&layout.amounts) {
                *amount = table.number(column)?;
            }
            let (terminated, truncated) = layout.ending(&table)?;
            let (ratio, policies) = layout.weigh(&mut table, &mut policy_values, options)?;
            let number = layout.step_number(&mut table)?;
            let row = Row {
                step: Step { amounts: &amounts, ratio, terminated, policies },
                truncated,
                number,
                time: self.feed.order.read(&table, layout.time)?,
                segment: &layout.segment_name(&table)?,
                date_rank: self.feed.order.date_rank(),
                position: self.feed.position(table.line()),
            };
            if let Some(fingerprint) = &mut fingerprint {
                fingerprint.add(&table, &amounts);
            }
            match layout.episode {
                Some(column) => self.named.add(&mut self.feed, &table.key(column)?, row)?,
                None => self.unnamed.add(&mut self.feed, row, layout.marks_episodes())?,
            }
            self.feed.require_room(|| table.here())?;
            rows += 1;
            if let Some(column) = episode_of_stretches.filter(|_| table.line() > looked_up_to) {
                let alike = table.rows_named_alike([column]);
                looked_up_to = table.line() + alike as u64;
                if alike > 0
                    && let Some(stretch) = stretch.read(&table, &layout, alike, number, options.on_policy)
                    && self.named.add_stretch(&mut self.feed, stretch)
                {
                    table.skip(stretch.ratios.len());
                    rows += stretch.ratios.len() as u64;
                }
            }
            if rows >= next_report {
                next_report += ROWS_BETWEEN_REPORTS;
                table.report_to(watch)?;
            }
        }
        table.report_to(watch)?;
        if rows == 0 && own_width.is_none() {
            let empty = table.file().fault("the log is empty: it has a header and no rows", "log at least one episode");
            return Err(empty.into());
        }
        roles.settle_late_keys(&table)?;
        if let Some(fingerprint) = fingerprint {
            self.copies.finish(fingerprint, self.feed.files.len() - 1, table.file())?;
        }
        if let Some(time) = layout.time.filter(|_| layout.needs_rows_in_order(options)) {
            self.feed.order.require_steps_forwards(&table, time.column)?;
        }
        Ok(self.named.end_file(&mut self.feed)?)
    }

    /// Counts the unfinished episodes as cut off.
    pub fn finish(mut self) -> Result<LogFindings, Fault> {
        self.named.finish(&mut self.feed)?;
        self.unnamed.finish(&mut self.feed);
        self.feed.require_room(|| Place::option("logs"))?;
        let order = &self.feed.order;
        Ok(LogFindings { direction: order.direction(), dates: order.dates(), ..self.findings })
    }
}
