//! A small graph runtime, with the suite run against it in this process.
//!
//!     cargo run --example own_runtime

use std::collections::HashMap;
use std::sync::Arc;

use graphcts::backends::{Halt, Runtime, RuntimeInfo};
use graphcts::generate::Feature;
use graphcts::harness::{Suite, Verdict};
use graphcts::interp::case::{Action, Case, Space};
use graphcts::interp::op::{Function, Op, Region};
use graphcts::interp::trace::{Answer, Contents, Snapshot, Status};
use graphcts::interp::{Name, kernels};

/// Runs `mix` kernels one after another.
#[derive(Default)]
struct Tiny {
    /// The bug for the suite to find: nodes run newest first.
    runs_backwards: bool,
    memory: HashMap<Name, Vec<u8>>,
    /// The nodes of each graph and executable graph.
    graphs: HashMap<Name, Vec<Arc<Op>>>,
}

impl Tiny {
    fn bytes(&mut self, region: &Region) -> &mut [u8] {
        let buffer = self.memory.entry(region.buffer.clone()).or_default();
        &mut buffer[region.offset as usize..][..region.size as usize]
    }

    fn run(&mut self, op: &Op) -> Result<(), Halt> {
        let Op::Kernel(kernel) = op else { return Err(Halt::Unsupported(op.keyword().into())) };
        let (Function::Mix, Some(dst)) = (kernel.function, &kernel.dst) else {
            return Err(Halt::Unsupported(format!("the kernel {}", kernel.function)));
        };
        let src = kernel.src.as_ref().map_or(Vec::new(), |src| self.bytes(src).to_vec());
        let dst = self.bytes(dst);
        kernels::mix_write(kernels::mix_read(kernel.salt, &src, dst), dst);
        Ok(())
    }
}

impl Runtime for Tiny {
    fn info(&self) -> RuntimeInfo {
        RuntimeInfo::new("tiny", "one CPU thread", "1.0")
    }

    fn begin(&mut self, case: &Case, _overrun: &[usize]) -> Result<(), Halt> {
        for buffer in &case.buffers {
            if buffer.space != Space::Device {
                return Err(Halt::Unsupported(format!("{} memory", buffer.space)));
            }
            let mut bytes = vec![0; buffer.size as usize];
            buffer.initialise(&mut bytes);
            self.memory.insert(buffer.name.clone(), bytes);
        }
        Ok(())
    }

    fn call(&mut self, action: &Action) -> Result<Answer, Halt> {
        match action {
            Action::CreateGraph { .. } | Action::Sync(_) => {}
            // Dependencies are older than their nodes, so the order of creation keeps every edge.
            Action::AddNode { graph, op, flaw: None, .. } => {
                self.graphs.entry(graph[0].clone()).or_default().push(op.clone());
            }
            Action::Instantiate { exec, graph, .. } => {
                let mut nodes = self.graphs.get(&graph[0]).cloned().unwrap_or_default();
                if self.runs_backwards {
                    nodes.reverse();
                }
                self.graphs.insert(exec.clone(), nodes);
            }
            Action::Launch { exec, .. } => {
                self.graphs[exec].clone().iter().try_for_each(|op| self.run(op))?;
            }
            other => return Err(Halt::Unsupported(other.keyword().into())),
        }
        Ok(Status::SUCCESS.into())
    }

    fn look(&mut self, buffers: &[Name]) -> Result<Snapshot, Halt> {
        let buffers = buffers.iter().map(|name| Contents::Bytes(self.memory[name].clone()));
        Ok(Snapshot::new(buffers.collect()))
    }

    fn end(&mut self, _live: &[Name]) -> Result<(), Halt> {
        self.memory.clear();
        self.graphs.clear();
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let features = [Feature::Kernel].into_iter().collect();
    let suite = Suite::default().corpus(false).cases(200).features(features);

    let report = suite.run(&mut Tiny::default())?;
    let (passed, unsupported) = (report.count(Verdict::Pass), report.count(Verdict::Unsupported));
    println!("{passed} pass, {unsupported} unsupported, {} fail", report.failures.len());
    assert!(passed > 0 && report.failures.is_empty());

    let report = suite.run(&mut Tiny { runs_backwards: true, ..Tiny::default() })?;
    let smallest = report.failures.first().ok_or("the bug was not found")?;
    println!("\nWith the bug, {} fail. The smallest:\n\n{smallest}", report.failures.len());
    Ok(())
}
