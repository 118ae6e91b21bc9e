//! `graphcts run`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use graphcts::backends::worker::{Pipeline, PipelineError};
use graphcts::io::diagnostic::Diagnostic;
use graphcts::io::out_folder::check_replaceable;
use graphcts::io::output::{check_writable, write_whole};
use graphcts::io::shell::shell_path;
use graphcts::judge::traces;
use graphcts::report;
use graphcts::results::baseline::{Baseline, OUTCOMES_FILE};
use graphcts::results::{RESULTS_FILE, Results, Stored, counted};
use graphcts::run::campaign::{self, CampaignError, Finished, Given, Options, Purpose};
use graphcts::run::diagnosis;
use graphcts::run::rerunner::{Rerunner, default_deadline};

use super::progress::Progress;
use super::{Failure, Outcome, allow, backend, baseline, debug, selection, signals, summary, tell};

/// Runs cases on a runtime, and diffs what it does against the interpreter
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  graphcts run --backend cuda --time 60s\n  graphcts run my-cases.kdl\n  \
    graphcts run --backend cuda --pin known.kdl\n  graphcts run --backend cuda --baseline known.kdl\n  \
    graphcts run --lib hip-7.2.4 --against hip-6.4.3\n  \
    gdb --args graphcts run --debug case.kdl --backend cuda --lib ./libcuda.so"
)]
pub struct Args {
    #[command(flatten)]
    backend: backend::Args,
    #[command(flatten)]
    cases: selection::Args,
    #[command(flatten)]
    harmful: allow::Args,
    /// Fails only for what is worse than in this baseline: a file, or a shipped one such as hip-6.3.3
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Plays each case three times and writes a baseline of the outcomes, or brings one up to date
    #[arg(long, value_name = "FILE", conflicts_with_all = ["baseline", "against"])]
    pin: Option<PathBuf>,
    /// Fails only for what another library, or the output folder of an earlier run, does better
    #[arg(long, value_name = "OTHER", conflicts_with = "baseline")]
    against: Option<PathBuf>,
    /// Makes `differs` fail the run too
    #[arg(long)]
    strict: bool,
    /// How many workers run side by side [default: 1 on a GPU, one for each core on cpu, and two for
    /// each on hip-soft]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// How long a worker may make no progress before it counts as hung, besides the time for the work
    /// of its case [default: 20s on a GPU, 2s on cpu, 500ms on hip-soft]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    deadline: Option<Duration>,
    /// The time for reducing failures. Those left over are reported as they are [default: 5min]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    reduce_time: Option<Duration>,
    /// The folder for the results
    #[arg(long, value_name = "DIR", default_value = "graphcts-out")]
    out: PathBuf,
    /// Stores every trace in this file, for `graphcts judge`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Plays the given files in this one process with no deadline, and prints each API call with its
    /// answer. It suits `gdb --args`, and writes no report
    #[arg(long, requires = "paths", conflicts_with_all = [
        "baseline", "pin", "against", "strict", "jobs", "deadline", "reduce_time", "record", "shard",
    ])]
    debug: bool,
}

/// The folder of an earlier run that `--against` names, as itself or by its `results.json`.
fn is_a_run(other: &Path) -> bool {
    other.is_dir() || other.ends_with(RESULTS_FILE)
}

