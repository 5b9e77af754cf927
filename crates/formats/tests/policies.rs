//! What a sink gets from a log with both policies over every action.

use surestep_formats::{EpisodeSink, Input, Log, LogOptions, Reading, Refusal, Step};
use surestep_formats::{offered_costs, offered_policies, open_log};
use surestep_model::{Faults, Watch};

/// Each step, written out.
#[derive(Default)]
struct Steps(Vec<String>);

impl EpisodeSink for Steps {
    type Episode = Vec<String>;

    fn begin(&self) -> Vec<String> {
        Vec::new()
    }

    fn step(&self, episode: &mut Vec<String>, step: Step<'_>) -> Result<(), Refusal> {
        let policies =
            step.policies.map(|it| format!(" {} {:?} {:?} {:?}", it.taken, it.behavior, it.target, it.predictions));
        episode.push(format!("{:?} {}{}", step.amounts, step.ratio, policies.unwrap_or_default()));
        Ok(())
    }

    fn finish(&mut self, episode: &mut Vec<String>, _began: u128, _segment: &str) {
        self.0.append(episode);
    }
}

fn options(amounts: &[&str]) -> LogOptions {
    LogOptions {
        amounts: amounts.iter().map(|&amount| amount.to_owned()).collect(),
        horizon: Some(2),
        discount: 0.0,
        segment: None,
        on_policy: false,
        policies: None,
        episode_ids: None,
        open_episodes: 10,
        several_logs: false,
    }
}

/// The steps and the ignored columns, with the policies that the log offers if it `hands_on` any.
fn read_with(text: &str, mut options: LogOptions, hands_on: bool) -> Result<(Vec<String>, Vec<String>), Faults> {
    let (reading, mut steps) = (Reading::default(), Steps::default());
    let table = open_log(&reading, &Input::text("log", text), &[])?;
    if hands_on {
        options.policies = offered_policies(&reading, &table)?;
    }
    let mut log = Log::new(&mut steps, &options, &reading);
    log.read(table, &Watch::default())?;
    log.finish()?;
    Ok((steps.0, reading.take_ignored()))
}

fn read(text: &str) -> Result<Vec<String>, Faults> {
    Ok(read_with(text, options(&["cost"]), true)?.0)
}

const LISTS: &str = "cost;action;behavior_probabilities;target_probabilities;predicted_costs";
const COLUMNS: &str =
    "cost,action,behavior_probability_a,behavior_probability_b,target_probability_a,target_probability_b";

#[test]
fn every_form_gives_the_same_step() {
    let columns = "cost,action,target_probability_Turn Left,behavior_probability_-1,behavior_probability_Turn Left,\
                   target_probability_-1,predicted_cost_-1,predicted_cost_Turn Left\n1,Turn Left,0.5,0.75,0.25,0.5,-2,3";
    let json = r#"{"cost":1,"action":1,"behavior_probabilities":[0.75,0.25],"target_probabilities":[0.5,0.5],"predicted_costs":[-2,3]}"#;
    let commas = format!("{LISTS}\n1;1.0;[0.75, 0.25];(0.5, 0.5);[np.float64(-2.0), np.float64(3.0)]");
    let spaces = format!("{LISTS}\n1;1;\"[7.5e-01\n 2.5e-01]\";{{0.5,0.5}};[-2.  3.]");
    for log in [columns, json, &commas, &spaces] {
        assert_eq!(read(log).unwrap(), ["[1.0] 2 1 [0.75, 0.25] [0.5, 0.5] [-2.0, 3.0]"], "{log}");
    }
}

#[test]
fn rows_that_wait_keep_their_policies() {
    let first = "7;0;0;0;[1];[1];[5]";
    let second = "7;1;1;2;[0.25,0.25,0.5];[0,0,1];[1,2,3]";
    let steps = read(&format!("episode;step;{LISTS}\n{second}\n{first}")).unwrap();
    assert_eq!(steps, ["[0.0] 1 0 [1.0] [1.0] [5.0]", "[1.0] 2 2 [0.25, 0.25, 0.5] [0.0, 0.0, 1.0] [1.0, 2.0, 3.0]"]);
}

