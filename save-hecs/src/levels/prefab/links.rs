//! Turns the links of a baseline into references of the section that is being loaded, so that a
//! patch can be compared with saved references as it is with numbers.

use std::collections::{BTreeMap, HashSet};

use foldhash::HashMap;
use hecs::Entity;
use save_core::baseline::{Baseline, Baselines, Link, Member, Members, Row, Template};
use save_core::codec::Name;
use save_core::snapshot::{Outside, Reference, Section, Target};

use super::built::{BuiltPart, Placement};
use super::instances::SavedInstances;
use super::stored_parts;
use super::transient::TransientParts;
use super::view::RestoreView;
use crate::context::Context;
use crate::ecs::handles::placeholder;
use crate::extension::commit::OutsideMatch;
use crate::levels::components::authored_name;
use crate::markers::StableId;
use crate::report::{Missing, Warning, WarningKind};

/// The handles that one run of a builder gave its parts, by key.
pub(super) type PartHandles = HashMap<Name, (Entity, Placement)>;

pub(super) fn part_handles(built: &[BuiltPart]) -> PartHandles {
    built.iter().map(|part| (part.key.clone(), (part.entity, part.placement))).collect()
}

/// What an entity was built as.
pub(super) struct Base {
    pub row: Row,
    /// The links whose target is dead, unsaved or waited for, with the saved reference for each.
    dead: HashMap<Link, u64>,
    /// The `StableId`s that it was built to refer to.
    names: Vec<Name>,
}

pub(super) struct Links<'a> {
    members: &'a Members,
    transients: &'a TransientParts,
    view: &'a RestoreView<'a>,
    context: Option<&'a dyn Context>,
    /// The position among the section's outside entities of each whose handle is known.
    positions: HashMap<Entity, u32>,
    /// Those of them that the section does not have yet, by position.
    added: BTreeMap<u32, OutsideMatch>,
    next_position: u32,
    named: HashMap<Name, Option<Entity>>,
    today: &'a Baselines,
    /// What [`RestoreView::promise`] gave for each part that was not wanted.
    promises: HashMap<Entity, Option<Entity>>,
    /// See [`RestoreView::parked_parts`].
    parked: std::collections::HashMap<String, u32>,
    /// What [`stored_parts::gone_from`] gave for each scene.
    gone: HashMap<Name, Option<HashSet<Name>>>,
    pub warnings: Vec<Warning>,
}

impl<'a> Links<'a> {
    pub(super) fn new(
        save: &'a SavedInstances,
        view: &'a RestoreView<'a>,
        context: Option<&'a dyn Context>,
        section: &Section,
        today: &'a Baselines,
    ) -> Self {
        let mut positions = HashMap::default();
        let next_position = section.outside.len() as u32;
        for position in 0..next_position {
            if let Some(found) = view.outside.get(&position) {
                positions.entry(found.handle).or_insert(position);
            }
        }
        let (added, named, promises) = Default::default();
        Self {
            members: &save.members,
            transients: &save.transients,
            view,
            context,
            gone: HashMap::default(),
            warnings: Vec::new(),
            positions,
            added,
            next_position,
            named,
            today,
            promises,
            parked: view.parked_parts(),
        }
    }

