//! Matches the names in a save with the entities of a world.

use std::collections::HashMap;

use hecs::{Entity, World};

use crate::extension::commit::{Matches, OutsideMatch};
use crate::extension::incoming::Incoming;
use crate::extension::settings::OnDuplicate;
use crate::markers::{Lasting, StableId};
use crate::{Error, ErrorKind, Result};

pub(super) fn by_name(save: &Incoming, world: &World) -> Result<Matches> {
    let mut outside = Vec::new();
    for (index, entity) in (0..).zip(&save.section.outside) {
        outside.extend(entity.target.name().map(|name| (index, name)));
    }
    let mut matches = Matches::default();
    if save.names.is_empty() && outside.is_empty() {
        return Ok(matches);
    }

    // The live entities that have each name which the save mentions.
    let mut holders: HashMap<&str, Vec<Entity>> = HashMap::new();
    holders.extend(save.names.iter().map(|(_, name)| (name.as_str(), Vec::new())));
    holders.extend(outside.iter().map(|(_, name)| (*name, Vec::new())));
    for (entity, name) in world.query::<(Entity, &StableId)>().iter() {
        if let Some(holders) = holders.get_mut(name.as_str()) {
            holders.push(entity);
        }
    }
    // Lasting names are numbered within one game's history, and mean nothing to another's.
    if !save.replaces_game() {
        for (entity, Lasting(name)) in world.query::<(Entity, &Lasting)>().iter() {
            if let Some(holders) = holders.get_mut(name.as_str()) {
                holders.push(entity);
            }
        }
    }

    if !save.leaving.is_empty() {
        for holders in holders.values_mut() {
            holders.retain(|entity| !save.leaving.contains(entity));
        }
    }

    for (row, name) in &save.names {
        let holders = &holders[name.as_str()];
        // One that is out of scope would stay beside the saved one, so it is the one to keep.
        let staying = staying_holder(save, world, name.as_str(), holders)?;
        let Some(entity) = staying.or(holders.first().copied()) else { continue };
        match save.settings.on_duplicate() {
            OnDuplicate::Refuse => {
                let message = format!(
                    "the StableId {:?} is already live; say what to do with `RestoreOptions::on_duplicate`",
                    name.as_str()
                );
                return Err(Error::new(ErrorKind::DuplicateId, message));
            }
            OnDuplicate::AddUnnamed => matches.unnamed.push(*row),
            OnDuplicate::Overwrite | OnDuplicate::KeepLive => matches.kept.push((*row, entity)),
        }
    }
    for (index, name) in outside {
        if let Some(entity) = staying_holder(save, world, name, &holders[name])? {
            matches.outside.insert(index, OutsideMatch::found(entity));
        }
    }
    Ok(matches)
}

/// The one of `holders` that the restore does not replace. Two of those are an error.
fn staying_holder(
    save: &Incoming,
    world: &World,
    name: &str,
    holders: &[Entity],
) -> Result<Option<Entity>> {
    let mut staying = holders.iter().copied().filter(|entity| !save.replaces(world, *entity));
    let first = staying.next();
    match staying.next() {
        Some(_) => Err(StableId::duplicate(name, holders.iter().copied())),
        None => Ok(first),
    }
}
