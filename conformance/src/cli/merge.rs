//! `graphcts merge`.

use std::io::Write;
use std::path::PathBuf;

use graphcts::diagnostic::Diagnostic;
use graphcts::report;
use graphcts::results::{self, Results, Stored};

use super::{Outcome, summary};

/// Joins the shards of a campaign, and exits as one run of it would have
#[derive(clap::Args)]
#[command(after_help = "Example:\n  graphcts merge shard-1 shard-2 --out merged")]
pub struct Args {
    /// The output folder of every shard, in any order
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    /// The folder for the results
    #[arg(long, value_name = "DIR", default_value = "graphcts-out")]
    out: PathBuf,
}

pub fn run(args: &Args, out: &mut impl Write) -> Outcome {
    let shards =
        args.shards.iter().map(|path| Stored::read(path)).collect::<Result<Vec<_>, _>>()?;
    let mut merged =
        results::merge(&shards).map_err(|error| Diagnostic::error(error.to_string()))?;
    if let Ok(folder) = args.out.canonicalize()
        && shards
            .iter()
            .any(|shard| shard.folder.join(".").canonicalize().is_ok_and(|it| it == folder))
    {
        return Err(Diagnostic::error("--out is the folder of a shard: give another").into());
    }
    let Results { runtime, plan, .. } = &merged.results;
    summary::begin(&args.out, &[], &Results::new(runtime.clone(), plan.clone()))?;
    report::adopt_findings(&args.out, &mut merged)?;
    summary::conclude(&merged.results, &[], &args.out, out)
}
