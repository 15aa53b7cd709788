//! Mixes the components of one saved entity with what a patch has made of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use hecs::Entity;
use save_core::baseline::{Merged, PINS_KEY, Pins, Row, WholeTypes};
use save_core::baseline::{are_same, merge, merge_one_sided, own_column};
use save_core::codec::{Columns, Report, Value};
use save_core::snapshot::{ColumnInfo, Role};

use super::whole::WholeInGame;
use crate::Result;
use crate::ecs::handles::HANDLES;
use crate::registry::Registry;
use crate::registry::registration::Registration;
use crate::report::{Dropped, Warning, WarningKind};

/// The three versions of an entity, whose references all belong to one section.
pub(super) struct Versions {
    /// As it was built, says the save.
    pub base: Row,
    /// As it was saved.
    pub mine: Row,
    /// As it is built now.
    pub today: Row,
}

pub(super) struct Mixer<'a> {
    registry: &'a Registry,
    whole: WholeInGame,
    pub warnings: Vec<Warning>,
    pub dropped: Vec<Dropped>,
}

impl<'a> Mixer<'a> {
    pub(super) fn new(registry: &'a Registry) -> Result<Self> {
        let whole = WholeInGame::of(registry)?;
        Ok(Self { registry, whole, warnings: Vec::new(), dropped: Vec::new() })
    }

    /// What `entity` is after the patch. Its builder is known to vary in the places `varied`.
    pub(super) fn mix(&mut self, entity: Entity, versions: Versions, varied: &Pins) -> Result<Row> {
        let Versions { base, mut mine, today } = versions;
        let mut pins = varied.clone();
        if let Some((_, saved)) = mine.take(PINS_KEY) {
            let saved = Pins::from_value(&saved).map_err(|error| error.in_component(PINS_KEY))?;
            pins.add(&pins_by_todays_keys(self.registry, &saved));
        }

        let mut mixed = Row::default();
        // Those on a component that none of the three has stay, since it may come back.
        let mut new_pins = pins.clone();
        let mut seen = BTreeSet::new();
        for (info, _) in mine.0.iter().chain(&today.0).chain(&base.0) {
            let key = &*info.key;
            if !seen.insert(key) {
                continue;
            }
            let values = [base.get(key), mine.get(key), today.get(key)];
            let merged = self.mix_component(entity, key, values, pins.within(key));
            if let Some(value) = merged.value {
                mixed.0.push((info.clone(), value));
            }
            new_pins.take_within(key);
            new_pins.add_within(key, &merged.pins);
        }

        // The baseline remembers these for all instances.
        new_pins.remove(varied);
        if !new_pins.is_empty() {
            let info = own_column(Role::Component, PINS_KEY.into(), self.registry.data_version());
            mixed.0.push((info.into(), new_pins.to_value()));
        }
        Ok(mixed)
    }

    fn mix_component(
        &mut self,
        entity: Entity,
        key: &str,
        values: [Option<&Value>; 3],
        pins: &Pins,
    ) -> Merged {
        // An earlier version saved some ordered maps as unordered, and only today's type can tell
        // whether two that differ in order are the same.
        let [base, mine, today] = values;
        let may_differ_in_order = base != mine && are_same(base, mine) && !are_same(base, today);
        let one_sided = merge_one_sided(values, pins);
        let (Some((_, entry)), [Some(base), Some(mine), Some(today)]) =
            (self.registry.by_key(key), values)
        else {
            return one_sided.unwrap_or_else(|| merge(values, pins, WholeTypes::default()));
        };
        if let Some(merged) = one_sided.filter(|_| !may_differ_in_order) {
            return merged;
        }
        match self.mix_by_type(entry, [base, mine, today], pins) {
            Ok(merged) => merged,
            Err(error) => {
                self.warnings.push(Warning {
                    kind: WarningKind::Prefab,
                    entity: Some(entity),
                    component: Some(key.into()),
                    message: format!(
                        "it keeps its saved value, which does not mix with the patch: {error}"
                    ),
                });
                Merged { value: Some(mine.clone()), pins: Pins::all() }
            }
        }
    }

    /// Merges a component that the player and a patch have each changed. Today's type knows the
    /// aliases and defaults of its fields, which of them are whole, and whether the result is valid.
    fn mix_by_type(
        &mut self,
        entry: &Registration,
        [base, mine, today]: [&Value; 3],
        pins: &Pins,
    ) -> Result<Merged> {
        let is_left_alone = base.is_same(mine);
        let mut report = Report::default();
        let shape = self.reread(entry, today, &mut Report::default())?.into_shape();
        let reread = self
            .reread_value(entry, base, &mut Report::default())
            .and_then(|base| Ok((base, self.reread_value(entry, mine, &mut report)?)));
        // An old value can fail today's check, and the merge may be what makes it pass.
        let (base, mine) = reread.as_ref().map_or((base, mine), |(base, mine)| (base, mine));

        let whole = match entry.is_whole {
            true => WholeTypes::ALL,
            false => WholeTypes::new(&shape, &self.whole.fields),
        };
        let merged = merge([base, mine, today].map(Some), pins, whole);
        if let Some(value) = &merged.value {
            self.reread(entry, value, &mut Report::default())?;
        }
        for field in report.dropped {
            let field = self.registry.dropped(entry.key, field);
            if !is_left_alone && !self.dropped.contains(&field) {
                self.dropped.push(field);
            }
        }
        Ok(merged)
    }

    /// `value` as today's type writes it after reading it, with the whole types in it marked.
    fn reread(&self, entry: &Registration, value: &Value, report: &mut Report) -> Result<Columns> {
        let typed = entry.value.decode(&HANDLES, &Columns::from_values([value])?, &Some, report)?;
        entry.value.encode(&HANDLES, 1, &mut Report::default(), &|encoder| {
            encoder.mark_types(self.whole.test.clone());
            entry.value.write(&*typed, encoder)
        })
    }

    fn reread_value(&self, of: &Registration, value: &Value, report: &mut Report) -> Result<Value> {
        Ok(self.reread(of, value, report)?.to_values()?.remove(0))
    }
}

/// `row` with each alias replaced by its key.
pub(super) fn by_todays_keys(registry: &Registry, mut row: Row) -> Row {
    for (info, _) in &mut row.0 {
        let key = registry.canonical(&info.key);
        if key != info.key {
            *info = Arc::new(ColumnInfo { key: key.into(), ..(**info).clone() });
        }
    }
    row
}

/// The pins of one entity, with each alias replaced by its key.
pub(super) fn pins_by_todays_keys(registry: &Registry, pins: &Pins) -> Pins {
    if pins.is_all() {
        return Pins::all();
    }
    let mut renamed = Pins::default();
    for key in pins.names() {
        renamed.add_within(registry.canonical(key), pins.within(key));
    }
    renamed
}
