//! What the player does, to the game and to the model alike.

use std::collections::HashMap;

use save_hecs::Relation;

use super::content::{LEADER, Physics, SCENES, Tether};
use super::model::{HOLDERS, Holder, Known};
use super::*;
use crate::crossing::{Grudge, Route};
use crate::structure::Parent;

type Action = fn(&mut Play);

/// Each with how often it is chosen.
const ACTIONS: [(usize, &str, Action); 15] = [
    (3, "spawn", spawn),
    (2, "despawn", despawn),
    (3, "move", move_to_scene),
    (1, "hurt", hurt),
    (9, "refer", refer),
    (1, "start a quest", start_quest),
    (1, "pass the name on", pass_name_on),
    (6, "enter or leave", enter_or_leave),
    (3, "change the scene", change_scene),
    (1, "load in another process", reload),
    (1, "load exactly", reload_exactly),
    (1, "quicksave", quicksave),
    (1, "quickload", quickload),
    (3, "take a checkpoint", checkpoint),
    (2, "roll back", roll_back),
];

pub fn choose(rng: &mut fastrand::Rng) -> (&'static str, Action) {
    let all = ACTIONS.iter().flat_map(|&(weight, what, action)| vec![(what, action); weight]);
    rng.choice(Vec::from_iter(all)).unwrap()
}

fn any_scene(play: &mut Play) -> &'static str {
    play.rng.choice(SCENES).unwrap()
}

fn any_place(play: &mut Play) -> Option<&'static str> {
    Some(any_scene(play)).filter(|_| play.rng.u8(..4) > 0)
}

fn spawn(play: &mut Play) {
    let (id, scene, has_sprite) = (format!("new{}", play.turn), any_place(play), play.rng.bool());
    let entity = if has_sprite {
        play.world.spawn_prefab_with("imp", (name(&id),), play.game.options()).unwrap()
    } else {
        play.world.spawn((name(&id), Damage(0)))
    };
    if play.rng.u8(..4) == 0 {
        set(&mut play.world, entity, StableId::new(&*id));
    }
    play.world.move_to_scene(entity, scene);
    play.model.entities.insert(id, Known { scene, has_sprite, ..Known::default() });
}

fn despawn(play: &mut Play) {
    let (id, entity) = play.pick();
    if id == play.model.leader {
        return;
    }
    for (parent, child) in Parent::links(&play.world) {
        if parent == entity {
            Parent::detach(&mut play.world, child);
        }
    }
    play.world.despawn(entity).unwrap();
    play.model.destroy(&id);
}

fn move_to_scene(play: &mut Play) {
    let ((id, entity), scene) = (play.pick(), any_place(play));
    if id != play.model.leader {
        play.world.move_to_scene(entity, scene);
        play.model.known(&id).scene = scene;
    }
}

fn hurt(play: &mut Play) {
    let (id, entity) = play.pick();
    set(&mut play.world, entity, Damage(play.turn));
    play.model.known(&id).damage = play.turn;
}

fn refer(play: &mut Play) {
    let ((id, entity), (target_id, target)) = (play.pick(), play.pick());
    let holder = play.rng.choice(HOLDERS).unwrap();
    let world = &mut play.world;
    let known = play.model.known(&id);
    match holder {
        Holder::Component => set(world, entity, Follows(target)),
        Holder::BesideSkipped => {
            set(world, entity, Route { to: target, steps: play.turn });
            known.skipped = play.turn;
        }
        Holder::DropIfLost => set(world, entity, Grudge(target)),
        Holder::SavedForm => set(world, entity, Tether(target)),
        Holder::Relation if known.targets.contains_key(&holder) => return,
        Holder::Relation => Parent::attach(world, target, entity),
        Holder::Unsaved => set(world, entity, Wields(target)),
    }
    known.targets.insert(holder, target_id);
}

fn start_quest(play: &mut Play) {
    (play.model.quest, play.quest.0) = play.pick();
}

fn pass_name_on(play: &mut Play) {
    let (id, heir) = play.pick();
    let leader = called(&play.world, &play.model.leader);
    let name = play.world.remove_one::<StableId>(leader).unwrap();
    assert_eq!(name.as_str(), LEADER);
    set(&mut play.world, heir, name);
    play.world.move_to_scene(heir, None);
    play.model.known(&id).scene = None;
    play.model.leader = id;
}

