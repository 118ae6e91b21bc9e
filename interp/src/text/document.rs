//! From text to a KDL tree, with the limits and the help that the KDL parser lacks.

use kdl::{KdlDocument, KdlError};

use super::SyntaxError;
use crate::limits;

/// Parses KDL within the limits on size and nesting.
pub fn read_document(text: &str) -> Result<KdlDocument, SyntaxError> {
    if text.len() > limits::FILE_BYTES {
        let message = format!("the file is past the limit of {} bytes", limits::FILE_BYTES);
        return Err(SyntaxError::new(0..0, message));
    }
    check_nesting(text)?;
    KdlDocument::parse_v2(text).map_err(|error| explain(text, &error))
}

/// The parser recurses on blocks and on comments, so their depth is checked before it runs.
fn check_nesting(text: &str) -> Result<(), SyntaxError> {
    let bytes = text.as_bytes();
    let (mut open, mut comments, mut at) = (Vec::new(), 0, 0);
    while let Some(rest) = bytes.get(at..).filter(|rest| !rest.is_empty()) {
        let start = at;
        at += match rest {
            [b'/', b'*', ..] => {
                comments += 1;
                2
            }
            [b'*', b'/', ..] if comments > 0 => {
                comments -= 1;
                2
            }
            _ if comments > 0 => 1,
            [b'/', b'/', ..] => rest.iter().take_while(|&&b| b != b'\n' && b != b'\r').count(),
            [b'"' | b'#', ..] => string_length(rest)
                .ok_or_else(|| SyntaxError::new(start..start + 1, "this string is never closed"))?,
            [b'{', ..] => {
                open.push(start);
                1
            }
            [b'}', ..] => open
                .pop()
                .map(|_| 1)
                .ok_or_else(|| SyntaxError::new(start..start + 1, "this `}` closes nothing"))?,
            _ => 1,
        };
        if open.len() + comments > limits::BRACE_DEPTH {
            let message = format!("blocks or comments are more than {} deep", limits::BRACE_DEPTH);
            let help = "graphs refer to each other by name, so files stay flat".to_owned();
            return Err(SyntaxError::new(start..start + 1, message).help(help));
        }
    }
    match open.pop() {
        Some(brace) => Err(SyntaxError::new(brace..brace + 1, "this `{` is never closed")),
        None => Ok(()),
    }
}

/// The length of the quoted or raw string at the start of `rest`, or of the `#` signs of a keyword.
fn string_length(rest: &[u8]) -> Option<usize> {
    let hashes = rest.iter().take_while(|&&byte| byte == b'#').count();
    let quotes = match &rest[hashes..] {
        [b'"', b'"', b'"', ..] => 3,
        [b'"', ..] => 1,
        _ => return Some(hashes),
    };
    let closing = [&b"\"\"\""[..quotes], &rest[..hashes]].concat();
    let mut at = hashes + quotes;
    while !rest.get(at..)?.starts_with(&closing) {
        match rest.get(at)? {
            b'\\' if hashes == 0 => at += 2,
            b'\n' if quotes == 1 => return None,
            _ => at += 1,
        }
    }
    Some(at + closing.len())
}

fn explain(text: &str, error: &KdlError) -> SyntaxError {
    let first = error.diagnostics.first();
    let (start, length) = first.map_or((0, 0), |d| (d.span.offset(), d.span.len()));
    let end = text.floor_char_boundary(start + length);
    let start = text.floor_char_boundary(start);
    // A span over several lines begins at an enclosing block. Only its end is near the fault.
    let near = if text[start..end].contains('\n') { text[..end].trim_end().len() } else { start };
    let is_blank = |c: char| c.is_whitespace() || matches!(c, ';' | '{' | '}');
    let before = text[..near].trim_end_matches(|c| !is_blank(c)).len();
    let after = text.len() - text[near..].trim_start_matches(|c| !is_blank(c)).len();
    let word = &text[before..after];

    let value = word.split_once('=').map_or(word, |(_, value)| value);
    let help = match value.to_lowercase().trim_start_matches('#') {
        keyword @ ("true" | "false" | "null") => format!("write `#{keyword}`"),
        "" if word.ends_with('=') => "give a value right after `=`".to_owned(),
        _ if value.starts_with(|c: char| c.is_ascii_digit()) => {
            "a number has no unit: write 4096 or 0x1000 for 4 KiB, and quote a list".to_owned()
        }
        _ => "put a value in double quotes if it holds spaces, slashes or brackets".to_owned(),
    };
    let shown: String = word.chars().take(40).flat_map(char::escape_debug).collect();
    SyntaxError::new(before..after, format!("`{shown}` is not valid KDL here")).help(help)
}
