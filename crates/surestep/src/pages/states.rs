//! The pictures of `gate --policy` and of `improve`.

use surestep_gate::{Bounds, Verdict};
use surestep_model::Names;
use surestep_report::{Bar, Bars, Figure, Picture};

use super::gate::limit_line;
use super::policy::MOST_POLICY_ROWS;
use super::{bar, worst_first};
use crate::Findings;
use crate::states::Lack;
use crate::words::percent;

const MOST_PAIRS: usize = 6;

/// With `logger_return`, the return stands beside that estimate.
pub fn figures(findings: &Findings, logger_return: Option<f64>) -> Vec<Figure> {
    if findings.is_doubted() {
        let caption = "The log speaks against the assumptions, so it gives no bounds.";
        return vec![Figure::new("The bounds", Picture::Nothing, caption)];
    }
    worst_first(&findings.judgement.bounds, |bounds| bounds.verdict != Verdict::Accept)
        .map(|bounds| against_limit(bounds, findings, logger_return))
        .chain(rows_held(findings))
        .collect()
}

fn against_limit(bounds: &Bounds, findings: &Findings, logger_return: Option<f64>) -> Figure {
    let quantity = findings.terms.quantity(&bounds.requirement);
    let is_return = bounds.requirement.rule.is_reward();
    let mut bars = vec![bar("Estimate for the policy", bounds.estimate, Some([bounds.lower, bounds.upper]))];
    bars.extend(logger_return.filter(|_| is_return).map(|estimate| bar("Estimate for the logger", estimate, None)));
    let title = format!("The bounds on {}{quantity}", if is_return { "the " } else { "" });
    let bars = Bars { axis: quantity, bars, limit: limit_line(bounds.requirement.rule) };
    let caption = format!(
        "The line spans the bounds. All bounds on this page hold together, at {} confidence.",
        percent(findings.confidence)
    );
    Figure::new(title, Picture::Bars(bars), caption)
}

fn rows_held(findings: &Findings) -> Option<Figure> {
    let share = |lack: Lack<'_>| {
        let words = lack.words();
        let held = (100.0 * lack.rows as f64 / lack.needed_rows.max(1) as f64).min(100.0);
        Bar { label: format!("{words}: {} of {}", lack.rows, lack.needed_rows), value: Some(held), range: None }
    };
    let bars: Vec<Bar> = findings.lacks().into_iter().take(MOST_PAIRS).map(share).collect();
    let caption = "The actions with the fewest rows for how often the policy takes them. The need is a rough guide: the \
                   rows that the policy would make itself in as many episodes as were judged, or in more while a test is open.";
    let bars =
        Bars { axis: "Rows held, % of those needed".to_owned(), bars, limit: Some(("Needed".to_owned(), 100.0)) };
    (!bars.bars.is_empty()).then(|| Figure::new("Where rows are scarcest", Picture::Bars(bars), caption))
}

/// A released policy, from its `rows` of a state, an action and a chance.
pub fn policy(rows: &[(String, String, f64)]) -> Figure {
    let mut actions = Names::default();
    let states: Vec<_> = rows.chunk_by(|one, other| one.0 == other.0).collect();
    let of_state = |rows: &&[(String, String, f64)]| {
        let shares = rows.iter().map(|(_, action, chance)| (actions.insert(action), action.clone(), *chance));
        (rows[0].0.clone(), shares.collect())
    };
    let shares = states.iter().take(MOST_POLICY_ROWS).map(of_state).collect();
    let mut caption = "The chance of each action in each state.".to_owned();
    if states.len() > MOST_POLICY_ROWS {
        caption += &format!(" These are {MOST_POLICY_ROWS} of {}; --policy-out writes them all.", states.len());
    }
    Figure::new("The policy", Picture::Shares(shares), caption)
}
