//! Values that a snapshot carries for this module, whose references keep their handles.

use std::collections::HashMap;

use save_core::baseline::own_column;
use save_core::codec::{Plain, Report, ValueType};
use save_core::snapshot::{Column, Outside, Reference, Role, RowSet, Section, Target};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ecs::handles::HANDLES;
use crate::{Error, ErrorKind, Result, Threads, relink};

/// Puts `value` in `section`, in place of any that has its key.
pub(super) fn write<T>(section: &mut Section, key: &str, value: &T) -> Result<()>
where
    T: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let of = ValueType::of::<Plain<T>>();
    let mut columns = relink::encode(&of, value, 1).map_err(|error| error.in_component(key))?;
    of.trial(&HANDLES, &columns, &mut Report::default())
        .map_err(|error| error.in_component(key))?;
    let mut numbered = HashMap::new();
    columns.map_refs(|handle| {
        *numbered.entry(handle).or_insert_with(|| {
            section.outside.push(Outside { handle, target: Target::Dead });
            Reference::Outside(section.outside.len() as u32 - 1).to_bits()
        })
    })?;
    let info = own_column(Role::Resource, key.to_owned(), section.data_version);
    section.columns.retain(|column| column.info.key != key);
    section.columns.push(Column { info, owners: RowSet::default(), blocks: vec![columns.into()] });
    Ok(())
}

/// The value with this key, if `section` has one.
pub(super) fn read<T>(section: &Section, key: &str) -> Result<Option<T>>
where
    T: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let Some(column) = section.columns.iter().find(|column| column.info.key == key) else {
        return Ok(None);
    };
    let handle = |stored| match Reference::from_bits(stored)? {
        Reference::Outside(index) => Some(section.outside.get(index as usize)?.handle),
        Reference::Dangling => Some(stored),
        Reference::Row(_) => None,
    };
    let blocks = column.map_blocks(Threads::ONE, |_, columns| {
        ValueType::of::<Plain<T>>().decode(&HANDLES, columns, &handle, &mut Report::default())
    })?;
    let value = blocks.into_iter().find_map(|values| values.downcast::<Vec<T>>().ok()?.pop());
    let missing = || Error::new(ErrorKind::Corrupt, "it has no value").in_component(key);
    value.map(Some).ok_or_else(missing)
}
