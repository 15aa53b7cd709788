//! What a prefab or an authored scene was when a save was made.
//!
//! In memory a [`Section`] holds whole values, and beside them the [`Baseline`] of each
//! [`Template`] that built some of its entities. Only its bytes leave out what the baselines say.

mod members;
mod merge;
mod rows;
mod storage;

pub use members::{Member, Members};
pub use merge::{merge, merge_with};
pub use rows::{Row, Rows};

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::Result;
use crate::codec::{Name, Value, corrupt};
use crate::file::{ReadOptions, WriteOptions};
use crate::parallel::Threads;
use crate::snapshot::{Column, ColumnInfo, Outside, Reference, Role, RowSet};
use crate::snapshot::{ScopeKind, Section, Target};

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

    fn of_column(info: &ColumnInfo) -> Option<Self> {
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
        let (mut links, mut numbers) = (Vec::new(), HashMap::new());
        let mut number = |bits| {
            *numbers.entry(link(bits)).or_insert_with_key(|link| {
                links.push(link.clone());
                Reference::Outside(links.len() as u32 - 1).to_bits()
            })
        };
        let parts = parts.into_iter().map(|(key, row)| (key, row.map_refs(&mut number))).collect();
        Self { data_version, parts, links, column: OnceLock::new() }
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
        let target = |link: &Link| match link {
            Link::Part(key) => Target::Named(format!("{PART_LINK}{key}")),
            Link::Named(name) => Target::Named(name.to_string()),
            Link::Dangling | Link::Nothing => Target::Dead,
        };
        section.outside =
            self.links.iter().map(|link| Outside { handle: 0, target: target(link) }).collect();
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

    /// The baseline in one of a save's [`Section::baseline_sections`].
    ///
    /// # Errors
    ///
    /// If a block is corrupt.
    pub fn read(template: &Template, mut section: Section) -> Result<Self> {
        let rows = section.take_rows(|_| true);
        let mut rows = rows.map_err(|error| error.in_component(&template.baseline_key()))?;
        let key = |(row, part): (&u32, &mut Row)| Some((*row, part.take(KEYS)?.1.as_str()?.into()));
        let keys: HashMap<u32, Name> = rows.iter_mut().filter_map(key).collect();
        let parts =
            rows.into_iter().filter_map(|(row, part)| Some((keys.get(&row)?.clone(), part)));
        let link = |bits| match Reference::from_bits(bits)? {
            Reference::Row(row) => keys.get(&row).cloned().map(Link::Part),
            Reference::Dangling => Some(Link::Dangling),
            Reference::Outside(_) => {
                let name = section.target(bits)?.name()?;
                let part = name.strip_prefix(PART_LINK).map(|key| Link::Part(key.into()));
                part.or_else(|| Some(Link::Named(name.into())))
            }
        };
        Ok(Self::new(section.data_version, parts, |bits| link(bits).unwrap_or(Link::Nothing)))
    }

    /// The resource that holds it in a section. A baseline only ever has one `template`.
    ///
    /// # Errors
    ///
    /// If a value nests too deeply.
    pub fn column(&self, template: &Template) -> Result<Column> {
        let build = || {
            let options = WriteOptions { threads: Threads::ONE, ..WriteOptions::default() };
            let bytes = Value::Bytes(self.to_section()?.write(&options)?.concat());
            let info = own_column(Role::Resource, template.baseline_key(), self.data_version);
            let mut column = Column::from_values(info, RowSet::default(), &[bytes])?;
            column.blocks[0] = column.blocks[0].compressed(options.compression, Threads::ONE)?;
            Ok(column)
        };
        self.column.get_or_init(build).clone()
    }
}

/// What identifies a column of one of the library's own types.
pub fn own_column(role: Role, key: String, data_version: u32) -> ColumnInfo {
    ColumnInfo { role, key, version: 1, data_version }
}

impl Section {
    /// The baselines that it holds of the templates that are `wanted`, each as a section that can
    /// be migrated.
    ///
    /// # Errors
    ///
    /// If one is corrupt, or together they are past the limits of `options`.
    pub fn baseline_sections(
        &self,
        wanted: fn(&Template) -> bool,
        options: &ReadOptions,
    ) -> Result<Vec<(Template, Section)>> {
        let (mut sections, mut options) = (Vec::new(), options.clone());
        for column in &self.columns {
            let Some(template) = Template::of_column(&column.info).filter(wanted) else { continue };
            let mut read = || {
                let Some(Value::Bytes(bytes)) = column.values(Threads::ONE)?.pop() else {
                    return Err(corrupt("it is not a baseline"));
                };
                let section = Section::read(&bytes.into(), &options)?;
                options.limits.decoded_bytes -= section.weight();
                Ok(section)
            };
            sections
                .push((template, read().map_err(|error| error.in_component(&column.info.key))?));
        }
        Ok(sections)
    }

    /// [`Section::baseline_sections`], read.
    pub(crate) fn baselines(
        &self,
        wanted: fn(&Template) -> bool,
        options: &ReadOptions,
    ) -> Result<Baselines> {
        let read = |(template, section): (Template, Section)| {
            let baseline = Baseline::read(&template, section)?;
            Ok((template, baseline.into()))
        };
        self.baseline_sections(wanted, options)?.into_iter().map(read).collect()
    }
}
