//! Keeping a worker fed, and replacing it when it is lost.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use graphcts_interp::trace::{Ending, Trace};

use super::process::Process;
use super::protocol::{self, Job, Reply};
use crate::hip::soft;
use crate::instruments::soak::Readings;
use crate::{Backend, Config, OpenError, RuntimeInfo, Timings};

/// How long a runtime may take to start. The first start compiles kernels.
const START_TIME: Duration = Duration::from_secs(120);
/// How often a start is tried that fails through no fault of the runtime, as by a kill from outside.
const START_TRIES: u32 = 5;
/// A worker's own watchdog tells when it hangs. One that says nothing for this many deadlines and this
/// long besides has been stopped or starved, which says nothing about the runtime.
const SILENCE: (u32, Duration) = (20, Duration::from_secs(60));
/// The cases that a fresh worker is sent ahead.
const FIRST_JOBS: usize = 4;
const STOP_CHECK_PERIOD: Duration = Duration::from_millis(50);

/// How to start a worker.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launcher {
    /// A program that calls `serve` when it is given `arguments`.
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub config: Config,
    /// Setting it makes every wait for a worker end at once.
    pub stop: Arc<AtomicBool>,
}

impl Launcher {
    /// Starts `program worker`. For `hip-soft`, it starts the `graphcts-softhsa` beside `program`.
    pub fn new(program: impl Into<PathBuf>, config: Config) -> Self {
        let mut program = program.into();
        if config.backend == Backend::HipSoft {
            program.set_file_name(soft::PROGRAM);
        }
        Self { program, arguments: vec!["worker".into()], config, stop: Arc::default() }
    }

    /// The command that runs its program, with no arguments, so that it can open the runtime.
    pub fn command(&self, seed: u64) -> Command {
        let mut command = super::command::command(&self.program, &self.config);
        if self.config.backend == Backend::HipSoft {
            soft::configure(&mut command, seed);
        }
        command
    }

    /// Whether [`Self::stop`] is set.
    pub fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

/// Why there is no trace.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PipelineError {
    #[error(transparent)]
    Unavailable(#[from] OpenError),
    #[error("interrupted")]
    Stopped,
}

/// What came of waiting for a worker.
enum Heard {
    Reply(Reply),
    Gone,
    Nothing,
}

fn post_mortem(process: &mut Process) -> Ending {
    let mut trace = Trace::default();
    process.post_mortem(&mut trace);
    trace.ending
}

/// A queue of cases in front of one worker.
pub struct Pipeline {
    launcher: Launcher,
    info: RuntimeInfo,
    process: Option<Process>,
    /// What forked the last worker, while there is none.
    nursery: Option<Process>,
    /// The jobs without a trace.
    pending: VecDeque<Job>,
    /// Whether the worker has only had one case at a time since it was last idle.
    is_alone: bool,
    /// How many of them the worker has been sent.
    sent: usize,
    /// The cases that the worker has finished.
    played: u64,
    starts: u64,
    timings: Vec<Timings>,
    readings: Readings,
}

impl Pipeline {
    /// Starts a worker and waits until its runtime is open.
    pub fn start(launcher: Launcher) -> Result<Self, PipelineError> {
        let (info, pending) = (RuntimeInfo::default(), VecDeque::new());
        let mut pipeline = Self {
            launcher,
            info,
            process: None,
            nursery: None,
            pending,
            is_alone: true,
            sent: 0,
            played: 0,
            starts: 0,
            timings: Vec::new(),
            readings: Readings::new(),
        };
        pipeline.process = Some(pipeline.spawn()?);
        Ok(pipeline)
    }

    pub fn info(&self) -> &RuntimeInfo {
        &self.info
    }

    pub fn launcher(&self) -> &Launcher {
        &self.launcher
    }

    /// The number of cases that the current worker has finished. Zero means that it is fresh.
    pub fn played(&self) -> u64 {
        self.played
    }

    /// Whether no case is waiting for its trace.
    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// Sends a case ahead.
    pub fn submit(&mut self, job: Job) {
        self.is_alone = self.pending.is_empty();
        if let (Some(process), true) = (&self.process, self.is_alone) {
            // This is from earlier cases.
            process.output.take();
        }
        self.pending.push_back(job);
        self.feed();
    }

    /// A young worker is sent little ahead, since on a buggy runtime it seldom grows old.
    fn feed(&mut self) {
        let Some(process) = &self.process else { return };
        let ahead = self.pending.len().min(FIRST_JOBS.saturating_add(self.played as usize));
        self.pending.range(self.sent..ahead).for_each(|job| process.send(job.message.clone()));
        self.sent = ahead;
    }

    /// Dismisses the worker. A fresh one takes the pending cases.
    pub fn replace_worker(&mut self) {
        (self.played, self.sent) = (0, 0);
        if let Some(process) = self.process.take() {
            self.nursery = process.dismiss();
        }
    }

    /// Makes the next case the first of a worker whose schedules follow from `seed`.
    pub fn restart(&mut self, seed: u64) {
        (self.launcher.config.seed, self.starts) = (seed, 0);
        self.replace_worker();
    }

    /// Dismisses the worker, and forgets the pending cases.
    pub fn clear(&mut self) {
        self.replace_worker();
        self.pending.clear();
    }

    /// Plays one case on a worker that has none pending.
    pub fn play(&mut self, job: Job) -> Result<Trace, PipelineError> {
        self.submit(job);
        let lost = Ending::Inconclusive("the case did not reach a worker".to_owned());
        Ok(self.next_trace()?.unwrap_or(Trace { ending: lost, ..Trace::default() }))
    }

