//! The metadata as JSON.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::{DateTime, FixedOffset};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::plain::{Members, Whole};
use crate::codec::corrupt;
use crate::envelope::{Content, Fields, Lineage, Meta, Playthrough, Revision};
use crate::json_text as json;
use crate::section::ColumnInfo;
use crate::section::nested::Usual;
use crate::{Error, ErrorKind, Result};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object of metadata")]
pub(super) struct MetaText<'a> {
    name: String,
    scene: String,
    game_version: String,
    saved_at: Option<String>,
    play_time: Option<String>,
    /// Only if it is not the world's.
    #[serde(skip_serializing_if = "Option::is_none")]
    data_version: Option<Whole<u32>>,
    /// Only if they are not those of the world's types.
    #[serde(skip_serializing_if = "Option::is_none")]
    component_versions: Option<Vec<(String, Whole<u32>)>>,
    /// Only if they are not those that the world states for all its types.
    #[serde(skip_serializing_if = "Option::is_none")]
    nested_versions: Option<Vec<(String, Whole<u32>)>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    needs: Vec<Content>,
    #[serde(borrow)]
    fields: Members<'a, &'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lineage: Option<LineageText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thumbnail: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a lineage")]
struct LineageText {
    playthrough: String,
    revision: String,
    parent: Option<String>,
    ancestors: Vec<String>,
    order: Whole<u64>,
    automatic: bool,
    permadeath: bool,
}

/// What the metadata repeats from the world. It is left out, so that an edit cannot forget it.
pub(super) struct Implied {
    data_version: u32,
    component_versions: Vec<(String, u32)>,
    /// `None` if the world's types differ in them.
    nested_versions: Option<Vec<(String, u32)>>,
}

impl Implied {
    pub(super) fn new<'a>(
        data_version: u32,
        types: impl Iterator<Item = (&'a str, u32)>,
        nested: Option<&Usual>,
    ) -> Self {
        let listed = |&(key, version): &(&str, u32)| {
            !key.starts_with('$') && version != ColumnInfo::AS_REGISTERED
        };
        let mut types: Vec<_> = types.filter(listed).collect();
        crate::sort::by(&mut types, Ord::cmp);
        types.dedup();
        let component_versions =
            types.into_iter().map(|(key, version)| (key.into(), version)).collect();
        let nested_versions = nested.map(|usual| usual.listed().to_vec());
        Self { data_version, component_versions, nested_versions }
    }
}

fn versions_as_text(versions: &[(String, u32)]) -> Vec<(String, Whole<u32>)> {
    versions.iter().map(|(key, version)| (key.clone(), Whole(*version))).collect()
}

fn versions_from_text(versions: Vec<(String, Whole<u32>)>) -> Vec<(String, u32)> {
    versions.into_iter().map(|(key, version)| (key, version.0)).collect()
}

