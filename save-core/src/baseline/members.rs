//! Which rows of a section a template built, and as which of its parts.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use foldhash::{HashMap, HashMapExt, HashSet};

use super::{Baselines, Link, PART_KEY, PREFAB_KEY, Template};
use crate::codec::{Columns, Decoder, Head, Name, Reader, Value};
use crate::error::corrupt;
use crate::parallel::Threads;
use crate::section::{Limits, Reference, Section};
use crate::{Error, ErrorKind, Result};

/// An entity that a template built.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Member {
    /// Which part of which template it is: a position in [`Members::parts`].
    pub part: u32,
    /// Which instance it belongs to: the reference to a prefab's root, or 0 in a scene.
    pub root: u64,
}

/// The entities of a section that templates built.
#[derive(Default)]
pub struct Members {
    /// Each template and key that some row has.
    pub parts: Vec<(Template, Name)>,
    /// By row. Empty if there is no member.
    rows: Vec<Option<Member>>,
    /// The position of each of `parts`.
    numbers: HashMap<(Template, Name), u32>,
    /// The row of each member.
    by_member: OnceLock<HashMap<Member, u32>>,
    /// The reference to each entity that has a `StableId`, within the section or outside.
    names: HashMap<String, u64>,
}

/// Whether it is a scene, the template's name, and the key.
type Label<'de> = (bool, &'de str, &'de str);

/// Reads one entity's label, and its root unless it is one itself.
type Read = for<'de> fn(&Reader<'de>) -> Result<(Label<'de>, Option<u64>)>;

/// The root of a prefab within another template has both, and is a part of that one.
const COLUMNS: [(&str, Read); 2] = [(PREFAB_KEY, read_root), (PART_KEY, read_part)];

fn template(is_scene: bool, name: &str) -> Template {
    if is_scene { Template::Scene(name.into()) } else { Template::Prefab(name.into()) }
}

fn malformed() -> Error {
    corrupt("it does not say which prefab or scene built the entity")
}

fn read_text<'de>(reader: &Reader<'de>) -> Result<&'de str> {
    reader.text()?.ok_or_else(malformed)
}

fn read_root<'de>(reader: &Reader<'de>) -> Result<(Label<'de>, Option<u64>)> {
    Ok(((false, read_text(reader)?, ""), None))
}

fn read_part<'de>(reader: &Reader<'de>) -> Result<(Label<'de>, Option<u64>)> {
    let Head::Struct(fields) = reader.head()? else { return Err(malformed()) };
    let (mut of, mut key, mut root) = (None, None, 0);
    for field in fields {
        match field? {
            ("of", reader) => of = Some(read_text(reader)?),
            ("key", reader) => key = Some(read_text(reader)?),
            (_, reader) => reader.walk(&mut |bits| root = bits)?,
        }
    }
    let (of, key) = of.zip(key).ok_or_else(malformed)?;
    Ok(((root == 0, of, key), Some(root)))
}

/// The labels in one block.
struct Labels<'de> {
    distinct: Vec<Label<'de>>,
    /// For each value, its position in `distinct` and its root.
    values: Vec<(usize, Option<u64>)>,
}

impl<'de> Labels<'de> {
    fn read(columns: &'de Columns, read: Read) -> Result<Self> {
        let decoder = Decoder::new(columns, &Some)?;
        let (mut of_roots, mut of_parts) = (HashMap::default(), HashMap::default());
        let mut labels = Self { distinct: Vec::new(), values: Vec::with_capacity(columns.len()) };
        for _ in 0..columns.len() {
            let (label, root) = read(decoder.reader())?;
            // Comparing a few names is faster than hashing one.
            if root.is_none()
                && let Some(at) = labels.distinct.iter().take(4).position(|it| it.1 == label.1)
            {
                labels.values.push((at, root));
                continue;
            }
            let mut new = || {
                labels.distinct.push(label);
                labels.distinct.len() - 1
            };
            // A prefab's root has no key, and even an empty one takes time to hash and compare.
            let position = match root {
                None => of_roots.entry(label.1).or_insert_with(new),
                // In a scene nearly every label comes once, and `Members::number` finds those that do not.
                Some(0) => &mut new(),
                Some(_) => of_parts.entry(label).or_insert_with(new),
            };
            labels.values.push((*position, root));
        }
        Ok(labels)
    }
}

