use std::fmt::Display;
use std::process::ExitCode;

/// Why a run could not be done as asked. It always names the cause and the fix.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause}\n  help: {fix}")]
pub struct Error {
    /// What is wrong.
    pub cause: String,
    /// What the user can do about it.
    pub fix: String,
}

impl Error {
    /// An error from its two halves.
    pub fn new(cause: impl Display, fix: impl Display) -> Self {
        Self {
            cause: cause.to_string(),
            fix: fix.to_string(),
        }
    }
}

/// How a command ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// Everything passed or was skipped with a reason.
    Success,
    /// A test did not pass.
    Failure,
    /// The run could not be done as asked.
    Unable,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Failure => 101,
            Exit::Unable => 2,
        })
    }
}
