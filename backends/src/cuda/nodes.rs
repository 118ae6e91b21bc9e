//! The calls that differ by node type: adding, setting and getting.
//!
//! Each `unsafe` block here rests on the contract of [`Api`](crate::gpu::api::Api) for its handles,
//! and on [`Encoded`] and the parameters outliving the call for its pointers.

use cudarc::driver::sys;
use graphcts_interp::case::{Call, EdgeData};
use graphcts_interp::op::{Dim3, NodeType};

use super::Cuda;
use super::abi::{AllocNode, BatchNode, ConditionalNode, Copy3d, NodeParams, SemaphoreNode};
use super::encode::Encoded;
use crate::gpu::api::{Added, Edges, NodeCall, Readback};
use crate::gpu::params::Params;
use crate::gpu::raw::{Error, Handle, Result};

pub(super) fn edge_data(edges: &Edges) -> Vec<sys::CUgraphEdgeData> {
    let encode = |&EdgeData { from_port, to_port, kind, reserved }: &EdgeData| {
        sys::CUgraphEdgeData { from_port, to_port, type_: kind, reserved: [reserved, 0, 0, 0, 0] }
    };
    edges.data.iter().map(encode).collect()
}

impl Cuda {
    pub(super) fn add(&self, graph: Handle, edges: &Edges, call: NodeCall) -> Result<Added> {
        let (driver, params) = (&self.driver, call.params);
        let mut encoded = self.encode(params, call.flaw)?;
        let mut added = Added { node: Handle::MARKER, ..Added::default() };
        let (out, after, count) = (&raw mut added.node, edges.from.as_ptr(), edges.from.len());
        let (context, typed) = (encoded.context, encoded.typed(params));
        let needs_generic = call.call == Call::Generic || !edges.are_plain();
        // SAFETY: see the module.
        unsafe {
            match *params {
                _ if needs_generic => self.add_generic(out, graph, edges, &mut encoded),
                Params::Child { moved: true, .. } | Params::Conditional { .. } => {
                    self.add_generic(out, graph, edges, &mut encoded)
                }
                Params::Kernel(_) => {
                    driver.cuGraphAddKernelNode_v2(out, graph, after, count, typed)
                }
                Params::Memcpy(_) => {
                    driver.cuGraphAddMemcpyNode(out, graph, after, count, typed, context)
                }
                Params::Memset(_) => {
                    driver.cuGraphAddMemsetNode(out, graph, after, count, typed, context)
                }
                Params::Host { .. } => driver.cuGraphAddHostNode(out, graph, after, count, typed),
                Params::Child { graph: child, .. } => {
                    driver.cuGraphAddChildGraphNode(out, graph, after, count, child)
                }
                Params::Empty => driver.cuGraphAddEmptyNode(out, graph, after, count),
                Params::EventWait(event) => {
                    driver.cuGraphAddEventWaitNode(out, graph, after, count, event)
                }
                Params::EventRecord(event) => {
                    driver.cuGraphAddEventRecordNode(out, graph, after, count, event)
                }
                Params::SemaphoreSignal(_) => {
                    driver.cuGraphAddExternalSemaphoresSignalNode(out, graph, after, count, typed)
                }
                Params::SemaphoreWait(_) => {
                    driver.cuGraphAddExternalSemaphoresWaitNode(out, graph, after, count, typed)
                }
                Params::Alloc { .. } => {
                    driver.cuGraphAddMemAllocNode(out, graph, after, count, typed)
                }
                Params::Free(address) => {
                    driver.cuGraphAddMemFreeNode(out, graph, after, count, address)
                }
                Params::Batch(_) => {
                    driver.cuGraphAddBatchMemOpNode(out, graph, after, count, typed)
                }
            }
        }?;
        match *params {
            Params::Alloc { .. } => added.address = encoded.node.member::<AllocNode>().address,
            Params::Conditional { bodies, .. } => {
                let list = encoded.node.member::<ConditionalNode>().bodies;
                if !list.is_null() {
                    // SAFETY: the driver points to one graph for each body, for the node's lifetime.
                    added.bodies =
                        unsafe { std::slice::from_raw_parts(list, bodies as usize) }.to_vec();
                }
            }
            Params::Kernel(_)
            | Params::Memcpy(_)
            | Params::Memset(_)
            | Params::Host { .. }
            | Params::Child { .. }
            | Params::Empty
            | Params::EventWait(_)
            | Params::EventRecord(_)
            | Params::SemaphoreSignal(_)
            | Params::SemaphoreWait(_)
            | Params::Free(_)
            | Params::Batch(_) => {}
        }
        Ok(added)
    }

