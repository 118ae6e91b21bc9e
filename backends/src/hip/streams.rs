//! The work of each node type, put on a stream.
//!
//! Each `unsafe` block here rests on the contract of [`Api`] for its handles and addresses, and on
//! the encoded parameters outliving the call for its pointers.

use graphcts_interp::case::{Form, Launcher};

use super::Hip;
use super::abi::{
    self, BatchParams, LaunchAttribute, LaunchConfig, RuntimeLaunchConfig, SemaphoreParams, Size,
};
use super::features::require;
use crate::gpu::api::Api;
use crate::gpu::params::{BatchOp, KernelParams, MemsetParams, Params};
use crate::gpu::raw::{Address, Error, Handle, Result};

/// Makes a captured record or wait a node.
const EXTERNAL_EVENT: u32 = 1;

impl Hip {
    pub(super) fn put_on_stream(&self, stream: Handle, params: &Params) -> Result<Address> {
        let (hip, mut address) = (&self.hip, 0);
        // SAFETY: see the module.
        unsafe {
            match *params {
                Params::Kernel(ref kernel) => self.launch_kernel(stream, kernel),
                Params::Memcpy(ref copy) => self.enqueue_copy(stream, copy),
                Params::Memset(ref memset) => self.memset(stream, memset),
                Params::Host { function, data } => hip.hipLaunchHostFunc(stream, function, data),
                Params::EventWait(event) => {
                    hip.hipStreamWaitEvent(stream, event, self.event_flags(stream)?)
                }
                Params::EventRecord(event) => match self.event_flags(stream)? {
                    0 => hip.hipEventRecord(event, stream),
                    flags => hip.hipEventRecordWithFlags(event, stream, flags),
                },
                Params::SemaphoreSignal(_) => {
                    let encoded = self.encode(params, None)?;
                    let SemaphoreParams { semaphores, values, count } = encoded.node.any.semaphores;
                    hip.hipSignalExternalSemaphoresAsync(semaphores, values, count, stream)
                }
                Params::SemaphoreWait(_) => {
                    let encoded = self.encode(params, None)?;
                    let SemaphoreParams { semaphores, values, count } = encoded.node.any.semaphores;
                    hip.hipWaitExternalSemaphoresAsync(semaphores, values, count, stream)
                }
                Params::Alloc { bytes } => hip.hipMallocAsync(&raw mut address, bytes, stream),
                Params::Free(address) => hip.hipFreeAsync(address, stream),
                Params::Batch(ref ops) if !self.features.has("hipStreamBatchMemOp") => {
                    self.write_singly(stream, ops)
                }
                Params::Batch(_) => {
                    let encoded = self.encode(params, None)?;
                    let BatchParams { count, operations, .. } = encoded.node.any.batch;
                    hip.hipStreamBatchMemOp(stream, count, operations, 0)
                }
                Params::Child { .. } | Params::Empty | Params::Conditional { .. } => {
                    Err(Error::Ours("a stream has no call for this node".to_owned()))
                }
            }
        }?;
        Ok(address)
    }

    fn is_capturing(&self, stream: Handle) -> bool {
        matches!(self.capture_info(stream), Ok(Some(_)))
    }

    fn event_flags(&self, stream: Handle) -> Result<u32> {
        if !self.is_capturing(stream) {
            return Ok(0);
        }
        // The flag for waits came with this function.
        require(self.features.has("hipEventRecordWithFlags"), "external events in a capture")?;
        Ok(EXTERNAL_EVENT)
    }

