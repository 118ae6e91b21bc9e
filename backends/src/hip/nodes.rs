//! The calls that differ by node type: adding, setting and getting.
//!
//! Each `unsafe` block here rests on the contract of [`Api`] for its handles, and on the encoded
//! parameters outliving the call for its pointers. Every member of their union is plain data.

use graphcts_interp::case::{Call, Form};
use graphcts_interp::op::{Dim3, NodeType};

use super::Hip;
use super::abi::AnyParams;
use crate::gpu::api::{Added, Api, Edges, NodeCall, Readback};
use crate::gpu::params::Params;
use crate::gpu::raw::{Error, Handle, Result};

/// The first four arguments of every call that adds a node.
#[derive(Clone, Copy)]
pub(super) struct NewNode {
    pub out: *mut Handle,
    pub graph: Handle,
    pub after: *const Handle,
    pub count: usize,
}

/// Whether the generic functions are to be used. Their union has no member for a batch.
fn is_generic(call: NodeCall) -> bool {
    call.call == Call::Generic && !matches!(call.params, Params::Batch(_))
}

impl Hip {
    pub(super) fn add(&self, graph: Handle, edges: &Edges, call: NodeCall) -> Result<Added> {
        self.features.check_edges(edges.are_plain())?;
        let (hip, params) = (&self.hip, call.params);
        let mut encoded = self.encode(params, call.flaw)?;
        let mut added = Added { node: Handle::MARKER, ..Added::default() };
        let (out, count, typed) = (&raw mut added.node, edges.from.len(), encoded.typed(params));
        let after = if count == 0 { std::ptr::null() } else { edges.from.as_ptr() };
        let mut narrow = match params {
            Params::Memcpy(copy) if !is_generic(call) => self.narrowest(copy),
            _ => None,
        };
        let new = NewNode { out, graph, after, count };
        // SAFETY: see the module.
        unsafe {
            match *params {
                _ if let Some(result) = self.add_by_driver(new, call) => {
                    narrow = None;
                    result
                }
                _ if is_generic(call) => {
                    hip.hipGraphAddNode(out, graph, after, count, &raw mut encoded.node)
                }
                Params::Kernel(_) => hip.hipGraphAddKernelNode(out, graph, after, count, typed),
                Params::Memcpy(_) => match narrow.map(|narrow| self.add_narrow(new, narrow)) {
                    None | Some(Err(Error::Missing(_))) => {
                        narrow = None;
                        hip.hipGraphAddMemcpyNode(out, graph, after, count, typed)
                    }
                    Some(result) => result,
                },
                Params::Memset(_) => hip.hipGraphAddMemsetNode(out, graph, after, count, typed),
                Params::Host { .. } => hip.hipGraphAddHostNode(out, graph, after, count, typed),
                Params::Child { graph: child, .. } => {
                    hip.hipGraphAddChildGraphNode(out, graph, after, count, child)
                }
                Params::Empty => hip.hipGraphAddEmptyNode(out, graph, after, count),
                Params::EventWait(event) => {
                    hip.hipGraphAddEventWaitNode(out, graph, after, count, event)
                }
                Params::EventRecord(event) => {
                    hip.hipGraphAddEventRecordNode(out, graph, after, count, event)
                }
                Params::SemaphoreSignal(_) => {
                    hip.hipGraphAddExternalSemaphoresSignalNode(out, graph, after, count, typed)
                }
                Params::SemaphoreWait(_) => {
                    hip.hipGraphAddExternalSemaphoresWaitNode(out, graph, after, count, typed)
                }
                Params::Alloc { .. } => {
                    hip.hipGraphAddMemAllocNode(out, graph, after, count, typed)
                }
                Params::Free(address) => {
                    hip.hipGraphAddMemFreeNode(out, graph, after, count, address)
                }
                Params::Batch(_) => hip.hipGraphAddBatchMemOpNode(out, graph, after, count, typed),
                Params::Conditional { .. } => Err(self.features.no_conditionals()),
            }
        }?;
        match *params {
            // SAFETY: see the module.
            Params::Alloc { .. } => added.address = unsafe { encoded.node.any.alloc.address },
            Params::Memcpy(_) => self.note_form(added.node, narrow.map(|narrow| narrow.form)),
            Params::Child { graph: original, .. } => {
                if let Ok(copy) = self.child_graph(added.node) {
                    self.inherit_forms(original, copy);
                }
            }
            Params::Kernel(_)
            | Params::Memset(_)
            | Params::Host { .. }
            | Params::Empty
            | Params::EventWait(_)
            | Params::EventRecord(_)
            | Params::SemaphoreSignal(_)
            | Params::SemaphoreWait(_)
            | Params::Free(_)
            | Params::Batch(_)
            | Params::Conditional { .. } => {}
        }
        Ok(added)
    }

