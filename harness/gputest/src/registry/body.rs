//! How the function behind a test attribute is called.

use super::returned::{Finished, TestReturn};

/// A pointer to a test function, or to a closure around one. Functions of one signature share one
/// implementation, so a test adds no code but its own.
pub trait Body: Sync {
    /// Calls it. `case` has the index of a value in each list of `cases(…)`.
    fn call(&self, case: &[usize]) -> Finished;
}

impl<R: TestReturn> Body for fn() -> R {
    fn call(&self, _case: &[usize]) -> Finished {
        self().into_result()
    }
}

#[cfg(feature = "cudarc")]
impl<R: TestReturn> Body for fn(&'static crate::Gpu) -> R {
    fn call(&self, _case: &[usize]) -> Finished {
        self(gpu()?).into_result()
    }
}

/// Any other function, through a closure that supplies its arguments.
pub struct Wrapped(pub fn(&[usize]) -> Finished);

impl Body for Wrapped {
    fn call(&self, case: &[usize]) -> Finished {
        self.0(case)
    }
}

/// What a `&Gpu` parameter receives.
#[cfg(feature = "cudarc")]
pub fn gpu() -> Result<&'static crate::Gpu, String> {
    crate::Gpu::shared().map_err(|error| super::returned::describe(&error))
}
