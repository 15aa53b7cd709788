//! The links and the parked handles in a save.

use std::collections::{BTreeMap, HashSet};

use hecs::Entity;
use save_core::baseline::own_column;
use save_core::codec::Name;
use save_core::snapshot::{Column, Role, RowSet, ScopeKind, Section, Target};
use save_core::sort;
use serde::{Deserialize, Serialize};

use super::away::Away;
use super::parked::{Parked, ParkedEntity};
use crate::ecs::handles::{bits, split};
use crate::extension::capture::{Capture, Purpose};
use crate::levels::state::{PARKED_KEY, STRAYS_KEY};
use crate::markers::LASTING_KEY;
use crate::{Error, ErrorKind, Result, values};

pub(super) const LINKS_KEY: &str = "$links";
/// What the name starts with by which a save refers to a parked entity.
pub(super) const LABEL_PREFIX: &str = "$parked:";

/// The parked handles that a save refers to, or in an exact save all of them.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SavedParked {
    /// In the order of [`Parked::oldest_first`].
    pub scenes: Vec<SavedScene>,
    pub released: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedScene {
    pub scene: Name,
    /// Whether its handles count against the bound.
    pub counts: bool,
    pub entities: Vec<ParkedEntity>,
}

/// The name of the outside entity that stands for a parked handle.
pub(super) fn label(handle: u64) -> String {
    let (id, generation) = split(handle);
    format!("{LABEL_PREFIX}{id}v{generation}")
}

/// Adds to a capture what it takes to link the stored scenes with the world again.
pub(super) fn capture(capture: &mut Capture<'_>) -> Result<()> {
    let Some(Away { parked, links, strays }) = Away::of(capture.world) else { return Ok(()) };
    let is_whole = capture.scope != ScopeKind::Custom;
    let has_links = is_whole && !links.is_empty();
    if is_whole && !strays.is_empty() {
        match capture.purpose {
            Purpose::Compare => capture.add_own(STRAYS_KEY, values::encode_one(&*strays)?),
            Purpose::Save => {
                let version = capture.registry.data_version();
                let info = own_column(Role::Resource, STRAYS_KEY.to_owned(), version);
                let encode = Box::new(move || values::encode_one(&*strays));
                capture.finishing.resources.push((info, encode));
            }
            Purpose::Entities => {}
        }
    }
    match capture.purpose {
        Purpose::Compare if has_links => {
            capture.add_own(LINKS_KEY, values::encode_one(&links.to_vec())?);
        }
        Purpose::Compare | Purpose::Entities => {}
        Purpose::Save if is_whole => {
            if has_links {
                let version = capture.registry.data_version();
                let info = own_column(Role::Resource, LINKS_KEY.to_owned(), version);
                let encode = Box::new(move || values::encode_one(&links.to_vec()));
                capture.finishing.resources.push((info, encode));
            }
            // Only an exact capture asks for that.
            let is_exact = capture.finishing.keeps_waiting;
            let add =
                move |section: &mut Section| add_parked(section, &parked, is_exact, has_links);
            capture.finishing.additions.push(Box::new(add));
        }
        Purpose::Save => capture.finishing.additions.push(Box::new(move |section| {
            treat_parked_as_unsaved(section, &parked);
            Ok(())
        })),
    }
    Ok(())
}

/// Names the outside entities of `section` that are parked, and says where each is found.
fn add_parked(
    section: &mut Section,
    parked: &Parked,
    is_exact: bool,
    has_links: bool,
) -> Result<()> {
    let mut referred: BTreeMap<&Name, Vec<ParkedEntity>> = BTreeMap::new();
    for outside in section.outside.iter_mut().filter(|outside| outside.target == Target::Dead) {
        let found = Entity::from_bits(outside.handle).and_then(|handle| parked.find(handle));
        if let Some((scene, entity)) = found {
            outside.target = Target::Named(label(outside.handle));
            referred.entry(&scene.name).or_default().push(entity.into_owned());
        }
    }
    let mut saved = SavedParked::default();
    if is_exact {
        saved.released.extend(parked.released().map(bits));
        for scene in parked.oldest_first() {
            saved.scenes.push(SavedScene {
                scene: scene.name.clone(),
                counts: scene.counts,
                entities: scene.entities(),
            });
        }
    } else {
        for (scene, mut entities) in referred {
            // They were found in the order of the references, which can be that of a hash set.
            sort::by_number(&mut entities, |entity| entity.handle);
            saved.scenes.push(SavedScene { scene: scene.clone(), counts: false, entities });
        }
    }

    let has_parked = !saved.scenes.is_empty() || !saved.released.is_empty();
    if has_parked {
        values::put_own(section, PARKED_KEY, values::encode_one(&saved)?)?;
    }
    if has_parked || has_links {
        // Version 0.1 would load the save and never link these references. It takes a value under
        // this key for a string, so it refuses the save instead.
        let info = own_column(Role::Resource, LASTING_KEY.to_owned(), section.data_version);
        let blocks = vec![values::encode_one(&())?.into()];
        section.columns.push(Column { info, owners: RowSet::default(), blocks });
    }
    Ok(())
}

/// A snapshot of some entities holds no scene. So one that is parked is like any other that it
/// leaves out: found again by its `StableId`, or else lost.
fn treat_parked_as_unsaved(section: &mut Section, parked: &Parked) {
    for outside in section.outside.iter_mut().filter(|outside| outside.target == Target::Dead) {
        let found = Entity::from_bits(outside.handle).and_then(|handle| parked.find(handle));
        if let Some((_, entity)) = found {
            outside.target = match &entity.name {
                Some(name) => Target::Named(name.to_string()),
                None => Target::Unsaved,
            };
        }
    }
}

/// Takes the parked handles out of `section`.
pub(super) fn take_parked(section: &mut Section) -> Result<SavedParked> {
    let saved: SavedParked = values::take_own(section, PARKED_KEY)?.unwrap_or_default();
    let mut names = HashSet::new();
    let mut ids = HashSet::new();
    let names_differ = saved.scenes.iter().all(|scene| names.insert(&scene.scene));
    let ids_differ = saved.handles().all(|handle| ids.insert(split(handle).0));
    if names_differ && ids_differ {
        return Ok(saved);
    }
    let error = Error::new(ErrorKind::Corrupt, "it lists a scene or an id twice");
    Err(error.in_component(PARKED_KEY))
}

impl SavedParked {
    pub(super) fn handles(&self) -> impl Iterator<Item = u64> {
        let entities = self.scenes.iter().flat_map(|scene| &scene.entities);
        entities.map(|entity| entity.handle).chain(self.released.iter().copied())
    }
}
