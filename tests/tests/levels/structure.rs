//! Prefabs and scenes together with shared data and relations.

use std::sync::Arc;

use save_hecs::Relation;

use super::*;

#[derive(Saveable, Serialize, Deserialize, Clone)]
#[saveable("mesh", shared)]
#[serde(from = "String", into = "String")]
struct Mesh(Arc<String>);

impl From<String> for Mesh {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<Mesh> for String {
    fn from(mesh: Mesh) -> Self {
        mesh.0.to_string()
    }
}

impl std::ops::Deref for Mesh {
    type Target = String;

    fn deref(&self) -> &String {
        &self.0
    }
}

#[test]
fn a_patch_to_shared_data_reaches_only_the_prefab_that_it_is_for() {
    let version = |elf: Mesh, orc: Mesh| {
        Game::new()
            .prefab("elf", move |build| _ = build.root((elf.clone(),)))
            .prefab("orc", move |build| _ = build.root((orc.clone(),)))
    };
    let [biped, tall] = ["biped", "tall"].map(|text| Mesh::from(text.to_owned()));
    let (old, mut world) = (version(biped.clone(), biped.clone()), World::new());
    let ids = ["elf1", "elf2", "orc1", "orc2"];
    ids.into_iter().for_each(|id| _ = old.spawn(&mut world, &id[..3], id));

    for (new, expected) in [
        (version(tall.clone(), biped.clone()), ["tall", "biped"]),
        (version(biped.clone(), tall.clone()), ["biped", "tall"]),
    ] {
        let (world, _) = new.load(&old.save(&world)).unwrap();
        let [a, b, c, d] = ids.map(|id| get::<Mesh>(&world, world.find_stable(id).unwrap()).0);
        assert_eq!([&**a, &**c], expected);
        assert!(Arc::ptr_eq(&a, &b) && Arc::ptr_eq(&c, &d));
    }
}

/// A child's parent, and when it was attached.
#[derive(Clone, Copy)]
pub struct Parent(Entity, u64);

impl Relation for Parent {
    fn links(world: &World) -> Vec<(Entity, Entity)> {
        let mut children = world.query::<(&Self, Entity)>();
        let mut links = Vec::from_iter(children.iter().map(|(parent, child)| (*parent, child)));
        links.sort_by_key(|(parent, _)| (parent.0, parent.1));
        links.into_iter().map(|(parent, child)| (parent.0, child)).collect()
    }

    fn attach(world: &mut World, parent: Entity, child: Entity) {
        let last = world.query_mut::<&Self>().into_iter().map(|parent| parent.1).max();
        set(world, child, Self(parent, last.map_or(0, |last| last + 1)));
    }

    fn detach(world: &mut World, child: Entity) {
        world.remove_one::<Self>(child).unwrap();
    }
}

fn in_the_cave() -> (Game, World) {
    let (mut game, mut world) = (Game::new(), World::new());
    game.0.register(save_hecs::Registration::relation::<Parent>("parent")).unwrap();
    game.enter(&mut world, "cave");
    (game, world)
}

fn family(world: &World) -> Vec<[String; 2]> {
    let names = |(parent, child)| [parent, child].map(|entity| get::<Name>(world, entity).0);
    let mut links = Vec::from_iter(Parent::links(world).into_iter().map(names));
    links.sort_by(|one, other| one[0].cmp(&other[0]));
    links
}

#[test]
fn children_on_both_sides_of_a_scenes_edge_come_back_in_their_order() {
    let (game, mut world) = in_the_cave();
    for id in ["Ship", "First", "Last", "Sail"] {
        world.spawn((name(id),));
    }
    let links = [
        ["Chest", "First"],
        ["Chest", "Rock"],
        ["Chest", "Last"],
        ["Ship", "Goblin"],
        ["Ship", "Sail"],
    ];
    for link in links {
        let [parent, child] = link.map(|id| called(&world, id));
        Parent::attach(&mut world, parent, child);
    }
    game.leave(&mut world, "cave");
    assert_eq!(family(&world), [["Ship", "Sail"]]);
    for mut world in [game.load(&game.save(&world)).unwrap().0, world] {
        game.enter(&mut world, "cave");
        assert_eq!(family(&world), links);
    }
}

#[test]
fn an_unsaved_child_gets_its_parent_back_and_stays_unsaved() {
    let (game, mut world) = in_the_cave();
    let (chest, glow) = (called(&world, "Chest"), world.spawn((Sprite(0),)));
    Parent::attach(&mut world, chest, glow);
    world.change_scene_with("field/1", game.options()).unwrap();
    assert_eq!(game.save(&world).entity_count().unwrap(), 1, "only the sign");
    world.change_scene_with("cave", game.options()).unwrap();
    assert_eq!(Parent::links(&world), [(chest, glow)]);
}

#[test]
fn a_child_that_was_given_another_parent_meanwhile_keeps_that() {
    let (game, mut world) = in_the_cave();
    let chest = called(&world, "Chest");
    let [ship, sail] = ["Ship", "Sail"].map(|id| world.spawn((name(id),)));
    Parent::attach(&mut world, chest, sail);
    game.leave(&mut world, "cave");
    Parent::attach(&mut world, ship, sail);
    for mut world in [game.load(&game.save(&world)).unwrap().0, world] {
        game.enter(&mut world, "cave");
        assert_eq!(family(&world), [["Ship", "Sail"]]);
    }
}

#[test]
fn siblings_in_several_scenes_keep_their_order_however_those_come_and_go() {
    let scenes = ["field/1", "field/2", "field/3"];
    for seed in 0..25 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (game, mut world) = in_the_cave();
        for scene in scenes {
            game.enter(&mut world, scene);
        }
        world.spawn((name("Pet"),));
        let mut members = ["Pet", "Rock", "Chest", "field/1", "field/2", "field/3"];
        rng.shuffle(&mut members);
        for child in &members[1..] {
            let [parent, child] = [members[0], child].map(|id| called(&world, id));
            Parent::attach(&mut world, parent, child);
        }
        let expected = family(&world);
        for _ in 0..8 {
            match scenes.get(rng.usize(..4)) {
                Some(scene) if world.scene(scene).is_live() => game.leave(&mut world, scene),
                Some(scene) => _ = game.enter(&mut world, scene),
                None => world = game.load(&game.save(&world)).unwrap().0,
            }
        }
        for scene in scenes {
            if !world.scene(scene).is_live() {
                game.enter(&mut world, scene);
            }
        }
        assert_eq!(family(&world), expected, "seed {seed}");
    }
}

