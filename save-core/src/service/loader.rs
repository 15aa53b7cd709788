//! Keeps the one load that may still reach the world, and gives it the game thread's turns.

use super::event::Ticket;
use super::loading::{Loading, Turn};
use super::play::Play;
use super::player_saves::PlayerSaves;
use super::requests::Requests;
use super::worker::{Job, Source};
use super::{Action, Host, Load, LoadedSave, Refusal, Request};
use crate::slots::{Loaded, SlotStatus};
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Loader {
    loading: Option<Loading>,
}

impl Loader {
    pub fn is_loading(&self) -> bool {
        self.loading.is_some()
    }

    /// Whether `ticket` is that of a load which has not been called off.
    pub fn awaits(&self, ticket: Ticket) -> bool {
        self.loading.as_ref().is_some_and(|loading| loading.ticket == ticket)
    }

    /// Begins a load in place of any other.
    pub fn start<L: Load>(
        &mut self,
        action: Action,
        source: Source,
        requests: &mut Requests<L>,
    ) -> Request<LoadedSave> {
        self.call_off(Refusal::Superseded.into(), requests);
        let (request, ticket, reply) = requests.open(action);
        self.loading = Some(Loading::new(ticket, reply, source.clone()));
        requests.submit(Job::Read(ticket, source, None));
        request
    }

    pub fn call_off<L: Load>(&mut self, reason: Error, requests: &mut Requests<L>) {
        if let Some(loading) = self.loading.take() {
            requests.withdraw(loading.ticket, reason.clone());
            loading.call_off(reason);
        }
    }

    /// The load must not see a write that was asked for after it, so it may not read again.
    pub fn note_write(&mut self) {
        if let Some(loading) = &mut self.loading {
            loading.second_read = None;
        }
    }

    /// The worker has read the file. There is no turn if the load was called off, or reads again.
    pub fn file_read<L: Load>(
        &mut self,
        ticket: Ticket,
        read: Result<Box<Loaded>>,
        play: &Play,
        saves: &mut PlayerSaves<L>,
        host: &mut dyn Host<L>,
    ) -> Option<Turn<L, L::Restored>> {
        let mut loading = self.take(ticket)?;
        let has_found_damage = match &read {
            Ok(loaded) => loaded.fell_back.is_some(),
            Err(error) => SlotStatus::of(error) == SlotStatus::Damaged,
        };
        // The cloud may have the save whole.
        if has_found_damage
            && let Some(source) = loading.second_read.take()
            && saves.hold_reads_for_sync()
        {
            saves.requests.submit(Job::Read(ticket, source, None));
            self.loading = Some(loading);
            return None;
        }
        Some(match read {
            Err(error) => loading.read_failed(error),
            Ok(loaded) if play.would_rewind_run(&loaded) => {
                loading.file_read(loaded, Err(Refusal::Permadeath.into()))
            }
            Ok(loaded) => {
                let begun = Error::catch_panic(|| Ok(host.begin(loaded.snapshot.clone())));
                loading.file_read(loaded, begun)
            }
        })
    }

    /// Takes the load out for a turn of the game thread, unless it was called off.
    pub fn take(&mut self, ticket: Ticket) -> Option<Loading> {
        self.loading.take_if(|loading| loading.ticket == ticket)
    }

    /// Gives the worker its next turn at `load`.
    pub fn hand_to_worker<L: Load>(&mut self, loading: Loading, load: L, requests: &Requests<L>) {
        requests.worker.tell(|queue| queue.push_load(loading.ticket, load));
        self.loading = Some(loading);
    }
}
