//! A neural policy as safetensors and as ONNX.

use std::collections::HashMap;
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use surestep_cpo::{Network, Neural};
use surestep_formats::write_atomically;
use surestep_model::{Fault, Place};

const FORMAT: &str = "surestep-policy/1";

/// The name, shape and little-endian bytes of each tensor.
fn tensors(policy: &Neural) -> Vec<(String, Vec<usize>, Vec<u8>)> {
    let (network, bytes) =
        (&policy.network, |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect());
    let vector = |name: &str, values: &[f32]| (name.to_owned(), vec![values.len()], bytes(values));
    let mut tensors = vec![vector("centre", &network.centre), vector("scale", &network.scale)];
    for (layer, [inputs, outputs, weights, biases]) in network.layers().into_iter().enumerate() {
        tensors.push((
            format!("layers.{layer}.weight"),
            vec![outputs, inputs],
            bytes(&network.parameters[weights..biases]),
        ));
        tensors.push(vector(&format!("layers.{layer}.bias"), &network.parameters[biases..][..outputs]));
    }
    tensors.extend((!policy.log_deviations.is_empty()).then(|| vector("log_std", &policy.log_deviations)));
    tensors
}

pub fn write_safetensors(path: &Path, policy: &Neural) -> Result<(), Fault> {
    let tensors = tensors(policy);
    let views = tensors.iter().map(|(name, shape, bytes)| {
        (name, TensorView::new(Dtype::F32, shape.clone(), bytes).expect("the bytes fit the shape"))
    });
    let bytes = safetensors::serialize(views, Some(HashMap::from([("format".to_owned(), FORMAT.to_owned())])));
    write_atomically(path, |file| file.write_all(&bytes.map_err(std::io::Error::other)?))
}

pub fn read_safetensors(path: &Path) -> Result<Neural, Fault> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Place::of(path.display())
            .fault(format!("this is not a saved policy: {cause}"), "give the policy.safetensors of a run")
    };
    let bytes = std::fs::read(path).map_err(|error| unreadable(&error))?;
    let (_, header) = SafeTensors::read_metadata(&bytes).map_err(|error| unreadable(&error))?;
    if header.metadata().as_ref().and_then(|metadata| metadata.get("format")).is_none_or(|format| format != FORMAT) {
        return Err(unreadable(&format!("its format is not {FORMAT}")));
    }
    let file = SafeTensors::deserialize(&bytes).map_err(|error| unreadable(&error))?;
    let values = |name: &str| {
        Some(
            file.tensor(name)
                .ok()
                .filter(|tensor| tensor.dtype() == Dtype::F32)?
                .data()
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(f32::from_le_bytes)
                .collect::<Vec<f32>>(),
        )
    };
    let centre = values("centre").unwrap_or_default();
    let mut network = Network {
        sizes: vec![centre.len()],
        parameters: Vec::new(),
        centre,
        scale: values("scale").unwrap_or_default(),
    };
    for (weights, biases) in
        (0..).map_while(|layer| values(&format!("layers.{layer}.weight")).zip(values(&format!("layers.{layer}.bias"))))
    {
        network.sizes.push(biases.len());
        network.parameters.extend(weights.into_iter().chain(biases));
    }
    Ok(Neural { network, log_deviations: values("log_std").unwrap_or_default() })
}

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
pub fn write_onnx(path: &Path, policy: &Neural) -> Result<(), Fault> {
    const FLOAT: usize = 1;
    const INT64: usize = 7;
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
            if is_last { head } else { &sum },
            Some(("transB", 1)),
        );
        graph = if is_last { graph } else { graph.node("Tanh", &[&sum], &format!("input.{}", layer + 1), None) };
    }
    graph =
        if is_gaussian {
            let noisy = graph
                .node("RandomNormalLike", &[head], "noise", None)
                .node("Exp", &["log_std"], "std", None)
                .node("Mul", &["noise", "std"], "offset", None);
            noisy.node("Add", &[head, "offset"], "action", None).port(12, "action", FLOAT, width)
        } else {
            graph.node("Multinomial", &[head], "action", Some(("dtype", INT64))).port(12, "action", INT64, 1)
        };
    for (name, shape, bytes) in tensors(policy) {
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
    let graph = graph.bytes(2, FORMAT).port(11, "observation", FLOAT, sizes[0]).port(12, head, FLOAT, width);
    let model = Message::default()
        .number(1, 7)
        .bytes(2, "surestep")
        .bytes(7, graph.0)
        .bytes(8, Message::default().number(2, 13).0);
    write_atomically(path, |file| file.write_all(&model.0))
}
