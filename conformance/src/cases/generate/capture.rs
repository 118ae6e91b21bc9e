//! The rules of capture itself: nothing runs early, illegal calls, and recovery afterwards.

use graphcts_interp::case::{Action, CaptureMode, MAIN_STREAM, Query, Scope, Space};
use graphcts_interp::op::{Dim3, Host, Memset, Op, Region};
use graphcts_interp::{Name, Path};

use super::builder::Builder;
use super::features::Feature;

graphcts_interp::keywords! {
    /// A call that corrupts a capture.
    enum Mistake {
        BeginTwice = "begin-twice",
        Unjoined = "unjoined",
        SyncStream = "sync-stream",
        PollStream = "poll-stream",
        SyncDevice = "sync-device",
        SyncOtherStream = "sync-other-stream",
        Allocate = "allocate",
        SyncEvent = "sync-event",
        PollEvent = "poll-event",
        WaitOutside = "wait-outside",
        Merge = "merge",
        Launch = "launch",
        BadKernel = "bad-kernel",
    }
}

/// The streams and memory that the captures of a case share.
struct Stage {
    origin: Name,
    side: Name,
    left: Region,
    right: Region,
    /// Seeds the choices that a capture and its twin must make alike.
    shape: u32,
}

impl Builder {
    pub fn capture(&mut self) {
        let stage = Stage {
            origin: if self.dice.percent(50) { MAIN_STREAM } else { self.new_stream() },
            side: self.new_stream(),
            left: self.buffer(64, Space::Device),
            right: self.buffer(64, Space::Device),
            shape: self.dice.word(),
        };
        if self.dice.percent(65) {
            self.invalidated_capture(&stage);
        }
        let (captured, event) = self.sound_capture(&stage);
        self.query(Query::Topology { graph: captured.clone() });
        match self.dice.between(0, 9) {
            0 => self.query(Query::Event { event }),
            1 => self.wait(&stage.side, &event),
            2 => self.push(Action::EndCapture { stream: stage.origin.clone() }),
            _ => {}
        }
        // Nothing that was captured has run yet.
        self.sync();

        let as_child = self.maybe(Feature::Child, 40);
        let (graph, child) = if as_child {
            let parent = self.graph();
            let child = self.add(&parent, Op::Child { graph: captured, moved: false }, &[]);
            (parent.clone(), Some(parent.join(child)))
        } else {
            (captured, None)
        };
        let exec = self.run(&graph);
        if self.maybe(Feature::Update, 70) {
            let (again, _) = self.sound_capture(&stage);
            match child {
                Some(child) => self.set(&exec, child, Op::Child { graph: again, moved: false }),
                None => self.update(&exec, &again),
            }
            self.launch(&exec, &MAIN_STREAM);
        }
    }

    pub fn begin(&mut self, stream: &Name, mode: CaptureMode) -> Path {
        let graph = Path::root(self.name("captured"));
        self.push(Action::BeginCapture {
            stream: stream.clone(),
            graph: graph.clone(),
            into: false,
            mode,
        });
        graph
    }

    pub fn some_mode(&mut self) -> CaptureMode {
        self.dice.one_of([CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed])
    }

    /// Work on the origin, and a fork with work of its own. Returns the event of the fork.
    fn fork(&mut self, stage: &Stage) -> Name {
        let first = self.mix_op(None, &stage.left);
        self.enqueue(&stage.origin, first);
        let fork = self.record(&stage.origin);
        self.wait(&stage.side, &fork);
        let second = self.mix_op(Some(&stage.left), &stage.right);
        self.enqueue(&stage.side, second);
        fork
    }

    fn join(&mut self, stage: &Stage) {
        let done = self.record(&stage.side);
        self.wait(&stage.origin, &done);
    }

    fn sound_capture(&mut self, stage: &Stage) -> (Path, Name) {
        let has = |bit: u32| stage.shape >> bit & 1 != 0;
        let mode = self.some_mode();
        let graph = self.begin(&stage.origin, mode);
        if has(5) {
            let never_recorded = self.event();
            self.wait(&stage.origin, &never_recorded);
        }
        let fork = self.fork(stage);
        if has(0) && self.has(Feature::Host) {
            let salt = self.dice.between(1, 999);
            self.enqueue(&stage.origin, Op::Host(Host { salt, ..Host::default() }));
        }
        if has(1) && self.has(Feature::Memset) {
            let region = Region { size: if has(2) { 0 } else { 16 }, ..stage.right.clone() };
            let value = self.dice.word() as u8;
            self.enqueue(&stage.side, Op::Memset(Memset::bytes(region, value)));
        }
        if has(3) {
            self.query(Query::Capture { stream: stage.side.clone() });
        }
        self.join(stage);
        if has(4) {
            self.wait(&stage.origin, &fork);
        }
        let last = self.mix_op(Some(&stage.right), &stage.left);
        self.enqueue(&stage.origin, last);
        self.push(Action::EndCapture { stream: stage.origin.clone() });
        (graph, fork)
    }

    /// A capture with one call that is illegal, at least in some modes.
    fn invalidated_capture(&mut self, stage: &Stage) {
        use Mistake::*;
        let mistake = self.dice.any();
        let (origin, outsider) = (&stage.origin, self.new_stream());
        let work = self.lone_kernel();
        let exec = (mistake == Launch).then(|| {
            let graph = self.graph();
            self.add(&graph, work.clone(), &[]);
            self.instantiate(&graph)
        });
        let outside = (mistake == WaitOutside).then(|| {
            self.enqueue(&outsider, work.clone());
            self.record(&outsider)
        });

        let mode = if mistake == Merge { CaptureMode::Relaxed } else { self.some_mode() };
        self.begin(origin, mode);
        let fork = self.fork(stage);
        if mistake != Unjoined {
            self.join(stage);
        }
        match mistake {
            BeginTwice => drop(self.begin(origin, mode)),
            Unjoined => {}
            SyncStream => self.push(Action::Sync(Scope::Stream(origin.clone()))),
            PollStream => self.query(Query::Stream { stream: origin.clone() }),
            SyncDevice => self.sync(),
            SyncOtherStream => self.push(Action::Sync(Scope::Stream(outsider))),
            Allocate => self.push(Action::Allocate),
            SyncEvent => self.push(Action::Sync(Scope::Event(fork))),
            PollEvent => self.query(Query::Event { event: fork }),
            WaitOutside => outside.iter().for_each(|event| self.wait(origin, event)),
            Merge => {
                self.begin(&outsider, mode);
                self.wait(&outsider, &fork);
                self.push(Action::EndCapture { stream: outsider });
            }
            Launch => exec.iter().for_each(|exec| self.launch(exec, origin)),
            BadKernel => {
                let mut kernel = self.mix(None, &stage.left);
                kernel.block = Dim3::line(1025);
                self.enqueue(origin, Op::Kernel(kernel));
            }
        }
        self.query(Query::Capture { stream: origin.clone() });
        if self.dice.percent(50) {
            self.enqueue(origin, work);
        }
        self.push(Action::EndCapture { stream: origin.clone() });
        self.query(Query::Capture { stream: stage.side.clone() });
    }
}
