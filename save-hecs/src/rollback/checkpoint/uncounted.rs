//! Holds the values of a [`Counted`] component without their tickets.
//!
//! A clone in a checkpoint would count as a value that the game could insert, and every lookup of
//! it would be a search.

use save_core::codec::Values;

use crate::ecs::census::Counted;
use crate::registry::copy::Transfer;
use crate::registry::per_type::{push, vec_in};

/// A [`CopyFn`](crate::registry::copy::CopyFn).
pub(super) fn transfer<T: Counted>(buffer: &mut Values, transfer: Transfer<'_>) {
    let values = vec_in::<T::Value>(buffer);
    match transfer {
        Transfer::Take(world, spans) => {
            values.clear();
            for span in spans {
                if let Some(column) = span.archetype(world).get::<&T>() {
                    values.extend(column[span.range()].iter().map(|live| live.value().clone()));
                }
            }
        }
        Transfer::Overwrite(archetype) => {
            let Some(mut column) = archetype.get::<&mut T>() else { return };
            for (live, held) in column.iter_mut().zip(values) {
                if live.value() != held {
                    *live = T::from_value(held.clone());
                }
            }
        }
        Transfer::Fill(batch, range) => {
            let Some(mut writer) = batch.writer::<T>() else { return };
            for value in &values[range] {
                push(&mut writer, T::from_value(value.clone()));
            }
        }
    }
}
