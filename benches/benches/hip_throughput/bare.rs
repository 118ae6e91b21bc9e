//! The bare loop: the HIP calls of a plain case, with no player, worker or judge around them.

use std::ffi::c_void;
use std::path::Path;
use std::ptr::null;

use graphcts::interp::Name;
use graphcts::interp::case::{Action, Case, Scope};
use graphcts::interp::op::{Function, Op, Region};
use libloading::Library;

use crate::Result;

/// As in the suite, the buffer lies between guards, and is copied with them.
const GUARD: usize = 256;
const ARENA: usize = 1 << 20;
const DEVICE_TO_DEVICE: usize = 3;
const DEFAULT_KIND: usize = 4;

/// Declares the functions. Each argument of each is an integer or a pointer, passed as one word.
macro_rules! functions {
    ($($name:ident($($argument:ident),*);)*) => {
        #[allow(non_snake_case)]
        struct Functions {
            $($name: unsafe extern "C" fn($($argument: usize),*) -> i32,)*
        }

        impl Functions {
            fn load(library: &'static Library) -> Result<Self> {
                // SAFETY: the signatures pass arguments as those of `hip_runtime_api.h` do.
                Ok(Self { $($name: *unsafe { library.get(stringify!($name)) }?,)* })
            }
        }
    };
}

functions! {
    hipModuleLoadData(module, image);
    hipModuleGetFunction(function, module, name);
    hipMalloc(address, bytes);
    hipHostMalloc(address, bytes, flags);
    hipStreamCreateWithFlags(stream, flags);
    hipMemcpyAsync(dst, src, bytes, kind, stream);
    hipStreamSynchronize(stream);
    hipDeviceSynchronize();
    hipGraphCreate(graph, flags);
    hipGraphAddKernelNode(node, graph, after, count, params);
    hipGraphAddMemsetNode(node, graph, after, count, params);
    hipGraphAddMemcpyNode1D(node, graph, after, count, dst, src, bytes, kind);
    hipGraphInstantiateWithFlags(exec, graph, flags);
    hipGraphLaunch(exec, stream);
    hipGraphExecDestroy(exec);
    hipGraphDestroy(graph);
}

/// Calls a function of the table, and returns from the caller unless it succeeds.
macro_rules! call {
    ($table:expr, $name:ident($($argument:expr),*)) => {
        match ($table.$name)($($argument as usize),*) {
            0 => {}
            status => return Err(format!("{} returned {status}", stringify!($name)).into()),
        }
    };
}

/// `hipKernelNodeParams`
#[repr(C)]
struct KernelParams {
    block: [u32; 3],
    extra: *const c_void,
    function: usize,
    grid: [u32; 3],
    arguments: *const *const usize,
    shared_bytes: u32,
}

enum Node {
    /// Each argument is in a word of its own.
    Mix {
        grid: [u32; 3],
        block: [u32; 3],
        arguments: [usize; 6],
    },
    /// The fields of `hipMemsetParams`, which also each take a word.
    Memset([usize; 6]),
    Memcpy {
        dst: usize,
        src: usize,
        bytes: usize,
    },
}

enum Call {
    /// `after` starts as positions of nodes, and is turned into their handles.
    Add {
        node: Node,
        after: Vec<usize>,
    },
    Instantiate,
    Launch,
    Sync {
        whole_device: bool,
    },
}

/// The calls of one case.
pub struct Script {
    bytes: usize,
    calls: Vec<Call>,
}

pub struct Hip {
    functions: Functions,
    mix: usize,
    arena: usize,
    staging: usize,
    main_stream: usize,
    copy_stream: usize,
}

impl Hip {
    pub fn open(library: &Path) -> Result<Self> {
        let image = include_bytes!("../../../backends/kernels/gfx906.hsaco").to_vec().leak();
        let [mut module, mut mix, mut arena, mut staging, mut main_stream, mut copy_stream] =
            [0; 6];
        // SAFETY: the library is HIP, and each output is a word.
        unsafe {
            let functions = Functions::load(Box::leak(Box::new(Library::new(library)?)))?;
            call!(functions, hipMalloc(&raw mut arena, ARENA));
            call!(functions, hipHostMalloc(&raw mut staging, ARENA, 0));
            call!(functions, hipModuleLoadData(&raw mut module, image.as_ptr()));
            call!(functions, hipModuleGetFunction(&raw mut mix, module, c"graphcts_mix".as_ptr()));
            call!(functions, hipStreamCreateWithFlags(&raw mut main_stream, 1));
            call!(functions, hipStreamCreateWithFlags(&raw mut copy_stream, 1));
            Ok(Self { functions, mix, arena, staging, main_stream, copy_stream })
        }
    }

