//! Runs dispatches on real memory, and compares the blits with loops over single work items.

use graphcts_interp::kernels::{OddArguments, large_words, mix_read, mix_write};

use super::*;
use crate::code_object::{Argument, CodeObject, tests::IMAGE};
use crate::memory::Pool;
use crate::stop::Access;

const SIZE: u64 = 4096;
const PATTERN: [u8; 16] = *b"0123456789abcdef";

/// A zeroed destination, a source with distinct bytes, and room for arguments.
struct Bench {
    memory: Memory,
    dst: u64,
    src: u64,
    pattern: u64,
    kernarg: u64,
}

impl Bench {
    fn new() -> Self {
        let mut memory = Memory::default();
        let [dst, src, pattern, kernarg] =
            [(); 4].map(|()| memory.allocate(Pool::DeviceCoarse(0), SIZE).unwrap());
        memory.bytes_mut(pattern, 16).unwrap().copy_from_slice(&PATTERN);
        memory.bytes_mut(src, SIZE).unwrap().copy_from_slice(&source());
        Self { memory, dst, src, pattern, kernarg }
    }

    fn launch(&mut self, kernel: Kernel, grid: [u32; 3], values: &[Vec<u8>]) -> Result<(), Stop> {
        for (argument, value) in kernel.arguments.iter().zip(values) {
            let bytes = self.memory.bytes_mut(self.kernarg + argument.offset, argument.size)?;
            bytes.copy_from_slice(&value[..argument.size as usize]);
        }
        let shared_bytes = kernel.static_shared_bytes + 96;
        let kernel = Arc::new(kernel);
        let dispatch =
            Dispatch { kernel, grid, block: [2, 1, 1], shared_bytes, kernarg: self.kernarg };
        dispatch.decode(&self.memory)?.write(&mut self.memory)
    }

    fn blit_with(&mut self, name: &str, grid: [u32; 3], values: &[Vec<u8>]) -> Result<(), Stop> {
        let argument = |(index, value): (usize, &Vec<u8>)| Argument {
            offset: 32 * index as u64,
            size: value.len() as u64,
            kind: "by_value".into(),
        };
        let kernel = Kernel {
            name: format!("__amd_rocclr_{name}"),
            symbol: String::new(),
            static_shared_bytes: 0,
            arguments: values.iter().enumerate().map(argument).collect(),
        };
        self.launch(kernel, grid, values)
    }

    fn blit(&mut self, name: &str, grid: [u32; 3], numbers: &[u64]) -> Result<(), Stop> {
        self.blit_with(name, grid, &each(numbers))
    }

    fn suite(&mut self, name: &str, values: &[Vec<u8>]) {
        let mut kernels = CodeObject::parse(IMAGE).unwrap().kernels.into_iter();
        self.launch(kernels.find(|kernel| kernel.name == name).unwrap(), [6, 4, 5], values)
            .unwrap();
    }

    /// The destination, which is then zeroed again.
    fn take(&mut self) -> Vec<u8> {
        let bytes = self.memory.bytes_mut(self.dst, SIZE).unwrap();
        bytes.iter_mut().map(std::mem::take).collect()
    }
}

fn source() -> Vec<u8> {
    (0..SIZE).map(|index| (index % 251 + 1) as u8).collect()
}

fn each(numbers: &[u64]) -> Vec<Vec<u8>> {
    numbers.iter().map(|number| number.to_le_bytes().into()).collect()
}

/// A zeroed destination with these bytes at these offsets.
fn with<'a>(pieces: impl IntoIterator<Item = (u64, &'a [u8])>) -> Vec<u8> {
    let mut bytes = vec![0; SIZE as usize];
    for (offset, piece) in pieces {
        bytes[offset as usize..][..piece.len()].copy_from_slice(piece);
    }
    bytes
}

/// The offsets at which the work items of a grid loop work.
fn loop_offsets(items: u64, unit: u64, step: u64, end: u64) -> impl Iterator<Item = u64> {
    (0..items).flat_map(move |item| (item * unit..end).step_by(step as usize))
}

/// Grids that are too small, right and too large for their step, with ends on and off a unit.
fn loop_shapes() -> impl Iterator<Item = (u64, u64, u64)> {
    let ends = |(items, step)| [0, 1, 32, 100, 640, 1001].map(|end| (items, step, end));
    [(1, 1), (3, 8), (8, 8), (64, 8), (5, 200)].into_iter().flat_map(ends)
}

