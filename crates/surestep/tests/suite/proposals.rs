//! Proposals: exact costs against identities and simulation, and the sampled check against direct sums.

use rand::RngExt;
use surestep::model::{Chain, Draws, Random, Signal, Simulator, stream};
use surestep::numeric::{Dense, Evidence, Number, Rational};
use surestep::proposal::Verdict;

use crate::support::{Folder, analyze, assert_close, load, parse, q, run};

/// Two costs, endings, and a third action in some states.
pub fn random_proposal(random: &mut Random, discount: &str) -> String {
    let (states, mut rows, mut policies) = (random.random_range(1..5), String::new(), [String::new(), String::new()]);
    for state in 0..states {
        let actions = random.random_range(2..4);
        for (action, (probability, ends)) in
            (0..actions).flat_map(|action| [(0.8, false), (0.2, true)].map(|outcome| (action, outcome)))
        {
            let [next, reward, cost, other] = [states, 4, 3, 3].map(|count| random.random_range(0..count));
            rows += &format!(
                "{{ state = {state}, action = {action}, next_state = {next}, probability = {probability}, reward = {reward}, cost = {cost}, cost_b = {}, terminated = {ends} }},\n",
                other - 1
            );
        }
        for policy in &mut policies {
            let shares: Vec<u32> = (0..actions).map(|_| random.random_range(1..5)).collect();
            let entries: Vec<String> = shares
                .iter()
                .enumerate()
                .map(|(action, share)| format!("{action} = \"{share}/{}\"", shares.iter().sum::<u32>()))
                .collect();
            *policy += &format!("{state} = {{ {} }}\n", entries.join(", "));
        }
    }
    let [old, new] = policies;
    format!(
        "discount = {discount}\nstart = 0\ntransitions = [{rows}]\n[limits]\ncost = 3\ncost_b = 1\n[policies.old]\n{old}[policies.new]\n{new}[proposal]\nold = \"old\"\nnew = \"new\"\nkl_radius = 0.1\n"
    )
}

#[test]
fn costs_advantages_and_bounds_obey_their_identities() {
    for seed in 0..200 {
        let problem = parse::<Rational>(&random_proposal(&mut stream(seed, 0), ["0", "0.9", "1"][seed as usize % 3]));
        let found = analyze(problem.clone(), |options| options.episodes.clear()).proposal.unwrap();
        let (mdp, proposal) = (&problem.mdp, problem.proposal.as_ref().unwrap());
        let visits = |policy| {
            Chain::new(mdp, policy).visits(problem.start.as_ref().unwrap(), &problem.discount).unwrap().to_vec()
        };
        for cost in &found.costs {
            let [old, new, surrogate] =
                [&cost.old, &cost.new, &cost.surrogate].map(|figure| figure.exact.clone().unwrap());
            let weighed = |visits: Vec<Rational>| {
                Rational::total(cost.advantages.as_ref().unwrap().iter().map(|advantage| {
                    let state = mdp.states().find(&advantage.state).unwrap();
                    let choice = mdp.find_choice(state, mdp.actions().find(&advantage.action).unwrap()).unwrap();
                    &visits[state] * &proposal.new.0[choice] * advantage.value.exact.as_ref().unwrap()
                }))
            };
            // The performance difference lemma, with the new visits and then with the old.
            assert_eq!(&new - &old, weighed(visits(&proposal.new)));
            assert_eq!(&surrogate - &old, weighed(visits(&proposal.old)));
            assert_eq!(cost.performance_bound.is_some(), !problem.discount.is_one());
            assert!(
                cost.performance_bound
                    .iter()
                    .all(|bound| (&new - &surrogate).magnitude() <= bound.exact.clone().unwrap())
            );
        }
        assert_eq!(
            found.verdict == Verdict::Feasible,
            found.costs.iter().all(|cost| cost.new.exact.clone().unwrap() <= cost.limit)
        );
        assert_eq!((found.evidence, found.within_radius), (Evidence::Proved, Some(found.kl <= 0.1)));
    }
}

#[test]
fn simulated_episodes_average_to_the_exact_cost() {
    let problem = load::<f64>("short-fuse.toml");
    let (simulator, policy) =
        (Simulator::new(&problem.mdp), Draws::of_policy(&problem.mdp, &problem.policies["proposed"]));
    let (random, mut total) = (&mut stream(1, 0), 0.0);
    for _ in 0..400_000 {
        let (mut next, mut weight) = (Some(0), 1.0);
        while let Some(state) = next {
            let (_, outcome) = simulator.step(&policy, state, random);
            total += weight * problem.mdp.amount(Signal::Cost(0), outcome);
            (next, weight) = (problem.mdp.next(outcome), weight * 0.99);
        }
    }
    assert_close(total / 400_000.0, 2079.0 / 1535.0, 0.012);
}

