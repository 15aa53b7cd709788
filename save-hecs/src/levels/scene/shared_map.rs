//! A map that every checkpoint and snapshot can keep a copy of.

use std::collections::BTreeMap;
use std::sync::Arc;

use hecs::Entity;
use save_core::codec::Name;
use twox_hash::XxHash3_64;

/// The ids or numbers in one page, and the number of pages for names.
const PAGE: u32 = 256;

/// A key that says which page it is in.
pub(super) trait Paged: Ord + Clone {
    fn page(&self) -> u32;
}

impl Paged for u64 {
    fn page(&self) -> u32 {
        (self / u64::from(PAGE)) as u32
    }
}

impl Paged for Entity {
    fn page(&self) -> u32 {
        self.id() / PAGE
    }
}

impl Paged for Name {
    fn page(&self) -> u32 {
        XxHash3_64::oneshot(self.as_bytes()) as u32 % PAGE
    }
}

/// A clone is free. The first change after one copies the list of pages, and only the page that it
/// touches. The order of the entries depends on their keys alone.
#[derive(Clone)]
pub(super) struct SharedMap<K, V>(Arc<BTreeMap<u32, Arc<BTreeMap<K, V>>>>);

impl<K, V> Default for SharedMap<K, V> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: Paged, V: Clone> SharedMap<K, V> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn get(&self, key: &K) -> Option<&V> {
        self.0.get(&key.page())?.get(key)
    }

    pub(super) fn insert(&mut self, key: K, value: V) {
        let page = Arc::make_mut(&mut self.0).entry(key.page()).or_default();
        Arc::make_mut(page).insert(key, value);
    }

    pub(super) fn remove(&mut self, key: &K) -> Option<V> {
        self.get(key)?;
        let pages = Arc::make_mut(&mut self.0);
        let page = Arc::make_mut(pages.get_mut(&key.page())?);
        let value = page.remove(key);
        if page.is_empty() {
            pages.remove(&key.page());
        }
        value
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.0.values().flat_map(|page| page.iter())
    }
}
