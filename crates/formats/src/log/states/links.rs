//! Links each row to the one before it in its episode, and checks that the episodes keep what was declared.

use surestep_gate::{GateError, Requirement, Specification};
use surestep_model::Fault;
use surestep_stacks::{ENDED, StateLog};

use super::names::{MISSING, no_next_state};
use super::places::Places;
use super::{LoggedStates, StateLogOptions, Unlinked};

/// A sum may pass its cap by this share, as rounding makes it.
const ROUNDING: f64 = 1e-9;
/// So many episodes do not stop by chance in states that no row leaves.
const FEWEST_UNMARKED_ENDINGS: usize = 10;
const HOW_TO_ORDER: &str = "give each episode its own name and leave out no row; if the rows are not in the order of \
     time, add a step column, or name their times with `--column time=HEADER`";

/// What to do about a sum that passes its cap.
pub fn cap_help(error: &GateError) -> String {
    let (scope, name) = match error {
        GateError::OverEpisodeCap { name, .. } => ("episode", name),
        GateError::OverTotalCap { name, .. } => ("total", name),
        _ => return "check the question against the log".to_owned(),
    };
    let kind = if matches!(name.as_str(), "reward" | "baseline_reward") { "reward" } else { "cost" };
    format!("leave out --max-{scope}-{kind}, or raise it to what is really possible")
}

/// Requires that `row` can be the step after the row `before`.
fn require_sequel(unlinked: &Unlinked, before: usize, row: usize) -> Result<(), Fault> {
    let Unlinked { log, is_truncated, steps, places, .. } = unlinked;
    let (led_to, state) = (log.rows[before].next, log.rows[row].state);
    let name = |state: u32| log.states.get(state as usize);
    let cause = if !steps.is_empty() && steps[row] != steps[before] + 1 {
        format!("step {} follows step {} of its episode", steps[row], steps[before])
    } else if led_to == ENDED {
        "the episode goes on after it terminated".to_owned()
    } else if is_truncated[before] {
        "the episode goes on after it was truncated".to_owned()
    } else if led_to != state {
        format!("the state is {:?}, and the episode's previous row has the next state {:?}", name(state), name(led_to))
    } else {
        return Ok(());
    };
    let help =
        if steps.is_empty() { HOW_TO_ORDER } else { "give each episode its own name, and each of its steps one row" };
    Err(places.of(row).fault(format!("{cause}, at {}", places.text(before)), help))
}

/// Requires that each episode has the step that the others start with.
fn require_starts(Unlinked { log, steps, places, .. }: &Unlinked) -> Result<(), Fault> {
    let first = steps.iter().copied().min().unwrap_or_default().min(1);
    match log.first_rows().find(|&row| steps.get(row).is_some_and(|&step| step != first)) {
        Some(row) => Err(places.of(row).fault(
            format!("the episode's first row is step {}, so its state is no start", steps[row]),
            "restore its first steps, or say where episodes start with --start",
        )),
        None => Ok(()),
    }
}

