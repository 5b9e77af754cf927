//! A process as a state diagram, or as a summary where that would be a tangle.

use std::collections::{BTreeMap, VecDeque};

use surestep_model::{Mdp, Problem, Signal, support};
use surestep_numeric::{Number, exact_text, short};
use surestep_report::{Edge, Figure, Graph, Node, Picture, Shape};

use crate::words::counted;

const MOST_STATES: usize = 16;
const MOST_ARROWS: usize = 40;
/// Past this many arrows, or if one has no room, their words go in a table.
const MOST_LABELLED_ARROWS: usize = 12;
/// An action with more outcomes than this goes through a routing box.
const MOST_DIRECT_OUTCOMES: usize = 2;
/// There is a line style for each action, and an action with one of these names gets that style.
const STYLE_NAMES: [&str; 6] = ["solid", "dashed", "dotted", "", "", ""];

fn text<N: Number>(value: &N) -> String {
    let forms = value.exact().into_iter().flat_map(|exact| [exact_text(&exact), exact.to_string()]);
    forms.into_iter().find(|text| text.len() <= 5).unwrap_or_else(|| short(value.to_double()))
}

/// The next state of an outcome unless it ends, its chance, and its reward and costs in words.
type Outcome = (Option<usize>, String, String);

fn outcomes<N: Number>(mdp: &Mdp<N>, choice: usize) -> Vec<Outcome> {
    let outcome = |outcome: usize| {
        let amounts =
            mdp.signals().map(|signal| (signal, mdp.amount(signal, outcome))).filter(|(_, amount)| *amount != N::ZERO);
        let words = amounts.map(|(signal, amount)| match signal {
            Signal::Reward => format!("r={}", text(&amount)),
            Signal::Cost(cost) => {
                format!("{}={}", if mdp.costs().count() == 1 { "c" } else { mdp.costs().get(cost) }, text(&amount))
            }
        });
        (mdp.next(outcome), text(&mdp.probabilities()[outcome]), words.collect::<Vec<_>>().join(" "))
    };
    mdp.outcomes(choice).filter(|&at| mdp.probabilities()[at] > N::ZERO).map(outcome).collect()
}

/// The style of each action.
pub fn styles<N: Number>(mdp: &Mdp<N>) -> Vec<usize> {
    let named = |name: &str| STYLE_NAMES.iter().position(|style| *style == name);
    let taken: Vec<usize> = mdp.actions().iter().filter_map(named).collect();
    let mut free = (0..).filter(|style| !taken.contains(style));
    mdp.actions().iter().map(|name| named(name).or_else(|| free.next()).unwrap_or(0)).collect()
}

/// The states and routing boxes, and arrows whose end is `None` where the episode ends.
#[derive(Default)]
struct Sketch {
    nodes: Vec<Node>,
    arrows: Vec<(usize, Option<usize>, usize, String)>,
}

impl Sketch {
    fn new<N: Number>(problem: &Problem<N>, styles: &[usize]) -> Self {
        let (mdp, mut sketch, mut boxes) = (&problem.mdp, Self::default(), BTreeMap::new());
        let node_of = |state: usize| mdp.acting_states().take_while(|&other| other < state).count();
        for state in mdp.acting_states() {
            let is_start = problem.start.as_ref().is_some_and(|start| support(start).any(|it| it == state));
            sketch.add(mdp.states().get(state), if is_start { Shape::Start } else { Shape::Round });
        }
        for (state, choice) in mdp.pairs() {
            let (style, outcomes, mut from) = (styles[mdp.action(choice)], outcomes(mdp, choice), node_of(state));
            let (is_routed, is_even) =
                (outcomes.len() > MOST_DIRECT_OUTCOMES, outcomes.iter().all(|it| it.1 == outcomes[0].1));
            if is_routed {
                // States in which an action does the same share its box.
                let (count, words) =
                    (sketch.nodes.len(), if is_even { format!("{} each", outcomes[0].1) } else { "chance".to_owned() });
                let routing =
                    *boxes.entry((style, outcomes.clone())).or_insert_with(|| sketch.add(&words, Shape::Box(style)));
                sketch.arrows.push((from, Some(routing), style, String::new()));
                if routing < count {
                    continue;
                }
                from = routing;
            }
            for (next, chance, amounts) in outcomes {
                let chance = if chance == "1" || (is_routed && is_even) { "" } else { &chance };
                sketch.arrows.push((from, next.map(node_of), style, format!("{chance} {amounts}").trim().to_owned()));
            }
        }
        sketch
    }

