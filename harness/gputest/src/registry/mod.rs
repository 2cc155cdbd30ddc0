//! The tests of this binary. The attributes submit a record to `inventory` for each function.
//! `collect` turns those records and any generated tests into `Test`s, and a `Test` runs its body on
//! the calling thread.

mod body;
mod collect;
mod declared;
mod expected;
mod returned;
mod run;
mod test;
mod trial;

pub(crate) use collect::collect;
pub(crate) use test::Test;

/// What users name.
pub mod public {
    pub use super::returned::TestReturn;
    pub use super::test::Test;
    pub use gputest_macros::{gpu_test, main, test};
    pub use gputest_runner::model::VersionRange;
}

/// What generated code names.
pub mod private {
    pub use super::body::Wrapped;
    #[cfg(feature = "cudarc")]
    pub use super::body::gpu;
    pub use super::declared::{Declared, Setting, under_libtest};
    pub use super::expected::ExpectedTest;
    pub use super::returned::{AnyTermination, Returned};
    pub use super::run::skip;
    pub use super::test::into_tests;
    pub use core::compile_error;
    pub use inventory;
}
