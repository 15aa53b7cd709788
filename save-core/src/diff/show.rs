//! Values as short text, spelt much as Rust would.

use twox_hash::XxHash3_64;

use super::entities::Entities;
use crate::codec::{Number, Value};

/// Past this many bytes, the rest of a collection is left out.
const ROOM: usize = 160;

pub(super) fn presence<T>(side: Option<T>) -> Option<String> {
    side.map(|_| "(present)".to_owned())
}

pub(super) fn bytes(bytes: &[u8]) -> String {
    match bytes.len() {
        ..=32 => format!("b\"{}\"", bytes.escape_ascii()),
        len => format!("{len} bytes with the hash {:016x}", XxHash3_64::oneshot(bytes)),
    }
}

/// Two values that differ, with their kinds if nothing else would tell them apart.
pub(super) fn pair(values: [Option<&Value>; 2], sides: [&Entities<'_>; 2]) -> [Option<String>; 2] {
    let shown = [0, 1].map(|side| Some(value(values[side]?, sides[side])));
    if shown[0] != shown[1] {
        return shown;
    }
    [0, 1].map(|side| {
        let detail = match values[side]? {
            Value::Number(Number::F32(it)) if it.is_nan() => format!("{:#x}", it.to_bits()),
            Value::Number(Number::F64(it)) if it.is_nan() => format!("{:#x}", it.to_bits()),
            other => other.kind().name().to_owned(),
        };
        Some(format!("{} ({detail})", shown[side].as_ref()?))
    })
}

pub(super) fn value(value: &Value, side: &Entities<'_>) -> String {
    write_value(value, ROOM, &mut |out, bits| *out += &side.describe_target(bits)).0
}

/// The text of `value`, and whether it lacks the end of a collection that was longer than `room`
/// bytes. `on_ref` adds to the text what stands for a reference.
pub fn write_value(
    value: &Value,
    room: usize,
    on_ref: &mut dyn FnMut(&mut String, u64),
) -> (String, bool) {
    let mut text = Text { out: String::new(), room, is_shortened: false, on_ref };
    text.value(value);
    (text.out, text.is_shortened)
}

struct Text<'a> {
    out: String,
    room: usize,
    is_shortened: bool,
    on_ref: &'a mut dyn FnMut(&mut String, u64),
}

impl Text<'_> {
    fn value(&mut self, value: &Value) {
        match value {
            Value::Unit => self.out += "()",
            Value::Bool(it) => self.out += &it.to_string(),
            Value::Number(it) => self.out += &it.to_string(),
            Value::Char(it) => self.out += &format!("{it:?}"),
            Value::Str(it) => self.out += &format!("{it:?}"),
            Value::Bytes(it) => self.out += &bytes(it),
            Value::Ref(bits) => (self.on_ref)(&mut self.out, *bits),
            Value::Option(None) => self.out += "None",
            Value::Option(Some(it)) => self.list(["Some(", ")"], [&**it], Self::value),
            Value::Seq(items) => self.list(["[", "]"], items.stream(), |text, it| text.value(&it)),
            Value::Set(items) => self.list(["{", "}"], items, Self::value),
            Value::Tuple(items) => {
                self.list(["(", ")"], items.stream(), |text, it| text.value(&it))
            }
            Value::Map(pairs) | Value::OrderedMap(pairs) => {
                self.list(["{", "}"], pairs, |text, (key, value)| {
                    text.value(key);
                    text.out += ": ";
                    text.value(value);
                });
            }
            Value::Struct(fields) => self.list(["{", "}"], fields, |text, (name, value)| {
                text.out += &format!("{name}: ");
                text.value(value);
            }),
            Value::Variant(name, None) => self.out += name,
            Value::Variant(name, Some(payload)) => {
                self.list([&format!("{name}("), ")"], [&**payload], Self::value);
            }
        }
    }

    fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Self, T),
    ) {
        self.out += open;
        for (at, item) in items.into_iter().enumerate() {
            self.out += if at == 0 { "" } else { ", " };
            if self.out.len() > self.room {
                self.out += "..";
                self.is_shortened = true;
                break;
            }
            write(self, item);
        }
        self.out += close;
    }
}
