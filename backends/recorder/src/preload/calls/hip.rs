//! HIP's API, from release 6.0 on.

/// Gives `$with!` the symbols, each group with its role.
macro_rules! hip_functions {
    ($with:ident) => {
        $with! {
            hsa_code_object_reader_create_from_memory => LoadCode;
            __hipRegisterFunction => RegisterKernel;
            hipModuleGetFunction => GetModuleKernel;
            hipGetFuncBySymbol => GetKernelBySymbol;

            hipMalloc hipMallocManaged hipExtMallocWithFlags
                => Allocate(Origin::Device, Stream::None);
            hipHostMalloc hipHostAlloc hipMallocHost hipMemAllocHost
                => Allocate(Origin::Pinned, Stream::None);
            hipMallocAsync => Allocate(Origin::Device, At(2));
            hipMallocFromPoolAsync => Allocate(Origin::Device, At(3));
            hipMallocPitch hipMemAllocPitch => AllocatePitched;
            hipHostRegister => Register(Origin::Pinned);
            hipMemMap => Register(Origin::Mapping);
            hipFree hipHostFree hipFreeHost hipHostUnregister => Free(Stream::None);
            hipFreeAsync => Free(At(1));
            hipMemUnmap => Unmap;

            hipStreamBeginCapture hipStreamBeginCapture_spt hipStreamBeginCaptureToGraph
                => BeginCapture;
            hipStreamEndCapture hipStreamEndCapture_spt => EndCapture;

            hipLaunchKernel hipLaunchKernel_spt hipExtLaunchKernel
            hipLaunchCooperativeKernel hipLaunchCooperativeKernel_spt
                => Enqueue(At(7), Kernel(0, 5, None));
            hipModuleLaunchKernel hipExtModuleLaunchKernel hipHccModuleLaunchKernel
            _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
                => Enqueue(At(8), Kernel(0, 9, Some(10)));
            hipModuleLaunchCooperativeKernel => Enqueue(At(8), Kernel(0, 9, None));
            hipLaunchKernelExC => Enqueue(InConfig, Kernel(1, 2, None));
            hipDrvLaunchKernelEx => Enqueue(InConfig, Kernel(1, 2, Some(3)));
            hipMemcpyAsync hipMemcpyAsync_spt => Enqueue(At(4), Operands(&[0, 1]));
            hipMemcpyHtoDAsync hipMemcpyDtoHAsync hipMemcpyDtoDAsync
                => Enqueue(At(3), Operands(&[0, 1]));
            hipMemcpyPeerAsync => Enqueue(At(5), Operands(&[0, 2]));
            hipMemcpyToSymbolAsync hipMemcpyToSymbolAsync_spt => Enqueue(At(5), Operands(&[1]));
            hipMemcpyFromSymbolAsync hipMemcpyFromSymbolAsync_spt => Enqueue(At(5), Operands(&[0]));
            hipMemcpy2DAsync hipMemcpy2DAsync_spt => Enqueue(At(7), Operands(&[0, 2]));
            hipMemcpyParam2DAsync => Enqueue(At(1), Copy2D(0));
            hipMemcpy3DAsync hipMemcpy3DAsync_spt => Enqueue(At(1), PitchedCopy(0));
            hipDrvMemcpy3DAsync => Enqueue(At(1), Copy3D(0));
            hipMemsetAsync hipMemsetAsync_spt hipMemsetD8Async hipMemsetD16Async hipMemsetD32Async
                => Enqueue(At(3), Operands(&[0]));
            hipMemset2DAsync hipMemset2DAsync_spt => Enqueue(At(5), Operands(&[0]));
            // Its two structs are passed on the stack, which leaves the stream in the second register.
            hipMemset3DAsync hipMemset3DAsync_spt => Enqueue(At(1), Operands(&[6]));

            hipMemcpy hipMemcpy_spt hipMemcpyWithStream hipMemcpyHtoD hipMemcpyDtoH hipMemcpyDtoD
                => Enqueue(Stream::None, Operands(&[0, 1]));
            hipMemcpy2D hipMemcpy2D_spt => Enqueue(Stream::None, Operands(&[0, 2]));
            hipMemcpy3D hipMemcpy3D_spt => Enqueue(Stream::None, PitchedCopy(0));
            hipMemset hipMemset_spt hipMemsetD8 hipMemsetD16 hipMemsetD32
            hipMemset2D hipMemset2D_spt => Enqueue(Stream::None, Operands(&[0]));

            hipGraphCreate => CreateGraph;
            hipGraphClone => CloneGraph;
            hipGraphDestroy => DestroyGraph;
            hipGraphDestroyNode => DestroyNode;
            hipGraphAddKernelNode => AddNode(KernelParams(4));
            hipGraphAddMemcpyNode => AddNode(PitchedCopy(4));
            hipDrvGraphAddMemcpyNode => AddNode(Copy3D(4));
            hipGraphAddMemcpyNode1D => AddNode(Operands(&[4, 5]));
            hipGraphAddMemcpyNodeFromSymbol => AddNode(Operands(&[4]));
            hipGraphAddMemcpyNodeToSymbol => AddNode(Operands(&[5]));
            hipGraphAddMemsetNode hipDrvGraphAddMemsetNode => AddNode(MemsetParams(4));
            hipGraphAddChildGraphNode => AddNode(Child(4));
            hipGraphAddNode => AddNode(NodeParams(4));
            hipGraphKernelNodeSetParams => SetNode(KernelParams(1));
            hipGraphMemcpyNodeSetParams => SetNode(PitchedCopy(1));
            hipDrvGraphMemcpyNodeSetParams => SetNode(Copy3D(1));
            hipGraphMemcpyNodeSetParams1D => SetNode(Operands(&[1, 2]));
            hipGraphMemcpyNodeSetParamsFromSymbol => SetNode(Operands(&[1]));
            hipGraphMemcpyNodeSetParamsToSymbol => SetNode(Operands(&[2]));
            hipGraphMemsetNodeSetParams => SetNode(MemsetParams(1));
            hipGraphNodeSetParams => SetNode(NodeParams(1));

            hipGraphInstantiate hipGraphInstantiateWithFlags hipGraphInstantiateWithParams
                => Instantiate;
            hipGraphExecUpdate => Update;
            hipGraphExecKernelNodeSetParams => SetExecNode(KernelParams(2));
            hipGraphExecMemcpyNodeSetParams => SetExecNode(PitchedCopy(2));
            hipDrvGraphExecMemcpyNodeSetParams => SetExecNode(Copy3D(2));
            hipGraphExecMemcpyNodeSetParams1D => SetExecNode(Operands(&[2, 3]));
            hipGraphExecMemcpyNodeSetParamsFromSymbol => SetExecNode(Operands(&[2]));
            hipGraphExecMemcpyNodeSetParamsToSymbol => SetExecNode(Operands(&[3]));
            hipGraphExecMemsetNodeSetParams hipDrvGraphExecMemsetNodeSetParams
                => SetExecNode(MemsetParams(2));
            hipGraphExecChildGraphNodeSetParams => SetExecNode(Child(2));
            hipGraphExecNodeSetParams => SetExecNode(NodeParams(2));
            hipGraphNodeSetEnabled => Enable;
            hipGraphLaunch hipGraphLaunch_spt => Launch;
            hipGraphExecDestroy => DestroyExec;

            hipDeviceSynchronize hipStreamSynchronize hipStreamSynchronize_spt
            hipStreamQuery hipStreamQuery_spt hipStreamWaitEvent hipStreamWaitEvent_spt
            hipStreamAddCallback hipStreamAddCallback_spt hipLaunchHostFunc hipLaunchHostFunc_spt
            hipEventRecord hipEventRecord_spt hipEventRecordWithFlags
            hipEventQuery hipEventSynchronize hipEventElapsedTime
            hipMalloc3D hipMallocArray hipMalloc3DArray hipFreeArray
            hipMemcpyToSymbol hipMemcpyFromSymbol => Other;
        }
    };
}
pub(in crate::preload) use hip_functions;
