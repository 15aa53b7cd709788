//! Numbers as text, exactly. Their meaning never depends on whether they end in `.0`,
//! since editors add and remove that.

use serde_json::ser::{CompactFormatter, Formatter};

use super::write::IN_MEMORY;
use crate::codec::{Kind, Number};
use crate::json_text::LARGEST_EXACT;

/// Whether [`push`] must be given quotes around it.
#[inline]
pub(super) fn needs_quotes(number: Number) -> bool {
    let largest = u128::from(LARGEST_EXACT);
    match number {
        Number::F32(value) => !value.is_finite(),
        Number::F64(value) => !value.is_finite(),
        Number::U64(value) => value > LARGEST_EXACT,
        Number::I64(value) => value.unsigned_abs() > LARGEST_EXACT,
        Number::U128(value) => value > largest,
        Number::I128(value) => value.unsigned_abs() > largest,
        _ => false,
    }
}

macro_rules! float {
    ($push:ident $parse:ident $type:ident $bits:ident $write:ident $nan:literal) => {
        #[inline]
        fn $push(out: &mut Vec<u8>, value: $type) -> std::io::Result<()> {
            use std::io::Write;
            let sign = || if value.is_sign_negative() { "-" } else { "" };
            match value.abs().to_bits() {
                _ if value.is_finite() => CompactFormatter.$write(out, value),
                _ if value.is_infinite() => write!(out, "{}Infinity", sign()),
                $nan => write!(out, "{}NaN", sign()),
                _ => write!(out, "NaN({:#x})", value.to_bits()),
            }
        }

        fn $parse(text: &str) -> Option<$type> {
            match text {
                "Infinity" => Some($type::INFINITY),
                "-Infinity" => Some($type::NEG_INFINITY),
                "NaN" => Some($type::from_bits($nan)),
                "-NaN" => Some(-$type::from_bits($nan)),
                _ => match text.strip_prefix("NaN(0x").and_then(|rest| rest.strip_suffix(')')) {
                    Some(hex) => Some($type::from_bits($bits::from_str_radix(hex, 16).ok()?))
                        .filter(|value| value.is_nan()),
                    None => text.parse().ok().filter(|value: &$type| value.is_finite()),
                },
            }
        }
    };
}

float!(push_f32 parse_f32 f32 u32 write_f32 0x7fc0_0000);
float!(push_f64 parse_f64 f64 u64 write_f64 0x7ff8_0000_0000_0000);

/// Writes the shortest text that [`parse`] reads back as `number`.
#[inline]
pub(super) fn push(out: &mut Vec<u8>, number: Number) {
    match number {
        Number::F32(value) => push_f32(out, value),
        Number::F64(value) => push_f64(out, value),
        Number::U8(value) => CompactFormatter.write_u8(out, value),
        Number::U16(value) => CompactFormatter.write_u16(out, value),
        Number::U32(value) => CompactFormatter.write_u32(out, value),
        Number::U64(value) => CompactFormatter.write_u64(out, value),
        Number::U128(value) => CompactFormatter.write_u128(out, value),
        Number::I8(value) => CompactFormatter.write_i8(out, value),
        Number::I16(value) => CompactFormatter.write_i16(out, value),
        Number::I32(value) => CompactFormatter.write_i32(out, value),
        Number::I64(value) => CompactFormatter.write_i64(out, value),
        Number::I128(value) => CompactFormatter.write_i128(out, value),
    }
    .expect(IN_MEMORY);
}

pub(super) fn is_number(kind: Kind) -> bool {
    (Kind::U8 as u8..=Kind::F64 as u8).contains(&(kind as u8))
}

/// `text` as a number of the given kind, if it fits.
pub(super) fn parse(text: &str, kind: Kind) -> Option<Number> {
    match kind {
        Kind::F32 => parse_f32(text).map(Number::F32),
        Kind::F64 => parse_f64(text).map(Number::F64),
        _ => whole(text)?.convert(kind),
    }
}

/// `text` as the first of `kinds` that it fits, or else as the widest type that suits it.
pub(super) fn parse_any(text: &str, kinds: impl Iterator<Item = Kind>) -> Option<Number> {
    let is_negative_zero = text.starts_with('-') && parse_f64(text) == Some(0.0);
    let is_digits = !text.contains(['.', 'e', 'E']);
    let widest = [Kind::U64, Kind::I64].into_iter();
    let widest = widest.chain([Kind::U128, Kind::I128].into_iter().filter(|_| is_digits));
    kinds
        .chain(widest)
        .chain([Kind::F64])
        .filter(|kind| !is_negative_zero || matches!(kind, Kind::F32 | Kind::F64))
        .find_map(|kind| parse(text, kind))
}

/// The integer that `text` spells, with or without a fraction and an exponent.
fn whole(text: &str) -> Option<Number> {
    if let Ok(value) = text.parse() {
        return Some(Number::U64(value));
    }
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (negative, integer) = integer.strip_prefix('-').map_or((false, integer), |it| (true, it));
    let digits = [integer, fraction].concat();
    let significant = digits.trim_end_matches('0');
    let zeros = (digits.len() - significant.len()) as i64 - fraction.len() as i64;
    let zeros = zeros + i64::from(exponent.parse::<i32>().ok()?);
    let size = match significant {
        "" if !digits.is_empty() => 0,
        _ => significant
            .parse::<u128>()
            .ok()?
            .checked_mul(10u128.checked_pow(zeros.try_into().ok()?)?)?,
    };
    match negative {
        true => 0i128.checked_sub_unsigned(size).map(Number::I128),
        false => Some(Number::U128(size)),
    }
}
