//! The methods whose expected update is known, and their settings.

use surestep_numeric::{Rational, exact_text};
use surestep_verify::format;

/// A linear learner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Off-policy TD(λ) with importance ratios.
    Td,
    /// Emphatic TD(λ).
    Etd,
    /// GTD2(λ).
    Gtd2,
    /// TD with gradient correction, also called GTD(λ).
    Tdc,
    /// TDC with regularised corrections.
    Tdrc,
    /// Hybrid TD.
    Htd,
    /// TD(λ) with the ratios in its trace clipped at 1.
    Vtrace,
    /// Tree Backup.
    TreeBackup,
}

impl Method {
    /// Every method.
    pub const ALL: [Self; 8] =
        [Self::Td, Self::Etd, Self::Gtd2, Self::Tdc, Self::Tdrc, Self::Htd, Self::Vtrace, Self::TreeBackup];

    fn row(self) -> (&'static str, &'static str, format::Method) {
        match self {
            Self::Td => ("td", "TD", format::Method::Td),
            Self::Etd => ("etd", "ETD", format::Method::Etd),
            Self::Gtd2 => ("gtd2", "GTD2", format::Method::Gtd2),
            Self::Tdc => ("tdc", "TDC", format::Method::Tdc),
            Self::Tdrc => ("tdrc", "TDRC", format::Method::Tdrc),
            Self::Htd => ("htd", "HTD", format::Method::Htd),
            Self::Vtrace => ("vtrace", "V-trace", format::Method::Vtrace),
            Self::TreeBackup => ("tree-backup", "Tree Backup", format::Method::TreeBackup),
        }
    }

    /// The name in options and in JSON.
    pub fn name(self) -> &'static str {
        self.row().0
    }

    /// The name in prose.
    pub fn title(self) -> &'static str {
        self.row().1
    }

    pub(crate) fn in_certificate(self) -> format::Method {
        self.row().2
    }

    /// Whether it learns second weights h, at η times the step size.
    pub fn has_second_weights(self) -> bool {
        matches!(self, Self::Gtd2 | Self::Tdc | Self::Tdrc | Self::Htd)
    }
}

/// Everything that fixes an expected update on a problem.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The learner.
    pub method: Method,
    /// The trace decay, in [0, 1].
    pub lambda: Rational,
    /// The positive ratio of the second step size to the first.
    pub eta: Rational,
    /// The discount.
    pub discount: Rational,
}

impl Settings {
    /// Whether an update depends on one transition alone.
    pub fn is_one_step(&self) -> bool {
        self.lambda.is_zero() && self.method != Method::Etd
    }

    /// A title such as `TD(0.9)` or `TDC(0) with η = 10`.
    pub fn title(&self) -> String {
        let eta = if self.method.has_second_weights() {
            format!(" with η = {}", exact_text(&self.eta))
        } else {
            String::new()
        };
        format!("{}({}){eta}", self.method.title(), exact_text(&self.lambda))
    }
}
