//! Rebuilds the crate when a file of the built-in corpus changes.

fn main() {
    println!("cargo::rerun-if-changed=corpus");
}
