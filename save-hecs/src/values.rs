//! Typed values to columns and back, for callers that need no report of how it went.
//!
//! The functions that end in `_own` store a value of the library's own, such as the record of an
//! exact save, as a resource under a key that starts with `$`.

use std::any::Any;
use std::collections::HashMap;

use save_core::baseline::own_column;
use save_core::codec::{Columns, Plain, Remap, Report, ValueType, Values};
use save_core::snapshot::{Column, Outside, Reference, Role, RowSet, Section, Target};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ecs::handles::HANDLES;
use crate::{Error, ErrorKind, Result, Threads};

/// Encodes one value of the type `of`, or a `Vec` of `count`.
pub(crate) fn encode(of: &ValueType, values: &dyn Any, count: usize) -> Result<Columns> {
    of.encode(&HANDLES, count, &mut Report::default(), &|encoder| of.write(values, encoder))
}

/// Decodes a `Vec` of the type `of`. `remap` gives the handle for each reference.
pub(crate) fn decode(of: &ValueType, columns: &Columns, remap: Remap<'_>) -> Result<Values> {
    of.decode(&HANDLES, columns, remap, &mut Report::default())
}

/// Fails if `columns`, which have just been encoded, could not be decoded again.
pub(crate) fn try_loading(of: &ValueType, columns: &Columns) -> Result<()> {
    of.trial(&HANDLES, columns, &mut Report::default())
}

/// The way that `T` is saved if it is not registered.
pub(crate) const fn type_of<T: Serialize + DeserializeOwned + Send + Sync + 'static>() -> ValueType
{
    ValueType::of::<Plain<T>>()
}

pub(crate) fn encode_one<T>(value: &T) -> Result<Columns>
where
    T: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    encode(&type_of::<T>(), value, 1)
}

pub(crate) fn decode_one<T>(columns: &Columns, remap: Remap<'_>) -> Result<T>
where
    T: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let values = decode(&type_of::<T>(), columns, remap)?;
    values.downcast::<Vec<T>>().ok().and_then(|mut values| values.pop()).ok_or_else(no_value)
}

/// Puts one encoded value in `section`, in place of any that has its key. The references in it
/// keep their handles, whatever becomes of the entities.
pub(crate) fn put_own(section: &mut Section, key: &str, mut value: Columns) -> Result<()> {
    let mut numbered = HashMap::new();
    value.map_refs(|handle| {
        *numbered.entry(handle).or_insert_with(|| {
            section.outside.push(Outside { handle, target: Target::Dead });
            Reference::Outside(section.outside.len() as u32 - 1).to_bits()
        })
    })?;
    let info = own_column(Role::Resource, key.to_owned(), section.data_version);
    section.columns.retain(|column| column.info.key != key);
    section.columns.push(Column { info, owners: RowSet::default(), blocks: vec![value.into()] });
    Ok(())
}

/// The value that [`put_own`] has stored under `key`, if any.
pub(crate) fn get_own<T>(section: &Section, key: &str) -> Result<Option<T>>
where
    T: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let Some(column) = section.columns.iter().find(|column| column.info.key == key) else {
        return Ok(None);
    };
    let block = column.blocks.first().ok_or_else(no_value);
    let columns = block.and_then(|block| block.open(Threads::ONE));
    let value = columns.and_then(|it| decode_one(&it, &|stored| kept_handle(section, stored)));
    value.map(Some).map_err(|error| error.in_component(key))
}

/// Like [`get_own`], and removes the column. One that stays in a restore is carried on to later
/// saves, like the data of a missing mod.
pub(crate) fn take_own<T>(section: &mut Section, key: &str) -> Result<Option<T>>
where
    T: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let value = get_own(section, key)?;
    section.columns.retain(|column| column.info.key != key);
    Ok(value)
}

/// Takes the list under `key` out of `section`. Its handles are still stored references.
pub(crate) fn take_list<T>(section: &mut Section, key: &str) -> Result<Vec<T>>
where
    T: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let Some(position) = section.columns.iter().position(|column| column.info.key == key) else {
        return Ok(Vec::new());
    };
    let column = section.columns.remove(position);
    let mut list = Vec::new();
    for block in &column.blocks {
        let if_valid = |bits| section.is_valid(bits).then_some(bits);
        let decoded: Result<Vec<T>> =
            block.open(Threads::ONE).and_then(|columns| decode_one(&columns, &if_valid));
        list.append(&mut decoded.map_err(|error| error.in_component(key))?);
    }
    Ok(list)
}

fn kept_handle(section: &Section, stored: u64) -> Option<u64> {
    match Reference::from_bits(stored)? {
        Reference::Outside(index) => Some(section.outside.get(index as usize)?.handle),
        Reference::Dangling => Some(stored),
        Reference::Row(_) => None,
    }
}

fn no_value() -> Error {
    Error::new(ErrorKind::Corrupt, "it has no value")
}
