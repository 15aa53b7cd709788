//! Leaves what the baselines say out of a section's bytes, and puts it back.

use std::borrow::Cow;

use foldhash::HashSet;

use super::{Baseline, Baselines, Member, Members, PART_KEY, PREFAB_KEY, Row, Template, read_all};
use crate::codec::delta::{self, Bases};
use crate::codec::{Block, Compression};
use crate::parallel::Threads;
use crate::section::{Column, Limits, NAME_KEY, RowSet, Section};
use crate::{Result, sort};

/// With fewer entities, waking another thread costs more than it saves.
const PARALLEL_ROWS: u32 = 4096;

/// `section` as it is written, without the values of the templates that are `wanted`.
pub(crate) fn without_values(
    section: &Section,
    wanted: fn(&Template) -> bool,
    compression: Compression,
    limits: Limits,
    threads: Threads,
) -> Result<Cow<'_, Section>> {
    let baselines = read_all(section, wanted, limits, threads)?;
    if baselines.is_empty() {
        return Ok(Cow::Borrowed(section));
    }
    let mut section = section.clone();
    change_blocks(&mut section, &baselines, limits, threads, &|block, bases| {
        if let Some(bases) = bases
            && let Some(delta) = delta::subtract(&*block.open(threads)?, bases)?
        {
            return Block::from(delta).compressed(compression, threads);
        }
        block.compressed(compression, threads)
    })?;
    Ok(Cow::Owned(section))
}

/// The reverse of [`without_values`].
pub(crate) fn with_values(
    mut section: Section,
    wanted: fn(&Template) -> bool,
    limits: Limits,
    threads: Threads,
) -> Result<Section> {
    let baselines = read_all(&section, wanted, limits, threads)?;
    if !baselines.is_empty() {
        change_blocks(&mut section, &baselines, limits, threads, &|block, bases| match bases {
            Some(bases) if delta::is_delta(&block.shape()?) => {
                Ok(delta::add(&*block.open(threads)?, bases)?.into())
            }
            _ => Ok(block.clone()),
        })?;
    }
    Ok(section)
}

/// Replaces each block of values. `change` gets the block's bases if some value has one.
fn change_blocks(
    section: &mut Section,
    baselines: &Baselines,
    limits: Limits,
    threads: Threads,
    change: &(dyn Fn(&Block, Option<&Bases<'_>>) -> Result<Block> + Sync),
) -> Result<()> {
    let threads = threads.when(section.rows >= PARALLEL_ROWS);
    let members = Members::of(section, threads)?;
    members.check_size(baselines, &limits)?;

    // Nothing is kept for each part in each column, since a small file can have many of both.
    let mut parts = Vec::with_capacity(members.parts.len());
    let mut keys_with_bases: HashSet<&str> = HashSet::default();
    for (template, key) in &members.parts {
        let part = Part::find(baselines, template, key);
        if let Some(part) = &part {
            keys_with_bases.extend(part.row.0.iter().map(|(info, _)| &*info.key));
        }
        parts.push(part);
    }
    // These say what the bases are, so they must be readable without them.
    for key in [NAME_KEY, PART_KEY, PREFAB_KEY] {
        keys_with_bases.remove(key);
    }

    let mut jobs = Vec::new();
    for Column { info, owners, blocks } in &mut section.columns {
        let owners = owners.split(blocks.iter().map(Block::len));
        for (block, rows) in blocks.iter_mut().zip(owners) {
            jobs.push((block, rows, &*info.key));
        }
    }
    // The heaviest first, so that the threads end at about the same time.
    sort::by_number(&mut jobs, |(block, ..)| u64::MAX - block.weight());
    threads.try_map(jobs, |(block, rows, key)| {
        let mut bases = None;
        if keys_with_bases.contains(key) {
            bases = bases_of(&rows, key, &members, &parts);
        }
        *block = change(block, bases.as_ref()).map_err(|error| error.in_component(key))?;
        Ok(())
    })?;
    Ok(())
}

/// One part of a baseline.
struct Part<'a> {
    baseline: &'a Baseline,
    row: &'a Row,
}

impl<'a> Part<'a> {
    fn find(baselines: &'a Baselines, template: &Template, key: &str) -> Option<Self> {
        let baseline = baselines.get(template)?;
        Some(Self { baseline, row: baseline.parts().get(key)? })
    }
}

/// In [`Bases::picks`], a value that has no base.
const NO_BASE: u32 = u32::MAX;

/// The base of the value under `key` of each of `rows`, if any has one. `parts` has an entry for
/// each of [`Members::parts`].
fn bases_of<'a>(
    rows: &RowSet,
    key: &str,
    members: &Members,
    parts: &[Option<Part<'a>>],
) -> Option<Bases<'a>> {
    let mut bases = Bases { values: Vec::new(), picks: Vec::with_capacity(rows.len()) };
    // The pick of each part that has come up, and whose base is the same in every instance.
    let mut shared_picks: Vec<Option<u32>> = vec![None; parts.len()];
    for row in rows.iter() {
        let Some(member) = members.get(row) else {
            bases.picks.push(NO_BASE);
            continue;
        };
        let shared_pick = &mut shared_picks[member.part as usize];
        let pick = match (*shared_pick, &parts[member.part as usize]) {
            (Some(pick), _) => pick,
            (None, Some(part)) => add_base(&mut bases, part, key, members, member, shared_pick),
            (None, None) => NO_BASE,
        };
        bases.picks.push(pick);
    }
    (!bases.values.is_empty()).then_some(bases)
}

/// Adds the base that `part` has under `key` for `member`, and returns its pick. That is also put
/// in `shared_pick`, unless the base has references, which differ from instance to instance.
fn add_base<'a>(
    bases: &mut Bases<'a>,
    part: &Part<'a>,
    key: &str,
    members: &Members,
    member: Member,
    shared_pick: &mut Option<u32>,
) -> u32 {
    let Some(value) = part.row.get(key) else {
        *shared_pick = Some(NO_BASE);
        return NO_BASE;
    };
    let pick = bases.values.len() as u32;
    let mut has_references = false;
    value.visit_refs(&mut |_| has_references = true);
    if has_references {
        let mut value = value.clone();
        // No stored reference is 0, so one that has lost its target counts as changed.
        value.map_refs(|bits| members.resolve(member, part.baseline.link(bits)).unwrap_or(0));
        bases.values.push(Cow::Owned(value));
    } else {
        *shared_pick = Some(pick);
        bases.values.push(Cow::Borrowed(value));
    }
    pick
}
