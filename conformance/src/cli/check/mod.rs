//! `graphcts check`.

mod verdicts;

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::PathBuf;

use graphcts::defects::{self, Defect, Release, advice};
use graphcts::inspect::dump::Bodies;
use graphcts::interp::case::Action;
use graphcts::interp::prediction::Prediction;
use graphcts::interp::{Keyword, expectations, predict, text};
use graphcts::io::case_file::Loaded;
use graphcts::io::diagnostic::{Diagnostic, printable};
use graphcts::judge::trial::Trial;
use graphcts::results::counted;

use super::{Exit, Failure, Outcome, input, keyword, tell};
use verdicts::Verdict;

/// Finds races, refused calls and known defects in cases and dumps, without a runtime
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  graphcts check my-cases.kdl\n  graphcts check --for hip-7.2.4 dumps/\n  \
    graphcts check --fix --for hip-7.2.4 solver.kdl > fixed.kdl"
)]
pub struct Args {
    /// Case files, folders of them, and graph dumps
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Prints only what is wrong, and the count
    #[arg(long, short)]
    quiet: bool,
    /// Looks only at these runtimes, and exits 1 if a case meets a defect or a missing feature of one
    #[arg(long = "for", value_name = "RUNTIME", value_delimiter = ',', value_parser = keyword::<Release>())]
    runtimes: Vec<Release>,
    /// Prints one JSON object in place of the text
    #[arg(long, conflicts_with = "quiet")]
    json: bool,
    /// Prints the cases with the workarounds for the defects that they meet
    #[arg(long, conflicts_with_all = ["json", "quiet"])]
    fix: bool,
}

/// A case that is ready to run and its `expect` lines that do not hold, or why it is undefined.
pub fn check(loaded: &Loaded) -> Result<(Trial, Vec<Diagnostic>), Diagnostic> {
    let trial = Trial::new(loaded.case().clone()).map_err(|undefined| loaded.explain(undefined))?;
    let explain = |unmet: expectations::Unmet| {
        let location = loaded.expectation(unmet.step, unmet.line);
        Diagnostic::error(unmet.message)
            .code("expect")
            .label(location, format!("in the case `{}`", loaded.case().name))
    };
    let unmet = expectations::unmet(&trial.case, &*as_written(loaded, &trial)?)
        .into_iter()
        .map(explain)
        .collect();
    Ok((trial, unmet))
}

/// The prediction for the steps as they are written, whatever the route.
fn as_written<'a>(loaded: &Loaded, trial: &'a Trial) -> Result<Cow<'a, Prediction>, Diagnostic> {
    if std::ptr::eq(trial.played(), &trial.case) {
        return Ok(Cow::Borrowed(trial.prediction()));
    }
    predict(&trial.case).map(Cow::Owned).map_err(|undefined| loaded.explain(undefined))
}

pub fn run(args: &Args, out: &mut impl Write) -> Outcome {
    let cases = input::load(&args.paths, Bodies::First)?;
    let is_gate = !args.runtimes.is_empty();
    let runtimes = Release::ALL.iter().copied().filter(|it| !is_gate || args.runtimes.contains(it));
    let runtimes: Vec<Release> = runtimes.filter(|_| is_gate || !args.quiet).collect();
    if args.fix {
        return fix(&cases, &runtimes, is_gate, out);
    }
    let mut verdicts: Vec<Verdict> = runtimes.iter().map(|&it| Verdict::new(it)).collect();
    let (mut undefined, mut unmet, mut objects) = (0, 0, Vec::new());
    for loaded in &cases {
        let name = printable(&loaded.case.name);
        loaded.dropped.iter().for_each(|note| tell(format_args!("{name}: {note}")));
        let mut errors: Vec<_> = loaded.races.iter().cloned().map(Diagnostic::into_error).collect();
        let checked = check(loaded).map_err(|error| errors.push(error)).ok();
        undefined += u64::from(!errors.is_empty());
        errors.iter().for_each(tell);
        let advice = checked.as_ref().map_or(Vec::new(), |it| advice::advise(&it.0, &runtimes));
        verdicts.iter_mut().for_each(|verdict| verdict.add(&advice));
        let problems = checked.as_ref().map_or(&[][..], |(_, problems)| problems);
        unmet += problems.len() as u64;
        if args.json {
            objects.push(verdicts::case_to_json(loaded, &[&errors, problems].concat(), &advice));
            continue;
        }
        if let Some((trial, _)) = checked.as_ref().filter(|_| !args.quiet) {
            describe(loaded, &*as_written(loaded, trial)?, out)?;
        }
        let shown = advice.iter().filter(|it| it.is_serious() || !args.quiet);
        let shown: Vec<_> =
            shown.map(|it| it.explain(&loaded.case, &|it| loaded.location(it))).collect();
        let mut messages = loaded.warnings.iter().chain(&shown).chain(problems);
        messages.try_for_each(|message| writeln!(out, "{message}"))?;
    }
    if args.json {
        let runtimes: Vec<_> = verdicts.iter().map(Verdict::to_json).collect();
        let all = serde_json::json!({ "schema": 1, "cases": objects, "runtimes": runtimes });
        writeln!(out, "{}", serde_json::to_string_pretty(&all).map_err(Failure::not_done)?)?;
    } else {
        let steps = cases.iter().flat_map(|loaded| &loaded.case.steps);
        let lines = counted(steps.map(|step| step.expect.len() as u64).sum(), "expectation");
        let total = cases.len() as u64;
        writeln!(out, "{}: {undefined} undefined; {lines}: {unmet} unmet", counted(total, "case"))?;
        // Nothing is known of a case that is undefined.
        let mut verdicts = verdicts.iter().filter(|_| undefined < total);
        verdicts.try_for_each(|verdict| writeln!(out, "{}", verdict.line(total - undefined)))?;
    }
    Ok(match undefined {
        0 if unmet > 0 || (is_gate && verdicts.iter().any(|it| it.cases > 0)) => Exit::Findings,
        0 => Exit::Conforms,
        _ => Exit::BadInput,
    })
}

