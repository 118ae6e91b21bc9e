//! Host nodes.

use serde::{Deserialize, Serialize};

use super::{Access, Region, World, check_delay, check_opaque_operand};
use crate::Undefined;
use crate::checks::Stop;

/// The parameters of a host node. Every call is logged. With `dst`, another function runs, which
/// also does what the `mix` kernel does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Host {
    /// The host memory that it folds into.
    pub dst: Option<Region>,
    /// Host memory that it reads as well.
    pub src: Option<Region>,
    /// Logged with the call, and folded in.
    pub salt: u32,
    /// The microseconds between reading and writing.
    pub delay_us: u32,
}

impl Host {
    pub(super) fn check(&self, world: &impl World) -> Result<(), Stop> {
        check_delay(self.delay_us)?;
        if self.src.is_some() && self.dst.is_none() {
            return Err(Undefined::ill_formed("a host node with `src` needs `dst`").into());
        }
        for region in self.dst.iter().chain(&self.src) {
            if !check_opaque_operand(region, world)?.is_host() {
                let message = format!("a host node cannot reach `{}`", region.buffer);
                let help = "use `space=pinned` or `space=pageable`";
                return Err(Undefined::ill_formed(message).help(help).into());
            }
        }
        Ok(())
    }

    pub(super) fn run(&self, memory: &mut impl Access) -> Result<(), Undefined> {
        match &self.dst {
            Some(dst) => super::kernel::mix(memory, self.salt, self.src.as_ref(), dst),
            None => Ok(()),
        }
    }
}
