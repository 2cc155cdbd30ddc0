//! What a test function may return.
//!
//! Where the macro cannot see `()` or a `Result`, it writes `Returned(Some(value)).outcome()`, and
//! method resolution picks [`TestReturn`] if that fits, else any `Termination`.

use std::any::Any;
use std::error::Error;
use std::fmt::Debug;
use std::iter;
use std::process::{ExitCode, Termination};

/// How a body ended, short of a panic.
pub type Finished<T = ()> = Result<T, String>;

/// What the closure of a [`Test`](super::Test) may return: `()` or a `Result`.
#[diagnostic::on_unimplemented(
    message = "a test returns `()` or a `Result<(), impl Debug>`, not `{Self}`"
)]
pub trait TestReturn {
    /// The text of the error, if there is one.
    fn into_result(self) -> Result<(), String>;
}

impl TestReturn for () {
    fn into_result(self) -> Finished {
        Ok(())
    }
}

impl<T: Termination, E: Debug + 'static> TestReturn for Result<T, E> {
    fn into_result(self) -> Finished {
        terminate(self.map_err(|error| describe(&error))?)
    }
}

fn terminate(value: impl Termination) -> Finished {
    if value.report() == ExitCode::SUCCESS {
        return Ok(());
    }
    Err("the test returned a termination value with a non-zero status code".into())
}

/// A catch-all error type as its message and causes. Any other is known only to be `Debug`.
pub(super) fn describe(error: &(impl Debug + Any)) -> String {
    with_causes(error).unwrap_or_else(|| format!("{error:?}"))
}

fn with_causes(error: &dyn Any) -> Option<String> {
    let first: &dyn Error = if let Some(error) = error.downcast_ref::<anyhow::Error>() {
        error.as_ref()
    } else if let Some(error) = error.downcast_ref::<Box<dyn Error>>() {
        error.as_ref()
    } else if let Some(error) = error.downcast_ref::<Box<dyn Error + Send + Sync>>() {
        error.as_ref()
    } else {
        return as_text(error).map(str::to_owned);
    };
    let chain = iter::successors(Some(first), |&error| error.source());
    Some(
        chain
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join("\ncaused by: "),
    )
}

/// The text of a `String` or a `&str`.
pub(super) fn as_text(value: &dyn Any) -> Option<&str> {
    value
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(value.downcast_ref::<&str>().copied())
}

/// The value that a test function returned, until `outcome` takes it.
pub struct Returned<T>(pub Option<T>);

impl<T: TestReturn> Returned<T> {
    /// The first choice.
    pub fn outcome(self) -> Finished {
        self.0.map_or(Ok(()), T::into_result)
    }
}

/// The second choice, because it takes a reference.
pub trait AnyTermination<T> {
    /// Goes by the exit code.
    fn outcome(&mut self) -> Finished
    where
        T: Termination;
}

impl<T> AnyTermination<T> for Returned<T> {
    fn outcome(&mut self) -> Finished
    where
        T: Termination,
    {
        self.0.take().map_or(Ok(()), terminate)
    }
}