    pub(super) fn set(&self, exec: Option<Handle>, node: Handle, call: NodeCall) -> Result<()> {
        if let Some(result) = self.set_by_driver(exec, node, call) {
            return result;
        }
        if let (Params::Memcpy(copy), Call::Typed, None) = (call.params, call.call, call.flaw)
            && let Some(narrow) = self.narrow_setter(node, copy)
        {
            return self.set_narrow(exec, node, narrow);
        }
        match exec {
            Some(exec) => self.set_in_exec(exec, node, call),
            None => self.set_in_graph(node, call),
        }
    }

    fn set_in_graph(&self, node: Handle, call: NodeCall) -> Result<()> {
        let (hip, mut encoded) = (&self.hip, self.encode(call.params, call.flaw)?);
        let typed = encoded.typed(call.params);
        // SAFETY: see the module.
        unsafe {
            match (!is_generic(call)).then_some(call.params) {
                Some(Params::Kernel(_)) => hip.hipGraphKernelNodeSetParams(node, typed),
                Some(Params::Memcpy(_)) => hip.hipGraphMemcpyNodeSetParams(node, typed),
                Some(Params::Memset(_)) => hip.hipGraphMemsetNodeSetParams(node, typed),
                Some(Params::Host { .. }) => hip.hipGraphHostNodeSetParams(node, typed),
                Some(&Params::EventWait(event)) => hip.hipGraphEventWaitNodeSetEvent(node, event),
                Some(&Params::EventRecord(event)) => {
                    hip.hipGraphEventRecordNodeSetEvent(node, event)
                }
                Some(Params::SemaphoreSignal(_)) => {
                    hip.hipGraphExternalSemaphoresSignalNodeSetParams(node, typed)
                }
                Some(Params::SemaphoreWait(_)) => {
                    hip.hipGraphExternalSemaphoresWaitNodeSetParams(node, typed)
                }
                Some(Params::Batch(_)) => hip.hipGraphBatchMemOpNodeSetParams(node, typed),
                _ => hip.hipGraphNodeSetParams(node, &raw mut encoded.node),
            }
        }
    }

    fn set_in_exec(&self, exec: Handle, node: Handle, call: NodeCall) -> Result<()> {
        let (hip, mut encoded) = (&self.hip, self.encode(call.params, call.flaw)?);
        let typed = encoded.typed(call.params);
        // SAFETY: see the module.
        unsafe {
            match (!is_generic(call)).then_some(call.params) {
                Some(Params::Kernel(_)) => hip.hipGraphExecKernelNodeSetParams(exec, node, typed),
                Some(Params::Memcpy(_)) => hip.hipGraphExecMemcpyNodeSetParams(exec, node, typed),
                Some(Params::Memset(_)) => hip.hipGraphExecMemsetNodeSetParams(exec, node, typed),
                Some(Params::Host { .. }) => hip.hipGraphExecHostNodeSetParams(exec, node, typed),
                Some(&Params::Child { graph, .. }) => {
                    hip.hipGraphExecChildGraphNodeSetParams(exec, node, graph)
                }
                Some(&Params::EventWait(event)) => {
                    hip.hipGraphExecEventWaitNodeSetEvent(exec, node, event)
                }
                Some(&Params::EventRecord(event)) => {
                    hip.hipGraphExecEventRecordNodeSetEvent(exec, node, event)
                }
                Some(Params::SemaphoreSignal(_)) => {
                    hip.hipGraphExecExternalSemaphoresSignalNodeSetParams(exec, node, typed)
                }
                Some(Params::SemaphoreWait(_)) => {
                    hip.hipGraphExecExternalSemaphoresWaitNodeSetParams(exec, node, typed)
                }
                Some(Params::Batch(_)) => {
                    hip.hipGraphExecBatchMemOpNodeSetParams(exec, node, typed)
                }
                _ => hip.hipGraphExecNodeSetParams(exec, node, &raw mut encoded.node),
            }
        }
    }

