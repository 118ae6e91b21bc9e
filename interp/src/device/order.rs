//! The happens-before order between tasks.
//!
//! A set of ancestors for each task would be quadratic in memory, so questions are answered by a
//! search backwards from the later task. Four shortcuts keep that linear on common shapes: syncs,
//! chains, whole launches, and what each task has already been found to follow.

use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::TaskId;
use super::blocks::Blocks;

const NEVER: u32 = u32::MAX;

#[derive(Debug)]
struct Entry {
    predecessors: SmallVec<[TaskId; 4]>,
    launch: Option<u32>,
    /// Its position among the tasks that have run. Predecessors have lower ones.
    rank: u32,
    /// It follows all that the host had waited for in this epoch.
    epoch: u32,
    /// The first epoch in which the host had waited for it.
    settled: u32,
    /// The first task of a path that it is on. Tasks on one path are ordered by rank.
    chain: TaskId,
    extends_chain: bool,
    /// The last tasks that a search found it to follow.
    follows: [TaskId; 2],
    /// The search that last reached it.
    seen_by: u32,
}

#[derive(Debug, Default)]
pub(super) struct Order {
    entries: Blocks<Entry>,
    /// The first and last task of each launch.
    launches: Vec<(TaskId, TaskId)>,
    launch_precedes: FxHashMap<(u32, u32), bool>,
    ranks: u32,
    /// Ticks whenever the host has waited for more.
    epoch: u32,
    /// All tasks before this one are settled.
    settled_below: TaskId,
    /// The task whose ancestors are being searched, and those whose predecessors are still to see.
    searching: Option<TaskId>,
    frontier: BinaryHeap<(u32, TaskId)>,
    searches: u32,
    /// The links that searches have followed.
    pub effort: u64,
}

impl Order {
    pub fn add(&mut self, launch: Option<u32>) -> TaskId {
        let task = self.entries.len();
        self.entries.push(Entry {
            predecessors: SmallVec::new(),
            launch,
            rank: NEVER,
            epoch: self.epoch,
            settled: NEVER,
            chain: task,
            extends_chain: true,
            follows: [NEVER; 2],
            seen_by: 0,
        });
        task
    }

    pub fn add_launch(&mut self, first: TaskId, last: TaskId) {
        self.launches.push((first, last));
    }

    pub fn link(&mut self, earlier: TaskId, later: TaskId) {
        self.entry_mut(later).predecessors.push(earlier);
    }

    pub fn has_run(&self, task: TaskId) -> bool {
        self.entry(task).rank != NEVER
    }

    pub fn is_settled(&self, task: TaskId) -> bool {
        self.entry(task).settled != NEVER
    }

    pub fn is_all_settled(&self) -> bool {
        (self.settled_below..self.entries.len()).rev().all(|task| self.is_settled(task))
    }

    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    /// The first epoch in which the host had waited for `task`, or one that never comes.
    pub fn settled_in(&self, task: TaskId) -> u32 {
        self.entry(task).settled
    }

    pub fn predecessors(&self, task: TaskId) -> &[TaskId] {
        &self.entry(task).predecessors
    }

    /// The tasks that have run, in the order in which they did.
    pub fn in_running_order(&self) -> Vec<TaskId> {
        let mut tasks = vec![0; self.ranks as usize];
        for task in (0..self.entries.len()).filter(|&task| self.has_run(task)) {
            tasks[self.entry(task).rank as usize] = task;
        }
        tasks
    }

    /// Lets `task`, whose predecessors have all run, inherit what they follow.
    pub fn start(&mut self, task: TaskId) {
        self.searching = None;
        for position in 0..self.entry(task).predecessors.len() {
            let earlier = self.entry(task).predecessors[position];
            let &Entry { epoch, chain, extends_chain, .. } = self.entry(earlier);
            let entry = self.entry_mut(task);
            entry.epoch = entry.epoch.max(epoch);
            if extends_chain && entry.chain == task {
                entry.chain = chain;
                self.entry_mut(earlier).extends_chain = false;
            }
        }
    }

