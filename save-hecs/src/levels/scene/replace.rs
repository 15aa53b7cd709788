//! Gives up what is stored of a scene, for nothing or for what an older save has.

use hecs::World;
use save_core::baseline::Template;
use save_core::codec::Name;
use save_core::file::WriteOptions;
use save_core::snapshot::{Section, StoredSection, StoredSections, Target};

use super::away::Away;
use super::record::{EXITS_KEY, Exit};
use crate::levels::data_section;
use crate::levels::state::{LevelState, Scene};
use crate::world::ledger::Ledger;
use crate::{Error, ErrorKind, Result, Snapshot, Threads, values};

pub(in crate::levels) fn reset(world: &mut World, name: &str) -> Result<()> {
    check_is_stored(world, name)?;
    replace(world, name, [None, None]);
    if let Some(registry) = Ledger::read(world, |ledger| ledger.registry.clone()) {
        LevelState::edit(world, &registry, |levels, _| levels.scenes.forget(name));
    }
    Ok(())
}

pub(in crate::levels) fn accept_older(
    world: &mut World,
    name: &str,
    older: &Snapshot,
) -> Result<()> {
    check_is_stored(world, name)?;
    let body = older.body(Threads::All)?;
    let template = Template::Scene(name.into());
    if LevelState::is_live_in(&body.world, name)? {
        let message = format!(
            "the {template} is live in that save; load the save into another world, leave the \
             scene there, and give a snapshot of that"
        );
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    let mut sections = [None, None];
    for (name, copy) in section_names(name).iter().zip(&mut sections) {
        *copy = body.stored.open(name, Threads::All)?.map(without_links).transpose()?;
    }
    if sections.iter().all(Option::is_none) {
        let message = format!("that save does not have the {template}");
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    // So that there is a ledger.
    LevelState::scene_mut(world, name);
    replace(world, name, sections);
    Ok(())
}

/// Those of its record and of its data.
fn section_names(scene: &str) -> [String; 2] {
    [scene.to_owned(), data_section::name_for(scene)]
}

fn check_is_stored(world: &World, name: &str) -> Result<()> {
    Ledger::check_scenes(world)?;
    if LevelState::read(world, |levels| levels.scenes.is_live(name)) == Some(true) {
        let message = format!("the {} is live; leave it first", Template::Scene(name.into()));
        return Err(Error::new(ErrorKind::AlreadyExists, message));
    }
    Ok(())
}

/// A section of another save, whose lasting names may stand for other entities in this world.
fn without_links(mut section: Section) -> Result<StoredSection> {
    section.verify(Threads::All)?;
    section.columns.retain(|column| column.info.key != EXITS_KEY);
    for outside in &mut section.outside {
        if outside.target.name().is_some_and(Scene::is_lasting_name) {
            outside.target = Target::Unsaved;
        }
    }
    StoredSection::new(&section, &WriteOptions::default())
}

/// Lets go of the handles and links of the scene's record, and stores `sections` for it.
fn replace(world: &mut World, name: &str, sections: [Option<StoredSection>; 2]) {
    let found = Ledger::read(world, |it| (it.registry.clone(), links_used(&it.stored, name)));
    let Some((registry, links)) = found else { return };
    let links = links.unwrap_or_else(|error| {
        // A damaged record is the usual reason to be here. A link too many only takes some room.
        log::warn!("the links of a scene that is replaced stay in the save: {error}");
        Vec::new()
    });
    world.flush();
    LevelState::edit(world, &registry, |_, ledger| {
        for (name, section) in section_names(name).iter().zip(sections) {
            match section {
                Some(section) => ledger.stored.insert(name, section),
                None => drop(ledger.stored.remove(name)),
            }
        }
    });
    Away::edit(world, &registry, |away, world| {
        for link in &links {
            away.links.drop_record(link);
        }
        let parked = away.parked.take(&name.into());
        away.parked.release_each(&parked);
        away.parked.refill(world, parked.len());
        away.forget_returned_strays();
    });
}

fn links_used(stored: &StoredSections, scene: &str) -> Result<Vec<Name>> {
    let Some(record) = stored.open(scene, Threads::ONE)? else { return Ok(Vec::new()) };
    let exits: Vec<Exit> = values::get_own(&record, EXITS_KEY)?.unwrap_or_default();
    Ok(Vec::from_iter(exits.into_iter().map(|exit| exit.link)))
}
