//! The command line and its help.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

/// Reads, checks, edits and compares save-hecs saves, without the game.
#[derive(Parser)]
#[command(
    name = "savetool",
    version,
    after_help = "\
Examples:
  savetool inspect slot-1.save
  savetool export slot-1.save > slot-1.json
  savetool import slot-1.json -o edited.save
  savetool diff slot-1.save edited.save

Every command reads binary and JSON saves, and takes - for standard input.

Exit status: 0 if all is well, 1 if saves differ or one fails to verify, 2 on trouble."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print the report of inspect, verify or diff as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// A key for encrypted saves, as 64 hexadecimal digits or 32 bytes (may be repeated)
    #[arg(short, long, global = true, value_name = "FILE", visible_alias = "key")]
    pub key_file: Vec<PathBuf>,
    /// A passphrase for encrypted saves, on the file's first line (may be repeated)
    #[arg(long, global = true, value_name = "FILE")]
    pub passphrase_file: Vec<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the metadata, the entity counts, and each component's size and shape
    #[command(after_help = "\
Examples:
  savetool inspect slot-1.save
  savetool inspect --json slot-1.save | jq .meta.name

It reads only the front and the indexes; use verify to find damage.")]
    Inspect {
        /// The save
        file: PathBuf,
    },
    /// Check every checksum, value and reference
    #[command(after_help = "\
Examples:
  savetool verify saves/*.save
  savetool verify --key-file save.key slot-1.save

Exit status: 0 if all are sound, 1 if one is not, 2 if one cannot be checked.")]
    Verify {
        /// The saves
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Write a save as JSON that can be edited
    #[command(after_help = "\
Examples:
  savetool export slot-1.save | less
  savetool export --key-file save.key slot-1.save -o slot-1.json")]
    Export {
        /// The save
        file: PathBuf,
        /// Where to write the JSON
        #[arg(short, long, value_name = "FILE", default_value = "-")]
        output: PathBuf,
        /// Replace the output file if it exists
        #[arg(short, long)]
        force: bool,
    },
    /// Make a binary save from JSON, encrypted if a key is given
    #[command(after_help = "\
Examples:
  savetool import slot-1.json -o slot-1.save
  savetool export a.save | jq '.meta.name = \"Test\"' | savetool import - -o b.save")]
    Import {
        /// The JSON
        #[arg(value_name = "JSON")]
        file: PathBuf,
        /// Where to write the save; - for standard output
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// Replace the output file if it exists
        #[arg(short, long)]
        force: bool,
    },
    /// List what differs between two saves, field by field
    #[command(after_help = "\
Examples:
  savetool diff before.save after.save
  savetool diff --by handle --limit 1 host.save client.save

Exit status: 0 if they are the same, 1 if they differ, 2 on trouble.")]
    Diff(Diff),
    Rescue(crate::commands::rescue::Options),
}

#[derive(Args)]
pub struct Diff {
    /// The old save
    pub a: PathBuf,
    /// The new save
    pub b: PathBuf,
    /// How to pair the entities
    #[arg(long, value_enum, default_value = "name")]
    pub by: By,
    /// List only the first N differences
    #[arg(short = 'n', long, value_name = "N")]
    pub limit: Option<NonZeroUsize>,
    /// Leave out the name, play time, thumbnail and other metadata
    #[arg(long)]
    pub no_metadata: bool,
    /// Print nothing; only the exit status tells
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum By {
    /// By StableId, and those without one by position
    Name,
    /// By saved handle, for two saves of one run of the game
    Handle,
}
