//! A step reaches its type inside other values, exactly once, or the load says what to declare.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use save_hecs::migrate::SavedValue;

use super::*;

types! {
    #[derive(Eq, PartialOrd, Ord)] struct Cell { col: u32 }
    #[derive(Eq, PartialOrd, Ord)] struct Pos { x: u32 }
    /// It looks like a position, and is none.
    struct Speed { x: u32 }
    struct Door { to: Pos, open: bool }

    #[serde(tag = "is")] enum Order<P> { Go(P), Patrol { from: P, to: P, at: Speed }, Wait }
    #[serde(tag = "t", content = "c")] enum Job<P> { Run(Speed), Dig(P) }
    #[serde(untagged)] enum Aim<P> { Named(String), At { at: P, near: bool }, Along { at: Speed } }
    enum Plan<P> { Idle, Go(P), Between(P, P), Guard { post: P, speed: Speed } }
    struct Home<P>(P);
    struct Inner<P> { at: P, speed: Speed }
    struct Flat<P> { id: u8, #[serde(flatten)] inner: Inner<P> }
    struct Tree<P> { at: P, kids: Vec<Tree<P>> }
    struct Open<P: Ord> {
        name: String,
        speed: Speed,
        path: Vec<Option<Box<P>>>,
        pair: (P, u32, Home<P>),
        seen: BTreeSet<P>,
        marks: BTreeMap<P, P>,
        named: BTreeMap<String, P>,
        plans: Vec<Plan<P>>,
        jobs: Vec<Job<P>>,
        tree: Tree<P>,
    }
    struct Buffered<P> { flat: Flat<P>, orders: Vec<Order<P>>, aims: Vec<Aim<P>>, by_id: std::collections::HashMap<u8, Order<P>> }
}

const SPEED: Speed = Speed { x: 7 };

fn open<P: Ord>(at: &dyn Fn(u32) -> P) -> Open<P> {
    let leaf = Tree { at: at(1), kids: Vec::new() };
    Open {
        name: "guard".into(),
        speed: SPEED,
        path: vec![None, Some(at(1).into()), Some(at(2).into())],
        pair: (at(3), 3, Home(at(4))),
        seen: [at(5), at(6)].into(),
        marks: [(at(7), at(8))].into(),
        named: (0..40).map(|n| (n.to_string(), at(n))).collect(),
        plans: vec![
            Plan::Idle,
            Plan::Go(at(1)),
            Plan::Between(at(2), at(3)),
            Plan::Guard { post: at(4), speed: SPEED },
        ],
        jobs: vec![Job::Run(SPEED), Job::Dig(at(9))],
        // Deep enough to be stored in rows.
        tree: (2..14).fold(leaf, |kid, n| Tree { at: at(n), kids: vec![kid] }),
    }
}

fn buffered<P>(at: &dyn Fn(u32) -> P) -> Buffered<P> {
    Buffered {
        by_id: [(1, Order::Wait), (2, Order::Patrol { from: at(5), to: at(6), at: SPEED })].into(),
        flat: Flat { id: 1, inner: Inner { at: at(1), speed: SPEED } },
        orders: vec![Order::Wait, Order::Patrol { from: at(2), to: at(3), at: SPEED }],
        aims: vec![
            Aim::Named("x".into()),
            Aim::Along { at: SPEED },
            Aim::At { at: at(4), near: true },
        ],
    }
}

fn doubling() -> Migration {
    Migration::component("pos", 2, "doubling", |old: Pos| Ok(Pos { x: old.x * 2 }))
}

fn reshaping() -> Migration {
    Migration::component("pos", 2, "reshaping", |old: Cell| Ok(Pos { x: old.col * 2 }))
}

/// A save with `value` under "outer", by a game that has `P` under "pos" and no entity with that.
fn saved<P: Saved, T: Saved>(value: T) -> Vec<u8> {
    save(&World::from_iter([(value,)]), &registry([of::<P>("pos"), of::<T>("outer")])).unwrap()
}

/// `old` must load as `new`, and stay that through another save.
#[track_caller]
fn becomes<OldP: Saved, NewP: Saved, Old: Saved, New: Saved + Clone + PartialEq + Debug>(
    old: Old,
    step: Migration,
    new: New,
) {
    let today = game([of::<NewP>("pos").version(2), of::<New>("outer")], [step]);
    let bytes = saved::<OldP, Old>(old);
    let (world, restored) = load(&bytes, &today).unwrap();
    assert_eq!(only::<New>(&world), new);
    assert_eq!((restored.migrations().len(), dropped(&restored)), (1, vec![]));
    let (world, restored) = load(&resave(&bytes, &today), &today).unwrap();
    assert_eq!((only::<New>(&world), restored.is_lossless()), (new, true));
}

#[test]
fn a_step_reaches_a_struct_wherever_it_is() {
    let (cell, pos, twice) = (|col| Cell { col }, |x| Pos { x }, |x| Pos { x: 2 * x });
    becomes::<Pos, Pos, _, _>(open(&pos), doubling(), open(&twice));
    becomes::<Cell, Pos, _, _>(open(&cell), reshaping(), open(&twice));
    becomes::<Pos, Pos, _, _>(buffered(&pos), doubling(), buffered(&twice));
    becomes::<Cell, Pos, _, _>(buffered(&cell), reshaping(), buffered(&twice));
    becomes::<Cell, Pos, _, _>(Order::Go(cell(1)), reshaping(), Order::Go(twice(1)));
    becomes::<Cell, Pos, _, _>(Home(cell(1)), reshaping(), Home(twice(1)));
}

#[test]
fn a_step_reaches_other_kinds_of_type() {
    types! {
        #[derive(Eq, PartialOrd, Ord)] struct Gold(u32);
        #[derive(Eq, PartialOrd, Ord)] #[serde(transparent)] struct Ticks(u32);
        #[derive(Eq, PartialOrd, Ord)] enum Floor { Cellar, Upper(u32) }
        struct Maybe(Option<u32>);
        #[serde(untagged)] enum Bare<P> { Named(String), At(P) }
    }
    macro_rules! check {
        ($type:ty, $make:expr, $step:expr) => {{
            let step = || Migration::component("pos", 2, "", |old: $type| Ok($step(old)));
            let after = |n| $step($make(n));
            becomes::<$type, $type, _, _>(open(&$make), step(), open(&after));
            becomes::<$type, $type, _, _>(buffered(&$make), step(), buffered(&after));
        }};
    }
    check!(Gold, Gold, |old: Gold| Gold(old.0 * 100));
    check!(Ticks, Ticks, |old: Ticks| Ticks(old.0 * 60));
    check!(Floor, Floor::Upper, |old| match old {
        Floor::Upper(n) => Floor::Upper(n + 1),
        Floor::Cellar => Floor::Cellar,
    });

    let fill = Migration::component("pos", 2, "", |old: Maybe| Ok(Maybe(old.0.or(Some(9)))));
    let (old, new) = ((Maybe(None), None::<u32>), (Maybe(Some(9)), None::<u32>));
    becomes::<Maybe, Maybe, _, _>(old, fill, new);
    let cents = Migration::component("pos", 2, "", |old: Gold| Ok(Gold(old.0 * 100)));
    becomes::<Gold, Gold, _, _>(Bare::At(Gold(1)), cents, Bare::At(Gold(100)));
    let old = vec![Bare::Named("x".into()), Bare::At(Cell { col: 1 })];
    let new = vec![Bare::Named("x".into()), Bare::At(Pos { x: 2 })];
    becomes::<Cell, Pos, _, _>(old, reshaping(), new);
}

#[test]
fn a_step_reaches_through_an_alias_and_a_trait_object() {
    #[typetag::serde]
    trait Goal: Send + Sync {
        fn xs(&self) -> [u32; 2];
    }
    types! {
        struct Reach { at: Pos, speed: Speed }
        struct Moved { #[serde(alias = "to")] exit: Option<Pos>, open: bool }
    }
    #[typetag::serde]
    impl Goal for Reach {
        fn xs(&self) -> [u32; 2] {
            [self.at.x, self.speed.x]
        }
    }
    let moved = Moved { exit: Some(Pos { x: 6 }), open: true };
    becomes::<Pos, Pos, _, _>(Door { to: Pos { x: 3 }, open: true }, doubling(), moved);

    let bytes = saved::<Pos, Box<dyn Goal>>(Box::new(Reach { at: Pos { x: 3 }, speed: SPEED }));
    let today = game([of::<Pos>("pos").version(2), of::<Box<dyn Goal>>("outer")], [doubling()]);
    let (mut world, _) = load(&bytes, &today).unwrap();
    assert_eq!(world.query_mut::<&Box<dyn Goal>>().into_iter().next().unwrap().xs(), [6, 7]);
}

#[test]
fn a_type_of_the_same_name_is_left_alone() {
    mod screen {
        super::types! { pub struct Pos { pub x: u32 } }
    }
    types! {
        #[serde(tag = "is")] enum Mark { Both { on_map: Pos, on_screen: screen::Pos } }
    }
    let both = |x| {
        (Mark::Both { on_map: Pos { x }, on_screen: screen::Pos { x: 1 } }, screen::Pos { x: 1 })
    };
    becomes::<Pos, Pos, _, _>(both(1), doubling(), both(2));
}

#[test]
fn steps_reach_a_type_within_a_nested_type_and_within_a_resource() {
    types! {
        struct StopV1<P> { at: P }
        struct Stop { at: Pos, waits: bool }
        struct Route<S>(Vec<S>);
    }
    let stops = |count| (0..count).map(|col| StopV1 { at: Cell { col } }).collect();
    let then = registry([
        of::<Cell>("pos"),
        of::<StopV1<Cell>>("stop"),
        of::<Route<StopV1<Cell>>>("route"),
    ]);
    let route: Route<StopV1<Cell>> = Route(stops(20_000));
    let options = SnapshotOptions::new().registry(&then).resource(&route);
    let bytes = World::new().snapshot_with(options).unwrap().to_bytes().unwrap();

    let wait = Migration::component("stop", 2, "wait", |old: StopV1<Pos>| {
        Ok(Stop { waits: old.at.x == 2, at: old.at })
    });
    let types =
        [of::<Pos>("pos").version(2), of::<Stop>("stop").version(2), of::<Route<Stop>>("route")];
    let (_, restored) = load(&bytes, &game(types, [reshaping(), wait.after("pos")])).unwrap();
    assert_eq!(descriptions(&restored), ["reshaping", "wait"]);
    let expected = (0..20_000).map(|n| Stop { at: Pos { x: 2 * n }, waits: n == 1 }).collect();
    assert!(restored.resource() == Some(&Route::<Stop>(expected)));
}

#[test]
fn nested_references_survive_and_a_failure_names_its_place() {
    types! {
        struct Leash { to: Entity, length: u32 }
        struct Pet { leashes: Vec<Leash> }
    }
    let mut world = World::new();
    let owner = world.spawn((StableId::new("owner"),));
    for (name, length) in [("cat", 1), ("dog", 0)] {
        let leashes = vec![Leash { to: owner, length: 1 }, Leash { to: owner, length }];
        world.spawn((StableId::new(name), Pet { leashes }));
    }
    let bytes = save(&world, &registry([of::<Leash>("leash"), of::<Pet>("pet")])).unwrap();
    let step = Migration::component("leash", 2, "", |old: Leash| match old.length {
        0 => Err("too short".into()),
        length => Ok(Leash { length: length * 10, ..old }),
    });
    let today = game([of::<Leash>("leash").version(2), of::<Pet>("pet")], [step]);
    let error = refusal(&bytes, &today);
    assert_eq!(
        (error.kind(), error.component(), error.entity(), error.field().as_deref()),
        (ErrorKind::Migration, Some("pet"), Some("\"dog\""), Some("leashes[1]"))
    );

    let mut world = used_world();
    let options = RestoreOptions::new().registry(&today).salvage();
    let restored = world.restore_with(&Snapshot::from_bytes(&bytes).unwrap(), options).unwrap();
    assert_eq!(restored.skipped().len(), 1);
    let leash = Leash { to: named(&world, "owner"), length: 10 };
    assert_eq!(only::<Pet>(&world), Pet { leashes: vec![leash.clone(), leash] });
}

fn door(x: u32) -> Door {
    Door { to: Pos { x }, open: true }
}

/// Where the one door leads after a load, or why there is none.
fn exit(bytes: &[u8], outer: Registration, steps: &[Migration]) -> Result<u32, Error> {
    let today = game([of::<Pos>("pos").version(2), outer], steps.to_vec());
    load(bytes, &today).map(|(world, _)| only::<Door>(&world).to.x)
}

#[track_caller]
fn asks_for<T: Debug>(outcome: Result<T, Error>, cure: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == ErrorKind::MigrationGap && error.message().contains(cure), "{error}");
}

#[test]
fn a_step_of_the_outer_key_must_say_what_it_does() {
    let bytes = saved::<Pos, _>(door(3));
    let with = |step| exit(&bytes, of::<Door>("outer").version(2), &[doubling(), step]);
    let shift = || Migration::component("outer", 2, "shift", |old: Door| Ok(door(old.to.x + 1)));
    asks_for(with(shift()), "(shift) may have converted already");
    assert_eq!(with(shift().before("pos")).unwrap(), 8);
    assert_eq!(with(shift().after("pos")).unwrap(), 7);
    assert_eq!(with(shift().converts("pos", 2)).unwrap(), 4);

    let with = |step| exit(&bytes, of::<Door>("outer"), &[doubling(), step]);
    let edit = |key: &'static str| {
        Migration::save(1, "edit", move |save| {
            Ok(save.edit((key, 1), |door| Ok(door.set("to.x", 5u32)?))?)
        })
    };
    asks_for(with(edit("outer")), "(edit) may have converted already");
    assert_eq!(with(edit("outer").before("pos")).unwrap(), 10);
    assert_eq!(with(edit("outer").converts("pos", 2)).unwrap(), 5);
    assert_eq!(with(edit("another")).unwrap(), 6);
    let refused = Registry::new().add_migration(edit("outer").after("pos")).unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Registry);

    // Moving values about converts nothing, so there is nothing to say.
    let split = Migration::save(1, "", |save| {
        save.split(("outer", 1), ("part", 1), &["to", "open"])?;
        save.remove_all("outer");
        Ok(save.rename(("part", 1), ("door", 1))?)
    });
    assert_eq!(exit(&bytes, of::<Door>("door"), &[doubling(), split]).unwrap(), 6);

    let spawn = Migration::save(1, "spawn", |save| {
        let entity = save.spawn_beside(save.entities()[0])?;
        save.remove_all("outer");
        Ok(save.insert(entity, ("door", 1), SavedValue::new(door(1))?)?)
    });
    asks_for(exit(&bytes, of::<Door>("door"), &[doubling(), spawn]), "(spawn)");
}

