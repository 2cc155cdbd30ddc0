use super::{Flag, Tool};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// What the results keep of a sanitizer that someone else started around us.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outer {
    /// Its tool, where its command line could be read.
    pub tool: Option<Tool>,
    /// Whether it is known to check child processes too.
    pub checks_children: bool,
    /// Whether it is known to have an `--error-exitcode`.
    pub fails_on_findings: bool,
}

/// A sanitizer that someone else started around us.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct OuterSanitizer {
    /// What it does.
    pub summary: Outer,
    /// Its program, where that is known.
    pub program: Option<PathBuf>,
    /// Its flags.
    pub flags: Vec<Flag>,
    /// Its `--error-exitcode`.
    pub exit_code: Option<i32>,
}

impl OuterSanitizer {
    /// Its tool, if we must run that ourselves: with no `--error-exitcode`, its findings fail nothing.
    pub fn tool_to_take_over(&self) -> Option<Tool> {
        self.summary
            .tool
            .filter(|_| !self.summary.fails_on_findings)
    }
}
