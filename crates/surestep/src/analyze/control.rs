//! A verdict on control in words.

use surestep_control::{Change, Findings, Fix, FixedPoint, InitialRun, MOST_FEATURES, MOST_PAIRS, Starts, Verdict};
use surestep_numeric::{Figure, Number, exact_text, short};
use surestep_report::Summary;

use crate::{Status, words};

pub fn status(findings: &Findings) -> Status {
    match findings.verdict {
        Verdict::Converges => Status::Done,
        Verdict::Diverges | Verdict::SeveralFixedPoints => Status::Unsound,
        Verdict::Undecided => Status::Undecided,
    }
}

/// The learner of a fix, with its discount if it changes that.
pub fn fix_title(fix: &Fix) -> String {
    match fix.change {
        Change::TargetNetwork | Change::Ridge => fix.settings.title(),
        Change::Discount => format!("{} at discount {}", fix.settings.title(), exact_text(&fix.settings.discount)),
    }
}

pub fn describe(findings: &Findings, summary: &mut Summary) {
    let verdict = match (findings.verdict, findings.starts) {
        (Verdict::Converges, _) => "converges in expectation",
        (Verdict::Diverges, Some(Starts::Every)) => "diverges from every start",
        (Verdict::Diverges, _) => "diverges from some starts",
        (Verdict::SeveralFixedPoints, _) => "has several fixed points",
        (Verdict::Undecided, _) => "is undecided",
    };
    let title = findings.options.settings.title();
    summary.verdict(format!("{title} {verdict}"), findings.evidence().label(), status(findings).tone());
    let sentences = [Some(reason(findings)), initial_run(findings), asked_step_size(findings)];
    summary.text(sentences.into_iter().flatten().collect::<Vec<_>>().join(" "));
    describe_fixed_points(findings, summary);
    describe_fixes(findings, summary);
    if findings.pairs_without_data > 0 {
        summary.text(format!(
            "The data never holds {} of a state and an action. Their values follow from the others' and from the start, and still enter the targets.",
            words::counted(findings.pairs_without_data as u64, "pair")
        ));
    }
    let best = findings.best_return.map(|best| format!("The best policy returns {} (numerical). ", short(best)));
    summary.text(format!(
        "{}All this is about the expected update, under a behaviour that does not change. It gives no step size for sampled runs: try those with surestep learn.",
        best.unwrap_or_default()
    ));
}

fn reason(findings: &Findings) -> String {
    let proved = findings.proved_step_size.as_ref();
    let sizes = proved.map_or(String::new(), |size| format!(", at every step size up to {}", exact_text(size)));
    match (findings.verdict, &findings.diverging_weights, findings.tally) {
        (Verdict::Converges, ..) => format!("Every start reaches the same action values{sizes}."),
        (Verdict::Diverges, Some(weights), _) => format!(
            "The weights grow geometrically from every start in a cone around w = {}{sizes}. Other starts may converge.",
            words::vector(&Vec::from_iter(weights.iter().map(Figure::of)))
        ),
        (Verdict::Diverges, None, _) => {
            let aside = if findings.options.settings.method.is_fitted() { "" } else { ", and no step size helps" };
            format!("There is no fixed point: every step moves the weights further along one direction{aside}.")
        }
        (Verdict::SeveralFixedPoints, _, tally) => {
            let blown_up = tally.filter(|tally| tally.blown_up > 0).map_or(String::new(), |tally| {
                format!(" In floating point, {} of {} runs from random starts blew up.", tally.blown_up, tally.runs)
            });
            format!("Where it ends depends on its start. It is not proved that every start converges.{blown_up}")
        }
        (Verdict::Undecided, _, Some(tally)) => format!(
            "No proof was found. In floating point, of {} runs from random starts, {} blew up and {} came to rest.",
            tally.runs, tally.blown_up, tally.settled
        ),
        (Verdict::Undecided, _, None) if findings.is_cut_short => format!(
            "The problem is past the size for exact work: {MOST_FEATURES} features, {MOST_PAIRS} pairs of a state and an action, or less where the fractions are long."
        ),
        (Verdict::Undecided, _, None) => {
            "No weight is ever updated, or the numbers are beyond the range of floating point.".to_owned()
        }
    }
}

