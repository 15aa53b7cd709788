//! The stored scenes of a damaged save, and what stands in for those that are lost.

use std::collections::{BTreeMap, BTreeSet};

use super::finder::Label;
use super::parts::{Parts, Scene};
use super::sources::Sources;
use super::world::{add_keys, empty_baseline, is_damage, live_scenes};
use super::{Loss, Report};
use crate::Result;
use crate::baseline::Template;
use crate::body::verify_section;
use crate::codec::Name;
use crate::envelope::{BitSearch, PackFile, ReadOptions, WriteOptions};
use crate::packs::{PackedRemains, Record};
use crate::section::{ScopeKind, Section};
use crate::stored::{StoredSection, StoredSections, View};

/// What the name of the section with a scene's data starts with.
const DATA_PREFIX: &str = "$data:";

/// The keys of the parts that each prefab and scene has built.
pub(super) type Keys = BTreeMap<Template, BTreeSet<Name>>;

/// Names of which it is unknown whether they had a section.
struct Gap {
    from: Option<String>,
    before: Option<String>,
}

impl Gap {
    fn contains(&self, name: &str) -> bool {
        self.from.as_deref().is_none_or(|from| from <= name)
            && self.before.as_deref().is_none_or(|before| name < before)
    }

    /// The sections with scenes' data sort together, so a gap can have those, scenes, or both.
    fn losses(self) -> Vec<Loss> {
        let Self { from, before } = self;
        let scene_of = |name: &Option<String>| {
            name.as_deref().and_then(|name| name.strip_prefix(DATA_PREFIX)).map(str::to_owned)
        };
        let (data_from, data_before) = (scene_of(&from), scene_of(&before));
        let has_data = data_from.is_some() || data_before.is_some();
        let begins_below = from.as_deref().is_none_or(|from| from < DATA_PREFIX);
        let ends_above = before.as_deref().is_none_or(|before| DATA_PREFIX < before);
        let mut losses = Vec::new();
        match (&data_from, &data_before) {
            (None, None) => losses.push(Loss::Scenes { from, before }),
            (Some(_), None) => losses.push(Loss::Scenes { from: None, before }),
            // Only a few signs, such as `#`, come before the prefix.
            (None, Some(_)) => losses.push(Loss::Scenes { from, before: Some("$".to_owned()) }),
            (Some(_), Some(_)) => {}
        }
        if has_data || (begins_below && ends_above) {
            losses.push(Loss::DataOfScenes { from: data_from, before: data_before });
        }
        losses
    }
}

#[derive(Default)]
pub(super) struct Scenes {
    whole: BTreeMap<String, StoredSection>,
    lost: BTreeSet<String>,
    gaps: Vec<Gap>,
    /// Those of scenes' parts that lie in another stored scene.
    pub keys_taken_elsewhere: Keys,
}

impl Scenes {
    pub fn gather(
        parts: &Parts,
        packs: &[PackFile],
        sources: &Sources<'_>,
        search: &BitSearch,
        report: &mut Report,
    ) -> Result<Self> {
        let mut scenes = Self { gaps: gaps_in_manifest(parts), ..Self::default() };
        let mut found = BTreeMap::new();
        match parts.root()? {
            Some(root) => {
                let packed = PackedRemains::read(root, packs, sources, search)?;
                for scene in scenes.complete(packed, sources, report) {
                    found.insert(scene.name.clone(), scene);
                }
            }
            None if parts.is_root => scenes.gaps.push(Gap { from: None, before: None }),
            None => {}
        }
        found.extend(parts.scenes().map(|scene| (scene.name.clone(), scene.clone())));
        for scene in found.into_values() {
            scenes.add(scene, sources.read_options())?;
        }
        Ok(scenes)
    }

    /// The sections in the packs, with those from backups that are provably the lost ones.
    fn complete(
        &mut self,
        packed: PackedRemains,
        sources: &Sources<'_>,
        report: &mut Report,
    ) -> Vec<Scene> {
        report.is_mended |= packed.is_mended;
        let mut found = Vec::new();
        for mut section in packed.sections {
            let label = Label::Scene(section.name.clone());
            if section.bytes.is_none()
                && let Some((path, bytes)) = sources.pieces(&label).find(|it| section.is(it.1))
            {
                report.backups_used.insert(path.clone());
                section.bytes = Some(bytes.clone());
            }
            let (name, data_version, bytes) = (section.name, section.data_version, section.bytes);
            found.push(Scene { name, data_version, bytes });
        }
        let gap = |(from, before)| Gap { from: Some(from), before };
        let mut gaps = Vec::from_iter(packed.gaps.into_iter().map(gap));
        if !gaps.is_empty() {
            for (path, theirs) in sources.scenes() {
                let inside = Vec::from_iter(theirs.iter().filter(|it| is_in(&gaps, &it.name)));
                if fingerprint(&inside) == Some(packed.fingerprint_of_gaps) {
                    report.backups_used.insert(path.clone());
                    found.extend(inside.into_iter().cloned());
                    gaps.clear();
                    break;
                }
            }
        }
        let removed = BTreeSet::from_iter(packed.removed);
        // The manifest counts for more than the packs, so in its gaps those may be out of date.
        found.retain(|scene| !removed.contains(&scene.name) && !is_in(&self.gaps, &scene.name));
        self.gaps.append(&mut gaps);
        found
    }

