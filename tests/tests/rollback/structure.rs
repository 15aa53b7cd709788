//! Systems, relations and shared data, in checkpoints and exact saves.

use std::sync::{Arc, Mutex};

use save_hecs::{Context, Registration, Relation, SavedSystem, registration};
use save_tests::{get, registry};

use super::*;

#[derive(Default)]
struct Game {
    dice: u64,
    is_jammed: bool,
    hooks_run: u32,
}

impl Context for Game {}

#[derive(Serialize, Deserialize)]
struct Dice(u64);

impl SavedSystem for Dice {
    type Context = Game;

    fn save(game: &Game) -> Self {
        Self(game.dice)
    }

    fn restore(saved: Option<Self>, game: &mut Game) -> Result<()> {
        game.dice = saved.unwrap().0;
        match std::mem::take(&mut game.is_jammed) {
            true => Err(save_hecs::Error::new(ErrorKind::Refused, "jammed")),
            false => Ok(()),
        }
    }

    fn restored(_: &mut World, game: &mut Game) {
        game.hooks_run += 1;
    }
}

#[test]
fn systems_go_back_with_the_world_or_not_at_all() {
    let registry = registry([Position::REGISTRATION, registration!(Dice, "dice", system)]);
    for spawns in [false, true] {
        let (mut world, mut ring, mut game) = (World::new(), Checkpoints::new(1), Game::default());
        let hero = world.spawn((at(1),));
        ring.save_with(0, &mut world, SnapshotOptions::new().registry(&registry).context(&game))
            .unwrap();
        world.insert_one(hero, at(2)).unwrap();
        spawns.then(|| world.spawn((at(3),)));
        (game.dice, game.is_jammed) = (6, true);

        ring.rollback_with(0, &mut world, RestoreOptions::new().context(&mut game)).unwrap_err();
        assert_eq!((game.dice, game.hooks_run, get(&world, hero)), (6, 0, at(2)));
        ring.rollback_with(0, &mut world, RestoreOptions::new().context(&mut game)).unwrap();
        assert_eq!((game.dice, game.hooks_run, get(&world, hero)), (0, 1, at(1)));
    }
}

/// Keeps both ends of a link in components that are not saved.
struct Tree;
#[derive(Clone)]
struct Parent(Entity);
#[derive(Clone, Default)]
struct Children(Vec<Entity>);

impl Relation for Tree {
    fn links(world: &World) -> Vec<(Entity, Entity)> {
        let mut parents = world.query::<(Entity, &Children)>();
        let links =
            parents.iter().flat_map(|(parent, of)| of.0.iter().map(move |it| (parent, *it)));
        let mut links = Vec::from_iter(links);
        links.sort_by_key(|(parent, _)| *parent);
        links
    }

    fn attach(world: &mut World, parent: Entity, child: Entity) {
        let mut children: Children = world.remove_one(parent).unwrap_or_default();
        children.0.push(child);
        world.insert_one(parent, children).unwrap();
        world.insert_one(child, Parent(parent)).unwrap();
    }

    fn detach(world: &mut World, child: Entity) {
        let Parent(parent) = world.remove_one(child).unwrap();
        world.get::<&mut Children>(parent).unwrap().0.retain(|other| *other != child);
    }
}

#[test]
fn a_relation_in_private_components_goes_back() {
    relation_goes_back(Checkpoints::new(1));
}

#[test]
fn a_relation_goes_back_once_even_if_its_components_are_named_for_cloning() {
    relation_goes_back(Checkpoints::new(1).cloning::<Parent>().cloning::<Children>());
}

fn relation_goes_back(mut ring: Checkpoints) {
    let registry = registry([Position::REGISTRATION, Registration::relation::<Tree>("tree")]);
    let options = || SnapshotOptions::new().registry(&registry);
    let mut world = World::new();
    let camera = world.spawn((Transient,));
    let [ship, mast, sail] = [1, 2, 3].map(|x| world.spawn((at(x),)));
    [mast, sail].into_iter().for_each(|child| Tree::attach(&mut world, ship, child));
    let before = world.state_hash_with(options()).unwrap();
    let snapshot = world.snapshot_with(options().exact()).unwrap();
    ring.save_with(0, &mut world, options()).unwrap();

    Tree::detach(&mut world, mast);
    world.despawn(mast).unwrap();
    let flag = world.spawn((at(4),));
    [flag, camera].into_iter().for_each(|child| Tree::attach(&mut world, sail, child));
    ring.rollback(0, &mut world).unwrap();
    assert_eq!(Tree::links(&world), [(ship, mast), (ship, sail), (sail, camera)]);
    assert_eq!(world.state_hash_with(options()).unwrap(), before);

    world.restore_with(&snapshot, RestoreOptions::new().exact().registry(&registry)).unwrap();
    assert_eq!(Tree::links(&world), [(ship, mast), (ship, sail)]);
    assert_eq!(world.state_hash_with(options()).unwrap(), before);
}

