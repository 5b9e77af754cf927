//! Reads a problem: a problem file, a built-in name, or a bare table of transitions.

mod arrays;
mod by_state;
mod document;
mod drn;
mod overrides;
mod parts;
mod policy;
mod slips;
mod transitions;

use std::path::Path;

use surestep_model::{Fault, Faults, MdpBuilder, Names, Place, Policy, Problem, Rescaled, listing};
use surestep_numeric::{Number, Rational};

use by_state::ByState;
use document::{Document, Node};
pub use overrides::{Overrides, find_cost};
pub use policy::{load_policy, read_policy_rows, write_policy};

use crate::input::{GZIP_SIGNATURE, PARQUET_SIGNATURE, ZIP_SIGNATURE, open_sniffed};
use crate::roles::{Roles, typed};
use crate::{BuiltIn, Held, Reading, choose_from, foreign, ignored_note, lookalike};

const KEYS: [&str; 12] = [
    "name",
    "discount",
    "states",
    "transitions",
    "start",
    "limits",
    "policies",
    "prediction",
    "proposal",
    "idle_states",
    "column",
    "ignore",
];
const TABLE_EXTENSIONS: [&str; 7] = ["csv", "tsv", "txt", "gz", "parquet", "jsonl", "ndjson"];
const MOST_MEGABYTES: u64 = 64;

/// The rows of a model, and what else its file says.
struct Transitions<N> {
    builder: MdpBuilder<N>,
    /// The initial state.
    initial: Option<String>,
    has_reward: bool,
    /// Whether the format can say that an outcome ends the episode.
    marks_endings: bool,
}

impl<N> Transitions<N> {
    fn new(builder: MdpBuilder<N>, has_reward: bool) -> Self {
        Self { builder, initial: None, has_reward, marks_endings: true }
    }
}

fn doubt_probabilities(roles: &mut Roles<'_>) {
    roles.doubt_role(&lookalike::PROBABILITY, "probability");
    roles.doubt(&lookalike::WEIGHT, |name| {
        format!("if it holds the probabilities, pass --column probability={}", typed(name))
    });
}

fn doubt_costs(roles: &mut Roles<'_>) {
    roles.doubt(&lookalike::COST, |name| {
        format!("if it does, name it cost or cost_NAME, or pass --column cost_NAME={}", typed(name))
    });
}

/// Adds to `problem` what `reading` has passed over.
fn note_ignored<N>(problem: &mut Problem<N>, reading: &Reading) {
    let mut ignored = reading.take_ignored();
    ignored.retain(|name| !problem.ignored.contains(name));
    problem.notes.extend(ignored_note(&ignored));
    problem.ignored.extend(ignored);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Table,
    Arrays,
    Drn,
}

/// The format of transitions that a file's name, or else its content, shows.
fn format_of(path: &Path) -> Result<Option<Format>, Fault> {
    Ok(match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "npz" => Some(Format::Arrays),
        "drn" => Some(Format::Drn),
        extension if TABLE_EXTENSIONS.contains(&extension) => Some(Format::Table),
        // A pipe can be read only once.
        _ if !path.is_file() => None,
        _ => match open_sniffed(path)?.0 {
            head if head.starts_with(ZIP_SIGNATURE) && head.windows(4).any(|name| name == b".npy") => {
                Some(Format::Arrays)
            }
            head if [PARQUET_SIGNATURE, GZIP_SIGNATURE, ZIP_SIGNATURE].iter().any(|it| head.starts_with(it)) => {
                Some(Format::Table)
            }
            head if head.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"@type")) => Some(Format::Drn),
            head if matches!(head.trim_ascii_start(), [b'{', ..] | [b'[', b'{' | b'\n' | b'\r', ..]) => {
                foreign::refuse_text(&head, &Place::of(path.display()))?;
                Some(Format::Table)
            }
            _ => None,
        },
    })
}

