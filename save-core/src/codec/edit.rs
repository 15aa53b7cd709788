//! Changes the values of a block one at a time, without their type.

use std::sync::Arc;

use super::{Columns, Decoder, Encoder, Kind, Name, Reader, Value};
use crate::Result;

impl Columns {
    /// The values after `edit` has changed each value, which it is given with its index.
    pub(crate) fn edited(
        &self,
        edit: &mut dyn FnMut(usize, &mut Value) -> Result<()>,
    ) -> Result<Self> {
        let decoder = Decoder::new(self, &Some)?;
        let mut encoder = Encoder::untyped();
        // To build a struct takes longer than all the rest. So where all are alike, and `edit` has left
        // one with the fields of the first, it is filled again.
        let are_alike = has_only_numbers(decoder.reader());
        let (mut first, mut value) = (None, Value::Unit);
        for index in 0..self.len {
            if first.as_ref().is_some_and(|first| has_fields_of(&value, first)) {
                overwrite_numbers(&mut value, decoder.reader())?;
            } else {
                value = decoder.value()?;
                if are_alike && first.is_none() {
                    first = Some(value.clone());
                }
            }
            edit(index, &mut value)?;
            encoder.push_value(&value)?;
        }
        // They have yet to be charged for, should they all be made into values.
        Ok(Self { account: self.account.clone(), ..encoder.finish() })
    }
}

/// Whether the values of `reader` are numbers, or structs and tuples of such values.
fn has_only_numbers(reader: &Reader<'_>) -> bool {
    match reader.column() {
        (Kind::Struct | Kind::Tuple, fields) => fields.iter().all(has_only_numbers),
        (kind, _) => kind.is_number(),
    }
}

/// Whether `value` differs at most in its numbers from `first`, which the same decoder has read.
fn has_fields_of(value: &Value, first: &Value) -> bool {
    match (value, first) {
        (Value::Number(own), Value::Number(other)) => own.kind() == other.kind(),
        (Value::Struct(own), Value::Struct(others)) => {
            // A decoder gives each of its values the very same names.
            let is_alike = |(own, other): (&(Name, Value), &(Name, Value))| {
                Arc::ptr_eq(&own.0, &other.0) && has_fields_of(&own.1, &other.1)
            };
            own.len() == others.len() && own.iter().zip(others).all(is_alike)
        }
        (Value::Tuple(own), Value::Tuple(others)) => {
            own.len() == others.len()
                && value.children().zip(first.children()).all(|(a, b)| has_fields_of(a, b))
        }
        _ => false,
    }
}

/// Reads the next value into one that has its fields.
fn overwrite_numbers(value: &mut Value, reader: &Reader<'_>) -> Result<()> {
    if let Value::Number(number) = value {
        return reader.number_into(number);
    }
    for (position, reader) in reader.column().1.iter().enumerate() {
        match value.child_mut(position) {
            Some(Value::Number(number)) => reader.number_into(number)?,
            Some(child) => overwrite_numbers(child, reader)?,
            None => unreachable!("it has the fields of the first value"),
        }
    }
    Ok(())
}
