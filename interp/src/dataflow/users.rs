//! The rule from which edges follow: two uses of the same memory conflict unless both only read.

/// The nodes that have used some memory, in any kind of set.
#[derive(Clone, Debug, Default)]
pub struct Users<S> {
    writers: S,
    all: S,
}

impl<S> Users<S> {
    /// The nodes that a new use must be ordered with. A writer waits for every reader.
    pub fn conflicts(&self, writes: bool) -> &S {
        if writes { &self.all } else { &self.writers }
    }

    /// Notes a use by the node that `insert` puts into a set.
    pub fn note(&mut self, writes: bool, insert: impl Fn(&mut S)) {
        insert(&mut self.all);
        if writes {
            insert(&mut self.writers);
        }
    }
}