/// Reads `source`, which is a path or else the name of a built-in problem.
pub fn load_problem<N: Number>(source: &str, overrides: &Overrides) -> Result<Problem<N>, Faults> {
    let path = Path::new(source);
    let place = Place::of(source);
    let held = overrides.reading.memory.0.get(path);
    if let Some(Held::Text(text)) = held {
        return parse_problem(text, place, Path::new(""), overrides);
    }
    if source == "-" || held.is_some() || format_of(path)?.is_some() {
        let empty = Document::parse("", place.clone(), Path::new(""), &overrides.reading)?;
        return assemble(empty.root(), Some(path), place, overrides);
    }
    if path.exists() && !path.is_dir() {
        let text = overrides.reading.text(path, MOST_MEGABYTES)?;
        return parse_problem(&text, place, path.parent().unwrap_or(path), overrides);
    }
    let unknown = || {
        place.fault(
            "there is no such file or built-in problem",
            format!("check the path; among built-in problems, {}", choose_from(source, BuiltIn::names())),
        )
    };
    parse_problem(BuiltIn::find(source).ok_or_else(unknown)?.text, place, Path::new(""), overrides)
}

/// Reads the text of a problem file. The tables that it names are in `folder`.
pub fn parse_problem<N: Number>(
    text: &str,
    place: Place,
    folder: &Path,
    overrides: &Overrides,
) -> Result<Problem<N>, Faults> {
    let mut document = Document::parse(text, place.clone(), folder, &overrides.reading)?;
    document.adopt_reading_keys()?;
    assemble(document.root(), None, place, overrides)
}

/// Reads every part that it can, so that all faults are reported together.
fn assemble<N: Number>(
    root: Node<'_>,
    table: Option<&Path>,
    place: Place,
    overrides: &Overrides,
) -> Result<Problem<N>, Faults> {
    let (mut faults, mut rescaled, mut notes) = (Faults::default(), Rescaled::default(), Vec::new());
    faults.keep(root.check_keys(&KEYS));
    let [prediction, proposal] = [("prediction", &parts::PREDICTION_KEYS[..]), ("proposal", &parts::PROPOSAL_KEYS[..])]
        .map(|(key, known)| {
            let part = root.get(key)?;
            faults.keep(part.check_keys(known));
            part.is_table().then_some(part)
        });
    let name = faults.keep(root.get("name").map(Node::name).transpose()).flatten().map(str::to_owned);
    let discount = faults.keep(overrides.discount(root.get("discount"), &place));
    let Some(mut transitions) = read_transitions(root, table, overrides, &mut faults) else { return Err(faults) };
    let visits_matter = prediction.is_some() || proposal.is_some() || overrides.counts_visits;
    faults.keep(settle_idle_states(&mut transitions, root, discount.as_ref(), visits_matter, &mut notes));
    let Transitions { builder, initial, has_reward, .. } = transitions;
    let mdp = builder.finish(&mut rescaled, &mut faults);
    let Some(mdp) = faults.keep(mdp) else { return Err(faults) };

    let reading = root.reading();
    let start = match (&overrides.start, root.get("start")) {
        (Some(given), _) if mdp.states().find(given).is_none() && reading.memory.exists(Path::new(given)) => {
            Some(ByState::from_table(&mdp, reading, Path::new(given), false))
        }
        (Some(state), _) => Some(ByState::single(&mdp, state, Place::of("--start"))),
        (None, Some(node)) => Some(match node.name() {
            Ok(state)
                if mdp.states().find(state).is_some() || !(state.contains('.') || reading.memory.holds(state)) =>
            {
                ByState::single(&mdp, state, node.place())
            }
            _ => ByState::read(&mdp, node, false),
        }),
        (None, None) => initial.map(|state| ByState::single(&mdp, &state, place.clone())),
    };
    let start = start.and_then(|start| faults.keep(start.and_then(|start| Ok(start.into_start(&mut rescaled)?))));
    let limits = faults.keep(overrides.limits(root.get("limits"), mdp.costs())).unwrap_or_default();
    faults.keep(slips::check_costs(&mdp, &limits, &place));
    // Whoever lists the states has told them apart, and arrays and DRN only number them.
    if root.get("states").is_none() {
        faults.keep(slips::check_states(&mdp, start.as_deref(), reading, &place));
    }

    let mut policies = parts::Policies::from([("uniform".to_owned(), Some(Policy::uniform(&mdp)))]);
    if let Some(nodes) = root.get("policies").and_then(|part| faults.keep(part.entries())) {
        let setting = policy::Setting::new(&mdp, start.as_deref(), prediction.is_some());
        for node in nodes {
            policies.insert(node.key.to_owned(), faults.keep(policy::from_node(&setting, node, &mut rescaled)));
        }
    }
    let prediction = prediction.and_then(|part| parts::prediction(part, &mdp, &policies, &mut notes, &mut faults));
    let proposal = proposal.and_then(|part| parts::proposal(part, &policies, &mut faults));
    let (Some(discount), true) = (discount, faults.is_empty()) else { return Err(faults) };
    let policies = policies.into_iter().filter_map(|(name, policy)| Some((name, policy?))).collect();
    notes.extend(rescaled.note());
    let ignored = Vec::new();
    let mut problem = Problem {
        place,
        name,
        discount,
        mdp,
        has_reward,
        start,
        limits,
        policies,
        prediction,
        proposal,
        notes,
        ignored,
    };
    note_ignored(&mut problem, reading);
    Ok(problem)
}

