//! Lookups answer as a search of the world would, whatever the game has done with the components.

use fastrand::Rng;
use hecs::EntityBuilder;
use save_hecs::{Ledger, Part, Prefab};

use super::*;

const NAMES: [&str; 3] = ["lookups/a", "lookups/b", "lookups/c"];
const SCENE: &str = "lookups/camp";
const KEYS: [&str; 6] = ["flag", "axe", "rider", "rider/flag", "rider/axe", "missing"];

/// Checks the calls that find parts, for every entity of `world`.
pub fn check_parts(world: &World) {
    for entity in world.iter().map(|it| it.entity()) {
        // A hidden part has none of the game's components.
        let mut expected = searched_parts(world, entity);
        expected.retain(|(part, _)| world.satisfies::<hecs::Or<&Health, &Transient>>(*part));
        let mut found = world.parts(entity);
        found.retain(|part| world.satisfies::<hecs::Or<&Health, &Transient>>(*part));
        assert_eq!(found, Vec::from_iter(expected.iter().map(|it| it.0)), "parts of {entity:?}");
    }
}

fn searched_parts(world: &World, root: Entity) -> Vec<(Entity, String)> {
    if !world.satisfies::<&Prefab>(root) {
        return Vec::new();
    }
    // Without a clone, which would make every lookup a search.
    let outer = world.get::<&Part>(root).ok();
    let mut parts = Vec::new();
    for (entity, part) in world.query::<(Entity, &Part)>().iter() {
        let key = match &outer {
            None => Some(part.key()).filter(|_| part.root() == Some(root)),
            Some(outer) if (part.root(), part.scene()) == (outer.root(), outer.scene()) => {
                part.key().strip_prefix(&format!("{}/", outer.key()))
            }
            Some(_) => None,
        };
        parts.extend(key.map(|key| (entity, key.to_owned())));
    }
    parts.sort();
    parts
}

fn searched_name(world: &World, name: &str) -> Option<Entity> {
    let mut named = world.query::<(Entity, &StableId)>();
    named.iter().find(|(_, id)| id.as_str() == name).map(|(entity, _)| entity)
}

fn game() -> Game {
    Game::new()
        .prefab("rider", |build| {
            build.root((health(1, 1),));
            build.spawn("flag", (health(2, 2),));
            build.spawn("axe", (health(3, 3),));
        })
        .prefab("horse", |build| {
            let owner = build.named(NAMES[0]);
            build.root((health(4, 4), Wields(owner)));
            build.spawn("flag", (health(5, 5),));
            build.prefab("rider", "rider", ()).unwrap();
        })
        .scene(SCENE, |build| {
            build.spawn("flag", (health(6, 6),));
            build.prefab("rider", "rider", ()).unwrap();
        })
}

/// A game that does all that hecs allows with `StableId` and `Part`.
struct Meddler {
    game: Game,
    rng: Rng,
    world: World,
    /// Components that are on no entity.
    held: Vec<EntityBuilder>,
    checkpoints: Checkpoints,
    save: Option<Snapshot>,
}

impl Meddler {
    fn any<T: hecs::Query>(&mut self) -> Option<Entity> {
        let matching = self.world.query_mut::<Entity>().with::<T>().without::<&Ledger>();
        self.rng.choice(Vec::from_iter(matching))
    }

    /// Takes a `T` off its entity, clones it, or swaps it with another.
    fn meddle_with<T: Component + Clone>(&mut self) -> Option<()> {
        let (entity, other) = (self.any::<&T>()?, self.any::<&T>()?);
        let mut held = EntityBuilder::new();
        match self.rng.u8(..3) {
            0 => _ = held.add(self.world.remove_one::<T>(entity).unwrap()),
            1 => _ = held.add(get::<T>(&self.world, entity)),
            _ if entity == other => {}
            _ => {
                let [a, b] = self.world.query_disjoint_mut::<&mut T, 2>([entity, other]);
                std::mem::swap(a.unwrap(), b.unwrap());
            }
        }
        self.held.push(held);
        Some(())
    }

    /// Does one thing, unless there is nothing to do it to.
    fn act(&mut self) -> Option<()> {
        let name = self.rng.choice(NAMES)?;
        match self.rng.u8(..20) {
            0 => _ = self.world.spawn((health(7, 7), StableId::new(name))),
            1..=2 => {
                let owner = searched_name(&self.world, NAMES[0]);
                let horse = self.world.spawn_prefab_with("horse", (), self.game.options()).unwrap();
                let Wields(given) = get(&self.world, horse);
                assert_eq!(Some(given).filter(|it| self.world.contains(*it)), owner);
            }
            3..=4 => self.meddle_with::<StableId>()?,
            5..=6 => self.meddle_with::<Part>()?,
            7..=9 => {
                let (mut held, entity) = (self.held.pop()?, self.any::<&Health>()?);
                self.world.insert(entity, held.build()).unwrap();
            }
            10 => {
                let entity = self.any::<hecs::Or<&StableId, &Part>>()?;
                self.world.despawn(entity).unwrap();
            }
            11..=12 => {
                let (root, before) = (self.any::<&Prefab>()?, self.world.len() as usize);
                let mut gone =
                    Vec::from_iter(searched_parts(&self.world, root).iter().map(|it| it.0));
                gone.push(root);
                self.world.despawn_prefab(root);
                assert!(!gone.iter().any(|entity| self.world.contains(*entity)));
                assert_eq!(self.world.len() as usize, before - gone.len());
            }
            13 => {
                let root = self.any::<hecs::Without<&Prefab, &InScene>>()?;
                let mut moving = searched_parts(&self.world, root);
                moving.retain(|(part, _)| !self.world.satisfies::<&InScene>(*part));
                let before = count::<InScene>(&self.world);
                self.world.move_to_scene(root, Some("elsewhere"));
                assert!(moving.iter().all(|(part, _)| self.world.satisfies::<&InScene>(*part)));
                assert_eq!(count::<InScene>(&self.world), before + moving.len() + 1);
            }
            14 => {
                let options = SnapshotOptions::new().registry(&self.game.0);
                self.checkpoints.save_with(0, &mut self.world, options).unwrap();
            }
            15 if self.checkpoints.ticks().len() > 0 => {
                self.checkpoints.rollback(0, &mut self.world).unwrap();
            }
            16 => {
                let options = RestoreOptions::new().registry(&self.game.0);
                self.world.restore_with(self.save.as_ref()?, options).unwrap();
            }
            17 if self.rng.u8(..3) == 0 => {
                // Handles are given out again, so the held parts come to belong to other instances.
                self.world.clear();
                self.checkpoints.clear();
                self.begin();
            }
            _ => self.held.clear(),
        }
        Some(())
    }

