//! Checks over a whole save.

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use hecs::Entity;
use save_core::codec::Report;
use save_core::file::Meta;
use save_core::snapshot::{Column, Role, Section};

use super::standins::StandIns;
use super::upgrade::Run;
use crate::ecs::handles::HANDLES;
use crate::extension::incoming::Incoming;
use crate::extension::{self, Extension, Order, RestoreSteps};
use crate::markers::{SAME_AS, StableId};
use crate::registry::Registry;
use crate::report::{Warning, WarningKind};
use crate::structure::shared::SharedFns;
use crate::structure::shared_check::holder_in;
use crate::{Error, ErrorKind, Findings, Result};

type Check = Arc<dyn Fn(&SaveView<'_>, &mut Findings) -> Result<()> + Send + Sync>;

/// A save as a [check](macro@crate::save_check) sees it: migrated, and with today's types.
///
/// Its handles mean something only to each other. Only what is asked for is decoded.
pub struct SaveView<'a> {
    section: &'a Section,
    meta: &'a Meta,
    names: &'a [(u32, StableId)],
    run: Run<'a>,
    stand_ins: StandIns,
}

impl SaveView<'_> {
    /// The save's metadata, as it is in the file.
    pub fn meta(&self) -> &Meta {
        self.meta
    }

    /// How many entities it holds, not counting those of unloaded scenes.
    pub fn entity_count(&self) -> u32 {
        self.section.rows
    }

    /// The saved entity with this [`StableId`].
    pub fn find(&self, name: &str) -> Option<Entity> {
        let found = self.names.iter().find(|(_, own)| own.as_str() == name);
        found.map(|(row, _)| self.stand_ins.entity(*row))
    }

    /// Whether `entity` is in the save. The target of a reference need not be.
    pub fn contains(&self, entity: Entity) -> bool {
        self.stand_ins.row(entity).is_some()
    }

    /// Whether `entity` has the component with this key.
    pub fn has(&self, entity: Entity, key: &str) -> bool {
        let same_as = format!("{key}{SAME_AS}");
        let mut columns =
            self.columns(key, Role::Component).chain(self.columns(&same_as, Role::Component));
        self.stand_ins.row(entity).is_some_and(|row| columns.any(|it| it.owners.contains(row)))
    }

    /// Every `T` with its entity.
    ///
    /// # Errors
    ///
    /// If `T` is not registered, or a value does not fit it.
    pub fn all<T: Any>(&self) -> Result<Vec<(Entity, T)>> {
        let mut all = Vec::new();
        for (column, values) in self.decode(Role::Component)? {
            all.extend(column.owners.iter().map(|row| self.stand_ins.entity(row)).zip(values));
        }
        self.add_followers(&mut all)?;
        Ok(all)
    }

    /// If `T` is shared, adds the entities that share the values in `all`.
    fn add_followers<T: Any>(&self, all: &mut Vec<(Entity, T)>) -> Result<()> {
        let Some(entry) = self.run.registry.by_type(TypeId::of::<T>()) else { return Ok(()) };
        let (Some(shared), Some(same_as)) = (entry.feature::<SharedFns>(), entry.companion) else {
            return Ok(());
        };
        let positions: HashMap<Entity, usize> = all.iter().map(|(it, _)| *it).zip(0..).collect();
        for column in self.columns(same_as.key, Role::Component) {
            for (row, link) in column.owners.iter().zip(column.values(self.run.threads)?) {
                let holder = holder_in(&link).map(|holder| self.stand_ins.entity(holder));
                // A link that leads nowhere has failed the load before any check runs.
                let Some(&at) = holder.and_then(|holder| positions.get(&holder)) else { continue };
                let pointer = (shared.clone)(&all[at].1).downcast().expect("it is a `T`");
                all.push((self.stand_ins.entity(row), *pointer));
            }
        }
        Ok(())
    }

    /// The resource of type `T`.
    ///
    /// # Errors
    ///
    /// As [`SaveView::all`].
    pub fn resource<T: Any>(&self) -> Result<Option<T>> {
        Ok(self.decode(Role::Resource)?.pop().and_then(|(_, mut values)| values.pop()))
    }

    fn columns(&self, key: &str, role: Role) -> impl Iterator<Item = &Column> {
        let registry = self.run.registry;
        self.section.columns.iter().filter(move |Column { info, .. }| {
            info.role == role && registry.canonical(&info.key) == registry.canonical(key)
        })
    }

    fn decode<T: Any>(&self, role: Role) -> Result<Vec<(&Column, Vec<T>)>> {
        let entry = self.run.registry.by_type(TypeId::of::<T>());
        let Some(entry) = entry.filter(|entry| entry.conversions().is_none()) else {
            let message = format!("`{}` is not saved as itself", type_name::<T>());
            return Err(Error::new(ErrorKind::Registry, message));
        };
        let Self { section, stand_ins, .. } = self;
        let mut decoded = Vec::new();
        for column in self.columns(entry.key, role) {
            let blocks = column.map_blocks(self.run.threads, |first, columns| {
                let mut report = Report::default();
                let values = entry.value.decode(
                    &HANDLES,
                    columns,
                    &|bits| stand_ins.show(bits, section),
                    &mut report,
                );
                values.map_err(|it| section.locate(it, column, report.failed.map(|at| first + at)))
            })?;
            let values = blocks
                .into_iter()
                .map(|values| values.downcast::<Vec<T>>().expect("they are of the entry's type"));
            decoded.push((column, values.flat_map(|values| *values).collect()));
        }
        Ok(decoded)
    }
}

impl fmt::Debug for SaveView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SaveView").field("entities", &self.entity_count()).finish_non_exhaustive()
    }
}

impl Registry {
    /// Does what [`#[save_check]`](macro@crate::save_check) does, for this registry.
    pub fn add_check(
        &mut self,
        check: impl Fn(&SaveView<'_>, &mut Findings) -> Result<()> + Send + Sync + 'static,
    ) {
        extension::install(self, &Checks);
        self.features_mut().get_mut::<CheckList>().0.push(Arc::new(check));
    }
}

#[derive(Clone, Default)]
struct CheckList(Vec<Check>);

/// Checks are about a whole game, so a merge, a query or a list is not held to them.
struct Checks;

impl Extension for Checks {
    fn order(&self) -> Order {
        Order::Checks
    }

    fn stage(&self, save: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
        Ok(if save.replaces_game() { Some(Box::new(Self)) } else { None })
    }
}

impl RestoreSteps for Checks {
    fn review(&mut self, save: &mut Incoming, meta: &Meta) -> Result<()> {
        let Incoming { registry, settings, section, names, report, .. } = save;
        let run =
            Run { registry, salvage: settings.salvage, threads: settings.threads, context: None };
        let view = SaveView { section, meta, names, run, stand_ins: StandIns::new() };
        let mut findings = Findings::default();
        for check in registry.features().get::<CheckList>().iter().flat_map(|checks| &checks.0) {
            Error::catch_panic(|| check(&view, &mut findings))?;
        }
        for message in findings.into_result()? {
            report.warnings.push(Warning::general(WarningKind::Check, message));
        }
        Ok(())
    }
}
