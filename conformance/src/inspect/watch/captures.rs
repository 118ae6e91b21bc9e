//! The findings about a capture: work that escaped it, and the call that invalidated it.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use graphcts_recorder::log::{AllocationId, Failure, Origin, StackId, Work};

use super::draft::{Draft, Drafts, Key};
use super::finding::{Grade, Kind};
use super::memory::{self, Memory};
use super::stacks::Tables;

/// What a call answers once an earlier one has invalidated the capture.
const INVALIDATED: u64 = 901;

/// What the errors of capture mean. Both vendors number them alike.
fn meaning(status: u64) -> Option<&'static str> {
    Some(match status {
        900 => "it is not allowed while a stream is capturing",
        902 => "it would have merged two captures",
        903 => "the capture was begun on another stream",
        904 => "a stream that was forked from the capture was not joined again",
        905 => "it would have made the graph depend on work outside the capture",
        906 => "it uses the legacy default stream, which would wait for the capturing one",
        907 => "its event was last recorded in a capture",
        908 => "the capture was begun by another thread",
        _ => return None,
    })
}

/// A capture that has not ended.
pub struct Capture {
    began: StackId,
    /// The thread that began it, and those that have added to it.
    threads: HashSet<u64>,
    /// The best evidence that its nodes use each allocation, and the call that gives that.
    used: HashMap<AllocationId, (Grade, StackId)>,
    is_empty: bool,
    outside: Vec<(u64, Rc<Work>)>,
    failures: Vec<(u64, Failure)>,
}

impl Capture {
    pub fn new(thread: u64, began: StackId) -> Self {
        let (used, outside, failures) = Default::default();
        Self { began, threads: HashSet::from([thread]), used, is_empty: true, outside, failures }
    }

    pub fn add(&mut self, thread: u64, work: &Work) {
        self.threads.insert(thread);
        self.is_empty = false;
        for pointer in &work.pointers {
            let new = (memory::grade(pointer.evidence), work.stack);
            let best = self.used.entry(pointer.allocation).or_insert(new);
            *best = new.min(*best);
        }
    }

    pub fn ran_outside(&mut self, thread: u64, work: Rc<Work>) {
        self.outside.push((thread, work));
    }

    pub fn failed(&mut self, thread: u64, failure: Failure) {
        self.failures.push((thread, failure));
    }

    /// Reports the work that ran beside a capture that has succeeded.
    pub fn report_escapes(&self, id: u64, memory: &Memory, tables: &Tables, drafts: &mut Drafts) {
        for (thread, work) in &self.outside {
            let is_own = self.threads.contains(thread);
            let shared = work.pointers.iter().filter_map(|pointer| {
                let &(in_graph, captured) = self.used.get(&pointer.allocation)?;
                let allocation = memory.lives.get(&pointer.allocation)?.allocation;
                // Other threads may read the same inputs, and a library may fill a table on first use.
                let is_set_up = allocation.during_capture && allocation.origin == Origin::Device;
                let doubt = if is_own && !is_set_up { Grade::Error } else { Grade::Suspect };
                Some((
                    memory::grade(pointer.evidence).max(in_graph).max(doubt),
                    allocation,
                    captured,
                ))
            });
            let shared = shared.min_by_key(|it| it.0).filter(|it| it.0 != Grade::Note);
            if shared.is_none() && !is_own {
                continue;
            }
            let grade =
                if self.is_empty { Grade::Error } else { shared.map_or(Grade::Note, |it| it.0) };
            let subject = memory::subject(work);
            let key = Key::new(Kind::EscapedWork, grade, subject, [work.stack, 0, 0]);
            drafts.add(key, id, || {
                let mut places = vec![("capture began", self.began), ("ran outside", work.stack)];
                let mut details = vec![match self.is_empty {
                    true => "the capture recorded no kernel, copy or memset at all".to_owned(),
                    false => "it shares no buffer with the graph".to_owned(),
                }];
                if let Some((_, allocation, captured)) = shared {
                    places.extend([("allocated", allocation.stack), ("captured", captured)]);
                    details[0] = format!("it shares {} with the graph", memory::describe(allocation));
                }
                details.extend((!is_own).then(|| "another thread ran it".to_owned()));
                Draft {
                    title: format!("{} ran once during a capture, and is not in the graph", tables.title(work)),
                    details,
                    places,
                    help: "put it on the capturing stream, or make its stream wait for an event of that one first",
                }
            });
        }
    }

    /// Reports the cause of a capture's failure. `ended` is `None` if the program never ended it.
    pub fn report_failure(
        &self,
        id: u64,
        ended: Option<StackId>,
        tables: &Tables,
        drafts: &mut Drafts,
    ) {
        let of_capture = self.failures.iter().find(|(_, it)| meaning(it.status).is_some());
        // Any error of a captured call invalidates the capture, unless that had happened before.
        let before = self.failures.iter().take_while(|(_, it)| it.status != INVALIDATED);
        let mut causes = before
            .filter(|(thread, it)| self.threads.contains(thread) || meaning(it.status).is_some());
        let first =
            causes.clone().find(|(_, it)| meaning(it.status).is_some()).or_else(|| causes.next());
        let noticed = self.failures.iter().find(|(_, it)| it.status == INVALIDATED);
        if ended.is_none() && of_capture.or(noticed).is_none() {
            return;
        }
        let failure = first.or(noticed).map(|&(_, it)| it).unwrap_or_default();
        let (call, status) = (tables.text(failure.call), failure.status);
        let (kind, stacks) = (Kind::CaptureInvalidated, [failure.stack, self.began, 0]);
        drafts.add(Key::new(kind, Grade::Error, failure.call, stacks), id, || {
            let (title, detail, what) = match first {
                Some(_) => {
                    let because = meaning(status).map(|it| format!(", because {it}"));
                    let detail = format!("it returned error {status}{}", because.unwrap_or_default());
                    (format!("{call} invalidated a capture"), detail, "invalidated")
                }
                None => {
                    let title = "a capture was invalidated by a call that graphcts does not intercept";
                    (title.to_owned(), format!("the first call to fail for it was {call}"), "noticed")
                }
            };
            Draft {
                title,
                details: [detail].into_iter().chain(drivers_words(tables, &failure)).collect(),
                places: vec![("capture began", self.began), (what, failure.stack), ("capture ended", ended.unwrap_or(0))],
                help: "move allocations and waits out of the capture, and join every forked stream before it ends",
            }
        });
    }
}

pub fn drivers_words(tables: &Tables, failure: &Failure) -> Option<String> {
    (failure.reason != 0).then(|| format!("the driver says: {}", tables.text(failure.reason)))
}