/// The template and the key of each of `labels`. Neighbours share the name of their template.
fn owned(labels: &[Label<'_>]) -> Vec<(Template, Name)> {
    let mut parts = Vec::with_capacity(labels.len());
    for run in labels.chunk_by(|one, next| (one.0, one.1) == (next.0, next.1)) {
        let template = template(run[0].0, run[0].1);
        parts.extend(run.iter().map(|(.., key)| (template.clone(), Name::from(*key))));
    }
    parts
}

impl Members {
    /// Finds the members of `section`.
    pub fn of(section: &Section, threads: Threads) -> Result<Self> {
        let mut members = Self::default();
        for (key, read) in COLUMNS {
            members.read(section, key, read, threads)?;
        }
        if !members.rows.is_empty() {
            for (index, outside) in (0..).zip(&section.outside) {
                if let Some(name) = outside.target.name() {
                    members.names.insert(name.to_owned(), Reference::Outside(index).to_bits());
                }
            }
            for (row, name) in section.names()? {
                members.names.insert(name, Reference::Row(row).to_bits());
            }
        }
        Ok(members)
    }

    /// Takes the templates that the entities of `section` name out of `unused`, and stops
    /// when none is left.
    pub fn strike_used(section: &Section, unused: &mut BTreeSet<&Template>) -> Result<()> {
        for (key, read) in COLUMNS {
            for block in section.component(key).flat_map(|column| &column.blocks) {
                let columns = block.open(Threads::ONE)?;
                let (decoder, mut seen) = (Decoder::new(&columns, &Some)?, HashSet::default());
                for _ in 0..columns.len() {
                    let ((is_scene, of, _), _) = read(decoder.reader())?;
                    if seen.insert((is_scene, of)) {
                        unused.remove(&template(is_scene, of));
                    }
                    if unused.is_empty() {
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }

    fn read(&mut self, section: &Section, key: &str, read: Read, threads: Threads) -> Result<()> {
        for column in section.component(key) {
            self.rows.resize(section.rows as usize, None);
            let blocks = column.map_blocks(threads, |_, columns| {
                let Labels { distinct, values } = Labels::read(columns, read)?;
                Ok((owned(&distinct), values))
            });
            let mut rows = column.owners.iter();
            for (parts, values) in blocks? {
                self.numbers.reserve(parts.len());
                let parts: Vec<u32> = parts.into_iter().map(|part| self.number(part)).collect();
                for ((label, root), row) in values.into_iter().zip(&mut rows) {
                    let root = root.unwrap_or(Reference::Row(row).to_bits());
                    self.rows[row as usize] = Some(Member { part: parts[label], root });
                }
            }
        }
        Ok(())
    }

    fn number(&mut self, part: (Template, Name)) -> u32 {
        *self.numbers.entry(part).or_insert_with_key(|part| {
            self.parts.push(part.clone());
            self.parts.len() as u32 - 1
        })
    }

    /// What `row` is a member of.
    #[inline]
    pub fn get(&self, row: u32) -> Option<Member> {
        *self.rows.get(row as usize)?
    }

    /// Each member with its row, in order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, Member)> {
        (0..).zip(&self.rows).filter_map(|(row, member)| Some((row, (*member)?)))
    }

    /// The template of `member`, and its key there.
    pub fn part(&self, member: Member) -> &(Template, Name) {
        &self.parts[member.part as usize]
    }

    /// The row of a part of the instance that has this root.
    pub fn row(&self, template: &Template, root: u64, key: &Name) -> Option<u32> {
        let part = *self.numbers.get(&(template.clone(), key.clone()))?;
        self.row_of(Member { part, root })
    }

    /// The row of `member`. Of a part and its copies, that is the last.
    pub fn row_of(&self, member: Member) -> Option<u32> {
        let rows = self.by_member.get_or_init(|| {
            let mut rows = HashMap::with_capacity(self.rows.len());
            rows.extend(self.iter().map(|(row, is)| (is, row)));
            rows
        });
        rows.get(&member).copied()
    }

    /// Makes `rows` no members. It must come before the first [`Members::row`].
    pub fn forget(&mut self, rows: impl Iterator<Item = u32>) {
        for row in rows {
            if let Some(member) = self.rows.get_mut(row as usize) {
                *member = None;
            }
        }
    }

    /// The reference that `link` stands for in `member`, if the section has one.
    pub fn resolve(&self, member: Member, link: &Link) -> Option<u64> {
        match link {
            Link::Part(key) if key.is_empty() => Some(member.root),
            Link::Part(key) => {
                let row = self.row(&self.part(member).0, member.root, key)?;
                Some(Reference::Row(row).to_bits())
            }
            Link::Named(name) => self.names.get(&**name).copied(),
            Link::Dangling => Some(Reference::Dangling.to_bits()),
            Link::Nothing => None,
        }
    }

    /// Keeps a small file from asking for any number of copies of a large baseline: the members'
    /// parts in `baselines` must together keep within the limit on decoded size.
    pub fn check_size(&self, baselines: &Baselines, limits: &Limits) -> Result<()> {
        let mut copies = vec![0u64; self.parts.len()];
        for (_, member) in self.iter() {
            copies[member.part as usize] += 1;
        }
        let mut total = 0u64;
        for ((template, key), copies) in self.parts.iter().zip(copies) {
            let Some(parts) = baselines.get(template).map(|it| it.parts()) else { continue };
            // A table has been charged for one copy of each part already.
            if copies > 1 || parts.table().is_none() {
                let values = parts.get(key).into_iter().flat_map(|row| &row.0);
                let size: u64 = values.map(|(_, value)| decoded_size(value)).sum();
                total = total.saturating_add(size.saturating_mul(copies));
            }
        }
        // They are held as columns, and then as the game's values.
        let limit = limits.decoded_bytes.min(limits.memory / 2);
        if total > limit {
            let message =
                format!("its prefabs and scenes decode to {total} bytes, and the limit is {limit}");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(())
    }
}

/// About what `value` counts for against the limit on decoded size.
fn decoded_size(value: &Value) -> u64 {
    match value {
        Value::Str(text) => 1 + text.len() as u64,
        Value::Bytes(bytes) => 1 + bytes.len() as u64,
        Value::Number(_) | Value::Ref(_) => 4,
        Value::Struct(fields) => 1 + fields.iter().map(|(_, it)| decoded_size(it)).sum::<u64>(),
        Value::Seq(items) | Value::Tuple(items) => {
            let (values, packed_bytes) = items.contents();
            1 + values.map(decoded_size).sum::<u64>() + packed_bytes
        }
        _ => 1 + value.children().map(decoded_size).sum::<u64>(),
    }
}
