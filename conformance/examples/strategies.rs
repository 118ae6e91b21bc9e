//! Tests a property of your own on our proptest strategy.
//!
//!     cargo run --example strategies

use graphcts::backends::Cpu;
use graphcts::generate::{self, Feature};
use graphcts::harness::{self, Verdict};
use graphcts::proptest::prop_assert_eq;
use graphcts::proptest::test_runner::TestRunner;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let features = [Feature::Kernel, Feature::Memcpy, Feature::Child, Feature::Update];
    let cases = generate::cases(features.into_iter().collect());
    TestRunner::deterministic().run(&cases, |case| {
        prop_assert_eq!(harness::check(&mut Cpu::new(0), &case)?, Verdict::Pass);
        Ok(())
    })?;
    println!("the property holds");
    Ok(())
}
