//! The compatibility test on random types: no finding without harm, and none missed with it.
//!
//! A type cannot be declared at run time. So [`Generated`] reads by a [`Type`] in a thread-local,
//! with the calls that serde's derive would make.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;
use std::num::NonZeroU8;

use fastrand::Rng;
use save_hecs::compat::{self, Options};
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error as _, IgnoredAny, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::*;

#[derive(Clone, Debug)]
enum Type {
    Leaf(Leaf),
    Option(Box<Type>),
    Newtype(Box<Type>),
    List(Box<Type>),
    Map(Box<[Type; 2]>),
    Tuple(Vec<Type>),
    Struct(Vec<Member>),
    Enum(Vec<Member>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Leaf {
    U8,
    U16,
    U64,
    I32,
    F64,
    Bool,
    Text,
    Entity,
    NonZero,
    Address,
    Set,
}

/// A field or variant.
#[derive(Clone, Debug)]
struct Member {
    /// Its name, and then its aliases.
    names: Vec<&'static str>,
    has_default: bool,
    of: Type,
}

impl Member {
    fn new(rng: &mut Rng, of: Type) -> Self {
        Self { names: vec![new_name(rng)], has_default: false, of }
    }

    fn is_required(&self) -> bool {
        !self.has_default && !matches!(self.of, Type::Option(_))
    }
}

fn new_name(rng: &mut Rng) -> &'static str {
    (0..8).map(|_| rng.lowercase()).collect::<String>().leak()
}

fn random_type(rng: &mut Rng, depth: u32) -> Type {
    use Leaf::*;
    let leaves = [U8, U16, U64, I32, F64, Bool, Text, Entity, NonZero, Address, Set];
    if depth == 0 || depth < 4 && rng.u8(..4) == 0 {
        return Type::Leaf(rng.choice(leaves).unwrap());
    }
    let mut parts: Vec<Type> = (0..rng.u8(2..4)).map(|_| random_type(rng, depth - 1)).collect();
    let mut members: Vec<Member> = parts.iter().map(|it| Member::new(rng, it.clone())).collect();
    members[0].has_default = rng.bool();
    match rng.u8(..10) {
        0 => Type::Option(parts.remove(0).into()),
        1 => Type::Newtype(parts.remove(0).into()),
        2 => Type::List(parts.remove(0).into()),
        3 => Type::Map([parts.remove(0), parts.remove(0)].into()),
        4 => Type::Tuple(parts),
        5 | 6 => Type::Enum(members),
        _ => Type::Struct(members),
    }
}

impl Type {
    /// Itself or a random type within it.
    fn somewhere(&mut self, rng: &mut Rng) -> &mut Self {
        if rng.u8(..5) == 0 {
            return self;
        }
        let part = match self {
            Self::Leaf(_) => return self,
            Self::Option(inner) | Self::Newtype(inner) | Self::List(inner) => Some(&mut **inner),
            Self::Map(parts) => rng.choice(parts.iter_mut()),
            Self::Tuple(parts) => rng.choice(parts),
            Self::Struct(all) | Self::Enum(all) => rng.choice(all).map(|member| &mut member.of),
        };
        part.unwrap().somewhere(rng)
    }

    /// Makes one of the changes that the manual says need no step.
    fn change_harmlessly(&mut self, rng: &mut Rng) {
        let added = random_type(rng, 1);
        match (&mut *self, rng.u8(..4)) {
            (Self::Leaf(leaf @ Leaf::U8), 0..3) => *leaf = Leaf::U16,
            (Self::Leaf(leaf @ Leaf::U16), 0..3) => *leaf = Leaf::I32,
            (Self::Leaf(leaf @ Leaf::I32), 0..3) => *leaf = Leaf::F64,
            (Self::Struct(all) | Self::Enum(all), 0) => rng.shuffle(all),
            (Self::Struct(all) | Self::Enum(all), 1) => all[0].names.insert(0, new_name(rng)),
            (Self::Struct(all) | Self::Enum(all), 2) => {
                all.insert(0, Member { has_default: true, ..Member::new(rng, added) });
            }
            (Self::Struct(all), _) => all.push(Member::new(rng, Self::Option(added.into()))),
            // A newtype around an option would make its field a required one.
            (Self::Option(_), _) => {}
            (_, 0 | 1) => *self = Self::Newtype(self.clone().into()),
            _ => *self = Self::Option(self.clone().into()),
        }
    }

    /// Makes a change after which some old value would not load whole.
    fn change_harmfully(&mut self, rng: &mut Rng) {
        let added = Self::Tuple(vec![random_type(rng, 1)]);
        match (&mut *self, rng.u8(..3)) {
            (Self::Leaf(leaf), _) => {
                *leaf = match *leaf {
                    Leaf::U16 | Leaf::Bool | Leaf::Text | Leaf::Set => Leaf::U8,
                    Leaf::I32 | Leaf::Entity => Leaf::U64,
                    Leaf::U64 => Leaf::Entity,
                    Leaf::F64 => Leaf::I32,
                    Leaf::U8 | Leaf::NonZero | Leaf::Address => Leaf::Bool,
                }
            }
            (Self::Newtype(inner), _) => inner.change_harmfully(rng),
            (Self::Struct(all) | Self::Enum(all), 0) => _ = all.remove(rng.usize(..all.len())),
            (Self::Struct(all) | Self::Enum(all), 1) => all[1].names = vec![new_name(rng)],
            (Self::Struct(all), _) => all.insert(rng.usize(..=all.len()), Member::new(rng, added)),
            (Self::Tuple(parts), 0) => _ = parts.pop(),
            (Self::Tuple(parts), 1) => parts.push(added),
            (Self::List(_), 0) => *self = Self::Leaf(Leaf::Set),
            _ => *self = Self::Leaf(Leaf::Text),
        }
    }
}

fn all_names(members: &[Member]) -> &'static [&'static str] {
    members.iter().flat_map(|member| member.names.clone()).collect::<Vec<_>>().leak()
}

