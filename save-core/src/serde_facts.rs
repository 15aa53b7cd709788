//! All that the library assumes of serde's messages and of the names that `type_name` gives.
//!
//! Neither is promised, and a game resolves its own serde and brings its own compiler. Yet only a
//! message tells which field an alias went to, and only a name tells a set from a list. So each
//! assumption is a small function here, and [`check`] tries them all on sample types, once in a
//! process, before any value of the game is written or read. If one has stopped holding, every
//! save and load fails and says which, so a developer hears of it before a player gets a wrong
//! value.
//!
//! A few only open a faster path or improve a message. Those say so, and [`check`] leaves them to
//! the tests.

use std::any::{Any, type_name};
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, VecDeque};
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::value::{BytesDeserializer, Error as PlainError, MapDeserializer, UnitDeserializer};
use serde::de::{DeserializeOwned, IgnoredAny};
use twox_hash::XxHash3_64;

use crate::{Error, ErrorKind, Result};

// Names of types.

/// Whether the type is a collection whose order does not count.
#[cold]
pub(crate) fn is_unordered(type_name: &str) -> bool {
    let outer = type_name.split('<').next().unwrap_or_default();
    // Sorted collections count too: the order of entities changes when they are remapped.
    ["HashSet", "HashMap", "BTreeSet", "BTreeMap", "BinaryHeap"]
        .iter()
        .any(|end| outer.ends_with(end))
        && !keeps_order(type_name)
}

/// Whether the type is a map or set that remembers the order of its entries.
#[cold]
pub(crate) fn keeps_order(type_name: &str) -> bool {
    let outer = without_pointers(type_name).split('<').next().unwrap_or_default();
    ["LinkedHashMap", "LinkedHashSet", "IndexMap", "OrderMap", "OrderedMap", "LruCache", "VecMap"]
        .iter()
        .any(|end| outer.ends_with(end))
}

/// Whether the type is a set.
#[cfg(feature = "compat")]
pub(crate) fn drops_repeats(type_name: &str) -> bool {
    type_name.split('<').next().is_some_and(|outer| outer.ends_with("Set"))
}

/// Whether the type is a number that cannot be zero.
#[cfg(feature = "compat")]
pub(crate) fn is_non_zero(type_name: &str) -> bool {
    crate_of(type_name) == "core" && short_name(type_name).starts_with("NonZero")
}

/// Whether the type is a sequence that keeps repeated elements. A wrong `false` only costs time.
pub(crate) fn is_list(type_name: &str) -> bool {
    let outer = type_name.split('<').next().unwrap_or_default();
    outer.starts_with('[')
        || ["Vec", "Deque", "LinkedList", "Vector"].iter().any(|end| outer.ends_with(end))
}

/// The name of `T`, given that of `T`, `&T`, `Box<T>` or `Arc<T>`.
pub(crate) fn without_pointers(mut name: &str) -> &str {
    loop {
        name = name.trim_start_matches('&');
        let boxed = name.strip_prefix("alloc::boxed::Box<");
        let inside = boxed.or(name.strip_prefix("alloc::sync::Arc<"));
        match inside.and_then(|inside| inside.strip_suffix('>')) {
            Some(inner) => name = inner,
            None => return name,
        }
    }
}

/// The name of `T`, given that of a standard type which serde writes as the `T` in it.
pub(crate) fn without_wrappers(mut name: &str) -> &str {
    const WRAPPERS: [&str; 9] =
        ["Rc", "Cow", "Cell", "RefCell", "Mutex", "RwLock", "Reverse", "Wrapping", "Saturating"];
    loop {
        name = without_pointers(name);
        let Some((outer, inside)) = name.split_once('<') else { return name };
        if !is_standard_type(outer) || !WRAPPERS.contains(&short_name(outer)) {
            return name;
        }
        let Some(inner) = inside.strip_suffix('>') else { return name };
        name = inner.trim_start_matches("'_, ");
    }
}

/// Whether a type of this name could write a value of one of the game's types as its own, as one
/// that is `transparent` does. A primitive, a tuple or a `Vec` cannot, nor can an `Entity`.
pub(crate) fn may_wrap_games_type(type_name: &str) -> bool {
    let name = without_wrappers(type_name);
    let outer = name.split(['<', '(', '[']).next().unwrap_or_default();
    !is_standard_type(outer) && !matches!(crate_of(outer), "hecs" | "save_hecs")
}

