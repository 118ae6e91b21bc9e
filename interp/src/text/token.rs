//! Cutting KDL text into tokens.
//!
//! The `kdl` crate decodes the values, one at a time and only once their outline is known to be
//! right: it recurses for each mistake that it recovers from, and would overflow the stack.

use kdl::{KdlEntry, KdlValue};

use super::{Result, Span, SyntaxError};

#[derive(Debug, PartialEq)]
pub(super) enum Kind {
    Value(KdlValue),
    Equals,
    Open,
    Close,
    /// A line break or a semicolon.
    Terminator,
    /// `/-`, which comments out what follows it.
    Slashdash,
    End,
}

#[derive(Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub span: Span,
    /// Whether space or a comment comes before it.
    pub is_spaced: bool,
}

pub(super) struct Tokens<'a> {
    text: &'a str,
    at: usize,
}

fn is_newline(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_space(c: char) -> bool {
    c.is_whitespace() && !is_newline(c)
}

/// Control characters, and those that change the direction of text or hide in it.
fn is_forbidden(c: char) -> bool {
    matches!(c, '\0'..='\x08' | '\x0e'..='\x1f' | '\x7f' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn ends_word(c: char) -> bool {
    c.is_whitespace() || "\\/(){};[]\"#=".contains(c)
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let at = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        if let Some((offset, found)) = text[at..].match_indices(is_forbidden).next() {
            let message = format!("the character `{}` is not valid KDL", found.escape_debug());
            return Err(SyntaxError::new(at + offset..at + offset + found.len(), message));
        }
        Ok(Self { text, at })
    }

    pub fn next(&mut self) -> Result<Token> {
        let before = self.at;
        self.skip_space()?;
        let (start, rest) = (self.at, self.rest());
        let (kind, length) = match rest.chars().next() {
            None => (Kind::End, 0),
            Some('=') => (Kind::Equals, 1),
            Some('{') => (Kind::Open, 1),
            Some('}') => (Kind::Close, 1),
            Some(c) if c == ';' || is_newline(c) => (Kind::Terminator, c.len_utf8()),
            Some('/') if rest.starts_with("/-") => (Kind::Slashdash, 2),
            Some(_) if rest.trim_start_matches('#').starts_with('"') => self.string()?,
            Some(_) => self.word()?,
        };
        self.at += length;
        Ok(Token { kind, span: start..self.at, is_spaced: start > before })
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Skips spaces, comments and line breaks that a backslash escapes.
    fn skip_space(&mut self) -> Result<()> {
        let mut backslash = None;
        loop {
            let rest = self.rest();
            self.at += match (rest.chars().next(), backslash) {
                (Some(c), _) if is_space(c) => c.len_utf8(),
                _ if rest.starts_with("//") => rest.find(is_newline).unwrap_or(rest.len()),
                _ if rest.starts_with("/*") => self.comment_length()?,
                (Some('\\'), None) => {
                    backslash = Some(self.at);
                    1
                }
                (Some(c), Some(_)) if is_newline(c) => {
                    backslash = None;
                    if rest.starts_with("\r\n") { 2 } else { c.len_utf8() }
                }
                (Some(_), Some(at)) => return Err(self.invalid(at)),
                _ => return Ok(()),
            };
        }
    }

    fn comment_length(&self) -> Result<usize> {
        let (bytes, mut length, mut depth) = (self.rest().as_bytes(), 2, 1);
        while depth > 0 {
            (length, depth) = match bytes[length..] {
                [b'/', b'*', ..] => (length + 2, depth + 1),
                [b'*', b'/', ..] => (length + 2, depth - 1),
                [_, ..] => (length + 1, depth),
                [] => return Err(self.error(2, "this comment is never closed")),
            };
        }
        Ok(length)
    }

    /// A bare string, a number or a keyword.
    fn word(&self) -> Result<(Kind, usize)> {
        let rest = self.rest();
        let hash = usize::from(rest.starts_with('#'));
        let word = &rest[..rest[hash..].find(ends_word).map_or(rest.len(), |end| hash + end)];
        let is_name = word.starts_with(|c: char| c.is_ascii_alphabetic())
            && !matches!(word, "true" | "false" | "null" | "inf" | "nan");
        let value = match word.parse() {
            _ if is_name => Some(KdlValue::String(word.to_owned())),
            Ok(number) => Some(KdlValue::Integer(number)),
            Err(_) => decode(word),
        };
        Ok((Kind::Value(value.ok_or_else(|| self.invalid(self.at))?), word.len()))
    }

    /// A quoted or raw string, on one line or on several.
    fn string(&self) -> Result<(Kind, usize)> {
        let rest = self.rest();
        let hashes = rest.len() - rest.trim_start_matches('#').len();
        let quotes = if rest[hashes..].starts_with("\"\"\"") { "\"\"\"" } else { "\"" };
        let (closing, start) = ([quotes, &rest[..hashes]].concat(), hashes + quotes.len());
        let mut end = start;
        while !rest[end..].starts_with(&closing) {
            end += match rest[end..].chars().next() {
                Some('\\') if hashes == 0 => escape_length(&rest[end..]).ok_or_else(|| {
                    let at = self.at + end;
                    SyntaxError::new(at..at + 1, "this is no escape")
                        .help("write `\\\\` for a backslash".to_owned())
                })?,
                Some(c) if quotes.len() > 1 || !is_newline(c) => c.len_utf8(),
                _ => return Err(self.error(1, "this string is never closed")),
            };
        }
        let (body, length) = (&rest[start..end], end + closing.len());
        let value = match quotes.len() {
            1 if hashes > 0 || !body.contains('\\') => Some(KdlValue::String(body.to_owned())),
            3 if !is_indented(body) => None,
            _ => decode(&rest[..length]),
        };
        let help =
            "both `\"\"\"` stand beside a line break, and all lines are indented like the last";
        let malformed = || self.error(start, "this string is malformed").help(help.to_owned());
        Ok((Kind::Value(value.ok_or_else(malformed)?), length))
    }

    fn error(&self, length: usize, message: &str) -> SyntaxError {
        SyntaxError::new(self.at..self.at + length, message)
    }

    /// The error for whatever is written around `at`, with the likeliest cure.
    pub fn invalid(&self, at: usize) -> SyntaxError {
        let (before, after) = self.text.split_at(at);
        let is_blank = |c: char| c.is_whitespace() || matches!(c, ';' | '{' | '}');
        let start = before.trim_end_matches(|c| !is_blank(c)).len();
        let end = self.text.len() - after.trim_start_matches(|c| !is_blank(c)).len();
        let span = start..if end == start { self.text.ceil_char_boundary(end + 1) } else { end };
        let word = &self.text[span.clone()];

        let value = word.split_once('=').map_or(word, |(_, value)| value);
        let help = match value.to_lowercase().trim_start_matches('#') {
            keyword @ ("true" | "false" | "null") => format!("write `#{keyword}`"),
            "" if word.ends_with('=') => "give a value right after `=`".to_owned(),
            "" if word.starts_with('#') => "a comment begins with `//`".to_owned(),
            "{" => "a block begins on the line that it belongs to".to_owned(),
            _ if value.starts_with(|c: char| c.is_ascii_digit()) => {
                "a number has no unit: write 4096 or 0x1000 for 4 KiB, and quote a list".to_owned()
            }
            _ => "put a value in double quotes if it holds spaces, slashes or brackets".to_owned(),
        };
        let shown: String = word.chars().take(40).flat_map(char::escape_debug).collect();
        SyntaxError::new(span, format!("`{shown}` is not valid KDL here")).help(help)
    }
}

fn decode(token: &str) -> Option<KdlValue> {
    KdlEntry::parse(token).ok().map(|entry| entry.value().clone())
}

/// The length of the escape that `text` starts with, if KDL has it.
fn escape_length(text: &str) -> Option<usize> {
    let rest = &text[1..];
    if let Some(digits) = rest.strip_prefix("u{") {
        let count = digits.bytes().take_while(u8::is_ascii_hexdigit).count();
        char::from_u32(u32::from_str_radix(&digits[..count], 16).ok()?)?;
        return (count <= 6 && digits[count..].starts_with('}')).then_some(count + 4);
    }
    if rest.starts_with(['n', 'r', 't', 'b', 'f', 's', '"', '\\']) {
        return Some(2);
    }
    rest.starts_with(char::is_whitespace).then(|| text.len() - rest.trim_start().len())
}

/// Whether the lines between triple quotes are indented at least like the closing ones.
fn is_indented(body: &str) -> bool {
    let Some((lines, indent)) = body.rsplit_once(is_newline) else { return false };
    body.starts_with(is_newline)
        && indent.chars().all(is_space)
        && !lines.trim_end().ends_with('\\')
        && lines.split(is_newline).all(|line| line.starts_with(indent) || line.trim().is_empty())
}
