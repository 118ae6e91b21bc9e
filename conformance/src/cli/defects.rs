//! `graphcts defects`.

use std::io::{self, Write};

use graphcts::defects::{self, Defect, Frequency, Harm, Release, list};
use graphcts::interp::rules::Vendor;
use graphcts::interp::{Keyword, suggest, text};
use graphcts::io::diagnostic::Diagnostic;
use graphcts::results::baseline::{self, Baseline};
use serde_json::json;

use super::{Exit, Failure, Outcome, allow, backend, census};

const INTRODUCTION: &str = include_str!("defects-introduction.md");

/// Prints the catalogue of known defects, with a workaround for each
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  graphcts defects\n  graphcts defects generic-setter\n  graphcts defects --try --backend hip > table.md"
)]
pub struct Args {
    /// One defect, which is printed with its case
    id: Option<String>,
    /// Prints an array of objects
    #[arg(long)]
    json: bool,
    /// Prints the page docs/findings.md
    #[arg(long, conflicts_with_all = ["json", "id"])]
    markdown: bool,
    /// Measures the rates that advice gives, from the shipped baselines
    #[arg(long, hide = true, conflicts_with_all = ["json", "id", "markdown"])]
    rates: bool,
    /// Runs the case of each defect on a runtime, and prints a table of those that show
    #[arg(long = "try", conflicts_with_all = ["json", "markdown", "rates"])]
    tries: bool,
    #[command(flatten, next_help_heading = "With --try")]
    runtime: backend::Args,
    #[command(flatten)]
    allow: allow::Args,
}

/// What else a user must know of a defect, as sentences.
fn cautions(defect: &Defect) -> Vec<&'static str> {
    let harm = match defect.harm {
        Harm::None => None,
        Harm::CorruptsProcess => Some("Later calls in the same process may fail too."),
        Harm::DisturbsGpu => {
            Some("On a GPU, generated cases get the workaround unless `--allow` names it.")
        }
        Harm::FaultsGpu => Some(
            "It can fault a GPU, so there every case gets the workaround unless `--allow` names it.",
        ),
    };
    let frequency = match defect.frequency {
        Frequency::Always => None,
        Frequency::Seldom => Some("Its case shows it only now and then."),
        Frequency::ByChance { .. } => Some("No case shows it at will."),
    };
    harm.into_iter().chain(frequency).collect()
}

pub fn run(args: &Args, out: &mut impl Write) -> Outcome {
    let chosen: Vec<&Defect> = match &args.id {
        None => defects::all().collect(),
        Some(id) => vec![defects::find(id).ok_or_else(|| {
            let help = suggest(id, defects::all().map(|defect| defect.id));
            let help = help.unwrap_or_else(|| "`graphcts defects` lists them all".to_owned());
            Diagnostic::error(format!("there is no defect `{id}`")).note("help", help)
        })?],
    };
    if args.tries {
        return census::run(&chosen, &args.runtime, &args.allow, out);
    }
    if args.runtime.backend.0.is_some()
        || args.runtime.has_details()
        || !args.allow.allow.is_empty()
    {
        return Err(Diagnostic::error("the options that pick a runtime need --try").into());
    }
    if args.json {
        let objects: Vec<_> = chosen.into_iter().map(to_json).collect();
        writeln!(out, "{}", serde_json::to_string_pretty(&objects).map_err(Failure::not_done)?)?;
    } else if args.rates {
        for &release in Release::ALL {
            let file = baseline::shipped(release.as_str());
            let file =
                file.ok_or_else(|| Failure::not_done(format!("{release} has no baseline")))?;
            write!(out, "{}", Baseline::parse(&file)?.rates(release))?;
        }
    } else if args.markdown {
        markdown(out)?;
    } else {
        chosen.iter().try_for_each(|defect| describe(defect, args.id.is_some(), out))?;
    }
    Ok(Exit::Conforms)
}

fn describe(defect: &Defect, is_in_full: bool, out: &mut impl Write) -> io::Result<()> {
    let Defect { id, title, runtimes, workaround, .. } = defect;
    writeln!(out, "{id}\n  {title}\n  runtimes: {}\n  workaround: {workaround}", list(runtimes))?;
    if !is_in_full {
        return Ok(());
    }
    writeln!(out, "  symptoms: {}", list(defect.symptoms))?;
    defect.cause.iter().try_for_each(|cause| writeln!(out, "  cause: {cause}"))?;
    defect.upstream.iter().try_for_each(|address| writeln!(out, "  upstream: {address}"))?;
    cautions(defect).iter().try_for_each(|caution| writeln!(out, "  note: {caution}"))?;
    write!(out, "\n{}", text::print(graphcts::cases::corpus::find(defect.case)))
}

fn to_json(defect: &Defect) -> serde_json::Value {
    json!({
        "id": defect.id,
        "title": defect.title,
        "workaround": defect.workaround,
        "runtimes": defect.runtimes,
        "symptoms": defect.symptoms,
        "case": text::print(graphcts::cases::corpus::find(defect.case)),
        "needs_allow": defect.harm >= Harm::DisturbsGpu,
        "cause": defect.cause,
        "upstream": defect.upstream,
    })
}

fn markdown(out: &mut impl Write) -> io::Result<()> {
    write!(out, "{INTRODUCTION}")?;
    for (vendor, heading) in [(Vendor::Nvidia, "CUDA"), (Vendor::Amd, "HIP")] {
        writeln!(
            out,
            "\n## {heading}\n\n| Defect | Runtimes | What goes wrong | Workaround | Cause |\n|---|---|---|---|---|"
        )?;
        let releases = Release::ALL.iter().filter(|release| release.vendor() == vendor).count();
        for defect in defects::all().filter(|defect| defect.vendor() == vendor) {
            let Defect { id, title, runtimes, workaround, cause, upstream, .. } = defect;
            let versions = list(runtimes).replace("hip-", "").replace("cuda-", "");
            let versions =
                if releases > 1 && runtimes.len() == releases { "All" } else { &versions };
            let wrong = [format!("{title}.")]
                .into_iter()
                .chain(cautions(defect).into_iter().map(str::to_owned));
            let cause = cause
                .map(str::to_owned)
                .into_iter()
                .chain(upstream.map(|it| format!("[Upstream]({it})")));
            let [wrong, cause] =
                [wrong.collect::<Vec<_>>().join(" "), cause.collect::<Vec<_>>().join(" ")];
            writeln!(out, "| `{id}` | {versions} | {wrong} | {workaround} | {cause} |")?;
        }
    }
    Ok(())
}
