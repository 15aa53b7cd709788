//! Finds out what one profile of a player's folder holds, by asking the slots as a game would.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use save_core::file::{Lineage, Meta, Playthrough};
use save_core::parallel::Threads;
use save_core::store::{Loaded, Shelf, SlotInfo, SlotStatus, Slots};
use save_core::{ErrorKind, Result};

use crate::commands::verify;
use crate::{facts, files};

/// What sync adds to the name of a slot when the player keeps both sides of a conflict.
const CLOUD_COPY: &str = " (cloud";

pub struct Survey {
    /// The slots in the order of the game's menu, and then each shelf with its newest first.
    pub saves: Vec<Save>,
    pub playthroughs: Vec<Game>,
    /// Sentences on the saves in slots that have gone another way than their neighbours.
    pub conflicts: Vec<String>,
    pub continuation: Continuation,
}

/// A save file, or a slot that has lost its own.
pub struct Save {
    /// The path within the folder.
    pub file: Option<String>,
    pub shelf: Option<Shelf>,
    pub slot: String,
    pub size: u64,
    pub meta: Option<Meta>,
    pub state: &'static str,
    pub problem: Option<String>,
    /// The game sees it as an import, since it has a name that the slots do not write.
    is_copied_in: bool,
}

/// One playthrough.
pub struct Game {
    pub id: Playthrough,
    pub slots: usize,
    pub archived: usize,
    /// That of its latest save. An erased one may have none.
    pub latest: Option<Meta>,
    pub is_erased: bool,
}

/// What Continue does.
pub struct Continuation {
    /// The position among the saves of the one that it loads.
    pub save: Option<usize>,
    pub reasons: Vec<String>,
}

impl Save {
    fn new(file: Option<String>, shelf: Option<Shelf>, info: SlotInfo) -> Self {
        let state = match info.status() {
            SlotStatus::Good => "good",
            SlotStatus::Damaged => "damaged",
            SlotStatus::TooNew => "too new",
            SlotStatus::Locked => "locked",
            _ => "unreadable",
        };
        let problem = info.problem.as_ref().map(files::explain);
        let SlotInfo { slot, size, meta, .. } = info;
        Self { file, shelf, slot, size, meta, state, problem, is_copied_in: false }
    }

    pub fn lineage(&self) -> Option<&Lineage> {
        self.meta.as_ref().map(|meta| &meta.lineage)
    }

    /// The file, or else the slot.
    pub fn label(&self) -> String {
        self.file.clone().unwrap_or_else(|| format!("({})", self.slot))
    }

    /// What kind of save it is, if not one that the player made.
    pub fn kind(&self) -> Option<&'static str> {
        let lineage = self.lineage()?;
        match (lineage.is_played(), lineage.automatic) {
            _ if self.is_copied_in => Some("copied in"),
            (false, false) => Some("imported"),
            (false, true) => Some("never played"),
            (true, _) if lineage.permadeath => Some("permadeath"),
            (true, true) => Some("automatic"),
            (true, false) => None,
        }
    }

    fn is_played(&self) -> bool {
        !self.is_copied_in && self.lineage().is_some_and(Lineage::is_played)
    }
}

impl Survey {
    /// `root` is the folder of the storage behind `slots`, which must not reach the disk.
    pub fn take(slots: &Slots, root: &Path) -> Result<Self> {
        let mut saves = list_saves(slots)?;
        check_packs(&mut saves, slots, root)?;
        let erased = slots.erased_playthroughs()?;
        for save in &mut saves {
            if save.lineage().is_some_and(|lineage| erased.contains(&lineage.playthrough)) {
                save.state = "erased";
            }
        }
        // Last, since a load may finish an erasure.
        let continuation = match slots.load_newest() {
            Ok(loaded) => explain_choice(&loaded, &saves),
            Err(error) => {
                let reason = match error.kind() {
                    ErrorKind::NotFound => "No slot holds a save.".to_owned(),
                    ErrorKind::WrongKey => {
                        format!("It needs a key for {}.", files::explain(&error))
                    }
                    _ => format!("It fails on {error}."),
                };
                Continuation { save: None, reasons: vec![reason] }
            }
        };
        let (playthroughs, conflicts) = (playthroughs(&saves, erased), conflicts(&saves));
        Ok(Self { saves, playthroughs, conflicts, continuation })
    }
}

