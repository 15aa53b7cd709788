//! What must hold after every turn.

use save_hecs::Relation;

use super::content::Tether;
use super::model::{HOLDERS, Holder};
use super::*;
use crate::crossing::{Grudge, Route};
use crate::structure::Parent;

pub fn all(play: &Play) {
    let Play { world, model, .. } = play;
    assert_eq!(world.live_scenes(), Vec::from_iter(model.live.iter().copied()));
    assert_eq!(count::<Name>(world), model.present().count());
    assert_eq!(count::<Transient>(world), model.live.len());
    assert_eq!(name_of(world, play.quest.0), if_present(model, &model.quest), "the quest");
    for (id, known) in model.present() {
        let entity = world.entity(called(world, id)).unwrap();
        assert_eq!(entity.get::<&InScene>().as_deref().map(InScene::name), known.scene, "{id}");
        assert_eq!(entity.get::<&Damage>().unwrap().0, known.damage, "{id}");
        assert_eq!(entity.has::<Sprite>(), known.has_sprite, "{id}");
        assert_eq!(entity.get::<&Route>().map_or(0, |route| route.steps), known.skipped, "{id}");
        for holder in HOLDERS {
            reference(play, id, holder);
        }
    }
}

/// `None` for a handle that is not alive.
fn name_of(world: &World, entity: Entity) -> Option<Id> {
    world.contains(entity).then(|| get::<Name>(world, entity).0)
}

fn if_present(model: &Model, id: &Id) -> Option<Id> {
    model.is_present(id).then(|| id.clone())
}

fn held(world: &World, entity: Entity, holder: Holder) -> Option<Entity> {
    let components = world.entity(entity).unwrap();
    match holder {
        Holder::Component => components.get::<&Follows>().map(|it| it.0),
        Holder::BesideSkipped => components.get::<&Route>().map(|it| it.to),
        Holder::DropIfLost => components.get::<&Grudge>().map(|it| it.0),
        Holder::SavedForm => components.get::<&Tether>().map(|it| it.0),
        Holder::Relation => Parent::links(world).iter().find(|it| it.1 == entity).map(|it| it.0),
        Holder::Unsaved => components.get::<&Wields>().map(|it| it.0),
    }
}

/// Checks that a reference leads to its target while that is in the world, and else to nothing.
fn reference(play: &Play, id: &Id, holder: Holder) {
    let Play { world, model, .. } = play;
    let target = model.entities[id].targets.get(&holder);
    let found = held(world, called(world, id), holder);
    let expected = target.map(|target| if_present(model, target));
    // The model does not say what a load or a rollback leaves in an unsaved component.
    if holder == Holder::Unsaved && target.is_none() {
        return;
    }
    let found = found.map(|handle| name_of(world, handle));
    let expected = match holder {
        // A child is detached while its parent is away.
        Holder::Relation => expected.filter(Option::is_some),
        // Past the bound it may be dead, though never a stranger's.
        Holder::Unsaved if play.most_parked.is_some() && found == Some(None) => return,
        _ => expected,
    };
    assert_eq!(found, expected, "{id} has {target:?} in {holder:?}");
}
