//! Leaves what the baselines say out of a section's bytes, and puts it back.

use std::borrow::Cow;
use std::cmp::Reverse;

use foldhash::HashSet;

use super::{Baseline, Baselines, Member, Members, PART_KEY, PREFAB_KEY, Row, Template};
use crate::codec::{Bases, Block, Value};
use crate::file::{Limits, ReadOptions, WriteOptions};
use crate::parallel::Threads;
use crate::snapshot::{Column, NAME_KEY, RowSet, Section};
use crate::{Error, ErrorKind, Result};

/// With fewer entities, waking another thread costs more than it saves.
const PARALLEL_ROWS: u32 = 4096;

impl Section {
    /// The section as it is written, without the values of the templates that are `wanted`.
    pub(crate) fn without_baseline_values(
        &self,
        wanted: fn(&Template) -> bool,
        options: &WriteOptions,
    ) -> Result<Cow<'_, Self>> {
        let WriteOptions { limits, threads, compression, .. } = *options;
        let options = ReadOptions { limits, threads, ..ReadOptions::default() };
        let baselines = self.baselines(wanted, &options)?;
        if baselines.is_empty() {
            return Ok(Cow::Borrowed(self));
        }
        let mut section = self.clone();
        section.change_blocks(&baselines, &options, &|block, bases| {
            let delta = match bases {
                Some(bases) => block.open(threads)?.subtract(bases)?,
                None => None,
            };
            delta.map_or_else(|| block.clone(), Block::from).compressed(compression, threads)
        })?;
        Ok(Cow::Owned(section))
    }

    /// The reverse of [`Section::without_baseline_values`].
    pub(crate) fn with_baseline_values(
        mut self,
        wanted: fn(&Template) -> bool,
        options: &ReadOptions,
    ) -> Result<Self> {
        let baselines = self.baselines(wanted, options)?;
        if !baselines.is_empty() {
            self.change_blocks(&baselines, options, &|block, bases| match bases {
                Some(bases) if block.shape()?.is_delta() => {
                    Ok(block.open(options.threads)?.add(bases)?.into())
                }
                _ => Ok(block.clone()),
            })?;
        }
        Ok(self)
    }

    /// Replaces each block of values. `change` gets its bases if some value has one.
    fn change_blocks(
        &mut self,
        baselines: &Baselines,
        options: &ReadOptions,
        change: &(dyn Fn(&Block, Option<&Bases<'_>>) -> Result<Block> + Sync),
    ) -> Result<()> {
        let threads: Threads = options.threads.when(self.rows >= PARALLEL_ROWS);
        let members = Members::of(self, threads)?;
        members.check_size(baselines, &options.limits)?;
        let of_part = |(template, part): &(_, _)| {
            let baseline: &Baseline = baselines.get(template)?;
            Some(Base { baseline, row: baseline.parts().get(part)? })
        };
        // Nothing is kept for each part in each column, since a small file can have many of both.
        let of_parts: Vec<_> = members.parts.iter().map(of_part).collect();
        let components = of_parts.iter().flatten().flat_map(|base| &base.row.0);
        let mut keys: HashSet<&str> = components.map(|(info, _)| &*info.key).collect();
        // These say what the bases are.
        keys.retain(|key| ![NAME_KEY, PART_KEY, PREFAB_KEY].contains(key));
        let mut jobs = Vec::new();
        for Column { info, owners, blocks } in &mut self.columns {
            let runs = owners.split(blocks.iter().map(Block::len));
            jobs.extend(blocks.iter_mut().zip(runs).map(|(block, rows)| (block, rows, &*info.key)));
        }
        jobs.sort_by_cached_key(|(block, ..)| Reverse(block.weight()));
        let changed = threads.map(jobs, |(block, rows, key)| {
            let bases =
                keys.contains(key).then(|| bases(&members, &of_parts, key, &rows)).flatten();
            *block = change(block, bases.as_ref()).map_err(|error| error.in_component(key))?;
            Ok(())
        });
        changed.into_iter().collect()
    }
}

/// What a part's baseline has for it.
struct Base<'a> {
    baseline: &'a Baseline,
    row: &'a Row,
}

/// The base of the value under `key` of each of `rows`, if any has one.
fn bases<'a>(
    members: &Members,
    of_parts: &[Option<Base<'a>>],
    key: &str,
    rows: &RowSet,
) -> Option<Bases<'a>> {
    const NONE: u32 = u32::MAX;
    /// A part that has not come up yet, or whose base differs from row to row.
    const OPEN: u32 = NONE - 1;
    let (mut values, mut shared) = (Vec::new(), vec![OPEN; of_parts.len()]);
    let look_up = &mut |member: Member, shared: &mut u32| {
        let base = of_parts[member.part as usize].as_ref();
        let Some((base, value)) = base.and_then(|base| Some((base, base.row.get(key)?))) else {
            *shared = NONE;
            return NONE;
        };
        let (mut value, mut refers) = (Cow::Borrowed(value), false);
        value.visit_refs(&mut |_| refers = true);
        if refers {
            // No stored reference is 0, so one that has lost its target counts as changed.
            let resolve = |bits| members.resolve(member, base.baseline.link(bits)).unwrap_or(0);
            value.to_mut().map_refs(resolve);
        } else {
            *shared = values.len() as u32;
        }
        values.push(value);
        values.len() as u32 - 1
    };
    let mut picks = Vec::with_capacity(rows.len());
    for row in rows.runs().iter().cloned().flatten() {
        picks.push(members.get(row).map_or(NONE, |member| {
            match &mut shared[member.part as usize] {
                shared @ &mut OPEN => look_up(member, shared),
                shared => *shared,
            }
        }));
    }
    (!values.is_empty()).then_some(Bases { values, picks })
}

impl Members {
    /// Keeps a small file from asking for any number of copies of a large baseline.
    ///
    /// # Errors
    ///
    /// If the members' parts in `baselines` are together past the limit on decoded size.
    pub fn check_size(&self, baselines: &Baselines, limits: &Limits) -> Result<()> {
        fn size(value: &Value) -> u64 {
            match value {
                Value::Str(text) => 1 + text.len() as u64,
                Value::Bytes(bytes) => 1 + bytes.len() as u64,
                Value::Number(_) | Value::Ref(_) => 4,
                _ => 1 + value.children().map(size).sum::<u64>(),
            }
        }
        let of_part = |(template, key): &(_, _)| {
            let row = baselines.get(template)?.parts().get(key)?;
            Some(row.0.iter().map(|(_, value)| size(value)).sum())
        };
        let sizes: Vec<u64> = self.parts.iter().map(|part| of_part(part).unwrap_or(0)).collect();
        let total = self.iter().map(|(_, is)| sizes[is.part as usize]).fold(0, u64::saturating_add);
        if total <= limits.decoded_bytes {
            return Ok(());
        }
        let limit = limits.decoded_bytes;
        let message =
            format!("its prefabs and scenes decode to {total} bytes, and the limit is {limit}");
        Err(Error::new(ErrorKind::Limit, message))
    }
}
