//! `graphcts completions`.

use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Exit, Outcome};

/// Prints a script that completes commands and options in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(graphcts completions bash)")]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args, out: &mut impl Write) -> Outcome {
    // It panics if it cannot write, which a buffer always can.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "graphcts", &mut script);
    out.write_all(&script)?;
    Ok(Exit::Conforms)
}
