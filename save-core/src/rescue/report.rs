//! What a rescue has to say.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::Error;
use crate::baseline::Template;
use crate::envelope::Meta;

/// How a rescued save differs from the one that was written, and how it was made.
#[derive(Debug, Default)]
pub struct Report {
    /// All that it lacks.
    pub losses: Vec<Loss>,
    /// Whether damage was put right, with a checksum to prove it.
    pub is_mended: bool,
    /// The saves that had a piece which is identical to a damaged one.
    pub backups_used: BTreeSet<PathBuf>,
    /// Those that could not be read.
    pub backups_passed_over: Vec<(PathBuf, Error)>,
    /// If anything is lost, the most recent backup of which nothing is.
    pub whole_backup: Option<Backup>,
    /// No checksum vouches for the values that are left.
    pub is_unchecked: bool,
    /// The damage lies between the header and the world, where a write may have been interrupted.
    /// The world would then be that of another save than the metadata, and nothing tells.
    pub may_be_torn: bool,
    /// Whether the file was encrypted.
    pub is_encrypted: bool,
    /// It was, and only checksums vouch for some of it. Those do not stand against a forger.
    pub is_unauthenticated: bool,
}

impl Report {
    pub(super) fn is_torn(&self) -> bool {
        self.losses.iter().any(|loss| matches!(loss, Loss::World))
    }
}

/// Another save of the same game.
#[derive(Debug)]
pub struct Backup {
    /// Its file.
    pub path: PathBuf,
    /// Its metadata.
    pub meta: Meta,
    /// Whether it is known to be of the damaged save's playthrough. None of another is offered.
    pub is_same_playthrough: bool,
}

/// One thing that a rescued save lacks.
#[derive(Debug)]
pub enum Loss {
    /// The world that the header and the metadata describe. The one that was rescued does not have
    /// its checksum, as when a write has replaced only a part of another save.
    World,
    /// The time of the save, and the play time.
    Times,
    /// The name, scene, game version, fields and lineage.
    Metadata,
    /// The thumbnail, if it had one.
    Thumbnail,
    /// The entities no longer have this component.
    Component {
        /// Its key.
        key: String,
        /// Whose it was.
        entities: Vec<Entity>,
    },
    /// The entities have this component as their prefab or scene built it, whatever it had become.
    Changes {
        /// Its key.
        key: String,
        /// What built them.
        template: Template,
        /// Whose it is.
        entities: Vec<Entity>,
    },
    /// What the prefab or scene had built. A load gives its entities all that they lack of it.
    Baseline(Template),
    /// The handles that the entities had. References do not depend on those.
    Handles(Vec<Entity>),
    /// The resource or system with this key.
    Resource(String),
    /// The record of this stored scene.
    Scene(String),
    /// The data of this scene.
    SceneData(String),
    /// Any stored scenes in a range of names, which are themselves lost.
    Scenes {
        /// No name is before this.
        from: Option<String>,
        /// All names are before this.
        before: Option<String>,
    },
    /// The data of any scenes in a range of names, stored or live.
    DataOfScenes {
        /// No name is before this.
        from: Option<String>,
        /// All names are before this.
        before: Option<String>,
    },
}

/// An entity of the rescued world.
#[derive(Debug)]
pub struct Entity {
    /// Its position among the save's entities.
    pub row: u32,
    /// The bits of its handle when it was saved, or 0.
    pub handle: u64,
    /// Its `StableId`.
    pub name: Option<String>,
}