/// A number for a type's name that is the same for `T`, `&T` and a smart pointer to `T`.
pub(crate) fn type_mark(name: &str) -> u64 {
    XxHash3_64::oneshot(without_pointers(name).as_bytes())
}

/// Whether both are names of one type, or of pointers to it.
pub(crate) fn is_same_type(one: &str, other: &str) -> bool {
    without_pointers(one) == without_pointers(other)
}

/// The name of a type as its declaration has it, without its module and its parameters.
pub fn short_name(type_name: &str) -> &str {
    let outer = without_pointers(type_name).split('<').next().unwrap_or_default();
    outer.rsplit("::").next().unwrap_or_default()
}

/// The crate that declares the type, function or closure of this name.
pub fn crate_of(type_name: &str) -> &str {
    let name = without_pointers(type_name).trim_start_matches('<');
    name.split("::").next().unwrap_or_default()
}

/// Whether the type is made of nothing but primitives and the standard library's types.
pub fn is_standard_type(type_name: &str) -> bool {
    let mut paths = type_name.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
    paths.all(|path| !path.contains("::") || matches!(crate_of(path), "core" | "alloc" | "std"))
}

/// Whether the type is a map. A wrong `false` costs time, or keeps a patch from some of its entries.
pub(crate) fn is_map(type_name: &str) -> bool {
    type_name.contains('<') && short_name(type_name).ends_with("Map")
}

/// Whether the type is `serde_json`'s value, whose objects are maps.
pub(crate) fn is_json_value(type_name: &str) -> bool {
    crate_of(type_name) == "serde_json"
}

/// Whether values of many types may arrive under this one's name: a trait object, or a buffer of
/// serde or typetag. Their buffers are private and may be renamed, so every type of those crates
/// counts as one. A wrong `true` only costs time.
pub(crate) fn is_erased(type_name: &str) -> bool {
    let own_crate = without_pointers(type_name).split("::").next().unwrap_or_default();
    matches!(own_crate, "serde" | "serde_core" | "typetag")
        || ["dyn ", "erased_serde::", "::Content"].iter().any(|mark| type_name.contains(mark))
}

/// Whether a field or an entry whose value has this type says which variant of a `#[serde(tag)]` enum
/// the others belong to. serde writes that as a bare `str`, which no field can be, or as its own type.
pub(crate) fn is_tag(type_name: &str) -> bool {
    type_name == "str" || matches!(crate_of(type_name), "serde" | "serde_core")
}

/// Whether the visitor is a derived one. This only opens a faster path.
pub(crate) fn is_derived_visitor(type_name: &str) -> bool {
    type_name.contains("::__Visitor")
}

/// Whether the type is the enum without data that a derived `Deserialize` reads a variant's name
/// as. This only opens a faster path.
#[inline]
pub(crate) fn is_derived_identifier(type_name: &str) -> bool {
    type_name.ends_with("::__Field")
}

/// Whether the visitor is serde's own for a standard type. This only opens a faster path.
#[inline]
pub(crate) fn is_standard_visitor(type_name: &str) -> bool {
    type_name.starts_with("serde_core::de::impls::")
}

/// Whether the type or visitor is of a crate whose visitors take every value that its types write.
/// A wrong `false` only costs time.
pub(crate) fn reads_all_it_writes(type_name: &str) -> bool {
    const CRATES: [&str; 10] = [
        "core",
        "alloc",
        "std",
        "save_hecs",
        "glam",
        "nalgebra",
        "uuid",
        "smol_str",
        "serde_bytes",
        "bytes",
    ];
    CRATES.contains(&crate_of(type_name))
}

/// Whether a type that is not derived reads with a visitor of its own, which may refuse some
/// values. The standard types and the collections refuse none.
pub(crate) fn has_own_visitor(type_name: &str) -> bool {
    let outer = type_name.split(['<', '(', '[']).next().unwrap_or_default();
    outer.contains("::")
        && !reads_all_it_writes(outer)
        && !(outer.len() < type_name.len()
            && (is_list(outer) || is_unordered(outer) || keeps_order(outer)))
}

