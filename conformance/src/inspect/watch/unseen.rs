//! The sentences about what could not be seen.

use graphcts_recorder::log::{Gap, Stop};

use super::draft::MOST_FINDINGS;
use super::process::Process;

pub fn why_stopped(stop: Stop) -> &'static str {
    match stop {
        Stop::Full => "its log reached the limit, which --log-size raises",
        Stop::Disk => "its log could not be written, perhaps because the disk is full",
        Stop::Fault => "the recorder met a bug of its own, which you should report",
    }
}

fn sentence(gap: Gap) -> &'static str {
    match gap {
        Gap::KernelArguments => {
            "The arguments of some kernels could not be read. On CUDA that needs a driver for 12.4 or later."
        }
        Gap::Graph => {
            "The driver would not list the nodes of some graphs, so those were not checked."
        }
        Gap::Dump => {
            "Some graphs were not saved, because the driver did not dump them or the log had no room."
        }
        Gap::NewerFunction => {
            "The program uses versions of driver functions that graphcts does not know."
        }
        Gap::PythonModule => {
            "Python ran without our sitecustomize.py, as it does under -I or -E or with PYTHONPATH replaced. \
             So there are no tracebacks, and freed tensors are only suspects."
        }
        Gap::PythonStack => {
            "The frames of this build of Python could not be read, so there are no tracebacks."
        }
        Gap::Operators => {
            "The arguments of PyTorch's operators could not be read. So pointers inside structs are \
             only suspects, and pinned tensors were not followed."
        }
        Gap::TensorFrees => {
            "PyTorch reported no tensors. Unless its allocator is cudaMallocAsync, their frees were not seen."
        }
        Gap::HostFrees => {
            "The frees of some pageable buffers or pinned tensors could not be followed."
        }
        Gap::Pools => "PyTorch would not list its graph pools, so freed tensors are only suspects.",
    }
}

pub fn sentences(process: &Process) -> impl Iterator<Item = String> {
    let unread = process.execs.unread_nodes;
    let others = [
        (unread > 0).then(|| format!("The memory of some nodes was not checked, since no call that graphcts reads made them: {unread} in all.")),
        process.execs.has_unknown_launch.then(|| "A graph was launched that was not seen to be instantiated, or had been destroyed.".to_owned()),
        process.drafts.has_overflowed.then(|| format!("Only the first {MOST_FINDINGS} findings of each grade are listed for a process.")),
    ];
    process.gaps.iter().map(|&gap| sentence(gap).to_owned()).chain(others.into_iter().flatten())
}
