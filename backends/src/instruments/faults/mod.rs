//! Planted faults: a wrapper that makes any runtime wrong in one way, to test the suite itself.
//!
//! A fault changes, drops or adds calls on their way to the runtime, or changes the answers. Each
//! file has the faults of one kind, and passes on the calls that its faults leave alone.

mod capture;
mod catalogue;
mod history;
mod life;
mod order;
mod programs;
mod update;
mod work;

use graphcts_interp::Name;
use graphcts_interp::case::{Action, Case};
use graphcts_interp::trace::{Answer, Snapshot, Status};

pub use catalogue::Fault;

use crate::MemoryUse;
use crate::runtime::{Halt, Rescue, Runtime, RuntimeInfo};
use history::History;

/// A stream that the case knows nothing of, so that work on it is ordered with nothing.
const STRAY_STREAM: Name = Name::new_static("_stray");

type Reply = Result<Answer, Halt>;

/// The reply to a call that a fault swallows.
fn swallowed() -> Reply {
    Ok(Status::SUCCESS.into())
}

fn succeeded(reply: &Reply) -> bool {
    reply.as_ref().is_ok_and(|answer| answer.status.is_success())
}

/// A runtime with a planted fault.
pub struct Faulty {
    inner: Box<dyn Runtime>,
    fault: Fault,
    history: History,
    /// Calls that are held back.
    delayed: Vec<Action>,
}

impl Faulty {
    pub fn new(inner: Box<dyn Runtime>, fault: Fault) -> Self {
        Self { inner, fault, history: History::default(), delayed: Vec::new() }
    }

    /// Makes a call that the case did not ask for. A faulty runtime would not say how it went.
    fn sneak(&mut self, action: &Action) {
        let _ = self.inner.call(action);
    }

    fn misbehave(&mut self, mut action: Action) -> Reply {
        work::corrupt(self.fault, &self.history, &mut action);
        let kinds = [
            order::intercept,
            update::intercept,
            capture::intercept,
            life::intercept,
            programs::intercept,
        ];
        let reply = kinds.into_iter().find_map(|intercept| intercept(self, &mut action));
        reply.unwrap_or_else(|| self.inner.call(&action))
    }
}

impl Runtime for Faulty {
    fn info(&self) -> RuntimeInfo {
        let info = self.inner.info();
        RuntimeInfo {
            device: format!("{} with the planted fault {}", info.device, self.fault),
            ..info
        }
    }

    fn begin(&mut self, case: &Case, overrun: &[usize]) -> Result<(), Halt> {
        (self.history, self.delayed) = (History::default(), Vec::new());
        let mut case = case.clone();
        case.streams.push(STRAY_STREAM);
        self.history.is_generic = case.route == graphcts_interp::case::Route::Generic;
        (self.history.forms, self.history.stream_kinds) =
            (case.forms.clone(), case.stream_kinds.clone());
        programs::declare(self.fault, &mut case);
        self.inner.begin(&case, overrun)
    }

    fn call(&mut self, action: &Action) -> Reply {
        let reply = self.misbehave(action.clone());
        self.history.note(action, succeeded(&reply));
        reply
    }

    fn look(&mut self, buffers: &[Name]) -> Result<Snapshot, Halt> {
        self.inner.look(buffers)
    }

    fn look_since(&mut self, buffers: &[Name], reported: usize) -> Result<Snapshot, Halt> {
        self.inner.look_since(buffers, reported)
    }

    fn end(&mut self, live: &[Name]) -> Result<(), Halt> {
        self.inner.end(live)
    }

    fn memory_use(&self) -> MemoryUse {
        self.inner.memory_use()
    }

    fn is_spoilt(&self) -> bool {
        self.inner.is_spoilt()
    }

    fn lacks(&self, function: &str) -> bool {
        self.inner.lacks(function)
    }

    fn rescue(&self) -> Rescue {
        self.inner.rescue()
    }
}
