//! `cargo gputest list`.

use crate::suites::{Origin, Suites};
use crate::terminal::{self, GOOD};
use gputest_runner::model::{Role, TestSpec, counted};
use gputest_runner::options::{Format, Options, Selection};
use gputest_runner::{Error, Harness, files, plan};
use serde::Serialize;
use std::io::{self, Write};
use std::path::PathBuf;

/// The flags of `list`.
#[derive(Debug, clap::Args)]
pub struct ListOptions {
    /// pretty, terse (libtest's `NAME: test`) or json
    #[arg(
        long,
        value_name = "FORMAT",
        default_value = "pretty",
        hide_possible_values = true
    )]
    format: Format,
    /// Also write the listing as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Where an archive is unpacked [default: target/gputest]
    #[arg(long, value_name = "DIR", env = "GPUTEST_STATE_DIR")]
    state_dir: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    origin: Origin,
}

/// The JSON form.
#[derive(Serialize)]
pub struct Listing<'a> {
    version: u32,
    suites: Vec<Listed<'a>>,
    not_run: &'a [String],
}

#[derive(Serialize)]
struct Listed<'a> {
    package: &'a str,
    binary: &'a str,
    harness: Harness,
    tests: Vec<&'a TestSpec>,
}

/// Runs `list`.
pub fn list(flags: ListOptions) -> Result<(), Error> {
    let mut options = Options {
        state_dir: flags.state_dir,
        ..Options::default()
    };
    let suites = flags.origin.suites(&mut options)?;
    let listing = Listing::new(&suites, &flags.selection)?;
    if let Some(path) = &flags.json {
        files::replace(path, |out| listing.write(Format::Json, out))?;
    }
    listing.print(flags.format)
}

impl<'a> Listing<'a> {
    /// The selected tests of the shard. Suites with none are left out.
    pub fn new(suites: &'a Suites, selection: &Selection) -> Result<Self, Error> {
        suites.require_match(selection)?;
        let taken = plan::select(&suites.all, selection)?.tests;
        let listed = taken
            .chunk_by(|a, b| a.suite_index == b.suite_index)
            .map(|tests| Listed {
                package: tests[0].key().package,
                binary: tests[0].key().binary,
                harness: tests[0].suite.binary.harness,
                tests: tests.iter().map(|test| test.spec).collect(),
            });
        Ok(Self {
            version: 1,
            suites: listed.collect(),
            not_run: &suites.not_run,
        })
    }

    pub fn print(&self, format: Format) -> Result<(), Error> {
        terminal::print(|out| self.write(format, out))
    }

    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let tests = || self.suites.iter().flat_map(|suite| &suite.tests);
        match format {
            Format::Json => {
                serde_json::to_writer(&mut *out, self)?;
                writeln!(out)
            }
            Format::Terse => tests().try_for_each(|test| writeln!(out, "{}: test", test.name)),
            Format::Pretty => {
                self.suites.iter().try_for_each(|suite| suite.write(out))?;
                writeln!(out, "{}", counted(tests().count(), "test"))
            }
        }
    }
}

impl Listed<'_> {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let framework = gputest_runner::suites::framework(self.harness);
        let harness = framework
            .boundaries()
            .map(|_| format!(" ({})", framework.name()))
            .unwrap_or_default();
        writeln!(
            out,
            "{GOOD}{} {}{GOOD:#}{harness}",
            self.package, self.binary
        )?;
        for test in &self.tests {
            let host = if test.role == Role::Host {
                " (host)"
            } else {
                ""
            };
            let ignored = if test.ignored.is_some() {
                " (ignored)"
            } else {
                ""
            };
            writeln!(out, "    {}{host}{ignored}", test.name)?;
        }
        Ok(())
    }
}
