//! `expect` lines: what the author of a case holds the interpreter to. What is `None` is not checked.

use crate::Name;
use crate::rules::Rule;

/// One `expect` line.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expect {
    Call(ExpectCall),
    Memory(ExpectMemory),
    /// The host nodes that have certainly run by this sync, in any order.
    Calls(Vec<Name>),
}

/// The answer to a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ExpectCall {
    /// A status, the result of an update or instantiation, or `skipped`.
    pub outcome: Option<String>,
    pub rule: Option<Rule>,
    /// The error node, relative to its top-level graph. The inner `None` is the null node.
    pub node: Option<Option<String>>,
    pub from: Option<Option<String>>,
    /// What a query answers.
    pub value: Option<String>,
}

/// Bytes of a buffer at a sync.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ExpectMemory {
    pub buffer: Name,
    pub offset: u32,
    pub bytes: Vec<u8>,
}
