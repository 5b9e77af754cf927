//! A neural policy as an ONNX graph.
//!
//! The graph draws nothing itself. A runtime seeds ONNX's random operators as it likes, and gives every copy of a model
//! the same stream, so the randomness is an input.

use std::path::Path;

use surestep_formats::write_atomically;
use surestep_model::Fault;

use super::SavedPolicy;
use super::protobuf::Message;

/// The numbers here and the fields below are those of `onnx.proto`.
const FLOAT: u64 = 1;
const INT64: u64 = 7;
const INTEGER_ATTRIBUTE: u64 = 2;
const INPUT: u64 = 11;
const OUTPUT: u64 = 12;
const IR_VERSION: u64 = 7;
const OPERATOR_SET: u64 = 13;
/// Added to a logit, this gives its choice no chance.
const IMPOSSIBLE: f32 = -1e30;
const ABOUT_NOISE: &str = "Fill noise with fresh, independent standard normal numbers at every call.";

/// A graph, whose methods add to it and return the name of what they added.
#[derive(Default)]
struct Graph {
    message: Message,
    unnamed: usize,
}

impl Graph {
    fn add(&mut self, field: u64, part: Message) {
        self.message = std::mem::take(&mut self.message).message(field, part);
    }

    fn fresh_name(&mut self) -> String {
        self.unnamed += 1;
        format!("value.{}", self.unnamed)
    }

    fn named_node(&mut self, name: &str, operator: &str, inputs: &[&str], attributes: &[(&str, u64)]) {
        let mut node = inputs.iter().fold(Message::default(), |node, input| node.bytes(1, input));
        for (attribute, value) in attributes {
            node =
                node.message(5, Message::default().bytes(1, attribute).number(3, *value).number(20, INTEGER_ATTRIBUTE));
        }
        self.add(1, node.bytes(2, name).bytes(4, operator));
    }

    fn node_with(&mut self, operator: &str, inputs: &[&str], attributes: &[(&str, u64)]) -> String {
        let name = self.fresh_name();
        self.named_node(&name, operator, inputs, attributes);
        name
    }

    fn node(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.node_with(operator, inputs, &[])
    }

    fn constant(&mut self, element: u64, shape: &[usize], bytes: Vec<u8>) -> String {
        let name = self.fresh_name();
        let tensor = shape.iter().fold(Message::default(), |tensor, &length| tensor.number(1, length as u64));
        self.add(5, tensor.number(2, element).bytes(8, &name).bytes(9, bytes));
        name
    }

    fn singles(&mut self, shape: &[usize], values: &[f32]) -> String {
        self.constant(FLOAT, shape, values.iter().flat_map(|value| value.to_le_bytes()).collect())
    }

    fn integers(&mut self, shape: &[usize], values: impl IntoIterator<Item = i64>) -> String {
        self.constant(INT64, shape, values.into_iter().flat_map(i64::to_le_bytes).collect())
    }

    /// `operator` between each row of `input` and `values`.
    fn by_entry(&mut self, operator: &str, input: &str, values: &[f32]) -> String {
        let values = self.singles(&[values.len()], values);
        self.node(operator, &[input, &values])
    }

    fn clipped(&mut self, input: &str, low: &[f32], high: &[f32]) -> String {
        let raised = self.by_entry("Max", input, low);
        self.by_entry("Min", &raised, high)
    }

    fn columns(&mut self, input: &str, columns: std::ops::Range<usize>) -> String {
        let indices = self.integers(&[columns.len()], columns.map(|column| column as i64));
        self.node_with("Gather", &[input, &indices], &[("axis", 1)])
    }

    /// Declares an input or an output of shape (batch, `width`).
    fn port(&mut self, field: u64, name: &str, element: u64, width: usize) {
        let batch = Message::default().bytes(2, "batch");
        let shape = Message::default().message(1, batch).message(1, Message::default().number(1, width as u64));
        let tensor = Message::default().number(1, element).message(2, shape);
        self.add(field, Message::default().bytes(1, name).message(2, Message::default().message(1, tensor)));
    }

    fn output(&mut self, name: &str, value: &str, element: u64, width: usize) {
        self.named_node(name, "Identity", &[value], &[]);
        self.port(OUTPUT, name, element, width);
    }
}

/// The network's outputs for `observation`.
fn outputs(graph: &mut Graph, saved: &SavedPolicy) -> String {
    let network = &saved.policy.network;
    let mut value = "observation".to_owned();
    if !network.clip.is_empty() {
        let (low, high): (Vec<f32>, Vec<f32>) = network.clip.iter().map(|&[low, high]| (low, high)).unzip();
        value = graph.clipped(&value, &low, &high);
    }
    value = graph.by_entry("Sub", &value, &network.centre);
    value = graph.by_entry("Div", &value, &network.scale);
    for (index, layer) in network.layers().into_iter().enumerate() {
        if index > 0 {
            value = graph.node("Tanh", &[&value]);
        }
        let weights = graph.singles(&[layer.outputs, layer.inputs], &network.parameters[layer.weights..layer.biases]);
        let biases = graph.singles(&[layer.outputs], &network.parameters[layer.biases..][..layer.outputs]);
        value = graph.node_with("Gemm", &[&value, &weights, &biases], &[("transB", 1)]);
    }
    value
}

/// Continuous entries in the environment's units, within its bounds.
fn bounded(graph: &mut Graph, saved: &SavedPolicy, entries: &str) -> String {
    let Some(interface) = &saved.interface else { return entries.to_owned() };
    let (centre, radius): (Vec<f32>, Vec<f32>) = interface.scaling().unzip();
    let scaled = graph.by_entry("Mul", entries, &radius);
    let moved = graph.by_entry("Add", &scaled, &centre);
    graph.clipped(&moved, &interface.low, &interface.high)
}

