//! Finding the processes and threads that a test left running.

use gputest_runner::os::{self, procfs};
use gputest_runner::protocol::Leftovers;
use gputest_watch::sys::children::has_children;
use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

/// The threads that are known not to be a test's leftovers.
#[derive(Default)]
pub struct Census {
    threads: HashSet<u32>,
    /// The link count of the task folder, which follows the number of threads.
    links: u64,
}

fn links() -> u64 {
    fs::metadata("/proc/self/task").map_or(0, |folder| folder.nlink())
}

/// Whether a thread is computing or sleeping on a timer. An idle pool's threads wait on a lock or
/// a poll, and the driver's have their own names: replacing a worker for those would cost a
/// process for every test.
fn is_at_work(thread: u32) -> bool {
    let name = fs::read_to_string(format!("/proc/self/task/{thread}/comm")).unwrap_or_default();
    let is_timer =
        |call| [libc::SYS_nanosleep, libc::SYS_clock_nanosleep].contains(&(call as libc::c_long));
    !name.starts_with("cuda")
        && (procfs::state(thread) == Some('R') || procfs::system_call(thread).is_some_and(is_timer))
}

impl Census {
    pub fn now() -> Self {
        Self {
            threads: procfs::threads(std::process::id()).into_iter().collect(),
            links: links(),
        }
    }

    /// What is left of the test that ran on `own_thread`. Its processes are killed.
    pub fn leftovers(&mut self, own_thread: u32) -> Leftovers {
        let threads = self.new_threads_at_work(own_thread);
        let children = if has_children() {
            os::end_children(std::process::id())
        } else {
            Leftovers::default()
        };
        Leftovers {
            threads,
            ..children
        }
    }

    fn new_threads_at_work(&mut self, own_thread: u32) -> usize {
        if links() == self.links {
            return 0;
        }
        // The test's own thread has been joined, and may still be listed.
        let all: HashSet<u32> = procfs::threads(std::process::id())
            .into_iter()
            .filter(|thread| *thread != own_thread)
            .collect();
        let mut new: Vec<u32> = all.difference(&self.threads).copied().collect();
        self.links = (self.links + all.len() as u64).saturating_sub(self.threads.len() as u64);
        self.threads = all;
        // A thread that is ending, or spinning before it parks, gets a moment.
        for pause in [0, 1, 2, 4, 8, 16] {
            if !new.is_empty() {
                std::thread::sleep(Duration::from_millis(pause));
                new.retain(|thread| is_at_work(*thread));
            }
        }
        new.len()
    }
}
