//! The names of users' kernels, for people.

/// The most characters of a name that is shown.
const LONGEST: usize = 56;

fn demangled(name: &str) -> String {
    let symbol = cpp_demangle::Symbol::new(name.as_bytes()).ok().filter(|_| name.starts_with("_Z"));
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.to_owned())
}

/// The signature of a kernel, or its [`bare`] name if that is too long.
pub fn readable(name: &str) -> String {
    Some(demangled(name)).filter(|it| it.len() <= LONGEST).unwrap_or_else(|| bare(name))
}

/// The function alone, without namespaces, templates and parameters. It is fit to name a node.
pub fn bare(name: &str) -> String {
    let (mut outside, mut depth) = (String::new(), 0_usize);
    for c in demangled(name).chars() {
        match c {
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ => outside.extend((depth == 0).then_some(c)),
        }
    }
    let words = outside.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    // Rust ends its symbols with a hash.
    let is_hash = |word: &str| {
        word.len() == 17
            && word.strip_prefix('h').is_some_and(|it| u64::from_str_radix(it, 16).is_ok())
    };
    let last = words
        .rev()
        .find(|word| !["", "const"].contains(word) && !is_hash(word))
        .unwrap_or("kernel");
    last.chars().take(LONGEST).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_bare_name_is_that_of_the_function() {
        let names = [
            ("_Z5scaleIfEvPT_S0_", "scale"),
            ("_ZN2at6native4fillEPf", "fill"),
            ("_ZN12_GLOBAL__N_14stepEv", "step"),
            ("triton_poi_0", "triton_poi_0"),
            ("_ZNK6Solver4stepEv", "step"),
            ("_ZN6solver4step17h9132165e6b276947E", "step"),
            ("<>", "kernel"),
        ];
        for (name, bare) in names {
            assert_eq!(super::bare(name), bare);
        }
    }
}
