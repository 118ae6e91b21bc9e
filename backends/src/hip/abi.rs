//! The structs and constants of `hip_runtime_api.h`. They are the same from ROCm 6.0 to 7.2.
//!
//! Enums are plain integers, since a runtime may answer with values that have no name here.

use std::ffi::c_void;

use graphcts_interp::op::{Attributes, NodeType};

use crate::gpu::copies::Place;
use crate::gpu::raw::{Address, Handle, HostFunction};

/// `hipGraphNodeType`, by number. 12 and 13 are copies from and to symbols.
pub const NODE_TYPES: [NodeType; 15] = [
    NodeType::Kernel,
    NodeType::Memcpy,
    NodeType::Memset,
    NodeType::Host,
    NodeType::Child,
    NodeType::Empty,
    NodeType::EventWait,
    NodeType::EventRecord,
    NodeType::SemaphoreSignal,
    NodeType::SemaphoreWait,
    NodeType::Alloc,
    NodeType::Free,
    NodeType::Memcpy,
    NodeType::Memcpy,
    NodeType::Batch,
];

pub const COOPERATIVE_ATTRIBUTE: u32 = 2;
/// Only headers after 7.2 have it.
pub const CLUSTER_ATTRIBUTE: u32 = 4;
pub const PRIORITY_ATTRIBUTE: u32 = 8;

/// `hipStreamMemOpBarrier`
pub const BATCH_BARRIER: i32 = 6;

/// `hipDeviceAttributeWallClockRate`, in kHz.
pub const WALL_CLOCK_RATE: i32 = 10017;

/// `hipDeviceProp_tR0600`
#[repr(C)]
pub struct DeviceProperties {
    pub before: [u64; 145],
    /// `gcnArchName`, such as `gfx90a:sramecc+:xnack-`.
    pub architecture: [u8; 256],
    pub after: [u64; 7],
}

/// `hipMemcpyKind`
pub mod copy_kind {
    pub const HOST_TO_HOST: i32 = 0;
    pub const HOST_TO_DEVICE: i32 = 1;
    pub const DEVICE_TO_HOST: i32 = 2;
    pub const DEVICE_TO_DEVICE: i32 = 3;
    pub const DEFAULT: i32 = 4;
}

/// `hipKernelNodeParams`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct KernelParams {
    pub block: [u32; 3],
    pub extra: *mut *mut c_void,
    pub function: Handle,
    pub grid: [u32; 3],
    pub arguments: *mut *mut c_void,
    pub shared_bytes: u32,
}

/// `hipPitchedPtr`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct PitchedPointer {
    pub address: Address,
    pub pitch: usize,
    pub width: usize,
    pub rows: usize,
}

/// One side of a `hipMemcpy3DParms`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct CopySide {
    pub array: Handle,
    pub position: [usize; 3],
    pub pointer: PitchedPointer,
}

/// `hipMemcpy3DParms`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct CopyParams {
    pub src: CopySide,
    pub dst: CopySide,
    pub extent: [usize; 3],
    pub kind: i32,
}

/// `hipMemcpyNodeParams`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct CopyNodeParams {
    pub flags: i32,
    pub reserved: [i32; 3],
    pub copy: CopyParams,
}

/// `hipMemsetParams`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct MemsetParams {
    pub dst: Address,
    pub element: u32,
    pub height: usize,
    pub pitch: usize,
    pub value: u32,
    pub width: usize,
}

/// `hipHostNodeParams`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct HostParams {
    pub function: Option<HostFunction>,
    pub data: usize,
}

/// `hipMemPoolProps`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct PoolProperties {
    pub allocation_type: i32,
    pub handle_types: i32,
    pub location_type: i32,
    pub location_id: i32,
    pub security_attributes: u64,
    pub reserved: [u64; 8],
}

/// `hipMemAllocNodeParams`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct AllocParams {
    pub pool: PoolProperties,
    pub access: u64,
    pub access_count: usize,
    pub size: usize,
    pub address: Address,
}

impl AllocParams {
    pub fn new(device: i32, size: usize) -> Self {
        const PINNED: i32 = 1;
        const ON_DEVICE: i32 = 1;
        let pool = PoolProperties {
            allocation_type: PINNED,
            location_type: ON_DEVICE,
            location_id: device,
            ..PoolProperties::default()
        };
        Self { pool, size, ..Self::default() }
    }
}

