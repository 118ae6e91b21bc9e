//! A builder that infers the edges of a graph from what its nodes read and write.
//!
//! ```
//! use graphcts_interp::dataflow::{Builder, KernelParams, Work};
//!
//! let mut builder = Builder::new("sum");
//! let (x, y) = (builder.variable("x", 4), builder.variable("y", 4));
//! builder.node("clear", Work::memset(&y, 0));
//! builder.node("fill", Work::memset(&x, 1));
//! builder.node("add", KernelParams::add(&y, Some(&x), 5).block([32, 1, 1]));
//!
//! let mut graph = builder.build()?;
//! assert_eq!(graph.edges(), [("clear", "add"), ("fill", "add")]);
//! graph.launch();
//! assert_eq!(graph.read(&y)?, [6, 1, 1, 1]);
//! # Ok::<(), graphcts_interp::Undefined>(())
//! ```
//!
//! Building uses the builder up, so no node can be added afterwards:
//!
//! ```compile_fail,E0382
//! use graphcts_interp::dataflow::{Builder, Work};
//!
//! let mut builder = Builder::new("late");
//! let x = builder.variable("x", 4);
//! let graph = builder.build();
//! builder.node("fill", Work::memset(&x, 1));
//! ```

mod built;
mod users;
mod work;

use rustc_hash::FxHashMap;

pub use built::Built;
#[doc(hidden)]
pub use users::Users;
pub use work::{KernelParams, Pitched, Work};

use crate::case::{Buffer, Case, Space};
use crate::op::Op;
use crate::{Name, Undefined};

/// Memory that nodes use by name. It starts bound to a buffer of that name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    name: Name,
    size: u32,
    space: Space,
}

/// An event that nodes record and wait for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event(Name);

/// What nodes can conflict over.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Resource {
    Variable(Name),
    Event(Name),
}

#[derive(Clone, Debug)]
enum Task {
    Work(Work),
    Event(Op),
    Captured(Vec<Work>),
}

#[derive(Clone, Debug)]
struct Node {
    name: Name,
    task: Task,
    after: Vec<usize>,
}

/// Collects variables and nodes. The graph means what its nodes would do one after another.
///
/// Mistakes, such as a repeated name or a copy that does not fit, are reported by [`Self::build`].
#[derive(Debug)]
pub struct Builder {
    case: Case,
    nodes: Vec<Node>,
    users: FxHashMap<Resource, Users<Vec<usize>>>,
}

impl Builder {
    /// Starts a graph whose case will have this name.
    pub fn new(name: &str) -> Self {
        Self { case: Case::new(name), nodes: Vec::new(), users: FxHashMap::default() }
    }

    /// Declares `size` bytes of device memory. They start with a non-zero pattern.
    pub fn variable(&mut self, name: &str, size: u32) -> Variable {
        self.declare(name, size, Space::Device)
    }

    /// The same in pinned host memory.
    pub fn pinned_variable(&mut self, name: &str, size: u32) -> Variable {
        self.declare(name, size, Space::Pinned)
    }

    fn declare(&mut self, name: &str, size: u32, space: Space) -> Variable {
        self.case.buffers.push(Buffer::new(name, size, space));
        Variable { name: name.into(), size, space }
    }

    /// Declares an event, or returns the one that has this name.
    pub fn event(&mut self, name: &str) -> Event {
        if !self.case.events.iter().any(|event| event == name) {
            self.case.events.push(name.into());
        }
        Event(name.into())
    }

    /// Adds a kernel, copy or memset node.
    pub fn node(&mut self, name: &str, work: impl Into<Work>) {
        self.add(name, Task::Work(work.into()), Vec::new());
    }

    /// Adds a child node, whose graph is captured from a stream that gets `calls` in order.
    pub fn capture(&mut self, name: &str, calls: impl IntoIterator<Item = Work>) {
        self.add(name, Task::Captured(calls.into_iter().collect()), Vec::new());
    }

    /// Adds a node that records `event` when the `ready` variables have been written.
    pub fn event_record(&mut self, name: &str, event: &Event, ready: &[&Variable]) {
        let op = Op::EventRecord { event: event.0.clone() };
        self.add(name, Task::Event(op), event_uses(event, true, ready));
    }

    /// Adds a node that waits for `event`, and holds back all later uses of the `guarded` variables.
    pub fn event_wait(&mut self, name: &str, event: &Event, guarded: &[&Variable]) {
        let op = Op::EventWait { event: event.0.clone() };
        self.add(name, Task::Event(op), event_uses(event, false, guarded));
    }

    fn add(&mut self, name: &str, task: Task, mut uses: Vec<(Resource, bool)>) {
        let touched = task.work().iter().flat_map(Work::uses);
        uses.extend(touched.map(|(variable, writes)| (Resource::Variable(variable), writes)));
        let (index, mut after) = (self.nodes.len(), Vec::new());
        for (resource, writes) in &uses {
            let Some(users) = self.users.get(resource) else { continue };
            // The readers already follow the last writer, so one who waits for them need not.
            let (conflicts, writer) = (users.conflicts(*writes), users.conflicts(false));
            let implied = if conflicts.len() > writer.len() { writer.len() } else { 0 };
            after.extend(&conflicts[implied..]);
        }
        after.sort_unstable();
        after.dedup();
        // Reads come first, so that a node which also writes is left as the only user.
        uses.sort_by_key(|&(_, writes)| writes);
        for (resource, writes) in uses {
            let users = self.users.entry(resource).or_default();
            if writes {
                // Whoever waits for this node waits for all that came before it.
                *users = Users::default();
            }
            users.note(writes, |nodes| nodes.push(index));
        }
        self.nodes.push(Node { name: name.into(), task, after });
    }

    /// Creates and instantiates the graph.
    pub fn build(self) -> Result<Built, Undefined> {
        let declared = |name: &Name| self.case.buffer(name).is_some();
        let strangers = self.users.keys().filter_map(|resource| match resource {
            Resource::Variable(name) if !declared(name) => Some(name),
            _ => None,
        });
        match strangers.min() {
            Some(name) => Err(from_another_builder(name)),
            None => Built::new(self.case, self.nodes),
        }
    }
}

fn from_another_builder(variable: &Name) -> Undefined {
    Undefined::ill_formed(format!("the variable `{variable}` is from another builder"))
}

/// A record writes its event and reads the variables. A wait does the opposite.
fn event_uses(event: &Event, records: bool, variables: &[&Variable]) -> Vec<(Resource, bool)> {
    let variables = variables.iter().map(|v| (Resource::Variable(v.name.clone()), !records));
    variables.chain([(Resource::Event(event.0.clone()), records)]).collect()
}

impl Task {
    fn work(&self) -> &[Work] {
        match self {
            Self::Work(work) => std::slice::from_ref(work),
            Self::Event(_) => &[],
            Self::Captured(calls) => calls,
        }
    }
}
