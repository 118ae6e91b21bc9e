//! Where the program is: its Python traceback, or else its native stack.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::sync::Arc;

use super::{libc, python, symbols};

/// The most frames that are kept of a stack.
const DEPTH: usize = 32;
/// The most stacks that a thread remembers having put into words.
const MOST_REMEMBERED: usize = 8192;
/// How far a stack is unwound to find the frame that holds a local variable.
const WHOLE_DEPTH: usize = 4096;

#[derive(PartialEq, Eq, Hash)]
pub struct Frame {
    pub file: String,
    pub position: u64,
    /// It is empty for native code.
    pub function: String,
}

/// The innermost frame comes first.
pub type Stack = Option<Arc<[Frame]>>;

/// A call that has not returned: the caller's stack pointer, and the address to return to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Activation {
    pub top: u64,
    pub returns_to: u64,
}

thread_local! {
    static REMEMBERED: RefCell<HashMap<u64, Arc<[Frame]>>> = RefCell::default();
}

/// The stack that these `words` identify. Only a new one costs a call of `describe`.
fn remembered(words: impl Iterator<Item = u64>, describe: impl FnOnce() -> Arc<[Frame]>) -> Stack {
    let mix =
        |sum: u64, word: u64| (sum.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let key = words.reduce(mix)?;
    let look_up = |stacks: &RefCell<HashMap<_, _>>| {
        let mut stacks = stacks.borrow_mut();
        if stacks.len() >= MOST_REMEMBERED {
            stacks.clear();
        }
        Arc::clone(stacks.entry(key).or_insert_with(describe))
    };
    REMEMBERED.try_with(look_up).ok()
}

/// The Python traceback, if this thread has one.
pub fn of_python() -> Stack {
    let python = python::interpreter()?;
    let calls = || python.calls().take(DEPTH);
    let words = calls().flat_map(|call| {
        let [file, name] = python.identity(call);
        [call.0, call.1, file ^ name.rotate_left(32)]
    });
    let frame = |(file, position, function)| Frame { file, position, function };
    remembered(words, || calls().filter_map(|it| python.describe(it)).map(frame).collect())
}

/// The file that is mapped at `start`. `/proc/self/exe` is the loader's if that started the program.
fn file_at(start: u64) -> Option<String> {
    let (maps, prefix) =
        (std::fs::read("/proc/self/maps").ok()?, format!("{:08x}-", start & !0xfff));
    let maps = String::from_utf8_lossy(&maps);
    let line = maps.lines().find(|line| line.starts_with(&prefix))?;
    Some(line[line.find('/')?..].to_owned())
}

fn of_native_code() -> Stack {
    let mut calls = unwind(2 * DEPTH);
    calls.retain(|it| !symbols::is_ours(it.returns_to as usize));
    calls.truncate(DEPTH);
    remembered(calls.iter().map(|it| it.returns_to), || {
        let objects = symbols::objects();
        let frame = |call: &Activation| {
            let object = objects.iter().find(|it| it.range.contains(&call.returns_to))?;
            let path = object.path.to_string_lossy();
            let file = if path.starts_with('/') {
                path.into_owned()
            } else {
                file_at(object.range.start)?
            };
            Some(Frame { file, position: call.returns_to - object.base, function: String::new() })
        };
        calls.iter().filter_map(frame).collect()
    })
}

pub fn here() -> Stack {
    of_python().or_else(of_native_code)
}

/// All the calls of this thread that can be unwound, the innermost first.
pub fn activations() -> Vec<Activation> {
    unwind(WHOLE_DEPTH)
}

fn unwind(most: usize) -> Vec<Activation> {
    type Search = (Vec<Activation>, usize);
    unsafe extern "C" fn visit(context: *mut c_void, search: *mut c_void) -> c_int {
        const GO_ON: c_int = 0;
        const END_OF_STACK: c_int = 5;
        // SAFETY: the unwinder gives a valid context, and `search` is the pair below.
        let ((calls, most), top, returns_to) = unsafe {
            let search = &mut *search.cast::<Search>();
            (search, libc::_Unwind_GetCFA(context), libc::_Unwind_GetIP(context))
        };
        calls.push(Activation { top, returns_to });
        if calls.len() < *most { GO_ON } else { END_OF_STACK }
    }
    let mut search: Search = (Vec::with_capacity(DEPTH), most);
    // SAFETY: `visit` takes its last argument for this pair.
    unsafe { libc::_Unwind_Backtrace(visit, (&raw mut search).cast()) };
    search.0
}

/// The call among `activations` whose frame holds `address`.
pub fn owner(activations: &[Activation], address: u64) -> Option<Activation> {
    activations.windows(2).find(|it| (it[0].top..it[1].top).contains(&address)).map(|it| it[1])
}

/// Whether `call` has certainly returned. Nothing is known of one outside the unwound part of the
/// stack, which may belong to a coroutine.
pub fn has_returned(call: Activation, activations: &[Activation]) -> bool {
    /// How far below the stack pointer an earlier call on the same stack is taken to have been.
    const REACH: u64 = 16 << 10;
    let (Some(inner), Some(outer)) = (activations.first(), activations.last()) else {
        return false;
    };
    (inner.top.saturating_sub(REACH)..=outer.top).contains(&call.top)
        && !activations.contains(&call)
}
