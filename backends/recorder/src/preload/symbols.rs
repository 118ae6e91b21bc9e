//! Finding the functions that the recorder's exports stand in front of.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::libc::{self, LoadedObject, RTLD_LAZY, RTLD_NEXT, RTLD_NOLOAD};

/// The program, or a shared library in it.
pub struct Object {
    /// It is empty for the program.
    pub path: CString,
    pub base: u64,
    pub range: Range<u64>,
}

/// The objects that are loaded now, in the order of their loading.
pub fn objects() -> Vec<Object> {
    unsafe extern "C" fn visit(object: &LoadedObject, _: usize, list: *mut c_void) -> c_int {
        // SAFETY: the loader describes a live object, and `list` is the vector below.
        let (segments, path, list) = unsafe {
            (
                std::slice::from_raw_parts(object.segments, object.segment_count.into()),
                CStr::from_ptr(object.name).to_owned(),
                &mut *list.cast::<Vec<Object>>(),
            )
        };
        let loaded = segments.iter().filter(|it| it.kind == libc::PT_LOAD);
        let start = loaded.clone().map(|it| it.address).min().unwrap_or(0);
        let end = loaded.map(|it| it.address + it.size).max().unwrap_or(0);
        list.push(Object {
            path,
            base: object.base,
            range: object.base + start..object.base + end,
        });
        0
    }
    let mut list = Vec::<Object>::new();
    // SAFETY: `visit` takes its last argument for this vector.
    unsafe { libc::dl_iterate_phdr(visit, (&raw mut list).cast()) };
    list
}

/// The addresses of the object that holds `address`.
pub fn range_around(address: usize) -> Range<u64> {
    let mut ranges = objects().into_iter().map(|it| it.range);
    ranges.find(|it| it.contains(&(address as u64))).unwrap_or_default()
}

/// Whether `address` is in the recorder itself.
pub fn is_ours(address: usize) -> bool {
    static RANGE: OnceLock<Range<u64>> = OnceLock::new();
    // The loader's lock must not be taken while other threads wait for this cell.
    if RANGE.get().is_none() {
        _ = RANGE.set(range_around(is_ours as *const () as usize));
    }
    RANGE.get().is_some_and(|it| it.contains(&(address as u64)))
}

/// The address of glibc's `dlsym`.
pub fn real_dlsym() -> usize {
    static REAL: AtomicUsize = AtomicUsize::new(0);
    if REAL.load(Relaxed) == 0 {
        // SAFETY: both are C strings. Every glibc for x86-64 has this version.
        let real = unsafe { libc::dlvsym(RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) };
        REAL.store(real, Relaxed);
    }
    REAL.load(Relaxed)
}

/// What `dlsym` would give without the recorder's hook.
///
/// # Safety
///
/// `handle` must be one that `dlsym` accepts.
pub unsafe fn look_up(handle: usize, name: &CStr) -> usize {
    // SAFETY: that is the signature of `dlsym`, and the caller vouches for the handle.
    let address = unsafe {
        let dlsym: unsafe extern "C" fn(usize, *const c_char) -> usize =
            std::mem::transmute(real_dlsym());
        dlsym(handle, name.as_ptr())
    };
    // `RTLD_NEXT` counts from the caller, so this must not become a jump.
    std::hint::black_box(address)
}

/// The next function of this name in the global scope, or zero.
pub fn next(name: &CStr) -> usize {
    // SAFETY: `RTLD_NEXT` is always a valid handle.
    unsafe { look_up(RTLD_NEXT, name) }
}

/// The function of this name in any library but ours, even one that was loaded with `RTLD_LOCAL`.
pub fn find(name: &CStr) -> Option<usize> {
    let in_object = |object: Object| {
        // SAFETY: this loads nothing, and the handle is closed only if nothing of it is kept.
        unsafe {
            let handle = libc::dlopen(object.path.as_ptr(), RTLD_LAZY | RTLD_NOLOAD);
            let address = (handle != 0).then(|| look_up(handle, name))?;
            if object.range.contains(&(address as u64)) && !is_ours(address) {
                return Some(address);
            }
            libc::dlclose(handle);
            None
        }
    };
    let found = Some(next(name)).filter(|&it| it != 0);
    let found = found.or_else(|| objects().into_iter().skip(1).find_map(in_object));
    // Our own misses are not the program's errors.
    libc::dlerror();
    found
}

/// A function that is looked for once, when it is first needed.
pub struct Function {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Function {
    const MISSING: usize = 1;

    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    pub fn address(&self) -> Option<usize> {
        if self.address.load(Relaxed) == 0 {
            self.address.store(find(self.name).unwrap_or(Self::MISSING), Relaxed);
        }
        Some(self.address.load(Relaxed)).filter(|&it| it != Self::MISSING)
    }

    /// Calls the function if there is one, and gives `Some` if it returned the status zero.
    ///
    /// # Safety
    ///
    /// It must take only integers and pointers, and `arguments` must be valid for it.
    pub unsafe fn call<const N: usize>(&self, arguments: [u64; N]) -> Option<()> {
        type Seven = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64) -> c_int;
        let mut all = [0; 7];
        all[..N].copy_from_slice(&arguments);
        let [a, b, c, d, e, f, g] = all;
        // SAFETY: on x86-64 a function ignores further arguments. The caller vouches for the rest.
        let status =
            unsafe { std::mem::transmute::<usize, Seven>(self.address()?)(a, b, c, d, e, f, g) };
        (status == 0).then_some(())
    }
}

/// The argument through which a function writes to `place`.
pub fn out<T: ?Sized>(place: &mut T) -> u64 {
    std::ptr::from_mut(place).cast::<u8>().expose_provenance() as u64
}
