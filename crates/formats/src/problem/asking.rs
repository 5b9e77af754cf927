//! A planning question in the user's words, from options and from the keys of a problem file.

use surestep_model::{Criterion, Fault, Faults, Place};
use surestep_numeric::{Number, Rational};

use super::document::Node;

/// The keys of a problem file that only a planning question reads.
pub const KEYS: [&str; 8] = ["maximize", "minimize", "until", "horizon", "average", "floor", "chance", "must_end"];

/// A name, and where it was given.
#[derive(Clone, Debug)]
pub struct Word {
    /// The name.
    pub text: String,
    /// Its option, or its line.
    pub place: Place,
}

/// A limit on the chance that an episode's cost is above a threshold.
#[derive(Clone, Debug)]
pub struct ChanceLimit {
    /// The cost, unless only one can be meant.
    pub cost: Option<String>,
    /// The threshold.
    pub threshold: Rational,
    /// The greatest chance.
    pub most: Rational,
    /// Its option, or its line.
    pub place: Place,
}

/// What is asked of a problem. The default asks what its file does.
#[derive(Clone, Debug, Default)]
pub struct Asking {
    /// What to optimise, if not the reward.
    pub objective: Option<Word>,
    /// Whether less of it is better.
    pub minimizes: bool,
    /// The labels and states whose entry ends an episode.
    pub until: Vec<Word>,
    /// How amounts add up, if not over all steps.
    pub criterion: Option<Criterion>,
    /// Each quantity with its floor.
    pub floors: Vec<(Word, Rational)>,
    /// The limits on chances.
    pub chances: Vec<ChanceLimit>,
    /// Whether only policies that are sure to end count, if that is not left to the default.
    pub must_end: Option<bool>,
    /// Whether a policy that is yet to be read may bring a horizon, so that no discount need be given.
    pub may_get_horizon: bool,
}

/// A question from both of its sources.
#[derive(Default)]
pub struct Wording {
    /// The options, and the keys that they do not replace. The file's floors and chances come first.
    pub asking: Asking,
    /// The limits that have a name, likewise.
    pub limits: Vec<(Word, Rational)>,
}

fn word(node: Node<'_>) -> Result<Word, Fault> {
    Ok(Word { text: node.name()?.to_owned(), place: node.place() })
}

fn named_numbers(node: Option<Node<'_>>) -> Result<Vec<(Word, Rational)>, Fault> {
    let entry = |entry: Node<'_>| Ok((Word { text: entry.key.to_owned(), place: entry.place() }, entry.number()?));
    node.map(Node::entries).transpose()?.unwrap_or_default().into_iter().map(entry).collect()
}

/// Reads `[X, P]` or `"X:P"`.
fn chance_limit(cost: Option<&str>, node: Node<'_>) -> Result<ChanceLimit, Fault> {
    let numbers = match node.text() {
        Some(text) => text.split(':').map(|part| Rational::parse(part.trim()).ok()).collect(),
        None => node.numbers().ok(),
    };
    match numbers.and_then(|numbers: Vec<Rational>| <[Rational; 2]>::try_from(numbers).ok()) {
        Some([threshold, most]) if Rational::ZERO <= most && most <= Rational::ONE => {
            Ok(ChanceLimit { cost: cost.map(str::to_owned), threshold, most, place: node.place() })
        }
        _ => Err(node
            .place()
            .fault("this is not a threshold with a chance from 0 to 1", "write it as chance = { cost = [10, 0.05] }")),
    }
}

fn written(root: Node<'_>) -> Result<Asking, Fault> {
    let objective = match (root.get("maximize"), root.get("minimize")) {
        (Some(_), Some(node)) => {
            return Err(node
                .place()
                .fault("there are two objectives", "keep one, and give the other a limit or a floor"));
        }
        (one, other) => one.or(other).map(word).transpose()?,
    };
    let is_average = root.get("average").map(Node::flag).transpose()? == Some(true);
    let criterion = match root.get("horizon") {
        Some(node) if is_average => {
            return Err(node.place().fault("a long-run mean has no horizon", "keep either horizon or average"));
        }
        Some(node) => Some(Criterion::Horizon(node.count()?)),
        None => is_average.then_some(Criterion::Average),
    };
    let chances = match root.get("chance") {
        Some(node) if node.is_table() => {
            node.entries()?.into_iter().map(|entry| chance_limit(Some(entry.key), entry)).collect::<Result<_, _>>()?
        }
        node => Vec::from_iter(node.map(|node| chance_limit(None, node)).transpose()?),
    };
    let until = root.get("until").into_iter().flat_map(|node| node.items().unwrap_or(vec![node]));
    Ok(Asking {
        objective,
        minimizes: root.get("minimize").is_some(),
        until: until.map(word).collect::<Result<_, _>>()?,
        criterion,
        floors: named_numbers(root.get("floor"))?,
        chances,
        must_end: root.get("must_end").map(Node::flag).transpose()?,
        may_get_horizon: false,
    })
}

impl Wording {
    /// The question of the file at `root`, with what is `given` as options in place of its own.
    pub fn of(root: Node<'_>, given: &Asking, limits: &[(Option<String>, Rational)]) -> Result<Self, Fault> {
        let file = written(root)?;
        let aimed = if given.objective.is_some() { given } else { &file };
        let asking = Asking {
            objective: aimed.objective.clone(),
            minimizes: aimed.minimizes,
            until: if given.until.is_empty() { file.until } else { given.until.clone() },
            criterion: given.criterion.or(file.criterion),
            floors: [file.floors, given.floors.clone()].concat(),
            chances: [file.chances, given.chances.clone()].concat(),
            must_end: given.must_end.or(file.must_end),
            may_get_horizon: given.may_get_horizon,
        };
        let named = |(name, value): &(Option<String>, Rational)| {
            Some((Word { text: name.clone()?, place: Place::option("limit") }, value.clone()))
        };
        // The reader of limits reports a faulty one.
        let in_file = named_numbers(root.get("limits")).unwrap_or_default();
        Ok(Self { asking, limits: in_file.into_iter().chain(limits.iter().filter_map(named)).collect() })
    }

    /// The names of the quantities that have a limit or a floor.
    pub fn required(&self) -> impl Iterator<Item = &str> {
        self.limits.iter().chain(&self.asking.floors).map(|(word, _)| word.text.as_str())
    }

    /// Whether the answer could depend on idle states being loops and no endings.
    pub fn needs_idle_loops(&self) -> bool {
        !self.asking.until.is_empty() || self.asking.criterion == Some(Criterion::Average)
    }
}

/// For a command that asks no planning question: refuses the keys of one, which it would answer wrongly.
pub fn refuse_keys(root: Node<'_>) -> Result<(), Faults> {
    let mut faults = Faults::default();
    faults.extend(KEYS.iter().filter_map(|key| root.get(key)).map(|node| {
        let cause = format!("only solve and evaluate read the key {:?}", node.key);
        node.place().fault(cause, "remove it here, and give it to those commands as an option")
    }));
    faults.or(())
}
