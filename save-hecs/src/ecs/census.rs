//! Finds the entities that have a certain value of a component, mostly without a search.
//!
//! hecs reports no insertion, and a world has no place for an index that `&World` could fill. So the
//! process keeps one table. For each key it has the entities on which such values were last seen,
//! and the number of values that exist anywhere: each holds a [`Ticket`].
//!
//! Those entities are only hints, and are checked at each use. But if as many of them pass as there
//! are values, no other entity can have one. Otherwise the world is searched. So the answer is always
//! that of a search, and what the table holds decides only how long it takes. A value that is not in
//! this world, such as a clone that the game keeps, makes every lookup of its key a search: it could
//! have been inserted at any time.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use foldhash::fast::FixedState;
use hecs::{Component, Entity, World};
use save_core::sort;

/// A component that is a value and a ticket for that value's key.
pub(crate) trait Counted: Component {
    type Value: Clone + PartialEq + Send + Sync;

    fn from_value(value: Self::Value) -> Self;

    #[cfg(feature = "rollback")]
    fn value(&self) -> &Self::Value;

    fn ticket(&self) -> &Ticket;
}

/// A hash of what is looked up. Values whose keys collide are only slower to find.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key(pub u64);

/// Counts as one value of its key for as long as it lives, and so does each clone.
#[derive(Clone)]
pub(crate) struct Ticket(Arc<KeyInUse>);

/// What all tickets of one key share.
struct KeyInUse(Key);

#[derive(Default)]
struct Entry {
    tickets: Weak<KeyInUse>,
    /// No entity is here twice.
    last_seen_on: Vec<Entity>,
}

type Shard = HashMap<Key, Entry, FixedState>;

/// In shards, so that the threads of a load seldom wait for each other.
static TABLE: [Mutex<Shard>; 32] =
    [const { Mutex::new(HashMap::with_hasher(FixedState::with_seed(0))) }; 32];

/// How many components searches have looked at for want of hints, since a whole world was last noted.
static NEEDLESSLY_SEARCHED: AtomicUsize = AtomicUsize::new(0);

/// About how many components a search passes in the time that it takes to check one hint.
const COST_OF_CHECKING: usize = 16;
/// The same for noting one entity.
const COST_OF_NOTING: usize = 64;

fn shard(key: Key) -> MutexGuard<'static, Shard> {
    // No hint is trusted, so a panic cannot have left a harmful one.
    TABLE[key.0 as usize % TABLE.len()].lock().unwrap_or_else(PoisonError::into_inner)
}

impl Ticket {
    pub(crate) fn new(key: Key) -> Self {
        let mut shard = shard(key);
        let entry = shard.entry(key).or_default();
        if let Some(shared) = entry.tickets.upgrade() {
            return Self(shared);
        }
        let shared = Arc::new(KeyInUse(key));
        entry.tickets = Arc::downgrade(&shared);
        Self(shared)
    }
}

impl Drop for KeyInUse {
    fn drop(&mut self) {
        let mut shard = shard(self.0);
        // Another thread may have taken a new ticket since the last one went.
        if shard.get(&self.0).is_some_and(|entry| entry.tickets.strong_count() == 0) {
            shard.remove(&self.0);
        }
        if shard.capacity() > 1024 && shard.len() < shard.capacity() / 8 {
            shard.shrink_to_fit();
        }
    }
}

/// What to look for.
pub(crate) struct Lookup<F> {
    pub key: Key,
    /// Accepts only values of that key.
    pub is_wanted: F,
    /// How many tickets of the key the caller knows to be alive, and to be on no entity as a `T`.
    pub elsewhere: usize,
    /// Of more entities than this, those that a query gives first are taken.
    pub most: usize,
}

/// The entities of `world` whose `T` is wanted, ordered by handle.
pub(crate) fn find<T: Counted>(world: &World, lookup: Lookup<impl Fn(&T) -> bool>) -> Vec<Entity> {
    let Lookup { key, is_wanted, elsewhere, most } = lookup;
    let (tickets, mut found) = match shard(key).get(&key) {
        Some(entry) => (entry.tickets.strong_count(), entry.last_seen_on.clone()),
        None => (0, Vec::new()),
    };
    // No more entities than this can have such a value.
    let possible = tickets.saturating_sub(elsewhere);
    let is_few = possible <= COST_OF_CHECKING.max(world.len() as usize / COST_OF_CHECKING);
    let hints_can_tell = is_few && possible <= most;
    if hints_can_tell {
        found.retain(|entity| world.get::<&T>(*entity).is_ok_and(|value| is_wanted(&value)));
        if found.len() == possible {
            return found;
        }
    }

    found.clear();
    let mut query = world.query::<(Entity, &T)>();
    let mut values = query.iter();
    let total = values.len();
    while found.len() < possible.min(most)
        && let Some((entity, _)) = values.find(|(_, value)| is_wanted(value))
    {
        found.push(entity);
    }
    let searched = total - values.len();
    sort::by(&mut found, Ord::cmp);

    if hints_can_tell && found.len() == possible {
        set_hints(key, found.clone());
        // A game that asks for one key after another must not pay a search for each. Once those
        // have cost as much as noting all, all are noted.
        let before = NEEDLESSLY_SEARCHED.fetch_add(searched, Ordering::Relaxed);
        if before.saturating_add(searched) / COST_OF_NOTING > total {
            NEEDLESSLY_SEARCHED.store(0, Ordering::Relaxed);
            note::<T>(world, world.query::<Entity>().with::<&T>().iter());
        }
    }
    found
}

