//! Tables that fit any page. Where its columns have no room side by side, each row is set as labelled values.

use maud::{Markup, html};

use crate::text::{shortened, shortened_apart, width};

const MOST_ROWS: usize = 100;
pub const LONGEST_CELL: usize = 100;
const LONGEST_LABEL: usize = 40;
/// Only a word longer than this, and so longer than any number, may break.
const LONGEST_WORD: usize = 20;
/// In widths of a digit: the room that a column of such words needs, and that between two columns.
const LONG_WORD_ROOM: f64 = 12.0;
const GAP: f64 = 1.5;
/// A table's need of room is rounded up to a multiple of the first. No page has room for the second.
const ROOM_STEP: usize = 4;
const MOST_ROOM: usize = 160;

fn has_long_word(cell: &str) -> bool {
    cell.split(' ').any(|word| word.chars().count() > LONGEST_WORD)
}

/// The room for the longest word of each column, in widths of a digit. The browser knows that width as `ch`.
fn room(rows: &[Vec<String>]) -> usize {
    let of_word = |word: &str| (width(word, 1.0) / width("0", 1.0)).max(word.chars().count() as f64);
    let of_cell = |cell: &String| {
        if has_long_word(cell) { LONG_WORD_ROOM } else { cell.split(' ').map(of_word).fold(0.0, f64::max) }
    };
    let of_column =
        |column: usize| GAP + rows.iter().filter_map(|row| row.get(column)).map(of_cell).fold(0.0, f64::max);
    let total: f64 = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(of_column).sum();
    (total.ceil() as usize).next_multiple_of(ROOM_STEP).min(MOST_ROOM)
}

/// The rules that stack a table where it has less room than it needs. They set what `style.css` reads.
pub fn style() -> String {
    let rule = |room: usize| {
        format!(
            "@container (width < {room}ch) {{ .surestep .needs-{room} {{ \
             --block: block; --head: none; --row: flex; --label: inline; --cell-rule: 0; --wrap: anywhere; }} }}\n"
        )
    };
    (ROOM_STEP..=MOST_ROOM).step_by(ROOM_STEP).map(rule).collect()
}

/// The first of `rows` has the headers.
pub fn table(rows: &[Vec<String>]) -> Markup {
    let shown = &rows[..rows.len().min(MOST_ROWS + 1)];
    let Some((headers, body)) = shown.split_first() else { return html! {} };
    let label = |column: usize| headers.get(column).filter(|it| !it.is_empty()).map(|it| shortened(it, LONGEST_LABEL));
    let of_column = |column: usize| {
        let cells: Vec<&str> = body.iter().map(|row| row.get(column).map_or("", String::as_str)).collect();
        shortened_apart(&cells, LONGEST_CELL)
    };
    let columns: Vec<Vec<String>> = (0..body.iter().map(Vec::len).max().unwrap_or(0)).map(of_column).collect();
    html! {
        div.table {
            table class=(format!("needs-{}", room(shown))) {
                thead { tr { @for header in headers { th.long[has_long_word(header)] { (shortened(header, LONGEST_CELL)) } } } }
                tbody {
                    @for (at, row) in body.iter().enumerate() {
                        tr {
                            @for (column, cell) in row.iter().enumerate() {
                                td.long[has_long_word(cell)] data-label=[label(column)] { (columns[column][at]) }
                            }
                        }
                    }
                }
            }
        }
        @if rows.len() > shown.len() { p { "These are the first " (MOST_ROWS) " of " (rows.len() - 1) " rows." } }
    }
}
