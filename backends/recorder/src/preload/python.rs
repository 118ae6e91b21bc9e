//! Reading the calling thread's Python frames without taking the GIL.
//!
//! PyTorch allocates under a lock of its own and without the GIL, so taking the GIL could deadlock.
//! A thread's frames change only when that thread runs Python, so it may read them at any time. Their
//! layout is private to CPython. One is used only after it has been checked against known frames.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::peek;

/// The offsets that lead from a thread's state to its frames.
#[derive(Clone, Copy)]
struct Layout {
    to_innermost: &'static [u64],
    previous: u64,
    code: u64,
    instruction: u64,
    /// The bytes that the instruction counts in, or `None` where it is an address.
    unit: Option<u64>,
}

/// CPython 3.8 and 3.9; 3.10; 3.11; 3.12; and 3.13 and later.
const LAYOUTS: [Layout; 5] = [
    Layout { to_innermost: &[24], previous: 24, code: 32, instruction: 104, unit: Some(1) },
    Layout { to_innermost: &[24], previous: 24, code: 32, instruction: 96, unit: Some(2) },
    Layout { to_innermost: &[56, 8], previous: 48, code: 32, instruction: 56, unit: None },
    Layout { to_innermost: &[56, 0], previous: 8, code: 0, instruction: 56, unit: None },
    Layout { to_innermost: &[72], previous: 8, code: 0, instruction: 56, unit: None },
];

/// What `sitecustomize.py` tells about its interpreter, and about the two frames that are calling.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Introduction {
    /// `PyGILState_GetThisThreadState` and `PyCode_Addr2Line`, neither of which needs the GIL.
    thread_state: extern "C" fn() -> u64,
    line_of: unsafe extern "C" fn(u64, c_int) -> c_int,
    code_type: u64,
    code_header_bytes: u64,
    ascii_header_bytes: u64,
    inner_code: u64,
    inner_file: u64,
    inner_name: u64,
    outer_code: u64,
    outer_offset: u64,
}

pub struct Interpreter {
    told: Introduction,
    layout: Layout,
    /// Where a code object has its file's name and its own.
    file: u64,
    name: u64,
}

static INTERPRETER: OnceLock<Interpreter> = OnceLock::new();
static IS_ENDING: AtomicBool = AtomicBool::new(false);

/// A code object, and an offset in its bytecode.
pub type Call = (u64, u64);

/// Finds the layout that gives the known frames, and says whether there is one.
pub fn introduce(told: Introduction) -> Option<()> {
    let fields = peek::list(told.inner_code, told.code_header_bytes / 8)?;
    let offset = |value| fields.iter().position(|&it| it == value).map(|at| 8 * at as u64);
    let (file, name) = (offset(told.inner_file)?, offset(told.inner_name)?);
    let fits = |interpreter: &Interpreter| {
        let calls: Vec<Call> = interpreter.walk(peek::word).take(2).collect();
        matches!(calls[..], [(inner, _), outer]
            if inner == told.inner_code && outer == (told.outer_code, told.outer_offset))
    };
    let found =
        LAYOUTS.map(|layout| Interpreter { told, layout, file, name }).into_iter().find(fits);
    INTERPRETER.set(found?).ok()
}

/// Python is about to free the frames of all its threads.
pub fn end() {
    IS_ENDING.store(true, Relaxed);
}

pub fn interpreter() -> Option<&'static Interpreter> {
    INTERPRETER.get().filter(|_| !IS_ENDING.load(Relaxed))
}

impl Interpreter {
    fn walk(&self, read: impl Fn(u64) -> Option<u64> + Copy) -> impl Iterator<Item = Call> {
        const MOST_FRAMES: usize = 256;
        let (layout, told) = (self.layout, &self.told);
        let field =
            move |object: u64, at: u64| (object != 0).then(|| read(object.wrapping_add(at)))?;
        let state = (told.thread_state)();
        let innermost = layout.to_innermost.iter().try_fold(state, |object, &at| field(object, at));
        let frames = std::iter::successors(innermost, move |&it| field(it, layout.previous));
        frames.take(MOST_FRAMES).filter_map(move |frame| {
            // The low bits may be a tag, and a frame that C has entered has no code.
            let code = field(frame, layout.code)? & !7;
            (field(code, 8)? == told.code_type).then_some(())?;
            let instruction = field(frame, layout.instruction)?;
            let offset = match layout.unit {
                Some(unit) => (instruction as i32 as u64).wrapping_mul(unit),
                None => instruction.wrapping_sub(code + told.code_header_bytes),
            };
            Some((code, offset))
        })
    }

    /// The calls of this thread, the innermost first. This is quick enough for every allocation.
    pub fn calls(&self) -> impl Iterator<Item = Call> {
        // SAFETY: the layout was checked, and this thread's frames stand still while it is here.
        self.walk(|address| Some(unsafe { (address as *const u64).read() }))
    }

    /// What tells a code object from an earlier one at its address.
    pub fn identity(&self, (code, _): Call) -> [u64; 2] {
        // SAFETY: a frame of this thread keeps the object alive, and both fields are inside it.
        [self.file, self.name].map(|at| unsafe { ((code + at) as *const u64).read() })
    }

    /// The file, line and function of one of the current [`calls`](Self::calls).
    pub fn describe(&self, call @ (code, offset): Call) -> Option<(String, u64, String)> {
        let [file, name] = self.identity(call).map(|it| self.string(it));
        // SAFETY: the object is alive, and the function only reads its table of lines.
        let line = unsafe { (self.told.line_of)(code, offset as c_int) };
        Some((file.filter(|it| it != "<shim>")?, line.try_into().unwrap_or(0), name?))
    }

    /// The text of a compact `str`.
    fn string(&self, object: u64) -> Option<String> {
        let [_, _, length, _, state] = peek::words(object)?;
        let (width, is_compact, is_ascii) = (state >> 2 & 7, state & 32 != 0, state & 64 != 0);
        (is_compact && matches!(width, 1 | 2 | 4)).then_some(())?;
        let ascii = self.told.ascii_header_bytes;
        // The longer header has one word less since 3.12, like the shorter one.
        let header = if is_ascii { ascii } else { 2 * ascii - 24 };
        let bytes = peek::bytes(object + header, length.checked_mul(width)?)?;
        let number = |unit: &[u8]| unit.iter().rev().fold(0, |sum, &it| sum << 8 | u32::from(it));
        let character = |unit| char::from_u32(number(unit)).unwrap_or(char::REPLACEMENT_CHARACTER);
        Some(bytes.chunks(width as usize).map(character).collect())
    }
}
