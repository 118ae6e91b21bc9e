//! Which tensors PyTorch's running operator was given.
//!
//! A word inside a kernel's struct may be padding that happens to hold an old address. The
//! operator's arguments tell the two apart. They come from a `RecordFunction` callback, as the
//! profiler's do. Unlike a dispatch mode, that cannot change which kernels PyTorch picks.

use std::cell::{Cell, RefCell};
use std::sync::OnceLock;

use super::allocations::Storage;
use super::symbols::Function;
use super::{peek, recorder};

static ADD: Function =
    Function::new(c"_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE");
static REMOVE: Function = Function::new(c"_ZN2at14removeCallbackEm");

/// `at::RecordFunctionCallback`, with room to spare.
#[repr(C)]
struct Callback {
    start: extern "C" fn(&mut u64, u64) -> &mut u64,
    end: extern "C" fn(u64, u64),
    sampling_probability: f64,
    /// One flag for each of ten scopes, the first of which is that of operators. Then `needs_inputs`.
    flags: [bool; 104],
}

/// What `sitecustomize.py` tells about an operator that it is about to call with `[first], second`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sample {
    first: u64,
    first_address: u64,
    first_size: u64,
    /// This tensor does not own its memory.
    second: u64,
}

/// What that sample has shown about this release of PyTorch.
struct Layout {
    /// Where a `RecordFunction` has the address and the number of its inputs.
    inputs: u64,
    tensor_tag: u32,
    list_tag: u32,
}

static LAYOUT: OnceLock<Layout> = OnceLock::new();

thread_local! {
    static HANDLE: Cell<Option<u64>> = const { Cell::new(None) };
    static SAMPLE: Cell<Option<Sample>> = const { Cell::new(None) };
    /// Each running operator, the outermost first, with its tensors.
    static RUNNING: RefCell<Vec<(u64, Vec<u64>)>> = const { RefCell::new(Vec::new()) };
}

pub fn is_understood() -> bool {
    LAYOUT.get().is_some()
}

/// Follows this thread's operators, and those that autograd runs for it, until [`unfollow`].
pub fn follow() -> Option<()> {
    let is_wanted = is_understood() || SAMPLE.get().is_some();
    (is_wanted && HANDLE.get().is_none()).then_some(())?;
    let flags = std::array::from_fn(|at| at == 0 || at == 10);
    let callback = Callback { start, end, sampling_probability: 1.0, flags };
    REMOVE.address()?;
    // SAFETY: the mangled name gives the signature. The struct is passed on the stack and copied.
    HANDLE.set(Some(unsafe {
        std::mem::transmute::<usize, unsafe extern "C" fn(Callback) -> u64>(ADD.address()?)(
            callback,
        )
    }));
    Some(())
}

pub fn unfollow() {
    // SAFETY: the handle is one that this thread was given.
    HANDLE.take().and_then(|handle| unsafe { REMOVE.call([handle]) });
}

/// Begins or, with `None`, ends the look at a sample.
pub fn study(sample: Option<Sample>) {
    SAMPLE.set(sample);
    sample.map_or_else(unfollow, |_| _ = follow());
}

/// The payloads and tags of `count` `IValue`s.
fn values(address: u64, count: u64) -> Option<Vec<(u64, u32)>> {
    let words = peek::list(address, count.checked_mul(2)?)?;
    Some(words.as_chunks().0.iter().map(|&[payload, tag]| (payload, tag as u32)).collect())
}

fn items(list: u64) -> Option<Vec<(u64, u32)>> {
    let [_, _, start, end] = peek::words(list)?;
    values(start, end.checked_sub(start)? / 16)
}

fn storage(tensor: u64) -> Option<Storage> {
    let [_, _, object] = peek::words(tensor)?;
    let [_, _, address, _, _, _, size, _, allocator] = peek::words(object)?;
    Some(Storage { object, address, size, is_owner: allocator != 0 })
}

fn learn(record: u64, sample: Sample) -> Option<Layout> {
    let (first, second) = (storage(sample.first)?, storage(sample.second)?);
    let is_as_told = (first.address, first.size) == (sample.first_address, sample.first_size);
    (is_as_told && first.is_owner && !second.is_owner).then_some(())?;
    (0..1024).step_by(8).find_map(|inputs| {
        let [address, 2] = peek::words(record + inputs)? else { return None };
        let [(list, list_tag), (tensor, tensor_tag)] = values(address, 2)?[..] else { return None };
        let fits = tensor == sample.second && items(list)? == [(sample.first, tensor_tag)];
        fits.then_some(Layout { inputs, tensor_tag, list_tag })
    })
}

fn tensors(record: u64, layout: &Layout) -> Option<Vec<u64>> {
    let [address, count] = peek::words(record + layout.inputs)?;
    let unpack = |value @ (payload, tag)| match tag == layout.list_tag {
        true => items(payload).unwrap_or_default(),
        false => vec![value],
    };
    let all = values(address, count)?.into_iter().flat_map(unpack);
    Some(all.filter(|&(_, tag)| tag == layout.tensor_tag).map(|(tensor, _)| tensor).collect())
}

/// It returns an empty `std::unique_ptr`, which C++ does through a hidden first argument.
extern "C" fn start(result: &mut u64, record: u64) -> &mut u64 {
    *result = 0;
    recorder::guarded(|| {
        if let Some(sample) = SAMPLE.take() {
            return LAYOUT.set(learn(record, sample)?).ok();
        }
        let tensors = tensors(record, LAYOUT.get()?)?;
        RUNNING.try_with(|it| it.borrow_mut().push((record, tensors))).ok()
    });
    result
}

extern "C" fn end(record: u64, _context: u64) {
    recorder::guarded(|| RUNNING.try_with(|it| it.borrow_mut().retain(|it| it.0 != record)).ok());
}

/// The storages of the innermost running operator, if there is one.
pub fn storages() -> Option<Vec<Storage>> {
    let of_last = |running: &RefCell<Vec<(u64, Vec<u64>)>>| {
        Some(running.borrow().last()?.1.iter().copied().filter_map(storage).collect())
    };
    RUNNING.try_with(of_last).ok()?
}
