//! The GPUs that the device presents. HIP takes other paths on some GPUs than on others.

use std::sync::LazyLock;

use crate::stop::gap;
use crate::{GPU_COUNT_VARIABLE, GPU_VARIABLE};

/// The most GPUs that there can be. They are numbered from zero.
pub const MOST_GPUS: usize = 2;

/// What HIP can learn about a model of GPU.
#[derive(Debug)]
pub struct Gpu {
    pub architecture: &'static str,
    pub chip_id: u32,
    pub waves_per_compute_unit: u32,
    /// The dies over which its compute units are spread.
    pub dies: u32,
    /// Whether its queues understand AMD's barrier-value packets.
    pub has_barrier_values: bool,
}

/// An MI50.
pub const GFX906: Gpu = Gpu {
    architecture: "gfx906",
    chip_id: 0x66a1,
    waves_per_compute_unit: 40,
    dies: 1,
    has_barrier_values: false,
};

/// An MI300X.
pub const GFX942: Gpu = Gpu {
    architecture: "gfx942",
    chip_id: 0x74a1,
    waves_per_compute_unit: 32,
    dies: 8,
    has_barrier_values: true,
};

/// The GPU that the environment asks for.
pub fn gpu() -> &'static Gpu {
    static CHOSEN: LazyLock<&Gpu> = LazyLock::new(|| {
        let Some(name) = std::env::var_os(GPU_VARIABLE) else { return &GFX906 };
        let known = [&GFX906, &GFX942].into_iter().find(|gpu| name == gpu.architecture);
        known.unwrap_or_else(|| gap(format!("a {GPU_VARIABLE} other than gfx906 or gfx942")))
    });
    &CHOSEN
}

/// How many of them the environment asks for.
pub fn gpu_count() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| {
        let Some(text) = std::env::var_os(GPU_COUNT_VARIABLE) else { return 1 };
        let count = (1..=MOST_GPUS).find(|count| text == count.to_string().as_str());
        count.unwrap_or_else(|| gap(format!("a {GPU_COUNT_VARIABLE} other than 1 or 2")))
    });
    *COUNT
}
