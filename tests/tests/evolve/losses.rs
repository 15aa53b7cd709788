//! Losses that serde does not report. A load that has one lists it, and is not lossless.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::slice::from_ref;

use super::no_code::loads;
use super::*;

/// What is listed after loading `old` as `New`, which must not count as lossless.
#[track_caller]
fn lost<Old: Saved, New: Saved>(old: impl IntoIterator<Item = Old>) -> Vec<String> {
    let (_, restored) = reload::<Old, New>(old).unwrap();
    assert!(!restored.is_lossless());
    dropped(&restored).into_iter().map(String::from).collect()
}

#[test]
fn keys_that_an_alias_makes_equal() {
    types! {
        #[derive(Eq, PartialOrd, Ord, Hash)] enum Old { Oak, Elm, Iron }
        #[derive(Eq, PartialOrd, Ord, Hash)] enum New { #[serde(alias = "Oak", alias = "Elm")] Wood, Iron }
    }
    let apart = BTreeMap::from([(Old::Oak, 1u8), (Old::Iron, 2)]);
    let merged = BTreeMap::from([(Old::Oak, 1u8), (Old::Elm, 2), (Old::Iron, 3)]);
    loads(from_ref(&apart), &[BTreeMap::from([(New::Wood, 1u8), (New::Iron, 2)])], &[]);
    loads(from_ref(&merged), &[BTreeMap::from([(New::Wood, 2u8), (New::Iron, 3)])], &["[]"]);

    // The same shape first loses nothing, and then does.
    let elm = BTreeMap::from([(Old::Elm, 1u8)]);
    assert!(reload::<_, HashMap<New, u8>>([apart.clone(), elm]).unwrap().1.is_lossless());
    assert_eq!(lost::<_, HashMap<New, u8>>([apart, merged]), ["[]"]);

    assert_eq!(lost::<_, BTreeSet<New>>([BTreeSet::from([Old::Oak, Old::Elm])]), ["[]"]);
    let by_name = BTreeMap::from([("Oak".to_owned(), 1u8), ("Elm".to_owned(), 2)]);
    assert_eq!(lost::<_, BTreeMap<New, u8>>([by_name]), ["[]"]);
}

#[test]
fn keys_that_a_declared_drop_makes_equal() {
    types! {
        #[derive(Eq, PartialOrd, Ord)] struct Old { x: u8, floor: u8 }
        #[derive(Eq, PartialOrd, Ord)] struct New { x: u8 }
    }
    let floors = |floors: u8| (0..floors).map(|floor| (Old { x: 1, floor }, floor)).collect();
    let world = World::from_iter([(floors(1),), (floors(2),)] as [(BTreeMap<Old, u8>,); 2]);
    let bytes = save(&world, &registry_of::<BTreeMap<Old, u8>>()).unwrap();
    let mut today = registry_of::<BTreeMap<New, u8>>();
    today.declare_dropped("value", &["[].floor"]);
    assert!(!load(&bytes, &today).unwrap().1.is_lossless());
}

