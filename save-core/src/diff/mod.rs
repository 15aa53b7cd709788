//! What differs between two snapshots, field by field and without the game's types.
//!
//! The entities of two sections are paired, and each value is reduced to a fingerprint. Only where
//! two fingerprints differ are the values held and compared down to their fields. Start at
//! [`Snapshot::diff`](crate::Snapshot::diff).

#[doc(hidden)]
pub mod bookkeeping;
mod entities;
mod links;
mod parked;
mod section;
mod show;
mod value;

use std::fmt;

#[doc(hidden)]
pub use show::write_value;

pub use crate::stored::Selection;
#[doc(hidden)]
pub use crate::stored::{Picked, SCENE_KEY, ids, scene_of};

use crate::body::Body;
use crate::codec::budget::{Budget, Meter};
use crate::envelope::Meta;
use crate::parallel::Threads;
use crate::section::Section;
use crate::stored::StoredSection;
use crate::{Error, Escaped, NonExhaustive, Result, sort};

/// How the entities of two snapshots are paired.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Matching {
    /// By `StableId`, and those without one by their position among each other.
    #[default]
    StableId,
    /// By the handle that they had when they were saved.
    Handle,
}

/// How to compare.
#[derive(Clone, Debug, Default)]
pub struct DiffOptions {
    /// How entities are paired.
    pub matching: Matching,
    /// The key of a component, such as the game's own id, whose value pairs the entities that have
    /// it. The others go by `matching`. No two entities of a section may have one value.
    pub id_component: Option<String>,
    /// What to compare. An entity counts if either side selects it.
    pub selection: Selection,
    /// Returns only the first so many differences.
    pub limit: Option<usize>,
    /// Also compares the metadata, except for the time of saving and the lineage.
    pub metadata: bool,
    /// How many threads to use.
    pub threads: Threads,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

/// What a [`Difference`] is in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// The metadata, or the scope or data version of a section.
    Metadata,
    /// A whole stored section, which only one side has.
    Section,
    /// A whole entity, which only one side has.
    Entity,
    /// The component with this key.
    Component(String),
    /// The resource with this key.
    Resource(String),
    /// The state of the system with this key.
    System(String),
}

/// One place where two snapshots differ.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The stored section, such as an unloaded scene; `None` in the live world.
    pub section: Option<String>,
    /// The entity: its `StableId` in quotes, its handle, its position and handle, or its id as in
    /// `net_id=42`.
    pub entity: Option<String>,
    /// The bits of the handle that the entity had when it was saved, on the left if it is there.
    pub handle: Option<u64>,
    /// The entity's row in the section of each side that has it.
    #[doc(hidden)]
    pub rows: [Option<u32>; 2],
    /// What differs.
    pub subject: Subject,
    /// The path to the field, such as `items[2].count`.
    pub field: Option<String>,
    /// The left value, shortened if it is long; `None` if only the right side has one.
    pub left: Option<String>,
    /// The right value, likewise.
    pub right: Option<String>,
}

impl Difference {
    fn new(subject: Subject, field: &str, [left, right]: [Option<String>; 2]) -> Self {
        let field = (!field.is_empty()).then(|| field.to_owned());
        Self {
            section: None,
            entity: None,
            handle: None,
            rows: [None; 2],
            subject,
            field,
            left,
            right,
        }
    }

    /// About how many bytes it takes.
    fn memory(&self) -> usize {
        let texts = [&self.entity, &self.field, &self.left, &self.right].map(Option::as_deref);
        let texts = texts.into_iter().chain([self.key()]).flatten();
        size_of::<Self>() + texts.map(|text| text.len().max(32)).sum::<usize>()
    }

    /// The key of the component, resource or system.
    pub fn key(&self) -> Option<&str> {
        match &self.subject {
            Subject::Component(key) | Subject::Resource(key) | Subject::System(key) => Some(key),
            Subject::Metadata | Subject::Section | Subject::Entity => None,
        }
    }

    #[doc(hidden)]
    pub fn sides(&self) -> [&str; 2] {
        [&self.left, &self.right].map(|side| side.as_deref().unwrap_or("(absent)"))
    }

    /// Where it is, in words, with control characters escaped.
    pub fn place(&self) -> String {
        let subject = match &self.subject {
            Subject::Metadata => Some("metadata".to_owned()),
            Subject::Section | Subject::Entity => None,
            Subject::Component(key) => Some(format!("component {key:?}")),
            Subject::Resource(key) => Some(format!("resource {key:?}")),
            Subject::System(key) => Some(format!("system {key:?}")),
        };
        let parts = [
            self.section.as_ref().map(|name| format!("section {name:?}")),
            self.entity.as_ref().map(|entity| format!("entity {entity}")),
            subject,
            self.field.as_ref().map(|path| format!("field `{path}`")),
        ];
        Escaped(&parts.into_iter().flatten().collect::<Vec<_>>().join(", ")).to_string()
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [left, right] = self.sides().map(Escaped);
        write!(f, "{}: {left} -> {right}", self.place())
    }
}

