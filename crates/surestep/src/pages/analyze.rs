//! The page of `analyze`.

use surestep_numeric::{Number, Rational, exact_text, short};
use surestep_report::{Axis, Chart, Figure, Mark, Picture};
use surestep_solve::proposal::{self, Assessment};
use surestep_stability::{Fix, MOST_TRAJECTORY_FEATURES, Settings, Stability, Trajectory, Verdict, trajectories};

use super::{against_limit, bar, control, diagram, sampled, spectrum, worst_first};
use crate::Analysis;
use crate::analyze::{closer_fit, step_size_objection};

const MOST_WEIGHT_LINES: usize = 6;
/// The sample sizes that fill in the curve of the sampled check.
const MORE_EPISODES: [u32; 7] = [1, 3, 10, 30, 100, 300, 1_000];

/// The method of `settings`, with its discount if that is not the problem's.
fn name(analysis: &Analysis, settings: &Settings) -> String {
    let changed = (settings.discount != analysis.problem.discount)
        .then(|| format!(" at discount {}", exact_text(&settings.discount)));
    settings.title() + &changed.unwrap_or_default()
}

/// The best fix, with the step size to run it at, unless its trial speaks against it.
fn first_choice<'a>(analysis: &'a Analysis, fixes: &'a [Fix]) -> Option<(&'a Fix, &'a Rational)> {
    let fix = fixes.first().filter(|_| analysis.ranking.as_ref().is_none_or(|ranking| ranking.recommends_first))?;
    Some((fix, analysis.ranking.as_ref().map_or(&fix.safe_step_size, |ranking| &ranking.trials[0].step_size)))
}

fn stability_advice(analysis: &Analysis, stability: &Stability) -> String {
    let runs = stability.sampled.as_ref().map_or(String::new(), |sampled| format!(" {}", sampled.sampling.phrase()));
    match (stability.decision.verdict, &stability.safe_step_size, first_choice(analysis, &stability.fixes)) {
        (_, Some(size), _) => format!(
            "Use a step size of at most {} for sampled runs{runs}. Try them with surestep learn.",
            exact_text(size)
        ),
        (Verdict::Converges | Verdict::Diverges, ..) if stability.side_results_skipped => {
            "Take no step size from this page. Add --full to look for a step size or a fix that holds for sampled runs."
                .to_owned()
        }
        (Verdict::Converges, ..) => format!(
            "Take no step size from this page: none is known to hold for sampled runs{runs}, which may blow up at every one. Analyze another method, or see with surestep learn whether any setting lowers the error."
        ),
        (Verdict::Diverges, _, Some((fix, step_size))) => format!(
            "Do not run {} here: no step size helps. Run {} instead, at step size {}{runs}.",
            stability.options.settings.title(),
            name(analysis, &fix.settings),
            exact_text(step_size)
        ),
        (Verdict::Diverges, ..) if !stability.fixes.is_empty() => {
            "Do not run this method here: no step size helps. The fixes below are stable, but none at your discount lowered its error in its trial, so none is recommended.".to_owned()
        }
        (Verdict::Diverges, ..) => format!(
            "Do not run this method here: no step size helps, and no fix was found that is known to hold for sampled runs{runs}."
        ),
        (Verdict::Undecided, ..) => {
            "Use short fractions, a given weighting or fewer features, and analyze again.".to_owned()
        }
    }
}

/// The `advice` on step sizes, between the warnings of the given one and of a poor answer.
fn warned(stability: &Stability, advice: String) -> impl Iterator<Item = String> {
    let step_size = step_size_objection(stability).map(|_| "Do not run it at the step size that you gave. ");
    let fit =
        closer_fit(stability).map(|advice| format!("Do not trust its values, even once it has converged. {advice}"));
    [step_size.unwrap_or_default().to_owned() + &advice].into_iter().chain(fit)
}

