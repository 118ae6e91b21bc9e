//! A trace: what a runtime answered while it played a case.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::node_type::NodeType;
use crate::{Name, Path};

/// The status of a call. CUDA and HIP give the same numbers to the codes that they share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Status(pub i32);

macro_rules! statuses {
    ($($name:ident = $code:literal $word:literal,)*) => {
        impl Status {
            $(#[doc = concat!("Written `", $word, "`.")] pub const $name: Self = Self($code);)*

            /// Each status that has a name, and that name.
            #[doc(hidden)]
            pub const NAMED: &[(Self, &str)] = &[$((Self::$name, $word),)*];
        }
    };
}

statuses! {
    SUCCESS = 0 "success",
    INVALID_VALUE = 1 "invalid-value",
    OUT_OF_MEMORY = 2 "out-of-memory",
    INVALID_CONFIGURATION = 9 "invalid-configuration",
    INVALID_DEVICE_FUNCTION = 98 "invalid-device-function",
    INVALID_DEVICE = 101 "invalid-device",
    INVALID_CONTEXT = 201 "invalid-context",
    INVALID_HANDLE = 400 "invalid-handle",
    ILLEGAL_STATE = 401 "illegal-state",
    NOT_READY = 600 "not-ready",
    ILLEGAL_ADDRESS = 700 "illegal-address",
    LAUNCH_TIMEOUT = 702 "launch-timeout",
    HARDWARE_STACK_ERROR = 714 "hardware-stack-error",
    ILLEGAL_INSTRUCTION = 715 "illegal-instruction",
    MISALIGNED_ADDRESS = 716 "misaligned-address",
    INVALID_ADDRESS_SPACE = 717 "invalid-address-space",
    INVALID_PC = 718 "invalid-pc",
    LAUNCH_FAILED = 719 "launch-failed",
    COOPERATIVE_LAUNCH_TOO_LARGE = 720 "cooperative-launch-too-large",
    NOT_SUPPORTED = 801 "not-supported",
    CAPTURE_UNSUPPORTED = 900 "capture-unsupported",
    CAPTURE_INVALIDATED = 901 "capture-invalidated",
    CAPTURE_MERGE = 902 "capture-merge",
    CAPTURE_UNMATCHED = 903 "capture-unmatched",
    CAPTURE_UNJOINED = 904 "capture-unjoined",
    CAPTURE_ISOLATION = 905 "capture-isolation",
    CAPTURE_IMPLICIT = 906 "capture-implicit",
    CAPTURED_EVENT = 907 "captured-event",
    CAPTURE_WRONG_THREAD = 908 "capture-wrong-thread",
    UPDATE_FAILURE = 910 "update-failure",
    INVALID_CLUSTER_SIZE = 912 "invalid-cluster-size",
    UNKNOWN = 999 "unknown",
}

impl Status {
    /// Whether the call succeeded.
    pub fn is_success(self) -> bool {
        self == Self::SUCCESS
    }

    /// Whether the device faulted, after which the process can do no more GPU work.
    pub fn is_device_fault(self) -> bool {
        matches!(self.0, 700 | 702 | 714..=719)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::NAMED.iter().find(|(status, _)| status == self) {
            Some((_, word)) => f.write_str(word),
            None => write!(f, "status-{}", self.0),
        }
    }
}

keywords! {
    /// The result field of a whole-graph update or of an instantiation.
    #[non_exhaustive]
    pub enum Reason {
        Success = "success",
        Error = "error",
        TopologyChanged = "topology-changed",
        NodeTypeChanged = "node-type-changed",
        FunctionChanged = "function-changed",
        ParametersChanged = "parameters-changed",
        NotSupported = "not-supported",
        UnsupportedFunctionChange = "unsupported-function-change",
        AttributesChanged = "attributes-changed",
        InvalidStructure = "invalid-structure",
        NodeOperationNotSupported = "node-operation-not-supported",
        MultipleContexts = "multiple-contexts",
        HandleUnused = "handle-unused",
        /// The runtime left the field as it was, or wrote a number that has no name.
        Unknown = "unknown-result",
    }
}

/// The node that a refusal points at.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Blame {
    /// The call has no such output, or the runtime did not write it. It is not compared.
    #[default]
    NotReported,
    /// The runtime wrote a null handle.
    Null,
    /// A node of the case.
    Node(Path),
    /// A handle that is no node of the case.
    Stranger,
}

impl fmt::Display for Blame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotReported => f.write_str("nothing"),
            Self::Null => f.write_str("null"),
            Self::Node(path) => write!(f, "`{path}`"),
            Self::Stranger => f.write_str("an unknown node"),
        }
    }
}

/// What one call answered.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// What the call returned.
    pub status: Status,
    /// Its other outputs, if it has any.
    pub detail: Option<Box<Detail>>,
}

/// The outputs of a call besides its status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Detail {
    /// Of an update or an instantiation.
    Info {
        /// The result field. `None` if the call has no such field.
        reason: Option<Reason>,
        /// The error node.
        node: Blame,
        /// The upstream end of the edge at fault.
        from: Blame,
    },
    /// Of a query for the topology.
    Topology(Topology),
    /// Of every other query, in the words of an `expect` line.
    Value(String),
}

impl From<Status> for Answer {
    fn from(status: Status) -> Self {
        Self { status, detail: None }
    }
}

