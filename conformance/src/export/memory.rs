//! Buffers in a program, and the checks of memory and host nodes after a sync.

use std::collections::BTreeMap;
use std::ops::Range;

use graphcts_interp::Name;
use graphcts_interp::case::{Buffer, Initial, Space};
use graphcts_interp::op::Op;
use graphcts_interp::prediction::{BufferSight, CallbackSight, Sight};
use graphcts_interp::trace::Callback;

use super::source::{braces, hex, literal};
use super::writer::Writer;
use crate::judge::Symptom;

/// The most bytes that one check spells out.
const SPELT_OUT: usize = 96;
/// The most checks of the order of host nodes after one sync.
const ORDER_CHECKS: usize = 32;
/// The distance between buffers in the symbol, and their alignment.
const GUARD: u32 = 256;

/// How a host node appears in the log.
pub(super) fn label(node: &Name, salt: u32) -> String {
    literal(&format!("{node}:{salt}"))
}

impl Writer<'_> {
    pub fn address(&mut self, buffer: &Name, offset: u32) -> String {
        format!("{} + {offset}", self.variable("buffer", buffer))
    }

    /// Where a buffer starts in the kernels' variable, if it is there.
    pub fn symbol_offset(&self, name: &Name) -> Option<u32> {
        let mut offset = GUARD;
        for buffer in self.case.buffers.iter().filter(|buffer| buffer.space == Space::Symbol) {
            if buffer.name == *name {
                return Some(offset);
            }
            offset += buffer.size.next_multiple_of(GUARD) + GUARD;
        }
        None
    }

    pub fn declare_buffers(&mut self) {
        for (position, Buffer { name, size, space, .. }) in self.case.buffers.iter().enumerate() {
            let (variable, text) = (self.variable("buffer", name), literal(name));
            let value = match self.symbol_offset(name) {
                Some(offset) => format!("part_of_symbol({text}, {offset}, {size})"),
                None if *space == Space::Graph => format!("{{{text}, GRAPH, {size}}}"),
                None => {
                    let space = space.to_string().to_uppercase();
                    let ends = self.prediction.overrun.contains(&position);
                    format!("allocate({text}, {space}, {size}{})", if ends { ", 0" } else { "" })
                }
            };
            self.line(format!("static Buffer {variable} = {value};"));
        }
        for buffer in self.case.buffers.iter().filter(|buffer| buffer.space != Space::Graph) {
            let how = match buffer.initial {
                Initial::Fill(byte) => format!("FILL, {byte}"),
                Initial::Ramp(first) => format!("RAMP, {first:#x}"),
                Initial::Pattern => format!("PATTERN, {:#x}", buffer.pattern_seed()),
            };
            let start = self.variable("start", &buffer.name);
            let variable = self.variable("buffer", &buffer.name);
            self.line(format!("Bytes {start} = initialise({variable}, {how});"));
        }
    }

    pub fn check_sight(&mut self, sight: &Sight) {
        let symptom = self.symptom_at(sight.step);
        if self.has_op(|op| matches!(op, Op::Host(_))) {
            self.check_callbacks(&sight.callbacks, symptom);
        }
        for buffer in &sight.buffers {
            let focus = match symptom {
                Some(Symptom::Bytes { buffer: name, offset, .. }) if *name == buffer.name => {
                    Some(*offset as usize)
                }
                _ => None,
            };
            self.check_buffer(buffer, focus);
        }
        let guarded = self.case.buffers.iter().filter(|buffer| buffer.space != Space::Graph);
        let guarded: Vec<String> = guarded.map(|b| self.variable("buffer", &b.name)).collect();
        if !guarded.is_empty() {
            self.line(format!("expect_guards({});", braces(guarded)));
        }
    }

    /// Checks the known bytes of a buffer. Those from `focus` on are always spelt out.
    fn check_buffer(&mut self, sight: &BufferSight, focus: Option<usize>) {
        let variable = self.variable("buffer", &sight.name);
        let start = self.variable("start", &sight.name);
        let declared = self.case.buffer(&sight.name).filter(|buffer| buffer.space != Space::Graph);
        let mut initial = vec![0; declared.map_or(0, |_| sight.bytes.len())];
        declared.inspect(|buffer| buffer.initialise(&mut initial));
        for range in sight.known().filter(|range| !range.is_empty()) {
            let (Range { start: from, end: to }, bytes) = (range.clone(), &sight.bytes);
            let is_changed = |&offset: &usize| initial.get(offset) != bytes.get(offset);
            let Some(first_changed) = range.clone().find(is_changed) else {
                self.line(format!("expect_unchanged({variable}, {start}, {from}, {to});"));
                continue;
            };
            let first = match focus.filter(|focus| range.contains(focus)) {
                _ if range.len() <= SPELT_OUT => from,
                focus => focus.unwrap_or(first_changed),
            };
            let shown = &bytes[first..to.min(first + SPELT_OUT)];
            self.line(format!("expect_bytes({variable}, {first}, {});", hex(shown)));
            if shown.len() < range.len() {
                let hash = bytes[range].iter().fold(0xcbf2_9ce4_8422_2325, |hash: u64, &byte| {
                    (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
                });
                self.line(format!("expect_hash({variable}, {from}, {to}, {hash:#x});"));
            }
        }
    }

    fn check_callbacks(&mut self, sights: &[CallbackSight], symptom: Option<&Symptom>) {
        let mut nodes: BTreeMap<&Callback, Vec<(usize, &CallbackSight)>> = BTreeMap::new();
        for (number, sight) in sights.iter().enumerate() {
            nodes.entry(&sight.callback).or_default().push((number, sight));
        }
        let label = |callback: &Callback| label(&callback.node, callback.salt);
        let counts = nodes.iter().map(|(callback, runs)| {
            let certain = runs.iter().filter(|(_, run)| run.certain).count();
            format!("{{{}, {certain}, {}}}", label(callback), runs.len())
        });
        self.line(format!("expect_runs({});", braces(counts)));

        // Only the first runs have a bit in `follows`.
        nodes.retain(|_, runs| runs[0].0 < u128::BITS as usize);
        let mut checks = Vec::new();
        for (&second, runs) in &nodes {
            for (&first, earlier) in nodes.iter().filter(|(first, _)| **first != second) {
                let bit = |&(number, _): &(usize, _)| 1u128.checked_shl(number as u32).unwrap_or(0);
                let bits = earlier.iter().map(bit).fold(0, |bits, bit| bits | bit);
                let mut needs: Vec<u32> =
                    runs.iter().map(|(_, run)| (run.follows & bits).count_ones()).collect();
                needs.sort_unstable();
                let seen = Symptom::CallbackOrder { early: second.clone(), late: first.clone() };
                let mut so_far = 0;
                for (run, need) in (1..).zip(needs) {
                    if std::mem::replace(&mut so_far, need) < need {
                        let (first, second) = (label(first), label(second));
                        let check = format!("expect_before({first}, {need}, {second}, {run});");
                        checks.push((symptom != Some(&seen), check));
                    }
                }
            }
        }
        checks.sort_by_key(|&(is_incidental, _)| is_incidental);
        checks.into_iter().take(ORDER_CHECKS).for_each(|(_, check)| self.line(check));
    }
}
