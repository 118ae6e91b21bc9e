//! C++ as text: lines, identifiers and string literals.

use std::collections::{BTreeMap, HashSet};

const LINE_LENGTH: usize = 110;

/// The lines of a function.
#[derive(Default)]
pub(super) struct Source {
    lines: Vec<Line>,
    identifiers: HashSet<String>,
    /// By type, the handles. They are declared together at the top.
    handles: BTreeMap<String, Vec<String>>,
    /// The line that opened each block which is still open.
    blocks: Vec<usize>,
}

struct Line {
    text: String,
    /// The line is dropped unless a later one has this word.
    only_for: Option<String>,
}

impl Source {
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        let text = format!("{}{}", "  ".repeat(self.blocks.len() + 1), text.as_ref());
        self.lines.push(Line { text: text.trim_end().to_owned(), only_for: None });
    }

    /// Defines a variable, if it turns out to be used.
    pub fn define_if_used(&mut self, kind: &str, variable: &str, value: &str) {
        self.line(format!("{kind} {variable} = {value};").replacen(
            "* ",
            "*",
            usize::from(kind.ends_with('*')),
        ));
        if let Some(line) = self.lines.last_mut() {
            line.only_for = Some(variable.to_owned());
        }
    }

    /// Adds short statements that belong together, as many to a line as fit.
    pub fn statements(&mut self, statements: impl IntoIterator<Item = String>) {
        fill(statements).iter().for_each(|line| self.line(line));
    }

    pub fn declare_handle(&mut self, c_type: &str, variable: &str) {
        self.handles.entry(c_type.to_owned()).or_default().push(variable.to_owned());
    }

    pub fn open(&mut self) {
        self.line("{");
        self.blocks.push(self.lines.len() - 1);
    }

    /// A block of at most one line has no variables of its own, and needs no braces.
    pub fn close(&mut self) {
        match self.blocks.pop() {
            Some(start) if self.lines.len() <= start + 2 => {
                self.lines.remove(start);
                self.lines[start..].iter_mut().for_each(|line| line.text.replace_range(..2, ""));
            }
            _ => self.line("}"),
        }
    }

    /// A new identifier that recalls `name`. The `kind` keeps it clear of keywords and macros.
    pub fn identifier(&mut self, kind: &str, name: &str) -> String {
        let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty());
        let words: Vec<&str> = [kind].into_iter().chain(words).collect();
        // In lower case and without this word, renaming for HIP cannot touch it.
        let mut stem = words.join("_").to_ascii_lowercase().replace("cuda", "cu_da");
        stem.truncate(48);
        if !self.identifiers.insert(stem.clone()) {
            stem = format!("{stem}_N{}", self.identifiers.len());
            self.identifiers.insert(stem.clone());
        }
        stem
    }

    pub fn finish(self) -> String {
        let mut used = HashSet::new();
        let mut kept = Vec::new();
        for line in self.lines.iter().rev() {
            if line.only_for.as_ref().is_none_or(|word| used.contains(word.as_str())) {
                used.extend(words(&line.text));
                kept.push(line.text.as_str());
            }
        }
        kept.reverse();
        kept.dedup_by(|line, previous| line.is_empty() && previous.is_empty());
        let declarations = self.handles.iter().flat_map(|(c_type, variables)| {
            let lines = fill(variables.iter().map(|variable| format!("{variable}{{}},")));
            lines
                .into_iter()
                .map(move |line| format!("  {c_type} {};\n", line.trim_end_matches(',')))
        });
        declarations.collect::<String>() + kept.join("\n").trim_matches('\n')
    }
}

/// `parts` with spaces between them, in lines that are not too long.
fn fill(parts: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for part in parts {
        match lines.last_mut() {
            Some(line) if line.len() + part.len() < LINE_LENGTH - 16 => line.extend([" ", &part]),
            _ => lines.push(part),
        }
    }
    lines
}

/// The identifiers and numbers in `code`, outside comments.
pub(super) fn words(code: &str) -> impl Iterator<Item = &str> {
    let lines = code.lines().map(|line| line.split("//").next().unwrap_or(line));
    lines.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
}

/// `text` as a string literal, which is also harmless in a comment and safe from renaming for HIP.
pub(super) fn literal(text: &str) -> String {
    let mut literal = String::from('"');
    for (position, byte) in text.bytes().enumerate() {
        let starts_a_cuda_name = matches!(text.get(position..position + 2), Some("cu" | "CU"));
        match byte {
            b' ' | b'-' | b'_' | b'.' | b':' => literal.push(byte.into()),
            _ if byte.is_ascii_alphanumeric() && !starts_a_cuda_name => literal.push(byte.into()),
            _ => literal += &format!("\\{byte:03o}"),
        }
    }
    literal + "\""
}

/// `bytes` as a list that `Bytes` can be made from.
pub(super) fn hex(bytes: &[u8]) -> String {
    let digits = |line: &[u8]| line.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>();
    let lines: Vec<String> = bytes.chunks(16).map(|line| digits(line).join(", ")).collect();
    format!("{{{}}}", lines.join(",\n      "))
}

/// `items` between braces.
pub(super) fn braces(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    format!("{{{}}}", items.join(", "))
}