    /// Keeps `scene` if every value in it can be read.
    fn add(&mut self, scene: Scene, options: &ReadOptions) -> Result<()> {
        let Scene { name, data_version, bytes } = scene;
        let Some(bytes) = bytes else {
            self.lost.insert(name);
            return Ok(());
        };
        let stored = StoredSection::from_record(Record { data_version, bytes }, options.limits);
        let mut keys = Keys::new();
        let checked = stored.open(options.threads).and_then(|section| {
            verify_section(&section, options.limits, options.threads)?;
            add_keys(&section, &mut keys)
        });
        if is_damage(checked).map_err(|it| it.prefixed(format_args!("in section {name:?}")))? {
            self.lost.insert(name);
            return Ok(());
        }
        for (template, mut keys) in keys {
            if matches!(&template, Template::Scene(scene) if **scene != *name) {
                self.keys_taken_elsewhere.entry(template).or_default().append(&mut keys);
            }
        }
        self.whole.insert(name, stored);
        Ok(())
    }

    /// Whether the scene may have been stored.
    pub fn may_have(&self, name: &str) -> bool {
        self.whole.contains_key(name) || self.lost.contains(name) || is_in(&self.gaps, name)
    }

    /// The sections of the rescued save, whose world is `world`.
    ///
    /// A scene without its record is built as authored. That must not make a second of an entity
    /// that the player has taken out of it, so it gets a record which says that those are gone.
    pub fn finish(
        mut self,
        world: &Section,
        options: &ReadOptions,
        report: &mut Report,
    ) -> Result<StoredSections> {
        let mut replaced = BTreeSet::new();
        for name in &self.lost {
            if let Some(scene) = name.strip_prefix(DATA_PREFIX) {
                report.losses.push(Loss::SceneData(scene.to_owned()));
            } else {
                report.losses.push(Loss::Scene(name.clone()));
                replaced.insert(Template::Scene(name.as_str().into()));
            }
        }
        let mut taken = self.keys_taken_elsewhere;
        add_keys(world, &mut taken)?;
        let live = live_scenes(world)?;
        for template in taken.keys().filter(|it| matches!(it, Template::Scene(_))) {
            let name = &**template.name();
            if is_in(&self.gaps, name) && !live.contains(name) && !self.whole.contains_key(name) {
                replaced.insert(template.clone());
            }
        }
        let writing = WriteOptions { limits: options.limits, ..WriteOptions::default() };
        for template in replaced {
            let (scope, data_version) = (ScopeKind::Custom, world.data_version);
            let mut record = Section { scope, data_version, ..Section::default() };
            if let Some(keys) = taken.get(&template) {
                record.columns.push(empty_baseline(
                    &template,
                    keys,
                    &BTreeSet::new(),
                    data_version,
                )?);
            }
            self.whole.insert(template.name().to_string(), StoredSection::new(&record, &writing)?);
        }
        report.losses.extend(merged(self.gaps).into_iter().flat_map(Gap::losses));
        let sections = self.whole.into_iter().map(|(name, section)| (name, Some(section)));
        Ok(View::new(sections, None, options.limits).into())
    }
}

fn is_in(gaps: &[Gap], name: &str) -> bool {
    gaps.iter().any(|gap| gap.contains(name))
}

/// The same names, in order, in as few gaps as can be.
fn merged(mut gaps: Vec<Gap>) -> Vec<Gap> {
    gaps.sort_by(|one, other| one.from.cmp(&other.from));
    let mut merged: Vec<Gap> = Vec::new();
    for gap in gaps {
        match merged.last_mut() {
            Some(last) if last.before.is_none() || gap.from <= last.before => {
                last.before = last.before.take().zip(gap.before).map(|(one, other)| one.max(other));
            }
            _ => merged.push(gap),
        }
    }
    merged
}

/// One for each run of groups whose entries are lost. It begins with the last name before them.
fn gaps_in_manifest(parts: &Parts) -> Vec<Gap> {
    let mut gaps = Vec::new();
    let mut last_name = None;
    let mut is_in_gap = false;
    for group in &parts.groups {
        let Some(listing) = group else {
            is_in_gap = true;
            continue;
        };
        if is_in_gap {
            let before = listing.scenes.first().map(|scene| scene.name.clone());
            gaps.push(Gap { from: last_name, before });
            is_in_gap = false;
        }
        last_name = listing.scenes.last().map(|scene| scene.name.clone());
    }
    if is_in_gap {
        gaps.push(Gap { from: last_name, before: None });
    }
    gaps
}

/// What `scenes` add to the fingerprint of an index, unless one is lost.
fn fingerprint(scenes: &[&Scene]) -> Option<u64> {
    let mut sum = 0u64;
    for Scene { name, data_version, bytes } in scenes {
        let record = Record { data_version: *data_version, bytes: bytes.clone()? };
        sum = sum.wrapping_add(record.fingerprint(name));
    }
    Some(sum)
}
