//! Puts rows in the order of time, as far as the log shows it.
//!
//! The order must not depend on outcomes. In a shuffled file, long episodes tend to appear first. So where the steps are
//! out of order and no times say more, the episodes follow their names and not their first appearance.

use surestep_stacks::Row;

use super::Unlinked;
use super::episodes::Episodes;

const BY_TIME: &str = "The rows were put in the order of their times.";
const BY_NAME: &str =
    "The steps were out of order, so the rows were sorted by episode and step. Later episodes need later names.";

/// Whether `within` never falls within an episode.
fn is_in_turn(rows: &[Row], episodes: usize, within: &[u64]) -> bool {
    let mut latest = vec![0; episodes];
    rows.iter().zip(within).all(|(row, &now)| std::mem::replace(&mut latest[row.previous as usize], now) <= now)
}

fn rearrange<T: Copy>(values: &mut Vec<T>, order: &[u32]) {
    if !values.is_empty() {
        *values = order.iter().map(|&row| values[row as usize]).collect();
    }
}

/// Sorts the rows if they need it, and then says so. Unless times `are_global`, they order only an episode's steps.
pub fn sort(unlinked: &mut Unlinked, episodes: &Episodes, are_global: bool) -> Option<&'static str> {
    let all_times = std::mem::take(&mut unlinked.times);
    let rows = &unlinked.log.rows;
    let times: &[u64] = if are_global { &all_times } else { &[] };
    let within = if unlinked.steps.is_empty() { &all_times } else { &unlinked.steps };
    if times.is_sorted() && is_in_turn(rows, episodes.count(), within) {
        return None;
    }
    // Rows of one time, such as a date, follow the names too.
    let ranks = episodes.ranks();
    let mut order: Vec<u32> = (0..rows.len() as u32).collect();
    order.sort_by_key(|&row| {
        let row = row as usize;
        (times.get(row), ranks[rows[row].previous as usize], within[row])
    });
    let note = if times.is_empty() { BY_NAME } else { BY_TIME };
    drop(all_times);

    rearrange(&mut unlinked.steps, &order);
    rearrange(&mut unlinked.is_truncated, &order);
    unlinked.log.amounts.iter_mut().for_each(|(_, amounts)| rearrange(amounts, &order));
    rearrange(&mut unlinked.log.rows, &order);
    unlinked.places.read_as = order;
    Some(note)
}