#[test]
fn looping_fills_write_what_their_work_items_would() {
    let mut bench = Bench::new();
    let Bench { dst, pattern, .. } = bench;
    for (items, step, end) in loop_shapes() {
        let offsets = loop_offsets(items, 8, step * 8, end);
        let expected = with(offsets.map(|offset| (12 + offset, &PATTERN[..8])));
        let (grid, end) = ([items as u32, 1, 1], dst + 12 + end);
        bench.blit("fillBufferAligned", grid, &[dst + 12, pattern, 2, 4, end, 2 * step]).unwrap();
        assert_eq!(bench.take(), expected);
        let typed = [0, 0, dst, 0, 0, pattern, 2, 3, end, 2 * step];
        bench.blit("fillBufferAligned", grid, &typed).unwrap();
        assert_eq!(bench.take(), expected);
    }
}

#[test]
fn looping_copies_move_what_their_work_items_would() {
    let (mut bench, source) = (Bench::new(), source());
    let Bench { dst, src, .. } = bench;
    for (items, step, end) in loop_shapes() {
        let parts = loop_offsets(items, 16, step * 16, end).map(|at| (at, 16)).chain([(2000, 3)]);
        let expected = with(parts.map(|(at, size)| (4 + at, &source[8 + at as usize..][..size])));
        let (grid, end) = ([items as u32, 1, 1], dst + 4 + end);
        bench.blit("copyBuffer", grid, &[src + 8, dst + 4, 2003, 3, 16, end, step]).unwrap();
        assert_eq!(bench.take(), expected);
        bench.blit("copyBuffer", grid, &[src, dst, 8, 4, 2003, 3, 16, end, step]).unwrap();
        assert_eq!(bench.take(), expected);
    }
}

#[test]
fn the_oldest_blits_stop_at_the_count_or_the_grid() {
    let (mut bench, source) = (Bench::new(), source());
    let Bench { dst, src, pattern, .. } = bench;
    for (items, filled, copied, aligned) in [(3, 6, 12, 48), (64, 10, 18, 80)] {
        bench.blit("fillBufferAligned", [items, 1, 1], &[0, dst, 0, 0, pattern, 1, 2, 5]).unwrap();
        assert_eq!(bench.take(), with([(4, &b"0101010101"[..filled])]));
        bench.blit("copyBuffer", [items, 1, 1], &[src, dst, 1, 2, 5, 2]).unwrap();
        assert_eq!(bench.take(), with([(2, &source[1..][..copied])]));
        bench.blit("copyBufferAligned", [items, 1, 1], &[src, dst, 1, 2, 5, 16]).unwrap();
        assert_eq!(bench.take(), with([(32, &source[16..][..aligned])]));
    }
    bench.blit("copyBuffer", [64, 1, 1], &[src, dst, 1, 2, 5, 8]).unwrap();
    assert_eq!(bench.take(), with([(2, &source[1..6])]));
}

#[test]
fn a_2d_fill_takes_its_width_in_elements_up_to_the_grid() {
    let mut bench = Bench::new();
    let numbers = [0, 0, bench.dst, 0, bench.pattern, 1, 1, 20, 2, 32];
    bench.blit("fillBufferAligned2D", [16, 16, 1], &numbers).unwrap();
    let row = PATTERN[..4].repeat(16);
    assert_eq!(bench.take(), with([(4, &row[..]), (132, &row[..])]));
}

#[test]
fn a_rectangular_copy_follows_both_pairs_of_pitches() {
    let (mut bench, source) = (Bench::new(), source());
    let mut values = each(&[bench.src, bench.dst]);
    values.extend([[5, 20, 1, 0], [7, 30, 2, 0], [3, 9, 2, 4]].map(|lanes| each(&lanes).concat()));
    for (name, element) in [("copyBufferRect", 1), ("copyBufferRectAligned", 4)] {
        bench.blit_with(name, [8, 2, 8], &values).unwrap();
        let row = |(y, z): (usize, usize)| {
            let bytes = &source[(1 + 5 * y + 20 * z) * element..][..3 * element];
            (((2 + 7 * y + 30 * z) * element) as u64, bytes)
        };
        assert_eq!(bench.take(), with([(0, 0), (1, 0), (0, 1), (1, 1)].map(row)));
    }
}

#[test]
fn a_wait_ends_when_a_write_passes_its_test() {
    let mut bench = Bench::new();
    let dst = bench.dst;
    // At least 6, equal to 6, a bit in common with 6, and a bit that neither it nor 6 has.
    for (test, failing, passing) in [(0, 5, 7), (1, 7, 6), (2, 9, 2), (3, !6, 0)] {
        for (value, expected) in [(failing, false), (passing, true)] {
            bench.blit("streamOpsWrite", [1; 3], &[dst, 0, value]).unwrap();
            let word = batch::Word { address: dst, size: 4, value: 6 };
            let waits = vec![batch::Await { word, test, mask: u64::MAX }];
            let progress =
                Operation::Batch(Batch { writes: Vec::new(), waits }).progress(&bench.memory);
            assert_eq!(progress != Progress::Blocked, expected, "test {test}");
        }
    }
}

