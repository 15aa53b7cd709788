//! What happens in a turn, to the game and to the model alike. An action that does not fit the
//! moment does nothing.

use save_hecs::Relation;

use super::game::LEADER;
use super::model::{Holder, Id, Origin, Scene, target_of};
use super::play::{Play, label};
use super::types::{Haunts, Omen, Physics, Purse, Spot, Stats, Tether};
use super::version::{Field, ROOT, SCENES, roll_values};
use super::{checks, saving};
use crate::crossing::{Grudge, Route};
use crate::structure::Parent;
use crate::*;

type Action = fn(&mut Play);

/// Each with how often it is chosen.
const ACTIONS: [(u32, Action); 16] = [
    (1, spawn_plain),
    (3, spawn_camp),
    (3, despawn),
    (6, move_to_scene),
    (5, change_field),
    (11, refer),
    (1, change_state),
    (1, change_resource),
    (1, pass_name_on),
    (7, enter_or_leave),
    (3, change_scene),
    (8, saving::restart),
    (1, saving::quicksave),
    (2, saving::quickload),
    (3, saving::checkpoint),
    (3, saving::roll_back),
];

pub fn take_one(play: &mut Play) {
    // Little can happen before there is a scene.
    if play.turn == 1 {
        enter_or_leave(play);
    } else if play.rng.u8(..9) < 2 {
        // The running game does not see a patch, so there is nothing to check.
        let field = play.pick_field();
        let (event, detail) = play.next_version.patch(field, &mut play.rng);
        return play.note(event, detail);
    } else {
        let all = ACTIONS.iter().flat_map(|&(weight, action)| (0..weight).map(move |_| action));
        play.rng.choice(Vec::from_iter(all)).unwrap()(play);
    }
    for (event, id) in std::mem::take(&mut play.model.events) {
        play.note(event, format_args!("({id:?})"));
    }
    play.find_all();
    checks::all(play);
}

fn any_place(play: &mut Play) -> Option<Scene> {
    play.rng.choice(SCENES).filter(|_| play.rng.u8(..3) > 0)
}

fn spawn_plain(play: &mut Play) {
    let id = Id { origin: Origin::Plain(play.turn), key: ROOT };
    let values = roll_values(&mut play.rng, play.version.has_mod);
    let entity = play.world.spawn(Stats::new(&values, &play.version).into_components().build());
    play.model.spawn_plain(id, values);
    settle(play, "spawn", id, entity);
}

fn spawn_camp(play: &mut Play) {
    let id = Id { origin: Origin::Camp(play.turn), key: ROOT };
    let options = LevelOptions::new().registry(&play.registry);
    let root = play.world.spawn_prefab_with(&play.spelled("camp"), (), options).unwrap();
    play.model.build(id.origin, None, &play.version);
    settle(play, "spawn a prefab", id, root);
}

/// Gives a new entity its label, a place, and perhaps a `StableId`.
fn settle(play: &mut Play, event: &'static str, id: Id, entity: Entity) {
    let (scene, is_named) = (any_place(play), play.rng.u8(..3) == 0);
    play.note(event, format_args!("{id:?} in {scene:?}, with a StableId: {is_named}"));
    set(&mut play.world, entity, label(id));
    if is_named {
        set(&mut play.world, entity, StableId::new(label(id).0));
    }
    put(play, id, entity, scene);
}

fn put(play: &mut Play, id: Id, entity: Entity, scene: Option<Scene>) {
    let name = scene.map(|scene| play.spelled(scene));
    play.world.move_to_scene(entity, name.as_deref());
    play.model.move_to_scene(id, scene);
}

/// There must always be a leader, and it stays in no scene.
fn has_leader(play: &Play, id: Id) -> bool {
    play.model.with_parts(id).contains(&play.model.leader)
}

fn despawn(play: &mut Play) {
    let (mut id, mut entity) = play.pick();
    // Few picks would otherwise make a component lose its target.
    let mut grudges =
        play.model.entities.values().filter_map(|it| it.targets.get(&Holder::DropIfLost));
    if let Some((target, handle)) = grudges.find_map(|target| play.handles.get_key_value(target))
        && play.rng.bool()
    {
        (id, entity) = (*target, *handle);
    }
    if has_leader(play, id) {
        return;
    }
    let destroyed = play.model.with_parts(id);
    if destroyed.len() == 1 && !play.world.satisfies::<&save_hecs::Prefab>(entity) {
        play.note("despawn", format_args!("{id:?}"));
        play.world.despawn(entity).unwrap();
    } else {
        play.note("despawn a prefab", format_args!("{id:?}"));
        play.world.despawn_prefab(entity);
    }
    for id in destroyed {
        play.model.destroy(id);
    }
    for (parent, child) in Parent::links(&play.world) {
        if !play.world.contains(parent) {
            Parent::detach(&mut play.world, child);
        }
    }
}

fn is_part_of_camp(id: Id) -> bool {
    matches!(id.origin, Origin::Camp(_)) && id.key != ROOT
}

fn move_to_scene(play: &mut Play) {
    let ((id, entity), scene) = (play.pick(), any_place(play));
    if has_leader(play, id) {
        return;
    }
    play.note("move", format_args!("{id:?} to {scene:?}"));
    if is_part_of_camp(id) {
        set(&mut play.world, entity, label(id));
    }
    put(play, id, entity, scene);
}

