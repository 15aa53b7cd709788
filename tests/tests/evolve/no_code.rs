//! Changes that need no step, and changes that must be errors, wherever the value sits.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

types! {
    struct Nested<T> { before: u8, inner: Vec<Option<Box<T>>>, after: u8 }
    enum InVariant<T> { Other, Holds { inner: T } }
    struct Holder<T> { inner: T }
    struct Flattened<T> { id: u8, #[serde(flatten)] rest: Holder<T> }
    #[serde(tag = "type")] enum Tagged<T> { Other, Holds { inner: T } }
    #[serde(tag = "t", content = "c")] enum Adjacent<T> { Other, Holds(T) }
    #[serde(untagged)] enum Untagged<T> { Holds { inner: T }, Other(bool) }
    struct Chain<T> { next: Option<Box<Chain<T>>>, inner: Option<T> }
    struct Renamed<T> { #[serde(alias = "inner")] outer: T, #[serde(default)] added: u8 }
}

/// So deep that the values are stored row by row.
fn chain<T>(inner: T) -> Chain<T> {
    let last = Chain { next: None, inner: Some(inner) };
    (0..12).fold(last, |next, _| Chain { next: Some(next.into()), inner: None })
}

/// What loading gave in one place: whether the values were right, and the dropped paths.
pub type Outcome = (&'static str, Result<(bool, Vec<String>), Error>);

/// Saves `old` and loads it as `New` in each kind of place, and compares it with `new`.
pub fn everywhere<Old: Saved + Clone, New: Saved + Clone + PartialEq>(
    old: &[Old],
    new: &[New],
) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    macro_rules! place {
        ($name:literal, $wrap:expr) => {
            place!($name, $wrap, $wrap)
        };
        ($name:literal, $old:expr, $new:expr) => {
            // Twice over, since a column's first value takes another path than the later ones.
            let expected: Vec<_> = new.iter().chain(new).cloned().map($new).collect();
            let outcome =
                reload(old.iter().chain(old).cloned().map($old)).map(|(values, restored)| {
                    let paths = dropped(&restored).into_iter().map(String::from).collect();
                    (PartialEq::<Vec<_>>::eq(&expected, &same_type(values, &expected)), paths)
                });
            outcomes.push(($name, outcome));
        };
    }
    fn same_type<T>(value: T, _: &T) -> T {
        value
    }
    place!("top", |inner| inner);
    place!("nested", |it| Nested { before: 1, inner: vec![None, Some(Box::new(it))], after: 2 });
    place!("variant", |inner| InVariant::Holds { inner });
    place!("map", |inner| BTreeMap::from([(7u8, inner)]));
    place!("flatten", |inner| Flattened { id: 1, rest: Holder { inner } });
    place!("tag", |inner| Tagged::Holds { inner });
    place!("content", Adjacent::Holds);
    place!("untagged", |inner| Untagged::Holds { inner });
    place!("rows", chain);
    place!("alias", |inner| Holder { inner }, |outer| Renamed { outer, added: 0 });
    outcomes
}

/// Everywhere, the values must come out as `new`, with the fields `lost` reported as dropped.
#[track_caller]
pub fn loads<Old: Saved + Clone, New: Saved + Clone + PartialEq>(
    old: &[Old],
    new: &[New],
    lost: &[&str],
) {
    let is_right = |(_, outcome): &Outcome| {
        outcome.as_ref().is_ok_and(|(same, paths)| {
            let reported = |field: &&str| paths.iter().any(|path| path.ends_with(field));
            *same && paths.len() == lost.len() && lost.iter().all(reported)
        })
    };
    let wrong: Vec<_> = everywhere(old, new).into_iter().filter(|it| !is_right(it)).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

/// Everywhere, the load must fail and name the component, the entity, a field and `cause`.
#[track_caller]
fn fails<Old: Saved + Clone, New: Saved + Clone + PartialEq>(old: &[Old], cause: &str) {
    let is_right = |(place, outcome): &Outcome| {
        outcome.as_ref().is_err_and(|error| {
            (error.kind(), error.component()) == (ErrorKind::Mismatch, Some("value"))
                && error.entity().is_some()
                && (*place == "top" || error.field().is_some())
                && error.to_string().contains(cause)
        })
    };
    let wrong: Vec<_> =
        everywhere::<Old, New>(old, &[]).into_iter().filter(|it| !is_right(it)).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn fields_are_reordered_added_and_renamed() {
    types! {
        struct New { max: u32, regen: Option<u8>, #[serde(default)] armor: u8, #[serde(alias = "current")] now: u32 }
    }
    let new = |now| New { max: 10, regen: None, armor: 0, now };
    loads(&[health(1), health(2)], &[new(1), new(2)], &[]);
}

#[test]
fn a_removed_field_is_reported() {
    types! {
        struct New { max: u32 }
        struct Replaced { max: u32, #[serde(default)] shield: u32 }
    }
    loads(&[health(1)], &[New { max: 10 }], &["current"]);
    loads(&[health(1)], &[Replaced { max: 10, shield: 0 }], &["current"]);
}

#[test]
fn a_removed_field_is_reported_however_rare_it_is() {
    types! {
        struct Old { a: u8, #[serde(default, skip_serializing_if = "Option::is_none")] rare: Option<u8> }
        struct New { a: u8 }
    }
    let old = (0..20).map(|a| Old { a, rare: (a == 17).then_some(1) });
    loads(&Vec::from_iter(old), &Vec::from_iter((0..20).map(|a| New { a })), &["rare"]);
}

#[test]
fn a_field_that_is_left_out_when_written_is_not_dropped() {
    types! { struct New { #[serde(default, skip_serializing_if = "is_zero")] current: u32, max: u32 } }
    fn is_zero(value: &u32) -> bool {
        *value == 0
    }
    loads(&[health(0)], &[New { current: 0, max: 10 }], &[]);
}

#[test]
fn variants_are_reordered_added_and_renamed() {
    types! {
        enum Old { Idle, Chase(u8), Flee { speed: u8, fear: u8 } }
        enum New { Sleep, #[serde(alias = "Flee")] Run { speed: u16 }, Chase(u64), Idle }
    }
    let old = [Old::Idle, Old::Chase(3), Old::Flee { speed: 4, fear: 5 }];
    loads(&old, &[New::Idle, New::Chase(3), New::Run { speed: 4 }], &["fear"]);
}

#[test]
fn numbers_widen() {
    loads(
        &[(255u8, -128i8, u32::MAX, 0.1f32)],
        &[(255i16, -128i64, 4_294_967_295u64, f64::from(0.1f32))],
        &[],
    );
    loads(&[(7u8, -3i32)], &[(7f32, -3f64)], &[]);
    loads(&[200u64], &[200u8], &[]);
}

#[test]
fn a_value_is_wrapped_in_an_option_or_a_newtype() {
    types! {
        struct Points(u32);
        struct New { current: Option<u64>, max: Option<Points> }
        enum Mood { Calm }
    }
    loads(&[health(0)], &[New { current: Some(0), max: Some(Points(10)) }], &[]);
    loads(
        &[(health(1), vec![1u8], Mood::Calm)],
        &[(Some(health(1)), Some(vec![Some(1u8)]), Some(Mood::Calm))],
        &[],
    );
}

#[test]
fn a_marker_gains_fields() {
    types! { struct New { level: Option<u8> } struct Needy { level: u8 } }
    let new = || New { level: None };
    loads(&[Marker], &[new()], &[]);
    loads(&[(Marker, vec![Marker; 3], Marker)], &[(new(), vec![new(); 3], Marker)], &[]);
    for (place, outcome) in everywhere(&[Marker], &[Needy { level: 0 }]) {
        assert!(outcome.unwrap_err().to_string().contains("level"), "{place}");
    }

    loads(&[Marker], &[Some(new())], &[]);
    for (place, outcome) in everywhere(&[Marker], &[Some(Needy { level: 0 })]) {
        assert!(outcome.unwrap_err().to_string().contains("level"), "{place}");
    }

    // A unit that an untagged variant takes stays what it is.
    types! { #[serde(untagged)] enum Rank { Some(New), None } }
    loads(&[((), Marker)], &[(Rank::None, new())], &[]);
}

#[test]
fn a_removed_field_is_reported_inside_sets_and_maps() {
    use std::collections::HashMap;
    types! {
        #[derive(Eq, PartialOrd, Ord)] enum Old { A(u8), B { kept: u8, gone: u8 } }
        #[derive(Eq, PartialOrd, Ord)] enum New { B { kept: u8 }, A(u8) }
    }
    let (old, new) = ([Old::A(1), Old::B { kept: 2, gone: 3 }], [New::A(1), New::B { kept: 2 }]);
    loads(&[BTreeSet::from(old.clone())], &[BTreeSet::from(new.clone())], &["[].B.gone"]);

    let old_map: HashMap<u8, _> = (0..).zip(old.clone()).collect();
    let new_map: HashMap<u32, _> = (0..).zip(new.clone()).collect();
    loads(&[old_map], &[new_map], &["[].B.gone"]);

    let names = || ["sword", "shield", "bow"].map(String::from).into_iter();
    let old_map: HashMap<_, _> = names().map(|name| (name, old[1].clone())).collect();
    let new_map: HashMap<_, _> = names().map(|name| (name, new[1].clone())).collect();
    loads(&[old_map], &[new_map], &["[].B.gone"]);
}

#[test]
fn fields_change_in_the_type_that_flattens_or_tags() {
    types! {
        struct Old { id: u8, #[serde(flatten)] health: Health }
        struct Max { #[serde(alias = "max")] limit: u64, regen: Option<u8> }
        struct New { #[serde(flatten)] health: Max, id: u16 }
        struct Flat { id: u8, current: u32, max: u32 }

        #[serde(tag = "type")] enum OldAi { Idle, Guard { post: u8, mood: u8 }, Chase { mood: u8 } }
        #[serde(tag = "type")]
        enum NewAi { Chase { mood: u8 }, #[serde(alias = "Guard")] Watch { post: u8 }, Idle { since: Option<u8> } }
    }
    let old = [Old { id: 1, health: health(7) }];
    loads(&old, &[New { id: 1, health: Max { limit: 10, regen: None } }], &["current"]);
    loads(&old, &[Flat { id: 1, current: 7, max: 10 }], &[]);
    loads(&[Flat { id: 1, current: 7, max: 10 }], &old, &[]);
    loads(
        &[OldAi::Chase { mood: 1 }, OldAi::Idle, OldAi::Guard { post: 2, mood: 3 }],
        &[NewAi::Chase { mood: 1 }, NewAi::Idle { since: None }, NewAi::Watch { post: 2 }],
        &["mood"],
    );
}

#[test]
fn a_type_may_read_its_old_form_by_hand() {
    types! {
        #[serde(untagged)] enum Either { Pair(u8, u8), Named { x: u8, y: u8 } }
        #[serde(from = "Either")] struct Point { x: u8, y: u8 }
    }
    impl From<Either> for Point {
        fn from((Either::Pair(x, y) | Either::Named { x, y }): Either) -> Self {
            Self { x, y }
        }
    }
    loads(&[(1u8, 2u8)], &[Point { x: 1, y: 2 }], &[]);
}

#[test]
fn an_error_has_its_whole_path_everywhere() {
    types! {
        struct Old { first: u8, list: Vec<Health>, last: u8 }
        struct New<T> { first: u8, list: Vec<T>, last: u8 }
        struct Narrow { current: u8, max: u8 }
        struct More { current: u32, max: u32, regen: u8 }
    }
    let list = (0..100).map(|index| health(if index == 61 { 300 } else { 1 })).collect();
    let old = [Old { first: 1, list, last: 2 }];
    fails::<Old, New<Narrow>>(&old, "list[61].current`: ");
    fails::<Old, New<More>>(&old, "list[0].regen`: ");
}

#[test]
fn a_number_that_does_not_fit_is_an_error() {
    fails::<u32, u8>(&[1, 300], "300");
    fails::<i8, u32>(&[1, -1], "-1");
    fails::<f32, i32>(&[1.5], "1.5");
    fails::<f64, f32>(&[0.5, 1e300], "1e300");
    fails::<u32, f32>(&[1, 16_777_217], "16777217");
}

#[test]
fn a_changed_kind_is_an_error() {
    types! {
        struct Pair(u32, u32);
        struct Swapped { max: u32, current: u32 }
        enum Mood { Calm, Wild }
    }
    fails::<String, u32>(&["7".into()], "7");
    fails::<u8, bool>(&[1], "1");
    fails::<Option<u8>, u8>(&[None], "expected u8");
    fails::<(u8, u8, u8), (u8, u8)>(&[(1, 2, 3)], "3");
    fails::<Health, Pair>(&[health(1)], "Pair");
    fails::<Pair, Swapped>(&[Pair(1, 2)], "struct");
    fails::<Vec<u32>, Swapped>(&[vec![1, 2]], "struct");
    fails::<BTreeMap<u8, u32>, Swapped>(&[[(0, 1), (1, 2)].into()], "found");
    fails::<BTreeMap<u8, ()>, Mood>(&[[(1, ())].into()], "found");
    fails::<u8, Mood>(&[1], "1");
}

#[test]
fn a_missing_field_is_an_error() {
    types! { struct New { current: u32, max: u32, regen: u32 } }
    fails::<Health, New>(&[health(1)], "regen");
}

#[test]
fn a_removed_variant_is_an_error() {
    types! {
        enum Old { Idle, Flee }
        enum New { Idle, Chase }
    }
    fails::<Old, New>(&[Old::Idle, Old::Flee], "Flee");
}

#[test]
fn a_number_and_an_entity_are_never_taken_for_each_other() {
    types! {
        struct Old { a: u64, b: u8 }
        struct New { #[serde(alias = "a")] x: Entity, #[serde(alias = "b")] y: u8 }
    }
    fails::<u64, Entity>(&[1 << 32], "entity");
    fails::<Entity, u64>(&[Entity::DANGLING], "entity");
    fails::<Option<u64>, Option<Entity>>(&[None, Some(1 << 32)], "entity");
    fails::<Vec<u64>, BTreeSet<Entity>>(&[vec![1 << 32]], "entity");
    fails::<Old, New>(&[Old { a: 1 << 32, b: 0 }], "entity");
}

#[test]
fn a_sequence_becomes_a_set_unless_that_loses_elements() {
    loads(&[vec![2u8, 1]], &[BTreeSet::from([1u8, 2])], &[]);
    fails::<Vec<u8>, BTreeSet<u8>>(&[vec![1], vec![2, 2]], "repeated");
}

#[test]
fn an_error_says_what_was_expected_and_found_and_where() {
    types! {
        struct Item<T> { count: T }
        struct Bag<T> { items: Vec<Item<T>> }
    }
    let mut world = World::new();
    world.spawn((
        StableId::new("hero"),
        Bag { items: vec![Item { count: 1 }, Item { count: 300 }] },
    ));
    let bytes = save(&world, &registry([of::<Bag<i32>>("bag")])).unwrap();
    assert_eq!(
        refusal(&bytes, &registry([of::<Bag<u8>>("bag")])).to_string(),
        "component \"bag\", entity \"hero\", field `items[1].count`: expected u8, found i32 300"
    );
}

#[test]
fn a_key_is_renamed_with_an_alias() {
    let mut world = World::new();
    world.spawn((health(7),));
    let today = registry([of::<Health>("health").aliases(&["hp"])]);
    let bytes = resave(&save(&world, &registry([of::<Health>("hp")])).unwrap(), &today);
    assert_eq!(
        only::<Health>(&load(&bytes, &registry([of::<Health>("health")])).unwrap().0),
        health(7)
    );
}

#[test]
fn a_declared_drop_is_listed_and_is_no_loss() {
    types! { struct New { max: u32 } }
    let mut world = World::new();
    world.spawn((vec![health(7)],));
    let (bytes, mut today) =
        (save(&world, &registry_of::<Vec<Health>>()).unwrap(), registry_of::<Vec<New>>());
    assert!(!load(&bytes, &today).unwrap().1.is_lossless());
    today.declare_dropped("value", &["[].current"]);
    let (_, restored) = load(&bytes, &today).unwrap();
    assert_eq!((dropped(&restored), restored.is_lossless()), (vec!["[].current"], true));
}