#[test]
fn only_a_type_of_the_games_own_is_reached_unasked() {
    types! { struct Body { velocity: glam::Vec2, mass: u32 } }
    let body = Body { velocity: glam::Vec2::ONE, mass: 3 };
    let bytes = saved::<glam::Vec2, _>(body.clone());
    let scale = || Migration::component("pos", 2, "", |old: glam::Vec2| Ok(old * 2.0));
    let with = |step| {
        let today = game([of::<glam::Vec2>("pos").version(2), of::<Body>("outer")], [step]);
        load(&bytes, &today).map(|(world, _)| only::<Body>(&world).velocity.x)
    };
    asks_for(with(scale()), "another crate's type");
    assert_eq!([false, true].map(|it| with(scale().nested(it)).unwrap()), [1.0, 2.0]);

    let cents = Migration::component("pos", 2, "", |old: u32| Ok(old * 100));
    let today = game([of::<u32>("pos").version(2), of::<Body>("outer")], [cents]);
    assert_eq!(only::<Body>(&load(&saved::<u32, _>(body.clone()), &today).unwrap().0), body);

    let (bytes, outer) = (saved::<Pos, _>(door(3)), of::<Door>("outer"));
    let untyped = Migration::component_untyped("pos", 2, "", |_| Ok(()));
    asks_for(exit(&bytes, outer, std::slice::from_ref(&untyped)), "is untyped");
    assert_eq!(exit(&bytes, outer, &[untyped.nested(false)]).unwrap(), 3);
    asks_for(exit(&bytes, outer, &[]), "there is no step from 1 to 2");
}

