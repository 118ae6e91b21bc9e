//! What steps cost. The limits and a runtime's deadline both rest on that.

mod common;

use common::{defined, repeat};
use graphcts_interp::prediction::Cost;

/// The costs of a case without and with `step` in place of its `@`.
#[track_caller]
fn costs(lines: &str, step: &str) -> (Cost, Cost) {
    (defined(&lines.replace('@', "")).cost, defined(&lines.replace('@', step)).cost)
}

#[track_caller]
fn operations(lines: &str, step: &str) -> usize {
    let (without, with) = costs(lines, step);
    with.operations - without.operations
}

#[test]
fn a_node_that_is_run_or_copied_is_an_operation() {
    let nodes = repeat(160, |n| format!("empty n{n}"));
    let lines = format!("buffer a size=4; graph g {{ {nodes} }}; instantiate x graph=g; @");
    let steps = [
        ("graph parent { child c graph=g }", 1 + 160),
        ("launch x", 1 + 160 + 160 / 16),
        ("batch b { write a value=1; write a value=2; write a value=3 }", 3),
        ("instantiate y graph=g", 160 / 16),
        ("graph g { remove-node n1 }", 160 / 64),
    ];
    for (step, expected) in steps {
        assert_eq!(operations(&lines, step), expected, "{step}");
    }
}

#[test]
fn a_call_that_scans_a_long_list_pays_for_it() {
    let buffers = repeat(201, |n| format!("buffer t{n} size=4 space=graph"));
    let allocs = repeat(200, |n| format!("alloc a{n} buffer=t{n}"));
    let lines = format!("{buffers} graph g {{ {allocs} @ }}");
    assert_eq!(operations(&lines, "alloc last buffer=t201"), 1 + 200 / 64);

    let (nodes, edges) =
        (repeat(3100, |n| format!("empty n{n}")), repeat(3100, |n| format!("after n{n}")));
    let lines = format!("graph g {{ {nodes} empty join {{ {edges} }}; empty late; @ }}");
    assert_eq!(operations(&lines, "add-edge late join"), 1 + 3100 / 1024);

    let graphs = repeat(50, |n| format!("graph g{n} {{ user-object o{n} }}"));
    assert_eq!(operations(&format!("{graphs} @"), "query released o1"), 50 / 16);

    let branch = |n: usize| {
        let joiner = if n <= 100 { "main" } else { "side" };
        format!(
            "wait start stream=s{n}; kernel k{n} fn=nop stream=s{n}
            record done stream=s{n}; wait done stream={joiner}"
        )
    };
    let lines = format!(
        "{} stream side; event start; event done
        begin-capture g; record start; {} record done stream=side; @; end-capture",
        repeat(130, |n| format!("stream s{n}")),
        repeat(130, branch),
    );
    assert_eq!(operations(&lines, "wait done"), 100 * (30 + 1) / 1024);
}

#[test]
fn every_wait_counts_as_delay() {
    let lines = "buffer a size=4; graph g { user-object o }; @";
    let steps = [
        ("pause delay-us=3; kernel k fn=mix dst=a delay-us=40; host h delay-us=500", 543),
        ("memset m dst=a value=1", 0),
        ("query released o wait-ms=7", 7000),
        ("destroy g; query released o wait-ms=7", 7000),
    ];
    for (step, expected) in steps {
        assert_eq!(costs(lines, step).1.delay_us, expected, "{step}");
    }
}

#[test]
fn a_range_a_reader_and_a_callback_each_count_as_64_bytes() {
    // Two reads and a write of one word. The write has one earlier reader to check.
    let cost = defined("buffer a size=4; kernel k fn=add src=a dst=a; host p; host q").cost;
    assert_eq!(cost.traffic, 3 * (4 + 64 + 64) + 64);
    assert_eq!(cost.observed, 4 + 64 + 2 * 64);
}
