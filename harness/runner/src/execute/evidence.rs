use crate::plan::Check;
use crate::protocol::{Done, Health};
use crate::sanitizer::log::Findings;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

/// How one test's run ended.
#[derive(Debug, Clone, PartialEq)]
pub enum End {
    /// With the worker's word.
    Finished(Box<Done>),
    /// Its process ended under it, in this way.
    Died(String),
    /// We ended it at this limit.
    TimedOut(Duration),
    /// We ended it, as it had its finding and was flooding the log.
    CutShort,
    /// It could not be run, for this reason.
    NotRun(String),
    /// The run ended first. It gets no result.
    Unfinished,
}

/// What is known about one check.
#[derive(Debug, Clone)]
pub struct Evidence<'a> {
    pub check: Check<'a>,
    pub end: End,
    pub started: f64,
    pub seconds: f64,
    pub output: String,
    /// Its records, allowed ones included.
    pub findings: Findings,
    /// Leaks that the config allows by their backtrace.
    pub allowed_leaks: u64,
    /// What the tool said it could not check.
    pub trouble: Option<String>,
    pub notes: Vec<String>,
    /// Whether another of our processes could use the GPU meanwhile.
    pub shared_gpu: bool,
    /// Whether another test ran meanwhile.
    pub had_company: bool,
}

impl<'a> Evidence<'a> {
    pub fn new(check: Check<'a>, started: f64) -> Self {
        let (output, findings, notes) = Default::default();
        Self {
            check,
            end: End::Unfinished,
            started,
            seconds: 0.0,
            output,
            findings,
            allowed_leaks: 0,
            trouble: None,
            notes,
            shared_gpu: false,
            had_company: false,
        }
    }

    pub fn done(&self) -> Option<&Done> {
        match &self.end {
            End::Finished(done) => Some(done),
            _ => None,
        }
    }

    /// Whether the context was lost to a device fault.
    pub fn faulted(&self) -> bool {
        self.findings.saw_fault()
            || self
                .done()
                .is_some_and(|done| matches!(done.health, Health::Faulted(_)))
    }
}

/// How a worker's life ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Close {
    /// It exited, and any tool accounted for the whole run.
    Complete,
    /// It ended early. The log was in step until then, but there was no leak check.
    Early,
    /// The tool cannot vouch for any of its tests, for this reason.
    Unchecked(String),
}

/// All that one worker process did.
#[derive(Debug, Clone)]
pub struct Session<'a> {
    pub worker: u32,
    pub device: usize,
    pub log: Option<PathBuf>,
    /// In the order that they ran.
    pub ran: Vec<Evidence<'a>>,
    /// Records whose backtrace names no test.
    pub strays: Findings,
    /// The tests that were running when strays appeared. They are tried first, and not yet blamed.
    pub suspects: BTreeSet<usize>,
    /// Whether the tool may have mixed up the names in its backtraces, and so whose each leak is.
    pub has_doubtful_names: bool,
    pub close: Close,
    /// What went wrong after its last test.
    pub problem: Option<String>,
}

impl Session<'_> {
    /// One that has run nothing yet.
    pub fn new(worker: u32, device: usize) -> Self {
        let (ran, strays, suspects) = Default::default();
        Self {
            worker,
            device,
            log: None,
            ran,
            strays,
            suspects,
            has_doubtful_names: false,
            close: Close::Complete,
            problem: None,
        }
    }
}

/// Why a worker did not get as far as its first test.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StartFailure {
    /// It was no longer wanted.
    Abandoned,
    /// With the cause and the fix.
    Failed(String),
}

/// Whether a message tells of a GPU that is out of memory.
pub fn is_out_of_memory(text: &str) -> bool {
    [
        "CUDA_ERROR_OUT_OF_MEMORY",
        "cudaErrorMemoryAllocation",
        "CUDA out of memory",
    ]
    .iter()
    .any(|name| text.contains(name))
}
