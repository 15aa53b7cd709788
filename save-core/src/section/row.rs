//! Some entities of a section as untyped values, entity by entity.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::ColumnInfo;
use crate::codec::Value;

/// The components of one entity.
#[derive(Clone, Default)]
pub struct Row(pub Vec<(Arc<ColumnInfo>, Value)>);

/// Entities by their row.
pub type Rows = BTreeMap<u32, Row>;

impl Row {
    /// The component with this key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(info, _)| info.key == key).map(|(_, value)| value)
    }

    /// Takes the component with this key out.
    pub fn take(&mut self, key: &str) -> Option<(Arc<ColumnInfo>, Value)> {
        self.0.iter().position(|(info, _)| info.key == key).map(|at| self.0.remove(at))
    }

    /// Gives the component with the key `from` the key `to`.
    pub fn rename(&mut self, from: &str, to: &str) {
        if let Some((info, _)) = self.0.iter_mut().find(|(info, _)| info.key == from) {
            Arc::make_mut(info).key = to.to_owned();
        }
    }

    /// The row with the bits of every reference replaced.
    #[must_use]
    pub fn map_refs(mut self, mut map: impl FnMut(u64) -> u64) -> Self {
        for (_, value) in &mut self.0 {
            value.map_refs(&mut map);
        }
        self
    }

    /// [`Row::map_refs`] of a copy, which is made only if it has a reference.
    pub(crate) fn with_refs(&self, map: impl FnMut(u64) -> u64) -> Cow<'_, Self> {
        if self.refs().is_empty() {
            Cow::Borrowed(self)
        } else {
            Cow::Owned(self.clone().map_refs(map))
        }
    }

    /// Calls `visit` with each of its references, and the one that `other` has in the same place.
    pub fn pair_refs(&mut self, other: &Self, visit: &mut dyn FnMut(&mut u64, u64)) {
        fn pair(own: &mut Value, other: &Value, visit: &mut dyn FnMut(&mut u64, u64)) {
            if let (Value::Ref(own), Value::Ref(other)) = (&mut *own, other) {
                visit(own, *other);
            }
            if let Value::Seq(items) | Value::Tuple(items) = own {
                let mut others = other.stream_children().enumerate();
                return items.edit_refs(&mut |position, own| {
                    if let Some((_, other)) = others.find(|(at, _)| *at == position) {
                        pair(own, &other, visit);
                    }
                });
            }
            for (position, other) in other.stream_children().enumerate() {
                if let Some(own) = own.child_mut(position) {
                    pair(own, &other, visit);
                }
            }
        }
        for (info, own) in &mut self.0 {
            if let Some(other) = other.get(&info.key) {
                pair(own, other, visit);
            }
        }
    }

    /// The bits of every reference.
    pub fn refs(&self) -> Vec<u64> {
        let mut refs = Vec::new();
        for (_, value) in &self.0 {
            value.visit_refs(&mut |bits| refs.push(bits));
        }
        refs
    }

    /// Whether `other` has all its components, with the same values.
    pub(crate) fn is_within(&self, other: &Self) -> bool {
        self.0.iter().all(|(info, a)| other.get(&info.key).is_some_and(|b| a.is_same(b)))
    }

    /// Whether both have the same components, with the same values.
    pub fn is_same(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.is_within(other)
    }
}
