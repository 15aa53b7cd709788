//! Single fields that are saved through the game's context.

use std::collections::BTreeMap;
use std::sync::Mutex;

use hecs::{Entity, World};
use save_hecs::prelude::*;
use save_hecs::{Context, ErrorKind, Registration, Registry, SavedForm};
use save_tests::{load, only, registry, used_world};
use serde::{Deserialize, Serialize};

use crate::through_bytes;

/// Neither `Clone` nor serialisable.
struct Texture(u32);

#[derive(Default)]
struct Assets {
    loaded: BTreeMap<u32, String>,
    next: u32,
}

impl Context for Assets {}

impl Assets {
    fn load(&mut self, path: &str) -> Texture {
        self.next += 1;
        self.loaded.insert(self.next, path.to_owned());
        Texture(self.next)
    }

    fn path(&self, texture: &Texture) -> &str {
        &self.loaded[&texture.0]
    }
}

#[derive(Serialize, Deserialize)]
struct TexturePath(String);

impl SavedForm for TexturePath {
    type Component = Texture;
    type Context = Assets;

    fn save(texture: &Texture, assets: &Assets) -> Self {
        Self(assets.path(texture).to_owned())
    }

    fn load(self, _: Entity, assets: &mut Assets) -> Texture {
        assets.load(&self.0)
    }

    fn release(texture: &Texture, assets: &mut Assets) {
        assets.loaded.remove(&texture.0).expect("it is released once");
    }
}

#[derive(Saveable)]
#[saveable("look", manual)]
#[serde(rename_all = "UPPERCASE")]
struct Look {
    #[saveable(saved_form = TexturePath)]
    #[serde(alias = "image")]
    texture: Texture,
    #[saveable(saved_form = Vec<Option<TexturePath>>)]
    #[serde(default)]
    frames: Vec<Option<Texture>>,
    owner: Entity,
    #[serde(skip)]
    cache: Mutex<u8>,
    #[serde(skip, default = "unbuilt")]
    mesh: Mesh,
}

struct Mesh(u8);

fn unbuilt() -> Mesh {
    Mesh(255)
}

#[derive(Saveable)]
#[saveable("fill", manual)]
enum Fill {
    Nothing,
    Color { red: u8 },
    Image(#[saveable(saved_form = TexturePath)] Texture, f32),
}

#[derive(Saveable)]
#[saveable("cursor", manual)]
struct Cursor(#[saveable(saved_form = TexturePath)] Texture);

fn game() -> Registry {
    registry([Look::REGISTRATION, Fill::REGISTRATION, Cursor::REGISTRATION])
}

fn snapshot(world: &World, assets: &Assets) -> Snapshot {
    let options = SnapshotOptions::new().registry(&game()).context(assets);
    through_bytes(&world.snapshot_with(options).unwrap())
}

#[test]
fn marked_fields_go_through_the_context_and_the_others_load_as_ever() {
    let mut assets = Assets::default();
    let mut world = used_world();
    let owner = world.spawn((Fill::Color { red: 7 },));
    let frames = vec![None, Some(assets.load("walk.png"))];
    let texture = assets.load("hero.png");
    world.spawn((Look { texture, frames, owner, cache: 1.into(), mesh: Mesh(1) }, Fill::Nothing));
    world.spawn((Fill::Image(assets.load("sky.png"), 0.5), Cursor(assets.load("hand.png"))));

    let saved = snapshot(&world, &assets);
    let options = RestoreOptions::new().registry(&game());
    let error = world.restore_with(&saved, options.clone()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Registry);
    world.restore_with(&saved, options.context(&mut assets)).unwrap();
    assert_eq!(Vec::from_iter(assets.loaded.keys().copied()), [5, 6, 7, 8]);

    for (look, fill) in world.query::<(&Look, &Fill)>().iter() {
        assert_eq!(assets.path(&look.texture), "hero.png");
        assert!(matches!(&look.frames[..], [None, Some(it)] if assets.path(it) == "walk.png"));
        assert!(matches!(*world.get::<&Fill>(look.owner).unwrap(), Fill::Color { red: 7 }));
        assert!(matches!(
            (fill, *look.cache.lock().unwrap(), look.mesh.0),
            (Fill::Nothing, 0, 255)
        ));
    }
    let (fill, cursor) = world.query_mut::<(&Fill, &Cursor)>().into_iter().next().unwrap();
    assert!(matches!(fill, Fill::Image(it, 0.5) if assets.path(it) == "sky.png"));
    assert_eq!(assets.path(&cursor.0), "hand.png");
}

#[test]
fn the_file_is_that_of_a_plain_struct_with_the_same_serde_attributes() {
    #[derive(Serialize, Deserialize, Clone)]
    struct Plain {
        #[serde(rename(serialize = "image", deserialize = "TEXTURE"), alias = "image")]
        path: String,
        #[serde(rename = "OWNER")]
        owner: Entity,
    }
    let plain_game = registry([Registration::of::<Plain>("look")]);
    let old = World::from_iter([(Plain { path: "hero.png".into(), owner: Entity::DANGLING },)]);
    let old = old.snapshot_with(SnapshotOptions::new().registry(&plain_game)).unwrap();

    let (mut world, mut assets) = (World::new(), Assets::default());
    world.restore_with(&old, RestoreOptions::new().registry(&game()).context(&mut assets)).unwrap();
    let (world, _) = load(&snapshot(&world, &assets).to_bytes().unwrap(), &plain_game).unwrap();
    assert_eq!(only::<Plain>(&world).path, "hero.png");
}
