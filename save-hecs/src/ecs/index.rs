//! A world's entities and columns, by position.

use hecs::{Entity, World};
use save_core::snapshot::RowSet;

use super::handles::bits;
use crate::registry::access::Span;
use crate::registry::{Registry, TypeStatus};

/// The handle of every entity in a world, archetype by archetype.
#[derive(Default)]
pub(crate) struct EntityIndex {
    entities: Vec<Entity>,
    /// Where each archetype ends in `entities`.
    ends: Vec<usize>,
}

impl EntityIndex {
    pub(crate) fn take(world: &World) -> Self {
        let mut entity_index = Self::default();
        entity_index.read(world);
        entity_index
    }

    /// [`EntityIndex::take`], in the buffers of this one.
    pub(crate) fn read(&mut self, world: &World) {
        // Overwriting is faster than pushing.
        self.entities.resize(world.len() as usize, Entity::DANGLING);
        let mut places = self.entities.iter_mut();
        world.query::<Entity>().iter().for_each(|entity| _ = places.next().map(|it| *it = entity));
        self.ends.clear();
        self.ends.extend(world.archetypes().scan(0, |end, archetype| {
            *end += archetype.len() as usize;
            Some(*end)
        }));
    }

    /// The entities of the archetype at `index`, or none if there was no such archetype.
    pub(crate) fn archetype(&self, index: usize) -> &[Entity] {
        let Some(&end) = self.ends.get(index) else { return &[] };
        &self.entities[index.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }

    pub(crate) fn all(&self) -> &[Entity] {
        &self.entities
    }

    pub(crate) fn span(&self, span: Span) -> &[Entity] {
        &self.archetype(span.archetype as usize)[span.range()]
    }

    pub(crate) fn spans<'a>(
        &'a self,
        spans: &'a [Span],
    ) -> impl DoubleEndedIterator<Item = Entity> + 'a {
        spans.iter().flat_map(|span| self.span(*span)).copied()
    }

    /// The bits of the handles in `spans`.
    pub(crate) fn bits(&self, spans: &[Span]) -> Vec<u64> {
        let mut all = Vec::with_capacity(Span::total(spans));
        spans.iter().for_each(|span| all.extend(self.span(*span).iter().copied().map(bits)));
        all
    }

    /// The entities without any component, which hecs keeps in its first archetype.
    pub(crate) fn blank(&self) -> &[Entity] {
        self.archetype(0)
    }
}

/// Every entity of a world.
pub(crate) fn everything(world: &World) -> Vec<Span> {
    let span = |(archetype, len)| Span { archetype, start: 0, len };
    (0..)
        .zip(world.archetypes().map(hecs::Archetype::len))
        .filter(|&(_, len)| len > 0)
        .map(span)
        .collect()
}

/// What is left of `spans` without `others`, which lie within them. Both are in the world's order.
pub(crate) fn without(spans: Vec<Span>, others: &[Span]) -> Vec<Span> {
    let (mut left, mut others) = (Vec::new(), others.iter().peekable());
    for mut span in spans {
        while let Some(other) = others.next_if(|other| other.archetype == span.archetype) {
            left.push(Span { len: other.start - span.start, ..span });
            let start = other.start + other.len;
            span = Span { start, len: span.start + span.len - start, ..span };
        }
        left.push(span);
    }
    left.retain(|span| span.len > 0);
    left
}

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
pub(crate) fn extents(
    world: &World,
    registry: &Registry,
    selection: &[Span],
    mut forgotten: impl FnMut(std::any::TypeId, Span),
) -> Vec<Extent> {
    let mut extents: Vec<Extent> = Vec::new();
    let mut positions = vec![u32::MAX; registry.entries().len()];
    let mut row = 0;
    for &span in selection {
        for id in span.archetype(world).component_types() {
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
                    extent.spans.push(span);
                    extent.owners.push(row..row + span.len);
                }
                TypeStatus::Forgotten => forgotten(id, span),
                TypeStatus::Unsaved => {}
            }
        }
        row += span.len;
    }
    // Types come in the order of their `TypeId`s, which changes from build to build.
    extents.sort_by_key(|extent| registry.entries()[extent.entry].key);
    extents
}

/// Cuts `spans` into runs of equal size, none with more than `most` entities.
pub(crate) fn cut(spans: Vec<Span>, most: usize) -> Vec<Vec<Span>> {
    let total = Span::total(&spans);
    if total <= most {
        return if total == 0 { Vec::new() } else { vec![spans] };
    }
    // An even number, so that two threads end together.
    let size = total.div_ceil(total.div_ceil(most).next_multiple_of(2)) as u32;
    let (mut runs, mut room) = (vec![Vec::new()], size);
    for mut span in spans {
        while span.len > 0 {
            if room == 0 {
                runs.push(Vec::new());
                room = size;
            }
            let len = span.len.min(room);
            if let Some(run) = runs.last_mut() {
                run.push(Span { len, ..span });
            }
            (span.start, span.len, room) = (span.start + len, span.len - len, room - len);
        }
    }
    runs
}
