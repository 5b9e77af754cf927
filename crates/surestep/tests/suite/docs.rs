//! Runs the examples of the README and the manual. `UPDATE_DOCS=1` rewrites their output.
//!
//! The files of `docs/examples` are at hand, and a fenced block with `file=NAME` is saved under that name.
//! In a `console` block, each `$ surestep …` line is run,
//! and must print what follows it, then `[exit N]` unless N is 0. A last line of `…` stands for any further output.

use std::path::Path;

use crate::support::Folder;

fn transcript(folder: &Folder, block: &str) -> String {
    let mut transcript = String::new();
    for example in block.split("$ surestep ").skip(1) {
        let (line, shown) = example.split_once('\n').unwrap();
        let (arguments, target) =
            line.split_once(" > ").map_or((line, None), |(arguments, target)| (arguments, Some(target)));
        let mut done = folder.run(arguments);
        if let Some(target) = target {
            std::fs::write(folder.path().join(target), std::mem::take(&mut done.out)).unwrap();
        }
        let mut lines: Vec<&str> = done.out.lines().chain(done.err.lines()).collect();
        if let Some(cut) = shown.lines().position(|line| line == "…") {
            lines.truncate(cut);
            lines.push("…");
        }
        transcript +=
            &format!("$ surestep {line}\n{}", lines.iter().map(|line| format!("{line}\n")).collect::<String>());
        if done.exit != 0 {
            transcript += &format!("[exit {}]\n", done.exit);
        }
    }
    transcript
}

fn copy_all(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_all(&entry.path(), &to.join(entry.file_name()));
        } else {
            std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

#[test]
fn the_examples_print_what_the_docs_show() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = std::fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([root.join("README.md")]);
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        let (text, mut folder) = (std::fs::read_to_string(&page).unwrap(), Folder::new());
        copy_all(&root.join("docs/examples"), folder.path());
        let mut parts: Vec<String> = text.split("```").map(str::to_owned).collect();
        for part in parts.iter_mut().skip(1).step_by(2) {
            let (info, block) = part.split_once('\n').unwrap();
            if let Some((_, name)) = info.split_once(" file=") {
                folder = folder.with(name, block);
            } else if info == "console" {
                let actual = transcript(&folder, block);
                assert!(
                    actual == block || std::env::var_os("UPDATE_DOCS").is_some(),
                    "{}:\n{block}\nis now\n{actual}",
                    page.display()
                );
                *part = format!("console\n{actual}");
            }
        }
        if parts.join("```") != text {
            std::fs::write(&page, parts.join("```")).unwrap();
        }
    }
}
