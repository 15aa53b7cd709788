//! Plain JSON: its syntax errors, and reading it into a type that has changed since.

use std::collections::HashSet;
use std::fmt;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;
use serde_path_to_error::Segment;

use crate::text::Position;
use crate::{Error, ErrorKind, Result, serde_facts};

/// Parses `text`, and refuses a key that is given twice.
pub(crate) fn parse(text: &str) -> Result<Json> {
    let checked = serde_json::from_str::<UniqueKeys>(text).and_then(|_| serde_json::from_str(text));
    checked.map_err(|error| syntax_error(text, &error))
}

/// What serde_json found wrong with `text`, with the line quoted.
pub(crate) fn syntax_error(text: &str, error: &serde_json::Error) -> Error {
    let cause = serde_facts::without_position(error);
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
    if error.is_data() {
        return start_of_token(text.as_bytes(), offset);
    }
    // In a string that it only skips, serde_json stops one byte short of a control character.
    let stopped_short = serde_facts::is_about_a_control_character(error)
        && text.as_bytes().get(offset).is_some_and(|&byte| byte >= b' ');
    offset + usize::from(stopped_short)
}

/// Where the string, number or word that ends at `last` begins. serde_json has read all of a key
/// or value by the time that it finds it wrong.
fn start_of_token(text: &[u8], last: usize) -> usize {
    let mut start = last;
    if text.get(last) == Some(&b'"') {
        while start > 0 {
            start -= 1;
            if text[start] == b'"' && !text[..start].ends_with(b"\\") {
                break;
            }
        }
    } else if text.get(last).is_some_and(is_in_word) {
        while start > 0 && is_in_word(&text[start - 1]) {
            start -= 1;
        }
    }
    start
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+-.".contains(byte)
}

/// A value that does not fit the type that it is read as.
pub(crate) struct Misfit {
    /// The keys and array positions that lead to it.
    pub path: Vec<String>,
    pub error: Error,
}

impl Misfit {
    /// The value at `path` in `json` does not fit.
    pub fn new(json: &Json, path: Vec<String>, cause: &str) -> Self {
        let mut error = Error::new(ErrorKind::Mismatch, cause);
        for (depth, step) in path.iter().enumerate().rev() {
            error = match (at(json, &path[..depth]), step.parse()) {
                (Some(Json::Array(_)), Ok(index)) => error.in_element(index),
                _ => error.in_field(step),
            };
        }
        Self { path, error }
    }

    /// The field that the value lacks, if that is what is wrong.
    pub fn missing_field(&self) -> Option<&str> {
        serde_facts::missing_field(self.error.message())
    }
}

/// `json` as a `T`. A missing field is taken from `defaults`, and `100.0` passes for `100`.
pub(crate) fn decode<T: DeserializeOwned>(json: &Json, defaults: &Json) -> Result<T> {
    try_decode(json, defaults).map_err(|misfit| misfit.error)
}

/// [`decode`] for a caller that goes on to mend what does not fit.
pub(crate) fn try_decode<T: DeserializeOwned>(json: &Json, defaults: &Json) -> Result<T, Misfit> {
    let mut json = json.clone();
    loop {
        let error = match serde_path_to_error::deserialize(&json) {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let path = error.path().iter().map(step_of).collect();
        let misfit = Misfit::new(&json, path, &error.inner().to_string());
        let is_mended = match misfit.missing_field() {
            Some(field) => fill_in(&mut json, defaults, &misfit.path, field),
            None => {
                serde_facts::refuses_a_float(misfit.error.message()) && make_integers(&mut json)
            }
        };
        if !is_mended {
            return Err(misfit);
        }
    }
}

fn step_of(segment: &Segment) -> String {
    match segment {
        Segment::Seq { index } => index.to_string(),
        other => other.to_string(),
    }
}

/// Gives the object at `path` the default of `field`, and returns whether that changed it.
fn fill_in(json: &mut Json, defaults: &Json, path: &[String], field: &str) -> bool {
    // An item of a list is not the item that the defaults have at the same position.
    if (0..path.len()).any(|depth| at(json, &path[..depth]).is_some_and(Json::is_array)) {
        return false;
    }
    let default = at(defaults, path).and_then(|object| object.get(field));
    match (at_mut(json, path), default) {
        (Some(Json::Object(members)), Some(default)) if !members.contains_key(field) => {
            members.insert(field.to_owned(), default.clone());
            true
        }
        _ => false,
    }
}

/// `value` as JSON, or an error if it would not come back the same.
pub(crate) fn to_exact_json<T: serde::Serialize + DeserializeOwned>(value: &T) -> Result<Json> {
    let refuse = |cause: &dyn fmt::Display| {
        let hint = "JSON has no NaN, infinity or `Some(None)`";
        Error::new(ErrorKind::Unsavable, format_args!("could not be read back: {cause} ({hint})"))
    };
    // Through text, so that an `f32` keeps its short spelling.
    let text = serde_json::to_string(value).map_err(|error| refuse(&error))?;
    let json: Json = serde_json::from_str(&text).map_err(|error| refuse(&error))?;
    let back = T::deserialize(&json).map_err(|error| refuse(&error))?;
    // `Some(NaN)` comes back as `None` without complaint. postcard tells the two apart,
    // and its length does not depend on the order of a hash map.
    let length = |value: &T| postcard::to_stdvec(value).map(|bytes| bytes.len());
    if length(value) != length(&back) {
        return Err(refuse(&"a value changes on the way"));
    }
    Ok(json)
}

/// Many JSON tools would round a larger integer.
pub(crate) const LARGEST_EXACT: u64 = 1 << f64::MANTISSA_DIGITS;

/// Turns each float with an exact integer value into that, and returns whether there was one.
fn make_integers(json: &mut Json) -> bool {
    let children: Vec<&mut Json> = match json {
        Json::Array(items) => items.iter_mut().collect(),
        Json::Object(members) => members.values_mut().collect(),
        Json::Number(number) if number.is_f64() => {
            let float = number.as_f64().unwrap_or(f64::NAN);
            let is_whole = float.fract() == 0.0 && float.abs() < LARGEST_EXACT as f64;
            if is_whole {
                *json = Json::from(float as i64);
            }
            return is_whole;
        }
        _ => return false,
    };
    let mut made_one = false;
    for child in children {
        made_one |= make_integers(child);
    }
    made_one
}

/// The value that the keys and array positions in `path` lead to.
pub(crate) fn at<'a>(json: &'a Json, path: &[impl AsRef<str>]) -> Option<&'a Json> {
    json.pointer(&pointer(path))
}

pub(crate) fn at_mut<'a>(json: &'a mut Json, path: &[impl AsRef<str>]) -> Option<&'a mut Json> {
    json.pointer_mut(&pointer(path))
}

/// `path` as a JSON Pointer.
fn pointer(path: &[impl AsRef<str>]) -> String {
    let mut pointer = String::new();
    for step in path {
        pointer.push('/');
        pointer += &step.as_ref().replace('~', "~0").replace('/', "~1");
    }
    pointer
}

/// Reads any JSON, only to refuse a key that is given twice.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(Self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(Self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(Self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(Self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(Self)
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_any_key_or_a_plain_index() {
        let mut json = serde_json::json!({"a/~1": [5, 6], "01": 7});
        assert_eq!(at(&json, &["a/~1", "1"]), Some(&6.into()));
        assert_eq!(at(&json, &["01"]), Some(&7.into()));
        for index in ["01", "+1", "2"] {
            assert_eq!(at_mut(&mut json, &["a/~1", index]), None);
        }
    }
}
