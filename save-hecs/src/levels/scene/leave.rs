//! Leaving a scene: first all that can fail, and then all that changes the world.

use foldhash::HashSet;
use hecs::{Entity, EntityRef, World};
use save_core::baseline::{Baselines, Template};
use save_core::codec::Name;
use save_core::file::WriteOptions;
use save_core::snapshot::{Section, StoredSection, Target};
use save_core::sort;

use super::away::Away;
use super::links::Link;
use super::parked::{BuiltAs, ParkedEntity, Place, PrefabPart};
use super::record::{self, EXITS_KEY, Exit, NAMED_KEY};
use super::strays::{self, Stray};
use crate::capture::options::SnapshotOptions;
use crate::context::Context;
use crate::ecs::handles::bits;
use crate::ecs::index::{self, Span};
use crate::ecs::{free_list, parking};
use crate::extension::capture::Purpose;
use crate::levels::components::{InScene, Part};
use crate::levels::dormant::{self, Dormant};
use crate::levels::prefab::scratch;
use crate::levels::state::{LevelState, Scene};
use crate::markers::{StableId, Transient};
use crate::registry::Registry;
use crate::structure::relation::ChildrenBehind;
use crate::world::game::Game;
use crate::world::scope::Scope;
use crate::{Error, ErrorKind, Result, Threads, capture, values};

/// Lists of members start with this capacity, since growing them takes as long as filling them.
const ROOM: usize = 124;

/// A scene that has been recorded, and is still in the world.
#[derive(Clone)]
pub(super) struct Leaving {
    name: Name,
    marks: Scene,
    /// Its entities, by handle, so that the order of queries decides nothing.
    pub members: Vec<Entity>,
    /// The saved ones, in the world's order.
    saved: Vec<Entity>,
    record: StoredSection,
    /// The members that will come back, by handle.
    parked: Vec<ParkedEntity>,
    links: Vec<Link>,
    strays: Vec<Stray>,
}

impl Leaving {
    /// Records the scene `name`, and changes nothing.
    pub(super) fn record(
        world: &World,
        registry: &Registry,
        context: Option<&dyn Context>,
        threads: Threads,
        name: &str,
    ) -> Result<Self> {
        let name = Name::from(name);
        let template = Template::Scene(name.clone());
        let mut marks = LevelState::scene(world, &name);
        if !marks.is_live() {
            return Err(Error::new(
                ErrorKind::NotFound,
                format_args!("the {template} is not live"),
            ));
        }
        let baselines = LevelState::read(world, |it| it.baselines.clone()).unwrap_or_default();
        let scene = InScene::new(name.clone());
        let scope = Scope::query::<&InScene>();
        let mut options = SnapshotOptions::new().registry(registry).scope(scope).threads(threads);
        options.context = context;
        let (selection, saved) = saved_in(world, &scene);
        let are_plain = index::by_archetype(&selection).all(|spans| {
            let archetype = spans[0].archetype(world);
            !(archetype.has::<Part>() || archetype.has::<StableId>() || archetype.has::<Dormant>())
        });
        let selected = (selection, saved.clone());
        let section = capture::section_of(world, &options, Purpose::Entities, selected)?;
        let mut members = saved.clone();
        for (entity, of) in world.query::<(Entity, &InScene)>().with::<&Transient>().iter() {
            if *of == scene {
                members.push(entity);
            }
        }
        sort::by_number(&mut members, |member| member.id().into());

        let is_alive = |bits| Entity::from_bits(bits).is_some_and(|entity| world.contains(entity));
        let mut record = record::record(&template, section, &baselines, &is_alive)?;
        let links = link_exits(world, &mut record, &name, &mut marks)?;
        let named = marks.take_name_count();
        if named > 0 {
            values::put_own(&mut record, NAMED_KEY, values::encode_one(&named)?)?;
        }

        let mut recorded = members.clone();
        if record.rows as usize != members.len() {
            let handles: HashSet<u64> = record.handles()?.into_iter().collect();
            recorded.retain(|member| handles.contains(&bits(*member)));
        }
        let places = Places { scene: &name, recorded, baselines: &baselines };
        let mut parked = Vec::with_capacity(members.len());
        for &member in &members {
            if are_plain && places.recorded.len() == members.len() {
                parked.push(ParkedEntity::of_row(bits(member)));
                continue;
            }
            let member = world.entity(member).expect("a query has just found it");
            parked.extend(places.parked(member));
        }
        let strays = strays::among(world, &name, &parked, &baselines);
        let record = StoredSection::compressed_later(
            record,
            &WriteOptions { threads, ..Default::default() },
        )?;
        Ok(Self { name, marks, members, saved, record, parked, links, strays })
    }

