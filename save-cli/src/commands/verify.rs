//! `verify`.

use std::path::{Path, PathBuf};

use save_core::file::ReadOptions;
use save_core::{ErrorKind, Result, Snapshot};
use serde_json::json;

use crate::report::{GREEN, RED, Report, Status};
use crate::{files, progress};

struct Verdict<'a> {
    path: &'a Path,
    status: Status,
    kind: Option<ErrorKind>,
    message: String,
}

pub fn run(paths: &[PathBuf], options: &ReadOptions, as_json: bool) -> Report {
    let verdicts = paths.iter().zip(1..).map(|(path, number)| {
        let what = format!("checking {} ({number} of {})", files::name(path), paths.len());
        progress::step(what, || judge(path, options))
    });
    let verdicts: Vec<Verdict<'_>> = verdicts.collect();
    let report = if as_json { to_json(&verdicts) } else { to_text(&verdicts) };
    report.with_status(verdicts.iter().map(|verdict| verdict.status).max().unwrap_or_default())
}

fn judge<'a>(path: &'a Path, options: &ReadOptions) -> Verdict<'a> {
    use ErrorKind::*;
    let error = match files::read(path).and_then(|bytes| check(bytes, options)) {
        Ok(message) => return Verdict { path, status: Status::Fine, kind: None, message },
        Err(error) => error,
    };
    let status = match error.kind() {
        Io | Denied | WrongKey | NewerFormat | Limit => Status::Trouble,
        _ => Status::Differs,
    };
    Verdict { path, status, kind: Some(error.kind()), message: files::explain(&error) }
}

fn check(bytes: Vec<u8>, options: &ReadOptions) -> Result<String> {
    let snapshot = match Snapshot::from_bytes_with(bytes, options) {
        // The checksums are compared before any key is tried.
        Err(error) if error.kind() == ErrorKind::WrongKey && options.keys.is_empty() => {
            return Ok("checksums only: it is encrypted, and no key is given".to_owned());
        }
        snapshot => snapshot?,
    };
    Ok(format!("entities: {}", snapshot.verify(options.threads)?))
}

fn to_text(verdicts: &[Verdict<'_>]) -> Report {
    let mut report = Report::default();
    for Verdict { path, status, message, .. } in verdicts {
        let verdict = match status {
            Status::Fine => format!("{GREEN}ok{GREEN:#} ({message})"),
            Status::Differs => format!("{RED}FAILED{RED:#}: {message}"),
            Status::Trouble => format!("{RED}not checked{RED:#}: {message}"),
        };
        report.line(format!("{}: {verdict}", files::name(path)));
    }
    report
}

fn to_json(verdicts: &[Verdict<'_>]) -> Report {
    let entry = |verdict: &Verdict<'_>| {
        json!({
            "file": verdict.path.to_string_lossy(),
            "ok": verdict.status == Status::Fine,
            "error": verdict.kind.map(|kind| format!("{kind:?}")),
            "message": verdict.message,
        })
    };
    Report::json(&verdicts.iter().map(entry).collect())
}