// Messages.

/// How the message for a missing field starts. The name follows.
pub(crate) const MISSING: &str = "missing field `";

/// The name between the backquote that `start` ends with and the next one.
fn quoted_after<'a>(message: &'a str, start: &str) -> Option<&'a str> {
    Some(message.strip_prefix(start)?.split_once('`')?.0)
}

/// The field that the message says is missing.
pub fn missing_field(message: &str) -> Option<&str> {
    quoted_after(message, MISSING)
}

/// The field that the message says was given twice, by its own name even if an alias was given.
pub(crate) fn duplicate_field(message: &str) -> Option<&str> {
    message.strip_prefix("duplicate field `")?.strip_suffix('`')
}

/// The variant that the message says an enum does not have.
pub fn unknown_variant(message: &str) -> Option<&str> {
    quoted_after(message, "unknown variant `")
}

/// The variants that the enum has, in a message about an [`unknown_variant`].
pub fn known_variants(message: &str) -> Option<Vec<String>> {
    unknown_variant(message)?;
    // Every second piece is quoted, and the first of those is the unknown one.
    Some(message.split('`').skip(3).step_by(2).map(String::from).collect())
}

/// Whether an untagged enum has refused a value.
pub(crate) fn fits_no_variant(message: &str) -> bool {
    message.contains("did not match any variant")
}

/// Whether a visitor that is `expecting` this belongs to an internally tagged enum.
#[cfg(feature = "compat")]
pub(crate) fn is_internally_tagged(expecting: &str) -> bool {
    expecting.starts_with("internally tagged")
}

/// What a type wanted in place of the value that it refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wanted {
    Struct,
    /// A list, tuple or array.
    Sequence,
    Other,
}

/// What the message says was wanted.
pub(crate) fn wanted(message: &str) -> Wanted {
    let Some((_, wanted)) = message.split_once(", expected ") else { return Wanted::Other };
    if ["tuple", "array", "sequence"].iter().any(|word| wanted.contains(word)) {
        Wanted::Sequence
    } else if wanted.starts_with("struct") {
        Wanted::Struct
    } else {
        Wanted::Other
    }
}

/// Whether serde's buffer has refused a unit on behalf of a struct, or of the fields of a variant.
/// If this fails to tell, the refusal stands and is reported.
pub(crate) fn refuses_unit_for_struct(message: &str) -> bool {
    message.contains("unit value, expected struct ")
}

/// Whether serde's buffer has refused bytes on behalf of the scalar type of this name.
pub(crate) fn wants_instead_of_bytes(message: &str, scalar: &str) -> bool {
    let Some((found, wanted)) = message.split_once(", expected ") else { return false };
    found.ends_with("byte array")
        && match scalar {
            "unit" => wanted == "unit" || wanted.starts_with("unit "),
            "bool" => wanted == "a boolean",
            "char" => wanted == "a character",
            "string" => wanted == "a string",
            "u64" => wanted == "u64" || wanted == "usize",
            "i64" => wanted == "i64" || wanted == "isize",
            number => wanted == number,
        }
}

/// Whether a value was refused for its kind or its parts, and not by a conversion or a check.
pub(crate) fn is_about_shape(message: &str) -> bool {
    message.contains(", expected ") || missing_field(message).is_some() || fits_no_variant(message)
}

/// A derived struct or enum, as it calls itself when it refuses a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Refuser {
    kind: &'static str,
    pub name: String,
}

impl Refuser {
    pub(crate) fn is_plain_enum(&self) -> bool {
        self.kind == "enum "
    }

    pub(crate) fn is_untagged(&self) -> bool {
        self.kind == "untagged enum "
    }

    pub(crate) fn is_internally_tagged(&self) -> bool {
        self.kind == "internally tagged enum "
    }
}

/// What the message, of serde's or of the decoder's, says was expected.
fn expectation(message: &str) -> Option<&str> {
    if let Some((_, untagged)) = message.split_once("did not match any variant of ") {
        return Some(untagged);
    }
    let ours = message.strip_prefix("expected ").and_then(|rest| rest.split(", found ").next());
    ours.or_else(|| Some(message.rsplit_once(", expected ")?.1))
}

