//! Storage that a call points into, which is overwritten as soon as the call is over.
//!
//! A runtime must copy what it is given. One that keeps the pointers then reads nonsense.

use std::ffi::c_void;

use graphcts_interp::kernels::{OddArguments, large_words};
use graphcts_interp::op::{Function, Kernel};

use super::api::Address;

/// An array that is overwritten when it is dropped.
pub struct Scratch<T: Copy>(Vec<T>);

impl<T: Copy> Scratch<T> {
    pub fn pointer(&self) -> *mut T {
        self.0.as_ptr().cast_mut()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl<T: Copy> FromIterator<T> for Scratch<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

impl<T: Copy> Drop for Scratch<T> {
    fn drop(&mut self) {
        let used = self.0.len();
        self.0.clear();
        // Zeros make a stale pointer null, which faults the same way every time.
        self.0.spare_capacity_mut()[..used].fill(std::mem::MaybeUninit::zeroed());
        std::hint::black_box(&mut self.0);
    }
}

/// The arguments of a kernel, laid out as C would.
pub struct KernelArguments {
    /// The bytes, in words for their alignment.
    storage: Scratch<u64>,
    pointers: Scratch<*mut c_void>,
    size: Scratch<usize>,
}

/// A kernel's operands, resolved.
#[derive(Clone, Copy)]
pub struct Operands {
    pub dst: Address,
    pub src: Address,
    pub handle: u64,
}

#[derive(Default)]
struct Layout {
    bytes: Vec<u8>,
    offsets: Vec<usize>,
}

impl Layout {
    /// Appends an argument that is aligned to its size.
    fn argument<const SIZE: usize>(&mut self, bytes: [u8; SIZE]) -> &mut Self {
        self.bytes.resize(self.bytes.len().next_multiple_of(SIZE), 0);
        self.offsets.push(self.bytes.len());
        self.bytes.extend(bytes);
        self
    }

    fn long(&mut self, value: u64) -> &mut Self {
        self.argument(value.to_ne_bytes())
    }

    fn word(&mut self, value: u32) -> &mut Self {
        self.argument(value.to_ne_bytes())
    }
}

impl KernelArguments {
    /// The signatures are those of `kernels.cu`.
    pub fn new(kernel: &Kernel, Operands { dst, src, handle }: Operands) -> Self {
        let dst_size = kernel.dst.as_ref().map_or(0, |region| region.size);
        let src_size = kernel.src.as_ref().map_or(0, |region| region.size);
        let (salt, delay) = (kernel.salt, kernel.delay_us);
        let mut layout = Layout { bytes: Vec::with_capacity(64), offsets: Vec::with_capacity(10) };
        match kernel.function {
            Function::Nop => &mut layout,
            Function::Mix => {
                layout.long(dst).long(src).word(dst_size).word(src_size).word(salt).word(delay)
            }
            Function::MixOdd => {
                let OddArguments { a, b, c, d, e } = OddArguments::new(salt);
                layout.argument([a]).long(dst).argument(b.to_ne_bytes()).long(src).argument([c]);
                layout.word(dst_size).long(d).word(src_size).argument(e.to_ne_bytes()).word(delay)
            }
            Function::MixLarge => {
                layout.long(dst).long(src).word(dst_size).word(src_size).word(delay);
                layout.bytes.extend(large_words(salt).into_iter().flat_map(u32::to_ne_bytes));
                // All of it is one struct.
                layout.offsets.truncate(1);
                &mut layout
            }
            Function::Add => layout.long(dst).long(src).word(salt).word(delay),
            Function::Shape => layout.long(dst).word(salt),
            Function::SetCondition => layout.long(handle).word(salt),
            Function::Loop => layout.long(dst).long(handle).word(salt),
        };
        let size = [layout.bytes.len()].into_iter().collect();
        layout.bytes.resize(layout.bytes.len().next_multiple_of(8), 0);
        let storage: Scratch<u64> =
            layout.bytes.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)).collect();
        let base = storage.pointer().cast::<u8>();
        let pointers =
            layout.offsets.iter().map(|&offset| base.wrapping_add(offset).cast()).collect();
        Self { storage, pointers, size }
    }

    /// The array with a pointer to each argument, or null if there are none.
    pub fn pointer_array(&self) -> *mut *mut c_void {
        if self.pointers.len() == 0 { std::ptr::null_mut() } else { self.pointers.pointer() }
    }

    /// The `extra` list that passes them as one buffer. Vendors differ in the word that ends it.
    pub fn packed(&self, end: usize) -> Scratch<*mut c_void> {
        const BUFFER_POINTER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        let (storage, size) = (self.storage.pointer() as usize, self.size.pointer() as usize);
        let words = [BUFFER_POINTER, storage, BUFFER_SIZE, size, end];
        words.into_iter().map(|word| word as *mut c_void).collect()
    }
}
