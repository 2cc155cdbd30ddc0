//! The suites of `bench verdicts` under gputest. They fail on purpose.

#[macro_use]
extern crate gputest;

mod suites;

use gputest::gpu_test as verdict_test;

gputest::main!();
