//! The ways in: exported symbols, and the stubs that `dlsym` and `cuGetProcAddress` hand out.
//!
//! Each of them puts the address of its [`Slot`] in `r11` and jumps to one trampoline. No
//! intercepted function takes a floating-point argument, or more than [`Words`].

use std::arch::naked_asm;
use std::ffi::{CStr, CString, c_char};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::calls::{Hook, Role, Words, cuda_functions, hip_functions};
use super::libc::{RTLD_DEFAULT, RTLD_NEXT, keeping_errno};
use super::{observe, peek, recorder, symbols};
use crate::log::Gap;

/// `CUDA_ERROR_NOT_FOUND` and `hipErrorNotFound`
const NOT_FOUND: u64 = 500;
/// The newest CUDA whose signatures the table of functions follows.
const KNOWN_VERSION: u32 = 13000;
const STUBS: usize = 2048;
const STUB_BYTES: usize = 16;

struct Slot {
    /// The exported name. It is empty for a stub.
    symbol: &'static str,
    /// The hook, and the address of the function behind it.
    target: OnceLock<(Hook, usize)>,
}

static STUB_SLOTS: [Slot; STUBS] = [const { Slot::new("") }; STUBS];
static STUBS_USED: AtomicUsize = AtomicUsize::new(0);

impl Slot {
    const fn new(symbol: &'static str) -> Self {
        Self { symbol, target: OnceLock::new() }
    }

    fn target(&self) -> Option<&(Hook, usize)> {
        self.target.get().or_else(|| {
            let real = keeping_errno(|| symbols::find(&CString::new(self.symbol).ok()?))?;
            let hook = Hook::of_symbol(self.symbol)?;
            Some(self.target.get_or_init(|| (hook, real)))
        })
    }
}

macro_rules! export {
    ($($($name:ident)+ => $role:expr;)*) => {$($(
        const _: () = {
            static SLOT: Slot = Slot::new(stringify!($name));
            #[cfg_attr(preloaded, unsafe(no_mangle))]
            #[allow(non_snake_case)]
            #[unsafe(naked)]
            unsafe extern "C" fn $name() {
                naked_asm!("lea r11, [rip + {}]", "jmp {}", sym SLOT, sym trampoline)
            }
        };
    )+)*};
}
cuda_functions!(export);
hip_functions!(export);

#[unsafe(naked)]
unsafe extern "C" fn stubs() {
    naked_asm!(
        ".set .Lslot, 0",
        ".rept {count}",
        "2:",
        "lea r11, [rip + {slots} + .Lslot]",
        // A `jmp` whose length does not depend on the distance.
        ".byte 0xe9",
        ".long {trampoline} - . - 4",
        ".fill {stub_bytes} - 12, 1, 0xcc",
        ".set .Lslot, .Lslot + {slot_bytes}",
        ".endr",
        count = const STUBS,
        stub_bytes = const STUB_BYTES,
        slot_bytes = const size_of::<Slot>(),
        slots = sym STUB_SLOTS,
        trampoline = sym trampoline,
    )
}

/// Copies the arguments into an array, and calls [`enter`]. The caller's stack is only read.
#[unsafe(naked)]
unsafe extern "C" fn trampoline() {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        ".irp offset, 88, 80, 72, 64, 56, 48, 40, 32, 24, 16",
        "push qword ptr [rbp + \\offset]",
        ".endr",
        ".irp register, r9, r8, rcx, rdx, rsi, rdi",
        "push \\register",
        ".endr",
        "mov rdi, r11",
        "mov rsi, rsp",
        "call {}",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        sym enter,
    )
}

extern "C-unwind" fn enter(slot: &Slot, words: &Words) -> u64 {
    let Some(&(hook, real)) = slot.target() else { return NOT_FOUND };
    // SAFETY: these are the arguments that the program gave for that very function.
    let pass_on = || unsafe { call(real, words) };
    if !matches!(hook.role, Role::GetProcAddress) {
        return observe::call(&hook, words, pass_on);
    }
    let status = pass_on();
    if status as u32 == 0 {
        recorder::guarded(|| wrap_proc_address(real, words));
    }
    status
}