fn read_transitions<N: Number>(
    root: Node<'_>,
    table: Option<&Path>,
    overrides: &Overrides,
    faults: &mut Faults,
) -> Option<Transitions<N>> {
    let reading = root.reading();
    let states = faults.keep(root.get("states").map(listed_states).transpose())?;
    let path = table.map(Path::to_owned).or_else(|| root.get("transitions")?.path());
    let format = faults.keep(path.as_deref().map(format_of).transpose())?.flatten();
    let chooses_models = overrides.reward.is_some() || !overrides.costs.is_empty();
    let read = match (path, format) {
        (Some(path), Some(Format::Drn)) => drn::read(reading, &path, overrides),
        _ if chooses_models => Err(Place::of("--reward and --cost")
            .fault(
                "these choose among the reward models of a DRN file",
                "for a table or arrays, write --column reward=HEADER or --column cost=HEADER",
            )
            .into()),
        (Some(path), Some(Format::Arrays)) => arrays::read(reading, &path),
        (Some(path), _) => transitions::from_table(reading, &path, states.clone()),
        (None, _) => transitions::from_rows(faults.keep(root.require("transitions"))?, states.clone()),
    };
    let transitions: Transitions<N> = faults.keep(read)?;
    if let Some(node) = root.get("states").filter(|_| !transitions.marks_endings)
        && states.is_some_and(|states| !states.iter().eq(transitions.builder.states().iter()))
    {
        faults.push(node.place().fault(
            "arrays and DRN files number their states themselves, and this list says otherwise",
            "leave out states, and refer to each state by its number",
        ));
    }
    Some(transitions)
}

/// Decides whether a state that only stays where it is, with no reward or cost, ends the episode.
///
/// Returns and costs are the same either way, but for being undefined at discount 1 without the ending. The visits to
/// the state, and so the weighting and its features, count only without it.
fn settle_idle_states<N: Number>(
    transitions: &mut Transitions<N>,
    root: Node<'_>,
    discount: Option<&Rational>,
    visits_matter: bool,
    notes: &mut Vec<String>,
) -> Result<(), Fault> {
    let node = root.get("idle_states");
    let ends =
        match node.map(Node::name).transpose()?.unwrap_or(if transitions.marks_endings { "stay" } else { "auto" }) {
            "stay" => return Ok(()),
            "end" => true,
            "auto" => {
                let ends = !visits_matter || discount.is_some_and(Rational::is_one);
                let idle = if visits_matter { transitions.builder.idle_states() } else { Vec::new() };
                let idle = listing(idle.iter().map(|&state| transitions.builder.states().get(state)));
                notes.extend((idle != "none").then(|| {
                let taken = if ends {
                    "At discount 1 they are taken as endings."
                } else {
                    "They are not taken as endings; if episodes end there, set idle_states = \"end\" in a problem file."
                };
                format!("These states only stay where they are, with no reward or cost: {idle}. {taken}")
            }));
                ends
            }
            other => {
                let place = node.unwrap_or(root).place();
                return Err(
                    place.fault(format!("unknown idle_states {other:?}"), choose_from(other, ["end", "stay", "auto"]))
                );
            }
        };
    if ends {
        transitions.builder.end_at_idle_states();
    }
    Ok(())
}

fn listed_states(node: Node<'_>) -> Result<Names, Fault> {
    let mut states = Names::default();
    for (index, item) in node.items()?.into_iter().enumerate() {
        let name = item.name()?;
        if states.insert(name) != index || name == "*" {
            return Err(item.place().fault(
                format!("state {name:?} is listed twice, or is the wildcard"),
                "give each state a name of its own",
            ));
        }
    }
    Ok(states)
}
