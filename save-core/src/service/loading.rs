//! Takes the one load that may still reach the world from its request to its commit.
//!
//! | the worker | then the game thread |
//! |---|---|
//! | reads and verifies the file | begins the restore |
//! | migrates and checks it | reserves the handles |
//! | builds the components | commits |

use std::ops::ControlFlow;

use super::event::Ticket;
use super::request::Reply;
use super::worker::Source;
use super::{Event, LoadedSave, Outcome};
use crate::slots::Loaded;
use crate::{Error, Result};

pub(super) struct Loading {
    pub ticket: Ticket,
    reply: Reply<LoadedSave>,
    /// What to read again, once, if the cloud may heal what the first read finds damaged.
    /// A write that is asked for meanwhile takes this away, as the load must not see it.
    pub second_read: Option<Source>,
    /// Set once the file has been read.
    loaded: Option<Box<Loaded>>,
}

/// Where a turn of the game thread has brought a load.
pub(super) enum Turn<L, R> {
    /// It is the worker's turn.
    GoesOn(Loading, L),
    /// The save is in the world. The event tells the game.
    Committed(Box<Loaded>, Event<R>),
    Failed(Error, Event<R>),
}

impl Loading {
    pub fn new(ticket: Ticket, reply: Reply<LoadedSave>, source: Source) -> Self {
        Self { ticket, reply, second_read: Some(source), loaded: None }
    }

    /// Ends a load that was called off. The event is the caller's to send.
    pub fn call_off(self, reason: Error) {
        self.reply.send(Outcome::Failed(reason));
    }

    pub fn read_failed<L, R>(self, error: Error) -> Turn<L, R> {
        self.reply.send(Err(error.clone()).into());
        let event = self.ticket.ended(Err(error.clone()).into());
        Turn::Failed(error, event)
    }

    pub fn file_read<L, R>(mut self, loaded: Box<Loaded>, begun: Result<L>) -> Turn<L, R> {
        self.loaded = Some(loaded);
        self.go_on(begun.map(ControlFlow::Continue))
    }

    pub fn go_on<L, R>(mut self, step: Result<ControlFlow<R, L>>) -> Turn<L, R> {
        let Ticket { request, action } = self.ticket;
        let loaded = self.loaded.take().expect("the file was read first");
        match step {
            Ok(ControlFlow::Continue(load)) => {
                self.loaded = Some(loaded);
                Turn::GoesOn(self, load)
            }
            Ok(ControlFlow::Break(restored)) => {
                let save = LoadedSave {
                    slot: loaded.slot.clone(),
                    meta: loaded.snapshot.meta().clone(),
                    fell_back: loaded.fell_back.clone(),
                };
                self.reply.send(Outcome::Success(save.clone()));
                let save = Box::new(save);
                Turn::Committed(loaded, Event::Loaded { request, action, save, restored })
            }
            // Whatever is not found from here on, such as a prefab, the save itself was.
            Err(error) => {
                let error = error.in_slot(&loaded.slot);
                self.reply.send(Outcome::Failed(error.clone()));
                Turn::Failed(error.clone(), Event::Failed { request, action, error })
            }
        }
    }
}
