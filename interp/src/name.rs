//! Names, which stand for every handle in a case, and paths into nested graphs.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The name of a buffer, graph, node or any other object of a case. Cheap to clone.
pub type Name = smol_str::SmolStr;

/// A graph or a node, reached from a top-level graph.
///
/// The first name is that graph. The name of a child node stands for the node and also for the
/// graph embedded in it. The name of a conditional node is followed by the name of a body.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Path(Arc<[Name]>);

impl Path {
    /// The path of a top-level graph.
    pub fn root(graph: impl Into<Name>) -> Self {
        Self(Arc::new([graph.into()]))
    }

    /// This path, one name longer.
    pub fn join(&self, name: impl Into<Name>) -> Self {
        self.iter().cloned().chain([name.into()]).collect()
    }

    /// The names after the top-level graph, as case files write them: `nested/work`.
    pub fn relative(&self) -> String {
        self.get(1..).unwrap_or_default().join("/")
    }
}

impl Deref for Path {
    type Target = [Name];

    fn deref(&self) -> &[Name] {
        &self.0
    }
}

impl std::borrow::Borrow<[Name]> for Path {
    fn borrow(&self) -> &[Name] {
        &self.0
    }
}

impl FromIterator<Name> for Path {
    fn from_iter<I: IntoIterator<Item = Name>>(names: I) -> Self {
        Self(names.into_iter().collect())
    }
}

impl From<&[Name]> for Path {
    fn from(names: &[Name]) -> Self {
        Self(names.into())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("/"))
    }
}
