//! Planted faults: a wrapper that makes any runtime wrong in one way, to test the suite itself.

use graphcts_interp::Name;
use graphcts_interp::case::{Action, Case};
use graphcts_interp::trace::{Answer, Blame, Detail, Reason, Snapshot, Status};

use crate::runtime::{Halt, Rescue, Runtime, RuntimeInfo};

graphcts_interp::keywords! {
    /// A way of being wrong.
    #[non_exhaustive]
    pub enum Fault {
        /// A node with several dependencies loses the last one.
        DropEdge = "drop-edge",
        /// A whole-graph update reports success and changes nothing.
        IgnoreUpdate = "ignore-update",
        /// The process dies in a whole-graph update.
        CrashInUpdate = "crash-in-update",
        /// Disabling a node never returns.
        HangInDisable = "hang-in-disable",
    }
}

/// A runtime with a planted fault.
pub struct Faulty {
    inner: Box<dyn Runtime>,
    fault: Fault,
}

impl Faulty {
    pub fn new(inner: Box<dyn Runtime>, fault: Fault) -> Self {
        Self { inner, fault }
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
        self.inner.begin(case, overrun)
    }

    fn call(&mut self, action: &Action) -> Result<Answer, Halt> {
        match (self.fault, action) {
            (Fault::DropEdge, Action::AddNode { after, .. }) if after.len() > 1 => {
                let mut action = action.clone();
                if let Action::AddNode { after, .. } = &mut action {
                    after.pop();
                }
                self.inner.call(&action)
            }
            (Fault::IgnoreUpdate, Action::Update { .. }) => {
                let (reason, node, from) = (Some(Reason::Success), Blame::Null, Blame::Null);
                Ok(Answer::with(Status::SUCCESS, Detail::Info { reason, node, from }))
            }
            (Fault::CrashInUpdate, Action::Update { .. }) => std::process::abort(),
            (Fault::HangInDisable, Action::SetEnabled { enabled: false, .. }) => loop {
                std::thread::park();
            },
            _ => self.inner.call(action),
        }
    }

    fn look(&mut self, buffers: &[Name]) -> Result<Snapshot, Halt> {
        self.inner.look(buffers)
    }

    fn end(&mut self, live: &[Name]) -> Result<(), Halt> {
        self.inner.end(live)
    }

    fn rescue(&self) -> Rescue {
        self.inner.rescue()
    }
}
