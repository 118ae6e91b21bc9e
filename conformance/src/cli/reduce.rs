//! `graphcts reduce`.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use graphcts::backends::Backend;
use graphcts::backends::worker::PipelineError;
use graphcts::campaign::default_deadline;
use graphcts::diagnostic::{Diagnostic, printable};
use graphcts::files::Source;
use graphcts::interp::rules::Hazard;
use graphcts::judge::Verdict;
use graphcts::output::{check_writable, write_whole};
use graphcts::reduce::{Exhibit, Lab, Reducer};
use graphcts::trial::Trial;

use super::{Exit, Failure, Outcome, backend, check, keyword, tell};

/// How often the cases of the file are run before it counts as passing.
const ROUNDS: usize = 30;

/// Shrinks a case that fails or differs, and prints what is left
#[derive(clap::Args)]
#[command(after_help = "Example:\n  graphcts reduce --backend cuda big.kdl > small.kdl\n\n\
    Exit codes: 0 reduced, 2 bad usage or input, 3 nothing in the file goes wrong")]
pub struct Args {
    /// A case file. Its cases run in order, and the first that fails is reduced
    file: PathBuf,
    #[command(flatten)]
    backend: backend::Args,
    /// Stops after this long, with the smallest case so far
    #[arg(long, default_value = "2min", value_parser = humantime::parse_duration)]
    time: Duration,
    /// Reduces a case that does this on CUDA, although it meets a known defect and may fault the device
    #[arg(long, value_name = "HAZARD", value_delimiter = ',', value_parser = keyword::<Hazard>())]
    allow: Vec<Hazard>,
    /// What each case gets before it counts as hung, besides the time for its work [default: 2s, or 500ms on hip-soft]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    deadline: Option<Duration>,
    /// Writes the reduced case to this file, and not to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

/// The first case that fails or, if none does, the first that differs, with those before it.
fn first_failure(
    lab: &mut Lab,
    trials: &[Trial],
    until: Instant,
) -> Result<Option<Exhibit>, PipelineError> {
    let mut difference = None;
    for _ in (0..ROUNDS).take_while(|&round| round == 0 || Instant::now() < until) {
        for (position, trial) in trials.iter().enumerate() {
            let Some(sighting) = lab.run(trial)? else { continue };
            let mut exhibit = Exhibit::new(trial.clone(), sighting);
            if exhibit.sighting.divergence.verdict == Verdict::Fail || difference.is_none() {
                exhibit.earlier = trials[..position].to_vec();
            }
            if exhibit.sighting.divergence.verdict == Verdict::Fail {
                return Ok(Some(exhibit));
            }
            difference.get_or_insert(exhibit);
        }
    }
    Ok(difference)
}

fn reduce(
    lab: &mut Lab,
    mut exhibit: Exhibit,
    has_hazards: bool,
    until: Instant,
) -> Result<Exhibit, PipelineError> {
    let earlier = std::mem::take(&mut exhibit.earlier);
    if has_hazards && exhibit.way().is_fatal() && !exhibit.trial.prediction().hazards.is_empty() {
        return Reducer::new(lab, until).reduce_hazard(exhibit);
    }
    lab.refresh();
    if !exhibit.confirm(lab)? {
        exhibit.earlier = earlier;
        if exhibit.earlier.is_empty() || !exhibit.confirm(lab)? {
            return Ok(exhibit);
        }
    }
    Reducer::new(lab, until).reduce(exhibit)
}

pub fn run(args: &Args, out: &mut impl Write) -> Outcome {
    let cases = Source::read(&args.file)?.cases()?;
    let trials = cases.iter().map(|loaded| Ok(check::check(loaded)?.0));
    let trials = trials.collect::<Result<Vec<Trial>, Diagnostic>>()?;
    args.out.iter().try_for_each(|path| check_writable(path))?;
    let pipeline = args.backend.start(0, &backend::stop_flag()?)?;
    let kind = pipeline.launcher().config.backend;
    let mut hazards = trials.iter().flat_map(|trial| &trial.prediction().hazards);
    if let Some(hazard) = hazards.find(|it| kind == Backend::Cuda && !args.allow.contains(it)) {
        let message = format!(
            "this file has the hazard `{hazard}`, which meets a known defect and may fault the GPU"
        );
        let help = format!("pass `--allow {hazard}` to reduce it all the same");
        return Err(Diagnostic::error(message).note("help", help).into());
    }

    tell(format_args!("Reducing on {}", pipeline.info()));
    let deadline = args.deadline.unwrap_or(default_deadline(pipeline.launcher().config.backend));
    let mut lab = Lab::with(pipeline, deadline);
    let until = graphcts::reduce::after(args.time);
    let stopped = |error| backend::explain(kind, error);
    let Some(exhibit) = first_failure(&mut lab, &trials, until).map_err(stopped)? else {
        return Err(Failure::not_done(
            "no case in the file fails or differs, so there is nothing to reduce",
        ));
    };
    let before = exhibit.trial.case.steps.len();
    let exhibit = reduce(&mut lab, exhibit, kind == Backend::Cuda, until).map_err(stopped)?;

    let name = match &args.out {
        Some(path) => write_whole(path, exhibit.text())
            .map(|()| path.display().to_string())
            .map_err(Failure::not_done)?,
        None => out.write_all(exhibit.text().as_bytes()).map(|()| "<output>".to_owned())?,
    };
    tell(format_args!(
        "== {}\n{}",
        printable(&exhibit.trigger().to_string()),
        exhibit.explain(&name)
    ));
    if exhibit.rate.recurred == 0 {
        return Err(Failure::not_done("the failure did not recur, so the case is not reduced"));
    }
    let more = if exhibit.is_reduced { "" } else { "; more may go with a longer --time" };
    tell(format_args!("Reduced from {before} to {} steps{more}", exhibit.trial.case.steps.len()));
    Ok(Exit::Conforms)
}
