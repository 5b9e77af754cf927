//! `verify`: checks a certificate.

use serde_json::Value;
use surestep_formats::{Input, Reading};
use surestep_model::{Faults, Problem, certificate};
use surestep_numeric::{Evidence, Rational};
use surestep_report::{Figure, Summary, Tone};
use surestep_verify::Checked;
use surestep_verify::format::Certificate;

use crate::words::counted;
use crate::{Answer, Spelling, Status, records};

const MOST_MEGABYTES: u64 = 1_024;

/// What the checker found.
#[derive(Clone, Debug)]
pub struct Verification {
    /// For each claim, what it proves or why it fails.
    pub claims: Vec<Checked<String>>,
    /// What is wrong with the certificate as a whole.
    pub objection: Option<String>,
    /// The problem that it was compared with.
    pub problem: Option<String>,
    certificate: Certificate,
}

/// Reads a certificate without checking it.
///
/// # Errors
/// If it cannot be read, or is no certificate of a known version.
pub fn read_certificate(source: impl Into<Input>) -> Result<Certificate, Faults> {
    read_certificate_in(&Reading::default(), &source.into())
}

pub(crate) fn read_certificate_in(reading: &Reading, source: &Input) -> Result<Certificate, Faults> {
    let malformed = |cause| {
        source.place().fault(
            format!("this is not a certificate that can be read: {cause}"),
            "give the file that `--certificate FILE` wrote",
        )
    };
    Ok(Certificate::from_json(&reading.text(source, MOST_MEGABYTES)?).map_err(malformed)?)
}

/// Checks every claim of `certificate`, and that it is about `problem` if one is given.
pub fn verify(certificate: &Certificate, problem: Option<&Problem<Rational>>) -> Verification {
    let other_problem = problem.and_then(|problem| {
        let part = certificate.problem.difference(&certificate::problem(problem))?;
        Some(format!("it is about another problem than {}, which differs in its {part}", problem.place.source))
    });
    let checked = surestep_verify::verify(certificate);
    Verification {
        objection: checked.as_ref().err().cloned().or(other_problem),
        claims: checked.unwrap_or_default(),
        certificate: certificate.clone(),
        problem: problem.map(|problem| problem.place.source.to_string()),
    }
}

impl Verification {
    /// Whether everything holds.
    pub fn is_valid(&self) -> bool {
        self.objection.is_none() && self.claims.iter().all(Result::is_ok)
    }
}

impl Answer for Verification {
    fn respelled_json(&self, spelling: Spelling) -> Value {
        records::to_json(self.record(), spelling)
    }

    fn summary(&self) -> Summary {
        let mut summary = Summary::new(format!("A certificate with {}", counted(self.claims.len() as u64, "claim")));
        if self.is_valid() {
            let about = self.problem.as_ref().map_or(String::new(), |problem| format!(", and is about {problem}"));
            summary.verdict(format!("The certificate is valid{about}"), Evidence::Proved.label(), Tone::Good);
        } else {
            summary.verdict("The certificate is not valid", "not proved", Tone::Bad);
            self.objection.iter().for_each(|objection| summary.text(format!("As a whole: {objection}.")));
        }
        for (claim, number) in self.claims.iter().zip(1..) {
            summary.text(claim.as_ref().map_or_else(
                |reason| format!("{number}. Fails: {reason}."),
                |statement| format!("{number}. {statement}"),
            ));
        }
        summary
    }

    fn advice(&self) -> Vec<String> {
        let advice = match (self.is_valid(), &self.problem) {
            (true, Some(_)) => "You may rely on its claims, which the proofs below spell out.",
            (true, None) => "Its claims hold for the problem inside it. Pass --problem to check that this is yours.",
            (false, _) => "Do not rely on this certificate. Make it again from the problem, with --certificate.",
        };
        vec![advice.to_owned()]
    }

    fn figures(&self) -> Vec<Figure> {
        Vec::new()
    }

    fn certificate(&self) -> Option<&Certificate> {
        Some(&self.certificate).filter(|_| self.is_valid())
    }

    fn status(&self) -> Status {
        if self.is_valid() { Status::Done } else { Status::Refused }
    }
}
