//! The rule that a call succeeds by when nothing is special about it.

use super::Machine;
use crate::case::{Action, Query};
use crate::op::NodeType;
use crate::rules::Rule;

/// The rule that lets a graph have a node of this type.
fn rule_of_node(node_type: NodeType) -> Rule {
    match node_type {
        NodeType::Kernel
        | NodeType::Memcpy
        | NodeType::Memset
        | NodeType::Host
        | NodeType::Child
        | NodeType::Empty
        | NodeType::EventWait
        | NodeType::EventRecord
        | NodeType::SemaphoreSignal
        | NodeType::SemaphoreWait
        | NodeType::Alloc
        | NodeType::Free
        | NodeType::Batch => Rule::GraphBuild,
        NodeType::Conditional => Rule::ConditionalRuns,
    }
}

impl Machine {
    /// The rule for an `action` that has succeeded without naming one. A runtime fails for refusing
    /// the call only if its vendor promises this rule, and nobody promises [`Rule::CallValid`].
    pub(super) fn rule_of_plain_call(&self, action: &Action) -> Rule {
        // Beside a capture that is not relaxed, these calls do not succeed.
        let unless_capturing =
            |rule| self.captures.first_running().map_or(rule, |_| Rule::CaptureRelaxed);
        match action {
            Action::AddNode { op, .. } => rule_of_node(op.node_type()),
            Action::CreateGraph { .. }
            | Action::AddEdges { .. }
            | Action::RemoveEdges { .. }
            | Action::DestroyGraph { .. } => Rule::GraphBuild,
            Action::Instantiate { .. } | Action::DestroyExec { .. } => Rule::InstantiateSnapshot,
            Action::Enqueue { .. }
            | Action::EnqueueBox { .. }
            | Action::Record { .. }
            | Action::Wait { .. } => Rule::StreamOrder,
            Action::Sync(_) | Action::Query(Query::Stream { .. } | Query::Event { .. }) => {
                unless_capturing(Rule::StreamOrder)
            }
            Action::Allocate
            | Action::AllocateBuffer { .. }
            | Action::Write { .. }
            | Action::Release { .. } => unless_capturing(Rule::CallMemory),
            Action::BeginCapture { .. }
            | Action::BeginCaptureAfter { .. }
            | Action::EndCapture { .. } => Rule::CaptureDefers,
            // These name their rules themselves, or are no calls of the runtime under test.
            Action::CreateHandle { .. }
            | Action::RemoveNode { .. }
            | Action::Retain { .. }
            | Action::SetNode { .. }
            | Action::SetAttributes { .. }
            | Action::Clone { .. }
            | Action::Update { .. }
            | Action::SetExecNode { .. }
            | Action::SetEnabled { .. }
            | Action::Upload { .. }
            | Action::Launch { .. }
            | Action::Signal { .. }
            | Action::Pause { .. }
            | Action::ReleaseObject { .. }
            | Action::CopyAttributes { .. }
            | Action::State(_)
            | Action::Query(_) => Rule::CallValid,
        }
    }
}