impl<'de> DeserializeSeed<'de> for &Type {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        match self {
            Type::Leaf(Leaf::U8) => u8::deserialize(from).map(drop),
            Type::Leaf(Leaf::U16) => u16::deserialize(from).map(drop),
            Type::Leaf(Leaf::U64) => u64::deserialize(from).map(drop),
            Type::Leaf(Leaf::I32) => i32::deserialize(from).map(drop),
            Type::Leaf(Leaf::F64) => f64::deserialize(from).map(drop),
            Type::Leaf(Leaf::Bool) => bool::deserialize(from).map(drop),
            Type::Leaf(Leaf::Text) => String::deserialize(from).map(drop),
            Type::Leaf(Leaf::Entity) => Entity::deserialize(from).map(drop),
            Type::Leaf(Leaf::NonZero) => NonZeroU8::deserialize(from).map(drop),
            Type::Leaf(Leaf::Address) => IpAddr::deserialize(from).map(drop),
            Type::Leaf(Leaf::Set) => BTreeSet::<u8>::deserialize(from).map(drop),
            Type::Option(_) => from.deserialize_option(self),
            Type::Newtype(_) => from.deserialize_newtype_struct("Newtype", self),
            Type::List(_) => from.deserialize_seq(self),
            Type::Map(_) => from.deserialize_map(self),
            Type::Tuple(parts) => from.deserialize_tuple(parts.len(), self),
            Type::Struct(fields) => from.deserialize_struct("Struct", all_names(fields), self),
            Type::Enum(variants) => from.deserialize_enum("Enum", all_names(variants), self),
        }
    }
}

impl<'de> Visitor<'de> for &Type {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a generated type")
    }

    fn visit_none<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        let (Type::Option(inner) | Type::Newtype(inner)) = self else { unreachable!() };
        inner.deserialize(from)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        self.visit_some(from)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let parts: Vec<&Type> = match self {
            Type::Tuple(parts) => parts.iter().collect(),
            Type::Struct(fields) => fields.iter().map(|field| &field.of).collect(),
            Type::List(inner) => {
                while items.next_element_seed(&**inner)?.is_some() {}
                return Ok(());
            }
            _ => unreachable!(),
        };
        for (at, part) in parts.into_iter().enumerate() {
            items.next_element_seed(part)?.ok_or_else(|| A::Error::invalid_length(at, &self))?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let fields = match self {
            Type::Struct(fields) => fields,
            Type::Map(parts) => {
                while entries.next_entry_seed(&parts[0], &parts[1])?.is_some() {}
                return Ok(());
            }
            _ => unreachable!(),
        };
        let mut seen = BTreeSet::new();
        while let Some(name) = entries.next_key::<String>()? {
            let Some(field) = fields.iter().find(|field| field.names.contains(&&*name)) else {
                entries.next_value::<IgnoredAny>()?;
                continue;
            };
            if !seen.insert(field.names[0]) {
                return Err(A::Error::duplicate_field(field.names[0]));
            }
            entries.next_value_seed(&field.of)?;
        }
        match fields.iter().find(|field| field.is_required() && !seen.contains(field.names[0])) {
            Some(field) => Err(A::Error::missing_field(field.names[0])),
            None => Ok(()),
        }
    }

    fn visit_enum<A: EnumAccess<'de>>(self, access: A) -> Result<(), A::Error> {
        let Type::Enum(variants) = self else { unreachable!() };
        let (name, payload) = access.variant::<String>()?;
        match variants.iter().find(|variant| variant.names.contains(&&*name)) {
            Some(variant) => payload.newtype_variant_seed(&variant.of),
            None => Err(A::Error::unknown_variant(&name, all_names(variants))),
        }
    }
}

thread_local! {
    static DECLARED: RefCell<Type> = const { RefCell::new(Type::Leaf(Leaf::U8)) };
}

/// Reads whatever [`DECLARED`] says. No sample has a value of it.
#[derive(Serialize)]
struct Generated;

impl<'de> Deserialize<'de> for Generated {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        DECLARED.with_borrow(|declared| declared.deserialize(from)).map(|()| Self)
    }
}

/// Whether the check passes for a game whose one type is `declared`.
fn passes(folder: &std::path::Path, declared: &Type) -> Result<(), compat::Broken> {
    DECLARED.set(declared.clone());
    let options = Options { registry: Some(registry_of::<Generated>()), ..Options::default() };
    compat::check_with(folder, &Snapshot::default(), &options).map(drop)
}

#[test]
fn there_is_a_finding_if_and_only_if_a_change_does_harm() {
    let seeds = std::env::var("COMPAT_SEEDS").map_or(150, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let (rng, dir) = (&mut Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let old = random_type(rng, 4);
        for _ in 0..2 {
            passes(dir.path(), &old).unwrap_or_else(|it| panic!("seed {seed}: {it}\n{old:?}"));
        }
        for _ in 0..3 {
            let mut worse = old.clone();
            worse.somewhere(rng).change_harmfully(rng);
            assert!(passes(dir.path(), &worse).is_err(), "seed {seed}:\n{old:?}\n{worse:?}");
        }
        let mut better = old.clone();
        for _ in 0..4 {
            better.somewhere(rng).change_harmlessly(rng);
        }
        passes(dir.path(), &better)
            .unwrap_or_else(|it| panic!("seed {seed}: {it}\n{old:?}\n{better:?}"));
    }
}
