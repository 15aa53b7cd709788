use std::any::TypeId;
use std::sync::Mutex;

use hecs::World;
use save_hecs::prelude::*;
use save_hecs::{ErrorKind, Registration, Registry, register, registration};
use save_tests::{load, only, registry, save};
use serde::{Deserialize, Serialize};

use crate::{Health, Name, Sprite, health, through_bytes};

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
struct Timer<T>(T);

#[derive(Clone, Debug, PartialEq)]
struct Opaque(u8);

mod as_text {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(
        value: &super::Opaque,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&value.0)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<super::Opaque, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map(super::Opaque)
            .map_err(serde::de::Error::custom)
    }
}

register!(Timer<u8>, "timer/u8");
register!(Timer<String>, "timer/string");
register!(glam::Vec3, "position");
register!(Opaque, "opaque", with = as_text);

#[test]
fn every_kind_of_type_registers_without_clone_or_default() {
    #[derive(Saveable, Serialize, Deserialize)]
    #[saveable("unit")]
    struct Unit;
    #[derive(Saveable, Serialize, Deserialize)]
    #[saveable("pair")]
    struct Pair(u8, Mutex<u8>);
    #[derive(Saveable, Serialize, Deserialize)]
    #[saveable("state")]
    enum State {
        Busy { until: u8 },
    }

    let mut world = World::new();
    world.spawn((
        Unit,
        Pair(1, 2.into()),
        State::Busy { until: 3 },
        Timer(4u8),
        Timer("5".to_owned()),
        glam::Vec3::Y,
        Opaque(6),
    ));
    let mut loaded = World::new();
    loaded.restore(&through_bytes(&world.snapshot().unwrap())).unwrap();
    let (_, pair, State::Busy { until }) =
        loaded.query_mut::<(&Unit, &Pair, &State)>().into_iter().next().unwrap();
    assert_eq!((pair.0, *pair.1.lock().unwrap(), *until), (1, 2, 3));
    assert_eq!(
        (only(&loaded), only(&loaded), only(&loaded), only(&loaded)),
        (Timer(4u8), Timer("5".to_owned()), glam::Vec3::Y, Opaque(6))
    );
}

#[test]
fn the_file_holds_the_key_and_not_the_type() {
    let bytes =
        save(&World::from_iter([(Name("Ada".into()),)]), &registry([Name::REGISTRATION])).unwrap();
    let (world, _) =
        load(&bytes, &registry([registration!(String, "title", alias = "name")])).unwrap();
    assert_eq!(only::<String>(&world), "Ada");
}

