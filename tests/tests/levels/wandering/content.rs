//! The game that is played, and the model of it before the first turn.

use save_hecs::{Context, Registration, SavedForm};

use super::model::{Holder, Known, Model};
use crate::structure::Parent;
use crate::*;

pub const SCENES: [&str; 3] = ["a", "b", "c"];
/// The `StableId` that the scenes' builders ask for. It moves from entity to entity.
pub const LEADER: &str = "leader";

pub struct Physics;

impl Context for Physics {}

#[derive(Clone)]
pub struct Tether(pub Entity);

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("tether", saved_form)]
struct SavedTether(Entity);

impl SavedForm for SavedTether {
    type Component = Tether;
    type Context = Physics;

    fn save(tether: &Tether, _: &Physics) -> Self {
        Self(tether.0)
    }

    fn load(self, _: Entity, _: &mut Physics) -> Tether {
        Tether(self.0)
    }
}

pub fn game() -> Game {
    let mut game = Game::new().prefab("imp", |build| _ = build.root((Damage(0), Sprite(1))));
    game.0.register(Registration::relation::<Parent>("parent")).unwrap();
    for scene in SCENES {
        game = game.scene(scene, move |build| {
            let leader = build.named(LEADER);
            let first = build.spawn("0", (Name(format!("{scene}0")), Damage(0), Sprite(1)));
            build.prefab("1", "imp", (Name(format!("{scene}1")), Follows(first))).unwrap();
            build.prefab("2", "imp", (Name(format!("{scene}2")), Follows(leader))).unwrap();
            build.spawn("mist", (Transient,));
        });
    }
    game
}

pub fn spawn_hero(world: &mut World) -> Entity {
    world.spawn((name("hero"), StableId::new(LEADER), Damage(0)))
}

pub fn model() -> Model {
    let mut model = Model { leader: "hero".into(), quest: "hero".into(), ..Model::default() };
    model.entities.insert("hero".into(), Known::default());
    model
}

/// Adds what the builder of `scene` makes on the first visit.
pub fn author(model: &mut Model, scene: &'static str) {
    let followed = [None, Some(format!("{scene}0")), Some(model.leader.clone())];
    for (key, target) in followed.into_iter().enumerate() {
        let targets = target.map(|target| (Holder::Component, target)).into_iter().collect();
        let known = Known { scene: Some(scene), has_sprite: true, targets, ..Known::default() };
        model.entities.insert(format!("{scene}{key}"), known);
    }
}