    fn launch_kernel(&self, stream: Handle, kernel: &KernelParams) -> Result<()> {
        let mut storage = None;
        let abi::KernelParams { grid, block, shared_bytes, arguments, extra, .. } =
            self.encode_kernel(kernel, None, &mut storage)?;
        let function = self.kernels.named(kernel.function, kernel.by_host_function)?;
        let list = LaunchAttribute::list(kernel.attributes);
        let launcher = match kernel.launcher {
            // That call cannot be given packed arguments.
            Launcher::Cooperative if !extra.is_null() => Launcher::Config,
            launcher => launcher,
        };
        let is_taken = |it: &LaunchAttribute| self.features.launch_attributes.contains(&it.id);
        require(
            launcher != Launcher::Config || list.iter().all(is_taken),
            "attributes on a module launch",
        )?;
        let (attributes, count) =
            (if list.is_empty() { std::ptr::null() } else { list.as_ptr() }, list.len() as u32);
        let ([gx, gy, gz], [bx, by, bz]) = (grid, block);
        let (hip, blocks, threads, shared) =
            (&self.hip, Size(grid), Size(block), shared_bytes as usize);
        let none = Handle::NULL;
        // SAFETY: see the module.
        unsafe {
            match (launcher, kernel.by_host_function) {
                (Launcher::Plain, true) if self.is_spt(stream) => {
                    hip.hipLaunchKernel_spt(function, blocks, threads, arguments, shared, none)
                }
                (Launcher::Plain, true) => {
                    hip.hipLaunchKernel(function, blocks, threads, arguments, shared, stream)
                }
                (Launcher::Extended, true) => hip.hipExtLaunchKernel(
                    function, blocks, threads, arguments, shared, stream, none, none, 0,
                ),
                (Launcher::Cooperative, true) => hip.hipLaunchCooperativeKernel(
                    function,
                    blocks,
                    threads,
                    arguments,
                    shared_bytes,
                    stream,
                ),
                (Launcher::Config, true) => {
                    let config = RuntimeLaunchConfig {
                        grid,
                        block,
                        shared_bytes: shared,
                        stream,
                        attributes,
                        count,
                    };
                    hip.hipLaunchKernelExC(&config, function, arguments)
                }
                (Launcher::Plain, false) => hip.hipModuleLaunchKernel(
                    function,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    shared_bytes,
                    stream,
                    arguments,
                    extra,
                ),
                (Launcher::Extended, false) => {
                    // This call counts the threads of the grid, and not its blocks.
                    let [x, y, z] = [0, 1, 2].map(|axis| grid[axis].saturating_mul(block[axis]));
                    hip.hipExtModuleLaunchKernel(
                        function, x, y, z, bx, by, bz, shared, stream, arguments, extra, none,
                        none, 0,
                    )
                }
                (Launcher::Cooperative, false) => hip.hipModuleLaunchCooperativeKernel(
                    function,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    shared_bytes,
                    stream,
                    arguments,
                ),
                (Launcher::Config, false) => {
                    let config =
                        LaunchConfig { grid, block, shared_bytes, stream, attributes, count };
                    hip.hipDrvLaunchKernelEx(&config, function, arguments, extra)
                }
            }
        }
    }

    fn memset(&self, stream: Handle, memset: &MemsetParams) -> Result<()> {
        let (hip, &MemsetParams { address, value, element, width, height, pitch }) =
            (&self.hip, memset);
        // SAFETY: see the module.
        unsafe {
            match (element, height) {
                (1, 1) if self.forms.has(Form::PlaneCopies) => {
                    hip.hipMemsetAsync(address, value, width, stream)
                }
                (1, 1) => hip.hipMemsetD8Async(address, value as u8, width, stream),
                (2, 1) => hip.hipMemsetD16Async(address, value as u16, width, stream),
                (_, 1) => hip.hipMemsetD32Async(address, value, width, stream),
                (1, _) => hip.hipMemset2DAsync(address, pitch, value, width, height, stream),
                (2, _) => {
                    hip.hipMemsetD2D16Async(address, pitch, value as u16, width, height, stream)
                }
                (_, _) => hip.hipMemsetD2D32Async(address, pitch, value, width, height, stream),
            }
        }
    }

    /// Stands in for a batch, as far as the older calls go. They are never captured, and their
    /// waits are documented only for signal memory.
    fn write_singly(&self, stream: Handle, ops: &[BatchOp]) -> Result<()> {
        let only_writes = ops.iter().all(|op| matches!(op, BatchOp::Write { .. }));
        require(only_writes && !self.is_capturing(stream), "hipStreamBatchMemOp")?;
        // SAFETY: see the module.
        ops.iter().try_for_each(|op| unsafe {
            match *op {
                BatchOp::Write { address, wide: false, value } => {
                    self.hip.hipStreamWriteValue32(stream, address, value as u32, 0)
                }
                BatchOp::Write { address, wide: true, value } => {
                    self.hip.hipStreamWriteValue64(stream, address, value, 0)
                }
                BatchOp::Wait { .. } | BatchOp::Barrier(_) => Ok(()),
            }
        })
    }
}