fn list_saves(slots: &Slots) -> Result<Vec<Save>> {
    let mut in_slots = BTreeMap::new();
    let mut archived = Vec::new();
    for (file, shelf, info) in slots.examine_files()? {
        let save = Save::new(Some(file), shelf, info);
        match shelf {
            None => drop(in_slots.insert(save.slot.clone(), save)),
            Some(_) => archived.push(save),
        }
    }
    let mut saves = Vec::new();
    for listed in slots.list()? {
        let Some(mut save) = in_slots.remove(&listed.slot) else {
            saves.push(Save::new(None, None, listed));
            continue;
        };
        // The menu takes from such a file its place in history.
        save.is_copied_in = listed.lineage().zip(save.lineage()).is_some_and(|(a, b)| a != b);
        // Only the menu knows of the other files, and so of a copy of a permadeath run.
        if save.problem.is_none() && listed.problem.is_some() {
            let Save { state, problem, .. } = Save::new(None, None, listed);
            (save.state, save.problem) = (state, problem);
        }
        saves.push(save);
    }
    // The menu hides those of erased playthroughs.
    saves.extend(in_slots.into_values());
    saves.append(&mut archived);
    Ok(saves)
}

/// Marks the saves that need a pack which is missing or damaged. Each pack is checked once.
fn check_packs(saves: &mut [Save], slots: &Slots, root: &Path) -> Result<()> {
    let mut verdicts = HashMap::new();
    for save in saves.iter_mut().filter(|save| matches!(save.state, "good" | "locked")) {
        let (Some(file), Some(meta)) = (&save.file, &save.meta) else { continue };
        let depth = if save.shelf.is_some() { 2 } else { 1 };
        let path = root.join(file);
        let folder = path.ancestors().nth(depth).unwrap_or(root);
        let mut fault = None;
        for pack in &meta.packs {
            if !verdicts.contains_key(pack) {
                verdicts.insert(*pack, verify::fault_of_pack(Some(folder), pack)?);
            }
            fault = fault.or(verdicts[pack].clone());
        }
        let Some(fault) = fault else { continue };
        // A pack also has a header, and scenes that only other saves use.
        let snapshot = slots.read_root(files::read(&path)?.into());
        if snapshot.and_then(|snapshot| snapshot.verify(Threads::All)).is_ok() {
            save.problem = Some(verify::harmless(&fault));
        } else {
            (save.state, save.problem) = ("damaged", Some(fault.to_string()));
        }
    }
    Ok(())
}

