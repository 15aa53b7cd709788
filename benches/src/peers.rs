//! What a hecs user could pick instead: hecs's own serializers, and a faster loader written by hand.

use std::any::Any;
use std::marker::PhantomData;

use hecs::serialize::{column, row};
use hecs::{Archetype, ColumnBatchBuilder, ColumnBatchType, Component};
use hecs::{Entity, EntityBuilder, EntityRef, World};
use save_hecs::Registry;
use serde::Deserialize;
use serde::de::{DeserializeOwned, MapAccess, SeqAccess};
use serde::ser::{SerializeMap, SerializeTuple};

pub type Postcard<'de> = postcard::Deserializer<'de, postcard::de_flavors::Slice<'de>>;

/// The list of types that hecs's serializers need. [`types!`](crate::types) writes one.
pub trait Types: 'static {
    /// The same types for save-hecs.
    fn registry() -> Registry;
    fn ids(archetype: &Archetype, found: impl FnMut(u16));
    fn add(id: u16, batch: &mut ColumnBatchType);
    fn write_columns<S: SerializeTuple>(archetype: &Archetype, out: &mut S)
    -> Result<(), S::Error>;
    fn read_column<'de, A: SeqAccess<'de>>(
        id: u16,
        len: u32,
        seq: &mut A,
        batch: &mut ColumnBatchBuilder,
    ) -> Result<(), A::Error>;
    fn fill(id: u16, len: u32, from: &mut Postcard<'_>, batch: &ColumnBatchBuilder) -> Option<()>;
    fn write_row<S: SerializeMap>(entity: &EntityRef<'_>, map: &mut S) -> Result<(), S::Error>;
    fn read_row<'de, M: MapAccess<'de>>(
        key: &str,
        map: &mut M,
        entity: &mut EntityBuilder,
    ) -> Result<(), M::Error>;
    fn copy(archetype: &Archetype, out: &mut Vec<Box<dyn Any>>);
    /// Calls `visit` with each reference in the components of `entity`, in an order that is fixed.
    fn references(_entity: EntityRef<'_>, _visit: &mut dyn FnMut(&mut Entity)) {}
    fn are_equal(one: &Archetype, other: &Archetype) -> bool;
}

/// Declares a list of types and their keys: `types!(Game { Health => "health" })`. If they hold
/// references, a function for [`Types::references`] follows.
#[macro_export]
macro_rules! types {
    ($visibility:vis $name:ident { $($type:ty => $key:expr),* $(,)? } $(, $references:path)?) => {
        $visibility struct $name;

        impl $crate::peers::Types for $name {
            fn registry() -> save_hecs::Registry {
                let mut registry = save_hecs::Registry::new();
                $(registry.register(save_hecs::registration!($type, $key)).expect("the keys differ");)*
                registry
            }

            fn ids(archetype: &hecs::Archetype, mut found: impl FnMut(u16)) {
                let mut ids = 0..;
                $(ids.next().filter(|_| archetype.has::<$type>()).map(&mut found);)*
            }

            fn add(id: u16, batch: &mut hecs::ColumnBatchType) {
                [$(hecs::ColumnBatchType::add::<$type>),*][usize::from(id)](batch);
            }

            fn write_columns<S: serde::ser::SerializeTuple>(archetype: &hecs::Archetype, out: &mut S) -> Result<(), S::Error> {
                $(hecs::serialize::column::try_serialize::<$type, _>(archetype, out)?;)*
                Ok(())
            }

            fn read_column<'de, A: serde::de::SeqAccess<'de>>(
                id: u16,
                len: u32,
                seq: &mut A,
                batch: &mut hecs::ColumnBatchBuilder,
            ) -> Result<(), A::Error> {
                [$(hecs::serialize::column::deserialize_column::<$type, A>),*][usize::from(id)](len, seq, batch)
            }

            fn fill(id: u16, len: u32, from: &mut $crate::peers::Postcard<'_>, batch: &hecs::ColumnBatchBuilder) -> Option<()> {
                [$($crate::peers::fill::<$type>),*][usize::from(id)](len, from, batch)
            }

            fn write_row<S: serde::ser::SerializeMap>(entity: &hecs::EntityRef<'_>, map: &mut S) -> Result<(), S::Error> {
                $(hecs::serialize::row::try_serialize::<$type, _, _>(entity, $key, map)?;)*
                Ok(())
            }

            fn read_row<'de, M: serde::de::MapAccess<'de>>(key: &str, map: &mut M, entity: &mut hecs::EntityBuilder) -> Result<(), M::Error> {
                match key {
                    $($key => entity.add(map.next_value::<$type>()?),)*
                    _ => return Err(serde::de::Error::custom("unknown component")),
                };
                Ok(())
            }

            fn copy(archetype: &hecs::Archetype, out: &mut Vec<Box<dyn std::any::Any>>) {
                $(out.extend(archetype.get::<&$type>().map(|column| Box::new(column.to_vec()) as _));)*
            }

            $(fn references(entity: hecs::EntityRef<'_>, visit: &mut dyn FnMut(&mut hecs::Entity)) {
                $references(entity, visit);
            })?

            fn are_equal(one: &hecs::Archetype, other: &hecs::Archetype) -> bool {
                $(one.get::<&$type>().as_deref() == other.get::<&$type>().as_deref())&&*
            }
        }
    };
}

struct Context<L>(Vec<u16>, PhantomData<L>);

fn context<L>() -> Context<L> {
    Context(Vec::new(), PhantomData)
}

impl<L: Types> column::SerializeContext for Context<L> {
    fn component_count(&self, archetype: &Archetype) -> usize {
        archetype.component_types().len()
    }

    fn serialize_component_ids<S: SerializeTuple>(
        &mut self,
        archetype: &Archetype,
        mut out: S,
    ) -> Result<S::Ok, S::Error> {
        self.0.clear();
        L::ids(archetype, |id| self.0.push(id));
        self.0.iter().try_for_each(|id| out.serialize_element(id))?;
        out.end()
    }

    fn serialize_components<S: SerializeTuple>(
        &mut self,
        archetype: &Archetype,
        mut out: S,
    ) -> Result<S::Ok, S::Error> {
        L::write_columns(archetype, &mut out)?;
        out.end()
    }
}

impl<L: Types> column::DeserializeContext for Context<L> {
    fn deserialize_component_ids<'de, A: SeqAccess<'de>>(
        &mut self,
        mut seq: A,
    ) -> Result<ColumnBatchType, A::Error> {
        let mut batch = ColumnBatchType::new();
        self.0.clear();
        while let Some(id) = seq.next_element()? {
            L::add(id, &mut batch);
            self.0.push(id);
        }
        Ok(batch)
    }

    fn deserialize_components<'de, A: SeqAccess<'de>>(
        &mut self,
        len: u32,
        mut seq: A,
        batch: &mut ColumnBatchBuilder,
    ) -> Result<(), A::Error> {
        self.0.iter().try_for_each(|&id| L::read_column(id, len, &mut seq, batch))
    }
}

impl<L: Types> row::SerializeContext for Context<L> {
    fn serialize_entity<S: SerializeMap>(
        &mut self,
        entity: EntityRef<'_>,
        mut map: S,
    ) -> Result<S::Ok, S::Error> {
        L::write_row(&entity, &mut map)?;
        map.end()
    }
}

impl<L: Types> row::DeserializeContext for Context<L> {
    fn deserialize_entity<'de, M: MapAccess<'de>>(
        &mut self,
        mut map: M,
        entity: &mut EntityBuilder,
    ) -> Result<(), M::Error> {
        while let Some(key) = map.next_key()? {
            L::read_row(key, &mut map, entity)?;
        }
        Ok(())
    }
}

/// postcard's `AllocVec`, but with its room given beforehand.
struct Presized(Vec<u8>);

impl postcard::ser_flavors::Flavor for Presized {
    type Output = Vec<u8>;

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<Vec<u8>> {
        Ok(self.0)
    }
}

/// `hecs::serialize::column` + postcard, into a buffer with `room` bytes.
pub fn save_columns<L: Types>(world: &World, room: usize) -> Vec<u8> {
    let mut serializer = postcard::Serializer { output: Presized(Vec::with_capacity(room)) };
    column::serialize(world, &mut context::<L>(), &mut serializer).expect("the peer saves");
    serializer.output.0
}

/// The reverse of [`save_columns`]; `None` for types that postcard cannot read back.
///
/// hecs's own loader searches the free list for each id that is spawned out of order. This one makes
/// the saved handles the free list, so that an ordinary spawn takes them.
pub fn load_columns<L: Types>(bytes: &[u8]) -> Option<World> {
    let from = &mut postcard::Deserializer::from_bytes(bytes);
    let (mut world, mut ids, mut handles) = (World::new(), Vec::new(), Vec::new());
    let mut has_gaps = false;
    for _ in 0..usize::deserialize(&mut *from).ok()? {
        let (len, types) = <(u32, u32)>::deserialize(&mut *from).ok()?;
        let mut batch_type = ColumnBatchType::new();
        ids.clear();
        for _ in 0..types {
            let id = u16::deserialize(&mut *from).ok()?;
            L::add(id, &mut batch_type);
            ids.push(id);
        }
        handles.clear();
        handles.reserve(len as usize);
        for _ in 0..len {
            handles.push(Entity::deserialize(&mut *from).ok()?);
        }
        let batch = batch_type.into_batch(len);
        for &id in &ids {
            L::fill(id, len, from, &batch)?;
        }
        // In a world without despawns, hecs picks these very handles by itself.
        let fresh = ((1 << 32) + u64::from(world.len())..).take(handles.len());
        if has_gaps || !handles.iter().map(|handle| handle.to_bits().get()).eq(fresh) {
            has_gaps = true;
            world.set_freelist(&handles);
        }
        world.spawn_column_batch(batch.build().ok()?);
    }
    Some(world)
}

/// Reads `len` components into `batch`.
pub fn fill<T: Component + DeserializeOwned>(
    len: u32,
    from: &mut Postcard<'_>,
    batch: &ColumnBatchBuilder,
) -> Option<()> {
    let mut writer = batch.writer()?;
    for _ in 0..len {
        writer.push(T::deserialize(&mut *from).ok()?).ok()?;
    }
    Some(())
}

/// [`load_columns`] through `hecs::serialize::column`.
pub fn load_columns_by_hecs<L: Types>(bytes: &[u8]) -> Option<World> {
    column::deserialize(&mut context::<L>(), &mut postcard::Deserializer::from_bytes(bytes)).ok()
}

/// `hecs::serialize::row` + serde_json.
pub fn save_json<L: Types>(world: &World) -> Vec<u8> {
    let mut serializer = serde_json::Serializer::new(Vec::new());
    row::serialize(world, &mut context::<L>(), &mut serializer).expect("the peer saves");
    serializer.into_inner()
}

/// The reverse of [`save_json`].
pub fn load_json<L: Types>(bytes: &[u8]) -> World {
    row::deserialize(&mut context::<L>(), &mut serde_json::Deserializer::from_slice(bytes))
        .expect("the peer loads")
}

/// A clone of every column and nothing else: the limit for what a frame waits.
pub fn copy_columns<L: Types>(world: &World) -> Vec<Box<dyn Any>> {
    let mut columns = Vec::new();
    world.archetypes().for_each(|archetype| L::copy(archetype, &mut columns));
    columns
}
