//! The page of `train`.

use surestep_cpo::{Ending, Progress};
use surestep_numeric::short;
use surestep_report::{Axis, Chart, Figure, Mark, Picture};

use super::limit_label;
use crate::Trained;
use crate::words::{counted, outward};

pub fn advice(trained: &Trained) -> Vec<String> {
    vec![match trained.ending {
        Ending::Interrupted => "Run the same command with --resume.".to_owned(),
        Ending::Nothing(_) => "Use no policy of this run. Train again into a new folder, with more --steps, a wider --margin or a looser limit.".to_owned(),
        _ => format!(
            "Use the policy in {}{}, and draw its actions at random, as it was checked.",
            trained.folder.display(),
            trained.settings.horizon.map_or(String::new(), |it| format!(" for episodes of up to {}", counted(it, "step")))
        ),
    }]
}

pub fn figures(trained: &Trained) -> Vec<Figure> {
    let (progress, by_updates) = (&trained.state.progress, trained.settings.check.needs_model());
    let (reward, costs) = trained.last_check();
    let course = |pick: &dyn Fn(&Progress) -> Option<f64>| -> Vec<[f64; 2]> {
        progress
            .iter()
            .zip(0..)
            .filter_map(|(it, update)| Some([if by_updates { update } else { it.steps } as f64, pick(it)?]))
            .collect()
    };
    let (end, is_released) =
        (if by_updates { progress.len() as u64 } else { trained.state.steps } as f64, reward.is_some());
    let chart = |signal: usize, y: Axis, more: Vec<Mark>| {
        let truth = course(&|it| Some(it.truth.as_ref()?[signal]));
        let marks = (!by_updates)
            .then(|| Mark::Line(0, "Each batch".into(), course(&|it| Some(it.estimates[signal]))))
            .into_iter();
        let marks = marks
            .chain(
                (!truth.is_empty()).then(|| Mark::Line(if by_updates { 0 } else { 4 }, "By the model".into(), truth)),
            )
            .chain(is_released.then(|| Mark::Moment("Release".into(), end)));
        let x = Axis::linear(if by_updates { "Updates" } else { "Steps" }).counting().including([0.0]);
        Picture::Chart(Chart { x, y, marks: marks.chain(more).collect() })
    };
    let released = reward.map(|reward| Mark::Dots(1, format!("Released, at {}", short(reward)), vec![[end, reward]]));
    let mut figures = vec![Figure::new(
        "The return",
        chart(0, Axis::linear("Return"), Vec::from_iter(released)),
        "Each policy that training went through.",
    )];
    for (index, cost) in trained.settings.costs.iter().enumerate() {
        let mut marks = vec![
            Mark::Line(2, "Aim".into(), course(&|it| Some(it.aims[index]))),
            Mark::Limit(limit_label(cost.limit), cost.limit),
        ];
        // A first policy may be far above the limit, and would squash the part that matters.
        let late = progress[progress.len() / 4..]
            .iter()
            .map(|it| it.estimates[index + 1].abs())
            .fold(3.0 * cost.limit.abs(), f64::max);
        if let Some(&[_, upper]) = costs.get(index) {
            let (who, aside) = (
                if is_released { "Released" } else { "Last attempt" },
                if upper > late { " (above the chart)" } else { "" },
            );
            marks.push(Mark::Dots(1, format!("{who}, at most {}{aside}", outward(upper, true)), vec![[end, upper]]));
        }
        let y = Axis::linear(&cost.name).including([0.0]).within([-late, late]);
        figures.push(Figure::new(
            format!("{} against its limit", cost.name),
            chart(index + 1, y, marks),
            "Steps aim inside the limit, by what the check can confirm.",
        ));
    }
    figures
}
