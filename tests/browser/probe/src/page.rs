//! One running game, with a call for each thing that a test does to it.

use hecs::World;
use save_benches::{peers, worlds};
use save_hecs::InScene;
use save_hecs::file::{Format, WriteOptions};
use save_hecs::prelude::*;
use save_hecs::store::{AsyncSlots, Documents, Expect, Replace, Shelf, SlotOptions, Storage};
use save_hecs::web::{self, WebStorage};
use serde::{Deserialize, Serialize};
use wasm_bindgen::prelude::*;

/// Tells one save from another, and takes as much room as a test wants.
#[derive(Saveable, Serialize, Deserialize)]
#[saveable("progress")]
struct Progress {
    level: u32,
    noise: Vec<u8>,
}

save_hecs::scene!("chunk/*", |_| Ok(()));

#[derive(Clone, Default, Serialize, Deserialize)]
struct Settings {
    volume: u32,
}

/// Reaches the test as the name of its kind, then its message.
pub struct Failure(save_hecs::Error);

impl From<save_hecs::Error> for Failure {
    fn from(error: save_hecs::Error) -> Self {
        Self(error)
    }
}

impl From<Failure> for JsValue {
    fn from(Failure(error): Failure) -> Self {
        format!("{error:?}").into()
    }
}

pub type Result<T> = std::result::Result<T, Failure>;

pub fn storage(store: &str, studio: &str, game: &str) -> WebStorage {
    match store {
        "indexed_db" => WebStorage::indexed_db(studio, game),
        "local_storage" => WebStorage::local_storage(studio, game),
        "poki" => WebStorage::poki(studio, game),
        "crazy_games" => WebStorage::crazy_games(studio, game, &["best-score", "muted"]),
        "playgama" => WebStorage::playgama(studio, game, 1_000_000),
        "youtube_playables" => WebStorage::youtube_playables(),
        _ => panic!("no store is called {store}"),
    }
}

#[wasm_bindgen]
pub struct Probe {
    storage: WebStorage,
    slots: AsyncSlots,
    world: World,
}

#[wasm_bindgen]
impl Probe {
    #[wasm_bindgen(constructor)]
    pub fn new(store: &str, studio: &str, game: &str) -> Self {
        let storage = storage(store, studio, game);
        Self { slots: Slots::new(storage.clone()).into(), storage, world: World::new() }
    }

    pub async fn save_level(&mut self, slot: &str, level: u32, bytes: Option<usize>) -> Result<()> {
        let mut noise = vec![0; bytes.unwrap_or(0)];
        fastrand::Rng::with_seed(level.into()).fill(&mut noise);
        self.world = World::new();
        self.world.spawn((Progress { level, noise },));
        self.save(slot).await
    }

    pub async fn load_level(&mut self, slot: &str) -> Result<String> {
        let fell_back = self.load(slot).await?;
        let level = self.world.query_mut::<&Progress>().into_iter().map(|it| it.level).sum::<u32>();
        Ok(format!("{level}{}", if fell_back { " from a backup" } else { "" }))
    }

    pub async fn save(&self, slot: &str) -> Result<()> {
        self.slots.save(slot, &self.world.snapshot()?).await?;
        Ok(())
    }

    /// Says whether it took a backup.
    pub async fn load(&mut self, slot: &str) -> Result<bool> {
        let loaded = self.slots.load(slot).await?;
        self.world.restore(&loaded.snapshot)?;
        Ok(loaded.fell_back.is_some())
    }

    pub async fn list(&self) -> Result<Vec<String>> {
        let slots = self.slots.list().await?;
        Ok(slots.iter().map(|info| format!("{} {:?}", info.slot, info.status())).collect())
    }

    pub async fn delete(&self, slot: &str) -> Result<()> {
        Ok(self.slots.delete(slot).await?)
    }

    pub async fn clear(&self) -> Result<()> {
        Ok(self.storage.clear().await?)
    }

    pub async fn download(&self, slot: &str) -> Result<()> {
        web::download("probe.save", &self.slots.export(slot).await?);
        Ok(())
    }

    /// Says whether the player chose a file.
    pub async fn upload(&self, slot: &str) -> Result<bool> {
        let Some(file) = web::upload().await? else { return Ok(false) };
        self.slots.import(slot, file.into(), Replace::Anything).await?;
        Ok(true)
    }

    pub async fn request_persistence(&self) -> bool {
        web::request_persistence().await
    }

    pub fn ownership(&self) -> String {
        format!("{:?}", self.storage.ownership())
    }

    pub async fn start(&self) -> Result<()> {
        Ok(self.storage.start().await?)
    }

    pub async fn take_over(&self) -> Result<()> {
        Ok(self.storage.take_over().await?)
    }

