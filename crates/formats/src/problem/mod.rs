//! Reads a problem: a problem file, a built-in name, or a bare table of transitions.

mod arrays;
mod asking;
mod by_pair;
mod by_state;
mod document;
mod drn;
mod form;
mod layout;
mod overrides;
mod parts;
mod plan;
mod policy;
mod question;
mod slips;
mod transitions;
mod tree;

use std::path::Path;

use surestep_model::{Criterion, Quantity, Question, Signal};
use surestep_model::{Fault, FaultKind, Faults, MdpBuilder, Names, Place, Policy, Problem, Rescaled, listing};
use surestep_numeric::{Number, Rational};

use asking::Wording;
pub use asking::{Asking, ChanceLimit, Word};
use by_state::ByState;
use document::{Document, Node};
pub use form::{PolicyTable, counter_header, is_policy_role, steps_of};
pub use overrides::{Overrides, find_cost};
pub use policy::{Followable, load_plan, load_policy, read_policy_table};
pub(crate) use policy::{PolicyRow, for_each_row};
pub use policy::{is_uncertified_policy, write_policy, write_uncertified_policy};
pub use question::Asked;
use question::{Glossary, Vocabulary};

use crate::bytes::{GZIP_SIGNATURE, PARQUET_SIGNATURE, ZIP_SIGNATURE, open_sniffed};
use crate::input::Held;
use crate::roles::{Roles, typed};
use crate::{BuiltIn, Input, Reading, choose_from, foreign, ignored_note, lookalike};

const KEYS: [&str; 14] = [
    "name",
    "note",
    "discount",
    "states",
    "transitions",
    "start",
    "limits",
    "policies",
    "prediction",
    "control",
    "proposal",
    "idle_states",
    "column",
    "ignore",
];
const TABLE_EXTENSIONS: [&str; 7] = ["csv", "tsv", "txt", "gz", "parquet", "jsonl", "ndjson"];
const MOST_MEGABYTES: u64 = 64;

fn keys() -> Vec<&'static str> {
    [&KEYS[..], &asking::KEYS].concat()
}

/// The rows of a model, and what else its file says.
struct Transitions<N> {
    builder: MdpBuilder<N>,
    /// The initial state.
    initial: Option<String>,
    has_reward: bool,
    /// Whether the format can say that an outcome ends the episode.
    marks_endings: bool,
    glossary: Glossary,
}

impl<N> Transitions<N> {
    fn new(builder: MdpBuilder<N>, has_reward: bool) -> Self {
        Self { builder, initial: None, has_reward, marks_endings: true, glossary: Glossary::default() }
    }
}

pub(crate) fn doubt_probabilities(roles: &mut Roles<'_>) {
    roles.doubt_role(&lookalike::PROBABILITY, "probability");
    roles.doubt(&lookalike::WEIGHT, |name| {
        format!("if it holds the probabilities, pass `--column probability={}`", typed(name))
    });
}

fn doubt_action_masks(roles: &mut Roles<'_>) {
    roles.doubt(&lookalike::ACTION_MASK, |_| {
        "if it does, give the transitions as a table with rows for only the available actions".to_owned()
    });
}

