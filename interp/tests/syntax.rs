//! Mistakes in case files: each gets a message, a place and, where one is likely, a cure.

mod common;

use common::{Random, case};
use graphcts_interp::case::Route;
use graphcts_interp::text::{self, SyntaxError};
use graphcts_interp::{expectations, predict, route};

fn error(file: &str) -> SyntaxError {
    text::parse(file).err().unwrap_or_else(|| panic!("this is read:\n{file:.200}"))
}

#[test]
fn mistakes_in_a_line() {
    // The line, the text that is pointed at, and part of the message or help.
    for (line, place, advice) in [
        ("buffer b sise=4", "sise=4", "did you mean `size`?"),
        ("buffer b size=4 spcae=pinned", "spcae=pinned", "did you mean `space`?"),
        ("buffer b Size=4", "Size=4", "did you mean `size`?"),
        ("Buffer b size=4", "Buffer b size=4", "did you mean `buffer`?"),
        ("buffer b size=4 space=Pinned", "space=Pinned", "did you mean `pinned`?"),
        ("buffer b size=4 separate=true", "separate=true", "write `#true`"),
        ("buffer b size=4 separate=#True", "separate=#True", "write `#true`"),
        ("buffer b size=4 separate=1", "separate=1", "write `#true` or `#false`"),
        ("buffer b size=4 size=8", "size=8", "`size` is given twice"),
        ("buffer b size=4KiB", "size=4KiB", "a number has no unit"),
        ("buffer b size=\"4\"", "size=\"4\"", "without quotes"),
        ("buffer b size=-4", "size=-4", "from 0 to 4294967295"),
        ("buffer b size=1.5", "size=1.5", "a whole number"),
        ("buffer b size=1099511627776", "size=1099511627776", "from 0 to 4294967295"),
        ("buffer b size=", "size=", "give a value right after `=`"),
        ("buffer b", "buffer b", "needs `size=`"),
        ("buffer a size=4", "buffer a size=4", "declared twice"),
        ("buffer b size=(u8)4", "size=(u8)4", "is not valid KDL"),
        ("graph g { memset m dst=b value=1 }", "dst=b", "no buffer `b`"),
        ("graph g { empty n after=a b }", "b", "put a list in double quotes"),
        ("graph g { kernl n fn=nop }", "kernl n fn=nop", "did you mean `kernel`?"),
        ("graph g { if n handle=h then=b }", "if n handle=h then=b", "has no `graph` block"),
        ("graph g {} sync", "sync", "a block ends its line"),
        ("graph g\n{ empty n }", "{", "a block begins on the line"),
        ("disable x node=nested/work", "node=nested/work", "in double quotes"),
        ("sync { expect sucess }", "expect sucess", "did you mean `success`?"),
        ("sync { expect rule=edge.uniqe }", "rule=edge.uniqe", "did you mean `edge.unique`?"),
        ("sync { expect }", "expect", "says nothing"),
        ("write a bytes=\"7 xy\"", "bytes=\"7 xy\"", "in hex"),
        ("write a bytes=\"07", "\"", "never closed"),
        ("launch \"a\\qb\"", "\\", "no escape"),
        ("# a remark", "#", "a comment begins with `//`"),
        ("/* a remark", "/*", "never closed"),
        ("sync }", "}", "closes nothing"),
    ] {
        let file = format!("format 1\ncase c {{\nbuffer a size=4\n{line}\n}}\n");
        let SyntaxError { message, span, help, .. } = error(&file);
        let said = format!("{message}: {}", help.unwrap_or_default());
        assert!(said.contains(advice), "{line}: {said}");
        assert_eq!(&file[span], place, "{line}: {said}");
    }
}

#[test]
fn mistakes_in_a_file() {
    for (file, message) in [
        ("", "the file is empty"),
        ("case c {}", "`case` comes before any `format` line"),
        ("format 1", "the file holds no case"),
        ("format 2\ncase c { novelty }", "the file has format 2, and this graphcts reads 1"),
        ("format 1\ncase c {}\ncase c {}", "two cases are named `c`"),
        ("format 1\ncase c {", "this `{` is never closed"),
        ("format 1\nsync", "`sync` has no meaning outside a case"),
        ("format 1\0", "the character `\\0` is not valid KDL"),
    ] {
        assert_eq!(error(file).message, message);
    }
    assert!(error("format 2").help.unwrap().contains("upgrade"));
}

