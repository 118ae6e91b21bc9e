//! Edits that bring a case back to one GPU, wholly or in part.

use graphcts_interp::case::{Case, Devices};
use graphcts_interp::op::Op;

use super::{Edit, edit};

/// Moves the kernels that `is_moved` picks by their destinations to GPU 0.
fn move_kernels(case: &mut Case, is_moved: impl Fn(Option<&str>) -> bool) {
    for step in &mut case.steps {
        if let Some(Op::Kernel(kernel)) = step.action.op_mut()
            && is_moved(kernel.dst.as_ref().map(|dst| dst.buffer.as_str()))
        {
            kernel.device = 0;
        }
    }
}

/// Puts all of `case` on GPU 0.
pub(crate) fn to_one_gpu(case: &mut Case) {
    case.devices = Devices::default();
    move_kernels(case, |_| true);
}

pub(crate) fn edits(case: &Case) -> Vec<Edit> {
    if case.device_count() == 1 {
        return Vec::new();
    }
    let Devices { buffers, streams, peers, .. } = case.devices.clone();
    let mut edits = vec![edit(to_one_gpu), edit(|case| move_kernels(case, |_| true))];
    edits.extend(buffers.into_keys().map(|buffer| {
        edit(move |case| {
            case.devices.buffers.remove(&buffer);
            move_kernels(case, |dst| dst == Some(&buffer));
        })
    }));
    edits.extend(
        streams.into_keys().map(|it| edit(move |case| _ = case.devices.streams.remove(&it))),
    );
    edits.extend(peers.into_iter().map(|it| edit(move |case| _ = case.devices.peers.remove(&it))));
    edits
}
