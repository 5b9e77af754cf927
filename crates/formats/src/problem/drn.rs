//! Transitions from Storm's explicit DRN format.

use std::io::{BufRead, BufReader};

use surestep_model::{Fault, Faults, MdpBuilder, Names, Outcome, Place, listing};
use surestep_numeric::Number;

use super::asking::Wording;
use super::question::{Glossary, means_reward};
use super::{Overrides, Transitions};
use crate::bytes::{decoded, open_sniffed, unreadable};
use crate::table::is_cost;
use crate::{Input, Reading, choose_from, foreign};

const EXPORT: &str = "export the model again with Storm";
/// So many lines are searched for the first brackets, which show whether there are reward models without a name.
const LINES_AHEAD: usize = 1_000;
const INTERVALS: &str = "a DRN model with intervals for probabilities";

/// What comes before `@model`.
#[derive(Default)]
struct Header {
    /// The line of their names. Storm writes a space after each, also after one that is empty.
    reward_models: String,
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
        let (written, place) = line?;
        let line = written.trim();
        match (line.split_once(':').map_or((line, ""), |(key, value)| (key, value.trim())), section.as_str()) {
            (("@model", _), _) => return Ok(header),
            (("@type", kind), _) if !matches!(kind, "MDP" | "DTMC") => {
                return Err(place.fault(format!("the model is of type {kind}"), "export an MDP or a DTMC"));
            }
            (("@value_type", kind), _) if kind.to_lowercase().contains("interval") => {
                return Err(foreign::not_read(&place, INTERVALS));
            }
            ((key, _), _) if key.starts_with('@') => section = key.to_owned(),
            (_, "@parameters") => {
                return Err(place.fault("the model has parameters", "give them values before exporting"));
            }
            (_, "@reward_models") => header.reward_models = written,
            (_, "@nr_states") => header.states = line.parse().ok(),
            (_, "@nr_choices") => header.choices = line.parse().ok(),
            _ => {}
        }
    }
    Err(file.fault("there is no @model line", EXPORT))
}

/// The names of the `count` reward models in `line`. One that has no name is called by its place, from 0.
fn model_names(line: &str, count: Option<usize>) -> Vec<String> {
    let named: Vec<&str> = line.split_whitespace().collect();
    let count = count.unwrap_or(named.len());
    let names: Vec<&str> = if count > named.len() { line.split(' ').chain([""]).take(count).collect() } else { named };
    names
        .iter()
        .enumerate()
        .map(|(at, name)| if name.is_empty() { at.to_string() } else { (*name).to_owned() })
        .collect()
}

fn cost_name(model: &str) -> String {
    if is_cost(model) { model.to_owned() } else { format!("cost_{model}") }
}

/// The reward model that the question makes the reward, and those that it needs as costs.
fn asked_for<'a>(models: &'a [String], overrides: &'a Overrides, wording: &Wording) -> (Option<&'a String>, Names) {
    let asking = &wording.asking;
    let objective = asking.objective.as_ref().map(|word| word.text.as_str());
    let is_gain = |model: &&String| {
        let is_maximized = objective == Some(model) && !asking.minimizes;
        let is_called_so =
            means_reward(model) && objective.into_iter().chain(wording.required()).any(|it| it == *model);
        (is_maximized || is_called_so) && !overrides.costs.contains(model)
    };
    let reward = overrides.reward.as_ref().or_else(|| models.iter().find(is_gain));
    let summed = objective.into_iter().chain(wording.required()).filter(|name| reward.is_none_or(|it| it != name));
    let counted = asking.chances.iter().filter_map(|chance| chance.cost.as_deref());
    let model =
        |name: &str| models.iter().find(|it| *it == name).or_else(|| models.iter().find(|it| cost_name(it) == name));
    (reward, overrides.costs.iter().chain(summed.chain(counted).filter_map(model)).collect())
}

/// The reward model behind the reward, if any, and behind each cost.
fn choose(
    models: &[String],
    overrides: &Overrides,
    wording: &Wording,
    reading: &Reading,
    file: &Place,
) -> Result<(Vec<Option<usize>>, Names), Fault> {
    let find = |name: &String| {
        models.iter().position(|model| model == name).ok_or_else(|| {
            file.fault(
                format!("there is no reward model {name:?}"),
                choose_from(name, models.iter().map(String::as_str)),
            )
        })
    };
    let is_dismissed = reading.dismissed_among(models);
    let (reward, chosen) = asked_for(models, overrides, wording);
    let objective = wording.asking.objective.as_ref().map_or("reward", |word| &word.text);
    let needs_reward = wording.required().chain([objective]).any(means_reward);
    let others: Vec<usize> =
        (0..models.len()).filter(|&model| !is_dismissed[model] && chosen.find(&models[model]).is_none()).collect();
    let reward = match (reward, others.as_slice()) {
        (Some(name), _) => Some(find(name)?),
        _ if !needs_reward => None,
        (None, [] | [_]) => others.first().copied(),
        _ => {
            return Err(file.fault(
                format!("the reward could be any of {}", listing(others.iter().map(|&model| &models[model]))),
                "choose with `--reward NAME`, and costs with `--cost NAME`",
            ));
        }
    };
    let sources: Vec<Option<usize>> = [Ok(reward)]
        .into_iter()
        .chain(chosen.iter().map(|name| find(&name.to_owned()).map(Some)))
        .collect::<Result<_, _>>()?;
    for (model, name) in models.iter().enumerate() {
        if !sources.contains(&Some(model)) {
            reading.note_ignored(name);
        } else if is_dismissed[model] {
            return Err(
                file.fault(format!("the reward model {name:?} is chosen, and is also ignored"), "choose one of these")
            );
        }
    }
    Ok((sources, chosen.iter().map(cost_name).collect()))
}

