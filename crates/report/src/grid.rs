//! A policy on states that lie in rows and columns. Cells hold shapes and no words, so that 30 fit across a phone.

use maud::{Markup, html};
use surestep_numeric::short;

use crate::chart::{colour, legend, tenth};
use crate::text::{drawn_length, shortened, width};

/// The picture is at most so wide, in the units of its text.
const WIDTH: f64 = 380.0;
const LARGEST_CELL: f64 = 44.0;
/// The room for the numbers of the columns.
const TOP: f64 = 20.0;
const MOST_COLUMNS_IN_HALF_A_PAGE: usize = 16;
/// Shapes in a cell from −5 to 5. An arrow points right, and leaves the other half of its cell to other actions.
const ARROW: &str = "M-1-.8h2.2v-2L4.6 0 1.2 2.8v-2H-1z";
const SHAPES: [&str; Grid::MOST_SHAPES] = [
    "M-3 0a3 3 0 0 0 6 0a3 3 0 0 0-6 0z",
    "M0-4 4 0 0 4-4 0z",
    "M-1-4h2v3h3v2h-3v3h-2v-3h-3v-2h3z",
    "M-4-1.2h8v2.4h-8z",
    "M-3.5-3.5h7l-7 7h7z",
    "M-1.2-4h2.4v8h-2.4z",
    "M0-4 1.1-1.1 4 0 1.1 1.1 0 4-1.1 1.1-4 0-1.1-1.1z",
    "M-3.5-3.5h2.4v4.6h4.6v2.4h-7z",
];
const ENDING: &str = "M-3-3h6v6h-6z";

/// An action, and where it leads.
#[derive(Clone, Debug)]
pub struct GridAction {
    /// Its name.
    pub name: String,
    /// Its colour.
    pub style: usize,
    /// If it is a move: the eighths of a turn clockwise from the right.
    pub direction: Option<u8>,
}

/// One state.
#[derive(Clone, Debug)]
pub struct GridCell {
    /// Its name.
    pub name: String,
    /// Its row from the top, and its column from the left.
    pub place: [usize; 2],
    /// The index and the chance of each action that is taken. There is none where episodes end or stay for good.
    pub taken: Vec<(usize, f64)>,
    /// Whether episodes start there.
    pub is_start: bool,
    /// Whether the policy is known never to get there.
    pub is_unvisited: bool,
}

/// States in rows and columns, with their actions.
#[derive(Clone, Debug)]
pub struct Grid {
    /// The number of each row, from the top.
    pub rows: Vec<String>,
    /// The number of each column, from the left.
    pub columns: Vec<String>,
    /// The actions, of which at most [`MOST_SHAPES`](Self::MOST_SHAPES) have no direction.
    pub actions: Vec<GridAction>,
    /// The states. A place without one stays blank.
    pub cells: Vec<GridCell>,
}

impl Grid {
    /// So many actions besides the moves can be told apart.
    pub const MOST_SHAPES: usize = 8;

    pub(crate) fn is_wide(&self) -> bool {
        self.columns.len() > MOST_COLUMNS_IN_HALF_A_PAGE
    }

    /// The shape of an action, whose size shows its `chance`.
    fn shape(&self, index: usize, chance: f64) -> Markup {
        let action = &self.actions[index];
        let earlier_shapes = self.actions[..index].iter().filter(|other| other.direction.is_none()).count();
        let outline = if action.direction.is_some() { ARROW } else { SHAPES[earlier_shapes % SHAPES.len()] };
        let turn = action.direction.map_or(String::new(), |eighths| format!("rotate({})", 45 * u32::from(eighths)));
        let fit = match (chance < 1.0, action.direction) {
            (true, _) => format!("scale({:.2})", 0.5 + chance / 2.0),
            (false, Some(_)) => "scale(1.25)translate(-1.8)".to_owned(),
            (false, None) => String::new(),
        };
        html! { path.solid.(colour(action.style)) transform=(turn + &fit) d=(outline) {} }
    }

