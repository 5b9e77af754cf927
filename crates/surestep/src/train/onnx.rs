//! A neural policy as an ONNX graph.

use std::path::Path;

use surestep_formats::write_atomically;
use surestep_model::Fault;

use super::SavedPolicy;
use super::policy_file::vector;

/// A protocol-buffer message. The field numbers below are those of `onnx.proto`.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn varint(mut self, mut value: usize) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    fn number(self, field: usize, value: usize) -> Self {
        self.varint(field << 3).varint(value)
    }

    fn bytes(self, field: usize, bytes: impl AsRef<[u8]>) -> Self {
        let mut message = self.varint(field << 3 | 2).varint(bytes.as_ref().len());
        message.0.extend(bytes.as_ref());
        message
    }

    /// Adds a node to a graph, with at most one integer attribute.
    fn node(self, operator: &str, inputs: &[&str], output: &str, attribute: Option<(&str, usize)>) -> Self {
        let node =
            inputs.iter().fold(Self::default(), |node, input| node.bytes(1, input)).bytes(2, output).bytes(4, operator);
        let with_attribute =
            |node: Self, (name, value)| node.bytes(5, Self::default().bytes(1, name).number(3, value).number(20, 2).0);
        self.bytes(1, attribute.into_iter().fold(node, with_attribute).0)
    }

    /// Adds the nodes that take `input` from the network's units into the bounds of the actions.
    fn bounded(self, input: &str, output: &str) -> Self {
        let [scaled, moved, raised] = ["scaled", "moved", "raised"].map(|stage| format!("{input}.{stage}"));
        self.node("Mul", &[input, "action_radius"], &scaled, None)
            .node("Add", &[&scaled, "action_centre"], &moved, None)
            .node("Max", &[&moved, "action_low"], &raised, None)
            .node("Min", &[&raised, "action_high"], output, None)
    }

    /// Adds an input or an output of shape (batch, `width`) to a graph.
    fn port(self, field: usize, name: &str, element: usize, width: usize) -> Self {
        let shape =
            Self::default().bytes(1, Self::default().bytes(2, "batch").0).bytes(1, Self::default().number(1, width).0);
        self.bytes(
            field,
            Self::default()
                .bytes(1, name)
                .bytes(2, Self::default().bytes(1, Self::default().number(1, element).bytes(2, shape.0).0).0)
                .0,
        )
    }
}

/// Writes a graph from `observation` to a sampled `action`, and to the `mean` or the `logits` behind it.
pub fn write_onnx(path: &Path, saved: &SavedPolicy) -> Result<(), Fault> {
    const FLOAT: usize = 1;
    const INT64: usize = 7;
    let (policy, mut tensors) = (&saved.policy, saved.tensors());
    let (sizes, is_gaussian) = (&policy.network.sizes, !policy.log_deviations.is_empty());
    let (head, width) = (if is_gaussian { "mean" } else { "logits" }, sizes[sizes.len() - 1]);
    let mut graph = Message::default().node("Sub", &["observation", "centre"], "centred", None).node(
        "Div",
        &["centred", "scale"],
        "input.0",
        None,
    );
    for layer in 0..sizes.len() - 1 {
        let inputs = [format!("input.{layer}"), format!("layers.{layer}.weight"), format!("layers.{layer}.bias")];
        let (is_last, sum) = (layer + 2 == sizes.len(), format!("sum.{layer}"));
        graph = graph.node(
            "Gemm",
            &inputs.each_ref().map(String::as_str),
            if is_last { "output" } else { &sum },
            Some(("transB", 1)),
        );
        graph = if is_last { graph } else { graph.node("Tanh", &[&sum], &format!("input.{}", layer + 1), None) };
    }
    graph = if is_gaussian {
        graph
            .node("RandomNormalLike", &["output"], "noise", None)
            .node("Exp", &["log_std"], "std", None)
            .node("Mul", &["noise", "std"], "offset", None)
            .node("Add", &["output", "offset"], "drawn", None)
    } else {
        graph.node("Multinomial", &["output"], "drawn", Some(("dtype", INT64)))
    };
    graph = match &saved.interface {
        Some(interface) if is_gaussian => {
            let (centre, radius): (Vec<f32>, Vec<f32>) = interface.scaling().unzip();
            tensors.extend(
                [
                    ("action_centre", &centre),
                    ("action_radius", &radius),
                    ("action_low", &interface.low),
                    ("action_high", &interface.high),
                ]
                .map(|(name, values)| vector(name, values)),
            );
            graph.bounded("drawn", "action").bounded("output", head)
        }
        Some(interface) => {
            let first = Message::default()
                .number(2, INT64)
                .bytes(8, "first_action")
                .bytes(9, interface.first_action.to_le_bytes());
            graph.bytes(5, first.0).node("Add", &["drawn", "first_action"], "action", None).node(
                "Identity",
                &["output"],
                head,
                None,
            )
        }
        None => graph.node("Identity", &["drawn"], "action", None).node("Identity", &["output"], head, None),
    };
    graph = if is_gaussian { graph.port(12, "action", FLOAT, width) } else { graph.port(12, "action", INT64, 1) };
    for (name, shape, bytes) in tensors {
        graph = graph.bytes(
            5,
            shape
                .into_iter()
                .fold(Message::default(), |tensor, length| tensor.number(1, length))
                .number(2, FLOAT)
                .bytes(8, name)
                .bytes(9, bytes)
                .0,
        );
    }
    let graph = graph.bytes(2, saved.format()).port(11, "observation", FLOAT, sizes[0]).port(12, head, FLOAT, width);
    let model = Message::default()
        .number(1, 7)
        .bytes(2, "surestep")
        .bytes(7, graph.0)
        .bytes(8, Message::default().number(2, 13).0);
    write_atomically(path, |file| file.write_all(&model.0))
}
