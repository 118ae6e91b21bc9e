//! The questions that the recorder puts to the driver. None of them changes anything.
//!
//! The handles here are those that the driver has just accepted or returned.

use std::ffi::CStr;
use std::ops::Range;

use super::calls::Vendor;
use super::peek;
use super::symbols::{Function, out};
use super::thread::{self, Doing};
use crate::log::Handle;

/// `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD`, which HIP has too.
pub const LEGACY_STREAM: u64 = 1;
pub const PER_THREAD_STREAM: u64 = 2;

/// The types of node that both vendors number alike.
pub const KERNEL: u32 = 0;
pub const MEMCPY: u32 = 1;
pub const MEMSET: u32 = 2;
pub const CHILD: u32 = 4;
pub const CUDA_CONDITIONAL: u32 = 13;

macro_rules! function {
    ($name:literal) => {{
        static FUNCTION: Function = Function::new($name);
        &FUNCTION
    }};
    ($vendor:expr, $cuda:literal, $hip:literal) => {
        if $vendor == Vendor::Cuda { function!($cuda) } else { function!($hip) }
    };
}

/// A stream that is capturing.
pub struct Capturing {
    pub id: u64,
    /// The one node that its next work would depend on.
    pub last_node: Option<Handle>,
}

/// The name of a kernel, and the bytes that each of its parameters takes up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    pub name: String,
    pub parameters: Vec<Range<u64>>,
}

impl Vendor {
    /// Runs `questions` where they cannot change what `hipGetLastError` tells the program.
    pub fn aside<T: Send>(self, questions: impl FnOnce() -> Option<T> + Send) -> Option<T> {
        if self == Self::Cuda {
            return questions();
        }
        let ask = || thread::while_doing(Doing::Recording, questions);
        std::thread::scope(|scope| {
            std::thread::Builder::new().spawn_scoped(scope, ask).ok()?.join().ok()?
        })
    }

    /// It is asked only after a call has succeeded on `stream`, so HIP's last error stays the same.
    pub fn capturing(self, stream: u64) -> Option<Capturing> {
        const ACTIVE: u32 = 1;
        if stream == LEGACY_STREAM {
            return None;
        }
        let (mut status, [mut id, mut graph, mut nodes, mut edges, mut count]) =
            (0_u32, [0_u64; 5]);
        let [a, b, c, d] = [out(&mut status), out(&mut id), out(&mut graph), out(&mut nodes)];
        let with_edges = function!(c"cuStreamGetCaptureInfo_v3");
        // SAFETY: each argument after the stream is a place of the size that the function writes.
        unsafe {
            if self == Self::Cuda && with_edges.address().is_some() {
                with_edges.call([stream, a, b, c, d, out(&mut edges), out(&mut count)])
            } else {
                function!(self, c"cuStreamGetCaptureInfo_v2", c"hipStreamGetCaptureInfo_v2").call([
                    stream,
                    a,
                    b,
                    c,
                    d,
                    out(&mut count),
                ])
            }
        }?;
        let last_node = || (count == 1).then(|| peek::word(nodes))?;
        (status == ACTIVE).then(|| Capturing { id, last_node: last_node() })
    }

    pub fn nodes(self, graph: Handle) -> Option<Vec<Handle>> {
        let (get, mut count) = (function!(self, c"cuGraphGetNodes", c"hipGraphGetNodes"), 0_usize);
        // SAFETY: without an array, the function only counts.
        unsafe { get.call([graph, 0, out(&mut count)]) }?;
        let mut nodes = vec![0; count];
        if count > 0 {
            // SAFETY: the array has room for `count` nodes.
            unsafe { get.call([graph, out(&mut nodes[..]), out(&mut count)]) }?;
        }
        nodes.truncate(count);
        Some(nodes)
    }

    pub fn node_type(self, node: Handle) -> Option<u32> {
        let (get, mut kind) =
            (function!(self, c"cuGraphNodeGetType", c"hipGraphNodeGetType"), 0_u32);
        // SAFETY: it writes one enum.
        unsafe { get.call([node, out(&mut kind)]) }.map(|()| kind)
    }

    pub fn child_graph(self, node: Handle) -> Option<Handle> {
        let get =
            function!(self, c"cuGraphChildGraphNodeGetGraph", c"hipGraphChildGraphNodeGetGraph");
        let mut graph = 0_u64;
        // SAFETY: it writes one handle.
        unsafe { get.call([node, out(&mut graph)]) }.and(Some(graph).filter(|&it| it != 0))
    }

    pub fn find_in_clone(self, node: Handle, clone: Handle) -> Option<Handle> {
        let get = function!(self, c"cuGraphNodeFindInClone", c"hipGraphNodeFindInClone");
        let mut found = 0_u64;
        // SAFETY: it writes one handle.
        unsafe { get.call([out(&mut found), node, clone]) }.map(|()| found)
    }

    pub fn print_dump(self, graph: Handle, file: &CStr) -> Option<()> {
        const VERBOSE: u64 = 1;
        let print = function!(self, c"cuGraphDebugDotPrint", c"hipGraphDebugDotPrint");
        // SAFETY: the path is a C string.
        unsafe { print.call([graph, file.as_ptr() as u64, VERBOSE]) }
    }
}

/// The signature of a `CUfunction`, or of the `CUkernel` that cudart passes in the place of one.
pub fn cuda_signature(kernel: Handle) -> Option<Signature> {
    let getters = [
        (function!(c"cuKernelGetName"), function!(c"cuKernelGetParamInfo")),
        (function!(c"cuFuncGetName"), function!(c"cuFuncGetParamInfo")),
    ];
    getters.into_iter().rev().find_map(|(get_name, get_parameter)| {
        let mut name = 0_u64;
        get_parameter.address()?;
        // SAFETY: it writes one pointer, and refuses a handle of the other kind.
        unsafe { get_name.call([out(&mut name), kernel]) }?;
        let parameter = |index| {
            let (mut offset, mut size) = (0_u64, 0_u64);
            // SAFETY: it writes two sizes, and refuses an index past the last parameter.
            unsafe { get_parameter.call([kernel, index, out(&mut offset), out(&mut size)]) }?;
            Some(offset..offset + size)
        };
        let parameters = (0..u16::MAX.into()).map_while(parameter).collect();
        Some(Signature { name: peek::string(name)?, parameters })
    })
}

/// Has CUDA call `listener` with each line of its error log. Drivers before 12.9 have none.
pub fn listen_to_cuda(listener: extern "C" fn(u64, u32, u64, u64)) {
    let (register, mut handle) = (function!(c"cuLogsRegisterCallback"), 0_u64);
    // SAFETY: the listener has the signature of `CUlogsCallback`, and is never unloaded.
    unsafe { register.call([listener as usize as u64, 0, out(&mut handle)]) };
}
