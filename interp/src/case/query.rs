//! The calls that only ask.

use serde::{Deserialize, Serialize};

use crate::{Name, Path};

/// A call that only asks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Query {
    /// The nodes of a graph, with their types and dependencies.
    Topology {
        /// The graph to list.
        graph: Path,
    },
    /// The parameters of a node, from its getter.
    Parameters {
        /// The node to read.
        node: Path,
    },
    /// Whether a node of an executable graph is enabled.
    Enabled {
        /// The executable graph.
        exec: Name,
        /// The node, in the graph that it was instantiated from.
        node: Path,
    },
    /// Whether a stream's capture is `none`, `active` or `invalidated`.
    Capture {
        /// The stream to ask about.
        stream: Name,
    },
    /// Polls a stream. "Not ready" counts as success: only the legality of the call is tested.
    Stream {
        /// The stream to poll.
        stream: Name,
    },
    /// Polls an event, likewise.
    Event {
        /// The event to poll.
        event: Name,
    },
    /// The value of a semaphore.
    Semaphore {
        /// The semaphore to read.
        semaphore: Name,
    },
    /// Whether the destructor of a user object has run.
    Released {
        /// The user object.
        object: Name,
        /// How many milliseconds the destructor gets.
        wait_ms: u32,
    },
}

impl Query {
    /// The word that names what is asked.
    pub fn keyword(&self) -> &'static str {
        match self {
            Self::Topology { .. } => "topology",
            Self::Parameters { .. } => "parameters",
            Self::Enabled { .. } => "enabled",
            Self::Capture { .. } => "capture",
            Self::Stream { .. } => "stream",
            Self::Event { .. } => "event",
            Self::Semaphore { .. } => "semaphore",
            Self::Released { .. } => "released",
        }
    }
}
