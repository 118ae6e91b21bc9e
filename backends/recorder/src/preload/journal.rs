//! The log as the recorder writes it, with each text, stack and gap stored once.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};

use super::stack::Stack;
use super::writer::Writer;
use crate::log::{Event, Frame, Gap, StackId, TextId};

pub struct Journal {
    pub writer: Writer,
    hasher: RandomState,
    /// The numbers of texts and stacks, by their hashes.
    texts: HashMap<u64, TextId>,
    stacks: HashMap<u64, StackId>,
    gaps: HashSet<Gap>,
    /// How often memory that some graph uses has changed its state.
    pub memory_changes: u64,
}

impl Journal {
    pub fn new(writer: Writer) -> Self {
        let (texts, stacks, gaps) = Default::default();
        Self { writer, hasher: RandomState::new(), texts, stacks, gaps, memory_changes: 0 }
    }

    pub fn append(&mut self, event: Event) {
        let is_about_memory =
            matches!(event, Event::Allocated { .. } | Event::Freed { .. } | Event::Reused { .. });
        self.memory_changes += u64::from(is_about_memory);
        self.writer.append(&event);
    }

    pub fn hash(&self, value: impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }

    pub fn gap(&mut self, gap: Gap) {
        if self.gaps.insert(gap) {
            self.append(Event::Gap { gap });
        }
    }

    pub fn text(&mut self, text: &str) -> TextId {
        if text.is_empty() { 0 } else { self.text_known_as(self.hash(text), text) }
    }

    /// The number of the first text that was given with this `key`.
    pub fn text_known_as(&mut self, key: u64, text: &str) -> TextId {
        let next = self.texts.len() as u64 + 1;
        *self.texts.entry(key).or_insert_with(|| {
            self.writer.append(&Event::Text { text: text.to_owned() });
            next
        })
    }

    pub fn known_text(&self, key: u64) -> Option<TextId> {
        self.texts.get(&key).copied()
    }

    pub fn stack(&mut self, stack: &Stack) -> StackId {
        let Some(frames) = stack else { return 0 };
        let key = self.hash(frames);
        if let Some(&known) = self.stacks.get(&key) {
            return known;
        }
        let frames = frames.iter().map(|it| Frame {
            file: self.text(&it.file),
            position: it.position,
            function: self.text(&it.function),
        });
        let (frames, id) = (frames.collect(), self.stacks.len() as u64 + 1);
        self.append(Event::Stack { frames });
        self.stacks.insert(key, id);
        id
    }
}
