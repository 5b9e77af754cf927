//! Text that is read in blocks and by columns, on any number of threads, means what it does row by row.

use rand::RngExt;
use rand::seq::IndexedRandom;
use surestep::model::{Random, stream};

use crate::support::Folder;

type Rows = Vec<Vec<String>>;

/// The output and the message on a table. A quoted comma in its first row sends all of it through the CSV parser.
fn outcome(command: &str, header: &str, rows: &Rows, first_note: &str, threads: usize) -> (String, String) {
    let notes = std::iter::once(first_note).chain(std::iter::repeat("plain"));
    let lines = rows.iter().zip(notes).map(|(row, note)| format!("{note},{}\r\n", row.join(",")));
    let folder = Folder::new().with("t.csv", format!("note,{header}\n{}", String::from_iter(lines)));
    let run = folder.run(&format!("{command} --json --threads {threads}"));
    (run.out, run.err)
}

/// Requires the same outcome either way, and returns whether that is an answer.
fn is_answered_alike(command: &str, header: &str, rows: &Rows) -> bool {
    let by_rows = outcome(command, header, rows, "\"a,b\"", 1);
    for threads in [1, 3] {
        assert_eq!(outcome(command, header, rows, "plain", threads), by_rows, "{command}");
    }
    by_rows.1.is_empty()
}

/// Spoils a late cell, or moves or repeats a late row.
fn disturb(rows: &mut Rows, random: &mut Random) {
    let at = random.random_range(rows.len() / 2..rows.len() - 2);
    let cells = ["", "0", "-1", "7", "1/2", " 1", "1.0", "01", "inf", "\"1\"", "\"0,5\"", "1,1", "True", "\"open"];
    match random.random_range(0..8) {
        0 => rows.swap(at, at + 2),
        1 => rows.insert(at, rows[at].clone()),
        2 => rows.insert(at, Vec::new()),
        _ => {
            let column = random.random_range(0..rows[at].len());
            rows[at][column] = (*cells.choose(random).unwrap()).to_owned();
        }
    }
}

fn log(random: &mut Random, prefix: &str, truths: [&str; 2], first_step: usize) -> Rows {
    let mut rows = Vec::new();
    for episode in 0..1_500 {
        let length = random.random_range(1..=12);
        rows.extend((0..length).map(|step| {
            let behavior = f64::from(random.random_range(200..800)) / 1_000.0;
            vec![
                format!("{prefix}{episode}"),
                (first_step + step).to_string(),
                truths[usize::from(step + 1 == length && length % 3 != 0)].to_owned(),
                (f64::from(random.random_range(0..40)) / 100.0).to_string(),
                random.random::<f64>().to_string(),
                behavior.to_string(),
                (behavior * random.random_range(0.9..1.1)).to_string(),
            ]
        }));
    }
    rows
}

#[test]
fn a_log_gives_the_same_verdict_or_the_same_fault() {
    let header = "episode,step,terminated,cost,reward,behavior_probability,target_probability";
    let questions = [
        "--limit 2",
        "--limit 2 --discount 0.9 --ignore step",
        "--limit 2 --max-episode-cost 6",
        "--limit 2 --improve 0 --min-reward 0 --max-reward 1",
    ];
    let mut answered = 0;
    for case in 0..32 {
        let random = &mut stream(20, case as u64);
        let truths = [["0", "1"], ["False", "True"]][case / 4 % 2];
        let mut rows = log(random, ["", "run-"][case / 8 % 2], truths, usize::from(case % 7 == 0));
        if case >= questions.len() {
            disturb(&mut rows, random);
        }
        let command = format!("gate t.csv --max-cost 1 --horizon 12 {}", questions[case % questions.len()]);
        let is_answered = is_answered_alike(&command, header, &rows);
        assert!(is_answered || case >= questions.len(), "{command}");
        answered += usize::from(is_answered);
    }
    assert!((8..28).contains(&answered), "{answered}");
}

#[test]
fn a_step_that_comes_again_after_its_episode_has_caught_up_is_refused() {
    let folder = Folder::new().with("t.csv", "episode,step,cost\n0,0,0\n1,1,0\n1,0,0\n1,1,0\n1,2,0\n");
    folder.run("gate t.csv --on-policy --limit 1 --max-cost 1 --horizon 9").assert_refused(&["t.csv:5", "repeated"]);
}

fn model(random: &mut Random, states: usize) -> Rows {
    let mut rows = Vec::new();
    for choice in 0..2 * states {
        let (reward, cost) = (random.random::<f64>(), random.random_range(0..2));
        rows.extend(["0.5", "0.25", "0.25"].map(|chance| {
            let (next, ends) = (random.random_range(0..states), u8::from(random.random_bool(0.02)));
            let cells = format!("{} {} {next} {chance} {reward} {cost} {ends}", choice / 2, choice % 2);
            cells.split(' ').map(str::to_owned).collect()
        }));
    }
    rows
}

#[test]
fn a_model_gives_the_same_optimum_or_the_same_fault() {
    let header = "state,action,next_state,probability,reward,cost,terminated";
    let command = "solve t.csv --start 0 --discount 0.9 --limit 3";
    // This one is large enough for its visits to be passed on in parts.
    assert!(is_answered_alike(command, header, &model(&mut stream(21, 0), 17_000)));
    let is_answered = |&case: &u64| {
        let random = &mut stream(22, case);
        let mut rows = model(random, 100);
        disturb(&mut rows, random);
        is_answered_alike(command, header, &rows)
    };
    assert!((3..22).contains(&(0..24).filter(is_answered).count()));
}
