//! The `cpu` backend: the reference behind the runtime trait. It tests the suite, not a vendor.

use graphcts_interp::case::{Action, Case};
use graphcts_interp::rules::{Rule, Vendor};
use graphcts_interp::trace::{Answer, Contents, Snapshot};
use graphcts_interp::{Name, Simulator, Undefined};

use crate::runtime::{Halt, Runtime, RuntimeInfo};

/// The reference as a runtime. Each case runs under another random legal schedule.
#[derive(Debug)]
pub struct Cpu {
    seed: u32,
    simulator: Option<Simulator>,
}

impl Cpu {
    /// A runtime whose schedules follow from `seed`.
    pub fn new(seed: u64) -> Self {
        Self { seed: (seed as u32).wrapping_add((seed >> 32) as u32), simulator: None }
    }

    fn simulator(&mut self) -> Result<&mut Simulator, Halt> {
        self.simulator.as_mut().ok_or_else(|| Halt::Inconclusive("no case has begun".to_owned()))
    }
}

/// What a real device would make of it. Only a planted fault can bring a defined case here.
fn halt(undefined: Undefined) -> Halt {
    match undefined.rule {
        Rule::MemoryLifetime => Halt::DeviceFault(undefined.message),
        Rule::WaitReleased | Rule::CaseLimits => Halt::Hang,
        _ => Halt::Inconclusive(undefined.message),
    }
}

impl Runtime for Cpu {
    fn info(&self) -> RuntimeInfo {
        let version = concat!("graphcts ", env!("CARGO_PKG_VERSION"));
        // The reference keeps every promise that NVIDIA makes, so it can be held to them.
        RuntimeInfo {
            vendor: Some(Vendor::Nvidia),
            ..RuntimeInfo::new("cpu", "the reference", version)
        }
    }

    fn begin(&mut self, case: &Case, _overrun: &[usize]) -> Result<(), Halt> {
        self.seed = graphcts_interp::kernels::scramble(self.seed.wrapping_add(1));
        self.simulator = Some(Simulator::new(case, self.seed).map_err(halt)?);
        Ok(())
    }

    fn call(&mut self, action: &Action) -> Result<Answer, Halt> {
        let simulator = self.simulator()?;
        let answer = crate::stopwatch::counted(|| simulator.call(action)).map_err(halt)?;
        answer.ok_or_else(|| Halt::Inconclusive("a call needs a handle that was never made".into()))
    }

    fn look(&mut self, buffers: &[Name]) -> Result<Snapshot, Halt> {
        self.look_since(buffers, 0)
    }

    fn look_since(&mut self, buffers: &[Name], reported: usize) -> Result<Snapshot, Halt> {
        let simulator = self.simulator()?;
        let read = |name| Contents::Bytes(simulator.read(name).unwrap_or_default());
        let mut snapshot = Snapshot::new(buffers.iter().map(read).collect());
        (snapshot.earlier_callbacks, snapshot.callbacks) =
            (reported, simulator.callbacks(reported));
        Ok(snapshot)
    }

    fn end(&mut self, _live: &[Name]) -> Result<(), Halt> {
        self.simulator = None;
        Ok(())
    }
}
