//! Numbers, flags, text and handles to a [`Value`] and back, without the codec.
//!
//! A step reads and writes these for each entity, and to set up an encoder or a decoder for one
//! of them takes twenty times as long. The results are the codec's own.

use std::any::{Any, TypeId};

use hecs::Entity;
use save_core::codec::{Kind, Number, Value};

use crate::ecs::handles::bits;

/// Calls the macro `$each` with each type of number, and the name of its [`Kind`].
macro_rules! for_each_number {
    ($each:ident) => {
        $each!(u8 U8, u16 U16, u32 U32, u64 U64, i8 I8, i16 I16, i32 I32, i64 I64, f32 F32, f64 F64)
    };
}

/// `value` as it is saved, if it is of such a type.
#[inline]
pub(super) fn write<T: Any>(value: &T) -> Option<Value> {
    let value: &dyn Any = value;
    macro_rules! write_number {
        ($($type:ident $kind:ident),*) => {
            $(if let Some(number) = value.downcast_ref::<$type>() {
                return Some(Value::Number(Number::$kind(*number)));
            })*
        };
    }
    for_each_number!(write_number);
    if let Some(flag) = value.downcast_ref() {
        return Some(Value::Bool(*flag));
    }
    if let Some(text) = value.downcast_ref::<String>() {
        return Some(Value::Str(text.clone()));
    }
    value.downcast_ref().map(|entity| Value::Ref(bits(*entity)))
}

/// `value` as a `T`, if that is such a type and it fits. The codec says why one does not.
#[inline]
pub(super) fn read<T: Any>(value: &Value) -> Option<T> {
    match value {
        Value::Number(number) => {
            macro_rules! read_number {
                ($($type:ident $kind:ident),*) => {
                    $(if TypeId::of::<T>() == TypeId::of::<$type>() {
                        return match *number {
                            Number::$kind(number) => cast(number),
                            other => match other.convert(Kind::$kind)? {
                                Number::$kind(number) => cast(number),
                                _ => None,
                            },
                        };
                    })*
                };
            }
            for_each_number!(read_number);
            None
        }
        Value::Bool(flag) => cast(*flag),
        Value::Str(text) => cast(text.clone()),
        Value::Ref(bits) => cast(Entity::from_bits(*bits)?),
        _ => None,
    }
}

/// `value`, if it is a `T`.
#[inline]
fn cast<T: Any, V: Any>(value: V) -> Option<T> {
    (&mut Some(value) as &mut dyn Any).downcast_mut::<Option<T>>()?.take()
}

#[cfg(test)]
mod tests {
    use std::fmt::Debug;

    use save_core::codec::Columns;
    use serde::Serialize;
    use serde::de::DeserializeOwned;

    use super::*;
    use crate::values;

    fn check<T>(sample: T, others: &[Value])
    where
        T: Serialize + DeserializeOwned + Send + Sync + PartialEq + Debug + 'static,
    {
        let saved = values::encode_one(&sample).unwrap().to_values().unwrap().remove(0);
        assert_eq!(write(&sample).as_ref(), Some(&saved));
        assert_eq!(read(&saved), Some(sample));
        for other in others {
            if let Some(plain) = read::<T>(other) {
                let columns = Columns::from_values([other]).unwrap();
                assert_eq!(values::decode_one::<T>(&columns, &Some).unwrap(), plain);
            }
        }
    }

    #[test]
    fn the_results_are_the_codecs() {
        let entity = hecs::World::new().spawn(());
        let numbers = [7u8.into(), 300u64.into(), (-1i16).into(), 0.5f32.into(), 0.1f64.into()];
        let mut others = Vec::from(numbers.map(Value::Number));
        others.extend([Value::Bool(true), Value::Str("7".into()), Value::Ref(bits(entity))]);
        macro_rules! check_number {
            ($($type:ident $kind:ident),*) => { $(check($type::MAX, &others);)* };
        }
        for_each_number!(check_number);
        check(true, &others);
        check("seven".to_owned(), &others);
        check(entity, &others);
    }
}