#[test]
fn each_amount_has_its_own_predictions() {
    let header = "cost_heat,reward,predicted_cost_heat_a,predicted_cost_heat_b,predicted_reward_b,predicted_reward_a";
    let steps = read(&format!("{COLUMNS},{header}\n0,a,0.5,0.5,1,0,0,0,1,2,4,3")).unwrap();
    assert_eq!(steps, ["[0.0] 2 0 [0.5, 0.5] [1.0, 0.0] [1.0, 2.0, 3.0, 4.0]"]);
}

#[test]
fn policies_that_are_not_asked_for_give_only_a_missing_ratio() {
    let read = |text: String| read_with(&text, options(&["cost"]), false).unwrap();
    assert_eq!(
        read(format!("{LISTS}\n1;0;[0.5,0.5];[1,0];[0,0]")),
        (vec!["[1.0] 2".into()], vec!["predicted_costs".into()])
    );
    let (steps, ignored) = read(format!("behavior_probability;target_probability;{LISTS}\n0.5;0.25;1;x;x;x;x"));
    assert_eq!((steps, ignored.len()), (vec!["[1.0] 0.5".into()], 4));
}

#[test]
fn a_small_miss_is_rescaled() {
    let steps = read(&format!("{LISTS}\n0;0;[0.49995,0.49995];[1.0001,0];[0,0]")).unwrap();
    assert_eq!(steps, ["[0.0] 2 0 [0.5, 0.5] [1.0, 0.0] [0.0, 0.0]"]);
}

#[test]
fn bad_policies_are_refused_with_their_row() {
    let list = |row: &str| format!("{LISTS}\n0;0;[1];[1];[0]\n{row}");
    for (log, words) in [
        (list("0;0;[0.5,0.4];[1,0];[0,0]"), ":3: the behavior probabilities add up to 0.9,"),
        (list("0;0;[1,0,0];[0.33,0.33,0.33];[0,0,0]"), "rounded to 2 decimals"),
        (list("0;0;[1.5,-0.5];[1,0];[0,0]"), "negative probability"),
        (list("0;2;[0.5,0.5];[1,0];[0,0]"), ":3: the action \"2\" is not a place"),
        (list("0;1;[1,0];[1,0];[0,0]"), "could not have taken it"),
        (list("0;0;[1,0];[1,0];[0,nan]"), "not a finite number"),
        (list("0;0;[1,0];[1,0];[0,inf]"), "not a finite number"),
        (list("0;0;[1,0];[1,0];[0 ... 0]"), "not a finite number"),
        (list("0;0;[1,0];[1];[0,0]"), "has 1 entries"),
        (list("0;0;1;[1];[0]"), "is not a list"),
        (format!("{COLUMNS}\n0,c,0.5,0.5,1,0"), ":2: the action \"c\" has no column"),
        (format!("{COLUMNS},behavior_probability\n0,a,0.25,0.75,1,0,0.75"), "disagrees"),
        (format!("{COLUMNS},target_log_probability\n0,a,0.25,0.75,1,0,-1"), "disagrees"),
        (
            format!("{COLUMNS},target_probability_c\n0,a,0.5,0.5,1,0,0"),
            ":1: there is no column \"behavior_probability_c\"",
        ),
        (format!("{COLUMNS},predicted_cost_a\n0,a,0.5,0.5,1,0,0"), ":1: there is no column \"predicted_cost_b\""),
    ] {
        let message = read(&log).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn on_policy_needs_the_policies_to_agree_on_every_action() {
    let on_policy = LogOptions { on_policy: true, ..options(&["cost"]) };
    let log = format!("{LISTS}\n0;0;[0.5,0.5,0];[0.5,0,0.5];[0,0,0]");
    assert!(read_with(&log, on_policy, false).unwrap_err().to_string().contains("not on-policy"));
}

#[test]
fn a_baseline_is_an_amount_and_no_cost() {
    let log = "cost,baseline_cost,reward,baseline_reward\n1,2,3,4";
    let amounts = options(&["cost", "baseline_cost", "reward", "baseline_reward"]);
    let (steps, _) = read_with(log, LogOptions { on_policy: true, ..amounts }, true).unwrap();
    assert_eq!(steps, ["[1.0, 2.0, 3.0, 4.0] 1"]);
    let reading = Reading::default();
    let table = open_log(&reading, &Input::text("log", log), &[]).unwrap();
    assert_eq!(offered_costs(&reading, &table).unwrap(), ["cost"]);
}