#[test]
fn long_runs_of_anything_do_not_overflow_the_stack() {
    let pieces = ["{", "a {", "}", "/*", "/- ", "a /-{", "=", ")", "a=1\n", "{\"a\": [1]},\n", "#"];
    for start in ["", "a ", "//\u{85}", "a \"\\q", "a \"\"\"", "a \"\"\"\n"] {
        for piece in pieces {
            let file = format!("format 1\n{start}{}\n  \"\"\"", piece.repeat(100_000));
            assert!(error(&file).span.end <= file.len());
        }
    }
    assert_eq!(case(&format!("/*{}*/", "* / ".repeat(100_000))), case(""));
    assert!(error(&" ".repeat(17 << 20)).message.contains("past the limit"));
}

#[test]
fn the_rest_of_kdl_is_read() {
    let plain = case("buffer a size=4096; write a words=\"1 2\"");
    for variant in [
        "\"buffer\" #\"a\"# size = 0x10_00; write \"\\u{61}\" words=\"1\\t2\"",
        "buffer a \\ // more\r\n size=0b1000000000000\r\n/- sync { expect success }\nwrite a words=\"1 2\"",
        "buffer /* a /* b */ */ a /-fill=1 size=+4096 /-{ c }; write a words=\"\"\"\n  1\n  2\n  \"\"\"",
    ] {
        assert_eq!(case(variant), plain, "{variant}");
    }
}

/// Swaps lines and words of real cases about, which reaches far past the reader.
#[test]
fn mangled_cases_cause_no_panic_and_survive_printing() {
    let files = [
        include_str!("../../conformance/corpus/alloc.kdl"),
        include_str!("../../conformance/corpus/capture.kdl"),
        include_str!("../../conformance/corpus/conditional.kdl"),
        include_str!("../../conformance/corpus/derived-objects.kdl"),
        include_str!("../../conformance/corpus/derived-streams.kdl"),
        include_str!("../../conformance/corpus/derived-twins.kdl"),
        include_str!("../../conformance/corpus/set.kdl"),
        include_str!("../../conformance/corpus/update-child.kdl"),
        include_str!("../../conformance/corpus/update-copy-2d.kdl"),
    ];
    let cases = files.iter().flat_map(|file| file.split("\ncase ").skip(1));
    let cases: Vec<Vec<&str>> = cases.map(|case| case.lines().skip(1).collect()).collect();
    let (mut random, mut defined) = (Random::new(0), 0);
    for _ in 0..20_000 {
        let lines = mangle(&cases, &mut random);
        let Ok(mut parsed) = text::parse(&format!("format 1\ncase c {{\n{lines}")) else {
            continue;
        };
        let mut case = parsed.remove(0).case;
        let Ok(prediction) = predict(&case) else { continue };
        defined += 1;
        assert!(expectations::unmet(&case, &prediction).iter().all(|u| u.step < case.steps.len()));

        let printed = text::print([&case]);
        let again = text::parse(&printed).unwrap_or_else(|e| panic!("{e}\n{lines}\n{printed}"));
        assert!(again[0].case == case, "{lines}\n{printed}");

        case.route = *random.pick(&[Route::Capture, Route::Streams]);
        if let Ok(lowered) = route::lower(&case) {
            assert_eq!(lowered.prediction.outcomes.len(), lowered.case(&case).steps.len());
        }
    }
    assert!(defined > 2000, "{defined}");
}

fn mangle(cases: &[Vec<&str>], random: &mut Random) -> String {
    let mut lines: Vec<String> = random.pick(cases).iter().map(|&line| line.to_owned()).collect();
    for _ in 0..=random.below(3) {
        let (here, there) = (random.below(lines.len()), random.below(lines.len()));
        match random.below(6) {
            0 => lines[here].clear(),
            1 => lines.swap(here, there),
            2 => lines.insert(here, lines[there].clone()),
            3 => {
                let other = random.pick(cases);
                lines.insert(here, (*random.pick(other)).to_owned());
            }
            choice => {
                let words =
                    |line: &str| line.split([' ', '=']).map(str::to_owned).collect::<Vec<_>>();
                let numbers = ["0", "1", "3", "65536", "0xffffffff"].map(str::to_owned).to_vec();
                let choices = if choice == 4 { words(&lines[there]) } else { numbers };
                let old = random.pick(&words(lines[here].trim())).clone();
                lines[here] = lines[here].replacen(&old, random.pick(&choices).as_str(), 1);
            }
        }
    }
    lines.join("\n")
}