    fn begin(&mut self) {
        // Other tests run in this process, and an instance with the root of one of theirs is searched for.
        let rare = (0..200).map(|id| Entity::from_bits(5000 << 32 | id).unwrap());
        self.world.set_freelist(&Vec::from_iter(rare));
        self.game.enter(&mut self.world, SCENE);
        self.game.spawn(&mut self.world, "horse", NAMES[1]);
        self.save = Some(self.game.save(&self.world));
    }

    fn check(&mut self) {
        let world = &self.world;
        for name in NAMES {
            assert_eq!(world.find_stable(name), searched_name(world, name), "{name}");
        }
        check_parts(world);
        let key = self.rng.choice(KEYS).unwrap();
        for root in world.query::<Entity>().with::<&Prefab>().iter() {
            let expected = searched_parts(world, root).into_iter().find(|it| it.1 == key);
            assert_eq!(world.find_part(root, key), expected.map(|it| it.0), "{key} of {root:?}");
        }
        let mut parts = world.query::<(Entity, &Part)>();
        let authored = parts.iter().filter(|(_, it)| it.scene() == Some(SCENE) && it.key() == key);
        assert_eq!(world.find_authored(SCENE, key), authored.map(|it| it.0).min(), "{key}");
    }
}

#[test]
fn lookups_agree_with_a_search_however_names_and_parts_are_moved_and_cloned() {
    for seed in 0..40 {
        let mut meddler = Meddler {
            game: game(),
            rng: Rng::with_seed(seed),
            world: World::new(),
            held: Vec::new(),
            checkpoints: Checkpoints::new(1),
            save: None,
        };
        meddler.begin();
        for _ in 0..60 {
            meddler.act();
            // Not after each, so that one change can hide another.
            if meddler.rng.bool() {
                meddler.check();
            }
        }
    }
}

#[test]
fn which_of_two_namesakes_is_found_does_not_depend_on_earlier_lookups() {
    let found = [false, true].map(|has_asked| {
        let mut world = World::new();
        let early = world.spawn((StableId::new("lookups/other"),));
        let late = world.spawn((StableId::new("lookups/twin"),));
        if has_asked {
            assert_eq!(world.find_stable("lookups/twin"), Some(late));
        }
        set(&mut world, early, StableId::new("lookups/twin"));
        world.find_stable("lookups/twin") == Some(early)
    });
    assert_eq!(found, [true, true]);
}

#[test]
fn two_worlds_with_the_same_handles_and_names_each_get_their_own_answers() {
    let game = game();
    let [mut ours, mut theirs] = [World::new(), World::new()];
    let [root, same_root] =
        [&mut ours, &mut theirs].map(|it| game.spawn(it, "rider", "lookups/hero"));
    assert_eq!(root, same_root);
    let axe = ours.find_part(root, "axe").unwrap();
    let second_axe = ours.spawn(theirs.take(axe).unwrap());
    theirs.remove_one::<StableId>(root).unwrap();

    assert_eq!((ours.parts(root).len(), theirs.parts(root).len()), (3, 1));
    assert_eq!([&ours, &theirs].map(|it| it.find_stable("lookups/hero")), [Some(root), None]);
    drop(theirs);
    ours.despawn_prefab(root);
    assert!(!ours.contains(axe) && !ours.contains(second_axe));
}

#[test]
fn a_handle_that_only_a_resource_holds_goes_on_waiting_among_many_others() {
    let game = Game::new().prefab("letter/*", |build| {
        let addressee = build.named(&build.name().replace("letter", "addressee"));
        build.root((Follows(addressee),));
    });
    let mut world = World::new();
    let mut kept = Vec::new();
    for number in 0..20 {
        let letter = game.spawn(&mut world, &format!("letter/{number}"), "letter");
        kept.push(get::<Follows>(&world, letter));
        world.despawn_prefab(letter);
    }
    let options = SnapshotOptions::new().registry(&game.0).resource(&kept[7]);
    let (mut loaded, mut restored) = game.load(&world.snapshot_with(options).unwrap()).unwrap();
    let holder = loaded.spawn((restored.take_resource::<Follows>().unwrap(),));
    let addressee = loaded.spawn((StableId::new("addressee/7"),));
    assert_eq!(loaded.resolve_references().unwrap(), [holder]);
    assert_eq!(get::<Follows>(&loaded, holder).0, addressee);
}