fn initial_run(findings: &Findings) -> Option<String> {
    Some(match findings.initial_run.as_ref()? {
        InitialRun::Converges => return None,
        InitialRun::Stays => {
            "The given initial weights are a fixed point: from exactly there nothing moves.".to_owned()
        }
        InitialRun::Diverges => "The given initial weights diverge.".to_owned(),
        InitialRun::Arrives { steps, .. } if findings.options.settings.method.is_fitted() => {
            format!(
                "The given initial weights diverge: they are in the cone after {}.",
                words::counted((*steps).into(), "iteration")
            )
        }
        InitialRun::Arrives { step_size, steps } => format!(
            "The given initial weights diverge at step size {}, where they are in the cone after {}; --step-size asks about another.",
            exact_text(step_size),
            words::counted((*steps).into(), "step")
        ),
        InitialRun::Undecided => "What the given initial weights do is undecided.".to_owned(),
    })
}

fn asked_step_size(findings: &Findings) -> Option<String> {
    let asked = findings.options.step_size.as_ref()?;
    let is_beyond = findings.proved_step_size.as_ref().is_some_and(|proved| asked > proved);
    is_beyond.then(|| {
        format!("The proof does not cover your step size {}, at which anything may happen.", exact_text(asked))
    })
}

fn weights(point: &FixedPoint) -> String {
    words::vector(&Vec::from_iter(point.weights.iter().map(Figure::of)))
}

fn true_return(point: Option<&FixedPoint>) -> Option<String> {
    point?.true_return.as_ref().map(|value| short(value.to_double()))
}

/// Why a return may be missing.
const NO_RETURN: &str = "A return needs a start, which --start gives, and at discount 1 a policy that ends.";

fn describe_fixed_points(findings: &Findings, summary: &mut Summary) {
    let least = if findings.has_dependent_features { ", or other weights with the same values" } else { "" };
    match (findings.verdict, findings.fixed_points.as_slice()) {
        (Verdict::Converges, []) => summary.text("Its fixed point could not be found exactly."),
        (_, []) => {}
        (Verdict::Converges, [point, ..]) => {
            let earns = true_return(Some(point)).map(|value| format!("The greedy policy there truly returns {value}."));
            summary.text(format!(
                "It ends at w = {}{least}. {}",
                weights(point),
                earns.as_deref().unwrap_or(NO_RETURN)
            ));
        }
        (_, points) => {
            let row = |point: &FixedPoint| {
                let nearby =
                    point.attracts.map_or("unknown", |attracts| if attracts { "approach it" } else { "leave it" });
                [true_return(Some(point)).unwrap_or("none".to_owned()), nearby.to_owned(), weights(point)]
            };
            summary.table(["True return", "Nearby starts (numerical)", "Fixed point"], points.iter().map(row));
        }
    }
}

fn describe_fixes(findings: &Findings, summary: &mut Summary) {
    if findings.verdict == Verdict::Converges || findings.tally.is_none() {
        return;
    }
    if findings.is_cut_short {
        let more = if findings.options.full { "" } else { " --full allows more." };
        summary.text(format!("The problem is too large to look for a quadratic norm, and so for fixes.{more}"));
        return;
    }
    if findings.fixes.is_empty() {
        summary.text("No fix was proved.");
        return;
    }
    let row = |fix: &Fix| {
        let effect = match fix.change {
            Change::TargetNetwork => "adds a target network",
            Change::Ridge => "biases the values",
            Change::Discount => "shortens the horizon",
        };
        let step_sizes =
            fix.proved_step_size.as_ref().map_or(String::new(), |size| format!("up to {}", exact_text(size)));
        [
            fix_title(fix),
            effect.to_owned(),
            step_sizes,
            true_return(fix.fixed_point.as_ref()).unwrap_or("none".to_owned()),
        ]
    };
    summary.table(
        ["Proved to converge instead", "What it does", "Step sizes", "True return"],
        findings.fixes.iter().map(row),
    );
    let lacks_return = findings.fixes.iter().any(|fix| true_return(fix.fixed_point.as_ref()).is_none());
    let meaning = "A true return is that of a fixed point's greedy policy, at the problem's own discount.";
    summary.text(if lacks_return { format!("{meaning} {NO_RETURN}") } else { meaning.to_owned() });
}
