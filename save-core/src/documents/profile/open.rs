//! The two writers of a profile: a running game, and a sync that brings other devices' copies.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use serde_json::Value as Json;

use super::Profile;
use super::contents::Contents;
use super::history::{LaunchId, Tally};
use super::ledger::{self, Ledger};
use crate::documents::document::{Backing, Document, Opened};
use crate::documents::file::{File, retry_conflicts};
use crate::documents::writer::WriteChanges;
use crate::parallel::lock;
use crate::storage::{Pending, Storage};
use crate::{Error, ErrorKind, Result};

/// Counts the merges that changed a profile in this process. A sync has its own view of the
/// storage and so cannot find the open documents; they watch this number instead.
static MERGES: AtomicU64 = AtomicU64::new(0);

struct OpenProfile {
    file: File,
    /// [`MERGES`] when the file was last asked for.
    merges_seen: AtomicU64,
    state: Mutex<ProfileState>,
}

struct ProfileState {
    /// What the game's value stands for, together with `launch`.
    ledger: Ledger,
    /// The sums of both, kept so that an update need not add up every launch.
    sums: Tally,
    launch: Launch,
    /// The ledger as last written, if it holds others' changes that the game has yet to see.
    news: Option<Ledger>,
}

/// What this run of the game has added.
#[derive(Clone)]
struct Launch {
    line: u64,
    id: LaunchId,
    tally: Tally,
    /// The part of `tally` that is known to be in the file.
    written: Tally,
}

impl Launch {
    fn new(contents: &Contents, storage: &dyn Storage) -> Self {
        let line = contents.line.unwrap_or_else(|| storage.random());
        let now = storage.now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let launches = contents.ledger.lines.get(&line).cloned().unwrap_or_default();
        let id = launches.next_id(now, storage.random() as u32);
        Self { line, id, tally: Tally::default(), written: Tally::default() }
    }

    fn enter_into(&self, ledger: &mut Ledger) {
        ledger.lines.entry(self.line).or_default().enter(self.id, self.tally.clone());
    }
}

/// Opens the profile and counts a launch.
#[cfg_attr(target_family = "wasm", expect(clippy::arc_with_non_send_sync))]
pub(in crate::documents) async fn open(file: File) -> Result<Document<Profile>> {
    let merges_seen = AtomicU64::new(MERGES.load(Ordering::Acquire));
    let contents = Contents::read(&file).await?;
    let unknown_keys = contents.unknown_keys();
    let mut launch = Launch::new(&contents, file.storage());
    launch.tally.launches = 1;

    let Contents { mut ledger, damage, .. } = contents;
    join_guests(&file, &mut ledger).await?;
    let mut sums = ledger.sums();
    sums.add(&launch.tally);
    let value = ledger.totals(&sums);

    let state = Mutex::new(ProfileState { ledger, sums, launch, news: None });
    let backing = Arc::new(OpenProfile { file: file.clone(), merges_seen, state });
    Document::start(backing, Opened { file, value, unknown_keys, damage }).await
}

/// When a portal's guest signs in to an account that has a profile, the guest's is put beside it.
async fn join_guests(file: &File, ledger: &mut Ledger) -> Result<()> {
    for number in 1.. {
        let suffix = if number == 1 { "-guest".to_owned() } else { format!("-guest-{number}") };
        let guest = Contents::read(&file.sibling(&suffix)).await?;
        if guest.is_absent() {
            break;
        }
        ledger.join(&guest.ledger);
    }
    Ok(())
}

impl Backing<Profile> for OpenProfile {
    fn record(&self, old: &Profile, new: &mut Profile, _json: &Json) {
        let state = &mut *lock(&self.state);
        let added = state.ledger.enter(&state.sums, old, new);
        state.sums.add(&added);
        state.launch.tally.add(&added);
        new.notes.clear();
        // `Document::set` goes through JSON, which has no goals.
        super::join_maps(&mut new.goals, &old.goals, |_, _| {});
    }

