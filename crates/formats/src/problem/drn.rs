//! Transitions from Storm's explicit DRN format.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use surestep_model::{Fault, Faults, MdpBuilder, Names, Outcome, Place, listing};
use surestep_numeric::Number;

use super::Overrides;
use crate::choose_from;
use crate::input::{decoded, unreadable};
use crate::table::is_cost;

const EXPORT: &str = "export the model again with Storm";

/// What comes before `@model`.
#[derive(Default)]
struct Header {
    reward_models: Vec<String>,
    states: Option<usize>,
    choices: Option<usize>,
}

/// The state and action that the next transitions belong to.
struct Position<N> {
    state: Option<usize>,
    state_rewards: Vec<N>,
    actions: Vec<String>,
    signals: Vec<N>,
    has_outcomes: bool,
}

fn read_header(lines: &mut dyn Iterator<Item = Result<(String, Place), Fault>>, file: &Place) -> Result<Header, Fault> {
    let (mut header, mut section) = (Header::default(), String::new());
    for line in lines {
        let (line, place) = line?;
        match (line.split_once(':').map_or((line.as_str(), ""), |(key, value)| (key, value.trim())), section.as_str()) {
            (("@model", _), _) => return Ok(header),
            (("@type", kind), _) if !matches!(kind, "MDP" | "DTMC") => {
                return Err(place.fault(format!("the model is of type {kind}"), "export an MDP or a DTMC"));
            }
            ((key, _), _) if key.starts_with('@') => section = key.to_owned(),
            (_, "@parameters") => {
                return Err(place.fault("the model has parameters", "give them values before exporting"));
            }
            (_, "@reward_models") => header.reward_models = line.split_whitespace().map(str::to_owned).collect(),
            (_, "@nr_states") => header.states = line.parse().ok(),
            (_, "@nr_choices") => header.choices = line.parse().ok(),
            _ => {}
        }
    }
    Err(file.fault("there is no @model line", EXPORT))
}

/// The reward model behind the reward, if any, and behind each cost.
fn choose(models: &[String], overrides: &Overrides, file: &Place) -> Result<(Vec<Option<usize>>, Names), Fault> {
    let find = |name: &String| {
        models.iter().position(|model| model == name).ok_or_else(|| {
            file.fault(
                format!("there is no reward model {name:?}"),
                choose_from(name, models.iter().map(String::as_str)),
            )
        })
    };
    let others: Vec<usize> = (0..models.len().max(1))
        .filter(|&model| models.get(model).is_none_or(|name| !overrides.costs.contains(name)))
        .collect();
    let reward = match (&overrides.reward, others.as_slice()) {
        (Some(name), _) => Some(find(name)?),
        (None, [] | [_]) => others.first().copied(),
        _ => {
            return Err(file.fault(
                format!("the reward could be any of {}", listing(others.iter().map(|&model| &models[model]))),
                "choose with --reward NAME, and costs with --cost NAME",
            ));
        }
    };
    let chosen: Names = overrides.costs.iter().collect();
    let sources = [Ok(reward)]
        .into_iter()
        .chain(chosen.iter().map(|name| find(&name.to_owned()).map(Some)))
        .collect::<Result<_, _>>()?;
    Ok((
        sources,
        chosen.iter().map(|name| if is_cost(name) { name.to_owned() } else { format!("cost_{name}") }).collect(),
    ))
}

/// The numbers in the square brackets that `text` may start with, and the text after them.
fn bracketed<'a, N: Number>(text: &'a str, count: usize, place: &Place) -> Result<(Vec<N>, &'a str), Fault> {
    let Some((inside, rest)) = text.trim().strip_prefix('[').and_then(|text| text.split_once(']')) else {
        return Ok((vec![N::ZERO; count], text));
    };
    let numbers = inside
        .split(',')
        .map(|number| N::parse(number.trim()).ok())
        .collect::<Option<Vec<N>>>()
        .filter(|numbers| numbers.len() == count);
    Ok((
        numbers
            .ok_or_else(|| place.fault("the brackets do not hold one finite number for each reward model", EXPORT))?,
        rest,
    ))
}

