//! Measures gputest beside the usual ways to run the same tests.
//!
//! `cargo run --features bench --example bench -- compare`

mod binaries;
mod compare;
mod gallery;
mod host;
mod nextest;
mod peers;
mod process;
mod stable;
mod verdicts;

use anyhow::Result;
use clap::Parser;
use std::path::PathBuf;

/// Measures gputest beside the usual ways to run the same tests. Tables are Markdown.
#[derive(Parser)]
enum Mode {
    /// Time gputest and its peers on the same suites, natively and under the four tools
    Compare(compare::Options),
    /// Show which of the gallery's bugs gputest finds, and which plain compute-sanitizer does
    Gallery(gallery::Options),
    /// Check that the gallery's findings are the same with no speed-ups, and in three other orders
    Stable(stable::Options),
    /// Check every verdict on suites that fail on purpose, in both harnesses
    Verdicts(verdicts::Options),
    /// Measure what needs no GPU: many host tests, listing, and rebuilding. Needs Cargo
    Host,
    /// Build this program and every suite into a folder, for a GPU machine with no Rust
    Pack {
        /// Run the `bench` in it there
        folder: PathBuf,
    },
}

fn main() -> Result<()> {
    match Mode::parse() {
        Mode::Compare(options) => compare::run(&options),
        Mode::Gallery(options) => gallery::run(&options),
        Mode::Stable(options) => stable::run(&options),
        Mode::Verdicts(options) => verdicts::run(&options),
        Mode::Host => host::run(),
        Mode::Pack { folder } => binaries::pack(&folder),
    }
}