    pub fn script(&self, case: &Case) -> Result<Script> {
        let [buffer] = &case.buffers[..] else { return Err("a case has several buffers".into()) };
        let (mut calls, mut names) = (Vec::new(), Vec::<&Name>::new());
        for action in case.actions() {
            calls.push(match action {
                Action::CreateGraph { .. } => continue,
                Action::AddNode { node, op, after, .. } => {
                    let position = |name| names.iter().position(|&known| known == name);
                    let after = after.iter().filter_map(|edge| position(&edge.node)).collect();
                    names.push(node);
                    Call::Add { node: self.node(op)?, after }
                }
                Action::Instantiate { .. } => Call::Instantiate,
                Action::Launch { .. } => Call::Launch,
                Action::Sync(scope) => Call::Sync { whole_device: *scope == Scope::All },
                other => return Err(format!("the bare loop has no `{}`", other.keyword()).into()),
            });
        }
        let bytes = (buffer.size as usize).next_multiple_of(GUARD) + 2 * GUARD;
        if bytes > ARENA {
            Err("a buffer is too large".into())
        } else {
            Ok(Script { bytes, calls })
        }
    }

    fn node(&self, op: &Op) -> Result<Node> {
        let at = |offset: u32| self.arena + GUARD + offset as usize;
        let operand = |region: &Option<Region>| {
            region.as_ref().map_or((0, 0), |region| (at(region.offset), region.size as usize))
        };
        Ok(match op {
            Op::Kernel(kernel) if kernel.function == Function::Mix => {
                let ((dst, dst_size), (src, src_size)) =
                    (operand(&kernel.dst), operand(&kernel.src));
                let arguments = [dst, src, dst_size, src_size, kernel.salt as usize, 0];
                Node::Mix { grid: kernel.grid.0, block: kernel.block.0, arguments }
            }
            Op::Memset(memset) => {
                let [element, value, width] =
                    [memset.element, memset.value, memset.width].map(|n| n as usize);
                Node::Memset([at(memset.offset), element, 1, 0, value, width])
            }
            Op::Memcpy(copy) => {
                let (dst, src) = (at(copy.dst.offset), at(copy.src.offset));
                Node::Memcpy { dst, src, bytes: copy.width as usize }
            }
            other => return Err(format!("the bare loop has no such {}", other.keyword()).into()),
        })
    }

    pub fn run(&self, script: &mut Script) -> Result<()> {
        let (hip, mut graph, mut exec, mut nodes) = (&self.functions, 0usize, 0usize, Vec::new());
        self.copy(self.arena, self.staging, script.bytes)?;
        // SAFETY: each handle comes from an earlier call, and each output is a word.
        unsafe {
            call!(hip, hipGraphCreate(&raw mut graph, 0));
            for call in &mut script.calls {
                match call {
                    Call::Add { node, after } => {
                        after.iter_mut().for_each(|position| *position = nodes[*position]);
                        nodes.push(self.add(graph, after, node)?);
                    }
                    Call::Instantiate => {
                        call!(hip, hipGraphInstantiateWithFlags(&raw mut exec, graph, 0))
                    }
                    Call::Launch => call!(hip, hipGraphLaunch(exec, self.main_stream)),
                    Call::Sync { whole_device } => {
                        if *whole_device {
                            call!(hip, hipDeviceSynchronize());
                        } else {
                            call!(hip, hipStreamSynchronize(self.main_stream));
                        }
                        self.copy(self.staging, self.arena, script.bytes)?;
                    }
                }
            }
            call!(hip, hipGraphExecDestroy(exec));
            call!(hip, hipGraphDestroy(graph));
        }
        Ok(())
    }

    fn add(&self, graph: usize, after: &[usize], node: &Node) -> Result<usize> {
        let (hip, mut handle, count, after) = (&self.functions, 0, after.len(), after.as_ptr());
        let out = &raw mut handle;
        // SAFETY: the handles are alive, and the parameters outlive the call.
        unsafe {
            match *node {
                Node::Mix { grid, block, ref arguments } => {
                    let pointers = arguments.each_ref().map(std::ptr::from_ref);
                    let (function, arguments) = (self.mix, pointers.as_ptr());
                    let params = KernelParams {
                        block,
                        extra: null(),
                        function,
                        grid,
                        arguments,
                        shared_bytes: 0,
                    };
                    call!(hip, hipGraphAddKernelNode(out, graph, after, count, &raw const params));
                }
                Node::Memset(ref params) => {
                    call!(hip, hipGraphAddMemsetNode(out, graph, after, count, params.as_ptr()))
                }
                Node::Memcpy { dst, src, bytes } => call!(
                    hip,
                    hipGraphAddMemcpyNode1D(
                        out,
                        graph,
                        after,
                        count,
                        dst,
                        src,
                        bytes,
                        DEVICE_TO_DEVICE
                    )
                ),
            }
        }
        Ok(handle)
    }

    fn copy(&self, dst: usize, src: usize, bytes: usize) -> Result<()> {
        // SAFETY: the arena and the staging memory both have that many bytes.
        unsafe {
            call!(self.functions, hipMemcpyAsync(dst, src, bytes, DEFAULT_KIND, self.copy_stream));
            call!(self.functions, hipStreamSynchronize(self.copy_stream));
        }
        Ok(())
    }
}
