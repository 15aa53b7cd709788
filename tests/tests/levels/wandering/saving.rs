//! The actions that save, load and roll back.

use std::collections::HashMap;

use super::model::{Holder, Model};
use super::play::{Play, with_state};
use super::types::{Curse, Haunts, Omen, Physics};
use super::version::Version;
use super::{actions, checks, game};
use crate::crossing::Route;
use crate::*;

#[derive(Clone)]
pub struct Save {
    snapshot: Snapshot,
    model: Model,
    version: Version,
    /// What an exact save must bring back, unless it is loaded by another version.
    exact: Option<Exact>,
}

#[derive(Clone, Debug, PartialEq)]
struct Exact {
    hash: u64,
    free_list: Vec<Entity>,
    holds_omen: bool,
}

impl Exact {
    fn of(play: &Play) -> Self {
        let free_list = Vec::from_iter(play.world.freelist());
        Self { hash: play.state_hash(), free_list, holds_omen: play.omen.is_some() }
    }
}

#[derive(Clone)]
pub struct Checkpoint {
    tick: u64,
    model: Model,
    hash: u64,
}

fn save(play: &mut Play) -> Save {
    let (is_exact, tries_json) = (play.rng.u8(..3) == 0, play.rng.u8(..24) == 0);
    let options = play.snapshot_options();
    let snapshot = play.world.snapshot_with(if is_exact { options.exact() } else { options });
    let mut snapshot = save_tests::through_bytes(&snapshot.unwrap());
    if tries_json {
        snapshot = save_tests::through_json(&snapshot);
    }
    let exact = is_exact.then(|| Exact::of(play));
    Save { snapshot, model: play.model.clone(), version: play.version.clone(), exact }
}

fn load(play: &mut Play, save: &Save) {
    let is_exact = save.exact.is_some();
    play.note(if is_exact { "load exactly" } else { "load" }, "");
    play.model = save.model.clone();
    let mut options = RestoreOptions::new().registry(&play.registry);
    if is_exact {
        options = options.exact();
    }
    if !play.version.has_mod && play.model.needs_mod_scene(None) {
        play.note("a load is refused", "until it may keep unknown prefabs");
        let error = play.world.restore_with(&save.snapshot, options.clone()).unwrap_err();
        assert!(error.to_string().contains(super::version::MOD_SCENE), "{error}");
        options = options.keep_unknown_prefabs();
    }
    let mut physics = Physics;
    let options = options.context(&mut physics).state(&mut play.progress);
    let mut restored = play.world.restore_with(&save.snapshot, options).unwrap();
    checks::report(play, &restored, None);
    if !restored.migrations().is_empty() {
        play.note("a load runs steps", "");
    }
    play.model.load(&play.version, is_exact);
    play.checkpoints.clear();
    play.past.clear();
    clear_leftovers(play, save, &restored);

    let exact = save.exact.as_ref().filter(|_| save.version == play.version);
    // An exact restore adds no entity, so only a ledger that the save has can carry the resource.
    let can_carry = !is_exact || count::<save_hecs::Ledger>(&play.world) == 1;
    let takes_omen = exact.map_or(play.rng.u8(..3) > 0 || !can_carry, |exact| exact.holds_omen);
    let has_omen = play.version.has_mod && play.model.omen.is_some();
    assert_eq!(restored.resource::<Omen>().is_some(), has_omen, "whether there is an omen");
    play.omen = if takes_omen { restored.take_resource() } else { None };
    if has_omen && !takes_omen {
        play.note("a resource is not taken", "");
    }
    if let Some(exact) = exact {
        assert_eq!(Exact::of(play), *exact);
    }
}

/// A live entity whose name is in the save keeps its unsaved components, and those that the saving
/// game did not know. It need not be the entity that had the name then, so the game removes them.
fn clear_leftovers(play: &mut Play, save: &Save, restored: &Restored) {
    for retained in restored.retained() {
        assert!(!save.version.has_mod, "{retained:?}");
        match retained.component.as_str() {
            "mod/curse" => _ = play.world.remove_one::<Curse>(retained.entity).unwrap(),
            "mod/haunts" => _ = play.world.remove_one::<Haunts>(retained.entity).unwrap(),
            _ => panic!("{retained:?}"),
        }
    }
    play.find_all();
    for (id, entity) in &play.handles {
        if restored.kept().contains(entity) && id.design(&play.version).is_none() {
            _ = play.world.remove_one::<Sprite>(*entity);
        }
    }
}

/// Saves, and loads in another process, which has the patches that have come out meanwhile.
pub fn restart(play: &mut Play) {
    let save = save(play);
    play.note("restart", "");
    if play.next_version != play.version {
        play.version = play.next_version.clone();
        play.registry = game::registry(&play.version);
        play.is_patched = true;
    }
    play.world = World::new();
    load(play, &save);
}

pub fn quicksave(play: &mut Play) {
    play.note("quicksave", "");
    play.quicksave = Some(save(play));
}

/// Loads into the running world, perhaps what an earlier version has saved.
pub fn quickload(play: &mut Play) {
    if play.quicksave.is_none() {
        quicksave(play);
        actions::change_scene(play);
    }
    play.note("quickload", "");
    let save = play.quicksave.clone().unwrap();
    load(play, &save);
}

pub fn checkpoint(play: &mut Play) {
    play.note("take a checkpoint", "");
    let options = SnapshotOptions::new().registry(&play.registry).context(&Physics);
    let (options, tick) = (with_state(options, &play.progress, &play.omen), play.turn.into());
    play.checkpoints.save_with(tick, &mut play.world, options).unwrap();
    play.past.push(Checkpoint { tick, model: play.model.clone(), hash: play.state_hash() });
}

pub fn roll_back(play: &mut Play) {
    if play.past.is_empty() {
        checkpoint(play);
        actions::change_scene(play);
    }
    let Checkpoint { tick, model, hash } = play.rng.choice(&play.past).unwrap().clone();
    play.note("roll back", format_args!("to turn {tick}"));
    let routes = play.world.query_mut::<(Entity, &Route)>().into_iter();
    let routes: HashMap<Entity, Route> = routes.map(|(it, route)| (it, route.clone())).collect();
    let mut physics = Physics;
    let options = RestoreOptions::new().context(&mut physics).state(&mut play.progress);
    let mut restored = play.checkpoints.rollback_with(tick, &mut play.world, options).unwrap();
    play.omen = restored.take_resource();
    assert_eq!(play.state_hash(), hash, "the state hash");
    // The game goes on from here, and will give the later checkpoints' handles to others.
    play.past.retain(|earlier| earlier.tick <= tick);

    // What a checkpoint does not hold stays as it is now, on the components that have not changed.
    play.model = model;
    play.find_all();
    for (id, entity) in &play.handles {
        let target = play.world.get::<&Route>(*entity).map(|route| route.to).ok();
        let unchanged = routes.get(entity).filter(|route| Some(route.to) == target);
        let known = play.model.known(*id);
        known.skipped = unchanged.map_or(0, |route| route.steps);
        known.targets.remove(&Holder::Unsaved);
    }
}
