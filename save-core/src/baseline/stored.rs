//! A baseline in a save: a section of its own, whose bytes are the value of a resource.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::parts::unstamped;
use super::{BUILT_KEY, Baseline, Baselines, Link, Pins, Template, own_column};
use crate::codec::budget::Budget;
use crate::codec::{Compression, Name, Value};
use crate::error::corrupt;
use crate::parallel::Threads;
use crate::section::{Column, Limits, Outside, Reference, Role, RowSet};
use crate::section::{ScopeKind, Section, Target, layout, least_memory};
use crate::{Result, sort};

/// The component that holds the key and the stamp of a part which a patch has removed.
const RETIRED_KEY: &str = "$retired";
/// The resource that lists where the builder varies.
const VARIED: &str = "$varied";
/// The resource that lists the prefabs which have added parts.
const NESTED: &str = "$nested";
/// What the name of a link to a part starts with.
const PART_LINK: &str = "$part:";

impl Baseline {
    /// The baseline in one of the sections that [`sections_in`] finds.
    pub fn read(template: &Template, section: Section) -> Result<Self> {
        let read = Self::from_section(template, section);
        read.map_err(|error| error.in_component(&template.baseline_key()))
    }

    /// The baseline that `column` holds, as it was saved.
    pub fn in_column(template: &Template, column: &Column) -> Result<Self> {
        let section = section_in_column(column, Limits::default(), None, Threads::ONE);
        Self::read(template, section.map_err(|error| error.in_component(&column.info.key))?)
    }

    fn from_section(template: &Template, mut section: Section) -> Result<Self> {
        let mut parts = Vec::new();
        for column in section.component(BUILT_KEY) {
            for (row, key) in column.owners.iter().zip(column.values(Threads::ONE)?) {
                parts.extend(key.as_str().map(|key| (Name::from(key), Some(row))));
            }
        }
        let mut retired = Vec::new();
        if section.component(RETIRED_KEY).next().is_some() {
            let built: HashSet<u32> = parts.iter().filter_map(|(_, row)| *row).collect();
            for (number, mut row) in section.take_rows(|row| !built.contains(&row))? {
                if let Some((_, Value::Str(key))) = row.take(RETIRED_KEY) {
                    retired.push((Name::from(key), number, row));
                }
            }
        }
        let mut keys: HashMap<u32, Name> = HashMap::default();
        keys.extend(parts.iter().filter_map(|(key, row)| Some(((*row)?, key.clone()))));
        keys.extend(retired.iter().map(|(key, row, _)| (*row, unstamped(key).0.into())));
        let mut link = |bits| read_link(bits, &section, &keys).unwrap_or(Link::Nothing);
        let mut baseline = Self::of_section(template, &section, parts, &mut link)?;
        for (key, _, row) in retired {
            let row = baseline.adopt(row, &mut link);
            baseline.retired.insert(key, row);
        }
        if let Some(varied) = resource(&section, VARIED)? {
            baseline.varied = Pins::from_value(&varied)?;
        }
        for pair in resource(&section, NESTED)?.iter().flat_map(Value::stream_children) {
            let (Some(Value::Str(prefab)), Some(Value::Str(root))) = (pair.child(0), pair.child(1))
            else {
                return Err(corrupt("a nested prefab lacks its name or its key"));
            };
            baseline.add_nested(prefab.as_str().into(), root.as_str().into());
        }
        Ok(baseline)
    }

    /// The resource that holds it in a section. A baseline only ever has one `template`.
    pub fn column(&self, template: &Template) -> Result<Column> {
        self.column.get_or_init(|| self.build_column(template)).clone()
    }

    fn build_column(&self, template: &Template) -> Result<Column> {
        let section = self.to_section()?;
        let pieces =
            layout::write(&section, Compression::Default, Limits::default(), Threads::ONE)?;
        let mut column = self.resource(template.baseline_key(), Value::Bytes(pieces.concat()))?;
        column.blocks[0] = column.blocks[0].compressed(Compression::Default, Threads::ONE)?;
        Ok(column)
    }

    fn resource(&self, key: String, value: Value) -> Result<Column> {
        let info = own_column(Role::Resource, key, self.data_version);
        Column::from_values(info, RowSet::default(), &[value])
    }

