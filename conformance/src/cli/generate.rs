//! `graphcts gen`, and the options of the generator.

use std::io::Write;

use graphcts::generate::{self, Feature, Features};
use graphcts::interp::text;

use super::{Exit, Outcome, keyword};

#[derive(clap::Args)]
pub struct Options {
    /// The seed of the generated cases [default: 0]
    #[arg(long)]
    seed: Option<u64>,
    /// Generates only these features, besides `mix` kernels
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', value_parser = keyword::<Feature>())]
    only: Vec<Feature>,
    /// Generates all features but these
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', value_parser = keyword::<Feature>(), hide_possible_values = true)]
    without: Vec<Feature>,
}

impl Options {
    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or(0)
    }

    /// Whether any of these options is given.
    pub fn is_given(&self) -> bool {
        self.seed.is_some() || !self.only.is_empty() || !self.without.is_empty()
    }

    pub fn features(&self) -> Features {
        let allowed = if self.only.is_empty() {
            Features::all()
        } else {
            self.only.iter().copied().collect::<Features>().with_needed()
        };
        allowed.without(self.without.iter().copied().collect())
    }
}

/// Prints generated cases
#[derive(clap::Args)]
#[command(after_help = "Example:\n  graphcts gen --seed 7 --cases 3 > cases.kdl")]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// How many
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    cases: u64,
    /// The number of the first
    #[arg(long, value_name = "N", default_value_t = 0)]
    from: u64,
}

pub fn run(args: &Args, out: &mut impl Write) -> Outcome {
    write!(out, "{}", text::print([]))?;
    for index in args.from..args.from.saturating_add(args.cases) {
        let case = generate::case(args.options.seed(), index, args.options.features());
        write!(out, "\n{}", text::print_case(&case))?;
    }
    Ok(Exit::Conforms)
}