    /// The children that `scenes` leave behind, which get their parents back with those.
    pub(super) fn children_behind(
        scenes: &[Self],
        world: &World,
        registry: &Registry,
    ) -> ChildrenBehind {
        let leaves_with =
            |entity| scenes.iter().position(|scene| scene.members.binary_search(&entity).is_ok());
        ChildrenBehind::find(world, registry, &leaves_with)
    }

    /// Despawns the members.
    pub(super) fn despawn(&self, game: &mut Game<'_>) {
        scratch::let_go(game, &self.members);
        // The order then decides no later handle. In that of the world, hecs fills each gap with
        // neighbours, which keeps the entities of the other scenes together.
        let are_all_parked = self.parked.len() == self.members.len();
        let has_transients = self.saved.len() < self.members.len();
        let order = if are_all_parked && !has_transients { &self.saved } else { &self.members };
        free_list::despawn_all(game.world, order);
    }

    /// Keeps the ids of the members, which have just been despawned, from being given out.
    pub(super) fn park(&self, world: &mut World) {
        parking::park(world, &Vec::from_iter(self.parked.iter().map(ParkedEntity::entity)));
    }

    /// Makes the world remember the scene, after [`Leaving::park`].
    pub(super) fn remember(self, world: &mut World, registry: &Registry) {
        let Self { name, marks, record, mut parked, links, strays, .. } = self;
        LevelState::edit(world, registry, |levels, ledger| {
            ledger.registry = registry.clone();
            ledger.stored.insert(&name, record);
            levels.leave(&name, marks);
        });
        Away::edit(world, registry, |away, world| {
            for link in links {
                away.links.add(link);
            }
            away.add_strays(strays);
            // These wait for keys that the scene's builder did not have.
            for earlier in away.parked.take(&name) {
                if parked.iter().any(|entity| entity.place == earlier.place) {
                    away.parked.release(earlier.entity());
                } else {
                    parked.push(earlier);
                }
            }
            away.parked.insert(name, parked, true);
            away.parked.refill_for_a_scene(world);
        });
    }
}

/// The entities of `scene` that are not `Transient`, and where they lie, in the world's order.
fn saved_in(world: &World, scene: &InScene) -> (Vec<Span>, Vec<Entity>) {
    let (mut positions, mut entities) = (Vec::with_capacity(ROOM), Vec::with_capacity(ROOM));
    let mut query = world.query::<(Entity, &InScene)>().without::<&Transient>();
    // `for_each` lets hecs run one tight loop for each archetype.
    query.iter().enumerate().for_each(|(position, (entity, of))| {
        if of == scene {
            positions.push(position as u32);
            entities.push(entity);
        }
    });
    let mut spans = Vec::with_capacity(positions.len().min(ROOM / 2));
    let mut positions = positions.into_iter().peekable();
    let mut first = 0;
    for (index, archetype) in (0..).zip(world.archetypes()) {
        if archetype.is_empty() || !archetype.has::<InScene>() || archetype.has::<Transient>() {
            continue;
        }
        while let Some(position) = positions.next_if(|it| *it < first + archetype.len()) {
            index::push(&mut spans, Span { archetype: index, start: position - first, len: 1 });
        }
        first += archetype.len();
    }
    (spans, entities)
}

