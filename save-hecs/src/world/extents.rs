//! Where the values of each saved type lie in a world.

use std::any::TypeId;

use hecs::World;
use save_core::snapshot::RowSet;
use save_core::sort;

use crate::ecs::index::{self, Span};
use crate::registry::{Registry, TypeStatus};

/// Where the values of one saved type lie.
#[derive(Default)]
pub(crate) struct Extent {
    /// Its position in the registry.
    pub entry: usize,
    pub spans: Vec<Span>,
    /// The positions of their entities within the selection.
    pub owners: RowSet,
}

/// The extent of each saved type in `selection`. `forgotten` gets each other type and its span.
pub(crate) fn find(
    world: &World,
    registry: &Registry,
    selection: &[Span],
    mut forgotten: impl FnMut(TypeId, Span),
) -> Vec<Extent> {
    let mut extents: Vec<Extent> = Vec::new();
    let mut positions = vec![u32::MAX; registry.entries().len()];
    let mut row = 0;
    for spans in index::by_archetype(selection) {
        let rows = row..row + Span::total(spans) as u32;
        for id in spans[0].archetype(world).component_types() {
            match registry.status(id) {
                TypeStatus::Saved(entry) => {
                    if positions[entry] == u32::MAX {
                        positions[entry] = extents.len() as u32;
                        let room = selection.len().min(64);
                        extents.push(Extent {
                            entry,
                            spans: Vec::with_capacity(room),
                            owners: RowSet::with_capacity(room),
                        });
                    }
                    let extent = &mut extents[positions[entry] as usize];
                    extent.spans.extend_from_slice(spans);
                    extent.owners.push(rows.clone());
                }
                TypeStatus::Forgotten => {
                    for &span in spans {
                        forgotten(id, span);
                    }
                }
                TypeStatus::Unsaved => {}
            }
        }
        row = rows.end;
    }
    // Types come in the order of their `TypeId`s, which changes from build to build.
    let entries = registry.entries();
    sort::by(&mut extents, |a, b| entries[a.entry].key.cmp(entries[b.entry].key));
    extents
}
