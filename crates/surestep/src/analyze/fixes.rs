//! The fixes in words.

use surestep_numeric::{exact_text, short};
use surestep_report::Summary;
use surestep_stability::{Change, Fix, Stability, Verdict};

use super::ranking::{Ranking, TRIAL_RUNS, Trial};
use crate::words;

fn title(fix: &Fix) -> String {
    match fix.change {
        Change::Discount => format!("{} at discount {}", fix.settings.title(), exact_text(&fix.settings.discount)),
        Change::Method | Change::Lambda => fix.settings.title(),
    }
}

fn reached(trial: &Trial) -> String {
    let error = if trial.is_near_zero() { "near 0".to_owned() } else { short(trial.error) };
    format!("{error} at α = {}", exact_text(&trial.step_size))
}

pub fn describe(stability: &Stability, ranking: Option<&Ranking>, summary: &mut Summary) {
    let Some(sampled) = stability.sampled.as_ref().filter(|_| stability.decision.verdict == Verdict::Diverges) else {
        return;
    };
    if stability.side_results_skipped {
        return;
    }
    let fixes = &stability.fixes;
    let runs = format!("sampled runs {}", sampled.sampling.phrase());
    let more = if stability.fixes_cut_short && !stability.options.full {
        " The work ran out on some candidates; --full allows more."
    } else {
        ""
    };
    if fixes.is_empty() {
        summary.text(format!("No fix was found that is known to hold for {runs}.{more}"));
        return;
    }
    let row = |(index, fix): (usize, &Fix)| {
        let trial = ranking.map(|ranking| &ranking.trials[index]);
        [
            title(fix),
            format!("{} ({})", exact_text(&fix.safe_step_size), fix.step_size_evidence.label()),
            trial.map_or(String::new(), reached),
            fix.fixed_point.as_ref().map_or(String::new(), |point| short(point.value_error)),
        ]
    };
    let headers = ["What converges instead", "Safe step size", "Error of runs", "Of the fixed point"];
    summary.table(headers, fixes.iter().enumerate().map(row));

    let mut sentences = Vec::from_iter(ranking.map(|ranking| recommendation(fixes, ranking)));
    sentences.push(format!("Up to its safe step size, each fix is stable in mean square in {runs}."));
    for fix in fixes {
        let moved = if fix.change == Change::Discount { "discount" } else { "λ" };
        sentences
            .extend(fix.threshold.as_ref().map(|edge| format!("TD's edge is at {moved} {}.", words::figure(edge))));
    }
    if fixes.iter().any(|fix| fix.change == Change::Discount) {
        sentences.push("A lower discount predicts other values, and its errors are against those.".to_owned());
    }
    let mut unchanged = fixes.iter().filter(|fix| fix.change != Change::Discount);
    let best = unchanged.find_map(|fix| fix.fixed_point.as_ref());
    sentences.extend(best.map(|point| format!("The least error of any weights is {}.", short(point.best_value_error))));
    summary.text(sentences.join(" ") + more);
}

fn recommendation(fixes: &[Fix], ranking: &Ranking) -> String {
    let trials = format!("{TRIAL_RUNS} runs of {}", words::counted(ranking.steps, "step"));
    if !ranking.recommends_first {
        return format!(
            "No fix at your discount lowered its error in {trials} (statistical); --trial-steps allows more."
        );
    }
    let trial = &ranking.trials[0];
    format!(
        "Use {} at step size {}, which did best in {trials}, from an error of {} (statistical).",
        title(&fixes[0]),
        exact_text(&trial.step_size),
        short(trial.initial_error)
    )
}
