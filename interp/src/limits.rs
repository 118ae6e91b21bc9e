//! How large a case may be. Past a limit it is refused quickly, and never reaches a device.

/// The bytes of one case file.
pub const FILE_BYTES: usize = 16 << 20;

/// Blocks inside each other in a case file.
pub const BRACE_DEPTH: usize = 16;

/// Child graphs and conditional bodies inside each other.
pub const NESTING: usize = 128;

/// The nodes of one graph, with its children expanded.
pub const NODES: usize = 2_000_000;

/// The bytes of all buffers of a case together.
pub const BUFFER_BYTES: u64 = 320 << 20;

/// The bytes of all buffers in the `symbol` space together.
pub const SYMBOL_BYTES: u64 = 16 << 10;

/// The conditions that kernels set in one case, which bounds the rounds of its loops.
pub const LOOP_ROUNDS: u32 = 100_000;

/// One delay or pause, in microseconds.
pub const DELAY_US: u32 = 1_000_000;

/// All delays and pauses that a case runs, in microseconds.
pub const TOTAL_DELAY_US: u64 = 30_000_000;

/// The threads of one kernel launch.
pub const THREADS: u64 = 1 << 32;

/// The operations that one case runs or copies: nodes times launches, roughly.
pub const OPERATIONS: usize = 6_000_000;

/// The bytes that the operations of one case read and write. A separate range counts as 64 more.
pub const TRAFFIC_BYTES: u64 = 4 << 30;

/// The bytes that the syncs of one case read back.
pub const OBSERVED_BYTES: u64 = 640 << 20;

/// The buffers in the `symbol` space.
pub const SYMBOLS: usize = 32;

/// The ranges of bytes in all buffers that were last written or read by different operations.
pub const RANGES: usize = 2_000_000;
