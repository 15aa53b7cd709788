//! Leaves what the baselines say out of a section's bytes, and puts it back.

use std::borrow::Cow;

use super::{BaseFinder, Baselines, Members, PART_KEY, PREFAB_KEY, Template, read_all};
use crate::codec::delta::{self, Bases};
use crate::codec::{Block, Compression};
use crate::parallel::Threads;
use crate::section::{Column, Limits, NAME_KEY, Section};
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

    let finder = BaseFinder::new(&members, &|template| baselines.get(template).map(|it| &**it));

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
        // These say what the bases are, so they must be readable without them.
        if ![NAME_KEY, PART_KEY, PREFAB_KEY].contains(&key) {
            // No stored reference is 0, so one that has lost its target counts as changed.
            let resolve = &|member, link: &_| members.resolve(member, link).unwrap_or(0);
            bases = finder.bases(&rows, key, resolve)?;
        }
        *block = change(block, bases.as_ref()).map_err(|error| error.in_component(key))?;
        Ok(())
    })?;
    Ok(())
}
