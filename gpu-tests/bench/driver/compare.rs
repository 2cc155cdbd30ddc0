//! The table of times and ratios.

use crate::binaries::{self, Binaries, OURS};
use crate::peers::{Bench, Measured, Peer, Suite, word};
use crate::process::median;
use anyhow::{Result, ensure};
use clap::ValueEnum;
use std::num::NonZeroUsize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Passes {
    /// The native pass alone
    Native,
    /// The native pass and the four tools
    Tools,
}

#[derive(clap::Args)]
#[group(id = "compare")]
pub struct Options {
    /// The suites to run
    #[arg(long, value_delimiter = ',', default_values_t = Suite::value_variants().to_vec(), value_enum)]
    suites: Vec<Suite>,
    /// The peers to run; with no value, none
    #[arg(long, value_delimiter = ',', num_args = 0.., default_values_t = Peer::value_variants().to_vec(), value_enum)]
    peers: Vec<Peer>,
    /// The comparisons to make
    #[arg(long, value_delimiter = ',', default_values_t = Passes::value_variants().to_vec(), value_enum)]
    passes: Vec<Passes>,
    /// Leave out the untimed first run, on a machine that has just used the tools
    #[arg(long)]
    no_warm_up: bool,
    /// The most tests that nextest and the process-per-test peer run; their time is scaled up
    #[arg(long, value_name = "N", default_value = "16")]
    sample: NonZeroUsize,
    /// Report the median of this many runs
    #[arg(long, value_name = "N", default_value = "1")]
    runs: NonZeroUsize,
    #[command(flatten)]
    binaries: binaries::Options,
}

fn repeated(runs: NonZeroUsize, measure: impl Fn() -> Result<Measured>) -> Result<Measured> {
    let mut all = (0..runs.get())
        .map(|_| measure())
        .collect::<Result<Vec<_>>>()?;
    let (seconds, right) = (
        median(all.iter().map(|run| run.seconds).collect()),
        all.iter().all(|run| run.right),
    );
    Ok(Measured {
        seconds,
        right,
        note: all.swap_remove(0).note,
    })
}

/// Rows come as they are measured, so that a run which is cut short still says something.
pub fn run(options: &Options) -> Result<()> {
    let binaries = Binaries::new(&options.binaries)?;
    // Nobody's time includes reading the driver and the tools from disk.
    if !options.no_warm_up {
        binaries.gputest(OURS, &["suites::tiny::t0000", "--sanitize=all"], "warm-up")?;
    }
    println!(
        "| Suite | Passes | Run by | Seconds | Over gputest | Note |\n|---|---|---|--:|--:|---|"
    );
    let mut all_right = true;
    for &suite in &options.suites {
        let bench = Bench::new(&binaries, suite, options.sample.get())?;
        for &passes in &options.passes {
            let sanitize = passes == Passes::Tools;
            let passes = if sanitize {
                "native, 4 tools"
            } else {
                "native"
            };
            let wanted = |peer: &Peer| peer.sanitizes() == sanitize && peer.suits(suite);
            let peers: Vec<Peer> = options.peers.iter().copied().filter(wanted).collect();
            if peers.is_empty() && !options.peers.is_empty() {
                continue;
            }
            let ours = repeated(options.runs, || bench.gputest(sanitize))?;
            all_right &= ours.right;
            let row = |who: &str, run: &Measured| {
                let ratio = if ours.right && run.right {
                    format!("{:.2}x", run.seconds / ours.seconds)
                } else {
                    "".into()
                };
                let note = if run.right {
                    &run.note
                } else {
                    "**wrong verdicts**: see its log"
                };
                let suite = format!("{} ({})", word(suite), bench.tests.len());
                println!(
                    "| {suite} | {passes} | {who} | {:.2} | {ratio} | {note} |",
                    run.seconds
                );
            };
            row("gputest", &ours);
            let mut scripts = Vec::new();
            for peer in peers {
                let run = repeated(options.runs, || bench.peer(peer))?;
                row(&word(peer), &run);
                if peer.is_script() && run.right {
                    scripts.push(Measured {
                        note: word(peer),
                        ..run
                    });
                }
            }
            if let Some(fastest) = scripts
                .iter()
                .min_by(|a, b| a.seconds.total_cmp(&b.seconds))
            {
                row("**fastest script**", fastest);
            }
        }
    }
    ensure!(
        all_right,
        "gputest gave wrong verdicts; its logs are in {}",
        binaries.logs.display()
    );
    Ok(())
}
