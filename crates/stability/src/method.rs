//! The methods whose expected update is known, and their settings.
//!
//! Every `match` on a method names them all, so that the compiler lists the places that a new one must fill in. The
//! sampled updates and their papers are in `rules.rs` of `surestep-learn`.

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

struct Names {
    option: &'static str,
    title: &'static str,
    stored: format::Method,
}

impl Method {
    /// Every method.
    pub const ALL: [Self; 8] =
        [Self::Td, Self::Etd, Self::Gtd2, Self::Tdc, Self::Tdrc, Self::Htd, Self::Vtrace, Self::TreeBackup];

    fn names(self) -> Names {
        // A new method also goes in `ALL`.
        match self {
            Self::Td => Names { option: "td", title: "TD", stored: format::Method::Td },
            Self::Etd => Names { option: "etd", title: "ETD", stored: format::Method::Etd },
            Self::Gtd2 => Names { option: "gtd2", title: "GTD2", stored: format::Method::Gtd2 },
            Self::Tdc => Names { option: "tdc", title: "TDC", stored: format::Method::Tdc },
            Self::Tdrc => Names { option: "tdrc", title: "TDRC", stored: format::Method::Tdrc },
            Self::Htd => Names { option: "htd", title: "HTD", stored: format::Method::Htd },
            Self::Vtrace => Names { option: "vtrace", title: "V-trace", stored: format::Method::Vtrace },
            Self::TreeBackup => {
                Names { option: "tree-backup", title: "Tree Backup", stored: format::Method::TreeBackup }
            }
        }
    }

    /// The name in options and in JSON.
    pub fn name(self) -> &'static str {
        self.names().option
    }

    /// The name in prose.
    pub fn title(self) -> &'static str {
        self.names().title
    }

    pub(crate) fn in_certificate(self) -> format::Method {
        self.names().stored
    }

    /// Whether it learns second weights h, at η times the step size.
    pub fn has_second_weights(self) -> bool {
        use Method::*;
        match self {
            Gtd2 | Tdc | Tdrc | Htd => true,
            Td | Etd | Vtrace | TreeBackup => false,
        }
    }

    /// Whether it weights its updates by a follow-on trace.
    pub(crate) fn is_emphatic(self) -> bool {
        use Method::*;
        match self {
            Etd => true,
            Td | Gtd2 | Tdc | Tdrc | Htd | Vtrace | TreeBackup => false,
        }
    }

    /// Whether it keeps a second trace y, without importance ratios.
    pub(crate) fn has_behavior_trace(self) -> bool {
        use Method::*;
        match self {
            Htd => true,
            Td | Etd | Gtd2 | Tdc | Tdrc | Vtrace | TreeBackup => false,
        }
    }

    /// Whether each step pulls h towards 0.
    pub(crate) fn regularizes_second_weights(self) -> bool {
        use Method::*;
        match self {
            Tdrc => true,
            Td | Etd | Gtd2 | Tdc | Htd | Vtrace | TreeBackup => false,
        }
    }

    /// Whether it is TD itself, so that a fix which keeps it changes no code.
    pub(crate) fn is_plain_td(self) -> bool {
        use Method::*;
        match self {
            Td => true,
            Etd | Gtd2 | Tdc | Tdrc | Htd | Vtrace | TreeBackup => false,
        }
    }

    /// Whether it is tried in place of a method that diverges.
    pub(crate) fn is_tried_as_fix(self) -> bool {
        use Method::*;
        match self {
            Td | Etd | Gtd2 | Tdc | Tdrc => true,
            Htd | Vtrace | TreeBackup => false,
        }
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
        self.lambda.is_zero() && !self.method.is_emphatic()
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
