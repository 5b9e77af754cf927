//! Finds the rows and columns in which a problem's states lie, and which way its actions lead.

use std::collections::BTreeSet;

use surestep_model::{Mdp, Names, Policy, Problem};
use surestep_numeric::Number;
use surestep_report::{Figure, Grid, GridAction, GridCell, Picture};

use super::diagram;

const MOST_SIDE: i64 = 30;
/// Numbered states are a grid if this share of their moves goes to a cell that shares a side.
const LEAST_SHARE_OF_STEPS: f64 = 0.9;
/// A move counts as one of an action's usual ones if it has this share of the chance of the likeliest.
const LEAST_SHARE_OF_USUAL_MOVE: f64 = 0.4;
/// The neighbours of a cell, clockwise from the right.
const NEIGHBOURS: [Place; 8] = [[0, 1], [1, 1], [1, 0], [1, -1], [0, -1], [-1, -1], [-1, 0], [-1, 1]];

/// A row and a column.
type Place = [i64; 2];

/// The two whole numbers in a name such as `(3, 4)` or `r3c4`, and the text around them.
fn pair(name: &str) -> Option<(Place, String)> {
    let (mut numbers, mut frame, mut rest) = (Vec::new(), String::new(), name);
    while let Some(first) = rest.find(|c: char| c.is_ascii_digit()) {
        // In `3-4` and `row-3`, the dash only separates.
        let is_sign = |before: &&str| {
            before.ends_with([' ', '(', '[', ',', '=', '_']) || (before.is_empty() && numbers.is_empty())
        };
        let first = rest[..first].strip_suffix('-').filter(is_sign).map_or(first, str::len);
        let end = rest[first + 1..].find(|c: char| !c.is_ascii_digit()).map_or(rest.len(), |at| first + 1 + at);
        numbers.push(i64::from(rest[first..end].parse::<i32>().ok()?));
        frame += &rest[..first];
        frame.push('#');
        rest = &rest[end..];
    }
    // `3.4` is one number.
    Some((numbers.try_into().ok()?, frame + rest)).filter(|(_, frame)| !frame.contains("#.#"))
}

/// Each outcome that leaves its state: the choice, the state, the next one, and the chance.
fn moves<N: Number>(mdp: &Mdp<N>) -> impl Iterator<Item = (usize, usize, usize, f64)> {
    let of_pair = move |(state, choice)| {
        mdp.outcomes(choice).map(move |at| (choice, state, mdp.named_next(at), mdp.probabilities()[at].to_double()))
    };
    mdp.pairs().flat_map(of_pair).filter(|&(_, state, next, chance)| next != state && chance > 0.0)
}

fn is_start<N: Number>(problem: &Problem<N>, state: usize) -> bool {
    problem.start.as_ref().is_some_and(|start| start[state] > N::ZERO)
}

/// The place of each state, if the names are pairs. One without actions may have another name, and then no place.
fn named_places<N: Number>(mdp: &Mdp<N>) -> Option<Vec<Option<Place>>> {
    let (_, frame) = pair(mdp.states().get(mdp.acting_states().next()?))?;
    Some(mdp.states().iter().map(|name| pair(name).filter(|(_, own)| *own == frame).map(|(place, _)| place)).collect())
}

/// The width of rows at which the `moves` between numbered cells are steps in all four directions, and none runs over
/// the end of a row. Jumps to the `start`, as from a cliff, do not count.
fn width(moves: &BTreeSet<[i64; 2]>, start: Option<i64>) -> Option<i64> {
    (2..=MOST_SIDE).find(|width| {
        let offset = |[from, to]: [i64; 2]| [to / width - from / width, to % width - from % width];
        let is_step = |pair: &[i64; 2]| offset(*pair).map(i64::abs).iter().sum::<i64>() == 1;
        let (steps, mut jumps): (Vec<[i64; 2]>, Vec<[i64; 2]>) = moves.iter().copied().partition(is_step);
        jumps.retain(|[_, to]| Some(*to) != start);
        steps.iter().copied().map(offset).collect::<BTreeSet<Place>>().len() == 4
            && jumps.iter().all(|[from, to]| from.abs_diff(*to) != 1)
            && steps.len() as f64 >= LEAST_SHARE_OF_STEPS * (steps.len() + jumps.len()) as f64
    })
}

