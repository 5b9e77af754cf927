//! A neural policy as safetensors.

use std::collections::HashMap;
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use surestep_cpo::{Interface, Layer, Network, Neural};
use surestep_formats::write_atomically;
use surestep_model::{Fault, Place};

/// A released policy has the first version that can hold it. The second adds the interface, and the third the head.
const FORMATS: [&str; 3] = ["surestep-policy/1", "surestep-policy/2", "surestep-policy/3"];
/// The tensors of the third, under a name that no reader of released policies takes.
const NOT_CERTIFIED: &str = "surestep-not-certified/1";

/// The name, type, shape and little-endian bytes of a tensor.
type Tensor = (String, Dtype, Vec<usize>, Vec<u8>);

fn singles(name: &str, shape: &[usize], values: &[f32]) -> Tensor {
    (name.to_owned(), Dtype::F32, shape.to_vec(), values.iter().flat_map(|value| value.to_le_bytes()).collect())
}

/// JSON goes into a tensor, because metadata with several keys is written in no fixed order.
fn json(name: &str, value: &impl Serialize) -> Tensor {
    let text = serde_json::to_vec(value).expect("it is plain data");
    (name.to_owned(), Dtype::U8, vec![text.len()], text)
}

fn read_singles(file: &SafeTensors<'_>, name: &str) -> Option<Vec<f32>> {
    let tensor = file.tensor(name).ok().filter(|tensor| tensor.dtype() == Dtype::F32)?;
    Some(tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
}

fn read_json<T: DeserializeOwned>(file: &SafeTensors<'_>, name: &str) -> Result<Option<T>, String> {
    let read = file.tensor(name).ok().map(|tensor| serde_json::from_slice(tensor.data()));
    read.transpose().map_err(|error| error.to_string())
}

/// How the outputs become an action.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Head {
    choices: Vec<usize>,
    deterministic: bool,
}

/// A network with what it needs to act.
#[derive(Clone, Debug, PartialEq)]
pub struct SavedPolicy {
    /// The network.
    pub policy: Neural,
    /// What stands between it and its environment.
    pub interface: Option<Interface>,
    /// Whether it passed the check for a release. Any other is only an iterate.
    pub is_released: bool,
}

impl SavedPolicy {
    fn needs_head(&self) -> bool {
        let has_parts = self.interface.as_ref().is_some_and(|interface| interface.first_choices.is_some());
        let Neural { network, choices, is_deterministic, .. } = &self.policy;
        has_parts || *is_deterministic || !choices.is_empty() || !network.clip.is_empty()
    }

    pub(super) fn format(&self) -> &'static str {
        match (self.is_released, self.needs_head()) {
            (false, _) => NOT_CERTIFIED,
            (true, true) => FORMATS[2],
            (true, false) => FORMATS[usize::from(self.interface.is_some())],
        }
    }

    fn tensors(&self) -> Vec<Tensor> {
        let Neural { network, log_deviations, choices, is_deterministic } = &self.policy;
        let width = network.sizes[0];
        let mut tensors =
            vec![singles("centre", &[width], &network.centre), singles("scale", &[width], &network.scale)];
        for (index, Layer { inputs, outputs, weights, biases }) in network.layers().into_iter().enumerate() {
            let parameters = &network.parameters;
            tensors.push(singles(&format!("layers.{index}.weight"), &[outputs, inputs], &parameters[weights..biases]));
            tensors.push(singles(&format!("layers.{index}.bias"), &[outputs], &parameters[biases..][..outputs]));
        }
        tensors
            .extend((!log_deviations.is_empty()).then(|| singles("log_std", &[log_deviations.len()], log_deviations)));
        tensors.extend((!network.clip.is_empty()).then(|| singles("clip", &[width, 2], network.clip.as_flattened())));
        tensors.extend(self.interface.iter().map(|interface| json("interface", interface)));
        let head = Head { choices: choices.clone(), deterministic: *is_deterministic };
        tensors.extend(self.needs_head().then(|| json("head", &head)));
        tensors
    }

    /// The content of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let tensors = self.tensors();
        let views = tensors.iter().map(|(name, dtype, shape, bytes)| {
            (name, TensorView::new(*dtype, shape.clone(), bytes).expect("the bytes fit the shape"))
        });
        safetensors::serialize(views, Some(HashMap::from([("format".to_owned(), self.format().to_owned())])))
            .expect("the tensors are whole")
    }

    /// Writes its file.
    pub fn write(&self, path: &Path) -> Result<(), Fault> {
        write_atomically(path, |file| file.write_all(&self.to_bytes()))
    }

    /// Reads a file of any version.
    pub fn read(path: &Path) -> Result<Self, Fault> {
        std::fs::read(path).map_err(|error| error.to_string()).and_then(|bytes| Self::from_bytes(&bytes)).map_err(
            |cause| {
                Place::of(path.display())
                    .fault(format!("this is not a saved policy: {cause}"), "give the policy.safetensors of a run")
            },
        )
    }

    /// Reads the content of a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(|error| error.to_string())?;
        let format = header.metadata().as_ref().and_then(|metadata| metadata.get("format")).map(String::as_str);
        let file = SafeTensors::deserialize(bytes).map_err(|error| error.to_string())?;
        let values = |name: &str| read_singles(&file, name);
        let centre = values("centre").unwrap_or_default();
        let mut network = Network {
            sizes: vec![centre.len()],
            parameters: Vec::new(),
            centre,
            scale: values("scale").unwrap_or_default(),
            clip: values("clip").unwrap_or_default().as_chunks().0.to_vec(),
        };
        let layer = |index| values(&format!("layers.{index}.weight")).zip(values(&format!("layers.{index}.bias")));
        for (weights, biases) in (0..).map_while(layer) {
            network.sizes.push(biases.len());
            network.parameters.extend(weights.into_iter().chain(biases));
        }
        let Head { choices, deterministic } = read_json(&file, "head")?.unwrap_or_default();
        let log_deviations = values("log_std").unwrap_or_default();
        let saved = Self {
            policy: Neural { network, log_deviations, choices, is_deterministic: deterministic },
            interface: read_json(&file, "interface")?,
            is_released: format != Some(NOT_CERTIFIED),
        };
        if format != Some(saved.format()) {
            return Err(format!("its format is none of {}", FORMATS.join(", ")));
        }
        if saved.is_whole() { Ok(saved) } else { Err("it is damaged".to_owned()) }
    }

    /// Whether its lengths agree, and its numbers are finite.
    pub fn is_whole(&self) -> bool {
        self.policy.shapes().is_some_and(|(_, actions)| self.interface.iter().all(|it| it.fits(&actions)))
    }
}
