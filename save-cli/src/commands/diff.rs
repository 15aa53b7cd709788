//! `diff`.

use save_core::diff::{DiffOptions, Difference, Subject};
use save_core::file::ReadOptions;
use save_core::{ErrorKind, Escaped, Snapshot};
use serde_json::{Value, json};

use crate::arguments::Diff;
use crate::report::{GREEN, RED, Report, Status};
use crate::{files, progress};

pub fn run(arguments: &Diff, reading: &ReadOptions, as_json: bool) -> Result<Report, String> {
    let left = files::load(&arguments.a, reading)?;
    let right = files::load(&arguments.b, reading)?;
    let mut options = arguments.pairing.options(arguments.narrowing.selection());
    options.limit = if arguments.quiet { Some(1) } else { arguments.limit.map(Into::into) };
    options.metadata &= !arguments.no_metadata;
    let found = compare([&left, &right], &options)?;
    let report = match (arguments.quiet, as_json) {
        (true, _) => Report::default(),
        (_, true) => Report::json(&found.iter().map(to_json).collect()),
        _ => to_text(&found),
    };
    Ok(report.with_status(if found.is_empty() { Status::Fine } else { Status::Differs }))
}

pub fn compare(
    [left, right]: [&Snapshot; 2],
    options: &DiffOptions,
) -> Result<Vec<Difference>, String> {
    let found = progress::step("comparing".to_owned(), || left.diff(right, options));
    found.map_err(|error| match error.kind() {
        ErrorKind::NotFound => format!("{error} in either save"),
        ErrorKind::Corrupt | ErrorKind::Truncated => {
            format!("{error}; `savetool verify` tells in which file")
        }
        _ => error.to_string(),
    })
}

fn to_text(found: &[Difference]) -> Report {
    let mut report = Report::default();
    for difference in found {
        let [left, right] = difference.sides().map(Escaped);
        report
            .line(format!("{}: {RED}{left}{RED:#} -> {GREEN}{right}{GREEN:#}", difference.place()));
    }
    report
}

fn to_json(difference: &Difference) -> Value {
    let subject = match difference.subject {
        Subject::Metadata => "metadata",
        Subject::Section => "section",
        Subject::Entity => "entity",
        Subject::Component(_) => "component",
        Subject::Resource(_) => "resource",
        Subject::System(_) => "system",
        _ => "other",
    };
    json!({
        "section": difference.section,
        "entity": difference.entity,
        "subject": subject,
        "key": difference.key(),
        "field": difference.field,
        "left": difference.left,
        "right": difference.right,
    })
}