    /// Waits for the trace of the oldest pending case, if there is one.
    pub fn next_trace(&mut self) -> Result<Option<Trace>, PipelineError> {
        let Some(limit) = self
            .pending
            .front()
            .map(|job| job.deadline.saturating_mul(SILENCE.0).saturating_add(SILENCE.1))
        else {
            return Ok(None);
        };
        if self.process.is_none() {
            self.process = Some(self.spawn()?);
        }
        self.feed();
        let Some(mut process) = self.process.take() else { return Ok(None) };
        let (mut trace, mut stays) = (Trace::default(), true);
        let is_alive = loop {
            match self.listen(&process, limit)? {
                Heard::Reply(Reply::Entry(entry)) => entry.add_to(&mut trace),
                Heard::Reply(Reply::Timed(timings)) => self.timings = timings,
                Heard::Reply(Reply::Soaked(readings)) => self.readings = readings,
                Heard::Reply(Reply::Retiring) => stays = false,
                Heard::Reply(Reply::Played(whole)) => {
                    trace = whole;
                    if self.is_alone {
                        trace.output = process.output.take();
                    }
                    break stays;
                }
                Heard::Nothing => {
                    trace.ending = Ending::Inconclusive("a worker got no time to run".to_owned());
                    break false;
                }
                Heard::Reply(_) | Heard::Gone => {
                    process.post_mortem(&mut trace);
                    break false;
                }
            }
        };
        if !stays && self.played > 0 && matches!(trace.ending, Ending::Inconclusive(_)) {
            // What earlier cases have left behind may be all that kept this one from being played.
            self.process = Some(process);
            self.replace_worker();
            return self.next_trace();
        }
        self.pending.pop_front();
        (self.process, self.played, self.sent) = (Some(process), self.played + 1, self.sent - 1);
        if !is_alive {
            self.replace_worker();
        }
        Ok(Some(trace))
    }

    /// Those of these graph `functions` that the runtime lacks. One that crashes is there.
    pub fn missing(
        &mut self,
        functions: &[&str],
        deadline: Duration,
    ) -> Result<BTreeSet<String>, PipelineError> {
        let jobs = functions.iter().filter_map(|it| Job::probing(it, deadline).ok());
        jobs.for_each(|job| self.submit(job));
        let mut missing = BTreeSet::new();
        while let Some(trace) = self.next_trace()? {
            if let Ending::Unsupported(function) = trace.ending {
                missing.insert(function);
            }
        }
        Ok(missing)
    }

    /// The plays of the last [`Job::timed`], unless its worker was lost.
    pub fn take_timings(&mut self) -> Vec<Timings> {
        std::mem::take(&mut self.timings)
    }

    /// The memory readings that came with the last trace of a [`Job::soaked`].
    pub fn take_readings(&mut self) -> Readings {
        std::mem::take(&mut self.readings)
    }

    fn spawn(&mut self) -> Result<Process, PipelineError> {
        self.spawn_within(START_TRIES)
    }

    fn spawn_within(&mut self, tries: u32) -> Result<Process, PipelineError> {
        let mut process = match self.nursery.take().map(Process::fork) {
            Some(Ok(forked)) => forked,
            _ => self.launch()?,
        };
        (self.starts, self.sent) = (self.starts + 1, 0);
        let problem = loop {
            match self.listen(&process, START_TIME)? {
                Heard::Reply(Reply::Ready(info)) => {
                    self.info = info;
                    return Ok(process);
                }
                Heard::Reply(Reply::Nursery) => match process.fork() {
                    Ok(forked) => process = forked,
                    Err(_) if tries > 1 => return self.spawn_within(tries - 1),
                    Err(error) => break error.to_string(),
                },
                Heard::Reply(Reply::Unavailable(error)) => return Err(error.into()),
                Heard::Nothing => break "it does not answer".to_owned(),
                Heard::Reply(_) | Heard::Gone => match post_mortem(&mut process) {
                    Ending::Inconclusive(_) if tries > 1 => return self.spawn_within(tries - 1),
                    Ending::Crash(how) | Ending::Inconclusive(how) | Ending::DeviceFault(how) => {
                        break how;
                    }
                    _ => break "it hangs".to_owned(),
                },
            }
        };
        Err(self.failed(&problem).into())
    }

    fn launch(&self) -> Result<Process, OpenError> {
        let Launcher { arguments, config, .. } = &self.launcher;
        // Each worker gets other schedules, so that a rerun is a new try.
        let config = Config { seed: config.seed.wrapping_add(self.starts), ..config.clone() };
        let mut command = self.launcher.command(config.seed);
        command.args(arguments);
        let process = Process::spawn(command).map_err(|error| match config.backend {
            Backend::HipSoft => {
                self.failed(&error).help("`cargo install` and `cargo build` make it")
            }
            _ => self.failed(&error),
        })?;
        for hello in [protocol::encode(&protocol::VERSION), protocol::encode(&config)] {
            process.send(Arc::new(hello.map_err(|error| self.failed(&error))?));
        }
        Ok(process)
    }

    fn failed(&self, why: &dyn std::fmt::Display) -> OpenError {
        let program = self.launcher.program.display();
        OpenError::new(format!("the worker `{program}` did not start: {why}"))
    }

    fn listen(&self, process: &Process, limit: Duration) -> Result<Heard, PipelineError> {
        let start = Instant::now();
        while start.elapsed() < limit {
            if self.launcher.is_stopped() {
                return Err(PipelineError::Stopped);
            }
            match process.replies.recv_timeout(STOP_CHECK_PERIOD) {
                Ok(reply) => return Ok(Heard::Reply(reply)),
                Err(RecvTimeoutError::Disconnected) => return Ok(Heard::Gone),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        Ok(Heard::Nothing)
    }
}