#[test]
fn a_struct_that_is_flattened_is_not_guessed() {
    types! {
        struct Sign { text: String, #[serde(flatten)] at: Pos }
        struct Own { x: u32, #[serde(flatten)] health: Health }
    }
    let today = |outer| game([of::<Pos>("pos").version(2), outer], [doubling()]);
    let bytes = saved::<Pos, _>(Sign { text: "hi".into(), at: Pos { x: 1 } });
    asks_for(load(&bytes, &today(of::<Sign>("outer"))).map(drop), "serde hides");
    let step = Migration::component("pos", 2, "", |old: Home<Pos>| Ok(old));
    let wrapped =
        game([of::<Home<Pos>>("pos").version(2), of::<Order<Home<Pos>>>("outer")], [step]);
    let bytes = saved::<Home<Pos>, _>(Order::Go(Home(Pos { x: 1 })));
    asks_for(load(&bytes, &wrapped).map(drop), "serde hides");

    let own = Own { x: 1, health: health(1) };
    let (world, _) = load(&saved::<Pos, _>(own.clone()), &today(of::<Own>("outer"))).unwrap();
    assert_eq!(only::<Own>(&world), own);
}

#[test]
fn a_type_that_leaves_no_trace_is_not_passed_over() {
    types! {
        #[serde(transparent)] struct Ticks(u32);
        #[serde(transparent)] struct Timer<T>(T);
        #[serde(untagged)] enum Delay<T> { Until(String), For(T) }
        struct Spell<T> { lasts: T, level: u32, caster: StableId }
        struct Plain(u32);
    }
    let step = || Migration::component("pos", 2, "", |old: Ticks| Ok(Ticks(old.0 * 60)));
    let today = |outer| game([of::<Ticks>("pos").version(2), outer], [step()]);
    fn spell<T>(lasts: T) -> Spell<T> {
        Spell { lasts, level: 2, caster: StableId::new("hero") }
    }
    macro_rules! is_refused {
        ($type:ty, $value:expr) => {
            let bytes = saved::<Ticks, $type>($value);
            asks_for(load(&bytes, &today(of::<$type>("outer"))).map(drop), "serde hides");
        };
    }
    is_refused!(Delay<Ticks>, Delay::For(Ticks(1)));
    is_refused!(Vec<Delay<Ticks>>, vec![Delay::Until("dawn".into()), Delay::For(Ticks(1))]);
    is_refused!(Timer<Ticks>, Timer(Ticks(1)));
    is_refused!(Spell<Timer<Ticks>>, spell(Timer(Ticks(1))));

    // What cannot be one is left alone, and what can be seen is reached.
    let others = (Delay::<Ticks>::Until("dawn".into()), Timer(0.5f32), Plain(1));
    let with = |ticks| (others.clone(), spell(std::cmp::Reverse(Ticks(ticks))));
    becomes::<Ticks, Ticks, _, _>(with(1), step(), with(60));
    let with = |ticks| spell(std::num::Wrapping(Ticks(ticks)));
    becomes::<Ticks, Ticks, _, _>(with(1), step(), with(60));

    // The two cures.
    let plain = Migration::component("pos", 2, "", |old: Plain| Ok(Plain(old.0 * 60)));
    let old = (Delay::For(Ticks(1)), Timer(Ticks(2)), Delay::For(3u32), Timer(4u32));
    let new = (Delay::For(Plain(60)), Timer(Plain(120)), Delay::For(3u32), Timer(4u32));
    becomes::<Ticks, Plain, _, _>(old, plain, new);
    let by_hand =
        Migration::component("outer", 2, "", |old: Timer<Ticks>| Ok(Timer(Ticks(old.0.0 * 60))));
    let mut cured = today(of::<Timer<Ticks>>("outer").version(2));
    cured.add_migration(by_hand.converts("pos", 2)).unwrap();
    let (world, _) = load(&saved::<Ticks, _>(Timer(Ticks(1))), &cured).unwrap();
    assert_eq!(only::<Timer<Ticks>>(&world), Timer(Ticks(60)));
}

#[test]
fn other_bare_types_in_an_untagged_variant_are_not_passed_over() {
    types! {
        #[serde(untagged)] enum Aim<P> { Named(String), At(P) }
        #[serde(rename = "Coins")] struct Gold(u32);
    }
    fn refuses<P: Saved>(value: P) {
        let step = Migration::component("pos", 2, "", |old: P| Ok(old)).nested(true);
        let today = game([of::<P>("pos").version(2), of::<Aim<P>>("outer")], [step]);
        asks_for(load(&saved::<P, _>(Aim::At(value)), &today).map(drop), "serde hides");
    }
    refuses(glam::Vec2::ONE);
    refuses(Gold(1));
}

#[test]
fn a_step_reaches_a_saved_form_in_other_values() {
    use save_hecs::{Context, SavedForm, registration};
    struct Atlas;
    impl Context for Atlas {}
    types! {
        struct Frame { index: u32 }
        struct Reel { frames: Vec<Frame>, speed: Speed }
    }
    impl SavedForm for Frame {
        type Component = u32;
        type Context = Atlas;
        fn save(index: &u32, _: &Atlas) -> Self {
            Self { index: *index }
        }
        fn load(self, _: Entity, _: &mut Atlas) -> u32 {
            self.index
        }
    }
    #[derive(Saveable, Clone, Debug, PartialEq)]
    #[saveable("button", manual)]
    struct Button {
        #[saveable(saved_form = Frame)]
        face: u32,
        layer: u32,
    }
    let types = |version| {
        let frame = registration!(Frame, "frame", saved_form).version(version);
        [frame, of::<Reel>("reel"), Button::REGISTRATION]
    };
    let reel = |index| Reel { frames: vec![Frame { index }], speed: SPEED };
    let world = World::from_iter([(1u32, reel(2), Button { face: 3, layer: 4 })]);
    let then = SnapshotOptions::new().registry(&registry(types(1))).context(&Atlas);
    let mut snapshot = world.snapshot_with(then).unwrap();

    let step =
        Migration::component("frame", 2, "", |old: Frame| Ok(Frame { index: old.index + 10 }));
    let today = game(types(2), [step]);
    for _ in 0..2 {
        let (mut world, mut atlas) = (World::new(), Atlas);
        let options = RestoreOptions::new().registry(&today).context(&mut atlas);
        world.restore_with(&snapshot, options).unwrap();
        assert_eq!((only::<u32>(&world), only::<Reel>(&world)), (11, reel(12)));
        assert_eq!(only::<Button>(&world), Button { face: 13, layer: 4 });
        let options = SnapshotOptions::new().registry(&today).context(&Atlas);
        snapshot = world.snapshot_with(options).unwrap();
    }
}

#[test]
fn a_type_that_holds_itself() {
    types! {
        struct Sack { pounds: u32, holds: Vec<Sack> }
        struct Bag { grams: u32, holds: Vec<Bag> }
    }
    fn metric(old: Sack) -> Bag {
        Bag { grams: old.pounds * 500, holds: old.holds.into_iter().map(metric).collect() }
    }
    let bag = |grams, holds| Bag { grams, holds };
    let with = |bytes: &[u8], step| {
        let today = game([of::<Bag>("value").version(2)], [step]);
        load(bytes, &today).map(|(world, _)| only::<Bag>(&world))
    };
    let sack = Sack { pounds: 1, holds: vec![Sack { pounds: 2, holds: Vec::new() }] };
    let bytes = save(&World::from_iter([(sack,)]), &registry_of::<Sack>()).unwrap();
    let step = Migration::component("value", 2, "", |old| Ok(metric(old)));
    assert_eq!(with(&bytes, step).unwrap(), bag(500, vec![bag(1000, vec![])]));

    let old = bag(1, vec![bag(2, vec![bag(3, vec![])])]);
    let bytes = save(&World::from_iter([(old,)]), &registry_of::<Bag>()).unwrap();
    let step =
        || Migration::component("value", 2, "", |old: Bag| Ok(Bag { grams: old.grams * 2, ..old }));
    asks_for(with(&bytes, step()), "may have converted already");
    for step in [step().before("value"), step().after("value")] {
        assert_eq!(with(&bytes, step).unwrap(), bag(2, vec![bag(4, vec![bag(6, vec![])])]));
    }
}

/// The save as version 0.1 wrote it, with no word of nested versions.
fn without_record(bytes: &[u8]) -> Vec<u8> {
    let snapshot = Snapshot::from_bytes(bytes).unwrap();
    let mut body = snapshot.body(save_hecs::Threads::ONE).unwrap().clone();
    for column in &mut body.world.columns {
        column.info.nested = Default::default();
    }
    Snapshot::from_body(snapshot.meta().clone(), body).to_bytes().unwrap()
}

#[test]
fn a_save_without_a_record_tells_by_its_components_or_the_game_does() {
    let outer = of::<Door>("outer");
    for (version, expected) in [(1, 6), (2, 3)] {
        let then = registry([of::<Pos>("pos").version(version), outer]);
        let bytes = save(&World::from_iter([(door(3), Pos { x: 0 })]), &then).unwrap();
        assert_eq!(exit(&without_record(&bytes), outer, &[doubling()]).unwrap(), expected);

        let bytes = without_record(&save(&World::from_iter([(door(3),)]), &then).unwrap());
        asks_for(exit(&bytes, outer, &[doubling()]), "nested_version!(\"pos\", N)");
        let mut today = game([of::<Pos>("pos").version(2), outer], [doubling()]);
        today.declare_nested_version("pos", version);
        assert_eq!(only::<Door>(&load(&bytes, &today).unwrap().0), door(expected));
    }
    // A type that had no key then had its first version.
    let bytes = save(&World::from_iter([(door(3),)]), &registry([outer])).unwrap();
    assert_eq!(exit(&without_record(&bytes), outer, &[doubling()]).unwrap(), 6);
}

#[test]
fn a_nested_value_of_a_newer_game_is_refused() {
    let newer = registry([of::<Pos>("pos").version(3), of::<Door>("outer")]);
    let bytes = save(&World::from_iter([(door(3),)]), &newer).unwrap();
    let error = exit(&bytes, of::<Door>("outer"), &[doubling()]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NewerGame);
}

#[test]
fn the_compatibility_test_knows_that_a_step_covers_nested_values() {
    use save_hecs::compat::{Options, check_with};
    let dir = tempfile::tempdir().unwrap();
    let check = |registry| {
        let options = Options { registry: Some(registry), ..Options::default() };
        check_with(dir.path(), &Snapshot::default(), &options)
    };
    check(registry([of::<Cell>("pos"), of::<Plan<Cell>>("plan")])).unwrap();
    let today = |step| game([of::<Pos>("pos").version(2), of::<Plan<Pos>>("plan")], [step]);
    assert!(check(today(reshaping().nested(false))).is_err());
    check(today(reshaping())).unwrap();
}

#[test]
fn the_attribute_takes_the_options() {
    types! { struct Spot { x: u32 } struct Gate { to: Spot } }
    save_hecs::register!(Spot, "nested/spot", version = 3);
    save_hecs::register!(Gate, "nested/gate", version = 3);
    save_hecs::nested_version!("nested/spot", 1);
    #[save_hecs::migration("nested/spot", to = 2, nested = true)]
    fn never(_: Spot) -> Spot {
        Spot { x: 0 }
    }
    #[save_hecs::migration("nested/spot", to = 3)]
    fn triple(old: Spot) -> Spot {
        Spot { x: old.x * 3 }
    }
    #[save_hecs::migration("nested/gate", to = 2, converts = ("nested/spot", 2))]
    fn by_hand(old: Gate) -> Gate {
        Gate { to: Spot { x: old.to.x * 2 } }
    }
    #[save_hecs::migration("nested/gate", to = 3, after = "nested/spot", before = "other")]
    fn shift(old: Gate) -> Gate {
        Gate { to: Spot { x: old.to.x + 1 } }
    }
    let then = registry([of::<Spot>("nested/spot"), of::<Gate>("nested/gate")]);
    let bytes = save(&World::from_iter([(Gate { to: Spot { x: 1 } },)]), &then).unwrap();
    let (world, _) = load(&without_record(&bytes), &Registry::global().unwrap()).unwrap();
    assert_eq!(only::<Gate>(&world).to.x, 7);
}

/// Release `version` of a game whose grid doubles each time. The doors may be a missing mod's.
fn release(version: u32, has_doors: bool) -> Registry {
    let step = |to| Migration::component("pos", to, "", |old: Pos| Ok(Pos { x: old.x * 2 }));
    let mut registry = game([of::<Pos>("pos").version(version)], (2..=version).map(step));
    if has_doors {
        registry.register(of::<Door>("door")).unwrap();
    }
    let gate = move |build: &mut Builder| {
        build.root((door(1 << version),));
        Ok(())
    };
    if has_doors {
        registry.add_prefab("gate", gate).unwrap();
    }
    for scene in ["a", "b"] {
        registry.add_scene(scene, |_: &mut Builder| Ok(())).unwrap();
    }
    registry
}

/// Every door is made at the same spot, so in the end all must lead to it on the last grid.
#[test]
fn each_value_gets_each_step_once_in_any_history() {
    for seed in 0..60 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (mut world, mut version, mut has_doors, mut made) = (World::new(), 1, true, 0);
        // A prefab is of the mod too, and a save with an instance would need it.
        let uses_prefabs = rng.bool();
        let mut today = release(version, has_doors);
        for turn in 0..=25 {
            let scene = ["a", "b"][rng.usize(..2)];
            let options = LevelOptions::new().registry(&today);
            match if turn == 25 { 5 } else { rng.u8(..6) } {
                0 | 1 if has_doors => {
                    let entity = match uses_prefabs && rng.bool() {
                        true => world.spawn_prefab_with("gate", (), options).unwrap(),
                        false => world.spawn((door(1 << version),)),
                    };
                    world.insert_one(entity, Pos { x: 1 << version }).unwrap();
                    if world.scene(scene).is_live() {
                        world.insert_one(entity, InScene::new(scene)).unwrap();
                    }
                    made += 1;
                }
                2 | 3 if world.scene(scene).is_live() => {
                    world.leave_scene_with(scene, options).unwrap();
                }
                2 | 3 => _ = world.enter_scene_with(scene, options).unwrap(),
                _ => {
                    let mut snapshot =
                        world.snapshot_with(SnapshotOptions::new().registry(&today)).unwrap();
                    if rng.bool() {
                        snapshot = through_json(&snapshot);
                    }
                    version += u32::from(rng.bool());
                    has_doors = turn == 25 || uses_prefabs || rng.bool();
                    today = release(version, has_doors);
                    world = load(&snapshot.to_bytes().unwrap(), &today).unwrap().0;
                }
            }
        }
        for scene in ["a", "b"] {
            if !world.scene(scene).is_live() {
                world.enter_scene_with(scene, LevelOptions::new().registry(&today)).unwrap();
            }
        }
        let found = world.query_mut::<(&Door, &Pos)>().into_iter();
        let found: Vec<_> = found.map(|(door, pos)| (door.to.x, pos.x)).collect();
        assert_eq!(found, vec![(1 << version, 1 << version); made], "seed {seed}");
    }
}

fn renaming(data_version: u32, from: (&'static str, u32), to: (&'static str, u32)) -> Migration {
    Migration::save(data_version, "renaming", move |save| Ok(save.rename(from, to)?))
}

fn adding_one(key: &str, to: u32) -> Migration {
    Migration::component(key, to, "adding one", |old: Pos| Ok(Pos { x: old.x + 1 }))
}

/// Where the one door leads after a load by a game that has positions under "place".
fn exit_as_place(bytes: &[u8], versions: [u32; 2], steps: &[Migration]) -> Result<u32, Error> {
    let types = [of::<Pos>("place").version(versions[0]), of::<Door>("outer").version(versions[1])];
    load(bytes, &game(types, steps.to_vec())).map(|(world, _)| only::<Door>(&world).to.x)
}

#[test]
fn a_renamed_key_keeps_its_steps() {
    let bytes = saved::<Pos, _>(door(3));
    let with = |version, steps: &[Migration]| exit_as_place(&bytes, [version, 1], steps);
    for version in [1, 2, 5] {
        let rename = renaming(1, ("pos", 2), ("place", version));
        assert_eq!(with(version, &[doubling(), rename.clone()]).unwrap(), 6);
        let later = adding_one("place", version + 1);
        assert_eq!(with(version + 1, &[doubling(), rename.clone(), later]).unwrap(), 7);
        assert_eq!(with(version, &[doubling().nested(false), rename.clone()]).unwrap(), 3);
        asks_for(with(version, &[rename]), "there is no step from 1 to 2");
    }
    let twice = [
        doubling(),
        renaming(1, ("pos", 2), ("spot", 1)),
        adding_one("spot", 2),
        renaming(2, ("spot", 2), ("place", 1)),
    ];
    assert_eq!(with(1, &twice).unwrap(), 7);

    let steps = [reshaping(), renaming(1, ("pos", 2), ("place", 1))];
    types! { struct OldDoor { to: Cell, open: bool } }
    let cells = saved::<Cell, _>(OldDoor { to: Cell { col: 3 }, open: true });
    assert_eq!(exit_as_place(&cells, [1, 1], &steps).unwrap(), 6);
    asks_for(exit_as_place(&without_record(&cells), [1, 1], &steps), "nested_version!(\"pos\"");

    // One save has had the step, and the other is from before the type had a key.
    let steps = [doubling(), renaming(1, ("pos", 2), ("place", 1))];
    let (world, outer) = (World::from_iter([(door(3),)]), of::<Door>("outer"));
    let stepped = save(&world, &registry([of::<Pos>("pos").version(2), outer])).unwrap();
    assert_eq!(exit_as_place(&stepped, [1, 1], &steps).unwrap(), 3);
    let keyless = save(&world, &registry([outer])).unwrap();
    assert_eq!(exit_as_place(&keyless, [1, 1], &steps).unwrap(), 6);
}

#[test]
fn an_outer_step_must_say_what_it_does_to_a_renamed_key() {
    let bytes = saved::<Pos, _>(door(3));
    let rename = |data_version| renaming(data_version, ("pos", 2), ("place", 1));
    let with = |step| exit_as_place(&bytes, [1, 2], &[doubling(), rename(1), step]);
    let shift = || Migration::component("outer", 2, "shift", |old: Door| Ok(door(old.to.x + 1)));
    asks_for(with(shift()), "(shift) may have converted already");
    for key in ["pos", "place"] {
        assert_eq!(with(shift().before(key)).unwrap(), 8);
        assert_eq!(with(shift().after(key)).unwrap(), 7);
    }
    assert_eq!(with(shift().converts("pos", 2)).unwrap(), 4);

    // This one runs while the key has its old name.
    let with = |step| exit_as_place(&bytes, [1, 1], &[doubling(), step, rename(2)]);
    let edit = || {
        Migration::save(1, "edit", |save| {
            Ok(save.edit(("outer", 1), |door| Ok(door.set("to.x", 5u32)?))?)
        })
    };
    asks_for(with(edit()), "(edit) may have converted already");
    assert_eq!(with(edit().before("pos")).unwrap(), 10);
    assert_eq!(with(edit().converts("pos", 2)).unwrap(), 5);
}

#[test]
fn a_renamed_key_keeps_its_steps_for_a_missing_mod_and_a_prefab() {
    let steps = || [doubling(), renaming(1, ("pos", 2), ("place", 1))];
    let mut bytes = saved::<Pos, _>(door(3));
    for _ in 0..2 {
        bytes = resave(&bytes, &game([of::<Pos>("place")], steps()));
    }
    let json = through_json(&Snapshot::from_bytes(&bytes).unwrap()).to_bytes().unwrap();
    assert_eq!(exit_as_place(&json, [1, 1], &steps()).unwrap(), 6);

    // The instance is as it was built, so the patch reaches it only if its baseline keeps up.
    let with_gate = |mut registry: Registry, x| {
        let gate = move |build: &mut Builder| {
            build.root((door(x),));
            Ok(())
        };
        registry.add_prefab("gate", gate).unwrap();
        registry
    };
    let then = with_gate(registry([of::<Pos>("pos"), of::<Door>("outer")]), 3);
    let today = with_gate(game([of::<Pos>("place"), of::<Door>("outer")], steps()), 50);
    for (x, expected) in [(3, 50), (4, 8), (6, 12)] {
        let mut world = World::new();
        world.spawn_prefab_with("gate", (door(x),), LevelOptions::new().registry(&then)).unwrap();
        let (world, _) = load(&save(&world, &then).unwrap(), &today).unwrap();
        assert_eq!(only::<Door>(&world), door(expected));
    }
}

#[test]
fn a_rename_neither_repeats_a_step_nor_guesses_between_two_types() {
    let outer = of::<Door>("outer");
    let world = World::from_iter([(door(3),)]);
    let steps = || [doubling(), renaming(1, ("pos", 2), ("place", 1))];

    let bytes = save(&world, &registry([of::<Pos>("pos").version(2), outer])).unwrap();
    let keeps_key = game([of::<Pos>("pos").version(2), of::<Speed>("place"), outer], steps());
    assert_eq!(only::<Door>(&load(&bytes, &keeps_key).unwrap().0), door(3));

    let bytes = save(&world, &registry([of::<Pos>("pos"), of::<Speed>("place"), outer])).unwrap();
    let mut joined = game([of::<Pos>("place"), outer], steps());
    asks_for(load(&bytes, &joined).map(drop), "nested_version!(\"pos\"");
    joined.declare_nested_version("pos", 1);
    assert_eq!(only::<Door>(&load(&bytes, &joined).unwrap().0), door(6));
}

#[test]
fn keys_that_a_step_makes_equal_are_reported() {
    types! {
        /// Two are the same key if they have the same position.
        struct Flag { at: Pos, colour: u8 }
        struct Fog { marks: BTreeMap<Pos, Option<u8>>, seen: BTreeSet<(Pos, u8)>, flags: BTreeSet<Flag>, path: Vec<Pos> }
    }
    impl Eq for Flag {}
    impl Ord for Flag {
        fn cmp(&self, other: &Self) -> std::cmp::Ordering {
            self.at.cmp(&other.at)
        }
    }
    impl PartialOrd for Flag {
        fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
            Some(self.cmp(other))
        }
    }
    let coarser = Migration::component("pos", 2, "", |old: Pos| Ok(Pos { x: old.x / 10 }));
    let today = game([of::<Pos>("pos").version(2), of::<Fog>("outer")], [coarser]);
    for (second, expected) in [(20, &[][..]), (2, &["marks[]", "seen[]", "flags[]"])] {
        let (a, b) = (Pos { x: 1 }, Pos { x: second });
        let fog = Fog {
            marks: [(a.clone(), Some(1)), (b.clone(), None)].into(),
            seen: [(a.clone(), 0), (b.clone(), 0)].into(),
            flags: [Flag { at: a.clone(), colour: 1 }, Flag { at: b.clone(), colour: 2 }].into(),
            path: vec![a, b],
        };
        let (_, restored) = load(&saved::<Pos, _>(fog), &today).unwrap();
        assert_eq!(dropped(&restored), expected);
    }
}

#[test]
fn a_marker_that_gains_fields_hides_nothing_from_a_step() {
    types! {
        struct Blessed { level: Option<u8> }
        #[serde(tag = "is")] enum Quest<M, P> { Go { first: M, from: P, second: M, to: P } }
    }
    fn quest<M: Clone, P>(mark: M, at: impl Fn(u32) -> P) -> Quest<M, P> {
        Quest::Go { first: mark.clone(), from: at(1), second: mark, to: at(2) }
    }
    let new = quest(Blessed { level: None }, |x| Pos { x: 2 * x });
    becomes::<Pos, Pos, _, _>(quest(Marker, |x| Pos { x }), doubling(), new.clone());
    becomes::<Cell, Pos, _, _>(quest(Marker, |col| Cell { col }), reshaping(), new);
}
