//! The device of the reference: tasks, their happens-before order, and the memory that they use.
//!
//! The machine turns launches and stream work into tasks. Alone, the device runs each task as soon
//! as it can and checks every access; any order gives a race-free case the same result. As a
//! simulator it checks nothing and picks among the ready tasks at random.

mod access;
mod expand;
mod memory;
mod order;
mod run;
mod shadow;

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) use expand::EventNodes;

use crate::case::Case;
use crate::graph::{Given, Graph};
use crate::prediction::{CallbackSight, Cost};
use crate::rules::Rule;
use crate::{Name, Undefined, kernels, limits};
use memory::Memory;
use order::Order;

/// The position of a task in [`Device::tasks`].
pub(crate) type TaskId = u32;

/// What a task does.
#[derive(Clone, Debug)]
enum Work {
    /// It only orders other tasks.
    Nothing,
    /// One node, or entry `part` of a batch or of a list of semaphores.
    Node { node: Given, part: usize },
    /// Gives conditional handles, by number, their defaults.
    Defaults(Vec<(u32, u32)>),
    /// Reads the handle of a conditional node, and puts the chosen body before `exit`.
    Choose { node: Given, bodies: Vec<Arc<Graph>>, exit: TaskId },
    /// Something that the host does itself.
    Host,
}

/// Where tasks come from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    /// The step that enqueued them.
    pub step: usize,
    /// Their launch, as a position in [`Device::launches`].
    launch: Option<u32>,
}

impl Origin {
    /// Work that is no part of a launch.
    pub fn step(step: usize) -> Self {
        Self { step, launch: None }
    }
}

#[derive(Debug)]
struct Task {
    work: Work,
    origin: Origin,
    successors: SmallVec<[TaskId; 2]>,
    /// Its predecessors that have not run, plus one until it is committed.
    waiting: u32,
}

/// One launch of an executable graph.
#[derive(Clone, Copy, Debug)]
struct Launch {
    /// Identifies the executable graph, whose conditional handles it uses.
    exec: usize,
    handle_count: u32,
}

#[derive(Debug)]
pub(crate) struct Device {
    tasks: Vec<Task>,
    launches: Vec<Launch>,
    order: Order,
    memory: Memory,
    /// The first task that is not committed yet.
    uncommitted: TaskId,
    ready: VecDeque<TaskId>,
    /// Waits whose condition was not met when they were last tried.
    blocked: Vec<TaskId>,
    /// Whether a task has finished since they were.
    may_unblock: bool,
    /// The values that each semaphore has had, each with the task that signalled it.
    semaphores: FxHashMap<Name, Vec<(u64, Option<TaskId>)>>,
    /// The number of each conditional handle within its top-level graph.
    pub handle_numbers: FxHashMap<Name, u32>,
    /// The host nodes that have run, in order.
    callbacks: Vec<TaskId>,
    conditions_set: u32,
    pub cost: Cost,
    /// The state of the random schedule of a simulator.
    random: Option<u32>,
}

impl Device {
    pub fn new(case: &Case, seed: Option<u32>) -> Self {
        let semaphores = case.semaphores.iter().map(|s| (s.name.clone(), vec![(s.initial, None)]));
        Self {
            tasks: Vec::with_capacity(64),
            launches: Vec::new(),
            order: Order::default(),
            memory: Memory::new(&case.buffers),
            uncommitted: 0,
            ready: VecDeque::new(),
            blocked: Vec::new(),
            may_unblock: false,
            semaphores: semaphores.collect(),
            handle_numbers: FxHashMap::default(),
            callbacks: Vec::new(),
            conditions_set: 0,
            cost: Cost::default(),
            random: seed,
        }
    }

    /// Whether accesses and waits are held to the rules.
    pub fn is_checking(&self) -> bool {
        self.random.is_none()
    }

    /// Counts operations against the limit of a case.
    pub fn charge(&mut self, operations: usize) -> Result<(), Undefined> {
        self.cost.operations += operations;
        if self.cost.operations > limits::OPERATIONS {
            return Err(Undefined::too_large("operations", limits::OPERATIONS));
        }
        Ok(())
    }

    /// Counts a delay against the limit of a case.
    pub fn charge_delay(&mut self, microseconds: u32) -> Result<(), Undefined> {
        self.cost.delay_us += u64::from(microseconds);
        if self.cost.delay_us > limits::TOTAL_DELAY_US {
            return Err(Undefined::too_large("microseconds of delay", limits::TOTAL_DELAY_US));
        }
        Ok(())
    }

    /// Adds a task that does nothing but follow `after`.
    pub fn join(&mut self, origin: Origin, after: impl IntoIterator<Item = TaskId>) -> TaskId {
        let task = self.add(Work::Nothing, origin);
        after.into_iter().for_each(|earlier| self.link(earlier, task));
        task
    }

    fn add(&mut self, work: Work, origin: Origin) -> TaskId {
        self.tasks.push(Task { work, origin, successors: SmallVec::new(), waiting: 1 });
        self.order.add(origin.launch)
    }

