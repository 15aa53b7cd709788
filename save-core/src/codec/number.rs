//! Numbers of any width, and when one fits another type.

use std::fmt;

use super::Kind;
use super::varint::take_array;
use crate::Result;

macro_rules! numbers {
    ($($kind:ident $type:ident $visit:ident,)*) => {
        /// A number, with the type it was saved as.
        #[derive(Clone, Copy, Debug)]
        pub enum Number {
            $(#[doc = concat!("A `", stringify!($type), "`.")] $kind($type),)*
        }

        $(impl From<$type> for Number {
            fn from(value: $type) -> Self {
                Self::$kind(value)
            }
        })*

        impl Number {
            /// The type it was saved as.
            pub fn kind(self) -> Kind {
                match self {
                    $(Self::$kind(_) => Kind::$kind,)*
                }
            }

            /// Reads a number of the given kind; `None` if the kind is no number.
            #[inline]
            pub(super) fn take(kind: Kind, bytes: &mut &[u8]) -> Result<Option<Self>> {
                Ok(match kind {
                    $(Kind::$kind => Some(Self::$kind($type::from_le_bytes(take_array(bytes)?))),)*
                    _ => None,
                })
            }

            /// Reads another number of its own kind in its place.
            #[inline]
            pub(super) fn take_next(&mut self, bytes: &mut &[u8]) -> Result<()> {
                match self {
                    $(Self::$kind(value) => *value = $type::from_le_bytes(take_array(bytes)?),)*
                }
                Ok(())
            }

            pub(super) fn with_bytes<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
                match self {
                    $(Self::$kind(value) => read(&value.to_le_bytes()),)*
                }
            }

            pub(super) fn visit<'de, V: serde::de::Visitor<'de>>(self, to: V) -> Result<V::Value> {
                match self {
                    $(Self::$kind(value) => to.$visit(value),)*
                }
            }
        }

        impl fmt::Display for Number {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$kind(value) => write!(f, "{value:?}"),)*
                }
            }
        }
    };
}

numbers! {
    U8 u8 visit_u8, U16 u16 visit_u16, U32 u32 visit_u32, U64 u64 visit_u64, U128 u128 visit_u128,
    I8 i8 visit_i8, I16 i16 visit_i16, I32 i32 visit_i32, I64 i64 visit_i64, I128 i128 visit_i128,
    F32 f32 visit_f32, F64 f64 visit_f64,
}

/// 2^128, the first float past `u128::MAX`.
const PAST_U128: f64 = u128::MAX as f64;

impl Number {
    /// Whether it is below zero, and its magnitude, if it is whole.
    fn whole(self) -> Option<(bool, u128)> {
        let signed = |value: i128| Some((value < 0, value.unsigned_abs()));
        let float = |value: f64| {
            (value.fract() == 0.0 && value.abs() < PAST_U128)
                .then(|| (value < 0.0, value.abs() as u128))
        };
        match self {
            Self::U8(value) => signed(value.into()),
            Self::U16(value) => signed(value.into()),
            Self::U32(value) => signed(value.into()),
            Self::U64(value) => signed(value.into()),
            Self::U128(value) => Some((false, value)),
            Self::I8(value) => signed(value.into()),
            Self::I16(value) => signed(value.into()),
            Self::I32(value) => signed(value.into()),
            Self::I64(value) => signed(value.into()),
            Self::I128(value) => signed(value),
            Self::F32(value) => float(value.into()),
            Self::F64(value) => float(value),
        }
    }

    /// The same number as an integer of type `T`, if it is whole and in range.
    pub fn to_integer<T: TryFrom<u128> + TryFrom<i128>>(self) -> Option<T> {
        match self.whole()? {
            (false, size) => T::try_from(size).ok(),
            (true, size) => T::try_from(0i128.checked_sub_unsigned(size)?).ok(),
        }
    }

    /// The same number as an `f64`, if that loses nothing.
    fn to_f64(self) -> Option<f64> {
        match self {
            Self::F32(value) => Some(value.into()),
            Self::F64(value) => Some(value),
            _ => {
                let (negative, size) = self.whole()?;
                let float = if negative { -(size as f64) } else { size as f64 };
                (Self::F64(float).whole() == Some((negative, size))).then_some(float)
            }
        }
    }

    /// The same number as an `f32`, if that loses nothing. An `f64` also fits if it prints
    /// with the same digits, as `0.1` does.
    fn to_f32(self) -> Option<f32> {
        if let Self::F32(value) = self {
            return Some(value);
        }
        let wide = self.to_f64()?;
        let narrow = wide as f32;
        let same_digits = || self.kind() == Kind::F64 && narrow.to_string() == wide.to_string();
        (f64::from(narrow) == wide || wide.is_nan() || same_digits()).then_some(narrow)
    }

    /// The same number with another type, if it fits.
    pub fn convert(self, to: Kind) -> Option<Self> {
        match to {
            Kind::U8 => self.to_integer().map(Self::U8),
            Kind::U16 => self.to_integer().map(Self::U16),
            Kind::U32 => self.to_integer().map(Self::U32),
            Kind::U64 => self.to_integer().map(Self::U64),
            Kind::U128 => self.to_integer().map(Self::U128),
            Kind::I8 => self.to_integer().map(Self::I8),
            Kind::I16 => self.to_integer().map(Self::I16),
            Kind::I32 => self.to_integer().map(Self::I32),
            Kind::I64 => self.to_integer().map(Self::I64),
            Kind::I128 => self.to_integer().map(Self::I128),
            Kind::F32 => self.to_f32().map(Self::F32),
            Kind::F64 => self.to_f64().map(Self::F64),
            _ => None,
        }
    }
}

/// Equal in type and in every bit, so a NaN equals itself and `-0.0` is not `0.0`.
impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind() && self.with_bytes(|a| other.with_bytes(|b| a == b))
    }
}

impl Eq for Number {}

impl std::hash::Hash for Number {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u8(self.kind() as u8);
        self.with_bytes(|bytes| state.write(bytes));
    }
}
