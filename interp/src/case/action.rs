//! The calls that a case can make.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::op::{Attributes, Flaw, Op};
use crate::{Name, Path};

/// One API call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    // Building graphs.
    CreateGraph {
        graph: Name,
    },
    /// Creates a conditional handle. Each launch starts by giving it `default`, if there is one.
    CreateHandle {
        graph: Path,
        handle: Name,
        default: Option<u32>,
    },
    AddNode {
        graph: Path,
        node: Name,
        op: Arc<Op>,
        after: Vec<Dependency>,
        flaw: Option<Flaw>,
    },
    RemoveNode {
        graph: Path,
        node: Name,
    },
    AddEdges {
        graph: Path,
        edges: Vec<Edge>,
    },
    RemoveEdges {
        graph: Path,
        edges: Vec<Edge>,
    },
    /// Creates a user object and gives its only reference to the graph.
    Retain {
        graph: Path,
        object: Name,
    },
    /// Replaces the parameters of a node in its graph.
    SetNode {
        node: Path,
        op: Arc<Op>,
        call: Option<Call>,
        flaw: Option<Flaw>,
    },
    /// Sets those attributes of a kernel node that are given.
    SetAttributes {
        node: Path,
        attributes: Attributes,
    },
    Clone {
        graph: Name,
        from: Path,
    },
    DestroyGraph {
        graph: Path,
    },

    // Executable graphs.
    Instantiate {
        exec: Name,
        graph: Path,
        flags: InstantiateFlags,
    },
    /// Whole-graph update. No graph is a null one. `legacy` picks the four-argument call.
    Update {
        exec: Name,
        graph: Option<Path>,
        legacy: bool,
    },
    /// Replaces the parameters of a node in an executable graph.
    SetExecNode {
        exec: Name,
        node: Path,
        op: Arc<Op>,
        call: Option<Call>,
        flaw: Option<Flaw>,
    },
    SetEnabled {
        exec: Name,
        node: Path,
        enabled: bool,
    },
    Upload {
        exec: Name,
        stream: Name,
    },
    Launch {
        exec: Name,
        stream: Name,
    },
    DestroyExec {
        exec: Name,
    },

    // Streams.
    /// Puts work on a stream. Under capture it becomes the node `node`.
    Enqueue {
        stream: Name,
        node: Name,
        op: Arc<Op>,
    },
    Record {
        stream: Name,
        event: Name,
    },
    Wait {
        stream: Name,
        event: Name,
    },
    /// Starts capturing a new graph or, with `into`, more nodes for an existing one.
    BeginCapture {
        stream: Name,
        graph: Path,
        into: bool,
        mode: CaptureMode,
    },
    EndCapture {
        stream: Name,
    },

    // The host.
    Write {
        buffer: Name,
        offset: u32,
        bytes: Vec<u8>,
    },
    Signal {
        semaphore: Name,
        value: u64,
    },
    Pause {
        microseconds: u32,
    },
    /// Frees a graph allocation from the host.
    Release {
        buffer: Name,
    },
    /// Allocates a little device memory, which a capture may forbid.
    Allocate,
    Sync(Scope),
    Query(Query),
}

/// What a sync waits for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scope {
    All,
    Stream(Name),
    Event(Name),
}

/// A call that only asks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Query {
    Topology {
        graph: Path,
    },
    Parameters {
        node: Path,
    },
    Enabled {
        exec: Name,
        node: Path,
    },
    Capture {
        stream: Name,
    },
    /// Polls a stream. "Not ready" counts as success: only the legality of the call is tested.
    Stream {
        stream: Name,
    },
    /// Polls an event, likewise.
    Event {
        event: Name,
    },
    Semaphore {
        semaphore: Name,
    },
    /// Whether the destructor of a user object has run, waiting up to `wait_ms` for it.
    Released {
        object: Name,
        wait_ms: u32,
    },
}

keywords! {
    /// Which of two equivalent functions makes a call.
    pub enum Call {
        Typed = "typed",
        Generic = "generic",
    }
}

keywords! {
    /// Which other calls a capture forbids while it lasts.
    #[derive(Default)]
    pub enum CaptureMode {
        #[default]
        Global = "global",
        ThreadLocal = "thread-local",
        Relaxed = "relaxed",
    }
}

impl CaptureMode {
    /// Its number, which both vendors share.
    pub fn code(self) -> u32 {
        match self {
            Self::Global => 0,
            Self::ThreadLocal => 1,
            Self::Relaxed => 2,
        }
    }
}

