//! Every rule: its id, its basis, what it does and one sentence. Ids are stable.

use super::Basis::{self, Both, Cuda, Observed, Unspecified};
use super::Effect::{self, Allows, Refuses, RefusesUpdate, RefusesWith, Undefined};
use crate::trace::{Reason, Status};

macro_rules! catalogue {
    ($($name:ident $id:literal, $basis:expr, $effect:expr, $text:literal;)*) => {
        keywords! {
            /// A rule of the reference. It is displayed as its id.
            #[non_exhaustive]
            pub enum Rule { $(#[doc = $text] $name = $id,)* }
        }

        impl Rule {
            #[doc(hidden)]
            pub fn basis(self) -> Basis {
                match self { $(Self::$name => $basis,)* }
            }

            #[doc(hidden)]
            pub fn effect(self) -> Effect {
                match self { $(Self::$name => $effect,)* }
            }

            /// The rule in one sentence.
            pub fn text(self) -> &'static str {
                match self { $(Self::$name => $text,)* }
            }
        }
    };
}

const INVALID: Effect = Refuses(Status::INVALID_VALUE);
const UNSUPPORTED: Effect = Refuses(Status::NOT_SUPPORTED);
const TOPOLOGY: Effect = RefusesUpdate(Reason::TopologyChanged);
const PARAMETERS: Effect = RefusesUpdate(Reason::ParametersChanged);
const ATTRIBUTES: Effect = RefusesUpdate(Reason::AttributesChanged);

catalogue! {
    CallValid "call.valid", Both, Allows,
        "A call that breaks no rule succeeds.";

    NodeReservedZero "node.reserved-zero", Cuda, INVALID,
        "The reserved fields and unused bytes of node parameters must be zero.";
    NodeKnownType "node.known-type", Observed, INVALID,
        "A node must have a type, and a conditional a kind, that the runtime knows.";
    NodeNullOperand "node.null-operand", Observed, INVALID,
        "A destination, an event or a host function must not be null.";
    NodeNullContext "node.null-context", Observed, Allows,
        "A copy or memset with a null context uses the current one.";
    NodeEmptyList "node.empty-list", Observed, Allows,
        "A batch or a list of semaphores may be empty.";
    NodeRemove "node.remove", Both, Allows,
        "Removing a node removes its edges, and does not connect its neighbours.";

    KernelFunction "kernel.function", Observed, Refuses(Status::INVALID_HANDLE),
        "A kernel node needs a function.";
    KernelLaunchShape "kernel.launch-shape", Observed, INVALID,
        "No side of the grid or block is zero, the grid is at most 2^31-1 by 65,535 by 65,535, and the block at most 1,024 threads and 64 deep.";
    KernelSharedLimit "kernel.shared-limit", Observed, INVALID,
        "A block has at most 48 KiB of shared memory unless its function opts in to more.";
    KernelArgumentsGiven "kernel.arguments-given", Observed, INVALID,
        "A function that takes arguments must be given them.";
    KernelArgumentsOnce "kernel.arguments-once", Cuda, INVALID,
        "Arguments come as a pointer array or as a packed buffer, never as both.";
    KernelPackedArguments "kernel.packed-arguments", Cuda, Allows,
        "Arguments may come as one packed buffer in `extra`, which is copied during the call.";
    KernelAttributes "kernel.attributes", Observed, Allows,
        "A kernel node may be cooperative, have any priority and run in clusters.";
    KernelCooperativeSize "kernel.cooperative-size", Observed,
        Refuses(Status::COOPERATIVE_LAUNCH_TOO_LARGE),
        "All blocks of a cooperative kernel must fit on the device at once.";
    KernelCooperativeArguments "kernel.cooperative-arguments", Observed, INVALID,
        "A cooperative kernel takes its arguments as a pointer array, not as a packed buffer.";
    KernelClusterShape "kernel.cluster-shape", Observed, Refuses(Status::INVALID_CLUSTER_SIZE),
        "A cluster has at most 8 blocks, and its sides divide those of the grid.";

    MemcpyExtent "memcpy.extent", Observed, INVALID,
        "A copy node must copy at least one byte.";
    MemcpyPitch "memcpy.pitch", Cuda, INVALID,
        "A pitch that is given covers the x position and the width, and a slice height covers the y position and the rows.";
    MemcpyDense "memcpy.dense", Observed, Allows,
        "A pitch or slice height of zero stands for dense rows or slices.";
    MemcpyInBounds "memcpy.in-bounds", Observed, INVALID,
        "Both operands of a copy lie within their allocations.";
    MemcpyMemoryType "memcpy.memory-type", Observed, INVALID,
        "Pageable memory cannot be given as device memory.";
    MemcpyMappedAsDevice "memcpy.mapped-as-device", Observed, Allows,
        "Pinned memory may be given as device memory.";
    MemcpyOverlap "memcpy.overlap", Both, Undefined,
        "The source and destination of a copy must not overlap, even if it never runs.";

    MemsetElementSize "memset.element-size", Cuda, INVALID,
        "A memset element has 1, 2 or 4 bytes.";
    MemsetExtent "memset.extent", Observed, INVALID,
        "A memset node must set at least one element.";
    MemsetAlignment "memset.alignment", Observed, INVALID,
        "The destination of a memset is aligned to its element size.";
    MemsetPitch "memset.pitch", Observed, INVALID,
        "With several rows, the pitch covers a row and is a multiple of the element size.";
    MemsetReachable "memset.reachable", Observed, INVALID,
        "A memset cannot write pageable memory.";
    MemsetInBounds "memset.in-bounds", Observed, INVALID,
        "Every row of a memset lies within the allocation.";
    MemsetHostMemory "memset.host-memory", Observed, Allows,
        "A memset may write pinned or registered host memory.";
    MemsetWideValue "memset.wide-value", Unspecified, Allows,
        "The bits of a memset value that do not fit an element are dropped.";

    BatchAlignment "batch.alignment", Observed, INVALID,
        "Each word of a batch is aligned to its size.";
    BatchWriteFlags "batch.write-flags", Cuda, INVALID,
        "A write in a batch node cannot waive its memory barrier.";

    EdgeSameGraph "edge.same-graph", Cuda, INVALID,
        "Both ends of an edge are nodes of the graph that gets it.";
    EdgeNotSelf "edge.not-self", Observed, INVALID,
        "No edge leads from a node to itself.";
    EdgeUnique "edge.unique", Cuda, INVALID,
        "Two nodes have at most one edge in each direction, whatever its data.";
    EdgeData "edge.data", Cuda, INVALID,
        "An edge has a known type and port and no reserved bits. Only kernels have ports, a programmatic edge joins two kernels through a port, and the trigger port needs a programmatic edge.";
    EdgeEarlyStart "edge.early-start", Observed, Allows,
        "An edge from a port orders its target only after what its source waited for, not after the source's writes.";
    EdgeExists "edge.exists", Cuda, INVALID,
        "Only an edge that exists can be removed.";
    EdgeRemoveData "edge.remove-data", Cuda, INVALID,
        "Removing an edge takes the data that it was added with.";
    EdgePartialCall "edge.partial-call", Unspecified, Allows,
        "When a call with several edges is refused for a duplicate or missing one, the edges before it stay changed.";

    ChildSnapshot "child.snapshot", Both, Allows,
        "A child node embeds a copy of its graph. The copy runs after the node's dependencies, and its successors wait for all of it.";
    ChildMove "child.move", Cuda, Allows,
        "A child node can take a graph over in place of copying it, and may then hold alloc and free nodes.";
    ChildContents "child.contents", Cuda, UNSUPPORTED,
        "A child graph has no conditional nodes or handles, and a copied one has no alloc or free nodes.";
    ChildOwned "child.owned", Cuda, UNSUPPORTED,
        "A moved child graph or a conditional body cannot become a child of another node.";

    GraphClone "graph.clone", Both, Allows,
        "A clone has the nodes, parameters and edges of its original.";
    GraphCloneContents "graph.clone-contents", Cuda, UNSUPPORTED,
        "A graph with alloc, free or conditional nodes, or with conditional handles, cannot be cloned.";
    GraphDestroyOwned "graph.destroy-owned", Cuda, INVALID,
        "An embedded graph or a body is destroyed only with its node.";
    GraphListing "graph.listing", Both, Allows,
        "A graph reports the nodes, types and edges that it was given.";
    GraphListingOrder "graph.listing-order", Observed, Allows,
        "Nodes are listed in creation order and dependencies in insertion order. Removing a dependency moves the last one into its place.";
    GraphGetParameters "graph.get-parameters", Both, Allows,
        "A getter returns the parameters that the node was last given.";
    GraphSetParameters "graph.set-parameters", Both, Allows,
        "A setter on a graph changes that graph, and no executable graph made from it.";
    GraphUserObject "graph.user-object", Cuda, Allows,
        "A user object lives while a graph, a copy of it or an unfinished launch holds it. An update swaps the old graph's objects for the new one's.";
    GraphUserObjectRelease "graph.user-object-release", Observed, Allows,
        "The destructor of a user object runs soon after its last holder is gone.";

    AllocSize "alloc.size", Observed, INVALID,
        "An alloc node asks for at least one byte.";
    AllocInChild "alloc.in-child", Cuda, UNSUPPORTED,
        "Alloc and free nodes cannot be added to a graph that is already embedded as a child.";
    AllocNoRemoval "alloc.no-removal", Cuda, UNSUPPORTED,
        "Nodes and edges cannot be removed from a graph with alloc or free nodes.";
    AllocLifetime "alloc.lifetime", Both, Allows,
        "An allocation lives from its alloc node until it is freed, beyond its launch, executable graph and graph.";
    AllocAutoFree "alloc.auto-free", Cuda, Allows,
        "With auto-free, a launch first frees what earlier launches of the same nodes left allocated.";
    FreeTarget "free.target", Cuda, INVALID,
        "A free node takes the address that an alloc node returned.";
    FreeOnce "free.once", Cuda, INVALID,
        "An allocation is freed once in its own graph, or else only in other graphs.";
    FreeHidesAddress "free.hides-address", Observed, INVALID,
        "Once its own graph frees an allocation, no copy or memset node can be created on it, wherever it would be placed.";
    FreeLive "free.live", Observed, INVALID,
        "Only a live allocation can be freed, by the host or by launching another graph.";

    ConditionalBodyCount "conditional.body-count", Cuda, INVALID,
        "An IF has one or two bodies, a WHILE one and a SWITCH at least one.";
    ConditionalHandle "conditional.handle", Observed, INVALID,
        "A conditional node takes a handle of its own top-level graph that no other node has.";
    ConditionalContext "conditional.context", Observed, Refuses(Status::INVALID_CONTEXT),
        "A conditional node needs a context.";
    ConditionalRuns "conditional.runs", Cuda, Allows,
        "An IF or SWITCH reads its handle once and runs at most one body; a WHILE reads it before each round. A default is applied once, when a launch starts.";
    ConditionalInChild "conditional.in-child", Observed, Allows,
        "A conditional node can be added to a graph that is already embedded as a child.";

    InstantiateFlags "instantiate.flags", Observed,
        RefusesWith(Status::INVALID_VALUE, Reason::Error),
        "Only known flags may be set. Device launch excludes auto-free and needs a graph with a node.";
    InstantiateOptions "instantiate.options", Cuda, Allows,
        "Uploading, at instantiation or later, and per-node priorities change no result.";
    InstantiateTopLevel "instantiate.top-level", Observed,
        RefusesWith(Status::NOT_SUPPORTED, Reason::Error),
        "A moved child graph or a conditional body cannot be instantiated by itself.";
    InstantiateOnce "instantiate.once", Cuda, RefusesWith(Status::NOT_SUPPORTED, Reason::Error),
        "A graph with alloc, free or conditional nodes has one executable graph at a time.";
    InstantiateAcyclic "instantiate.acyclic", Cuda,
        RefusesWith(Status::INVALID_VALUE, Reason::InvalidStructure),
        "A graph has no cycle. Cycles are found only here, and the oldest node on or behind one is blamed.";
    InstantiateHandlesUsed "instantiate.handles-used", Observed,
        RefusesWith(Status::INVALID_VALUE, Reason::HandleUnused),
        "Every conditional handle belongs to a node.";
    InstantiateBodyNodes "instantiate.body-nodes", Cuda,
        RefusesWith(Status::INVALID_VALUE, Reason::NodeOperationNotSupported),
        "A conditional body holds only kernel, copy, memset, empty, child and conditional nodes, at any depth.";
    InstantiateBodyPageable "instantiate.body-pageable", Observed,
        RefusesWith(Status::INVALID_VALUE, Reason::MultipleContexts),
        "A copy in a conditional body cannot use pageable memory.";
    InstantiateDeviceNodes "instantiate.device-nodes", Cuda,
        RefusesWith(Status::INVALID_VALUE, Reason::NodeOperationNotSupported),
        "A graph for device launch holds only kernel, copy, memset and child nodes.";

    LaunchOrder "launch.order", Both, Allows,
        "A launch runs each node once, after its dependencies, and in order with the other work of its stream.";
    LaunchExecOrder "launch.exec-order", Cuda, Allows,
        "Launches of one executable graph run one after another, whatever their streams.";
    LaunchInFlight "launch.in-flight", Cuda, Allows,
        "Changing or destroying an executable graph does not touch the launches already made.";
    LaunchAllocationFree "launch.allocation-free", Cuda, INVALID,
        "Without auto-free, a graph cannot be launched while one of its allocations is live.";
    EventOrder "event.order", Both, Allows,
        "A wait for an event, on a stream or as a node, follows the last record that was enqueued before it. With none it does not wait.";
    WaitBlocks "wait.blocks", Cuda, Allows,
        "A semaphore or memory wait holds its successors back until its condition is met.";

    EnableType "enable.type", Cuda, INVALID,
        "Only kernel, copy and memset nodes can be enabled, disabled or asked about it.";
    EnableSkips "enable.skips", Both, Allows,
        "A disabled node does nothing, and keeps the order of its neighbours.";
    EnableSurvives "enable.survives", Observed, Allows,
        "A disabled node stays disabled through updates and setters, and takes their parameters.";

    UpdateSource "update.source", Cuda, RefusesWith(Status::INVALID_VALUE, Reason::Error),
        "The new graph is not null, a moved child graph or a conditional body.";
    UpdateIdentical "update.identical", Both, Allows,
        "An update to a graph with the same construction and parameters succeeds.";
    UpdatePairing "update.pairing", Observed, Allows,
        "Nodes pair by position: sinks newest first, then breadth first through the dependency lists. Graphs that were built differently update if that pairing fits.";
    UpdateNodeCount "update.topology.node-count", Cuda, TOPOLOGY,
        "Both graphs have the same number of nodes, and so has each pair of children or bodies. No node is blamed.";
    UpdateSinkCount "update.topology.sink-count", Cuda, TOPOLOGY,
        "Both graphs have the same number of sinks. If the new one has more, its first unpaired sink is blamed.";
    UpdateDependencyCount "update.topology.dependency-count", Cuda, TOPOLOGY,
        "Paired nodes have the same number of dependencies.";
    UpdateDependencyPairing "update.topology.dependency-pairing", Cuda, TOPOLOGY,
        "The dependencies of paired nodes pair by position, in agreement with the pairs so far. The node and the dependency are blamed.";
    UpdateEdgeData "update.topology.edge-data", Observed, TOPOLOGY,
        "Paired edges have the same data. The node and the dependency are blamed.";
    UpdateLegacyPairing "update.legacy.pairing", Observed, Allows,
        "The four-argument update call pairs nodes by creation order instead, checks them oldest first, and ignores the order of dependencies. A removed node must pair with a removed one.";
    UpdateLegacyNodesMade "update.legacy.nodes-made", Observed, RefusesUpdate(Reason::NotSupported),
        "For the four-argument call, as many nodes were made in both graphs, removed ones included. No node is blamed.";
    UpdateLegacySuccessors "update.legacy.successors", Observed, TOPOLOGY,
        "For the four-argument call, paired nodes have edges to paired nodes, with the same data.";
    UpdateNodeType "update.node-type", Cuda, RefusesUpdate(Reason::NodeTypeChanged),
        "Paired nodes have the same type.";
    UpdateKernelParameters "update.kernel.parameters", Cuda, Allows,
        "The function, arguments, grid, block and shared memory of a kernel may change.";
    UpdateKernelCooperative "update.kernel.cooperative", Cuda, ATTRIBUTES,
        "A kernel cannot become cooperative or cease to be.";
    UpdateKernelPriority "update.kernel.priority", Cuda, ATTRIBUTES,
        "With per-node priorities, the priority that a kernel asks for cannot change.";
    UpdateKernelCluster "update.kernel.cluster", Unspecified, Allows,
        "An update that changes the cluster size may be refused. If it succeeds, the new size applies.";
    UpdateMemcpyLinear "update.memcpy.linear", Cuda, Allows,
        "The addresses and size of a copy with one dimension may change.";
    UpdateMemcpyMemoryType "update.memcpy.memory-type", Cuda, PARAMETERS,
        "The memory type that a copy gives for each operand cannot change.";
    UpdateMemcpyMultiDimensional "update.memcpy.multi-dimensional", Observed, PARAMETERS,
        "A copy with two or three dimensions cannot change at all, and no other copy can become one.";
    UpdateMemcpyPool "update.memcpy.pool", Observed, PARAMETERS,
        "An operand of a copy cannot move into or out of pool and graph memory.";
    UpdateMemcpyToPageable "update.memcpy.to-pageable", Cuda, PARAMETERS,
        "An operand of a copy cannot move from device memory to pageable memory, nor in a conditional body from any other.";
    UpdateOperandMapping "update.operand-mapping", Observed, Allows,
        "Otherwise an operand of a copy or memset may move to another kind of memory.";
    UpdateMemsetValue "update.memset.value", Cuda, Allows,
        "The address and value of a memset may change.";
    UpdateMemset1dSize "update.memset.1d-size", Unspecified, Allows,
        "The width and element size of a memset with one row may change, or the runtime may refuse.";
    UpdateMemset2dShape "update.memset.2d-shape", Cuda, PARAMETERS,
        "The width, height, pitch and element size of a memset with several rows cannot change, and no other memset can become one.";
    UpdateHost "update.host", Cuda, Allows,
        "The function and data of a host node may change.";
    UpdateEvent "update.event", Cuda, Allows,
        "The event of a record or wait node may change.";
    UpdateBatchShape "update.batch.shape", Cuda, PARAMETERS,
        "The number, kinds and widths of the operations in a batch cannot change, nor the kind of a barrier.";
    UpdateBatchOperands "update.batch.operands", Cuda, Allows,
        "The addresses, values and comparisons in a batch may change.";
    UpdateSemaphoreCount "update.semaphore.count", Cuda, PARAMETERS,
        "The number of semaphores of a node cannot change.";
    UpdateSemaphoreValues "update.semaphore.values", Cuda, Allows,
        "The semaphores of a node and their values may change.";
    UpdateConditionalShape "update.conditional.shape", Cuda, RefusesUpdate(Reason::NotSupported),
        "The kind of a conditional node and the number of its bodies cannot change.";
    UpdateConditionalHandle "update.conditional.handle", Observed,
        RefusesUpdate(Reason::NotSupported),
        "Paired conditional nodes have handles that were created at the same position in their top-level graphs.";
    UpdateConditionalDefault "update.conditional.default", Cuda, Allows,
        "The defaults of conditional handles are taken from the new graph.";
    UpdateAllocation "update.allocation", Observed, Allows,
        "An update adopts the allocations of the new graph, whatever their sizes, and the limit of one executable graph moves there. An old live allocation stays live.";
    UpdateAllocationOnce "update.allocation-once", Observed,
        RefusesWith(Status::NOT_SUPPORTED, Reason::Error),
        "A graph with alloc or free nodes cannot update one executable graph while it has another.";

    SetParameters "set.parameters", Both, Allows,
        "A setter changes one node of an executable graph, within the update rules of its type, and leaves its attributes and its source graph alone.";
    SetKnownNode "set.known-node", Cuda, INVALID,
        "An executable graph is addressed by the nodes that its source graph had at instantiation, also after updates.";
    SetNestedNode "set.nested-node", Observed, Allows,
        "A node inside a child graph or a conditional body can be set, enabled and disabled like any other.";
    SetSameType "set.same-type", Observed, INVALID,
        "A setter takes parameters of the node's own type.";
    SetFixedType "set.fixed-type", Cuda, UNSUPPORTED,
        "Alloc, free and conditional nodes have no setter.";
    SetEmpty "set.empty", Observed, Allows,
        "The generic setter succeeds on an empty node.";
    SetChild "set.child", Cuda, Allows,
        "The setter of a child node gives each node inside it the parameters of the node created at the same position in another graph.";
    SetChildTopology "set.child-topology", Cuda, Refuses(Status::UPDATE_FAILURE),
        "That graph has the same node types in the same creation order, and the same edges in any order, as the child had at instantiation. It has no alloc, free or conditional nodes.";

    CaptureDefers "capture.defers", Both, Allows,
        "Work on a capturing stream does not run. It becomes a node after the stream's last one and after those that the stream waited for.";
    CaptureSinkOrder "capture.sink-order", Observed, Allows,
        "When a capture ends, each sink becomes the newest in turn, in the order in which the stream waited for them.";
    CaptureEmptyWork "capture.empty-work", Observed, Allows,
        "A copy or memset of no bytes on a stream succeeds, and under capture makes no node.";
    CaptureBeginIdle "capture.begin-idle", Cuda, Refuses(Status::ILLEGAL_STATE),
        "A capture begins only on a stream that is not capturing.";
    CaptureEndActive "capture.end-active", Observed, Refuses(Status::ILLEGAL_STATE),
        "A capture ends only on a stream that is capturing.";
    CaptureJoined "capture.joined", Cuda, Refuses(Status::CAPTURE_UNJOINED),
        "At its end, the stream that began a capture has waited for the work of every stream that joined it.";
    CaptureNoSync "capture.no-sync", Cuda, Refuses(Status::CAPTURE_UNSUPPORTED),
        "A capturing stream cannot be synchronised or polled, nor can the whole device. The attempt invalidates the capture.";
    CaptureNoLaunch "capture.no-launch", Observed, Refuses(Status::CAPTURE_UNSUPPORTED),
        "A graph cannot be launched on a capturing stream. The attempt invalidates the capture.";
    CaptureUnsafeCall "capture.unsafe-call", Cuda, Refuses(Status::CAPTURE_UNSUPPORTED),
        "Unless a capture is relaxed, its thread cannot allocate device memory or synchronise other streams. The attempt invalidates the capture.";
    CaptureCapturedEvent "capture.captured-event", Cuda, Refuses(Status::CAPTURED_EVENT),
        "An event that was recorded in a running capture cannot be synchronised or polled. The attempt invalidates the capture.";
    CaptureStaleEvent "capture.stale-event", Observed, INVALID,
        "An event that was last recorded in a finished capture cannot be waited for or polled.";
    CaptureIsolation "capture.isolation", Cuda, Refuses(Status::CAPTURE_ISOLATION),
        "A capturing stream cannot wait for work outside the capture. The attempt invalidates the capture.";
    CaptureMerge "capture.merge", Cuda, Refuses(Status::CAPTURE_MERGE),
        "A capturing stream cannot wait for another capture. The attempt invalidates both.";
    CaptureInvalidated "capture.invalidated", Cuda, Refuses(Status::CAPTURE_INVALIDATED),
        "An invalidated capture takes no more work, and ends without a graph. Its streams are usable again after that. Refused work invalidates a capture too.";

    CaseWellFormed "case.well-formed", Unspecified, Undefined,
        "A case uses only names that it has created and not destroyed, gives each kernel the memory that it needs, and ends every capture.";
    CaseLimits "case.limits", Unspecified, Undefined,
        "A case stays within the stated limits on size, nesting, loop rounds and delays.";
    CaseOutsideModel "case.outside-model", Unspecified, Undefined,
        "A case makes no call whose outcome depends on what the model leaves out, such as which address an allocation gets.";
    RaceWriteRead "race.write-read", Both, Undefined,
        "A read and a write of the same byte or conditional handle are ordered by edges, streams, events, waits or syncs.";
    RaceWriteWrite "race.write-write", Both, Undefined,
        "Two writes of the same byte, conditional handle or semaphore are ordered likewise. Allocating and freeing count as writes.";
    MemoryUninitialised "memory.uninitialised", Both, Undefined,
        "The bytes of a graph allocation, and a conditional handle without a default, are written before they are read.";
    MemoryLifetime "memory.lifetime", Both, Undefined,
        "A graph allocation is used only between its alloc and its free.";
    StreamHostCopy "stream.host-copy", Both, Undefined,
        "Outside a graph, a copy has a device operand and no pageable one, since other copies need not keep stream order.";
    SemaphoreIncreases "semaphore.increases", Both, Undefined,
        "Each signal raises its timeline semaphore.";
    WaitReleased "wait.released", Cuda, Undefined,
        "A wait that can block is released by the host, before it makes any other call. The runtime cannot see such an order, and may deadlock on any other.";
}
