//! The running device: when work gets done, and on which thread.
//!
//! Submitted work is held back, so that the scheduler has as much as possible to choose from. It
//! runs on whichever thread waits for it or polls for it, or else when the host goes quiet.

mod fork;
mod locked;
mod patience;
mod spinning;
mod stall;
mod threads;
mod watches;

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::SEED_VARIABLE;
use crate::gpu::gpu_count;
use crate::memory::{Memory, memory};
use crate::queue::{AqlPacket, Body, Queue};
use crate::schedule::{Packet, Schedule, Step};
use crate::signal::{Condition, Dependency, Signal};
use crate::stop::{Stop, gap};
use crate::work::{Dispatch, Operation, Transfer};
use locked::Locked;
use patience::Patience;
use stall::{Stall, Waiter};
pub use watches::Watch;
use watches::Watches;

/// Those of each GPU. They are the first lanes.
pub const COPY_ENGINES: usize = 3;

/// This many looks at unfinished signals, with no submission between them, count as waiting.
const POLLS_BEFORE_RUNNING: u32 = 64;

/// How often a waiting thread looks at what the host may have done without telling us.
const QUIET_PERIOD: Duration = Duration::from_millis(1);

/// How often the host looks whether a handler that it lets go first is stuck, as on a lock of the host's.
const HANDLER_PERIOD: Duration = Duration::from_micros(100);

/// How long other work is held while a host function runs. It may be waiting for that work.
const HOST_FUNCTION_PERIOD: Duration = Duration::from_millis(5);

/// Beyond this many packets, submitting also runs work.
const MAX_PENDING: usize = 4096;

struct Work {
    gpu: usize,
    operation: Operation,
    /// A kernel that has not started. Its arguments are read again when it does, as late as a GPU
    /// might, so that it shows if HIP reuses their memory too early.
    dispatch: Option<Dispatch>,
}

impl Work {
    fn start(&mut self, memory: &Memory) -> Result<Operation, Stop> {
        memory.select(self.gpu);
        match self.dispatch.take() {
            Some(dispatch) => dispatch.decode(memory),
            None => Ok(std::mem::replace(&mut self.operation, Operation::Nothing)),
        }
    }
}

struct State {
    schedule: Schedule<Work>,
    /// For the schedules of the next process that is forked.
    seed: u64,
    /// By lane.
    queues: Vec<Option<Arc<Queue>>>,
    watches: Watches,
    /// The signal of the host function that is running, and when to stop holding work for it.
    host_function: Option<(&'static Signal, Instant)>,
    /// The completion signal of the newest packet, if a handler watches it.
    last_watched: Option<&'static Signal>,
    /// Counts submissions and steps.
    activity: u64,
    /// Only a forked worker has one, since only there is it known that HIP has no other threads.
    stall: Option<Stall>,
    /// Whether a handler is called as soon as it is due, and not only once the host has got what it
    /// waits for or can get no further. Every other forked worker has this, so reruns see both.
    are_handlers_eager: bool,
    /// The threads that wait for a signal and have nothing to run.
    sleeping_waiters: Vec<Thread>,
    /// The device's own threads, while they have nothing to do.
    parked_timer: Option<Thread>,
    parked_handler: Option<Thread>,
    is_in_handler: bool,
    /// The system's number for the thread that calls handlers, once that has started.
    handler_thread: libc::pid_t,
}

pub struct Device {
    state: Mutex<State>,
    polls: AtomicU32,
    started: Instant,
    /// The nanoseconds of the kernels' delays, which the clock shows although nobody waits for them.
    skipped: AtomicU64,
}

static DEVICE: LazyLock<Device> = LazyLock::new(|| {
    threads::start();
    fork::expect_forks();
    Device::new(seed())
});

/// The device of this process, which starts on first use.
pub fn device() -> &'static Device {
    &DEVICE
}

/// Waits for the signal handlers that are due, unless one of them waits for something itself.
///
/// HIP finishes a launch in a handler, after it has let the host go on. A program that calls this
/// between its calls of HIP keeps that from racing with the next one.
pub fn await_handlers() {
    if let Some(device) = LazyLock::get(&DEVICE) {
        device.give_way(device.lock());
    }
}

fn seed() -> u64 {
    let Some(text) = std::env::var_os(SEED_VARIABLE) else { return 0 };
    let seed = text.to_str().and_then(|text| text.parse().ok());
    seed.unwrap_or_else(|| gap(format!("a {SEED_VARIABLE} that is not a number")))
}

/// Submitting work.
impl Device {
    fn new(seed: u64) -> Self {
        let state = State {
            schedule: Schedule::new(seed),
            seed,
            queues: vec![None; COPY_ENGINES * gpu_count()],
            watches: Watches::default(),
            host_function: None,
            last_watched: None,
            activity: 0,
            stall: None,
            are_handlers_eager: false,
            sleeping_waiters: Vec::new(),
            parked_timer: None,
            parked_handler: None,
            is_in_handler: false,
            handler_thread: 0,
        };
        Self {
            state: Mutex::new(state),
            polls: AtomicU32::new(0),
            started: Instant::now(),
            skipped: AtomicU64::new(0),
        }
    }

