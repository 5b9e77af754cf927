//! A neural policy as safetensors.

use std::collections::HashMap;
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use surestep_cpo::{Interface, Network, Neural};
use surestep_formats::write_atomically;
use surestep_model::{Fault, Place};

/// Version 2 adds the interface, and is written only where there is one.
const FORMATS: [&str; 2] = ["surestep-policy/1", "surestep-policy/2"];

/// The name, shape and little-endian bytes of a tensor of singles.
type Tensor = (String, Vec<usize>, Vec<u8>);

pub(super) fn vector(name: &str, values: &[f32]) -> Tensor {
    (name.to_owned(), vec![values.len()], values.iter().flat_map(|value| value.to_le_bytes()).collect())
}

/// A network with what it needs to act.
#[derive(Clone, Debug, PartialEq)]
pub struct SavedPolicy {
    /// The network.
    pub policy: Neural,
    /// What stands between it and its environment.
    pub interface: Option<Interface>,
}

impl SavedPolicy {
    pub(super) fn format(&self) -> &'static str {
        FORMATS[usize::from(self.interface.is_some())]
    }

    pub(super) fn tensors(&self) -> Vec<Tensor> {
        let Neural { network, log_deviations } = &self.policy;
        let mut tensors = vec![vector("centre", &network.centre), vector("scale", &network.scale)];
        for (layer, surestep_cpo::Layer { inputs, outputs, weights, biases }) in
            network.layers().into_iter().enumerate()
        {
            let (name, _, bytes) = vector(&format!("layers.{layer}.weight"), &network.parameters[weights..biases]);
            tensors.push((name, vec![outputs, inputs], bytes));
            tensors.push(vector(&format!("layers.{layer}.bias"), &network.parameters[biases..][..outputs]));
        }
        tensors.extend((!log_deviations.is_empty()).then(|| vector("log_std", log_deviations)));
        tensors
    }

    /// The content of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        // As a tensor of bytes, because metadata with several keys is written in no fixed order.
        let interface = self.interface.as_ref().map(|it| serde_json::to_vec(it).expect("an interface is plain data"));
        let tensors = self.tensors();
        let views = tensors
            .iter()
            .map(|(name, shape, bytes)| (name.as_str(), TensorView::new(Dtype::F32, shape.clone(), bytes)))
            .chain(interface.iter().map(|text| ("interface", TensorView::new(Dtype::U8, vec![text.len()], text))))
            .map(|(name, view)| (name, view.expect("the bytes fit the shape")));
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
        let file = SafeTensors::deserialize(bytes).map_err(|error| error.to_string())?;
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
        for (weights, biases) in (0..)
            .map_while(|layer| values(&format!("layers.{layer}.weight")).zip(values(&format!("layers.{layer}.bias"))))
        {
            network.sizes.push(biases.len());
            network.parameters.extend(weights.into_iter().chain(biases));
        }
        let interface = file.tensor("interface").ok().map(|tensor| serde_json::from_slice(tensor.data())).transpose();
        let saved = Self {
            policy: Neural { network, log_deviations: values("log_std").unwrap_or_default() },
            interface: interface.map_err(|error| error.to_string())?,
        };
        if header
            .metadata()
            .as_ref()
            .and_then(|metadata| metadata.get("format"))
            .is_none_or(|format| format != saved.format())
        {
            return Err(format!("its format is not {}", FORMATS.join(" or ")));
        }
        let is_whole =
            saved.policy.shapes().is_some_and(|(_, actions)| saved.interface.iter().all(|it| it.fits(actions)));
        if is_whole { Ok(saved) } else { Err("it is damaged".to_owned()) }
    }
}