fn name(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

impl Args {
    /// The files that the run reads.
    fn inputs(&self) -> Vec<PathBuf> {
        let other = self.against.iter().flat_map(|it| [it.clone(), it.join(RESULTS_FILE)]);
        let named = self.cases.paths.iter().chain(&self.baseline).chain(&self.pin).cloned();
        named.chain(other).chain(self.backend.library()).collect()
    }

    /// The purpose of the run, unless it is to be held against a library that has yet to run.
    fn purpose(&self) -> Result<Option<Purpose>, Failure> {
        Ok(Some(match (&self.baseline, &self.pin, &self.against) {
            (Some(file), ..) => {
                Purpose::Gate(name(file), baseline::load_for(file, self.backend.backend.0)?)
            }
            (_, Some(file), _) => {
                let older = baseline::load_to_update(file)?;
                check_writable(file)?;
                Purpose::Pin(name(file), older)
            }
            (.., Some(other)) if is_a_run(other) => {
                let run = Stored::read(other)?;
                if let Some(shortfall) = run.results.shortfall() {
                    let message = format!(
                        "{} is nothing to compare with, since {shortfall}",
                        other.display()
                    );
                    return Err(Diagnostic::error(message).into());
                }
                Purpose::Gate(name(other), Baseline::of_run(&run)?)
            }
            (.., Some(_)) => return Ok(None),
            _ => Purpose::Explore,
        }))
    }

    /// Runs a campaign whose results go to `out`, and writes its outcomes there.
    fn campaign(
        &self,
        runtime: &backend::Args,
        pipeline: Pipeline,
        purpose: Purpose,
        given: Vec<Given>,
        out: &Path,
    ) -> Result<(Finished, Purpose), Failure> {
        let (kind, info) = (pipeline.launcher().config.backend, pipeline.info().clone());
        tell(format_args!("Testing {info}"));
        let mut options = Options::default();
        (options.purpose, options.out, options.guard) =
            (purpose, out.to_owned(), self.harmful.guard(&info));
        (options.deadline, options.reduce_time) = (self.deadline, self.reduce_time);
        options.jobs = self.jobs.map(usize::from);
        options.record = self.record.clone().filter(|_| out == self.out);
        // A replay gets a folder of its own, so that the report that asks for it stays in place.
        options.replay =
            format!("{} --out {}", runtime.replay(kind), shell_path(&out.join("replay")));
        let total = self.cases.choose(given, &info, &mut options)?;
        let plan = &mut options.plan;
        (plan.strict, plan.folder, plan.replay) = (self.strict, name(out), runtime.replay(kind));
        plan.set_words("--allow", self.harmful.allow.iter().cloned());
        plan.set("--pin", self.pin.as_ref().map(|_| "given"));
        if let (Some(baseline), None) = (options.purpose.baseline(), &self.against) {
            let pins =
                baseline.pins.iter().map(|pin| format!("{:x} {:?}\n", pin.checksum, pin.outcomes));
            plan.set_hash("hash of the baseline", &pins.collect::<String>());
        }
        report::write(out, &Results::new(info, plan.clone())).map_err(Failure::not_done)?;

        let mut progress = Progress::new(total);
        let finished = campaign::run(pipeline, &mut options, report::finding::files, &mut |it| {
            progress.show(it)
        });
        let finished = finished.map_err(|error| match error {
            CampaignError::Worker(error) => backend::explain(kind, error),
            other => Failure::not_done(other),
        })?;
        write_whole(&out.join(OUTCOMES_FILE), finished.outcomes.to_string())?;
        Ok((finished, options.purpose))
    }

    /// Pins what the `other` library does, as the baseline for the one under test.
    fn run_other(
        &self,
        other: &Path,
        tested: &Pipeline,
        given: Vec<Given>,
    ) -> Result<Purpose, Failure> {
        let (runtime, out) = (
            self.backend.with_library(tested.launcher().config.backend, other),
            self.out.join(report::OTHER_FOLDER),
        );
        let _folder = summary::begin(&out, &self.inputs())?;
        let pipeline = runtime.start(self.cases.generator.seed(), &tested.launcher().stop)?;
        let purpose = Purpose::Pin(name(other), Baseline::default());
        let (Finished { results, outcomes }, _) =
            self.campaign(&runtime, pipeline, purpose, given, &out)?;
        report::write(&out, &results).map_err(Failure::not_done)?;
        match results.shortfall() {
            Some(shortfall) => Err(Failure::not_done(format!(
                "{} gives nothing to compare with, since {shortfall}",
                other.display()
            ))),
            None => Ok(Purpose::Gate(name(other), outcomes)),
        }
    }
}

pub fn run(args: &Args, out: &mut impl Write) -> Outcome {
    if args.debug {
        let (cases, filter) = (&args.cases, args.cases.filter.as_deref().unwrap_or_default());
        return debug::run(
            &cases.paths,
            filter,
            cases.generator.seed(),
            &args.backend,
            &args.harmful,
        );
    }
    let inputs = args.inputs();
    let folder = summary::begin(&args.out, &inputs)?;
    if let Some(path) = &args.record {
        check_replaceable(path, &inputs, traces::is_trace_file)?;
        check_writable(path)?;
    }
    let purpose = args.purpose()?;
    let (mut own, unmet_expectations) =
        args.cases.load(!purpose.as_ref().is_some_and(Purpose::is_complete))?;
    let mut given = args.cases.given(&own);
    own.retain(|_| !args.cases.paths.is_empty() && matches!(purpose, Some(Purpose::Explore)));
    let pipeline = args.backend.start(args.cases.generator.seed(), &signals::stop_flag()?)?;
    let purpose = match (purpose, &args.against) {
        (Some(purpose), _) => purpose,
        (None, other) => {
            let for_other = given.clone();
            given.retain(|given| given.file.is_some());
            args.run_other(other.as_deref().unwrap_or(Path::new("")), &pipeline, for_other)?
        }
    };
    if let (Purpose::Gate(name, baseline), None) = (&purpose, &args.against) {
        baseline::check_settings(name, baseline, pipeline.info())?;
    }
    let launcher = pipeline.launcher().clone();
    let (Finished { mut results, outcomes }, purpose) =
        args.campaign(&args.backend, pipeline, purpose, given, &args.out)?;
    results.unmet_expectations = unmet_expectations;
    let deadline = args.deadline.unwrap_or(default_deadline(launcher.config.backend));
    match diagnosis::add(&mut results, &own, Rerunner::new(launcher, deadline)) {
        Err(PipelineError::Stopped) => results.complete = false,
        other => other.map_err(Failure::not_done)?,
    }
    if let (Some(file), Purpose::Pin(_, older), None) = (&args.pin, purpose, results.shortfall()) {
        if outcomes.pins.len() >= campaign::MOST_PINS {
            tell(format_args!(
                "A baseline takes {} cases, so the later ones are not pinned.",
                campaign::MOST_PINS
            ));
        }
        let baseline = baseline::finished(outcomes, older)?;
        write_whole(file, baseline.to_string())?;
        let unstable = baseline.pins.iter().filter(|pin| pin.outcomes.len() > 1).count();
        let cases = counted(baseline.pins.len() as u64, "case");
        tell(format_args!("Pinned {cases} in {}. Unstable: {unstable}.", file.display()));
    }
    summary::conclude(&results, &folder, out)
}
