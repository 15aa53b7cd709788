//! What a prefab or an authored scene was when a save was made.
//!
//! In memory a [`Section`] holds whole values, and beside them the [`Baseline`] of each
//! [`Template`] that built some of its entities. Only its bytes leave out what the baselines say:
//! `deltas` subtracts them on the way out and adds them on the way in. [`Members`] finds which
//! row is which part of which instance, and [`merge()`] carries what the player changed over to a
//! template that a patch has changed too.

mod deltas;
mod members;
mod merge;

pub(crate) use deltas::{with_values, without_values};
pub use members::{Member, Members};
pub use merge::{merge, merge_with};

pub use crate::section::{Row, Rows};

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::Result;
use crate::codec::{Compression, Name, Value};
use crate::error::corrupt;
use crate::parallel::Threads;
use crate::section::{Column, ColumnInfo, Limits, Outside, Reference, Role, RowSet};
use crate::section::{ScopeKind, Section, Target, layout};

/// The key of the component that names the prefab of an instance's root.
pub const PREFAB_KEY: &str = "$prefab";
/// The key of the component that says which part of a template an entity is.
pub const PART_KEY: &str = "$part";
/// What the keys of the resources that hold baselines start with.
pub const BASELINE_PREFIX: &str = "$baseline:";
/// In a baseline's own section, the column that holds each part's key.
const KEYS: &str = "$key";
/// In a baseline's own section, what the name of a link to a part starts with.
const PART_LINK: &str = "$part:";

/// What builds entities.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Template {
    /// The prefab of this name. Its root has the empty key.
    Prefab(Name),
    /// The scene of this name.
    Scene(Name),
}

impl Template {
    /// Its name.
    pub fn name(&self) -> &Name {
        let (Self::Prefab(name) | Self::Scene(name)) = self;
        name
    }

    fn kind(&self) -> &'static str {
        if matches!(self, Self::Prefab(_)) { "prefab" } else { "scene" }
    }

    /// The key of the resource that holds its baseline.
    pub fn baseline_key(&self) -> String {
        format!("{BASELINE_PREFIX}{}:{}", self.kind(), self.name())
    }

    /// The template whose baseline the column holds, if it holds one.
    pub(crate) fn of_column(info: &ColumnInfo) -> Option<Self> {
        match info.key.strip_prefix(BASELINE_PREFIX)?.split_once(':')? {
            _ if info.role != Role::Resource => None,
            ("prefab", name) => Some(Self::Prefab(name.into())),
            ("scene", name) => Some(Self::Scene(name.into())),
            _ => None,
        }
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.kind(), self.name())
    }
}

/// What a reference in a baseline points at.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    /// The part of the same instance that has this key.
    Part(Name),
    /// The entity with this `StableId`.
    Named(Name),
    /// The handle that stands for no entity.
    Dangling,
    /// An entity that cannot be found again.
    Nothing,
}

/// Baselines by their template.
pub type Baselines = BTreeMap<Template, Arc<Baseline>>;

/// The saved components that a template gives each of its parts.
#[derive(Default)]
pub struct Baseline {
    data_version: u32,
    parts: BTreeMap<Name, Row>,
    links: Vec<Link>,
    /// Its compressed form, which every snapshot shares.
    column: OnceLock<Result<Column>>,
}

impl Baseline {
    /// A baseline of `parts`, whose references `link` explains.
    pub fn new(
        data_version: u32,
        parts: impl IntoIterator<Item = (Name, Row)>,
        mut link: impl FnMut(u64) -> Link,
    ) -> Self {
        Self::from_parts(data_version, &mut parts.into_iter(), &mut link)
    }

    /// [`Baseline::new`], compiled once for all its callers.
    fn from_parts(
        data_version: u32,
        parts: &mut dyn Iterator<Item = (Name, Row)>,
        link: &mut dyn FnMut(u64) -> Link,
    ) -> Self {
        let mut baseline = Self { data_version, ..Self::default() };
        let mut references = HashMap::new();
        for (key, row) in parts {
            // Each distinct link gets one entry in `links`, which the references then name.
            let row = row.map_refs(|bits| {
                *references.entry(link(bits)).or_insert_with_key(|link| {
                    baseline.links.push(link.clone());
                    Reference::Outside(baseline.links.len() as u32 - 1).to_bits()
                })
            });
            baseline.parts.insert(key, row);
        }
        baseline
    }

    /// The parts by key. Their references are for [`Baseline::link`].
    pub fn parts(&self) -> &BTreeMap<Name, Row> {
        &self.parts
    }

    /// What the reference with these bits points at.
    pub fn link(&self, bits: u64) -> &Link {
        let Some(Reference::Outside(index)) = Reference::from_bits(bits) else {
            return &Link::Nothing;
        };
        self.links.get(index as usize).unwrap_or(&Link::Nothing)
    }

    /// The baseline of the parts that `keep` returns.
    #[must_use]
    pub fn filter_map(&self, mut keep: impl FnMut(&Name, &Row) -> Option<Row>) -> Self {
        let parts = self.parts.iter().filter_map(|(key, row)| Some((key.clone(), keep(key, row)?)));
        Self::new(self.data_version, parts, |bits| self.link(bits).clone())
    }

    /// Whether both have the part `key`, and give it the same components.
    pub fn agrees(&self, other: &Self, key: &str) -> bool {
        let mut numbers = HashMap::new();
        let [own, other] = [self, other].map(|baseline| {
            Some(baseline.parts.get(key)?.with_refs(|bits| {
                let next = numbers.len() as u64;
                *numbers.entry(baseline.link(bits)).or_insert(next)
            }))
        });
        own.zip(other).is_some_and(|(own, other)| own.is_same(&other))
    }

