//! Drives the device through its C functions, as HIP does.

use std::ffi::{CStr, c_char};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use graphcts_softhsa::{GAP_EXIT_CODE, PAGE_FAULT_EXIT_CODE};

const GPU: u64 = 2;
const KERNARG_POOL: u64 = 2;
const BELOW: u32 = 2;
const KERNEL_OBJECT: u32 = 22;
const QUEUE_SIZE: usize = 4;

/// The start of `hsa_queue_t`.
#[repr(C)]
struct Queue {
    kind_and_features: u64,
    slots: &'static [[AtomicU64; 8]; QUEUE_SIZE],
    doorbell: u64,
}

type Words = &'static [AtomicU64; 8];

// SAFETY: the signatures are those of `hsa.h`, and the tests pass only handles from the device.
unsafe extern "C" {
    safe fn hsa_amd_memory_pool_allocate(_: u64, _: usize, _: u32, _: &mut Option<Words>) -> u32;
    safe fn hsa_signal_create(value: i64, _: u32, _: usize, signal: &mut u64) -> u32;
    safe fn hsa_signal_load_relaxed(signal: u64) -> i64;
    safe fn hsa_signal_store_screlease(signal: u64, value: u64);
    safe fn hsa_signal_wait_scacquire(signal: u64, _: u32, _: i64, timeout: u64, _: u32) -> i64;
    safe fn hsa_amd_signal_async_handler(
        signal: u64,
        condition: u32,
        operand: i64,
        handler: extern "C" fn(i64, Words) -> bool,
        argument: Words,
    ) -> u32;
    safe fn hsa_queue_create(
        agent: u64,
        size: u32,
        kind: u32,
        on_error: usize,
        data: usize,
        private_bytes: u32,
        group_bytes: u32,
        queue: &mut Option<&'static Queue>,
    ) -> u32;
    safe fn hsa_queue_add_write_index_screlease(queue: &Queue, count: u64) -> u64;
    safe fn hsa_code_object_reader_create_from_memory(_: *const u8, _: usize, _: &mut u64) -> u32;
    safe fn hsa_executable_create_alt(_: u32, _: u32, _: usize, executable: &mut u64) -> u32;
    safe fn hsa_executable_load_agent_code_object(
        _: u64,
        _: u64,
        _: u64,
        _: usize,
        _: usize,
    ) -> u32;
    safe fn hsa_executable_get_symbol_by_name(
        _: u64,
        _: *const c_char,
        _: &u64,
        _: &mut u64,
    ) -> u32;
    safe fn hsa_executable_symbol_get_info(symbol: u64, attribute: u32, value: &mut u64) -> u32;
    safe fn hsa_ext_sampler_create() -> u32;
}

/// The output of a call that must succeed.
fn output<T: Default>(call: impl FnOnce(&mut T) -> u32) -> T {
    let mut out = T::default();
    assert_eq!(call(&mut out), 0);
    out
}

fn allocate() -> Words {
    output(|out| hsa_amd_memory_pool_allocate(KERNARG_POOL, 64, 0, out)).unwrap()
}

fn address(words: Words) -> u64 {
    words.as_ptr() as u64
}

fn signal() -> u64 {
    output(|out| hsa_signal_create(1, 0, 0, out))
}

fn wait(signal: u64) {
    assert_eq!(hsa_signal_wait_scacquire(signal, BELOW, 1, 10_000_000_000, 0), 0);
}

fn kernel_object(name: &CStr) -> u64 {
    let image = include_bytes!("../../kernels/gfx906.hsaco");
    let reader =
        output(|out| hsa_code_object_reader_create_from_memory(image.as_ptr(), image.len(), out));
    let executable = output(|out| hsa_executable_create_alt(0, 0, 0, out));
    assert_eq!(hsa_executable_load_agent_code_object(executable, GPU, reader, 0, 0), 0);
    let symbol =
        output(|out| hsa_executable_get_symbol_by_name(executable, name.as_ptr(), &GPU, out));
    output(|out| hsa_executable_symbol_get_info(symbol, KERNEL_OBJECT, out))
}

