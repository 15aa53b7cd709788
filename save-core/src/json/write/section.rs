//! The members that make up one section.

use std::collections::HashSet;

use super::entities::{self, Texts};
use super::template::Template;
use super::value::ValueWriter;
use super::{IN_MEMORY, Lines, push_integer, push_line, push_string};
use crate::Result;
use crate::codec::budget::Budget;
use crate::codec::{Block, Decoder};
use crate::envelope::WriteOptions;
use crate::json::JsonShape;
use crate::json::ids::Labels;
use crate::json::read::{GROUPS, Scope};
use crate::parallel::Threads;
use crate::section::nested::Usual;
use crate::section::{Column, NAME_KEY, Reference, Role, Section, Target};
use crate::stored::Picked;

/// Below this many bytes of values, waking another thread costs more than it saves.
const PARALLEL_WEIGHT: u64 = 64 << 10;
/// About how many bytes an entity takes without its components.
const ENTITY_TEXT: u64 = 64;

/// A column, with what it is called in the text.
struct Type<'a> {
    column: &'a Column,
    /// The key, unless an earlier column has that with other versions.
    label: String,
    shape: JsonShape,
}

impl Type<'_> {
    fn role(&self) -> Role {
        self.column.info.role
    }

    fn is_name(&self) -> bool {
        self.role() == Role::Component && self.label == NAME_KEY
    }
}

/// Writes all of `section`, or else what was `picked` of it. Ids are those of the whole either way.
pub(super) fn write(
    out: &mut Lines,
    section: &Section,
    picked: Option<&Picked<'_>>,
    options: &WriteOptions,
    budget: &Budget,
) -> Result<()> {
    let Section { scope, data_version, known, rows: _, handle_blocks: _, outside, columns } =
        section;
    let weight = options.limits.check_for_writing(section, options.threads)?;
    let rows = picked.map(|it| &it.rows);
    let entity_count = rows.map_or(u64::from(section.rows), |rows| rows.len() as u64);
    budget.account().meter().set(entity_count * ENTITY_TEXT)?;
    let threads = options.threads.when(weight > PARALLEL_WEIGHT);
    let picked_columns = picked.map(|it| columns_of_part(section, it, threads)).transpose()?;
    let types = types(picked_columns.as_ref().unwrap_or(columns), threads)?;
    let mut names = section.names()?;
    let named = types.iter().find(|it| it.is_name());
    names.retain(|(row, _)| named.is_some_and(|it| it.column.owners.contains(*row)));
    let labels = Labels::new(section, &names)?;

    push_integer(out.member("data_version"), (*data_version).into());
    serde_json::to_writer(out.member("scope"), &Scope(*scope)).expect(IN_MEMORY);
    let mut texts = texts(&types, &labels, out.depth, budget, threads)?;
    let mut take = |wanted: &dyn Fn(&Type<'_>) -> bool| -> Vec<_> {
        let found = types.iter().zip(&mut texts).filter(|(it, _)| wanted(it));
        found.map(|(it, texts)| (&it.column.owners, std::mem::take(texts))).collect()
    };
    let names = take(&|it| it.is_name());
    let components = take(&|it| it.role() == Role::Component && !it.is_name());
    out.member("entities");
    entities::write(out, section.rows as usize, rows, &labels, [&names, &components], threads);

    for (role, group) in &GROUPS[1..] {
        let values = take(&|it| it.role() == *role);
        if !values.is_empty() {
            let start = out.member(group).len();
            values.iter().flat_map(|(_, texts)| texts).for_each(|it| out.text.extend(&it.text));
            out.text[start] = b'{';
            push_line(&mut out.text, out.depth);
            out.text.push(b'}');
        }
    }
    let outside = match &picked_columns {
        Some(columns) => outside_referred_to(section, columns, threads)?,
        None => Vec::from_iter(0..outside.len()),
    };
    if !outside.is_empty() {
        write_outside(out, section, &outside, &labels);
    }
    let usual = Usual::of(types.iter().map(|it| it.column));
    write_types(out, &types, *data_version, &usual);
    // A part goes back into its save, which has them.
    let mut known = if picked.is_some() { Vec::new() } else { known.clone() };
    usual.write(&mut known);
    out.member("known_keys");
    out.open(b'[');
    known.iter().for_each(|key| push_string(out.item(), key));
    out.close(b']');
    Ok(())
}

/// The values that were `picked`, and every name, since references go by those.
fn columns_of_part(
    section: &Section,
    picked: &Picked<'_>,
    threads: Threads,
) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    for column in &section.columns {
        if column.info.key == NAME_KEY {
            columns.push(column.clone());
        } else if picked.takes(&column.info) {
            let mut column = column.clone();
            let removed = column.remove_owners(&|row| !picked.rows.contains(row), threads);
            removed.map_err(|error| error.in_component(&column.info.key))?;
            columns.push(column);
        }
    }
    Ok(columns)
}

/// The position of each outside entity of `section` that `columns` refer to, ascending.
fn outside_referred_to(
    section: &Section,
    columns: &[Column],
    threads: Threads,
) -> Result<Vec<usize>> {
    let mut is_wanted = vec![false; section.outside.len()];
    for column in columns {
        for (_, bits) in column.references(threads, |bits| section.target(bits).is_some())? {
            if let Some(Reference::Outside(index)) = Reference::from_bits(bits) {
                is_wanted[index as usize] = true;
            }
        }
    }
    Ok((0..is_wanted.len()).filter(|index| is_wanted[*index]).collect())
}

