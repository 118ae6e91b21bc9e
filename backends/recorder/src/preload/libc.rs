//! The functions of glibc and libgcc that the recorder calls, as they are on x86-64.

use std::ffi::{c_char, c_int, c_void};

pub const RTLD_DEFAULT: usize = 0;
pub const RTLD_NEXT: usize = usize::MAX;
pub const RTLD_LAZY: c_int = 1;
pub const RTLD_NOLOAD: c_int = 4;
pub const PROT_READ_WRITE: c_int = 3;
pub const MAP_SHARED: c_int = 1;
pub const MAP_FAILED: usize = usize::MAX;
pub const RLIMIT_FSIZE: c_int = 1;
pub const EFAULT: c_int = 14;
pub const PT_LOAD: u32 = 1;

/// `Elf64_Phdr`
#[repr(C)]
pub struct Segment {
    pub kind: u32,
    pub flags: u32,
    pub offset: u64,
    pub address: u64,
    pub physical_address: u64,
    pub file_size: u64,
    pub size: u64,
    pub alignment: u64,
}

/// The start of `dl_phdr_info`.
#[repr(C)]
pub struct LoadedObject {
    pub base: u64,
    pub name: *const c_char,
    pub segments: *const Segment,
    pub segment_count: u16,
}

/// `iovec`
#[repr(C)]
pub struct Span {
    pub address: u64,
    pub size: usize,
}

unsafe extern "C" {
    pub safe fn __errno_location() -> *mut c_int;
    pub safe fn dlerror() -> *const c_char;
    pub safe fn pthread_atfork(before: usize, parent: usize, child: extern "C" fn()) -> c_int;
    pub safe fn posix_fallocate(file: c_int, offset: u64, size: u64) -> c_int;
    pub safe fn getrlimit(resource: c_int, limits: &mut [u64; 2]) -> c_int;
    pub fn dlopen(name: *const c_char, flags: c_int) -> usize;
    pub fn dlclose(handle: usize) -> c_int;
    pub fn dlvsym(handle: usize, name: *const c_char, version: *const c_char) -> usize;
    pub fn dl_iterate_phdr(
        visit: unsafe extern "C" fn(&LoadedObject, usize, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    pub fn mmap(
        at: usize,
        size: usize,
        access: c_int,
        flags: c_int,
        file: c_int,
        from: u64,
    ) -> *mut u8;
    pub fn munmap(at: *mut u8, size: usize) -> c_int;
    pub fn process_vm_readv(
        process: u32,
        to: &Span,
        to_count: usize,
        from: &Span,
        from_count: usize,
        flags: usize,
    ) -> isize;
    pub fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    pub fn _Unwind_GetIP(context: *mut c_void) -> u64;
    pub fn _Unwind_GetCFA(context: *mut c_void) -> u64;
}

/// Runs `action`, and leaves `errno` as it was.
pub fn keeping_errno<T>(action: impl FnOnce() -> T) -> T {
    let errno = __errno_location();
    // SAFETY: glibc gives each thread a valid `errno` for as long as it lives.
    let before = unsafe { errno.read() };
    let result = action();
    // SAFETY: as above.
    unsafe { errno.write(before) };
    result
}
