//! An iterate as a row of named figures, for `progress.csv`, TensorBoard and whoever watches.

use surestep_cpo::{Cost, Progress, Settings};

/// Takes the run's seed, and each row of `progress.csv` as it comes, with its `steps_per_second`.
pub type OnProgress<'a> = &'a (dyn Fn(u64, &[(String, f64)]) + Sync);

/// One figure of an iterate.
pub struct Entry {
    pub header: String,
    /// Its name in TensorBoard, which groups by the part before the slash.
    pub tag: String,
    pub value: Option<f64>,
}

/// The figures of the iterate with this number. Every row of a run has the same headers.
pub fn row(settings: &Settings, update: usize, progress: &Progress) -> Vec<Entry> {
    let signals: Vec<String> =
        ["return".to_owned()].into_iter().chain(settings.costs.iter().map(Cost::label)).collect();
    let of_update =
        |name: &str, value: Option<f64>| vec![Entry { header: name.to_owned(), tag: format!("update/{name}"), value }];
    let of_signals = |prefix: &str, group: &str, names: &[String], values: Option<&[f64]>| -> Vec<_> {
        let entry = |(at, name): (usize, &String)| Entry {
            header: format!("{prefix}{name}"),
            tag: format!("{group}/{name}"),
            value: values.and_then(|values| values.get(at).copied()),
        };
        names.iter().enumerate().map(entry).collect()
    };
    let named_if = |is_there: bool| if is_there { &signals[..] } else { &[] };
    let groups = [
        of_update("update", Some(update as f64)),
        of_update("steps", Some(progress.steps as f64)),
        of_signals("", "policy", &signals, Some(&progress.estimates)),
        of_signals("true_", "by_the_model", named_if(progress.truth.is_some()), progress.truth.as_deref()),
        of_signals("aim_", "aim", &signals[1..], Some(&progress.aims)),
        of_update("step_fraction", Some(progress.step_fraction)),
        of_update("kl", Some(progress.kl)),
        of_update("recovery", Some(progress.is_recovery.into())),
        of_update("entropy", progress.entropy),
        of_signals(
            "critic_loss_",
            "critic_loss",
            named_if(!settings.check.needs_model()),
            Some(&progress.critic_losses),
        ),
        of_signals("deterministic_", "deterministic", named_if(settings.deterministic), progress.likeliest.as_deref()),
    ];
    groups.into_iter().flatten().collect()
}
