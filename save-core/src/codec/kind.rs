//! The kinds of value that a column can hold.

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $code:literal $name:literal,)*) => {
        /// What one place in a shape holds. The discriminant is the byte in the file.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Kind {
            $(#[doc = $name] $(#[$doc])* $kind = $code,)*
        }

        impl Kind {
            #[inline]
            pub(super) fn from_code(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$kind),)*
                    _ => None,
                }
            }

            /// The kind as messages name it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }
        }
    };
}

kinds! {
    /// (no value has been here)
    #[default]
    Empty = 0 "nothing",
    Unit = 1 "unit",
    /// (the payload of a unit variant)
    Bare = 2 "no payload",
    Bool = 3 "bool",
    U8 = 4 "u8",
    U16 = 5 "u16",
    U32 = 6 "u32",
    U64 = 7 "u64",
    U128 = 8 "u128",
    I8 = 9 "i8",
    I16 = 10 "i16",
    I32 = 11 "i32",
    I64 = 12 "i64",
    I128 = 13 "i128",
    F32 = 14 "f32",
    F64 = 15 "f64",
    Char = 16 "char",
    Ref = 17 "entity reference",
    Str = 18 "string",
    Bytes = 19 "bytes",
    Option = 20 "option",
    Seq = 21 "sequence",
    /// (a sequence whose order means nothing)
    Set = 22 "set",
    Tuple = 23 "tuple",
    /// (its order means nothing)
    Map = 24 "map",
    OrderedMap = 25 "ordered map",
    Struct = 26 "struct",
    /// (a struct whose values differ in their fields)
    Sparse = 27 "sparse struct",
    Enum = 28 "enum",
    /// (a place that met several kinds)
    Union = 29 "union",
    /// (values stored one after another, each with its own shape)
    Rows = 30 "rows",
    /// (the root of a recursive type's shape, with a child for each depth of the recursion)
    Levels = 31 "levels",
    /// (a value that is stored in the next level)
    Link = 32 "link",
}

impl Kind {
    /// The bytes of one value, for kinds whose stream has a fixed width.
    #[inline]
    pub(super) fn width(self) -> Option<usize> {
        use Kind::*;
        Some(match self {
            Empty | Unit | Bare | Tuple | Struct | Levels | Link => 0,
            Bool | U8 | I8 | Option => 1,
            U16 | I16 => 2,
            U32 | I32 | F32 | Char => 4,
            U64 | I64 | F64 | Ref => 8,
            U128 | I128 => 16,
            Str | Bytes | Seq | Set | Map | OrderedMap | Sparse | Enum | Union | Rows => {
                return None;
            }
        })
    }

    pub(super) fn is_number(self) -> bool {
        (Self::U8 as u8..=Self::F64 as u8).contains(&(self as u8))
    }

    /// Whether its values hold other values.
    #[inline]
    pub(super) fn nests(self) -> bool {
        (Self::Option as u8..=Self::Rows as u8).contains(&(self as u8))
    }

    /// How many children it has, if the kind alone decides that.
    pub(super) fn arity(self) -> Option<usize> {
        use Kind::*;
        match self {
            Tuple | Struct | Sparse | Enum | Union | Levels => None,
            Map | OrderedMap => Some(2),
            Str | Bytes | Option | Seq | Set => Some(1),
            _ => Some(0),
        }
    }

    /// Whether its children have names.
    pub fn names_children(self) -> bool {
        matches!(self, Self::Struct | Self::Sparse | Self::Enum)
    }
}