/// The place of each state, if they are numbered row by row from 0 or 1, as in Gymnasium.
fn numbered_places<N: Number>(problem: &Problem<N>) -> Option<Vec<Option<Place>>> {
    let mdp = &problem.mdp;
    let numbers: Vec<Option<i64>> = mdp.states().iter().map(|name| name.parse::<u16>().ok().map(i64::from)).collect();
    let pairs: Vec<[i64; 2]> =
        moves(mdp).filter_map(|(_, state, next, _)| Some([numbers[state]?, numbers[next]?])).collect();
    let start = (0..mdp.size()).find(|&state| is_start(problem, state)).and_then(|state| numbers[state]);
    // A wall may stand where cell 0 would be.
    let (first, width) = (0..=1).filter(|first| numbers.iter().flatten().all(|it| it >= first)).find_map(|first| {
        let moves = pairs.iter().map(|pair| pair.map(|it| it - first)).collect();
        Some((first, width(&moves, start.map(|it| it - first))?))
    })?;
    Some(numbers.iter().map(|number| number.map(|it| [(it - first) / width, (it - first) % width])).collect())
}

/// For each action, its mean chance of moving to each of the [`NEIGHBOURS`], over the states that have that neighbour.
fn move_chances<N: Number>(mdp: &Mdp<N>, places: &[Option<Place>]) -> Vec<[f64; 8]> {
    let cells: BTreeSet<Place> = places.iter().flatten().copied().collect();
    let mut sums = vec![[0.0; 8]; mdp.actions().count()];
    let mut counts = vec![[0u32; 8]; mdp.actions().count()];
    let mut can_move = vec![false; mdp.size()];
    for (choice, state, next, chance) in moves(mdp) {
        can_move[state] = true;
        let offset = places[state].zip(places[next]).map(|(from, to)| [to[0] - from[0], to[1] - from[1]]);
        if let Some(way) = NEIGHBOURS.iter().position(|neighbour| Some(*neighbour) == offset) {
            sums[mdp.action(choice)][way] += chance;
        }
    }
    for (state, choice) in mdp.pairs().filter(|(state, _)| can_move[*state]) {
        for (way, [down, right]) in NEIGHBOURS.into_iter().enumerate() {
            let has_neighbour =
                places[state].is_some_and(|[row, column]| cells.contains(&[row + down, column + right]));
            counts[mdp.action(choice)][way] += u32::from(has_neighbour);
        }
    }
    let means =
        |(sums, counts): ([f64; 8], [u32; 8])| std::array::from_fn(|way| sums[way] / f64::from(counts[way].max(1)));
    sums.into_iter().zip(counts).map(means).collect()
}

/// The usual move that is nearest to the mean one, so that slips to both sides cancel. A straight move goes before a
/// diagonal, which wind makes of it.
fn direction(chances: &[f64; 8]) -> Option<u8> {
    let unit = |way: usize| NEIGHBOURS[way].map(|it| it as f64 / if way.is_multiple_of(2) { 1.0 } else { 2f64.sqrt() });
    let mean = [0, 1].map(|axis| (0..8).map(|way| chances[way] * unit(way)[axis]).sum::<f64>());
    let likeliest = chances.iter().copied().fold(0.0, f64::max);
    let length = Some(mean[0].hypot(mean[1])).filter(|length| *length > 0.2 * likeliest)?;
    let cosine = |way: usize| (unit(way)[0] * mean[0] + unit(way)[1] * mean[1]) / length;
    let usual = (0..8).filter(|&way| chances[way] >= LEAST_SHARE_OF_USUAL_MOVE * likeliest && cosine(way) > 0.6);
    let best = usual.max_by(|&one, &other| (other % 2).cmp(&(one % 2)).then(cosine(one).total_cmp(&cosine(other))));
    best.map(|way| way as u8)
}

