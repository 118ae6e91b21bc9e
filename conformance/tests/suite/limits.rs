//! Input that is too large is refused, and large input is not, all within 2 GiB of address space.
//! The interpreter's own tests hold each limit to the unit.

use crate::common::Folder;

const CAPPED: &str = "ulimit -v 2097152; graphcts";
const LAUNCH: &str = "instantiate x graph=g; launch x";

fn case(lines: &str) -> Folder {
    Folder::with_cases(&format!("case c {{\n{lines}\n}}"))
}

fn repeat(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

/// A node of a plain dump.
fn node(graph: usize, number: usize, label: &str) -> String {
    format!("graph_{graph}_node_{number} [label=\"{number}\n{label}\"]\n")
}

fn subgraph(graph: usize, statements: &str) -> String {
    format!("subgraph cluster_{graph} {{ {statements} }}")
}

fn dump(subgraphs: &str) -> Folder {
    let folder = Folder::new();
    folder.write("a.dot", format!("digraph {{ {subgraphs} }}"));
    folder
}

#[test]
fn every_command_refuses_a_case_that_is_too_large() {
    let twice =
        |n: usize| format!("graph g{} {{ child a graph=g{n}; child b graph=g{n}; }}", n + 1);
    let endless = "graph g { handle h default=1; while w handle=h body=b; }; graph b {}";
    for (lines, cause) in [
        ("a {".repeat(100_000) + &"}".repeat(100_000), "more than 16 deep"),
        (
            format!(
                "graph g {{ empty e; }}\n{}",
                repeat(40, |n| format!("graph g {{ child c{n} graph=g; }}"))
            ),
            "past the limit",
        ),
        (format!("graph g0 {{ empty e; }}\n{}", repeat(40, twice)), "past the limit"),
        ("buffer a size=1099511627776".to_owned(), "`size` cannot be"),
        (format!("{endless}; {LAUNCH}"), "loop rounds"),
    ] {
        let folder = case(&lines);
        for command in ["check", "run", "reduce", "export --to cuda"] {
            folder.assert_says(&format!("{CAPPED} {command} case.kdl"), 2, &[cause, "case.kdl:"]);
        }
    }
    Folder::new().assert_says(&format!("{CAPPED} check /dev/zero"), 2, &["past the limit"]);
}

#[test]
fn every_command_refuses_a_dump_that_is_too_large() {
    let child = |graph: usize, number| node(graph, number, &format!("graph_{}", graph + 1));
    let twice = |graph| subgraph(graph, &(child(graph, 0) + &child(graph, 1)));
    for (subgraphs, cause) in [
        ("subgraph {".repeat(100_000) + &"}".repeat(100_000), "nest past the limit"),
        (subgraph(1, &node(1, 0, "graph_1")), "contains itself"),
        (repeat(40, twice) + &subgraph(40, ""), "in another node too"),
        (
            repeat(129, |graph| subgraph(graph, &child(graph, 0))) + &subgraph(129, ""),
            "limit of 128",
        ),
    ] {
        let folder = dump(&subgraphs);
        for command in ["import", "check", "run", "reduce", "export --to cuda", "explain a.dot"] {
            folder.assert_says(&format!("{CAPPED} {command} a.dot"), 2, &[cause, "a.dot:"]);
        }
    }
    let terabyte = dump(&subgraph(1, &node(1, 0, "MEMSET\n(1,1099511627776)")));
    terabyte.assert_says(&format!("{CAPPED} run --backend cpu a.dot"), 0, &["cut down"]);
}

#[test]
fn the_largest_file_of_the_shortest_lines_is_read() {
    let lines = "a;".repeat(8_000_000);
    case(&lines).assert_says(&format!("{CAPPED} check case.kdl"), 2, &["`a` has no meaning"]);
    dump(&subgraph(1, &lines)).assert_says(&format!("{CAPPED} import a.dot"), 2, &["with a label"]);
}

/// Either would take minutes if it were quadratic.
#[test]
fn many_steps_and_many_bodies_are_checked() {
    let launches = case(&format!("graph g {{}}; {LAUNCH}\n{}", "launch x\n".repeat(150_000)));
    launches.assert_says(
        &format!("{CAPPED} check case.kdl | tail -12"),
        0,
        &["line 150003 launch"],
    );
    let bodies = repeat(80_000, |n| format!("graph b{n} {{}}"));
    let nodes = repeat(80_000, |n| format!("if i{n} handle=h then=b{n}"));
    let folder = case(&format!("{bodies} graph g {{ {nodes} }}; stop"));
    folder.assert_says(&format!("{CAPPED} check case.kdl"), 2, &["`stop` has no meaning"]);
}

#[test]
fn a_dump_with_a_wide_join_before_a_wide_fork_is_imported() {
    let edge = |from, to| format!("graph_1_node_{from} -> graph_1_node_{to}");
    let side = |n| node(1, n + 1, "HOST") + &if n < 1024 { edge(n + 1, 0) } else { edge(0, n + 1) };
    let folder = dump(&subgraph(1, &(node(1, 0, "EMPTY") + &repeat(70_000, side))));
    folder.assert_says(&format!("{CAPPED} import a.dot > a.kdl"), 0, &["the edges are kept"]);
}

#[test]
fn a_case_with_the_largest_buffer_runs() {
    let folder = case(&format!("buffer a size=335544320 fill=1; graph g {{}}; {LAUNCH}"));
    folder.assert_says(&format!("{CAPPED} run --backend cpu case.kdl"), 0, &["1 pass"]);
}

#[test]
fn large_cases_run_that_would_not_fit_together() {
    let large = |n| {
        format!(
            "case c{n} {{ buffer a size=8388608 fill=1; sync; sync; sync; graph g {{}}; {LAUNCH} }}"
        )
    };
    let folder = Folder::with_cases(&repeat(70, large));
    folder.assert_says(&format!("{CAPPED} run --backend cpu case.kdl"), 0, &["70 pass"]);
}

#[test]
fn too_many_launched_nodes_and_too_long_a_trace_are_refused() {
    let graphs = format!(
        "graph c {{ {} }}; graph g {{ {} }}",
        repeat(1000, |n| format!("empty e{n}")),
        repeat(100, |n| format!("child c{n} graph=c"))
    );
    let folder = case(&format!("{graphs}; {LAUNCH}\n{}", "launch x\n".repeat(60)));
    folder.assert_says(&format!("{CAPPED} check case.kdl"), 2, &["6000000 launched nodes"]);
    let spaces = "head -c 300000000 /dev/zero | tr '\\0' ' ' | gzip -1 > spaces.gz";
    folder.assert_says(&format!("{spaces}; {CAPPED} judge spaces.gz"), 2, &["line 1 unpacks"]);
}

#[test]
fn a_lack_of_memory_is_a_run_that_was_not_done() {
    let folder = case(&format!("buffer a size=335544320; graph g {{}}; {LAUNCH}"));
    let run = "ulimit -v 400000; graphcts run --backend cpu case.kdl";
    folder.assert_says(run, 3, &["ran out of memory"]);
    assert!(folder.read("graphcts-out/summary.md").contains("Not done"));
}

/// Each would be refused, or take minutes, if one of its steps scanned the earlier ones.
#[test]
fn many_allocations_removals_and_syncs_run() {
    let allocs = repeat(40_000, |n| format!("buffer t{n} size=4 space=graph"))
        + &format!("graph g {{ {} }}", repeat(40_000, |n| format!("alloc a{n} buffer=t{n}")));
    let nodes = repeat(40_000, |n| format!("empty e{n}"));
    let removals =
        format!("graph g {{ {nodes}{} }}", repeat(40_000, |n| format!("remove-node e{n}")));
    let syncs = format!("{}graph g {{}}", "host h; sync\n".repeat(40_000));
    for lines in [allocs, removals, syncs] {
        let run = format!("{CAPPED} run --backend cpu case.kdl");
        case(&format!("{lines}; {LAUNCH}")).assert_says(&run, 0, &["1 pass"]);
    }
}

/// Each would take many minutes if one edit of the reducer scanned the case for each of its steps.
#[test]
fn a_crash_in_a_large_case_is_reported() {
    let count = 30_000;
    let loose = repeat(count, |n| format!("empty e{n}"));
    let chain = repeat(count, |n| format!("empty e{} after=e{n}", n + 1));
    let edges = repeat(count - 1, |n| format!("add-edge e{} e{n}", n + 1));
    let children = repeat(count, |n| format!("child c{n} graph=c"));
    for nodes in [format!("empty e0\n{chain}"), format!("{loose}{edges}"), children] {
        let lines =
            format!("graph c {{ empty e; }}; graph g {{ {nodes} }}; {LAUNCH}; update x graph=g");
        let run = format!("{CAPPED} run --backend cpu --plant crash-in-update --reduce-time 1s");
        case(&lines).assert_says(&format!("{run} case.kdl"), 1, &["cuGraphExecUpdate crashes"]);
    }
}
