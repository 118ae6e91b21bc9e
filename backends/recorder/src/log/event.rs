//! What a log says. A change to the tags or fields here needs a new `VERSION`.

use super::wire::{Wire, stored};

/// The number of an [`Event::Text`], counted from 1. Zero stands for none.
pub type TextId = u64;
/// The number of an [`Event::Stack`], counted from 1. Zero stands for none.
pub type StackId = u64;
/// Allocations are numbered in the order in which they were made. Zero stands for none.
pub type AllocationId = u64;
/// A node, graph or executable graph, as the driver knows it.
pub type Handle = u64;

stored! {
    /// One call on a stack.
    #[derive(Copy)]
    struct Frame {
        file: TextId,
        /// The line in Python, or else the return address within the file.
        position: u64,
        /// Only a frame of Python has one.
        function: TextId,
    }

    /// Who gave memory out.
    #[derive(Copy, Default)]
    enum Origin {
        #[default]
        0 Device,
        1 Pinned,
        /// Physical memory that was mapped into a reserved range of addresses.
        2 Mapping,
        /// A block of PyTorch's caching allocator.
        3 Tensor,
        4 PinnedTensor,
        /// A local variable.
        5 Stack,
        /// Any other host memory. Its extent is not known.
        6 Pageable,
    }

    /// Memory that some node points into.
    #[derive(Copy)]
    struct Allocation {
        id: AllocationId,
        address: u64,
        size: u64,
        origin: Origin,
        stack: StackId,
        /// Whether a capture was open when it was made.
        during_capture: bool,
    }

    /// The reason to take a word for a pointer.
    #[derive(Copy, Default)]
    enum Evidence {
        /// It is the source or the destination of a copy or a memset.
        #[default]
        0 Operand,
        /// It is a whole parameter of a kernel.
        1 Parameter,
        /// It is inside a struct, and points into a tensor that the running operator was given.
        2 OperatorArgument,
        /// It is inside a struct, and no operator was running.
        3 InStruct,
        /// It is inside a struct, and the running operator was given no such tensor.
        4 Leftover,
    }

    /// A word that pointed into an allocation when its node was captured or set.
    #[derive(Copy)]
    struct Pointer {
        address: u64,
        /// The smallest allocation around the address.
        allocation: AllocationId,
        /// If that is a tensor, the driver's allocation that it was cut from.
        segment: AllocationId,
        evidence: Evidence,
        /// Which parameter of a kernel holds it, counted from 0.
        parameter: u64,
    }

    /// A kernel launch, copy or memset.
    struct Work {
        call: TextId,
        kernel: TextId,
        stack: StackId,
        pointers: Vec<Pointer>,
    }

    /// What kind of node a graph has, as far as that matters to its memory.
    #[derive(Copy, Default)]
    enum NodeKind {
        /// A kernel, copy or memset.
        #[default]
        0 Work,
        /// A batch of memory operations, an unknown type, or a node whose inner graphs are unknown.
        1 Unread,
        2 Other,
    }

    #[derive(Copy)]
    struct Node {
        handle: Handle,
        kind: NodeKind,
    }

    /// The node `to` has been given the parameters of `from`.
    #[derive(Copy)]
    struct NodeCopy {
        from: Handle,
        to: Handle,
    }

    /// A call that returned an error.
    #[derive(Copy)]
    struct Failure {
        call: TextId,
        status: u64,
        /// What the driver's own log says of it.
        reason: TextId,
        stack: StackId,
    }

    /// Something that the recorder could not see.
    #[derive(Copy, PartialOrd, Ord)]
    enum Gap {
        0 KernelArguments,
        1 Graph,
        2 Dump,
        3 NewerFunction,
        4 PythonModule,
        5 PythonStack,
        6 Operators,
        7 TensorFrees,
        8 HostFrees,
        9 Pools,
    }

    /// One thing that happened. Threads are numbered by the recorder, and captures by the driver.
    enum Event {
        0 Process { id: u64, program: String },
        1 Text { text: String },
        /// The innermost frame comes first.
        2 Stack { frames: Vec<Frame> },
        3 Gap { gap: Gap },
        4 Allocated { allocation: Allocation },
        /// The segment belongs to one of PyTorch's private pools.
        5 Pooled { id: AllocationId },
        6 Freed { id: AllocationId, stack: StackId },
        /// A new allocation overlaps one that was freed.
        7 Reused { id: AllocationId, by: Origin, stack: StackId },
        /// The very range that was unmapped has been mapped again.
        8 Remapped { id: AllocationId },
        9 CaptureBegan { capture: u64, thread: u64, stack: StackId },
        10 CaptureEnded { capture: u64, status: u64, stack: StackId },
        11 Captured { capture: u64, thread: u64, node: Handle, work: Work },
        /// Work ran on a stream that was not capturing, while another one was.
        12 RanOutside { thread: u64, work: Work },
        13 FailedInCapture { thread: u64, failure: Failure },
        /// A node was added or changed, in `exec` or, if that is zero, in its graph.
        14 NodeSet { exec: Handle, node: Handle, work: Work },
        15 NodesCopied { exec: Handle, copies: Vec<NodeCopy> },
        16 NodesDestroyed { nodes: Vec<Handle> },
        /// The `nodes` include those of children and bodies. `dump` is the driver's DOT text.
        17 Instantiated { exec: Handle, nodes: Vec<Node>, dump: TextId, stack: StackId },
        18 Updated { exec: Handle, nodes: Vec<Node> },
        /// `dump` is the new graph. A refused setter has none.
        19 UpdateRefused { exec: Handle, dump: TextId, failure: Failure },
        20 Enabled { exec: Handle, node: Handle, is_enabled: bool },
        21 ExecDestroyed { exec: Handle },
        /// It is written before the driver is called, so it is there if the launch crashes.
        22 Launched { exec: Handle, stack: StackId },
    }
}
