//! What the supervisor and a worker say to each other: one line of JSON a message, over a socket
//! that the worker finds as its standard input. Tests own stdout and stderr.

use crate::model::{Description, Probe, Scale, Tool, Trace, is_default};
use serde::{Deserialize, Serialize};
use std::io::{self, Write};
use std::path::PathBuf;

pub use gputest_watch::Health;

/// Changes whenever a message does, unless it only gains a field with a default.
pub const VERSION: u32 = 2;
/// The link section that marks our binaries. It holds [`VERSION`] as four little-endian bytes.
pub const SECTION: &str = if cfg!(target_vendor = "apple") {
    "__gputest"
} else {
    ".gputest"
};
/// The first argument of a worker. The second is its [`WorkerRole`]. Neither is a flag, as
/// rusty-fork reads its process's arguments and refuses any flag that libtest lacks.
pub const WORKER_WORD: &str = "gputest:worker";
/// The only argument of the process that cleans up after a killed supervisor.
pub const GUARDIAN_FLAG: &str = "--gputest-guardian";

/// How a worker is to behave.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerRole {
    /// The tool that we started it under.
    pub tool: Option<Tool>,
    /// `--scale`.
    pub scale: Option<Scale>,
    /// Shorten racecheck's polling interval.
    pub pace: bool,
    /// The Sanitizer API library to trace the tests with.
    pub tracer: Option<PathBuf>,
    /// Have the trace list the kernels of each loaded module.
    pub list_kernels: bool,
    /// Kernels that racecheck is told to leave out, as long as they have no shared memory.
    pub excluded: Vec<String>,
    /// Spell out that a new blocking stream comes after the null stream's earlier work.
    pub order_streams: bool,
}

/// From the supervisor.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request {
    /// List the tests.
    Describe,
    /// Look for a GPU, without making a context.
    Probe,
    /// Get ready for tests.
    Prepare {
        /// Whether to open the first device.
        open: bool,
    },
    /// Run the named test under this slot number.
    Run(String, usize),
    /// Drop the fixtures and exit.
    Finish,
}

/// From the worker.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// Its first word.
    Hello {
        /// Its [`VERSION`].
        protocol: u32,
        /// Its process.
        pid: u32,
        /// Whether a sanitizer is in it.
        attached: bool,
    },
    /// To `Describe`.
    Described(Description),
    /// To `Probe`.
    Probed(Probe),
    /// To `Prepare`: the device's free memory in bytes, where known.
    Prepared(Option<u64>),
    /// To `Run`.
    Done(Box<Done>),
    /// To `Finish`.
    Finished,
    /// To any request that could not be met: the cause and the fix.
    Refused(String, String),
}

/// How a test's body ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// It returned well, or panicked as it should.
    #[default]
    Passed,
    /// With the panic's message or the error.
    Failed(String),
    /// With the reason.
    Skipped(String),
}

/// What a test left running.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leftovers {
    /// Processes.
    pub children: usize,
    /// Whether one of them has the CUDA driver loaded.
    pub child_uses_gpu: bool,
    /// Threads that are still at work, unlike those of an idle pool.
    pub threads: usize,
}

/// The worker's word that a test finished.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Done {
    /// How its body ended.
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Outcome,
    /// The device afterwards.
    #[serde(skip_serializing_if = "is_default")]
    pub health: Health,
    /// What it left running.
    #[serde(skip_serializing_if = "is_default")]
    pub leftovers: Leftovers,
    /// What it did on the GPU.
    #[serde(skip_serializing_if = "is_default")]
    pub trace: Option<Trace>,
    /// Whether an excluded kernel had, or may have had, shared memory in this very run.
    #[serde(skip_serializing_if = "is_default")]
    pub unproven: bool,
}

/// Sends one message in one write.
pub fn send(mut channel: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    channel.write_all(&line)
}
