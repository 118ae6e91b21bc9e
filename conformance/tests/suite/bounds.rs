//! Whatever a caller asks of a built-in runtime, no work leaves its buffers.
//!
//! The interpreter would refuse these cases, so each is sent to a worker with the prediction of
//! a harmless one.

use std::time::Duration;

use graphcts::backends::worker::{Job, Launcher, Pipeline};
use graphcts::backends::{Backend, Config};
use graphcts::interp::case::{Action, Case, Space};
use graphcts::interp::op::Op;
use graphcts::interp::prediction::Prediction;
use graphcts::interp::trace::{Ending, Trace};
use graphcts::interp::{predict, text};

use crate::common::hip_runtimes;

const BUFFERS: &str = "buffer device size=64; buffer pinned size=64 space=pinned
    buffer pageable size=64 space=pageable; buffer symbol size=64 space=symbol
    buffer large size=4096";

fn worker() -> Option<Pipeline> {
    let mut config = Config::new(Backend::HipSoft);
    config.library = Some(hip_runtimes().into_iter().next()?.library);
    Some(Pipeline::start(Launcher::new(env!("CARGO_BIN_EXE_graphcts"), config)).unwrap())
}

fn parse(steps: &str) -> Case {
    let source = format!("format 1\ncase c {{\n{BUFFERS}\n{steps}\n}}");
    text::parse(&source).unwrap().remove(0).case
}

fn launching(node: &str) -> Case {
    parse(&format!("graph g {{ {node}; }}; instantiate e graph=g; launch e"))
}

/// The prediction that each step of `case` succeeds.
fn all_is_well(case: &Case) -> Prediction {
    let mut prediction = predict(&launching("empty n")).unwrap();
    prediction.outcomes.resize(case.steps.len(), prediction.outcomes[0].clone());
    prediction
}

fn play(worker: &mut Pipeline, case: &Case, prediction: &Prediction) -> Trace {
    worker.play(Job::new(case, prediction, Duration::from_secs(10), false).unwrap()).unwrap()
}

#[track_caller]
fn assert_halts(worker: &mut Pipeline, case: &Case, prediction: &Prediction, words: &str) {
    let ending = play(worker, case, prediction).ending;
    let has_words = matches!(&ending, Ending::Inconclusive(why) if why.contains(words));
    assert!(has_words, "{ending:?} is not `{words}`");
}

fn first_op(case: &mut Case) -> &mut Op {
    case.steps.iter_mut().find_map(|step| step.action.op_mut()).unwrap()
}

#[test]
fn work_that_ends_with_its_buffer_runs_and_one_byte_more_does_not() {
    let Some(mut worker) = worker() else { return };
    // Each with the last offset that fits, and the next one that is aligned.
    let nodes = [
        ("kernel n fn=mix dst=device dst-size=8 dst-offset=#", 56, 57),
        ("kernel n fn=mix dst=device src=pinned src-size=8 src-offset=#", 56, 57),
        ("kernel n fn=shape dst=device dst-offset=#", 28, 29),
        ("host n fn=mix dst=pageable dst-size=8 dst-offset=#", 56, 57),
        ("host n fn=mix dst=pinned src=pageable src-size=8 src-offset=#", 56, 57),
        ("memcpy n src=large dst=pinned size=8 dst-offset=#", 56, 57),
        ("memcpy n src=device src-offset=# dst=large size=8", 56, 57),
        ("memcpy n src=large dst=device dst-pitch=16 dst-x=4 dst-offset=# size=4 height=4", 8, 9),
        (
            "memcpy n src=large dst=device dst-pitch=8 dst-rows=4 dst-offset=# size=4 height=2 depth=2",
            20,
            21,
        ),
        ("memset n dst=device dst-offset=# size=8 element=4 value=1", 56, 60),
        ("memset n dst=pinned dst-offset=# size=8 height=2 pitch=32 value=1", 24, 25),
    ];
    for (node, fits, overruns) in nodes {
        let [inside, outside] =
            [fits, overruns].map(|at| launching(&node.replace('#', &at.to_string())));
        assert_eq!(
            play(&mut worker, &inside, &all_is_well(&inside)).ending,
            Ending::Played,
            "{node}"
        );
        assert_halts(&mut worker, &outside, &all_is_well(&outside), "runs past the end of");
    }
}

#[test]
fn work_is_kept_from_memory_that_it_cannot_reach() {
    let Some(mut worker) = worker() else { return };
    let cases = [
        (launching("host n fn=mix dst=device"), "which is device memory"),
        (launching("kernel n fn=mix dst=pageable"), "which is pageable memory"),
        (launching("memcpy n src=large dst=device dst-as=host size=4"), "which is device memory"),
        (parse("batch n { write pinned offset=64 value=1; }"), "past the end"),
        (parse("batch n { wait pinned offset=4000 value=1; }"), "past the end"),
        (parse("free n buffer=pinned"), "would leave its buffers"),
        (parse("write pinned offset=62 bytes=\"01 02 03\""), "a write runs past"),
        (parse("release pageable"), "is no allocation of its own"),
    ];
    for (case, words) in cases {
        assert_halts(&mut worker, &case, &all_is_well(&case), words);
    }

    let mut alloc = launching("empty n");
    *first_op(&mut alloc) = Op::Alloc { buffer: "pinned".into() };
    assert_halts(&mut worker, &alloc, &all_is_well(&alloc), "which is pinned memory");

    // This kernel writes 36 bytes, whatever the size of its region.
    let mut shape = launching("kernel n fn=shape dst=device dst-offset=60");
    let Op::Kernel(kernel) = first_op(&mut shape) else { panic!() };
    kernel.dst.as_mut().unwrap().size = 4;
    assert_halts(&mut worker, &shape, &all_is_well(&shape), "runs past the end of");
}

#[test]
fn an_announced_overrun_that_the_runtime_accepts_never_runs() {
    let Some(mut worker) = worker() else { return };
    // To HIP the symbol buffer is a part of a larger variable, so it accepts this.
    let memset = "memset n dst=symbol dst-offset=60 size=8 value=1";
    let on_stream = parse(memset);
    for (case, words) in [(launching(memset), "nothing is launched"), (on_stream, "would leave")] {
        let mut prediction = all_is_well(&case);
        prediction.overrun = vec![3];
        assert_halts(&mut worker, &case, &prediction, words);
    }
    let next = launching("kernel n fn=mix dst=symbol");
    assert_eq!(play(&mut worker, &next, &all_is_well(&next)).ending, Ending::Played);
}

#[test]
fn buffers_that_cannot_be_laid_out_or_read_are_refused() {
    let Some(mut worker) = worker() else { return };
    type Spoil = fn(&mut Case, &mut Prediction);
    let spoilers: [(Spoil, &str); 5] = [
        (|case, _| case.buffers[4].name = "device".into(), "named twice"),
        (|case, _| case.buffers[3].size = 1 << 20, "do not fit the device variable"),
        (|case, _| case.buffers[2].size = u32::MAX, "too large"),
        (|case, _| case.buffers[4].space = Space::Graph, "no handle for `large`"),
        (|_, seen| seen.snapshots[0].buffers.extend_from_within(4..), "named twice"),
    ];
    for (spoil, words) in spoilers {
        let mut case = parse("sync");
        assert!(matches!(case.steps[0].action, Action::Sync(_)));
        let mut prediction = all_is_well(&case);
        spoil(&mut case, &mut prediction);
        assert_halts(&mut worker, &case, &prediction, words);
    }
}
