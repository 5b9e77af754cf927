//! Runs groups of episodes that step together, a group on each thread.

use rand::RngExt;
use rayon::prelude::*;
use surestep_model::{Random, stream};

use crate::{Episodes, Order, Steps, Task};

/// Episodes are split into this many groups, or into more if a group would pass this size.
const GROUPS: usize = 8;
const LARGEST_GROUP: usize = 256;

/// The episodes of `order`. They depend on `random` alone, and not on the number of threads.
pub fn run(task: &(impl Task + ?Sized), order: &Order<'_>, random: &mut Random) -> Result<Episodes, String> {
    let size = order.count.div_ceil(GROUPS).min(LARGEST_GROUP);
    let groups: Vec<(usize, [u64; 2])> = (0..order.count).step_by(size).map(|first| (first, random.random())).collect();
    let parts: Vec<_> = groups
        .into_par_iter()
        .map(|(first, seeds)| run_group(task, &Order { count: size.min(order.count - first), ..*order }, seeds))
        .collect();
    let mut episodes = Episodes::default();
    parts.into_iter().try_for_each(|part| part.map(|part| episodes.append(part)))?;
    Ok(episodes)
}

fn run_group(task: &(impl Task + ?Sized), order: &Order<'_>, seeds: [u64; 2]) -> Result<Episodes, String> {
    let spaces = task.spaces();
    let Order { actor, count, costs, longest } = *order;
    let (width, action_width) = spaces.widths();
    let signal_width = 1 + spaces.costs.len();
    let index = |cost: &crate::Cost| {
        let found = spaces.costs.iter().position(|name| *name == cost.name);
        found.map(|at| at + 1).ok_or_else(|| format!("the task has no cost {:?}", cost.name))
    };
    let kept: Vec<usize> = [Ok(0)].into_iter().chain(costs.iter().map(index)).collect::<Result<_, _>>()?;
    let mut environment = task.environment()?;
    let random = &mut stream(seeds[0], 0);
    let mut current = environment.reset(count, seeds[1])?;
    if current.len() != count * width || !current.iter().all(|x| x.is_finite()) {
        return Err("an observation at step 0 is not finite, or has the wrong length".to_owned());
    }
    // Steps arrive interleaved, and are sorted by episode at the end.
    let mut running = Vec::from_iter(0..count);
    let mut owners = Vec::new();
    let mut signals = Vec::new();
    let mut observations = Vec::new();
    let mut actions = Vec::new();
    let mut last = vec![0.0; count * width];
    let mut ended = vec![false; count];
    for step in 1..=longest {
        let chosen = actor.act(&current, random);
        let mut next = Steps::default();
        environment.step(&running, &chosen, &mut next).map_err(|error| format!("at step {step}: {error}"))?;
        if [next.observations.len(), next.signals.len(), next.terminated.len(), next.truncated.len()]
            != [width, signal_width, 1, 1].map(|each| each * running.len())
        {
            return Err(format!("step {step} gave results of the wrong length"));
        }
        observations.append(&mut current);
        actions.extend(chosen);
        for (at, episode) in std::mem::take(&mut running).into_iter().enumerate() {
            let observation = &next.observations[at * width..][..width];
            let amounts = &next.signals[at * signal_width..][..signal_width];
            // The caller names such an observation, and the policy must not act on it.
            let is_broken = !observation.iter().all(|x| x.is_finite());
            owners.push(episode);
            signals.extend(kept.iter().map(|&signal| amounts[signal]));
            if next.terminated[at] || next.truncated[at] || step == longest || is_broken {
                ended[episode] = next.terminated[at];
                last[episode * width..][..width].copy_from_slice(observation);
            } else {
                running.push(episode);
                current.extend_from_slice(observation);
            }
        }
        if running.is_empty() {
            break;
        }
    }
    let mut order = Vec::from_iter(0..owners.len());
    order.sort_by_key(|&row| owners[row]);
    let sorted =
        |values: &[f32], width: usize| order.iter().flat_map(|row| &values[row * width..][..width]).copied().collect();
    let span = |end: &mut usize, rows: &[usize]| {
        Some((std::mem::replace(end, *end + rows.len())..*end, ended[owners[rows[0]]]))
    };
    Ok(Episodes {
        observations: sorted(&observations, width),
        actions: sorted(&actions, action_width),
        signals: (0..kept.len())
            .map(|signal| order.iter().map(|row| signals[row * kept.len() + signal]).collect())
            .collect(),
        spans: order.chunk_by(|one, other| owners[*one] == owners[*other]).scan(0, span).collect(),
        last_observations: last,
    })
}