/// Requires that no episode passes a cap of `requirement` within the horizon.
fn require_caps(
    log: &StateLog,
    places: &Places,
    requirement: &Requirement,
    question: &Specification,
) -> Result<(), Fault> {
    let Some(asked) = requirement.rule.expectation().filter(|it| it.total_cap.or(it.episode_cap).is_some()) else {
        return Ok(());
    };
    let passes = |sum: f64, cap: &f64| sum > cap + ROUNDING * cap.abs().max(requirement.most.abs());
    // The sums of the episodes in progress, by their latest rows.
    let mut running = foldhash::HashMap::default();
    for (row, &amount) in log.amounts_of(&requirement.name).iter().enumerate() {
        let mut sums: Sums = running.remove(&log.rows[row].previous).unwrap_or(Sums::NONE);
        if question.horizon.is_none_or(|horizon| sums.steps < horizon) {
            sums.add(amount, question.discount);
        }
        let has_ended = log.rows[row].next == ENDED;
        let cannot_fall = requirement.least >= 0.0 || has_ended || Some(sums.steps) == question.horizon;
        let name = || requirement.name.clone();
        let total = asked.total_cap.filter(|cap| passes(sums.total, cap));
        let discounted = asked.episode_cap.filter(|cap| cannot_fall && passes(sums.discounted, cap));
        let passed = (total.map(|cap| GateError::OverTotalCap { name: name(), cap }))
            .or_else(|| discounted.map(|cap| GateError::OverEpisodeCap { name: name(), cap }));
        if let Some(error) = passed {
            return Err(places.of(row).fault(&error, cap_help(&error)));
        }
        if !has_ended {
            running.insert(row as u32, sums);
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Sums {
    steps: u64,
    weight: f64,
    total: f64,
    discounted: f64,
}

impl Sums {
    const NONE: Self = Self { steps: 0, weight: 1.0, total: 0.0, discounted: 0.0 };

    fn add(&mut self, amount: f64, discount: f64) {
        self.steps += 1;
        self.total += amount;
        self.discounted += self.weight * amount;
        self.weight *= discount;
    }
}

/// Refuses next states that no row leaves, where these stand for a missing value or for endings that are not marked.
fn require_real_stops(log: &StateLog, places: &Places, episodes: usize, is_one_step: bool) -> Result<(), Fault> {
    let mut is_left = vec![false; log.states.count()];
    log.rows.iter().for_each(|row| is_left[row.state as usize] = true);
    let next = |row: usize| log.rows[row].next as usize;
    let stops: Vec<usize> = (0..log.rows.len()).filter(|&row| is_left.get(next(row)) == Some(&false)).collect();
    if let Some(&row) = stops.iter().find(|&&row| MISSING.contains(&log.states.get(next(row)))) {
        return Err(no_next_state(&places.of(row)));
    }
    let mut counts = vec![0; is_left.len()];
    stops.iter().for_each(|&row| counts[next(row)] += 1);
    let Some(&row) = stops.iter().min_by_key(|&&row| std::cmp::Reverse(counts[next(row)])) else { return Ok(()) };
    let plain_stops = if 2 * stops.len() > episodes { stops.len() } else { counts[next(row)] };
    if log.can_end || plain_stops < FEWEST_UNMARKED_ENDINGS {
        return Ok(());
    }
    Err(places.of(row).fault(
        format!(
            "the log has endings that are not marked: {} episodes stop in states that no row ever leaves, such as {:?}",
            stops.len(),
            log.states.get(next(row))
        ),
        match is_one_step {
            true => "add a terminated column, which is true in each row if only one step counts",
            false => {
                "add a terminated column that is true where an episode ends by itself, and false where it is cut off"
            }
        },
    ))
}

pub fn link(mut unlinked: Unlinked, episodes: usize, options: &StateLogOptions<'_>) -> Result<LoggedStates, Fault> {
    let question = options.question;
    // Each episode's latest row, and its number of steps.
    let mut latest: Vec<(u32, u32)> = vec![(0, 0); episodes];
    for row in 0..unlinked.log.rows.len() {
        let (before, steps) = &mut latest[unlinked.log.rows[row].previous as usize];
        if *steps > 0 {
            require_sequel(&unlinked, *before as usize, row)?;
        }
        unlinked.log.rows[row].previous = if *steps > 0 { *before } else { row as u32 };
        *before = row as u32;
        *steps += 1;
    }
    if options.uses_starts {
        require_starts(&unlinked)?;
    }
    let Unlinked { log, places, .. } = unlinked;
    require_real_stops(&log, &places, episodes, question.is_one_step())?;
    question.requirements.iter().try_for_each(|requirement| require_caps(&log, &places, requirement, question))?;
    let is_cut_off = |&&(last, steps): &&(u32, u32)| {
        log.rows[last as usize].next != ENDED && question.horizon.is_none_or(|horizon| u64::from(steps) < horizon)
    };
    let cut_off_episodes = latest.iter().filter(is_cut_off).count() as u64;
    Ok(LoggedStates { log, episodes: episodes as u64, cut_off_episodes, places })
}
