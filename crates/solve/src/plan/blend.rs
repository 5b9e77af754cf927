//! Turns a mixture of policies, drawn once an episode, into one policy that draws at each step.
//!
//! A policy that makes each choice in proportion to the mixture's visits to it has the same visits (Derman and Strauch, 1966).
//! That always holds by step. It can fail for a stationary one, if a part stays for ever where another passes through, so
//! whatever this gives is evaluated before it is used.

use surestep_model::{Criterion, Part, Rule};
use surestep_numeric::{Dense, Number, Sparse};

use super::engine::Start;
use super::process::Process;

/// Doubles are rounded to whole multiples of one over this, so that as decimals they add up to exactly 1.
const PARTS: f64 = 1e15;

/// Positive `weights` as probabilities. Those that round to 0 are dropped.
pub fn normalized<T, N: Number>(weights: Vec<(T, N)>) -> Vec<(T, N)> {
    let total = N::total(weights.iter().map(|(_, weight)| weight.clone()));
    let count = weights.len();
    let (mut cumulative, mut given) = (0.0, 0.0);
    let share = |(index, (key, weight)): (usize, (T, N))| {
        let share = weight / &total;
        cumulative += share.to_double();
        let parts = if index + 1 == count { PARTS } else { (cumulative * PARTS).round().min(PARTS) };
        (key, N::from_stored((parts - std::mem::replace(&mut given, parts)) / PARTS).unwrap_or(share))
    };
    weights.into_iter().enumerate().map(share).filter(|(_, share)| *share > N::ZERO).collect()
}

/// The rule of `step` that follows each part in proportion to its weight times its visits. Of several `tiers` of visits by
/// part, the first that has any in a situation decides there.
fn blended<N: Number>(parts: &[Part<N>], step: usize, tiers: &[&[Vec<N>]]) -> Rule<N> {
    let mut rule = parts[0].rules[step].clone();
    for situation in 0..tiers[0][0].len() {
        let Some(visits) = tiers.iter().find(|tier| tier.iter().any(|visits| visits[situation] > N::ZERO)) else {
            continue;
        };
        let mut weights: Vec<(usize, N)> = Vec::new();
        for (part, visits) in parts.iter().zip(*visits).filter(|(_, visits)| visits[situation] > N::ZERO) {
            for (place, chance) in part.rules[step].taken(situation) {
                let weight = chance * &part.weight * &visits[situation];
                match weights.iter_mut().find(|(known, _)| *known == place) {
                    Some((_, known)) => *known += &weight,
                    None => weights.push((place, weight)),
                }
            }
        }
        weights.sort_by_key(|(place, _)| *place);
        if weights.iter().any(|(_, weight)| *weight > N::ZERO) {
            rule.set(situation, normalized(weights));
        }
    }
    rule
}

fn dense<N: Number>(start: &Start<N>, size: usize) -> Vec<N> {
    let mut chances = vec![N::ZERO; size];
    start.iter().for_each(|(situation, chance)| chances[*situation] = chance.clone());
    chances
}

/// Where a stationary rule goes.
pub struct Visits<N> {
    /// The expected visits to each situation that it leaves for good.
    pub passing: Vec<N>,
    /// The long-run share of its steps in each of the others.
    pub lasting: Vec<N>,
}

pub fn visits<N: Number>(process: &Process<N>, rule: &Rule<N>, start: &Start<N>) -> Option<Visits<N>> {
    let chain = process.under(rule);
    let (graph, policy) = (&chain.graph, chain.only_policy());
    let size = graph.size();
    let is_reached = graph.reachable(start.iter().map(|(situation, _)| *situation));
    let components = graph.components_under(&policy);
    let mut classes = graph.closed_classes(&policy, &components);
    classes.retain(|class| is_reached[class[0] as usize]);
    let mut is_lasting = vec![false; size];
    classes.concat().into_iter().for_each(|situation| is_lasting[situation as usize] = true);

    // The visits from `first`, where only the moves that are `kept` go on.
    let solved = |first: &[N], kept: &dyn Fn(usize, usize) -> bool| {
        let row = |from: usize| {
            let moves = graph.choices(from).flat_map(|choice| graph.moves(choice)).filter(|(to, _)| kept(from, *to));
            moves.map(|(to, chance)| (to, chance.clone())).collect()
        };
        let system = Sparse::from_rows((0..size).map(row)).identity_minus(&N::ONE).transposed();
        let visits = N::Matrix::vector(first).divided_by(&system).ok()?.to_vec();
        let tidy = |(visits, is_reached): (N, &bool)| if *is_reached && visits > N::ZERO { visits } else { N::ZERO };
        Some(visits.into_iter().zip(&is_reached).map(tidy).collect::<Vec<N>>())
    };
    let mut passing = solved(&dense(start, size), &|from, _| is_reached[from] && !is_lasting[from])?;
    let mut lasting = vec![N::ZERO; size];
    if !classes.is_empty() {
        // The shares in a class are those of the visits between two to one of its situations.
        classes.iter().for_each(|class| lasting[class[class.len() - 1] as usize] = N::ONE);
        lasting = solved(&lasting, &|from, to| is_lasting[from] && lasting[to] == N::ZERO)?;
    }
    for class in classes {
        let situations = || class.iter().map(|&situation| situation as usize);
        let entered = N::total(situations().map(|situation| std::mem::replace(&mut passing[situation], N::ZERO)));
        let factor = entered / &N::total(situations().map(|situation| lasting[situation].clone()));
        situations().for_each(|situation| lasting[situation] = lasting[situation].clone() * &factor);
    }
    Some(Visits { passing, lasting })
}

/// The rules of one policy that may do what the mixture of `parts` does.
pub fn blend<N: Number>(
    process: &Process<N>,
    criterion: Criterion,
    start: &Start<N>,
    parts: &[Part<N>],
) -> Option<Vec<Rule<N>>> {
    let size = process.graph.size();
    if let Criterion::Horizon(steps) = criterion {
        let mut chances = vec![dense(start, size); parts.len()];
        let at_step = |step: usize| {
            let rule = blended(parts, step, &[&chances]);
            for (part, chances) in parts.iter().zip(&mut chances) {
                let now = std::mem::replace(chances, vec![N::ZERO; size]);
                for (situation, here) in now.iter().enumerate().filter(|(_, here)| **here > N::ZERO) {
                    for (choice, share) in process.taken(&part.rules[step], situation) {
                        process
                            .graph
                            .moves(choice)
                            .for_each(|(next, chance)| chances[next] += &(share.clone() * here * chance));
                    }
                }
            }
            rule
        };
        // In fractions, each step's draws would lengthen every later number.
        return (!N::EXACT).then(|| (0..steps).map(at_step).collect());
    }
    let visits: Vec<Visits<N>> =
        parts.iter().map(|part| visits(process, &part.rules[0], start)).collect::<Option<_>>()?;
    let (passing, lasting): (Vec<_>, Vec<_>) = visits.into_iter().map(|it| (it.passing, it.lasting)).unzip();
    let tiers = if criterion == Criterion::Average { [&lasting[..], &passing] } else { [&passing[..], &lasting] };
    Some(vec![blended(parts, 0, &tiers)])
}
