//! Handles by name. The player looks several up for each call, while the runtime waits.

use graphcts_interp::Name;
use rustc_hash::FxHashMap;

use super::raw::{Error, Result};

pub(super) struct Named<T>(FxHashMap<Name, T>);

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T> Named<T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(FxHashMap::with_capacity_and_hasher(capacity, Default::default()))
    }

    #[inline]
    pub fn get(&self, name: &str) -> Result<&T> {
        self.0.get(name).ok_or_else(|| lost(name))
    }

    #[inline]
    pub fn get_mut(&mut self, name: &str) -> Result<&mut T> {
        self.0.get_mut(name).ok_or_else(|| lost(name))
    }

    pub fn insert(&mut self, name: &Name, value: T) {
        self.0.insert(name.clone(), value);
    }

    pub fn take(&mut self, name: &str) -> Result<T> {
        self.0.remove(name).ok_or_else(|| lost(name))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &T)> {
        self.0.iter()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        self.0.drain().map(|(_, value)| value)
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

#[cold]
pub(super) fn lost(name: impl std::fmt::Display) -> Error {
    Error::Lost(name.to_string())
}