    fn is_file_newer(&self) -> bool {
        let merges = MERGES.load(Ordering::Acquire);
        self.merges_seen.swap(merges, Ordering::AcqRel) != merges
    }

    fn take_news(&self) -> Option<(Profile, Json)> {
        let state = &mut *lock(&self.state);
        state.ledger.join(&state.news.take()?);
        state.launch.enter_into(&mut state.ledger);
        state.sums = state.ledger.sums();
        let profile = state.ledger.totals(&state.sums);
        let json = serde_json::json!(profile);
        Some((profile, json))
    }
}

impl WriteChanges for OpenProfile {
    fn write_changes(&self) -> Pending<'_, Vec<Error>> {
        Box::pin(retry_conflicts(|| self.try_write()))
    }
}

impl OpenProfile {
    /// A launch writes its whole tally each time, so a write that failed, or that only seemed to,
    /// can be made again without counting anything twice.
    async fn try_write(&self) -> Result<Vec<Error>> {
        let mut contents = Contents::read(&self.file).await?;
        let (own, tally) = {
            let mut state = lock(&self.state);
            state.renew_launch_if_summed(&contents, self.file.storage());
            let mut own = state.ledger.clone();
            state.launch.enter_into(&mut own);
            contents.line.get_or_insert(state.launch.line);
            (own, state.launch.tally.clone())
        };
        contents.ledger.join(&own);
        let has_news = contents.ledger != own;
        let line = contents.line.unwrap_or_default();
        if let Some(launches) = contents.ledger.lines.get_mut(&line) {
            launches.sum_up_oldest();
        }
        contents.write(&self.file, line).await?;

        let mut state = lock(&self.state);
        state.launch.written = tally;
        if has_news {
            state.news.get_or_insert_default().join(&contents.ledger);
        }
        Ok(contents.damage)
    }
}

impl ProfileState {
    /// A game that stayed open through very many other launches goes on under a new id.
    fn renew_launch_if_summed(&mut self, contents: &Contents, storage: &dyn Storage) {
        let Some(line) = contents.ledger.lines.get(&self.launch.line) else { return };
        if !line.has_summed(self.launch.id) {
            return;
        }
        self.ledger.lines.entry(self.launch.line).or_default().join(line);
        let mut unwritten = self.launch.tally.clone();
        unwritten.subtract(&self.launch.written);
        self.launch = Launch { tally: unwritten, ..Launch::new(contents, storage) };
    }
}

/// See `Documents::merge_profile`.
pub(in crate::documents) async fn merge(file: &File, copies: &[Bytes]) -> Result<Option<Bytes>> {
    let mut theirs: Option<Ledger> = None;
    for copy in copies {
        match ledger::decode(copy) {
            Ok(ledger) => theirs.get_or_insert_default().join(&ledger),
            Err(error) if error.kind() == ErrorKind::NewerFormat => return Err(error),
            // What it held is still on the device that sent it, which will send it again.
            Err(error) => log::warn!("a copy in the cloud is left out: {error}"),
        }
    }
    retry_conflicts(|| try_merge(file, theirs.as_ref())).await
}

async fn try_merge(file: &File, theirs: Option<&Ledger>) -> Result<Option<Bytes>> {
    let mut contents = Contents::read(file).await?;
    if contents.is_absent() && theirs.is_none() {
        return Ok(None);
    }
    let before = contents.ledger.clone();
    if let Some(theirs) = theirs {
        contents.ledger.join(theirs);
    }
    let line = match contents.line {
        Some(line) if contents.ledger.lines.get(&line) == before.lines.get(&line) => line,
        // Another folder adds to the same line, so one of the two is a copy.
        _ => file.storage().random(),
    };
    contents.write(file, line).await?;
    for damage in &contents.damage {
        log::warn!("recovered from {damage}");
    }
    if contents.ledger != before {
        MERGES.fetch_add(1, Ordering::AcqRel);
    }
    Ok(Some(ledger::encode(&contents.ledger)?.into()))
}