    fn add(&mut self, label: &str, shape: Shape) -> usize {
        self.nodes.push(Node { label: label.to_owned(), shape, layer: usize::MAX });
        self.nodes.len() - 1
    }

    /// Puts each node in the layer of its distance from the start, or else from a routing box, and adds the endings.
    fn into_graph(mut self) -> Graph {
        let mut roots: Vec<usize> = (0..self.nodes.len()).collect();
        roots.sort_by_key(|&node| (self.nodes[node].shape != Shape::Start, self.nodes[node].shape == Shape::Round));
        for root in roots {
            let mut waiting = VecDeque::from([(root, 0)]);
            while let Some((node, layer)) = waiting.pop_front() {
                if self.nodes[node].layer == usize::MAX {
                    self.nodes[node].layer = layer;
                    waiting.extend(
                        self.arrows
                            .iter()
                            .filter(|arrow| arrow.0 == node)
                            .filter_map(|arrow| Some((arrow.1?, layer + 1))),
                    );
                }
            }
        }
        let (mut nodes, mut endings) = (self.nodes, BTreeMap::new());
        let mut edge = |(from, to, style, label): (usize, Option<usize>, usize, String)| {
            let layer = nodes[from].layer + 1;
            let ending = || {
                nodes.push(Node { label: String::new(), shape: Shape::End, layer });
                nodes.len() - 1
            };
            Edge { from, to: to.unwrap_or_else(|| *endings.entry(layer).or_insert_with(ending)), style, label }
        };
        let edges = self.arrows.into_iter().map(&mut edge).collect();
        Graph { nodes, edges }
    }
}

fn caption(graph: &Graph, costs: usize) -> String {
    let has = |test: fn(Shape) -> bool| graph.nodes.iter().any(|node| test(node.shape));
    let sentences = [
        (true, "Each round node is a state, and each action has its own line style."),
        (has(|shape| shape == Shape::Start), "Episodes start in a state with a heavy outline."),
        (
            has(|shape| matches!(shape, Shape::Box(_))),
            "A square-cornered box is not a state: it routes an action to one of several outcomes, within the same step.",
        ),
        (has(|shape| shape == Shape::End), "A filled square ends the episode."),
        (
            graph.edges.iter().any(|edge| !edge.label.is_empty()),
            if costs == 1 {
                "An arrow has its chance, reward r and cost c."
            } else {
                "An arrow has its chance and reward r, and any costs."
            },
        ),
    ];
    sentences.into_iter().filter(|(applies, _)| *applies).map(|(_, sentence)| sentence).collect::<Vec<_>>().join(" ")
}

fn table<N: Number>(mdp: &Mdp<N>) -> Figure {
    let rows = |(state, choice): (usize, usize)| {
        outcomes(mdp, choice).into_iter().map(move |(next, chance, amounts)| {
            [
                mdp.states().get(state),
                mdp.action_name(choice),
                next.map_or("(ends)", |next| mdp.states().get(next)),
                &chance,
                &amounts,
            ]
            .map(str::to_owned)
            .to_vec()
        })
    };
    let headers = ["State", "Action", "Next", "Chance", "Gives"].map(str::to_owned).to_vec();
    let rows = [headers].into_iter().chain(mdp.pairs().flat_map(rows)).collect();
    Figure::new("Its outcomes", Picture::Table(rows), "An outcome gives the reward r and the cost c, or costs by name.")
}