impl Queue {
    fn new() -> &'static Self {
        output(|out| hsa_queue_create(GPU, QUEUE_SIZE as u32, 0, 0, 0, 0, 0, out)).unwrap()
    }

    /// Submits a packet with the barrier bit, and returns its completion signal.
    fn submit(&self, mut packet: [u64; 8]) -> u64 {
        packet[0] |= 1 << 8;
        packet[7] = signal();
        let index = hsa_queue_add_write_index_screlease(self, 1);
        for (word, value) in self.slots[index as usize % QUEUE_SIZE].iter().zip(packet).rev() {
            word.store(value, SeqCst);
        }
        hsa_signal_store_screlease(self.doorbell, index);
        packet[7]
    }

    fn wait_for(&self, signal: u64) -> u64 {
        self.submit([3, signal, 0, 0, 0, 0, 0, 0])
    }

    /// Adds `salt` and the word at `src` to the word at `dst`, with one work item.
    fn add(&self, dst: u64, src: u64, salt: u64) -> u64 {
        let arguments = allocate();
        arguments.iter().zip([dst, src, salt]).for_each(|(word, value)| word.store(value, SeqCst));
        let kernel = kernel_object(c"graphcts_add.kd");
        let (header, sizes) = (2 | 1 << 32 | 1 << 48, 1 | 1 << 32);
        self.submit([header, sizes, sizes, 0, kernel, address(arguments), 0, 0])
    }
}

#[test]
fn a_barrier_orders_two_queues_whose_rings_wrap_around() {
    let (first, second) = (Queue::new(), Queue::new());
    let (counter, sum) = (allocate(), allocate());
    let mut done = 0;
    for _ in 0..10 {
        second.wait_for(first.add(address(counter), 0, 1));
        done = second.add(address(sum), address(counter), 0);
        first.wait_for(done);
    }
    wait(done);
    assert_eq!(sum[0].load(SeqCst), 55);
}

#[test]
fn a_wait_on_a_blocked_queue_times_out() {
    let gate = signal();
    let done = Queue::new().wait_for(gate);
    assert_eq!(hsa_signal_wait_scacquire(done, BELOW, 1, 2_000_000, 0), 1);
    hsa_signal_store_screlease(gate, 0);
    wait(done);
}

#[test]
fn polling_makes_progress() {
    let word = allocate();
    let done = Queue::new().add(address(word), 0, 7);
    while hsa_signal_load_relaxed(done) > 0 {}
    assert_eq!(word[0].load(SeqCst), 7);
}

#[test]
fn a_handler_runs_although_nobody_waits() {
    extern "C" fn copy_word(_value: i64, words: Words) -> bool {
        words[1].store(words[0].load(SeqCst), SeqCst);
        false
    }
    let words = allocate();
    let done = Queue::new().add(address(words), 0, 7);
    assert_eq!(hsa_amd_signal_async_handler(done, BELOW, 1, copy_word, words), 0);
    let start = Instant::now();
    while words[1].load(SeqCst) == 0 && start.elapsed() < Duration::from_secs(10) {
        std::thread::yield_now();
    }
    assert_eq!(words[1].load(SeqCst), 7);
}

/// Reruns the current test in a child process, where it does `fatal`.
fn assert_stops(fatal: fn(), code: i32, line: &str) {
    const IN_CHILD: &str = "SOFTHSA_TEST_CHILD";
    if std::env::var_os(IN_CHILD).is_some() {
        return fatal();
    }
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(IN_CHILD, "1")
        .output()
        .unwrap();
    assert_eq!(child.status.code(), Some(code));
    assert_eq!(String::from_utf8_lossy(&child.stderr), line);
}

#[test]
fn a_stray_address_ends_the_process_as_a_page_fault() {
    let line = "softhsa: page fault: read of unmapped address 0x1000\n";
    assert_stops(|| wait(Queue::new().add(0x1000, 0, 1)), PAGE_FAULT_EXIT_CODE, line);
}

#[test]
fn a_missing_function_ends_the_process_as_a_gap() {
    let line = "softhsa: gap: hsa_ext_sampler_create is not implemented\n";
    assert_stops(|| _ = hsa_ext_sampler_create(), GAP_EXIT_CODE, line);
}