impl Answer {
    /// An answer with outputs.
    pub fn with(status: Status, detail: Detail) -> Self {
        Self { status, detail: Some(Box::new(detail)) }
    }

    /// The answer to a query.
    pub fn value(value: impl ToString) -> Self {
        Self::with(Status::SUCCESS, Detail::Value(value.to_string()))
    }

    /// The result field, if the call has one.
    pub fn reason(&self) -> Option<Reason> {
        match self.detail.as_deref() {
            Some(Detail::Info { reason, .. }) => *reason,
            _ => None,
        }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.detail.as_deref() {
            None => write!(f, "{}", self.status),
            Some(Detail::Topology(topology)) => write!(f, "\"{topology}\""),
            Some(Detail::Value(value)) => write!(f, "\"{value}\""),
            Some(Detail::Info { reason, node, from }) => {
                write!(f, "{}", self.status)?;
                let told =
                    |reason: &Reason| *reason != Reason::Success || !self.status.is_success();
                if let Some(reason) = reason.filter(told) {
                    write!(f, " ({reason})")?;
                }
                for (word, blame) in [("at", node), ("from", from)] {
                    if matches!(blame, Blame::Node(_) | Blame::Stranger) {
                        write!(f, " {word} {blame}")?;
                    }
                }
                Ok(())
            }
        }
    }
}

/// The nodes of a graph, in the order that the runtime lists them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topology(pub Vec<ListedNode>);

/// A node and its dependencies.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ListedNode {
    /// The name under which it was added.
    pub name: Name,
    /// `None` for a type that has no name here.
    pub node_type: Option<NodeType>,
    /// The nodes that it waits for.
    pub after: Vec<Name>,
}

impl fmt::Display for Topology {
    /// Writes `a:kernel b:memset<a c:kernel<a,b`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, node) in self.0.iter().enumerate() {
            let node_type = node.node_type.map_or("unknown", crate::Keyword::as_str);
            write!(f, "{}{}:{node_type}", if index == 0 { "" } else { " " }, node.name)?;
            if !node.after.is_empty() {
                write!(f, "<{}", node.after.join(","))?;
            }
        }
        Ok(())
    }
}

/// One run of a host node.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Callback {
    /// The name under which the node got its parameters.
    pub node: Name,
    /// The salt in those parameters.
    pub salt: u32,
}

impl fmt::Display for Callback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` with salt {}", self.node, self.salt)
    }
}

/// The bytes of a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Contents {
    /// All of them.
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    /// What a stored trace keeps of them.
    #[doc(hidden)]
    Digest(u64),
}

/// A guard byte beside a buffer that no longer holds [`GUARD_BYTE`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overrun {
    /// The buffer that is nearest.
    pub buffer: Name,
    /// From the start of the buffer: negative, or at least its size.
    pub offset: i64,
    /// What the byte holds instead.
    pub value: u8,
}

/// What surrounds each buffer.
pub const GUARD_BYTE: u8 = 0xa5;

/// What the host saw after a sync.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// The buffers that were asked for, in that order.
    pub buffers: Vec<Contents>,
    /// The first guard byte that has changed, if the runtime keeps guards.
    pub overrun: Option<Overrun>,
    /// Every host node that has run in this case, in order.
    pub callbacks: Vec<Callback>,
    /// How many of the first [`Self::callbacks`] are left out, since earlier snapshots have them.
    /// Without that, a case with many syncs would report the same ones at each.
    #[doc(hidden)]
    #[serde(default)]
    pub earlier_callbacks: usize,
}

impl Snapshot {
    /// These buffers, with their guards intact, and no host node run so far.
    pub fn new(buffers: Vec<Contents>) -> Self {
        Self { buffers, ..Self::default() }
    }
}

/// Why a trace ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub enum Ending {
    /// The case ran to its end, or to an answer after which it has no meaning.
    #[default]
    Played,
    /// The next step needs this, and the runtime lacks it.
    Unsupported(String),
    /// The next step needs something that this machine lacks, whatever its runtime can do. The text
    /// says what to install.
    MissingOnMachine(String),
    /// Our side could not go on, for this reason.
    Inconclusive(String),
    /// The device faulted, as described.
    DeviceFault(String),
    /// The process died, as described.
    Crash(String),
    Hang,
    /// The next step needs a node, and this work on a capturing stream has not become one.
    NotCaptured(Name),
}

/// What a runtime answered.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Trace {
    /// One for each step that was reached. `None` for a skipped step.
    pub answers: Vec<Option<Answer>>,
    /// One for each sync that succeeded.
    pub snapshots: Vec<Snapshot>,
    pub ending: Ending,
    /// What the runtime printed, if the case had its worker to itself. It is not stored.
    #[serde(skip)]
    pub output: String,
}

impl Trace {
    /// The host nodes that ran, in order, and how many of them had run by each snapshot.
    pub fn callback_log(&self) -> (Vec<&Callback>, Vec<usize>) {
        let mut log = Vec::new();
        let lengths = self.snapshots.iter().map(|snapshot| {
            let known = log.len().saturating_sub(snapshot.earlier_callbacks);
            log.extend(snapshot.callbacks.get(known..).unwrap_or_default());
            log.len()
        });
        let lengths = lengths.collect();
        (log, lengths)
    }
}
