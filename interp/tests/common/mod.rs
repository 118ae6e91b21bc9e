//! What the tests share.

// Each test file uses its own part of this.
#![allow(dead_code)]

use graphcts_interp::case::Case;
use graphcts_interp::kernels::scramble;
use graphcts_interp::prediction::Prediction;
use graphcts_interp::rules::Rule;
use graphcts_interp::{Undefined, expectations, predict, text};

/// The case with these lines.
pub fn case(lines: &str) -> Case {
    let parsed = text::parse(&format!("format 1\ncase test {{\n{lines}\n}}"));
    parsed.unwrap_or_else(|error| panic!("{error} in\n{lines}")).remove(0).case
}

/// Asserts that the case is defined and that its `expect` lines hold.
#[track_caller]
pub fn defined(lines: &str) -> Prediction {
    let case = case(lines);
    let prediction = match predict(&case) {
        Ok(prediction) => prediction,
        Err(undefined) => panic!("{undefined} in\n{lines}"),
    };
    assert_eq!(expectations::unmet(&case, &prediction), [], "{lines}");
    prediction
}

/// Asserts that the case is undefined under `rule`.
#[track_caller]
pub fn undefined(rule: Rule, lines: &str) -> Undefined {
    let Err(undefined) = predict(&case(lines)) else { panic!("this is defined:\n{lines:.2000}") };
    assert_eq!(undefined.rule, rule, "{undefined} in\n{lines:.2000}");
    undefined
}

/// Asserts that the case breaks `rule` with `wrong` in place of its `@`, and is defined with `right`.
#[track_caller]
pub fn twins(rule: Rule, lines: &str, wrong: &str, right: &str) -> Undefined {
    defined(&lines.replace('@', right));
    undefined(rule, &lines.replace('@', wrong))
}

/// A line for each number from 1 to `count`.
pub fn repeat(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|index| line(index) + "\n").collect()
}

/// Seeded random numbers.
pub struct Random(u32);

impl Random {
    pub fn new(seed: u32) -> Self {
        Self(scramble(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9);
        scramble(self.0) as usize % bound
    }

    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }
}
