//! The methods and their parameters.

use surestep_stability as stability;

/// A sampled linear learner. `docs/learn.md` gives each update.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)] // The names are those of the methods.
pub enum Method {
    Td,
    Tdc,
    Gtd2,
    ProximalGtd2,
    Tdrc,
    Htd,
    Etd,
    Vtrace,
    TreeBackup,
    Abtd,
    Lstd,
}

impl Method {
    /// Every method.
    pub const ALL: [Self; 11] = [
        Self::Td,
        Self::Tdc,
        Self::Gtd2,
        Self::ProximalGtd2,
        Self::Tdrc,
        Self::Htd,
        Self::Etd,
        Self::Vtrace,
        Self::TreeBackup,
        Self::Abtd,
        Self::Lstd,
    ];

    /// The name in options and in JSON.
    pub fn name(self) -> &'static str {
        ["td", "tdc", "gtd2", "proximal-gtd2", "tdrc", "htd", "etd", "vtrace", "tree-backup", "abtd", "lstd"]
            [self as usize]
    }

    /// Whether it learns second weights h, at η times the step size.
    pub fn has_second_weights(self) -> bool {
        matches!(self, Self::Tdc | Self::Gtd2 | Self::ProximalGtd2 | Self::Tdrc | Self::Htd)
    }

    /// The same method among those whose expected update is known.
    pub fn expected(self) -> Option<stability::Method> {
        stability::Method::ALL.into_iter().find(|method| method.name() == self.name())
    }
}

/// A method with its parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setting {
    /// The method.
    pub method: Method,
    /// α. LSTD has no use for it.
    pub step_size: f64,
    /// λ. For ABTD, this is the cap ξ on ν, and a sweep derives it from ζ.
    pub lambda: f64,
    /// The second step size over the first.
    pub eta: f64,
    /// The decay of ETD's follow-on trace, if it is not the discount.
    pub beta: Option<f64>,
}

impl Setting {
    /// The setting with λ = 0 and η = 1.
    pub fn new(method: Method, step_size: f64) -> Self {
        Self { method, step_size, lambda: 0.0, eta: 1.0, beta: None }
    }

    /// Whether an update depends on one transition alone.
    pub fn is_one_step(&self) -> bool {
        self.lambda == 0.0 && self.method != Method::Etd
    }
}
