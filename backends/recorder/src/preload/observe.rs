//! What is recorded around each intercepted call.
//!
//! Arguments are looked into only after the driver has accepted them.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;

use super::calls::{Hook, Role, Source, Stream, Words};
use super::driver::{Capturing, LEGACY_STREAM, PER_THREAD_STREAM};
use super::recorder::{self, Capture};
use super::thread::{self, Doing};
use super::work::Unbound;
use super::{arguments, companion, driver_log, dump, graphs, hip_kernels, operators, peek, stack};
use crate::log::{Allocation, Event, Handle, Origin};

/// `CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE` and `hipErrorGraphExecUpdateFailure`
const UPDATE_FAILURE: u32 = 910;

/// What a call will take away if it succeeds. Afterwards its addresses may be another thread's.
enum Doomed {
    Memory(Vec<Allocation>, stack::Stack),
    Nodes(Vec<Handle>),
}

struct Call<'a> {
    hook: &'a Hook,
    words: &'a Words,
}

/// Makes a call through `pass_on`, and records it.
pub fn call(hook: &Hook, words: &Words, pass_on: impl FnOnce() -> u64) -> u64 {
    let call = Call { hook, words };
    let is_nested = thread::doing() != Doing::Program;
    match hook.role {
        // Nearly all calls of a program end here.
        Role::Enqueue(..) | Role::Other if !recorder::is_capturing() => return pass_on(),
        // These return no status, and HIP loads code from within its other functions.
        Role::TensorBlock | Role::RegisterKernel | Role::LoadCode => {
            recorder::guarded(|| call.succeeded());
            return pass_on();
        }
        _ if is_nested => return pass_on(),
        _ => {}
    }
    let doomed = recorder::guarded(|| call.before());
    let answer = thread::while_doing(Doing::Call, pass_on);
    recorder::guarded(|| {
        let reason = driver_log::take_reason();
        match (answer as u32, doomed) {
            (0, Some(doomed)) => call.took(doomed),
            (0, None) => call.succeeded(),
            (status, _) => call.failed(status, &reason),
        }
    });
    answer
}

