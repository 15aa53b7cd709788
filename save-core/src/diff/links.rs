//! Pairs the entities that stored scenes refer to.
//!
//! A scene knows such an entity by a lasting name, which may be another after each visit.

use std::collections::HashMap;

use super::DiffOptions;
use super::bookkeeping;
use super::entities::{Entities, Identity, Targets};
use crate::Result;
use crate::section::Section;

/// What the lasting names of each world lead to. `parked` has the entities of stored scenes.
pub(super) fn pair(
    worlds: [&Section; 2],
    parked: &[Targets; 2],
    options: &DiffOptions,
) -> Result<[Targets; 2]> {
    let links = [bookkeeping::links(worlds[0])?, bookkeeping::links(worlds[1])?];
    let mut targets = [Targets::new(), Targets::new()];
    if links.iter().all(HashMap::is_empty) {
        return Ok(targets);
    }
    let mut worlds = Entities::pair(worlds, options)?;
    let mut numbers = HashMap::new();
    for (side, links) in links.into_iter().enumerate() {
        let world = &mut worlds[side];
        world.follow_parked(&parked[side]);
        for (name, bits) in links {
            let identity = match world.target(bits) {
                gone @ (Identity::Dead | Identity::Unsaved) => gone,
                // The world's identities mean other entities in a scene.
                in_world => {
                    let next = numbers.len();
                    Identity::Elsewhere(*numbers.entry(in_world).or_insert(next))
                }
            };
            targets[side].insert(name, (identity, world.describe_target(bits)));
        }
    }
    Ok(targets)
}

/// Whether a lasting name that both sides have leads to different entities, as it can after two
/// lines of play from one save. Scenes with equal bytes may then differ.
pub(super) fn disagree([left, right]: &[Targets; 2]) -> bool {
    left.iter().any(|(name, (identity, _))| right.get(name).is_some_and(|it| it.0 != *identity))
}