    /// `base` of the saved `baseline`, as it was for `member`, whose components are now `mine`.
    pub(super) fn base(
        &mut self,
        member: Member,
        (baseline, base): (&Baseline, &Row),
        (section, mine): (&Section, &Row),
        parts: &PartHandles,
    ) -> Base {
        // Each lost link stands for its position here. No stored reference is that small.
        let mut lost: Vec<&Link> = Vec::new();
        let mut names = Vec::new();
        let mut row = base.clone().map_refs(|bits| {
            let link = baseline.link(bits);
            if let Link::Named(name) = link {
                names.push(name.clone());
            }
            if !self.is_lost(member, link, parts) {
                return self.reference(member, link, parts);
            }
            lost.push(link);
            lost.len() as u64 - 1
        });
        // A reference that has only lost its target has not been changed by the player.
        let mut dead = HashMap::default();
        row.pair_refs(mine, &mut |base, mine| {
            let Some(link) = usize::try_from(*base).ok().and_then(|position| lost.get(position))
            else {
                return;
            };
            let has_lost_target = match (section.target(mine), &self.members.part(member).0, link) {
                // Had it still led to a part that is only stored, it would not be dead.
                (Some(Target::Dead | Target::Unsaved), Template::Scene(_), Link::Part(key)) => {
                    !self.is_stored(member, key, parts)
                }
                (Some(Target::Dead | Target::Unsaved), ..) => true,
                (Some(Target::Named(name)), Template::Prefab(_), Link::Part(key)) => {
                    self.transients.get(name) == Some(&(member.root, key.clone()))
                }
                // Several of the section's outside entities can wait for the one name.
                (Some(Target::Named(name)), Template::Scene(scene), Link::Part(key)) => {
                    *name == authored_name(scene, key)
                }
                _ => false,
            };
            if has_lost_target {
                dead.insert((*link).clone(), mine);
                *base = mine;
            }
        });
        // The other targets may be parked.
        let row = row.map_refs(|bits| {
            let link = usize::try_from(bits).ok().and_then(|position| lost.get(position));
            link.and_then(|link| self.in_section(member, link)).unwrap_or(bits)
        });
        Base { row, dead, names }
    }

    /// `row` of today's `baseline`, as it is for `member`.
    pub(super) fn today(
        &mut self,
        member: Member,
        (baseline, row): (&Baseline, &Row),
        base: &Base,
        parts: &PartHandles,
    ) -> Row {
        row.clone().map_refs(|bits| {
            let link = baseline.link(bits);
            if let Link::Named(name) = link
                && !base.names.contains(name)
            {
                return self.reference_to_holder(member, name, parts);
            }
            let is_made_anew = matches!(link, Link::Part(key)
                if parts.get(key).is_some_and(|(_, placement)| *placement == Placement::New));
            match base.dead.get(link) {
                Some(dead) if !is_made_anew => *dead,
                _ => self.reference(member, link, parts),
            }
        })
    }

    /// The reference for a `name` that a patch has brought. It means the entity that has the name now,
    /// and a scene's record may know another by it, which had it when the scene was left.
    fn reference_to_holder(&mut self, member: Member, name: &Name, parts: &PartHandles) -> u64 {
        let bits = self.reference(member, &Link::Named(name.clone()), parts);
        let holder = *self.named.entry(name.clone()).or_insert_with(|| (self.view.find)(name));
        match (Reference::from_bits(bits), holder) {
            (Some(Reference::Outside(_)), Some(holder)) => {
                self.outside(OutsideMatch::found(holder))
            }
            _ => bits,
        }
    }

    /// Whether what `link` stood for when the save was made is neither a row nor in the world.
    fn is_lost(&self, member: Member, link: &Link, parts: &PartHandles) -> bool {
        match link {
            Link::Part(key) => {
                let elsewhere = match parts.get(key) {
                    Some(&(handle, placement)) => (placement == Placement::Live).then_some(handle),
                    None => self.elsewhere(member, key),
                };
                // A reference to a scene's part that is parked may still wait for its name.
                let is_of_prefab = matches!(self.members.part(member).0, Template::Prefab(_));
                let is_elsewhere =
                    elsewhere.is_some_and(|part| is_of_prefab || self.view.world.contains(part));
                self.members.resolve(member, link).is_none() && !is_elsewhere
            }
            Link::Named(_) | Link::Dangling => false,
            Link::Nothing => true,
        }
    }

    /// Whether the part `key` of the scene that built `member` is in a stored scene. It has no row.
    fn is_stored(&mut self, member: Member, key: &Name, parts: &PartHandles) -> bool {
        if parts.get(key).is_some_and(|(_, placement)| *placement == Placement::New) {
            return false;
        }
        if self.elsewhere(member, key).is_some() {
            return true;
        }
        let (scene, view) = (&self.members.part(member).0, self.view);
        if view.is_entering(scene) {
            return false;
        }
        let gone = self.gone.entry(scene.name().clone()).or_insert_with(|| {
            let gone = stored_parts::gone_from(scene.name(), view.save, view.world, self.context);
            gone.unwrap_or_else(|error| {
                let message = format!("no patch reaches dead references into a scene: {error}");
                self.warnings.push(Warning::general(WarningKind::Reference, message));
                Some(HashSet::new())
            })
        });
        gone.as_ref().is_some_and(|gone| !gone.contains(key))
    }

