//! What a command has to say, and how that reaches the terminal.

use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};

pub const BOLD: Style = Style::new().bold();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();

/// The exit status, as in `diff` and `cmp`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    #[default]
    Fine = 0,
    Differs = 1,
    Trouble = 2,
}

/// Text for standard output, whose colours are dropped unless that is a terminal.
#[derive(Default)]
pub struct Report {
    pub status: Status,
    text: String,
}

impl Report {
    pub fn json(value: &serde_json::Value) -> Self {
        Self { text: save_core::json::pretty(value) + "\n", ..Self::default() }
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend([line.as_ref(), "\n"]);
    }

    pub fn with_status(self, status: Status) -> Self {
        Self { status, ..self }
    }

    pub fn print(self) -> Result<Status, String> {
        let colours = anstream::AutoStream::choice(&io::stdout());
        let mut text = anstream::AutoStream::new(Vec::new(), colours);
        text.write_all(self.text.as_bytes()).expect("writing to memory cannot fail");
        print(&text.into_inner()).map(|()| self.status)
    }
}

/// Writes to standard output. A reader that has seen enough is no failure.
fn print(bytes: &[u8]) -> Result<(), String> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("standard output: {error}"))
        }
        _ => Ok(()),
    }
}

/// Says something on standard error that does not stop the command.
pub fn warn(warning: &str) {
    complain(&format!("warning: {warning}"));
}

pub fn complain(error: &str) {
    // With standard error closed there is nobody left to tell.
    writeln!(io::stderr(), "savetool: {error}").ok();
}