    fn cell(&self, cell: &GridCell) -> Markup {
        let [row, column] = cell.place;
        let chance = |&(action, chance): &(usize, f64)| {
            format!("{} {}%", shortened(&self.actions[action].name, 24), short(100.0 * chance))
        };
        let conduct = Vec::from_iter(cell.taken.iter().map(chance)).join(", ");
        let mut likeliest_first = cell.taken.clone();
        likeliest_first.sort_by(|one, other| other.1.total_cmp(&one.1));
        html! {
            g.cell.unvisited[cell.is_unvisited] transform=(format!("translate({} {})", 10 * column + 5, 10 * row + 5)) {
                title { (shortened(&cell.name, 60)) ": " (if cell.taken.is_empty() { "ends or absorbs" } else { &conduct }) }
                (tile(cell.is_start))
                @for (action, chance) in likeliest_first { (self.shape(action, chance)) }
                @if cell.taken.is_empty() { path.ending d=(ENDING) {} }
            }
        }
    }

    fn legend(&self) -> Markup {
        let sample = |drawn: Markup| html! { g transform="translate(14 6)scale(1.2)" { (drawn) } };
        let is_taken = |index: &usize| self.cells.iter().flat_map(|cell| &cell.taken).any(|(it, _)| it == index);
        let actions =
            (0..self.actions.len()).filter(is_taken).map(|at| (self.shape(at, 1.0), self.actions[at].name.as_str()));
        let has = |test: fn(&GridCell) -> bool| self.cells.iter().any(test);
        let others = [
            has(|cell| cell.is_start).then(|| (tile(true), "Start")),
            has(|cell| cell.taken.is_empty()).then(|| (html! { path.ending d=(ENDING) {} }, "Ends or absorbs")),
            has(|cell| cell.is_unvisited).then(|| (html! { g.unvisited { (tile(false)) } }, "Never visited")),
        ];
        legend(actions.chain(others.into_iter().flatten()).map(|(drawn, words)| (sample(drawn), words)))
    }
}

fn tile(is_start: bool) -> Markup {
    html! { path.tile.start[is_start] d="M-4.7-4.7h9.4v9.4h-9.4z" {} }
}

pub fn draw(grid: &Grid, title: &str) -> Markup {
    let widest = |labels: &[String]| labels.iter().map(|label| width(label, 12.0)).fold(0.0, f64::max);
    let left = widest(&grid.rows) + 8.0;
    let right = widest(&grid.columns) / 2.0 + 2.0;
    let side = ((WIDTH - left - right) / grid.columns.len() as f64).min(LARGEST_CELL);
    let across = left + side * grid.columns.len() as f64 + right;
    let down = TOP + side * grid.rows.len() as f64 + 8.0;
    let stride = |room: f64| (room / side).ceil() as usize;
    let middle = |at: usize| side * (at as f64 + 0.5);
    let number = |text: &str, [x, y]: [f64; 2], anchor: &str| {
        html! { text.small x=(tenth(x)) y=(tenth(y)) text-anchor=(anchor) textLength=(drawn_length(text, 12.0)) lengthAdjust="spacingAndGlyphs" { (text) } }
    };
    let growth = if grid.is_wide() { 1.8 } else { 1.25 };
    html! {
        svg.picture.cells viewBox=(format!("0 0 {across:.1} {down:.1}")) role="img" aria-label=(title)
            style=(format!("max-width: {:.1}em", growth * across / 16.0)) {
            @for (at, label) in grid.columns.iter().enumerate().step_by(stride(widest(&grid.columns) + 8.0)) {
                (number(label, [left + middle(at), TOP - 6.0], "middle"))
            }
            @for (at, label) in grid.rows.iter().enumerate().step_by(stride(22.0)) {
                (number(label, [left - 5.0, TOP + middle(at) + 4.0], "end"))
            }
            g transform=(format!("translate({left:.1} {TOP})scale({:.3})", side / 10.0)) {
                @for cell in &grid.cells { (grid.cell(cell)) }
            }
        }
        (grid.legend())
    }
}