    fn add_generic(
        &self,
        out: *mut Handle,
        graph: Handle,
        edges: &Edges,
        encoded: &mut Encoded,
    ) -> Result<()> {
        let data = (!edges.are_plain()).then(|| edge_data(edges));
        // SAFETY: see the module.
        unsafe {
            self.driver.add_node(out, graph, &edges.from, data.as_deref(), &raw mut encoded.node)
        }
    }

    pub(super) fn set_in_graph(&self, node: Handle, call: NodeCall) -> Result<()> {
        let (driver, mut encoded) = (&self.driver, self.encode(call.params, call.flaw)?);
        let typed = encoded.typed(call.params);
        // SAFETY: see the module.
        unsafe {
            match (call.call, call.params) {
                (Call::Typed, Params::Kernel(_)) => {
                    driver.cuGraphKernelNodeSetParams_v2(node, typed)
                }
                (Call::Typed, Params::Memcpy(_)) => driver.cuGraphMemcpyNodeSetParams(node, typed),
                (Call::Typed, Params::Memset(_)) => driver.cuGraphMemsetNodeSetParams(node, typed),
                (Call::Typed, Params::Host { .. }) => driver.cuGraphHostNodeSetParams(node, typed),
                (Call::Typed, &Params::EventWait(event)) => {
                    driver.cuGraphEventWaitNodeSetEvent(node, event)
                }
                (Call::Typed, &Params::EventRecord(event)) => {
                    driver.cuGraphEventRecordNodeSetEvent(node, event)
                }
                (Call::Typed, Params::SemaphoreSignal(_)) => {
                    driver.cuGraphExternalSemaphoresSignalNodeSetParams(node, typed)
                }
                (Call::Typed, Params::SemaphoreWait(_)) => {
                    driver.cuGraphExternalSemaphoresWaitNodeSetParams(node, typed)
                }
                (Call::Typed, Params::Batch(_)) => {
                    driver.cuGraphBatchMemOpNodeSetParams(node, typed)
                }
                _ => driver.cuGraphNodeSetParams(node, &raw mut encoded.node),
            }
        }
    }

