//! Whatever a save can hold comes back from JSON.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use hecs::{Entity, World};
use save_core::codec::{Kind, Number, Value};
use save_core::snapshot::*;
use save_hecs::diff::DiffOptions;
use save_hecs::file::{Meta, Playthrough, Revision, WriteOptions};
use save_hecs::prelude::*;
use save_hecs::{Registration, Threads};
use save_tests::{get, load, registry, reload_through_json, through_json, to_json};

const NAMES: [&str; 9] = ["a", "b", "$ref", "$$", "$some", "", "0v1", "\u{9b}\"\\\n", "ü"];

fn random_number(rng: &mut fastrand::Rng) -> Number {
    use Kind::*;
    let kinds = [U8, U16, U32, U64, U128, I8, I16, I32, I64, I128, F32, F64];
    match rng.u8(..8) {
        0 => f32::from_bits(rng.u32(..) | rng.choice([0, 0x7f80_0000]).unwrap()).into(),
        1 => f64::from_bits(rng.u64(..) | rng.choice([0, 0x7ff << 52]).unwrap()).into(),
        2 => rng.choice([-0.0, 1e30, 0.5, f32::INFINITY, -f32::NAN]).unwrap().into(),
        3 => rng.choice([u128::MAX.into(), i128::MIN.into(), u64::MAX.into()]).unwrap(),
        _ => Number::U8(rng.u8(..3)).convert(rng.choice(kinds).unwrap()).unwrap(),
    }
}

/// A value of the kind that `style` picks, so that the values of a column can be alike or not.
fn random_value(rng: &mut fastrand::Rng, style: u64, mixed: bool, depth: u32) -> Value {
    let mut styles =
        fastrand::Rng::with_seed(if mixed && rng.bool() { rng.u64(..) } else { style });
    let (kind, inner) = (styles.u8(..if depth == 0 { 7 } else { 17 }), styles.u64(..));
    let (len, name) = (rng.usize(..3), rng.choice(NAMES).unwrap());
    let coin = rng.bool();
    let mut next = |at: usize| random_value(rng, inner.wrapping_add(at as u64), mixed, depth - 1);
    match kind {
        0 => Value::Unit,
        1 => Value::Bool(coin),
        2 => Value::Char(name.chars().next().unwrap_or('1')),
        3 => Value::Str(name.to_owned()),
        4 => Value::Bytes(name.into()),
        5 => Value::Ref(
            [Reference::Row(len as u32), Reference::Outside(len as u32), Reference::Dangling]
                [rng.usize(..3)]
            .to_bits(),
        ),
        6 => Value::Number(random_number(if mixed { rng } else { &mut styles })),
        7 | 8 => Value::Option(coin.then(|| next(0).into())),
        9 => Value::Seq((0..len).map(|_| next(0)).collect()),
        10 => Value::Set((0..len).map(|_| next(0)).collect()),
        11 => Value::Tuple((0..len).map(next).collect()),
        12 => Value::Map((0..len).map(|_| (next(0), next(1))).collect()),
        13 => Value::OrderedMap((0..len).map(|_| (next(0), next(1))).collect()),
        14 => Value::Variant(name.into(), coin.then(|| next(0).into())),
        15 => Value::Variant(name.into(), None),
        _ => Value::Struct((len..4).map(|at| (NAMES[at].into(), next(at))).collect()),
    }
}

fn column(role: Role, key: &str, version: u32, values: &[Value]) -> Column {
    let info = ColumnInfo {
        role,
        key: key.to_owned(),
        version,
        data_version: version,
        nested: Default::default(),
    };
    let owners = (0..values.len() as u32).filter(|_| role == Role::Component).collect();
    Column::from_values(info, owners, values).unwrap()
}

fn random_section(rng: &mut fastrand::Rng) -> Section {
    let mut section = Section { data_version: 1, known: vec!["x".into()], ..Section::default() };
    section.scope = rng.choice([ScopeKind::All, ScopeKind::Persistent, ScopeKind::Custom]).unwrap();
    section.push_rows(&[1 << 32, 0, 7 << 32 | 9, 0, 0, 0, 0, 0]);
    section.outside = Vec::from_iter((0..3).map(|_| {
        let named = Target::Named(rng.choice(NAMES).unwrap().to_owned());
        let target = rng.choice([Target::Dead, Target::Unsaved, named]).unwrap();
        Outside { handle: rng.choice([0, 1 << 32, 5 << 32]).unwrap(), target }
    }));
    let first = rng.usize(..NAMES.len() - 2);
    let names = [0, 1].map(|at| Value::Str(NAMES[first + at].to_owned()));
    section.columns.push(column(Role::Component, NAME_KEY, 1, &names));
    for (role, key, version, len) in [
        (Role::Component, "x", 1, 8),
        (Role::Component, "x", 2, 3),
        (Role::Component, "x#1", 1, 1),
        (Role::Resource, "x", 1, 1),
        (Role::System, "$y\u{1b}", 3, 1),
    ] {
        let (style, mixed) = (rng.u64(..), rng.bool());
        let values: Vec<_> = (0..len).map(|_| random_value(rng, style, mixed, 4)).collect();
        section.columns.push(column(role, key, version, &values));
    }
    section
}

