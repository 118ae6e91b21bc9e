//! Writing one line of KDL, and the block under it.

use std::fmt::{Display, Write};

/// A line that is being put together.
#[derive(Debug)]
pub struct Line {
    text: String,
    pub block: Vec<Line>,
}

impl Line {
    pub fn new(word: &str) -> Self {
        Self { text: word.to_owned(), block: Vec::new() }
    }

    pub fn argument(mut self, text: impl Display) -> Self {
        self.text.push(' ');
        push_string(&mut self.text, &text.to_string());
        self
    }

    /// A property with a string value.
    pub fn text(mut self, key: &str, text: impl Display) -> Self {
        self = self.raw(key, "");
        push_string(&mut self.text, &text.to_string());
        self
    }

    pub fn optional(self, key: &str, text: Option<impl Display>) -> Self {
        text.into_iter().fold(self, |line, text| line.text(key, text))
    }

    /// A property whose value is already KDL.
    pub fn raw(mut self, key: &str, value: impl Display) -> Self {
        // Writing to a string cannot fail.
        let _ = write!(self.text, " {key}={value}");
        self
    }

    /// A number, unless it is the default.
    pub fn number<N: Display + PartialEq>(self, key: &str, value: N, default: N) -> Self {
        if value == default { self } else { self.raw(key, value) }
    }

    /// A flag, if it is set.
    pub fn flag(self, key: &str, is_set: bool) -> Self {
        if is_set { self.raw(key, "#true") } else { self }
    }

    pub fn with_block(mut self, lines: impl IntoIterator<Item = Self>) -> Self {
        self.block.extend(lines);
        self
    }

    pub fn write(&self, out: &mut String, depth: usize) {
        let indent = "    ".repeat(depth);
        out.extend([&indent, &self.text].map(String::as_str));
        if !self.block.is_empty() {
            out.push_str(" {\n");
            self.block.iter().for_each(|line| line.write(out, depth + 1));
            out.extend([&indent, "}"]);
        }
        out.push('\n');
    }
}

/// Writes `text` bare if it is a simple word, and otherwise in quotes on one line.
fn push_string(out: &mut String, text: &str) {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.'))
        && !matches!(text, "true" | "false" | "null" | "inf" | "nan");
    if is_word {
        return out.push_str(text);
    }
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            _ if c.is_ascii_graphic() || c == ' ' || c.is_alphanumeric() => out.push(c),
            _ => out.extend(c.escape_unicode()),
        }
    }
    out.push('"');
}