pub fn advice(analysis: &Analysis) -> Vec<String> {
    let of_proposal = |assessment: &Assessment| match assessment.verdict {
        proposal::Verdict::Feasible => "The proposal may be used: by this model, it keeps its limits.",
        proposal::Verdict::Infeasible => {
            "Do not accept the proposal. surestep solve finds the best policy within the limits, and surestep train releases only one that keeps them."
        }
        proposal::Verdict::Undecided => {
            "Do not accept the proposal yet: it is too close to a limit to call. Move it further inside."
        }
    };
    analysis
        .stability
        .iter()
        .flat_map(|stability| warned(stability, stability_advice(analysis, stability)))
        .chain(analysis.control.iter().map(control::advice))
        .chain(analysis.proposal.iter().map(|it| of_proposal(it).to_owned()))
        .collect()
}

pub fn figures(analysis: &Analysis) -> Vec<Figure> {
    let problem = &analysis.problem;
    let policies: Vec<_> =
        (problem.prediction.iter().flat_map(|it| [("behaviour", &it.behavior), ("target", &it.target)]))
            .chain(problem.control.iter().map(|it| ("behaviour for control", &it.behavior)))
            .chain(problem.proposal.iter().flat_map(|it| [("old", &it.old), ("proposal", &it.new)]))
            .collect();
    let mut figures = diagram::process(problem, &policies);
    if let Some((prediction, stability)) = problem.prediction.as_ref().zip(analysis.stability.as_ref()) {
        figures.extend(spectrum::eigenvalues(&stability.decision, None));
        let runs = trajectories(problem, prediction, stability);
        let start = if prediction.initial_weights.is_some() { "the initial weights" } else { "weights of 1" };
        let name = |run: &Trajectory| name(analysis, &run.settings);
        figures.extend(runs.first().map(|run| weights(run, &name(run), start)));
        figures.push(errors(&runs, &name));
        figures.extend(sampled::figures(analysis, stability));
        figures.extend(runs.iter().skip(1).map(|run| weights(run, &name(run), start)));
    }
    if let Some((part, findings)) = problem.control.as_ref().zip(analysis.control.as_ref()) {
        figures.extend(control::figures(problem, part, findings));
    }
    if let Some(assessment) = &analysis.proposal {
        figures.extend(worst_first(&assessment.costs, |cost| cost.new.value > cost.limit.to_double()).map(|cost| {
            let bars = [("Old policy", &cost.old), ("Proposal", &cost.new), ("CPO's surrogate", &cost.surrogate)];
            let bars = bars.map(|(words, figure)| bar(words, figure.value, None)).to_vec();
            against_limit(
                &cost.name,
                cost.limit.to_double(),
                bars,
                "The surrogate is what CPO predicts for the proposal, from the old policy's visits.",
            )
        }));
        figures.extend(acceptance(analysis, assessment));
    }
    figures
}

/// Indices from 1, with each run of three or more as a range.
fn weight_names(indices: &[usize]) -> String {
    let runs = indices.chunk_by(|one, next| one + 1 == *next).flat_map(|run| match run {
        [first, _, .., last] => vec![format!("w{} to w{}", first + 1, last + 1)],
        _ => run.iter().map(|index| format!("w{}", index + 1)).collect(),
    });
    runs.collect::<Vec<_>>().join(", ")
}

fn weights(run: &Trajectory, name: &str, start: &str) -> Figure {
    let course = |weight: usize| run.points.iter().map(move |(steps, weights, _)| [*steps as f64, weights[weight]]);
    let reach = |weight: usize| course(weight).map(|[_, value]| value.abs()).fold(0.0, f64::max);
    // Weights that stay equal share a line.
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for weight in 0..run.points.first().map_or(0, |(_, weights, _)| weights.len()) {
        let tolerance = 1e-6 * reach(weight);
        match groups.iter_mut().find(|group| {
            course(group[0]).zip(course(weight)).all(|(one, other)| (one[1] - other[1]).abs() <= tolerance)
        }) {
            Some(group) => group.push(weight),
            None => groups.push(vec![weight]),
        }
    }
    let chosen = if groups.len() > MOST_WEIGHT_LINES { " These are the largest weights." } else { "" };
    groups.sort_by(|one, other| reach(other[0]).total_cmp(&reach(one[0])));
    groups.truncate(MOST_WEIGHT_LINES);
    groups.sort();
    let steps = if run.converges { Axis::logarithmic("Expected steps") } else { Axis::linear("Expected steps") };
    let line =
        |(style, group): (usize, &Vec<usize>)| Mark::Line(style, weight_names(group), course(group[0]).collect());
    let chart =
        Chart { x: steps.counting(), y: Axis::linear("Weight"), marks: groups.iter().enumerate().map(line).collect() };
    Figure::new(
        format!("The weights under {name}"),
        Picture::Chart(chart),
        format!(
            "The expected update from {start}, at step size {}. It does not show what a sampled run does there.{chosen}",
            short(run.step_size)
        ),
    )
}