/// Calls `change` with all that a game must pass. That is its resource only past the bound.
fn with_options<R>(
    play: &mut Play,
    change: impl FnOnce(&mut World, LevelOptions<'_>) -> Result<R>,
) -> R {
    let mut physics = Physics;
    let mut options = play.game.options().context(&mut physics);
    if let Some(most) = play.most_parked {
        options = options.most_parked(most).resource(&mut play.quest);
    }
    change(&mut play.world, options).unwrap()
}

fn enter_or_leave(play: &mut Play) {
    let scene = any_scene(play);
    if play.model.live.contains(scene) {
        with_options(play, |world, options| world.leave_scene_with(scene, options));
        play.model.leave(scene);
    } else {
        let restored = with_options(play, |world, options| world.enter_scene_with(scene, options));
        assert_eq!((restored.warnings(), restored.unmatched()), (&[][..], &[][..]));
        play.model.enter(scene);
    }
}

fn change_scene(play: &mut Play) {
    let scene = any_scene(play);
    let restored = with_options(play, |world, options| world.change_scene_with(scene, options));
    assert_eq!((restored.warnings(), restored.unmatched()), (&[][..], &[][..]));
    for other in play.model.live.clone().into_iter().filter(|other| *other != scene) {
        play.model.leave(other);
    }
    play.model.enter(scene);
}

fn save(play: &mut Play, is_exact: bool) -> Snapshot {
    let options = play.snapshot_options();
    let save = play.world.snapshot_with(if is_exact { options.exact() } else { options }).unwrap();
    if play.rng.u8(..8) == 0 { through_bytes(&save) } else { save_tests::through_bytes(&save) }
}

fn load(play: &mut Play, save: &Snapshot, is_exact: bool) {
    let mut physics = Physics;
    let options = RestoreOptions::new().registry(&play.game.0).context(&mut physics);
    let options = if is_exact { options.exact() } else { options };
    let mut restored = play.world.restore_with(save, options).unwrap();
    assert!(restored.is_lossless() && restored.unknown().is_empty(), "{restored:?}");
    play.quest = restored.take_resource().unwrap();
    play.model.load(is_exact);
    // The live entity of a saved name keeps its unsaved components, even if the name has moved.
    let leader = called(&play.world, &play.model.leader);
    if !play.model.entities[&play.model.leader].has_sprite {
        _ = play.world.remove_one::<Sprite>(leader);
    }
    play.checkpoints.clear();
    play.past.clear();
}

fn reload(play: &mut Play) {
    let save = save(play, false);
    play.world = World::new();
    load(play, &save, false);
}

fn reload_exactly(play: &mut Play) {
    let (save, hash) = (save(play, true), play.hash());
    let free = Vec::from_iter(play.world.freelist());
    if play.rng.bool() {
        play.world = World::new();
    } else {
        let scene = any_scene(play);
        with_options(play, |world, options| world.change_scene_with(scene, options));
    }
    load(play, &save, true);
    assert_eq!((play.hash(), Vec::from_iter(play.world.freelist())), (hash, free));
}

fn quicksave(play: &mut Play) {
    play.quicksave = Some((save(play, false), play.model.clone()));
}

fn quickload(play: &mut Play) {
    let Some((save, model)) = play.quicksave.take() else { return };
    play.model = model.clone();
    load(play, &save, false);
    play.quicksave = Some((save, model));
}

fn checkpoint(play: &mut Play) {
    let options = SnapshotOptions::new().registry(&play.game.0).context(&Physics);
    let tick = play.turn.into();
    play.checkpoints.save_with(tick, &mut play.world, options.resource(&play.quest)).unwrap();
    play.past.push((tick, play.model.clone(), play.hash()));
}

fn roll_back(play: &mut Play) {
    let Some((tick, model, hash)) = play.rng.choice(&play.past).cloned() else { return };
    let routes = play.world.query_mut::<(Entity, &Route)>().into_iter();
    let routes: HashMap<Entity, Route> = routes.map(|(it, route)| (it, route.clone())).collect();
    let mut physics = Physics;
    let options = RestoreOptions::new().context(&mut physics);
    let mut restored = play.checkpoints.rollback_with(tick, &mut play.world, options).unwrap();
    play.quest = restored.take_resource().unwrap();
    assert_eq!(play.hash(), hash);
    // The game goes on from here, and will give the later checkpoints' handles to others.
    play.past.retain(|(earlier, ..)| *earlier <= tick);

    // What a checkpoint does not hold stays as it is now, on the components that have not changed.
    play.model = model;
    for (id, known) in play.model.entities.iter_mut().filter(|(_, known)| !known.is_away) {
        let entity = called(&play.world, id);
        let target = play.world.get::<&Route>(entity).map(|route| route.to).ok();
        let unchanged = routes.get(&entity).filter(|route| Some(route.to) == target);
        known.skipped = unchanged.map_or(0, |route| route.steps);
        known.targets.remove(&Holder::Unsaved);
    }
}
