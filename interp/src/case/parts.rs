//! The parts that several kinds of step have in common.

use std::sync::Arc;

use super::{Action, Query, Scope, StateCall};
use crate::op::Op;
use crate::{Name, Path};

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
            Self::BeginCapture { .. } | Self::BeginCaptureAfter { .. } => "begin-capture",
            Self::EndCapture { .. } => "end-capture",
            Self::Write { .. } => "write",
            Self::Signal { .. } => "signal",
            Self::Pause { .. } => "pause",
            Self::Release { .. } => "release",
            Self::Allocate | Self::AllocateBuffer { .. } => "allocate",
            Self::Sync(_) => "sync",
            Self::Query(_) => "query",
            Self::ReleaseObject { .. } => "release-object",
            Self::CopyAttributes { .. } => "copy-attributes",
            Self::EnqueueBox { .. } => "memset",
            Self::State(call) => call.keyword(),
        }
    }

    /// The executable graph that this step makes or uses.
    #[doc(hidden)]
    pub fn exec(&self) -> Option<&Name> {
        match self {
            Self::Instantiate { exec, .. }
            | Self::Update { exec, .. }
            | Self::SetExecNode { exec, .. }
            | Self::SetEnabled { exec, .. }
            | Self::Upload { exec, .. }
            | Self::Launch { exec, .. }
            | Self::DestroyExec { exec }
            | Self::Query(Query::Enabled { exec, .. } | Query::Flags { exec }) => Some(exec),
            Self::CreateGraph { .. }
            | Self::CreateHandle { .. }
            | Self::AddNode { .. }
            | Self::RemoveNode { .. }
            | Self::AddEdges { .. }
            | Self::RemoveEdges { .. }
            | Self::Retain { .. }
            | Self::SetNode { .. }
            | Self::SetAttributes { .. }
            | Self::Clone { .. }
            | Self::DestroyGraph { .. }
            | Self::Enqueue { .. }
            | Self::Record { .. }
            | Self::Wait { .. }
            | Self::BeginCapture { .. }
            | Self::EndCapture { .. }
            | Self::Write { .. }
            | Self::Signal { .. }
            | Self::Pause { .. }
            | Self::Release { .. }
            | Self::Allocate
            | Self::ReleaseObject { .. }
            | Self::CopyAttributes { .. }
            | Self::BeginCaptureAfter { .. }
            | Self::EnqueueBox { .. }
            | Self::AllocateBuffer { .. }
            | Self::State(_)
            | Self::Sync(_)
            | Self::Query(_) => None,
        }
    }

    /// The node parameters that this step carries.
    pub fn op(&self) -> Option<&Arc<Op>> {
        match self {
            Self::AddNode { op, .. }
            | Self::SetNode { op, .. }
            | Self::SetExecNode { op, .. }
            | Self::Enqueue { op, .. } => Some(op),
            Self::CreateGraph { .. }
            | Self::CreateHandle { .. }
            | Self::RemoveNode { .. }
            | Self::AddEdges { .. }
            | Self::RemoveEdges { .. }
            | Self::Retain { .. }
            | Self::SetAttributes { .. }
            | Self::Clone { .. }
            | Self::DestroyGraph { .. }
            | Self::Instantiate { .. }
            | Self::Update { .. }
            | Self::SetEnabled { .. }
            | Self::Upload { .. }
            | Self::Launch { .. }
            | Self::DestroyExec { .. }
            | Self::Record { .. }
            | Self::Wait { .. }
            | Self::BeginCapture { .. }
            | Self::EndCapture { .. }
            | Self::Write { .. }
            | Self::Signal { .. }
            | Self::Pause { .. }
            | Self::Release { .. }
            | Self::Allocate
            | Self::ReleaseObject { .. }
            | Self::CopyAttributes { .. }
            | Self::BeginCaptureAfter { .. }
            | Self::EnqueueBox { .. }
            | Self::AllocateBuffer { .. }
            | Self::State(_)
            | Self::Sync(_)
            | Self::Query(_) => None,
        }
    }

    /// The same, to change them.
    #[doc(hidden)]
    pub fn op_mut(&mut self) -> Option<&mut Op> {
        match self {
            Self::AddNode { op, .. }
            | Self::SetNode { op, .. }
            | Self::SetExecNode { op, .. }
            | Self::Enqueue { op, .. } => Some(Arc::make_mut(op)),
            Self::CreateGraph { .. }
            | Self::CreateHandle { .. }
            | Self::RemoveNode { .. }
            | Self::AddEdges { .. }
            | Self::RemoveEdges { .. }
            | Self::Retain { .. }
            | Self::SetAttributes { .. }
            | Self::Clone { .. }
            | Self::DestroyGraph { .. }
            | Self::Instantiate { .. }
            | Self::Update { .. }
            | Self::SetEnabled { .. }
            | Self::Upload { .. }
            | Self::Launch { .. }
            | Self::DestroyExec { .. }
            | Self::Record { .. }
            | Self::Wait { .. }
            | Self::BeginCapture { .. }
            | Self::EndCapture { .. }
            | Self::Write { .. }
            | Self::Signal { .. }
            | Self::Pause { .. }
            | Self::Release { .. }
            | Self::Allocate
            | Self::ReleaseObject { .. }
            | Self::CopyAttributes { .. }
            | Self::BeginCaptureAfter { .. }
            | Self::EnqueueBox { .. }
            | Self::AllocateBuffer { .. }
            | Self::State(_)
            | Self::Sync(_)
            | Self::Query(_) => None,
        }
    }

    /// The name of the node that this step gives parameters to.
    #[doc(hidden)]
    pub fn node_name(&self) -> Option<&Name> {
        match self {
            Self::AddNode { node, .. }
            | Self::Enqueue { node, .. }
            | Self::EnqueueBox { node, .. } => Some(node),
            Self::SetNode { node, .. } | Self::SetExecNode { node, .. } => node.last(),
            Self::CreateGraph { .. }
            | Self::CreateHandle { .. }
            | Self::RemoveNode { .. }
            | Self::AddEdges { .. }
            | Self::RemoveEdges { .. }
            | Self::Retain { .. }
            | Self::SetAttributes { .. }
            | Self::Clone { .. }
            | Self::DestroyGraph { .. }
            | Self::Instantiate { .. }
            | Self::Update { .. }
            | Self::SetEnabled { .. }
            | Self::Upload { .. }
            | Self::Launch { .. }
            | Self::DestroyExec { .. }
            | Self::Record { .. }
            | Self::Wait { .. }
            | Self::BeginCapture { .. }
            | Self::EndCapture { .. }
            | Self::Write { .. }
            | Self::Signal { .. }
            | Self::Pause { .. }
            | Self::Release { .. }
            | Self::Allocate
            | Self::ReleaseObject { .. }
            | Self::CopyAttributes { .. }
            | Self::BeginCaptureAfter { .. }
            | Self::AllocateBuffer { .. }
            | Self::State(_)
            | Self::Sync(_)
            | Self::Query(_) => None,
        }
    }

    /// The graph whose block this step is written in.
    #[doc(hidden)]
    pub fn block(&self) -> Option<&Path> {
        match self {
            Self::CreateHandle { graph, .. }
            | Self::AddNode { graph, .. }
            | Self::RemoveNode { graph, .. }
            | Self::AddEdges { graph, .. }
            | Self::RemoveEdges { graph, .. }
            | Self::ReleaseObject { graph, .. }
            | Self::Retain { graph, .. } => Some(graph),
            Self::CreateGraph { .. }
            | Self::SetNode { .. }
            | Self::SetAttributes { .. }
            | Self::Clone { .. }
            | Self::DestroyGraph { .. }
            | Self::Instantiate { .. }
            | Self::Update { .. }
            | Self::SetExecNode { .. }
            | Self::SetEnabled { .. }
            | Self::Upload { .. }
            | Self::Launch { .. }
            | Self::DestroyExec { .. }
            | Self::Enqueue { .. }
            | Self::Record { .. }
            | Self::Wait { .. }
            | Self::BeginCapture { .. }
            | Self::EndCapture { .. }
            | Self::Write { .. }
            | Self::Signal { .. }
            | Self::Pause { .. }
            | Self::Release { .. }
            | Self::Allocate
            | Self::CopyAttributes { .. }
            | Self::BeginCaptureAfter { .. }
            | Self::EnqueueBox { .. }
            | Self::AllocateBuffer { .. }
            | Self::State(_)
            | Self::Sync(_)
            | Self::Query(_) => None,
        }
    }

    /// The stream and the graph of the capture that this step begins.
    #[doc(hidden)]
    pub fn capture_begun(&self) -> Option<(&Name, &Path)> {
        match self {
            Self::BeginCapture { stream, graph, .. }
            | Self::BeginCaptureAfter { stream, graph, .. } => Some((stream, graph)),
            _ => None,
        }
    }

    /// The stream that this step names.
    #[doc(hidden)]
    pub fn stream(&self) -> Option<&Name> {
        match self {
            Self::Upload { stream, .. }
            | Self::Launch { stream, .. }
            | Self::Enqueue { stream, .. }
            | Self::EnqueueBox { stream, .. }
            | Self::Record { stream, .. }
            | Self::Wait { stream, .. }
            | Self::BeginCapture { stream, .. }
            | Self::BeginCaptureAfter { stream, .. }
            | Self::EndCapture { stream }
            | Self::Sync(Scope::Stream(stream))
            | Self::State(StateCall::CaptureAfter { stream, .. })
            | Self::Query(Query::Capture { stream } | Query::Stream { stream }) => Some(stream),
            _ => None,
        }
    }
}
