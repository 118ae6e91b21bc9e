//! From text to a KDL tree.
//!
//! The parser of the `kdl` crate overflows the stack on a long file that is no KDL, and takes
//! exponential time on some nested blocks. This one stops at the first mistake. Its tree keeps no
//! formatting either, with which the largest file would take gigabytes.

use std::ops::Range;

use kdl::KdlValue;

use super::token::{Kind, Token, Tokens};
use super::{Result, Span, SyntaxError};
use crate::{Name, limits};

/// One line, with its block.
#[derive(Debug)]
pub struct Node {
    pub(super) word: Name,
    /// Without the block.
    pub(super) place: Place,
    pub(super) entries: Box<[Entry]>,
    pub(super) block: Box<[Node]>,
}

/// An argument or a property.
#[derive(Debug)]
pub(super) struct Entry {
    pub key: Option<Name>,
    pub value: KdlValue,
    pub place: Place,
}

/// A span in half the room. The limit on the bytes of a file makes it fit.
#[derive(Debug)]
pub(super) struct Place(Range<u32>);

impl Place {
    fn new(span: Span) -> Self {
        Self(span.start as u32..span.end as u32)
    }

    pub fn span(&self) -> Span {
        self.0.start as usize..self.0.end as usize
    }
}

/// Parses KDL within the limits on size and nesting. Type annotations are refused.
pub fn read_document(text: &str) -> Result<Box<[Node]>> {
    if text.len() > limits::FILE_BYTES {
        let message = format!("the file is past the limit of {} bytes", limits::FILE_BYTES);
        return Err(SyntaxError::new(0..0, message));
    }
    let mut tokens = Tokens::new(text)?;
    let mut parser = Parser { ahead: tokens.next()?, tokens };
    let document = parser.nodes(0)?;
    match parser.ahead.kind {
        Kind::End => Ok(document),
        _ => Err(SyntaxError::new(parser.ahead.span, "this `}` closes nothing")),
    }
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    ahead: Token,
}

impl Parser<'_> {
    fn take(&mut self) -> Result<Token> {
        Ok(std::mem::replace(&mut self.ahead, self.tokens.next()?))
    }

    /// Takes a `/-`, if one comes next, and the line breaks after it.
    fn take_slashdash(&mut self) -> Result<bool> {
        let is_there = self.ahead.kind == Kind::Slashdash;
        if is_there {
            self.take()?;
            self.skip_terminators()?;
        }
        Ok(is_there)
    }

    fn skip_terminators(&mut self) -> Result<()> {
        while self.ahead.kind == Kind::Terminator {
            self.take()?;
        }
        Ok(())
    }

    /// The nodes up to the next `}` or the end of the text.
    fn nodes(&mut self, depth: usize) -> Result<Box<[Node]>> {
        let mut nodes = Vec::new();
        loop {
            self.skip_terminators()?;
            if matches!(self.ahead.kind, Kind::Close | Kind::End) {
                return Ok(nodes.into());
            }
            let is_comment = self.take_slashdash()?;
            let node = self.node(depth)?;
            nodes.extend((!is_comment).then_some(node));
        }
    }

    fn node(&mut self, depth: usize) -> Result<Node> {
        let (value, mut span) = self.value()?;
        let word = self.name(value, &span)?;
        let (mut entries, mut block) = (Vec::new(), None);
        while !matches!(self.ahead.kind, Kind::Terminator | Kind::Close | Kind::End) {
            let is_comment = self.take_slashdash()?;
            let has_room = is_comment || block.is_none();
            if has_room && self.ahead.kind == Kind::Open {
                let nodes = self.block(depth + 1)?;
                if !is_comment {
                    block = Some(nodes);
                }
            } else if has_room && (is_comment || self.ahead.is_spaced) {
                let entry = self.entry()?;
                if !is_comment {
                    span.end = entry.place.span().end;
                    entries.push(entry);
                }
            } else {
                let error = self.tokens.invalid(self.ahead.span.start);
                let help = "a block ends its line: go on in a new one, or after `;`".to_owned();
                return Err(if has_room { error } else { error.help(help) });
            }
        }
        let (entries, block) = (entries.into(), block.unwrap_or_default());
        Ok(Node { word, place: Place::new(span), entries, block })
    }

    fn block(&mut self, depth: usize) -> Result<Box<[Node]>> {
        let brace = self.take()?.span;
        if depth > limits::BRACE_DEPTH {
            let message = format!("blocks are more than {} deep", limits::BRACE_DEPTH);
            let help = "graphs refer to each other by name, so files stay flat".to_owned();
            return Err(SyntaxError::new(brace, message).help(help));
        }
        let block = self.nodes(depth)?;
        match self.take()?.kind {
            Kind::Close => Ok(block),
            _ => Err(SyntaxError::new(brace, "this `{` is never closed")),
        }
    }

    fn entry(&mut self) -> Result<Entry> {
        let (first, span) = self.value()?;
        if self.ahead.kind != Kind::Equals {
            return Ok(Entry { key: None, value: first, place: Place::new(span) });
        }
        let key = self.name(first, &span)?;
        let equals = self.take()?.span;
        if !matches!(self.ahead.kind, Kind::Value(_)) {
            return Err(self.tokens.invalid(equals.start));
        }
        let (value, last) = self.value()?;
        Ok(Entry { key: Some(key), value, place: Place::new(span.start..last.end) })
    }

    fn value(&mut self) -> Result<(KdlValue, Span)> {
        match self.take()? {
            Token { kind: Kind::Value(value), span, .. } => Ok((value, span)),
            other => Err(self.tokens.invalid(other.span.start)),
        }
    }

    fn name(&self, value: KdlValue, span: &Span) -> Result<Name> {
        match value {
            KdlValue::String(name) => Ok(name.into()),
            _ => Err(self.tokens.invalid(span.start).help("a name must come here".to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use kdl::{KdlDocument, KdlNode};

    use super::*;

    fn is_alike(ours: &[Node], theirs: Option<&KdlDocument>) -> bool {
        let theirs = theirs.map_or(&[][..], KdlDocument::nodes);
        let is_same = |(our, their): (&Node, &KdlNode)| {
            let entries = their.iter().map(|it| (it.name().map(|name| name.value()), it.value()));
            our.word == their.name().value()
                && our.entries.iter().map(|it| (it.key.as_deref(), &it.value)).eq(entries)
                && is_alike(&our.block, their.children())
        };
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_same)
    }

    #[test]
    fn what_the_kdl_crate_reads_too_is_read_alike() {
        let pieces = [
            "a",
            "b-c",
            " ",
            " ",
            " ",
            " ",
            "\n",
            ";",
            "=",
            "{",
            "}",
            "1",
            "0x1f",
            "-2",
            "1e3",
            "#true",
            "\"x y\"",
            "\"\\n\"",
            "#\"r\"#",
            "/-",
            "/*c*/",
            "//c\n",
            "\\\n",
            "é",
            "\"\"\"\n m\n \"\"\"",
        ];
        let mut numbers = (0..).map(|draw| crate::kernels::scramble(draw) as usize);
        let mut compared = 0;
        for round in 0..30_000 {
            let picked = numbers.by_ref().take(round % 8).map(|n| pieces[n % pieces.len()]);
            let file = format!("n {}", picked.collect::<String>());
            if let (Ok(ours), Ok(theirs)) = (read_document(&file), KdlDocument::parse_v2(&file)) {
                assert!(is_alike(&ours, Some(&theirs)), "{file:?}");
                compared += 1;
            }
        }
        assert!(compared > 5000, "{compared}");
    }
}
