//! A world's entities by position: archetype by archetype, and row by row.

use std::ops::Range;

use hecs::{Archetype, Entity, World};

use super::handles::bits;

/// Neighbouring entities of one archetype.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub(crate) archetype: u32,
    pub(crate) start: u32,
    pub(crate) len: u32,
}

impl Span {
    /// An archetype cannot be shared between threads, but its world and its index can.
    pub(crate) fn archetype(self, world: &World) -> &Archetype {
        world.archetypes().nth(self.archetype as usize).expect("hecs never removes an archetype")
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }

    pub(crate) fn total(spans: &[Self]) -> usize {
        spans.iter().map(|span| span.len as usize).sum()
    }
}

/// The handle of every entity in a world, in the order of queries.
#[derive(Default, PartialEq, Eq)]
pub(crate) struct EntityIndex {
    entities: Vec<Entity>,
    /// Where each archetype ends in `entities`.
    ends: Vec<usize>,
}

impl EntityIndex {
    pub(crate) fn take(world: &World) -> Self {
        let mut index = Self::default();
        index.read(world);
        index
    }

    /// One that has only `entities`, and their span in it.
    pub(crate) fn of_only(entities: Vec<Entity>) -> (Self, Span) {
        let span = Span { archetype: 1, start: 0, len: entities.len() as u32 };
        (Self { ends: vec![0, entities.len()], entities }, span)
    }

    /// [`EntityIndex::take`], in the buffers of this one.
    pub(crate) fn read(&mut self, world: &World) {
        // Overwriting is faster than pushing. `for_each` lets hecs run one tight loop for each
        // archetype, where a `for` would ask it for the archetype at every entity.
        self.entities.resize(world.len() as usize, Entity::DANGLING);
        let mut places = self.entities.iter_mut();
        world.query::<Entity>().iter().for_each(|entity| {
            if let Some(place) = places.next() {
                *place = entity;
            }
        });
        self.ends.clear();
        self.ends.reserve(world.archetypes().len());
        let mut end = 0;
        for archetype in world.archetypes() {
            end += archetype.len() as usize;
            self.ends.push(end);
        }
    }

    /// The entities of the archetype at `index`, or none if there was no such archetype.
    pub(crate) fn archetype(&self, index: usize) -> &[Entity] {
        let Some(&end) = self.ends.get(index) else { return &[] };
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.entities[start..end]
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
        for span in spans {
            all.extend(self.span(*span).iter().copied().map(bits));
        }
        all
    }

    /// The entities without any component, which hecs keeps in its first archetype.
    pub(crate) fn blank(&self) -> &[Entity] {
        self.archetype(0)
    }
}

/// Every entity of a world.
pub(crate) fn everything(world: &World) -> Vec<Span> {
    let mut spans = Vec::new();
    for (index, archetype) in (0..).zip(world.archetypes()) {
        if !archetype.is_empty() {
            spans.push(Span { archetype: index, start: 0, len: archetype.len() });
        }
    }
    spans
}

/// `spans`, which are in the world's order, in runs that lie in one archetype. Despawns scatter a
/// scene's entities, and what is looked up for each span would then be for nearly each entity.
pub(crate) fn by_archetype(spans: &[Span]) -> impl Iterator<Item = &[Span]> {
    spans.chunk_by(|a, b| a.archetype == b.archetype)
}

/// Adds `span` to `spans`, as a part of the last if it follows that one.
pub(crate) fn push(spans: &mut Vec<Span>, span: Span) {
    match spans.last_mut() {
        Some(last) if last.archetype == span.archetype && last.start + last.len == span.start => {
            last.len += span.len;
        }
        _ => spans.push(span),
    }
}

/// What is left of `spans` without `others`, which lie within them. Both are in the world's order.
pub(crate) fn without(spans: Vec<Span>, others: &[Span]) -> Vec<Span> {
    let mut left = Vec::new();
    let mut others = others.iter().peekable();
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

/// The spans of the entities at `positions`, counted through all of `spans`.
pub(crate) fn within(spans: &[Span], positions: Range<usize>) -> impl Iterator<Item = Span> {
    let mut first = 0;
    spans.iter().filter_map(move |span| {
        let start = positions.start.saturating_sub(first);
        let end = positions.end.saturating_sub(first).min(span.len as usize);
        first += span.len as usize;
        let part = || Span { start: span.start + start as u32, len: (end - start) as u32, ..*span };
        (start < end).then(part)
    })
}

/// Cuts `spans` into runs of equal size, none with more than `most` entities.
pub(crate) fn cut(spans: Vec<Span>, most: usize) -> Vec<Vec<Span>> {
    let total = Span::total(&spans);
    if total <= most {
        return if total == 0 { Vec::new() } else { vec![spans] };
    }
    // An even number, so that two threads end together.
    let size = total.div_ceil(total.div_ceil(most).next_multiple_of(2)) as u32;
    let mut runs = vec![Vec::new()];
    let mut room = size;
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
            span.start += len;
            span.len -= len;
            room -= len;
        }
    }
    runs
}