/// The struct or enum that has refused a value with this message.
pub(crate) fn refuser(message: &str) -> Option<Refuser> {
    const KINDS: [&str; 7] = [
        "struct ",
        "tuple struct ",
        "unit struct ",
        "enum ",
        "untagged enum ",
        "internally tagged enum ",
        "adjacently tagged enum ",
    ];
    let expected = expectation(message).filter(|_| !wants_variant_data(message))?;
    let kind = KINDS.into_iter().find(|kind| expected.starts_with(kind))?;
    // A length may follow the name.
    Some(Refuser { kind, name: expected[kind.len()..].split(' ').next()?.to_owned() })
}

/// Whether the fields of a variant were wanted.
pub(crate) fn wants_variant_data(message: &str) -> bool {
    expectation(message)
        .is_some_and(|it| it.starts_with("struct variant ") || it.starts_with("tuple variant "))
}

/// Whether bytes were refused after serde had buffered them, and not by the decoder.
pub(crate) fn is_from_buffer(message: &str) -> bool {
    message.contains("byte array, expected ") || fits_no_variant(message)
}

/// Whether a float was refused. If this fails to tell, the refusal stands and is reported.
#[cfg(feature = "fields")]
pub(crate) fn refuses_a_float(message: &str) -> bool {
    message.contains("floating point")
}

/// serde_json's message without the position at its end. This only improves a message.
#[cfg(feature = "fields")]
pub(crate) fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    message.strip_suffix(&position).unwrap_or(&message).to_owned()
}

/// Whether serde_json met a control character in a string. This only improves a message.
#[cfg(feature = "fields")]
pub(crate) fn is_about_a_control_character(error: &serde_json::Error) -> bool {
    error.to_string().starts_with("control character")
}

// The check.

