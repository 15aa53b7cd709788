//! The command line and its help.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use save_core::diff::{DiffOptions, Matching, Selection};

/// Reads, checks, edits, compares and rescues save-hecs saves, without the game.
#[derive(Parser)]
#[command(
    name = "savetool",
    version,
    after_help = "\
Examples:
  savetool inspect saves/
  savetool view slot-1.save -o slot-1.html
  savetool export slot-1.save > slot-1.json
  savetool import slot-1.json -o edited.save
  savetool diff slot-1.save edited.save
  savetool rescue damaged.save -o rescued.save

Every command reads binary saves, JSON, and saves that a player has pasted as text. Each takes -
for standard input.

Exit status: 0 if all is well, 1 if saves differ or one fails to verify, 2 on trouble. For rescue:
0 if nothing is lost, 1 if something is or may be, 2 if nothing was written."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print the report of inspect, verify, diff or rescue as JSON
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
    /// Sum up a save, or a player's folder with the save that Continue would load
    #[command(after_help = "\
Examples:
  savetool inspect saves/
  savetool inspect --all slot-1.save
  savetool inspect --json slot-1.save | jq .meta.name

Of one save it reads no value; verify does. In a folder it compares every checksum, and changes
nothing.")]
    Inspect {
        /// The save, or a folder of slots
        #[arg(value_name = "PATH")]
        file: PathBuf,
        /// List everything, and shorten nothing
        #[arg(short, long)]
        all: bool,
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
    /// Write a save, or a part of it, as JSON that can be edited
    #[command(after_help = "\
Examples:
  savetool export slot-1.save | less
  savetool export --key-file save.key slot-1.save -o slot-1.json
  savetool export slot-1.save --entity hero --only health
  savetool export slot-1.save --without voxels -o part.json

A part is no save. `savetool import --into` puts it back into the one that it came from.")]
    Export(Export),
    /// Make a binary save from JSON or text, encrypted if a key is given
    #[command(after_help = "\
Examples:
  savetool import slot-1.json -o slot-1.save
  savetool import part.json --into slot-1.save -o edited.save
  savetool export a.save | jq '.meta.name = \"Test\"' | savetool import - -o b.save")]
    Import(Import),
    /// List what differs between two saves, field by field
    #[command(after_help = "\
Examples:
  savetool diff before.save after.save
  savetool diff --by handle --limit 1 host.save client.save
  savetool diff --by-component net_id --scene cave --without position a.save b.save

Exit status: 0 if they are the same, 1 if they differ, 2 on trouble.")]
    Diff(Diff),
    /// Write a web page on which to explore a save, or what changed between two
    #[command(after_help = "\
Examples:
  savetool view slot-1.save -o slot-1.html
  savetool view before.save after.save -o changes.html
  savetool view slot-1.save --scene 'chunk/12/*' -o chunks.html

The page is one file and needs no network. It is never encrypted.")]
    View(View),
    Rescue(crate::commands::rescue::Options),
}

#[derive(Args)]
pub struct Export {
    /// The save
    pub file: PathBuf,
    /// Where to write the JSON
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    pub output: PathBuf,
    /// Replace the output file if it exists
    #[arg(short, long)]
    pub force: bool,
    #[command(flatten)]
    pub narrowing: Narrowing,
}

#[derive(Args)]
pub struct Import {
    /// The JSON, or any other form of a save
    #[arg(value_name = "JSON")]
    pub file: PathBuf,
    /// The save that the JSON is a part of, which supplies the rest
    #[arg(long, value_name = "SAVE")]
    pub into: Option<PathBuf>,
    /// Write the save as text that a player can paste
    #[arg(long)]
    pub text: bool,
    /// Where to write the save; - for standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Replace the output file if it exists
    #[arg(short, long)]
    pub force: bool,
}

#[derive(Args)]
pub struct Diff {
    /// The old save
    pub a: PathBuf,
    /// The new save
    pub b: PathBuf,
    #[command(flatten)]
    pub pairing: Pairing,
    /// List only the first N differences
    #[arg(short = 'n', long, value_name = "N")]
    pub limit: Option<NonZeroUsize>,
    /// Leave out the name, play time, thumbnail and other metadata
    #[arg(long)]
    pub no_metadata: bool,
    /// Print nothing; only the exit status tells
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    pub narrowing: Narrowing,
}

#[derive(Args)]
pub struct View {
    /// The save
    pub file: PathBuf,
    /// A later save, to show that one and what has changed
    #[arg(value_name = "FILE2")]
    pub later: Option<PathBuf>,
    /// Where to write the page; - for standard output
    #[arg(short, long, value_name = "PAGE")]
    pub output: PathBuf,
    /// Replace the output file if it exists
    #[arg(short, long)]
    pub force: bool,
    /// The most entities to put on the page
    #[arg(short = 'n', long, value_name = "N", default_value = "200000")]
    pub limit: NonZeroUsize,
    #[command(flatten)]
    pub pairing: Pairing,
    #[command(flatten)]
    pub narrowing: Narrowing,
}

#[derive(Args)]
pub struct Pairing {
    /// How to pair the entities of two saves
    #[arg(long, value_enum, default_value = "name")]
    by: By,
    /// Pair the entities that have this component, such as the game's own id, by its value
    #[arg(long, value_name = "KEY")]
    by_component: Option<String>,
}

impl Pairing {
    pub fn options(&self, selection: Selection) -> DiffOptions {
        let matching = match self.by {
            By::Name => Matching::StableId,
            By::Handle => Matching::Handle,
        };
        DiffOptions {
            matching,
            id_component: self.by_component.clone(),
            // Whoever asks about one entity, key or scene is not asking about the play time.
            metadata: selection.entities.is_empty()
                && selection.keys.is_empty()
                && selection.scenes.is_empty(),
            selection,
            ..DiffOptions::default()
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Narrowing (each may be repeated; a key or scene may end in *)")]
pub struct Narrowing {
    /// Only this entity: a StableId, a handle such as 7v1, or a value such as net_id=42
    #[arg(long, value_name = "ENTITY")]
    entity: Vec<String>,
    /// Only the component, resource or system with this key
    #[arg(long, value_name = "KEY")]
    only: Vec<String>,
    /// Not the component, resource or system with this key
    #[arg(long, value_name = "KEY")]
    without: Vec<String>,
    /// Only this scene, whether it is live or stored
    #[arg(long, value_name = "SCENE")]
    scene: Vec<String>,
    /// The live world, without the stored scenes
    #[arg(long)]
    live: bool,
}

impl Narrowing {
    pub fn selection(&self) -> Selection {
        Selection {
            entities: self.entity.clone(),
            keys: self.only.clone(),
            without: self.without.clone(),
            scenes: self.scene.clone(),
            live: self.live,
            ..Selection::default()
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum By {
    /// By StableId, and those without one by position
    Name,
    /// By saved handle, for two saves of one run of the game
    Handle,
}
