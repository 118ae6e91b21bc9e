//! Reading `expect` lines.

use super::Result;
use super::fields::{Fields, Numbers};
use super::parse::Reader;
use crate::case::{Expect, ExpectCall, ExpectMemory};
use crate::expectations::outcome_words;
use crate::suggest;

/// Reads `bytes="07 ff"` or `words="1 0x1000"`. Words have four bytes and are little-endian.
pub(super) fn bytes(line: &mut Fields) -> Result<Vec<u8>> {
    if let Some(Numbers(words)) = line.get("words")? {
        return Ok(words.into_iter().flat_map(u32::to_le_bytes).collect());
    }
    let text: String = line.require("bytes")?;
    let bytes = text.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).ok());
    bytes.collect::<Option<_>>().ok_or_else(|| {
        line.error_at("bytes", "these are no bytes").help("write them in hex: \"07 ff\"".to_owned())
    })
}

impl Reader<'_> {
    /// Adds an `expect` line to the last step.
    pub fn expect(&mut self, mut line: Fields) -> Result<()> {
        if line.word() != "expect" {
            return Err(line.unknown_word("in this block", ["expect"]));
        }
        let expect = if let Some(buffer) = line.get("buffer")? {
            self.buffer_size(&line, "buffer", &buffer)?;
            Expect::Memory(ExpectMemory {
                buffer,
                offset: line.or("offset", 0)?,
                bytes: bytes(&mut line)?,
            })
        } else if let Some(nodes) = line.get::<String>("calls")? {
            Expect::Calls(self.list(&nodes))
        } else {
            Expect::Call(call(&mut line)?)
        };
        line.finish()?;
        if expect == Expect::Call(ExpectCall::default()) {
            return Err(line
                .error("this `expect` says nothing")
                .help("try `expect success`".to_owned()));
        }
        if let (Some(step), Some(spans)) = (self.case.steps.last_mut(), self.spans.last_mut()) {
            step.expect.push(expect);
            spans.expect.push(line.span());
        }
        Ok(())
    }
}

fn call(line: &mut Fields) -> Result<ExpectCall> {
    let outcome: Option<String> = line.optional_argument()?;
    if let Some(word) = &outcome
        && !outcome_words().any(|known| known == word)
    {
        return Err(line
            .error(format!("`{word}` is no outcome"))
            .help(suggest(word, outcome_words())));
    }
    Ok(ExpectCall {
        outcome,
        rule: line.get("rule")?,
        node: line.get("node")?,
        from: line.get("from")?,
        value: line.get("value")?,
    })
}
