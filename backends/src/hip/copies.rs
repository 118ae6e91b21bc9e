//! Copies. HIP has five families of calls for them, and a separate class of node behind each.
//!
//! A typed call or a stream uses the narrowest family that can express the copy, as a program
//! would. A setter stays with the family that made the node, for as long as that can express it.
//!
//! Each `unsafe` block here rests on the contract of [`Api`] for its handles and addresses.

use graphcts_interp::case::Copier;
use graphcts_interp::op::{MemoryType, NodeType};

use super::Hip;
use super::abi::{self, CopySide, DriverCopy, DriverCopySide, PitchedPointer, copy_kind};
use super::kernels::symbol;
use super::nodes::NewNode;
use crate::gpu::api::Api;
use crate::gpu::copies::{BatchCopyAttributes, Copy2d, Place};
use crate::gpu::params::{CopyOperand, CopyParams};
use crate::gpu::raw::{Address, Handle, Result};

/// The families for copies with one row. The general one takes `hipMemcpy3DParms`, and the `Drv` one
/// is used only by a case that has the form `driver-copies`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Linear,
    ToSymbol,
    FromSymbol,
}

/// The arguments of a call of one of those families.
#[derive(Clone, Copy)]
pub(super) struct Narrow {
    pub form: Form,
    dst: Address,
    src: Address,
    bytes: usize,
    /// Within the symbol.
    offset: usize,
    kind: i32,
}

fn kind(copy: &CopyParams) -> i32 {
    match (copy.src.memory_type, copy.dst.memory_type) {
        (MemoryType::Host, MemoryType::Host) => copy_kind::HOST_TO_HOST,
        (MemoryType::Host, MemoryType::Device) => copy_kind::HOST_TO_DEVICE,
        (MemoryType::Device, MemoryType::Host) => copy_kind::DEVICE_TO_HOST,
        (MemoryType::Device, MemoryType::Device) => copy_kind::DEVICE_TO_DEVICE,
        (MemoryType::Unified, _) | (_, MemoryType::Unified) => copy_kind::DEFAULT,
    }
}

/// The struct of the general family. It has no way to say "dense", so the strides are spelt out.
pub(super) fn general(copy: &CopyParams) -> abi::CopyParams {
    let side = |&CopyOperand { address, pitch, rows, position, .. }: &CopyOperand| {
        let pitch = if pitch == 0 { position[0] + copy.extent[0] } else { pitch };
        let rows = if rows == 0 { position[1] + copy.extent[1] } else { rows };
        let pointer = PitchedPointer { address, pitch, width: pitch, rows };
        CopySide { array: Handle::NULL, position, pointer }
    };
    abi::CopyParams {
        src: side(&copy.src),
        dst: side(&copy.dst),
        extent: copy.extent,
        kind: kind(copy),
    }
}

/// The struct of the `Drv` calls.
pub(super) fn for_driver(copy: &CopyParams) -> DriverCopy {
    let spelt_out = general(copy);
    let side = |side: &CopyOperand, PitchedPointer { pitch, rows, .. }| {
        let place = Place::new(side, abi::UNIFIED_MEMORY);
        DriverCopySide { position: side.position, level_of_detail: 0, place, pitch, rows }
    };
    let (src, dst) =
        (side(&copy.src, spelt_out.src.pointer), side(&copy.dst, spelt_out.dst.pointer));
    DriverCopy { src, dst, extent: copy.extent }
}

impl Hip {
    /// The copy as a call of the family `form`, if that can express it.
    fn express(&self, copy: &CopyParams, form: Form) -> Option<Narrow> {
        let is_plain =
            |side: &CopyOperand| (side.pitch, side.rows, side.position) == (0, 0, [0; 3]);
        let [bytes, 1, 1] = copy.extent else { return None };
        let (dst, src) = (copy.dst.address, copy.src.address);
        let offset = match form {
            Form::Linear => 0,
            Form::ToSymbol => self.kernels.symbol_offset(dst)?,
            Form::FromSymbol => self.kernels.symbol_offset(src)?,
        };
        let narrow = Narrow { form, dst, src, bytes, offset, kind: kind(copy) };
        (is_plain(&copy.src) && is_plain(&copy.dst)).then_some(narrow)
    }

    pub(super) fn narrowest(&self, copy: &CopyParams) -> Option<Narrow> {
        let forms = [Form::ToSymbol, Form::FromSymbol, Form::Linear];
        forms.into_iter().find_map(|form| self.express(copy, form))
    }

    /// The call that gives `node` these parameters, unless it is the general one.
    pub(super) fn narrow_setter(&self, node: Handle, copy: &CopyParams) -> Option<Narrow> {
        self.express(copy, *self.copy_forms.borrow().get(&node)?)
    }

    /// Notes how a copy node was made. Its handle may have been another node's before.
    pub(super) fn note_form(&self, node: Handle, form: Option<Form>) {
        match form {
            Some(form) => self.copy_forms.borrow_mut().insert(node, form),
            None => self.copy_forms.borrow_mut().remove(&node),
        };
    }

    /// Notes that the nodes of `copy` were made as those of `original` were.
    pub(super) fn inherit_forms(&self, original: Handle, copy: Handle) {
        if self.copy_forms.borrow().is_empty() {
            return;
        }
        // HIP cannot list a graph with a cycle. The player then has no names for its nodes either.
        let (Ok(originals), Ok(copies)) = (self.nodes(original), self.nodes(copy)) else { return };
        for (original, copy) in originals.into_iter().zip(copies) {
            let form = self.copy_forms.borrow().get(&original).copied();
            self.note_form(copy, form);
            if self.node_type(original) == Ok(Some(NodeType::Child))
                && let (Ok(original), Ok(copy)) =
                    (self.child_graph(original), self.child_graph(copy))
            {
                self.inherit_forms(original, copy);
            }
        }
    }

