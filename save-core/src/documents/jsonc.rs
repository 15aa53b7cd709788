//! JSON with comments and trailing commas: reading it, mending a typo, and changing values
//! while all else stays as it was typed.

use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde_json::{Map, Value as Json};

use crate::text::{self, Position};
use crate::{Error, ErrorKind, Result};

/// As deep as serde_json reads.
const MAX_DEPTH: usize = 128;
/// A file with more typos is taken to be something else. Each costs one more parse.
const MAX_REPAIRS: usize = 32;

const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// A file's text, and the value that it spells.
#[derive(Clone)]
pub(super) struct Text {
    text: String,
    pub json: Json,
}

/// A syntax error.
struct Typo {
    offset: usize,
    cause: String,
    is_missing_comma: bool,
}

impl Typo {
    fn new(offset: usize, cause: impl ToString) -> Self {
        Self { offset, cause: cause.to_string(), is_missing_comma: false }
    }

    fn into_error(self, text: &str) -> Error {
        Error::new(ErrorKind::Syntax, self.cause).prefixed(Position::new(text, self.offset))
    }
}

impl Text {
    /// The text of a new file.
    pub fn new(json: Json) -> Self {
        Self { text: format!("{json:#}\n"), json }
    }

    /// Reads a file, and refuses a key that is given twice.
    pub fn parse(file: &[u8]) -> Result<Self> {
        let text = text::decode(file)?.into_owned();
        match parse(&text) {
            Ok(json) => Ok(Self { text, json }),
            Err(typo) => Err(typo.into_error(&text)),
        }
    }

    /// Reads a file with typos. A comma that is missing at the end of a line is added, and any
    /// other line with a typo becomes a comment. `None` if that would change what is nested in
    /// what, which could give a value to the wrong setting.
    pub fn repair(file: &[u8]) -> Option<Self> {
        let (text, is_misencoded) = text::decode_lossy(file);
        let mut text = text.into_owned();
        for _ in 0..MAX_REPAIRS {
            let typo = match parse_tree(&text).and_then(|tree| to_json(&tree, 0, is_misencoded)) {
                Ok(json) => return Some(Self { text, json }),
                Err(typo) => typo,
            };
            let (before, after) = text.split_at_checked(typo.offset)?;
            let rest_of_line = after.lines().next().unwrap_or_default();
            let is_last_on_line =
                rest_of_line.trim().is_empty() || rest_of_line.trim_start().starts_with("//");
            if typo.is_missing_comma && is_last_on_line {
                text.insert(typo.offset, ',');
                continue;
            }
            let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
            let line = text[line_start..typo.offset + rest_of_line.len()].trim_start();
            if !has_balanced_brackets(line) {
                return None;
            }
            text.insert_str(typo.offset + rest_of_line.len() - line.len(), "// ");
        }
        None
    }

    /// Says in `error` where the value at `path` is written, or else the nearest one around it.
    pub fn locate(&self, error: Error, path: &[String]) -> Error {
        let Ok(tree) = parse_tree(&self.text) else { return error };
        let mut node = &tree;
        for step in path {
            let child = match node {
                Node::Object(object) => object.get(step).map(|member| &member.value),
                Node::Array(array) => {
                    step.parse().ok().and_then(|at: usize| array.elements.get(at))
                }
                _ => None,
            };
            let Some(child) = child else { break };
            node = child;
        }
        error.prefixed(Position::new(&self.text, node.start()))
    }

    /// The text that spells `json` with the fewest changes to this one.
    pub fn edited(&self, json: Json) -> Result<Self> {
        let root = CstRootNode::parse(&self.text, &SYNTAX)
            .map_err(|error| Error::new(ErrorKind::Syntax, error))?;
        if !edit_within(root.value(), &self.json, &json) {
            root.set_value(to_input(&json));
        }
        Ok(Self { text: root.to_string(), json })
    }

    /// Whether `word` stands anywhere, if only in a comment.
    pub fn mentions(&self, word: &str) -> bool {
        self.text.contains(word)
    }

    pub fn to_bytes(&self) -> bytes::Bytes {
        self.text.clone().into()
    }
}

fn parse(text: &str) -> Result<Json, Typo> {
    to_json(&parse_tree(text)?, 0, false)
}

fn parse_tree(text: &str) -> Result<Node<'_>, Typo> {
    match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &SYNTAX) {
        Ok(parsed) => parsed.value.ok_or_else(|| Typo::new(text.len(), "the file holds no value")),
        Err(error) => Err(Typo {
            offset: error.range().start,
            cause: error.kind().to_string().to_lowercase(),
            is_missing_comma: *error.kind() == ParseErrorKind::ExpectedComma,
        }),
    }
}