#[test]
fn a_taken_key_or_type_is_an_error_naming_both() {
    let mut registry = registry([Health::REGISTRATION]);
    let mut refused =
        |registration| registry.register(registration).unwrap_err().message().to_owned();
    assert_eq!(
        refused(Registration::of::<u8>("health")),
        r#"`world::Health` and `u8` both have the key "health"; give one another key"#
    );
    assert!(
        refused(registration!(u8, "byte", alias = "health")).contains("`world::Health` and `u8`")
    );
    assert!(refused(Registration::of::<Health>("hp")).contains(r#"both "health" and "hp""#));
    assert!(refused(Registration::of::<u8>("$name")).contains("starts with `$`"));
}

#[test]
fn an_unregistered_type_is_no_longer_saved() {
    let mut registry = registry([Health::REGISTRATION, Name::REGISTRATION]);
    assert_eq!(registry.unregister("health").map(|removed| removed.key()), Some("health"));
    assert!(registry.unregister("health").is_none() && registry.unregister("$name").is_none());

    let world = World::from_iter([(health(1), Name("Ada".into()))]);
    let (world, _) = load(&save(&world, &registry).unwrap(), &Registry::global().unwrap()).unwrap();
    assert_eq!(
        (only::<Name>(&world).0.as_str(), world.query::<&Health>().iter().count()),
        ("Ada", 0)
    );
}

#[test]
fn an_empty_registry_is_an_error() {
    let bytes = World::new().snapshot().unwrap().to_bytes().unwrap();
    assert_eq!(save(&World::new(), &Registry::new()).unwrap_err().kind(), ErrorKind::Registry);
    assert_eq!(load(&bytes, &Registry::new()).err().unwrap().kind(), ErrorKind::Registry);
}

#[test]
fn a_forgotten_derive_is_listed_logged_once_and_refused_if_strict() {
    struct Mana;
    struct Logger(Mutex<Vec<String>>);
    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata) -> bool {
            true
        }
        fn log(&self, record: &log::Record) {
            self.0.lock().unwrap().push(record.args().to_string());
        }
        fn flush(&self) {}
    }
    static LOGGER: Logger = Logger(Mutex::new(Vec::new()));
    log::set_logger(&LOGGER).unwrap();
    log::set_max_level(log::LevelFilter::Warn);

    let mut world = World::new();
    let mage = world.spawn((StableId::new("mage"), health(1), Sprite(0), Mana));
    let spell = world.spawn((Mana,));
    for _ in 0..2 {
        let snapshot = world.snapshot().unwrap();
        let [forgotten] = snapshot.forgotten() else { panic!("{:?}", snapshot.forgotten()) };
        assert_eq!(
            (forgotten.type_id, forgotten.count, &forgotten.examples[..]),
            (TypeId::of::<Mana>(), 1, &[mage][..])
        );
    }
    assert_eq!(
        LOGGER
            .0
            .lock()
            .unwrap()
            .iter()
            .filter(|line| line.contains(r#"0v1 "mage" with {"health"}"#))
            .count(),
        1
    );
    assert_eq!(
        world.snapshot_with(SnapshotOptions::new().strict()).unwrap_err().kind(),
        ErrorKind::Unsavable
    );

    // An entity that has nothing else is refused too, until it is known to be unwanted.
    world.remove_one::<Mana>(mage).unwrap();
    let strict = || SnapshotOptions::new().strict();
    world.snapshot_with(strict()).unwrap_err();
    world.snapshot_with(strict().scope(Scope::entities([spell]))).unwrap_err();
    Checkpoints::new(1).save_with(0, &mut world, strict()).unwrap_err();
    world.snapshot_with(strict().scope(Scope::query::<&Health>())).unwrap();
    world.insert_one(spell, Transient).unwrap();
    world.snapshot_with(strict()).unwrap();
    Checkpoints::new(1).save_with(0, &mut world, strict()).unwrap();
}

#[test]
fn a_forgotten_type_is_named_where_its_name_can_be_had() {
    struct Stamina(u8);
    let mut world = World::new();
    let runner = world.spawn((health(1), Name("Ada".into()), Stamina(3)));
    let only_health = registry([Health::REGISTRATION]);
    let names = |world: &World| {
        let options = SnapshotOptions::new().registry(&only_health).strict();
        world.snapshot_with(options).unwrap_err().to_string()
    };
    let expected = r#"`world::components::Name` on 0v1 with {"health"} is not saved; derive"#;
    assert!(names(&world).contains(expected), "{}", names(&world));

    let reserved = world.reserve_entity();
    world.learn_type_names();
    assert!(world.contains(reserved) && world.len() == 1, "it must not flush");
    world.flush();
    world.learn_type_names();
    assert_eq!(names(&world).contains("::Stamina` on 0v1"), cfg!(debug_assertions));
    assert_eq!((world.get::<&Stamina>(runner).unwrap().0, world.len()), (3, 2));
}

#[test]
fn misuse_is_a_compile_error_that_says_what_to_write() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/ui/*.rs");
}

#[no_implicit_prelude]
mod without_a_prelude {
    #[derive(::save_hecs::Saveable, ::serde::Serialize, ::serde::Deserialize)]
    #[saveable("bare", version = 1, alias = "naked", validate = check, drop_if_lost)]
    struct Bare;

    fn check(_: &Bare, _: &mut ::save_hecs::Findings) {}
}