/// `hipStreamBatchMemOpParams`, as a wait or a write.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct BatchOperation {
    pub operation: i32,
    pub address: Address,
    pub value: u64,
    pub flags: u32,
    pub unused: [u64; 2],
}

/// `hipBatchMemOpNodeParams`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct BatchParams {
    pub context: Handle,
    pub count: u32,
    pub operations: *const BatchOperation,
    pub flags: u32,
}

/// `hipExternalSemaphoreHandleDesc`, holding a file descriptor.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct SemaphoreDescription {
    pub kind: i32,
    pub handle: [u64; 2],
    pub unused: [u32; 17],
}

/// `hipExternalSemaphoreSignalParams` and `hipExternalSemaphoreWaitParams`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct SemaphoreValue {
    pub value: u64,
    pub unused: [u64; 17],
}

/// `hipExternalSemaphoreSignalNodeParams` and `hipExternalSemaphoreWaitNodeParams`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct SemaphoreParams {
    pub semaphores: *const Handle,
    pub values: *const SemaphoreValue,
    pub count: u32,
}

/// The union in `hipGraphNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub union AnyParams {
    pub words: [u64; 29],
    pub kernel: KernelParams,
    pub memcpy: CopyNodeParams,
    pub memset: MemsetParams,
    pub host: HostParams,
    pub alloc: AllocParams,
    pub semaphores: SemaphoreParams,
    pub batch: BatchParams,
    /// A child graph or an event.
    pub handle: Handle,
    pub address_to_free: Address,
}

/// `hipGraphNodeParams`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct NodeParams {
    pub node_type: u32,
    pub reserved_head: [i32; 3],
    pub any: AnyParams,
    pub reserved_tail: u64,
}

impl Default for NodeParams {
    fn default() -> Self {
        let any = AnyParams { words: [0; 29] };
        Self { node_type: 0, reserved_head: [0; 3], any, reserved_tail: 0 }
    }
}

/// `hipGraphInstantiateParams`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct InstantiateParams {
    pub error_node: Handle,
    pub flags: u64,
    pub result: u32,
    pub upload_stream: Handle,
}

/// `hipKernelNodeAttrValue`, holding an integer. It has grown to this size by ROCm 7.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct AttributeValue {
    pub value: i32,
    pub unused: [u64; 7],
}

/// `hipLaunchAttribute`
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct LaunchAttribute {
    pub id: u32,
    pub value: AttributeValue,
}

impl LaunchAttribute {
    pub fn new(id: u32, value: i32) -> Self {
        Self { id, value: AttributeValue { value, ..AttributeValue::default() } }
    }

    /// Each attribute that is set, other than a cluster size.
    pub fn list(attributes: Attributes) -> Vec<Self> {
        let cooperative = attributes.cooperative.then(|| Self::new(COOPERATIVE_ATTRIBUTE, 1));
        let priority = attributes.priority.map(|priority| Self::new(PRIORITY_ATTRIBUTE, priority));
        cooperative.into_iter().chain(priority).collect()
    }
}

/// `HIP_LAUNCH_CONFIG`
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stream: Handle,
    pub attributes: *const LaunchAttribute,
    pub count: u32,
}

/// `dim3`, which calls take by value.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Size(pub [u32; 3]);

/// `hipExtent`, likewise.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Extent(pub [usize; 3]);

/// `hipLaunchConfig_t`
#[repr(C)]
pub struct RuntimeLaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: usize,
    pub stream: Handle,
    pub attributes: *const LaunchAttribute,
    pub count: u32,
}

/// `hipMemoryTypeUnified`
pub const UNIFIED_MEMORY: u32 = 11;

/// One side of a `HIP_MEMCPY3D`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct DriverCopySide {
    pub position: [usize; 3],
    pub level_of_detail: usize,
    pub place: Place,
    pub pitch: usize,
    pub rows: usize,
}

/// `HIP_MEMCPY3D`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct DriverCopy {
    pub src: DriverCopySide,
    pub dst: DriverCopySide,
    pub extent: [usize; 3],
}

/// `HIP_MEMSET_NODE_PARAMS`, which the `Drv` calls took until HIP 7.
#[repr(C)]
pub struct OldDriverMemset {
    pub dst: Address,
    pub pitch: usize,
    pub value: u32,
    pub element: u32,
    pub width: usize,
    pub height: usize,
}

