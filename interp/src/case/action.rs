//! The calls that a case can make.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CaptureMode, Dependency, Edge, Query, StateCall};
use crate::op::{Attributes, BoxMemset, Flaw, Op};
use crate::{Name, Path};

/// One API call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Action {
    // Building graphs.
    /// Creates an empty graph.
    CreateGraph {
        /// The new graph.
        graph: Name,
    },
    /// Creates a conditional handle. Each launch starts by giving it `default`, if there is one.
    CreateHandle {
        /// The graph that owns the handle.
        graph: Path,
        /// The new handle.
        handle: Name,
        /// Without one, its value is undefined until a kernel sets it.
        default: Option<u32>,
    },
    /// Adds a node to a graph.
    AddNode {
        /// The graph that gets the node.
        graph: Path,
        /// The new node.
        node: Name,
        /// Its type and parameters.
        op: Arc<Op>,
        /// The nodes that it waits for, in the order of the call.
        after: Vec<Dependency>,
        /// A mistake to make in the call.
        flaw: Option<Flaw>,
    },
    /// Destroys a node, and its edges with it.
    RemoveNode {
        /// The graph that has the node.
        graph: Path,
        /// The node to destroy.
        node: Name,
    },
    /// Adds edges between existing nodes, in one call.
    AddEdges {
        /// The graph that has the nodes.
        graph: Path,
        /// The new edges, in the order of the call.
        edges: Vec<Edge>,
    },
    /// Removes edges, in one call.
    RemoveEdges {
        /// The graph that has the edges.
        graph: Path,
        /// The edges to remove.
        edges: Vec<Edge>,
    },
    /// Creates a user object and gives its only reference to the graph.
    Retain {
        /// The graph that gets the reference.
        graph: Path,
        /// The new user object.
        object: Name,
    },
    /// Replaces the parameters of a node in its graph.
    SetNode {
        /// The node to change.
        node: Path,
        /// Its new parameters.
        op: Arc<Op>,
        /// Which function to use. By default, that of the case's route.
        call: Option<Call>,
        /// A mistake to make in the call.
        flaw: Option<Flaw>,
    },
    /// Sets those attributes of a kernel node that are given.
    SetAttributes {
        /// The kernel node.
        node: Path,
        /// The attributes to set.
        attributes: Attributes,
    },
    /// Copies a graph. The nodes of the copy have the same names.
    Clone {
        /// The new graph.
        graph: Name,
        /// The original.
        from: Path,
    },
    /// Destroys a graph. What was instantiated from it stays.
    DestroyGraph {
        /// The graph to destroy.
        graph: Path,
    },

    // Executable graphs.
    /// Makes an executable graph, which is a snapshot of a graph.
    Instantiate {
        /// The new executable graph.
        exec: Name,
        /// Its source.
        graph: Path,
        /// The flags of the call.
        flags: InstantiateFlags,
    },
    /// Whole-graph update: gives an executable graph the parameters of another graph.
    Update {
        /// The executable graph to change.
        exec: Name,
        /// The graph with the new parameters. `None` is a null handle.
        graph: Option<Path>,
        /// Whether to use the older call, which has four arguments.
        legacy: bool,
    },
    /// Replaces the parameters of a node in an executable graph.
    SetExecNode {
        /// The executable graph to change.
        exec: Name,
        /// The node, in the graph that it was instantiated from.
        node: Path,
        /// Its new parameters.
        op: Arc<Op>,
        /// Which function to use. By default, that of the case's route.
        call: Option<Call>,
        /// A mistake to make in the call.
        flaw: Option<Flaw>,
    },
    /// Turns a node of an executable graph on or off. A disabled node keeps its edges.
    SetEnabled {
        /// The executable graph to change.
        exec: Name,
        /// The node, in the graph that it was instantiated from.
        node: Path,
        /// Whether later launches run it.
        enabled: bool,
    },
    /// Uploads an executable graph to the device without running it.
    Upload {
        /// The executable graph.
        exec: Name,
        /// The stream that orders the upload.
        stream: Name,
    },
    /// Launches an executable graph, and does not wait for it.
    Launch {
        /// The executable graph.
        exec: Name,
        /// The stream that orders the launch.
        stream: Name,
    },
    /// Destroys an executable graph. Launches in flight still finish.
    DestroyExec {
        /// The executable graph to destroy.
        exec: Name,
    },

    // Streams.
    /// Puts work on a stream. Under capture it becomes the node `node`.
    Enqueue {
        /// The stream that gets the work.
        stream: Name,
        /// The name of the work, and of its node if it is captured.
        node: Name,
        /// Its type and parameters.
        op: Arc<Op>,
    },
    /// Records an event on a stream.
    Record {
        /// The stream whose work so far the event stands for.
        stream: Name,
        /// The event.
        event: Name,
    },
    /// Makes later work on a stream wait for an event.
    Wait {
        /// The stream that waits.
        stream: Name,
        /// The event, as it was last recorded.
        event: Name,
    },
    /// Starts to turn the work on a stream into nodes.
    BeginCapture {
        /// The stream on which the capture begins, and must end.
        stream: Name,
        /// The graph that gets the nodes.
        graph: Path,
        /// Whether that graph exists already.
        into: bool,
        /// Which other calls the capture forbids.
        mode: CaptureMode,
    },
    /// Ends a capture, which yields its graph.
    EndCapture {
        /// The stream on which it began.
        stream: Name,
    },

    // The host.
    /// Writes a buffer from the host, and waits until that is done.
    Write {
        /// The buffer.
        buffer: Name,
        /// Where the first byte goes.
        offset: u32,
        /// What is written.
        bytes: Vec<u8>,
    },
    /// Raises a semaphore from the host.
    Signal {
        /// The semaphore.
        semaphore: Name,
        /// Its new value.
        value: u64,
    },
    /// Lets time pass on the host. It orders nothing.
    Pause {
        /// How long.
        microseconds: u32,
    },
    /// Frees memory from the host.
    Release {
        /// A graph allocation, or a buffer of device, pinned or pool memory.
        buffer: Name,
    },
    /// Allocates a little device memory, which a capture may forbid.
    Allocate,
    /// Waits for work. After it, memory is read and compared.
    Sync(Scope),
    /// Asks the runtime something.
    Query(Query),

    /// Takes a graph's reference to a user object away.
    ReleaseObject {
        /// The graph that has the reference.
        graph: Path,
        /// The user object.
        object: Name,
    },
    /// Gives a kernel node all the attributes of another.
    CopyAttributes {
        /// The node that gets them.
        node: Path,
        /// The node that has them.
        from: Path,
    },
    /// Starts a capture into a graph that exists, whose first work follows nodes of that graph.
    BeginCaptureAfter {
        /// The stream on which the capture begins, and must end.
        stream: Name,
        /// The graph that gets the nodes.
        graph: Path,
        /// The nodes that the first work waits for.
        after: Vec<Name>,
        /// Which other calls the capture forbids.
        mode: CaptureMode,
    },
    /// Puts a memset with three dimensions on a stream.
    EnqueueBox {
        /// The stream that gets the work.
        stream: Name,
        /// The name of the work.
        node: Name,
        /// What is set.
        memset: BoxMemset,
    },
    /// Allocates a buffer of device or pinned memory, which does not exist until then.
    AllocateBuffer {
        /// The buffer.
        buffer: Name,
        /// The bytes in each row, to allocate device memory with a pitch.
        row: Option<u32>,
    },
    /// Changes the state of a thread, a stream or the runtime.
    State(StateCall),
}

