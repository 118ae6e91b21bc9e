//! A case: the memory and objects of one test, and the API calls that it makes, in order.

mod action;
mod buffer;
mod edge;
#[doc(hidden)]
mod expect;
mod query;

use serde::{Deserialize, Serialize};

pub use crate::space::Space;
pub use action::{Action, Call, CaptureMode, InstantiateFlags, Scope};
pub use buffer::{Buffer, Initial};
pub use edge::{Dependency, Edge, EdgeData};
#[doc(hidden)]
pub use expect::{Expect, ExpectCall, ExpectMemory};
pub use query::Query;

use crate::Name;

/// The stream of steps that name no other. It needs no declaration.
pub const MAIN_STREAM: Name = Name::new_static("main");

keywords! {
    /// The calls through which the graphs of a case reach a runtime.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Route {
        /// One add-node function for each node type.
        #[default]
        Typed = "typed",
        /// The one add-node function that takes a tagged union.
        Generic = "generic",
        /// Stream capture, with forks and joins.
        Capture = "capture",
        /// No graph at all: each launch becomes plain stream work.
        Streams = "streams",
    }
}

/// One test, as plain data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// What reports and filters call it.
    pub name: String,
    /// The calls through which its graphs are built.
    pub route: Route,
    /// All buffers, those of alloc nodes included.
    pub buffers: Vec<Buffer>,
    /// The streams besides [`MAIN_STREAM`].
    pub streams: Vec<Name>,
    /// The events that it declares.
    pub events: Vec<Name>,
    /// The semaphores that it declares.
    pub semaphores: Vec<Semaphore>,
    /// The calls. The last one is a full sync: see [`Case::finish`].
    pub steps: Vec<Step>,
}

/// An external timeline semaphore.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Semaphore {
    /// What steps call it.
    pub name: Name,
    /// Its value when the case starts.
    pub initial: u64,
}

/// One API call, and what its author expects the interpreter to predict for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The call.
    pub action: Action,
    /// Runtimes never see these, so they do not travel to workers.
    #[serde(skip)]
    #[doc(hidden)]
    pub expect: Vec<Expect>,
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self { action, expect: Vec::new() }
    }
}

impl Case {
    /// A case with no steps yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Appends a step.
    pub fn push(&mut self, action: Action) {
        self.steps.push(action.into());
    }

    /// Appends the final sync, unless the case ends in one.
    pub fn finish(&mut self) {
        if !self.is_finished() {
            self.push(Action::Sync(Scope::All));
        }
    }

    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.actions().next_back(), Some(Action::Sync(Scope::All)))
    }

    /// The action of each step.
    pub fn actions(&self) -> impl DoubleEndedIterator<Item = &Action> + ExactSizeIterator {
        self.steps.iter().map(|step| &step.action)
    }

    /// The buffer with this name.
    pub fn buffer(&self, name: &str) -> Option<&Buffer> {
        self.buffers.iter().find(|buffer| buffer.name == name)
    }
}