#[test]
fn children_that_are_added_or_moved_meanwhile_leave_the_order_of_those_away_alone() {
    let scenes = ["field/1", "field/2", "field/3"];
    for seed in 0..6 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (game, mut world) = in_the_cave();
        for scene in scenes {
            game.enter(&mut world, scene);
        }
        let parent = if seed % 3 == 0 { "field/1" } else { "Chest" };
        // The children in their order, and those whose order is open since they have never met.
        let (mut expected, mut open) = (Vec::<String>::new(), Vec::new());
        let present = |world: &World| Vec::from_iter(family(world).into_iter().map(|[_, it]| it));
        for turn in 0..30 {
            let scene = scenes[rng.usize(..3)];
            let is_live = |scene| world.scene(scene).is_live();
            match rng.u8(..9) {
                0..4 if parent == "Chest" || is_live(parent) => {
                    let (id, siblings) = (format!("child {turn}"), present(&world));
                    let child = world.spawn((name(&id),));
                    if world.scene(scene).is_live() && rng.u8(..4) > 0 {
                        world.move_to_scene(child, Some(scene));
                    }
                    let position = rng.usize(..=2 * siblings.len()).min(siblings.len());
                    let parent = called(&world, parent);
                    for id in [&id].into_iter().chain(&siblings[position..]) {
                        let sibling = called(&world, id);
                        Parent::attach(&mut world, parent, sibling);
                    }
                    let next = siblings.get(position);
                    let at = expected.iter().position(|it| Some(it) == next);
                    if at.is_some() && siblings.len() < expected.len() {
                        open.push(id.clone());
                    }
                    expected.insert(at.unwrap_or(expected.len()), id);
                }
                4 => world = game.load(&game.save(&world)).unwrap().0,
                _ if is_live(scene) => game.leave(&mut world, scene),
                _ => _ = game.enter(&mut world, scene),
            }
        }
        for scene in scenes {
            if !world.scene(scene).is_live() {
                game.enter(&mut world, scene);
            }
        }
        let mut found = present(&world);
        assert_eq!(found.len(), expected.len(), "seed {seed}");
        for list in [&mut found, &mut expected] {
            list.retain(|id| !open.contains(id));
        }
        assert_eq!(found, expected, "seed {seed}");
    }
}

#[test]
fn a_child_that_is_attached_again_goes_behind_those_that_are_away() {
    let (game, mut world) = in_the_cave();
    let [ship, sail, flag] = ["Ship", "Sail", "Flag"].map(|id| world.spawn((name(id),)));
    for child in [sail, flag, called(&world, "Rock")] {
        Parent::attach(&mut world, ship, child);
    }
    game.leave(&mut world, "cave");
    Parent::attach(&mut world, ship, sail);
    for mut world in [game.load(&game.save(&world)).unwrap().0, world] {
        game.enter(&mut world, "cave");
        assert_eq!(family(&world), ["Flag", "Rock", "Sail"].map(|child| ["Ship", child]));
    }
}