fn continuous_entries(graph: &mut Graph, saved: &SavedPolicy, means: &str) -> String {
    if saved.policy.is_deterministic {
        return bounded(graph, saved, means);
    }
    let deviations: Vec<f32> = saved.policy.log_deviations.iter().map(|log| log.exp()).collect();
    let noise = graph.columns("noise", 0..deviations.len());
    let offsets = graph.by_entry("Mul", &noise, &deviations);
    let drawn = graph.node("Add", &[means, &offsets]);
    bounded(graph, saved, &drawn)
}

/// The logits in the shape (batch, indices, most choices), filled up with choices that have no chance.
fn by_index(graph: &mut Graph, logits: &str, counts: &[usize]) -> String {
    let most = counts.iter().copied().max().unwrap_or(1);
    let mut places = Vec::new();
    let mut fillers = Vec::new();
    let mut first = 0;
    for &count in counts {
        places.extend((0..most).map(|choice| (first + choice.min(count - 1)) as i64));
        fillers.extend((0..most).map(|choice| if choice < count { 0.0 } else { IMPOSSIBLE }));
        first += count;
    }
    let places = graph.integers(&[counts.len(), most], places);
    let fillers = graph.singles(&[counts.len(), most], &fillers);
    let gathered = graph.node_with("Gather", &[logits, &places], &[("axis", 1)]);
    graph.node("Add", &[&gathered, &fillers])
}

/// For each index, the number of its cumulative probabilities that are at most Φ(noise) = (1 + erf(noise/√2))/2.
fn drawn_indices(graph: &mut Graph, saved: &SavedPolicy, table: &str) -> String {
    let (first, counts) = (saved.policy.log_deviations.len(), saved.policy.counts());
    let mut uniform = graph.columns("noise", first..first + counts.len());
    uniform = graph.by_entry("Div", &uniform, &[std::f32::consts::SQRT_2]);
    uniform = graph.node("Erf", &[&uniform]);
    uniform = graph.by_entry("Add", &uniform, &[1.0]);
    uniform = graph.by_entry("Div", &uniform, &[2.0]);
    let [axis, axes] = [graph.integers(&[], [2]), graph.integers(&[1], [2])];
    uniform = graph.node("Unsqueeze", &[&uniform, &axes]);
    let chances = graph.node_with("Softmax", &[table], &[("axis", 2)]);
    let cumulative = graph.node("CumSum", &[&chances, &axis]);
    let is_passed = graph.node("LessOrEqual", &[&cumulative, &uniform]);
    let passed = graph.node_with("Cast", &[&is_passed], &[("to", INT64)]);
    let index = graph.node_with("ReduceSum", &[&passed, &axes], &[("keepdims", 0)]);
    let last = graph.integers(&[counts.len()], counts.iter().map(|&count| count as i64 - 1));
    graph.node("Min", &[&index, &last])
}

fn discrete_entries(graph: &mut Graph, saved: &SavedPolicy, logits: &str) -> String {
    let table = by_index(graph, logits, saved.policy.counts());
    let indices = if saved.policy.is_deterministic {
        graph.node_with("ArgMax", &[&table], &[("axis", 2), ("keepdims", 0)])
    } else {
        drawn_indices(graph, saved, &table)
    };
    let Some(offsets) = saved.interface.as_ref().map(|interface| interface.offsets()) else { return indices };
    let offsets = graph.integers(&[offsets.len()], offsets.iter().copied());
    graph.node("Add", &[&indices, &offsets])
}

/// Writes a graph from `observation` and any `noise` to an `action`, and to the `mean` and the `logits` behind it.
pub fn write_onnx(path: &Path, saved: &SavedPolicy) -> Result<(), Fault> {
    let policy = &saved.policy;
    let (continuous, indices) = (policy.log_deviations.len(), policy.counts().len());
    let choices: usize = policy.counts().iter().sum();
    let graph = &mut Graph::default();
    graph.port(INPUT, "observation", FLOAT, policy.network.sizes[0]);
    if !policy.is_deterministic {
        graph.port(INPUT, "noise", FLOAT, continuous + indices);
    }
    let outputs = outputs(graph, saved);
    let means = (continuous > 0).then(|| graph.columns(&outputs, 0..continuous));
    let logits = (indices > 0).then(|| graph.columns(&outputs, continuous..continuous + choices));
    let mut parts = Vec::from_iter(means.as_ref().map(|means| continuous_entries(graph, saved, means)));
    if let Some(logits) = &logits {
        let whole = discrete_entries(graph, saved, logits);
        parts.push(if continuous > 0 { graph.node_with("Cast", &[&whole], &[("to", FLOAT)]) } else { whole });
    }
    let action = graph.node_with("Concat", &Vec::from_iter(parts.iter().map(String::as_str)), &[("axis", 1)]);
    graph.output("action", &action, if continuous > 0 { FLOAT } else { INT64 }, continuous + indices);
    if let Some(means) = &means {
        let mean = bounded(graph, saved, means);
        graph.output("mean", &mean, FLOAT, continuous);
    }
    if let Some(logits) = &logits {
        graph.output("logits", logits, FLOAT, choices);
    }
    let model = Message::default()
        .number(1, IR_VERSION)
        .bytes(2, "surestep")
        .bytes(6, if policy.is_deterministic { "" } else { ABOUT_NOISE })
        .message(7, std::mem::take(&mut graph.message).bytes(2, saved.format()))
        .message(8, Message::default().number(2, OPERATOR_SET));
    write_atomically(path, |file| file.write_all(&model.0))
}
