use clap::builder::FalseyValueParser;
use std::path::PathBuf;

pub use libtest_mimic::{ColorSetting as Color, FormatSetting as Format};

/// libtest's flags about output and mode.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct LibtestOptions {
    /// List the tests instead of running them
    #[arg(long)]
    pub list: bool,
    /// Let tests print directly
    #[arg(long, visible_alias = "nocapture", env = "RUST_TEST_NOCAPTURE", value_parser = FalseyValueParser::new())]
    pub no_capture: bool,
    /// Show what passing tests printed
    #[arg(long)]
    pub show_output: bool,
    /// Short for --format terse
    #[arg(short, long)]
    pub quiet: bool,
    /// How to print each result
    #[arg(long, value_enum)]
    pub format: Option<Format>,
    /// When to colour the output
    #[arg(long, value_enum, value_name = "WHEN", default_value_t)]
    pub color: Color,
    /// Show each test's time on its line
    #[arg(long)]
    pub report_time: bool,
    /// Write each result to this file, as libtest does
    #[arg(long, value_name = "FILE")]
    pub logfile: Option<PathBuf>,
    /// libtest's gate for its unstable flags. Nothing here needs it
    #[arg(short = 'Z', hide = true, value_parser = ["unstable-options"])]
    pub unstable: Option<String>,
}

impl LibtestOptions {
    /// The format that `--format` and `--quiet` ask for.
    pub fn format(&self) -> Format {
        self.format.unwrap_or(if self.quiet {
            Format::Terse
        } else {
            Format::Pretty
        })
    }
}