/// Reads the model, and the name of its initial state if it has just one.
pub fn read<N: Number>(path: &Path, overrides: &Overrides) -> Result<(MdpBuilder<N>, Option<String>), Faults> {
    let file = Place::of(path.display());
    let text = BufReader::new(decoded(File::open(path).map_err(|error| unreadable(&file, error))?));
    let numbered = text.lines().zip(1..).map(|(line, number)| {
        line.map(|line| (line.trim().to_owned(), file.at(number))).map_err(|error| unreadable(&file.at(number), error))
    });
    let mut lines =
        numbered.filter(|line| line.as_ref().map_or(true, |(line, _)| !line.is_empty() && !line.starts_with("//")));
    let header = read_header(&mut lines, &file)?;
    let ((sources, costs), count) =
        (choose(&header.reward_models, overrides, &file)?, header.reward_models.len().max(1));
    let (mut builder, mut initial, mut counts) = (MdpBuilder::new(file.clone(), None, costs), Vec::new(), [0, 0]);
    let mut at = Position {
        state: None,
        state_rewards: Vec::new(),
        actions: Vec::new(),
        signals: Vec::new(),
        has_outcomes: true,
    };
    for line in lines {
        let (line, place) = line?;
        let mut words = line.splitn(3, ' ');
        let (keyword, name, rest) =
            (words.next().unwrap_or_default(), words.next().unwrap_or_default(), words.next().unwrap_or_default());
        if matches!(keyword, "state" | "action") && !at.has_outcomes {
            return Err(place.fault("the action before this line has no transitions", EXPORT).into());
        }
        match (keyword, at.state, line.split_once(':').zip(at.actions.last())) {
            ("state", ..) => {
                let (state_rewards, labels) = bracketed(rest, count, &place)?;
                initial.extend(labels.split_whitespace().any(|label| label == "init").then(|| name.to_owned()));
                at = Position { state: builder.state(name), state_rewards, actions: Vec::new(), ..at };
                counts[0] += 1;
            }
            ("action", Some(_), _) => {
                let rewards: Vec<N> = bracketed(rest, count, &place)?.0;
                at.signals = sources
                    .iter()
                    .map(|source| source.map_or(N::ZERO, |model| rewards[model].clone() + &at.state_rewards[model]))
                    .collect();
                // Storm allows one label on several choices, and choices with none.
                let index = at.actions.len();
                at.actions.push(if name == "__NOLABEL__" {
                    index.to_string()
                } else if at.actions.iter().any(|known| known == name) {
                    format!("{name}#{index}")
                } else {
                    name.to_owned()
                });
                (at.has_outcomes, counts[1]) = (false, counts[1] + 1);
            }
            (_, Some(state), Some(((next, chance), action))) => {
                let probability = N::parse(chance.trim()).map_err(|error| {
                    place.fault(
                        format!(
                            "the probability of action {action:?} in state {:?} {error}",
                            builder.states().get(state)
                        ),
                        EXPORT,
                    )
                })?;
                let next = builder.state(next.trim()).unwrap_or_default();
                builder.push(Outcome {
                    state,
                    action,
                    next,
                    probability,
                    signals: &at.signals,
                    terminated: false,
                    line: place.line.unwrap_or_default(),
                })?;
                at.has_outcomes = true;
            }
            _ => return Err(place.fault("this line is not a state, an action or a transition", EXPORT).into()),
        }
    }
    if !at.has_outcomes
        || [header.states, header.choices]
            .into_iter()
            .zip(counts)
            .any(|(declared, found)| declared.is_some_and(|declared| declared != found))
    {
        return Err(file
            .fault(
                format!(
                    "the file ends after {} states and {} choices, which is not what its header says",
                    counts[0], counts[1]
                ),
                EXPORT,
            )
            .into());
    }
    builder.end_at_idle_states();
    Ok((builder, initial.pop().filter(|_| initial.is_empty())))
}
