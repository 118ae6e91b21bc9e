//! Findings while a log is being read, before their stacks have names.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use graphcts_recorder::log::{StackId, TextId, shape};
use xxhash_rust::xxh3::Xxh3;

use super::finding::{Finding, Grade, Kind, Place};
use super::stacks::{Frame, Symbols, Tables};
use crate::inspect::dump::kernel_name;

/// The most findings of each grade that one process gets.
pub const MOST_FINDINGS: usize = 1000;

/// What tells one finding from another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub kind: Kind,
    pub grade: Grade,
    /// The kernel, or else the function of the API.
    pub subject: TextId,
    /// The first is where the subject was called.
    pub stacks: [StackId; 3],
    /// The dumps of the old and the new graph of a refused update.
    pub dumps: [TextId; 2],
}

impl Key {
    pub fn new(kind: Kind, grade: Grade, subject: TextId, stacks: [StackId; 3]) -> Self {
        Self { kind, grade, subject, stacks, dumps: [0; 2] }
    }
}

pub struct Draft {
    pub title: String,
    pub details: Vec<String>,
    pub places: Vec<(&'static str, StackId)>,
    pub help: &'static str,
}

pub struct Entry {
    pub key: Key,
    draft: Draft,
    /// The allocations or calls that it stands for.
    instances: HashSet<u64>,
}

#[derive(Default)]
pub struct Drafts {
    pub entries: Vec<Entry>,
    places: HashMap<Key, usize>,
    counts: HashMap<Grade, usize>,
    pub has_overflowed: bool,
}

impl Drafts {
    /// Notes an `instance` of a finding. Only the first one is put into words.
    pub fn add(&mut self, key: Key, instance: u64, draft: impl FnOnce() -> Draft) {
        if let Some(&place) = self.places.get(&key) {
            self.entries[place].instances.insert(instance);
            return;
        }
        let count = self.counts.entry(key.grade).or_default();
        if *count == MOST_FINDINGS {
            self.has_overflowed = true;
            return;
        }
        *count += 1;
        self.places.insert(key.clone(), self.entries.len());
        self.entries.push(Entry { key, draft: draft(), instances: HashSet::from([instance]) });
    }
}

impl Entry {
    pub fn finish(&self, tables: &Tables, symbols: &mut Symbols) -> Finding {
        let (Key { kind, grade, subject, stacks, dumps }, draft) = (self.key.clone(), &self.draft);
        let stacks = stacks.map(|it| symbols.frames(tables, it));
        let lines = stacks.iter().flatten().map(Frame::to_string);
        let mut identity = Xxh3::new();
        (grade.to_string(), tables.text(subject), lines.collect::<String>()).hash(&mut identity);
        dumps.map(|it| shape(tables.text(it))).hash(&mut identity);
        let subject =
            if subject == 0 { String::new() } else { kernel_name::bare(tables.text(subject)) };
        // One of PyTorch's kernels serves many operators, so its name would silence too much.
        let line = stacks[0].iter().find(|it| it.is_own).and_then(Frame::short_line);
        let target =
            line.unwrap_or_else(|| if subject.is_empty() { "*".into() } else { subject.clone() });
        let place = |&(what, stack)| Place { what, frames: symbols.frames(tables, stack) };
        Finding {
            signature: format!("{kind}-{:012x}", identity.digest() >> 16),
            grade,
            kind,
            title: draft.title.clone(),
            count: self.instances.len() as u64,
            subject,
            details: draft.details.clone(),
            places: draft.places.iter().map(place).filter(|it| !it.frames.is_empty()).collect(),
            explanation: Vec::new(),
            help: draft.help,
            suppression: format!("{kind} {target}"),
            suppressed_by: None,
        }
    }
}