    pub fn finish(&mut self, task: TaskId) {
        self.entry_mut(task).rank = self.ranks;
        self.ranks += 1;
    }

    /// Finishes a task of the host's own, which all that it enqueues later follows.
    pub fn finish_on_host(&mut self, task: TaskId) {
        self.finish(task);
        self.settle(Some(task));
        self.entry_mut(task).epoch = self.epoch;
    }

    /// Notes that the host has waited for `task` or, without one, for every task.
    pub fn settle(&mut self, task: Option<TaskId>) {
        self.epoch += 1;
        let mut unsettled = match task {
            Some(task) => vec![task],
            None => {
                let first = std::mem::replace(&mut self.settled_below, self.entries.len());
                (first..self.entries.len()).collect()
            }
        };
        while let Some(next) = unsettled.pop() {
            let entry = &mut self.entries[next];
            if entry.settled == NEVER {
                entry.settled = self.epoch;
                if task.is_some() {
                    unsettled.extend(&entry.predecessors);
                }
            }
        }
    }

    /// Whether `earlier`, which has run, is `later` or happens before it. `later` is running.
    pub fn precedes(&mut self, earlier: TaskId, later: TaskId) -> bool {
        if self.plainly_precedes(earlier, later) || self.launch_precedes(earlier, later) {
            return true;
        }
        let found = self.search(earlier, later);
        if found {
            let follows = &mut self.entry_mut(later).follows;
            *follows = [earlier, follows[0]];
        }
        found
    }

    /// Whether that is known without a search, given that `later` did not run before `earlier`.
    fn plainly_precedes(&self, earlier: TaskId, later: TaskId) -> bool {
        let (first, second) = (self.entry(earlier), self.entry(later));
        first.settled <= second.epoch
            || first.chain == second.chain
            || second.follows.contains(&earlier)
    }

    /// Whether all of the launch of `earlier` happens before all of the launch of `later`.
    fn launch_precedes(&mut self, earlier: TaskId, later: TaskId) -> bool {
        let (Some(a), Some(b)) = (self.entry(earlier).launch, self.entry(later).launch) else {
            return false;
        };
        if a >= b {
            return false;
        }
        if let Some(&known) = self.launch_precedes.get(&(a, b)) {
            return known;
        }
        let (end, start) = (self.launches[a as usize].1, self.launches[b as usize].0);
        let found = self.entry(end).rank < self.entry(start).rank && self.search(end, start);
        self.launch_precedes.insert((a, b), found);
        found
    }

    /// Visits the ancestors of `later`, newest first, until they are older than `earlier`. The next
    /// question about the same task goes on from there.
    fn search(&mut self, earlier: TaskId, later: TaskId) -> bool {
        if self.searching.replace(later) != Some(later) {
            self.searches += 1;
            self.frontier.clear();
            self.frontier.push((NEVER, later));
        }
        let floor = self.entry(earlier).rank;
        let mut found = self.entry(earlier).seen_by == self.searches;
        while !found && self.frontier.peek().is_some_and(|&(rank, _)| rank > floor) {
            let Some((_, task)) = self.frontier.pop() else { break };
            for position in 0..self.entry(task).predecessors.len() {
                let ancestor = self.entry(task).predecessors[position];
                let entry = &mut self.entries[ancestor];
                self.effort += 1;
                if std::mem::replace(&mut entry.seen_by, self.searches) != self.searches {
                    let rank = entry.rank;
                    self.frontier.push((rank, ancestor));
                    found |= rank >= floor && self.plainly_precedes(earlier, ancestor);
                }
            }
        }
        found
    }

    fn entry(&self, task: TaskId) -> &Entry {
        &self.entries[task]
    }

    fn entry_mut(&mut self, task: TaskId) -> &mut Entry {
        &mut self.entries[task]
    }
}
