//! Reads the library's own resources, such as `$parked`, without their types.
//!
//! `docs/format.md` describes them. `savetool` follows references with these too.

use std::collections::HashMap;

use crate::Result;
use crate::codec::Value;
use crate::parallel::Threads;
use crate::section::{Role, Section};

/// The key of the resource that lists the entities of stored scenes which the world refers to.
pub const PARKED_KEY: &str = "$parked";
const LINKS_KEY: &str = "$links";
const EXITS_KEY: &str = "$exits";
/// The resources that only say where references between sections lead, in handles and in names that
/// the library makes up.
pub(super) const REFERENCE_KEYS: [&str; 5] =
    [PARKED_KEY, LINKS_KEY, EXITS_KEY, "$named", "$lasting"];

/// One entity of [`PARKED_KEY`].
pub struct Parked {
    /// The outside name by which the world refers to it.
    pub name: String,
    /// The scene that it is stored with.
    pub scene: String,
    /// The handle of its row in that scene, or with `part` that of its root. An entity that is as
    /// its builder made it has no row.
    pub row: Option<u64>,
    /// Its key in a prefab that makes it anew.
    pub part: Option<String>,
    /// The scene that built it, and its key there.
    pub built_as: Option<(String, String)>,
}

/// What [`PARKED_KEY`] lists in `world`.
pub fn parked(world: &Section) -> Result<Vec<Parked>> {
    let resource = resource(world, PARKED_KEY)?;
    let scenes = resource.as_ref().and_then(|it| field(it, "scenes"));
    let mut found = Vec::new();
    for scene in scenes.into_iter().flat_map(Value::children) {
        let Some(name) = text(field(scene, "scene")) else { continue };
        for entity in field(scene, "entities").into_iter().flat_map(Value::children) {
            found.extend(parked_entity(&name, entity));
        }
    }
    Ok(found)
}

fn parked_entity(scene: &str, entity: &Value) -> Option<Parked> {
    let name = format!("{PARKED_KEY}:{}", spell_handle(number(field(entity, "handle"))?));
    let mut parked =
        Parked { name, scene: scene.to_owned(), row: None, part: None, built_as: None };
    if let Some(Value::Option(Some(built))) = field(entity, "built_as") {
        parked.built_as = text(field(built, "scene")).zip(text(field(built, "key")));
    }
    let Value::Variant(kind, Some(place)) = field(entity, "place")? else { return None };
    match &**kind {
        "Row" => parked.row = number(Some(place)),
        "Authored" if parked.built_as.is_none() => {
            parked.built_as = Some((scene.to_owned(), text(Some(place))?));
        }
        "Part" => {
            parked.row = number(field(place, "root"));
            parked.part = Some(text(field(place, "key"))?);
        }
        _ => {}
    }
    Some(parked)
}

/// The bits of the reference in `world` for each lasting name that stored scenes use.
pub fn links(world: &Section) -> Result<HashMap<String, u64>> {
    let mut links = HashMap::new();
    for link in resource(world, LINKS_KEY)?.iter().flat_map(Value::children) {
        if let Some(Value::Ref(bits)) = field(link, "target") {
            links.extend(text(field(link, "name")).map(|name| (name, *bits)));
        }
    }
    Ok(links)
}

/// The lasting name of each outside entity of a stored `scene` that has one, by its handle.
pub fn exits(scene: &Section) -> Result<HashMap<u64, String>> {
    let mut exits = HashMap::new();
    for exit in resource(scene, EXITS_KEY)?.iter().flat_map(Value::children) {
        exits.extend(number(field(exit, "handle")).zip(text(field(exit, "link"))));
    }
    Ok(exits)
}

/// A handle as in `7v1`.
pub fn spell_handle(bits: u64) -> String {
    format!("{}v{}", bits as u32, bits >> 32)
}

/// The value of the resource `key`.
pub fn resource(section: &Section, key: &str) -> Result<Option<Value>> {
    match section.columns.iter().find(|it| it.info.role == Role::Resource && it.info.key == key) {
        Some(column) => Ok(column.values(Threads::ONE)?.pop()),
        None => Ok(None),
    }
}

/// The field `name`, if `value` is a struct that has it.
pub fn field<'v>(value: &'v Value, name: &str) -> Option<&'v Value> {
    let Value::Struct(fields) = value else { return None };
    fields.iter().find(|(field, _)| &**field == name).map(|(_, value)| value)
}

/// `value`, if it is a whole number.
pub fn number(value: Option<&Value>) -> Option<u64> {
    if let Value::Number(number) = value? { number.to_integer() } else { None }
}

/// `value`, if it is text.
pub fn text(value: Option<&Value>) -> Option<String> {
    value?.as_str().map(str::to_owned)
}
