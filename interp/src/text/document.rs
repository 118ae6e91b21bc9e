//! From text to a KDL tree.
//!
//! The parser of the `kdl` crate overflows the stack on a long file that is no KDL, and takes
//! exponential time on some nested blocks. This one stops at the first mistake.

use kdl::{KdlDocument, KdlEntry, KdlIdentifier, KdlNode, KdlValue};

use super::fields::Result;
use super::token::{Kind, Token, Tokens};
use super::{Span, SyntaxError};
use crate::limits;

/// Parses KDL within the limits on size and nesting. Type annotations are refused.
pub fn read_document(text: &str) -> Result<KdlDocument> {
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
    fn nodes(&mut self, depth: usize) -> Result<KdlDocument> {
        let mut document = KdlDocument::new();
        loop {
            self.skip_terminators()?;
            if matches!(self.ahead.kind, Kind::Close | Kind::End) {
                return Ok(document);
            }
            let is_comment = self.take_slashdash()?;
            let node = self.node(depth)?;
            document.nodes_mut().extend((!is_comment).then_some(node));
        }
    }

    fn node(&mut self, depth: usize) -> Result<KdlNode> {
        let (value, mut span) = self.value()?;
        let mut node = KdlNode::new(self.identifier(value, span.clone())?);
        while !matches!(self.ahead.kind, Kind::Terminator | Kind::Close | Kind::End) {
            let is_comment = self.take_slashdash()?;
            let has_room = is_comment || node.children().is_none();
            if has_room && self.ahead.kind == Kind::Open {
                let block = self.block(depth + 1)?;
                if !is_comment {
                    node.set_children(block);
                }
            } else if has_room && (is_comment || self.ahead.is_spaced) {
                let entry = self.entry()?;
                span.end = entry.span().offset() + entry.span().len();
                node.entries_mut().extend((!is_comment).then_some(entry));
            } else {
                let error = self.tokens.invalid(self.ahead.span.start);
                let help = "a block ends its line: go on in a new one, or after `;`".to_owned();
                return Err(if has_room { error } else { error.help(help) });
            }
        }
        node.set_span(span);
        Ok(node)
    }

    fn block(&mut self, depth: usize) -> Result<KdlDocument> {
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

    /// An argument or a property.
    fn entry(&mut self) -> Result<KdlEntry> {
        let (first, mut span) = self.value()?;
        let mut entry = if self.ahead.kind == Kind::Equals {
            let key = self.identifier(first, span.clone())?;
            let equals = self.take()?.span;
            if !matches!(self.ahead.kind, Kind::Value(_)) {
                return Err(self.tokens.invalid(equals.start));
            }
            let (value, value_span) = self.value()?;
            span.end = value_span.end;
            KdlEntry::new_prop(key, value)
        } else {
            KdlEntry::new(first)
        };
        entry.set_span(span);
        Ok(entry)
    }

    fn value(&mut self) -> Result<(KdlValue, Span)> {
        match self.take()? {
            Token { kind: Kind::Value(value), span, .. } => Ok((value, span)),
            other => Err(self.tokens.invalid(other.span.start)),
        }
    }

    fn identifier(&self, value: KdlValue, span: Span) -> Result<KdlIdentifier> {
        let KdlValue::String(name) = value else {
            return Err(self.tokens.invalid(span.start).help("a name must come here".to_owned()));
        };
        let mut identifier = KdlIdentifier::from(name);
        identifier.set_span(span);
        Ok(identifier)
    }
}