/// The way that each action leads, in eighths of a turn clockwise from the right.
fn directions<N: Number>(mdp: &Mdp<N>, places: &[Option<Place>]) -> Vec<Option<u8>> {
    let found: Vec<Option<u8>> = move_chances(mdp, places).iter().map(direction).collect();
    // Two actions with the same arrow could be told apart by colour alone.
    found.iter().map(|own| own.filter(|_| found.iter().filter(|other| *other == own).count() == 1)).collect()
}

/// The way that the name of an `action` says. Initials count only if all four are among the `actions`.
fn named_direction(action: &str, actions: &Names) -> Option<u8> {
    let words = [["right", "down", "left", "up"], ["east", "south", "west", "north"]];
    let has = |name: &&str| actions.iter().any(|action| action.eq_ignore_ascii_case(name));
    let initials = [["r", "d", "l", "u"], ["e", "s", "w", "n"]].into_iter().filter(|set| set.iter().all(has));
    let is_in_name = |word: &&str| action.split(|c: char| !c.is_alphanumeric()).any(|it| it.eq_ignore_ascii_case(word));
    words.into_iter().chain(initials).find_map(|set| set.iter().position(is_in_name)).map(|quarter| 2 * quarter as u8)
}

/// Which number of a pair is the row, and the signs with which rows run down and columns run right.
#[derive(Clone, Copy)]
struct Orientation {
    row_axis: usize,
    signs: [i64; 2],
}

impl Orientation {
    fn apply(self, places: &[Option<Place>]) -> Vec<Option<Place>> {
        let turned = |place: Place| [self.signs[0] * place[self.row_axis], self.signs[1] * place[1 - self.row_axis]];
        places.iter().map(|place| place.map(turned)).collect()
    }

    /// The one in which most actions with a name such as `up` lead that way. Otherwise the first number is the row.
    fn of<N: Number>(mdp: &Mdp<N>, places: &[Option<Place>]) -> Self {
        let all = [0, 1]
            .into_iter()
            .flat_map(|row_axis| [[1, 1], [-1, 1], [1, -1], [-1, -1]].map(|signs| Self { row_axis, signs }));
        let misfits = |orientation: &Self| {
            let found = directions(mdp, &orientation.apply(places));
            mdp.actions()
                .iter()
                .zip(found)
                .filter(|(name, found)| named_direction(name, mdp.actions()).is_some_and(|it| Some(it) != *found))
                .count()
        };
        all.min_by_key(misfits).unwrap_or(Self { row_axis: 0, signs: [1, 1] })
    }
}

/// Whether `state` is never left, and no action there makes a difference.
fn absorbs<N: Number>(mdp: &Mdp<N>, state: usize) -> bool {
    let outcomes: Vec<usize> = mdp.choices(state).flat_map(|choice| mdp.outcomes(choice)).collect();
    let is_like_first = |outcome: usize| {
        mdp.next(outcome) == mdp.next(outcomes[0])
            && mdp.signals().all(|signal| mdp.amount(signal, outcome) == mdp.amount(signal, outcomes[0]))
    };
    outcomes.iter().all(|&outcome| mdp.named_next(outcome) == state && is_like_first(outcome))
}

/// Whether episodes only ever end in each state, as in a hole of FrozenLake.
fn endings<N: Number>(problem: &Problem<N>) -> Vec<bool> {
    let mdp = &problem.mdp;
    let mut is_ended_in: Vec<bool> = (0..mdp.size()).map(|state| mdp.choices(state).is_empty()).collect();
    let mut is_entered: Vec<bool> = (0..mdp.size()).map(|state| is_start(problem, state)).collect();
    for (state, choice) in mdp.pairs() {
        for outcome in mdp.outcomes(choice).filter(|&at| mdp.probabilities()[at] > N::ZERO) {
            match (mdp.next(outcome), mdp.named_next(outcome)) {
                (_, next) if next == state => {}
                (None, next) => is_ended_in[next] = true,
                (Some(_), next) => is_entered[next] = !mdp.choices(next).is_empty(),
            }
        }
    }
    is_ended_in.into_iter().zip(is_entered).map(|(is_ended_in, is_entered)| is_ended_in && !is_entered).collect()
}