/// The wrapper in which a compiler embeds device code in a program.
#[repr(C)]
pub struct FatBinary {
    pub magic: u32,
    pub version: u32,
    pub image: *const u8,
    pub unused: usize,
}

// hip-sys is too old to know these structs. The sizes are those of the ROCm 6.2 and 7.1 headers.
const _: () = {
    assert!(size_of::<NodeParams>() == 256);
    assert!(size_of::<DriverCopy>() == 184);
    assert!(std::mem::offset_of!(NodeParams, any) == 16);
    assert!(size_of::<DeviceProperties>() == 1472);
    assert!(size_of::<CopyNodeParams>() == 176);
    assert!(size_of::<AllocParams>() == 120);
    assert!(size_of::<BatchOperation>() == 48);
    assert!(size_of::<BatchParams>() == 32);
    assert!(size_of::<InstantiateParams>() == 32);
    assert!(size_of::<AttributeValue>() == 64);
    assert!(size_of::<LaunchAttribute>() == 72);
    assert!(size_of::<LaunchConfig>() == 56);
    assert!(size_of::<SemaphoreValue>() == 144);
    assert!(size_of::<SemaphoreDescription>() == 96);
};

#[cfg(all(test, feature = "hip-sys"))]
mod tests {
    use std::mem::offset_of;

    use hip_sys::hiprt as sys;

    use super::*;

    /// Asserts that two structs have one size and alignment, and each pair of fields one place.
    macro_rules! assert_same_layout {
        ($ours:ty, $theirs:ty, $($($field:ident).+ = $($their_field:ident).+),+ $(,)?) => {{
            assert_eq!(size_of::<$ours>(), size_of::<$theirs>());
            assert_eq!(align_of::<$ours>(), align_of::<$theirs>());
            $(assert_eq!(
                (offset_of!($ours, $($field).+), size_of_field(|s: &$ours| &s.$($field).+)),
                (
                    offset_of!($theirs, $($their_field).+),
                    size_of_field(|s: &$theirs| &s.$($their_field).+),
                ),
                stringify!($($their_field).+),
            );)+
        }};
    }

    fn size_of_field<S, F>(_: fn(&S) -> &F) -> usize {
        size_of::<F>()
    }

    #[test]
    fn structs_match_hip_sys() {
        assert_same_layout! {
            KernelParams, sys::hipKernelNodeParams,
            block = blockDim, extra = extra, function = func, grid = gridDim,
            arguments = kernelParams, shared_bytes = sharedMemBytes,
        }
        assert_same_layout! {
            PitchedPointer, sys::hipPitchedPtr,
            address = ptr, pitch = pitch, width = xsize, rows = ysize,
        }
        assert_same_layout! {
            CopyParams, sys::hipMemcpy3DParms,
            src.array = srcArray, src.position = srcPos, src.pointer = srcPtr,
            dst.array = dstArray, dst.position = dstPos, dst.pointer = dstPtr,
            extent = extent, kind = kind,
        }
        assert_same_layout! {
            MemsetParams, sys::hipMemsetParams,
            dst = dst, element = elementSize, height = height, pitch = pitch, value = value,
            width = width,
        }
        assert_same_layout! { HostParams, sys::hipHostNodeParams, function = fn_, data = userData }
        assert_same_layout! {
            PoolProperties, sys::hipMemPoolProps,
            allocation_type = allocType, handle_types = handleTypes,
            location_type = location.type_, location_id = location.id,
            security_attributes = win32SecurityAttributes, reserved = reserved,
        }
    }

    #[test]
    fn copy_kinds_match_hip_sys() {
        use sys::hipMemcpyKind::*;
        assert_eq!(copy_kind::HOST_TO_HOST, hipMemcpyHostToHost as i32);
        assert_eq!(copy_kind::HOST_TO_DEVICE, hipMemcpyHostToDevice as i32);
        assert_eq!(copy_kind::DEVICE_TO_HOST, hipMemcpyDeviceToHost as i32);
        assert_eq!(copy_kind::DEVICE_TO_DEVICE, hipMemcpyDeviceToDevice as i32);
        assert_eq!(copy_kind::DEFAULT, hipMemcpyDefault as i32);
    }
}