/// An assumption in words, and whether it holds in this build.
type Fact = (&'static str, fn() -> bool);

const FACTS: &[Fact] = &[
    ("the name of a set or map ends with its kind", || {
        let unordered = [
            type_name::<&HashSet<u8>>(),
            type_name::<&HashMap<u8, u8>>(),
            type_name::<&BTreeSet<u8>>(),
            type_name::<&BTreeMap<u8, u8>>(),
            type_name::<&BinaryHeap<u8>>(),
        ];
        let ordered = [type_name::<&Vec<HashSet<u8>>>(), type_name::<&VecDeque<u8>>()];
        unordered.into_iter().all(is_unordered) && !ordered.into_iter().any(is_unordered)
    }),
    ("different types have different names", || {
        type_mark(type_name::<Vec<SampleStruct>>()) != type_mark(type_name::<Vec<SampleUntagged>>())
    }),
    ("a name shows a trait object, and a type of serde's", || {
        is_erased(type_name::<Box<dyn Any>>()) && is_erased(type_name::<&IgnoredAny>())
    }),
    ("serde names a field that is missing", || {
        missing_field(&refusal_of_fields::<SampleStruct>(&[])) == Some("field")
    }),
    ("serde names a field that is given twice", || {
        duplicate_field(&refusal_of_fields::<SampleStruct>(&["alias", "alias"])) == Some("field")
    }),
    ("serde says whether it wanted a struct or a sequence", || {
        wanted(&refusal_of_unit::<SampleStruct>()) == Wanted::Struct
            && wanted(&refusal_of_unit::<(u8,)>()) == Wanted::Sequence
            && wanted(&refusal_of_unit::<[u8; 1]>()) == Wanted::Sequence
            && wanted(&refusal_of_unit::<Vec<u8>>()) == Wanted::Sequence
    }),
    ("serde says that no variant of an untagged enum fits", || {
        fits_no_variant(&refusal_of_unit::<SampleUntagged>())
    }),
    ("serde names the scalar that it wanted", || {
        wants_instead_of_bytes(&refusal_of_bytes::<u64>(), "u64")
            && wants_instead_of_bytes(&refusal_of_bytes::<String>(), "string")
            && wants_instead_of_bytes(&refusal_of_bytes::<()>(), "unit")
    }),
    ("a struct or enum names itself when it refuses a value", || {
        let named = |message: String| refuser(&message).map(|it| it.name);
        named(refusal_of_bytes::<SampleStruct>()).as_deref()
            == Some(short_name(type_name::<SampleStruct>()))
            && refuser(&refusal_of_bytes::<SampleUntagged>()).is_some_and(|it| it.is_untagged())
            && is_from_buffer(&refusal_of_bytes::<SampleStruct>())
    }),
    ("a name shows the crate of each type in it", || {
        crate_of(type_name::<SampleStruct>()) == crate_of(module_path!())
            && is_standard_type(type_name::<Vec<(u8, String)>>())
            && !is_standard_type(type_name::<Vec<SampleStruct>>())
    }),
    #[cfg(feature = "compat")]
    ("serde says that an enum is internally tagged", || {
        let refusal = refusal_of_unit::<SampleTagged>();
        refusal.split_once(", expected ").is_some_and(|(_, it)| is_internally_tagged(it))
    }),
    #[cfg(feature = "compat")]
    ("serde lists the variants of an enum", || {
        let entries = MapDeserializer::<_, PlainError>::new([("tag", "C")].into_iter());
        let refusal = message_of(SampleTagged::deserialize(entries));
        unknown_variant(&refusal) == Some("C")
            && known_variants(&refusal).is_some_and(|known| known == ["A", "B"])
    }),
];

// Cargo gives a build one version of serde_derive, so these are derived as the game's types are.

#[derive(Deserialize)]
struct SampleStruct {
    #[serde(rename = "field", alias = "alias")]
    _field: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum SampleUntagged {
    Only(#[expect(dead_code)] bool),
}

#[cfg(feature = "compat")]
#[derive(Deserialize)]
#[serde(tag = "tag")]
enum SampleTagged {
    A,
    B,
}

fn message_of<T>(outcome: Result<T, PlainError>) -> String {
    outcome.err().map(|error| error.to_string()).unwrap_or_default()
}

fn refusal_of_unit<T: DeserializeOwned>() -> String {
    message_of(T::deserialize(UnitDeserializer::new()))
}

fn refusal_of_bytes<T: DeserializeOwned>() -> String {
    message_of(T::deserialize(BytesDeserializer::new(&[0xff])))
}

fn refusal_of_fields<T: DeserializeOwned>(names: &[&str]) -> String {
    message_of(T::deserialize(MapDeserializer::new(names.iter().map(|&name| (name, ())))))
}

/// Fails if an assumption that a value depends on does not hold in this build.
pub(crate) fn check() -> Result<()> {
    #[cfg(test)]
    if let Some(facts) = tests::OTHER_FACTS.get() {
        return check_all(facts);
    }
    static OUTCOME: LazyLock<Result<()>> = LazyLock::new(|| check_all(FACTS));
    OUTCOME.clone()
}

fn check_all(facts: &[Fact]) -> Result<()> {
    for (fact, holds) in facts {
        if !holds() {
            let message = format!(
                "save-hecs {} relies on this, and with this serde and compiler it does not hold: \
                 {fact}; update save-hecs, or go back to the earlier serde or compiler",
                env!("CARGO_PKG_VERSION"),
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    }
    Ok(())
}

#[cfg(test)]
pub(crate) mod tests {
    use std::cell::Cell;
    use std::sync::Arc;

    use serde::de::value::SeqDeserializer;
    use serde::de::{Deserializer, Error as _, Visitor};

    use super::*;

    thread_local! {
        /// What [`check`] tries on this thread instead of the real facts.
        pub(crate) static OTHER_FACTS: Cell<Option<&'static [Fact]>> = const { Cell::new(None) };
    }

    #[test]
    fn every_fact_holds() {
        for (fact, holds) in FACTS {
            assert!(holds(), "{fact}");
        }
    }

    #[test]
    fn other_names_and_messages_are_not_taken_for_these() {
        assert!(!is_erased(type_name::<Box<SampleStruct>>()));
        assert_eq!(wanted(&refusal_of_unit::<u8>()), Wanted::Other);
        let other = refusal_of_unit::<SampleStruct>();
        assert_eq!(
            [missing_field, duplicate_field, unknown_variant].map(|it| it(&other)),
            [None; 3]
        );
        assert!(!fits_no_variant(&other));
    }

    #[cfg(feature = "json")]
    #[test]
    fn a_tag_is_told_from_other_text() {
        assert!(is_tag(type_name::<str>()));
        assert!(!is_tag(type_name::<&str>()) && !is_tag(type_name::<String>()));
        assert!(is_json_value(type_name::<serde_json::Value>()));
    }

    #[test]
    fn only_a_visitor_that_may_refuse_a_value_counts_as_its_own() {
        assert!(has_own_visitor("game::Callsign") && has_own_visitor("game::Grid<u8>"));
        let others = ["(game::A, u8)", "[game::A; 2]", "glam::f32::vec3::Vec3", "uuid::Uuid"];
        assert!(!others.into_iter().any(has_own_visitor));
    }

    #[test]
    fn lists_are_told_from_sets() {
        assert!(is_list(type_name::<Vec<u8>>()) && is_list(type_name::<VecDeque<u8>>()));
        assert!(!is_list(type_name::<BTreeSet<Vec<u8>>>()) && !is_list("indexmap::IndexSet<u8>"));
    }

    #[cfg(feature = "compat")]
    #[test]
    fn only_a_set_drops_repeats() {
        assert!(drops_repeats(type_name::<HashSet<u8>>()));
        assert!(!drops_repeats(type_name::<BinaryHeap<BTreeSet<u8>>>()));
    }

    #[test]
    fn a_variant_is_not_taken_for_a_struct() {
        #[derive(Deserialize)]
        #[serde(tag = "tag")]
        enum Order {
            Go { _to: u8 },
        }
        let tagged = refuser(&refusal_of_bytes::<Order>()).unwrap();
        assert!(tagged.is_internally_tagged() && tagged.name == "Order");
        let short = message_of(Order::deserialize(SeqDeserializer::new(["Go"].into_iter())));
        assert!(wants_variant_data(&short) && refuser(&short).is_none(), "{short}");
        assert!(refuser("expected enum Side, found bytes").unwrap().is_plain_enum());
        assert!(is_map(type_name::<HashMap<u8, u8>>()) && !is_map("game::TileMap"));
    }

    #[test]
    fn each_scalar_is_told_by_its_refusal() {
        let refusals = [
            ("bool", refusal_of_bytes::<bool>()),
            ("char", refusal_of_bytes::<char>()),
            ("u64", refusal_of_bytes::<usize>()),
            ("i64", refusal_of_bytes::<isize>()),
            ("f32", refusal_of_bytes::<f32>()),
        ];
        for (scalar, refusal) in refusals {
            assert!(wants_instead_of_bytes(&refusal, scalar), "{refusal}");
            assert!(!wants_instead_of_bytes(&refusal, "u8") && is_about_shape(&refusal));
        }
        assert!(!is_about_shape("invalid entity"));
    }

    #[test]
    fn a_renamed_buffer_of_serdes_still_counts_as_erased() {
        assert!(is_erased("&alloc::boxed::Box<serde::private::ser::buffer::Buffered>"));
    }

    #[test]
    fn a_pointer_has_the_mark_of_its_target() {
        let names = [type_name::<&u8>(), type_name::<Box<u8>>(), type_name::<&Arc<Box<u8>>>()];
        assert_eq!(names.map(type_mark), [type_mark("u8"); 3]);
    }

    /// Refuses every type with the name of its visitor.
    struct VisitorName;

    impl<'de> Deserializer<'de> for VisitorName {
        type Error = PlainError;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, PlainError> {
            Err(PlainError::custom(type_name::<V>()))
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
        }
    }

    #[test]
    fn the_faster_paths_are_open() {
        let derived = message_of(SampleStruct::deserialize(VisitorName));
        let standard = message_of(Vec::<u8>::deserialize(VisitorName));
        assert!(is_derived_visitor(&derived) && !is_derived_visitor(&standard));
        assert!(is_standard_visitor(&standard) && !is_standard_visitor(&derived));
    }

    #[cfg(feature = "fields")]
    #[test]
    fn the_messages_of_serde_json_are_understood() {
        let float = serde_json::from_str::<u8>("1.0").unwrap_err();
        assert!(refuses_a_float(&float.to_string()) && !is_about_a_control_character(&float));
        assert!(without_position(&float).ends_with("expected u8"));
        let control = serde_json::from_str::<String>("\"\t\"").unwrap_err();
        assert!(is_about_a_control_character(&control) && !refuses_a_float(&control.to_string()));
    }
}
