//! Off Linux there is no sanitizer to trace with, and no `/proc` to look for leftovers in.

#![cfg(unix)]

use gputest_runner::protocol::{Done, WorkerRole};
use gputest_watch::sys::driver::Driver;

pub struct Watch;

pub fn this_thread() -> u32 {
    0
}

impl Watch {
    pub fn new(_: &WorkerRole) -> Self {
        Self
    }
    pub fn prepare(&mut self, _: &WorkerRole, _: Option<&Driver>) {}
    pub fn before_test(&mut self) {}
    pub fn after_test(&mut self, _: &mut Done, _: u32) {}
}