    /// The parts as the entities of a section.
    fn to_section(&self) -> Result<Section> {
        let (data_version, scope) = (self.data_version, ScopeKind::Custom);
        let mut section = Section { data_version, scope, ..Section::default() };
        section.push_rows(&vec![0; self.parts.len()]);
        for link in &self.links {
            let target = match link {
                Link::Part(key) => Target::Named(format!("{PART_LINK}{key}")),
                Link::Named(name) => Target::Named(name.to_string()),
                Link::Dangling | Link::Nothing => Target::Dead,
            };
            section.outside.push(Outside { handle: 0, target });
        }
        let keys = Arc::new(own_column(Role::Component, KEYS.into(), data_version));
        section.put_rows((0..).zip(self.parts.iter().map(|(key, row)| {
            let mut row = row.clone().map_refs(|bits| match self.link(bits) {
                Link::Dangling => Reference::Dangling.to_bits(),
                _ => bits,
            });
            row.0.push((keys.clone(), Value::Str(key.to_string())));
            row
        })))?;
        Ok(section)
    }

    /// The baseline in one of the sections that [`sections_in`] finds.
    pub fn read(template: &Template, mut section: Section) -> Result<Self> {
        let rows = section.take_rows(|_| true);
        let mut rows = rows.map_err(|error| error.in_component(&template.baseline_key()))?;
        let mut keys: HashMap<u32, Name> = HashMap::new();
        for (row, part) in &mut rows {
            if let Some((_, Value::Str(key))) = part.take(KEYS) {
                keys.insert(*row, key.into());
            }
        }
        let parts =
            rows.into_iter().filter_map(|(row, part)| Some((keys.get(&row)?.clone(), part)));
        Ok(Self::new(section.data_version, parts, |bits| {
            read_link(bits, &section, &keys).unwrap_or(Link::Nothing)
        }))
    }

    /// The resource that holds it in a section. A baseline only ever has one `template`.
    pub fn column(&self, template: &Template) -> Result<Column> {
        self.column.get_or_init(|| self.build_column(template)).clone()
    }

    fn build_column(&self, template: &Template) -> Result<Column> {
        let section = self.to_section()?;
        let pieces =
            layout::write(&section, Compression::Default, Limits::default(), Threads::ONE)?;
        let info = own_column(Role::Resource, template.baseline_key(), self.data_version);
        let bytes = Value::Bytes(pieces.concat());
        let mut column = Column::from_values(info, RowSet::default(), &[bytes])?;
        column.blocks[0] = column.blocks[0].compressed(Compression::Default, Threads::ONE)?;
        Ok(column)
    }
}

/// What a reference in a baseline's own `section` stands for. `keys` has the key of each row.
fn read_link(bits: u64, section: &Section, keys: &HashMap<u32, Name>) -> Option<Link> {
    match Reference::from_bits(bits)? {
        Reference::Row(row) => keys.get(&row).cloned().map(Link::Part),
        Reference::Dangling => Some(Link::Dangling),
        Reference::Outside(_) => {
            let name = section.target(bits)?.name()?;
            Some(match name.strip_prefix(PART_LINK) {
                Some(key) => Link::Part(key.into()),
                None => Link::Named(name.into()),
            })
        }
    }
}

/// What identifies a column of one of the library's own types.
pub fn own_column(role: Role, key: String, data_version: u32) -> ColumnInfo {
    ColumnInfo { role, key, version: 1, data_version, nested: Default::default() }
}

/// Whether a `member` has just the components of `base`, besides the one that makes it a member.
pub fn is_as_built(member: &Row, base: &Row) -> bool {
    member.0.len() == base.0.len() + 1 && member.get(PART_KEY).is_some() && base.is_within(member)
}

/// The baselines that `section` holds of the templates that are `wanted`, each as a section that
/// can be migrated. Together they must keep within `limits`.
pub fn sections_in(
    section: &Section,
    wanted: fn(&Template) -> bool,
    mut limits: Limits,
    threads: Threads,
) -> Result<Vec<(Template, Section)>> {
    let mut found = Vec::new();
    for column in &section.columns {
        let Some(template) = Template::of_column(&column.info).filter(wanted) else { continue };
        let mut inner = section_in_column(column, limits, threads)
            .map_err(|error| error.in_component(&column.info.key))?;
        // A baseline of version 0.1 does not say, and has what was inferred for its save.
        for Column { info, .. } in &mut inner.columns {
            if !info.key.starts_with('$') && !info.nested.is_recorded() {
                info.nested = column.info.nested.clone();
            }
        }
        limits.decoded_bytes -= inner.weight();
        found.push((template, inner));
    }
    Ok(found)
}

fn section_in_column(column: &Column, limits: Limits, threads: Threads) -> Result<Section> {
    match column.values(Threads::ONE)?.pop() {
        Some(Value::Bytes(bytes)) => layout::read(&bytes.into(), limits, threads),
        _ => Err(corrupt("it is not a baseline")),
    }
}

/// The baselines in the sections that [`sections_in`] finds.
pub(crate) fn read_all(
    section: &Section,
    wanted: fn(&Template) -> bool,
    limits: Limits,
    threads: Threads,
) -> Result<Baselines> {
    let mut baselines = Baselines::new();
    for (template, inner) in sections_in(section, wanted, limits, threads)? {
        let baseline = Baseline::read(&template, inner)?;
        baselines.insert(template, baseline.into());
    }
    Ok(baselines)
}
