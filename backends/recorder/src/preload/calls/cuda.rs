//! CUDA's driver API, through which the runtime API and every library work.

/// Gives `$with!` the symbols, each group with its role.
macro_rules! cuda_functions {
    ($with:ident) => {
        $with! {
            cuGetProcAddress cuGetProcAddress_v2 => GetProcAddress;

            cuMemAlloc_v2 cuMemAllocManaged => Allocate(Origin::Device, Stream::None);
            cuMemAllocHost_v2 cuMemHostAlloc => Allocate(Origin::Pinned, Stream::None);
            cuMemAllocAsync cuMemAllocAsync_ptsz => Allocate(Origin::Device, At(2));
            cuMemAllocFromPoolAsync cuMemAllocFromPoolAsync_ptsz => Allocate(Origin::Device, At(3));
            cuMemAllocPitch_v2 => AllocatePitched;
            cuMemHostRegister cuMemHostRegister_v2 => Register(Origin::Pinned);
            cuMemMap => Register(Origin::Mapping);
            cuMemFree_v2 cuMemFreeHost cuMemHostUnregister => Free(Stream::None);
            cuMemFreeAsync cuMemFreeAsync_ptsz => Free(At(1));
            cuMemUnmap => Unmap;

            cuStreamBeginCapture cuStreamBeginCapture_ptsz
            cuStreamBeginCapture_v2 cuStreamBeginCapture_v2_ptsz
            cuStreamBeginCaptureToGraph cuStreamBeginCaptureToGraph_ptsz => BeginCapture;
            cuStreamEndCapture cuStreamEndCapture_ptsz => EndCapture;

            cuLaunchKernel cuLaunchKernel_ptsz => Enqueue(At(8), Kernel(0, 9, Some(10)));
            cuLaunchKernelEx cuLaunchKernelEx_ptsz => Enqueue(InConfig, Kernel(1, 2, Some(3)));
            cuLaunchCooperativeKernel cuLaunchCooperativeKernel_ptsz
                => Enqueue(At(8), Kernel(0, 9, None));
            cuMemcpyAsync cuMemcpyAsync_ptsz
            cuMemcpyHtoDAsync_v2 cuMemcpyHtoDAsync_v2_ptsz
            cuMemcpyDtoHAsync_v2 cuMemcpyDtoHAsync_v2_ptsz
            cuMemcpyDtoDAsync_v2 cuMemcpyDtoDAsync_v2_ptsz => Enqueue(At(3), Operands(&[0, 1]));
            cuMemcpyPeerAsync cuMemcpyPeerAsync_ptsz => Enqueue(At(5), Operands(&[0, 2]));
            cuMemcpy2DAsync_v2 cuMemcpy2DAsync_v2_ptsz => Enqueue(At(1), Copy2D(0));
            cuMemcpy3DAsync_v2 cuMemcpy3DAsync_v2_ptsz
            cuMemcpy3DPeerAsync cuMemcpy3DPeerAsync_ptsz => Enqueue(At(1), Copy3D(0));
            cuMemsetD8Async cuMemsetD8Async_ptsz cuMemsetD16Async cuMemsetD16Async_ptsz
            cuMemsetD32Async cuMemsetD32Async_ptsz => Enqueue(At(3), Operands(&[0]));
            cuMemsetD2D8Async cuMemsetD2D8Async_ptsz cuMemsetD2D16Async cuMemsetD2D16Async_ptsz
            cuMemsetD2D32Async cuMemsetD2D32Async_ptsz => Enqueue(At(5), Operands(&[0]));

            cuMemcpy cuMemcpy_ptds cuMemcpyHtoD_v2 cuMemcpyHtoD_v2_ptds
            cuMemcpyDtoH_v2 cuMemcpyDtoH_v2_ptds cuMemcpyDtoD_v2 cuMemcpyDtoD_v2_ptds
                => Enqueue(Stream::None, Operands(&[0, 1]));
            cuMemcpy2D_v2 cuMemcpy2D_v2_ptds cuMemcpy2DUnaligned_v2 cuMemcpy2DUnaligned_v2_ptds
                => Enqueue(Stream::None, Copy2D(0));
            cuMemcpy3D_v2 cuMemcpy3D_v2_ptds => Enqueue(Stream::None, Copy3D(0));
            cuMemsetD8_v2 cuMemsetD8_v2_ptds cuMemsetD16_v2 cuMemsetD16_v2_ptds
            cuMemsetD32_v2 cuMemsetD32_v2_ptds cuMemsetD2D8_v2 cuMemsetD2D8_v2_ptds
            cuMemsetD2D16_v2 cuMemsetD2D16_v2_ptds cuMemsetD2D32_v2 cuMemsetD2D32_v2_ptds
                => Enqueue(Stream::None, Operands(&[0]));

            cuGraphCreate => CreateGraph;
            cuGraphClone => CloneGraph;
            cuGraphDestroy => DestroyGraph;
            cuGraphDestroyNode => DestroyNode;
            cuGraphAddKernelNode cuGraphAddKernelNode_v2 => AddNode(KernelParams(4));
            cuGraphAddMemcpyNode => AddNode(Copy3D(4));
            cuGraphAddMemsetNode => AddNode(MemsetParams(4));
            cuGraphAddChildGraphNode => AddNode(Child(4));
            cuGraphAddNode => AddNode(NodeParams(4));
            cuGraphAddNode_v2 => AddNode(NodeParams(5));
            cuGraphKernelNodeSetParams cuGraphKernelNodeSetParams_v2 => SetNode(KernelParams(1));
            cuGraphMemcpyNodeSetParams => SetNode(Copy3D(1));
            cuGraphMemsetNodeSetParams => SetNode(MemsetParams(1));
            cuGraphNodeSetParams => SetNode(NodeParams(1));

            cuGraphInstantiate cuGraphInstantiate_v2 cuGraphInstantiateWithFlags
            cuGraphInstantiateWithParams cuGraphInstantiateWithParams_ptsz => Instantiate;
            cuGraphExecUpdate cuGraphExecUpdate_v2 => Update;
            cuGraphExecKernelNodeSetParams cuGraphExecKernelNodeSetParams_v2
                => SetExecNode(KernelParams(2));
            cuGraphExecMemcpyNodeSetParams => SetExecNode(Copy3D(2));
            cuGraphExecMemsetNodeSetParams => SetExecNode(MemsetParams(2));
            cuGraphExecChildGraphNodeSetParams => SetExecNode(Child(2));
            cuGraphExecNodeSetParams => SetExecNode(NodeParams(2));
            cuGraphNodeSetEnabled => Enable;
            cuGraphLaunch cuGraphLaunch_ptsz => Launch;
            cuGraphExecDestroy => DestroyExec;

            cuCtxSynchronize cuCtxSynchronize_v2 cuStreamSynchronize cuStreamSynchronize_ptsz
            cuStreamQuery cuStreamQuery_ptsz cuStreamWaitEvent cuStreamWaitEvent_ptsz
            cuStreamAddCallback cuStreamAddCallback_ptsz cuLaunchHostFunc cuLaunchHostFunc_ptsz
            cuEventRecord cuEventRecord_ptsz cuEventRecordWithFlags cuEventRecordWithFlags_ptsz
            cuEventQuery cuEventSynchronize cuEventElapsedTime cuEventElapsedTime_v2 => Other;

            // c10::reportMemoryUsageToProfiler, which PyTorch's allocator calls on both vendors.
            _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE => TensorBlock;
        }
    };
}
pub(in crate::preload) use cuda_functions;
