//! What must hold after every turn.

use hecs::EntityRef;
use save_hecs::{Relation, WarningKind};

use super::game::LEADER;
use super::model::{Holder, Id, Known, Presence, Scene};
use super::play::Play;
use super::types::{Haunts, Purse, Spot, Stats, Tether};
use super::version::SCENES;
use crate::crossing::{Grudge, Route};
use crate::structure::Parent;
use crate::*;

pub fn all(play: &Play) {
    scenes(play);
    state(play);
    assert_eq!(count::<Health>(&play.world), play.handles.len(), "the number of entities");
    assert_eq!(
        play.world.find_stable(LEADER),
        Some(play.handles[&play.model.leader]),
        "the leader"
    );
    lookups::check_parts(&play.world);
    let relations = Parent::links(&play.world);
    for (id, known) in play.model.present() {
        let entity = play.world.entity(play.handles[&id]).unwrap();
        values(play, id, known, entity);
        for holder in Holder::ALL {
            reference(play, id, holder, held(entity, holder, &relations));
        }
    }
}

/// Checks what a load, or entering a scene, says of itself.
pub fn report(play: &Play, restored: &Restored, entering: Option<Scene>) {
    assert!(restored.dropped().is_empty() && restored.skipped().is_empty(), "{restored:?}");
    // A patch may have referred to a part of a stored camp that was destroyed, or that the next removed.
    let may_lose_a_part =
        entering.is_some() && play.model.brings_incomplete_camp(entering, &play.version);
    for warning in restored.warnings() {
        let is_loss = warning.kind == WarningKind::Reference && may_lose_a_part;
        assert!(is_loss || warning.kind == WarningKind::Migrated, "{restored:?}");
    }
    let is_of_missing_mod = |key: &String| !play.version.has_mod && key.starts_with("mod/");
    assert!(restored.unknown().iter().all(is_of_missing_mod), "{restored:?}");
    if !play.is_patched {
        assert!(restored.is_lossless() && restored.unmatched().is_empty(), "{restored:?}");
    }
}

fn scenes(play: &Play) {
    let Play { world, model, .. } = play;
    let live = Vec::from_iter(model.live.iter().map(|scene| play.spelled(scene)));
    assert_eq!(world.live_scenes(), live);
    for scene in SCENES {
        let visits = model.visits.get(scene).copied().unwrap_or(0);
        assert_eq!(
            world.scene(&play.spelled(scene)).counter("visits"),
            visits,
            "visits to {scene}"
        );
    }
    // The builder of each scene and of each camp makes one.
    let camps = play.handles.keys().filter(|id| id.is_root_of_camp());
    assert_eq!(count::<Transient>(world), model.misty.len() + camps.count(), "transient entities");
}

fn state(play: &Play) {
    let Play { progress, model, version, .. } = play;
    assert_eq!(progress.purse, Purse::new(model.gold, version));
    assert_eq!(progress.waypoint, Spot::new(model.gold, version));
    assert!(leads_to(play, progress.quest, model.quest), "the quest is not {:?}", model.quest);
    if let Some(omen) = play.omen {
        assert!(leads_to(play, omen.0, model.omen.unwrap()), "the omen is not {:?}", model.omen);
    }
}

fn values(play: &Play, id: Id, known: &Known, entity: EntityRef) {
    assert_eq!(Stats::of(entity), Some(Stats::new(&known.values, &play.version)), "{id:?}");
    let scene = entity.get::<&InScene>().map(|scene| scene.name().to_owned());
    assert_eq!(scene, known.scene.map(|scene| play.spelled(scene)), "the scene of {id:?}");
    let is_built = id.design(&play.version).is_some();
    assert_eq!(entity.has::<Sprite>(), is_built, "whether {id:?} has its unsaved component");
    let skipped = entity.get::<&Route>().map_or(0, |route| route.steps);
    assert_eq!(skipped, known.skipped, "the skipped field of {id:?}");
}

fn held(entity: EntityRef, holder: Holder, relations: &[(Entity, Entity)]) -> Option<Entity> {
    match holder {
        Holder::Follows => entity.get::<&Follows>().map(|it| it.0),
        Holder::BesideSkipped => entity.get::<&Route>().map(|it| it.to),
        Holder::DropIfLost => entity.get::<&Grudge>().map(|it| it.0),
        Holder::SavedForm => entity.get::<&Tether>().map(|it| it.0),
        Holder::Relation => relations.iter().find(|it| it.1 == entity.entity()).map(|it| it.0),
        Holder::ModComponent => entity.get::<&Haunts>().map(|it| it.0),
        Holder::Unsaved => entity.get::<&Wields>().map(|it| it.0),
    }
}

/// Whether `handle` is `target` while the game can see that, and otherwise nothing that it can see.
fn leads_to(play: &Play, handle: Entity, target: Id) -> bool {
    if let Some(entity) = play.handles.get(&target) {
        return handle == *entity;
    }
    let known = play.model.entities.get(&target);
    let may_be_alive = known.is_some_and(|it| it.is_hidden && it.presence == Presence::InWorld);
    match play.world.entity(handle) {
        Ok(entity) => may_be_alive && !entity.has::<Health>(),
        Err(_) => true,
    }
}

fn reference(play: &Play, id: Id, holder: Holder, found: Option<Entity>) {
    let known = &play.model.entities[&id];
    let expected = known.targets.get(&holder).copied();
    let is_right = match (holder, expected, found) {
        (Holder::Follows, _, Some(_)) if known.is_follows_unknown => true,
        // The model does not say what a load or a rollback leaves in an unsaved component.
        (Holder::Unsaved, None, _) => true,
        // Past the bound it may be dead, though never a stranger's.
        (Holder::Unsaved, _, Some(handle)) if !play.world.contains(handle) => {
            play.most_parked.is_some() || leads_to(play, handle, expected.unwrap())
        }
        (Holder::ModComponent, _, _) if !play.version.has_mod => found.is_none(),
        // A child is detached while its parent is away.
        (Holder::Relation, Some(parent), None) => !play.handles.contains_key(&parent),
        (Holder::Relation, _, Some(handle)) if !play.world.contains(handle) => false,
        (_, Some(target), Some(handle)) => leads_to(play, handle, target),
        (_, _, _) => expected.is_none() && found.is_none(),
    };
    if !is_right {
        let seen = play.handles.iter().find(|(_, entity)| Some(**entity) == found).map(|it| it.0);
        panic!("{holder:?} of {id:?} should be {expected:?}, and is {found:?}, which is {seen:?}");
    }
}