/// The flags of an instantiation, with the bits of both vendors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InstantiateFlags(pub u32);

impl InstantiateFlags {
    pub const AUTO_FREE: Self = Self(1);
    pub const UPLOAD: Self = Self(2);
    pub const DEVICE_LAUNCH: Self = Self(4);
    pub const NODE_PRIORITY: Self = Self(8);
    /// A bit that no runtime defines.
    pub const UNKNOWN: Self = Self(256);

    /// Each flag and its key in case files.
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
}

/// The annotation of an edge, as raw as the API takes it. All zeros is an ordinary edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EdgeData {
    /// 1 fires on the kernel's programmatic trigger, 2 once all its blocks have started.
    pub from_port: u8,
    pub to_port: u8,
    /// 1 is a programmatic dependency.
    pub kind: u8,
    pub reserved: u8,
}

impl EdgeData {
    /// Whether this is an ordinary edge.
    pub fn is_plain(self) -> bool {
        self == Self::default()
    }
}

/// The upstream end of an edge.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Dependency {
    pub node: Name,
    /// The graph of that node, if the case wrongly takes it from another one.
    pub foreign: Option<Path>,
    pub data: EdgeData,
}

impl Dependency {
    /// An ordinary edge from `node`.
    pub fn on(node: impl Into<Name>) -> Self {
        Self { node: node.into(), foreign: None, data: EdgeData::default() }
    }
}

/// An edge that is added or removed after its nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Edge {
    pub from: Dependency,
    pub to: Name,
}

impl Action {
    /// The word that names this kind of step in case files and messages.
    pub fn keyword(&self) -> &'static str {
        match self {
            Self::CreateGraph { .. } => "graph",
            Self::CreateHandle { .. } => "handle",
            Self::AddNode { op, .. } | Self::Enqueue { op, .. } => op.keyword(),
            Self::RemoveNode { .. } => "remove-node",
            Self::AddEdges { .. } => "add-edge",
            Self::RemoveEdges { .. } => "remove-edge",
            Self::Retain { .. } => "user-object",
            Self::SetNode { .. } | Self::SetExecNode { .. } => "set",
            Self::SetAttributes { .. } => "set-attributes",
            Self::Clone { .. } => "clone",
            Self::DestroyGraph { .. } | Self::DestroyExec { .. } => "destroy",
            Self::Instantiate { .. } => "instantiate",
            Self::Update { .. } => "update",
            Self::SetEnabled { enabled: true, .. } => "enable",
            Self::SetEnabled { enabled: false, .. } => "disable",
            Self::Upload { .. } => "upload",
            Self::Launch { .. } => "launch",
            Self::Record { .. } => "record",
            Self::Wait { .. } => "wait",
            Self::BeginCapture { .. } => "begin-capture",
            Self::EndCapture { .. } => "end-capture",
            Self::Write { .. } => "write",
            Self::Signal { .. } => "signal",
            Self::Pause { .. } => "pause",
            Self::Release { .. } => "release",
            Self::Allocate => "allocate",
            Self::Sync(_) => "sync",
            Self::Query(_) => "query",
        }
    }

    /// The node parameters that this step carries.
    pub fn op(&self) -> Option<&Arc<Op>> {
        match self {
            Self::AddNode { op, .. }
            | Self::SetNode { op, .. }
            | Self::SetExecNode { op, .. }
            | Self::Enqueue { op, .. } => Some(op),
            _ => None,
        }
    }

    /// The same, to change them.
    pub fn op_mut(&mut self) -> Option<&mut Op> {
        match self {
            Self::AddNode { op, .. }
            | Self::SetNode { op, .. }
            | Self::SetExecNode { op, .. }
            | Self::Enqueue { op, .. } => Some(Arc::make_mut(op)),
            _ => None,
        }
    }

    /// The name of the node that this step gives parameters to.
    pub fn node_name(&self) -> Option<&Name> {
        match self {
            Self::AddNode { node, .. } | Self::Enqueue { node, .. } => Some(node),
            Self::SetNode { node, .. } | Self::SetExecNode { node, .. } => node.last(),
            _ => None,
        }
    }

    /// The graph whose block this step is written in.
    pub fn block(&self) -> Option<&Path> {
        match self {
            Self::CreateHandle { graph, .. }
            | Self::AddNode { graph, .. }
            | Self::RemoveNode { graph, .. }
            | Self::AddEdges { graph, .. }
            | Self::RemoveEdges { graph, .. }
            | Self::Retain { graph, .. } => Some(graph),
            _ => None,
        }
    }
}