fn types(columns: &[Column], threads: Threads) -> Result<Vec<Type<'_>>> {
    let mut columns: Vec<&Column> = columns.iter().filter(|it| !it.blocks.is_empty()).collect();
    crate::sort::by(&mut columns, |a, b| a.info.cmp(&b.info));
    let keys: HashSet<_> = columns.iter().map(|it| (it.info.role, &*it.info.key)).collect();
    let (mut types, mut number) = (Vec::<Type<'_>>::new(), 0);
    for column in columns {
        let (role, mut label) = (column.info.role, column.info.key.clone());
        if types.last().is_some_and(|it| it.role() == role && it.column.info.key == label) {
            while keys.contains(&(role, &*label)) {
                number += 1;
                label = format!("{}#{number}", column.info.key);
            }
        }
        let shape = JsonShape::of(column, threads).map_err(|error| error.in_component(&label))?;
        types.push(Type { column, label, shape });
    }
    Ok(types)
}

/// The text of each block of each type.
fn texts(
    types: &[Type<'_>],
    labels: &Labels<'_>,
    depth: usize,
    budget: &Budget,
    threads: Threads,
) -> Result<Vec<Vec<Texts>>> {
    let jobs = types.iter().flat_map(|it| it.column.blocks.iter().map(move |block| (it, block)));
    let written = threads
        .map(jobs.collect(), |(it, block)| block_text(it, block, labels, depth, budget, false));
    let mut written = written.into_iter();
    let of_type = |it: &Type<'_>| {
        let blocks = &it.column.blocks;
        let mut texts = written.by_ref().take(blocks.len()).collect::<Result<Vec<_>>>()?;
        if texts.iter().any(|(_, found_repeat)| *found_repeat) {
            let again = |block| block_text(it, block, labels, depth, budget, true);
            texts = blocks.iter().map(again).collect::<Result<_>>()?;
        }
        Ok(texts.into_iter().map(|(texts, _)| texts).collect())
    };
    types.iter().map(of_type).collect()
}

/// Each value as a member that follows another, and whether a map in one repeats a key.
fn block_text(
    of: &Type<'_>,
    block: &Block,
    labels: &Labels<'_>,
    depth: usize,
    budget: &Budget,
    allows_repeats: bool,
) -> Result<(Texts, bool)> {
    let depth = depth + if of.role() == Role::Component { 2 } else { 1 };
    let mut before = vec![b','];
    if of.is_name() {
        before.extend_from_slice(b" \"name\"");
    } else {
        push_line(&mut before, depth);
        push_string(&mut before, &of.label);
    }
    before.extend_from_slice(b": ");

    let write = || {
        let columns = block.open(Threads::ONE)?;
        let decoder = Decoder::new(&columns, &Some)?;
        let mut meter = budget.account().meter();
        let keys = block.len().saturating_mul(before.len());
        meter.add(keys)?;
        let out = Vec::with_capacity(keys + 5 * block.weight().min(1 << 20) as usize);
        let mut writer =
            ValueWriter { out, meter, labels, depth, allows_repeats, found_repeat: false };
        let template = Template::new(before, decoder.reader(), &of.shape);
        let mut bounds = Vec::with_capacity(block.len() + 1);
        bounds.push(0);
        for _ in 0..block.len() {
            template.write(&mut writer)?;
            writer.count()?;
            bounds.push(writer.out.len());
        }
        writer.out.shrink_to_fit();
        Ok((Texts { text: writer.out, bounds }, writer.found_repeat))
    };
    write().map_err(|error: crate::Error| error.in_component(&of.label))
}

fn write_outside(out: &mut Lines, section: &Section, indices: &[usize], labels: &Labels<'_>) {
    out.member("outside");
    out.open(b'[');
    for &index in indices {
        let text = out.item();
        text.extend_from_slice(b"{\"id\": ");
        labels.push_outside_id(text, index);
        let (key, value) = match &section.outside[index].target {
            Target::Dead => (", \"state\": ", "despawned"),
            Target::Unsaved => (", \"state\": ", "unsaved"),
            Target::Named(name) => (", \"name\": ", &**name),
        };
        text.extend_from_slice(key.as_bytes());
        push_string(text, value);
        text.push(b'}');
    }
    out.close(b']');
}

fn write_types(out: &mut Lines, types: &[Type<'_>], data_version: u32, usual: &Usual) {
    out.member("types");
    out.open(b'{');
    for (role, group) in GROUPS {
        let mut of_role = types.iter().filter(|it| it.role() == role).peekable();
        if of_role.peek().is_none() {
            continue;
        }
        out.member(group);
        out.open(b'{');
        for Type { column: Column { info, .. }, label, shape } in of_role {
            let text = out.member(label);
            text.extend(format!("{{\"version\": {}", info.version).bytes());
            if info.data_version != data_version {
                text.extend(format!(", \"data_version\": {}", info.data_version).bytes());
            }
            if usual.differs_from(info) {
                text.extend_from_slice(b", \"nested\": ");
                serde_json::to_writer(&mut *text, &info.nested.to_texts()).expect(IN_MEMORY);
            }
            if info.key != *label {
                text.extend_from_slice(b", \"key\": ");
                push_string(text, &info.key);
            }
            text.extend(format!(", \"shape\": {shape}}}").bytes());
        }
        out.close(b'}');
    }
    out.close(b'}');
}