/// Numbers the states of `graph`, which are its first nodes, and lists their names.
fn numbered<N: Number>(mdp: &Mdp<N>, graph: &mut Graph) -> Figure {
    let rows = graph
        .nodes
        .iter_mut()
        .zip(1..=mdp.acting_states().count())
        .map(|(node, number)| vec![number.to_string(), std::mem::replace(&mut node.label, number.to_string())]);
    let rows = [vec!["Node".to_owned(), "State".to_owned()]].into_iter().chain(rows).collect();
    Figure::new("Its states", Picture::Table(rows), "Their names are too long and too alike for the diagram.")
}

fn summary<N: Number>(problem: &Problem<N>) -> Figure {
    let (mdp, outcomes) = (&problem.mdp, problem.mdp.probabilities().len());
    let range = |signal: Signal| {
        let amounts = mdp.amounts(signal).iter().map(Number::to_double);
        let [low, high] = [f64::min, f64::max].map(|pick| short(amounts.clone().reduce(pick).unwrap_or(0.0)));
        let name = if let Signal::Cost(cost) = signal { mdp.costs().get(cost) } else { "Reward" };
        (format!("{name} in a step"), format!("{low} to {high}"))
    };
    let rows = [
        ("Part", "Size".to_owned()),
        ("States", mdp.size().to_string()),
        ("Actions", mdp.actions().count().to_string()),
        ("Outcomes of an action", format!("{} on average", short(outcomes as f64 / mdp.choice_count() as f64))),
        (
            "Outcomes that end an episode",
            format!("{} of {outcomes}", (0..outcomes).filter(|&at| mdp.next(at).is_none()).count()),
        ),
        (
            "Start",
            problem.start.as_ref().map_or("none".to_owned(), |start| counted(support(start).count() as u64, "state")),
        ),
        ("Discount", exact_text(&problem.discount)),
    ];
    let rows = rows.map(|(name, value)| (name.to_owned(), value)).into_iter().chain(mdp.signals().map(range));
    Figure::new(
        "The process",
        Picture::Table(rows.map(|(name, value)| vec![name, value]).collect()),
        "A diagram of this process would be a tangle.",
    )
}

/// The process of `problem`. The legend says how often each of the named `policies` takes an action.
pub fn process<N: Number>(problem: &Problem<N>, policies: &[(&str, &surestep_model::Policy<N>)]) -> Vec<Figure> {
    let mdp = &problem.mdp;
    if mdp.acting_states().count() > MOST_STATES
        || mdp.actions().count() > STYLE_NAMES.len()
        || mdp.probabilities().len() > 10_000
    {
        return vec![summary(problem)];
    }
    let styles = styles(mdp);
    let mut graph = Sketch::new(problem, &styles).into_graph();
    if graph.edges.len() > MOST_ARROWS {
        return vec![summary(problem)];
    }
    let names = graph.confuses_names().then(|| numbered(mdp, &mut graph));
    let has_words = graph.edges.iter().any(|edge| !edge.label.is_empty());
    let is_crowded = has_words && (graph.edges.len() > MOST_LABELLED_ARROWS || !graph.has_room_for_words());
    graph.edges.iter_mut().filter(|_| is_crowded).for_each(|edge| edge.label.clear());
    let key = |(action, name): (usize, &str)| {
        let chance = |(who, policy): &(&str, &surestep_model::Policy<N>)| {
            let mut chances = mdp.acting_states().filter_map(|state| Some(&policy.0[mdp.find_choice(state, action)?]));
            let first = chances.next()?;
            Some(if chances.all(|chance| chance == first) {
                format!(", {who} {}", text(first))
            } else {
                format!(", {who} varies")
            })
        };
        (
            styles[action],
            name.to_owned() + &policies.iter().filter_map(chance).collect::<String>().replacen(',', ":", 1),
        )
    };
    let caption = caption(&graph, mdp.costs().count());
    let diagram =
        Figure::new("The process", Picture::Graph(graph, mdp.actions().iter().enumerate().map(key).collect()), caption);
    [diagram].into_iter().chain(names).chain(is_crowded.then(|| table(mdp))).collect()
}