    pub(super) fn add_narrow(&self, new: NewNode, copy: Narrow) -> Result<()> {
        let (hip, NewNode { out, graph, after, count }) = (&self.hip, new);
        let Narrow { form, dst, src, bytes, offset, kind } = copy;
        // SAFETY: see the module.
        unsafe {
            match form {
                Form::Linear => {
                    hip.hipGraphAddMemcpyNode1D(out, graph, after, count, dst, src, bytes, kind)
                }
                Form::ToSymbol => hip.hipGraphAddMemcpyNodeToSymbol(
                    out,
                    graph,
                    after,
                    count,
                    symbol(),
                    src,
                    bytes,
                    offset,
                    kind,
                ),
                Form::FromSymbol => hip.hipGraphAddMemcpyNodeFromSymbol(
                    out,
                    graph,
                    after,
                    count,
                    dst,
                    symbol(),
                    bytes,
                    offset,
                    kind,
                ),
            }
        }
    }

    pub(super) fn set_narrow(
        &self,
        exec: Option<Handle>,
        node: Handle,
        copy: Narrow,
    ) -> Result<()> {
        let (hip, Narrow { form, dst, src, bytes, offset, kind }) = (&self.hip, copy);
        // SAFETY: see the module.
        unsafe {
            match (exec, form) {
                (None, Form::Linear) => {
                    hip.hipGraphMemcpyNodeSetParams1D(node, dst, src, bytes, kind)
                }
                (None, Form::ToSymbol) => hip.hipGraphMemcpyNodeSetParamsToSymbol(
                    node,
                    symbol(),
                    src,
                    bytes,
                    offset,
                    kind,
                ),
                (None, Form::FromSymbol) => hip.hipGraphMemcpyNodeSetParamsFromSymbol(
                    node,
                    dst,
                    symbol(),
                    bytes,
                    offset,
                    kind,
                ),
                (Some(exec), Form::Linear) => {
                    hip.hipGraphExecMemcpyNodeSetParams1D(exec, node, dst, src, bytes, kind)
                }
                (Some(exec), Form::ToSymbol) => hip.hipGraphExecMemcpyNodeSetParamsToSymbol(
                    exec,
                    node,
                    symbol(),
                    src,
                    bytes,
                    offset,
                    kind,
                ),
                (Some(exec), Form::FromSymbol) => hip.hipGraphExecMemcpyNodeSetParamsFromSymbol(
                    exec,
                    node,
                    dst,
                    symbol(),
                    bytes,
                    offset,
                    kind,
                ),
            }
        }
    }

    pub(super) fn enqueue_copy(&self, stream: Handle, copy: &CopyParams) -> Result<()> {
        let (hip, (dst, src), [bytes, rows, _]) =
            (&self.hip, (copy.dst.address, copy.src.address), copy.extent);
        let narrow = match copy.copier {
            Copier::Usual => self.narrowest(copy),
            Copier::Directed(_) | Copier::Batch => self.express(copy, Form::Linear),
            Copier::Driver | Copier::Plane => None,
        };
        // SAFETY: see the module.
        unsafe {
            match (copy.copier, narrow) {
                (Copier::Directed("HtoD"), _) => hip.hipMemcpyHtoDAsync(dst, src, bytes, stream),
                (Copier::Directed("DtoH"), _) => hip.hipMemcpyDtoHAsync(dst, src, bytes, stream),
                (Copier::Directed(_), _) => hip.hipMemcpyDtoDAsync(dst, src, bytes, stream),
                (Copier::Batch, _) => {
                    let attributes = BatchCopyAttributes::IN_STREAM_ORDER;
                    hip.hipMemcpyBatchAsync(
                        &dst,
                        &src,
                        &bytes,
                        1,
                        &attributes,
                        &0,
                        1,
                        &mut 0,
                        stream,
                    )
                }
                (Copier::Driver, _) => hip.hipDrvMemcpy3DAsync(&for_driver(copy), stream),
                (Copier::Plane, _) if [copy.src.position, copy.dst.position] == [[0; 3]; 2] => hip
                    .hipMemcpy2DAsync(
                        dst,
                        copy.dst.pitch,
                        src,
                        copy.src.pitch,
                        bytes,
                        rows,
                        kind(copy),
                        stream,
                    ),
                (Copier::Plane, _) => {
                    hip.hipMemcpyParam2DAsync(&Copy2d::new(copy, abi::UNIFIED_MEMORY), stream)
                }
                (Copier::Usual, None) => hip.hipMemcpy3DAsync(&general(copy), stream),
                (Copier::Usual, Some(Narrow { form, offset, kind, .. })) => match form {
                    Form::Linear => hip.hipMemcpyAsync(dst, src, bytes, kind, stream),
                    Form::ToSymbol => {
                        hip.hipMemcpyToSymbolAsync(symbol(), src, bytes, offset, kind, stream)
                    }
                    Form::FromSymbol => {
                        hip.hipMemcpyFromSymbolAsync(dst, symbol(), bytes, offset, kind, stream)
                    }
                },
            }
        }?;
        if let Ok(Some(capture)) = self.capture_info(stream)
            && let [node] = capture.frontier[..]
            && !copy.extent.contains(&0)
        {
            self.note_form(node, narrow.map(|narrow| narrow.form));
        }
        Ok(())
    }
}
