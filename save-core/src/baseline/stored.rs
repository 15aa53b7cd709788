//! A baseline in a save: a section of its own, whose bytes are the value of a resource.

use std::collections::HashMap;
use std::sync::Arc;

use super::parts::unstamped;
use super::{BUILT_KEY, Baseline, Baselines, Link, Pins, Template, own_column};
use crate::Result;
use crate::codec::budget::Budget;
use crate::codec::{Compression, Name, Value};
use crate::error::corrupt;
use crate::parallel::Threads;
use crate::section::{Column, Limits, Outside, Reference, Role, RowSet};
use crate::section::{ScopeKind, Section, Target, layout, least_memory};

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
        Self::from_section(section).map_err(|error| error.in_component(&template.baseline_key()))
    }

    /// The baseline that `column` holds, as it was saved.
    pub fn in_column(template: &Template, column: &Column) -> Result<Self> {
        let section = section_in_column(column, Limits::default(), None, Threads::ONE);
        Self::read(template, section.map_err(|error| error.in_component(&column.info.key))?)
    }

    fn from_section(mut section: Section) -> Result<Self> {
        let mut keys: HashMap<u32, Name> = HashMap::new();
        let (mut parts, mut retired) = (Vec::new(), Vec::new());
        for (number, mut row) in section.take_rows(|_| true)? {
            if let Some((_, Value::Str(key))) = row.take(BUILT_KEY) {
                let key = Name::from(key);
                keys.insert(number, key.clone());
                parts.push((key, row));
            } else if let Some((_, Value::Str(key))) = row.take(RETIRED_KEY) {
                keys.insert(number, unstamped(&key).0.into());
                retired.push((Name::from(key), row));
            }
        }
        let mut link = |bits| read_link(bits, &section, &keys).unwrap_or(Link::Nothing);
        let mut baseline = Self::new(section.data_version, parts, &mut link);
        for (key, row) in retired {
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
        let mut rows = Vec::with_capacity(self.parts.len() + self.retired.len());
        for (column, parts) in [(BUILT_KEY, &self.parts), (RETIRED_KEY, &self.retired)] {
            let info = Arc::new(own_column(Role::Component, column.into(), data_version));
            for (key, row) in parts {
                let mut row = row.clone().map_refs(|bits| match self.link(bits) {
                    Link::Dangling => Reference::Dangling.to_bits(),
                    _ => bits,
                });
                row.0.push((info.clone(), Value::Str(key.to_string())));
                rows.push(row);
            }
        }
        section.push_rows(&vec![0; rows.len()]);
        section.put_rows((0..).zip(rows))?;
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