/// What a sync waits for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scope {
    /// All work on the device.
    All,
    /// The work on one stream.
    Stream(Name),
    /// The work before the last record of an event.
    Event(Name),
}

keywords! {
    /// Which of two equivalent functions makes a call.
    pub enum Call {
        Typed = "typed",
        Generic = "generic",
    }
}

/// The flags of an instantiation, with the bits of both vendors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InstantiateFlags(pub u32);

impl InstantiateFlags {
    /// A launch first frees the allocations that the last one left.
    pub const AUTO_FREE: Self = Self(1);
    /// The instantiation uploads the graph too.
    pub const UPLOAD: Self = Self(2);
    /// The graph may be launched from the device.
    pub const DEVICE_LAUNCH: Self = Self(4);
    /// Kernels run at their own priorities, and not at the stream's.
    pub const NODE_PRIORITY: Self = Self(8);
    /// A bit that no runtime defines.
    pub const UNKNOWN: Self = Self(256);

    /// Each flag and its key in case files.
    #[doc(hidden)]
    pub const NAMED: [(&str, Self); 5] = [
        ("auto-free", Self::AUTO_FREE),
        ("upload", Self::UPLOAD),
        ("device-launch", Self::DEVICE_LAUNCH),
        ("node-priority", Self::NODE_PRIORITY),
        ("unknown-flag", Self::UNKNOWN),
    ];

    /// Whether `flag` is set.
    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    /// The answer to `query flags`.
    #[doc(hidden)]
    pub fn listing(bits: u64) -> String {
        let is_set = |bit: &u32| bits >> bit & 1 != 0;
        Query::listing((0..u64::BITS).filter(is_set).map(|bit| {
            let named = Self::NAMED.iter().find(|(_, flag)| u64::from(flag.0) == 1 << bit);
            named.map_or(format!("bit-{bit}"), |(name, _)| (*name).to_owned())
        }))
    }
}
