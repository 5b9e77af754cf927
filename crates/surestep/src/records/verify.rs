//! The record of `verify`.

use surestep_verify::Checked;

use super::declaration::{record, serialize_as_record};
use super::{Evidence, Validity};
use crate::Verification;

record! {
    /// The answer of `verify`.
    pub struct VerificationRecord {
        /// Whether everything holds.
        pub verdict: Validity,
        /// What a valid certificate rests on.
        pub evidence: Option<Evidence>,
        /// What is wrong with the certificate as a whole.
        pub reason: Option<String>,
        /// Its claims, in order.
        pub claims: Vec<Claim>,
    }
}

record! {
    /// One claim of a certificate.
    pub struct Claim {
        /// Whether the checker confirmed it.
        pub holds: bool,
        /// What it proves, if it holds.
        pub statement: Option<String>,
        /// Why it fails, if it does.
        pub reason: Option<String>,
    }
}

impl Verification {
    /// The result as plain data.
    pub fn record(&self) -> VerificationRecord {
        let claim = |claim: &Checked<String>| Claim {
            holds: claim.is_ok(),
            statement: claim.clone().ok(),
            reason: claim.clone().err(),
        };
        VerificationRecord {
            verdict: if self.is_valid() { Validity::Valid } else { Validity::Invalid },
            evidence: self.is_valid().then_some(Evidence::Proved),
            reason: self.objection.clone(),
            claims: self.claims.iter().map(claim).collect(),
        }
    }
}

serialize_as_record!(Verification);