    pub(super) fn pass_on(
        &self,
        exec: Option<Handle>,
        node: Handle,
        from: Handle,
        node_type: NodeType,
    ) -> Result<()> {
        let mut read = AnyParams { words: [0; 29] };
        let (hip, params) = (&self.hip, (&raw mut read).cast());
        // SAFETY: see the module. `params` has room for the struct of any type.
        unsafe {
            match node_type {
                NodeType::Kernel => hip.hipGraphKernelNodeGetParams(from, params),
                NodeType::Memset => hip.hipGraphMemsetNodeGetParams(from, params),
                _ => hip.hipGraphHostNodeGetParams(from, params),
            }?;
            match (exec, node_type) {
                (None, NodeType::Kernel) => hip.hipGraphKernelNodeSetParams(node, params),
                (None, NodeType::Memset) => hip.hipGraphMemsetNodeSetParams(node, params),
                (None, _) => hip.hipGraphHostNodeSetParams(node, params),
                (Some(exec), NodeType::Kernel) => {
                    hip.hipGraphExecKernelNodeSetParams(exec, node, params)
                }
                (Some(exec), NodeType::Memset) => {
                    hip.hipGraphExecMemsetNodeSetParams(exec, node, params)
                }
                (Some(exec), _) => hip.hipGraphExecHostNodeSetParams(exec, node, params),
            }
        }
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    pub(super) fn get(&self, node: Handle, node_type: NodeType) -> Result<Readback> {
        let mut read = AnyParams { words: [Handle::MARKER.0 as u64; 29] };
        let (hip, out) = (&self.hip, (&raw mut read).cast());
        // SAFETY: see the module. `out` has room for the struct of any type.
        unsafe {
            Ok(match node_type {
                NodeType::Kernel => {
                    hip.hipGraphKernelNodeGetParams(node, out)?;
                    Readback::Kernel {
                        function: self.kernels.function(read.kernel.function),
                        grid: Dim3(read.kernel.grid),
                        block: Dim3(read.kernel.block),
                        shared: read.kernel.shared_bytes,
                    }
                }
                NodeType::Memcpy if self.forms.has(Form::DriverCopies) => {
                    self.get_copy_by_driver(node)?
                }
                NodeType::Memcpy => {
                    hip.hipGraphMemcpyNodeGetParams(node, (&raw mut read.memcpy.copy).cast())?;
                    let copy = read.memcpy.copy;
                    let (src, dst) = (copy.src.pointer.address, copy.dst.pointer.address);
                    Readback::Memcpy { src, dst, extent: copy.extent.map(|side| side as u64) }
                }
                NodeType::Memset => {
                    hip.hipGraphMemsetNodeGetParams(node, out)?;
                    let super::abi::MemsetParams { dst, value, element, width, height, .. } =
                        read.memset;
                    Readback::Memset {
                        dst,
                        value,
                        element,
                        width: width as u64,
                        height: height as u64,
                    }
                }
                NodeType::Host => {
                    hip.hipGraphHostNodeGetParams(node, out)?;
                    Readback::Host { data: read.host.data }
                }
                NodeType::EventWait => {
                    hip.hipGraphEventWaitNodeGetEvent(node, out)?;
                    Readback::Event(read.handle)
                }
                NodeType::EventRecord => {
                    hip.hipGraphEventRecordNodeGetEvent(node, out)?;
                    Readback::Event(read.handle)
                }
                NodeType::SemaphoreSignal => {
                    hip.hipGraphExternalSemaphoresSignalNodeGetParams(node, out)?;
                    Readback::Count(read.semaphores.count as usize)
                }
                NodeType::SemaphoreWait => {
                    hip.hipGraphExternalSemaphoresWaitNodeGetParams(node, out)?;
                    Readback::Count(read.semaphores.count as usize)
                }
                NodeType::Batch => {
                    hip.hipGraphBatchMemOpNodeGetParams(node, out)?;
                    Readback::Count(read.batch.count as usize)
                }
                NodeType::Alloc => {
                    hip.hipGraphMemAllocNodeGetParams(node, out)?;
                    Readback::Alloc { size: read.alloc.size as u64 }
                }
                NodeType::Free => {
                    hip.hipGraphMemFreeNodeGetParams(node, out)?;
                    Readback::Free(read.address_to_free)
                }
                NodeType::Child | NodeType::Empty | NodeType::Conditional => {
                    return Err(Error::Ours("the node's type has no getter".to_owned()));
                }
                _ => return Err(Error::unknown(node_type)),
            })
        }
    }
}
