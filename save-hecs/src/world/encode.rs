//! Encodes components where they lie in the world.

use hecs::{Entity, World};
use save_core::codec::{Columns, Encoder, Report};

use crate::context::Context;
use crate::ecs::handles::HANDLES;
use crate::ecs::index::{self, EntityIndex, Span};
use crate::markers::StableId;
use crate::registry::access::{Access, Direct};
use crate::registry::registration::Registration;
use crate::{Error, Result, values};

/// Encodes the components in `spans`, or what is saved in their place. Only that needs `context`.
pub(crate) fn components(
    world: &World,
    entry: &Registration,
    spans: &[Span],
    context: Option<&dyn Context>,
) -> Result<Columns> {
    match entry.access {
        Access::Direct(direct) => {
            from_source(world, entry, spans, &|encoder| write(world, direct, spans, encoder))
        }
        Access::Converted(conversions) => (conversions.save)(world, spans, context)
            .and_then(|saved| values::encode(&entry.value, &*saved, Span::total(spans)))
            .map_err(|error| error.in_component(entry.key)),
    }
}

/// Adds the components in `spans` to `encoder`.
pub(crate) fn write(
    world: &World,
    direct: Direct,
    spans: &[Span],
    encoder: &mut Encoder,
) -> Result<()> {
    for spans in index::by_archetype(spans) {
        (direct.write)(spans[0].archetype(world), spans, encoder)?;
    }
    Ok(())
}

/// Encodes what `source` writes, which is the components at the start of `spans`.
pub(crate) fn from_source(
    world: &World,
    entry: &Registration,
    spans: &[Span],
    source: &dyn Fn(&mut Encoder) -> Result<()>,
) -> Result<Columns> {
    let mut report = Report::default();
    entry.value.encode(&HANDLES, Span::total(spans), &mut report, source).map_err(|error| {
        let entity =
            report.failed.and_then(|index| EntityIndex::take(world).spans(spans).nth(index));
        let name = entity.and_then(|entity| world.get::<&StableId>(entity).ok());
        locate(error, entry.key, entity, name.as_deref())
    })
}

/// Adds to `error` the key, and the entity by its name or else its handle.
pub(crate) fn locate(
    error: Error,
    key: &str,
    entity: Option<Entity>,
    name: Option<&StableId>,
) -> Error {
    match (entity, name) {
        (_, Some(name)) => error.in_component(key).in_entity(format_args!("{:?}", name.as_str())),
        (Some(entity), None) => error.in_component(key).in_entity(format_args!("{entity:?}")),
        (None, None) => error.in_component(key),
    }
}
