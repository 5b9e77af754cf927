//! Divides a log that does not name its episodes: after each ending, and before each first step.

use surestep_model::Fault;

use super::feed::{Feed, Position, Row, Running};
use super::{EpisodeIds, EpisodeSink};

#[derive(serde::Serialize, serde::Deserialize)]
pub struct UnnamedEpisodes<E> {
    running: Running<E>,
    last_time: Option<f64>,
    /// The number of an episode's first step, once the log has shown it.
    pub first_step: Option<u64>,
    /// A row of the file that was read last.
    file: Position,
}

impl<E> UnnamedEpisodes<E> {
    pub fn new<S: EpisodeSink<Episode = E>>(feed: &Feed<'_, S>) -> Self {
        Self { running: feed.begin(), last_time: None, first_step: None, file: Position::default() }
    }

    pub fn is_open(&self) -> bool {
        self.running.steps > 0
    }

    /// Adds a row. Unless the log `marks_episodes` by endings or step numbers, each row is an episode.
    #[inline]
    pub fn add<S: EpisodeSink<Episode = E>>(
        &mut self,
        feed: &mut Feed<'_, S>,
        row: Row<'_>,
        marks_episodes: bool,
    ) -> Result<(), Fault> {
        if self.running.steps > 0 && self.starts_anew(feed, &row)? {
            feed.finish(&mut self.running);
        }
        self.check_turn(feed, &row)?;
        feed.keep_segment(&mut self.running, &row)?;
        if self.running.steps == 0 {
            feed.order.episode_times.follow(row.time);
        } else {
            feed.order.step_times.compare(self.last_time, row.time);
        }
        self.last_time = row.time;
        self.file = row.position;
        feed.step(&mut self.running, row.step, row.position, row.date_rank)?;
        if row.step.terminated || row.truncated || !marks_episodes {
            feed.finish(&mut self.running);
        }
        Ok(())
    }

    /// Whether `row` starts an episode although the one before has not ended.
    fn starts_anew<S: EpisodeSink>(&self, feed: &Feed<'_, S>, row: &Row<'_>) -> Result<bool, Fault> {
        match (row.number, feed.options.episode_ids) {
            (Some(number), _) => Ok(Some(number) == self.first_step),
            _ if row.position.is_in_file_of(self.file) => Ok(false),
            (None, Some(scope)) => Ok(scope == EpisodeIds::PerFile),
            (None, None) => Err(feed.place(row.position).fault(
                format!(
                    "{} stops within an episode, and this may be the rest of it or another",
                    feed.place(self.file).source
                ),
                "pass `--episode-ids shared` if episodes go on in the next file, or `--episode-ids per-file` if they never do",
            )),
        }
    }

    /// Requires that `row` is the step that is due.
    #[inline]
    fn check_turn<S: EpisodeSink<Episode = E>>(&mut self, feed: &Feed<'_, S>, row: &Row<'_>) -> Result<(), Fault> {
        if let Some(number) = row.number {
            let due = *self.first_step.get_or_insert(number.min(1)) + self.running.steps;
            if number != due {
                return Err(feed.place(row.position).fault(
                    format!("this is step {number} where step {due} is due, and the log has no episode column"),
                    "add an episode column, or put each episode's rows together and in order; only if the step \
                     column just counts the rows, pass `--ignore step`",
                ));
            }
        }
        if !feed.is_complete(&self.running) {
            return Ok(());
        }
        // Dividing at the horizon instead would count the parts of a longer episode as cheap episodes.
        let began = feed.place(self.running.began).line.unwrap_or_default();
        let counter = if row.number.is_some() {
            "; only if the step column just counts independent rows, pass `--ignore step`"
        } else {
            ""
        };
        Err(feed.place(row.position).fault(
            format!(
                "the episode from line {began} has not terminated after {} steps, which is the horizon",
                self.running.steps
            ),
            format!(
                "raise --horizon to the most steps that an episode can have; if a time limit ends episodes, add an \
                 episode or a truncated column{counter}"
            ),
        ))
    }

    pub fn finish<S: EpisodeSink<Episode = E>>(&mut self, feed: &mut Feed<'_, S>) {
        feed.finish(&mut self.running);
    }
}
