//! Compiles this crate a second time, as the shared library that `LIBRARY` holds.
//!
//! `cargo install` installs only executables, so the library has to travel inside one.

use std::env;
use std::error::Error;
use std::path::Path;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-check-cfg=cfg(preloaded)");
    let library = Path::new(&env::var("OUT_DIR")?).join("recorder.so");
    let target = env::var("TARGET")?;
    if !(target.starts_with("x86_64-") && target.ends_with("-linux-gnu")) {
        return Ok(std::fs::write(library, [])?);
    }
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(["src/lib.rs", "--crate-name=graphcts_recorder", "--crate-type=cdylib"]);
    rustc.args(["--edition=2024", "--cfg=preloaded", "--cap-lints=allow", "--target", &target]);
    rustc.args(["-Copt-level=2", "-Cstrip=symbols", "-o"]).arg(library);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    if rustc.status()?.success() { Ok(()) } else { Err("the recorder did not compile".into()) }
}
