//! The functions that the recorder intercepts, and what each one means.
//!
//! A number here is the place of an argument, counted in 8-byte words. A `dim3` takes two.

mod cuda;
mod hip;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(super) use cuda::cuda_functions;
pub(super) use hip::hip_functions;

use crate::log::Origin;

/// The arguments of a call: six from registers, and the rest from the stack.
pub type Words = [u64; 16];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Cuda,
    Hip,
}

/// Where a call has the parameters of its work.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    /// The function, the array of arguments, and the `extra` list if the call has one.
    Kernel(usize, usize, Option<usize>),
    /// These arguments are the addresses that a copy or a memset uses.
    Operands(&'static [usize]),
    KernelParams(usize),
    MemsetParams(usize),
    /// `CUDA_MEMCPY2D` or `hip_Memcpy2D`
    Copy2D(usize),
    /// `CUDA_MEMCPY3D`, `CUDA_MEMCPY3D_PEER` or `HIP_MEMCPY3D`
    Copy3D(usize),
    /// `hipMemcpy3DParms`
    PitchedCopy(usize),
    /// The parameters of a node of any type.
    NodeParams(usize),
    Child(usize),
}

/// Where a call has its stream.
#[derive(Clone, Copy, Debug)]
pub enum Stream {
    /// The call has none, and no capture records it.
    None,
    At(usize),
    /// The first argument is a launch configuration.
    InConfig,
}

/// What a function does.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    /// It matters only if it fails during a capture.
    Other,
    GetProcAddress,
    /// It returns an address through its first argument. The second is the size.
    Allocate(Origin, Stream),
    /// The same, where the second argument returns a pitch and the fourth is the height.
    AllocatePitched,
    /// It is given an address and a size.
    Register(Origin),
    Free(Stream),
    Unmap,
    BeginCapture,
    EndCapture,
    Enqueue(Stream, Source),
    CreateGraph,
    CloneGraph,
    DestroyGraph,
    AddNode(Source),
    SetNode(Source),
    DestroyNode,
    Instantiate,
    Update,
    SetExecNode(Source),
    Enable,
    Launch,
    DestroyExec,
    /// PyTorch reports that it has given out or taken back a block.
    TensorBlock,
    /// HIP loads GPU code, whose metadata has the parameters of its kernels.
    LoadCode,
    RegisterKernel,
    GetModuleKernel,
    GetKernelBySymbol,
}

/// An intercepted function.
#[derive(Clone, Copy, Debug)]
pub struct Hook {
    /// Its name without the endings for versions and default streams.
    pub name: &'static str,
    pub vendor: Vendor,
    pub role: Role,
    /// Whether it takes stream 0 for the calling thread's own stream.
    pub is_per_thread: bool,
}

static HOOKS: LazyLock<HashMap<&str, Hook>> = LazyLock::new(|| {
    use {Role::*, Source::*, Stream::At, Stream::InConfig};
    macro_rules! roles {
        ($($($name:ident)+ => $role:expr;)*) => { [$($((stringify!($name), $role),)+)*] };
    }
    let cuda = cuda_functions!(roles).map(|(symbol, role)| (symbol, role, Vendor::Cuda));
    let hip = hip_functions!(roles).map(|(symbol, role)| (symbol, role, Vendor::Hip));
    let hook = |(symbol, role, vendor): (&'static str, Role, Vendor)| {
        let per_thread = ["_ptsz", "_ptds", "_spt"].iter().find_map(|it| symbol.strip_suffix(it));
        let name = per_thread.unwrap_or(symbol).trim_end_matches("_v2");
        (symbol, Hook { name, vendor, role, is_per_thread: per_thread.is_some() })
    };
    cuda.into_iter().chain(hip).map(hook).collect()
});

impl Hook {
    /// The hook of an exported symbol.
    pub fn of_symbol(symbol: &str) -> Option<Self> {
        // An allocator may call `dlsym` while it starts, when the table could not be made.
        let may_be_ours = ["cu", "hip", "hsa_", "__hip", "_Z24hip", "_ZN3c10"];
        may_be_ours.iter().any(|it| symbol.starts_with(it)).then(|| HOOKS.get(symbol).copied())?
    }

    /// The hook of what `cuGetProcAddress` returns for these arguments.
    pub fn of_proc_address(name: &str, version: u32, flags: u64) -> Option<Self> {
        const PER_THREAD_DEFAULT_STREAM: u64 = 2;
        let second_since = if name == "cuGraphAddNode" { 12030 } else { 3020 };
        let second = Self::of_symbol(&format!("{name}_v2")).filter(|_| version >= second_since);
        let hook = second.or_else(|| Self::of_symbol(name))?;
        Some(Self { is_per_thread: flags & PER_THREAD_DEFAULT_STREAM != 0, ..hook })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_export_has_its_hook() {
        assert_eq!(HOOKS.keys().find(|it| Hook::of_symbol(it).is_none()), None);
    }

    #[test]
    fn the_version_chooses_the_signature() {
        let role = |name, version| Hook::of_proc_address(name, version, 0).map(|it| it.role);
        assert!(matches!(
            role("cuGraphAddNode", 12020),
            Some(Role::AddNode(Source::NodeParams(4)))
        ));
        assert!(matches!(
            role("cuGraphAddNode", 13000),
            Some(Role::AddNode(Source::NodeParams(5)))
        ));
        assert!(matches!(role("cuMemAlloc", 3020), Some(Role::Allocate(..))));
        // Its pointers had 32 bits then.
        assert!(role("cuMemAlloc", 2000).is_none());
    }
}