/// Gives each entity that `record` refers to a lasting name, and lists those in the record.
fn link_exits(
    world: &World,
    record: &mut Section,
    scene: &str,
    marks: &mut Scene,
) -> Result<Vec<Link>> {
    if record.outside.is_empty() {
        return Ok(Vec::new());
    }
    let away = Away::of(world).unwrap_or_default();
    let own_names: HashSet<String> = record.names()?.into_iter().map(|(_, name)| name).collect();
    let mut links = Vec::new();
    let mut exits = Vec::new();
    for outside in &mut record.outside {
        let Some(target) = Entity::from_bits(outside.handle) else { continue };
        if !away.exists(world, target) {
            continue;
        }
        let name = match away.links.name(target) {
            Some(name) => name.clone(),
            None => loop {
                // A scene that has been renamed may have given out this scene's names.
                let name = marks.lasting_name(scene);
                if away.links.target(&name).is_none() {
                    break name;
                }
            },
        };
        // A `StableId` stays, since that is how a baseline knows the entity. It is not followed.
        if outside.target.name().is_none_or(|name| own_names.contains(name)) {
            outside.target = Target::Named(name.to_string());
        }
        exits.push(Exit { handle: outside.handle, link: name.clone() });
        links.push(Link { name, target, records: 1 });
    }
    if !exits.is_empty() {
        values::put_own(record, EXITS_KEY, values::encode_one(&exits)?)?;
    }
    Ok(links)
}

/// Tells where each member of a scene will be found again.
struct Places<'a> {
    scene: &'a Name,
    /// The members that have a row in the record, by handle.
    recorded: Vec<Entity>,
    baselines: &'a Baselines,
}

impl Places<'_> {
    /// `None` for a `Transient` entity that no builder makes again, and for a marker, which nothing
    /// refers to and which goes when its key returns.
    fn parked(&self, member: EntityRef<'_>) -> Option<ParkedEntity> {
        if member.satisfies::<dormant::Marker>() {
            return None;
        }
        let part = member.get::<&Part>();
        let place = self.of(member, part.as_deref())?;
        Some(ParkedEntity {
            handle: bits(member.entity()),
            name: member.get::<&StableId>().map(|name| (*name).clone()),
            built_as: part.and_then(|part| self.built_as(&part, &place)),
            place,
        })
    }

    /// See [`ParkedEntity::built_as`].
    fn built_as(&self, part: &Part, place: &Place) -> Option<Box<BuiltAs>> {
        if matches!(place, Place::Authored(key) if !key.contains('/')) {
            return None;
        }
        let template = part.template();
        let Template::Scene(scene) = template.clone() else { return None };
        let baseline = self.baselines.get(&template);
        let prefabs = baseline.map(|it| it.prefabs_around(part.key())).unwrap_or_default();
        Some(Box::new(BuiltAs { scene, key: part.shared_key(), prefabs }))
    }

    fn is_recorded(&self, entity: Entity) -> bool {
        self.recorded.binary_search(&entity).is_ok()
    }

    fn of(&self, member: EntityRef<'_>, part: Option<&Part>) -> Option<Place> {
        if self.is_recorded(member.entity()) {
            return Some(Place::Row(bits(member.entity())));
        }
        let part = part?;
        let key = part.shared_key();
        if !member.has::<Transient>() {
            return Some(Place::Authored(key));
        }
        let template = part.template();
        // The builder had not made it `Transient`, so it counts as destroyed.
        if self.baselines.get(&template)?.parts().contains_key(&key) {
            return None;
        }
        match part.root() {
            None => (template.name() == self.scene).then_some(Place::Authored(key)),
            Some(root) => self.is_recorded(root).then(|| {
                Place::Part(Box::new(PrefabPart::new(&template, bits(root), &key, self.baselines)))
            }),
        }
    }
}