    pub fn may_not_last(&self) -> bool {
        self.storage.may_not_last()
    }

    /// Saves `level` whenever the page's `on_hide` callbacks run.
    pub fn save_level_on_hide(&self, slot: String, level: u32) {
        let slots = self.slots.clone();
        web::on_hide(move || {
            let (slots, slot) = (slots.clone(), slot.clone());
            let mut world = World::new();
            world.spawn((Progress { level, noise: Vec::new() },));
            let snapshot = world.snapshot().expect("progress can be saved");
            // The test sees the outcome in what the slot then holds.
            web::spawn(async move { drop(slots.save(&slot, &snapshot).await) });
        });
    }

    /// The volume in the game's settings, which it then sets to `next`.
    pub async fn swap_volume(&self, next: Option<u32>) -> Result<u32> {
        let documents = Documents::new(self.storage.clone());
        let mut settings = documents.open_async::<Settings>("settings", Default::default()).await?;
        let volume = settings.volume;
        if let Some(next) = next {
            settings.update(|settings| settings.volume = next)?;
            settings.flush_async().await?;
        }
        Ok(volume)
    }

    pub async fn backups(&self) -> Result<usize> {
        Ok(self.slots.archived(Shelf::Backups).await?.len())
    }

    pub async fn trash(&self) -> Result<Vec<String>> {
        let deleted = self.slots.archived(Shelf::Trash).await?;
        Ok(deleted.into_iter().map(|archived| archived.info.slot).collect())
    }

    /// Writes one value without reading first, as the last act of a tab that was frozen might.
    pub async fn write(&self, key: &str, text: String) -> Result<()> {
        Ok(self.storage.write(key, text.into(), Expect::Any).await?)
    }

    /// Writes twice on the strength of one read, as two tabs might.
    pub async fn race(&self, key: &str) -> Result<()> {
        let expect = Expect::unchanged(self.storage.read(key).await?.as_ref());
        let first = self.storage.write(key, "first".into(), expect.clone()).await;
        first.expect("nothing has changed yet");
        Ok(self.storage.write(key, "second".into(), expect).await?)
    }

    pub fn ask_ahead(&mut self) {
        let options = SlotOptions { asks_ahead: true, pack_above: 10_000, ..Default::default() };
        self.slots = Slots::new(self.storage.clone()).with_options(options).into();
    }

    /// Stores `count` chunks, each with its number as its level.
    pub fn fill_chunks(&mut self, count: u32) -> Result<()> {
        for level in 0..count {
            let name = format!("chunk/{level}");
            let mut noise = vec![0; 500];
            fastrand::Rng::with_seed(level.into()).fill(&mut noise);
            self.world.enter_scene(&name)?;
            self.world.spawn((Progress { level, noise }, InScene::new(&*name)));
            self.world.leave_scene(&name)?;
        }
        Ok(())
    }

    pub fn is_scene_ready(&self, name: &str) -> bool {
        self.world.is_scene_ready(name)
    }

    /// Enters a chunk, and gives its level.
    pub fn enter_chunk(&mut self, name: &str) -> Result<u32> {
        let entity = self.world.enter_scene(name)?.spawned()[0];
        Ok(self.world.get::<&Progress>(entity).expect("a chunk has one").level)
    }

    /// The benchmark worlds' components come from a dependency crate.
    pub fn make_world(&mut self, spawns: usize, despawns: bool) {
        self.world = worlds::mixed(spawns, despawns);
    }

    pub fn drop_world(&mut self) {
        self.world = World::new();
    }

    pub fn entities(&self) -> u32 {
        self.world.len()
    }

    pub fn json(&self) -> Result<String> {
        let as_json = WriteOptions { format: Format::Json, ..Default::default() };
        let file = self.world.snapshot()?.to_bytes_with(&as_json)?;
        Ok(String::from_utf8(file).expect("JSON is UTF-8"))
    }

    pub fn state_hash(&self) -> Result<String> {
        Ok(self.world.state_hash()?.to_string())
    }

    pub fn values(&self) -> String {
        crate::values::hash_of(&self.world)
    }

    pub async fn save_json(&self, key: &str) -> Result<()> {
        let json = peers::save_json::<worlds::Game>(&self.world);
        Ok(self.storage.write(key, json.into(), Expect::Any).await?)
    }

    pub async fn load_json(&mut self, key: &str) -> Result<()> {
        let stored = self.storage.read(key).await?.expect("it was saved");
        self.world = peers::load_json::<worlds::Game>(&stored.bytes);
        Ok(())
    }

    pub async fn size(&self, key: &str) -> Result<usize> {
        Ok(self.storage.read(key).await?.map_or(0, |stored| stored.bytes.len()))
    }
}