fn errors(runs: &[Trajectory], name: &dyn Fn(&Trajectory) -> String) -> Figure {
    let Some((.., first)) = runs.first().and_then(|run| run.points.first()) else {
        let caption = format!(
            "Weights and errors are not drawn past {MOST_TRAJECTORY_FEATURES} features, or where floating point fails."
        );
        return Figure::new("The error over time", Picture::Nothing, caption);
    };
    let line = |(style, run): (usize, &Trajectory)| {
        Mark::Line(style, name(run), run.points.iter().map(|(steps, _, error)| [*steps as f64, *error]).collect())
    };
    let bounds = if *first > 0.0 { [first * 1e-3, first * 1e4] } else { [0.0, f64::INFINITY] };
    let chart = Chart {
        x: Axis::logarithmic("Expected steps").counting(),
        y: Axis::logarithmic("Value error").within(bounds),
        marks: runs.iter().enumerate().map(line).collect(),
    };
    let caption = "Each line is an expected update. Its error is the root mean square distance from the true values at each method's own discount. A line ends where its weights blow up, or all but stop. With badly scaled features or on the edge of stability, that can be far from their limit.";
    Figure::new("The error over time", Picture::Chart(chart), caption)
}

fn acceptance(analysis: &Analysis, assessment: &Assessment) -> Option<Figure> {
    let most = assessment.sampled_checks.iter().map(|check| check.episodes).max()?;
    let is_new =
        |episodes: &u32| *episodes < most && assessment.sampled_checks.iter().all(|check| check.episodes != *episodes);
    let more = proposal::sampled_checks(&analysis.problem, MORE_EPISODES.into_iter().filter(is_new), analysis.seed);
    let mut checks: Vec<_> = assessment.sampled_checks.iter().chain(&more).collect();
    checks.sort_by_key(|check| check.episodes);
    let band: Vec<[f64; 3]> = checks
        .iter()
        .map(|check| {
            let [low, high] = check.simulation.map_or([check.accept_probability.value; 2], |(_, interval)| interval);
            [check.episodes.into(), 100.0 * low, 100.0 * high]
        })
        .collect();
    let band = checks
        .iter()
        .any(|check| check.simulation.is_some())
        .then(|| Mark::Band(0, "95% interval of a simulation".into(), band));
    let line = Mark::Line(
        0,
        "The sampled check".into(),
        checks.iter().map(|it| [it.episodes.into(), 100.0 * it.accept_probability.value]).collect(),
    );
    let chart = Chart {
        x: Axis::logarithmic("Episodes in the sample").counting(),
        y: Axis::linear("Chance of accepting, %").including([0.0, 100.0]),
        marks: band.into_iter().chain([line]).collect(),
    };
    let caption = match assessment.verdict {
        proposal::Verdict::Infeasible => "The proposal breaks a limit, so this check should fail it.",
        proposal::Verdict::Feasible => "The proposal keeps its limits, so this check should pass it.",
        proposal::Verdict::Undecided => "Whether the proposal keeps its limits is undecided.",
    };
    Some(Figure::new(
        "How often CPO's cost check accepts",
        Picture::Chart(chart),
        format!("{caption} CPO also tests the return and the KL divergence, which this leaves out."),
    ))
}
