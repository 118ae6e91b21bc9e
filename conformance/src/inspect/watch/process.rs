//! Following the events of one process.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use graphcts_recorder::log::{Event, Failure, Gap, Handle, StackId, TextId};

use super::captures::{Capture, drivers_words};
use super::draft::{Draft, Drafts, Key};
use super::execs::Execs;
use super::finding::{Grade, Kind};
use super::memory::Memory;
use super::stacks::Tables;

/// The most captures that are followed at once. Beyond that, the oldest is taken to be abandoned.
const MOST_CAPTURES: usize = 256;

#[derive(Default)]
pub struct Process {
    pub id: u64,
    pub program: String,
    pub tables: Tables,
    pub drafts: Drafts,
    pub gaps: BTreeSet<Gap>,
    pub execs: Execs,
    /// Each distinct dump that was instantiated, and where that first happened.
    pub instantiated: BTreeMap<TextId, StackId>,
    memory: Memory,
    captures: BTreeMap<u64, Capture>,
    refusals: u64,
}

impl Process {
    pub fn follow(&mut self, event: Event) {
        let Self { tables, drafts, execs, memory, captures, .. } = self;
        match event {
            Event::Process { id, program } => (self.id, self.program) = (id, program),
            Event::Text { text } => tables.texts.push(text),
            Event::Stack { frames } => tables.stacks.push(frames),
            Event::Gap { gap } => {
                memory.lacks_pools |= matches!(gap, Gap::Pools | Gap::PythonModule);
                self.gaps.insert(gap);
            }
            Event::Allocated { allocation } => memory.allocate(allocation),
            Event::Pooled { id } => memory.change(id, |it| it.is_pooled = true),
            Event::Freed { id, stack } => memory.change(id, |it| it.freed = Some(stack)),
            Event::Reused { id, by, stack } => {
                memory.change(id, |it| it.reused = Some((by, stack)))
            }
            Event::Remapped { id } => memory.change(id, |it| it.freed = None),
            Event::CaptureBegan { capture, thread, stack } => {
                if captures.len() == MOST_CAPTURES {
                    captures.pop_first();
                }
                captures.insert(capture, Capture::new(thread, stack));
            }
            Event::CaptureEnded { capture: id, status, stack } => match captures.remove(&id) {
                Some(capture) if status == 0 => capture.report_escapes(id, memory, tables, drafts),
                Some(capture) => capture.report_failure(id, Some(stack), tables, drafts),
                None => {}
            },
            Event::Captured { capture, thread, node, work } => {
                captures.entry(capture).and_modify(|it| it.add(thread, &work));
                execs.set(0, node, Some(Rc::new((work, "captured"))));
            }
            Event::RanOutside { thread, work } => {
                let work = Rc::new(work);
                captures.values_mut().for_each(|it| it.ran_outside(thread, Rc::clone(&work)));
            }
            Event::FailedInCapture { thread, failure } => {
                captures.values_mut().for_each(|it| it.failed(thread, failure));
            }
            Event::NodeSet { exec, node, work } => {
                execs.set(exec, node, Some(Rc::new((work, "node set"))))
            }
            Event::NodesCopied { exec, copies } => execs.copy(exec, &copies),
            Event::NodesDestroyed { nodes } => {
                nodes.into_iter().for_each(|it| execs.set(0, it, None))
            }
            Event::Instantiated { exec, nodes, dump, stack } => {
                execs.instantiate(exec, &nodes, dump, stack);
                self.instantiated.entry(dump).or_insert(stack);
            }
            Event::Updated { exec, nodes } => execs.update(exec, &nodes),
            Event::UpdateRefused { exec, dump, failure } => {
                self.report_refusal(exec, dump, failure)
            }
            Event::Enabled { exec, node, is_enabled } => execs.enable(exec, node, is_enabled),
            Event::ExecDestroyed { exec } => _ = execs.execs.remove(&exec),
            Event::Launched { exec, stack } => execs.launch((exec, stack), memory, tables, drafts),
        }
    }

    /// A program often stops at the first error of a capture, without ending that.
    pub fn finish(&mut self) {
        for (&id, capture) in &self.captures {
            capture.report_failure(id, None, &self.tables, &mut self.drafts);
        }
    }

    fn report_refusal(&mut self, exec: Handle, new: TextId, failure: Failure) {
        let (old, instantiated) =
            self.execs.execs.get(&exec).map_or((0, 0), |it| (it.dump, it.stack));
        let (kind, tables) = (Kind::UpdateRefused, &self.tables);
        let stacks = [failure.stack, 0, 0];
        let key =
            Key { kind, grade: Grade::Note, subject: failure.call, stacks, dumps: [old, new] };
        self.refusals += 1;
        self.drafts.add(key, self.refusals, || Draft {
            title: format!("{} was refused with error {}", tables.text(failure.call), failure.status),
            details: Vec::from_iter(drivers_words(tables, &failure)),
            places: vec![("instantiated", instantiated), ("refused", failure.stack)],
            help: "the executable graph has not been updated, so check the result and instantiate the new graph",
        });
    }
}
