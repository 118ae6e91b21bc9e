//! Exports the software device's functions from the benchmarks that link it, so that HIP finds them.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-benches=-Wl,--export-dynamic-symbol=hsa_*");
    println!("cargo::rustc-link-arg-benches=-Wl,--export-dynamic-symbol=sched_yield");
}
