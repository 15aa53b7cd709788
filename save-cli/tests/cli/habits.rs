//! What any command-line program should do.

use std::io::Write;

use crate::{Folder, SAMPLE};

#[test]
fn every_help_has_examples() {
    let folder = Folder::new();
    for command in ["", "inspect", "verify", "export", "import", "diff", "view"] {
        assert!(
            folder
                .ok(&format!("{command} --help"))
                .contains(&format!("Examples:\n  savetool {command}"))
        );
    }
    folder.fails("import a.json", "--output");
}

#[test]
fn a_dash_is_standard_input_once() {
    let folder = Folder::new();
    assert_eq!(folder.pipe("inspect -", &folder.read("a.save")).out, folder.ok("inspect a.save"));
    assert_eq!(folder.pipe("diff - a.save", SAMPLE.as_bytes()).status, 0);
    folder.fails("diff - -", "only once");
}

#[test]
fn nothing_is_overwritten_unless_asked() {
    let folder = Folder::new();
    folder.write("mine", "mine");
    folder.fails("import a.json -o mine", "--force");
    folder.fails("export a.save -o mine", "--force");
    assert_eq!(folder.read("mine"), b"mine");
    folder.ok("import a.json -o mine --force");
    assert_eq!(folder.read("mine"), folder.read("a.save"));
    assert_eq!(std::fs::read_dir(folder.0.path()).unwrap().count(), 3);
}

#[test]
fn a_broken_pipe_is_quiet_and_keeps_the_status() {
    let folder = Folder::new();
    for (line, status) in [("export -", 0), ("inspect -", 0), ("diff - a.save", 1)] {
        let mut child = folder.command(line).spawn().unwrap();
        drop(child.stdout.take());
        child.stdin.take().unwrap().write_all(SAMPLE.replace(": 7", ": 8").as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(status), vec![]));
    }
}

#[test]
fn a_pipe_gets_colour_only_when_forced() {
    let folder = Folder::new();
    assert!(!folder.ok("verify a.save").contains('\x1b'));
    let forced = folder.command("verify a.save").env("CLICOLOR_FORCE", "1").output().unwrap();
    assert!(forced.stdout.contains(&0x1b));
}

#[test]
fn control_characters_are_shown_escaped() {
    let folder = Folder::new();
    let nasty = ["boss", "hero", "health", "current", "cave", "level"]
        .iter()
        .fold(SAMPLE.to_owned(), |text, word| {
            text.replace(word, &format!(r"{word}\u001b[2J\u009b\u202e\r"))
        });
    folder.write("b.json", &nasty);
    folder.write("bad.json", nasty.replace(": 7,", ": -7,"));
    for line in [
        "inspect b.json",
        "inspect --all b.json",
        "export b.json",
        "export b.json --live",
        "diff a.save b.json",
        "verify bad.json",
        "export bad.json",
    ] {
        for flag in ["", "--json"] {
            let run = folder.run(&format!("{line} {flag}"));
            let text = run.out + &run.errors;
            assert!(text.contains("[2J") && text.contains("202e"), "{line}: {text}");
            assert!(!text.contains(['\x1b', '\u{9b}', '\u{202e}', '\r']), "{line}: {text:?}");
        }
    }
}

#[test]
fn the_main_help_covers_the_report_and_the_statuses_of_rescue() {
    let help = Folder::new().ok("--help");
    assert!(help.contains("diff or rescue") && help.contains("0 if nothing is lost"), "{help}");
}
