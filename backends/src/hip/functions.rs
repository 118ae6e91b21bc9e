//! The functions of `libamdhip64` that the suite calls.

use std::ffi::{c_char, c_void};

use super::abi::{
    AttributeValue, BatchOperation, CopyParams, DeviceProperties, DriverCopy, Extent,
    InstantiateParams, LaunchConfig, NodeParams, PitchedPointer, RuntimeLaunchConfig,
    SemaphoreDescription, SemaphoreValue, Size,
};
use crate::gpu::copies::{BatchCopyAttributes, Copy2d};
use crate::gpu::entry_points::entry_points;
use crate::gpu::raw::{Address, Handle, HostFunction};

type Out = *mut Handle;
type List = *const Handle;
/// The parameter struct of a node's type.
type Typed = *const c_void;
type Arguments = *mut *mut c_void;
/// The host variable that stands for a device variable.
type Symbol = *const u8;

entry_points! {
    pub(super) struct Functions {
        hipInit(flags: u32);
        hipRuntimeGetVersion(version: *mut i32);
        hipSetDevice(device: i32);
        hipGetDeviceCount(count: *mut i32);
        hipDeviceCanAccessPeer(can: *mut i32, device: i32, peer: i32);
        hipDeviceEnablePeerAccess(peer: i32, flags: u32);
        hipDeviceDisablePeerAccess(peer: i32);
        hipDeviceGetName(name: *mut c_char, length: i32, device: i32);
        hipDeviceGetUuid(uuid: *mut [u8; 16], device: i32);
        hipDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32);
        hipGetDevicePropertiesR0600(properties: *mut DeviceProperties, device: i32);
        hipDeviceSynchronize();
        hipMemGetInfo(free: *mut usize, total: *mut usize);
        hipCtxGetCurrent(context: Out);
        hipModuleLoadData(module: Out, image: *const u8);
        hipModuleGetFunction(function: Out, module: Handle, name: *const c_char);
        hipGetSymbolAddress(address: *mut Address, symbol: Symbol);
        hipFuncSetAttribute(function: Handle, attribute: u32, value: u32);

        hipMalloc(address: *mut Address, bytes: usize);
        hipMallocPitch(address: *mut Address, pitch: *mut usize, row_bytes: usize, rows: usize);
        hipHostMalloc(address: *mut Address, bytes: usize, flags: u32);
        hipMallocAsync(address: *mut Address, bytes: usize, stream: Handle);
        hipFree(address: Address);
        hipHostFree(address: Address);
        hipFreeAsync(address: Address, stream: Handle);
        hipHostRegister(address: Address, bytes: usize, flags: u32);
        hipHostGetDevicePointer(on_device: *mut Address, on_host: Address, flags: u32);
        hipHostUnregister(address: Address);
        hipDeviceGraphMemTrim(device: i32);
        hipDeviceGetGraphMemAttribute(device: i32, attribute: u32, value: *mut u64);
        hipDeviceSetGraphMemAttribute(device: i32, attribute: u32, value: *const u64);

        hipMemcpyAsync(dst: Address, src: Address, bytes: usize, kind: i32, stream: Handle);
        hipMemcpy3DAsync(copy: *const CopyParams, stream: Handle);
        hipMemcpyToSymbolAsync(symbol: Symbol, src: Address, bytes: usize, offset: usize, kind: i32, stream: Handle);
        hipMemcpyFromSymbolAsync(dst: Address, symbol: Symbol, bytes: usize, offset: usize, kind: i32, stream: Handle);
        hipMemcpyHtoDAsync(dst: Address, src: Address, bytes: usize, stream: Handle);
        hipMemcpyDtoHAsync(dst: Address, src: Address, bytes: usize, stream: Handle);
        hipMemcpyDtoDAsync(dst: Address, src: Address, bytes: usize, stream: Handle);
        hipMemcpy2DAsync(dst: Address, dst_pitch: usize, src: Address, src_pitch: usize, width: usize, height: usize, kind: i32, stream: Handle);
        hipMemcpyParam2DAsync(copy: *const Copy2d, stream: Handle);
        hipDrvMemcpy3DAsync(copy: *const DriverCopy, stream: Handle);
        hipMemcpyBatchAsync(
            dst: *const Address, src: *const Address, bytes: *const usize, count: usize, attributes: *const BatchCopyAttributes,
            firsts: *const usize, attribute_count: usize, failed: *mut usize, stream: Handle
        );
        hipMemsetAsync(dst: Address, value: u32, bytes: usize, stream: Handle);
        hipMemset3DAsync(dst: PitchedPointer, value: u32, extent: Extent, stream: Handle);
        hipMemsetD8Async(dst: Address, value: u8, count: usize, stream: Handle);
        hipMemsetD16Async(dst: Address, value: u16, count: usize, stream: Handle);
        hipMemsetD32Async(dst: Address, value: u32, count: usize, stream: Handle);
        hipMemset2DAsync(dst: Address, pitch: usize, value: u32, width: usize, height: usize, stream: Handle);
        hipMemsetD2D16Async(dst: Address, pitch: usize, value: u16, width: usize, height: usize, stream: Handle);
        hipMemsetD2D32Async(dst: Address, pitch: usize, value: u32, width: usize, height: usize, stream: Handle);
        hipModuleLaunchKernel(
            function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared: u32, stream: Handle, arguments: Arguments, extra: Arguments
        );
        hipDrvLaunchKernelEx(config: *const LaunchConfig, function: Handle, arguments: Arguments, extra: Arguments);
        hipModuleLaunchCooperativeKernel(
            function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared: u32, stream: Handle, arguments: Arguments
        );
        hipExtModuleLaunchKernel(
            function: Handle, threads_x: u32, threads_y: u32, threads_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared: usize, stream: Handle, arguments: Arguments, extra: Arguments, start: Handle, stop: Handle, flags: u32
        );
        hipLaunchKernel(function: Handle, grid: Size, block: Size, arguments: Arguments, shared: usize, stream: Handle);
        hipLaunchKernel_spt(function: Handle, grid: Size, block: Size, arguments: Arguments, shared: usize, stream: Handle);
        hipLaunchCooperativeKernel(function: Handle, grid: Size, block: Size, arguments: Arguments, shared: u32, stream: Handle);
        hipExtLaunchKernel(
            function: Handle, grid: Size, block: Size, arguments: Arguments, shared: usize, stream: Handle,
            start: Handle, stop: Handle, flags: u32
        );
        hipLaunchKernelExC(config: *const RuntimeLaunchConfig, function: Handle, arguments: Arguments);
        hipLaunchHostFunc(stream: Handle, function: Option<HostFunction>, data: usize);
        hipStreamWriteValue32(stream: Handle, address: Address, value: u32, flags: u32);
        hipStreamWriteValue64(stream: Handle, address: Address, value: u64, flags: u32);
        hipStreamBatchMemOp(stream: Handle, count: u32, operations: *const BatchOperation, flags: u32);

        hipStreamCreateWithFlags(stream: Out, flags: u32);
        hipStreamDestroy(stream: Handle);
        hipStreamSynchronize(stream: Handle);
        hipStreamQuery(stream: Handle);
        hipStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
        hipEventCreateWithFlags(event: Out, flags: u32);
        hipEventDestroy(event: Handle);
        hipEventRecord(event: Handle, stream: Handle);
        hipEventRecordWithFlags(event: Handle, stream: Handle, flags: u32);
        hipEventSynchronize(event: Handle);
        hipEventQuery(event: Handle);
        hipEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);

        hipImportExternalSemaphore(semaphore: Out, description: *const SemaphoreDescription);
        hipDestroyExternalSemaphore(semaphore: Handle);
        hipSignalExternalSemaphoresAsync(semaphores: List, values: *const SemaphoreValue, count: u32, stream: Handle);
        hipWaitExternalSemaphoresAsync(semaphores: List, values: *const SemaphoreValue, count: u32, stream: Handle);

        hipStreamBeginCapture(stream: Handle, mode: u32);
        hipStreamBeginCaptureToGraph(stream: Handle, graph: Handle, after: List, data: Typed, count: usize, mode: u32);
        hipStreamEndCapture(stream: Handle, graph: Out);
        hipStreamGetCaptureInfo_v2(stream: Handle, status: *mut u32, id: *mut u64, graph: Out, nodes: *mut List, count: *mut usize);
        hipStreamUpdateCaptureDependencies(stream: Handle, nodes: List, count: usize, flags: u32);
        hipStreamGetCaptureInfo(stream: Handle, status: *mut u32, id: *mut u64);
        hipStreamIsCapturing(stream: Handle, status: *mut u32);
        hipThreadExchangeStreamCaptureMode(mode: *mut u32);

        hipStreamBeginCapture_spt(stream: Handle, mode: u32);
        hipStreamEndCapture_spt(stream: Handle, graph: Out);
        hipStreamGetCaptureInfo_spt(stream: Handle, status: *mut u32, id: *mut u64);
        hipStreamGetCaptureInfo_v2_spt(stream: Handle, status: *mut u32, id: *mut u64, graph: Out, nodes: *mut List, count: *mut usize);
        hipStreamIsCapturing_spt(stream: Handle, status: *mut u32);
        hipGraphLaunch_spt(exec: Handle, stream: Handle);

        hipGraphCreate(graph: Out, flags: u32);
        hipGraphClone(clone: Out, graph: Handle);
        hipGraphDestroy(graph: Handle);
        hipGraphDebugDotPrint(graph: Handle, file: *const c_char, flags: u32);
        hipGraphDestroyNode(node: Handle);
        hipGraphAddDependencies(graph: Handle, from: List, to: List, count: usize);
        hipGraphRemoveDependencies(graph: Handle, from: List, to: List, count: usize);
        hipGraphGetNodes(graph: Handle, nodes: Out, count: *mut usize);
        hipGraphNodeGetType(node: Handle, node_type: *mut u32);
        hipGraphNodeGetDependencies(node: Handle, nodes: Out, count: *mut usize);
        hipGraphNodeGetDependentNodes(node: Handle, nodes: Out, count: *mut usize);
        hipGraphGetRootNodes(graph: Handle, nodes: Out, count: *mut usize);
        hipGraphGetEdges(graph: Handle, from: Out, to: Out, count: *mut usize);
        hipGraphNodeFindInClone(node: Out, original: Handle, clone: Handle);
        hipUserObjectRetain(object: Handle, references: u32);
        hipUserObjectRelease(object: Handle, references: u32);
        hipGraphReleaseUserObject(graph: Handle, object: Handle, references: u32);
        hipUserObjectCreate(object: Out, data: usize, destructor: HostFunction, references: u32, flags: u32);
        hipGraphRetainUserObject(graph: Handle, object: Handle, references: u32, flags: u32);

        hipGraphAddNode(node: Out, graph: Handle, after: List, count: usize, params: *mut NodeParams);
        hipGraphAddKernelNode(node: Out, graph: Handle, after: List, count: usize, params: Typed);
        hipGraphAddMemcpyNode(node: Out, graph: Handle, after: List, count: usize, params: Typed);
        hipGraphAddMemsetNode(node: Out, graph: Handle, after: List, count: usize, params: Typed);
        hipGraphAddHostNode(node: Out, graph: Handle, after: List, count: usize, params: Typed);
        hipGraphAddExternalSemaphoresSignalNode(node: Out, graph: Handle, after: List, count: usize, params: Typed);
        hipGraphAddExternalSemaphoresWaitNode(node: Out, graph: Handle, after: List, count: usize, params: Typed);
        hipGraphAddMemAllocNode(node: Out, graph: Handle, after: List, count: usize, params: Typed);
        hipGraphAddBatchMemOpNode(node: Out, graph: Handle, after: List, count: usize, params: Typed);
        hipGraphAddMemcpyNode1D(
            node: Out, graph: Handle, after: List, count: usize,
            dst: Address, src: Address, bytes: usize, kind: i32
        );
        hipGraphAddMemcpyNodeToSymbol(
            node: Out, graph: Handle, after: List, count: usize,
            symbol: Symbol, src: Address, bytes: usize, offset: usize, kind: i32
        );
        hipGraphAddMemcpyNodeFromSymbol(
            node: Out, graph: Handle, after: List, count: usize,
            dst: Address, symbol: Symbol, bytes: usize, offset: usize, kind: i32
        );
        hipGraphAddChildGraphNode(node: Out, graph: Handle, after: List, count: usize, child: Handle);
        hipGraphAddEmptyNode(node: Out, graph: Handle, after: List, count: usize);
        hipGraphAddEventWaitNode(node: Out, graph: Handle, after: List, count: usize, event: Handle);
        hipGraphAddEventRecordNode(node: Out, graph: Handle, after: List, count: usize, event: Handle);
        hipGraphAddMemFreeNode(node: Out, graph: Handle, after: List, count: usize, address: Address);

        hipDrvGraphAddMemcpyNode(node: Out, graph: Handle, after: List, count: usize, copy: *const DriverCopy, context: Handle);
        hipDrvGraphAddMemsetNode(node: Out, graph: Handle, after: List, count: usize, params: Typed, context: Handle);
        hipDrvGraphAddMemFreeNode(node: Out, graph: Handle, after: List, count: usize, address: Address);
        hipDrvGraphMemcpyNodeGetParams(node: Handle, copy: *mut DriverCopy);
        hipDrvGraphMemcpyNodeSetParams(node: Handle, copy: *const DriverCopy);
        hipDrvGraphExecMemcpyNodeSetParams(exec: Handle, node: Handle, copy: *const DriverCopy, context: Handle);
        hipDrvGraphExecMemsetNodeSetParams(exec: Handle, node: Handle, params: Typed, context: Handle);

        hipGraphKernelNodeCopyAttributes(from: Handle, node: Handle);
        hipGraphNodeSetParams(node: Handle, params: *mut NodeParams);
        hipGraphKernelNodeSetParams(node: Handle, params: Typed);
        hipGraphMemcpyNodeSetParams(node: Handle, params: Typed);
        hipGraphMemsetNodeSetParams(node: Handle, params: Typed);
        hipGraphHostNodeSetParams(node: Handle, params: Typed);
        hipGraphExternalSemaphoresSignalNodeSetParams(node: Handle, params: Typed);
        hipGraphExternalSemaphoresWaitNodeSetParams(node: Handle, params: Typed);
        hipGraphBatchMemOpNodeSetParams(node: Handle, params: Typed);
        hipGraphMemcpyNodeSetParams1D(node: Handle, dst: Address, src: Address, bytes: usize, kind: i32);
        hipGraphMemcpyNodeSetParamsToSymbol(node: Handle, symbol: Symbol, src: Address, bytes: usize, offset: usize, kind: i32);
        hipGraphMemcpyNodeSetParamsFromSymbol(node: Handle, dst: Address, symbol: Symbol, bytes: usize, offset: usize, kind: i32);
        hipGraphEventWaitNodeSetEvent(node: Handle, event: Handle);
        hipGraphEventRecordNodeSetEvent(node: Handle, event: Handle);
        hipGraphKernelNodeSetAttribute(node: Handle, attribute: u32, value: *const AttributeValue);

        hipGraphExecNodeSetParams(exec: Handle, node: Handle, params: *mut NodeParams);
        hipGraphExecKernelNodeSetParams(exec: Handle, node: Handle, params: Typed);
        hipGraphExecMemcpyNodeSetParams(exec: Handle, node: Handle, params: Typed);
        hipGraphExecMemsetNodeSetParams(exec: Handle, node: Handle, params: Typed);
        hipGraphExecHostNodeSetParams(exec: Handle, node: Handle, params: Typed);
        hipGraphExecExternalSemaphoresSignalNodeSetParams(exec: Handle, node: Handle, params: Typed);
        hipGraphExecExternalSemaphoresWaitNodeSetParams(exec: Handle, node: Handle, params: Typed);
        hipGraphExecBatchMemOpNodeSetParams(exec: Handle, node: Handle, params: Typed);
        hipGraphExecMemcpyNodeSetParams1D(exec: Handle, node: Handle, dst: Address, src: Address, bytes: usize, kind: i32);
        hipGraphExecMemcpyNodeSetParamsToSymbol(exec: Handle, node: Handle, symbol: Symbol, src: Address, bytes: usize, offset: usize, kind: i32);
        hipGraphExecMemcpyNodeSetParamsFromSymbol(exec: Handle, node: Handle, dst: Address, symbol: Symbol, bytes: usize, offset: usize, kind: i32);
        hipGraphExecEventWaitNodeSetEvent(exec: Handle, node: Handle, event: Handle);
        hipGraphExecEventRecordNodeSetEvent(exec: Handle, node: Handle, event: Handle);
        hipGraphExecChildGraphNodeSetParams(exec: Handle, node: Handle, child: Handle);

        hipGraphKernelNodeGetParams(node: Handle, params: *mut c_void);
        hipGraphMemcpyNodeGetParams(node: Handle, params: *mut c_void);
        hipGraphMemsetNodeGetParams(node: Handle, params: *mut c_void);
        hipGraphHostNodeGetParams(node: Handle, params: *mut c_void);
        hipGraphExternalSemaphoresSignalNodeGetParams(node: Handle, params: *mut c_void);
        hipGraphExternalSemaphoresWaitNodeGetParams(node: Handle, params: *mut c_void);
        hipGraphBatchMemOpNodeGetParams(node: Handle, params: *mut c_void);
        hipGraphMemAllocNodeGetParams(node: Handle, params: *mut c_void);
        hipGraphMemFreeNodeGetParams(node: Handle, params: *mut c_void);
        hipGraphEventWaitNodeGetEvent(node: Handle, event: *mut c_void);
        hipGraphEventRecordNodeGetEvent(node: Handle, event: *mut c_void);
        hipGraphKernelNodeGetAttribute(node: Handle, attribute: u32, value: *mut AttributeValue);
        hipGraphChildGraphNodeGetGraph(node: Handle, child: Out);

        hipGraphInstantiate(exec: Out, graph: Handle, error_node: Out, log: *mut c_char, log_bytes: usize);
        hipGraphInstantiateWithFlags(exec: Out, graph: Handle, flags: u64);
        hipGraphInstantiateWithParams(exec: Out, graph: Handle, params: *mut InstantiateParams);
        hipGraphExecUpdate(exec: Handle, graph: Handle, error_node: Out, result: *mut u32);
        hipGraphExecGetFlags(exec: Handle, flags: *mut u64);
        hipGraphNodeSetEnabled(exec: Handle, node: Handle, enabled: u32);
        hipGraphNodeGetEnabled(exec: Handle, node: Handle, enabled: *mut u32);
        hipGraphUpload(exec: Handle, stream: Handle);
        hipGraphLaunch(exec: Handle, stream: Handle);
        hipGraphExecDestroy(exec: Handle);
    }
}

#[cfg(all(test, feature = "hip-sys"))]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::hip::library::find;

    #[test]
    fn the_backend_binds_to_the_linked_library() {
        // SAFETY: the library is HIP.
        let functions = unsafe { Functions::load(find(None).unwrap().library) };
        let linked = hip_sys::hiprt::hipGraphLaunch as *const ();
        assert_eq!(functions.hipGraphLaunch.map(|found| found as *const ()), Some(linked));
        assert!(find(Some(Path::new("libamdhip64.so"))).is_err());
    }
}