/// Prints the cases with workarounds, after comments on what was done. A gate fails for what is left.
fn fix(cases: &[Loaded], runtimes: &[Release], is_gate: bool, out: &mut impl Write) -> Outcome {
    let (mut comments, mut rewritten, mut exit) = (Vec::new(), Vec::new(), Exit::Conforms);
    let (known, mut names) = (defects::foreseeable(runtimes), std::collections::HashSet::new());
    for loaded in cases {
        if let Some(race) = loaded.races.first() {
            return Err(race.clone().into_error().into());
        }
        super::tell_dropped(loaded);
        let mut fixed = defects::fix(&check(loaded)?.0, &known);
        let name = printable(&loaded.case.name);
        let note = |defect: &Defect, text| format!("{name}: {}: {text}", defect.id);
        comments.extend(fixed.applied.iter().map(|it| note(it, it.workaround.to_owned())));
        let left_out = fixed.left_out.iter().map(|it| {
            note(it, format!("calls or nodes were left out. In your program: {}", it.workaround))
        });
        let left = advice::advise(&fixed.trial, runtimes).into_iter().filter(|it| it.is_serious());
        let left: Vec<_> =
            left.map(|it| format!("{name}: {}: not fixed: {}", it.id(), it.title())).collect();
        exit = exit.max(if is_gate && !left.is_empty() { Exit::Findings } else { Exit::Conforms });
        comments.extend(left_out.chain(left).inspect(|note| tell(note)));
        // Cases from two files may have one name, which those of one file may not.
        while !names.insert(fixed.trial.case.name.clone()) {
            fixed.trial.case.name += &format!("-{}", rewritten.len() + 1);
        }
        rewritten.push(fixed.trial.case);
    }
    comments.iter().try_for_each(|it| writeln!(out, "// {}", comment(it)))?;
    write!(out, "{}", text::print(&rewritten))?;
    Ok(exit)
}

/// `text` with nothing in it that would end a comment of a case file.
pub fn comment(text: &str) -> String {
    text.escape_default().to_string().replace("\\'", "'")
}

/// Prints each step that does more than build a graph without trouble.
fn describe(loaded: &Loaded, prediction: &Prediction, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "case {}", printable(&loaded.case().name))?;
    for (step, (action, outcome)) in loaded.case().actions().zip(&prediction.outcomes).enumerate() {
        let builds = action.block().is_some() || matches!(action, Action::CreateGraph { .. });
        let text = match outcome {
            Some(outcome) if builds && outcome.answer.status.is_success() => continue,
            Some(outcome) if outcome.rule.is_routine() => outcome.answer.to_string(),
            Some(outcome) => format!("{}, by {}", outcome.answer, outcome.rule),
            None => "skipped, since a handle that it needs was never made".to_owned(),
        };
        let place = loaded.line(step).map_or("at the end".to_owned(), |it| format!("line {it}"));
        writeln!(out, "  {place:10} {}: {}", action.keyword(), printable(&text))?;
    }
    Ok(())
}
