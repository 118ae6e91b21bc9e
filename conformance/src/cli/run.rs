//! `graphcts run`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use graphcts::campaign::{self, CampaignError, Generated, Options, Trial};
use graphcts::diagnostic::Diagnostic;
use graphcts::interp::Keyword;
use graphcts::interp::rules::Hazard;
use graphcts::{corpus, files};
use rayon::prelude::*;

use super::progress::Progress;
use super::{Exit, Failure, Outcome, backend, check, generate, keyword, summary, tell};

const DEFAULT_CASES: u64 = 10_000;

/// Runs cases on a runtime, and diffs what it does against the interpreter
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  graphcts run --backend cuda --time 60s\n  graphcts run my-cases.kdl"
)]
pub struct Args {
    /// Case files and folders to run. Without any: the built-in corpus, then generated cases
    #[arg(conflicts_with_all = ["cases", "time", "no_corpus", "only", "without"])]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    backend: backend::Args,
    #[command(flatten)]
    generator: generate::Options,
    /// How many cases to generate [default: 10000, or no limit with --time]
    #[arg(long, value_name = "N")]
    cases: Option<u64>,
    /// Stops generating after this long, as in 60s or 5min
    #[arg(long, value_parser = humantime::parse_duration)]
    time: Option<Duration>,
    /// Leaves the built-in corpus out
    #[arg(long)]
    no_corpus: bool,
    /// Runs only the named cases whose name holds this text, and generates none unless asked to
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Lets generated cases do this on CUDA, although it is known to fault the device
    #[arg(long, value_name = "HAZARD", value_delimiter = ',', value_parser = keyword::<Hazard>())]
    allow: Vec<Hazard>,
    /// Makes `differs` fail the run too
    #[arg(long)]
    strict: bool,
    /// What each case gets before it counts as hung, besides the time for its work [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    deadline: Option<Duration>,
    /// The folder for the results
    #[arg(long, value_name = "DIR", default_value = "graphcts-out")]
    out: PathBuf,
    /// Stores every trace in this file, for `graphcts judge`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

impl Args {
    /// The cases from files or the corpus, and whether all their `expect` lines hold.
    fn given(&self) -> Result<(Vec<Trial>, bool), Failure> {
        let mut cases = match &self.paths[..] {
            [] if self.no_corpus => Vec::new(),
            [] => [corpus::probes()?, corpus::load()?].concat(),
            paths => files::load(paths)?,
        };
        cases.retain(|loaded| {
            self.filter.as_ref().is_none_or(|text| loaded.case().name.contains(text))
        });
        let checked: Vec<_> = cases.par_iter().map(check::check).collect();
        let (trials, unmet): (Vec<_>, Vec<_>) = checked.into_iter().collect::<Result<_, _>>()?;
        unmet.iter().flatten().for_each(tell);
        Ok((trials, unmet.iter().all(Vec::is_empty)))
    }

    fn generated(&self) -> Option<Generated> {
        let is_asked_for = self.cases.is_some() || self.time.is_some();
        let count = if is_asked_for { self.cases } else { Some(DEFAULT_CASES) };
        let is_wanted =
            self.paths.is_empty() && (is_asked_for || self.filter.is_none()) && count != Some(0);
        is_wanted.then(|| Generated::new(self.generator.seed, count, self.generator.features()))
    }
}

pub fn run(args: Args, out: &mut impl Write) -> Outcome {
    let (given, expectations_hold) = args.given()?;
    let generated = args.generated();
    if given.is_empty() && generated.is_none() {
        return Err(Failure::not_done("no case is selected, so nothing would be tested"));
    }
    let total = generated
        .as_ref()
        .map_or(Some(0), |generated| generated.count)
        .map(|n| n.saturating_add(given.len() as u64));

    let pipeline = args.backend.start(args.generator.seed, &backend::stop_flag()?)?;
    let kind = pipeline.launcher().config.backend;
    tell(format_args!("Testing {}", pipeline.info()));
    let mut options = Options::default();
    if kind == graphcts::backends::Backend::Cuda {
        options.avoid =
            Hazard::ALL.iter().copied().filter(|hazard| !args.allow.contains(hazard)).collect();
    }
    let avoided = options.avoid.clone();
    (options.given, options.generated, options.time, options.deadline) =
        (given, generated, args.time, args.deadline);
    (options.out, options.record, options.replay) =
        (args.out.clone(), args.record, args.backend.replay(kind));
    (options.plan.strict, options.plan.replay) = (args.strict, options.replay.clone());

    let mut progress = Progress::new(total);
    let results = campaign::run(pipeline, options, &mut |summary| progress.show(summary));
    drop(progress);
    let results = results.map_err(|error| match error {
        CampaignError::Worker(error) => backend::explain(kind, error),
        other => Failure::not_done(other),
    })?;

    let exit = match results.shortfall() {
        _ if results.has_failed(args.strict) || !expectations_hold => Exit::Findings,
        Some(_) => Exit::NotDone,
        None => Exit::Conforms,
    };
    // The verdict stands even if nobody reads the summary to its end.
    match summary::print(&results, &avoided, &args.out, out) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => return Err(error.into()),
        _ => results.shortfall().into_iter().for_each(|reason| tell(Diagnostic::error(reason))),
    }
    Ok(exit)
}
