//! The other GPUs of the machine, and peer access between them.

use super::Cuda;
use crate::Config;
use crate::gpu::raw::{Error, Result};

impl Cuda {
    /// As [`Api::open_other`](crate::gpu::api::Api::open_other).
    pub(super) fn open_after(&self, offset: u32) -> Result<Option<Self>> {
        let mut count = 0;
        // SAFETY: the output is a local.
        unsafe { self.driver.cuDeviceGetCount(&raw mut count) }?;
        let Ok(count) = u32::try_from(count) else { return Ok(None) };
        let config =
            || Config { device: (self.config.device + offset) % count, ..self.config.clone() };
        (offset < count).then(|| Self::start(self.driver, &config())).transpose()
    }

    pub(super) fn reach(&self, peer: &Self) -> Result<()> {
        let mut can = 0;
        // SAFETY: the output is a local, and both contexts last as long as the process.
        unsafe {
            self.driver.cuDeviceCanAccessPeer(&raw mut can, self.device, peer.device)?;
            if can == 0 {
                return Err(Error::no_peer_access());
            }
            self.driver.cuCtxEnablePeerAccess(peer.context, 0)
        }
    }
}