impl<'a> MetaText<'a> {
    pub(super) fn new(meta: &'a Meta, implied: Implied) -> Result<Self> {
        let Meta {
            name,
            saved_at,
            play_time,
            scene,
            game_version,
            data_version,
            component_versions,
            nested_versions,
            needs,
            fields,
            thumbnail,
            lineage,
            packs: _,
            _non_exhaustive: _,
        } = meta;
        let field = |(name, json): (&'a str, &'a str)| {
            Ok((name.into(), serde_json::from_str(json).map_err(|it| corrupt(it).in_field(name))?))
        };
        // The range that a binary file has for them.
        let longest = Duration::from_nanos(u64::MAX);
        let since_epoch = saved_at.and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        let saved_at = since_epoch.map(|span| UNIX_EPOCH + span.min(longest));
        Ok(Self {
            name: name.clone(),
            scene: scene.clone(),
            game_version: game_version.clone(),
            saved_at: saved_at.map(|at| humantime::format_rfc3339(at).to_string()),
            play_time: Some(humantime::format_duration(longest.min(*play_time)).to_string()),
            data_version: (*data_version != implied.data_version).then_some(Whole(*data_version)),
            component_versions: (*component_versions != implied.component_versions)
                .then(|| versions_as_text(component_versions)),
            nested_versions: (implied.nested_versions.as_ref() != Some(nested_versions))
                .then(|| versions_as_text(nested_versions)),
            needs: needs.clone(),
            fields: Members(fields.iter().map(field).collect::<Result<_>>()?),
            lineage: (*lineage != Lineage::default()).then(|| LineageText::new(lineage)),
            thumbnail: thumbnail.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes)),
        })
    }

    pub(super) fn into_meta(self, implied: Implied) -> Result<Meta> {
        let mut fields = Fields::default();
        for (name, text) in &self.fields.0 {
            let value = json::parse(text.get()).map_err(|it| it.in_field(name).in_field("fields"));
            fields.set(name, &value?)?;
        }
        let time = "a time like \"2030-01-31T18:00:00Z\" or \"2030-01-31T19:00:00+01:00\"";
        let saved_at = read("saved_at", self.saved_at, time, parse_time);
        let span = "a span like \"2h 5m 30s\"";
        let play_time =
            read("play_time", self.play_time, span, |it| humantime::parse_duration(it).ok());
        let thumbnail =
            read("thumbnail", self.thumbnail, "Base64", |it| BASE64_STANDARD.decode(it).ok());
        let lineage = self.lineage.map(|lineage| {
            lineage
                .parse()
                .ok_or_else(|| expected("ids in hexadecimal, as exported").in_field("lineage"))
        });
        let versions = self.component_versions.map(versions_from_text);
        let nested_versions = self.nested_versions.map(versions_from_text);
        Ok(Meta {
            name: self.name,
            saved_at: saved_at?,
            play_time: play_time?.unwrap_or_default(),
            scene: self.scene,
            game_version: self.game_version,
            data_version: self.data_version.map_or(implied.data_version, |version| version.0),
            component_versions: versions.unwrap_or(implied.component_versions),
            nested_versions: nested_versions.or(implied.nested_versions).unwrap_or_default(),
            needs: self.needs,
            fields,
            thumbnail: thumbnail?.map(Into::into),
            lineage: lineage.transpose()?.unwrap_or_default(),
            ..Meta::default()
        })
    }
}

/// A time in RFC 3339, from 1970 on. The offset may lack its colon, and a time without one is in
/// UTC, as exports are.
fn parse_time(text: &str) -> Option<SystemTime> {
    let time: DateTime<FixedOffset> = text.parse().or_else(|_| format!("{text}Z").parse()).ok()?;
    let seconds = u64::try_from(time.timestamp()).ok()?;
    UNIX_EPOCH.checked_add(Duration::new(seconds, time.timestamp_subsec_nanos()))
}

fn expected(what: &str) -> Error {
    Error::new(ErrorKind::Mismatch, format_args!("expected {what}"))
}

fn read<T>(
    field: &str,
    text: Option<String>,
    form: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let refuse = |text| expected(&format!("{form}, found \"{text:.40}\"")).in_field(field);
    text.map(|text| parse(&text).ok_or_else(|| refuse(text))).transpose()
}

impl LineageText {
    fn new(lineage: &Lineage) -> Self {
        Self {
            playthrough: lineage.playthrough.to_string(),
            revision: lineage.revision.to_string(),
            parent: lineage.parent.map(|parent| parent.to_string()),
            ancestors: lineage.ancestors.iter().map(Revision::to_string).collect(),
            order: Whole(lineage.order),
            automatic: lineage.automatic,
            permadeath: lineage.permadeath,
        }
    }

    fn parse(&self) -> Option<Lineage> {
        let hex = |text: &str| u64::from_str_radix(text, 16).ok();
        let revision = |text: &String| {
            let (run, step) = text.split_once('-')?;
            Some(Revision { run: hex(run)?, step: step.parse().ok()? })
        };
        Some(Lineage {
            playthrough: Playthrough(hex(&self.playthrough)?),
            revision: revision(&self.revision)?,
            parent: self.parent.as_ref().map_or(Some(None), |text| revision(text).map(Some))?,
            ancestors: self.ancestors.iter().map(revision).collect::<Option<_>>()?,
            order: self.order.0,
            automatic: self.automatic,
            permadeath: self.permadeath,
        })
    }
}