/// The `policy` on the grid of its states, if they form one that can be drawn.
pub fn figure<N: Number>(problem: &Problem<N>, policy: &Policy<N>, unvisited: &[bool], title: &str) -> Option<Figure> {
    let mdp = &problem.mdp;
    if mdp.acting_states().count() as i64 > MOST_SIDE * MOST_SIDE || mdp.actions().count() > 8 + Grid::MOST_SHAPES {
        return None;
    }
    let named = named_places(mdp);
    let are_pairs = named.is_some();
    let places = named.or_else(|| numbered_places(problem))?;
    let orientation = Orientation::of(mdp, &places);
    let places = orientation.apply(&places);
    let distinct: BTreeSet<Place> = places.iter().flatten().copied().collect();
    if distinct.len() < places.iter().flatten().count() || mdp.acting_states().any(|state| places[state].is_none()) {
        return None;
    }
    let span =
        |axis: usize| Some(distinct.iter().map(|it| it[axis]).min()?..=distinct.iter().map(|it| it[axis]).max()?);
    let spans = [span(0)?, span(1)?];
    let directions = directions(mdp, &places);
    if spans.iter().any(|span| !(1..MOST_SIDE).contains(&(span.end() - span.start())))
        || directions.iter().filter(|it| it.is_none()).count() > Grid::MOST_SHAPES
    {
        return None;
    }

    let endings = endings(problem);
    let cell = |state: usize| {
        let place = places[state]?;
        let taken = policy.taken(mdp, state).map(|(choice, chance)| (mdp.action(choice), chance.to_double()));
        let taken = if endings[state] || absorbs(mdp, state) { Vec::new() } else { taken.collect() };
        Some(GridCell {
            name: mdp.states().get(state).to_owned(),
            place: [0, 1].map(|axis| (place[axis] - spans[axis].start()) as usize),
            is_start: is_start(problem, state),
            is_unvisited: unvisited[state] && !taken.is_empty(),
            taken,
        })
    };
    let action =
        |((name, style), direction): ((&str, usize), _)| GridAction { name: name.to_owned(), style, direction };
    let [rows, columns] =
        [0, 1].map(|axis| spans[axis].clone().map(|it| (it * orientation.signs[axis]).to_string()).collect());
    let actions = mdp.actions().iter().zip(diagram::styles(mdp)).zip(directions).map(action).collect();
    let layout = match (are_pairs, orientation.row_axis) {
        (true, 0) => "The first number of a state is its row, and the second its column.",
        (true, _) => "The first number of a state is its column, and the second its row.",
        (false, _) => "The states are laid out by their numbers, as their moves suggest.",
    };
    let caption = format!(
        "{layout} An arrow stands for an action, by its usual move: in any one cell, walls, wind or slips may lead elsewhere. Where actions are mixed, the likelier is larger."
    );
    let cells = (0..mdp.size()).filter_map(cell).collect();
    Some(Figure::new(title, Picture::Grid(Grid { rows, columns, actions, cells }), caption))
}

#[cfg(test)]
mod tests {
    use super::pair;

    #[test]
    fn a_name_is_a_place_if_it_has_two_whole_numbers() {
        for name in ["(3, 4)", "3,4", "r3c4", "3_4", "3-4", "x=3 y=4", "row-3-column-4"] {
            assert_eq!(pair(name).map(|(place, _)| place), Some([3, 4]), "{name}");
        }
        assert_eq!(pair("(-3, -4)"), Some(([-3, -4], "(#, #)".to_owned())));
        assert_eq!(pair("-3,4"), Some(([-3, 4], "#,#".to_owned())));
        for name in ["", "7", "3.4", "(1, 2, 3)", "é", "99999999999,1"] {
            assert_eq!(pair(name), None, "{name}");
        }
    }
}
