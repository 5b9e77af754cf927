//! Eigenvalues in the complex plane, and the page of `diagnose`.

use surestep_numeric::short;
use surestep_report::{Axis, Bar, Bars, Chart, Figure, Mark, Picture};
use surestep_stability::logged::{Diagnosis, Remedy, RemedyKind};
use surestep_stability::{Decision, Verdict};

/// The eigenvalues behind `decision`, and where a `ridge` moves them.
pub fn eigenvalues(decision: &Decision, ridge: Option<f64>) -> Option<Figure> {
    let radius = decision.eigenvalues.iter().map(|z| z.norm()).reduce(f64::max)?;
    let radius = if radius > 0.0 { radius } else { 1.0 };
    let shifted = |shift: f64| decision.eigenvalues.iter().map(|z| [z.re + shift, z.im]).collect();
    let marks = [
        Mark::BadLeftOf("Unstable: real part below 0".into(), 0.0),
        Mark::Dots(0, "Eigenvalue of A".into(), shifted(0.0)),
    ];
    let marks = marks
        .into_iter()
        .chain(ridge.map(|ridge| Mark::Dots(1, format!("With the ridge {}", short(ridge)), shifted(ridge))));
    let chart = Chart {
        x: Axis::linear("Real part").including([-0.1 * radius, 0.1 * radius]),
        y: Axis::linear("Imaginary part").including([-0.3 * radius, 0.3 * radius]),
        marks: marks.collect(),
    };
    let leftmost =
        decision.growth_rate.map_or(String::new(), |rate| format!(" The leftmost has the real part −{}.", short(rate)));
    let caption = format!(
        "A step of size α scales each part of the update by 1 − αz, so an eigenvalue z in the shaded half grows at every α.{leftmost} \
         Equal eigenvalues share a dot, and the positions are in floating point."
    );
    Some(Figure::new("The eigenvalues", Picture::Chart(chart), caption))
}

fn remedy_name(remedy: &Remedy) -> String {
    match remedy.kind {
        RemedyKind::Ridge { ridge, .. } => format!("Ridge {}", short(ridge)),
        RemedyKind::Normalize { .. } => "Features of length 1".to_owned(),
        RemedyKind::Gradient => "GTD2".to_owned(),
        RemedyKind::TargetNetwork { .. } => "A slow target network".to_owned(),
    }
}

/// How far each fix moves the values from those that TD aims at.
fn shifts(diagnosis: &Diagnosis) -> Option<Figure> {
    let bar = |remedy: &Remedy| {
        let shift = remedy.relative_shift().filter(|_| remedy.verdict == Verdict::Converges);
        let words = match shift {
            Some(0.0) => "the same".to_owned(),
            Some(shift) => format!("{}%", short(100.0 * shift)),
            None if remedy.verdict == Verdict::Converges => "not known".to_owned(),
            None => remedy.verdict.label().to_owned(),
        };
        Bar { label: format!("{}: {words}", remedy_name(remedy)), value: shift.map(|it| 100.0 * it), range: None }
    };
    let bars = Bars {
        axis: "Change in the values, % of their size".into(),
        bars: diagnosis.remedies.iter().map(bar).collect(),
        limit: Some(("As far off as predicting zero".into(), 100.0)),
    };
    let caption = "The root mean square distance on this log from the values of LSTD, which TD aims at. A fix that converges can still give a useless answer.";
    (!bars.bars.is_empty()).then(|| Figure::new("What each fix does to the answer", Picture::Bars(bars), caption))
}

pub fn figures(diagnosis: &Diagnosis) -> Vec<Figure> {
    let ridge = diagnosis
        .remedies
        .iter()
        .find_map(|it| if let RemedyKind::Ridge { ridge, .. } = it.kind { Some(ridge) } else { None });
    let bar = |name: &str, verdict: Verdict, step_size: Option<f64>| Bar {
        label: format!(
            "{name}: {}{}",
            verdict.label(),
            step_size.map_or(String::new(), |it| format!(", safe at {}", short(it)))
        ),
        value: step_size,
        range: None,
    };
    let own = bar("TD as it is", diagnosis.stability.verdict, diagnosis.safe_step_size);
    let bars = [own]
        .into_iter()
        .chain(diagnosis.remedies.iter().map(|it| bar(&remedy_name(it), it.verdict, it.safe_step_size)));
    let fixes = diagnosis.remedies.iter().any(|it| it.safe_step_size.is_some()).then(|| {
        let bars = Bars { axis: "Step size".into(), bars: bars.collect(), limit: None };
        Figure::new(
            "The step size of each fix",
            Picture::Bars(bars),
            "Step sizes at which updates are stable in mean square, on rows drawn from the log at random.",
        )
    });
    // The sparse analysis knows too few eigenvalues for a picture.
    diagnosis
        .rank
        .and_then(|_| eigenvalues(&diagnosis.stability, ridge))
        .into_iter()
        .chain(shifts(diagnosis))
        .chain(fixes)
        .collect()
}
