//! Node parameters in HIP's structs.

use std::ffi::c_void;

use graphcts_interp::case::Form;
use graphcts_interp::op::{Arguments, Comparison, Flaw, Function, NodeType};

use super::abi::{self, BatchOperation, NodeParams, SemaphoreValue};
use super::features::require;
use super::{Hip, copies};
use crate::gpu::arguments::Scratch;
use crate::gpu::params::{BatchOp, KernelParams, MemsetParams, Params};
use crate::gpu::raw::{Handle, Result};

/// A number that is no node type.
const UNKNOWN_TYPE: u32 = 99;
/// `HIP_LAUNCH_PARAM_END`
const END_OF_EXTRA: usize = 3;

/// The generic struct of a node, and the arrays that it points into.
#[derive(Default)]
pub(super) struct Encoded {
    pub node: NodeParams,
    extra: Option<Scratch<*mut c_void>>,
    semaphores: Option<(Scratch<Handle>, Scratch<SemaphoreValue>)>,
}

impl Encoded {
    /// The struct that the typed call takes.
    pub fn typed(&mut self, params: &Params) -> *mut c_void {
        match params {
            // SAFETY: this takes an address, and reads nothing.
            Params::Memcpy(_) => unsafe { (&raw mut self.node.any.memcpy.copy).cast() },
            _ => (&raw mut self.node.any).cast(),
        }
    }

    fn set_semaphores(&mut self, list: &[(Handle, u64)]) {
        let handles = list.iter().map(|&(semaphore, _)| semaphore).collect();
        let values = list.iter().map(|&(_, value)| SemaphoreValue { value, unused: [0; 17] });
        let (handles, values) = self.semaphores.insert((handles, values.collect()));
        let (semaphores, values) = (handles.pointer(), values.pointer());
        self.node.any.semaphores =
            abi::SemaphoreParams { semaphores, values, count: list.len() as u32 };
    }
}

fn batch_operation(op: &BatchOp, flaw: Option<Flaw>) -> BatchOperation {
    // The numbers are those of `hipStreamBatchMemOpType` and of the `hipStreamWaitValue` flags.
    let (operation, address, value, flags) = match *op {
        BatchOp::Write { address, wide, value } => {
            (if wide { 5 } else { 2 }, address, value, u32::from(flaw == Some(Flaw::Flags)))
        }
        BatchOp::Wait { address, wide, value, comparison } => {
            let flags = match comparison {
                Comparison::AtLeast => 0,
                Comparison::Equal => 1,
                Comparison::And => 2,
                Comparison::Nor => 3,
            };
            (if wide { 4 } else { 1 }, address, value, flags)
        }
        // HIP's header names no kinds of barrier.
        BatchOp::Barrier(_) => (abi::BATCH_BARRIER, 0, 0, 0),
    };
    BatchOperation { operation, address, value, flags, unused: [0; 2] }
}

impl Hip {
    pub(super) fn encode(&self, params: &Params, flaw: Option<Flaw>) -> Result<Encoded> {
        require(flaw != Some(Flaw::NullContext), "contexts in node parameters")?;
        let mut out = Encoded::default();
        let node_type = self.encode_member(params, flaw, &mut out)?;
        let node = &mut out.node;
        node.node_type = abi::NODE_TYPES.iter().position(|&t| t == node_type).unwrap_or(0) as u32;
        match flaw {
            Some(Flaw::ReservedHead) => node.reserved_head[1] = 1,
            // SAFETY: this writes a number, and reads nothing.
            Some(Flaw::ReservedUnion) => unsafe { node.any.words[28] = 1 },
            Some(Flaw::ReservedTail) => node.reserved_tail = 1,
            Some(Flaw::UnknownType) => node.node_type = UNKNOWN_TYPE,
            _ => {}
        }
        Ok(out)
    }

    fn encode_member(
        &self,
        params: &Params,
        flaw: Option<Flaw>,
        out: &mut Encoded,
    ) -> Result<NodeType> {
        let any = &mut out.node.any;
        Ok(match *params {
            Params::Kernel(ref kernel) => {
                any.kernel = self.encode_kernel(kernel, flaw, &mut out.extra)?;
                NodeType::Kernel
            }
            Params::Memcpy(ref copy) => {
                any.memcpy = abi::CopyNodeParams {
                    flags: (flaw == Some(Flaw::Flags)).into(),
                    reserved: [(flaw == Some(Flaw::ReservedField)).into(), 0, 0],
                    copy: copies::general(copy),
                };
                NodeType::Memcpy
            }
            Params::Memset(MemsetParams { address, value, element, width, height, pitch }) => {
                any.memset =
                    abi::MemsetParams { dst: address, element, height, pitch, value, width };
                NodeType::Memset
            }
            Params::Host { function, data } => {
                any.host = abi::HostParams { function, data };
                NodeType::Host
            }
            Params::Child { graph, moved } => {
                require(!moved, "moved child graphs")?;
                any.handle = graph;
                NodeType::Child
            }
            Params::Empty => NodeType::Empty,
            Params::EventWait(event) => {
                any.handle = event;
                NodeType::EventWait
            }
            Params::EventRecord(event) => {
                any.handle = event;
                NodeType::EventRecord
            }
            Params::SemaphoreSignal(ref list) => {
                out.set_semaphores(list);
                NodeType::SemaphoreSignal
            }
            Params::SemaphoreWait(ref list) => {
                out.set_semaphores(list);
                NodeType::SemaphoreWait
            }
            Params::Alloc { bytes } => {
                any.alloc = abi::AllocParams::new(self.device, bytes);
                NodeType::Alloc
            }
            Params::Free(address) => {
                any.address_to_free = address;
                NodeType::Free
            }
            Params::Batch(ref ops) => {
                let mut batches = self.batches.borrow_mut();
                batches.push(ops.iter().map(|op| batch_operation(op, flaw)).collect());
                any.batch = abi::BatchParams {
                    context: self.context()?,
                    count: ops.len() as u32,
                    operations: batches[batches.len() - 1].as_ptr(),
                    flags: 0,
                };
                NodeType::Batch
            }
            Params::Conditional { .. } => return Err(self.features.no_conditionals()),
        })
    }

    /// The result may point into `extra`.
    pub(super) fn encode_kernel(
        &self,
        kernel: &KernelParams,
        flaw: Option<Flaw>,
        extra: &mut Option<Scratch<*mut c_void>>,
    ) -> Result<abi::KernelParams> {
        self.features.check_cluster(kernel.attributes.cluster.is_some())?;
        let mut encoded = abi::KernelParams {
            grid: kernel.grid.0,
            block: kernel.block.0,
            shared_bytes: kernel.shared,
            ..abi::KernelParams::default()
        };
        if flaw != Some(Flaw::NullFunction) {
            encoded.function =
                self.kernels.named(kernel.function, self.forms.has(Form::HostFunctions))?;
        }
        let (as_pointers, as_buffer) = match flaw {
            Some(Flaw::NoArguments) => (false, false),
            Some(Flaw::BothArguments) => (true, true),
            _ => (kernel.form == Arguments::Pointers, kernel.form == Arguments::Packed),
        };
        if as_pointers {
            encoded.arguments = kernel.arguments.pointer_array();
        }
        if as_buffer && kernel.function != Function::Nop {
            encoded.extra = extra.insert(kernel.arguments.packed(END_OF_EXTRA)).pointer();
        }
        Ok(encoded)
    }
}