/// With `is_misencoded`, a U+FFFD stands for a lost character, and so is a typo.
fn to_json(node: &Node<'_>, depth: usize, is_misencoded: bool) -> Result<Json, Typo> {
    if depth >= MAX_DEPTH {
        return Err(Typo::new(node.start(), format_args!("nested deeper than {MAX_DEPTH} levels")));
    }
    Ok(match node {
        Node::NullKeyword(_) => Json::Null,
        Node::BooleanLit(flag) => Json::Bool(flag.value),
        Node::NumberLit(number) => match number.value.parse() {
            Ok(number) => Json::Number(number),
            Err(_) => return Err(Typo::new(node.start(), "the number is out of range")),
        },
        Node::StringLit(string) => {
            Json::String(whole_string(&string.value, node.start(), is_misencoded)?)
        }
        Node::Array(array) => {
            let mut items = Vec::new();
            for element in &array.elements {
                items.push(to_json(element, depth + 1, is_misencoded)?);
            }
            Json::Array(items)
        }
        Node::Object(object) => {
            let mut members = Map::new();
            for member in &object.properties {
                let key = whole_string(member.name.as_str(), member.name.start(), is_misencoded)?;
                if members.contains_key(&key) {
                    return Err(Typo::new(member.name.start(), "the key is given a second time"));
                }
                members.insert(key, to_json(&member.value, depth + 1, is_misencoded)?);
            }
            Json::Object(members)
        }
    })
}

fn whole_string(string: &str, offset: usize, is_misencoded: bool) -> Result<String, Typo> {
    if is_misencoded && string.contains(char::REPLACEMENT_CHARACTER) {
        return Err(Typo::new(offset, "a character was lost"));
    }
    Ok(string.to_owned())
}

fn has_balanced_brackets(line: &str) -> bool {
    let mut depth = 0;
    for c in line.chars() {
        match c {
            '{' | '[' => depth += 1,
            '}' | ']' if depth == 0 => return false,
            '}' | ']' => depth -= 1,
            _ => {}
        }
    }
    depth == 0
}

/// Turns `node`, which spells `old`, into `new`. `false` if it has to be replaced instead.
fn edit_within(node: Option<CstNode>, old: &Json, new: &Json) -> bool {
    if old == new {
        return true;
    }
    let Some(node) = node else { return false };
    if let (Some(object), Json::Object(old), Json::Object(new)) = (node.as_object(), old, new) {
        edit_object(&object, old, new);
        return true;
    }
    if let (Some(array), Json::Array(old), Json::Array(new)) = (node.as_array(), old, new) {
        edit_array(&array, old, new);
        return true;
    }
    false
}

fn edit_object(object: &CstObject, old: &Map<String, Json>, new: &Map<String, Json>) {
    for member in object.properties() {
        let key = member.decoded_name().unwrap_or_default();
        let (Some(old), Some(new)) = (old.get(&key), new.get(&key)) else {
            member.remove();
            continue;
        };
        if !edit_within(member.value(), old, new) {
            member.set_value(to_input(new));
        }
    }
    for (key, value) in new {
        if !old.contains_key(key) {
            object.append(key, to_input(value));
        }
    }
}

fn edit_array(array: &CstArray, old: &[Json], new: &[Json]) {
    // Items that are the same at either end stay untouched, and so keep their comments when
    // one is put in or taken out between them.
    let front = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let from_the_back = old[front..].iter().rev().zip(new[front..].iter().rev());
    let back = from_the_back.take_while(|(old, new)| old == new).count();
    let old = &old[..old.len() - back];
    let new = &new[..new.len() - back];

    let elements = array.elements();
    for (index, item) in new.iter().enumerate().skip(front) {
        if index >= old.len() {
            array.insert(index, to_input(item));
        } else if !edit_within(Some(elements[index].clone()), &old[index], item) {
            replace(&elements[index], to_input(item));
        }
    }
    for element in elements.into_iter().take(old.len()).skip(new.len()) {
        element.remove();
    }
}

/// The library has this call for each kind of node, and none for a node of any kind.
fn replace(node: &CstNode, value: CstInputValue) {
    if let Some(node) = node.as_object() {
        node.replace_with(value);
    } else if let Some(node) = node.as_array() {
        node.replace_with(value);
    } else if let Some(node) = node.as_string_lit() {
        node.replace_with(value);
    } else if let Some(node) = node.as_number_lit() {
        node.replace_with(value);
    } else if let Some(node) = node.as_boolean_lit() {
        node.replace_with(value);
    } else if let Some(node) = node.as_null_keyword() {
        node.replace_with(value);
    }
}

fn to_input(json: &Json) -> CstInputValue {
    match json {
        Json::Null => CstInputValue::Null,
        Json::Bool(flag) => CstInputValue::Bool(*flag),
        Json::Number(number) => CstInputValue::Number(number.to_string()),
        Json::String(string) => CstInputValue::String(string.clone()),
        Json::Array(items) => CstInputValue::Array(items.iter().map(to_input).collect()),
        Json::Object(members) => CstInputValue::Object(
            members.iter().map(|(key, value)| (key.clone(), to_input(value))).collect(),
        ),
    }
}