    pub(super) fn set_in_exec(&self, exec: Handle, node: Handle, call: NodeCall) -> Result<()> {
        let (driver, mut encoded) = (&self.driver, self.encode(call.params, call.flaw)?);
        let (context, typed) = (encoded.context, encoded.typed(call.params));
        // SAFETY: see the module.
        unsafe {
            match (call.call, call.params) {
                (Call::Typed, Params::Kernel(_)) => {
                    driver.cuGraphExecKernelNodeSetParams_v2(exec, node, typed)
                }
                (Call::Typed, Params::Memcpy(_)) => {
                    driver.cuGraphExecMemcpyNodeSetParams(exec, node, typed, context)
                }
                (Call::Typed, Params::Memset(_)) => {
                    driver.cuGraphExecMemsetNodeSetParams(exec, node, typed, context)
                }
                (Call::Typed, Params::Host { .. }) => {
                    driver.cuGraphExecHostNodeSetParams(exec, node, typed)
                }
                (Call::Typed, &Params::Child { graph, .. }) => {
                    driver.cuGraphExecChildGraphNodeSetParams(exec, node, graph)
                }
                (Call::Typed, &Params::EventWait(event)) => {
                    driver.cuGraphExecEventWaitNodeSetEvent(exec, node, event)
                }
                (Call::Typed, &Params::EventRecord(event)) => {
                    driver.cuGraphExecEventRecordNodeSetEvent(exec, node, event)
                }
                (Call::Typed, Params::SemaphoreSignal(_)) => {
                    driver.cuGraphExecExternalSemaphoresSignalNodeSetParams(exec, node, typed)
                }
                (Call::Typed, Params::SemaphoreWait(_)) => {
                    driver.cuGraphExecExternalSemaphoresWaitNodeSetParams(exec, node, typed)
                }
                (Call::Typed, Params::Batch(_)) => {
                    driver.cuGraphExecBatchMemOpNodeSetParams(exec, node, typed)
                }
                _ => driver.cuGraphExecNodeSetParams(exec, node, &raw mut encoded.node),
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
        let mut read = NodeParams::default();
        let (driver, params) = (&self.driver, read.union.as_mut_ptr().cast());
        // SAFETY: see the module. `params` has room for the struct of any type.
        unsafe {
            match node_type {
                NodeType::Kernel => driver.cuGraphKernelNodeGetParams_v2(from, params),
                NodeType::Memset => driver.cuGraphMemsetNodeGetParams(from, params),
                _ => driver.cuGraphHostNodeGetParams(from, params),
            }?;
            match (exec, node_type) {
                (None, NodeType::Kernel) => driver.cuGraphKernelNodeSetParams_v2(node, params),
                (None, NodeType::Memset) => driver.cuGraphMemsetNodeSetParams(node, params),
                (None, _) => driver.cuGraphHostNodeSetParams(node, params),
                (Some(exec), NodeType::Kernel) => {
                    driver.cuGraphExecKernelNodeSetParams_v2(exec, node, params)
                }
                (Some(exec), NodeType::Memset) => {
                    driver.cuGraphExecMemsetNodeSetParams(exec, node, params, self.context)
                }
                (Some(exec), _) => driver.cuGraphExecHostNodeSetParams(exec, node, params),
            }
        }
    }

    pub(super) fn get(&self, node: Handle, node_type: Option<NodeType>) -> Result<Readback> {
        let mut read = NodeParams { union: [Handle::MARKER.0 as u64; 29], ..NodeParams::default() };
        let (driver, out) = (&self.driver, read.union.as_mut_ptr().cast());
        // SAFETY: see the module. `out` has room for the struct of any type.
        unsafe {
            match node_type {
                Some(NodeType::Kernel) => driver.cuGraphKernelNodeGetParams_v2(node, out),
                Some(NodeType::Memcpy) => driver.cuGraphMemcpyNodeGetParams(node, out),
                Some(NodeType::Memset) => driver.cuGraphMemsetNodeGetParams(node, out),
                Some(NodeType::Host) => driver.cuGraphHostNodeGetParams(node, out),
                Some(NodeType::EventWait) => driver.cuGraphEventWaitNodeGetEvent(node, out),
                Some(NodeType::EventRecord) => driver.cuGraphEventRecordNodeGetEvent(node, out),
                Some(NodeType::SemaphoreSignal) => {
                    driver.cuGraphExternalSemaphoresSignalNodeGetParams(node, out)
                }
                Some(NodeType::SemaphoreWait) => {
                    driver.cuGraphExternalSemaphoresWaitNodeGetParams(node, out)
                }
                Some(NodeType::Batch) => driver.cuGraphBatchMemOpNodeGetParams(node, out),
                Some(NodeType::Alloc) => driver.cuGraphMemAllocNodeGetParams(node, out),
                Some(NodeType::Free) => driver.cuGraphMemFreeNodeGetParams(node, out),
                _ => Err(Error::Ours("the node's type has no getter".to_owned())),
            }
        }?;
        Ok(self.decode(node_type, &mut read))
    }

    fn decode(&self, node_type: Option<NodeType>, read: &mut NodeParams) -> Readback {
        match node_type {
            Some(NodeType::Kernel) => {
                let k: &sys::CUDA_KERNEL_NODE_PARAMS_v3 = read.member();
                Readback::Kernel {
                    function: self.function_of(Handle(k.func.addr())),
                    grid: Dim3([k.gridDimX, k.gridDimY, k.gridDimZ]),
                    block: Dim3([k.blockDimX, k.blockDimY, k.blockDimZ]),
                    shared: k.sharedMemBytes,
                }
            }
            Some(NodeType::Memcpy) => {
                let Copy3d { src, dst, extent } = *read.member();
                Readback::Memcpy {
                    src: src.place.address(),
                    dst: dst.place.address(),
                    extent: extent.map(|side| side as u64),
                }
            }
            Some(NodeType::Memset) => {
                let m: &sys::CUDA_MEMSET_NODE_PARAMS_v2 = read.member();
                let (width, height) = (m.width as u64, m.height as u64);
                Readback::Memset {
                    dst: m.dst,
                    value: m.value,
                    element: m.elementSize,
                    width,
                    height,
                }
            }
            Some(NodeType::Host) => Readback::Host {
                data: read.member::<sys::CUDA_HOST_NODE_PARAMS_v2>().userData as usize,
            },
            Some(NodeType::SemaphoreSignal | NodeType::SemaphoreWait) => {
                Readback::Count(read.member::<SemaphoreNode>().count as usize)
            }
            Some(NodeType::Batch) => Readback::Count(read.member::<BatchNode>().count as usize),
            Some(NodeType::Alloc) => {
                Readback::Alloc { size: read.member::<AllocNode>().bytes as u64 }
            }
            Some(NodeType::Free) => Readback::Free(*read.member()),
            _ => Readback::Event(Handle(*read.member::<u64>() as usize)),
        }
    }
}