fn change_field(play: &mut Play) {
    let (id, entity) = play.pick();
    let field = play.pick_field();
    let value = field.roll(&mut play.rng);
    let known = play.model.known(id);
    // No save shows whether the player has set a pinned field back, or left it as it was.
    let is_as_built =
        known.built.as_ref().is_some_and(|it| it.values.get(&field) == value.as_ref());
    if is_as_built && known.pinned.contains(&field)
        || field == Field::Curse && !play.version.has_mod
    {
        return;
    }
    field.set(&mut known.values, value);
    Stats::new(&known.values, &play.version).replace_those_of(&mut play.world, entity);
    play.note("change a field", format_args!("{field:?} of {id:?} to {value:?}"));
}

fn refer(play: &mut Play) {
    let ((id, entity), (target_id, target)) = (play.pick(), play.pick());
    let holder = play
        .rng
        .choice([&Holder::ALL[..], &[Holder::Follows, Holder::DropIfLost]].concat())
        .unwrap();
    let (world, leader) = (&mut play.world, play.model.leader);
    let known = play.model.known(id);
    let built_target = known.built.as_ref().map(|built| target_of(id, built.follows, leader));
    match holder {
        // As for a pinned field.
        Holder::Follows if known.is_follows_pinned && built_target == Some(target_id) => return,
        Holder::Follows => set(world, entity, Follows(target)),
        Holder::BesideSkipped => {
            set(world, entity, Route { to: target, steps: play.turn });
            known.skipped = play.turn;
        }
        Holder::DropIfLost => set(world, entity, Grudge(target)),
        Holder::SavedForm => set(world, entity, Tether(target)),
        Holder::Relation if known.targets.contains_key(&holder) => return,
        Holder::Relation => Parent::attach(world, target, entity),
        Holder::ModComponent if !play.version.has_mod => return,
        Holder::ModComponent => set(world, entity, Haunts(target)),
        Holder::Unsaved => set(world, entity, Wields(target)),
    }
    known.targets.insert(holder, target_id);
    play.note("refer", format_args!("from {id:?} to {target_id:?} in {holder:?}"));
}

fn change_state(play: &mut Play) {
    let (id, entity) = play.pick();
    play.note("change the state", format_args!("to {id:?}"));
    (play.model.quest, play.model.gold) = (id, play.turn);
    play.progress.quest = entity;
    play.progress.purse = Purse::new(play.turn, &play.version);
    play.progress.waypoint = Spot::new(play.turn, &play.version);
}

fn change_resource(play: &mut Play) {
    if play.version.has_mod {
        let (id, entity) = play.pick();
        play.note("change the resource", format_args!("to {id:?}"));
        (play.model.omen, play.omen) = (Some(id), Some(Omen(entity)));
    }
}

fn pass_name_on(play: &mut Play) {
    let (id, heir) = play.pick();
    // A patch could hide a camp's part, and there must always be a leader.
    if is_part_of_camp(id) || has_leader(play, id) {
        return;
    }
    play.note("pass the name on", format_args!("to {id:?}"));
    let name = play.world.remove_one::<StableId>(play.handles[&play.model.leader]).unwrap();
    assert_eq!(name.as_str(), LEADER);
    set(&mut play.world, heir, name);
    put(play, id, heir, None);
    play.model.leader = id;
}

/// Calls `change` with all that a game must pass. That includes its state only past the bound.
fn with_options<R>(
    play: &mut Play,
    entering: Option<Scene>,
    change: impl FnOnce(&mut World, LevelOptions<'_>) -> Result<R>,
) -> R {
    let mut physics = Physics;
    let mut options = LevelOptions::new().registry(&play.registry).context(&mut physics);
    if let Some(most) = play.most_parked {
        options = options.most_parked(most).state(&play.progress);
        if let Some(omen) = &mut play.omen {
            options = options.resource(omen);
        }
    }
    if entering.is_some() && !play.version.has_mod && play.model.needs_mod_scene(entering) {
        options = options.keep_unknown_prefabs();
    }
    change(&mut play.world, options).unwrap()
}

fn enter_or_leave(play: &mut Play) {
    let scene = play.rng.choice(SCENES).unwrap();
    let name = play.spelled(scene);
    if play.model.live.contains(scene) {
        let is_bounded = play.most_parked.is_some();
        play.note(if is_bounded { "leave with few parked handles" } else { "leave" }, scene);
        with_options(play, None, |world, options| world.leave_scene_with(&name, options));
        play.model.leave(scene);
    } else if play.version.has_scene(scene) {
        play.note("enter", scene);
        let restored = with_options(play, Some(scene), |world, options| {
            world.enter_scene_with(&name, options)
        });
        after_entering(play, scene, &restored);
    }
}

pub fn change_scene(play: &mut Play) {
    let scene = play.rng.choice(SCENES).unwrap();
    if !play.version.has_scene(scene) {
        return;
    }
    play.note("change the scene", scene);
    let name = play.spelled(scene);
    let restored =
        with_options(play, Some(scene), |world, options| world.change_scene_with(&name, options));
    for other in play.model.live.clone().into_iter().filter(|other| *other != scene) {
        play.model.leave(other);
    }
    if !play.model.live.contains(scene) {
        after_entering(play, scene, &restored);
    }
}

fn after_entering(play: &mut Play, scene: Scene, restored: &Restored) {
    checks::report(play, restored, Some(scene));
    if !restored.migrations().is_empty() {
        play.note("a stored scene runs steps", "");
    }
    play.model.enter(scene, &play.version);
    let visits = play.model.visits.entry(scene).or_default();
    *visits += 1;
    let (visits, name) = (*visits, play.spelled(scene));
    play.world.scene_mut(&name).set_counter("visits", visits);
}
