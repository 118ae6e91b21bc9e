//! Builds a graph from what its nodes read and write, and checks it, as a `#[test]` would.
//!
//!     cargo run --example check_graph

use graphcts::backends::Cpu;
use graphcts::harness::{self, Verdict};
use graphcts::interp::dataflow::{Builder, KernelParams, Work};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut builder = Builder::new("ping-pong");
    let (old, new) = (builder.variable("old", 64), builder.variable("new", 64));
    let result = builder.pinned_variable("result", 64);
    builder.node("step", KernelParams::mix(&new, Some(&old), 1).block([128, 1, 1]));
    builder.node("download", Work::memcpy(&result, &new));
    builder.node("clear", Work::memset(&old, 0));

    let mut graph = builder.build()?;
    assert_eq!(graph.edges(), [("step", "download"), ("step", "clear")]);
    graph.launch();
    graph.swap(&old, &new)?;
    graph.launch();
    assert_eq!(graph.read(&result)?, graph.read(&new)?);

    // For a GPU: `&mut *backends::open(&Config::new(Backend::Cuda))?`.
    assert_eq!(harness::check(&mut Cpu::new(0), &graph.case())?, Verdict::Pass);
    print!("{}", graphcts::interp::text::print([&graph.case()]));
    Ok(())
}