#[test]
fn a_batch_writes_last_to_first_and_not_after_its_waits() {
    let Bench { mut memory, dst, kernarg, .. } = Bench::new();
    // A wait for a word to equal 9, two narrow writes of one word, a barrier and a wide write.
    let entries =
        [[1, dst, 9, 1], [2, dst + 4, 1, 0], [2, dst + 4, 2, 0], [6, 0, 0, 0], [5, dst + 8, !0, 0]];
    for (index, entry) in (0..).zip(entries) {
        memory.bytes_mut(kernarg + 48 * index, 32).unwrap().copy_from_slice(&each(&entry).concat());
    }
    let batch = Operation::Batch(Batch::decode(kernarg, 5, &memory).unwrap());
    assert_eq!(batch.progress(&memory), Progress::Partial);
    let batch = batch.advance(&mut memory).unwrap();
    assert_eq!((memory.number(dst + 4, 4), memory.number(dst + 8, 8)), (Ok(1), Ok(!0)));
    assert_eq!(batch.progress(&memory), Progress::Blocked);
    memory.bytes_mut(dst, 1).unwrap()[0] = 9;
    assert_eq!(batch.advance(&mut memory).unwrap().progress(&memory), Progress::Complete);
}

#[test]
fn the_newest_blits_take_the_block_size_too() {
    let (mut bench, source) = (Bench::new(), source());
    let Bench { dst, src, pattern, .. } = bench;
    bench.blit("fillBufferAligned", [4, 1, 1], &[dst, pattern, 1, 4, dst + 24, 4, 2]).unwrap();
    assert_eq!(bench.take(), with([(0, &PATTERN[..4].repeat(6)[..])]));
    bench.blit("copyBuffer", [4, 1, 1], &[src, dst, 27, 3, 4, dst + 24, 4, 2]).unwrap();
    assert_eq!(bench.take(), with([(0, &source[..27])]));
    let untrue = bench.blit("copyBuffer", [4, 1, 1], &[src, dst, 27, 3, 4, dst + 24, 4, 3]);
    assert!(matches!(untrue, Err(Stop::Gap(_))));
}

#[test]
fn an_overrun_is_a_page_fault_and_an_unknown_kernel_is_a_gap() {
    let mut bench = Bench::new();
    let Bench { dst, pattern, .. } = bench;
    let overrun = bench.blit("fillBufferAligned", [4, 1, 1], &[dst, pattern, 1, 4, u64::MAX, 4]);
    assert_eq!(overrun, Err(Stop::PageFault { access: Access::Write, address: dst + SIZE }));
    let unknown = bench.blit("fillImage", [1; 3], &[0]);
    assert_eq!(unknown, Err(Stop::Gap("kernel __amd_rocclr_fillImage with 1 arguments".into())));
}

#[test]
fn the_three_mix_kernels_find_their_arguments() {
    let mut bench = Bench::new();
    let Bench { dst, src, .. } = bench;
    let mixed = |salt| {
        let mut bytes = [0; 21];
        mix_write(mix_read(salt, &source()[..9], &bytes), &mut bytes);
        with([(0, &bytes[..])])
    };

    bench.suite("graphcts_mix", &each(&[dst, src, 21, 9, 77, 0]));
    assert_eq!(bench.take(), mixed(77));

    let odd @ OddArguments { a, b, c, d, e } = OddArguments::new(77);
    let numbers = [a.into(), dst, b.into(), src, c.into(), 21, d, 9, e.into(), 5];
    bench.suite("graphcts_mix_odd", &each(&numbers));
    assert_eq!(bench.take(), mixed(odd.fold()));

    let mut large = each(&[dst, src]).concat();
    large.extend([21, 9, 0].into_iter().chain(large_words(77)).flat_map(u32::to_le_bytes));
    bench.suite("graphcts_mix_large", &[large]);
    assert_eq!(bench.take(), mixed(kernels::fold_words(&large_words(77))));
}

#[test]
fn add_takes_an_optional_source() {
    let mut bench = Bench::new();
    bench.suite("graphcts_add", &each(&[bench.dst, 0, 5, 0]));
    bench.suite("graphcts_add", &each(&[bench.dst, bench.src, 5, 0]));
    assert_eq!(bench.take(), with([(0, &[11, 2, 3, 4][..])]));
}

#[test]
fn shape_reports_blocks_and_dynamic_shared_memory() {
    let mut bench = Bench::new();
    bench.suite("graphcts_shape", &each(&[bench.dst, 77]));
    assert_eq!(bench.take(), with([(0, &kernels::shape([3, 4, 5], [2, 1, 1], 96, 1, 77)[..])]));
}