/// A line of the model, after its keyword.
struct Entry<'a> {
    name: &'a str,
    /// What stands between the square brackets, if there are any.
    rewards: Option<&'a str>,
    labels: &'a str,
}

impl<'a> Entry<'a> {
    /// A state's number, rewards and labels.
    fn of_state(text: &'a str) -> Self {
        let (name, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let bracketed = rest.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']'));
        Self {
            name,
            rewards: bracketed.map(|(inside, _)| inside),
            labels: bracketed.map_or(rest, |(_, labels)| labels),
        }
    }

    /// An action's label, which may hold spaces, and its rewards.
    fn of_action(text: &'a str) -> Self {
        let bracketed = text.strip_suffix(']').and_then(|text| text.rsplit_once('['));
        let bracketed = bracketed.filter(|(name, _)| name.ends_with(char::is_whitespace));
        Self {
            name: bracketed.map_or(text, |(name, _)| name.trim()),
            rewards: bracketed.map(|(_, inside)| inside),
            labels: "",
        }
    }

    fn of_line(line: &'a str) -> Option<(&'a str, Self)> {
        match line.trim().split_once(char::is_whitespace)? {
            (keyword @ "state", text) => Some((keyword, Self::of_state(text.trim()))),
            (keyword @ "action", text) => Some((keyword, Self::of_action(text.trim()))),
            _ => None,
        }
    }

    /// A label with spaces stands in quotes, and no word inside those counts.
    fn labels(&self) -> impl Iterator<Item = &'a str> {
        let words =
            |(at, part): (usize, &'a str)| part.split(move |letter: char| at % 2 == 0 && letter.is_whitespace());
        self.labels.split('"').enumerate().flat_map(words).filter(|label| !label.is_empty())
    }

    /// The reward in each of `count` models.
    fn amounts<N: Number>(&self, count: usize, place: &Place) -> Result<Vec<N>, Fault> {
        let Some(inside) = self.rewards else { return Ok(vec![N::ZERO; count]) };
        if inside.contains('[') {
            return Err(foreign::not_read(place, INTERVALS));
        }
        let numbers: Option<Vec<N>> = inside.split(',').map(|number| N::parse(number.trim()).ok()).collect();
        numbers
            .filter(|numbers| numbers.len() == count)
            .ok_or_else(|| place.fault("the brackets do not hold one finite number for each reward model", EXPORT))
    }
}

/// Reads the model, and the name of its initial state if it has just one.
pub fn read<N: Number>(
    reading: &Reading,
    input: &Input,
    overrides: &Overrides,
    wording: &Wording,
) -> Result<Transitions<N>, Faults> {
    let file = input.place();
    let path = input.path().ok_or_else(|| file.fault("this is not a file", "give a path"))?;
    reading.note_file(input);
    let text = BufReader::new(decoded(open_sniffed(path)?.1));
    let numbered = text.lines().zip(1..).map(|(line, number)| {
        line.map(|line| (line, file.at(number))).map_err(|error| unreadable(&file.at(number), error))
    });
    let is_content = |line: &str| !line.is_empty() && !line.starts_with("//");
    let mut lines = numbered.filter(|line| line.as_ref().map_or(true, |(line, _)| is_content(line.trim())));
    let header = read_header(&mut lines, &file)?;
    let ahead: Vec<(String, Place)> = lines.by_ref().take(LINES_AHEAD).collect::<Result<_, _>>()?;
    let bracketed = ahead.iter().find_map(|(line, _)| Entry::of_line(line)?.1.rewards);
    let models = model_names(&header.reward_models, bracketed.map(|inside| inside.split(',').count()));
    let (sources, costs) = choose(&models, overrides, wording, reading, &file)?;
    let unread = (0..models.len()).filter(|&model| !sources.contains(&Some(model)));
    let mut glossary = Glossary {
        reward: sources[0].map(|model| models[model].clone()),
        unread: unread.map(|model| models[model].clone()).collect(),
        ..Glossary::default()
    };
    let count = models.len();
    let (mut builder, mut counts) = (MdpBuilder::new(file.clone(), None, costs), [0, 0]);
    let mut at = Position {
        state: None,
        state_rewards: Vec::new(),
        actions: Vec::new(),
        signals: Vec::new(),
        has_outcomes: true,
    };
    for line in ahead.into_iter().map(Ok).chain(lines) {
        let (line, place) = line?;
        let entry = Entry::of_line(&line);
        if entry.is_some() && !at.has_outcomes {
            return Err(place.fault("the action before this line has no transitions", EXPORT).into());
        }
        match (entry, at.state, line.split_once(':').zip(at.actions.last())) {
            (Some(("state", entry)), ..) => {
                let state_rewards = entry.amounts(count, &place)?;
                for label in entry.labels() {
                    glossary.labels.entry(label.to_owned()).or_default().push(entry.name.to_owned());
                }
                at = Position { state: builder.state(entry.name), state_rewards, actions: Vec::new(), ..at };
                counts[0] += 1;
            }
            (Some((_, entry)), Some(_), _) => {
                let rewards: Vec<N> = entry.amounts(count, &place)?;
                let name = entry.name;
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
            (None, _, Some(((_, chance), _))) if chance.contains('[') => {
                return Err(foreign::not_read(&place, INTERVALS).into());
            }
            (None, Some(state), Some(((next, chance), action))) => {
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
    let initial = glossary.labels.get("init").filter(|states| states.len() == 1).map(|states| states[0].clone());
    Ok(Transitions { builder, initial, has_reward: sources[0].is_some(), marks_endings: false, glossary })
}
