//! Checks over a whole save.

use std::any::{Any, TypeId, type_name};
use std::sync::Arc;

use hecs::Entity;
use save_core::codec::Report;
use save_core::file::Meta;
use save_core::snapshot::{Column, Role, Section};

use super::report::Applied;
use super::run::Run;
use super::standins::StandIns;
use crate::ecs::handles::HANDLES;
use crate::markers::StableId;
use crate::registry::access::Access;
use crate::report::{Warning, WarningKind};
use crate::{Error, ErrorKind, Findings, Result};

pub(super) type Check = Arc<dyn Fn(&SaveView<'_>, &mut Findings) -> Result<()> + Send + Sync>;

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
        let mut columns = self.columns(key, Role::Component);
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
        Ok(all)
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
        let Some(entry) = entry.filter(|entry| matches!(entry.access, Access::Direct(_))) else {
            let message = format!("`{}` is not saved as itself", type_name::<T>());
            return Err(Error::new(ErrorKind::Registry, message));
        };
        let (section, stand_ins) = (self.section, &self.stand_ins);
        let decode = |column| {
            let blocks = Column::map_blocks(column, self.run.threads, |first, columns| {
                let (show, mut report) = (|bits| stand_ins.show(bits, section), Report::default());
                let values = entry.value.decode(&HANDLES, columns, &show, &mut report);
                values.map_err(|it| section.locate(it, column, report.failed.map(|at| first + at)))
            })?;
            let values = blocks.into_iter().filter_map(|values| values.downcast::<Vec<T>>().ok());
            Ok((column, values.flat_map(|values| *values).collect()))
        };
        self.columns(entry.key, role).map(decode).collect()
    }
}

/// Runs the game's checks and the built-in ones, and returns their warnings.
pub(crate) fn check_save(
    section: &Section,
    meta: &Meta,
    names: &[(u32, StableId)],
    run: Run<'_>,
) -> Result<Vec<Warning>> {
    let (mut findings, mut warnings) = (Findings::default(), Vec::new());
    if section.rows == 0 && section.columns.is_empty() {
        warnings.push(Warning::of_save(WarningKind::Empty, "the save holds nothing".to_owned()));
    }
    let save = SaveView { section, meta, names, run, stand_ins: StandIns::new() };
    for check in &run.registry.evolution().checks {
        Error::catch_panic(|| check(&save, &mut findings))?;
    }
    let found = findings.into_result()?.into_iter();
    warnings.extend(found.map(|message| Warning::of_save(WarningKind::Check, message)));
    Ok(warnings)
}

impl Warning {
    fn of_save(kind: WarningKind, message: String) -> Self {
        Self { kind, entity: None, component: None, message }
    }

    /// The warning that `steps` are run, if there are any.
    pub(crate) fn of_migration(steps: &[Applied]) -> Option<Self> {
        let steps: Vec<&str> = steps.iter().map(|step| &*step.description).collect();
        (!steps.is_empty()).then(|| {
            let message = format!("the save is from an older game: {}", steps.join("; "));
            Self::of_save(WarningKind::Migrated, message)
        })
    }
}
