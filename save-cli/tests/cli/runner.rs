//! A folder to run `savetool` in, and a sample save.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

pub const SAMPLE: &str = r#"{
  "save-hecs": 1,
  "meta": {"name": "Before the boss", "play_time": "1h 5m", "fields": {"level": 12}},
  "data_version": 3,
  "entities": [
    {"id": "0v1", "name": "hero", "components": {"health": {"current": 7, "max": 10}}},
    {"id": "1v1", "components": {"follows": {"$ref": "hero"}}}
  ],
  "resources": {"day": 4},
  "types": {"components": {"health": {"version": 2, "shape": {"current": "u32", "max": "u32"}}}},
  "sections": {"cave": {"data_version": 3, "entities": [{"components": {"follows": {"$ref": null}}}]}}
}"#;

/// A folder that holds the sample as `a.json` and `a.save`.
pub struct Folder(pub tempfile::TempDir);

pub struct Run {
    pub status: i32,
    pub bytes: Vec<u8>,
    pub out: String,
    pub errors: String,
}

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("a.json", SAMPLE);
        folder.ok("import a.json -o a.save");
        folder
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_savetool"));
        command.args(line.split_whitespace()).current_dir(self.0.path());
        command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn pipe(&self, line: &str, input: &[u8]) -> Run {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        let [out, errors] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it).into());
        Run { status: output.status.code().unwrap(), bytes: output.stdout, out, errors }
    }

    pub fn run(&self, line: &str) -> Run {
        self.pipe(line, b"")
    }

    /// The output of a command that must succeed and leave standard error empty.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let run = self.run(line);
        assert_eq!((run.status, &*run.errors), (0, ""), "{}", run.out);
        run.out
    }

    /// Expects trouble, with `part` in the message.
    #[track_caller]
    pub fn fails(&self, line: &str, part: &str) {
        let run = self.run(line);
        assert_eq!((run.status, &*run.out), (2, ""));
        assert!(run.errors.contains(part), "{}", run.errors);
    }
}

pub fn json(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap()
}
