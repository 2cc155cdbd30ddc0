//! Calls a test's body and says how it ended.

use super::returned::{Finished, as_text};
use super::test::{Call, Test};
use super::trial::{self, Completed};
use gputest_monitor::protocol::BodyResult;
use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};

/// Ends the running test as skipped. It takes a reason, formatted as by `format!`.
///
/// It works in any function that the test's thread calls, and unwinds, so destructors run.
///
/// ```no_run
/// # let free = 0;
/// if free < 1 << 30 {
///     gputest::skip!("only {free} bytes are free");
/// }
/// ```
#[macro_export]
macro_rules! skip {
    ($($reason:tt)+) => {
        $crate::__private::skip(::core::format_args!($($reason)+))
    };
}

/// The payload that `skip!` unwinds with.
struct Skip(String);

thread_local! {
    /// The reason once more, so that a body that catches the unwind does not pass.
    static SKIPPED: Cell<Option<String>> = const { Cell::new(None) };
}

/// What `skip!` calls.
pub fn skip(reason: fmt::Arguments<'_>) -> ! {
    let reason = Some(reason.to_string()).filter(|reason| !reason.trim().is_empty());
    let reason = reason.unwrap_or_else(|| "the test called `skip!`".into());
    SKIPPED.set(Some(reason.clone()));
    // Unlike `panic!`, this calls no hook and so prints nothing.
    panic::resume_unwind(Box::new(Skip(reason)))
}

impl Test {
    /// Runs the body on the calling thread.
    pub(crate) fn run(&self) -> BodyResult {
        SKIPPED.take();
        let ended = panic::catch_unwind(AssertUnwindSafe(|| self.call()));
        let outcome = match (ended, &self.must_panic) {
            (Ok(Ok(())), None) => BodyResult::Passed,
            (Ok(Ok(())), Some(_)) => BodyResult::Failed("test did not panic as expected".into()),
            (Ok(Err(error)), _) => BodyResult::Failed(error),
            (Err(payload), expected) => unwound(&*payload, expected.as_deref()),
        };
        match (outcome, SKIPPED.take()) {
            (BodyResult::Passed, Some(reason)) => BodyResult::Skipped(reason),
            (outcome, _) => outcome,
        }
    }

    fn call(&self) -> Finished {
        match &self.call {
            Call::Declared(body, case) => body.call(case),
            Call::Generated(body) => body(),
            Call::Trial(trial) => match (trial::run(trial), SKIPPED.take()) {
                // libtest-mimic takes the unwind of `skip!` for a panic.
                (_, Some(reason)) | (Ok(Completed::Ignored(reason)), None) => {
                    skip(format_args!("{reason}"))
                }
                (ended, None) => ended.map(drop),
            },
        }
    }
}

fn unwound(payload: &(dyn Any + Send), expected: Option<&str>) -> BodyResult {
    if let Some(Skip(reason)) = payload.downcast_ref() {
        return BodyResult::Skipped(reason.clone());
    }
    match (expected, as_text(payload)) {
        (None, message) => BodyResult::Failed(
            message
                .unwrap_or("panicked with a value that is not a string")
                .into(),
        ),
        (Some(expected), message) if message.unwrap_or_default().contains(expected) => {
            BodyResult::Passed
        }
        (Some(expected), Some(message)) => BodyResult::Failed(format!(
            "panic did not contain expected string\n      panic message: {message:?}\n expected substring: {expected:?}"
        )),
        (Some(expected), None) => BodyResult::Failed(format!(
            "expected panic with string value, found non-string value\n expected substring: {expected:?}"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::{BodyResult, Test};
    use std::panic;

    fn plain(body: fn()) -> Test {
        Test::new("test", body)
    }

    #[track_caller]
    fn assert_fails(test: Test, text: &str) {
        assert!(
            matches!(test.run(), BodyResult::Failed(why) if why.contains(text)),
            "{:?}",
            test.run()
        );
    }

    #[test]
    fn a_panic_or_an_error_fails_with_its_text() {
        assert!(matches!(plain(|| ()).run(), BodyResult::Passed));
        assert_fails(plain(|| panic!("literal")), "literal");
        assert_fails(plain(|| panic::panic_any(7)), "not a string");
        let error = || Err::<(), _>(anyhow::anyhow!("inner").context("outer"));
        assert_fails(Test::new("test", error), "outer\ncaused by: inner");
    }

    #[test]
    fn should_panic_needs_the_right_panic() {
        assert!(matches!(
            plain(|| panic::panic_any(7)).should_panic(None).run(),
            BodyResult::Passed
        ));
        assert!(matches!(
            plain(|| panic!("a b c")).should_panic(Some("b")).run(),
            BodyResult::Passed
        ));
        assert_fails(plain(|| ()).should_panic(None), "did not panic");
        assert_fails(
            plain(|| panic!("a")).should_panic(Some("b")),
            "did not contain",
        );
        assert_fails(
            plain(|| panic::panic_any(7)).should_panic(Some("b")),
            "non-string",
        );
        assert_fails(
            Test::new("test", || Err::<(), _>("no device")).should_panic(None),
            "no device",
        );
    }

    #[test]
    fn a_skip_is_never_a_pass() {
        let caught = plain(|| assert!(panic::catch_unwind(|| skip!("no {}", 7)).is_err()));
        for test in [
            plain(|| skip!("no {}", 7)),
            plain(|| skip!("no 7")).should_panic(None),
            caught,
        ] {
            assert!(matches!(test.run(), BodyResult::Skipped(why) if why == "no 7"));
        }
        assert!(matches!(plain(|| ()).run(), BodyResult::Passed));
    }
}
