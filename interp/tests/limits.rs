//! Cases that are too large are refused quickly, and large ones within the limits are not.

mod common;

use common::{defined, twins, undefined};
use graphcts_interp::limits;
use graphcts_interp::rules::Rule;

const RUN: &str = "instantiate x graph=g; launch x";

fn repeat(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|index| line(index) + "\n").collect()
}

/// Graphs `g0` to `g{levels}`, each with `width` copies of the one before.
fn nested(levels: usize, width: usize) -> String {
    let level = |n: usize| {
        let children = repeat(width, |copy| format!("child c{copy} graph=g{}", n - 1));
        format!("graph g{n} {{\n{children}}}")
    };
    format!("graph g0 {{ empty leaf }}\n{}", repeat(levels, level))
}

#[track_caller]
fn too_large(what: &str, lines: &str) {
    let message = undefined(Rule::CaseLimits, lines).message;
    assert!(message.contains(what), "{message}");
}

#[test]
fn children_that_double_forty_times() {
    too_large("the limit of", &nested(40, 2));
    let prediction = defined(&format!("{} instantiate x graph=g10; launch x", nested(10, 2)));
    assert_eq!(prediction.cost.largest_graph, 3 * 1024 - 2);
}

#[test]
fn children_nest_as_deep_as_the_limit() {
    let deepest = limits::NESTING;
    defined(&format!(
        "{} instantiate x graph=g{deepest}; update x graph=g{deepest} {{ expect success }}; launch x",
        nested(deepest, 1)
    ));
    too_large("levels", &nested(deepest + 1, 1));
}

#[test]
fn a_body_that_never_runs_is_still_work() {
    let graph =
        "graph g { handle h default=0; if i handle=h then=b }; graph b { child c graph=g17 }";
    too_large(
        "operations",
        &format!("{}{graph}; {RUN}\n{}", nested(17, 2), "launch x\n".repeat(1000)),
    );
}

#[test]
fn an_endless_loop() {
    let lines = format!(
        "buffer count size=4 fill=0
        graph g {{ handle h default=1; while w handle=h body=round }}
        graph round {{ @ }}
        {RUN}; sync {{ expect buffer=count words=100000 }}"
    );
    let longest = "kernel k fn=loop dst=count handle=h rounds=100000";
    for endless in ["", "kernel k fn=set-condition handle=h value=1", &format!("{longest}0")] {
        assert!(twins(Rule::CaseLimits, &lines, endless, longest).message.contains("loop rounds"));
    }
}

#[test]
fn buffers_delays_and_grids() {
    too_large("bytes in buffers", "buffer a size=4000000000");
    twins(Rule::CaseLimits, "buffer a size=@ space=symbol", "16385", "16384");
    twins(Rule::CaseLimits, "pause delay-us=@", "1000001", "1000000");
    too_large("microseconds of delay", &"pause delay-us=1000000\n".repeat(31));
    let grid = "graph g { kernel k fn=nop grid=@ block=1024 }";
    twins(Rule::CaseLimits, grid, "4194305", "4194304");
}

#[test]
fn traffic_and_reading_back() {
    let buffer = "buffer a size=16000000 fill=0\n";
    too_large("read back", &format!("{buffer}{}", "sync\n".repeat(50)));
    too_large("traffic", &format!("{buffer}{}", "memset m dst=a value=1\n".repeat(300)));
}

#[test]
fn millions_of_rows() {
    too_large(
        "ranges",
        "buffer a size=8000000; memset m dst=a size=1 height=4000000 pitch=2 value=1",
    );
}

#[test]
fn long_chains_and_wide_fans_are_within_the_limits() {
    let count = 20_000;
    let chain = repeat(count, |n| format!("kernel n{n} fn=add dst=a salt=1 after=n{}", n - 1));
    defined(&format!(
        "buffer a size=4 fill=0; graph g {{ empty n0\n{chain} }}
        {RUN}; launch x; sync {{ expect buffer=a words={} }}",
        2 * count
    ));
    let fan =
        repeat(count, |n| format!("kernel n{n} fn=add src=a dst=b dst-offset={} after=n0", 4 * n));
    defined(&format!(
        "buffer a size=4; buffer b size=100000 fill=0
        graph g {{ memset n0 dst=a element=4 value=3\n{fan} }}
        {RUN}; launch x; sync {{ expect buffer=b words=\"0 6 6\" }}"
    ));
}

#[test]
fn many_blocked_waits_beside_a_long_chain() {
    let pair =
        |n| format!("semaphore-wait w{n} {{ semaphore s value=1 }}; empty e{n} after=e{}", n - 1);
    let lines = format!(
        "semaphore s; graph g {{ empty e0\n{} }}; {RUN}; signal s value=1",
        repeat(5000, pair)
    );
    assert!(defined(&lines).cost.operations < 50_000);
}