    /// The parts as the entities of a section.
    fn to_section(&self) -> Result<Section> {
        let (data_version, scope) = (self.data_version, ScopeKind::Custom);
        let mut section = Section { data_version, scope, ..Section::default() };
        for link in &self.links {
            let target = match link {
                Link::Part(key) => Target::Named(format!("{PART_LINK}{key}")),
                Link::Named(name) => Target::Named(name.to_string()),
                Link::Dangling | Link::Nothing => Target::Dead,
            };
            section.outside.push(Outside { handle: 0, target });
        }
        let mut relink = |bits| match self.link(bits) {
            Link::Dangling => Reference::Dangling.to_bits(),
            _ => bits,
        };
        let info = |key: &str| own_column(Role::Component, key.into(), data_version);
        section.push_rows(&vec![0; self.parts.len() + self.retired.len()]);
        let mut rows = Vec::new();
        match self.parts.table() {
            Some(table) => section.columns = table.to_columns(self.parts.len(), &mut relink),
            None => rows.extend((0..).zip(self.parts.rows().iter().cloned())),
        }
        let retired_info = Arc::new(info(RETIRED_KEY));
        for (number, (key, row)) in (self.parts.len() as u32..).zip(&self.retired) {
            let mut row = row.clone();
            row.0.push((retired_info.clone(), Value::Str(key.to_string())));
            rows.push((number, row));
        }
        section.put_rows(rows.into_iter().map(|(number, row)| (number, row.map_refs(relink))))?;
        if !self.parts.is_empty() {
            let keys = Vec::from_iter(self.parts.keys().map(|key| Value::Str(key.to_string())));
            let owners = (0..keys.len() as u32).collect();
            section.columns.push(Column::from_values(info(BUILT_KEY), owners, &keys)?);
        }
        sort::by(&mut section.columns, |a, b| a.info.cmp(&b.info));
        if !self.varied.is_empty() {
            section.columns.push(self.resource(VARIED.into(), self.varied.to_value())?);
        }
        if !self.nested.is_empty() {
            let mut pairs = Vec::with_capacity(self.nested.len());
            for (root, prefabs) in &self.nested {
                for prefab in prefabs {
                    let pair = [prefab, root].map(|text| Value::Str(text.to_string()));
                    pairs.push(Value::Tuple(Vec::from(pair).into()));
                }
            }
            section.columns.push(self.resource(NESTED.into(), Value::Seq(pairs.into()))?);
        }
        Ok(section)
    }
}

fn resource(section: &Section, key: &str) -> Result<Option<Value>> {
    match section.columns.iter().find(|column| column.info.key == key) {
        Some(column) => Ok(column.values(Threads::ONE)?.pop()),
        None => Ok(None),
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

/// The baselines that `section` holds of the templates that are `wanted`, each as a section that
/// can be migrated. Together they must keep within `limits`.
pub fn sections_in(
    section: &Section,
    wanted: fn(&Template) -> bool,
    mut limits: Limits,
    threads: Threads,
) -> Result<Vec<(Template, Section)>> {
    let mut found = Vec::new();
    let mut budget = None;
    for column in &section.columns {
        let Some(template) = Template::of_column(&column.info).filter(wanted) else { continue };
        let budget = budget.get_or_insert_with(|| limits.for_untyped_values(0, 0));
        let mut inner = section_in_column(column, limits, Some(budget), threads)
            .map_err(|error| error.in_component(&column.info.key))?;
        // A baseline of version 0.1 does not say, and has what was inferred for its save.
        for Column { info, .. } in &mut inner.columns {
            if !info.key.starts_with('$') && !info.nested.is_recorded() {
                info.nested = column.info.nested.clone();
            }
        }
        limits.decoded_bytes -= inner.weight();
        limits.memory -= least_memory(&inner);
        found.push((template, inner));
    }
    Ok(found)
}

fn section_in_column(
    column: &Column,
    limits: Limits,
    budget: Option<&Budget>,
    threads: Threads,
) -> Result<Section> {
    match column.values(Threads::ONE)?.pop() {
        Some(Value::Bytes(bytes)) => layout::read_sharing(&bytes.into(), limits, budget, threads),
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