#[test]
fn the_simulated_interval_covers_the_enumerated_chance() {
    // A discount of 1e-9 makes episodes formally longer than one step, and changes no sample's verdict.
    let with_discount = |discount, seed| {
        let problem = surestep::Problem { discount: q(discount), ..load("rare-risk") };
        analyze(problem, |options| (options.episodes, options.seed) = (vec![60], seed))
            .proposal
            .unwrap()
            .sampled_checks
            .remove(0)
    };
    let exact = with_discount("0", 0).accept_probability;
    assert_eq!(exact.exact, Some(q("0.99").pow(60)));
    let covers = |seed| {
        with_discount("1e-9", seed).simulation.is_some_and(|(_, [low, high])| (low..high).contains(&exact.value))
    };
    // At 95%, more than 11 misses in 100 have a chance below 0.5%.
    assert!((0..100).filter(|&seed| !covers(seed)).count() <= 11);
}

#[test]
fn enumeration_and_simulation_agree_with_two_costs_and_many_outcomes() {
    for seed in 0..6 {
        let text = random_proposal(&mut stream(seed, 1), "0")
            .replace("cost = 3\ncost_b = 1", "cost = 1.2345\ncost_b = 0.4321");
        let chance = |text: &str| {
            analyze(parse(text), |options| options.episodes = vec![5]).proposal.unwrap().sampled_checks.remove(0)
        };
        let (exact, simulated) = (chance(&text), chance(&text.replace("discount = 0", "discount = 1e-9")));
        assert_eq!((exact.evidence, simulated.evidence), (Evidence::Proved, Evidence::Statistical));
        assert!((exact.accept_probability.value - simulated.accept_probability.value).abs() < 0.02, "seed {seed}");
    }
}

#[test]
fn the_radius_is_compared_beyond_the_digits_of_a_double() {
    // A proposal that is sure of one of two even actions has a divergence of ln 2 = 0.693147180559945309417232121458176…
    let within = |radius: &str, old: &str, new: &str| {
        let text = format!(
            "discount = 0\nstart = \"s\"\ntransitions = [{{ state = \"s\", action = 0, next_state = \"s\", cost = 1 }}, {{ state = \"s\", action = 1, next_state = \"s\" }}]\n\
             limits = {{ cost = 1 }}\npolicies = {{ sure = {{ s = 0 }} }}\nproposal = {{ old = {old:?}, new = {new:?}, kl_radius = {radius} }}"
        );
        let found = Folder::new().with("p.toml", text).run("analyze p.toml --json").json();
        (found["proposal"]["within_radius"].as_bool().unwrap(), found["proposal"]["kl"].to_string())
    };
    assert!(!within("0.693147180559945309417232121458", "uniform", "sure").0);
    assert!(within("0.693147180559945309417232121459", "uniform", "sure").0);
    assert_eq!(within("0", "uniform", "uniform"), (true, "0.0".into()));
    assert_eq!(within("1000", "sure", "uniform"), (false, "\"inf\"".into()));
}

#[test]
fn each_disagreement_is_put_in_words() {
    let sentence =
        |arguments| run(&format!("analyze {arguments} --json")).json()["proposal"]["disagreement"].to_string();
    assert!(sentence("rare-risk").contains("CPO checks a sample"));
    assert!(sentence("surrogate-gap").contains("Even the exact surrogate passes"));
    assert!(sentence("rare-risk --limit 0.2").contains("rejects this feasible policy"));
    assert_eq!(sentence("rare-risk --limit 100"), "null");
}

#[test]
fn threads_do_not_change_the_result() {
    assert_eq!(
        run("analyze surrogate-gap --json --threads 1 --seed 5").out,
        run("analyze surrogate-gap --json --threads 3 --seed 5").out
    );
}

#[test]
fn a_large_proposal_is_numerical_and_a_tie_is_undecided() {
    let rows: String = (0..6_000).map(|state| format!("{state},go,{},1\n", (state + 1) % 6_000)).collect();
    let problem =
        "discount = 0.5\nstart = 0\ntransitions = \"t.csv\"\nproposal = { old = \"uniform\", new = \"uniform\" }";
    let folder = Folder::new().with("t.csv", format!("state,action,next_state,cost\n{rows}")).with("p.toml", problem);
    for (limit, verdict, exit) in [("1.99", "infeasible", 0), ("2", "undecided", 3), ("2.01", "feasible", 0)] {
        let done = folder.run(&format!("analyze p.toml --limit {limit} --episodes 1 --json"));
        let found = &done.json()["proposal"];
        assert_eq!(
            (found["verdict"].as_str(), found["evidence"].as_str(), done.exit),
            (Some(verdict), Some("numerical"), exit)
        );
    }
}