    /// Makes `later`, which has not run, follow `earlier`.
    pub fn link(&mut self, earlier: TaskId, later: TaskId) {
        self.order.link(earlier, later);
        if !self.order.has_run(earlier) {
            self.tasks[earlier as usize].successors.push(later);
            self.tasks[later as usize].waiting += 1;
        }
    }

    /// Lets the tasks that were added since the last call run, now that they have all their links.
    fn commit(&mut self) {
        let end = self.tasks.len() as TaskId;
        for task in std::mem::replace(&mut self.uncommitted, end)..end {
            self.release(task);
        }
    }

    fn release(&mut self, task: TaskId) {
        self.tasks[task as usize].waiting -= 1;
        if self.tasks[task as usize].waiting == 0 {
            self.ready.push_back(task);
        }
    }

    /// Runs all that can run or, in a simulator, a random part of it.
    pub fn advance(&mut self) -> Result<(), Undefined> {
        self.commit();
        let count = match self.draw(4) {
            None | Some(0) => usize::MAX,
            Some(1) => self.draw(8).unwrap_or(0),
            Some(_) => 0,
        };
        for _ in 0..count {
            if !self.run_next()? {
                break;
            }
        }
        Ok(())
    }

    /// The host waits for `task` or, without one, for everything.
    pub fn sync(&mut self, task: Option<TaskId>) -> Result<(), Undefined> {
        self.commit();
        let done = |device: &Self| task.is_some_and(|task| device.order.has_run(task));
        while !done(self) && self.run_next()? {}
        if !done(self) {
            self.check_not_blocked()?;
        }
        self.order.settle(task);
        Ok(())
    }

    /// Fails if a wait is blocked.
    pub fn check_not_blocked(&self) -> Result<(), Undefined> {
        let Some(&wait) = self.blocked.first() else { return Ok(()) };
        let name = self.describe(wait);
        let message = format!("{name} may still be blocked when the host makes its next call");
        Err(Undefined::new(Rule::WaitReleased, message)
            .label(self.site(wait), format!("{name} waits here"))
            .help("release it first, with `signal` or with `write` to pinned memory"))
    }

    /// Whether the host has waited for `task`.
    pub fn is_settled(&self, task: TaskId) -> bool {
        self.order.is_settled(task)
    }

    fn run_next(&mut self) -> Result<bool, Undefined> {
        // Trying the waits again after every task would take quadratic time.
        if self.ready.is_empty() && std::mem::take(&mut self.may_unblock) {
            self.ready.extend(self.blocked.drain(..));
        }
        let Some(task) = self.pick() else { return Ok(false) };
        self.order.start(task);
        if self.run(task)? {
            self.order.finish(task);
            for successor in std::mem::take(&mut self.tasks[task as usize].successors) {
                self.release(successor);
            }
            self.may_unblock = true;
        } else {
            self.charge(1)?;
            self.blocked.push(task);
        }
        Ok(true)
    }

    /// The next task to run. A simulator keeps delayed ones for last, as a real device would.
    fn pick(&mut self) -> Option<TaskId> {
        let Some(start) = self.draw(self.ready.len()) else { return self.ready.pop_front() };
        let is_prompt = |&position: &usize| match &self.tasks[self.ready[position] as usize].work {
            Work::Node { node, .. } => node.op.delay_us() == 0,
            _ => true,
        };
        let mut nearby = (start..self.ready.len()).chain(0..start).take(64);
        self.ready.swap_remove_back(nearby.find(is_prompt).unwrap_or(start))
    }

    /// A random number below `bound`, in a simulator.
    fn draw(&mut self, bound: usize) -> Option<usize> {
        let state = self.random.as_mut()?;
        *state = state.wrapping_add(0x9e37_79b9);
        (kernels::scramble(*state) as usize).checked_rem(bound)
    }

    /// The host nodes that have run.
    pub fn callbacks(&self) -> Vec<CallbackSight> {
        let sight = |&task: &TaskId| match &self.tasks[task as usize].work {
            Work::Node { node, .. } => CallbackSight::new(
                node,
                self.order.is_settled(task),
                self.order.callbacks_before(task),
            ),
            _ => None,
        };
        self.callbacks.iter().filter_map(sight).collect()
    }

    /// A task as messages name it.
    fn describe(&self, task: TaskId) -> String {
        match &self.tasks[task as usize].work {
            Work::Node { node, .. } | Work::Choose { node, .. } => format!("`{}`", node.name),
            Work::Host => "the host".to_owned(),
            Work::Nothing | Work::Defaults(_) => "the launch".to_owned(),
        }
    }

    /// The step that says what a task does.
    fn site(&self, task: TaskId) -> usize {
        let task = &self.tasks[task as usize];
        match &task.work {
            Work::Node { node, .. } | Work::Choose { node, .. } => node.step,
            _ => task.origin.step,
        }
    }
}