fn doubt_costs(roles: &mut Roles<'_>) {
    roles.doubt(&lookalike::COST, |name| {
        format!("if it does, name it cost or cost_NAME, or pass `--column cost_NAME={}`", typed(name))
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
fn format_of(input: &Input) -> Result<Option<Format>, Fault> {
    let path = match (&input.held, input.path()) {
        (_, Some(path)) if path != Path::new("-") => path,
        (Some(Held::Text(_) | Held::Keys(_)), _) => return Ok(None),
        (Some(Held::Arrays(_)), _) => return Ok(Some(Format::Arrays)),
        _ => return Ok(Some(Format::Table)),
    };
    Ok(match input.extension().as_str() {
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

/// Reads a problem file, a value with its keys, bare transitions, or else the built-in problem of this name.
pub fn load_problem<N: Number>(source: &Input, overrides: &Overrides) -> Result<Problem<N>, Faults> {
    Ok(load_asked(source, overrides)?.problem)
}

/// The same, with the question that its file and [`Overrides::asking`] put.
pub fn load_asked<N: Number>(source: &Input, overrides: &Overrides) -> Result<Asked<N>, Faults> {
    let place = source.place();
    let name = source.name();
    if let Some(Held::Keys(keys)) = &source.held {
        return assemble(Document::of_value(keys, &name, &overrides.reading)?.root(), None, place, overrides);
    }
    if format_of(source)?.is_some() {
        let empty = Document::parse("", place.clone(), Path::new(""), &overrides.reading)?;
        return assemble(empty.root(), Some(source), place, overrides);
    }
    if source.exists() && !source.path().is_some_and(Path::is_dir) {
        let folder = source.path().and_then(Path::parent).unwrap_or(Path::new(""));
        return parse_asked(&overrides.reading.text(source, MOST_MEGABYTES)?, place, folder, overrides);
    }
    let unknown = || {
        let help = format!("check the path; among built-in problems, {}", choose_from(&name, BuiltIn::names()));
        place.fault("there is no such file or built-in problem", help).of_kind(FaultKind::Unreadable)
    };
    parse_asked(BuiltIn::find(&name).ok_or_else(unknown)?.text, place, Path::new(""), overrides)
}

/// Reads the text of a problem file. The tables that it names are in `folder`.
pub fn parse_problem<N: Number>(
    text: &str,
    place: Place,
    folder: &Path,
    overrides: &Overrides,
) -> Result<Problem<N>, Faults> {
    Ok(parse_asked(text, place, folder, overrides)?.problem)
}

fn parse_asked<N: Number>(text: &str, place: Place, folder: &Path, overrides: &Overrides) -> Result<Asked<N>, Faults> {
    assemble(Document::parse(text, place.clone(), folder, &overrides.reading)?.root(), None, place, overrides)
}

/// Reads every part that it can, so that all faults are reported together.
fn assemble<N: Number>(
    root: Node<'_>,
    table: Option<&Input>,
    place: Place,
    overrides: &Overrides,
) -> Result<Asked<N>, Faults> {
    let (mut faults, mut rescaled, mut notes) = (Faults::default(), Rescaled::default(), Vec::new());
    faults.keep(root.check_keys(&keys()));
    let wording = match &overrides.asking {
        Some(given) => faults.keep(Wording::of(root, given, &overrides.limits)),
        None => faults.keep(asking::refuse_keys(root).map(|()| Wording::default())),
    };
    let Some(wording) = wording else { return Err(faults) };
    let mut part = |key: &str, known: &[&str]| {
        let part = root.get(key)?;
        faults.keep(part.check_keys(known));
        part.is_table().then_some(part)
    };
    let prediction = part("prediction", &parts::PREDICTION_KEYS);
    let control = part("control", &parts::CONTROL_KEYS);
    let proposal = part("proposal", &parts::PROPOSAL_KEYS);
    let has_weighting = prediction.is_some() || control.is_some();
    let name = faults.keep(root.get("name").map(Node::name).transpose()).flatten().map(str::to_owned);
    notes.extend(faults.keep(root.get("note").map(Node::name).transpose()).flatten().map(str::to_owned));
    let (mut stored, mut model_faults) = (None, Faults::default());
    let transitions = read_transitions(root, table, overrides, &wording, &mut stored, &mut model_faults);
    let given = faults.keep(overrides.discount(root.get("discount"))).map(|given| given.or(stored));
    let lacks_discount = given == Some(None);
    let needs_discount = wording.asking.criterion.is_none() && !wording.asking.may_get_horizon;
    faults.extend((lacks_discount && needs_discount).then(|| overrides::no_discount(&place)));
    let discount = given.map(|given| given.unwrap_or(Rational::ONE));
    faults.keep(model_faults.or(()));
    let Some(mut transitions) = transitions else { return Err(faults) };
    let visits_matter = has_weighting || proposal.is_some() || overrides.counts_visits;
    if !wording.needs_idle_loops() || root.get("idle_states").is_some_and(|node| node.text() != Some("auto")) {
        faults.keep(settle_idle_states(&mut transitions, root, discount.as_ref(), visits_matter, &mut notes));
    }
    transitions.builder.end_at_states_without_rows(wording.asking.until.iter().map(|word| word.text.as_str()));
    let Transitions { builder, initial, has_reward, glossary, .. } = transitions;
    let mdp = builder.finish(&mut rescaled, &mut faults);
    let Some(mdp) = faults.keep(mdp) else { return Err(faults) };

    let reading = root.reading();
    let start = match (&overrides.start, root.get("start")) {
        (Some(given), _) if mdp.states().find(&given.name()).is_none() && given.exists() => {
            Some(ByState::from_table(&mdp, reading, given, false))
        }
        (Some(state), _) => Some(ByState::single(&mdp, &state.name(), Place::option("start"))),
        (None, Some(node)) => Some(match node.name() {
            Ok(state) if mdp.states().find(state).is_some() || !state.contains('.') => {
                ByState::single(&mdp, state, node.place())
            }
            _ => ByState::read(&mdp, node, false),
        }),
        (None, None) => initial.map(|state| ByState::single(&mdp, &state, place.clone())),
    };
    let start = start.and_then(|start| faults.keep(start.and_then(|start| Ok(start.into_start(&mut rescaled)?))));
    let vocabulary = Vocabulary::new(&mdp, has_reward, &glossary, &wording);
    let objective = faults.keep(vocabulary.objective(&wording));
    let open = vocabulary.open_to_limits(objective.as_ref());
    let is_beyond_costs = |name: &str| overrides.asking.is_some() && vocabulary.is_beyond_costs(name);
    let limits =
        faults.keep(overrides.limits(root.get("limits"), mdp.costs(), &open, is_beyond_costs)).unwrap_or_default();
    let requirements = faults.keep(vocabulary.requirements(&wording)).unwrap_or_default();
    let until = faults.keep(vocabulary.until(&wording)).unwrap_or_default();
    let labels = vocabulary.labels;
    let cost_in = |quantity: &Quantity| match quantity {
        Quantity::Amount(Signal::Cost(cost)) | Quantity::Exceeding { cost, .. } => Some(*cost),
        _ => None,
    };
    let others = objective.iter().chain(requirements.iter().map(|it| &it.quantity)).filter_map(cost_in);
    let limited: Vec<usize> = limits.iter().map(|limit| limit.cost).chain(others).collect();
    faults.keep(slips::check_costs(&mdp, &limited, &place));
    // Whoever lists the states has told them apart, and arrays and DRN only number them.
    if root.get("states").is_none() {
        faults.keep(slips::check_states(&mdp, start.as_deref(), reading, &place));
    }

    let mut policies = parts::Policies::from([("uniform".to_owned(), Some(Policy::uniform(&mdp)))]);
    if let Some(nodes) = root.get("policies").and_then(|part| faults.keep(part.entries())) {
        let setting = policy::Setting::new(&mdp, start.as_deref(), has_weighting);
        for node in nodes {
            policies.insert(node.key.to_owned(), faults.keep(policy::from_node(&setting, node, &mut rescaled)));
        }
    }
    let prediction = prediction.and_then(|part| parts::prediction(part, &mdp, &policies, &mut notes, &mut faults));
    let control = control.and_then(|part| parts::control(part, &mdp, &policies, &mut notes, &mut faults));
    let proposal = proposal.and_then(|part| parts::proposal(part, &policies, &mut faults));
    let (Some(discount), Some(objective), true) = (discount, objective, faults.is_empty()) else { return Err(faults) };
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
        control,
        proposal,
        notes,
        ignored,
    };
    note_ignored(&mut problem, reading);
    let Asking { minimizes, criterion, must_end, .. } = wording.asking;
    let criterion = criterion.unwrap_or(Criterion::Sum);
    let mut question = Question { objective, minimizes, criterion, until, ..Question::of(&problem) };
    question.requirements.extend(requirements);
    let until = wording.asking.until.into_iter().map(|word| word.text).collect();
    let mut asked = Asked { problem, question, labels, until, lacks_discount };
    asked.settle(must_end)?;
    Ok(asked)
}

fn read_transitions<N: Number>(
    root: Node<'_>,
    table: Option<&Input>,
    overrides: &Overrides,
    wording: &Wording,
    stored_discount: &mut Option<Rational>,
    faults: &mut Faults,
) -> Option<Transitions<N>> {
    let reading = root.reading();
    let states = faults.keep(root.get("states").map(listed_states).transpose())?;
    let input = table.cloned().or_else(|| root.get("transitions")?.input());
    let format = faults.keep(input.as_ref().map(format_of).transpose())?.flatten();
    let chooses_models = overrides.reward.is_some() || !overrides.costs.is_empty();
    let read = match (input, format) {
        (Some(input), Some(Format::Drn)) => drn::read(reading, &input, overrides, wording),
        _ if chooses_models => Err(Place::option(if overrides.reward.is_some() { "reward" } else { "cost" })
            .fault(
                "these choose among the reward models of a DRN file",
                "for a table or arrays, write `--column reward=HEADER` or `--column cost=HEADER`",
            )
            .into()),
        (Some(input), Some(Format::Arrays)) => arrays::read(reading, &input, stored_discount),
        (Some(input), _) => transitions::from_table(reading, &input, states.clone()),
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
