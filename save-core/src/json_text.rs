//! Reads JSON as people leave it.

use std::collections::HashSet;
use std::fmt;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;

use crate::text::Position;
use crate::{Error, ErrorKind, Result};

/// Parses `text`, and refuses a key that is given twice.
pub(crate) fn parse(text: &str) -> Result<Json> {
    let checked = serde_json::from_str::<UniqueKeys>(text).and_then(|_| serde_json::from_str(text));
    checked.map_err(|error| syntax_error(text, &error))
}

/// What serde_json found wrong with `text`, with the line quoted.
pub(crate) fn syntax_error(text: &str, error: &serde_json::Error) -> Error {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    let cause = message.strip_suffix(&position).unwrap_or(&message);
    Error::new(ErrorKind::Syntax, cause).prefixed(Position::new(text, offset_of(text, error)))
}

/// The byte of `text` that `error` is about.
fn offset_of(text: &str, error: &serde_json::Error) -> usize {
    if error.is_eof() {
        return text.trim_end().len();
    }
    let earlier_lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let line_start: usize = earlier_lines.map(str::len).sum();
    // The column counts bytes from 1, and is 0 for the line break before the line.
    let offset = (line_start + error.column()).saturating_sub(1);
    // In a string that it only skips, serde_json stops one byte short of a control character.
    let stopped_short = error.to_string().starts_with("control character")
        && text.as_bytes().get(offset).is_some_and(|&byte| byte >= b' ');
    offset + usize::from(stopped_short)
}

/// `json` as a `T`. A missing field is taken from `defaults`, and `100.0` passes for `100`.
pub(crate) fn decode<T: DeserializeOwned>(json: &Json, defaults: &Json) -> Result<T> {
    let mut json = json.clone();
    loop {
        let error = match serde_path_to_error::deserialize(&json) {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let place: Vec<String> = error.path().iter().map(ToString::to_string).collect();
        let message = error.into_inner().to_string();
        let missing =
            message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
        let repaired = match missing {
            Some(field) => fill_in(&mut json, defaults, &place, field).is_some(),
            None => message.contains("floating point") && make_integers(&mut json),
        };
        if !repaired {
            let error = Error::new(ErrorKind::Mismatch, message);
            return Err(place.iter().rev().fold(error, |error, step| error.in_field(step)));
        }
    }
}

fn fill_in(json: &mut Json, defaults: &Json, place: &[String], field: &str) -> Option<()> {
    let default = at(defaults, place)?.get(field)?;
    let object = at_mut(json, place)?.as_object_mut()?;
    (!object.contains_key(field)).then(|| drop(object.insert(field.to_owned(), default.clone())))
}

/// Many JSON tools would round a larger integer.
pub(crate) const LARGEST_EXACT: u64 = 1 << f64::MANTISSA_DIGITS;

/// Whether any number was a float with an exact integer value.
fn make_integers(json: &mut Json) -> bool {
    const EXACT: f64 = LARGEST_EXACT as f64;
    match json {
        Json::Array(items) => items.iter_mut().map(make_integers).filter(|&made| made).count() > 0,
        Json::Object(map) => map.values_mut().map(make_integers).filter(|&made| made).count() > 0,
        _ => {
            let float = json.as_f64().filter(|_| json.is_f64());
            let whole = float.filter(|float| float.fract() == 0.0 && float.abs() < EXACT);
            whole.inspect(|&whole| *json = Json::from(whole as i64)).is_some()
        }
    }
}

/// The value that the keys and array positions in `path` lead to.
pub(super) fn at<'a>(json: &'a Json, path: &[impl AsRef<str>]) -> Option<&'a Json> {
    json.pointer(&pointer(path))
}

pub(super) fn at_mut<'a>(json: &'a mut Json, path: &[impl AsRef<str>]) -> Option<&'a mut Json> {
    json.pointer_mut(&pointer(path))
}

fn pointer(path: &[impl AsRef<str>]) -> String {
    path.iter()
        .map(|step| format!("/{}", step.as_ref().replace('~', "~0").replace('/', "~1")))
        .collect()
}

/// The line of `text` on which the value of `field`, a path like `keys[2].name`, is written.
pub(super) fn line_of(text: &str, field: &str) -> Option<usize> {
    let stopped = Find { wanted: field, path: String::new() };
    let outcome = serde_json::Deserializer::from_str(text).deserialize_any(stopped);
    outcome.err().map(|error| error.line())
}

/// Accepts every scalar, leaving sequences and maps to the visitor that it is used in.
macro_rules! skip_scalars {
    ($value:expr; $($method:ident($($type:ty)?)),*) => {
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("JSON")
        }
        $(fn $method<E>(self $(, _: $type)?) -> Result<Self::Value, E> {
            Ok($value)
        })*
    };
    ($value:expr) => {
        skip_scalars!($value; visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));
    };
}

struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    skip_scalars!(Self);

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(Self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            if let Some(key) = keys.replace(key) {
                return Err(de::Error::custom(format_args!(
                    "the key {key:?} is given a second time"
                )));
            }
            entries.next_value::<Self>()?;
        }
        Ok(Self)
    }
}

/// Fails on reaching `wanted`, since only an error tells where the parser is.
struct Find<'a> {
    wanted: &'a str,
    path: String,
}

impl<'de> de::DeserializeSeed<'de> for Find<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.path.strip_prefix('.').unwrap_or(&self.path) == self.wanted {
            return Err(de::Error::custom("found"));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Find<'_> {
    type Value = ();

    skip_scalars!(());

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let item = |index| Self { path: format!("{}[{index}]", self.path), ..self };
        let mut index = 0;
        while items.next_element_seed(item(index))?.is_some() {
            index += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            entries.next_value_seed(Self { path: format!("{}.{key}", self.path), ..self })?;
        }
        Ok(())
    }
}
