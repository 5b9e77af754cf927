//! A run whose files cannot be written loses no attempt to release, and gains none.

use surestep::cpo::{Actor, Check, Ending, Episodes, Sink, State, Tabular, Trainer};
use surestep::model::{Fault, Place, Watch};
use surestep::{Subject, TrainOptions};

use crate::support::{Folder, load, q};

/// A disk that fills at one of the writes.
struct Disk {
    saved: State,
    writes_left: usize,
    /// Whether there is room set aside for an attempt's outcome.
    has_spare: bool,
}

impl Disk {
    fn write(&mut self) -> Result<(), Fault> {
        self.writes_left =
            self.writes_left.checked_sub(1).ok_or_else(|| Place::of("disk").fault("full", "make room"))?;
        Ok(())
    }
}

impl Sink for Disk {
    fn checkpoint(&mut self, state: &State, durably: bool) -> Result<(), Fault> {
        if durably {
            let is_outcome = state.release_attempts == self.saved.release_attempts;
            if !(is_outcome && std::mem::take(&mut self.has_spare)) {
                self.write()?;
            }
            self.saved = state.clone();
        }
        Ok(())
    }

    fn reserve_room(&mut self, state: &State) -> Result<(), Fault> {
        self.checkpoint(state, true)?;
        self.write()?;
        self.has_spare = true;
        Ok(())
    }

    fn attempt(&mut self, _: &Episodes, _: u64) -> Result<(), Fault> {
        self.write()
    }
}

#[test]
fn a_run_ends_the_same_wherever_its_disk_fills() {
    let problem = load::<f64>("risk-pays.toml");
    let subject = Subject::finite(&problem).unwrap();
    let watch = Watch::default();
    // With a margin the first attempt passes, and with none the gate refuses some.
    for (margin, least_attempts) in [(None, 1), (Some(q("0")), 2)] {
        let options = TrainOptions {
            check: Some(Check::Surrogate),
            steps: Some(20_000),
            updates: Some(30),
            margin,
            ..Default::default()
        };
        let trained = surestep::train(&subject, Folder::new().path(), &options, &watch).unwrap();
        let run = |disk: &mut Disk| {
            let state = disk.saved.clone();
            Trainer::new(&*subject.task, Place::of("test"), Some(&problem), &trained.settings, state, disk, &watch)
                .run()
        };
        let fresh = |writes_left| {
            let actor = Actor::Tabular(Tabular::new(&problem.mdp, &problem.policies["uniform"], 0.0));
            Disk { saved: State::new(actor, &trained.settings), writes_left, has_spare: false }
        };
        let mut whole = fresh(usize::MAX);
        let is_released = matches!(run(&mut whole).unwrap(), Ending::Accepted(..));
        assert!(whole.saved.release_attempts >= least_attempts && (is_released || least_attempts > 1));
        for writes in 0..usize::MAX - whole.writes_left {
            let mut disk = fresh(writes);
            assert!(run(&mut disk).is_err());
            // Resuming while the disk is still full changes nothing.
            for _ in 0..5 {
                disk.has_spare = false;
                run(&mut disk).ok();
            }
            disk.writes_left = usize::MAX;
            assert_eq!(matches!(run(&mut disk).unwrap(), Ending::Accepted(..)), is_released);
            assert_eq!(disk.saved, whole.saved, "after {writes} writes");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_named_and_the_accepted_policy_is_kept() {
    let folder = Folder::new();
    let command = "train surrogate-gap --check sampled --steps 400000 --json --out";
    let whole = folder.run(&format!("{command} whole")).json();
    assert!(whole["released"] == true && !folder.path().join("whole/.spare").exists());

    // This is the accepted run, stopped before it wrote its policy. Writes to /dev/full find no room.
    let run = folder.path().join("run");
    std::fs::create_dir(&run).unwrap();
    std::fs::copy(folder.path().join("whole/checkpoint.json"), run.join("checkpoint.json")).unwrap();
    for file in ["progress.csv", "policy.csv", "policy.csv", "policy.csv", "policy.csv"] {
        std::os::unix::fs::symlink("/dev/full", run.join(file)).unwrap();
        folder.run(&format!("{command} run --resume")).assert_refused(&[file, "space", "make room", "--resume"]);
        std::fs::remove_file(run.join(file)).unwrap();
    }
    let resumed = folder.run(&format!("{command} run --resume")).json();
    for key in ["released", "release_attempts", "steps", "return", "return_standard_error", "costs"] {
        assert_eq!(resumed[key], whole[key], "{key}");
    }
    assert_eq!(folder.read("run/policy.csv"), folder.read("whole/policy.csv"));
    assert!(resumed["notes"].to_string().contains("gate.csv"));
}