/// See [`Snapshot::diff`](crate::Snapshot::diff).
pub(crate) fn compare(
    metas: [&Meta; 2],
    [left, right]: [&Body; 2],
    options: &DiffOptions,
) -> Result<Vec<Difference>> {
    let limit = options.limit.unwrap_or(usize::MAX);
    let threads = options.threads;
    let limits = left.limits.and(right.limits);
    let selection = &options.selection;
    let stored = [left.stored.view(), right.stored.view()];
    let saves = [(&left.world, stored[0].clone()), (&right.world, stored[1].clone())];
    selection.check(&saves, threads)?;
    if let Some(key) = &options.id_component {
        Selection { keys: vec![key.clone()], ..Selection::default() }.check(&saves, threads)?;
    }
    // The list is gathered, sorted and joined, in buffers that grow.
    let purpose = "the list of differences, which `DiffOptions::limit` can shorten,";
    let budget = Budget::new(limits.memory / 4, purpose);
    let meter = &mut budget.account().meter();
    let mut found = Vec::new();
    if options.metadata {
        found.extend(compare_meta(metas));
    }
    let parked = parked::pair([left, right], options)?;
    let pair_links = |parked| links::pair([&left.world, &right.world], parked, options);
    let links = parked.as_ref().map(pair_links).transpose()?;
    let links_disagree = links.as_ref().is_some_and(links::disagree);
    let compare = |sections: [&Section; 2], is_world: bool, meter: &mut Meter| {
        limits.check_together(sections)?;
        let elsewhere = if is_world { &parked } else { &links };
        section::compare(sections, is_world, elsewhere.as_ref(), options, meter)
    };
    found.extend(compare([&left.world, &right.world], true, meter)?);
    for name in distinct([stored[0].names()?, stored[1].names()?].concat()) {
        if found.len() >= limit {
            break;
        }
        if !selection.takes_stored(&name) {
            continue;
        }
        let in_section = |error: Error| error.prefixed(format_args!("in section {name:?}"));
        let inside = match [stored[0].get(&name)?, stored[1].get(&name)?] {
            [Some(a), Some(b)]
                if a.record()? == b.record()?
                    && (!links_disagree || a.open(threads)?.outside.is_empty()) =>
            {
                continue;
            }
            [Some(a), Some(b)] => {
                compare([&a.open(threads)?, &b.open(threads)?], false, meter).map_err(in_section)?
            }
            [Some(only), None] | [None, Some(only)] if is_in_vain(&only, options)? => continue,
            sides => vec![Difference::new(Subject::Section, "", sides.map(show::presence))],
        };
        for difference in inside {
            meter.add(name.len())?;
            found.push(Difference { section: Some(name.clone()), ..difference });
        }
    }
    found.truncate(limit);
    Ok(found)
}

/// Whether `stored` has nothing of what the selection looks for.
fn is_in_vain(stored: &StoredSection, options: &DiffOptions) -> Result<bool> {
    if !options.selection.is_search() {
        return Ok(false);
    }
    let section = stored.open(options.threads)?;
    Ok(options.selection.pick(&section, false)?.is_in_vain(&section))
}

/// `items` in order, each once.
fn distinct<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    sort::by(&mut items, T::cmp);
    items.dedup();
    items
}

/// The difference in one fact about the two sides, if there is one.
fn compare_fact<T>(
    field: &str,
    sides: [&T; 2],
    show: impl Fn(&T) -> Option<String>,
) -> Option<Difference> {
    let shown = sides.map(show);
    (shown[0] != shown[1]).then(|| Difference::new(Subject::Metadata, field, shown))
}

fn debug(value: &dyn fmt::Debug) -> Option<String> {
    Some(format!("{value:?}"))
}

fn compare_meta(sides: [&Meta; 2]) -> Vec<Difference> {
    let mut found = vec![
        compare_fact("name", sides, |meta| debug(&meta.name)),
        compare_fact("scene", sides, |meta| debug(&meta.scene)),
        compare_fact("game_version", sides, |meta| debug(&meta.game_version)),
        compare_fact("play_time", sides, |meta| debug(&meta.play_time)),
        compare_fact("thumbnail", sides, |meta| meta.thumbnail.as_deref().map(show::bytes)),
    ];
    let names = sides.iter().flat_map(|meta| meta.fields.iter().map(|(name, _)| name));
    for name in distinct(names.collect()) {
        let field = format!("fields.{name}");
        found.push(compare_fact(&field, sides, |meta| meta.fields.json(name).map(str::to_owned)));
    }
    found.into_iter().flatten().collect()
}