    /// The reference that the section has for `link`, even if that waits or is parked.
    fn in_section(&self, member: Member, link: &Link) -> Option<u64> {
        let found = self.members.resolve(member, link);
        match (found, &self.members.part(member).0, link) {
            (None, Template::Scene(scene), Link::Part(key)) => {
                let name = authored_name(scene, key);
                match self.parked.get(&name) {
                    Some(position) => Some(Reference::Outside(*position).to_bits()),
                    None => self.members.resolve(member, &Link::Named(name.into())),
                }
            }
            (None, _, Link::Named(name)) => {
                self.parked.get(&**name).map(|position| Reference::Outside(*position).to_bits())
            }
            _ => found,
        }
    }

    /// The part `key` of the instance of `member`, if it is outside the section.
    fn elsewhere(&self, member: Member, key: &str) -> Option<Entity> {
        self.view.part_elsewhere(&self.members.part(member).0, member.root, key)
    }

    fn reference(&mut self, member: Member, link: &Link, parts: &PartHandles) -> u64 {
        if let Some(bits) = self.in_section(member, link) {
            return bits;
        }
        let found = match link {
            Link::Part(key) => self.part_outside(member, key, parts),
            Link::Named(name) => self.named(name),
            Link::Dangling | Link::Nothing => OutsideMatch::found(Entity::DANGLING),
        };
        self.outside(found)
    }

    /// The reference that loads as `found`.
    fn outside(&mut self, found: OutsideMatch) -> u64 {
        let position = *self.positions.entry(found.handle).or_insert_with(|| {
            self.added.insert(self.next_position, found);
            self.next_position += 1;
            self.next_position - 1
        });
        Reference::Outside(position).to_bits()
    }

    /// What a reference loads as that leads to a part which the section has no row for.
    fn part_outside(&mut self, member: Member, key: &Name, parts: &PartHandles) -> OutsideMatch {
        let handle = match parts.get(key) {
            Some(&(handle, Placement::Unwanted)) => handle,
            Some(&(handle, _)) => return OutsideMatch::found(handle),
            None => {
                return OutsideMatch::found(
                    self.elsewhere(member, key).unwrap_or(Entity::DANGLING),
                );
            }
        };
        let template = &self.members.part(member).0;
        if let Template::Scene(scene) = template {
            let name = StableId::new(authored_name(scene, key));
            return OutsideMatch { handle, missing: Some(Missing::Waiting(name)) };
        }
        let promise = || self.view.promise(template, member.root, key, self.today);
        match *self.promises.entry(handle).or_insert_with(promise) {
            Some(promised) => OutsideMatch::found(promised),
            // It has been destroyed.
            None => OutsideMatch { handle, missing: Some(Missing::Lost) },
        }
    }

    /// Whether the reference with these bits is one that a patch has pointed at a destroyed part.
    pub(super) fn leads_to_lost(&self, bits: u64) -> bool {
        let Some(Reference::Outside(position)) = Reference::from_bits(bits) else { return false };
        self.added.get(&position).is_some_and(|added| added.missing == Some(Missing::Lost))
    }

    fn named(&mut self, name: &Name) -> OutsideMatch {
        match *self.named.entry(name.clone()).or_insert_with(|| (self.view.find)(name)) {
            Some(entity) => OutsideMatch::found(entity),
            // If today's builder wants a name that nobody has, it has made that one wait.
            None => OutsideMatch::found(placeholder(name)),
        }
    }

    /// Adds the new outside entities to `section`, and returns what each loads as, by position.
    pub(super) fn finish(self, section: &mut Section) -> Vec<(u32, OutsideMatch)> {
        for _ in &self.added {
            section.outside.push(Outside { handle: 0, target: Target::Named(String::new()) });
        }
        self.added.into_iter().collect()
    }
}