/// # Safety
///
/// `words` must begin with valid arguments for `function`.
unsafe fn call(function: usize, words: &Words) -> u64 {
    #[repr(C)]
    struct OnStack([u64; 10]);
    type Any = unsafe extern "C-unwind" fn(u64, u64, u64, u64, u64, u64, OnStack) -> u64;
    let [a, b, c, d, e, f, rest @ ..] = *words;
    // SAFETY: such a struct is laid out as ten more arguments, and a function ignores spare ones.
    unsafe { std::mem::transmute::<usize, Any>(function)(a, b, c, d, e, f, OnStack(rest)) }
}

/// A stub that stands in for `real`, or `real` itself if it needs none or none is left.
fn wrap(hook: Hook, real: usize) -> usize {
    if real == 0 || symbols::is_ours(real) {
        return real;
    }
    let is_same = |slot: &Slot| {
        let key = |hook: &Hook, real| (real, hook.name, hook.is_per_thread);
        slot.target.get().is_some_and(|it| key(&it.0, it.1) == key(&hook, real))
    };
    let known = STUB_SLOTS.iter().take(STUBS_USED.load(Relaxed)).position(is_same);
    let index = known.unwrap_or_else(|| STUBS_USED.fetch_add(1, Relaxed));
    STUB_SLOTS.get(index).map_or(real, |slot| {
        slot.target.get_or_init(|| (hook, real));
        stubs as *const () as usize + index * STUB_BYTES
    })
}

/// Replaces the function that a successful `cuGetProcAddress` has returned.
fn wrap_proc_address(get: usize, words: &Words) -> Option<()> {
    let [name, place, version, flags, ..] = *words;
    let hook = Hook::of_proc_address(&peek::string(name)?, version as u32, flags)?;
    let real = peek::word(place)?;
    if version as u32 > KNOWN_VERSION {
        let (mut known, mut again) = (0_u64, Words::default());
        again[..4].copy_from_slice(&[name, symbols::out(&mut known), KNOWN_VERSION.into(), flags]);
        // SAFETY: the same question for an older version. The last argument may be null.
        unsafe { call(get, &again) };
        if known != real {
            return recorder::with(|it| it.gap(Gap::NewerFunction));
        }
    }
    // SAFETY: the driver has just written a pointer there.
    unsafe { (place as *mut usize).write_unaligned(wrap(hook, real as usize)) };
    Some(())
}

/// Either the result of `dlsym`, or the function to jump to for it.
#[repr(C)]
struct Answer {
    result: usize,
    jump_to: usize,
}

unsafe extern "C" fn answer_dlsym(handle: usize, name: *const c_char) -> Answer {
    let pass_on = Answer { result: 0, jump_to: symbols::real_dlsym() };
    if handle == RTLD_NEXT || name.is_null() {
        return pass_on;
    }
    // SAFETY: `dlsym` is given a C string.
    let name = unsafe { CStr::from_ptr(name) };
    let Some(hook) = name.to_str().ok().and_then(Hook::of_symbol) else { return pass_on };
    // SAFETY: the program gave this handle to `dlsym`.
    let mut real = unsafe { symbols::look_up(handle, name) };
    if symbols::is_ours(real) {
        // Our export must not make it seem that a driver is loaded. A miss sets `dlerror`.
        let local = (handle == RTLD_DEFAULT).then(|| symbols::find(name)).flatten();
        real = local.unwrap_or_else(|| symbols::next(name));
    }
    Answer { result: wrap(hook, real), jump_to: 0 }
}

/// glibc's `dlsym` looks at its return address, so other names reach it by a jump.
#[cfg_attr(preloaded, unsafe(no_mangle))]
#[unsafe(naked)]
unsafe extern "C" fn dlsym() {
    naked_asm!(
        "push rdi",
        "push rsi",
        "push rax",
        "call {}",
        "pop rcx",
        "pop rsi",
        "pop rdi",
        "test rdx, rdx",
        "jz 2f",
        "jmp rdx",
        "2:",
        "ret",
        sym answer_dlsym,
    )
}
