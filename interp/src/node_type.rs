//! The node types, without their parameters.

keywords! {
    /// The type of a node, as the runtimes tell them apart.
    #[non_exhaustive]
    pub enum NodeType {
        Kernel = "kernel",
        Memcpy = "memcpy",
        Memset = "memset",
        Host = "host",
        Child = "child",
        Empty = "empty",
        EventWait = "event-wait",
        EventRecord = "event-record",
        SemaphoreSignal = "semaphore-signal",
        SemaphoreWait = "semaphore-wait",
        Alloc = "alloc",
        Free = "free",
        Batch = "batch",
        Conditional = "conditional",
    }
}