    fn lock(&self) -> Locked<'_> {
        Locked::new(self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Nanoseconds since the start. HIP takes zero for "no time recorded".
    pub fn timestamp(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64 + self.skipped.load(SeqCst) + 1
    }

    /// The queue lives until [`Device::destroy_queue`].
    pub fn create_queue(&self, gpu: usize, kind: u32, size: u32) -> *const Queue {
        let queues = &mut self.lock().queues;
        let lane = (COPY_ENGINES * gpu_count()..queues.len()).find(|&lane| queues[lane].is_none());
        let lane = lane.unwrap_or_else(|| {
            queues.push(None);
            queues.len() - 1
        });
        Arc::as_ptr(queues[lane].insert(Arc::new(Queue::new(gpu, lane, kind, size))))
    }

    pub fn destroy_queue(&self, lane: usize) {
        let mut state = self.lock();
        while !state.schedule.is_lane_empty(lane) && self.step(&mut state, None) {}
        if let Some(queue) = state.queues.get_mut(lane) {
            *queue = None;
        }
    }

    pub fn ring_doorbell(&self, lane: usize, index: i64) {
        let mut state = self.lock();
        let Some(Some(queue)) = state.queues.get(lane).cloned() else { return };
        queue.ring(index);
        while let Some(packet) = queue.take() {
            let packet = packet.and_then(|packet| prepare(queue.gpu, packet));
            let packet = packet.unwrap_or_else(|stop| stop.exit());
            self.submit(&mut state, lane, packet);
        }
    }

    /// Each engine works in order, as AMD's do.
    pub fn copy(
        &self,
        gpu: usize,
        engine: usize,
        transfer: Transfer,
        dependencies: Vec<Dependency>,
        completion: &'static Signal,
    ) {
        let operation = Operation::Copy(vec![transfer]);
        let footprint = operation.footprint(&memory());
        let packet = Packet {
            waits_for_earlier: true,
            blocks_later: false,
            dependencies,
            completion: Some(completion),
            footprint,
            work: Work { gpu, operation, dispatch: None },
        };
        self.submit(&mut self.lock(), gpu * COPY_ENGINES + engine, packet);
    }

    fn submit(&self, state: &mut Locked, lane: usize, packet: Packet<Work>) {
        state.last_watched = packet.completion.filter(|signal| state.watches.wait_for(signal));
        state.schedule.submit(lane, packet);
        state.activity += 1;
        self.polls.store(0, Relaxed);
        while state.schedule.pending() > MAX_PENDING && self.step(state, None) {}
        state.wake_timer();
        state.wake_waiters();
    }
}

fn prepare(gpu: usize, packet: AqlPacket) -> Result<Packet<Work>, Stop> {
    let (AqlPacket { barrier_bit, completion, body }, memory) = (packet, memory());
    let (operation, dispatch, dependencies) = match body {
        Body::Dispatch(dispatch) => {
            (dispatch.decode(memory.select(gpu))?, Some(dispatch), Vec::new())
        }
        Body::Barrier(dependencies) => (Operation::Nothing, None, dependencies),
    };
    Ok(Packet {
        waits_for_earlier: barrier_bit,
        blocks_later: dispatch.is_none(),
        dependencies,
        completion,
        footprint: operation.footprint(&memory),
        work: Work { gpu, operation, dispatch },
    })
}

/// Signals, as the host uses them.
impl Device {
    pub fn store(&self, signal: &Signal, value: i64) {
        let mut state = self.lock();
        // HIP reuses a signal some time after it reached zero, and trusts that the packets that
        // depend on it have seen that by then. A GPU that is not busy would have.
        if signal.load() == 0 {
            while state.schedule.depends_on(signal) && self.step(&mut state, None) {}
        }
        state.schedule.observe_signals();
        signal.value.store(value, SeqCst);
        self.announce(&mut state, signal);
        self.give_way(state);
    }

    pub fn add(&self, signal: &Signal, term: i64) {
        let mut state = self.lock();
        state.schedule.observe_signals();
        signal.value.fetch_add(term, SeqCst);
        self.announce(&mut state, signal);
    }

    /// Reads a signal. HIP does so all the time while submitting, so only persistence runs work.
    pub fn poll(&self, signal: &Signal) -> i64 {
        if signal.load() > 0 && self.polls.fetch_add(1, Relaxed) >= POLLS_BEFORE_RUNNING {
            let mut state = self.lock();
            while signal.load() > 0 && self.step(&mut state, Some(signal)) {
                if state.are_handlers_eager {
                    state = self.give_way(state);
                }
            }
            self.give_way(state);
        }
        signal.load()
    }

