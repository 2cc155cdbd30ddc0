//! The suites of `bench verdicts` under libtest. They fail on purpose.

mod suites;

use core::prelude::v1::test as verdict_test;