fn explain_choice(loaded: &Loaded, saves: &[Save]) -> Continuation {
    let meta = loaded.snapshot.meta();
    let is_loaded = |save: &Save| {
        let is_same = save.meta.as_ref().is_some_and(|it| {
            it.saved_at == meta.saved_at
                && (save.is_copied_in || it.lineage.revision == meta.lineage.revision)
        });
        is_same && save.slot == loaded.slot && matches!(save.shelf, None | Some(Shelf::Backups))
    };
    // A backup can be the same save as a damaged slot. One with a damaged pack is still loaded.
    let position = (saves.iter().position(|save| is_loaded(save) && save.state == "good"))
        .or_else(|| saves.iter().position(is_loaded));
    let mut reasons = Vec::new();
    if let Some(damage) = &loaded.fell_back {
        reasons.push(format!("A later save is lost: {damage}."));
    }
    let among = if loaded.fell_back.is_some() { "Of the saves that are whole, it" } else { "It" };
    reasons.push(match (meta.lineage.is_played(), meta.lineage.automatic) {
        (true, _) => format!("{among} was played last."),
        (false, false) => "No save that was played here loads, and it is the latest import.".into(),
        (false, true) => "No other save loads. It is of a game in which nothing happened.".into(),
    });
    if let Some(problem) = position.and_then(|at| saves[at].problem.as_ref()) {
        reasons.push(match loaded.snapshot.verify(Threads::All) {
            Ok(_) => format!("All its scenes can be read: {problem}."),
            Err(_) => format!("Some of its scenes cannot be entered: {problem}."),
        });
    }
    // These are the saves that a player would have expected.
    for save in saves.iter().filter(|save| save.shelf.is_none() && save.slot != loaded.slot) {
        let Some(other) = save.meta.as_ref().filter(|it| it.saved_at > meta.saved_at) else {
            continue;
        };
        let why = match save.kind() {
            _ if save.state == "erased" => "its playthrough was erased".to_owned(),
            _ if save.state != "good" => format!("it is {}", save.state),
            Some(kind) if !save.is_played() && meta.lineage.is_played() => {
                format!("it was {kind}, and any save that was played here comes first")
            }
            _ => "it is earlier in the order of saves: a clock was changed, or an older save was \
                  recovered or chosen in a conflict"
                .to_owned(),
        };
        let (label, time) = (save.label(), facts::saved_at(other));
        reasons.push(format!("{label} has the later time {time}, but {why}."));
    }
    Continuation { save: position, reasons }
}

/// The one that was played last comes first.
fn playthroughs(saves: &[Save], erased: impl IntoIterator<Item = Playthrough>) -> Vec<Game> {
    let new = |id| Game { id, slots: 0, archived: 0, latest: None, is_erased: false };
    let order = |meta: &Option<Meta>| meta.as_ref().map(|meta| meta.lineage.order);
    let mut games = BTreeMap::new();
    for save in saves {
        let Some(lineage) = save.lineage().filter(|it| it.playthrough != Playthrough(0)) else {
            continue;
        };
        let game = games.entry(lineage.playthrough).or_insert_with(|| new(lineage.playthrough));
        match save.shelf {
            None => game.slots += 1,
            Some(_) => game.archived += 1,
        }
        if order(&save.meta) > order(&game.latest) {
            game.latest = save.meta.clone();
        }
    }
    for id in erased {
        games.entry(id).or_insert_with(|| new(id)).is_erased = true;
    }
    let mut games = Vec::from_iter(games.into_values());
    games.sort_by_key(|game| std::cmp::Reverse(order(&game.latest)));
    games
}

fn conflicts(saves: &[Save]) -> Vec<String> {
    let in_slots = Vec::from_iter(saves.iter().filter(|save| save.shelf.is_none()));
    let mut found = Vec::new();
    for save in &in_slots {
        let label = save.label();
        if let Some((slot, _)) = save.slot.split_once(CLOUD_COPY) {
            found
                .push(format!("{label} is the cloud's side of a conflict over the slot {slot:?}."));
        } else if let Some(rival) = in_slots.iter().find(|other| is_rival_copy(save, other)) {
            found.push(format!(
                "{label} and {} went different ways from one save; a sync tool may have made the copy.",
                rival.label()
            ));
        }
    }
    found
}

/// Whether `copy` once had the history of the slot of `original`, and neither came from the other.
/// Tools such as Dropbox keep the second writer's file so, under a longer name.
fn is_rival_copy(copy: &Save, original: &Save) -> bool {
    if !copy.is_copied_in || original.is_copied_in {
        return false;
    }
    let (Some(ours), Some(theirs)) = (copy.lineage(), original.lineage()) else { return false };
    let is_related = ours.parent.is_some_and(|parent| theirs.includes(parent))
        || ours.ancestors.iter().any(|ancestor| theirs.includes(*ancestor));
    is_related
        && copy.slot.starts_with(&original.slot)
        && !ours.includes(theirs.revision)
        && !theirs.includes(ours.revision)
}