/// Spares the first lookup its search, for each key whose values are all on these `entities`.
pub(crate) fn note<T: Counted>(world: &World, entities: impl IntoIterator<Item = Entity>) {
    let mut seen = Vec::new();
    for entity in entities {
        if let Ok(value) = world.get::<&T>(entity) {
            seen.push((value.ticket().0.0, entity));
        }
    }
    sort::by_number(&mut seen, |(key, _)| key.0);
    for of_one_key in seen.chunk_by(|a, b| a.0 == b.0) {
        let mut holders = Vec::from_iter(of_one_key.iter().map(|(_, entity)| *entity));
        if holders.len() > 1 {
            sort::by(&mut holders, Ord::cmp);
            holders.dedup();
        }
        set_hints(of_one_key[0].0, holders);
    }
}

fn set_hints(key: Key, holders: Vec<Entity>) {
    if let Some(entry) = shard(key).get_mut(&key) {
        entry.last_seen_on = holders;
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// The table is the whole process's, so each test has numbers of its own.
    #[derive(Clone)]
    struct Number(u64, Ticket);

    impl Counted for Number {
        type Value = u64;

        fn from_value(value: u64) -> Self {
            Self(value, Ticket::new(Key(value)))
        }

        #[cfg(feature = "rollback")]
        fn value(&self) -> &u64 {
            &self.0
        }

        fn ticket(&self) -> &Ticket {
            &self.1
        }
    }

    fn numbered(numbers: std::ops::Range<u64>) -> World {
        numbers.map(|number| (Number::from_value(number),)).collect()
    }

    /// The holders of `number`, and how many components it took a look at to find them.
    fn holders(world: &World, number: u64) -> (Vec<Entity>, usize) {
        let looks = Cell::new(0);
        let is_wanted = |value: &Number| {
            looks.set(looks.get() + 1);
            value.0 == number
        };
        let lookup = Lookup { key: Key(number), is_wanted, elsewhere: 0, most: usize::MAX };
        (find(world, lookup), looks.get())
    }

    #[test]
    fn a_world_is_searched_only_while_a_value_is_unaccounted_for() {
        let mut world = numbered(0..100);
        let first = world.spawn((Number::from_value(100),));
        assert_eq!(holders(&world, 100), (vec![first], 101));
        assert_eq!(holders(&world, 100), (vec![first], 1));

        let clone = Number::clone(&world.get::<&Number>(first).unwrap());
        assert_eq!(holders(&world, 100), (vec![first], 102));
        let second = world.spawn((clone,));
        assert_eq!(holders(&world, 100).0, [first, second]);
        assert_eq!(holders(&world, 100), (vec![first, second], 2));

        world.despawn(first).unwrap();
        assert_eq!(holders(&world, 100), (vec![second], 1));
        world.despawn(second).unwrap();
        assert_eq!(holders(&world, 100), (vec![], 0));
        assert!(!shard(Key(100)).contains_key(&Key(100)));
    }

    #[test]
    fn asking_for_every_key_in_turn_is_not_quadratic() {
        let world = numbered(10_000..12_000);
        let looks: usize = (10_000..12_000).map(|number| holders(&world, number).1).sum();
        assert!(looks < 2000 * 2000 / 8, "{looks}");
    }

    #[test]
    fn an_entity_that_is_noted_twice_does_not_hide_another() {
        let mut world = World::new();
        let both = [(); 2].map(|()| world.spawn((Number::from_value(20_000),)));
        note::<Number>(&world, [both[0], both[0]]);
        assert_eq!(holders(&world, 20_000).0, both);
    }

    #[test]
    fn a_ticket_counts_while_other_threads_take_and_drop_the_last_one() {
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    let mut world = World::new();
                    for _ in 0..3000 {
                        let entity = world.spawn((Number::from_value(30_000),));
                        assert_eq!(holders(&world, 30_000).0, [entity]);
                        world.despawn(entity).unwrap();
                    }
                });
            }
        });
    }
}