    /// Runs work until the condition holds or the time is up, and returns the last value seen.
    pub fn wait(&self, signal: &Signal, condition: Condition, timeout: Duration) -> i64 {
        let deadline = Instant::now().checked_add(timeout);
        let mut state = self.lock();
        let mut is_stuck = false;
        loop {
            if state.are_handlers_eager || is_stuck {
                state = self.give_way(state);
            }
            let value = signal.load();
            if condition.holds(value) {
                self.give_way(state);
                return value;
            }
            let was_stuck = is_stuck;
            is_stuck = state.is_in_host_function() || !self.step(&mut state, Some(signal));
            if is_stuck && was_stuck {
                if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                    return value;
                }
                state = self.sleep(state, timeout.min(QUIET_PERIOD));
                self.count_waiting(&mut state);
            }
        }
    }

    pub fn watch(&self, watch: Watch) {
        let mut state = self.lock();
        let signal = watch.signal;
        state.watches.add(watch);
        self.announce(&mut state, signal);
        self.give_way(state);
    }

    /// Tells everyone who cares that `signal` has changed.
    fn announce(&self, state: &mut Locked, signal: &Signal) {
        state.stall.iter_mut().for_each(Stall::end);
        if state.watches.observe(signal) {
            state.wake_handler();
        }
        state.wake_waiters();
    }

    /// Notes that this thread has waited for a round, and ends the process in a deadlock.
    fn count_waiting(&self, state: &mut Locked) {
        let waiter = if threads::is_handler() { Waiter::Handler } else { Waiter::Host };
        let activity = state.activity;
        let is_stalled = state.stall.as_mut().is_some_and(|it| it.count(waiter, activity));
        if is_stalled && !self.step(state, None) {
            Stop::Deadlock.exit();
        }
    }

    /// Keeps the host from racing with the handlers, since the load of the machine would pick the winner.
    fn give_way<'a>(&'a self, state: Locked<'a>) -> Locked<'a> {
        if threads::is_handler() { state } else { self.await_handlers(state, HANDLER_PERIOD) }
    }

    /// Lets the handlers that are due run, until they are done or one of them waits for something.
    /// It looks for that after each `period`.
    fn await_handlers<'a>(&'a self, mut state: Locked<'a>, period: Duration) -> Locked<'a> {
        let mut patience = None;
        while state.has_handlers() {
            let patience = patience.get_or_insert_with(|| Patience::new(period));
            state = self.sleep(state, period);
            if state.has_handlers() {
                let handler = state.handler_thread;
                drop(state);
                let is_over = patience.is_over(handler);
                state = self.lock();
                if is_over {
                    break;
                }
            }
        }
        state
    }

    /// The limit is needed because the host can end a wait on memory without telling us.
    fn sleep<'a>(&'a self, mut state: Locked<'a>, limit: Duration) -> Locked<'a> {
        let this = thread::current();
        state.sleeping_waiters.push(this.clone());
        drop(state);
        thread::park_timeout(limit);
        state = self.lock();
        state.sleeping_waiters.retain(|waiter| waiter.id() != this.id());
        state
    }
}

impl State {
    /// Whether a handler is running or about to.
    fn has_handlers(&self) -> bool {
        self.is_in_handler || self.watches.any_is_due()
    }

    fn is_in_host_function(&mut self) -> bool {
        self.host_function
            .take_if(|(signal, until)| signal.load() <= 0 || Instant::now() >= *until);
        self.host_function.is_some()
    }
}

/// Running work.
impl Device {
    /// Takes one step, and returns whether there was one to take.
    fn step(&self, state: &mut Locked, goal: Option<&Signal>) -> bool {
        self.try_step(state, goal).unwrap_or_else(|stop| stop.exit())
    }

    fn skip_delay(&self, operation: &crate::work::Operation) {
        self.skipped.fetch_add(operation.delay_us().saturating_mul(1000), SeqCst);
    }

    fn try_step(&self, state: &mut Locked, goal: Option<&Signal>) -> Result<bool, Stop> {
        let mut memory = memory();
        match state.schedule.next(goal, |work| work.operation.progress(memory.select(work.gpu))) {
            None => return Ok(false),
            Some(Step::Advance(work)) => {
                self.skip_delay(&work.operation);
                work.operation = work.start(&memory)?.advance(&mut memory)?
            }
            Some(Step::Finish(mut packet)) => {
                let started_at = self.timestamp();
                self.skip_delay(&packet.work.operation);
                packet.work.start(&memory)?.write(&mut memory)?;
                if let Some(signal) = packet.completion {
                    if packet.calls_host() {
                        state.host_function = Some((signal, Instant::now() + HOST_FUNCTION_PERIOD));
                    }
                    signal.started_at.store(started_at, SeqCst);
                    signal.ended_at.store(self.timestamp(), SeqCst);
                    signal.value.fetch_sub(1, SeqCst);
                    self.announce(state, signal);
                }
            }
        }
        state.activity += 1;
        Ok(true)
    }
}
