//! Reads a problem: a problem file, a built-in name, or a bare table of transitions.

mod arrays;
mod by_state;
mod document;
mod drn;
mod overrides;
mod parts;
mod policy;
mod transitions;

use std::path::Path;

use surestep_model::{Fault, Faults, Mdp, Names, Place, Policy, Problem, Rescaled};
use surestep_numeric::Number;

use by_state::ByState;
use document::{Document, Node};
pub use overrides::{Overrides, find_cost};
pub use policy::{load_policy, write_policy};

use crate::{BuiltIn, Held, choose_from, read_text};

const KEYS: [&str; 9] =
    ["name", "discount", "states", "transitions", "start", "limits", "policies", "prediction", "proposal"];
const TRANSITION_EXTENSIONS: [&str; 9] = ["npz", "drn", "csv", "tsv", "txt", "gz", "parquet", "jsonl", "ndjson"];
const MOST_MEGABYTES: u64 = 64;

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Reads `source`, which is a path or else the name of a built-in problem.
pub fn load_problem<N: Number>(source: &str, overrides: &Overrides) -> Result<Problem<N>, Faults> {
    let (path, place) = (Path::new(source), Place::of(source));
    let held = overrides.memory.0.get(path);
    if let Some(Held::Text(text)) = held {
        return parse_problem(text, place, Path::new(""), overrides);
    }
    if source == "-" || held.is_some() || TRANSITION_EXTENSIONS.contains(&extension(path).as_str()) {
        let empty = Document::parse("", place.clone(), Path::new(""), &overrides.memory)?;
        return assemble(empty.root(), Some(path), place, overrides);
    }
    if path.exists() && !path.is_dir() {
        return parse_problem(&read_text(path, MOST_MEGABYTES)?, place, path.parent().unwrap_or(path), overrides);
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
    assemble(Document::parse(text, place.clone(), folder, &overrides.memory)?.root(), None, place, overrides)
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
    let Some((mdp, initial)) = read_mdp(root, table, overrides, &mut rescaled, &mut notes, &mut faults) else {
        return Err(faults);
    };

    let start = match (&overrides.start, root.get("start")) {
        (Some(given), _) if mdp.states().find(given).is_none() && root.memory().exists(Path::new(given)) => {
            Some(ByState::from_table(&mdp, root.memory(), Path::new(given), false))
        }
        (Some(state), _) => Some(ByState::single(&mdp, state, Place::of("--start"))),
        (None, Some(node)) => Some(match node.name() {
            Ok(state) if mdp.states().find(state).is_some() || !(state.contains('.') || root.memory().holds(state)) => {
                ByState::single(&mdp, state, node.place())
            }
            _ => ByState::read(&mdp, node, false),
        }),
        (None, None) => initial.map(|state| ByState::single(&mdp, &state, place.clone())),
    };
    let start = start.and_then(|start| faults.keep(start.and_then(|start| Ok(start.into_start(&mut rescaled)?))));
    let limits = faults.keep(overrides.limits(root.get("limits"), mdp.costs())).unwrap_or_default();

    let mut policies = parts::Policies::from([("uniform".to_owned(), Some(Policy::uniform(&mdp)))]);
    for node in root.get("policies").and_then(|part| faults.keep(part.entries())).unwrap_or_default() {
        policies.insert(node.key.to_owned(), faults.keep(policy::from_node(&mdp, node, &mut rescaled)));
    }
    let prediction = prediction.and_then(|part| parts::prediction(part, &mdp, &policies, &mut notes, &mut faults));
    let proposal = proposal.and_then(|part| parts::proposal(part, &policies, &mut faults));
    let (Some(discount), true) = (discount, faults.is_empty()) else { return Err(faults) };
    let policies = policies.into_iter().filter_map(|(name, policy)| Some((name, policy?))).collect();
    notes.extend(rescaled.note());
    Ok(Problem { place, name, discount, mdp, start, limits, policies, prediction, proposal, notes })
}

/// The process, and the initial state that its own file may name.
fn read_mdp<N: Number>(
    root: Node<'_>,
    table: Option<&Path>,
    overrides: &Overrides,
    rescaled: &mut Rescaled,
    notes: &mut Vec<String>,
    faults: &mut Faults,
) -> Option<(Mdp<N>, Option<String>)> {
    let states = faults.keep(root.get("states").map(listed_states).transpose())?;
    let path = table.map(Path::to_owned).or_else(|| root.get("transitions")?.path());
    let chooses_models = overrides.reward.is_some() || !overrides.costs.is_empty();
    let read = match path.as_deref().map(|path| (path, extension(path))) {
        Some((path, extension)) if extension == "drn" => drn::read(path, overrides),
        _ if chooses_models => Err(Place::of("--reward and --cost")
            .fault("these choose among the reward models of a DRN file", "leave them out")
            .into()),
        Some((path, extension)) if extension == "npz" => arrays::read(path).map(|builder| (builder, None)),
        Some((path, _)) => transitions::from_table(root.memory(), path, states, notes).map(|builder| (builder, None)),
        None => {
            transitions::from_rows(faults.keep(root.require("transitions"))?, states).map(|builder| (builder, None))
        }
    };
    let (builder, initial) = faults.keep(read)?;
    let mdp = builder.finish(rescaled, faults);
    Some((faults.keep(mdp)?, initial))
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
