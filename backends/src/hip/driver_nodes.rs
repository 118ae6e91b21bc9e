//! The `Drv` calls for nodes, which a case with the form `driver-copies` makes in place of the typed ones.
//!
//! Each `unsafe` block here rests on the contract of [`Api`](crate::gpu::api::Api) for its handles.
//! Its other pointers are to locals that outlive the call.

use std::ffi::c_void;

use graphcts_interp::case::{Call, Form};

use super::Hip;
use super::abi::{self, DriverCopy, OldDriverMemset};
use super::copies::for_driver;
use super::nodes::NewNode;
use crate::gpu::api::{NodeCall, Readback};
use crate::gpu::params::{MemsetParams, Params};
use crate::gpu::raw::{Handle, Result};

impl Hip {
    fn uses_driver_calls(&self, call: NodeCall) -> bool {
        self.forms.has(Form::DriverCopies) && (call.call, call.flaw) == (Call::Typed, None)
    }

    /// Calls `call` with the struct that this release takes for a memset.
    fn with_memset<T>(&self, memset: &MemsetParams, call: impl FnOnce(*const c_void) -> T) -> T {
        let &MemsetParams { address: dst, value, element, width, height, pitch } = memset;
        let old = OldDriverMemset { dst, pitch, value, element, width, height };
        let new = abi::MemsetParams { dst, element, height, pitch, value, width };
        call(if self.major < 7 { (&raw const old).cast() } else { (&raw const new).cast() })
    }

    /// Adds a node, if a `Drv` call is to do so.
    pub(super) fn add_by_driver(&self, new: NewNode, call: NodeCall) -> Option<Result<()>> {
        let (hip, NewNode { out, graph, after, count }) = (&self.hip, new);
        let context = self.uses_driver_calls(call).then(|| self.context().unwrap_or_default())?;
        // SAFETY: see the module.
        Some(unsafe {
            match call.params {
                Params::Memcpy(copy) => hip.hipDrvGraphAddMemcpyNode(
                    out,
                    graph,
                    after,
                    count,
                    &for_driver(copy),
                    context,
                ),
                Params::Memset(memset) => self.with_memset(memset, |params| {
                    hip.hipDrvGraphAddMemsetNode(out, graph, after, count, params, context)
                }),
                &Params::Free(address) => {
                    hip.hipDrvGraphAddMemFreeNode(out, graph, after, count, address)
                }
                _ => return None,
            }
        })
    }

    /// Sets the parameters of a node, if a `Drv` call is to do so.
    pub(super) fn set_by_driver(
        &self,
        exec: Option<Handle>,
        node: Handle,
        call: NodeCall,
    ) -> Option<Result<()>> {
        let hip = &self.hip;
        let context = self.uses_driver_calls(call).then(|| self.context().unwrap_or_default())?;
        // SAFETY: see the module.
        Some(unsafe {
            match (exec, call.params) {
                (None, Params::Memcpy(copy)) => {
                    hip.hipDrvGraphMemcpyNodeSetParams(node, &for_driver(copy))
                }
                (Some(exec), Params::Memcpy(copy)) => {
                    hip.hipDrvGraphExecMemcpyNodeSetParams(exec, node, &for_driver(copy), context)
                }
                (Some(exec), Params::Memset(memset)) => self.with_memset(memset, |params| {
                    hip.hipDrvGraphExecMemsetNodeSetParams(exec, node, params, context)
                }),
                _ => return None,
            }
        })
    }

    pub(super) fn get_copy_by_driver(&self, node: Handle) -> Result<Readback> {
        let mut copy = DriverCopy::default();
        // SAFETY: see the module.
        unsafe { self.hip.hipDrvGraphMemcpyNodeGetParams(node, &raw mut copy) }?;
        let (src, dst) = (copy.src.place.address(), copy.dst.place.address());
        Ok(Readback::Memcpy { src, dst, extent: copy.extent.map(|side| side as u64) })
    }
}