#[test]
fn a_redo_gives_no_link_of_a_new_entity_to_the_one_that_had_its_handle() {
    let registry = registry([Position::REGISTRATION, Registration::relation::<Tree>("tree")]);
    let options = || SnapshotOptions::new().registry(&registry);
    for has_camera in [false, true] {
        let (mut world, mut ring) = (World::new(), Checkpoints::new(2));
        let camera = world.spawn((Transient,));
        let ship = world.spawn((at(1),));
        ring.save_with(0, &mut world, options()).unwrap();
        let mast = world.spawn((at(2),));
        Tree::attach(&mut world, ship, mast);
        ring.save_with(1, &mut world, options()).unwrap();
        ring.rollback(0, &mut world).unwrap();

        let crane = world.spawn((at(3),));
        assert_eq!(crane, mast);
        Tree::attach(&mut world, ship, crane);
        if has_camera {
            Tree::attach(&mut world, crane, camera);
        }
        ring.rollback(1, &mut world).unwrap();
        assert_eq!(Tree::links(&world), [(ship, mast)]);
        assert_eq!(get::<Parent>(&world, mast).0, ship);
        assert!(world.get::<&Parent>(camera).is_err());
    }
}

#[test]
fn an_unsaved_sibling_keeps_its_place_and_is_no_part_of_the_hash() {
    let registry = registry([Position::REGISTRATION, Registration::relation::<Tree>("tree")]);
    let options = || SnapshotOptions::new().registry(&registry);
    let (mut world, mut ring) = (World::new(), Checkpoints::new(1));
    let [ship, mast, flag] = [1, 2, 3].map(|x| world.spawn((at(x),)));
    let glow = world.spawn((Transient,));
    [glow, mast].into_iter().for_each(|child| Tree::attach(&mut world, ship, child));
    let before = world.state_hash_with(options()).unwrap();
    ring.save_with(0, &mut world, options()).unwrap();

    Tree::attach(&mut world, mast, flag);
    ring.rollback(0, &mut world).unwrap();
    assert_eq!(Tree::links(&world), [(ship, glow), (ship, mast)]);
    assert_eq!(world.state_hash_with(options()).unwrap(), before);

    Tree::detach(&mut world, glow);
    assert_eq!(world.state_hash_with(options()).unwrap(), before);
    ring.rollback(0, &mut world).unwrap();
    assert_eq!(Tree::links(&world), [(ship, mast)]);
}

/// Keeps a link in the child alone, and lists it only while the parent lives.
struct Mount;

impl Relation for Mount {
    fn links(world: &World) -> Vec<(Entity, Entity)> {
        let mut children = world.query::<(&Parent, Entity)>();
        let links = children.iter().map(|(parent, child)| (parent.0, child));
        links.filter(|(parent, _)| world.contains(*parent)).collect()
    }

    fn attach(world: &mut World, parent: Entity, child: Entity) {
        world.insert_one(child, Parent(parent)).unwrap();
    }

    fn detach(world: &mut World, child: Entity) {
        let Parent(parent) = world.remove_one(child).unwrap();
        assert!(world.contains(parent));
    }
}

#[test]
fn a_child_is_detached_before_its_plain_parent_is_rolled_away() {
    let registry = registry([Position::REGISTRATION, Registration::relation::<Mount>("mount")]);
    let (mut world, mut ring) = (World::new(), Checkpoints::new(1));
    let camera = world.spawn((Transient,));
    let [_, wreck] = [1, 2].map(|x| world.spawn((at(x),)));
    Mount::attach(&mut world, wreck, camera);
    Mount::detach(&mut world, camera);
    world.despawn(wreck).unwrap();
    ring.save_with(0, &mut world, SnapshotOptions::new().registry(&registry)).unwrap();

    let boat = world.spawn((at(3),));
    Mount::attach(&mut world, boat, camera);
    ring.rollback(0, &mut world).unwrap();
    assert_eq!(world.spawn((at(4),)), boat);
    assert_eq!(Mount::links(&world), []);
}

#[derive(Clone)]
struct Purse(Arc<Mutex<u32>>);

impl std::ops::Deref for Purse {
    type Target = Mutex<u32>;

    fn deref(&self) -> &Mutex<u32> {
        &self.0
    }
}

mod purse {
    use super::*;

    pub fn serialize<S: serde::Serializer>(purse: &Purse, to: S) -> Result<S::Ok, S::Error> {
        Mutex::serialize(purse, to)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Purse, D::Error> {
        Mutex::deserialize(from).map(|coins| Purse(coins.into()))
    }
}

#[test]
fn shared_data_that_changed_in_place_goes_back_and_is_still_shared() {
    let registry =
        registry([Position::REGISTRATION, registration!(Purse, "purse", shared, with = purse)]);
    let options = || SnapshotOptions::new().registry(&registry);
    let (mut world, mut ring) = (World::new(), Checkpoints::new(1));
    let purse = Purse(Mutex::new(5).into());
    let party = [world.spawn((purse.clone(),)), world.spawn((purse, at(1)))];
    let snapshot = world.snapshot_with(options().exact()).unwrap();
    ring.save_with(0, &mut world, options()).unwrap();

    for way in 0..3 {
        *get::<Purse>(&world, party[0]).lock().unwrap() = 0;
        (way == 1).then(|| world.despawn(party[1]));
        match way {
            2 => world.restore_with(&snapshot, RestoreOptions::new().exact().registry(&registry)),
            _ => ring.rollback(0, &mut world),
        }
        .unwrap();
        let [first, second] = party.map(|member| get::<Purse>(&world, member).0);
        assert!(Arc::ptr_eq(&first, &second) && *first.lock().unwrap() == 5);
    }
}