impl Call<'_> {
    fn stream(&self, stream: Stream) -> Option<u64> {
        let handle = match stream {
            Stream::None => LEGACY_STREAM,
            Stream::At(place) => self.words[place],
            Stream::InConfig => peek::word(self.words[0].wrapping_add(32))?,
        };
        let default = if self.hook.is_per_thread { PER_THREAD_STREAM } else { LEGACY_STREAM };
        Some(if handle == 0 { default } else { handle })
    }

    fn capturing(&self, stream: Stream) -> Option<Capturing> {
        recorder::is_capturing().then(|| self.hook.vendor.capturing(self.stream(stream)?))?
    }

    /// The stream that a capture begins or ends on, told apart from those of other threads.
    fn origin(&self) -> Option<(u64, u64)> {
        let stream = self.stream(Stream::At(0))?;
        Some((stream, if stream == PER_THREAD_STREAM { thread::number() } else { 0 }))
    }

    fn before(&self) -> Option<Doomed> {
        let [first, second, ..] = *self.words;
        let memory = |size: u64| {
            let range = first..first.saturating_add(size);
            let (doomed, is_logged) = recorder::with(|it| it.memory.of_driver(range))?;
            Some(Doomed::Memory(doomed, is_logged.then(stack::here).flatten()))
        };
        match self.hook.role {
            Role::Free(_) => memory(1),
            Role::Unmap => memory(second),
            Role::DestroyGraph => graphs::doomed_nodes(self.hook.vendor, first).map(Doomed::Nodes),
            Role::Launch => graphs::launching(first).and(None),
            Role::DestroyExec => {
                let event = Event::ExecDestroyed { exec: first };
                recorder::with(|it| it.append_change(first, event)).and(None)
            }
            _ => None,
        }
    }

    fn took(&self, doomed: Doomed) -> Option<()> {
        match (doomed, self.hook.role) {
            // A captured free is a node, and frees nothing now.
            (_, Role::Free(stream)) if self.capturing(stream).is_some() => None,
            (Doomed::Memory(all, stack), _) => recorder::with(|it| {
                all.iter().for_each(|allocation| it.memory.free(allocation, &stack, &mut it.log));
            }),
            (Doomed::Nodes(nodes), _) => graphs::destroyed(nodes),
        }
    }

    fn succeeded(&self) -> Option<()> {
        let (hook, vendor, [first, second, third, fourth, ..]) =
            (self.hook, self.hook.vendor, *self.words);
        let content = |source| arguments::read(vendor, source, self.words);
        match hook.role {
            Role::Allocate(_, stream) if self.capturing(stream).is_some() => None,
            Role::Allocate(origin, _) => allocated(origin, peek::word(first)?, second),
            Role::AllocatePitched => {
                let size = peek::word(second)?.saturating_mul(fourth);
                allocated(Origin::Device, peek::word(first)?, size)
            }
            Role::Register(origin) => allocated(origin, first, second),
            Role::TensorBlock => tensor_block(first, second as i64, self.words[4] as u8),
            Role::BeginCapture => self.began(),
            Role::EndCapture => self.ended(0).and_then(|()| graphs::created(peek::word(second)?)),
            Role::Enqueue(stream, source) => self.enqueued(stream, source),
            Role::CreateGraph => graphs::created(peek::word(first)?),
            Role::CloneGraph => graphs::cloned(vendor, second, peek::word(first)?),
            Role::AddNode(source) => graphs::set(hook, 0, peek::word(first)?, content(source)),
            Role::SetNode(source) => graphs::set(hook, 0, first, content(source)),
            Role::SetExecNode(source) => graphs::set(hook, first, second, content(source)),
            Role::DestroyNode => graphs::destroyed(vec![first]),
            Role::Instantiate => graphs::instantiated(vendor, peek::word(first)?, second),
            Role::Update => graphs::updated(vendor, first, second),
            Role::Enable => {
                let event =
                    Event::Enabled { exec: first, node: second, is_enabled: third as u32 != 0 };
                recorder::with(|it| it.append_change(first, event))
            }
            Role::LoadCode => hip_kernels::load_code(first),
            Role::RegisterKernel => hip_kernels::register(second, fourth),
            Role::GetModuleKernel => hip_kernels::name(peek::word(first)?, &peek::string(third)?),
            Role::GetKernelBySymbol => {
                hip_kernels::name(peek::word(first)?, &hip_kernels::signature(second)?.name)
            }
            Role::Other | Role::GetProcAddress | Role::Free(_) | Role::Unmap => None,
            Role::DestroyGraph | Role::Launch | Role::DestroyExec => None,
        }
    }

    fn failed(&self, status: u32, reason: &str) -> Option<()> {
        let ([exec, graph, ..], Hook { name, vendor, role, .. }) = (*self.words, *self.hook);
        let refused = |dump| {
            driver_log::fail(name, status, reason, |failure| Event::UpdateRefused {
                exec,
                dump,
                failure,
            })
        };
        match role {
            Role::Update if status == UPDATE_FAILURE => refused(dump::logged(vendor, graph, true)),
            Role::Update | Role::SetExecNode(_) => refused(0),
            Role::EndCapture => {
                driver_log::fail_in_capture(name, status, reason);
                self.ended(status)
            }
            _ => driver_log::fail_in_capture(name, status, reason),
        }
    }

    fn began(&self) -> Option<()> {
        driver_log::listen(self.hook.vendor);
        let (origin, stack) = (self.origin()?, stack::here());
        let id = self.hook.vendor.capturing(origin.0)?.id;
        operators::follow();
        recorder::with(|it| {
            it.seen.clear();
            it.captures.retain(|it| it.origin != origin);
            it.captures.push(Capture { id, origin, nodes: HashSet::new() });
            let stack = it.log.stack(&stack);
            it.log.append(Event::CaptureBegan { capture: id, thread: thread::number(), stack });
        })
    }

    fn ended(&self, status: u32) -> Option<()> {
        let (origin, stack) = (self.origin()?, stack::here());
        operators::unfollow();
        recorder::with(|it| {
            for Capture { id, .. } in it.captures.extract_if(.., |it| it.origin == origin) {
                let stack = it.log.stack(&stack);
                it.log.append(Event::CaptureEnded { capture: id, status: status.into(), stack });
            }
        })
    }

    fn enqueued(&self, stream: Stream, source: Source) -> Option<()> {
        let content = arguments::read(self.hook.vendor, source, self.words);
        let thread = thread::number();
        let Some(Capturing { id, last_node }) = self.capturing(stream) else {
            let work = Unbound::new(self.hook.name, content)?;
            return recorder::with(|it| {
                let work = work.bind(it);
                it.append_once(Event::RanOutside { thread, work });
            });
        };
        let (node, work) = (last_node?, Unbound::of_node(self.hook.name, content)?);
        recorder::with(|it| {
            // A call that has nothing to do makes no node, and leaves the earlier one as the last.
            let capture = it.captures.iter_mut().find(|it| it.id == id);
            if capture.is_none_or(|it| it.nodes.insert(node)) {
                let work = work.bind(it);
                it.log.append(Event::Captured { capture: id, thread, node, work });
            }
        })
    }
}

fn allocated(origin: Origin, address: u64, size: u64) -> Option<()> {
    // Tensors come too often for native stacks.
    let stack = if origin == Origin::Tensor { stack::of_python() } else { stack::here() };
    let during_capture = recorder::is_capturing();
    let allocation = Allocation { address, size, origin, during_capture, ..Allocation::default() };
    recorder::with(|it| it.memory.add(allocation, stack, &mut it.log))
}

/// PyTorch has given out a block, or taken one back if `change` is negative.
fn tensor_block(address: u64, change: i64, device_type: u8) -> Option<()> {
    const CUDA_AND_HIP: [u8; 2] = [1, 6];
    CUDA_AND_HIP.contains(&device_type).then_some(())?;
    companion::HAS_SEEN_TENSORS.store(true, Relaxed);
    if change > 0 {
        return allocated(Origin::Tensor, address, change.unsigned_abs());
    }
    let logged = recorder::with(|it| it.memory.forget_tensor(address))??;
    let stack = stack::here();
    recorder::with(|it| it.memory.free(&logged, &stack, &mut it.log))
}