fn contents(section: &Section) -> impl PartialEq + std::fmt::Debug + use<> {
    let values =
        |it: &Column| (it.info.clone(), (it.owners.clone(), it.values(Threads::ONE).unwrap()));
    let columns: BTreeMap<_, _> = section.columns.iter().map(values).collect();
    let facts = (section.scope, section.data_version, section.known.clone());
    (facts, section.handles().unwrap(), section.outside.clone(), columns)
}

fn with_stored(world: &Section, stored: &Section) -> Snapshot {
    let stored = StoredSection::new(stored, &WriteOptions::default()).unwrap();
    let stored = [("$scene/cave".to_owned(), stored)].into_iter().collect();
    Snapshot::from_body(Meta::default(), Body { world: world.clone(), stored, ..Body::default() })
}

#[test]
fn random_sections_come_back_exactly() {
    for seed in 0..400 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (world, stored) = (random_section(rng), random_section(rng));
        let snapshot = with_stored(&world, &stored);
        let imported = through_json(&snapshot);
        let body = imported.body(Threads::ONE).unwrap();
        assert_eq!(contents(&body.world), contents(&world), "seed {seed}");
        let reopened =
            body.stored.view().get("$scene/cave").unwrap().unwrap().open(Threads::ONE).unwrap();
        assert_eq!(contents(&reopened), contents(&stored), "seed {seed}");
        assert!(!to_json(&snapshot).contains(|c: char| c.is_control() && c != '\n'));
    }
}

#[test]
fn a_diff_reaches_into_stored_sections() {
    let section = |gold: u8| Section {
        columns: vec![column(Role::System, "economy", 1, &[Value::Number(gold.into())])],
        ..Section::default()
    };
    let [left, right] = [1, 2].map(|gold| with_stored(&Section::default(), &section(gold)));
    let first = |right| left.diff(right, &DiffOptions::default()).unwrap()[0].to_string();
    assert_eq!(first(&right), r#"section "$scene/cave", system "economy": 1 -> 2"#);
    assert_eq!(first(&Snapshot::default()), r#"section "$scene/cave": (present) -> (absent)"#);
}

#[test]
fn floats_keep_every_bit() {
    let rng = &mut fastrand::Rng::with_seed(1);
    // The first is the one `f32` that comes back wrong by way of an `f64`.
    let special = [7.038531e-26, -0.0, f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
    let special = special.map(|value| (value.to_bits(), f64::from(value).to_bits()));
    let bits =
        Vec::from_iter(special.into_iter().chain((0..5000).map(|_| (rng.u32(..), rng.u64(..)))));
    let floats = bits.iter().map(|&(a, b)| (f32::from_bits(a), f64::from_bits(b)));
    let back = reload_through_json(floats).into_iter().map(|(a, b)| (a.to_bits(), b.to_bits()));
    assert_eq!(Vec::from_iter(back), bits);
}

#[test]
fn metadata_comes_back() {
    let mut snapshot = Snapshot::default();
    let meta = snapshot.meta_mut();
    (meta.name, meta.scene, meta.game_version) =
        ("\u{202e}Ü\n".into(), "cave".into(), "1.2".into());
    meta.saved_at = Some(UNIX_EPOCH + Duration::new(1_900_000_000, 123_456_789));
    meta.play_time = Duration::new(40_000_000, 1);
    (meta.data_version, meta.component_versions) = (4, vec![("b".into(), 2), ("a".into(), 3)]);
    meta.fields.set("party", &(u64::MAX, 1.0f32, ["a".to_owned()])).unwrap();
    meta.thumbnail = Some(vec![0, 255, 7].into());
    let revision = Revision { run: u64::MAX, step: 3 };
    let lineage = &mut meta.lineage;
    (lineage.playthrough, lineage.revision, lineage.parent) =
        (Playthrough(9), revision, Some(revision));
    (lineage.ancestors, lineage.order, lineage.permadeath) = (vec![revision], u64::MAX, true);
    assert_eq!(through_json(&snapshot).meta(), snapshot.meta());
}

#[test]
fn a_missing_mod_and_a_waiting_reference_survive() {
    let base = || Registration::of::<u8>("base");
    let (modded, plain) =
        (registry([base(), Registration::of::<Entity>("pet")]), registry([base()]));
    let mut world = World::new();
    let boss = world.spawn((StableId::new("boss"), Transient));
    world.spawn((StableId::new("hero"), 1u8, boss));

    let (without_mod, _) = load(&save_tests::save(&world, &modded).unwrap(), &plain).unwrap();
    let snapshot = without_mod.snapshot_with(SnapshotOptions::new().registry(&plain)).unwrap();
    assert!(to_json(&snapshot).contains(r#""pet": {"$ref": "boss"}"#));

    let mut world = World::new();
    let boss = world.spawn((Transient, StableId::new("boss")));
    world.restore_with(&through_json(&snapshot), RestoreOptions::new().registry(&modded)).unwrap();
    assert_eq!(get::<Entity>(&world, world.find_stable("hero").unwrap()), boss);
}