#[test]
fn a_flattened_option_that_turns_none() {
    types! {
        struct Old { fuel: u16 }
        struct More { fuel: u16, cargo: u8 }
        struct Narrow { #[serde(default, skip_serializing_if = "is_zero")] fuel: u8 }
        struct Ship<T> { id: u8, #[serde(flatten)] engine: Option<T> }
    }
    fn is_zero(fuel: &u8) -> bool {
        *fuel == 0
    }
    let ship = |fuel| Ship { id: 1, engine: Some(Old { fuel }) };
    loads(&[ship(3)], &[Ship::<More> { id: 1, engine: None }], &["fuel"]);
    assert!(reload::<_, Ship<Narrow>>([ship(0), ship(3)]).unwrap().1.is_lossless());
    assert_eq!(lost::<_, Ship<Narrow>>([ship(0), ship(3), ship(300)]), ["fuel"]);
}

#[test]
fn a_variant_that_falls_to_other() {
    types! {
        enum Old { Bow, Sling, Axe }
        enum New { #[serde(alias = "Axe")] Hatchet, Bow, #[serde(other)] Junk }
        #[serde(tag = "is")] enum OldTagged { Bow, Sling, Axe }
        #[serde(tag = "is")] enum NewTagged { #[serde(alias = "Axe")] Hatchet, Bow, #[serde(other)] Junk }
        enum Open { Bow, #[serde(untagged)] Modded(String) }
    }
    loads(&[Old::Bow, Old::Axe], &[New::Bow, New::Hatchet], &[]);
    loads(&[Old::Bow, Old::Axe, Old::Sling], &[New::Bow, New::Hatchet, New::Junk], &["Sling"]);
    loads(&[OldTagged::Axe, OldTagged::Sling], &[NewTagged::Hatchet, NewTagged::Junk], &["Sling"]);
    loads(&[Old::Bow, Old::Sling], &[Open::Bow, Open::Modded("Sling".into())], &["Sling"]);
    assert_eq!(lost::<_, New>(["Bow".to_owned(), "Club".to_owned()]), ["Club"]);
}

#[test]
fn a_variant_that_falls_to_another_untagged_one() {
    types! {
        #[serde(untagged)] enum Shot<T> { Fire { power: u8, heat: T }, Plain { power: u8 } }
    }
    let old = [1u16, 300].map(|heat| Shot::Fire { power: 1, heat });
    loads(&old, &[Shot::Fire { power: 1, heat: 1u8 }, Shot::Plain { power: 1 }], &["heat"]);
}

#[test]
fn repeats_that_any_set_drops() {
    /// Keeps the order of insertion, and has no name that tells what it is.
    #[derive(Serialize, Clone, Debug, PartialEq)]
    struct Tags(Vec<u8>);
    impl<'de> serde::de::Visitor<'de> for Tags {
        type Value = Self;
        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a sequence")
        }
        fn visit_seq<A: serde::de::SeqAccess<'de>>(mut self, mut all: A) -> Result<Self, A::Error> {
            while let Some(tag) = all.next_element()? {
                if !self.0.contains(&tag) {
                    self.0.push(tag);
                }
            }
            Ok(self)
        }
    }
    impl<'de> Deserialize<'de> for Tags {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_seq(Self(Vec::new()))
        }
    }
    loads(&[vec![2u8, 1]], &[Tags(vec![2, 1])], &[]);
    loads(&[vec![2u8, 1], vec![2, 2, 1]], &[Tags(vec![2, 1]), Tags(vec![2, 1])], &["[]"]);
}

#[test]
fn a_field_that_is_still_written_and_no_longer_read() {
    types! { struct New { #[serde(skip_deserializing)] current: u32, max: u32 } }
    let new = New { current: 0, max: 10 };
    loads(&[health(0)], from_ref(&new), &[]);
    loads(&[health(0), health(4)], &[new.clone(), new], &["current"]);
}

#[test]
fn a_marker_that_is_wrapped_in_an_option_is_never_none() {
    loads(&[Marker], &[Some(Marker)], &[]);
    loads(&[(Marker, vec![Marker; 2])], &[(Some(Marker), vec![Some(Marker); 2])], &[]);
}

#[test]
fn a_loss_behind_thousands_of_names() {
    types! {
        enum Old { Axe, Sling }
        enum New { #[serde(alias = "Axe")] Hatchet, #[serde(other)] Junk }
        struct Monster<W> { name: String, weapon: W }
    }
    // Each name could be a tag, and there are more than a load has tests for.
    let weapons = std::iter::repeat_n(Old::Axe, 4200).chain([Old::Sling]);
    let horde = weapons.enumerate().map(|(at, weapon)| Monster { name: at.to_string(), weapon });
    assert_eq!(lost::<_, Vec<Monster<New>>>([Vec::from_iter(horde)]), ["[].weapon.Sling"]);
}

#[test]
fn a_tag_that_falls_to_other_in_a_set() {
    types! {
        #[derive(Eq, PartialOrd, Ord)] #[serde(tag = "is")] enum Old { Axe, Sling }
        #[derive(Eq, PartialOrd, Ord)] #[serde(tag = "is")]
        enum New { #[serde(alias = "Axe")] Hatchet, #[serde(other)] Junk }
    }
    assert_eq!(lost::<_, BTreeSet<New>>([BTreeSet::from([Old::Axe, Old::Sling])]), ["[].is.Sling"]);
}

#[test]
fn a_loss_behind_hundreds_of_declared_ones() {
    types! {
        struct Old { perks: Vec<String>, class: String }
        enum Known { Stealth, #[serde(other)] Gone }
        struct New { perks: Vec<Known>, class: Known }
    }
    let old = Old { perks: (0..300).map(|at| format!("p{at}")).collect(), class: "Bard".into() };
    let bytes = save(&World::from_iter([(old,)]), &registry_of::<Old>()).unwrap();
    let mut today = registry_of::<New>();
    today.declare_dropped("value", &["perks"]);
    assert!(!load(&bytes, &today).unwrap().1.is_lossless());
}
