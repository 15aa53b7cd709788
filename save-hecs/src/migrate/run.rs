//! Runs the steps that a section lacks, in their order.

use save_core::snapshot::{Column, ColumnInfo, Section, StoredSections};

use super::chain::Loadability;
use super::report::Migrated;
use super::step::{Migration, Work, step_error};
use super::view::SaveData;
use crate::registry::Registry;
use crate::{Error, ErrorKind, Result, Threads};

/// How to migrate.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub registry: &'a Registry,
    /// Whether to leave out the values that a typed step fails on.
    pub salvage: bool,
    pub threads: Threads,
}

/// Brings `section` up to date. A section that is costs a look at each column's versions.
///
/// `stored` is given for the world's section alone. It opens what a step does once for each
/// save, [`SaveData::whole`]. The sections in it are migrated when they are themselves loaded.
pub(crate) fn migrate(
    section: &mut Section,
    mut stored: Option<&mut StoredSections>,
    run: Run<'_>,
) -> Result<Migrated> {
    let (registry, mut done) = (run.registry, Migrated::default());
    for Column { info, .. } in &mut section.columns {
        if info.version == ColumnInfo::AS_REGISTERED
            && let Some((_, entry)) = registry.by_key(&info.key)
        {
            info.version = entry.version;
        }
    }
    let mut data_versions: Vec<u32> =
        stored.iter().flat_map(|all| all.values().map(|it| it.data_version())).collect();
    data_versions.dedup();
    let versions = section.columns.iter().map(|column| (&*column.info.key, column.info.version));
    let oldest = oldest(section, registry);
    let is_current = registry.judge(oldest, versions)? == Loadability::Current;
    // Better now than when the player walks into that scene.
    for data_version in data_versions {
        registry.judge(data_version, std::iter::empty())?;
    }
    if !is_current {
        run_save_steps(section, stored.take(), run, registry.data_version(), &mut done)?;
        let mut save = SaveData::new(section, None, run, &mut done);
        while let Some((key, version)) = save.first_outdated() {
            save.raise(&key, version)?;
        }
        save.finish()?;
        section.join_alike(run.threads)?;
    }
    section.columns.retain(|Column { info, .. }| {
        let goes = registry.is_dropped(&info.key, "") && registry.by_key(&info.key).is_none();
        done.dropped.extend(goes.then(|| registry.dropped(&info.key, String::new())));
        !goes
    });
    Ok(done)
}

/// The data version that the first step starts from; or one that is too new, if there is any.
fn oldest(section: &Section, registry: &Registry) -> u32 {
    let all = || {
        section.columns.iter().map(|column| column.info.data_version).chain([section.data_version])
    };
    let too_new = all().find(|&version| version > registry.data_version());
    too_new.or_else(|| all().min()).unwrap_or_default()
}

/// Runs the steps of the whole save up to data version `last`.
pub(super) fn run_save_steps(
    section: &mut Section,
    mut stored: Option<&mut StoredSections>,
    run: Run<'_>,
    last: u32,
    done: &mut Migrated,
) -> Result<()> {
    let registry = run.registry;
    let keys = section.columns.iter_mut().map(|column| &mut column.info.key);
    keys.chain(&mut section.known).for_each(|key| *key = registry.canonical(key).to_owned());

    let first = oldest(section, registry);
    registry.judge(first, std::iter::empty())?;
    for step in (first..last).filter_map(|from| registry.save_step(from + 1)) {
        let to = step.name.to;
        // Data that was carried along can be behind the rest, which must not get the step twice.
        let stored = stored.as_deref_mut().filter(|_| section.data_version < to);
        let mut save = SaveData::new(section, stored, run, done);
        save.data_version = to;
        save.run_hiding(step, |column| column.info.data_version >= to)?;
        save.finish()?;
        section.data_version = section.data_version.max(to);
        for Column { info, .. } in &mut section.columns {
            info.data_version = info.data_version.max(to);
        }
    }
    section.known.sort_unstable();
    section.known.dedup();
    Ok(())
}

impl SaveData<'_> {
    /// A registered key that is behind its type, and the version of that type.
    fn first_outdated(&self) -> Option<(String, u32)> {
        self.section.columns.iter().find_map(|Column { info, .. }| {
            let (_, entry) = self.run.registry.by_key(&info.key)?;
            (info.version != entry.version).then(|| (info.key.clone(), entry.version))
        })
    }

    /// Runs the steps of `key` that lead to `version`. No column of it may be open.
    pub(super) fn raise(&mut self, key: &str, version: u32) -> Result<()> {
        let registry = self.run.registry;
        // What was typed into JSON without a version has the one that is asked for.
        for Column { info, .. } in &mut self.section.columns {
            if info.key == key && info.version == ColumnInfo::AS_REGISTERED {
                info.version = version;
            }
        }
        loop {
            let own = self.section.columns.iter().filter(|column| column.info.key == key);
            let versions = own.map(|column| column.info.version);
            let Some(from) = versions.filter(|&saved| saved != version).min() else {
                return Ok(());
            };
            if from > version {
                let message = format!("version {version} is asked for, and it is at {from}");
                return Err(Error::new(ErrorKind::Migration, message).in_component(key));
            }
            registry.check_steps(key, from, version)?;
            let step = registry.step_of(key, from + 1).expect("the chain was checked");
            let is_due = |column: &Column| column.info.key == key && column.info.version == from;
            match &step.work {
                Work::Typed(conversion) => {
                    for position in 0..self.section.columns.len() {
                        if is_due(&self.section.columns[position]) {
                            self.convert(position, step, conversion)
                                .map_err(|it| step.blame(it))?;
                        }
                    }
                    self.section.columns.retain(|column| !column.blocks.is_empty());
                    self.done.note(&step.name);
                }
                Work::Untyped(_) => {
                    let stored = self.stored.take();
                    self.run_hiding(step, |column| column.info.key == key && !is_due(column))?;
                    self.stored = stored;
                }
            }
            let due = self.section.columns.iter_mut().filter(|column| is_due(column));
            due.for_each(|column| column.info.version += 1);
        }
    }

    /// Runs an untyped step, with the columns that are not for it out of its sight.
    fn run_hiding(&mut self, step: &Migration, hide: impl Fn(&Column) -> bool) -> Result<()> {
        let Work::Untyped(work) = &step.work else { return Ok(()) };
        if self.running.contains(&step.name) {
            let message = format!("{} asks for a version that it leads to itself", step.name);
            return Err(Error::new(ErrorKind::Migration, message));
        }
        self.running.push(step.name.clone());
        let hidden: Vec<_> = self.section.columns.extract_if(.., |column| hide(column)).collect();
        Error::catch_panic(|| work(self).map_err(step_error))
            .and_then(|()| self.flush())
            .map_err(|error| step.blame(error))?;
        self.section.columns.extend(hidden);
        self.running.pop();
        self.done.note(&step.name);
        Ok(())
    }
}
