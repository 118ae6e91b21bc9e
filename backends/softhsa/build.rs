//! Gives the shared library the name of AMD's HSA runtime. Once it is preloaded, the dynamic
//! loader then takes it for that runtime and looks no further.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhsa-runtime64.so.1");
}
